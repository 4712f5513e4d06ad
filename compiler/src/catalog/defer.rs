//! `defer`: a table that a datastore's `schema` lacks is read from another schema.
//!
//! A deferred table is described with that other schema, and with `in_default_schema` set, so its short name finds it.

use super::{Catalog, Datastore, Table};
use crate::name::TableName;

impl Datastore {
    /// Whether this table of the datastore comes from its `defer` schema.
    pub fn defers(&self, table: &Table) -> bool {
        let schemas = self.defer.as_ref().zip(table.schema.as_ref());
        table.in_default_schema && schemas.is_some_and(|(defer, own)| defer.to_lowercase() == own.to_lowercase())
    }
}

impl Catalog {
    /// The names among `read` that may be deferred: those without a schema whose table is not written, under any name.
    pub fn deferrable(&self, read: &[TableName], written: &[TableName]) -> Vec<TableName> {
        let identity = |name: &TableName| {
            let datastore = self.datastore(&name.datastore).ok()?;
            let schema = name.schema.as_ref().map(|schema| &schema.text).or(datastore.schema.as_ref());
            Some((datastore.database, schema.map(|schema| schema.to_lowercase()), name.table.text.to_lowercase()))
        };
        let may_defer = |name: &&TableName| {
            name.schema.is_none()
                && self.datastore(&name.datastore).is_ok_and(|datastore| datastore.defer.is_some())
                && !written.iter().any(|other| identity(other) == identity(name))
        };
        read.iter().filter(may_defer).cloned().collect()
    }

    pub fn is_deferred(&self, table: &Table) -> bool {
        self.datastores.get(&table.datastore).is_some_and(|datastore| datastore.defers(table))
    }
}
