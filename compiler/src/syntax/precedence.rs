//! Fixes operator precedence where sqlparser differs from PostgreSQL.

use sqlparser::ast::{BinaryOperator, Expr, UnaryOperator};

/// Regroups one node, after its operands. Parentheses are nodes, so explicit grouping is kept.
pub(super) fn regroup(node: &mut Expr) {
    *node = match take(node) {
        // A sign binds tighter than `^`, so `-2 ^ 2` is 4.
        Expr::UnaryOp { op: op @ (UnaryOperator::Minus | UnaryOperator::Plus), expr } if is_power(&expr) => {
            with_first_base(*expr, |base| Expr::UnaryOp { op, expr: Box::new(base) })
        }
        // That leaves `2 ^ -1 ^ 2` grouped from the right.
        Expr::BinaryOp { left, op: op @ BinaryOperator::PGExp, right } if is_power(&right) => {
            with_first_base(*right, |base| Expr::BinaryOp { left, op, right: Box::new(base) })
        }
        // `flag = name ~ 'x'` means `flag = (name ~ 'x')`.
        Expr::BinaryOp { mut left, op, right } if is_match(&op) => match &mut *left {
            Expr::BinaryOp { op: outer, right: subject, .. } if is_comparison(outer) => {
                **subject = Expr::BinaryOp { left: Box::new(take(subject)), op, right };
                *left
            }
            _ => Expr::BinaryOp { left, op, right },
        },
        other => other,
    };
}

fn take(node: &mut Expr) -> Expr {
    std::mem::replace(node, Expr::Tuple(Vec::new()))
}

fn is_match(op: &BinaryOperator) -> bool {
    use BinaryOperator::*;
    matches!(op, PGLikeMatch | PGNotLikeMatch | PGILikeMatch | PGNotILikeMatch)
        || matches!(op, PGRegexMatch | PGRegexNotMatch | PGRegexIMatch | PGRegexNotIMatch)
}

fn is_comparison(op: &BinaryOperator) -> bool {
    use BinaryOperator::*;
    matches!(op, Eq | NotEq | Lt | LtEq | Gt | GtEq)
}

fn is_power(node: &Expr) -> bool {
    matches!(node, Expr::BinaryOp { op: BinaryOperator::PGExp, .. })
}

/// Changes the `a` of `a ^ b ^ c`.
fn with_first_base(node: Expr, change: impl FnOnce(Expr) -> Expr) -> Expr {
    match node {
        Expr::BinaryOp { left, op: op @ BinaryOperator::PGExp, right } => {
            Expr::BinaryOp { left: Box::new(with_first_base(*left, change)), op, right }
        }
        base => change(base),
    }
}
