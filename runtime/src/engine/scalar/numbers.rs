//! Arithmetic. Nothing wraps, and nothing turns infinite or NULL instead of failing.

use arrow::array::ArrayRef;
use arrow::datatypes::{Decimal128Type, Float64Type, Int64Type};
use downdraft_dialects::{Function, Type};

use super::exact::{self, Numeric, divide_rounding, fitting, ten_to};
use super::operands::Operands;
use super::{invalid, out_of_range};
use crate::engine::internal;
use crate::error::Result;

pub fn call(function: Function, operands: &Operands) -> Result<ArrayRef> {
    match operands.ty(0) {
        Type::Double => of_doubles(function, operands),
        Type::Decimal { scale, .. } => of_decimals(function, *scale, operands),
        ty if ty.is_integer() => of_integers(function, operands),
        ty => Err(internal(format!("{function:?} is computed on {ty}"))),
    }
}

fn divisor<T: Default + PartialEq>(value: T) -> Result<T> {
    if value == T::default() { invalid("division by zero") } else { Ok(value) }
}

/// How many places `round` or `trunc` keeps.
fn places(operands: &Operands) -> i64 {
    if operands.values.len() > 1 { operands.integers(1)(0) } else { 0 }
}

fn of_integers(function: Function, operands: &Operands) -> Result<ArrayRef> {
    let (a, b) = (operands.integers(0), operands.integers(operands.values.len() - 1));
    macro_rules! checked {
        (|$row:ident| $value:expr) => {
            operands.make::<Int64Type>(|$row| $value.ok_or_else(|| out_of_range(operands.result)))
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

fn of_decimals(function: Function, scale: u8, operands: &Operands) -> Result<ArrayRef> {
    let scale_of = |ty: &Type| ty.digits().map_or(0, |(_, scale)| scale);
    let (a, b) = (operands.natives::<Decimal128Type>(0), || operands.natives::<Decimal128Type>(1));
    macro_rules! checked {
        (|$row:ident $(, $b:ident)?| $value:expr) => {{
            $(let $b = b();)?
            operands.make::<Decimal128Type>(|$row| $value.ok_or_else(|| out_of_range(operands.result)))
        }};
    }
    match function {
        Function::Add => checked!(|row, b| a(row).checked_add(b(row)).and_then(fitting)),
        Function::Subtract => checked!(|row, b| a(row).checked_sub(b(row)).and_then(fitting)),
        Function::Multiply => checked!(|row, b| exact::multiply(a(row), b(row))),
        Function::Divide => {
            let shift = (scale_of(operands.result) + scale_of(operands.ty(1))).checked_sub(scale);
            let shift = shift.ok_or_else(|| internal("a quotient has fewer places than its dividend"))?;
            checked!(|row, b| exact::divide_shifted(a(row), shift, divisor(b(row))?))
        }
        Function::Modulo => checked!(|row, b| Some(a(row) % divisor(b(row))?)),
        Function::Negate => checked!(|row| Some(-a(row))),
        Function::Abs => checked!(|row| Some(a(row).abs())),
        Function::Sign => checked!(|row| Some(a(row).signum() * ten_to(scale_of(operands.result)))),
        _ => {
            let round = rounder(function, scale, places(operands));
            checked!(|row| round(a(row)))
        }
    }
}

/// From the units of one scale to those of `max(places, 0)`.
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
        exact::multiply(kept, added?)
    }
}

fn of_doubles(function: Function, operands: &Operands) -> Result<ArrayRef> {
    let a = operands.natives::<Float64Type>(0);
    let unary = |value: fn(f64) -> Result<f64>| operands.make::<Float64Type>(|row| value(a(row)));
    let binary = |value: fn(f64, f64) -> Result<f64>| {
        let b = operands.natives::<Float64Type>(1);
        operands.make::<Float64Type>(|row| value(a(row), b(row)))
    };
    match function {
        Function::Add => binary(|a, b| in_range(a + b, [a, b], true)),
        Function::Subtract => binary(|a, b| in_range(a - b, [a, b], true)),
        Function::Multiply => binary(|a, b| in_range(a * b, [a, b], a == 0.0 || b == 0.0)),
        Function::Divide => binary(|a, b| if a.is_nan() { Ok(a) } else { in_range(a / divisor(b)?, [a, b], a == 0.0) }),
        Function::Modulo => binary(|a, b| Ok(a % divisor(b)?)),
        Function::Power => binary(power),
        Function::Negate => unary(|a| Ok(-a)),
        Function::Abs => unary(|a| Ok(a.abs())),
        Function::Sign => unary(|a| Ok(f64::from(i8::from(a > 0.0) - i8::from(a < 0.0)))),
        Function::Round | Function::Trunc if places(operands) != 0 => {
            let places = places(operands);
            operands.make::<Float64Type>(|row| Ok(round_double(function, a(row), places)))
        }
        Function::Round => unary(|a| Ok(a.round_ties_even())),
        Function::Trunc => unary(|a| Ok(a.trunc())),
        Function::Floor => unary(|a| Ok(a.floor())),
        Function::Ceil => unary(|a| Ok(a.ceil())),
        Function::Sqrt => {
            unary(|a| if a < 0.0 { invalid("cannot take square root of a negative number") } else { Ok(a.sqrt()) })
        }
        Function::Exp => unary(|a| in_range(a.exp(), [a, a], false)),
        Function::Ln => unary(|a| Ok(with_logarithm(a)?.ln())),
        _ => unary(|a| Ok(with_logarithm(a)?.log10())),
    }
}

/// Finite operands must not overflow, or underflow to zero.
fn in_range(result: f64, operands: [f64; 2], may_be_zero: bool) -> Result<f64> {
    let is_lost = result.is_infinite() || (result == 0.0 && !may_be_zero);
    if is_lost && operands.into_iter().all(f64::is_finite) { Err(out_of_range(&Type::Double)) } else { Ok(result) }
}

fn power(base: f64, exponent: f64) -> Result<f64> {
    if base == 0.0 && exponent < 0.0 {
        return invalid("zero raised to a negative power is undefined");
    }
    if base < 0.0 && exponent.floor() < exponent {
        return invalid("a negative number raised to a non-integer power yields a complex result");
    }
    in_range(base.powf(exponent), [base, exponent], base == 0.0)
}

fn with_logarithm(value: f64) -> Result<f64> {
    match value {
        0.0 => invalid("cannot take logarithm of zero"),
        ..0.0 => invalid("cannot take logarithm of a negative number"),
        _ => Ok(value),
    }
}

/// By way of an exact number, so that 2.675 rounds as it is written.
fn round_double(function: Function, value: f64, places: i64) -> f64 {
    let Numeric::Finite { negative, digits, point, .. } = Numeric::of_float(value, f64::DIGITS as usize) else {
        return value;
    };
    let kept = (i64::from(point) + places).min(digits.len() as i64);
    let Ok(kept) = usize::try_from(kept) else { return 0.0 };
    let units = digits[..kept].iter().fold(0, |units, digit| units * 10 + i64::from(digit - b'0'));
    let units = units + i64::from(function == Function::Round && digits.get(kept).is_some_and(|digit| *digit >= b'5'));
    format!("{}e{}", if negative { -units } else { units }, point - kept as i32).parse().unwrap_or(value)
}
