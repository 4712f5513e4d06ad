//! How PostgreSQL columns are read and written, and how they change stored values.

use super::{Postgres, computed_type};
use crate::dialect::rules::{NativeType, Rules};
use crate::sql::{Expr, Wrapper, sql};
use crate::{Arg, Storage, Type};

const MONEY: &str = "money";
/// The digits of `money`, which counts its smallest unit in 64 bits.
const MONEY_DIGITS: u8 = 19;

/// A type's name without its modifier, as `bit varying[]` for `bit varying(5)[]`.
fn unmodified(name: &str) -> String {
    match (name.split_once('('), name.rsplit_once(')')) {
        (Some((head, _)), Some((_, tail))) => format!("{head}{tail}"),
        _ => name.to_owned(),
    }
}

/// If CAST to this type truncates long values, the unbounded type to use instead.
fn whole_type(name: &str) -> Option<&'static str> {
    let has_length = name.contains('(');
    Some(match unmodified(name).as_str() {
        "name" | "\"char\"" => "text",
        "name[]" | "\"char\"[]" => "text[]",
        "bit" | "bit varying" if has_length => "varbit",
        "bit[]" | "bit varying[]" if has_length => "varbit[]",
        "character[]" if has_length => "bpchar[]",
        "character varying[]" if has_length => "varchar[]",
        _ => return None,
    })
}

/// Whether a column that is read as text is of another type, such as `citext`, `jsonb` or an enum.
fn is_stored_otherwise(ty: &Type, native: NativeType<'_>) -> bool {
    let is_text = |name: &str| match unmodified(name).as_str() {
        "text" | "varchar" | "character varying" | "char" | "character" => true,
        "bpchar" => *ty != Type::Text,
        _ => false,
    };
    ty.is_textual() && (!ty.is_text() || native.name.is_some_and(|name| !is_text(name)))
}

/// The column of a `sql` step has no native type, so only its digits show that it may be `money`.
fn may_be_money(ty: &Type, native: NativeType<'_>) -> bool {
    matches!(ty, Type::Decimal { precision: MONEY_DIGITS, .. }) && native.name.is_none_or(|name| name == MONEY)
}

pub(super) fn read_column(column: Expr, ty: &Type, native: NativeType<'_>) -> Expr {
    let cast = |wrapper| column.clone().wrapped(wrapper, column.clone().cast(&computed_type(ty)));
    let value = match ty {
        // The cast must stay under IS NULL too, which is true of a composite value whose fields are all NULL.
        Type::Other(_) => column.clone().cast(&computed_type(ty)),
        _ if is_stored_otherwise(ty, native) => cast(Wrapper::Decoding),
        _ if may_be_money(ty, native) => column.cast("numeric"),
        Type::Char(_) => cast(Wrapper::Unpadding),
        _ => column,
    };
    // Two other collations would clash in a comparison, and one that is not deterministic would ignore case.
    if ty.is_textual() && native.collation.is_some_and(|name| name != "C") { Postgres.exact(value) } else { value }
}

pub(super) fn write_column(value: Expr, ty: &Type, native: NativeType<'_>) -> Expr {
    match (native.name, ty) {
        // An assignment refuses the long value that CAST would cut.
        (Some(name), _) if let Some(whole) = whole_type(name) => value.cast(whole),
        (Some(name), _) if is_stored_otherwise(ty, native) => value.cast(name),
        (None, Type::Json) => value.cast("json"),
        _ if value.is_null_literal() || ty.is_float() => value,
        _ => value.without(Wrapper::Type),
    }
}

pub(super) fn storage(from: &Type, ty: &Type, native: NativeType<'_>) -> Storage {
    let name = native.name.unwrap_or_default();
    match ty {
        _ if whole_type(name).is_some_and(|whole| whole.starts_with("text")) => Storage::Cuts,
        _ if name == MONEY && from.is_textual() && ty.is_number() => Storage::Parses,
        Type::Other(_) => Storage::Respells,
        Type::Json if name != "json" => Storage::Respells,
        Type::Text if name == "bpchar" => Storage::Respells,
        Type::Time | Type::Numeric if name.contains('(') && !name.starts_with("time(6)") => Storage::Respells,
        _ => Storage::Plain,
    }
}

pub(super) fn store(value: &Arg, ty: &Type, native: NativeType<'_>, misfit: &dyn Fn(&str) -> Expr) -> Expr {
    let name = native.name.unwrap_or_default();
    if name == MONEY && ty.is_number() {
        // Plain numbers go through `numeric`, since a locale may read the point as a thousands separator.
        let is_plain = sql!("$1 ~ $2", Postgres.exact(value.sql.clone()), Postgres.text("^ *[+-]?[0-9]*[.]?[0-9]+ *$"));
        let (plain, local) = (value.sql.clone().cast("numeric").cast(MONEY), value.sql.clone().cast(MONEY));
        return Expr::case(vec![(is_plain, plain)], Some(local)).cast("numeric");
    }
    let stored = value.bare().cast(name);
    let given_back = if ty.is_textual() { stored.clone().cast("text") } else { stored.clone() };
    match whole_type(name) {
        Some(whole) => {
            let exact = |text: Expr| if whole.starts_with("varbit") { text } else { Postgres.exact(text) };
            let is_cut = sql!("$1 <> $2", stored.cast(whole), exact(value.bare().cast(whole)));
            Expr::case(vec![(is_cut, misfit("the wrong length"))], Some(given_back))
        }
        None => given_back,
    }
}
