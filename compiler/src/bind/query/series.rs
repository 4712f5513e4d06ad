//! `generate_series`. Between constants it is a cross join of digits, which every database can do.

use std::ops::ControlFlow;

use chrono::{Datelike, NaiveDateTime};
use downdraft_dialects::{Function, TableFunction, Type, Value};
use sqlparser::ast;
use sqlparser::tokenizer::Span as SqlSpan;

use super::coerce::cast;
use super::operand::integer_literal;
use super::table_function::Generated;
use super::{Translator, Typed, all, arithmetic, interval, misfit, operand};
use crate::bind::Bound;
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::{Expr, JoinKind, Op, Rel, SortKey};

const MOST_ROWS: i64 = 10_000_000;

impl Translator<'_, '_> {
    pub(super) fn series(&mut self, span: SqlSpan, nodes: &[&ast::Expr]) -> Bound<Generated> {
        let is_constant = !nodes.iter().any(|node| reads_rows(node));
        let outer = std::mem::replace(&mut self.binder.wants_literals, is_constant);
        let bound = self.series_arguments(span, nodes);
        self.binder.wants_literals = outer;
        let (function, args) = bound?;
        match Series::of(function, &args).and_then(|series| series.map(|series| self.counted(series)).transpose()) {
            Ok(Some(generated)) => Ok(generated),
            Ok(None) => {
                let ty = args[0].ty.clone();
                Ok(self.rows_of(function, args, vec![(None, ty)]))
            }
            Err(mistake) => Err(self.report(span, mistake)),
        }
    }

    fn series_arguments(&mut self, span: SqlSpan, nodes: &[&ast::Expr]) -> Bound<(TableFunction, Vec<Expr>)> {
        if let Some(step) = nodes.get(2).filter(|step| interval::is_interval(step)) {
            let ends = all(nodes[..2].iter().map(|node| self.operand(node, operand::timestamp)));
            let (function, step) = self.stride(step)?;
            let (ends, ty) = operand::unify(ends?).map_err(|mistake| self.report(span, mistake))?;
            let ty = match (function, ty) {
                (TableFunction::Months, ty) => ty,
                (_, ty) if integer_literal(&step).is_some_and(|step| step % interval::MICROS_PER_DAY == 0) => ty,
                (_, Type::TimestampTz(_)) => Type::TimestampTz(6),
                _ => Type::Timestamp(6),
            };
            return Ok((function, ends.into_iter().map(|end| cast(end, &ty)).chain([step]).collect()));
        }
        let mut args = all(nodes.iter().map(|node| self.operand(node, operand::integer)))?;
        args.resize(3, Expr::integer(1));
        let ty = if args.iter().any(|arg| arg.ty == Type::BigInt) { Type::BigInt } else { Type::Int };
        Ok((TableFunction::Integers, args.into_iter().map(|arg| cast(arg, &ty)).collect()))
    }

    fn counted(&self, series: Series) -> Typed<Generated> {
        let (rel, place) = self.count_to(series.length);
        let number = cast(arithmetic::binary(Function::Add, place.clone(), Expr::integer(1))?, &Type::BigInt);
        let steps = arithmetic::binary(Function::Multiply, place, Expr::integer(series.step))?;
        let value = match series.unit {
            Some(unit) => interval::later(series.first, [(steps, unit)]),
            None => arithmetic::binary(Function::Add, series.first, steps),
        }?;
        let (column, position) = (self.column("value", value.ty.clone()), self.column("ordinality", Type::BigInt));
        Ok(Generated {
            rel: rel.project(vec![(column.clone(), value), (position.clone(), number)]),
            order: SortKey { descending: series.step < 0, ..column.ascending() },
            values: vec![(None, column)],
            position,
        })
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

    /// `None` unless its rows can be counted beforehand.
    fn of(function: TableFunction, args: &[Expr]) -> Typed<Option<Self>> {
        let (Some(first), Some(last), Some(step)) =
            (args[0].as_literal(), args[1].as_literal(), integer_literal(&args[2]))
        else {
            return Ok(None);
        };
        match (first, last) {
            (&Value::Integer(first), &Value::Integer(last)) => {
                Self::new(Expr::integer(first), i128::from(last) - i128::from(first), step, None).map(Some)
            }
            (&Value::Timestamp(from), &Value::Timestamp(to)) if function == TableFunction::Times => {
                Self::of_times(args[0].clone(), (to - from).num_microseconds().unwrap_or(i64::MAX), step).map(Some)
            }
            // Otherwise a short month would cut the day of all that follow.
            (&Value::Timestamp(from), &Value::Timestamp(to)) if from.day() <= 28 && step >= 0 => {
                let within = |instant: NaiveDateTime| (instant.day(), instant.time());
                let months = i64::from(to.year() - from.year()) * 12 + i64::from(to.month()) - i64::from(from.month());
                let whole = months - i64::from(within(to) < within(from));
                Self::new(args[0].clone(), whole.into(), step, Some("month")).map(Some)
            }
            _ => Ok(None),
        }
    }

    fn of_times(first: Expr, distance: i64, step: i64) -> Typed<Self> {
        if step % interval::MICROS_PER_DAY != 0 {
            return Self::new(first, distance.into(), step, Some("microsecond"));
        }
        let is_backwards = distance.signum() == -step.signum();
        let days = if is_backwards { -step.signum() } else { distance / interval::MICROS_PER_DAY };
        Self::new(first, days.into(), step / interval::MICROS_PER_DAY, Some("day"))
    }
}

fn reads_rows(node: &ast::Expr) -> bool {
    use ast::Expr::{CompoundIdentifier, Identifier, Subquery};
    let found = ast::visit_expressions(node, |part| match part {
        Identifier(_) | CompoundIdentifier(_) | Subquery(_) => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    });
    found.is_break()
}
