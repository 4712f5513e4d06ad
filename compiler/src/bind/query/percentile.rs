//! `percentile_cont` and `percentile_disc`. A window numbers the values of each group, and plain aggregates pick from
//! them, so they run wherever those do.

use downdraft_dialects::{AggregateFunction as A, Function as F, Type, Value};
use sqlparser::ast;

use super::coerce::{cast, convert};
use super::scope::Clause;
use super::statement::Ordering;
use super::window::Window;
use super::{Translator, Typed, arithmetic, call, misfit, operand};
use crate::bind::Bound;
use crate::ir::Expr;

pub(super) const NAMES: [&str; 2] = ["percentile_cont", "percentile_disc"];

impl Translator<'_, '_> {
    pub(super) fn percentile(&mut self, name: &str, call: &ast::Function) -> Bound<Expr> {
        let (arguments, clause) = (self.at(call, call::plain_arguments(call))?, self.level().clause);
        let ([fraction], [key], None) = (&arguments[..], &call.within_group[..], &call.over) else {
            return self.at(call, Err(misfit(format!("write this as `{name}(0.5) WITHIN GROUP (ORDER BY value)`"))));
        };
        self.at(call, clause.require_aggregates())?;
        let used = self.level().uses.len();
        let (fraction, key, filter) = self.in_clause(Clause::InAggregate, |this| {
            let filter = call.filter.as_ref().map(|condition| this.condition(condition)).transpose();
            (this.operand(fraction, constant_fraction), this.ordering(key), filter)
        });
        self.level().uses.truncate(used);
        let (fraction, Ordering { mut expr, descending, .. }) = (fraction?, key?);
        if let Some(condition) = filter? {
            expr = Expr::case([(condition, expr.clone())], Expr::null(expr.ty.clone()), expr.ty);
        }
        let is_continuous = name == NAMES[0];
        let value = if is_continuous { self.at(call, operand::double(expr))? } else { expr };

        let (place, count) = (self.column("place", Type::BigInt), self.column("size", Type::BigInt));
        let order = Ordering { expr: self.repeated(&value), descending, nulls_first: false };
        let windows = [
            Window::row_number(place.clone(), Vec::new(), vec![order]),
            Window::count(count.clone(), self.repeated(&value)),
        ];
        self.level().group_windows.extend(windows);
        let mut at_place = |this: &mut Self, wanted: Expr| {
            let is_there = place.expr().compare(F::Eq, cast(wanted, &Type::BigInt));
            this.largest(Expr::case([(is_there, value.clone())], Expr::null(value.ty.clone()), value.ty.clone()))
        };
        let picked = if is_continuous {
            self.interpolated(fraction, count.expr(), &mut at_place)
        } else {
            let place = arithmetic::binary(F::Multiply, fraction, count.expr())
                .and_then(|place| arithmetic::whole(F::Ceil, place));
            place.map(|place| {
                at_place(
                    self,
                    Expr::call(F::Greatest, vec![cast(place, &Type::BigInt), Expr::integer(1)], Type::BigInt),
                )
            })
        };
        self.at(call, picked)
    }

    fn interpolated(
        &mut self,
        fraction: Expr,
        count: Expr,
        at_place: &mut impl FnMut(&mut Self, Expr) -> Expr,
    ) -> Typed {
        let steps =
            arithmetic::binary(F::Multiply, fraction, arithmetic::binary(F::Subtract, count, Expr::integer(1))?)?;
        let place = arithmetic::binary(F::Add, steps, Expr::integer(1))?;
        let (before, after) = (arithmetic::whole(F::Floor, place.clone())?, arithmetic::whole(F::Ceil, place.clone())?);
        let share = self.largest(arithmetic::binary(F::Subtract, place, before.clone())?);
        let (low, high) = (at_place(self, before), at_place(self, after));
        let gap = arithmetic::binary(F::Subtract, high, low.clone())?;
        arithmetic::binary(F::Add, low, arithmetic::binary(F::Multiply, gap, share)?)
    }

    fn largest(&mut self, value: Expr) -> Expr {
        let column = self.column("percentile", value.ty.clone());
        let aggregate = super::aggregate::Aggregate {
            column,
            function: A::Max,
            args: vec![value],
            distinct: false,
            order: Vec::new(),
        };
        self.register(self.levels.len() - 1, aggregate)
    }
}

fn constant_fraction(fraction: Expr) -> Typed {
    let fraction = operand::number(fraction)?;
    match fraction.as_literal().and_then(|value| convert(value, &fraction.ty, &Type::Double)) {
        Some(Value::Float(0.0..=1.0)) => Ok(fraction),
        _ => Err(misfit("the fraction must be a literal or a parameter, from 0 to 1")),
    }
}
