//! Takes the table that stands for a lock, in a database that has no locks.

use downdraft_compiler::plan::{StatementKind, lock_column, lock_holder};

use super::Progress;
use super::connection::{SharedConnection, call};
use crate::connectors::{Connection, DriverResult, Fault};
use crate::error::Result;

/// `sql` creates the table. One that a dead run left is taken over.
pub async fn take(connection: &SharedConnection, sql: &str, table: &str) -> Result<()> {
    let taken = call!(connection, |driver| create_or_reclaim(connection, driver, sql, table)).await;
    taken.map_err(|fault| connection.error(fault))
}

async fn create_or_reclaim(
    connection: &SharedConnection,
    driver: &mut dyn Connection,
    sql: &str,
    table: &str,
) -> DriverResult<()> {
    match driver.execute(StatementKind::Ddl, sql).await {
        Err(Fault::NameTaken(_)) => {}
        created => return created.map(drop),
    }
    let options = &connection.endpoint.options;
    let columns = driver.describe_query(&format!("SELECT * FROM {table}")).await.unwrap_or_default();
    let holder = columns.first().and_then(|(column, _)| lock_holder(column));
    if let (Some(holder), Some(journal)) = (&holder, &options.journal)
        && journal.has_ended(holder)
    {
        // Of two runs that find the holder dead, only one can rename its column.
        let (old, new) = (lock_column(holder), lock_column(journal.run_id()));
        driver.execute(StatementKind::Ddl, &format!("ALTER TABLE {table} RENAME COLUMN {old} TO {new}")).await?;
        options.report(Progress::Notice(format!("took over {table}, which the run {holder} left")));
        return Ok(());
    }
    let holder = holder.map(|id| format!(" ({id})")).unwrap_or_default();
    Err(Fault::Refused(format!(
        "another run{holder} holds the lock on this target, or was killed while it did; \
         if none is running, free it with DROP TABLE {table}"
    )))
}
