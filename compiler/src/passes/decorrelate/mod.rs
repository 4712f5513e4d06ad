//! Turns subqueries and lateral joins into plain joins.
//!
//! ```text
//! Filter EXISTS(Filter b.k = a.k)          Semi join on b.k = a.k
//!   a             b                  =>      a
//!                                            b
//! ```
//!
//! The outermost subquery goes first, so the rows that it is joined with are never correlated themselves. An
//! uncorrelated subquery becomes a value, computed once.

mod graft;
mod lift;
mod proofs;
mod subquery;

use self::subquery::{Reading, Rows};
use crate::ir::{Column, Expr, ExprKind, Join, JoinKind, KeyMatch, Op, Program, Rel, SharedId, Sink, StepId, Write};

pub fn decorrelate(program: &mut Program) {
    let (mut guards, mut sinks) = (std::mem::take(&mut program.guards), std::mem::take(&mut program.sinks));
    for sink in &mut sinks {
        if let Sink::Load(load) = sink {
            load.writes.iter_mut().for_each(|write| slice(write, load.step));
        }
    }
    for rel in guards.iter_mut().map(|guard| &mut guard.rel).chain(sinks.iter_mut().flat_map(Sink::trees_mut)) {
        tree(program, rel);
    }
    (program.guards, program.sinks) = (guards, sinks);

    // This also reaches the relations that are shared along the way.
    let mut next = SharedId(0);
    while let Some((&id, shared)) = program.shared.range_mut(next..).next() {
        let mut rel = shared.rel.take();
        tree(program, &mut rel);
        program.shared.entry(id).and_modify(|shared| shared.rel = rel);
        next = SharedId(id.0 + 1);
    }
}

fn has_subquery(expr: &Expr) -> bool {
    !expr.subqueries().is_empty()
}

fn tree(program: &mut Program, rel: &mut Rel) {
    let is_lateral = matches!(&*rel.op, Op::Join(join) if !join.right.outer_columns().is_empty());
    if is_lateral || rel.expressions().into_iter().any(has_subquery) {
        let columns = rel.columns();
        *rel = node(program, rel.take());
        if rel.columns() != columns {
            *rel = rel.take().project(columns.iter().map(Column::kept).collect());
        }
    }
    rel.inputs_mut().into_iter().for_each(|input| tree(program, input));
}

/// The same rows without a subquery in the node itself. They may have more columns.
fn node(program: &mut Program, mut rel: Rel) -> Rel {
    let step = rel.step;
    match *rel.op {
        Op::Filter { input, condition } => Rows::new(program, input, step).filter(condition),
        Op::Join(mut parts) => match graft::grafted(&mut parts) {
            Some((mut rows, on)) => {
                tree(program, &mut rows);
                Rows::new(program, rows, step).filter(Expr::all(on))
            }
            None => join(program, parts, step),
        },
        _ => {
            let mut rows = Rows::new(program, rel.inputs_mut()[0].take(), step);
            rel.expressions_mut().into_iter().for_each(|expr| rows.resolve(expr, Reading::Value));
            *rel.inputs_mut()[0] = rows.rel;
            rel
        }
    }
}

fn join(program: &mut Program, Join { kind, mut left, mut right, on, .. }: Join, step: StepId) -> Rel {
    let (nested, mut on): (Vec<_>, Vec<_>) = on.into_iter().partition(has_subquery);
    let mut above = Vec::new();
    if kind == JoinKind::Inner {
        above = nested;
    } else if kind == JoinKind::Full || right.outer_columns().is_empty() {
        for mut condition in nested {
            match resolve_by_side(program, &mut condition, [&mut left, &mut right], step) {
                Some(()) => on.push(condition),
                None => above.push(condition),
            }
        }
        right = right.filter(Expr::all(above.drain(..)));
    } else {
        right = right.filter(Expr::all(nested));
    }
    let mut rows = Rows::new(program, left, step);
    rows.join(kind, right, on);
    rows.filter(Expr::all(above))
}

/// Joins each subquery of a condition with the side that it reads. Does nothing if one of them reads both.
fn resolve_by_side(program: &mut Program, condition: &mut Expr, sides: [&mut Rel; 2], step: StepId) -> Option<()> {
    let columns = sides.each_ref().map(|side| side.columns());
    let side_of = |expr: &Expr| {
        let read = expr.outer_columns();
        columns.iter().position(|own| read.iter().all(|column| own.contains(column)))
    };
    let mut found = Vec::new();
    let mut pending = vec![condition];
    while let Some(expr) = pending.pop() {
        match side_of(expr) {
            Some(side) => found.push((expr, side)),
            None if matches!(expr.kind, ExprKind::Subquery(_)) => return None,
            None => pending.extend(expr.operands_mut()),
        }
    }
    for (expr, side) in found {
        let mut rows = Rows::new(program, sides[side].take(), step);
        rows.resolve(expr, Reading::Value);
        *sides[side] = rows.rel;
    }
    Some(())
}

/// Rewrites a `Clear` whose condition has a subquery as a `Delete`, keyed on the columns that the condition reads.
fn slice(write: &mut Write, step: StepId) {
    let Write::Clear { scan, condition } = write else { return };
    if !has_subquery(condition) {
        return;
    }
    let mut read = condition.outer_columns();
    if read.is_empty() {
        read.push(scan.columns[0].0.clone());
    }
    let keys = scan.columns.iter().filter(|(column, _)| read.contains(column)).map(|(column, position)| KeyMatch {
        position: *position,
        value: column.clone(),
        nulls_match: scan.table.columns[*position].nullable,
    });
    let (keys, rows) = (keys.collect(), Rel::new(Op::Scan(scan.clone()), step).filter(condition.clone()));
    *write = Write::Delete { rows: rows.aggregate(read, Vec::new()), keys };
}
