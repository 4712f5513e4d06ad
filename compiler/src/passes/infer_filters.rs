//! Adds the filters that a join implies for its sides, where no one database sees both.
//!
//! ```text
//! Join(Filter(a.day = D, erp.a), dwh.b) on a.day = b.day  =>  also Filter(b.day = D, dwh.b)
//! Join(a, b) on (a.x = 1 AND b.y = 2) OR (a.x = 3 AND b.y = 4)  =>  also Filter(a.x = 1 OR a.x = 3, a)
//! ```
//!
//! It filters only a side whose unmatched rows the join drops, and only by conditions that cannot fail.

use downdraft_dialects::{Function, Type};
use itertools::Itertools;

use super::place::sites::Sites;
use super::trees::rewrite_nodes;
use crate::ir::{Column, Expr, ExprKind, JoinKind, Op, Program, Rel, Unmatched};
use crate::properties::{Facts, Origin, can_fail};

pub fn infer_filters(program: &mut Program, sites: &Sites) {
    rewrite_nodes(program, |rel, inputs, _, _| {
        let [left, right] = &*inputs else { return };
        if sites.pushes_down() && left.origin.and(right.origin) != Origin::Scattered {
            return;
        }
        let (keys, on, drops_unmatched) = match &*rel.op {
            Op::Join(join) => {
                let drops_left = matches!(join.kind, JoinKind::Inner | JoinKind::Semi);
                (equal_columns(&join.on, left, right), &join.on[..], [drops_left, join.kind != JoinKind::Full])
            }
            Op::Compare(compare) => (compare.keys.clone(), &[][..], [false, compare.unmatched == Unmatched::None]),
            _ => return,
        };
        let sides = rel.inputs();
        let implied = |side: usize| {
            let pairs = keys.iter().map(|(left, right)| if side == 0 { (left, right) } else { (right, left) });
            let crossing = pairs.flat_map(|(own, other)| {
                let known = bounds(sides[side], own);
                let found = bounds(sides[1 - side], other).into_iter().map(|bound| renamed(bound, own));
                found.filter(move |bound| !known.contains(bound))
            });
            let own_parts = on.iter().filter_map(|condition| own_part(condition, &inputs[side]));
            Expr::all(crossing.chain(own_parts).filter(|_| drops_unmatched[side]))
        };
        let conditions = [implied(0), implied(1)];
        for (input, condition) in rel.inputs_mut().into_iter().zip(conditions) {
            *input = input.take().filter(condition);
        }
    });
}

/// The columns that a join equates. Skips floats and `numeric`, where equal values can differ (`1.0`, `1.00`).
fn equal_columns(on: &[Expr], left: &Facts, right: &Facts) -> Vec<(Column, Column)> {
    let pair = |condition: &Expr| {
        let ExprKind::Call(Function::Eq | Function::NotDistinct, args) = &condition.kind else { return None };
        let (a, b) = (args[0].as_column()?, args[1].as_column()?);
        let (a, b) =
            [(a, b), (b, a)].into_iter().find(|(a, b)| left.columns.contains(a) && right.columns.contains(b))?;
        (!a.ty.is_float() && a.ty != Type::Numeric).then(|| (a.clone(), b.clone()))
    };
    on.iter().filter_map(pair).collect()
}

/// Comparisons of one column with constants that are true in every row of a tree.
fn bounds(rel: &Rel, column: &Column) -> Vec<Expr> {
    match &*rel.op {
        Op::Filter { input, condition } => {
            let own = condition.clone().conjuncts().into_iter().filter(|conjunct| is_bound(conjunct, column));
            own.chain(bounds(input, column)).collect()
        }
        Op::Project { input, columns } => {
            let source = columns.iter().find(|(own, _)| own == column).and_then(|(_, value)| value.as_column());
            source.into_iter().flat_map(|source| bounds(input, source)).map(|bound| renamed(bound, column)).collect()
        }
        Op::Aggregate { input, .. } | Op::Window { input, .. } | Op::Sort { input, .. } => bounds(input, column),
        Op::Join(join) if join.kind == JoinKind::Inner => {
            [bounds(&join.left, column), bounds(&join.right, column)].concat()
        }
        Op::Join(join) if join.kind != JoinKind::Full => bounds(&join.left, column),
        _ => Vec::new(),
    }
}

fn is_bound(condition: &Expr, column: &Column) -> bool {
    use Function::*;
    match &condition.kind {
        ExprKind::Call(Or, arms) => arms.iter().all(|arm| is_bound(arm, column)),
        ExprKind::Call(Eq | NotEq | Lt | LtEq | Gt | GtEq | InList | Like, _) => {
            condition.columns() == [column] && !can_fail(condition)
        }
        _ => false,
    }
}

fn renamed(mut bound: Expr, column: &Column) -> Expr {
    bound.substitute(&|_| Some(column.expr()));
    bound
}

/// The predicate that an OR over both sides implies for one side.
fn own_part(condition: &Expr, side: &Facts) -> Option<Expr> {
    let ExprKind::Call(Function::Or, arms) = &condition.kind else { return None };
    let is_own = |part: &Expr| !can_fail(part) && part.columns().iter().all(|column| side.columns.contains(column));
    let arms = arms.iter().map(|arm| Expr::all(arm.clone().conjuncts().into_iter().filter(is_own))).collect_vec();
    Some(Expr::any(arms))
}
