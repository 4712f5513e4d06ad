//! Checks whether a database can run a recursive query.
//!
//! The round before may be read only in the FROM of the second SELECT itself, and not in a subquery. So all the nodes
//! that recur must fit in one SELECT.

use downdraft_dialects::{Arg, Dialect, Function, Unsupported};
use rustc_hash::FxHashMap;

use crate::ir::{Column, Expr, ExprKind, JoinKind, Op, Recursive, Rel};
use crate::properties::may_refuse_a_value;

/// The most expression nodes that a value may have, once all that it reads is written into it.
const LARGEST: usize = 20_000;
/// About how often a spelling writes an operand that it repeats, and how often a zone's rules write theirs.
const REPEATS: usize = 3;
const ZONE_REPEATS: usize = 200;

pub fn check(dialect: &Dialect, recursive: &Recursive) -> Result<(), Unsupported> {
    for column in &recursive.columns {
        dialect.recursive_item(&Arg::dummy(column.ty.clone(), None), true)?;
    }
    let (next, _) = &recursive.next;
    let obstacle = match path(next) {
        _ if recursive.distinct => "a recursive UNION without ALL, since it could not count the rounds",
        None => "a recursive query that groups, sorts or combines the rows of a round",
        Some(path) if could_fail_early(next, &path) => {
            "this recursive query, since a condition could fail on a row that another drops"
        }
        Some(path) if is_too_large(dialect, &path) => "a recursive query whose expressions are this large",
        Some(_) if !dialect.capabilities.subqueries_meet_outer_joins && has_subquery_at_outer_join(next) => {
            "a recursive query with both a subquery and an outer join"
        }
        Some(_) => return Ok(()),
    };
    Err(Unsupported(format!("{} cannot run {obstacle}", dialect.title).into()))
}

/// The nodes from the top down to the round before, if one SELECT can hold them.
fn path(mut rel: &Rel) -> Option<Vec<&Rel>> {
    let mut path = Vec::new();
    loop {
        path.push(rel);
        rel = match &*rel.op {
            Op::Previous { .. } => return Some(path),
            Op::Project { input, .. } | Op::Filter { input, .. } => input,
            Op::Unnest(unnest) => &unnest.input,
            Op::Join(join) => match (join.left.recurs(), join.right.recurs(), &join.kind) {
                (_, _, JoinKind::Full) => return None,
                (true, false, _) => &join.left,
                (false, true, JoinKind::Inner) => &join.right,
                _ => return None,
            },
            _ => return None,
        };
    }
}

/// A database tests the conditions of one SELECT in any order. Only its select list is sure to come last.
fn could_fail_early(next: &Rel, path: &[&Rel]) -> bool {
    let mut conditions = 0;
    next.walk(&mut |rel| conditions += usize::from(matches!(*rel.op, Op::Filter { .. } | Op::Join(_))));
    let mut below_the_list = path.iter().skip_while(|rel| matches!(*rel.op, Op::Project { .. }));
    let may_refuse =
        |rel: &&Rel| matches!(*rel.op, Op::Unnest(_)) || rel.expressions().into_iter().any(may_refuse_a_value);
    conditions > 1 && below_the_list.any(may_refuse)
}

fn is_too_large(dialect: &Dialect, path: &[&Rel]) -> bool {
    let mut sizes = FxHashMap::default();
    path.iter().rev().any(|rel| {
        let own: Vec<_> = rel.expressions().into_iter().map(|expr| size(dialect, expr, &sizes)).collect();
        if let Op::Project { columns, .. } = &*rel.op {
            sizes.extend(columns.iter().map(|(column, _)| column).zip(own.iter().copied()));
        }
        own.iter().any(|size| *size > LARGEST)
    })
}

fn size(dialect: &Dialect, expr: &Expr, of_columns: &FxHashMap<&Column, usize>) -> usize {
    let copies = match &expr.kind {
        ExprKind::Column(column) => return of_columns.get(column).copied().unwrap_or(1),
        ExprKind::Call(Function::InZone, _) => vec![ZONE_REPEATS],
        ExprKind::Call(function, operands) => {
            let args: Vec<_> =
                operands.iter().map(|own| Arg::dummy(own.ty.clone(), own.as_literal().cloned())).collect();
            let repeats = dialect.repeats(*function, &args, &expr.ty).into_iter();
            repeats.map(|is_repeated| if is_repeated { REPEATS } else { 1 }).collect()
        }
        _ => Vec::new(),
    };
    let operands = expr.operands().into_iter().zip(copies.into_iter().chain(std::iter::repeat(1)));
    operands.fold(1, |sum, (own, copies)| size(dialect, own, of_columns).saturating_mul(copies).saturating_add(sum))
}

fn has_subquery_at_outer_join(next: &Rel) -> bool {
    let (mut has_subquery, mut has_outer_join) = (false, false);
    next.walk(&mut |rel| {
        let kind = if let Op::Join(join) = &*rel.op { Some(&join.kind) } else { None };
        has_outer_join |= matches!(kind, Some(JoinKind::Left | JoinKind::Mark(_)));
        has_subquery |= rel.expressions().into_iter().any(|expr| !expr.scalars().is_empty());
    });
    has_subquery && has_outer_join
}
