//! Keys that come as a bound JSON array.
//!
//! The server looks them up in the table's index, or else puts them in an index of their own and scans the table. It can
//! do that only with short values of the column's collation, and would otherwise compare every row with every key.

use super::indexes::SUBQUERY_KEY_LENGTH;
use super::storage::Declared;
use super::{Flavor, tables};
use crate::dialect::operand::Spelled;
use crate::dialect::rules::cannot_ship;
use crate::sql::{Expr, Item, Node, Select, Source, Wrapper, sql};
use crate::{Arg, Dialect, IndexPlace, Key, Type};

pub(super) fn shipped_keys(flavor: Flavor, dialect: &Dialect, columns: &[Key]) -> Spelled {
    let leads_index = |column: &Key| column.indexing().is_some_and(|own| own.place == IndexPlace::Leading);
    let has_index = columns.iter().any(|column| leads_index(column) && dialect.can_seek(column));
    let (mut definitions, mut tested, mut items) = (Vec::new(), Vec::new(), Vec::new());
    for (position, column) in columns.iter().enumerate() {
        let (ty, name) = (&column.arg.ty, format!("key_{position}"));
        definitions.push(Expr::word(format!("{name} {} PATH '$[{position}]'", type_name(flavor, ty)?)));
        let key = Expr::column(None, &name);
        // Bytes come as `\x` and their digits.
        let key = if *ty == Type::Binary { sql!("unhex(substr($1, 3))", key) } else { key };
        let (own, key) = match is_string(ty) {
            true => string_pair(dialect, column, key, has_index, SUBQUERY_KEY_LENGTH / columns.len()),
            false => (column.arg.bare().without(Wrapper::Decoding), key),
        };
        tested.push(own);
        items.push(Item::from(key));
    }
    let call =
        sql!("json_table($1, '$[*]' COLUMNS $2)", Expr::from(Node::Parameter("?".into())), Expr::list(definitions));
    let keys = Select { items, from: Some(Source::Function { call, alias: "shipped".into() }), ..Select::default() };
    Ok(Expr::in_query(tested, keys))
}

fn is_string(ty: &Type) -> bool {
    ty.is_textual() || matches!(ty, Type::Uuid | Type::Binary)
}

fn type_name(flavor: Flavor, ty: &Type) -> Result<String, crate::Unsupported> {
    Ok(match ty {
        Type::Real | Type::Double | Type::Numeric | Type::Boolean => return Err(cannot_ship(ty)),
        _ if ty.is_integer() => "bigint".to_owned(),
        _ if is_string(ty) => format!("longtext CHARACTER SET utf8mb4 COLLATE {}", flavor.exact_collation()),
        Type::Timestamp(_) | Type::TimestampTz(_) => "datetime(6)".to_owned(),
        _ => tables::type_name(flavor, ty),
    })
}

/// The bare column and the key in its collation, where that may use an index. Else a checksum of each.
fn string_pair(dialect: &Dialect, column: &Key, key: Expr, has_index: bool, room: usize) -> (Expr, Expr) {
    let declared = column.indexed().map(|own| Declared::of(own.native));
    let length = match declared.as_ref().map(Declared::parts) {
        Some(("char" | "varchar" | "binary" | "varbinary", &[length])) if length as usize <= room => Some(length),
        _ => None,
    };
    let sought = length.map_or(key.clone(), |length| sql!("left($1, $2)", key, length));
    let seek = match (length.is_some() || has_index, &column.arg.ty) {
        (false, _) => None,
        (true, ty) => dialect.listed_seek(column, &Arg::new(sought.clone(), ty.clone()).into()).or_else(|| {
            let is_bare = *ty == Type::Binary && column.arg.sql.as_column().is_some() && declared.is_some();
            is_bare.then(|| (column.arg.sql.clone(), sought))
        }),
    };
    seek.unwrap_or_else(|| (sql!("crc32($1)", column.arg.bare().without_collation()), sql!("crc32($1)", key)))
}
