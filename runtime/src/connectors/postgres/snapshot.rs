//! Protects a transaction's snapshot. A table that is truncated, rewritten or replaced after the snapshot was taken
//! looks empty in it.

use downdraft_compiler::catalog::Table;
use downdraft_dialects::DialectKind;
use itertools::Itertools;
use sqlx::postgres::PgConnection;

use super::{Answering, quote, texts};
use crate::connectors::DriverResult;

/// Generates LOCK statements for the partitions and child tables of locked tables. The server has room for only some
/// thousands of locks, so larger hierarchies rely on [`check`].
const LOCK_FAMILIES: &str = "
    SELECT DISTINCT format('LOCK TABLE %s IN ACCESS SHARE MODE', c.oid::regclass)
    FROM pg_locks l JOIN pg_class c ON c.oid = l.relation
    WHERE l.pid = pg_backend_pid() AND c.relhassubclass AND c.relkind IN ('r', 'p')
      AND has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(c.relnamespace, 'USAGE')
      AND 500 >= (
        WITH RECURSIVE family (oid) AS (
          SELECT c.oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid)
        SELECT count(*) FROM family)";

/// Locks the tables, and the base tables of views, against such changes. Fails if one has happened already.
pub async fn pin(connection: &mut dyn Answering, tables: &[Table]) -> DriverResult<()> {
    let name = |table: &Table| table.schema.iter().chain([&table.name]).map(|part| quote(part)).join(".");
    // Preparing takes the lock, and unlike LOCK it needs no right to select and takes any kind of table.
    let lock = |table| format!("PREPARE pin AS SELECT FROM {}; DEALLOCATE pin;\n", name(table));
    let families = texts(connection, tables.iter().map(lock).collect::<String>() + LOCK_FAMILIES).await?.concat();
    texts(connection, families.into_iter().chain([check_statement()]).join(";\n")).await.map(drop)
}

/// Checks the snapshot after a read, which may have reached tables that were not locked.
pub async fn check(connection: &mut PgConnection) -> DriverResult<()> {
    // It stays prepared, since a lookup for each row reads many times.
    sqlx::query(sqlx::AssertSqlSafe(check_statement())).execute(connection).await.map(drop).map_err(super::fault)
}

fn check_statement() -> String {
    DialectKind::Postgres.dialect().check_snapshot().expect("PostgreSQL has the check").to_string()
}
