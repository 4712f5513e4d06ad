//! Sorts text by code point in UTF-16 files, where BINARY compares UTF-16 bytes.
//!
//! The RTRIM collation always compares UTF-8. Appending NUL, which sorts first, makes trailing spaces count.

use crate::dialect::call::{Aggregation, Call};
use crate::dialect::operand::Spelled;
use crate::dialect::standard;
use crate::sql::{Expr, Select, Source, TableName, sql};
use crate::{AggregateFunction, Arg, Function};

pub(super) fn test() -> Select {
    let from = Source::Table { name: TableName::new(None, "pragma_encoding"), alias: None };
    Select { from: Some(from), filter: vec![sql!("encoding <> 'UTF-8'")], ..Select::default() }
}

/// A key that sorts by code point.
pub(super) fn sort_key(text: &Expr) -> Expr {
    sql!("$1 || char(0)", text.clone().without_collation()).collate("RTRIM")
}

/// The text that a sort key was made of: `substr` stops at the NUL.
fn text_of(key: &Expr) -> Expr {
    sql!("substr($1, 1)", key).collate("BINARY")
}

/// `None` for a function that orders no text.
pub(super) fn call(c: &Call<'_>) -> Option<Spelled> {
    use Function::*;
    if !matches!(c.function, Lt | LtEq | Gt | GtEq | Greatest | Least) || !c.ty().is_textual() {
        return None;
    }
    let keys: Vec<_> = c.args.iter().map(|arg| Arg { sql: sort_key(&arg.sql), ..arg.clone() }).collect();
    let of_keys = Call { args: &keys, ..*c };
    Some(match c.function {
        Greatest => standard::extreme_of_known(&of_keys, "max").map(|key| text_of(&key)),
        Least => standard::extreme_of_known(&of_keys, "min").map(|key| text_of(&key)),
        _ => standard::call(&of_keys),
    })
}

/// `None` for an aggregate that orders no text.
pub(super) fn aggregate(a: &Aggregation<'_>) -> Option<Expr> {
    let orders_text = matches!(a.function, AggregateFunction::Min | AggregateFunction::Max) && a.ty().is_textual();
    orders_text.then(|| text_of(&a.of(a.function.name(), a.value())))
}
