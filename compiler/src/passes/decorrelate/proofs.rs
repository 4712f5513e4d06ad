//! Uniqueness and NULL proofs for correlated subqueries, which `properties` cannot handle.

use downdraft_dialects::Function;

use crate::ir::{Column, ExprKind, JoinKind, Op, Program, Rel};

/// How many shared relations deep a proof looks. Without a proof the plan is only slower.
const DEPTH: usize = 16;

/// Whether the subquery returns at most one row per outer row.
pub(super) fn has_at_most_one_row(program: &Program, rel: &Rel) -> bool {
    is_single(program, rel, Vec::new(), DEPTH)
}

/// Whether at most one row has given values, none of them NULL, in the `fixed` columns.
fn is_single(program: &Program, rel: &Rel, mut fixed: Vec<Column>, depth: usize) -> bool {
    match &*rel.op {
        Op::Values { rows, .. } => rows.len() <= 1,
        Op::Scan(scan) => {
            let is_fixed = |position| scan.columns.iter().any(|(column, at)| at == position && fixed.contains(column));
            scan.table.keys().any(|key| key.iter().all(is_fixed))
        }
        Op::Get { shared, columns } if depth > 0 => {
            let own = columns.iter().filter(|(new, _)| fixed.contains(new)).map(|(_, own)| own.clone()).collect();
            is_single(program, &program.shared[shared].rel, own, depth - 1)
        }
        Op::Project { input, columns } => {
            let read = columns.iter().filter(|(new, _)| fixed.contains(new)).filter_map(|(_, expr)| expr.as_column());
            is_single(program, input, read.cloned().collect(), depth)
        }
        Op::Filter { input, condition } => {
            let own = input.columns();
            for conjunct in condition.clone().conjuncts() {
                let ExprKind::Call(Function::Eq, sides) = &conjunct.kind else { continue };
                for (side, other) in [(&sides[0], &sides[1]), (&sides[1], &sides[0])] {
                    let is_given = !other.outer_columns().iter().any(|column| own.contains(column));
                    fixed.extend(side.as_column().filter(|_| is_given).cloned());
                }
            }
            is_single(program, input, fixed, depth)
        }
        Op::Aggregate { groups, .. } => groups.iter().all(|group| fixed.contains(group)),
        Op::Sort { limit: Some(0 | 1), .. } => true,
        Op::Sort { input, .. } | Op::Window { input, .. } => is_single(program, input, fixed, depth),
        _ => false,
    }
}

pub(super) fn is_never_null(program: &Program, rel: &Rel, column: &Column) -> bool {
    is_known(program, rel, column, DEPTH)
}

fn is_known(program: &Program, rel: &Rel, column: &Column, depth: usize) -> bool {
    let below = |input: &Rel| is_known(program, input, column, depth);
    match &*rel.op {
        Op::Scan(scan) => scan.columns.iter().any(|(own, at)| own == column && !scan.table.columns[*at].nullable),
        Op::Get { shared, columns } if depth > 0 => columns
            .iter()
            .any(|(new, own)| new == column && is_known(program, &program.shared[shared].rel, own, depth - 1)),
        Op::Project { input, columns } => {
            let read = columns.iter().find(|(new, _)| new == column).and_then(|(_, expr)| expr.as_column());
            read.is_some_and(|read| is_known(program, input, read, depth))
        }
        Op::Filter { input, condition } => {
            condition.clone().conjuncts().contains(&column.expr().is_null().negated()) || below(input)
        }
        Op::Aggregate { input, .. } | Op::Sort { input, .. } | Op::Window { input, .. } => below(input),
        Op::Join(join) if join.kind != JoinKind::Full => {
            below(&join.left) || (join.kind == JoinKind::Inner && below(&join.right))
        }
        _ => false,
    }
}
