//! What the calls of a project's functions leave in an expression.

use std::sync::Arc;

use downdraft_dialects::{DialectKind, NativeExpression, Type};

use super::{Expr, ExprKind, Rel};
use crate::yaml::Spanned;

/// A function that only a database can compute.
#[derive(Debug, PartialEq)]
pub struct NativeFunction {
    pub name: String,
    pub arguments: Vec<String>,
    pub returns: Type,
    pub spellings: Vec<(DialectKind, NativeExpression)>,
}

/// A native function, with the span of one call.
pub type NativeCallee = Spanned<Arc<NativeFunction>>;

/// A value that a function's text uses several times. No function calls itself, so positions tell the variables apart,
/// and equal calls give equal expressions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable {
    /// Among the project's functions.
    pub function: usize,
    /// Among the function's arguments, and then the calls in its text.
    pub position: usize,
}

/// `body`, in which `variable` stands for `value`.
#[derive(Clone, Debug, PartialEq)]
pub struct Let {
    pub variable: Variable,
    pub value: Expr,
    pub body: Expr,
}

impl NativeFunction {
    pub fn spelling(&self, dialect: DialectKind) -> Option<&NativeExpression> {
        self.spellings.iter().find(|(own, _)| *own == dialect).map(|(_, spelling)| spelling)
    }
}

impl Expr {
    /// The first native function that it calls.
    pub fn native_callee(&self) -> Option<&NativeCallee> {
        match &self.kind {
            ExprKind::Native(callee, _) => Some(callee),
            _ => self.operands().into_iter().find_map(Self::native_callee),
        }
    }
}

impl Rel {
    /// The first native function in the node's expressions.
    pub fn native_callee(&self) -> Option<&NativeCallee> {
        self.expressions().into_iter().find_map(Expr::native_callee)
    }
}
