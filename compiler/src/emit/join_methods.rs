//! Steers the joins of comparisons and history where PostgreSQL's planner is known to choose badly.
//!
//! It treats a hash table's memory as free, so it hashes even when both sides are in key order. And if stale statistics
//! make it expect one row on a side, it compares all pairs where no index finds the matches. For an update it would
//! rather read the whole table than fetch one row in a hundred by index, though it must visit their pages anyway.

use downdraft_dialects::sql::{JoinMethod, Statement};

use super::Context;
use super::keep::Kept;
use super::tasks::Planner;
use crate::catalog::{DatabaseId, Table};
use crate::ir::{Column, Expr, Join, JoinKind, Op, Rel, SharedId, Side, StepId, Write};
use crate::plan::{Action, StatementKind, Task};
use crate::properties::{Indexed, equality, indexed, stored_order};

impl Planner<'_> {
    /// The tasks that go before and after the statements that should use a method.
    pub fn join_settings(&self, database: DatabaseId, method: JoinMethod, step: StepId) -> [Vec<Task>; 2] {
        let why = match method {
            JoinMethod::Merge => "both tables are stored in key order, so merge them rather than hash one",
            JoinMethod::Hash => "no index has the keys, so hash them whatever the statistics say",
            JoinMethod::Probe => "find the rows by index, unless they are many",
            JoinMethod::Parallel => "join with several workers, which an INSERT would not get",
        };
        let settings = self.context.dialect(database).joining_by(method);
        [0, 1].map(|side| {
            let task = |(number, pair): (usize, &[Statement; 2])| {
                let sql = pair[side].clone().into();
                let action = Action::Execute { database, kind: StatementKind::Control, sql, tally: None };
                self.task(action, Vec::new(), step, if number + side == 0 { why } else { "" })
            };
            settings.iter().enumerate().map(task).collect()
        })
    }
}

impl<'a> Context<'a> {
    pub(super) fn write_method(&self, table: &Table, write: &'a Write) -> Option<JoinMethod> {
        match write {
            Write::Insert { rows, .. } if rows.site.database() == Some(table.database) => self.join_method(rows),
            Write::Update { keys, .. } | Write::Delete { keys, .. } if table.is_large() => {
                match Indexed::of(table, |position| keys.iter().any(|key| key.position == *position)) {
                    Indexed::Yes(_) => Some(JoinMethod::Probe),
                    Indexed::No(_) => Some(JoinMethod::Hash),
                    Indexed::Unknown => None,
                }
            }
            _ => None,
        }
    }

    /// A setting affects the whole statement, so the method must suit all of its joins.
    pub(super) fn join_method(&self, rel: &'a Rel) -> Option<JoinMethod> {
        let joins = self.joins(rel);
        let probes = |join: &Join| join.kind == JoinKind::Anti && join.driving == Some(Side::Left);
        let unprobed: Vec<_> = joins.iter().map(|(join, _)| *join).filter(|join| !probes(join)).collect();
        if matches!(unprobed[..], [join] if join.kind == JoinKind::Full && self.has_ordered_sides(join)) {
            return Some(JoinMethod::Merge);
        }
        // A full join is never a nested loop. A user's own join may be served by an index that the catalog omits.
        let looped: Vec<_> = joins.iter().filter(|(join, _)| join.kind != JoinKind::Full).collect();
        let is_ours = |step: &str| matches!(step, "table_comparison" | "history_preserving" | "target");
        if looped.is_empty() || !looped.iter().all(|(_, step)| is_ours(step)) {
            None
        } else if looped.iter().all(|(join, _)| lacks_index(join)) {
            Some(JoinMethod::Hash)
        } else {
            let finds_versions = joins.iter().all(|(join, _)| matches!(join.kind, JoinKind::Inner | JoinKind::Semi));
            (finds_versions && joins.iter().any(|(join, _)| has_index(join))).then_some(JoinMethod::Probe)
        }
    }

    fn inlined(&self, shared: SharedId) -> Option<&'a Rel> {
        matches!(self.kept[&shared], Kept::Inline { .. }).then(|| &self.program.shared[&shared].rel)
    }

    /// Each with the kind of its step.
    fn joins(&self, rel: &'a Rel) -> Vec<(&'a Join, &'static str)> {
        let mut joins = Vec::new();
        let shared = super::reads::closure(self.program, &super::reads::of_tree(rel), |id| self.inlined(id).is_none());
        for tree in shared.into_iter().filter_map(|id| self.inlined(id)).chain([rel]) {
            tree.walk(&mut |rel| {
                if let Op::Join(join) = &*rel.op {
                    joins.push((join, self.program.steps[rel.step.0].kind));
                }
            });
        }
        joins
    }

    fn has_ordered_sides(&self, join: &'a Join) -> bool {
        let left = join.left.columns();
        let pair = |on: &'a Expr| {
            let key = equality(on, |column| left.contains(column))?;
            key.left.as_column().zip(key.right.as_column())
        };
        let Some((left_keys, right_keys)) = join.on.iter().map(pair).collect::<Option<(Vec<_>, Vec<_>)>>() else {
            return false;
        };
        // Nullable keys are joined on an expression, which no index covers.
        let is_ordered = |side: &'a Rel, keys: &[&Column]| {
            stored_order(side, keys, &|shared| self.inlined(shared))
                .is_some_and(|columns| columns.iter().all(|column| !column.nullable))
        };
        is_ordered(&join.left, &left_keys) && is_ordered(&join.right, &right_keys)
    }
}

/// Whether an index finds the rows of the left side by the join's keys, and those of the right.
fn sides(join: &Join) -> [Indexed<'_>; 2] {
    let left_columns = join.left.columns();
    let keys: Vec<_> = join.on.iter().filter_map(|on| equality(on, |column| left_columns.contains(column))).collect();
    [
        indexed(&join.left, &keys.iter().filter_map(|key| key.left.as_column()).collect::<Vec<_>>()),
        indexed(&join.right, &keys.iter().filter_map(|key| key.right.as_column()).collect::<Vec<_>>()),
    ]
}

fn has_index(join: &Join) -> bool {
    sides(join).iter().any(|side| matches!(side, Indexed::Yes(table) if table.is_large()))
}

/// Whether the join looks for its keys in a large table that has no index on them.
fn lacks_index(join: &Join) -> bool {
    let [left, right] = sides(join);
    let is_scanned = |side: &Indexed| matches!(side, Indexed::No(table) if table.is_large());
    is_scanned(&right) || (join.kind == JoinKind::Inner && is_scanned(&left) && !matches!(right, Indexed::Yes(_)))
}
