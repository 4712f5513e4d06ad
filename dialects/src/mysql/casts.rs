//! MySQL's and MariaDB's casts clamp and warn instead of failing, so values are checked first.

use super::dates;
use crate::dialect::call::Call;
use crate::dialect::operand::{Spelled, refuse};
use crate::dialect::standard;
use crate::sql::{Expr, sql};
use crate::{Arg, Type};

/// CAST has names of its own for the types.
pub(super) fn cast_type(ty: &Type) -> String {
    match ty {
        Type::Boolean | Type::SmallInt | Type::Int | Type::BigInt => "signed".to_owned(),
        Type::Decimal { precision, scale } => format!("decimal({precision},{})", scale.min(&30)),
        Type::Numeric => "decimal(65,30)".to_owned(),
        Type::Real | Type::Double => "double".to_owned(),
        Type::Time => "time(6)".to_owned(),
        Type::Timestamp(digits) | Type::TimestampTz(digits) => format!("datetime({digits})"),
        Type::Date | Type::Binary => ty.to_string(),
        _ => "char".to_owned(),
    }
}

pub(super) fn typed(value: Expr, ty: &Type) -> Expr {
    value.typed(&cast_type(ty))
}

/// The value in a form as wide as its type. A recursive query takes its columns' widths from its first SELECT, and
/// cuts later values to them.
pub(super) fn widest(value: &Arg) -> Option<Expr> {
    /// Longer text would soon fill the 64 kB that a row may have.
    const LONGEST_IN_ROW: u32 = 255;
    let sql = value.bare().without_collation();
    // Casting the value itself to so long a type would fail for passing `max_allowed_packet`.
    let unbounded =
        |name: &str| sql!("coalesce($1, $2)", sql.clone().cast(name), sql!("NULL").cast(&format!("{name}(16777216)")));
    Some(match &value.ty {
        Type::Numeric | Type::Decimal { scale: 31.., .. } => return None,
        ty if ty.is_integer() => sql.cast("decimal(19)").cast("signed"),
        Type::Real => sql.cast("float"),
        Type::Varchar(length @ ..=LONGEST_IN_ROW) | Type::Char(length @ ..=LONGEST_IN_ROW) => {
            sql.cast(&format!("char({length})"))
        }
        Type::Uuid => sql.cast("char(36)"),
        Type::Binary => unbounded("binary"),
        ty if ty.is_textual() => unbounded("char"),
        ty => sql.cast(&cast_type(ty)),
    })
}

pub(super) fn cast(c: &Call<'_>) -> Spelled {
    use Type::*;
    let (value, from, to) = (c.args[0].sql.clone(), c.ty(), c.result);
    match (from, to) {
        _ if from == to => Ok(value),
        _ if to.is_text() => Ok(standard::cut(to_text(c)?, from, to)),
        (Boolean, SmallInt | Int | BigInt) => Ok(value),
        (SmallInt | Int | BigInt, Boolean) => c.spell("$1 <> 0"),
        (SmallInt | Int | BigInt | Decimal { .. }, Numeric) => Ok(value),
        (SmallInt | Int | BigInt | Decimal { .. } | Numeric, _) if to.digits().is_some() => Ok(exact(c, value, from)),
        (_, Double) if from.is_number() => Ok(value.cast("double")),
        (SmallInt | Int | BigInt | Decimal { .. }, Real) => Ok(value.cast("float")),
        (Double, Real) => {
            let outside = c.spell("abs($1) > 3.4028235e38 OR (CAST($1 AS float) = 0 AND $1 <> 0)")?;
            Ok(c.unless(outside, &c.out_of_range(), value.cast("float")))
        }
        (Real | Double, SmallInt | Int | BigInt) => {
            let (low, _) = to.integer_range().unwrap_or_default();
            let outside = sql!("round($1) < $2 OR round($1) >= $3", value, low, Expr::word(low.unsigned_abs()));
            Ok(c.unless(outside, &c.out_of_range(), sql!("CAST(round($1) AS signed)", value)))
        }
        (Double, Decimal { .. }) => {
            // PostgreSQL rounds a float's first 15 digits.
            let digits = sql!("round(CAST($1 AS decimal(65,30)), 14 - floor(log10(abs($1) + ($1 = 0))))", value);
            Ok(c.unless(sql!("abs($1) >= 1e35", value), &c.out_of_range(), exact(c, digits, &Numeric)))
        }
        (Text | Varchar(_) | Char(_), SmallInt | Int | BigInt) => Ok(text_to_integer(c)),
        (Text | Varchar(_) | Char(_), Decimal { precision, scale }) if precision - scale < 35 && *scale < 30 => {
            Ok(text_to_decimal(c))
        }
        (Date, Timestamp(_) | TimestampTz(_)) => Ok(value.cast("datetime")),
        (Timestamp(_) | TimestampTz(_), Date) => c.spell("date($1)"),
        (Timestamp(_) | TimestampTz(_), Time) => Ok(value.cast("time(6)")),
        (Timestamp(have) | TimestampTz(have), Timestamp(keep) | TimestampTz(keep)) if have <= keep => Ok(value),
        (Timestamp(_) | TimestampTz(_), Timestamp(keep) | TimestampTz(keep)) => {
            // As in PostgreSQL, a tie goes away from the year 2000.
            let step = 10i64.pow(u32::from(6 - keep));
            let shift = sql!(
                "(microsecond($1) + $3 - ($1 < DATE '2000-01-01')) DIV $2 * $2 - microsecond($1)",
                value,
                step,
                step / 2
            );
            Ok(c.null_fails(sql!("date_add($1, INTERVAL $2 MICROSECOND)", value, shift), dates::OUT_OF_RANGE))
        }
        _ if from.is_text() => refuse(format!("{} only warns of text that it cannot cast", c.dialect.title)),
        _ => c.unknown(),
    }
}

/// Between integers and decimals.
fn exact(c: &Call<'_>, value: Expr, from: &Type) -> Expr {
    let to = c.result;
    let drops_places = *from == Type::Numeric || from.scale() > to.scale();
    let rounded = if drops_places { sql!("round($1, $2)", value, i64::from(to.scale())) } else { value.clone() };
    let converted = match (from.is_integer(), to.is_integer()) {
        (true, true) => value,
        (true, false) if from.fits_in(to) => typed(value, to),
        (false, false) if from.fits_in(to) => rounded.clone(),
        (false, true) => rounded.clone().cast("signed"),
        _ => value.cast(&cast_type(to)),
    };
    if from.fits_in(to) { converted } else { c.unless(standard::outside(rounded, to), &c.out_of_range(), converted) }
}

fn text_to_integer(c: &Call<'_>) -> Expr {
    let text = &c.args[0];
    let pattern = c.dialect.rules.text("\\A[ \\t-\\r]*[+-]?0*[0-9]{1,19}[ \\t-\\r]*\\z");
    // Without `concat`, MySQL clamps the match to 64 bits.
    let number = sql!("CAST(concat(regexp_substr($1, '[+-]?[0-9]+')) AS decimal(20))", text);
    let valid = sql!(
        "CASE WHEN $1 REGEXP $2 THEN $3 END",
        text,
        pattern,
        standard::outside(number.clone(), c.result).negated()
    );
    c.unless_text_is(valid, number.cast("signed"))
}

fn text_to_decimal(c: &Call<'_>) -> Expr {
    const NUMBER: &str = "[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]{1,2})?";
    let (text, pattern) = (&c.args[0], |pattern: &str| c.dialect.rules.text(pattern));
    let digits = sql!("concat(regexp_substr($1, $2))", text, pattern(NUMBER));
    let number = sql!("round(CAST($1 AS decimal(65,30)), $2)", digits, i64::from(c.result.scale()));
    let is_number = sql!("$1 REGEXP $2", text, pattern(&format!("\\A[ \\t-\\r]*{NUMBER}[ \\t-\\r]*\\z")));
    // A cast that overflows would fail an INSERT, even that of `try_cast`.
    let fits = sql!(
        "CASE WHEN abs($1 + 0e0) < 1e35 THEN $2 END",
        digits,
        standard::outside(number.clone(), c.result).negated()
    );
    c.unless_text_is(sql!("CASE WHEN $1 THEN $2 END", is_number, fits), number.cast(&cast_type(c.result)))
}

fn to_text(c: &Call<'_>) -> Spelled {
    let without_zeros = |format: &str| format!("trim(TRAILING '.' FROM trim(TRAILING '0' FROM {format}))");
    let timestamp = without_zeros("date_format($1, '%Y-%m-%d %H:%i:%s.%f')");
    match c.ty() {
        ty if ty.is_textual() || *ty == Type::Uuid => c.spell("$1"),
        // A `tinyint(1)` may hold other numbers, which must not be lost.
        Type::Boolean => c.spell("CASE WHEN $1 = 1 THEN 'true' WHEN $1 = 0 THEN 'false' ELSE CAST($1 AS char) END"),
        Type::SmallInt | Type::Int | Type::BigInt | Type::Date => c.spell("CAST($1 AS char)"),
        Type::Decimal { scale: scale @ ..=27, .. } => {
            Ok(c.args[0].bare().cast(&format!("decimal(65,{scale})")).cast("char"))
        }
        Type::Time => c.spell(&without_zeros("time_format($1, '%H:%i:%s.%f')")),
        Type::Timestamp(_) => c.spell(&timestamp),
        Type::TimestampTz(_) => c.spell(&format!("concat({timestamp}, '+00')")),
        Type::Binary => c.spell("concat('\\\\x', lower(hex($1)))"),
        _ => refuse(format!("{} writes numbers of type {} with other digits", c.dialect.title, c.ty())),
    }
}
