//! Two-pass aggregates, such as percentiles. Window functions do the first pass and plain aggregates the second, so
//! they run in any database that has both.

use downdraft_dialects::{AggregateFunction as A, Function as F, Type, Value, WindowFunction as W};
use sqlparser::ast;

use super::aggregate::{self, Aggregate};
use super::arithmetic::{binary, whole};
use super::coerce::{cast, convert};
use super::expression::unparenthesized;
use super::scope::Clause;
use super::statement::Ordering;
use super::window::Window;
use super::{Translator, Typed, all, call, misfit, operand, unsupported};
use crate::bind::Bound;
use crate::ir::Expr;

pub(super) const NAMES: [&str; 6] = ["percentile_cont", "percentile_disc", "mode", "corr", "covar_pop", "covar_samp"];

/// The values of `count(DISTINCT (a, b))`.
pub(super) fn counted_row<'c>(name: &str, call: &'c ast::Function) -> Option<&'c [ast::Expr]> {
    let is_count = name == "count" && call.over.is_none() && aggregate::modifiers(call).0;
    match call::plain_arguments(call).ok()?[..] {
        [node] if is_count => {
            if let ast::Expr::Tuple(items) = unparenthesized(node) {
                Some(items)
            } else {
                None
            }
        }
        _ => None,
    }
}

/// A call, with its operands bound.
enum Statistic {
    DistinctRows(Vec<Expr>),
    /// The fraction and the sort key.
    Percentile(Expr, Ordering),
    Mode(Ordering),
    Covariance([Expr; 2]),
}

/// The groups of the query that a call belongs to.
struct Groups<'t, 'a, 'b> {
    translator: &'t mut Translator<'a, 'b>,
    depth: usize,
}

impl Translator<'_, '_> {
    pub(super) fn statistic(&mut self, name: &str, call: &ast::Function) -> Bound<Expr> {
        let used = self.columns_used();
        let (filter, statistic) = self.in_clause(Clause::InAggregate, |this| {
            let filter = call.filter.as_ref().map(|condition| this.condition(condition)).transpose();
            (filter, this.statistic_operands(name, call))
        });
        let depth = self.owner(call, &used)?;
        let outcome = Groups { translator: self, depth }.compute(name, statistic?, Expr::all(filter?));
        self.at(call, outcome)
    }

    fn statistic_operands(&mut self, name: &str, call: &ast::Function) -> Bound<Statistic> {
        let outcome = match (name, &self.at(call, call::plain_arguments(call))?[..], &call.within_group[..]) {
            _ if call.over.is_some() => Err(misfit(format!("`{name}` cannot be a window function"))),
            ("count", ..) => {
                let items = counted_row(name, call).unwrap_or_default();
                Ok(Statistic::DistinctRows(all(items.iter().map(|item| self.key(item)))?))
            }
            _ if aggregate::modifiers(call).0 => Err(unsupported(format!("DISTINCT in `{name}`"))),
            ("percentile_cont" | "percentile_disc", [fraction], [key]) => {
                let (fraction, key) = (self.operand(fraction, constant_fraction), self.ordering(key));
                Ok(Statistic::Percentile(fraction?, key?))
            }
            ("mode", [], [key]) => Ok(Statistic::Mode(self.ordering(key)?)),
            ("corr" | "covar_pop" | "covar_samp", [y, x], []) => {
                let (y, x) = (self.operand(y, operand::double), self.operand(x, operand::double));
                Ok(Statistic::Covariance([y?, x?]))
            }
            ("mode", ..) => Err(misfit("write this as `mode() WITHIN GROUP (ORDER BY value)`")),
            ("corr" | "covar_pop" | "covar_samp", ..) => Err(misfit(format!("write this as `{name}(y, x)`"))),
            _ => Err(misfit(format!("write this as `{name}(0.5) WITHIN GROUP (ORDER BY value)`"))),
        };
        self.at(call, outcome)
    }
}

impl Groups<'_, '_, '_> {
    fn compute(&mut self, name: &str, statistic: Statistic, filter: Expr) -> Typed {
        match statistic {
            Statistic::DistinctRows(values) => {
                let partition = values.into_iter().chain([filter.clone()]).filter(|key| key.as_literal().is_none());
                let place = self.first_look(W::RowNumber, None, partition.collect(), None, Type::BigInt);
                let is_first = Expr::all([filter, place.compare(F::Eq, Expr::integer(1))]);
                Ok(self.second_look(A::Count, only_if(is_first, Expr::integer(1))))
            }
            Statistic::Percentile(fraction, key) => {
                self.percentile(name == "percentile_cont", fraction, only_if(filter, key.expr), key.descending)
            }
            Statistic::Mode(key) => {
                let value = only_if(filter, key.expr);
                let count =
                    self.first_look(W::Aggregate(A::Count), Some(&value), vec![value.clone()], None, Type::BigInt);
                let most = self.first_look(W::Aggregate(A::Max), Some(&count), Vec::new(), None, Type::BigInt);
                let extreme = if key.descending { A::Max } else { A::Min };
                Ok(self.second_look(extreme, only_if(count.compare(F::Eq, most), value)))
            }
            Statistic::Covariance(pair) => self.covariance(name, pair, filter),
        }
    }

    fn percentile(&mut self, is_continuous: bool, fraction: Expr, value: Expr, descending: bool) -> Typed {
        let value = if is_continuous { operand::double(value)? } else { value };
        let order = Ordering { expr: value.clone(), descending, nulls_first: false };
        let place = self.first_look(W::RowNumber, None, Vec::new(), Some(order), Type::BigInt);
        let count = self.first_look(W::Aggregate(A::Count), Some(&value), Vec::new(), None, Type::BigInt);
        let at_place = |this: &mut Self, wanted: Expr| {
            this.second_look(A::Max, only_if(place.clone().compare(F::Eq, cast(wanted, &Type::BigInt)), value.clone()))
        };
        if !is_continuous {
            let wanted = cast(whole(F::Ceil, binary(F::Multiply, fraction, count)?)?, &Type::BigInt);
            return Ok(at_place(self, Expr::call(F::Greatest, vec![wanted, Expr::integer(1)], Type::BigInt)));
        }
        let steps = binary(F::Multiply, fraction, binary(F::Subtract, count, Expr::integer(1))?)?;
        let wanted = binary(F::Add, steps, Expr::integer(1))?;
        let (before, after) = (whole(F::Floor, wanted.clone())?, whole(F::Ceil, wanted.clone())?);
        let share = self.second_look(A::Max, binary(F::Subtract, wanted, before.clone())?);
        let (low, high) = (at_place(self, before), at_place(self, after));
        binary(F::Add, low.clone(), binary(F::Multiply, binary(F::Subtract, high, low)?, share)?)
    }

    /// Uses deviations from the means, since sums of squares would lose precision.
    fn covariance(&mut self, name: &str, pair: [Expr; 2], filter: Expr) -> Typed {
        let counts = Expr::all(pair.iter().map(|value| value.clone().is_null().negated()).chain([filter]));
        let [y, x] = pair.map(|value| {
            let value = only_if(counts.clone(), value);
            let mean = self.first_look(W::Aggregate(A::Avg), Some(&value), Vec::new(), None, Type::Double);
            binary(F::Subtract, value, mean)
        });
        let (y, x) = (y?, x?);
        let mut sum = |a: &Expr, b: &Expr| {
            binary(F::Multiply, a.clone(), b.clone()).map(|product| self.second_look(A::Sum, product))
        };
        let together = sum(&y, &x)?;
        let divisor = match name {
            "corr" => Expr::call(F::Sqrt, vec![binary(F::Multiply, sum(&y, &y)?, sum(&x, &x)?)?], Type::Double),
            "covar_pop" => self.second_look(A::Count, x),
            _ => binary(F::Subtract, self.second_look(A::Count, x), Expr::integer(1))?,
        };
        let divisor = vec![cast(divisor, &Type::Double), cast(Expr::integer(0), &Type::Double)];
        binary(F::Divide, together, Expr::call(F::NullIf, divisor, Type::Double))
    }

    /// A window over each group, or over its parts by `partition`.
    fn first_look(
        &mut self,
        function: W,
        value: Option<&Expr>,
        partition: Vec<Expr>,
        order: Option<Ordering>,
        ty: Type,
    ) -> Expr {
        let column = self.translator.column(if function == W::RowNumber { "place" } else { "of_group" }, ty);
        let mut window = Window::new(
            column.clone(),
            function,
            value.into_iter().cloned().collect(),
            partition,
            order.into_iter().collect(),
        );
        window.expressions_mut().for_each(|expr| *expr = self.translator.repeated(expr));
        self.translator.levels[self.depth].group_windows.push(window);
        column.expr()
    }

    fn second_look(&mut self, function: A, value: Expr) -> Expr {
        let column =
            self.translator.column("statistic", if function == A::Count { Type::BigInt } else { value.ty.clone() });
        let aggregate = Aggregate { column, function, args: vec![value], distinct: false, order: Vec::new() };
        self.translator.register(self.depth, aggregate)
    }
}

fn only_if(condition: Expr, value: Expr) -> Expr {
    let ty = value.ty.clone();
    Expr::case([(condition, value)], Expr::null(ty.clone()), ty)
}

fn constant_fraction(fraction: Expr) -> Typed {
    let fraction = operand::number(fraction)?;
    match fraction.as_literal().and_then(|value| convert(value, &fraction.ty, &Type::Double)) {
        Some(Value::Float(0.0..=1.0)) => Ok(fraction),
        _ => Err(misfit("the fraction must be a literal or a parameter, from 0 to 1")),
    }
}
