//! What a database says of its names, so that a table is known under all of them.

use std::collections::HashMap;

use super::DatabaseId;
use crate::syntax::native::tables_in_native_sql;

/// The tables of one database whose [`Outline`] is wanted.
#[derive(Clone, Debug)]
pub struct OutlineQuestion {
    pub database: DatabaseId,
    /// The datastore that stands for it in messages.
    pub datastore: String,
    /// Schemas and names.
    pub tables: Vec<(Option<String>, String)>,
}

/// All names are in lower case.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    /// The same under every URL that reaches these tables.
    pub identity: Option<String>,
    pub default_schema: Option<String>,
    /// The schemas of the tables that are found further along the search path, by table.
    pub further_schemas: HashMap<String, String>,
    /// By schema and name, the queries whose rows a view or a partitioned table shows.
    pub definitions: HashMap<(String, String), Vec<String>>,
}

impl Outline {
    /// The schema and name of a table, and then of all that lie behind it. A schema that is not known is empty.
    pub fn tables_behind(&self, schema: Option<&str>, table: &str) -> Vec<(String, String)> {
        let table = table.to_lowercase();
        let usual = || self.further_schemas.get(&table).or(self.default_schema.as_ref()).cloned();
        let schema = schema.map(str::to_lowercase).or_else(usual).unwrap_or_default();
        let (mut found, mut next) = (indexmap::IndexSet::from([(schema, table)]), 0);
        while let Some(view) = found.get_index(next).cloned() {
            next += 1;
            let definitions = self.definitions.get(&view).into_iter().flatten();
            for name in definitions.flat_map(|definition| tables_in_native_sql(query_of(definition))) {
                let mut parts = name.iter().rev().map(|part| part.text.to_lowercase());
                if let Some(table) = parts.next() {
                    found.insert((parts.next().unwrap_or_else(|| view.0.clone()), table));
                }
            }
        }
        found.into_iter().collect()
    }
}

/// Some databases keep the whole CREATE VIEW.
fn query_of(definition: &str) -> &str {
    let lower = definition.to_ascii_lowercase();
    let is_in_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    let is_word = |at: &usize| !lower[..*at].ends_with(is_in_name) && !lower[at + 2..].starts_with(is_in_name);
    let start = lower.match_indices("as").map(|(at, _)| at).find(is_word).filter(|_| lower.starts_with("create"));
    start.map_or(definition, |at| &definition[at + 2..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_view_leads_to_its_tables_through_other_views() {
        let view = |name: &str, text: &str| (("main".to_owned(), name.to_owned()), vec![text.to_owned()]);
        let definitions = HashMap::from([
            view("last", "CREATE VIEW last(a)AS SELECT a FROM ([Casts] JOIN other.t USING (a))"),
            view("casts", "select `a` from `main`.`base` join `main`.`last` on true"),
        ]);
        let outline = Outline { default_schema: Some("main".into()), definitions, ..Outline::default() };
        let mut found: Vec<_> = outline.tables_behind(None, "LAST").iter().map(|(a, b)| format!("{a}.{b}")).collect();
        found.sort();
        assert_eq!(found, ["main.base", "main.casts", "main.last", "other.t"]);
    }
}
