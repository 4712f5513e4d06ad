//! JSON, which is computed as `jsonb`, and the functions that give rows.
//!
//! A `json` value is text in expressions. [`Wrapper::Jsonb`] lets one operation pass its `jsonb` straight to the next.

use crate::dialect::call::Call;
use crate::dialect::operand::{Spelled, refuse};
use crate::dialect::standard;
use crate::dialect::standard::integers::narrowed;
use crate::sql::{Expr, Node, Precedence, Wrapper, sql};
use crate::values::calendar::DAY;
use crate::{Arg, Dialect, Encoding, Function, TableFunction, Type};

const MOST_ARGUMENTS: usize = 100;

/// `None` for a function that has nothing to do with JSON.
pub(super) fn call(c: &Call<'_>) -> Option<Spelled> {
    use Function::*;
    let operands = || c.args.iter().map(operand).collect::<Vec<_>>();
    let infix = |operator, operands| Expr::from(Node::Infix(operator, Precedence::Concat, operands));
    let is_json = *c.result == Type::Json;
    let value = match c.function {
        Coalesce if is_json => {
            return Some(
                standard::call(c).map(|text| Expr::call("coalesce", operands()).wrapped(Wrapper::Jsonb, text)),
            );
        }
        JsonGet => infix(if is_json { "->" } else { "->>" }, operands()),
        JsonPath if c.args.len() == 1 => {
            infix(if is_json { "#>" } else { "#>>" }, vec![jsonb(&c.args[0]), sql!("'{}'")])
        }
        JsonPath => Expr::call(if is_json { "jsonb_extract_path" } else { "jsonb_extract_path_text" }, operands()),
        JsonContains => infix("@>", operands()),
        JsonConcat => infix("||", operands()),
        ToJson if *c.ty() == Type::Json => jsonb(&c.args[0]),
        ToJson if c.ty().is_text() && c.args[0].sql.is_constant() => {
            sql!("to_jsonb($1)", c.args[0].bare().cast("text"))
        }
        ToJson => c.named("to_jsonb").ok()?,
        // The planner would work a constant out even in a branch that no row takes.
        JsonLength if c.args[0].sql.is_constant() => sql!("jsonb_array_length((SELECT $1))", jsonb(&c.args[0])),
        JsonType | JsonLength | JsonHas | JsonStripNulls | JsonArray | JsonObject => {
            Expr::call(c.function.name(), operands())
        }
        _ => return None,
    };
    if c.args.len() > MOST_ARGUMENTS {
        return Some(refuse(format!("PostgreSQL's functions take at most {MOST_ARGUMENTS} arguments")));
    }
    let value = if is_json { value.clone().wrapped(Wrapper::Jsonb, value.cast("text")) } else { value };
    Some(require_utf8(c.dialect).map(|()| value))
}

pub(super) fn table_call(dialect: &Dialect, function: TableFunction, args: &[Arg]) -> Spelled {
    let series = |step: Expr| sql!("generate_series($1, $2, $3)", args[0], args[1], step);
    let of_units = |unit: &str| series(sql!(format!("$1 * INTERVAL '1 {unit}'"), args[2].bare()));
    match function {
        TableFunction::Integers => Ok(Expr::call(function.name(), args.iter().map(|arg| arg.sql.clone()))),
        TableFunction::Times => Ok(match args[2].integer() {
            Some(step) if step % DAY == 0 => series(sql!(format!("INTERVAL '{} days'", step / DAY))),
            _ => of_units("microsecond"),
        }),
        TableFunction::Months => Ok(of_units("month")),
        _ => require_utf8(dialect).map(|()| Expr::call(function.name(), args.iter().map(operand))),
    }
}

fn require_utf8(dialect: &Dialect) -> Result<(), crate::Unsupported> {
    match dialect.capabilities.encoding {
        Encoding::Utf8 | Encoding::Utf8WithoutCase => Ok(()),
        _ => refuse("this database is not in UTF-8, so it reads characters and orders JSON's keys otherwise"),
    }
}

fn operand(arg: &Arg) -> Expr {
    match &arg.ty {
        Type::Json => jsonb(arg),
        ty if ty.is_integer() => narrowed(arg),
        _ => arg.sql.clone(),
    }
}

fn jsonb(arg: &Arg) -> Expr {
    match arg.sql.wears(Wrapper::Jsonb) {
        true => arg.sql.clone().without(Wrapper::Jsonb),
        false => arg.bare().without(Wrapper::Decoding).cast("jsonb"),
    }
}
