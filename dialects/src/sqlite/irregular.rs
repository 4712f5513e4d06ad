//! Finds the values that are not of their column's type, or are not spelled as Downdraft writes them.

use super::affinity::Affinity;
use super::{Sqlite, UTF8, numbers, spellings, storage};
use crate::dialect::call::Call;
use crate::dialect::rules::{NativeType, Rules};
use crate::dialect::standard;
use crate::sql::{Expr, Item, Precedence, Query, Select, Source, TableName, Wrapper, sql};
use crate::{Arg, DeclaredColumn, FlexibleTyping, REPLAN_ADVICE, Type};

impl FlexibleTyping for Sqlite {
    fn is_irregular(&self, column: &DeclaredColumn<'_>) -> Option<Expr> {
        let outside = (!matches!(column.ty, Type::BigInt) && column.ty.is_integer())
            .then(|| standard::outside(exact(column), &column.ty));
        Some(Expr::any([has_another_form(column)?].into_iter().chain(outside)))
    }

    fn is_too_wide(&self, column: &DeclaredColumn<'_>) -> Option<Expr> {
        let (low, high) = column.ty.integer_range().filter(|_| column.ty != Type::BigInt)?;
        Some(sql!("$1 NOT BETWEEN $2 AND $3 AND typeof($1) = 'integer'", exact(column), low, high))
    }

    fn checked(&self, column: &DeclaredColumn<'_>) -> Expr {
        let regular = storage::read_column(column.sql.clone(), &column.ty, column.native_type.into());
        let Some(irregular) = self.is_irregular(column) else { return regular };
        let failure =
            self.fail(self.text(&format!("{} has irregular values{REPLAN_ADVICE}", column.label)), &column.ty);
        let check = |value: Expr| Expr::case(vec![(irregular.clone(), failure.clone())], Some(value));
        let stored = exact(column).wrapped(Wrapper::Regularity, check(exact(column)));
        match column.ty {
            Type::Decimal { .. } => stored.wrapped(Wrapper::Decoding, check(regular)),
            // Without an affinity, 1 and 1.0 are equal, though their texts are not.
            _ if regular == exact(column) && affinity(column) != Affinity::Blob => stored,
            _ => check(regular),
        }
    }

    /// A subquery resolves its columns' collations, and a custom one may be missing on this connection.
    fn handed_on(&self, column: Expr, native_type: Option<&str>) -> Expr {
        let is_built_in = |name: &str| ["nocase", "rtrim", "unknown"].contains(&name.to_ascii_lowercase().as_str());
        if NativeType::from(native_type).collation.is_none_or(is_built_in) { column } else { column.collate("BINARY") }
    }

    fn read(&self, column: &DeclaredColumn<'_>) -> Expr {
        let regular = storage::read_column(column.sql.clone(), &column.ty, column.native_type.into());
        let Some(irregular) = has_another_form(column) else { return regular };
        let mut value = spellings::read(&exact(column), &column.ty, self.utf16);
        if self.can_reject(&column.ty) {
            value = sql!("coalesce($1, $2)", value, self.fail(message(column, &[]), &column.ty));
        }
        Expr::case(vec![(irregular, value)], Some(regular))
    }

    fn rejection(&self, column: &DeclaredColumn<'_>, key: &[&str]) -> Option<(Expr, Expr)> {
        let irregular = has_another_form(column).filter(|_| self.can_reject(&column.ty))?;
        let value = spellings::read(&exact(column), &column.ty, self.utf16);
        Some((Expr::all([irregular, value.is_null()]), message(column, key)))
    }

    fn survey(&self, table: TableName, conditions: &[Expr], limit: Option<u64>) -> Query {
        let names: Vec<_> = (1..=conditions.len()).map(|number| format!("found_{number}")).collect();
        let items =
            conditions.iter().zip(&names).map(|(condition, name)| Item::named(condition.clone(), name)).collect();
        let rows = Select { items, from: Some(Source::Table { name: table, alias: None }), ..Select::default() };
        let any = |name: &String| Item::from(sql!("max($1)", Expr::column(None, name)));
        let from = Some(Source::query(Query { limit, ..rows.into() }, "surveyed"));
        Select { items: names.iter().map(any).collect(), from, ..Select::default() }.into()
    }
}

/// `IS`, which checks for irregular values only if the stored values differ. In a table comparison few do.
pub(super) fn not_distinct(c: &Call<'_>) -> Expr {
    let is_stored = |arg: &Arg| arg.ty.is_decimal() && arg.sql.wears(Wrapper::Decoding);
    let decodes_both = c.args.iter().all(is_stored);
    let stored = |arg: &Arg| if decodes_both { arg.sql.clone().without(Wrapper::Decoding) } else { arg.sql.clone() };
    let (equal, stored) = (sql!("$1 IS $2", c.args[0], c.args[1]), [stored(&c.args[0]), stored(&c.args[1])]);
    if !stored.iter().any(|value| value.wears(Wrapper::Regularity)) {
        return equal;
    }
    let [left, right] = stored.map(|value| value.without(Wrapper::Regularity));
    sql!("$1 IS $2 OR $3", left, right, equal)
}

impl Sqlite {
    /// Whether reading can fail. Any value converts to text, except a blob in a UTF-16 file.
    fn can_reject(&self, ty: &Type) -> bool {
        !ty.is_textual() || (self.utf16 && !matches!(ty, Type::Other(_)))
    }
}

/// The column with BINARY collation, since its declared one may be missing on this connection.
fn exact(column: &DeclaredColumn<'_>) -> Expr {
    let value = column.sql.clone();
    if NativeType::from(column.native_type).collation.is_some() { value.collate("BINARY") } else { value }
}

fn message(column: &DeclaredColumn<'_>, key: &[&str]) -> Expr {
    let shown = |value: &Expr| sql!("substr(quote($1), 1, 60)", value);
    let (mut parts, mut words) = (Vec::new(), format!("column {}", column.label));
    for (position, name) in key.iter().enumerate() {
        words += if position == 0 { " in the row with " } else { ", " };
        parts.extend([UTF8.text(&format!("{words}{name} = ")), shown(&Expr::column(None, name))]);
        words.clear();
    }
    let problem = format!(" is not a valid {}", column.ty);
    parts.extend([UTF8.text(&format!("{words}: ")), shown(&column.sql), UTF8.text(&problem)]);
    Expr::chain("||", Precedence::Concat, parts).expect("a message has parts")
}

/// The affinity that was applied to the column's values on insert.
fn affinity(column: &DeclaredColumn<'_>) -> Affinity {
    match NativeType::from(column.native_type).name {
        _ if !column.in_table => Affinity::Blob,
        Some(name) => Affinity::of(name),
        None => Affinity::of(&UTF8.type_name(&column.ty)),
    }
}

/// A predicate for values that [`storage::read_column`] would read differently from the connector.
fn has_another_form(column: &DeclaredColumn<'_>) -> Option<Expr> {
    let (ty, native, value) = (&column.ty, NativeType::from(column.native_type), exact(column));
    let affinity = affinity(column);
    let not_stored_as = |class: &str| sql!(format!("typeof($1) NOT IN ('{class}', 'null')"), column.sql);
    let as_it_is = if affinity.makes_numbers() { value.clone() } else { value.clone().without_affinity() };
    // Comparing is faster than `typeof`, and an index serves it. Numbers sort before text, and text before blobs.
    let is_blob = sql!("$1 >= $2", value, Expr::word("X''"));
    Some(match (ty, affinity) {
        (Type::Char(_), Affinity::Text) if column.in_key => sql!("$1 OR $2 GLOB '* '", is_blob, column.sql),
        (Type::Char(_), Affinity::Text) => return None,
        _ if storage::holds_text_as_numbers(ty, native) => sql!("typeof($1) IN ('real', 'blob')", column.sql),
        (Type::Text | Type::Varchar(_) | Type::Json | Type::Other(_), Affinity::Text) => is_blob,
        (Type::Text | Type::Varchar(_) | Type::Char(_) | Type::Json | Type::Other(_), _) => not_stored_as("text"),
        (Type::Binary, _) => not_stored_as("blob"),
        (Type::Boolean, _) => sql!("$1 NOT IN (0, 1)", as_it_is),
        (Type::SmallInt | Type::Int | Type::BigInt, Affinity::Numeric) => sql!("$1 <> CAST($1 AS integer)", value),
        (Type::SmallInt | Type::Int | Type::BigInt, _) => not_stored_as("integer"),
        (Type::Real | Type::Double, Affinity::Real) => sql!("$1 >= ''", value),
        (Type::Real | Type::Double, _) => not_stored_as("real"),
        (Type::Numeric, _) => sql!("$1 <= -9e999 OR $1 >= 9e999", as_it_is),
        (Type::Decimal { precision, scale }, _) => numbers::is_irregular(&as_it_is, *precision, *scale),
        (Type::Date, _) => sql!("$1 IS NOT date($1, '+0 days')", value),
        (Type::Time, _) => is_irregular_clock(&value, "time", 8, 6),
        (Type::Timestamp(places) | Type::TimestampTz(places), _) => is_irregular_clock(&value, "datetime", 19, *places),
        (Type::Uuid, _) => is_regular_uuid(&value).negated(),
    })
}

/// `function` writes whole seconds, in `length` characters. A regular fraction has six digits, and is not zero.
fn is_irregular_clock(value: &Expr, function: &str, length: i64, places: u8) -> Expr {
    let differs = |text: &Expr| sql!(format!("$1 IS NOT {function}($1, '+0 days')"), text);
    if places == 0 {
        return differs(value);
    }
    let (whole, fraction) = (sql!("substr($1, 1, $2)", value, length), sql!("substr($1, $2)", value, length + 1));
    let digits = format!(".{}{}", "[0-9]".repeat(places.into()), "0".repeat(6 - usize::from(places)));
    sql!(
        "$1 AND ($2 OR $3 NOT GLOB $4 OR $3 = '.000000')",
        differs(value),
        differs(&whole),
        fraction,
        UTF8.text(&digits)
    )
}

fn is_regular_uuid(value: &Expr) -> Expr {
    sql!(
        "typeof($1) <> 'blob' AND $1 GLOB '????????-????-????-????-????????????' AND $1 NOT GLOB '*[^0-9a-f-]*' \
         AND length(replace($1, '-', '')) = 32",
        value
    )
}
