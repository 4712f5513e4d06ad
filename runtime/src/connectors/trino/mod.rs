//! Trino, over HTTP. It has no lasting connection, and each statement commits by itself.

mod address;
mod catalog;
mod protocol;
mod rows;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use downdraft_compiler::catalog::Table;
use downdraft_compiler::plan::StatementKind;
use downdraft_dialects::{DialectKind, Type, Value};

use self::address::Address;
use self::protocol::Client;
use super::{
    Access, Activity, Connection, Connector, DriverResult, Fault, Monitor, Query, RowSender, Rows, Shape, Wanted,
};

const DIALECT: DialectKind = DialectKind::Trino;

pub struct Coordinator(Arc<Address>);

impl Coordinator {
    pub fn new(url: &str, folder: &Path) -> Result<Self, String> {
        Ok(Self(Arc::new(Address::parse(url, folder)?)))
    }
}

#[async_trait]
impl Connector for Coordinator {
    fn identity(&self) -> String {
        let Address { place, user, catalog, schema, .. } = &*self.0;
        format!("trino {place} {catalog:?} {schema:?} {user:?}")
    }

    fn dialect(&self) -> DialectKind {
        DIALECT
    }

    /// Posts a statement and cancels it before it runs, to check the address and credentials.
    async fn connect(&self, _: Access) -> DriverResult<Box<dyn Connection>> {
        let client = Client::new(self.0.clone());
        match client.start("SELECT 1").await {
            Err(Fault::Refused(cause) | Fault::Lost(cause)) => {
                return Err(Fault::Refused(format!("cannot connect to {}: {cause}", self.0.place)));
            }
            answer => answer.map(drop)?,
        }
        client.cancel().await;
        Ok(Box::new(Trino(client)))
    }
}

struct Trino(Arc<Client>);

#[async_trait]
impl Connection for Trino {
    fn dialect(&self) -> DialectKind {
        DIALECT
    }

    fn monitor(&self) -> Arc<dyn Monitor> {
        self.0.clone()
    }

    async fn describe(&mut self, wanted: &[Wanted]) -> DriverResult<Vec<Table>> {
        catalog::describe(&self.0, wanted).await
    }

    async fn list_tables(&mut self, schema: Option<&str>) -> DriverResult<Vec<String>> {
        catalog::list_tables(&self.0, schema).await
    }

    async fn describe_query(&mut self, sql: &str) -> DriverResult<Vec<(String, Type)>> {
        catalog::describe_query(&self.0, sql).await
    }

    async fn texts(&mut self, sql: &str) -> DriverResult<Vec<Vec<String>>> {
        catalog::texts(&self.0, sql).await
    }

    /// Trino has no locks to wait for.
    async fn set_lock_timeout(&mut self, _: Duration) -> DriverResult<()> {
        Ok(())
    }

    /// MERGE reports only a total, so its insert, update and delete counts come from separate queries.
    async fn execute(&mut self, kind: StatementKind, sql: &str) -> DriverResult<u64> {
        let page = self.0.run(sql).await?;
        let first_value = || page.data.first()?.first()?.as_u64();
        Ok(if kind == StatementKind::Count { first_value() } else { page.update_count }.unwrap_or(0))
    }

    async fn execute_all(&mut self, statements: &[String]) -> DriverResult<()> {
        for statement in statements {
            self.0.run(statement).await?;
        }
        Ok(())
    }

    async fn read(&mut self, query: &Query, out: RowSender) -> DriverResult<()> {
        rows::read(&self.0, query, out).await
    }

    async fn load(&mut self, table: &str, shape: &Shape, rows: Rows<'_>) -> DriverResult<u64> {
        rows::load(&self.0, table, shape, rows).await
    }

    async fn close(self: Box<Self>) {
        self.0.cancel().await;
    }
}

#[async_trait]
impl Monitor for Client {
    async fn interrupt(&self) {
        Client::interrupt(self);
    }

    async fn activity(&self) -> Activity {
        match self.stats() {
            Some(stats) if stats.queued => Activity::Reported("waiting in Trino's queue".into()),
            Some(stats) => Activity::Reported(format!(
                "Trino has read {} rows, and done {} of {} splits",
                stats.processed_rows, stats.completed_splits, stats.total_splits
            )),
            None => Activity::Working,
        }
    }
}

fn text_literal(text: &str) -> DriverResult<String> {
    let literal = DIALECT.dialect().literal_text(&Value::Text(text.into()), &Type::Text);
    literal.map_err(|reason| Fault::Refused(reason.to_string()))
}
