//! What a table target does beside applying its rows, and the steps and keys that belong with that.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{ColumnName, ColumnType, Flow, Spanned, SqlText, StepKind, TableTarget};
use crate::name::{Name, TableName};

/// The values of a row, by column. `None` is NULL.
pub type Member = IndexMap<ColumnName, Option<Spanned<String>>>;

#[derive(Clone, Debug, Default)]
pub struct TargetOptions {
    pub columns: IndexMap<ColumnName, ColumnType>,
    pub on_drift: OnDrift,
    pub insert_only: Vec<ColumnName>,
    pub truncate: bool,
    pub pre_sql: Vec<SqlText>,
    pub post_sql: Vec<SqlText>,
    pub unknown_member: Option<Spanned<Member>>,
    pub inferred_flag: Option<ColumnName>,
}

/// What an input column that the table lacks leads to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnDrift {
    /// It is a mistake.
    #[default]
    Fail,
    /// It is left out.
    Ignore,
    /// It is added. A text or number column whose input has become wider is widened.
    Alter,
}

/// Gives each key that has no row at all in the table a stub there.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Infer {
    /// The column in which stubs are numbered.
    pub generated_key: ColumnName,
    /// The column that marks a stub, by true, 1 or Y.
    pub flag: Option<ColumnName>,
    /// `column: expression`, over the input.
    #[serde(default)]
    pub set: IndexMap<ColumnName, SqlText>,
    /// The table that the lookup's `table` stands for, once the steps are connected.
    #[serde(skip)]
    pub table: Option<TableName>,
}

/// Statements in one database's own dialect, as a flow of their own.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Script {
    pub datastore: Spanned<Name>,
    pub text: SqlText,
    /// Whether they commit together. By default, true.
    pub transaction: Option<bool>,
}

impl TargetOptions {
    pub fn has_statements(&self) -> bool {
        !self.pre_sql.is_empty() || !self.post_sql.is_empty()
    }
}

impl Flow {
    pub fn table_targets(&self) -> impl Iterator<Item = &TableTarget> {
        self.steps
            .iter()
            .filter_map(|step| if let StepKind::TableTarget(own) = &step.kind { Some(&**own) } else { None })
    }

    /// The tables in which its lookups infer members.
    pub fn tables_with_stubs(&self) -> impl Iterator<Item = &TableName> {
        self.steps.iter().filter_map(|step| match &step.kind {
            StepKind::Lookup(lookup) => lookup.infer.as_ref()?.table.as_ref(),
            _ => None,
        })
    }

    /// The datastores in which it runs statements of the user's own, which may change anything.
    pub fn datastores_with_statements(&self) -> impl Iterator<Item = &Name> {
        self.steps.iter().filter_map(|step| match &step.kind {
            StepKind::Script(script) => Some(&script.datastore.value),
            StepKind::TableTarget(target) if target.options.has_statements() => Some(&target.table.datastore),
            _ => None,
        })
    }
}
