//! Which shared relations a tree reads.

use std::collections::HashSet;

use crate::ir::{Expr, ExprKind, Op, Program, Rel, SharedId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Read {
    Rows,
    Scalar,
    /// As the keys of a [`crate::ir::Narrow`].
    Keys,
}

pub(super) fn scalars(expr: &Expr) -> Vec<SharedId> {
    let mut found = Vec::new();
    expr.walk(&mut |expr| {
        if let ExprKind::Scalar(shared) = expr.kind {
            found.push(shared);
        }
    });
    found
}

/// What one node reads, leaving out its inputs.
pub(super) fn of_node(rel: &Rel) -> Vec<(SharedId, Read)> {
    let own = match &*rel.op {
        Op::Get { shared, .. } => Some((*shared, Read::Rows)),
        Op::Narrow(narrow) => Some((narrow.keys, Read::Keys)),
        _ => None,
    };
    rel.expressions().into_iter().flat_map(scalars).map(|shared| (shared, Read::Scalar)).chain(own).collect()
}

pub(super) fn of_tree(tree: &Rel) -> Vec<SharedId> {
    fn collect(rel: &Rel, found: &mut Vec<SharedId>) {
        rel.inputs().into_iter().for_each(|input| collect(input, found));
        found.extend(of_node(rel).into_iter().map(|(shared, _)| shared));
    }
    let mut found = Vec::new();
    collect(tree, &mut found);
    found
}

/// The roots and all that they read, each after what it reads. What is `skipped` is not entered.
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
