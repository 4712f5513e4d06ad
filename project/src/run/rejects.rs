//! The rows that a flow's steps rejected, for its record.

use std::sync::Arc;

use downdraft_compiler::flow::{Flow, StepKind};
use downdraft_compiler::plan::{Change, Tally};

use crate::records::RejectedRecord;
use crate::workspace::Executed;

/// In the order of the steps, and without those that rejected nothing.
pub fn of(flow: &Flow, Executed { plan, outcome, .. }: &Executed) -> Vec<RejectedRecord> {
    let (mut counts, mut inserted) = (vec![0; flow.steps.len()], vec![0; flow.steps.len()]);
    for (task, done) in plan.tasks.iter().zip(&outcome.tasks) {
        task.counts_rejects_of().into_iter().for_each(|step| counts[step.0] = done.rows);
        if let (Some(Tally { change: Change::Inserted, .. }), Some(step)) = (task.action.tally(), task.steps.last()) {
            inserted[step.0] += done.rows;
        }
    }
    outcome.counted.iter().for_each(|(step, rows)| counts[step.0] = *rows);
    for (position, (step, count)) in flow.steps.iter().zip(&mut counts).enumerate() {
        match &step.kind {
            StepKind::FileSource(source) => {
                let own = outcome.rejected.iter().find(|(read, _)| Arc::ptr_eq(read, &source.file.value));
                *count = own.map_or(0, |(_, rows)| *rows);
            }
            StepKind::Validation(_) => *count = flow.taker_of_rejects(position).map_or(*count, |taker| inserted[taker]),
            _ => {}
        }
    }
    let rejecting = flow.steps.iter().zip(counts).filter(|(_, rows)| *rows > 0);
    rejecting.map(|(step, rows)| RejectedRecord { step: step.name.clone(), rows }).collect()
}
