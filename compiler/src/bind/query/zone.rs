//! AT TIME ZONE.

use downdraft_dialects::values::zone;
use downdraft_dialects::{Function, Type};
use sqlparser::ast::{self, BinaryOperator, Spanned};

use super::coerce::cast;
use super::expression::unparenthesized;
use super::operand::{self, text_literal};
use super::{Translator, Typed, call, interval};
use crate::bind::Bound;
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::Expr;

impl Translator<'_, '_> {
    pub(super) fn at_time_zone(&mut self, place: &impl Spanned, time: &ast::Expr, zone: &ast::Expr) -> Bound<Expr> {
        let (value, zone) = (self.operand(time, moment), self.operand(zone, zone_name));
        let (value, zone) = (value?, zone?);
        // The direction depends on the type, and a few expressions have another one here than in PostgreSQL.
        let value = match (is_instant_in_postgres(time), &value.ty) {
            _ if is_utc(&zone) => value,
            (Some(true), Type::Timestamp(_)) => cast(value, &Type::TimestampTz(6)),
            (Some(false), Type::TimestampTz(_)) => cast(value, &Type::Timestamp(6)),
            _ => value,
        };
        self.at(place, convert(vec![zone, value]))
    }
}

fn is_instant_in_postgres(node: &ast::Expr) -> Option<bool> {
    match unparenthesized(node) {
        ast::Expr::AtTimeZone { timestamp, .. } => is_instant_in_postgres(timestamp).map(|is_instant| !is_instant),
        ast::Expr::BinaryOp { left, op: BinaryOperator::Plus | BinaryOperator::Minus, right } => {
            is_instant_in_postgres(if interval::is_interval(left) { right } else { left })
        }
        ast::Expr::Function(function) => match &*call::name_of(function) {
            "now" | "current_timestamp" | "to_timestamp" => Some(true),
            "date_trunc" => is_instant_in_postgres(call::plain_arguments(function).ok()?.get(1)?),
            _ => None,
        },
        _ => None,
    }
}

fn is_utc(zone: &Expr) -> bool {
    text_literal(zone).is_some_and(|name| name.eq_ignore_ascii_case("utc"))
}

/// A quoted literal is left as it is, since its type depends on the zone.
pub(super) fn moment(time: Expr) -> Typed {
    operand::date_or_timestamp(time.clone()).map(|_| time)
}

pub(super) fn zone_name(name: Expr) -> Typed {
    let name = operand::text(name)?;
    let places = chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name()).filter(|name| name.contains('/'));
    match text_literal(&name).map(zone::named) {
        Some(Err(cause)) => {
            Err(Diagnostic::unlocated(Code::InvalidValue, cause.0)
                .suggest(text_literal(&name).unwrap_or_default(), places))
        }
        _ => Ok(name),
    }
}

/// `timezone(zone, time)`.
pub(super) fn convert(mut args: Vec<Expr>) -> Typed {
    let (zone, time) = (args.remove(0), args.remove(0));
    if is_utc(&zone) {
        let time = operand::timestamp(time)?;
        let ty = match time.ty {
            Type::TimestampTz(digits) => Type::Timestamp(digits),
            _ => Type::TimestampTz(6),
        };
        return Ok(cast(time, &ty));
    }
    // As in PostgreSQL, a date or a quoted literal is an instant.
    let (time, ty) = match operand::adopt(time, &Type::TimestampTz(6))? {
        local if matches!(local.ty, Type::Timestamp(_)) => (local, Type::TimestampTz(6)),
        instant => (operand::align(instant, &Type::TimestampTz(6)), Type::Timestamp(6)),
    };
    Ok(Expr::call(Function::InZone, vec![time, zone], ty))
}
