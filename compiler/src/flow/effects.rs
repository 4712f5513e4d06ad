//! What a flow's writes do to the rows that are there, which tells whether it may run twice or out of turn.

use super::{Flow, LoadMode, Reference, StepKind, TableTarget};
use crate::name::TableName;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Appends,
    /// A whole `replace`, or a file.
    ReplacesAll,
    /// A `replace` with a filter.
    ReplacesSlice,
    /// Compares by keys, and writes the differences.
    Merges,
    /// Merges, and makes versions or keys that depend on what came before.
    Versions,
    /// Nothing is known of it.
    Other,
}

impl Effect {
    /// Whether a second time with the same input changes nothing.
    pub fn is_repeatable(self) -> bool {
        !matches!(self, Self::Appends | Self::Other)
    }

    /// The effect of two targets of one flow on one table.
    pub fn and(self, other: Self) -> Self {
        use Effect::{Appends, ReplacesAll, ReplacesSlice};
        match (self, other) {
            (ReplacesAll, Appends | ReplacesSlice | ReplacesAll) | (Appends | ReplacesSlice, ReplacesAll) => {
                ReplacesAll
            }
            (Appends, Appends) | (ReplacesSlice, ReplacesSlice) => self,
            _ => Self::Other,
        }
    }
}

pub struct TableEffects<'a> {
    /// One for each target. They hold only if the flow writes none of `inputs`.
    pub targets: Vec<(&'a TableName, Effect)>,
    /// The tables that it reads, other than to compare a target with its new rows.
    pub inputs: Vec<TableName>,
}

impl Flow {
    pub fn table_effects(&self) -> TableEffects<'_> {
        let mut readers = vec![0; self.steps.len()];
        self.steps.iter().flat_map(|step| &step.inputs).for_each(|input| readers[*input] += 1);
        let (mut is_own_comparison, mut targets) = (vec![false; self.steps.len()], Vec::new());
        for step in &self.steps {
            let StepKind::TableTarget(target) = &step.kind else { continue };
            let effect = match &target.mode {
                LoadMode::Replace { filter: None, .. } => Some(Effect::ReplacesAll),
                LoadMode::Replace { .. } => Some(Effect::ReplacesSlice),
                LoadMode::Compare(comparison) if comparison.generated_key.is_none() => Some(Effect::Merges),
                LoadMode::Compare(_) | LoadMode::History { .. } => Some(Effect::Versions),
                LoadMode::Apply { .. } => self.own_comparison(target, &readers).map(|steps| {
                    steps.iter().for_each(|position| is_own_comparison[*position] = true);
                    let working = steps.iter().filter(|own| !matches!(self.steps[**own].kind, StepKind::Use(_)));
                    if working.count() == 1 { Effect::Merges } else { Effect::Versions }
                }),
            };
            targets.push((&target.table.value, effect));
        }
        let others = || self.steps.iter().zip(&is_own_comparison).filter(|(_, is_own)| !**is_own).map(|(step, _)| step);
        let may_change_rows =
            others().any(|step| matches!(step.kind, StepKind::TableComparison(_) | StepKind::MapOperation(_)));
        let of_plain_rows = if may_change_rows { Effect::Other } else { Effect::Appends };
        TableEffects {
            targets: targets.into_iter().map(|(table, effect)| (table, effect.unwrap_or(of_plain_rows))).collect(),
            inputs: self.tables_read_by(others()),
        }
    }

    /// The position of a target that inserts exactly the rows that this validation rejects.
    pub fn taker_of_rejects(&self, validation: usize) -> Option<usize> {
        let rejects = Reference::Step { position: validation, output: Some("fail".into()) };
        self.steps.iter().position(|step| {
            let inserts_all = match &step.kind {
                StepKind::TableTarget(target) => {
                    matches!(target.mode, LoadMode::Apply { .. } | LoadMode::Replace { .. })
                }
                kind => matches!(kind, StepKind::FileTarget(_)),
            };
            inserts_all
                && step.kind.from().is_some_and(|from| self.resolve(from, from.span).is_ok_and(|own| own == rejects))
        })
    }

    /// The steps that a mode such as `history` is short for, if they lead to this target and nowhere else.
    fn own_comparison(&self, target: &TableTarget, readers: &[usize]) -> Option<Vec<usize>> {
        let (mut steps, mut from) = (Vec::new(), &target.from);
        loop {
            let Ok(Reference::Step { position, .. }) = self.resolve(from, from.span) else { return None };
            if readers[position] != 1 || steps.contains(&position) {
                return None;
            }
            steps.push(position);
            from = match &self.steps[position].kind {
                StepKind::TableComparison(step) => return (step.table.value == target.table.value).then_some(steps),
                StepKind::HistoryPreserving(step) => &step.from,
                StepKind::Use(step) => step.output.as_ref()?,
                StepKind::KeyGeneration(step) if step.table.value == target.table.value => &step.from,
                _ => return None,
            };
        }
    }
}
