//! Recognizes equi-join keys.

use downdraft_dialects::{Function, Type};

use super::can_fail;
use crate::ir::{Column, Expr, ExprKind};

/// An equality between an expression of each side.
pub struct Equality<'e> {
    pub left: &'e Expr,
    pub right: &'e Expr,
    pub nulls_match: bool,
}

pub fn equality(condition: &Expr, is_left: impl Fn(&Column) -> bool) -> Option<Equality<'_>> {
    let ExprKind::Call(function @ (Function::Eq | Function::NotDistinct), operands) = &condition.kind else {
        return None;
    };
    let side = |expr: &Expr| {
        let mut sides = expr.columns().into_iter().map(&is_left);
        sides.next().filter(|first| sides.all(|side| side == *first))
    };
    let (left, right) = match (side(&operands[0])?, side(&operands[1])?) {
        (true, false) => (&operands[0], &operands[1]),
        (false, true) => (&operands[1], &operands[0]),
        _ => return None,
    };
    Some(Equality { left, right, nulls_match: *function == Function::NotDistinct })
}

/// Whether it is a cast that keeps every value, and their order.
pub fn widens(cast: &Expr) -> bool {
    let ExprKind::Call(Function::Cast, operand) = &cast.kind else { return false };
    match (&operand[0].ty, &cast.ty) {
        (Type::Date, to) => to.is_timestamp(),
        (Type::Timestamp(have), Type::TimestampTz(keep)) => have <= keep,
        (from, Type::Numeric) => from.digits().is_some(),
        (from, to) => {
            from.digits().zip(to.digits()).is_some_and(|((_, have), (_, keep))| have <= keep) && !can_fail(cast)
        }
    }
}
