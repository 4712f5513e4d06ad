use super::{CODE_POINTS, casts, computed_type};
use crate::dialect::call::{Aggregation, Call};
use crate::dialect::operand::{Spelled, refuse};
use crate::dialect::standard;
use crate::dialect::standard::integers::{self, narrowed, widened};
use crate::functions::Argument;
use crate::sql::{Expr, Wrapper, sql};
use crate::values::number_pattern::NumberPattern;
use crate::{AggregateFunction, Arg, DatePart, Function, Type};

/// Knows the case and class of every letter, by Unicode's simple mappings.
const UNICODE: &str = "\"C.utf8\"";

pub(super) fn call(c: &Call<'_>) -> Spelled {
    let mut args = c.args.to_vec();
    if planner_would_fail(c) {
        let deferred = args.len() - 1;
        args[deferred].sql = sql!("(SELECT $1)", args[deferred]);
    }
    if compares_as_padded(c) {
        args.iter_mut().for_each(|arg| arg.sql = arg.sql.clone().without(Wrapper::Unpadding));
    }
    spell(&Call { args: &args, ..*c })
}

/// The planner folds constants even in a CASE branch that no row takes, and could fail there. A subquery prevents that.
fn planner_would_fail(c: &Call<'_>) -> bool {
    use Function::*;
    let can_fail = match c.function {
        Divide | Modulo => !c.args[1].is_nonzero_literal(),
        Add | Subtract | Multiply | Negate | Abs => {
            c.args.iter().any(|arg| matches!(arg.ty, Type::BigInt | Type::Double))
        }
        Cast | TryCast => casts::can_fail(c.ty(), c.result),
        ToDate | ToTimestamp | ToNumber => true,
        function => {
            let description = function.description();
            let arguments: Vec<_> =
                c.args.iter().map(|arg| Argument { ty: &arg.ty, literal: arg.literal.as_ref() }).collect();
            description.signature.is_some() && !(description.is_safe)(&arguments, c.result)
        }
    };
    can_fail && c.args.iter().all(|arg| arg.sql.is_constant())
}

/// Equality among `char(n)` columns and unpadded literals needs no cast, which keeps statistics and indexes in use.
fn compares_as_padded(c: &Call<'_>) -> bool {
    let ignores_padding =
        |arg: &Arg| arg.sql.wears(Wrapper::Unpadding) || arg.text().is_some_and(|text| !text.ends_with(' '));
    matches!(c.function, Function::Eq | Function::NotEq | Function::InList) && c.args.iter().all(ignores_padding)
}

fn spell(c: &Call<'_>) -> Spelled {
    use Function::*;
    let name = c.function.name();
    match c.function {
        Add | Subtract | Multiply | Divide | Modulo | Negate | Abs if c.ty().is_integer() => {
            Ok(integers::arithmetic(c, name))
        }
        Divide if c.ty().is_float() => c.spell_settled("$1 / $2"),
        Divide => Ok(decimal_quotient(c)),
        Modulo if c.ty().is_float() => c.missing("remainder of floating-point numbers"),
        Modulo => c.spell_settled("$1 % $2"),
        Sign if c.result.is_integer() || c.ty().is_integer() => Ok(c.named(name)?.cast(&computed_type(c.result))),
        Round | Trunc => Ok(rounded(c)),
        Floor | Ceil if c.ty().is_integer() => Ok(integers::relabel(c)),
        NullIf if c.ty().is_integer() && c.ty() != c.result => Ok(widened(standard::call(c)?, c.result)),
        Length | Ascii => Ok(widened(c.named(name)?, c.result)),
        Position => Ok(widened(c.named("strpos")?, c.result)),
        Trim(_) => c.named(if name == "trim" && c.args.len() > 1 { "btrim" } else { name }),
        Like => c.spell("$1 LIKE $2"),
        Upper | Lower | Initcap => Ok(Expr::call(name, in_unicode(c)).collate(CODE_POINTS)),
        ILike => Ok(c.fill("$1 ILIKE $2", &in_unicode(c))),
        RegexMatch | RegexReplace | RegexSubstr => Ok(regex(c)),
        AddDays if *c.ty() == Type::Date => Ok(match c.args[1].integer() {
            Some(days @ -2_000_000_000..0) => sql!("$1 - $2", c.args[0], -days),
            _ => sql!("$1 + $2", c.args[0], narrowed(&c.args[1])),
        }),
        AddDays => Ok(shifted(c, &[(1, "day")])),
        AddMonths => Ok(shifted(c, &[(12, "year"), (1, "month")])),
        AddMicroseconds => Ok(shifted(
            c,
            &[(3_600_000_000, "hour"), (60_000_000, "minute"), (1_000_000, "second"), (1, "microsecond")],
        )),
        DaysBetween => Ok(widened(c.spell("$1 - $2")?, c.result)),
        MicrosecondsBetween => c.spell("CAST(extract(epoch FROM $1 - $2) * 1000000 AS bigint)"),
        Extract(part @ (DatePart::Second | DatePart::Epoch)) => c.spell(&format!("extract({} FROM $1)", part.name())),
        Extract(part) => c.spell(&format!("CAST(extract({} FROM $1) AS bigint)", part.name())),
        DateTrunc(part) => c.spell(&format!("date_trunc('{}', $1)", part.name())),
        ToChar | ToDate => c.named(name),
        ToTimestamp if matches!(c.result, Type::TimestampTz(_)) => c.named(name),
        ToTimestamp => Ok(c.named(name)?.cast("timestamp")),
        NumberToChar => in_number_format(c),
        ToNumber => Ok(in_number_format(c)?.cast(&c.result.to_string())),
        Utf8 => c.spell("convert_to($1, 'UTF8')"),
        Hex => c.spell("encode($1, 'hex')"),
        Sha256 => c.named(name),
        Now => c.spell("timezone($1, now())"),
        Cast => Ok(casts::cast(c)),
        TryCast => casts::try_cast(c),
        Relabel => Ok(integers::relabel(c)),
        function if function.description().signature.is_some() => Ok(Expr::call(
            name,
            c.args.iter().map(|arg| if arg.ty.is_integer() { narrowed(arg) } else { arg.sql.clone() }),
        )),
        _ => standard::call(c),
    }
}

fn in_number_format(c: &Call<'_>) -> Spelled {
    let pattern = c.args[1].text().and_then(|format| NumberPattern::parse(format).ok());
    match pattern.and_then(|pattern| pattern.without_locale()) {
        Some(format) => Ok(Expr::call(c.function.name(), [c.args[0].sql.clone(), c.dialect.rules.text(&format)])),
        None => refuse("the currency symbol depends on the server's locale"),
    }
}

/// PostgreSQL gives a quotient at least as many places as its dividend. The dividend is given so many that rounding
/// the quotient a second time cannot change the result.
fn decimal_quotient(c: &Call<'_>) -> Expr {
    let (divisor_digits, _) = c.args[1].ty.digits().unwrap_or((crate::MAX_PRECISION, 0));
    let places = i64::from(c.result.scale());
    let working = places + i64::from(divisor_digits) + 1;
    sql!("round(round($1, $3) / $2, $4)", c.args[0], c.args[1].bare(), working, places)
}

fn rounded(c: &Call<'_>) -> Expr {
    let (name, value, places) = (c.function.name(), c.args[0].sql.clone(), c.places());
    let through_numeric = |value| Expr::call(name, [value, Expr::word(places)]).cast(&computed_type(c.result));
    match c.ty() {
        ty if ty.is_integer() && places >= 0 && ty == c.result => value,
        ty if ty.is_integer() => through_numeric(value),
        _ if places == 0 => Expr::call(name, [value]),
        ty if ty.is_float() => through_numeric(value.cast("numeric")),
        _ => Expr::call(name, [value, Expr::word(places)]),
    }
}

/// An operand that is no literal may carry a collation of its own, which would clash.
fn in_unicode(c: &Call<'_>) -> Vec<Expr> {
    let operand = |(position, arg): (usize, &Arg)| {
        if position == 0 || arg.literal.is_none() { arg.sql.clone().collate(UNICODE) } else { arg.sql.clone() }
    };
    c.args.iter().enumerate().map(operand).collect()
}

fn regex(c: &Call<'_>) -> Expr {
    let template = match (c.function, c.args.last().and_then(Arg::text)) {
        (Function::RegexMatch, Some("")) => "$1 ~ $2",
        (Function::RegexMatch, Some("i")) => "$1 ~* $2",
        (Function::RegexMatch, _) => "regexp_like($1, $2, $3)",
        (Function::RegexReplace, Some("")) => "exact(regexp_replace($1, $2, $3))",
        (Function::RegexReplace, _) => "exact(regexp_replace($1, $2, $3, $4))",
        (_, Some("")) => "exact(regexp_substr($1, $2))",
        _ => "exact(regexp_substr($1, $2, 1, 1, $3))",
    };
    c.fill(template, &in_unicode(c))
}

/// Adds an interval. The second operand counts the last of `units`, which are (size, name) pairs.
fn shifted(c: &Call<'_>, units: &[(i64, &str)]) -> Expr {
    let (_, smallest) = units[units.len() - 1];
    let Some(count) = c.args[1].integer() else {
        return sql!(format!("$1 + $2 * INTERVAL '1 {smallest}'"), c.args[0], c.args[1]);
    };
    let (size, unit) = units.iter().find(|(size, _)| count % size == 0).copied().unwrap_or((1, smallest));
    let (sign, count) = (if count < 0 { '-' } else { '+' }, (count / size).unsigned_abs());
    sql!(format!("$1 {sign} INTERVAL '{count} {unit}{}'", if count == 1 { "" } else { "s" }), c.args[0])
}

pub(super) fn aggregate(a: &Aggregation<'_>) -> Spelled {
    use AggregateFunction::*;
    let name = a.function.name();
    match (a.function, a.args.first().map(|arg| &arg.ty)) {
        (Sum, Some(Type::BigInt)) if a.args[0].sql.wears(Wrapper::Type) && !a.args[0].sql.is_null_literal() => {
            Ok(a.of(name, a.args[0].bare()))
        }
        (Sum, Some(Type::BigInt)) => Ok(a.of(name, a.value()).cast("bigint")),
        (Min, Some(Type::Boolean)) => Ok(a.of("bool_and", a.value())),
        (Max, Some(Type::Boolean)) => Ok(a.of("bool_or", a.value())),
        (Min | Max, Some(Type::Uuid)) => Ok(a.of(name, a.value().cast("text").collate(CODE_POINTS)).cast("uuid")),
        (Min | Max, Some(Type::Binary)) => {
            Ok(sql!("decode($1, 'hex')", a.of(name, sql!("encode($1, 'hex')", a.value()).collate(CODE_POINTS))))
        }
        (Count, Some(ty)) if ty.is_textual() && a.args[0].sql.is_word() => {
            Ok(a.of(name, a.args[0].bare().cast("text")))
        }
        // The implicit cast of a `varchar` would make the operand differ from its ORDER BY key.
        (StringAgg, _) if a.distinct => Ok(a.joining(name, a.args[0].bare().cast("text").collate(CODE_POINTS))),
        (StringAgg, _) => Ok(a.joining(name, a.value())),
        _ => standard::aggregate(a),
    }
}
