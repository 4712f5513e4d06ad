//! Reads a shared relation once where a union would read it for each of several kinds of row.
//!
//! ```text
//! Union(Filter(changes, op = 'insert'), Filter(changes, op = 'update'))  =>  Filter(changes, op = 'insert' OR ...)
//! ```
//!
//! It must not fire where a row could pass two of the filters, since the union has that row twice.

use std::collections::HashMap;

use downdraft_dialects::{Function, Type};
use itertools::Itertools;

use crate::ir::{Column, Expr, ExprKind, Ids, Op, Program, Rel, SharedId};
use crate::properties::can_fail;

/// Each value in which the branches differ becomes a CASE. With more of those, the union reads better.
const MOST_CASES: usize = 3;
const MOST_BRANCHES: usize = 8;

/// Returns whether it merged any.
pub fn merge_unions(program: &mut Program) -> bool {
    let (ids, mut fired) = (program.ids.clone(), false);
    for tree in program.trees_mut() {
        tree.rewrite(&mut |rel| {
            if let Some(merged) = merged(rel, &ids) {
                (*rel, fired) = (merged, true);
            }
        });
    }
    fired
}

/// Filters and projections over a shared relation, in terms of that relation's own columns.
struct Branch {
    shared: SharedId,
    conditions: Vec<Expr>,
    values: HashMap<Column, Expr>,
}

impl Branch {
    fn of(rel: &Rel) -> Option<Self> {
        match &*rel.op {
            Op::Get { shared, columns } => {
                let values = columns.iter().map(|(column, own)| (column.clone(), own.expr())).collect();
                Some(Self { shared: *shared, conditions: Vec::new(), values })
            }
            Op::Filter { input, condition } => {
                let mut branch = Self::of(input)?;
                let condition = branch.resolve(condition).filter(|condition| !can_fail(condition))?;
                branch.conditions.extend(condition.conjuncts());
                Some(branch)
            }
            Op::Project { input, columns } => {
                let branch = Self::of(input)?;
                let values = columns.iter().map(|(column, expr)| Some((column.clone(), branch.resolve(expr)?)));
                Some(Self { values: values.collect::<Option<_>>()?, ..branch })
            }
            _ => None,
        }
    }

    /// Inlines the branch's values into `expr`. `None` for nested computed values, which could grow without bound, and
    /// for a `Store`, which runs on all rows and so cannot go in a CASE.
    fn resolve(&self, expr: &Expr) -> Option<Expr> {
        if !expr.stores().is_empty() {
            return None;
        }
        let is_simple = |column: &&Column| self.values[*column].operands().is_empty();
        let mut resolved =
            (expr.as_column().is_some() || expr.columns().iter().all(is_simple)).then(|| expr.clone())?;
        resolved.substitute(&|column| Some(self.values[column].clone()));
        Some(resolved)
    }

    /// One of its predicates that contradicts the other branch's.
    fn apart_from(&self, other: &Self) -> Option<&Expr> {
        self.conditions.iter().find(|own| other.conditions.iter().any(|theirs| contradict(own, theirs)))
    }
}

fn contradict(a: &Expr, b: &Expr) -> bool {
    match (&a.kind, &b.kind) {
        (ExprKind::Call(Function::Eq, a), ExprKind::Call(Function::Eq, b)) => {
            // Other numbers, and times, have equal values that are written differently.
            let literals = a[1].as_literal().zip(b[1].as_literal());
            let is_exact = a[0].ty == Type::Text || a.iter().chain(b).all(|side| side.ty.is_integer());
            a[0] == b[0] && is_exact && literals.is_some_and(|(a, b)| a != b)
        }
        _ => a.clone().negated() == *b,
    }
}

fn merged(union: &Rel, ids: &Ids) -> Option<Rel> {
    let Op::Union { columns, inputs } = &*union.op else { return None };
    if !(2..=MOST_BRANCHES).contains(&inputs.len()) {
        return None;
    }
    let branches: Vec<_> = inputs.iter().map(|(input, _)| Branch::of(input)).collect::<Option<_>>()?;
    let shared = branches.iter().map(|branch| branch.shared).all_equal_value().ok()?;
    // What tells each branch's rows from those of the later ones.
    let mut marks = Vec::new();
    for (position, branch) in branches.iter().enumerate() {
        let apart = branches[position + 1..].iter().map(|later| branch.apart_from(later).cloned());
        marks.push(Expr::all(apart.collect::<Option<Vec<_>>>()?.into_iter().dedup()));
    }
    let (mut values, mut cases) = (Vec::new(), 0);
    for (position, column) in columns.iter().enumerate() {
        let own = branches.iter().zip(inputs).map(|(branch, (_, filling))| branch.values[&filling[position]].clone());
        let own = own.collect_vec();
        cases += usize::from(!own.iter().all_equal());
        let runs = marks.iter().cloned().zip(own).chunk_by(|(_, value)| value.clone());
        let arms = runs.into_iter().map(|(value, run)| (Expr::any(run.map(|(mark, _)| mark)), value)).collect_vec();
        let value = Expr::case(arms, Expr::null(column.ty.clone()), column.ty.clone());
        let is_typed = value.ty == column.ty;
        values.push((
            column.clone(),
            if is_typed { value } else { Expr::call(Function::Relabel, vec![value], column.ty.clone()) },
        ));
    }
    if cases > MOST_CASES {
        return None;
    }
    let mut condition = Expr::any(branches.into_iter().map(|branch| Expr::all(branch.conditions)));
    let read = values.iter().map(|(_, value)| value).chain([&condition]).flat_map(Expr::columns).unique();
    let read = read.map(|own| (ids.like(own), own.clone())).collect_vec();
    let renamed = |column: &Column| read.iter().find(|(_, own)| own == column).map(|(new, _)| new.expr());
    values.iter_mut().map(|(_, value)| value).chain([&mut condition]).for_each(|expr| expr.substitute(&renamed));
    Some(Rel::new(Op::Get { shared, columns: read }, union.step).filter(condition).project(values))
}
