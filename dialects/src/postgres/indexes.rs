//! What PostgreSQL's indexes can find. One serves only comparisons in its own type and collation.

use super::{Postgres, computed_type};
use crate::dialect::rules::NativeType;
use crate::dialect::seeks::{IndexedColumn, Indexes, Key, Search, Sought};
use crate::dialect::text_order::TextOrder;
use crate::sql::{Expr, Item, Node, Select, Source, Wrapper, sql};
use crate::{Dialect, IndexPlace, Type};

impl Indexes for Postgres {
    fn sought(&self, dialect: &Dialect, column: IndexedColumn<'_>, value: &Key, search: Search) -> Option<Sought> {
        if !column.ty.is_textual() {
            return Some(Sought::Unchanged);
        }
        let collated = in_collation(column, value);
        if search == Search::Order {
            let agrees = is_plain_text(column)
                && dialect.capabilities.encoding.orders_by_code_point()
                && column.collation().is_some_and(goes_by_code_points);
            return agrees.then(|| match column.native.collation {
                Some("C") => Sought::Unchanged,
                _ => Sought::Wider(collated.unwrap_or(value.arg.bare())),
            });
        }
        if let Some(name) = own_type(column, &value.arg.ty) {
            return Some(Sought::Wider(collated.unwrap_or(value.arg.bare()).cast(name)));
        }
        let has_own_collation = column.native.collation.is_some_and(|name| name != "C");
        Some(match collated {
            _ if !column.ty.is_text() => return None,
            None if is_padded(column) => match value.arg.text() {
                Some(text) if has_own_collation || text.ends_with(' ') => Sought::Wider(value.arg.bare()),
                Some(_) if matches!(column.ty, Type::Char(_)) => Sought::Exact(value.arg.bare()),
                None if !has_own_collation && value.arg.sql.wears(Wrapper::Unpadding) => Sought::Unchanged,
                _ => Sought::Wider(value.arg.bare().cast("bpchar")),
            },
            Some(value) if is_padded(column) => Sought::Wider(value.cast("bpchar")),
            // Such a collation may ignore case.
            _ if has_own_collation => Sought::Wider(collated.unwrap_or(value.arg.bare())),
            Some(value) => Sought::Exact(value),
            None => Sought::Unchanged,
        })
    }

    fn text_order(&self, column: IndexedColumn<'_>) -> Option<TextOrder> {
        match column.collation()? {
            name if goes_by_code_points(name) && is_padded(column) => Some(TextOrder::Padded),
            _ if !is_plain_text(column) && !is_padded(column) => None,
            "C" | "POSIX" | "ucs_basic" => None,
            name if goes_by_code_points(name) => Some(TextOrder::CodePoints),
            name => is_a_language(name).then_some(TextOrder::Digits),
        }
    }

    /// The planner would count two comparisons as independent, and expect far too few rows. It does not look into this.
    fn recheck(&self, exact: Expr) -> Expr {
        sql!("coalesce($1, FALSE)", exact)
    }

    fn compares_with_wider(&self, ty: &Type) -> bool {
        *ty == Type::Date
    }
}

fn is_padded(column: IndexedColumn<'_>) -> bool {
    matches!(column.ty, Type::Char(_)) || column.native.name == Some("bpchar")
}

fn is_plain_text(column: IndexedColumn<'_>) -> bool {
    column.ty.is_text() && !is_padded(column) && column.native.name != Some("name")
}

/// The catalog reports `C.UTF-8` only where it has seen that the C library sorts it so.
fn goes_by_code_points(collation: &str) -> bool {
    matches!(collation, "C" | "POSIX" | "C.UTF-8" | "ucs_basic" | "pg_c_utf8")
}

/// Whether it names a locale, such as `de_DE.utf8`, with no options. An option may sort digits as numbers.
fn is_a_language(collation: &str) -> bool {
    let is_of_libc = matches!(collation.as_bytes(), [b'a'..=b'z', b'a'..=b'z', b'_', b'A'..=b'Z', b'A'..=b'Z', ..]);
    (is_of_libc || collation.ends_with("-x-icu")) && !["-u-", "@", "\""].iter().any(|mark| collation.contains(mark))
}

/// The value in the column's collation. `None` if the comparison would have that anyway.
fn in_collation(column: IndexedColumn<'_>, value: &Key) -> Option<Expr> {
    let may_have_another = match &value.stored {
        Some(stored) => NativeType::from(stored.native_type.as_deref()).collation.is_some(),
        None => {
            value.arg.sql.contains(&|node| matches!(node, Node::Column { .. } | Node::Subquery(_) | Node::Collate(..)))
        }
    };
    match column.native.collation {
        Some("C") => None,
        name => may_have_another.then(|| value.arg.bare().collate(&format!("\"{}\"", name.unwrap_or("default")))),
    }
}

/// The type of a column that is read as text, if values of the type `from` can be cast to it without failing.
fn own_type<'a>(column: IndexedColumn<'a>, from: &Type) -> Option<&'a str> {
    // The `=` of a type outside the search path would not be found, and a type with no index may have none.
    let name = column.native.name.filter(|name| !name.contains('.'))?;
    let is_indexed = column.indexing.place != IndexPlace::Unknown;
    let is_read_as_text = matches!(column.ty, Type::Other(_)) || name == "jsonb";
    (name == "citext" || (is_indexed && is_read_as_text && from == column.ty)).then_some(name)
}

/// A predicate that the columns match a key, with one bound array per column. `select_list` reads several arrays.
pub(super) fn among_arrays(columns: &[Key], select_list: &str) -> Expr {
    let pair = |(number, column): (usize, &Key)| {
        let ty = &column.arg.ty;
        let element = if ty.is_integer() { "bigint".to_owned() } else { computed_type(ty) };
        let array = Expr::from(Node::Parameter(format!("${number}"))).cast(&format!("{element}[]"));
        match column.indexed() {
            Some(own) if is_padded(own) => (own.sql.clone(), array.cast("bpchar[]")),
            Some(own) if is_plain_text(own) => (own.sql.clone(), array),
            Some(own) if let Some(name) = own_type(own, ty).filter(|name| !name.ends_with(']')) => {
                (own.sql.clone(), array.cast(&format!("{name}[]")))
            }
            _ if column.arg.sql.wears(Wrapper::Unpadding) => {
                (column.arg.sql.clone().without(Wrapper::Unpadding), array.cast("bpchar[]"))
            }
            _ => (column.arg.bare(), array),
        }
    };
    let (tested, arrays): (Vec<_>, Vec<_>) = (1..).zip(columns).map(pair).unzip();
    if let ([column], [array]) = (&tested[..], &arrays[..]) {
        return sql!("$1 = ANY($2)", column, array);
    }
    let from = Some(Source::Function { call: Expr::call("unnest", arrays), alias: "shipped".into() });
    let keys = Select { items: vec![Item::from(Expr::word(select_list))], from, ..Select::default() };
    Expr::in_query(tested, keys)
}
