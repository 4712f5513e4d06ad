//! Whether a database can find a relation's rows by an index.

use super::passed_on;
use crate::catalog::Table;
use crate::ir::{Column, Op, Rel};

pub enum Indexed<'a> {
    /// The tree only filters this table, which has an index that begins with one of the keys.
    Yes(&'a Table),
    /// It only filters this table, which has none.
    No(&'a Table),
    Unknown,
}

impl<'a> Indexed<'a> {
    /// `is_key` is given positions in the table.
    pub fn of(table: &'a Table, is_key: impl Fn(&usize) -> bool) -> Self {
        let all = table.indexes.iter().map(|index| &index.columns[..]).chain([&table.primary_key[..]]);
        if table.is_view {
            Self::Unknown
        } else if table.indexed_by().any(|index| index.first().is_some_and(&is_key)) {
            Self::Yes(table)
        } else if all.flatten().any(is_key) {
            // A partial index may serve, or one whose first columns a filter fixes.
            Self::Unknown
        } else {
            Self::No(table)
        }
    }
}

pub fn indexed<'a>(rel: &'a Rel, keys: &[&Column]) -> Indexed<'a> {
    match &*rel.op {
        Op::Filter { input, .. } => indexed(input, keys),
        Op::Project { input, columns } => {
            let values = columns.iter().filter(|(column, _)| keys.contains(&column));
            indexed(input, &values.filter_map(|(_, value)| passed_on(value)).collect::<Vec<_>>())
        }
        Op::Scan(scan) if !keys.is_empty() => Indexed::of(&scan.table, |position| {
            scan.columns.iter().any(|(own, at)| at == position && keys.contains(&own))
        }),
        _ => Indexed::Unknown,
    }
}
