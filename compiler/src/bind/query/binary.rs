//! Functions of bytes.

use downdraft_dialects::{Function, Type};

use super::operand::{self, constant_text};
use super::{Typed, unsupported};
use crate::ir::{Expr, ExprKind};

/// A quoted literal is read as `binary`, as in PostgreSQL. Other text stands for its bytes in UTF-8.
pub(super) fn bytes(value: Expr) -> Typed {
    match operand::adopt(value, &Type::Binary)? {
        value if value.ty == Type::Binary => Ok(value),
        text if text.ty.is_text() => Ok(Expr::call(Function::Utf8, vec![text], Type::Binary)),
        other => Err(operand::expected("binary or text", &other.ty).help("convert it with CAST")),
    }
}

pub(super) fn convert_to(mut args: Vec<Expr>) -> Typed {
    if !constant_text(&args[1], "the encoding")?.replace('-', "").eq_ignore_ascii_case("utf8") {
        return Err(unsupported("`convert_to` with an encoding other than 'UTF8'"));
    }
    args.truncate(1);
    Ok(Expr::call(Function::Utf8, args, Type::Binary))
}

pub(super) fn encode(mut args: Vec<Expr>) -> Typed {
    if !constant_text(&args[1], "the format")?.eq_ignore_ascii_case("hex") {
        return Err(unsupported("`encode` with a format other than 'hex'"));
    }
    args.truncate(1);
    let is_digest = matches!(args[0].kind, ExprKind::Call(Function::Sha256, _));
    Ok(Expr::call(Function::Hex, args, if is_digest { Type::Varchar(64) } else { Type::Text }))
}
