//! Finds the root cause for each step that is in the engine only because a neighbour is.

use super::{Location, StepAccount};
use crate::ir::{Step, StepId};

/// What a step has to say about the engine by itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// It has a reason of its own, or is not in the engine.
    Settled,
    /// It runs in a database, and the engine holds its rows for the steps that read them.
    Held,
    /// It is in the engine only because other steps are.
    Follower,
}

/// Gives each follower the reason of the step that it gets its rows from, or else of the one that it gives them to.
pub(super) fn name_root_causes(steps: &[Step], roles: &[Role], accounts: &mut [StepAccount]) {
    let is_root = |step: usize| roles[step] == Role::Settled && accounts[step].runs_in == Location::Engine;
    let mut upstream: Vec<Option<usize>> = vec![None; steps.len()];
    for (position, step) in steps.iter().enumerate() {
        let inputs = || step.inputs.iter().filter_map(|input| upstream[input.0]);
        let root = match roles[position] {
            Role::Follower => inputs().find(|root| is_root(*root)).or_else(|| inputs().next()),
            role => (role == Role::Held || is_root(position)).then_some(position),
        };
        upstream[position] = root;
    }
    // For each step, the root that one of its readers is, or follows.
    let mut downstream: Vec<Option<usize>> = vec![None; steps.len()];
    for (position, step) in steps.iter().enumerate().rev() {
        let root = match roles[position] {
            Role::Follower => upstream[position].or(downstream[position]),
            _ => (is_root(position) && accounts[position].reason.as_deref() != Some(UNREAD)).then_some(position),
        };
        for input in &step.inputs {
            downstream[input.0] = root.or(downstream[input.0]);
        }
    }
    for position in (0..steps.len()).filter(|position| roles[*position] == Role::Follower) {
        let Some(root) = upstream[position].or(downstream[position]) else { continue };
        let (name, why) = (&steps[root].name, accounts[root].reason.clone().unwrap_or_default());
        let link = if upstream[position].is_some() { "it follows" } else { "it goes with" };
        accounts[position].reason = Some(match roles[root] {
            Role::Held => format!("{link} `{name}`, whose rows the engine holds for the steps that read them"),
            _ => format!("{link} `{name}`, which is in the engine: {why}"),
        });
        accounts[position].cause = Some(StepId(root));
    }
}

/// The reason of a step that is optimized away with all of its readers.
pub(super) const UNREAD: &str = "no target reads it, so it does not run";
