//! Finds comparisons that are faster as a merge join of two indexes than as a hash join.
//!
//! PostgreSQL's planner treats a hash table's memory as free, so it hashes even when both sides are in key order.

use super::Context;
use super::keep::Kept;
use crate::ir::{Column, Expr, Join, JoinKind, Op, Rel, SharedId, Side};
use crate::properties::{equality, stored_order};

impl<'a> Context<'a> {
    /// The planner setting affects the whole statement, so this is false if any of its joins should be hashed.
    pub(super) fn is_better_merged(&self, rel: &'a Rel) -> bool {
        let mut joins = self.joins(rel);
        let probes = |join: &Join| join.kind == JoinKind::Anti && join.driving == Some(Side::Left);
        joins.retain(|join| !probes(join));
        matches!(joins[..], [join] if join.kind == JoinKind::Full && self.has_ordered_sides(join))
    }

    fn inlined(&self, shared: SharedId) -> Option<&'a Rel> {
        matches!(self.kept[&shared], Kept::Inline { .. }).then(|| &self.program.shared[&shared].rel)
    }

    fn joins(&self, rel: &'a Rel) -> Vec<&'a Join> {
        let mut joins = Vec::new();
        let shared = super::reads::closure(self.program, &super::reads::of_tree(rel), |id| self.inlined(id).is_none());
        for tree in shared.into_iter().filter_map(|id| self.inlined(id)).chain([rel]) {
            tree.walk(&mut |rel| {
                if let Op::Join(join) = &*rel.op {
                    joins.push(join);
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
