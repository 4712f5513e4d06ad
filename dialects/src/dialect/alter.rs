//! Adds and widens the columns of an existing table.

use crate::DialectKind::{Duckdb, Hana, Mariadb, Mysql, Oracle, Postgres, Snowflake, Sqlite, Sqlserver, Trino};
use crate::dialect::native::definition::Definition;
use crate::dialect::operand::refuse;
use crate::dialect::rules::NativeType;
use crate::dialect::standard::NUMERIC;
use crate::sql::{ColumnDef, Statement, TableName};
use crate::{Dialect, Type, Unsupported};

/// Where ALTER TABLE commits, a new column's comment has this until a load that fills it in has committed too.
const UNFILLED: &str = " (downdraft: not filled in yet)";

#[derive(Clone, Debug)]
pub struct ColumnChange {
    /// As the column is to be.
    pub column: ColumnDef,
    pub kind: ColumnChangeKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ColumnChangeKind {
    Add,
    /// Adds it, and lets a later run tell whether the load that should fill it in has failed.
    AddUnfilled,
    /// With the column's native type so far.
    Widen(Option<String>),
}

impl Dialect {
    /// A query whose last value is the table's CREATE TABLE, in the databases where widening a column takes that.
    pub fn definition_query(&self, table: &TableName) -> Option<String> {
        match self.kind {
            Mysql | Mariadb => Some(format!("SHOW CREATE TABLE {}", self.table_text(table))),
            Sqlite => Some(format!(
                "SELECT sql FROM main.sqlite_master WHERE type = 'table' AND name = {}",
                self.text_literal(&table.name)
            )),
            _ => None,
        }
    }

    /// Whether a column can become `ty` and stay what it was otherwise. A domain, for one, would lose its constraints.
    pub fn can_widen(&self, native_type: Option<&str>, ty: &Type, is_indexed: bool) -> bool {
        let Some(name) = NativeType::from(native_type).name else { return true };
        match self.kind {
            Postgres => name.parse::<Type>().is_ok(),
            Mysql | Mariadb => !(name.starts_with("year") || (is_indexed && self.type_name(ty) == "longtext")),
            Sqlite => !name.is_empty(),
            _ => true,
        }
    }

    /// The most digits before and after the point that a `numeric` column holds. `None` if there is no such limit.
    pub fn numeric_digits(&self) -> Option<(u8, u8)> {
        match self.kind {
            Postgres | Sqlite => None,
            Mysql | Mariadb => Some((35, 30)),
            _ => NUMERIC.digits().map(|(precision, scale)| (precision - scale, scale)),
        }
    }

    /// The native type of a column once it is widened to `ty`.
    pub fn widened_native_type(&self, native_type: &str, ty: &Type) -> String {
        let collation = native_type.rsplit_once(" COLLATE ").map(|(_, name)| format!(" COLLATE {name}"));
        self.rules.column_type(self, ty) + &collation.unwrap_or_default()
    }

    /// `definition` is the answer to [`Dialect::definition_query`], if there was a connection to ask.
    pub fn alter_table(
        &self,
        table: &TableName,
        definition: Option<&str>,
        changes: &[ColumnChange],
    ) -> Result<Vec<Statement>, Unsupported> {
        let (name, definition) = (self.table_text(table), definition.and_then(|own| Definition::parse(self.kind, own)));
        match self.kind {
            _ if changes.is_empty() => Ok(Vec::new()),
            Trino => refuse("Trino cannot undo an ALTER TABLE if the load fails"),
            Sqlite => self.alter_in_sqlite(table, definition, changes),
            Mysql | Mariadb => {
                let clauses = changes.iter().map(|change| self.mysql_clause(change, definition.as_ref()));
                Ok(vec![format!("ALTER TABLE {name} {}", clauses.collect::<Result<Vec<_>, _>>()?.join(", ")).into()])
            }
            _ => Ok(changes.iter().map(|change| self.alter_column(table, change).into()).collect()),
        }
    }

    /// Whether an earlier run added the column, and failed before it had filled it in.
    pub fn is_unfilled(&self, definition: &str, column: &str) -> bool {
        let has_mark = |own: Definition| own.attributes(column).is_some_and(|text| text.contains(UNFILLED));
        definition.contains(UNFILLED) && Definition::parse(self.kind, definition).is_some_and(has_mark)
    }

    /// Notes that the columns are filled in, where [`ColumnChangeKind::AddUnfilled`] leaves a mark.
    pub fn mark_filled(&self, table: &TableName, definition: Option<&str>, columns: &[ColumnDef]) -> Option<Statement> {
        let definition = definition.and_then(|own| Definition::parse(self.kind, own));
        let clause = |column: &ColumnDef| {
            let known = definition.as_ref().and_then(|own| own.attributes(&column.name));
            let attributes = known.map_or_else(|| self.rules.column_attributes(&column.ty, ""), str::to_owned);
            format!("MODIFY {}{}", self.named_type(column), attributes.replace(UNFILLED, ""))
        };
        (matches!(self.kind, Mysql | Mariadb) && !columns.is_empty()).then(|| {
            let clauses: Vec<_> = columns.iter().map(clause).collect();
            format!("ALTER TABLE {} {}", self.table_text(table), clauses.join(", ")).into()
        })
    }

    /// Empties a table, where that is faster than DELETE and can be rolled back.
    pub fn truncate(&self, table: &TableName) -> Option<Statement> {
        matches!(self.kind, Postgres | Sqlserver).then(|| format!("TRUNCATE TABLE {}", self.table_text(table)).into())
    }

    /// Whether an identity column goes on from its largest value even if that is negative.
    pub fn numbers_from_largest_key(&self) -> bool {
        self.kind == Sqlite
    }

    pub(super) fn text_literal(&self, text: &str) -> String {
        self.expr_text(&self.rules.text(text))
    }

    fn named_type(&self, column: &ColumnDef) -> String {
        format!("{} {}", self.quote(&column.name), self.rules.column_type(self, &column.ty))
    }

    fn alter_column(&self, table: &TableName, ColumnChange { column, kind }: &ColumnChange) -> String {
        let (head, named_type) = (format!("ALTER TABLE {}", self.table_text(table)), self.named_type(column));
        let ColumnChangeKind::Widen(native_type) = kind else {
            return if self.kind == Hana {
                format!("{head} ADD ({named_type})")
            } else {
                format!("{head} ADD {named_type}")
            };
        };
        let (name, ty) = (self.quote(&column.name), self.rules.column_type(self, &column.ty));
        // These two are lost unless they are said again.
        let collation = NativeType::from(native_type.as_deref()).collation;
        let collation = collation.map(|own| format!(" COLLATE {}", self.quote(own))).unwrap_or_default();
        let not_null = if column.nullable { "" } else { " NOT NULL" };
        match self.kind {
            Oracle => format!("{head} MODIFY ({named_type})"),
            Hana => format!("{head} ALTER ({named_type}{not_null})"),
            Sqlserver => format!("{head} ALTER COLUMN {named_type}{collation}{not_null}"),
            Duckdb | Snowflake => format!("{head} ALTER COLUMN {name} SET DATA TYPE {ty}"),
            _ => format!("{head} ALTER COLUMN {name} TYPE {ty}{collation}"),
        }
    }

    /// MODIFY defines a column anew, so all but its type is taken from the table's definition.
    fn mysql_clause(&self, change: &ColumnChange, definition: Option<&Definition>) -> Result<String, Unsupported> {
        let (column, named_type) = (&change.column, self.named_type(&change.column));
        Ok(match (&change.kind, definition.and_then(|own| own.attributes(&column.name))) {
            (ColumnChangeKind::Add, _) => format!("ADD {named_type}{}", self.rules.column_attributes(&column.ty, "")),
            (ColumnChangeKind::AddUnfilled, _) => {
                format!("ADD {named_type}{}", self.rules.column_attributes(&column.ty, UNFILLED))
            }
            (_, Some(attributes)) => format!("MODIFY {named_type}{attributes}"),
            (ColumnChangeKind::Widen(None), None) => {
                format!("MODIFY {named_type}{}", if column.nullable { "" } else { " NOT NULL" })
            }
            (_, None) => return needs_definition(&column.name),
        })
    }

    /// SQLite has no ALTER COLUMN. A wider type changes nothing on disk, and its manual lets such a change be written
    /// to the schema table.
    fn alter_in_sqlite(
        &self,
        table: &TableName,
        definition: Option<Definition>,
        changes: &[ColumnChange],
    ) -> Result<Vec<Statement>, Unsupported> {
        if definition.as_ref().is_some_and(|own| own.is_strict) {
            return refuse("it is a STRICT table, which has only SQLite's own types");
        }
        let (widened, added): (Vec<_>, Vec<_>) =
            changes.iter().partition(|change| matches!(change.kind, ColumnChangeKind::Widen(_)));
        let mut statements = Vec::new();
        if let Some(first) = widened.first() {
            let Some(definition) = definition else { return needs_definition(&first.column.name) };
            let mut types = Vec::new();
            for ColumnChange { column, .. } in widened {
                let Some(defined) = definition.column(&column.name) else { return needs_definition(&column.name) };
                types.push((defined.ty.clone(), self.type_name(&column.ty)));
            }
            types.sort_by_key(|(bytes, _)| std::cmp::Reverse(bytes.start));
            let mut text = definition.text.to_owned();
            types.into_iter().for_each(|(bytes, ty)| text.replace_range(bytes, &ty));
            let [new, name, old] = [text.as_str(), &table.name, definition.text].map(|own| self.text_literal(own));
            statements.extend([
                "PRAGMA writable_schema = ON".into(),
                format!(
                    "UPDATE main.sqlite_master SET sql = {new}\nWHERE type = 'table' AND name = {name} AND sql = {old}"
                ),
                "PRAGMA writable_schema = RESET".into(),
                // Only a change of the schema's version makes other connections read it again.
                "CREATE VIEW main.downdraft_schema_changed AS SELECT 1".into(),
                "DROP VIEW main.downdraft_schema_changed".into(),
            ]);
        }
        statements.extend(added.into_iter().map(|change| self.alter_column(table, change)));
        Ok(statements.into_iter().map(Statement::from).collect())
    }
}

fn needs_definition<T>(column: &str) -> Result<T, Unsupported> {
    refuse(format!("widening `{column}` takes the table's whole definition, which only a connection gives"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn widened(dialect: crate::DialectKind, definition: &str) -> String {
        let kind = ColumnChangeKind::Widen(Some("known".into()));
        let change = ColumnChange { column: ColumnDef::new("a\"b", Type::Varchar(9)), kind };
        let statements = dialect.dialect().alter_table(&TableName::new(None, "t"), Some(definition), &[change]);
        statements.unwrap().iter().map(Statement::to_string).collect()
    }

    #[test]
    fn a_widened_column_keeps_all_but_its_type() {
        let attributes = "COLLATE latin1_bin NOT NULL DEFAULT 'x,)' COMMENT 'it''s' CHECK (`a\"b` in ('x','y'))";
        let table =
            format!("CREATE TABLE `t` (\n  `n` decimal(4,1) unsigned,\n  `a\"b` varchar(3) {attributes}\n) X=y");
        assert_eq!(widened(Mariadb, &table), format!("ALTER TABLE t MODIFY `a\"b` varchar(9) {attributes}"));
        let found =
            widened(Sqlite, "CREATE TABLE t (n, \"a\"\"b\" character varying (3) /* ) */ NOT NULL, UNIQUE (n))");
        assert!(found.contains("SET sql = 'CREATE TABLE t (n, \"a\"\"b\" varchar(9) /* ) */ NOT NULL, UNIQUE (n))'"));
    }
}
