//! Converts values to a table column's type. A value that does not fit fails the run, naming its column.
//!
//! Converting and checking are separate, so that a comparison can convert all rows and check only the changed ones: a
//! value that does not fit a column cannot equal the stored value.

use downdraft_dialects::{Decimal, Dialect, Function, MAX_PRECISION, Storage, TrimSide, Type, Value};

use super::guards::{concat, spelled};
use super::query::coerce::{can_cast, cast};
use super::stream::Additions;
use super::{Binder, Bound, all};
use crate::catalog::Table;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::ir::{Column, Expr, Rel};

/// A column that values go into.
pub struct Slot {
    /// The column's name in messages.
    pub label: String,
    pub ty: Type,
    /// The dialect of the column's table, if it has one.
    pub dialect: Option<&'static Dialect>,
}

/// What converted values are for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Usage {
    /// They are compared with stored values, so they must be in the exact stored form.
    Compared,
    Written,
}

impl Binder<'_> {
    pub(super) fn slot(&self, table: &Table, position: usize) -> Slot {
        let column = &table.columns[position];
        Slot { label: format!("{table}.{}", column.name), ty: column.ty.clone(), dialect: Some(self.dialect_of(table)) }
    }

    /// Converts a value to the slot's kind of type, with rounding. Length and range are not checked yet.
    pub(super) fn convert(&mut self, value: Expr, slot: &Slot, span: Span) -> Bound<Expr> {
        // Opaque types, such as JSON, are converted by way of text.
        let is_opaque = matches!(value.ty, Type::Other(_)) || matches!(slot.ty, Type::Json | Type::Other(_));
        let value = if is_opaque && !can_cast(&value.ty, &slot.ty) { cast(value, &Type::Text) } else { value };
        if !can_cast(&value.ty, &slot.ty) && !value.as_literal().is_some_and(Value::is_null) {
            let message = format!("{} is {}, and cannot take a value of the type {}", slot.label, slot.ty, value.ty);
            return Err(self.report(
                Diagnostic::new(Code::TypeMismatch, span, message).help("convert the value in a query first"),
            ));
        }
        Ok(slot.convert(value))
    }

    /// Converts each column for its table column, without checking length or range.
    pub(super) fn convert_all(
        &mut self,
        rel: Rel,
        table: &Table,
        values: &mut [(usize, Column)],
        usage: Usage,
        span: Span,
    ) -> Bound<Rel> {
        let mut added = Additions::new(&self.program.ids);
        all(values.iter_mut().map(|(position, column)| {
            let slot = self.slot(table, *position);
            let value = match self.storage(&rel, column, table, *position, usage) {
                Storage::Plain => self.convert(column.expr(), &slot, span)?,
                storage if storage == Storage::Parses || matches!(slot.ty, Type::Json | Type::Other(_)) => {
                    self.store(cast(column.expr(), &Type::Text), slot.ty, table, *position)
                }
                _ => {
                    let value = self.convert(column.expr(), &slot, span)?;
                    self.store(value.clone(), value.ty, table, *position)
                }
            };
            *column = added.add(&table.columns[*position].name, value);
            Ok(())
        }))?;
        Ok(added.onto(rel))
    }

    /// Checks that each converted column fits, and gives it the table column's exact type.
    pub(super) fn check_all(&self, rel: Rel, table: &Table, values: &mut [(usize, Column)]) -> Rel {
        let mut added = Additions::new(&self.program.ids);
        for (position, column) in values {
            let (own, slot) = (&table.columns[*position], self.slot(table, *position));
            let value = slot.check(column.expr());
            *column = added.add(&own.name, if own.nullable { value } else { slot.require(value) });
        }
        added.onto(rel)
    }
}

impl Slot {
    fn convert(&self, value: Expr) -> Expr {
        match (&value.ty, &self.ty) {
            (from, to) if from == to => value,
            _ if value.as_literal().is_some_and(Value::is_null) => Expr::null(self.ty.clone()),
            (Type::Char(_), Type::Char(_)) => value,
            (from, Type::Boolean)
                if from.is_integer() && self.dialect.is_some_and(|own| own.capabilities.booleans_are_integers) =>
            {
                let beyond = |function, bound| value.clone().compare(function, Expr::integer(bound));
                let is_code = Expr::any([beyond(Function::Lt, 0), beyond(Function::Gt, 1)]);
                self.refusing(Some(is_code), &value, cast(value.clone(), &Type::Boolean))
            }
            // CHAR drops trailing spaces, so an untrimmed value would seem changed in every run.
            (Type::Text | Type::Varchar(_), Type::Char(_)) => {
                let ty = value.ty.max_length().map_or(Type::Text, Type::Varchar);
                Expr::call(Function::Trim(TrimSide::Trailing), vec![value], ty)
            }
            (from, to) if from.is_like(to) && !to.is_timestamp() => value,
            (_, to) if to.is_text() => cast(value, &Type::Text),
            (Type::Numeric, Type::Decimal { scale, .. }) => cast(value, &Type::decimal(MAX_PRECISION, *scale)),
            (Type::Numeric, to) if to.is_integer() => self.convert(cast(value, &Type::decimal(MAX_PRECISION, 0))),
            (Type::Real, to) if to.digits().is_some() => self.convert(cast(value, &Type::Double)),
            (_, to) => self.refusing(self.out_of_range(&value), &value, cast(value.clone(), to)),
        }
    }

    fn check(&self, value: Expr) -> Expr {
        if value.ty == self.ty {
            return value;
        }
        let misfit = match self.ty.max_length() {
            Some(most) if value.ty.max_length().is_none_or(|length| length > most) => {
                let length = Expr::call(Function::Length, vec![value.clone()], Type::Int);
                Some(length.compare(Function::Gt, Expr::integer(most.into())))
            }
            _ => self.out_of_range(&value),
        };
        let fitted = match misfit {
            Some(_) => Expr::call(Function::Relabel, vec![value.clone()], self.ty.clone()),
            None => cast(value.clone(), &self.ty),
        };
        self.refusing(misfit, &value, fitted)
    }

    /// Fails on NULL for a NOT NULL timestamp column, in databases that would silently store another value.
    fn require(&self, value: Expr) -> Expr {
        let is_refused = self.dialect.is_none_or(|dialect| dialect.capabilities.refuses_null_timestamps);
        if is_refused || !matches!(self.ty, Type::TimestampTz(_)) {
            return value;
        }
        let failure = Expr::fail(Expr::text(&format!("NULL for {}, which is NOT NULL", self.label)), self.ty.clone());
        Expr::call(Function::Coalesce, vec![value, failure], self.ty.clone())
    }

    fn refusing(&self, misfit: Option<Expr>, value: &Expr, otherwise: Expr) -> Expr {
        let problem = if self.ty.is_text() { "too long" } else { "out of range" };
        let message = concat([
            Expr::text(&format!("{problem} for {}, which is {}: ", self.label, self.ty)),
            spelled(value.clone()),
        ]);
        Expr::case(misfit.map(|misfit| (misfit, Expr::fail(message, self.ty.clone()))), otherwise, self.ty.clone())
    }

    /// A predicate for numbers that overflow once rounded. `None` if all fit, or if the check is left to the cast.
    fn out_of_range(&self, value: &Expr) -> Option<Expr> {
        let (precision, scale) = self.ty.digits()?;
        let largest = 10i128.pow(precision.into()) - 1;
        let (low, high) = self.ty.integer_range().map_or((-largest, largest), |(low, high)| (low.into(), high.into()));
        if value.ty == Type::Double {
            let bound = |units: i128| {
                let beyond = (units as f64 + 0.5 * units.signum() as f64) / 10f64.powi(scale.into());
                Expr::literal(Value::Float(beyond), Type::Double)
            };
            let within =
                [value.clone().compare(Function::Gt, bound(low)), value.clone().compare(Function::Lt, bound(high))];
            return Some(Expr::all(within).negated());
        }
        let (own_precision, own_scale) = value.ty.digits()?;
        let own_largest =
            value.ty.integer_range().map_or(10i128.pow(own_precision.into()) - 1, |(_, high)| high.into());
        // The last value, in the number's own scale, that rounds to the bound.
        let bound = |units: i128| {
            let factor = 10i128.pow(own_scale.abs_diff(scale).into());
            match own_scale > scale {
                true => units.checked_mul(factor)?.checked_add(units.signum() * (factor / 2 - 1)),
                false => Some(units / factor),
            }
        };
        let (low, high) = (bound(low)?, bound(high).filter(|high| *high < own_largest)?);
        let beyond = |function, units: i128| {
            let literal = match value.ty.is_integer() {
                true => Value::Integer(units.try_into().ok()?),
                false => Value::Decimal(Decimal { units, scale: own_scale }),
            };
            // If the dialect has no literal for the bound, the database overflows before a value reaches it.
            let writable = self.dialect.is_none_or(|dialect| dialect.literal(&literal, &value.ty).is_ok());
            writable.then(|| value.clone().compare(function, Expr::literal(literal, value.ty.clone())))
        };
        Some(Expr::any([beyond(Function::Lt, low)?, beyond(Function::Gt, high)?]))
    }
}
