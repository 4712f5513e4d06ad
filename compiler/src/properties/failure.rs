//! Which expressions can fail a run. They must stay above the filters and joins that drop their bad rows.

use crate::ir::{Expr, ExprKind};

/// Whether computing it may fail the run.
pub fn can_fail(expr: &Expr) -> bool {
    let fails_itself = match &expr.kind {
        ExprKind::Fail(_) | ExprKind::Store(_) | ExprKind::Subquery(_) => true,
        ExprKind::Call(function, args) => {
            !(function.description().is_safe)(&args.iter().map(Expr::as_argument).collect::<Vec<_>>(), &expr.ty)
        }
        _ => false,
    };
    fails_itself || expr.operands().into_iter().any(can_fail)
}
