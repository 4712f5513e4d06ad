//! SQLite's own casts never fail, so each one that should is checked first.

use super::{dates, numbers};
use crate::dialect::call::Call;
use crate::dialect::operand::{Spelled, refuse};
use crate::dialect::standard;
use crate::sql::{Expr, sql};
use crate::{Function, Type};

pub(super) fn cast(c: &Call<'_>) -> Spelled {
    use Type::*;
    let (from, to) = (c.ty(), c.result);
    match (from, to) {
        _ if from == to => c.spell("$1"),
        _ if to.is_text() => Ok(standard::cut(to_text(c)?, from, to)),
        _ if from.digits().is_some() && to.digits().is_some() => exact(c),
        (Boolean, SmallInt | Int | BigInt) | (Real, Double) => c.spell("$1"),
        (SmallInt | Int | BigInt, Boolean) => c.spell("$1 <> 0"),
        (SmallInt | Int | BigInt, Numeric) => c.spell("$1"),
        (SmallInt | Int | BigInt | Numeric, Double) => c.spell("CAST($1 AS real)"),
        (Decimal { .. }, Numeric) => Ok(numbers::stored(c.args[0].sql.clone(), from)),
        (Decimal { scale: scale @ ..=22, .. }, Double) => Ok(numbers::unscaled(c.args[0].sql.clone(), *scale)),
        (Real | Double, SmallInt | Int | BigInt) => {
            let (low, high) = to.integer_range().unwrap_or_default();
            let bounds = [low as f64 - 0.5, high as f64 + 0.5].map(|bound| Expr::word(format!("{bound:.1}")));
            let outside = sql!("$1 < $2 OR $1 >= $3", c.args[0], bounds[0], bounds[1]);
            Ok(c.unless(outside, &c.out_of_range(), numbers::nearest_even(&c.args[0].sql)))
        }
        (Double | Numeric, _) if to.digits().is_some() => float_to_exact(c),
        (Text | Varchar(_) | Char(_), SmallInt | Int | BigInt) => Ok(text_to_integer(c)),
        (Date, Timestamp(_) | TimestampTz(_)) => c.spell("$1 || ' 00:00:00'"),
        (Timestamp(_) | TimestampTz(_), Date) => c.spell("substr($1, 1, 10)"),
        (Timestamp(_) | TimestampTz(_), Time) => c.spell("substr($1, 12)"),
        (Timestamp(have) | TimestampTz(have), Timestamp(keep) | TimestampTz(keep)) => {
            if have <= keep {
                c.spell("$1")
            } else {
                dates::rounded(c, *keep)
            }
        }
        _ if from.is_text() => refuse("SQLite does not check text that it casts"),
        _ => c.unknown(),
    }
}

/// Between integers and decimals.
fn exact(c: &Call<'_>) -> Spelled {
    let (value, from, to) = (&c.args[0].sql, c.ty(), c.result);
    let (units, kept_places) = match from.scale().checked_sub(to.scale()) {
        Some(dropped @ 1..) => (numbers::rounded_down_by(value, numbers::power_of_ten(dropped)?), to.scale()),
        _ => (value.clone(), from.scale()),
    };
    let rescaled =
        if kept_places < to.scale() { numbers::scaled_up(c, to.scale() - kept_places)? } else { units.clone() };
    let most_digits = to.digits().map_or(0, |(precision, scale)| precision - scale + kept_places);
    let range =
        to.integer_range().or_else(|| numbers::power_of_ten(most_digits).ok().map(|limit| (1 - limit, limit - 1)));
    Ok(match range {
        Some((low, high)) if !from.fits_in(to) && high < i64::MAX => {
            c.unless(sql!("$1 NOT BETWEEN $2 AND $3", units, low, high), &c.out_of_range(), rescaled)
        }
        _ => rescaled,
    })
}

/// PostgreSQL rounds a float's first 15 digits. A cast to text gives 17 in later versions of SQLite.
fn float_to_exact(c: &Call<'_>) -> Spelled {
    let (precision, scale) = c.result.digits().unwrap_or_default();
    let wider_than_a_float = precision > 15;
    if scale > 6 || (wider_than_a_float && c.function == Function::TryCast) {
        return refuse(format!("SQLite holds this number as a float, with too few digits for {}", c.result));
    }
    let units = sql!("round(CAST(printf('%.14e', $1 * $2) AS real))", c.args[0], numbers::power_of_ten(scale)?);
    let limit = numbers::power_of_ten(precision.min(15))? - 1;
    let (low, high) = c.result.integer_range().filter(|_| !wider_than_a_float).unwrap_or((-limit, limit));
    let outside = sql!("abs($4) > 1e16 OR $1 NOT BETWEEN $2 AND $3", units, low, high, c.args[0]);
    let advice = if wider_than_a_float { " as SQLite computes it; try --pushdown off" } else { "" };
    Ok(c.unless(outside, &format!("{}{advice}", c.out_of_range()), c.unless_null(units.cast("integer"))))
}

fn text_to_integer(c: &Call<'_>) -> Expr {
    let text = sql!("trim($1, char(32, 9, 10, 11, 12, 13))", c.args[0]);
    let (low, high) = c.result.integer_range().unwrap_or_default();
    // Adding 0 gives a float for digits that are past 64 bits.
    let in_range = if *c.result == Type::BigInt {
        sql!("typeof($1 + 0) = 'integer'", text)
    } else {
        sql!("$1 + 0 BETWEEN $2 AND $3", text, low, high)
    };
    let valid = sql!("$1 GLOB '[-+0-9]*' AND $1 GLOB '*[0-9]' AND $1 NOT GLOB '?*[^0-9]*' AND $2", text, in_range);
    c.unless_text_is(valid, text.cast("integer"))
}

fn to_text(c: &Call<'_>) -> Spelled {
    match c.ty() {
        ty if ty.is_textual() => c.spell("$1"),
        // A date or uuid column has numeric affinity, which would convert digits that it is compared with.
        Type::Date | Type::Uuid => c.spell("CAST($1 AS text)"),
        Type::Boolean => c.spell("CASE WHEN $1 THEN 'true' WHEN NOT $1 THEN 'false' END"),
        Type::SmallInt | Type::Int | Type::BigInt | Type::Decimal { scale: 0, .. } => c.spell("CAST($1 AS text)"),
        Type::Decimal { scale, .. } => Ok(sql!(
            "CASE WHEN $1 < 0 THEN '-' ELSE '' END || abs($1 / $2) || '.' || substr($2 + abs($1 % $2), 2)",
            c.args[0],
            numbers::power_of_ten(*scale)?
        )),
        Type::Time | Type::Timestamp(_) => c.spell("CASE WHEN instr($1, '.') THEN rtrim($1, '0') ELSE $1 END"),
        Type::TimestampTz(_) => c.spell("CASE WHEN instr($1, '.') THEN rtrim($1, '0') ELSE $1 END || '+00'"),
        Type::Binary => c.spell("CASE WHEN $1 IS NOT NULL THEN '\\x' || lower(hex($1)) END"),
        _ => refuse("SQLite writes floating-point numbers with other digits"),
    }
}
