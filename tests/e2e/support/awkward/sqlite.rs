use itertools::Itertools;

use crate::support::{Database, Server};

/// The table keeps the settings, which an empty file would forget.
const SETTINGS: &str = "PRAGMA encoding = 'UTF-16le'; PRAGMA page_size = 512; PRAGMA auto_vacuum = full;
    PRAGMA journal_mode = wal; CREATE TABLE first (n); DROP TABLE first";

impl Database {
    pub fn awkward_sqlite() -> Self {
        let database = Self::new(Server::Sqlite);
        database.execute(SETTINGS);
        database
    }

    /// In an awkward SQLite file the table's text ignores case, its constraints drop rows rather than fail, and a trigger
    /// spells what is inserted as other programs do.
    pub fn create_table(&self, name: &str, definition: &str) {
        if self.server != Server::Sqlite || self.lines("PRAGMA encoding") == ["UTF-8"] {
            return self.execute(&format!("CREATE TABLE \"{name}\" ({definition})"));
        }
        let column = |part: &str| {
            let is_text = part.contains("\" text") || part.contains("\" varchar(") || part.contains("\" char(");
            let part = part.replace("not null", "not null ON CONFLICT IGNORE");
            if is_text { part + " COLLATE NOCASE" } else { part }
        };
        self.execute(&format!("CREATE TABLE \"{name}\" ({})", definition.split(", ").map(column).join(", ")));
        let respelled = self.query(&format!(
            r#"SELECT printf('"%w" = ' || respelled, name, name) FROM (
                 SELECT name, CASE
                   WHEN type LIKE 'timestamp%' THEN 'replace("%w", '' '', ''T'') || ''Z'''
                   WHEN type LIKE 'date' THEN '"%w" || ''T00:00:00'''
                   WHEN type LIKE 'boolean' THEN 'substr(''ft'', "%w" + 1, 1)'
                 END AS respelled
                 FROM pragma_table_info('{}')
               ) WHERE respelled IS NOT NULL"#,
            name.replace('\'', "''")
        ));
        if !respelled.is_empty() {
            self.execute(&format!(
                r#"CREATE TRIGGER "respell {name}" AFTER INSERT ON "{name}"
                   BEGIN UPDATE "{name}" SET {} WHERE _rowid_ = new._rowid_; END"#,
                respelled.iter().flatten().flatten().join(", ")
            ));
        }
    }
}
