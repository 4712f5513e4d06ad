//! What a dialect is told of a table's column, to write a condition that its index serves.

use std::sync::Arc;

use downdraft_dialects::{Arg, Dialect, IndexPlace, Indexing, Key, StoredColumn, sql};

use crate::catalog::Table;

/// `None` for a column that is in no index.
pub fn indexing(table: &Table, position: usize, only_reads: bool) -> Option<Arc<Indexing>> {
    let indexes = || table.indexes.iter().filter(|index| index.columns.contains(&position));
    let in_primary_key = table.primary_key.contains(&position);
    let place = match () {
        () if table.indexed_by().any(|index| index.first() == Some(&position)) => IndexPlace::Leading,
        () if in_primary_key || indexes().next().is_some() => IndexPlace::Other,
        () if table.is_view => IndexPlace::Unknown,
        () => return None,
    };
    Some(Arc::new(Indexing {
        ty: table.columns[position].ty.clone(),
        place,
        in_unique_key: in_primary_key || indexes().any(|index| index.unique),
        rows: table.rows,
        default_collation: table.features.collation.clone(),
        only_reads,
    }))
}

/// A column of a table that is written. `None` if its values are irregular.
pub fn stored_column(table: &Table, position: usize, alias: Option<&str>) -> Option<StoredColumn> {
    let own = &table.columns[position];
    table.is_regular(&[position]).then(|| StoredColumn {
        sql: sql::Expr::column(alias, &own.name),
        native_type: own.native_type.clone(),
        indexing: indexing(table, position, false).as_deref().cloned(),
    })
}

/// Whether a write can look its rows up by this column.
pub fn can_seek(dialect: &Dialect, table: &Table, position: usize) -> bool {
    let arg = Arg::dummy(table.columns[position].ty.clone(), None);
    dialect.can_seek(&Key { arg, stored: stored_column(table, position, None) })
}
