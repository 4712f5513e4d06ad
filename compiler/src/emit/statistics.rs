//! Renews a target's statistics after a large load, so that the next query on it is planned for the rows it has now.

use downdraft_dialects::sql::Statement;
use itertools::Itertools;

use super::Context;
use crate::catalog::DatabaseId;
use crate::ir::Load;
use crate::plan::{Action, Phase, StatementKind, Task};

/// A load is large if it changes this many rows, and a fifth of the table besides. The server sees to smaller ones in
/// its own time.
const FEWEST_CHANGES: u64 = 1_000;
const TABLE_PARTS: u64 = 5;

/// The tasks for a database's targets. Those of a first load come before the commit, and the others after it.
pub(super) fn tasks(context: &Context, database: DatabaseId) -> Vec<Task> {
    let loads = context.loads().filter(|load| load.table.database == database);
    let loads = loads.filter(|load| !load.table.is_view && !load.writes.is_empty());
    let loads = loads.unique_by(|load| (&load.table.schema, &load.table.name));
    loads.flat_map(|load| of_target(context, load)).collect()
}

fn of_target(context: &Context, load: &Load) -> Vec<Task> {
    let (table, database) = (&load.table, load.table.database);
    let counted_as = context.program.target_of(table).to_string();
    let Some(target) = context.targets().iter().position(|name| *name == counted_as) else { return Vec::new() };
    let (dialect, name) = (context.dialect(database), context.own_name(table));
    let (phase, statements) = match dialect.analyze_first_load(&name).filter(|_| table.rows == Some(0)) {
        Some(statement) => (Phase::Apply, vec![statement]),
        None => (Phase::Cleanup, dialect.analyze(&name)),
    };
    let kind =
        StatementKind::Analyze { target, fewest_changes: FEWEST_CHANGES + table.rows.unwrap_or(0) / TABLE_PARTS };
    let comment = format!("Only after a large load: renew the statistics of {table}");
    let task = |(number, statement): (usize, Statement)| Task {
        phase,
        subflow: 1,
        steps: Vec::new(),
        comment: if number == 0 { comment.clone() } else { String::new() },
        action: Action::Execute { database, kind, sql: statement.into(), tally: None },
    };
    statements.into_iter().enumerate().map(task).collect()
}
