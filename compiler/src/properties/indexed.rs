//! Whether a database can find a relation's rows by an index.

use super::passed_on;
use crate::catalog::Table;
use crate::ir::{Column, Op, Rel};

/// A table with fewer rows is read whole in about a millisecond, so it needs no plan of its own.
pub const LARGE_TABLE: u64 = 10_000;

pub enum Indexed<'a> {
    /// The tree only filters this table, which has an index that begins with one of the keys.
    Yes(&'a Table),
    /// It only filters this table, which has none.
    No(&'a Table),
    Unknown,
}

pub fn indexed<'a>(rel: &'a Rel, keys: &[&Column]) -> Indexed<'a> {
    match &*rel.op {
        Op::Filter { input, .. } => indexed(input, keys),
        Op::Project { input, columns } => {
            let values = columns.iter().filter(|(column, _)| keys.contains(&column));
            indexed(input, &values.filter_map(|(_, value)| passed_on(value)).collect::<Vec<_>>())
        }
        Op::Scan(scan) if !scan.table.is_view && !keys.is_empty() => {
            let table = &*scan.table;
            let is_key = |position: &usize| scan.columns.iter().any(|(own, at)| at == position && keys.contains(&own));
            let all = || table.indexes.iter().map(|index| &index.columns[..]).chain([&table.primary_key[..]]);
            if table.indexed_by().any(|index| index.first().is_some_and(is_key)) {
                Indexed::Yes(table)
            } else if all().flatten().any(is_key) {
                // A partial index may serve, or one whose first columns a filter fixes.
                Indexed::Unknown
            } else {
                Indexed::No(table)
            }
        }
        _ => Indexed::Unknown,
    }
}
