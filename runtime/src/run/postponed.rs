//! Puts off a target's transaction until there are rows for it, so that a slow source keeps no other writer waiting.
//!
//! The lock on which runs take turns comes before the transaction, and is taken at once. Each database still gets its
//! tasks in the plan's order.

use std::collections::{BTreeMap, BTreeSet};

use downdraft_compiler::catalog::DatabaseId;
use downdraft_compiler::plan::{Action, Phase, Plan, StatementKind, Task};

use super::sources::fetches;

#[derive(Default)]
pub struct Postponed {
    /// The databases with targets, until their transactions begin.
    expected: BTreeSet<DatabaseId>,
    /// Positions in the plan's tasks.
    waiting: BTreeMap<DatabaseId, Vec<usize>>,
}

impl Postponed {
    pub fn new(plan: &Plan) -> Self {
        // A cluster reads and writes other databases by itself, and so relies on the order of all tasks.
        let has_cluster = plan.databases.iter().any(|own| own.dialect.dialect().commits_each_statement());
        if has_cluster || !plan.tasks.iter().any(|task| matches!(task.action, Action::Stream { .. })) {
            return Self::default();
        }
        let loaded = plan.tasks.iter().filter_map(|task| match &task.action {
            Action::Commit { database, targets, .. } if !targets.is_empty() => Some(*database),
            _ => None,
        });
        Self { expected: loaded.collect(), waiting: BTreeMap::new() }
    }

    /// Whether it keeps the task for later.
    pub fn takes(&mut self, position: usize, task: &Task) -> bool {
        if task.phase >= Phase::Commit || matches!(task.action, Action::Stream { .. }) {
            return false;
        }
        let Some(database) = task.action.databases().pop() else { return false };
        let begins =
            task.phase == Phase::Lock && matches!(task.action, Action::Execute { kind: StatementKind::Control, .. });
        if begins && self.expected.remove(&database) {
            self.waiting.insert(database, Vec::new());
        }
        self.waiting.get_mut(&database).map(|tasks| tasks.push(position)).is_some()
    }

    /// What must be done before this task can start. The database that takes its rows may wait for the first of them.
    pub fn due_before(&mut self, task: &Task) -> Vec<usize> {
        let mut needed = Vec::new();
        match &task.action {
            _ if task.phase >= Phase::Commit => needed.extend(self.waiting.keys().copied()),
            Action::Stream { rows, .. } => {
                needed.extend(fetches(rows).iter().map(|fetch| fetch.database));
                rows.walk(&mut |rel| needed.extend(rel.stores().map(|store| store.database)));
            }
            _ => {}
        }
        needed.into_iter().flat_map(|database| self.due_in(database)).collect()
    }

    pub fn due_in(&mut self, database: DatabaseId) -> Vec<usize> {
        self.waiting.remove(&database).unwrap_or_default()
    }

    pub fn has(&self, database: DatabaseId) -> bool {
        self.waiting.contains_key(&database)
    }
}
