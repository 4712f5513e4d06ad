//! Type checks and implicit conversions of operands.

use downdraft_dialects::{Decimal, Function, Type, Value};

use super::coerce::{cast, common_type, convert};
use super::{Typed, misfit};
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::{Expr, ExprKind};

/// NULL and quoted literals count as text until their context gives them a type.
pub(super) fn is_untyped(expr: &Expr) -> bool {
    expr.ty == Type::Text && expr.as_literal().is_some()
}

pub(super) fn decimal_literal(number: Decimal) -> Expr {
    Expr::literal(Value::Decimal(number), Type::decimal(number.precision(), number.scale))
}

pub(super) fn text_literal(expr: &Expr) -> Option<&str> {
    match expr.as_literal() {
        Some(Value::Text(text)) if expr.ty.is_text() => Some(text),
        _ => None,
    }
}

pub(super) fn integer_literal(expr: &Expr) -> Option<i64> {
    if let Some(Value::Integer(number)) = expr.as_literal() { Some(*number) } else { None }
}

/// Reads an untyped literal as a value of the same kind as `like`, without rounding or cutting it.
pub(super) fn adopt(expr: Expr, like: &Type) -> Typed {
    if !is_untyped(&expr) {
        return Ok(expr);
    }
    let Some(text) = text_literal(&expr) else { return Ok(Expr::null(like.clone())) };
    let read_as = |ty: Type| Value::parse(text, &ty).map(|value| Expr::literal(value, ty));
    let adopted = match like {
        _ if like.is_text() => return Ok(expr),
        _ if like.is_integer() => text.trim_ascii().parse().ok().map(Expr::integer),
        Type::Decimal { .. } => Decimal::parse(text.trim_ascii()).map(decimal_literal),
        Type::Timestamp(_) => read_as(Type::Timestamp(6)),
        Type::TimestampTz(_) => read_as(Type::TimestampTz(6)),
        _ => read_as(like.clone()),
    };
    adopted.ok_or_else(|| unreadable(text, like))
}

pub(super) fn unreadable(text: &str, ty: &Type) -> Diagnostic {
    let mistake = Diagnostic::unlocated(Code::InvalidValue, format!("'{text}' is not a value of the type {ty}"));
    if ty.is_timestamp() || *ty == Type::Date {
        mistake.help("write it as YYYY-MM-DD or YYYY-MM-DD HH:MM:SS")
    } else {
        mistake
    }
}

/// Casts only if the two types differ in representation.
pub(super) fn align(expr: Expr, ty: &Type) -> Expr {
    if expr.ty.is_like(ty) { expr } else { cast(expr, ty) }
}

/// The type that all the expressions are converted to.
pub(super) fn shared_type<'e>(exprs: impl IntoIterator<Item = &'e Expr>) -> Typed<Option<Type>> {
    exprs.into_iter().try_fold(None, |shared, expr| match shared {
        None => Ok(Some(expr.ty.clone())),
        Some(ty) => common_type(&ty, &expr.ty).map(Some).ok_or_else(|| {
            Diagnostic::unlocated(Code::TypeMismatch, format!("the types {ty} and {} do not match", expr.ty))
                .help("convert one of them with CAST")
        }),
    })
}

/// Converts the expressions to compatible types, and returns their common type.
pub(super) fn unify(exprs: Vec<Expr>) -> Typed<(Vec<Expr>, Type)> {
    let like = shared_type(exprs.iter().filter(|expr| !is_untyped(expr)))?.unwrap_or(Type::Text);
    let exprs = exprs.into_iter().map(|expr| adopt(expr, &like)).collect::<Typed<Vec<_>>>()?;
    let ty = shared_type(&exprs)?.unwrap_or(like);
    Ok((exprs.into_iter().map(|expr| align(expr, &ty)).collect(), ty))
}

/// Unifies operands for a comparison. Converts literals rather than columns if it can, so that indexes still apply.
pub(super) fn comparable(mut exprs: Vec<Expr>) -> Typed<Vec<Expr>> {
    if let Some(ty) = shared_type(exprs.iter().filter(|expr| expr.as_literal().is_none()))? {
        exprs.iter_mut().for_each(|expr| narrow_literal(expr, &ty));
    }
    let (exprs, ty) = unify(exprs)?;
    require_order(&ty)?;
    Ok(exprs)
}

fn narrow_literal(expr: &mut Expr, ty: &Type) {
    let same_kind =
        (expr.ty.digits().is_some() && ty.digits().is_some()) || (expr.ty.is_timestamp() && *ty == Type::Date);
    if same_kind
        && !expr.ty.is_like(ty)
        && let Some(value) = expr.as_literal()
        && let Some(narrow) = convert(value, &expr.ty, ty)
        && convert(&narrow, ty, &expr.ty).as_ref() == Some(value)
    {
        *expr = Expr::literal(narrow, ty.clone());
    }
}

/// Rejects types that cannot be compared, sorted or grouped.
pub(super) fn require_order(ty: &Type) -> Typed<()> {
    match ty {
        Type::Json | Type::Other(_) => Err(Diagnostic::unlocated(
            Code::TypeMismatch,
            format!("values of the type {ty} can be copied, but not compared"),
        )
        .help("CAST it to text first")),
        _ => Ok(()),
    }
}

pub(super) fn expected(kind: &str, found: &Type) -> Diagnostic {
    Diagnostic::unlocated(Code::TypeMismatch, format!("expected {kind}, but this is of the type {found}"))
}

fn require(expr: Expr, like: &Type, kind: &str, accepts: fn(&Type) -> bool) -> Typed {
    let expr = adopt(expr, like)?;
    if accepts(&expr.ty) { Ok(expr) } else { Err(expected(kind, &expr.ty).help("convert it with CAST")) }
}

pub(super) fn boolean(expr: Expr) -> Typed {
    let expr = adopt(expr, &Type::Boolean)?;
    if expr.ty == Type::Boolean {
        Ok(expr)
    } else {
        Err(expected("a condition", &expr.ty).help("compare it with something"))
    }
}

pub(super) fn text(expr: Expr) -> Typed {
    require(expr, &Type::Text, "text", Type::is_text)
}

/// Any value, as CAST spells it.
pub(super) fn spelled(expr: Expr) -> Expr {
    align(expr, &Type::Text)
}

pub(super) fn integer(expr: Expr) -> Typed {
    let is_whole = |ty: &Type| matches!(ty.digits(), Some((_, 0)));
    Ok(align(require(expr, &Type::BigInt, "an integer", is_whole)?, &Type::BigInt))
}

/// A length or a position in text, which must fit an `int`. Some databases would wrap a larger one, or clamp it.
pub(super) fn text_offset(expr: Expr) -> Typed {
    let expr = integer(expr)?;
    let fits = magnitude(&expr) <= i32::MAX as u64 || matches!(expr.ty, Type::SmallInt | Type::Int);
    Ok(if fits { expr } else { cast(expr, &Type::Int) })
}

/// An upper bound on an integer expression's absolute value.
fn magnitude(expr: &Expr) -> u64 {
    use Function::*;
    /// Assumes that no database handles text of a billion characters.
    const LONGEST_TEXT: u64 = 1_000_000_000;
    let of_type = expr.ty.integer_range().map_or(u64::MAX, |(low, _)| low.unsigned_abs());
    let largest = |operands: &mut dyn Iterator<Item = &Expr>| operands.map(magnitude).max().unwrap_or(0);
    of_type.min(match &expr.kind {
        ExprKind::Literal(_) => integer_literal(expr).map_or(0, i64::unsigned_abs),
        ExprKind::Call(Length | Position, _) => LONGEST_TEXT,
        ExprKind::Call(Add | Subtract, pair) => magnitude(&pair[0]).saturating_add(magnitude(&pair[1])),
        ExprKind::Call(Multiply, pair) => magnitude(&pair[0]).saturating_mul(magnitude(&pair[1])),
        ExprKind::Call(Modulo, pair) => magnitude(&pair[1]),
        ExprKind::Call(Divide | Negate | Abs | NullIf | Relabel, operands) => magnitude(&operands[0]),
        ExprKind::Call(Coalesce | Greatest | Least, operands) => largest(&mut operands.iter()),
        ExprKind::Case { branches, otherwise } => {
            largest(&mut branches.iter().map(|(_, value)| value).chain([&**otherwise]))
        }
        _ => u64::MAX,
    })
}

pub(super) fn number(expr: Expr) -> Typed {
    let is_whole = text_literal(&expr).is_none_or(|text| text.trim_ascii().parse::<i64>().is_ok());
    require(expr, &if is_whole { Type::BigInt } else { Type::decimal(38, 0) }, "a number", Type::is_number)
}

pub(super) fn double(expr: Expr) -> Typed {
    Ok(cast(number(expr)?, &Type::Double))
}

pub(super) fn date_or_timestamp(expr: Expr) -> Typed {
    require(expr, &Type::Timestamp(6), "a date or a timestamp", |ty| ty.is_timestamp() || *ty == Type::Date)
}

pub(super) fn timestamp(expr: Expr) -> Typed {
    let expr = date_or_timestamp(expr)?;
    Ok(if expr.ty == Type::Date { cast(expr, &Type::Timestamp(0)) } else { expr })
}

/// For arguments that decide how an operation is spelled, such as a format.
pub(super) fn constant_text<'e>(expr: &'e Expr, what: &str) -> Typed<&'e str> {
    text_literal(expr).ok_or_else(|| misfit(format!("{what} must be a quoted literal or a parameter")))
}

pub(super) fn constant_integer(expr: Expr, what: &str) -> Typed<i64> {
    let expr = integer(expr)?;
    integer_literal(&expr).ok_or_else(|| misfit(format!("{what} must be an integer literal or a parameter")))
}
