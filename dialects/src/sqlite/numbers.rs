//! SQLite's integers overflow into floats, its decimals are floats, and dividing by zero gives NULL.

use super::UTF8;
use crate::dialect::call::Call;
use crate::dialect::operand::{Spelled, refuse};
use crate::dialect::rules::Rules;
use crate::dialect::standard;
use crate::sql::{Expr, Node, Wrapper, sql};
use crate::{Arg, Decimal, Function, MAX_PRECISION, Type, Value};

/// The digits that a float is sure to hold.
pub(super) const STORED_DIGITS: u8 = 15;
const LARGEST: u128 = i64::MAX as u128;

pub(super) const NO_SCALE: &str = "SQLite computes decimals as scaled integers, and this number has no declared scale";
const TOO_WIDE: &str = "a decimal has more digits than SQLite computes with; try --pushdown off";

pub(super) fn power_of_ten(exponent: u8) -> Result<i64, crate::Unsupported> {
    10i64
        .checked_pow(exponent.into())
        .map_or_else(|| refuse("SQLite computes decimals in 64 bits, which hold 18 places"), Ok)
}

fn float_power(exponent: i32) -> Expr {
    Expr::word(if (0..=6).contains(&exponent) {
        format!("{:?}", 10f64.powi(exponent))
    } else {
        format!("1e{exponent}")
    })
}

/// Before 3.43 SQLite may misread the last bit of a literal with many digits or a large exponent.
pub(super) fn float_literal(value: f64) -> Spelled {
    let text = format!("{value:?}");
    match value {
        f64::INFINITY => Ok(sql!("9e999")),
        f64::NEG_INFINITY => Ok(sql!("-9e999")),
        _ if value.is_nan() => refuse("SQLite has no NaN"),
        _ if value != 0.0 && !(1e-22..=1e22).contains(&value.abs()) => {
            refuse(format!("SQLite may not read {text} exactly"))
        }
        _ => Ok(Expr::word(text)),
    }
}

pub(super) fn numeric_literal(text: &str) -> Spelled {
    match Decimal::parse(text) {
        Some(number) if number.precision() <= STORED_DIGITS => Ok(Expr::word(number)),
        _ => refuse(format!("SQLite stores {STORED_DIGITS} digits of a number, which do not hold {text}")),
    }
}

/// A stored decimal as a scaled integer: 1.25 at scale 2 is 125.
pub(super) fn scaled(column: Expr, precision: u8, scale: u8) -> Expr {
    let unit = float_power(scale.into());
    let units = sql!("CAST(round($1 * $2) AS integer)", column, unit);
    let full = if precision <= STORED_DIGITS {
        units
    } else {
        let too_wide = UTF8.fail(UTF8.text(TOO_WIDE), &Type::BigInt);
        let below = |digits: i32| sql!("abs($1) < $2", column, float_power(digits - i32::from(scale)));
        let mut branches = vec![(below(STORED_DIGITS.into()), units)];
        match power_of_ten(scale) {
            Ok(1) => branches.insert(0, (sql!("typeof($1) = 'integer'", column), column.clone())),
            // Scaling a larger float would bring out the noise after its last digit, so its parts are scaled apart.
            Ok(factor) if (5..STORED_DIGITS).contains(&scale) => {
                let whole = column.clone().cast("integer");
                let fraction = sql!("round($1 - $2, 15 - length(abs($2)))", column, whole);
                branches.push((below(18), sql!("$1 * $3 + CAST(round($2 * $3) AS integer)", whole, fraction, factor)));
            }
            _ => {}
        }
        branches.push((sql!("$1 IS NOT NULL", column), too_wide));
        Expr::case(branches, None)
    };
    column.wrapped(Wrapper::Decoding, full)
}

/// The regular value that [`scaled`] reads as these units. `None` if several may be, since their last digits are noise.
pub(super) fn as_stored(units: Expr, precision: u8, scale: u8) -> Option<Expr> {
    match scale {
        0 => Some(units),
        _ => (precision <= STORED_DIGITS || scale < 5).then(|| unscaled(units, scale)),
    }
}

/// A predicate for stored decimals that [`scaled`] would misread: non-numbers, and those with too many places or
/// digits.
pub(super) fn is_irregular(column: &Expr, precision: u8, scale: u8) -> Expr {
    let limit = float_power(i32::from(STORED_DIGITS) - i32::from(scale));
    let has_more_places = match scale {
        0 => sql!("$1 <> CAST($1 AS integer)", column),
        _ => sql!("$1 <> round($1 * $2) / $2", column, float_power(scale.into())),
    };
    match precision {
        ..=STORED_DIGITS => sql!("$2 OR $1 NOT BETWEEN -$3 AND $3", column, has_more_places, limit),
        _ => sql!("$1 >= '' OR ($2 AND $1 BETWEEN -$3 AND $3)", column, has_more_places, limit),
    }
}

/// Any number as a count of a decimal's smallest unit. It rounds the first 15 digits, so that 1.005 is 1.01.
pub(super) fn rounded_units(number: &Expr, scale: u8) -> Expr {
    sql!(
        "CASE WHEN abs($1) < $2 THEN CAST(round(CAST(printf('%.14e', $1 * $3) AS real)) AS integer) ELSE $4 END",
        number,
        float_power(i32::from(STORED_DIGITS) - i32::from(scale)),
        float_power(scale.into()),
        scaled(number.clone(), MAX_PRECISION, scale)
    )
}

pub(super) fn unscaled(units: Expr, scale: u8) -> Expr {
    match units.node() {
        Node::Word(word) if word == "NULL" => units,
        _ => sql!("$1 / $2", units, float_power(scale.into())),
    }
}

pub(super) fn stored(value: Expr, ty: &Type) -> Expr {
    match *ty {
        Type::Decimal { scale: 0, .. } => value,
        Type::Decimal { precision: ..=STORED_DIGITS, scale } if value.wears(Wrapper::Decoding) => {
            sql!("round($1, $2)", value.without(Wrapper::Decoding), i64::from(scale))
        }
        Type::Decimal { precision: ..=STORED_DIGITS, scale } => unscaled(value, scale),
        Type::Decimal { .. } if value.wears(Wrapper::Decoding) => value.without(Wrapper::Decoding),
        Type::Decimal { scale, .. } => {
            let failure = UTF8.fail(UTF8.text("a decimal has more than the 15 digits that SQLite stores"), ty);
            sql!(
                "CASE WHEN length(trim($1, '-0')) > 15 THEN $2 ELSE $3 END",
                value,
                failure,
                unscaled(value.clone(), scale)
            )
        }
        _ => value,
    }
}

/// A decimal too long for a float is returned as text, such as `1234567890123456e-2`.
pub(super) fn output(value: Expr, ty: &Type) -> Expr {
    match *ty {
        _ if value.wears(Wrapper::Decoding) => value.without(Wrapper::Decoding),
        Type::Decimal { precision: 16.., scale: scale @ 1.. } => {
            let exact = sql!(format!("$1 || 'e-{scale}'"), value);
            sql!(
                "CASE WHEN $1 BETWEEN -1e15 AND 1e15 THEN $2 ELSE $3 END",
                value,
                unscaled(value.clone(), scale),
                exact
            )
        }
        _ => stored(value, ty),
    }
}

/// An upper bound on the absolute value of an integer or scaled decimal.
fn bound(arg: &Arg) -> u128 {
    match (&arg.literal, arg.sql.node(), arg.ty.integer_range()) {
        (Some(Value::Integer(value)), ..) => value.unsigned_abs().into(),
        (Some(Value::Decimal(value)), ..) => value.units.unsigned_abs().min(LARGEST + 1),
        (_, Node::Wrapped { wrapper: Wrapper::Bound(bound), .. }, _) => (*bound).into(),
        (_, _, Some((low, _))) => low.unsigned_abs().into(),
        _ => 10u128.pow(arg.ty.digits().map_or(19, |(precision, _)| precision.into())).min(LARGEST + 1),
    }
}

/// An overflow gives a float, which stays one in sums and products, so only the outermost check is needed.
fn unchecked(arg: &Arg) -> Expr {
    arg.sql.clone().without(Wrapper::OverflowCheck)
}

fn checked(c: &Call<'_>, value: Expr, bound: u128) -> Expr {
    let has_unchecked_operand = c.args.iter().any(|arg| arg.sql.wears(Wrapper::OverflowCheck));
    if bound <= LARGEST && !has_unchecked_operand {
        return value.clone().wrapped(Wrapper::Bound(bound as u64), value);
    }
    let message = if c.result.is_integer() { "bigint out of range" } else { TOO_WIDE };
    let full = sql!("CASE typeof($1) WHEN 'real' THEN $2 ELSE $1 END", value, c.fail(message));
    value.wrapped(Wrapper::OverflowCheck, full)
}

/// The first operand times ten to a power.
pub(super) fn scaled_up(c: &Call<'_>, places: u8) -> Spelled {
    let factor = power_of_ten(places)?;
    if factor == 1 {
        return c.spell("$1");
    }
    Ok(checked(
        c,
        sql!("$1 * $2", unchecked(&c.args[0]), factor),
        bound(&c.args[0]) * u128::from(factor.unsigned_abs()),
    ))
}

/// Units divided by a power of ten, half away from zero.
pub(super) fn rounded_down_by(units: &Expr, factor: i64) -> Expr {
    sql!("$1 / $2 + $1 % $2 / $3", units, factor, factor / 2)
}

pub(super) fn call(c: &Call<'_>) -> Spelled {
    use Function::*;
    match c.function {
        _ if *c.ty() == Type::Numeric => refuse(NO_SCALE),
        Sign => {
            let sign = c.spell("CASE WHEN $1 > 0 THEN 1 WHEN $1 < 0 THEN -1 WHEN $1 = 0 THEN 0 END")?;
            Ok(match power_of_ten(c.result.scale())? {
                _ if c.result.is_float() => sign.cast("real"),
                1 => sign,
                unit => sql!("$1 * $2", sign, unit),
            })
        }
        _ if c.ty().is_float() => float(c),
        Add | Subtract | Multiply => {
            power_of_ten(c.result.scale())?;
            let (left, right) = (&c.args[0], &c.args[1]);
            let value = sql!(format!("$1 {} $2", c.function.name()), unchecked(left), unchecked(right));
            Ok(checked(
                c,
                value,
                if c.function == Multiply { bound(left) * bound(right) } else { bound(left) + bound(right) },
            ))
        }
        Negate => Ok(checked(c, sql!("-$1", unchecked(&c.args[0])), bound(&c.args[0]))),
        Divide if !c.result.is_integer() => {
            refuse("SQLite computes decimals in 64 bits, too few for the places of a quotient")
        }
        Divide if bound(&c.args[0]) > LARGEST && c.args[1].integer().is_none_or(|divisor| divisor == -1) => {
            let overflows = sql!("$1 = $3 AND $2 = -1", c.args[0], c.args[1], i64::MIN);
            Ok(c.zero_fails(c.unless(overflows, "bigint out of range", c.spell("$1 / $2")?)))
        }
        Divide => Ok(c.zero_fails(c.spell("$1 / $2")?)),
        Modulo => Ok(c.zero_fails(c.spell("$1 % $2")?)),
        Round | Trunc | Floor | Ceil => rounded(c),
        _ => standard::call(c),
    }
}

fn rounded(c: &Call<'_>) -> Spelled {
    let places = if matches!(c.function, Function::Round | Function::Trunc) { c.places().clamp(-99, 99) } else { 0 };
    let (units, scale) = (&c.args[0].sql, c.ty().scale());
    let Ok(dropped @ 1..) = u8::try_from(i64::from(scale) - places) else {
        return scaled_up(c, c.result.scale().saturating_sub(scale));
    };
    let factor = power_of_ten(dropped)?;
    let kept = match c.function {
        Function::Round => rounded_down_by(units, factor),
        Function::Floor => sql!("$1 / $2 - ($1 % $2 < 0)", units, factor),
        Function::Ceil => sql!("$1 / $2 + ($1 % $2 > 0)", units, factor),
        _ => sql!("$1 / $2", units, factor),
    };
    Ok(match power_of_ten((i64::from(c.result.scale()) - places).unsigned_abs() as u8)? {
        1 => kept,
        zeros => checked(c, sql!("$1 * $2", kept, zeros), bound(&c.args[0]) + u128::from(factor.unsigned_abs())),
    })
}

/// A float rounded to a whole number, with a tie going to the even one.
pub(super) fn nearest_even(value: &Expr) -> Expr {
    let whole = value.clone().cast("integer");
    let step = sql!("abs($1 - $2) > 0.5 OR (abs($1 - $2) = 0.5 AND $2 % 2 <> 0)", value, whole);
    sql!("$2 + CASE WHEN NOT $3 THEN 0 WHEN $1 > 0 THEN 1 ELSE -1 END", value, whole, step)
}

fn float(c: &Call<'_>) -> Spelled {
    use Function::*;
    let finite = |value: Expr| {
        let may_be_infinite = |arg: &&Arg| !matches!(arg.literal, Some(Value::Float(literal)) if literal.is_finite());
        let infinite = c.args.iter().filter(may_be_infinite).map(|arg| sql!("abs($1) = 9e999", arg));
        // SQLite gives NULL where PostgreSQL gives NaN.
        let kept = sql!("coalesce($1, $2)", value, c.fail("SQLite has no NaN; try --pushdown off"));
        let otherwise = Expr::case(vec![(Expr::any(infinite), kept)], Some(c.fail("value out of range: overflow")));
        sql!("coalesce(nullif(nullif($1, 9e999), -9e999), $2)", value, c.unless_null(otherwise))
    };
    // From 2^52 up, every float is whole.
    let whole =
        |value: Expr| sql!("CASE WHEN abs($1) < 4503599627370496 THEN CAST($2 AS real) ELSE $1 END", c.args[0], value);
    match c.function {
        Add | Subtract => Ok(finite(standard::call(c)?)),
        Multiply | Divide => Ok(finite(standard::float_product(c))),
        Negate | Abs => standard::call(c),
        Round if c.places() == 0 => Ok(whole(nearest_even(&c.args[0].sql))),
        Trunc if c.places() == 0 => Ok(whole(c.spell("CAST($1 AS integer)")?)),
        Floor => Ok(whole(c.spell("CAST($1 AS integer) - ($1 < CAST($1 AS integer))")?)),
        Ceil => Ok(whole(c.spell("CAST($1 AS integer) + ($1 > CAST($1 AS integer))")?)),
        _ => {
            refuse(format!("SQLite has no {} of floating-point numbers that gives the same result", c.function.name()))
        }
    }
}
