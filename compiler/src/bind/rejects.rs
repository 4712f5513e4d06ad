//! Counts the rows that a validation rejects, so that none vanishes unseen.
//!
//! A file's reader counts its own rejects, and so does a target that takes them as they are.

use downdraft_dialects::Type;

use super::Binder;
use super::guards::count;
use crate::flow::{Flow, StepKind};
use crate::ir::{Count, Sink, StepId};

/// How many validations and assertions may follow one another with no checkpoint.
const MOST_REPEATED: usize = 4;

/// Each count, guard or target of rejects computes the steps before it again, which for a few is faster than keeping
/// their rows. In a longer chain, some checks keep theirs, so that the SQL and the work grow only with its length.
pub(super) fn checkpoints(flow: &Flow) -> Vec<bool> {
    let mut behind: Vec<usize> = Vec::new();
    let is_checkpoint = |step: &crate::flow::Step| {
        let is_check = matches!(step.kind, StepKind::Validation(_) | StepKind::Assert(_));
        let checks = step.inputs.iter().map(|input| behind[*input]).max().unwrap_or(0) + usize::from(is_check);
        behind.push(if checks > MOST_REPEATED { 0 } else { checks });
        checks > MOST_REPEATED
    };
    flow.steps.iter().map(is_checkpoint).collect()
}

impl Binder<'_> {
    pub(super) fn count_rejects(&mut self) {
        let flow = self.flow;
        let mut is_used: Vec<_> = flow.steps.iter().map(|step| matches!(step.kind, StepKind::Assert(_))).collect();
        self.program.sinks.iter().for_each(|sink| is_used[sink.step().0] = true);
        for (position, step) in flow.steps.iter().enumerate().rev() {
            if is_used[position] {
                step.inputs.iter().for_each(|input| is_used[*input] = true);
            }
        }
        for (position, step) in flow.steps.iter().enumerate().filter(|(position, _)| is_used[*position]) {
            if matches!(step.kind, StepKind::Validation(_)) && flow.taker_of_rejects(position).is_none() {
                self.step = StepId(position);
                let failed = self.outputs[&(self.step, Some("fail".to_owned()))].read(self).parts.remove(0).rel;
                let total = self.program.ids.column("rejected", Type::BigInt);
                let rows = failed.aggregate(Vec::new(), vec![(total, count(Vec::new()))]);
                self.program.sinks.push(Sink::Count(Count { step: self.step, rows }));
            }
        }
    }
}
