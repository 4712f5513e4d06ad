//! Counts the rows that a validation rejects, so that none vanishes unseen.
//!
//! A file's reader counts its own rejects, and so does a target that takes them as they are.

use downdraft_dialects::Type;

use super::Binder;
use super::guards::count;
use crate::flow::StepKind;
use crate::ir::{Count, Sink, StepId};

impl Binder<'_> {
    pub(super) fn count_rejects(&mut self) {
        let flow = self.flow;
        let mut is_used = vec![false; flow.steps.len()];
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
