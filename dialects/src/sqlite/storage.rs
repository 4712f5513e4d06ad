//! How SQLite columns are read, and how they change stored values.

use super::affinity::Affinity;
use super::{numbers, spellings};
use crate::dialect::rules::NativeType;
use crate::sql::{Expr, Wrapper, sql};
use crate::{Arg, Storage, Type};

/// Whether a text column has numeric affinity, as one declared `string` does. It stores digits as numbers, and also
/// converts text that it is compared with.
pub(super) fn holds_text_as_numbers(ty: &Type, native: NativeType<'_>) -> bool {
    ty.is_textual() && native.name.map_or(*ty == Type::Json, |name| Affinity::of(name).makes_numbers())
}

/// A regular value in the form that is computed with.
pub(super) fn read_column(column: Expr, ty: &Type, native: NativeType<'_>) -> Expr {
    let exact = |value: Expr| if native.collation.is_some() { value.collate("BINARY") } else { value };
    match ty {
        Type::Decimal { precision, scale } => numbers::scaled(column, *precision, *scale),
        Type::Char(_) => sql!("rtrim($1)", column),
        _ if holds_text_as_numbers(ty, native) => column.clone().wrapped(Wrapper::Decoding, exact(column.cast("text"))),
        _ => exact(column),
    }
}

/// Whether the column has no declared type. Its type is then inferred, so values must not be rounded to it.
fn is_undeclared(native: NativeType<'_>) -> bool {
    native.name.is_some_and(|name| name.is_empty() || name.eq_ignore_ascii_case("any"))
}

pub(super) fn storage(from: &Type, ty: &Type, native: NativeType<'_>) -> Storage {
    let may_be_respelled = from.is_textual() || (from.is_number() && !from.is_integer());
    match ty {
        _ if !may_be_respelled => Storage::Plain,
        Type::BigInt if is_undeclared(native) => Storage::Parses,
        _ if holds_text_as_numbers(ty, native) => Storage::Cuts,
        _ => Storage::Plain,
    }
}

/// `value` is text. If it stands for a number, as in `money`, trailing zeros of its fraction may be dropped.
pub(super) fn store(value: &Arg, ty: &Type, misfit: &dyn Fn(&str) -> Expr) -> Expr {
    let number = value.sql.clone().cast("numeric");
    let trimmed =
        sql!("CASE WHEN $1 GLOB '*.*' AND $1 NOT GLOB '*[eE]*' THEN rtrim(rtrim($1, '0'), '.') ELSE $1 END", value);
    if ty.is_integer() {
        let whole = value.sql.clone().cast("integer");
        return sql!(
            "CASE WHEN CAST($1 AS text) <> $2 THEN $3 ELSE $1 END",
            whole,
            trimmed,
            misfit("no plain integer")
        );
    }
    let given_back = spellings::text(&number);
    // A column converts a whole float to an integer, while CAST does not.
    let changes = sql!(
        "$1 <> $2 OR (typeof($3) = 'real' AND abs($3) BETWEEN 1e15 AND 1e19)",
        given_back,
        if ty.is_text() { value.sql.clone() } else { trimmed },
        number
    );
    let stored =
        Expr::case(vec![(changes, misfit("digits that SQLite would store as another number"))], Some(given_back));
    let mut branches = vec![(sql!("$1 = $2", number, value), stored)];
    if *ty == Type::Json {
        branches.insert(0, (sql!("$1 IS NOT NULL AND NOT json_valid($1)", value), misfit("no JSON")));
    }
    Expr::case(branches, Some(value.sql.clone()))
}
