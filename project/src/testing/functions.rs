//! A test has no database, so it gives the results of native functions.

use downdraft_compiler::catalog::TableColumn;
use downdraft_compiler::diagnostic::{Code, Diagnostic};
use downdraft_compiler::ir::{Expr, ExprKind, NativeCallee};
use downdraft_compiler::yaml::Spanned;
use downdraft_dialects::{Function, Type};
use indexmap::IndexMap;
use itertools::Itertools;

use super::file::WrittenRow;
use super::rows::{self, Row};

/// The key of a row that holds the function's result.
const RESULT: &str = "returns";

/// By function. A row has the arguments by their names, and the result.
pub type GivenResults = IndexMap<Spanned<String>, Vec<WrittenRow>>;

/// Replaces the call of a native function with a CASE over the results that the test gives.
pub fn answer(expr: &mut Expr, given: &GivenResults) -> Result<(), Diagnostic> {
    let ExprKind::Native(callee, arguments) = &expr.kind else { return Ok(()) };
    let Some((_, written)) = given.iter().find(|(name, _)| name.eq_ignore_ascii_case(&callee.name)) else {
        return Err(not_given(callee));
    };
    let types = arguments.iter().map(|argument| &argument.ty).chain([&expr.ty]);
    let names = callee.arguments.iter().map(String::as_str).chain([RESULT]);
    let columns = names.zip(types).map(|(name, ty)| TableColumn::new(name, ty.clone())).collect_vec();
    let branch = |row: Row| {
        let mut values = row.into_iter().zip(&columns).map(|(value, column)| Expr::literal(value, column.ty.clone()));
        let is_same = |(argument, value): (&Expr, Expr)| match argument.ty {
            // These have no equality of their own.
            Type::Json | Type::Other(_) => as_text(argument.clone()).compare(Function::NotDistinct, as_text(value)),
            _ => argument.clone().compare(Function::NotDistinct, value),
        };
        let condition = Expr::all(arguments.iter().zip(&mut values).map(is_same));
        (condition, values.next().expect("the last column is the result"))
    };
    let branches = rows::given(written, &columns)?.into_iter().map(branch).collect_vec();
    let message = format!("`{}` is called with arguments for which the test gives no result", callee.name);
    *expr = Expr::case(branches, Expr::fail(Expr::text(&message), expr.ty.clone()), expr.ty.clone());
    Ok(())
}

fn as_text(value: Expr) -> Expr {
    downdraft_compiler::bind::query::coerce::cast(value, &Type::Text)
}

fn not_given(callee: &NativeCallee) -> Diagnostic {
    let name = &callee.name;
    let row = callee.arguments.iter().map(String::as_str).chain([RESULT]).map(|key| format!("{key}: VALUE")).join(", ");
    let message = format!("a test has no database, so it must give the results of the native function `{name}`");
    Diagnostic::new(Code::InvalidTest, callee.span, message)
        .help(format!("add `functions: {{ {name}: [{{ {row} }}] }}`"))
}
