//! How DuckDB columns are read and written, and how they change stored values.

use super::Duckdb;
use crate::dialect::rules::{NativeType, Rules};
use crate::sql::{Expr, Wrapper, sql};
use crate::{Arg, Storage, Type};

/// A type's name without the names of its fields and the labels of its enums, where those are quoted.
fn unquoted(name: &str) -> String {
    let mut open = None;
    let is_outside = |c: &char| {
        let is_quote = open.map_or(matches!(c, '\'' | '"'), |quote| quote == *c);
        if is_quote {
            open = open.xor(Some(*c));
        }
        !is_quote && open.is_none()
    };
    name.chars().filter(is_outside).collect()
}

/// Whether a type is one of `parts`, or is made of one. A word that a space follows is a field's name.
fn has_part(name: &str, parts: &[&str]) -> bool {
    unquoted(name).split(['(', ')', ',', '[']).any(|part| parts.contains(&part.rsplit(' ').next().unwrap_or(part)))
}

/// Whether values travel as JSON. Their usual text would lose a union's tag, the types in a variant, or NULL among
/// JSON.
fn travels_as_json(name: &str) -> bool {
    // DuckDB has no JSON for a variant inside another type.
    matches!(name, "VARIANT" | "JSON[]") || (has_part(name, &["UNION"]) && !has_part(name, &["VARIANT"]))
}

fn to_text(value: Expr, name: &str) -> Expr {
    let spelled = match name {
        "VARIANT" => value.cast("json"),
        _ if travels_as_json(name) => sql!("to_json($1)", value),
        _ => value,
    };
    spelled.cast("varchar")
}

fn from_text(text: Expr, name: &str) -> Expr {
    if travels_as_json(name) { text.cast("json").cast(name) } else { text.cast(name) }
}

/// The text of a DuckDB-specific value. Fails if the text would not convert back to that value.
fn checked_text(value: Expr, name: &str) -> Expr {
    let text = to_text(value.clone(), name);
    if !has_part(name, &["UNION", "VARIANT", "GEOMETRY"]) && (name == "JSON[]" || !name.contains("JSON[")) {
        return if travels_as_json(name) { text } else { value.wrapped(Wrapper::Decoding, text) };
    }
    let is_lost = sql!("$1 IS DISTINCT FROM $2", from_text(text.clone(), name), value);
    let advice = Duckdb.text(&format!(" would not come back from its text as the same {name}; cast it in a sql step"));
    let message = sql!("$1 || $2 || $3", Duckdb.text("the value "), value.clone().cast("varchar"), advice);
    unless_null(value, Expr::case(vec![(is_lost, Duckdb.fail(message, &Type::Text))], Some(text)))
}

/// DuckDB casts NULL to a union with a tag, and from a variant to JSON's `null`.
fn unless_null(value: Expr, result: Expr) -> Expr {
    Expr::case(vec![(value.is_null(), sql!("NULL"))], Some(result))
}

pub(super) fn read_column(column: Expr, ty: &Type, native: NativeType<'_>) -> Expr {
    let name = native.name.unwrap_or_default().to_ascii_lowercase();
    let is_stored_otherwise = match ty {
        Type::TimestampTz(_) | Type::Json | Type::Other(_) => true,
        // An enum sorts by position, and an unsigned integer cannot go below zero.
        _ => name.starts_with("enum") || (ty.digits().is_some() && name.starts_with('u')),
    };
    match (ty, native.name) {
        (Type::Char(_), _) => sql!("rtrim($1, ' ')", column),
        (Type::Other(_), Some(name)) => checked_text(column, name),
        _ if is_stored_otherwise => column.clone().wrapped(Wrapper::Decoding, column.cast(&Duckdb.computed_type(ty))),
        _ if native.collation.is_some() => column.collate("\"C\""),
        _ => column,
    }
}

pub(super) fn write_column(value: Expr, ty: &Type, native: NativeType<'_>) -> Expr {
    match (ty, native.name) {
        (Type::Other(_), Some(name)) if travels_as_json(name) => from_text(value, name),
        _ => value.without(Wrapper::Type),
    }
}

pub(super) fn storage(from: &Type, ty: &Type, native: NativeType<'_>) -> Storage {
    match (from, ty) {
        (_, Type::Other(_)) if !travels_as_json(native.name.unwrap_or_default()) => Storage::Respells,
        (Type::Other(source), Type::Other(_)) if travels_as_json(source) => Storage::Plain,
        (_, Type::Other(_)) => Storage::Parses,
        _ => Storage::Plain,
    }
}

pub(super) fn store(value: &Arg, native: NativeType<'_>) -> Expr {
    let name = native.name.unwrap_or_default();
    let text = checked_text(value.sql.clone().cast(name), name);
    if travels_as_json(name) { unless_null(value.sql.clone(), text) } else { text }
}

/// Whether DuckDB cannot change a value of the type in place.
pub(super) fn is_rewritten(name: &str) -> bool {
    unquoted(name).contains('[') || has_part(name, &["MAP", "UNION", "VARIANT"])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_names_of_fields_and_labels_are_no_parts_of_a_type() {
        let is_variant = |name| has_part(name, &["VARIANT"]);
        assert!(
            ["VARIANT", "VARIANT[]", "STRUCT(a INTEGER, \"it's\" VARIANT)", "MAP(DATE, VARIANT)"]
                .into_iter()
                .all(is_variant)
        );
        assert!(!["STRUCT(VARIANT INTEGER)", "ENUM('a', 'it''s, VARIANT)')"].into_iter().any(is_variant));
    }
}
