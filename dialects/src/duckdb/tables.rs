//! DuckDB's rules for table names and updates.

use super::storage;
use crate::sql::TableName;
use crate::{Dialect, DialectKind};

/// The built-in catalogs that exist beside the file's.
const OTHER_CATALOGS: [&str; 2] = ["temp", "system"];

impl Dialect {
    /// A table's name, with its catalog only where its schema could be taken for one.
    pub fn table_name(&self, catalog: Option<&str>, schema: Option<&str>, name: &str) -> TableName {
        let is_needed = |catalog: &&str| {
            let is_schema = |name: &str| schema.is_some_and(|schema| schema.eq_ignore_ascii_case(name));
            self.kind == DialectKind::Duckdb && (is_schema(catalog) || OTHER_CATALOGS.into_iter().any(is_schema))
        };
        let prefix = catalog.filter(is_needed).into_iter().chain(schema).map(str::to_owned).collect();
        TableName { prefix, name: name.into() }
    }

    /// Whether setting a column deletes the row and inserts it again, which a foreign key to that row forbids.
    pub fn update_reinserts(&self, native_type: Option<&str>, is_indexed: bool) -> bool {
        self.kind == DialectKind::Duckdb && (is_indexed || native_type.is_some_and(storage::is_rewritten))
    }
}
