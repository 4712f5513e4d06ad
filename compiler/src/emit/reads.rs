//! Which shared relations a tree reads.

use std::collections::HashSet;

use crate::ir::{Program, Rel, SharedId};

/// The shared relations that a tree reads, inputs first, so that work follows the data flow.
pub(super) fn of_tree(tree: &Rel) -> Vec<SharedId> {
    let below = tree.inputs().into_iter().flat_map(of_tree);
    below.chain(tree.own_reads().into_iter().map(|(shared, _)| shared)).collect()
}

/// The roots and their dependencies, in dependency order. Does not descend into `skipped` relations.
pub(super) fn closure(program: &Program, roots: &[SharedId], skipped: impl Fn(SharedId) -> bool) -> Vec<SharedId> {
    let (mut order, mut entered) = (Vec::new(), HashSet::new());
    // A chain of steps may be too long for recursion.
    let mut stack: Vec<_> = roots.iter().rev().map(|root| (*root, false)).collect();
    while let Some((shared, inputs_done)) = stack.pop() {
        if inputs_done {
            order.push(shared);
        } else if !skipped(shared) && entered.insert(shared) {
            stack.push((shared, true));
            stack.extend(of_tree(&program.shared[&shared].rel).into_iter().rev().map(|input| (input, false)));
        }
    }
    order
}
