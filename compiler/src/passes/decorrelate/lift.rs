//! Pulls correlated predicates out of a subquery, into a join condition.
//!
//! Equalities become keys of the aggregates, windows and limits that they pass on the way up. Where a predicate cannot
//! be pulled further, the tree is joined with its *domain*, the distinct outer values, and is computed once per value
//! (Neumann and Kemper's unnesting).

use std::collections::HashMap;

use downdraft_dialects::{AggregateFunction, Frame, Function, Type, WindowFunction};
use itertools::Itertools;

use super::has_subquery;
use crate::bind::query::coerce::cast;
use crate::ir::{AggregateCall, Column, Expr, ExprKind, Join, JoinKind, Op, Program, Rel, SharedId, WindowCall};
use crate::properties::may_refuse_a_value;

pub(super) struct Lifter<'l> {
    program: &'l mut Program,
    outer_rows: &'l mut Rel,
    /// The columns of `outer_rows` that the relation reads.
    outer: Vec<Column>,
    /// A predicate for the outer rows that evaluate the subquery, such as those in one CASE branch.
    reached: Expr,
    domain: Option<SharedId>,
}

/// A decorrelated relation, and how its rows match outer rows.
struct Lifted {
    rel: Rel,
    correlation: Correlation,
}

enum Correlation {
    /// Rows match where these predicates over both sides are true.
    Conditions(Vec<Expr>),
    /// Rows match where these columns equal the outer values.
    Domain(Vec<Column>),
}

impl Lifted {
    fn over(self, build: impl FnOnce(Rel) -> Rel) -> Self {
        Self { rel: build(self.rel), ..self }
    }
}

impl<'l> Lifter<'l> {
    pub fn new(program: &'l mut Program, outer_rows: &'l mut Rel, rel: &Rel, reached: Expr) -> Self {
        Self { program, outer_rows, outer: rel.outer_columns(), reached, domain: None }
    }

    /// The relation without its correlation, and the conditions on which it joins the outer rows.
    pub fn lift(mut self, rel: Rel) -> (Rel, Vec<Expr>) {
        let lifted = self.tree(rel);
        self.finish(lifted)
    }

    /// Like `lift` for an aggregate, but omits the row that it would return for an empty input.
    pub fn lift_groups(mut self, aggregate: Rel) -> (Rel, Vec<Expr>) {
        let lifted = self.partitioned(aggregate);
        self.finish(lifted)
    }

    fn finish(&self, Lifted { rel, correlation }: Lifted) -> (Rel, Vec<Expr>) {
        match correlation {
            Correlation::Conditions(conditions) => (rel, conditions),
            Correlation::Domain(keys) => {
                (rel, same_values(self.outer.iter().map(|column| groupable(column.expr())), &keys))
            }
        }
    }

    fn reads_outer(&self, expr: &Expr) -> bool {
        expr.outer_columns().iter().any(|column| self.outer.contains(column))
    }

    fn is_correlated(&self, rel: &Rel) -> bool {
        rel.outer_columns().iter().any(|column| self.outer.contains(column))
    }

    fn tree(&mut self, rel: Rel) -> Lifted {
        if !self.is_correlated(&rel) {
            return Lifted { rel, correlation: Correlation::Conditions(Vec::new()) };
        }
        match *rel.op {
            Op::Filter { input, condition } => {
                let input = self.tree(input);
                self.filter(input, condition.conjuncts())
            }
            Op::Project { input, mut columns } => {
                let input = self.tree(input);
                let input = self.input_of(input, columns.iter_mut().map(|(_, expr)| expr).collect());
                let linked = match &input.correlation {
                    Correlation::Conditions(conditions) => conditions.iter().flat_map(Expr::outer_columns).collect(),
                    Correlation::Domain(keys) => keys.clone(),
                };
                let available = input.rel.columns();
                columns.extend(linked.iter().filter(|column| available.contains(column)).map(Column::kept));
                input.over(|rel| rel.project(columns.into_iter().unique_by(|(column, _)| column.id).collect()))
            }
            Op::Aggregate { ref groups, .. } if groups.is_empty() => self.totals(rel),
            Op::Join(join) => self.join(join),
            Op::Unnest(mut unnest) => {
                let (input, keys) = self.tree_by_domain(unnest.input.take());
                unnest.input = input;
                unnest.args.iter_mut().for_each(|arg| self.read_from(arg, &keys));
                Lifted { rel: Rel::new(Op::Unnest(unnest), rel.step), correlation: Correlation::Domain(keys) }
            }
            Op::Union { mut columns, inputs } => {
                let inputs = inputs.into_iter().map(|(input, filling)| {
                    let (input, keys) = self.tree_by_domain(input);
                    (input, [filling, keys].concat())
                });
                let (inputs, keys) = (inputs.collect(), self.new_keys());
                columns.extend(keys.clone());
                Lifted {
                    rel: Rel::new(Op::Union { columns, inputs }, rel.step),
                    correlation: Correlation::Domain(keys),
                }
            }
            _ => self.partitioned(rel),
        }
    }

    fn filter(&mut self, input: Lifted, mut conjuncts: Vec<Expr>) -> Lifted {
        let stays = |conjunct: &Expr| !self.reads_outer(conjunct);
        let is_stuck = |conjunct: &Expr| match &input.correlation {
            Correlation::Conditions(_) if !stays(conjunct) => has_subquery(conjunct),
            correlation => self.needs_domain(correlation, conjunct),
        };
        let is_stuck = conjuncts.iter().any(is_stuck);
        match input.correlation {
            Correlation::Conditions(mut conditions) if !is_stuck => {
                conditions.extend(conjuncts.extract_if(.., |conjunct| !stays(conjunct)));
                Lifted { rel: input.rel.filter(Expr::all(conjuncts)), correlation: Correlation::Conditions(conditions) }
            }
            _ => {
                let (rel, keys) = self.by_domain(input);
                conjuncts.iter_mut().for_each(|conjunct| self.read_from(conjunct, &keys));
                Lifted { rel: rel.filter(Expr::all(conjuncts)), correlation: Correlation::Domain(keys) }
            }
        }
    }

    /// True if `expr` reads outer columns, or could fail on a row that a pulled-up predicate would have dropped.
    fn needs_domain(&self, correlation: &Correlation, expr: &Expr) -> bool {
        self.reads_outer(expr)
            || (matches!(correlation, Correlation::Conditions(risen) if !risen.is_empty()) && may_refuse_a_value(expr))
    }

    /// Joins the input with the domain if any of these expressions needs it.
    fn input_of(&mut self, input: Lifted, exprs: Vec<&mut Expr>) -> Lifted {
        if !exprs.iter().any(|expr| self.needs_domain(&input.correlation, expr)) {
            return input;
        }
        let (rel, keys) = self.by_domain(input);
        exprs.into_iter().for_each(|expr| self.read_from(expr, &keys));
        Lifted { rel, correlation: Correlation::Domain(keys) }
    }

    /// Lifts an aggregate, window or limit, which must be partitioned by outer row.
    fn partitioned(&mut self, mut rel: Rel) -> Lifted {
        let input = self.tree(rel.inputs_mut()[0].take());
        let input = self.input_of(input, rel.expressions_mut());
        let (input, keys) = self.keyed(input);
        let ids = &self.program.ids;
        let with_keys = |own: Vec<Column>| own.into_iter().chain(keys.clone()).unique().collect();
        input.over(|input| match *rel.op {
            Op::Aggregate { groups, calls, .. } => input.aggregate(with_keys(groups), calls),
            Op::Window { calls, .. } => {
                let calls = calls
                    .into_iter()
                    .map(|(column, call)| (column, WindowCall { partition: with_keys(call.partition), ..call }));
                input.window(calls.collect())
            }
            Op::Sort { keys: order, offset, limit, .. } => {
                let place = ids.column("place", Type::BigInt);
                let (function, partition) = (WindowFunction::RowNumber, with_keys(Vec::new()));
                let call = WindowCall { function, args: Vec::new(), partition, order, frame: Frame::DEFAULT };
                let bound = |function, rows: u64| {
                    place.expr().compare(function, Expr::integer(rows.try_into().unwrap_or(i64::MAX)))
                };
                let after = (offset > 0).then(|| bound(Function::Gt, offset));
                let until = limit.map(|limit| bound(Function::LtEq, offset.saturating_add(limit)));
                input.window(vec![(place.clone(), call)]).filter(Expr::all(after.into_iter().chain(until)))
            }
            _ => unreachable!("no other node of a query reads an outer column"),
        })
    }

    /// Also returns the partition keys: the inner columns that the correlation compares with outer values.
    fn keyed(&mut self, mut input: Lifted) -> (Lifted, Vec<Column>) {
        if let Correlation::Conditions(conditions) = &mut input.correlation {
            let own = input.rel.columns();
            let sides: Option<Vec<_>> = conditions.iter_mut().map(|condition| inner_sides(condition, &own)).collect();
            if let Some(sides) = sides {
                let mut computed = Vec::new();
                let keys = sides.into_iter().flatten().map(|side| {
                    side.as_column().cloned().unwrap_or_else(|| {
                        let key = self.program.ids.column("key", side.ty.clone());
                        computed.push((key.clone(), std::mem::replace(side, key.expr())));
                        key
                    })
                });
                let keys = keys.collect();
                return (if computed.is_empty() { input } else { input.over(|rel| rel.extend(computed)) }, keys);
            }
        }
        let (rel, keys) = self.by_domain(input);
        (Lifted { rel, correlation: Correlation::Domain(keys.clone()) }, keys)
    }

    /// An aggregate without groups has a row for each outer row, matched or not.
    fn totals(&mut self, mut aggregate: Rel) -> Lifted {
        let mut columns = Vec::new();
        if let Op::Aggregate { calls, .. } = &mut *aggregate.op {
            let results = calls.iter_mut().map(|(column, _)| std::mem::replace(column, self.program.ids.like(column)));
            columns = results.collect_vec().into_iter().zip(counts_or_zero(calls).map(|(_, total)| total)).collect();
        }
        let groups = self.partitioned(aggregate);
        let (groups, mut on) = self.finish(groups);
        let (domain, keys) = self.domain();
        on.iter_mut().for_each(|condition| self.read_from(condition, &keys));
        columns.extend(keys.iter().map(Column::kept));
        Lifted { rel: domain.join(JoinKind::Left, groups, on).project(columns), correlation: Correlation::Domain(keys) }
    }

    fn join(&mut self, Join { kind, left, mut right, mut on, .. }: Join) -> Lifted {
        if kind == JoinKind::Full {
            return self.full_join(left, right, on);
        }
        let is_lateral = right.outer_columns().iter().any(|column| !self.outer.contains(column));
        let mut left = self.tree(left);
        if kind == JoinKind::Inner && !is_lateral {
            let right = self.tree(right);
            let (correlation, rest) = match (left.correlation, right.correlation) {
                (correlation @ Correlation::Domain(_), other) | (other, correlation) => (correlation, other),
            };
            let (right, rest) = self.finish(Lifted { rel: right.rel, correlation: rest });
            let plain = on.extract_if(.., |condition| !self.reads_outer(condition) && !may_refuse_a_value(condition));
            let joined = left.rel.join(kind, right, plain.collect());
            return self.filter(Lifted { rel: joined, correlation }, [rest, on].concat());
        }
        if self.is_correlated(&right) || on.iter().any(|condition| self.needs_domain(&left.correlation, condition)) {
            // The right side now reads the left, and is lifted when this join's turn comes.
            let (rel, keys) = self.by_domain(left);
            let values = self.values_in(&keys);
            right.substitute_outer(&|column| values.get(column).cloned());
            on.iter_mut().for_each(|condition| self.read_from(condition, &keys));
            left = Lifted { rel, correlation: Correlation::Domain(keys) };
        }
        left.over(|left| left.join(kind, right, on))
    }

    fn full_join(&mut self, left: Rel, right: Rel, mut on: Vec<Expr>) -> Lifted {
        let ((left, left_keys), (right, right_keys)) = (self.tree_by_domain(left), self.tree_by_domain(right));
        on.iter_mut().for_each(|condition| self.read_from(condition, &left_keys));
        on.extend(same_values(left_keys.iter().map(Column::expr), &right_keys));
        let keys = self.new_keys();
        let either = itertools::izip!(&keys, left_keys, right_keys).map(|(key, left, right)| {
            (key.clone(), Expr::call(Function::Coalesce, vec![left.expr(), right.expr()], key.ty.clone()))
        });
        Lifted { rel: left.join(JoinKind::Full, right, on).extend(either), correlation: Correlation::Domain(keys) }
    }

    fn tree_by_domain(&mut self, rel: Rel) -> (Rel, Vec<Column>) {
        let lifted = self.tree(rel);
        self.by_domain(lifted)
    }

    /// The rows of each outer value, and the columns that hold it.
    fn by_domain(&mut self, Lifted { rel, correlation }: Lifted) -> (Rel, Vec<Column>) {
        match correlation {
            Correlation::Domain(keys) => (rel, keys),
            Correlation::Conditions(mut on) => {
                let (domain, keys) = self.domain();
                on.iter_mut().for_each(|condition| self.read_from(condition, &keys));
                (rel.join(JoinKind::Inner, domain, on), keys)
            }
        }
    }

    fn domain(&mut self) -> (Rel, Vec<Column>) {
        let step = self.outer_rows.step;
        // These rows differ in each round of a recursive query, so they cannot be computed once.
        if self.outer_rows.recurs() {
            let domain = self.distinct_values();
            let keys = domain.columns();
            return (domain, keys);
        }
        let shared = self.domain.unwrap_or_else(|| {
            let (ids, name) = (self.program.ids.clone(), self.program.steps[step.0].name.clone());
            let rows = self.outer_rows.duplicate(&ids);
            let columns = self.outer_rows.columns().into_iter().zip(rows.columns()).collect();
            *self.outer_rows =
                Rel::new(Op::Get { shared: self.program.share(format!("{name}_rows"), rows), columns }, step);
            let distinct = self.distinct_values();
            self.program.share(format!("{name}_keys"), distinct)
        });
        self.domain = Some(shared);
        let domain = self.program.get(shared, step);
        let keys = domain.columns();
        (domain, keys)
    }

    fn distinct_values(&self) -> Rel {
        let keys = self.new_keys();
        let values = keys.iter().cloned().zip(self.outer.iter().map(|column| groupable(column.expr()))).collect();
        let distinct = self.outer_rows.clone().filter(self.reached.clone()).project(values).aggregate(keys, Vec::new());
        distinct.duplicate(&self.program.ids)
    }

    fn new_keys(&self) -> Vec<Column> {
        self.outer
            .iter()
            .map(|column| self.program.ids.column(column.name.clone(), groupable(column.expr()).ty))
            .collect()
    }

    fn values_in(&self, keys: &[Column]) -> HashMap<Column, Expr> {
        self.outer.iter().zip(keys).map(|(column, key)| (column.clone(), cast(key.expr(), &column.ty))).collect()
    }

    fn read_from(&self, expr: &mut Expr, keys: &[Column]) {
        let values = self.values_in(keys);
        expr.substitute_outer(&|column| values.get(column).cloned());
    }
}

/// The inner side of an `inner = outer` equality, where `own` lists the inner columns. `Some(None)` if the predicate
/// has no inner column, and `None` for any other shape.
fn inner_sides<'e>(condition: &'e mut Expr, own: &[Column]) -> Option<Option<&'e mut Expr>> {
    let is_inner = |expr: &Expr| expr.columns().into_iter().all(|column| own.contains(column));
    let is_outer = |expr: &Expr| !expr.columns().into_iter().any(|column| own.contains(column));
    if is_outer(condition) {
        return Some(None);
    }
    let ExprKind::Call(Function::Eq | Function::NotDistinct, sides) = &mut condition.kind else { return None };
    let inner = (0..2).find(|side| is_inner(&sides[*side]) && is_outer(&sides[1 - side]))?;
    Some(Some(&mut sides[inner]))
}

fn same_values(values: impl Iterator<Item = Expr>, keys: &[Column]) -> Vec<Expr> {
    values.zip(keys).map(|(value, key)| value.compare(Function::NotDistinct, key.expr())).collect()
}

/// Casts to text if the type has no equality.
pub(super) fn groupable(value: Expr) -> Expr {
    if matches!(value.ty, Type::Json | Type::Other(_)) { cast(value, &Type::Text) } else { value }
}

/// Each aggregate as it is read above an outer join, where a missing group has to count as zero.
pub(super) fn counts_or_zero(calls: &[(Column, AggregateCall)]) -> impl Iterator<Item = (Column, Expr)> {
    calls.iter().map(|(column, call)| match call.function {
        AggregateFunction::Count => {
            (column.clone(), Expr::call(Function::Coalesce, vec![column.expr(), Expr::integer(0)], Type::BigInt))
        }
        _ => column.kept(),
    })
}
