//! Tables and queries as PostgreSQL describes them. Describing a table waits for no lock.

use downdraft_compiler::catalog::{Index, Table, TableColumn};
use downdraft_compiler::name::Name;
use downdraft_dialects::{Encoding, Type};
use indexmap::IndexMap;
use itertools::Itertools;

use super::types::{self, MONEY, MONEY_SCALE};
use super::{Answering, Postgres, statistics, texts};
use crate::connectors::wanted::{blank_table, pattern, read_filled};
use crate::connectors::{DriverResult, Wanted};

const RELATIONS: &str = "pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace \
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')";

/// The size takes a lock, so it is left out while another session holds the table.
const TABLES: &str = "
    SELECT c.oid, n.nspname, c.relname, pg_table_is_visible(c.oid), c.relkind, c.reltuples::float8, c.relpages,
      CASE WHEN c.relkind = 'p' THEN (
          SELECT sum(greatest(p.reltuples, pg_stat_get_live_tuples(p.oid)))
          FROM pg_inherits i JOIN pg_class p ON p.oid = i.inhrelid WHERE i.inhparent = c.oid)
        ELSE pg_stat_get_live_tuples(c.oid) END,
      CASE WHEN c.relkind IN ('r', 'm') AND NOT EXISTS (
          SELECT FROM pg_lock_status() l WHERE l.relation = c.oid AND l.mode = 'AccessExclusiveLock')
        THEN pg_relation_size(c.oid) / current_setting('block_size')::int END,
      c.relkind = 'r' AND c.relhassubclass,
      c.relkind IN ('r', 'p') AND has_database_privilege(current_database(), 'TEMPORARY')
        AND '0' NOT IN (current_setting('max_parallel_workers'), current_setting('max_parallel_workers_per_gather'))";

/// `b` is the type under all of a column's domains.
const COLUMNS: &str = "
    SELECT a.attrelid, a.attnum, a.attname, format_type(a.atttypid, a.atttypmod),
      format_type(b.oid, b.modifier), b.oid, CASE b.oid WHEN 'money'::regtype THEN {money_scale} ELSE b.modifier END,
      CASE WHEN a.attcollation NOT IN (0, 100) THEN (
        SELECT CASE nspname WHEN 'pg_catalog' THEN quote_ident(collname)
          ELSE format('\"%s\".\"%s\"', replace(nspname, '\"', '\"\"'), replace(collname, '\"', '\"\"')) END
        FROM pg_collation o JOIN pg_namespace s ON s.oid = collnamespace WHERE o.oid = a.attcollation) END,
      a.attnotnull,
      CASE WHEN a.attgenerated <> '' THEN 'computed'
        WHEN a.attidentity = 'a' THEN 'always'
        WHEN a.attidentity = 'd' THEN 'identity'
        WHEN a.atthasdef THEN (
          SELECT CASE WHEN d.adbin::text LIKE '%:funcid 1574 %' THEN 'identity' ELSE 'default' END
          FROM pg_attrdef d WHERE d.adrelid = a.attrelid AND d.adnum = a.attnum)
        WHEN t.typdefault IS NOT NULL THEN 'default' END
    FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid, LATERAL (
      WITH RECURSIVE base (oid, modifier, depth) AS (
        SELECT a.atttypid, a.atttypmod, 0 UNION ALL
        SELECT d.typbasetype, d.typtypmod, depth + 1 FROM base JOIN pg_type d USING (oid) WHERE d.typtype = 'd')
      SELECT * FROM base ORDER BY depth DESC LIMIT 1) b
    WHERE a.attnum > 0 AND NOT a.attisdropped AND a.attrelid = ANY ({tables}) ORDER BY 1, 2";

/// B-tree and hash indexes on plain columns.
const INDEXES: &str = "
    SELECT i.indrelid, i.indkey, i.indnkeyatts, i.indisprimary, i.indisunique, i.indpred IS NOT NULL
    FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid
    WHERE i.indisvalid AND i.indexprs IS NULL AND c.relam IN (403, 405) AND i.indrelid = ANY ({tables})
    ORDER BY c.relname";

/// For the first column of each B-tree, its correlation with the physical row order, from -1 to 1.
const CORRELATIONS: &str = "
    SELECT DISTINCT i.indrelid, a.attnum, (
        SELECT s.correlation FROM pg_stats s
        WHERE (s.schemaname, s.tablename, s.attname) = (n.nspname, t.relname, a.attname) AND NOT s.inherited)
    FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid JOIN pg_class t ON t.oid = i.indrelid
      JOIN pg_namespace n ON n.oid = t.relnamespace
      JOIN pg_attribute a ON (a.attrelid, a.attnum) = (i.indrelid, i.indkey[0])
    WHERE c.relam = 403 AND i.indrelid = ANY ({tables}) ORDER BY 1, 2";

/// A table's ancestors, row-level security, rules and triggers, and its NOT NULL columns that may still hold NULL.
///
/// That happens with an unvalidated constraint, a foreign table, or a child table that dropped the constraint.
const FEATURES: &str = "
    WITH RECURSIVE below (root, oid) AS (
        SELECT oid, oid FROM unnest({tables}) AS oid
        UNION SELECT root, inhrelid FROM below JOIN pg_inherits ON inhparent = oid),
      above (root, oid) AS (
        SELECT inhrelid, inhparent FROM pg_inherits WHERE inhrelid = ANY ({tables})
        UNION SELECT root, inhparent FROM above JOIN pg_inherits ON inhrelid = oid)
    SELECT root, 'part_of', relname FROM above JOIN pg_class USING (oid)
    UNION SELECT oid, 'row_security', '' FROM pg_class WHERE oid = ANY ({tables}) AND relrowsecurity
    UNION SELECT ev_class, 'rules', '' FROM pg_rewrite WHERE ev_class = ANY ({tables}) AND ev_type <> '1'
    UNION SELECT root, 'triggers', '' FROM below JOIN pg_trigger ON tgrelid = below.oid WHERE NOT tgisinternal
    UNION SELECT root, 'nullable', attname FROM below JOIN pg_class USING (oid) JOIN pg_attribute ON attrelid = oid
      WHERE attnum > 0 AND (relkind = 'f' OR (oid <> root AND NOT relispartition AND NOT attnotnull))
    UNION SELECT root, 'nullable', attname FROM below JOIN pg_constraint ON conrelid = below.oid
      JOIN pg_attribute ON (attrelid, attnum) = (conrelid, conkey[1]) WHERE contype = 'n' AND NOT convalidated
    ORDER BY 1, 2, 3";

/// The database's collation, for each view and each table with an index in it. One with rules of its own has no name.
/// Some C libraries have a `C.UTF-8` that puts the characters past U+FFFF first.
const COLLATION: &str = "
    SELECT c.oid, 'collation', CASE
        WHEN settings ->> 'daticurules' IS NOT NULL THEN NULL
        WHEN d.datlocprovider = 'i' THEN locale || '-x-icu'
        WHEN upper(locale) NOT IN ('C.UTF-8', 'C.UTF8', 'PG_UNICODE_FAST') THEN locale
        WHEN getdatabaseencoding() <> 'UTF8' THEN NULL
        WHEN convert_from(decode('f09f9880', 'hex'), 'UTF8') COLLATE \"default\"
          > convert_from(decode('efbfbd', 'hex'), 'UTF8') THEN 'C.UTF-8' END
    FROM pg_class c, pg_database d, to_jsonb(d) settings,
      coalesce(settings ->> 'datlocale', settings ->> 'daticulocale', settings ->> 'datcollate') locale
    WHERE d.datname = current_database() AND c.oid = ANY ({tables})
      AND (c.relkind = 'v' OR EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND 100 = ANY (indcollation)))";

/// A table that was loaded in order keeps this until about a tenth of its rows have moved.
const LEAST_CORRELATION: f64 = 0.8;

const REFERENCES: &str = "
    SELECT DISTINCT k.conrelid, c.relname FROM pg_constraint k JOIN pg_class c ON c.oid = k.confrelid
    WHERE k.conrelid = ANY ({tables}) ORDER BY 2";

/// A table, with what it takes to read the rows that describe its parts.
struct Found {
    table: Table,
    attribute_numbers: Vec<String>,
    /// A table's keys are not enforced across child tables that inherit from it.
    has_heirs: bool,
    unmeasured_pages: Option<f64>,
}

pub async fn describe(connection: &mut dyn Answering, wanted: &[Wanted]) -> DriverResult<Vec<Table>> {
    let names = wanted.iter().map(|wanted| patterns(&wanted.table.text)).join(", ");
    let sql = format!("{TABLES} FROM {RELATIONS} AND lower(c.relname COLLATE \"C\") LIKE ANY (ARRAY[{names}])");
    let mut found: IndexMap<_, _> = texts(connection, sql).await?.iter().filter_map(|row| read_table(row)).collect();
    found.retain(|_, found| wanted.iter().any(|wanted| wanted.matches(&found.table)));
    if !found.is_empty() {
        let oids = format!("'{{{}}}'::oid[]", found.keys().join(","));
        let parts = format!("{COLUMNS}; {INDEXES}; {CORRELATIONS}; {FEATURES}; {COLLATION}; {REFERENCES}")
            .replace("{tables}", &oids);
        let parts = parts.replace("{money_scale}", MONEY_SCALE);
        let parts = format!("{parts}; {}", statistics::QUERY.replace("{tables}", &oids));
        for row in texts(connection, parts).await? {
            found[&row[0]].read_part(&row[1..]);
        }
    }
    let mut tables = found.into_values().map(Found::finish).collect_vec();
    super::foreign_keys::describe(connection, &mut tables).await?;
    Ok(tables)
}

/// The items of an array of LIKE patterns for a name. In SQL_ASCII each byte counts as a character.
fn patterns(name: &str) -> String {
    format!("'{}', '{}'", pattern(name), pattern(&name.bytes().map(char::from).collect::<String>()))
}

fn read_table(row: &[String]) -> Option<(String, Found)> {
    let [oid, schema, name, visible, kind, counted, counted_pages, live, pages, has_heirs, parallel] = row else {
        return None;
    };
    let positive = |text: &str| text.parse::<f64>().ok().filter(|number| *number > 0.0);
    let pages: Option<f64> = pages.parse().ok();
    let scaled = || Some(positive(counted)? / positive(counted_pages)? * pages?);
    let rows = scaled().or(positive(live)).or(positive(counted));
    let table = Table {
        rows: rows.map(|rows| rows.round() as u64),
        parallel: parallel == "t",
        is_view: kind == "v" || kind == "m",
        ..blank_table(schema, name, visible == "t")
    };
    let unmeasured_pages = pages.filter(|pages| rows.is_none() || *pages == 0.0);
    Some((oid.clone(), Found { table, attribute_numbers: Vec::new(), has_heirs: has_heirs == "t", unmeasured_pages }))
}

impl Found {
    fn read_part(&mut self, row: &[String]) {
        match row {
            [tag, number, fields @ ..] if tag == statistics::TAG => {
                let position = self.attribute_numbers.iter().position(|own| own == number);
                let read = position.and_then(|position| statistics::read(&self.table, position, fields));
                self.table.statistics.extend(read);
            }
            [number, name, declared, base, oid, modifier, collation, not_null, filled] => {
                let (ty, native) =
                    types::of_column(oid.parse().unwrap_or(0), modifier.parse().unwrap_or(-1), declared, base);
                self.attribute_numbers.push(number.clone());
                self.table.columns.push(TableColumn {
                    name: name.clone(),
                    ty,
                    native_type: Some(match collation.as_str() {
                        "" => native.to_owned(),
                        collation => format!("{native} COLLATE {collation}"),
                    }),
                    nullable: not_null != "t",
                    filled: read_filled(filled),
                });
            }
            [numbers, key_length, primary, unique, partial] => {
                let numbers = numbers.split(' ').take(key_length.parse().unwrap_or(0));
                let position = |number| self.attribute_numbers.iter().position(|own| own == number);
                let Some(columns) = numbers.map(position).collect() else { return };
                if primary == "t" && !self.has_heirs {
                    self.table.primary_key = columns;
                } else {
                    let partial = partial == "t" || self.has_heirs;
                    self.table.indexes.push(Index { columns, unique: unique == "t", partial });
                }
            }
            [number, correlation] if correlation.parse().is_ok_and(|own: f64| own >= LEAST_CORRELATION) => {
                self.table.stored_by.extend(self.attribute_numbers.iter().position(|own| own == number));
            }
            [feature, name] => self.read_feature(feature, name),
            [parent] => self.table.references.push(parent.clone()),
            _ => {}
        }
    }

    fn read_feature(&mut self, feature: &str, name: &str) {
        let Table { features, columns, .. } = &mut self.table;
        match feature {
            "part_of" => features.part_of.push(name.into()),
            "row_security" => features.row_security = true,
            "collation" if !name.is_empty() => features.collation = Some(name.into()),
            "rules" => features.rules = true,
            "triggers" => features.triggers = true,
            "nullable" => columns.iter_mut().filter(|own| own.name == name).for_each(|own| own.nullable = true),
            _ => {}
        }
    }

    fn finish(mut self) -> Table {
        if let Some(pages) = self.unmeasured_pages {
            let row_bytes = 28 + 10 * self.table.columns.len();
            self.table.rows = Some((pages * 8192.0) as u64 / row_bytes as u64);
        }
        self.table.parallel &= self.table.is_large();
        self.table
    }
}

pub async fn list_tables(connection: &mut dyn Answering, schema: Option<&str>) -> DriverResult<Vec<String>> {
    let place = match schema {
        Some(schema) => format!("lower(n.nspname COLLATE \"C\") LIKE ANY (ARRAY[{}])", patterns(schema)),
        None => "pg_table_is_visible(c.oid) AND n.nspname <> 'pg_catalog'".into(),
    };
    Ok(texts(connection, format!("SELECT c.relname FROM {RELATIONS} AND {place} ORDER BY 1")).await?.concat())
}

/// A built-in function keeps its name, as it would with the schema on the search path.
pub async fn list_functions(connection: &mut dyn Answering, schema: &str) -> DriverResult<Vec<String>> {
    let sql = format!(
        "SELECT DISTINCT n.nspname, p.proname FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
        WHERE lower(n.nspname COLLATE \"C\") LIKE ANY (ARRAY[{}]) AND NOT pg_function_is_visible(p.oid) AND NOT EXISTS (
          SELECT FROM pg_proc b WHERE b.proname = p.proname AND b.pronamespace = 'pg_catalog'::regnamespace)
        ORDER BY 2",
        patterns(schema)
    );
    let rows = texts(connection, sql).await?.into_iter();
    Ok(rows.filter(|row| Name::bare(schema).matches(&row[0])).map(|mut row| row.remove(1)).collect())
}

pub async fn encoding(connection: &mut dyn Answering) -> DriverResult<Encoding> {
    let sql = "SELECT getdatabaseencoding(), EXISTS (SELECT FROM pg_collation WHERE collname = 'C.utf8')";
    let answer = texts(connection, sql.into()).await?.concat();
    Ok(Encoding::of_server(&answer[0], answer[1] == "t"))
}

/// The driver drops the types' modifiers, so they are taken from the table columns that the query passes on.
pub(super) async fn describe_query(postgres: &mut Postgres, sql: &str) -> DriverResult<Vec<(String, Type)>> {
    let columns = postgres.prepare(sql, &[]).await?;
    let question = |column: &sqlx::postgres::PgColumn| {
        let (table, number) =
            (column.relation_id().map_or(0, |oid| oid.0), column.relation_attribute_no().unwrap_or(0));
        let oid = super::oid_of(column);
        format!(
            "SELECT format_type({oid}, NULL), CASE {oid} WHEN {MONEY} THEN {MONEY_SCALE} ELSE (SELECT atttypmod \
             FROM pg_attribute WHERE attrelid = {table} AND attnum = {number} AND atttypid = {oid}) END"
        )
    };
    let answers = texts(&mut postgres.connection, columns.iter().map(question).join(";\n")).await?;
    let described = columns.iter().zip(answers).map(|(column, answer)| {
        let ty = types::portable(super::oid_of(column), answer[1].parse().unwrap_or(-1), &answer[0]);
        (sqlx::Column::name(column).to_owned(), ty)
    });
    Ok(described.collect())
}
