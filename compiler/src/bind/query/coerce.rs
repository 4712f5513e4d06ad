//! Conversions between types.

use downdraft_dialects::functions::Argument;
use downdraft_dialects::{Function, Type, Value};

use crate::ir::Expr;

/// Converts as SQL's CAST does, computing no more than it has to. A literal that does not fit fails when it is run.
pub fn cast(expr: Expr, ty: &Type) -> Expr {
    if expr.ty == *ty {
        return expr;
    }
    if let Some(value) = expr.as_literal().and_then(|value| convert(value, &expr.ty, ty)) {
        return Expr::literal(value, ty.clone());
    }
    let function = if expr.ty.is_like(ty) && fits(&expr.ty, ty) { Function::Relabel } else { Function::Cast };
    Expr::call(function, vec![expr], ty.clone())
}

pub fn can_cast(from: &Type, to: &Type) -> bool {
    let is_point_in_time = |ty: &Type| ty.is_timestamp() || *ty == Type::Date;
    from == to
        || from.is_text()
        || to.is_text()
        || (from.is_number() && to.is_number())
        || (is_point_in_time(from) && is_point_in_time(to))
        || (from.is_timestamp() && *to == Type::Time)
        || (*from == Type::Boolean && to.is_integer())
        || (from.is_integer() && *to == Type::Boolean)
}

/// The type to which both are converted when they are compared or combined.
pub fn common_type(a: &Type, b: &Type) -> Option<Type> {
    use Type::{Date, Timestamp, TimestampTz};
    Some(match (a, b) {
        _ if a == b => a.clone(),
        _ if a.is_text() && b.is_text() => match (a.max_length(), b.max_length()) {
            (Some(a), Some(b)) => Type::Varchar(a.max(b)),
            _ => Type::Text,
        },
        _ if a.is_integer() && b.is_integer() => if fits(a, b) { b } else { a }.clone(),
        _ if a.is_number() && b.is_number() => match (a.digits(), b.digits()) {
            (Some((a_precision, a_scale)), Some((b_precision, b_scale))) => {
                let scale = a_scale.max(b_scale);
                Type::decimal((a_precision - a_scale).max(b_precision - b_scale) + scale, scale)
            }
            _ if a.is_float() || b.is_float() => Type::Double,
            _ => Type::Numeric,
        },
        (Timestamp(a), Timestamp(b)) => Timestamp(*a.max(b)),
        (Timestamp(a) | TimestampTz(a), Timestamp(b) | TimestampTz(b)) => TimestampTz(*a.max(b)),
        (Date, other) | (other, Date) if other.is_timestamp() => other.clone(),
        _ => return None,
    })
}

/// Whether `to` holds every value of `from` unchanged. The two types are alike.
fn fits(from: &Type, to: &Type) -> bool {
    match (from, to) {
        (Type::Timestamp(from), Type::Timestamp(to)) | (Type::TimestampTz(from), Type::TimestampTz(to)) => from <= to,
        (_, Type::Text) => true,
        // Casting any other text to CHAR would drop its trailing spaces.
        (Type::Char(from), Type::Char(to)) | (Type::Char(from) | Type::Varchar(from), Type::Varchar(to)) => from <= to,
        _ => from.digits().zip(to.digits()).is_some_and(|((from, _), (to, _))| from <= to),
    }
}

/// The value as CAST converts it. `None` if that fails or is left to the run.
pub(super) fn convert(value: &Value, from: &Type, to: &Type) -> Option<Value> {
    // Arithmetic looks through `float::numeric`, so that cast has to stay.
    let stays = !value.is_null() && (!can_cast(from, to) || (from.is_float() && *to == Type::Numeric));
    if stays { None } else { Function::Cast.evaluate(&[Argument { ty: from, literal: Some(value) }], to).ok()? }
}
