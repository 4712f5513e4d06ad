//! The types of arithmetic, as the manual's page on SQL gives them.

use downdraft_dialects::{Decimal, Function, MAX_PRECISION, Type, Value};

use super::coerce::cast;
use super::operand::{self, adopt, align, decimal_literal, integer_literal};
use super::{Typed, misfit};
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::{Expr, ExprKind};

/// The scale of a quotient, and of a `numeric` in arithmetic.
pub(super) const PLACES: u8 = 10;

/// `+`, `-`, `*`, `/` or `%` on numbers.
pub(super) fn binary(function: Function, left: Expr, right: Expr) -> Typed {
    let like = |other: &Expr| if other.ty.is_number() { other.ty.clone() } else { Type::Text };
    let (left_like, right_like) = (like(&right), like(&left));
    let (left, right) = (operand::number(adopt(left, &left_like)?)?, operand::number(adopt(right, &right_like)?)?);
    if left.ty.is_float() || right.ty.is_float() {
        let operands = vec![cast(left, &Type::Double), cast(right, &Type::Double)];
        return Ok(Expr::call(function, operands, Type::Double));
    }
    if left.ty.is_integer() && right.ty.is_integer() {
        // Folded at once, so that `2 * 7` serves wherever a literal is asked for.
        let call = Expr::call(function, vec![left, right], Type::BigInt);
        return Ok(match (function, call.evaluated()) {
            (Function::Add | Function::Subtract | Function::Multiply, Some(Value::Integer(value))) => {
                Expr::integer(value)
            }
            _ => call,
        });
    }
    on_decimals(function, decimal(left), decimal(right))
}

fn on_decimals(function: Function, left: Expr, right: Expr) -> Typed {
    let ((left_whole, left_scale), (right_whole, right_scale)) = (shape(&left.ty), shape(&right.ty));
    let (whole, scale) = match function {
        Function::Multiply => (left_whole + right_whole, left_scale + right_scale),
        Function::Divide => (left_whole + right_scale + 1, left_scale.max(PLACES)),
        Function::Modulo => (left_whole.max(right_whole), left_scale.max(right_scale)),
        _ => (left_whole.max(right_whole) + 1, left_scale.max(right_scale)),
    };
    if scale > MAX_PRECISION {
        let mistake = Diagnostic::unlocated(
            Code::LimitExceeded,
            format!("this product has {scale} decimal places, and a decimal has {MAX_PRECISION} digits"),
        );
        return Err(mistake.help("round an operand first"));
    }
    let operands = match function {
        Function::Multiply | Function::Divide => vec![left, right],
        _ => vec![align(left, &sized(left_whole, scale)), align(right, &sized(right_whole, scale))],
    };
    Ok(Expr::call(function, operands, sized(whole, scale)))
}

/// The digits before and after the point.
pub(super) fn shape(ty: &Type) -> (u8, u8) {
    let (precision, scale) = ty.digits().unwrap_or((MAX_PRECISION, PLACES));
    (precision - scale, scale)
}

fn sized(whole: u8, scale: u8) -> Type {
    Type::decimal((whole + scale).max(1), scale)
}

/// An exact number as a decimal.
pub(super) fn decimal(expr: Expr) -> Expr {
    if let Some(number) = integer_literal(&expr) {
        return decimal_literal(Decimal { units: number.into(), scale: 0 });
    }
    let (whole, scale) = shape(&expr.ty);
    match without_numeric_cast(expr) {
        Ok(inner) => cast(inner, &sized(whole, scale)),
        Err(expr) if expr.ty == Type::Numeric => exactly(expr, &sized(whole, scale)),
        Err(expr) => cast(expr, &sized(whole, scale)),
    }
}

/// The `x` of `x::numeric`, which can go straight to the decimal that is needed.
fn without_numeric_cast(expr: Expr) -> Result<Expr, Expr> {
    match expr.kind {
        ExprKind::Call(Function::Cast, mut operands) if expr.ty == Type::Numeric => Ok(operands.remove(0)),
        _ => Err(expr),
    }
}

/// Fails rather than round a stored `numeric`.
fn exactly(numeric: Expr, ty: &Type) -> Expr {
    let rounded = cast(numeric.clone(), ty);
    let changed = cast(rounded.clone(), &Type::Numeric).compare(Function::NotEq, numeric.clone());
    let message = vec![
        Expr::text("the numeric value "),
        cast(numeric, &Type::Text),
        Expr::text(&format!(" does not fit {ty}, which arithmetic uses; round it first")),
    ];
    Expr::case(
        [(changed, Expr::fail(Expr::call(Function::Concat, message, Type::Text), ty.clone()))],
        rounded,
        ty.clone(),
    )
}

/// Converts a number to integer, decimal or double. Also returns the result type for `abs`, negation and the like.
pub(super) fn computable(expr: Expr) -> Typed<(Expr, Type)> {
    let expr = operand::number(expr)?;
    let expr = match expr.ty {
        Type::Real => cast(expr, &Type::Double),
        Type::Numeric => decimal(expr),
        _ => expr,
    };
    let ty = if expr.ty.is_integer() { Type::BigInt } else { expr.ty.clone() };
    Ok((expr, ty))
}

pub(super) fn negate(expr: Expr) -> Typed {
    let (expr, ty) = computable(expr)?;
    Ok(match expr.as_literal() {
        Some(Value::Integer(number)) if *number != i64::MIN => Expr::integer(-number),
        Some(Value::Decimal(number)) => Expr::literal(Value::Decimal(Decimal { units: -number.units, ..*number }), ty),
        _ => Expr::call(Function::Negate, vec![expr], ty),
    })
}

/// `round` or `trunc`.
pub(super) fn round(function: Function, expr: Expr, places: Option<i64>) -> Typed {
    let limit = i64::from(MAX_PRECISION);
    let digits = places.unwrap_or(0);
    if !(-limit..=limit).contains(&digits) {
        return Err(misfit(format!("the number of places must be between -{limit} and {limit}")));
    }
    let scale = digits.max(0) as u8;
    let expr = operand::number(expr)?;
    let expr = match expr.ty {
        Type::Real | Type::Double if places.is_none() => {
            return Ok(Expr::call(function, vec![cast(expr, &Type::Double), Expr::integer(0)], Type::Double));
        }
        Type::Real | Type::Double | Type::Numeric if function == Function::Round && digits >= 0 => {
            let inner = without_numeric_cast(expr).unwrap_or_else(|expr| expr);
            return Ok(cast(inner, &Type::decimal(MAX_PRECISION, scale)));
        }
        _ if expr.ty.is_integer() && digits == 0 => return Ok(expr),
        _ => decimal(expr),
    };
    let whole = shape(&expr.ty).0 + u8::from(function == Function::Round);
    Ok(Expr::call(function, vec![expr, Expr::integer(digits)], sized(whole, scale)))
}

/// `floor` or `ceil`.
pub(super) fn whole(function: Function, expr: Expr) -> Typed {
    let (expr, ty) = computable(expr)?;
    Ok(match ty {
        Type::Double => Expr::call(function, vec![expr], ty),
        _ if shape(&ty).1 == 0 => expr,
        _ => Expr::call(function, vec![expr], sized(shape(&ty).0 + 1, 0)),
    })
}
