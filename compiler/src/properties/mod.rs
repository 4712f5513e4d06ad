//! What is known of expressions and relations.

use downdraft_dialects::Function::*;

use crate::ir::{Expr, ExprKind};

/// Whether computing it may fail the run.
pub fn can_fail(expr: &Expr) -> bool {
    let fails_itself = match &expr.kind {
        ExprKind::Fail(_) | ExprKind::Subquery(_) => true,
        ExprKind::Call(function, _) => !matches!(
            function,
            And | Or
                | Not
                | Eq
                | NotEq
                | Lt
                | LtEq
                | Gt
                | GtEq
                | NotDistinct
                | IsNull
                | InList
                | Coalesce
                | NullIf
                | Greatest
                | Least
                | Concat
                | Length
                | Upper
                | Lower
                | Trim(_)
                | Extract(_)
                | Now
                | TryCast
                | Relabel
        ),
        _ => false,
    };
    fails_itself || expr.operands().into_iter().any(can_fail)
}
