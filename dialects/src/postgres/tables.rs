//! Statements for three PostgreSQL pitfalls: sequences lag behind inserted keys, row-level security skips rows, and
//! TRUNCATE ignores snapshots.

use crate::sql::{Delete, Expr, Item, JoinKind, Select, Source, Statement, TableName, Update, sql};
use crate::{Dialect, DialectKind, FAILURE_PREFIX};

/// What the message of [`Dialect::check_snapshot`] ends with.
pub const SNAPSHOT_LOST: &str = "was truncated, rewritten or replaced after the run began; nothing was loaded";

/// This many `nextval` calls take some seconds.
const MOST_DRAWN: u32 = 10_000_000;

impl Dialect {
    /// Fails if a table that the transaction has read was truncated, rewritten or replaced since its snapshot.
    /// `pg_locks` lists all tables read, even through views and functions. `pg_class` shows the snapshot, while the
    /// functions used here show the present. A new partition is harmless, since the snapshot has none of its rows.
    pub fn check_snapshot(&self) -> Option<Statement> {
        (self.kind == DialectKind::Postgres).then(|| {
            format!(
                "\
SELECT CAST('{FAILURE_PREFIX}' || now.identity
  || ' {SNAPSHOT_LOST}' AS int) AS guard
FROM pg_locks, pg_identify_object('pg_class'::regclass, relation, 0) AS now
WHERE pid = pg_backend_pid() AND relation >= 16384 AND now.type IN ('table', 'materialized view') AND coalesce(
  (SELECT relfilenode NOT IN (0, pg_relation_filenode(oid)) OR now.name <> quote_ident(relname)
    OR now.schema <> (SELECT quote_ident(nspname) FROM pg_namespace WHERE oid = relnamespace)
    OR (relkind = 'p' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = relation AND pg_partition_root(inhrelid) IS NULL))
  FROM pg_class WHERE oid = relation), coalesce(pg_partition_root(relation), relation) = relation)"
            )
            .into()
        })
    }

    /// Advances a column's sequence past the column's values, by whole increments and never back. Uses `nextval` if the
    /// role may not call `setval`. `None` for databases other than PostgreSQL.
    pub fn catch_up_sequence(&self, table: &TableName, column: &str) -> Option<Statement> {
        if self.kind != DialectKind::Postgres {
            return None;
        }
        let literal = |text: &str| self.expr_text(&self.rules.text(text));
        let (table, key) = (self.table_text(table), self.quote(column));
        let (table_name, key_name) = (literal(&table), literal(column));
        // A sequence that is unused since it was set reveals its next value only through `nextval`.
        let statement = format!(
            "\
WITH downdraft_sequence AS MATERIALIZED (
  SELECT seqrelid AS id, seqstart, seqincrement AS step, seqmin, seqmax
  FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum), pg_sequence
  WHERE attrelid = {table_name}::regclass AND attname = {key_name} AND NOT seqcycle
    AND (pg_get_expr(adbin, adrelid) = format('nextval(%L::regclass)', seqrelid::regclass)
      OR seqrelid IN (SELECT objid FROM pg_depend WHERE (refobjid, refobjsubid, deptype) = (attrelid, attnum, 'i')))
    AND has_sequence_privilege(seqrelid, 'USAGE, SELECT') AND has_sequence_privilege(seqrelid, 'USAGE, UPDATE')
), reach AS MATERIALIZED (
  SELECT s.*, pg_sequence_last_value(s.id) AS given, CAST(CASE
      WHEN s.step > 0 THEN (SELECT max(t.{key}) FROM {table} t WHERE t.{key} < s.seqmax)
      ELSE (SELECT min(t.{key}) FROM {table} t WHERE t.{key} > s.seqmin) END AS numeric) AS taken
  FROM downdraft_sequence s
), behind AS MATERIALIZED (
  SELECT *, nextval(id) AS drawn FROM reach WHERE (taken - coalesce(given, seqstart - step)) / step >= 1
)
SELECT CASE
    WHEN NOT has_sequence_privilege(id, 'UPDATE')
      THEN (SELECT max(n) FROM (SELECT nextval(id) AS n FROM generate_series(1, least(steps, {MOST_DRAWN}))) AS numbers)
    WHEN steps >= 0 THEN setval(id, CAST(drawn + steps * step AS bigint))
    WHEN given IS NULL THEN setval(id, drawn, false)
  END AS last_number
FROM behind, floor((taken - drawn) / step) AS steps"
        );
        Some(statement.into())
    }

    /// Fails if row-level security made an UPDATE skip rows. A skipped row's `xmin` predates the transaction.
    pub fn check_updated(&self, update: &Update, message: &str) -> Statement {
        let is_old = sql!("age($1) > 0", Expr::column(Some(&update.alias), "xmin"));
        let conditions = update.on.iter().cloned().chain([is_old]).collect();
        self.check_passed_over((&update.table, &update.alias), Some(&update.from), conditions, message)
    }

    /// Fails if row-level security made a DELETE skip rows.
    pub fn check_deleted(&self, delete: &Delete, message: &str) -> Statement {
        self.check_passed_over((&delete.table, &delete.alias), delete.using.as_ref(), delete.on.clone(), message)
    }

    fn check_passed_over(
        &self,
        (table, alias): (&TableName, &str),
        rows: Option<&Source>,
        mut filter: Vec<Expr>,
        message: &str,
    ) -> Statement {
        filter.insert(0, sql!("row_security_active($1)", self.rules.text(&self.table_text(table))));
        let mut from = Source::Table { name: table.clone(), alias: Some(alias.into()) };
        if let Some(rows) = rows {
            from = from.join(JoinKind::Inner, rows.clone(), filter.split_off(1));
        }
        let items = vec![Item::from(self.rules.text(message))];
        self.guard(Select { items, from: Some(from), filter, ..Select::default() }.into())
    }
}
