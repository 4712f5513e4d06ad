//! Rewrites a FULL JOIN that the database does not support as a LEFT JOIN plus the unmatched right rows.

use downdraft_dialects::{FullJoin, Function, Value};

use super::trees::Sharer;
use crate::catalog::{Catalog, DatabaseId};
use crate::ir::{Column, Expr, ExprKind, Join, JoinKind, Op, Program, Rel, Site};
use crate::properties::{can_fail, equality};

pub fn expand_full_joins(program: &mut Program, catalog: &Catalog) {
    let mut sharer = Sharer::new(program);
    for tree in program.trees_mut() {
        tree.rewrite(&mut |rel| {
            filter_branches(rel);
            let (Some(database), Op::Join(join)) = (rel.site.database(), &mut *rel.op) else { return };
            if is_expanded(join, catalog, database) {
                for side in [&mut join.left, &mut join.right].into_iter().filter(|side| !is_cheap(side)) {
                    sharer.share(side, database, "");
                }
                *rel.op = union(join, rel.step, database);
            }
        });
    }
    sharer.finish(program);
}

/// Moves a filter on what was a full join into the branches, so that the union holds only the rows that pass.
fn filter_branches(rel: &mut Rel) {
    let Op::Filter { input, condition } = &mut *rel.op else { return };
    let Op::Union { columns, inputs } = &mut *input.op else { return };
    // Only a union made by this pass has the same column ids as its branches.
    if input.site != rel.site || can_fail(condition) || inputs.iter().any(|(_, own)| own != columns) {
        return;
    }
    for (branch, _) in inputs.iter_mut().filter(|(branch, _)| !always_holds(condition, branch)) {
        *branch = Rel { site: rel.site.clone(), ..branch.take().filter(condition.clone()) };
    }
    *rel = input.take();
}

/// Whether the condition is always true in this branch, because it tests a NULL-padded column with IS NULL.
fn always_holds(condition: &Expr, branch: &Rel) -> bool {
    let Op::Project { columns, .. } = &*branch.op else { return false };
    match &condition.kind {
        ExprKind::Call(Function::Or, operands) => operands.iter().any(|operand| always_holds(operand, branch)),
        ExprKind::Call(Function::IsNull, operand) => columns.iter().any(|(column, value)| {
            operand[0].as_column() == Some(column) && value.as_literal().is_some_and(Value::is_null)
        }),
        _ => false,
    }
}

/// Whether the join is one that this pass rewrites, so that each of its sides is read twice.
pub(super) fn is_expanded(join: &Join, catalog: &Catalog, database: DatabaseId) -> bool {
    join.kind == JoinKind::Full && !is_offered(join, catalog, database)
}

fn is_offered(join: &Join, catalog: &Catalog, database: DatabaseId) -> bool {
    match catalog.dialect(database).capabilities.full_join {
        FullJoin::Any => true,
        FullJoin::OnEquality => {
            let left = join.left.columns();
            join.on.iter().any(|condition| equality(condition, |column| left.contains(column)).is_some())
        }
        FullJoin::Missing => false,
    }
}

/// Whether reading it twice is cheaper than materializing it.
fn is_cheap(rel: &Rel) -> bool {
    match &*rel.op {
        Op::Project { input, .. } | Op::Filter { input, .. } => is_cheap(input),
        op => matches!(op, Op::Scan(_) | Op::Get { .. } | Op::Values { .. }),
    }
}

/// Both branches keep the join's columns, which is sound in SQL since each is a SELECT of its own.
fn union(join: &Join, step: crate::ir::StepId, database: DatabaseId) -> Op {
    let placed = |rel: Rel| Rel { step, site: Site::Database(database), ..rel };
    let (left, right) = (join.left.columns(), join.right.columns());
    let matched = placed(join.left.clone().join(JoinKind::Left, join.right.clone(), join.on.clone()));
    let unmatched = placed(join.right.clone().join(JoinKind::Anti, join.left.clone(), join.on.clone()));
    let nulls = left.iter().map(|column| (column.clone(), Expr::null(column.ty.clone())));
    let unmatched = placed(unmatched.project(nulls.chain(right.iter().map(Column::kept)).collect()));
    let columns = [left, right].concat();
    Op::Union { inputs: vec![(matched, columns.clone()), (unmatched, columns.clone())], columns }
}
