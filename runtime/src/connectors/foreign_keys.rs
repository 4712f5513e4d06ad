//! Builds each table's incoming foreign keys from catalog rows.

use downdraft_compiler::catalog::{ForeignKey, ReferentialAction, Table};
use downdraft_compiler::name::Name;
use itertools::Itertools;

use super::wanted::pattern;

/// Each row is one column of a key:
///
/// | Cells | Hold |
/// |---|---|
/// | 0, 1 | the parent's schema and name |
/// | 2, 3, 4 | the child's schema and name, and what tells the key from the child's others |
/// | 5, 6 | the actions on delete and on update |
/// | 7 | `1` if the account may read the column |
/// | 8, 9 | the child's column, and the parent's |
///
/// A key's rows are together and in order.
pub fn read_foreign_keys(tables: &mut [Table], rows: &[Vec<String>]) {
    let rows: Vec<&[String; 10]> = rows.iter().filter_map(|row| row[..].try_into().ok()).collect();
    for parent in tables {
        let is_own = |key: &&[&[String; 10]]| Some(&key[0][0]) == parent.schema.as_ref() && key[0][1] == parent.name;
        let keys = rows.chunk_by(|a, b| a[..5] == b[..5]).filter(is_own);
        parent.referenced_by = keys.map(|parts| read_key(parent, parts)).dedup().collect();
    }
}

fn read_key(parent: &Table, parts: &[&[String; 10]]) -> ForeignKey {
    let position = |name: &str| Name::bare(name).find(parent.columns.iter().map(|own| own.name.as_str())).ok();
    // An action that the account may not see is assumed to be CASCADE, the worst case.
    let action = |rule: &str| rule.parse().unwrap_or(ReferentialAction::Cascade);
    let [_, _, schema, table, _, on_delete, on_update, ..] = parts[0];
    let pairs = parts.iter().map(|[.., own, referenced]| Some((own.clone(), position(referenced)?)));
    let pairs: Option<(Vec<_>, Vec<_>)> = pairs.collect();
    let (columns, key) = pairs.filter(|_| !parent.is_view).unwrap_or_default();
    ForeignKey {
        schema: Some(schema.clone()).filter(|schema| Some(schema) != parent.schema.as_ref()),
        table: table.clone(),
        columns,
        key,
        on_delete: action(on_delete),
        on_update: action(on_update),
        readable: parts.iter().all(|part| part[7] == "1"),
    }
}

/// A condition that a column has one of these names, and perhaps some like them.
pub fn named_like<'a>(column: &str, names: impl IntoIterator<Item = &'a String>) -> String {
    let like = |name: &String| format!("lower({column}) LIKE '{}'", pattern(name));
    format!("({})", names.into_iter().map(like).unique().join(" OR "))
}
