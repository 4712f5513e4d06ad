//! Keeps a transaction's snapshot true. A table that is truncated, rewritten or replaced after the snapshot was taken
//! looks empty in it.

use downdraft_compiler::catalog::Table;
use downdraft_dialects::DialectKind;
use itertools::Itertools;
use sqlx::postgres::PgConnection;

use super::{Answering, quote, texts};
use crate::connectors::DriverResult;

/// Statements that lock the partitions and heirs of the tables that are locked. The server has room for only some
/// thousands of locks, so those of a larger family are left to [`check`].
const LOCK_FAMILIES: &str = "
    SELECT DISTINCT format('LOCK TABLE %s IN ACCESS SHARE MODE', c.oid::regclass)
    FROM pg_locks l JOIN pg_class c ON c.oid = l.relation
    WHERE l.pid = pg_backend_pid() AND c.relhassubclass AND c.relkind IN ('r', 'p')
      AND has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(c.relnamespace, 'USAGE')
      AND 500 >= (
        WITH RECURSIVE family (oid) AS (
          SELECT c.oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid)
        SELECT count(*) FROM family)";

/// Locks the tables against such changes, and those that they show if they are views. Fails if it is too late.
pub async fn pin(connection: &mut dyn Answering, tables: &[Table]) -> DriverResult<()> {
    let name = |table: &Table| table.schema.iter().chain([&table.name]).map(|part| quote(part)).join(".");
    // Preparing takes the lock, and unlike LOCK it needs no right to select and takes any kind of table.
    let lock = |table| format!("PREPARE pin AS SELECT FROM {}; DEALLOCATE pin;\n", name(table));
    let families = texts(connection, tables.iter().map(lock).collect::<String>() + LOCK_FAMILIES).await?.concat();
    texts(connection, families.into_iter().chain([check_statement()]).join(";\n")).await.map(drop)
}

/// For after a read, which may have reached tables that were not pinned.
pub async fn check(connection: &mut PgConnection) -> DriverResult<()> {
    // It stays prepared, since a lookup for each row reads many times.
    sqlx::query(sqlx::AssertSqlSafe(check_statement())).execute(connection).await.map(drop).map_err(super::fault)
}

fn check_statement() -> String {
    DialectKind::Postgres.dialect().check_snapshot().expect("PostgreSQL has the check").to_string()
}
