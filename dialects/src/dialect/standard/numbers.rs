use super::{float_product, outside};
use crate::dialect::call::Call;
use crate::dialect::operand::Spelled;
use crate::sql::{Expr, sql};
use crate::{Function, MAX_PRECISION, Type, Value};

pub(crate) fn power_of_ten(exponent: u8) -> Expr {
    Expr::word(format!("1{}", "0".repeat(exponent.into())))
}

/// Arithmetic on doubles, in a database that overflows into infinity. `infinite` is a template that tests for it.
pub(crate) fn finite_arithmetic(c: &Call<'_>, infinite: &str) -> Spelled {
    let value = c.spell_settled(&format!("$1 {} $2", c.function.name()))?;
    let is_infinite = |value: &Expr| c.fill(infinite, std::slice::from_ref(value));
    let operands = c
        .args
        .iter()
        .filter(|arg| !matches!(arg.literal, Some(Value::Float(literal)) if literal.is_finite()))
        .map(|arg| is_infinite(&arg.sql).negated());
    let divisor =
        (c.function == Function::Divide && !c.args[1].is_nonzero_literal()).then(|| sql!("$1 <> 0", c.args[1]));
    let overflows = Expr::all(divisor.into_iter().chain([is_infinite(&value)]).chain(operands));
    let value = if matches!(c.function, Function::Multiply | Function::Divide) { float_product(c) } else { value };
    Ok(c.unless(overflows, "value out of range: overflow", value))
}

/// The result of integer arithmetic, in a database whose integers are decimals of 38 digits.
pub(crate) fn within_64_bits(c: &Call<'_>, value: Expr) -> Expr {
    let is_narrow =
        c.args.iter().all(|arg| arg.integer().map_or(arg.ty != Type::BigInt, |value| i32::try_from(value).is_ok()));
    let only_shrinks = c.function == Function::Modulo
        || (c.function == Function::Divide && c.args[1].integer().is_some_and(|divisor| divisor > 0));
    if is_narrow || only_shrinks || !c.result.is_integer() {
        return value;
    }
    c.unless(outside(value.clone(), &Type::BigInt), "bigint out of range", value)
}

/// `round`, `trunc`, `floor` or `ceil` of an exact number, by a template over the number and the places. Some databases
/// keep the operand's type, and so have no room for a digit that is carried.
pub(crate) fn rounded(c: &Call<'_>, template: &str) -> Spelled {
    let (ty, places) = (c.ty(), c.places());
    if places >= ty.scale().into() {
        return Ok(c.convert(c.args[0].bare(), c.result));
    }
    let roomy = c.convert(c.args[0].bare(), &Type::decimal(MAX_PRECISION, ty.scale()));
    Ok(c.convert(c.fill(template, &[roomy, Expr::word(places)]), c.result))
}
