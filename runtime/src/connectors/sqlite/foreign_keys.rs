//! Incoming foreign keys in SQLite.

use downdraft_compiler::catalog::Table;
use itertools::Itertools;
use rusqlite::{Connection, Result, Row};

use crate::connectors::foreign_keys::read_foreign_keys;

/// A key that names no columns of its parent refers to the primary key.
const FOREIGN_KEYS: &str = r#"
    SELECT 'main', p.name, 'main', c.name, CAST(k.id AS text), k.on_delete, k.on_update, '1', k."from",
      coalesce(k."to", (SELECT name FROM pragma_table_info(p.name, 'main') WHERE pk = k.seq + 1), '')
    FROM main.sqlite_master c CROSS JOIN pragma_foreign_key_list(c.name, 'main') k
      CROSS JOIN main.sqlite_master p
    WHERE c.type = 'table' AND c.sql LIKE '%references%' AND p.type = 'table' AND p.name = k."table" COLLATE nocase
    ORDER BY p.name, c.name, k.id, k.seq"#;

pub fn describe(connection: &Connection, tables: &mut [Table]) -> Result<()> {
    let texts = |row: &Row| (0..10_usize).map(|column| row.get(column)).collect::<Result<Vec<String>>>();
    let rows: Vec<_> = connection.prepare(FOREIGN_KEYS)?.query_map([], texts)?.try_collect()?;
    read_foreign_keys(tables, &rows);
    Ok(())
}
