//! Asking a database for tables by names that match without regard to case.

use downdraft_compiler::catalog::{DatabaseId, Filled, Table};
use downdraft_compiler::name::Name;

#[derive(Clone, Debug, PartialEq)]
pub struct Wanted {
    /// `None` is wherever the connection looks by default.
    pub schema: Option<Name>,
    pub table: Name,
}

impl Wanted {
    pub fn matches(&self, table: &Table) -> bool {
        let in_schema = match (&self.schema, &table.schema) {
            (Some(wanted), Some(schema)) => wanted.matches(schema),
            (Some(_), None) => false,
            (None, _) => table.in_default_schema,
        };
        in_schema && self.table.matches(&table.name)
    }
}

/// A LIKE pattern for the lower-case name, which may match others too. It has only ASCII letters, digits and `_`, so it
/// needs no escaping and no server's case rules.
pub fn pattern(name: &str) -> String {
    name.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' }).collect()
}

/// A table with no columns yet. The session fills in the datastore.
pub fn blank_table(schema: &str, name: &str, in_default_schema: bool) -> Table {
    Table {
        datastore: String::new(),
        database: DatabaseId(0),
        schema: Some(schema.into()),
        in_default_schema,
        name: name.into(),
        columns: Vec::new(),
        primary_key: Vec::new(),
        indexes: Vec::new(),
        stored_by: Vec::new(),
        references: Vec::new(),
        referenced_by: Vec::new(),
        rows: None,
        statistics: Vec::new(),
        parallel: false,
        is_view: false,
        features: Default::default(),
        transactional: true,
    }
}

/// Parses the word by which our catalog queries say how a column is filled.
pub fn read_filled(word: &str) -> Filled {
    match word {
        "computed" => Filled::Computed,
        "always" => Filled::IdentityAlways,
        "identity" => Filled::Identity,
        "default" => Filled::Default,
        _ => Filled::Null,
    }
}
