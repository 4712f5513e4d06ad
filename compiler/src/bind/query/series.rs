//! `generate_series`, from which calendars are made. It is a cross join of digits, which every database can do.

use chrono::Datelike;
use downdraft_dialects::{Function, Type, Value};
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr};

use super::scope::{Clause, Level, Scope};
use super::{Translator, Typed, arithmetic, functions, interval, misfit, operand, unsupported};
use crate::bind::{Bound, Relation};
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::{Expr, ExprKind, Field, JoinKind, Op, Rel};

const MOST_ROWS: i64 = 10_000_000;

impl Translator<'_, '_> {
    pub(super) fn series(
        &mut self,
        name: &ast::ObjectName,
        arguments: &[FunctionArg],
        alias: Option<&ast::TableAlias>,
    ) -> Bound<Relation> {
        let nodes = arguments.iter().map(|argument| match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(node)) => Some(node),
            _ => None,
        });
        let nodes =
            nodes.collect::<Option<Vec<_>>>().filter(|_| name.to_string().eq_ignore_ascii_case("generate_series"));
        let nodes = self.at(name, nodes.ok_or_else(|| unsupported(format!("the table function `{name}`"))))?;
        self.at(name, functions::require_count("generate_series", nodes.len(), 2, Some(3)))?;

        self.binder.wants_literals = true;
        let (series, _) = self.inside(Level::new(Scope::default(), Clause::From), |this| {
            let (first, last) = this.pair(nodes[0], nodes[1])?;
            let series = match nodes.get(2) {
                Some(step) if interval::is_interval(step) => {
                    let second = this.shifted(nodes[0], step, Function::Add)?;
                    let is_monthly = this.counts_months(step)?;
                    Series::of_instants(first, second, last, is_monthly)
                }
                step => Series::of_integers(first, step.map_or(Ok(Expr::integer(1)), |step| this.expr(step))?, last),
            };
            this.at(name, series)
        });
        self.binder.wants_literals = false;
        let series = series?;
        let (rel, place) = self.count_to(series.length);
        let steps = arithmetic::binary(Function::Multiply, place, Expr::integer(series.step));
        let value = self.at(
            name,
            steps.and_then(|steps| match series.unit {
                Some(unit) => interval::later(series.first, [(steps, unit)]),
                None => arithmetic::binary(Function::Add, series.first, steps),
            }),
        )?;
        let name = alias.map_or("generate_series", |alias| &alias.name.value).to_owned();
        let column = self.column(&name, value.ty.clone());
        let order = vec![crate::ir::SortKey { descending: series.step < 0, ..column.ascending() }];
        Ok(Relation { rel: rel.project(vec![(column.clone(), value)]), fields: vec![Field { name, column }], order })
    }

    /// Rows, and an expression that numbers them from 0 to below `length`.
    fn count_to(&self, length: i64) -> (Rel, Expr) {
        let digit = |weight: i64| {
            let column = self.column("digit", Type::Int);
            let rows = (0..10)
                .map(|digit| digit * weight)
                .filter(|value| *value < length)
                .map(|value| vec![Value::Integer(value)]);
            (
                Rel::new(Op::Values { columns: vec![column.clone()], rows: rows.collect() }, self.binder.step),
                column.expr(),
            )
        };
        let weights = std::iter::successors(Some(10), |weight| Some(weight * 10)).take_while(|weight| *weight < length);
        let (rel, place) = weights.map(digit).fold(digit(1), |(rel, sum), (digits, digit)| {
            (rel.join(JoinKind::Inner, digits, Vec::new()), Expr::call(Function::Add, vec![sum, digit], Type::BigInt))
        });
        (rel.filter(place.clone().compare(Function::Lt, Expr::integer(length))), place)
    }
}

struct Series {
    first: Expr,
    step: i64,
    /// The unit of time that `step` counts, if it does.
    unit: Option<&'static str>,
    length: i64,
}

impl Series {
    fn new(first: Expr, distance: i128, step: i64, unit: Option<&'static str>) -> Typed<Self> {
        let steps = distance.checked_div(step.into()).ok_or_else(|| misfit("the step of a series cannot be zero"))?;
        let length = if distance != 0 && (distance < 0) != (step < 0) { 0 } else { steps + 1 };
        match i64::try_from(length) {
            Ok(length @ ..=MOST_ROWS) => Ok(Self { first, step, unit, length }),
            _ => Err(Diagnostic::unlocated(Code::LimitExceeded, format!("a series has at most {MOST_ROWS} rows"))),
        }
    }

    fn of_integers(first: Expr, step: Expr, last: Expr) -> Typed<Self> {
        let [first, step, last] =
            [first, step, last].map(|bound| operand::constant_integer(bound, "an argument of `generate_series`"));
        let (first, last) = (first?, last?);
        Self::new(Expr::integer(first), i128::from(last) - i128::from(first), step?, None)
    }

    fn of_instants(first: Expr, second: Expr, last: Expr, is_monthly: bool) -> Typed<Self> {
        let first = operand::timestamp(first)?;
        let [from, next, to] = [first.clone(), second, operand::timestamp(last)?].map(|instant| match instant.kind {
            ExprKind::Literal(Value::Timestamp(instant)) => Ok(instant),
            _ => Err(misfit("the arguments of `generate_series` must be literals or parameters")),
        });
        let (from, next, to) = (from?, next?, to?);
        if !is_monthly {
            let micros = |until: chrono::NaiveDateTime| (until - from).num_microseconds().unwrap_or(i64::MAX);
            return match micros(next) {
                step if step % interval::MICROS_PER_DAY == 0 => {
                    let days = if to < from && step > 0 || to > from && step < 0 {
                        -step.signum()
                    } else {
                        micros(to) / interval::MICROS_PER_DAY
                    };
                    Self::new(first, days.into(), step / interval::MICROS_PER_DAY, Some("day"))
                }
                step => Self::new(first, micros(to).into(), step, Some("microsecond")),
            };
        }
        let within = |instant: chrono::NaiveDateTime| (instant.day(), instant.time());
        if from.day() > 28 || within(next) != within(from) || next < from {
            return Err(misfit("a series of months goes forward by whole months, from one of the first 28 days"));
        }
        let months = |until: chrono::NaiveDateTime| {
            i64::from(until.year() - from.year()) * 12 + i64::from(until.month()) - i64::from(from.month())
        };
        Self::new(first, (months(to) - i64::from(within(to) < within(from))).into(), months(next), Some("month"))
    }
}
