//! Gives a small input's computed join keys columns of their own, so that `ship_keys` can send them to a large table.
//!
//! ```text
//! Join(codes, erp.items) on upper(codes.code) = items.code  =>  Join(Project(key = upper(code), codes), erp.items) on key = items.code
//! Join(sold, erp.items) on sold.item = CAST(items.id AS decimal)  =>  also on key = items.id, with key = try_cast(item AS int)
//! ```
//!
//! It leaves a join inside one database. A key that can fail is named only if it is the join's one condition, since
//! another might protect it.

use downdraft_dialects::Function;

use super::place::shipping::LEAST_RATIO;
use super::place::sites::Sites;
use super::trees::{restore_columns, rewrite_in_order};
use crate::ir::{Column, Expr, ExprKind, Join, JoinKind, Op, Program, Rel};
use crate::properties::{Facts, Known, Origin, can_fail, equality, widens};

pub fn name_join_keys(program: &mut Program, sites: &Sites) {
    if sites.pushes_down() {
        rewrite_in_order(program, |tree, program, known| rewrite(tree, program, known));
    }
}

fn rewrite(rel: &mut Rel, program: &Program, known: &Known) -> Facts {
    let mut inputs: Vec<_> = rel.inputs_mut().into_iter().map(|input| rewrite(input, program, known)).collect();
    let Some(small) = small_side(rel, &inputs) else { return known.derive(rel, inputs) };
    let columns = rel.columns();
    let Op::Join(join) = &mut *rel.op else { return known.derive(rel, inputs) };
    let keys = name_keys(join, &inputs[small], program);
    if keys.is_empty() {
        return known.derive(rel, inputs);
    }
    let side = if small == 0 { &mut join.left } else { &mut join.right };
    *side = side.take().extend(keys);
    inputs[small] = known.derive(side, vec![std::mem::take(&mut inputs[small])]);
    let facts = known.derive(rel, inputs);
    if rel.columns() == columns {
        return facts;
    }
    restore_columns(rel, &columns);
    known.derive(rel, vec![facts])
}

/// The position of a join's input whose keys may be worth sending to the database of the other.
fn small_side(rel: &Rel, inputs: &[Facts]) -> Option<usize> {
    let (Op::Join(join), [left, right]) = (&*rel.op, inputs) else { return None };
    let (position, small, large) = if left.rows <= right.rows { (0, left, right) } else { (1, right, left) };
    let drops_unmatched =
        matches!(join.kind, JoinKind::Inner | JoinKind::Semi) || (position == 0 && join.kind != JoinKind::Full);
    let is_elsewhere =
        matches!(large.origin, Origin::Database(_)) && small.origin.and(large.origin) == Origin::Scattered;
    (drops_unmatched && is_elsewhere && large.rows >= LEAST_RATIO * small.rows).then_some(position)
}

/// Rewrites the join's conditions, and gives the columns that the small side now needs.
fn name_keys(join: &mut Join, small: &Facts, program: &Program) -> Vec<(Column, Expr)> {
    let (mut keys, mut implied, is_alone) = (Vec::new(), Vec::new(), join.on.len() == 1);
    for condition in &mut join.on {
        let Some(key) = equality(condition, |column| small.columns.contains(column)) else { continue };
        let function = if key.nulls_match { Function::NotDistinct } else { Function::Eq };
        let (own, other) = (key.left.clone(), key.right.clone());
        let mut named = |value: Expr| {
            let column = program.ids.column("join_key", value.ty.clone());
            keys.push((column.clone(), value));
            column.expr()
        };
        match &other.kind {
            _ if can_fail(&own) && !is_alone => {}
            ExprKind::Column(_) if own.as_column().is_none() => {
                *condition = named(own).compare(function, other.clone())
            }
            ExprKind::Call(Function::Cast, cast) if widens(&other) && cast[0].as_column().is_some() => {
                let ty = cast[0].ty.clone();
                let narrowing = if ty.is_number() { Function::TryCast } else { Function::Cast };
                implied.push(named(Expr::call(narrowing, vec![own], ty)).compare(function, cast[0].clone()));
            }
            _ => {}
        }
    }
    join.on.extend(implied);
    keys
}
