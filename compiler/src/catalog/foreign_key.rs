use std::fmt;
use std::str::FromStr;

use super::Table;

/// A foreign key, as recorded on the referenced (parent) table.
#[derive(Clone, Debug, PartialEq)]
pub struct ForeignKey {
    /// The child's schema, if it is not the parent's.
    pub schema: Option<String>,
    /// The child, which may be the parent itself.
    pub table: String,
    /// The child's columns.
    pub columns: Vec<String>,
    /// The referenced columns' positions in the parent. Empty if the parent is a view over the referenced table.
    pub key: Vec<usize>,
    pub on_delete: ReferentialAction,
    pub on_update: ReferentialAction,
    /// Whether the account may read these columns in all rows of the child.
    pub readable: bool,
}

/// What happens to the child's rows when the key that they refer to is deleted or updated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ReferentialAction {
    /// The statement fails. RESTRICT is this too.
    #[default]
    NoAction,
    Cascade,
    SetNull,
    SetDefault,
}

impl ForeignKey {
    /// Whether `table` is the child of this key of `parent`.
    pub fn is_in(&self, table: &Table, parent: &Table) -> bool {
        let schema = self.schema.as_ref().or(parent.schema.as_ref());
        (table.database, table.schema.as_ref(), &table.name) == (parent.database, schema, &self.table)
    }

    /// The child, for messages.
    pub fn child_name(&self) -> String {
        self.schema.as_ref().map_or_else(|| self.table.clone(), |schema| format!("{schema}.{}", self.table))
    }
}

impl ReferentialAction {
    pub fn changes_rows(self) -> bool {
        self != Self::NoAction
    }
}

impl fmt::Display for ReferentialAction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoAction => "no action",
            Self::Cascade => "cascade",
            Self::SetNull => "set null",
            Self::SetDefault => "set default",
        })
    }
}

impl FromStr for ReferentialAction {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "no action" | "restrict" => Ok(Self::NoAction),
            "cascade" => Ok(Self::Cascade),
            "set null" => Ok(Self::SetNull),
            "set default" => Ok(Self::SetDefault),
            _ => Err(format!("`{text}` is none of no action, restrict, cascade, set null and set default")),
        }
    }
}
