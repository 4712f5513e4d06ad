//! Dates that are shifted by a constant, in databases whose calendar has only the years 1 to 9999.
//!
//! Such a database gives NULL for a date beyond them, so its dialect adds a check that fails. That check is long, and on
//! MariaDB no index is searched for a value that has it. Here it is left out where the result is the same without.

use chrono::NaiveDate;
use downdraft_dialects::{Arg, Function, Type, Value};

use super::block::{Term, Terms};
use super::{Writer, Written};
use crate::ir::{Expr, ExprKind, Op};
use crate::properties::shift_in_years;

/// The clock is at least this far from either end of the calendar.
const YEARS_AROUND_THE_CLOCK: f64 = 1_500.0;

impl Writer<'_> {
    /// Whether a date is near enough to the clock's reading to be in the calendar.
    pub(super) fn is_near_the_clock(&self, date: &Expr) -> bool {
        self.years_from_the_clock(date).is_some_and(|years| years < YEARS_AROUND_THE_CLOCK)
    }

    fn years_from_the_clock(&self, date: &Expr) -> Option<f64> {
        use Function::*;
        match &date.kind {
            ExprKind::Call(Now, _) => Some(0.0),
            ExprKind::Call(Cast | Relabel, operand) if is_moment(&date.ty) => self.years_from_the_clock(&operand[0]),
            ExprKind::Call(DateTrunc(_), operand) => Some(self.years_from_the_clock(&operand[0])? + 1.0),
            ExprKind::Call(_, operands) => Some(shift_in_years(date)?.abs() + self.years_from_the_clock(&operands[0])?),
            ExprKind::Scalar(shared) => match &*self.context.program.shared[shared].rel.op {
                Op::Project { columns, .. } => self.years_from_the_clock(&columns.first()?.1),
                _ => None,
            },
            _ => None,
        }
    }

    /// The shift that an operand is, if its check would keep an index from being searched.
    fn checked_shift<'e>(&self, operand: &'e Expr) -> Option<&'e Expr> {
        let shift = shift_in(operand).filter(|_| self.dialect.capabilities.failures_prevent_lookups)?;
        (!self.is_near_the_clock(shift)).then_some(shift)
    }

    /// `day > coalesce(x - 7, first)` as `day > x - 7 OR (x IS NULL AND day > first)`, which compares the shift itself.
    pub(super) fn without_fallback(&self, condition: &Expr) -> Option<Expr> {
        use Function::*;
        let ExprKind::Call(Eq | Lt | LtEq | Gt | GtEq, operands) = &condition.kind else { return None };
        operands.iter().enumerate().find_map(|(side, operand)| {
            let ExprKind::Call(Coalesce, choices) = &operand.kind else { return None };
            let [shifted, fallback] = &choices[..] else { return None };
            let date = self.checked_shift(shifted).filter(|_| fallback.as_literal().is_some())?.operands()[0].clone();
            let comparing = |value: &Expr| {
                let mut comparison = condition.clone();
                *comparison.operands_mut()[side] = value.clone();
                comparison
            };
            Some(Expr::any([comparing(shifted), Expr::all([date.is_null(), comparing(fallback)])]))
        })
    }

    /// A comparison with a shifted date, as a condition that needs no check, and the terms of that condition. A date
    /// beyond the calendar is before or after all others, so the comparison's result is known there:
    /// `day >= x - 7` becomes `x < '0001-01-08' OR day >= x - 7`.
    pub(super) fn comparing_unchecked(&mut self, condition: &Expr, terms: &Terms) -> Written<Option<(Expr, Terms)>> {
        use Function::*;
        let ExprKind::Call(function @ (Eq | Lt | LtEq | Gt | GtEq), operands) = &condition.kind else {
            return Ok(None);
        };
        let Some(side) = [1, 0].into_iter().find(|side| self.checked_shift(&operands[*side]).is_some()) else {
            return Ok(None);
        };
        let (Some(shift), other) = (shift_in(&operands[side]), &operands[1 - side]) else { return Ok(None) };
        let Some(leaves_calendar) = leaves_calendar(shift) else { return Ok(None) };

        let mut own_terms: Terms =
            condition.columns().into_iter().map(|own| (own.clone(), terms[own].clone())).collect();
        let (column, Term { arg, traits, .. }) =
            (self.context.program.ids.column("shifted", shift.ty.clone()), self.term(shift, terms)?);
        let arg = Arg { sql: arg.sql.without_calendar_check(), ..arg };
        own_terms.insert(column.clone(), Term::computed(arg, traits));
        let mut unchecked = condition.clone();
        unchecked.operands_mut()[side].rewrite(&mut |part| {
            if *part == *shift {
                *part = column.expr();
            }
        });

        let is_later = shift_in_years(shift).is_some_and(|years| years > 0.0);
        let wants_later = matches!(function, Gt | GtEq) == (side == 0);
        let is_known = other.as_literal().is_some() || other.as_column().is_some_and(|own| !terms[own].arg.nullable);
        let other_is_known = (!is_known).then(|| other.clone().is_null().negated());
        let beyond = (*function != Eq && is_later == wants_later)
            .then(|| Expr::all([leaves_calendar].into_iter().chain(other_is_known)));
        Ok(Some((Expr::any(beyond.into_iter().chain([unchecked])), own_terms)))
    }
}

fn is_moment(ty: &Type) -> bool {
    ty.is_timestamp() || *ty == Type::Date
}

/// The shift by a constant that an operand is, or is an exact cast of.
fn shift_in(operand: &Expr) -> Option<&Expr> {
    match &operand.kind {
        ExprKind::Call(Function::Cast, inner)
            if is_moment(&operand.ty) && (inner[0].ty == Type::Date || operand.ty == Type::Date) =>
        {
            shift_in(&inner[0])
        }
        ExprKind::Call(Function::Cast | Function::Relabel, inner) => match (&inner[0].ty, &operand.ty) {
            (Type::Timestamp(have) | Type::TimestampTz(have), Type::Timestamp(keep) | Type::TimestampTz(keep))
                if have <= keep =>
            {
                shift_in(&inner[0])
            }
            _ => None,
        },
        _ => shift_in_years(operand).filter(|years| *years != 0.0 && is_moment(&operand.ty)).map(|_| operand),
    }
}

/// The condition on a shift's date under which its result is outside the years 1 to 9999.
fn leaves_calendar(shift: &Expr) -> Option<Expr> {
    let ExprKind::Call(function, operands) = &shift.kind else { return None };
    let (date, Some(Value::Integer(count))) = (&operands[0], operands[1].as_literal()) else { return None };
    let (year, comparison) = if *count > 0 { (10_000, Function::GtEq) } else { (1, Function::Lt) };
    let end = NaiveDate::from_ymd_opt(year, 1, 1)?;
    let (end, ty) = match date.ty {
        Type::Date => (Value::Date(end), Type::Date),
        Type::TimestampTz(_) => (Value::Timestamp(end.into()), Type::TimestampTz(6)),
        _ => (Value::Timestamp(end.into()), Type::Timestamp(6)),
    };
    let back = Expr::call(*function, vec![Expr::literal(end, ty.clone()), Expr::integer(-count)], ty.clone());
    Some(date.clone().compare(comparison, Expr::literal(back.evaluated()?, ty)))
}
