//! Incoming foreign keys in PostgreSQL.

use downdraft_compiler::catalog::Table;

use super::{Answering, texts};
use crate::connectors::DriverResult;
use crate::connectors::foreign_keys::{named_like, read_foreign_keys};

/// A write also reaches a table's partitions and child tables, and a plain view's base tables. Left out are a key's
/// copies on the referencing table's partitions, and deferred NO ACTION keys.
const FOREIGN_KEYS: &str = "
    WITH RECURSIVE reached (root, member) AS (
        SELECT oid, oid FROM pg_class WHERE relkind IN ('r', 'p', 'v') AND {wanted}
      UNION
        SELECT r.root, below.member FROM reached r, LATERAL (
            SELECT inhrelid FROM pg_inherits WHERE inhparent = r.member
          UNION ALL
            SELECT d.refobjid FROM pg_class v JOIN pg_rewrite w ON w.ev_class = v.oid AND w.ev_type = '1'
              JOIN pg_depend d ON (d.classid, d.objid) = ('pg_rewrite'::regclass, w.oid)
            WHERE v.oid = r.member AND v.relkind = 'v' AND NOT v.relhastriggers
              AND d.refclassid = 'pg_class'::regclass) below (member)),
    actions (code, rule) AS (
      VALUES ('a', 'no action'), ('r', 'restrict'), ('c', 'cascade'), ('n', 'set null'), ('d', 'set default'))
    SELECT (SELECT nspname::text FROM pg_namespace WHERE oid = p.relnamespace), p.relname::text,
      n.nspname::text, c.relname::text, k.oid::text,
      (SELECT rule FROM actions WHERE code = k.confdeltype::text),
      (SELECT rule FROM actions WHERE code = k.confupdtype::text),
      (has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(c.oid, part.own, 'SELECT')
        AND NOT row_security_active(c.oid))::int::text,
      (SELECT attname::text FROM pg_attribute WHERE (attrelid, attnum) = (k.conrelid, part.own)),
      (SELECT attname::text FROM pg_attribute WHERE (attrelid, attnum) = (k.confrelid, part.referenced))
    FROM reached r JOIN pg_class p ON p.oid = r.root JOIN pg_constraint k ON k.confrelid = r.member AND k.contype = 'f'
      JOIN pg_class c ON c.oid = k.conrelid JOIN pg_namespace n ON n.oid = c.relnamespace,
      unnest(k.conkey, k.confkey) WITH ORDINALITY part (own, referenced, place)
    WHERE NOT (k.condeferred AND k.confdeltype = 'a' AND k.confupdtype = 'a')
      AND NOT EXISTS (
        SELECT FROM pg_constraint whole WHERE whole.oid = k.conparentid
          AND (whole.conrelid <> k.conrelid OR (r.root, whole.confrelid) IN (TABLE reached)))
    ORDER BY 1, 2, 3, 4, k.conname, k.oid, part.place";

fn query(tables: &[Table]) -> String {
    FOREIGN_KEYS.replace("{wanted}", &named_like("relname COLLATE \"C\"", tables.iter().map(|table| &table.name)))
}

pub async fn describe(connection: &mut dyn Answering, tables: &mut [Table]) -> DriverResult<()> {
    if !tables.is_empty() {
        let rows = texts(connection, query(tables)).await?;
        read_foreign_keys(tables, &rows);
    }
    Ok(())
}
