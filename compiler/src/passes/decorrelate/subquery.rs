//! Rewrites scalar, EXISTS and IN subqueries.

use std::collections::HashMap;

use downdraft_dialects::{AggregateFunction, Function, Type};

use super::lift::{Lifter, counts_or_zero, groupable};
use super::{has_subquery, proofs};
use crate::bind::query::coerce::cast;
use crate::ir::{AggregateCall, Column, Expr, ExprKind, JoinKind, Op, Program, Rel, StepId, Subquery};
use crate::properties::shift_in_years;

/// How a predicate's result is used, which decides whether NULL must be exact.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reading {
    Value,
    /// Only true matters, as in WHERE: NULL may become false.
    True,
    /// Only false matters, as under NOT: NULL may become true.
    False,
}

/// Rows that gain a column for each subquery that is computed over them.
pub(super) struct Rows<'p> {
    program: &'p mut Program,
    pub rel: Rel,
    step: StepId,
    /// The conditions, in order, under which the current CASE branch is evaluated.
    reached: Vec<Expr>,
}

impl<'p> Rows<'p> {
    pub fn new(program: &'p mut Program, rel: Rel, step: StepId) -> Self {
        Self { program, rel, step, reached: Vec::new() }
    }

    pub fn filter(mut self, condition: Expr) -> Rel {
        let (nested, plain): (Vec<_>, Vec<_>) = condition.conjuncts().into_iter().partition(has_subquery);
        self.keep(Expr::all(plain));
        for conjunct in nested {
            let (kind, mut test) = match &conjunct.kind {
                ExprKind::Call(Function::Not, _) => (JoinKind::Anti, conjunct.negated()),
                _ => (JoinKind::Semi, conjunct),
            };
            let reading = if kind == JoinKind::Semi { Reading::True } else { Reading::False };
            let mut rest = match test.kind {
                ExprKind::Subquery(subquery) if needs_join(&subquery) => {
                    self.matching(kind.clone(), *subquery, reading)
                }
                _ => {
                    self.resolve(&mut test, reading);
                    test
                }
            };
            if kind == JoinKind::Anti {
                rest = rest.negated();
            }
            self.keep(rest);
        }
        self.rel
    }

    fn keep(&mut self, condition: Expr) {
        self.rel = Rel { step: self.step, ..self.rel.take() }.filter(condition);
    }

    /// Joins a relation that may read these rows' columns.
    pub fn join(&mut self, kind: JoinKind, right: Rel, on: Vec<Expr>) {
        let (right, links) = self.lifter(&right).lift(right);
        self.attach(kind, right, [links, on].concat());
    }

    fn attach(&mut self, kind: JoinKind, right: Rel, on: Vec<Expr>) {
        self.rel = Rel { step: self.step, ..self.rel.take().join(kind, right, on) };
    }

    fn lifter(&mut self, subquery: &Rel) -> Lifter<'_> {
        let reached = self.reached.iter().rev().fold(Expr::boolean(true), |rest, condition| {
            Expr::case([(condition.clone(), rest)], Expr::boolean(false), Type::Boolean)
        });
        Lifter::new(self.program, &mut self.rel, subquery, reached)
    }

    /// Replaces the subqueries of an expression over these rows.
    pub fn resolve(&mut self, expr: &mut Expr, reading: Reading) {
        if !has_subquery(expr) {
            return;
        }
        let depth = self.reached.len();
        match &mut expr.kind {
            ExprKind::Subquery(_) => {
                if let ExprKind::Subquery(subquery) = std::mem::replace(expr, Expr::boolean(true)).kind {
                    *expr = self.subquery(*subquery, reading);
                }
            }
            ExprKind::Call(Function::And | Function::Or, operands) => {
                operands.iter_mut().for_each(|operand| self.resolve(operand, reading));
            }
            ExprKind::Call(Function::Not, operands) => {
                let opposite = match reading {
                    Reading::Value => Reading::Value,
                    Reading::True => Reading::False,
                    Reading::False => Reading::True,
                };
                self.resolve(&mut operands[0], opposite);
            }
            ExprKind::Call(Function::Coalesce, operands) => {
                for operand in operands {
                    self.resolve(operand, Reading::Value);
                    self.reached.push(operand.clone().is_null());
                }
            }
            ExprKind::Case { branches, otherwise } => {
                for (condition, result) in branches {
                    self.resolve(condition, Reading::True);
                    self.reached.push(condition.clone());
                    self.resolve(result, reading);
                    self.reached.pop();
                    let holds = vec![condition.clone(), Expr::boolean(false)];
                    self.reached.push(Expr::call(Function::Coalesce, holds, Type::Boolean).negated());
                }
                self.resolve(otherwise, reading);
            }
            _ => expr.operands_mut().into_iter().for_each(|operand| self.resolve(operand, Reading::Value)),
        }
        self.reached.truncate(depth);
    }

    fn subquery(&mut self, subquery: Subquery, reading: Reading) -> Expr {
        match subquery {
            Subquery::Scalar(rel) => self.scalar(rel),
            Subquery::Exists(rel) if !needs_join(&subquery) => {
                let found = (self.column("found", Type::Boolean), Expr::boolean(true));
                let first = for_existence(rel).project(vec![found]).sort(Vec::new(), Some(1));
                self.value_of(first).is_null().negated()
            }
            _ => {
                let mark = self.column("found", Type::Boolean);
                let doubt = self.matching(JoinKind::Mark(mark.clone()), subquery, reading);
                let unknown = if reading == Reading::Value { Expr::null(Type::Boolean) } else { Expr::boolean(true) };
                Expr::any([mark.expr(), Expr::all([doubt, unknown])])
            }
        }
    }

    /// Joins an EXISTS or IN subquery. Returns the remaining predicate: whether the test is NULL for an unmatched row,
    /// if `reading` needs that, or true after a semi join.
    fn matching(&mut self, kind: JoinKind, subquery: Subquery, reading: Reading) -> Expr {
        let mut doubt = Expr::boolean(kind == JoinKind::Semi);
        match subquery {
            Subquery::In(mut values, mut rel) => {
                values.iter_mut().for_each(|value| self.resolve(value, Reading::Value));
                if reading != Reading::True {
                    doubt = self.doubt(&values, &mut rel);
                }
                let on =
                    values.into_iter().zip(rel.columns()).map(|(value, item)| value.compare(Function::Eq, item.expr()));
                let on = on.collect();
                self.join(kind, rel, on);
            }
            Subquery::Exists(rel) | Subquery::Scalar(rel) => self.join(kind, for_existence(rel), Vec::new()),
        }
        self.resolve(&mut doubt, Reading::Value);
        doubt
    }

    /// Whether an IN without a match is NULL rather than false, due to a NULL on either side. Never NULL itself.
    fn doubt(&mut self, values: &[Expr], rel: &mut Rel) -> Expr {
        let is_null = |program: &Program, expr: &Expr, over: &Rel| match expr.as_column() {
            Some(column) if proofs::is_never_null(program, over, column) => Expr::boolean(false),
            _ => expr.clone().is_null(),
        };
        let unknown: Vec<_> = values.iter().map(|value| is_null(self.program, value, &self.rel)).collect();
        let items_are_known = rel.columns().iter().all(|item| proofs::is_never_null(self.program, rel, item));
        if items_are_known && Expr::any(unknown.clone()) == Expr::boolean(false) {
            return Expr::boolean(false);
        }
        if rel.outer_columns().is_empty() {
            let shared = self.program.share(self.name("values"), rel.take());
            *rel = self.program.get(shared, self.step);
        }
        let copy = rel.duplicate(&self.program.ids);
        let items = copy.columns();
        if let ([unknown], [item]) = (&unknown[..], &items[..]) {
            let any_null = self.column("has_null", Type::Boolean);
            let call = AggregateCall::new(AggregateFunction::BoolOr, vec![item.expr().is_null()]);
            let any_null = self.scalar(copy.aggregate(Vec::new(), vec![(any_null, call)]));
            let has_rows = any_null.clone().is_null().negated();
            return Expr::all([has_rows, Expr::any([any_null, unknown.clone()])]);
        }
        let may_match = values.iter().zip(unknown).zip(items).map(|((value, unknown), item)| {
            Expr::any([value.clone().compare(Function::Eq, item.expr()), unknown, item.expr().is_null()])
        });
        let exists = Subquery::Exists(copy.filter(Expr::all(may_match)));
        Expr { kind: ExprKind::Subquery(Box::new(exists)), ty: Type::Boolean }
    }

    fn scalar(&mut self, rel: Rel) -> Expr {
        let column = rel.columns().remove(0);
        let is_single = proofs::has_at_most_one_row(self.program, &rel);
        if is_single && rel.outer_columns().is_empty() && !shifts_a_total(&rel) {
            return self.value_of(rel);
        }
        let (rel, value) =
            if is_single { without_select_list(rel, column.expr()) } else { self.only_row(rel, &column) };
        let mut value = match *rel.op {
            Op::Values { ref columns, ref rows } if columns.is_empty() && rows.len() == 1 => value,
            Op::Aggregate { ref groups, .. } if groups.is_empty() && rel.outer_columns().is_empty() => {
                self.with_values_of(rel, value)
            }
            Op::Aggregate { input, groups, calls } if groups.is_empty() => self.with_totals(input, calls, value),
            _ => self.with_row(rel, value),
        };
        self.resolve(&mut value, Reading::Value);
        cast(value, &column.ty)
    }

    /// Aggregates a scalar subquery to one row, and returns its value. Extra rows fail only if the value is read.
    fn only_row(&self, rel: Rel, column: &Column) -> (Rel, Expr) {
        let item = groupable(column.expr());
        let (count, least) = (self.column("matches", Type::BigInt), self.column(&column.name, item.ty.clone()));
        let calls = vec![
            (count.clone(), AggregateCall::new(AggregateFunction::Count, Vec::new())),
            (least.clone(), AggregateCall::new(AggregateFunction::Min, vec![item])),
        ];
        let step = &self.program.steps[self.step.0].name;
        let message =
            Expr::text(&format!("a subquery of step {step} gives more than one row, where one value is needed"));
        let too_many = (count.expr().compare(Function::Gt, Expr::integer(1)), Expr::fail(message, column.ty.clone()));
        (rel.aggregate(Vec::new(), calls), Expr::case([too_many], cast(least.expr(), &column.ty), column.ty.clone()))
    }

    fn value_of(&mut self, rel: Rel) -> Expr {
        let name = self.name(&rel.columns()[0].name);
        self.program.scalar(name, rel)
    }

    /// `value` reads the one row of an uncorrelated relation.
    fn with_values_of(&mut self, rel: Rel, mut value: Expr) -> Expr {
        let own = rel.columns();
        let shared = self.program.share(self.name("subquery"), rel);
        let read = value.outer_columns();
        let values = own.into_iter().enumerate().filter(|(_, own)| read.contains(own)).map(|(position, own)| {
            let row = self.program.get(shared, self.step);
            let column = row.columns().remove(position);
            (own, self.value_of(row.project(vec![column.kept()])))
        });
        let values: HashMap<_, _> = values.collect();
        value.substitute_outer(&|column| values.get(column).cloned());
        value
    }

    /// `value` reads aggregates over all of `input`, which have a row even where nothing matches.
    fn with_totals(&mut self, input: Rel, calls: Vec<(Column, AggregateCall)>, mut value: Expr) -> Expr {
        let totals: HashMap<_, _> = counts_or_zero(&calls).collect();
        let whole = input.aggregate(Vec::new(), calls);
        let (groups, on) = self.lifter(&whole).lift_groups(whole);
        self.attach(JoinKind::Left, groups, on);
        value.substitute_outer(&|column| totals.get(column).cloned());
        value
    }

    /// `value` reads the row of `rel`, and is NULL if there is none.
    fn with_row(&mut self, rel: Rel, value: Expr) -> Expr {
        if value.as_column().is_some_and(|column| rel.columns().contains(column)) {
            self.join(JoinKind::Left, rel, Vec::new());
            return value;
        }
        let (found, ty) = (self.column("found", Type::Boolean), value.ty.clone());
        self.join(JoinKind::Left, rel.extend([(found.clone(), Expr::boolean(true))]), Vec::new());
        Expr::case([(found.expr(), value)], Expr::null(ty.clone()), ty)
    }

    fn column(&self, name: &str, ty: Type) -> Column {
        self.program.ids.column(name, ty)
    }

    fn name(&self, part: &str) -> String {
        format!("{}_{part}", self.program.steps[self.step.0].name)
    }
}

fn needs_join(subquery: &Subquery) -> bool {
    match subquery {
        Subquery::Scalar(_) => false,
        Subquery::Exists(rel) => !rel.outer_columns().is_empty(),
        Subquery::In(..) => true,
    }
}

/// Strips the top nodes that do not affect EXISTS.
fn for_existence(rel: Rel) -> Rel {
    match *rel.op {
        Op::Project { input, .. } | Op::Window { input, .. } => for_existence(input),
        Op::Sort { input, offset: 0, limit: None | Some(1..), .. } => for_existence(input),
        Op::Aggregate { input, ref groups, .. } if !groups.is_empty() => for_existence(input),
        _ => rel,
    }
}

/// Moves the select list out of a subquery, so that it is computed only for the outer rows that read it.
fn without_select_list(rel: Rel, value: Expr) -> (Rel, Expr) {
    match *rel.op {
        Op::Project { input, columns } if value.as_column().is_some() => {
            let item = columns.into_iter().find(|(column, _)| Some(column) == value.as_column());
            without_select_list(input, item.map_or(value, |(_, expr)| expr))
        }
        _ => (rel, value),
    }
}

/// Whether it is a watermark such as `SELECT max(day) - 3 FROM t`. Its shift is done outside the subquery, where a
/// comparison with it needs no check of the calendar.
fn shifts_a_total(rel: &Rel) -> bool {
    let Op::Project { input, columns } = &*rel.op else { return false };
    let (column, value) = &columns[0];
    let mut shifts = false;
    value.walk(&mut |part| shifts |= shift_in_years(part).is_some());
    let is_total = matches!(&*input.op, Op::Aggregate { groups, .. } if groups.is_empty());
    shifts && is_total && (column.ty.is_timestamp() || column.ty == Type::Date)
}
