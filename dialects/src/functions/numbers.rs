//! Arithmetic. Nothing wraps, and nothing turns infinite or NULL instead of failing.

use super::{Argument, Function, Operands};
use crate::values::decimal::{self, divide_rounding, fitting, ten_to};
use crate::values::{Result, ValueError, invalid, out_of_range};
use crate::{MAX_PRECISION, Type, Value};

/// Whether the result is a decimal whose precision was not capped, so that it cannot overflow.
pub fn has_room(_: &[Argument], result: &Type) -> bool {
    matches!(result, Type::Decimal { precision, .. } if *precision < MAX_PRECISION)
}

/// Adding or multiplying two 32-bit integers cannot overflow 64 bits.
pub fn cannot_overflow(arguments: &[Argument], result: &Type) -> bool {
    let is_narrow = |argument: &Argument| matches!(argument.ty, Type::SmallInt | Type::Int);
    has_room(arguments, result) || (result.is_integer() && arguments.iter().all(is_narrow))
}

pub fn has_safe_divisor(arguments: &[Argument], result: &Type) -> bool {
    match arguments[1].literal {
        Some(Value::Integer(divisor)) => *divisor > 0 && (result.is_integer() || has_room(arguments, result)),
        Some(Value::Decimal(divisor)) => divisor.units != 0 && has_room(arguments, result),
        _ => false,
    }
}

/// The kernel of the operations that take integers, decimals and doubles alike.
pub fn arithmetic<O: Operands>(function: Function, operands: &O) -> Result<O::Column> {
    match operands.ty(0) {
        Type::Double => of_doubles(function, operands),
        Type::Decimal { scale, .. } => of_decimals(function, *scale, operands),
        Type::Numeric => super::wide::call(function, operands),
        ty if ty.is_integer() => of_integers(function, operands),
        ty => invalid(format!("internal error: {function:?} is computed on {ty}")),
    }
}

fn divisor<T: Default + PartialEq>(value: T) -> Result<T> {
    if value == T::default() { invalid("division by zero") } else { Ok(value) }
}

/// How many places `round` or `trunc` keeps.
fn places<O: Operands>(operands: &O) -> i64 {
    if operands.count() > 1 { operands.integers(1)(0) } else { 0 }
}

fn of_integers<O: Operands>(function: Function, operands: &O) -> Result<O::Column> {
    let (a, b) = (operands.integers(0), operands.integers(operands.count() - 1));
    macro_rules! checked {
        (|$row:ident| $value:expr) => {
            operands.make_integers(|$row| $value.ok_or_else(|| out_of_range(operands.result())))
        };
    }
    match function {
        Function::Add => checked!(|row| a(row).checked_add(b(row))),
        Function::Subtract => checked!(|row| a(row).checked_sub(b(row))),
        Function::Multiply => checked!(|row| a(row).checked_mul(b(row))),
        Function::Divide => checked!(|row| a(row).checked_div(divisor(b(row))?)),
        Function::Modulo => checked!(|row| Some(a(row).wrapping_rem(divisor(b(row))?))),
        Function::Negate => checked!(|row| a(row).checked_neg()),
        Function::Abs => checked!(|row| a(row).checked_abs()),
        Function::Sign => checked!(|row| Some(a(row).signum())),
        _ => {
            let round = rounder(function, 0, places(operands));
            checked!(|row| round(a(row).into()).and_then(|units| units.try_into().ok()))
        }
    }
}

fn of_decimals<O: Operands>(function: Function, scale: u8, operands: &O) -> Result<O::Column> {
    let (a, b) = (operands.decimals(0), || operands.decimals(1));
    macro_rules! checked {
        (|$row:ident $(, $b:ident)?| $value:expr) => {{
            $(let $b = b();)?
            operands.make_decimals(|$row| $value.ok_or_else(|| out_of_range(operands.result())))
        }};
    }
    match function {
        Function::Add => checked!(|row, b| a(row).checked_add(b(row)).and_then(fitting)),
        Function::Subtract => checked!(|row, b| a(row).checked_sub(b(row)).and_then(fitting)),
        Function::Multiply => checked!(|row, b| decimal::multiply(a(row), b(row))),
        Function::Divide => {
            let shift = (operands.result().scale() + operands.ty(1).scale()).checked_sub(scale);
            let shift = shift
                .ok_or_else(|| ValueError("internal error: a quotient has fewer places than its dividend".into()))?;
            checked!(|row, b| decimal::divide_shifted(a(row), shift, divisor(b(row))?))
        }
        Function::Modulo => checked!(|row, b| Some(a(row) % divisor(b(row))?)),
        Function::Negate => checked!(|row| Some(-a(row))),
        Function::Abs => checked!(|row| Some(a(row).abs())),
        Function::Sign => checked!(|row| Some(a(row).signum() * ten_to(operands.result().scale()))),
        _ => {
            let round = rounder(function, scale, places(operands));
            checked!(|row| round(a(row)))
        }
    }
}

/// Rounds units of `scale` to units of the scale `max(places, 0)`.
fn rounder(function: Function, scale: u8, places: i64) -> impl Fn(i128) -> Option<i128> {
    let power = |power: i64| 10i128.checked_pow(power.max(0).try_into().ok()?);
    let dropped = power(i64::from(scale) - places);
    let added = power((places - i64::from(scale)).max(-places));
    move |units| {
        let Some(dropped) = dropped else { return Some(0) };
        let kept = match function {
            Function::Round => divide_rounding(units, dropped),
            Function::Floor => units.div_euclid(dropped),
            Function::Ceil => -(-units).div_euclid(dropped),
            _ => units / dropped,
        };
        decimal::multiply(kept, added?)
    }
}

fn of_doubles<O: Operands>(function: Function, operands: &O) -> Result<O::Column> {
    let a = operands.doubles(0);
    let unary = |value: fn(f64) -> Result<f64>| operands.make_doubles(|row| value(a(row)));
    let binary = |value: fn(f64, f64) -> Result<f64>| {
        let b = operands.doubles(1);
        operands.make_doubles(|row| value(a(row), b(row)))
    };
    match function {
        Function::Add => binary(|a, b| in_range(a + b, [a, b], true)),
        Function::Subtract => binary(|a, b| in_range(a - b, [a, b], true)),
        Function::Multiply => binary(|a, b| in_range(a * b, [a, b], a == 0.0 || b == 0.0)),
        Function::Divide => binary(|a, b| if a.is_nan() { Ok(a) } else { in_range(a / divisor(b)?, [a, b], a == 0.0) }),
        Function::Modulo => binary(|a, b| Ok(a % divisor(b)?)),
        Function::Negate => unary(|a| Ok(-a)),
        Function::Abs => unary(|a| Ok(a.abs())),
        Function::Sign => unary(|a| Ok(f64::from(i8::from(a > 0.0) - i8::from(a < 0.0)))),
        // To round a double to other places than 0, the compiler makes it a decimal.
        Function::Round => unary(|a| Ok(a.round_ties_even())),
        Function::Trunc => unary(|a| Ok(a.trunc())),
        Function::Floor => unary(|a| Ok(a.floor())),
        _ => unary(|a| Ok(a.ceil())),
    }
}

/// Finite operands must not overflow, or underflow to zero.
#[inline]
pub fn in_range(result: f64, operands: [f64; 2], may_be_zero: bool) -> Result<f64> {
    let is_lost = result.is_infinite() || (result == 0.0 && !may_be_zero);
    if is_lost && operands.into_iter().all(f64::is_finite) { Err(out_of_range(&Type::Double)) } else { Ok(result) }
}

pub fn power(base: f64, exponent: f64) -> Result<f64> {
    if base == 0.0 && exponent < 0.0 {
        return invalid("zero raised to a negative power is undefined");
    }
    if base < 0.0 && exponent.floor() < exponent {
        return invalid("a negative number raised to a non-integer power yields a complex result");
    }
    in_range(base.powf(exponent), [base, exponent], base == 0.0)
}

pub fn with_logarithm(value: f64) -> Result<f64> {
    match value {
        0.0 => invalid("cannot take logarithm of zero"),
        ..0.0 => invalid("cannot take logarithm of a negative number"),
        _ => Ok(value),
    }
}
