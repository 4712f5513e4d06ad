//! Special cases for Trino: it reads and writes other databases itself, and its work tables are not temporary.

use downdraft_dialects::Type;
use downdraft_dialects::sql::{NewTable, TableName};
use itertools::Itertools;
use md5::{Digest, Md5};

use super::Context;
use super::tasks::Planner;
use crate::catalog::DatabaseId;
use crate::ir::Rel;
use crate::options::Goal;
use crate::plan::{Action, Phase, Purpose, StatementKind, Task, lock_column};
use crate::route::Route;

/// The catalog and schema in which a cluster writes rows for another database.
#[derive(Clone)]
pub(super) struct Delivery {
    pub cluster: DatabaseId,
    pub catalog: String,
    pub schema: String,
}

impl Delivery {
    pub fn name(&self, own: &TableName) -> TableName {
        TableName { prefix: vec![self.catalog.clone(), self.schema.clone()], name: own.name.clone() }
    }
}

impl Context<'_> {
    pub fn delivery(&self, rows: &Rel, database: DatabaseId) -> Option<Delivery> {
        let Route::Delivered(cluster) = self.routes.of(rows, Some(database)) else { return None };
        let link = self.routes.link(cluster, database)?;
        Some(Delivery { cluster, catalog: link.catalog.into(), schema: link.schema.into() })
    }

    /// Whether this tree can be part of a statement on the database.
    pub fn can_compute(&self, rows: &Rel, database: DatabaseId) -> bool {
        matches!(self.routes.of(rows, Some(database)), Route::Stays | Route::Asked)
    }

    /// The name prefix of the run's non-temporary work tables. Runs with the same prefix take the same locks.
    pub fn lasting_prefix(&self) -> String {
        let links = self.catalog.datastores.values().flat_map(|datastore| datastore.links.values());
        let previews = self.options.goal != Goal::Run;
        let schemas = self.loads().flat_map(|load| self.own_name(&load.table).prefix).join(" ");
        let digest = Md5::digest(format!("{:?} {} {previews}{schemas}", self.targets(), links.format(" ")));
        format!("downdraft_{}", hex::encode(&digest[..4]))
    }
}

/// Trino has no locks, but only one of two runs can create a table.
pub(super) fn lock_table(context: &Context, database: DatabaseId, target: &TableName) -> NewTable {
    let name = context.dialect(database).fit_name(&format!("downdraft_lock_{}", target.name), "");
    let holder = context.options.run_id.as_deref().map_or_else(|| "held".to_owned(), lock_column);
    NewTable {
        name: TableName { prefix: target.prefix.clone(), name },
        columns: vec![downdraft_dialects::sql::ColumnDef::new(&holder, Type::Boolean)],
        primary_key: Vec::new(),
        indexes: Vec::new(),
    }
}

impl Planner<'_> {
    /// Returns tasks that drop a killed run's leftovers once the locks are held, and tasks that drop this run's tables.
    pub fn claims(&self) -> (Vec<Task>, Vec<Task>) {
        let tasks = self.work.lasting(self.context).into_iter().enumerate().map(|(number, (database, name))| {
            let dialect = self.context.dialect(database);
            let sql = dialect.drop_work_table(&name).expect("a table that lasts can be dropped").to_string();
            let task = |phase, action, comment: &str| {
                let comment = if number == 0 { comment.into() } else { String::new() };
                Task { phase, subflow: 1, steps: Vec::new(), comment, action }
            };
            let drop = Action::Execute { database, kind: StatementKind::Ddl, sql: sql.clone().into(), tally: None };
            let (table, undo) = (dialect.table_text(&name), Some(sql.clone()));
            let claim = Action::Create { database, sql, table, purpose: Purpose::Work, undo };
            (
                task(Phase::Lock, claim, "Drop what a killed run may have left"),
                task(Phase::Cleanup, drop, "Drop the work tables"),
            )
        });
        tasks.unzip()
    }
}
