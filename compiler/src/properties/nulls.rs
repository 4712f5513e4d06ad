//! How NULL passes through expressions.

use downdraft_dialects::Function;
use downdraft_dialects::functions::Nulls;

use super::Facts;
use crate::ir::{Column, Expr, ExprKind};

impl Facts {
    pub fn is_not_null(&self, column: &Column) -> bool {
        self.not_null.contains(column)
    }

    /// Whether an expression has a value for each of these rows.
    pub fn is_never_null(&self, expr: &Expr) -> bool {
        match &expr.kind {
            ExprKind::Column(column) => self.is_not_null(column),
            ExprKind::Literal(value) => !value.is_null(),
            ExprKind::Fail(_) => true,
            ExprKind::Scalar(_) | ExprKind::Subquery(_) => false,
            ExprKind::Native(..) | ExprKind::Let(_) | ExprKind::Variable(_) => false,
            ExprKind::Store(store) => self.is_never_null(&store.value),
            ExprKind::Call(function, args) => match function.description().nulls {
                Nulls::Never => true,
                Nulls::Added | Nulls::Unknown => false,
                Nulls::Skipped => args.iter().any(|arg| self.is_never_null(arg)),
                Nulls::Strict | Nulls::Logical => args.iter().all(|arg| self.is_never_null(arg)),
            },
            ExprKind::Case { branches, otherwise } => {
                self.is_never_null(otherwise) && branches.iter().all(|(_, result)| self.is_never_null(result))
            }
        }
    }
}

/// The columns that are not NULL where a condition is true.
pub fn null_rejected(condition: &Expr) -> Vec<&Column> {
    match &condition.kind {
        ExprKind::Call(Function::And, operands) => operands.iter().flat_map(null_rejected).collect(),
        ExprKind::Call(Function::Or, operands) => {
            let common = |mut all: Vec<_>, own: Vec<_>| {
                all.retain(|column| own.contains(column));
                all
            };
            operands.iter().map(null_rejected).reduce(common).unwrap_or_default()
        }
        ExprKind::Call(Function::Not, operand) => match &operand[0].kind {
            ExprKind::Call(Function::IsNull, tested) => nulling(&tested[0]),
            _ => nulling(&operand[0]),
        },
        _ => nulling(condition),
    }
}

/// The columns of which any one, if NULL, makes the expression NULL.
fn nulling(expr: &Expr) -> Vec<&Column> {
    match &expr.kind {
        ExprKind::Column(column) => vec![column],
        ExprKind::Call(Function::InList | Function::NullIf, args) => nulling(&args[0]),
        ExprKind::Call(function, args) if function.description().is_strict() => args.iter().flat_map(nulling).collect(),
        _ => Vec::new(),
    }
}
