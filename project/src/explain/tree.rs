//! The flow as a tree, from each target down to its sources.

use downdraft_compiler::explain::{Location, StepAccount};
use downdraft_compiler::plan::Plan;
use itertools::Itertools;
use unicode_width::UnicodeWidthStr;

use super::Estimates;
use crate::text::{DIM, GREEN, YELLOW, printable};

/// The maximum indentation level.
const DEEPEST: usize = 16;

struct TreeLine<'a> {
    label: String,
    kind: &'a str,
    /// `None` where the step has been shown above.
    account: Option<&'a StepAccount>,
}

pub(super) fn draw(plan: &Plan, estimates: Estimates) -> String {
    let lines = lines(plan);
    let widest = |width: fn(&TreeLine) -> usize| lines.iter().map(width).max().unwrap_or(0);
    let (labels, kinds) = (widest(|line| line.label.width()), widest(|line| line.kind.len()));
    let sites = widest(|line| line.account.map_or(0, |account| account.runs_in.name().width()));
    let draw = |TreeLine { label, kind, account }: &TreeLine| {
        let label = format!("{label}{}", " ".repeat(labels - label.width()));
        let Some(account) = account else { return format!("{label}  {DIM}(see above){DIM:#}") };
        let style = if account.runs_in == Location::Engine { YELLOW } else { GREEN };
        let site = printable(account.runs_in.name());
        let method = account.method.map(|method| format!("method {}", method.name()));
        let rows = account.rows.filter(|_| estimates == Estimates::Shown).map(|rows| format!("~{}", super::rows(rows)));
        let notes = printable(&rows.into_iter().chain(method).chain(account.reason.clone()).join("; "));
        let gap = " ".repeat(if notes.is_empty() { 0 } else { 2 + sites.saturating_sub(site.width()) });
        format!("{label}  {DIM}{kind:kinds$}{DIM:#}  {style}{site}{style:#}{gap}{notes}")
    };
    lines.iter().map(draw).join("\n")
}

fn lines(plan: &Plan) -> Vec<TreeLine<'_>> {
    let mut is_read = vec![false; plan.steps.len()];
    plan.steps.iter().flat_map(|step| &step.inputs).for_each(|input| is_read[input.0] = true);
    let roots = (0..plan.steps.len()).filter(|step| !is_read[*step]).sorted_by_key(|step| plan.steps[*step].span);
    // Each step comes with a flag for each level above it: whether it is in the last branch there.
    let mut stack: Vec<(usize, Vec<bool>)> = roots.rev().map(|root| (root, Vec::new())).collect();
    let (mut lines, mut is_shown) = (Vec::new(), vec![false; plan.steps.len()]);
    while let Some((position, mut levels)) = stack.pop() {
        let step = &plan.steps[position];
        let indent = levels.iter().enumerate().map(|(level, is_last)| match (level + 1 == levels.len(), is_last) {
            (true, true) => "└─ ",
            (true, false) => "├─ ",
            (false, true) => "   ",
            (false, false) => "│  ",
        });
        let label = indent.collect::<String>() + &printable(&step.name);
        let is_new = !std::mem::replace(&mut is_shown[position], true);
        lines.push(TreeLine { label, kind: step.kind, account: is_new.then(|| &plan.explanation.steps[position]) });
        levels.truncate(DEEPEST - 1);
        for (number, input) in step.inputs.iter().rev().enumerate().filter(|_| is_new) {
            stack.push((input.0, [&levels[..], &[number == 0]].concat()));
        }
    }
    lines
}
