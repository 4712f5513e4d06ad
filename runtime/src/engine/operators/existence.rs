//! Shrinks the right side of a semi, anti or mark join to one row for each key, so that repeated keys make no pairs.
//!
//! A left row passes `right.x < left.y` with some row of its key exactly if it does with the least or the greatest
//! `x`. That holds for each of the comparisons but equality, which is a key.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion_common::hash_utils::{RandomState, create_hashes};
use downdraft_compiler::ir::{AggregateCall, Column, Expr, ExprKind};
use downdraft_compiler::properties::can_fail;
use downdraft_dialects::AggregateFunction::{Max, Min};
use downdraft_dialects::Function::{Gt, GtEq, Lt, LtEq, NotEq};
use itertools::Itertools;

use super::aggregate;
use crate::engine::rows::{Rows, scratch};
use crate::engine::storage::Workspace;
use crate::error::Result;

/// The conditions of a join, beside its keys, if they allow that.
pub struct Reduction {
    on_left: Vec<Expr>,
    /// With the position of its operand that reads the right side.
    comparison: Option<(Expr, usize)>,
}

impl Reduction {
    pub fn of(conditions: &[Expr], right: &[Column]) -> Option<Self> {
        let reads_right = |expr: &Expr| expr.columns().into_iter().any(|column| right.contains(column));
        let (on_right, on_left): (Vec<_>, Vec<_>) = conditions.iter().cloned().partition(|own| reads_right(own));
        let Some(comparison) = on_right.into_iter().at_most_one().ok()? else {
            return Some(Self { on_left, comparison: None });
        };
        let ExprKind::Call(NotEq | Lt | LtEq | Gt | GtEq, operands) = &comparison.kind else { return None };
        let position = operands.iter().positions(reads_right).exactly_one().ok()?;
        let is_apart = operands[position].columns().into_iter().all(|column| right.contains(column));
        // The extremes are computed for all rows, not only for those that a key matches.
        (is_apart && !conditions.iter().any(can_fail))
            .then_some(Self { on_left, comparison: Some((comparison, position)) })
    }

    pub fn compares(&self) -> bool {
        self.comparison.is_some()
    }

    /// Gives the new right side, which has the same keys, and the conditions on it.
    pub fn apply(self, workspace: &Arc<Workspace>, right: Rows, keys: &[Column]) -> Result<(Rows, Vec<Expr>)> {
        let (mut calls, mut tests) = (Vec::new(), Vec::new());
        for ((comparison, position), extreme) in self.comparison.iter().cartesian_product([Min, Max]) {
            let mut test = comparison.clone();
            let operand = test.operands_mut().swap_remove(*position);
            let column = scratch(operand.ty.clone());
            let value = std::mem::replace(operand, column.expr());
            calls.push((column, AggregateCall::new(extreme, vec![value])));
            tests.push(test);
        }
        let keys = keys.iter().unique().cloned().collect_vec();
        let columns = keys.iter().chain(calls.iter().map(|(column, _)| column)).cloned().collect_vec();
        let rows = aggregate(workspace, right, &keys, &calls)?.select(&columns)?;
        Ok((rows, self.on_left.into_iter().chain(self.comparison.map(|_| Expr::any(tests))).collect()))
    }
}

/// How many rows the most frequent key has, or slightly more. `keys` are positions.
pub fn most_repeats(batches: &[RecordBatch], keys: &[usize]) -> Result<usize> {
    let slots = batches.iter().map(RecordBatch::num_rows).sum::<usize>().next_power_of_two();
    let mut counts = vec![0u16; slots];
    for batch in batches {
        let mut hashes = vec![0; batch.num_rows()];
        create_hashes(keys.iter().map(|key| batch.column(*key)), &RandomState::with_seed(0), &mut hashes)?;
        for hash in hashes {
            let count = &mut counts[hash as usize & (slots - 1)];
            *count = count.saturating_add(1);
        }
    }
    Ok(counts.into_iter().max().map_or(0, usize::from))
}
