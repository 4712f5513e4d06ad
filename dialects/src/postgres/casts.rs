use super::{Postgres, computed_type};
use crate::Type;
use crate::dialect::call::Call;
use crate::dialect::operand::Spelled;
use crate::dialect::rules::Rules;
use crate::dialect::standard;
use crate::dialect::standard::integers::widened;
use crate::sql::{Expr, Wrapper, sql};

pub(super) fn can_fail(from: &Type, to: &Type) -> bool {
    match (from, to) {
        _ if from == to || to.is_text() || from.fits_in(to) => false,
        (Type::Boolean, _) => false,
        (_, Type::Boolean) => !from.is_integer(),
        (_, Type::Numeric) => !from.is_number(),
        (_, Type::Real | Type::Double) => from.digits().is_none() && *from != Type::Real,
        (Type::Date | Type::Timestamp(_) | Type::TimestampTz(_), _) => false,
        _ => true,
    }
}

pub(super) fn cast(c: &Call<'_>) -> Expr {
    let (value, from, to) = (c.args[0].sql.clone(), c.ty(), c.result);
    match (from, to) {
        _ if from == to => value,
        _ if to.is_text() => to_text(value, from, to),
        _ if from.is_integer() && to.is_integer() && from.fits_in(to) => widened(value, to),
        (Type::Decimal { .. }, Type::Decimal { .. }) if from.fits_in(to) && from.scale() <= to.scale() => value,
        (Type::Decimal { .. }, Type::Numeric) => sql!("round($1, $2)", value, i64::from(from.scale())),
        (_, Type::Decimal { .. }) if from.is_integer() && from.fits_in(to) => c.args[0].bare().typed("numeric"),
        (_, Type::Double) if from.is_integer() || from.is_decimal() => c.args[0].bare().typed("double precision"),
        (Type::Date, Type::Timestamp(_)) => value.typed("timestamp"),
        (Type::Timestamp(have), Type::Timestamp(keep)) | (Type::TimestampTz(have), Type::TimestampTz(keep))
            if have <= keep =>
        {
            value
        }
        (Type::Boolean, _) if *to != Type::Int => value.cast("int").cast(&Postgres.type_name(to)),
        (_, Type::Boolean) if from.is_integer() => sql!("$1 <> 0", value),
        (_, Type::Json) => value.clone().cast("jsonb").wrapped(Wrapper::Jsonb, value.cast("json").cast("text")),
        (_, Type::Other(_)) => value.cast(&computed_type(to)),
        _ => value.cast(&Postgres.type_name(to)),
    }
}

fn to_text(value: Expr, from: &Type, to: &Type) -> Expr {
    // A computed number may have fewer places than its type shows.
    let value = if from.is_decimal() { sql!("round($1, $2)", value, i64::from(from.scale())) } else { value };
    let text = match to.max_length() {
        Some(most) if from.max_length().is_none_or(|length| length > most) => {
            value.cast(&Postgres.type_name(&Type::Varchar(most)))
        }
        _ if from.is_textual() => value,
        _ => value.cast("text"),
    };
    if matches!(to, Type::Char(_)) && !matches!(from, Type::Char(_)) { sql!("rtrim($1)", text) } else { text }
}

pub(super) fn try_cast(c: &Call<'_>) -> Spelled {
    let (value, from, to) = (&c.args[0].sql, c.ty(), c.result);
    if !can_fail(from, to) {
        return Ok(cast(c));
    }
    let within = |number: Expr| {
        let rounded = if from.is_integer() { number } else { sql!("round($1, $2)", number, i64::from(to.scale())) };
        c.unless(standard::outside(rounded, to), "", cast(c))
    };
    let if_it_matches = |pattern: &str, then: Expr| {
        let pattern = Postgres.text(&format!("^\\s*({pattern})\\s*$"));
        Ok(c.fill("CASE WHEN exact($1) ~* $2 THEN $3 END", &[value.clone(), pattern, then]))
    };
    match to {
        _ if to.digits().is_some() && (from.digits().is_some() || *from == Type::Numeric) => Ok(within(value.clone())),
        _ if !from.is_text() => c.unknown(),
        _ if to.is_integer() => if_it_matches("[+-]?0*[0-9]{1,19}", within(value.clone().cast("numeric"))),
        Type::Decimal { .. } => if_it_matches(
            "[+-]?([0-9]{1,255}[.]?[0-9]{0,255}|[.][0-9]{1,255})(e[+-]?[0-9]{1,3})?",
            within(value.clone().cast("numeric")),
        ),
        Type::Boolean => if_it_matches("t|tr|tru|true|y|ye|yes|on|1|f|fa|fal|fals|false|n|no|of|off|0", cast(c)),
        _ => c.unknown(),
    }
}
