//! Any database that has an ADBC driver, and DuckDB, which is its own. Drivers load at run time, and their calls block.

mod catalog;
mod columns;
mod driver;
mod duckdb;
mod foreign_keys;
mod link;
mod types;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use adbc_core::CancelHandle;
use async_trait::async_trait;
use downdraft_compiler::catalog::Table;
use downdraft_compiler::plan::StatementKind;
use downdraft_dialects::{DialectKind, Type};
pub use driver::Server;
pub use duckdb::DuckdbFile;
use futures::TryStreamExt;

use self::link::Link;
use super::{Activity, Attempt, Connection, Fault, Monitor, Query, RowSender, Rows, Shape, Wanted, inserts};

struct Adbc {
    link: Arc<Mutex<Link>>,
    dialect: DialectKind,
    canceller: Arc<Canceller>,
}

impl Adbc {
    fn new(link: Link) -> Self {
        let canceller = Arc::new(Canceller { connection: link.cancel_handle(), statement: link.running() });
        Self { dialect: link.dialect, canceller, link: Arc::new(Mutex::new(link)) }
    }

    async fn call<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&mut Link) -> Attempt<T> + Send + 'static,
    ) -> Attempt<T> {
        let link = self.link.clone();
        let work = move || work(&mut link.lock().unwrap_or_else(PoisonError::into_inner));
        tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| Err(Fault::Lost(error.to_string())))
    }
}

#[async_trait]
impl Connection for Adbc {
    fn dialect(&self) -> DialectKind {
        self.dialect
    }

    /// An open DuckDB file keeps other runs out.
    fn may_idle(&self) -> bool {
        self.dialect != DialectKind::Duckdb
    }

    fn monitor(&self) -> Arc<dyn Monitor> {
        self.canceller.clone()
    }

    async fn describe(&mut self, wanted: &[Wanted]) -> Attempt<Vec<Table>> {
        let wanted = wanted.to_vec();
        self.call(move |link| catalog::describe(link, &wanted)).await
    }

    async fn list_tables(&mut self, schema: Option<&str>) -> Attempt<Vec<String>> {
        let schema = schema.map(str::to_owned);
        self.call(move |link| catalog::list_tables(link, schema.as_deref())).await
    }

    async fn describe_query(&mut self, sql: &str) -> Attempt<Vec<(String, Type)>> {
        let sql = sql.to_owned();
        self.call(move |link| catalog::describe_query(link, &sql)).await
    }

    /// ADBC has no such setting. The run itself cancels a statement that waits too long for a target.
    async fn set_lock_timeout(&mut self, _: Duration) -> Attempt<()> {
        Ok(())
    }

    async fn execute(&mut self, kind: StatementKind, sql: &str) -> Attempt<u64> {
        let sql = sql.to_owned();
        self.call(move |link| link.execute(kind, &sql)).await
    }

    async fn execute_all(&mut self, statements: &[String]) -> Attempt<()> {
        for statement in statements {
            self.execute(StatementKind::Control, statement).await?;
        }
        Ok(())
    }

    async fn read(&mut self, query: &Query, out: RowSender) -> Attempt<()> {
        let query = query.clone();
        self.call(move |link| link.read(&query, &out)).await
    }

    async fn load(&mut self, table: &str, shape: &Shape, mut rows: Rows<'_>) -> Attempt<u64> {
        if self.dialect == DialectKind::Duckdb && !shape.names.is_empty() {
            return duckdb::load(self, table, shape, rows).await;
        }
        // Drivers' own bulk loads differ in the types and tables that they take, and some convert without a word.
        let mut count = 0;
        while let Some(batch) = rows.try_next().await? {
            self.execute_all(&inserts::statements(self.dialect.dialect(), table, shape, &batch)?).await?;
            count += batch.num_rows() as u64;
        }
        Ok(count)
    }

    async fn close(self: Box<Self>) {
        tokio::task::spawn_blocking(move || drop(self)).await.ok();
    }
}

/// Drivers differ in which of the two they can cancel.
struct Canceller {
    connection: Box<dyn CancelHandle>,
    statement: link::Running,
}

#[async_trait]
impl Monitor for Canceller {
    async fn interrupt(&self) {
        if self.connection.try_cancel().is_err()
            && let Some(statement) = &*self.statement.lock().unwrap_or_else(PoisonError::into_inner)
        {
            statement.try_cancel().ok();
        }
    }

    async fn activity(&self) -> Activity {
        Activity::Working
    }
}
