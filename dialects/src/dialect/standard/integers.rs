//! Integer arithmetic is 64-bit, but most databases compute in the wider of the operands' types.
//!
//! A cast to `bigint` is marked with [`Wrapper::Type`], so that callers that do not need 64 bits can drop it.

use crate::dialect::call::Call;
use crate::sql::{Expr, Wrapper, sql};
use crate::{Arg, Function, Type};

/// An expression of type `int` whose result should be of a wider one.
pub(crate) fn widened(narrow: Expr, result: &Type) -> Expr {
    if *result == Type::BigInt { narrow.typed("bigint") } else { narrow }
}

/// An integer for a function that takes only `int`.
pub(crate) fn narrowed(arg: &Arg) -> Expr {
    if is_wide(arg) || arg.sql.is_null_literal() { arg.bare().cast("int") } else { arg.bare() }
}

fn is_wide(arg: &Arg) -> bool {
    arg.ty == Type::BigInt && !arg.sql.wears(Wrapper::Type)
}

/// One `bigint` operand makes the arithmetic 64-bit. `operator` is that of a function of two operands.
pub(crate) fn arithmetic(c: &Call<'_>, operator: &str) -> Expr {
    let mut operands: Vec<_> = c.args.iter().map(Arg::bare).collect();
    let has_wide = c.args.iter().any(is_wide);
    let only_shrinks = matches!(c.function, Function::Divide | Function::Modulo)
        && c.args[1].integer().is_some_and(|divisor| divisor > 0);
    let stays_narrow = only_shrinks && !operands[0].is_null_literal();
    if !has_wide && !stays_narrow {
        operands[0] = operands[0].clone().cast("bigint");
    }
    let value = match c.function {
        Function::Negate => sql!("-$1", operands[0]),
        Function::Abs => sql!("abs($1)", operands[0]),
        _ => c.fill(&format!("$1 {operator} $2"), &operands),
    };
    if !has_wide && stays_narrow { widened(value, c.result) } else { value }
}

pub(crate) fn relabel(c: &Call<'_>) -> Expr {
    let value = c.args[0].sql.clone();
    match (c.ty(), c.result) {
        (Type::SmallInt | Type::Int, _) => widened(value, c.result),
        // Functions such as `substr` and `sum` rely on the value really being an `int`.
        (Type::BigInt, Type::SmallInt | Type::Int) => c.args[0].bare().cast("int"),
        _ => value,
    }
}

/// Widens a CASE, `coalesce` or the like, unless one of its values is already 64-bit.
pub(crate) fn chosen(choice: Expr, among: &[&Arg], result: &Type) -> Expr {
    let kept_a_cast = among.iter().all(|arg| arg.sql.wears(Wrapper::Type) && arg.ty == Type::BigInt);
    if kept_a_cast || among.iter().any(|arg| is_wide(arg)) { choice } else { widened(choice, result) }
}
