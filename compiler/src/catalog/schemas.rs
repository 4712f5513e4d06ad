//! The schemas of a database, so that a new table's can be created or reported as missing.

use super::Datastore;
use crate::name::Name;

#[derive(Clone, Debug, Default)]
pub struct Schemas {
    pub existing: Vec<String>,
    /// Where the connection puts a table that is named without a schema. `None` if it has no such place.
    pub default: Option<String>,
    /// The user is known to lack the right to create one.
    pub are_fixed: bool,
}

impl Datastore {
    /// A schema as its database spells it, or as written if it is not known to exist.
    pub fn spell_schema(&self, written: &Name) -> String {
        let existing = self.schemas.as_ref().map_or(&[][..], |schemas| &schemas.existing);
        written.find(existing.iter().map(String::as_str)).map_or(&written.text, |found| &existing[found]).clone()
    }

    /// `None` if there was no connection to ask, and no known table is in it.
    pub fn has_schema(&self, schema: &str) -> Option<bool> {
        let has_table = self.tables.iter().any(|table| table.schema.as_deref() == Some(schema));
        has_table.then_some(true).or_else(|| Some(self.schemas.as_ref()?.existing.iter().any(|own| own == schema)))
    }
}
