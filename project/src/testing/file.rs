//! `NAME.test.yaml`. The comments on keys are also their descriptions in the JSON Schema.

use std::path::Path;

use downdraft_compiler::catalog::TableDescription;
use downdraft_compiler::yaml::{self, Spanned};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::discover;

/// `column: value`
pub type WrittenRow = Spanned<IndexMap<Spanned<String>, Option<Spanned<String>>>>;

/// Tests of one Downdraft flow.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "Downdraft flow tests")]
pub struct TestFile {
    /// The tests, by name.
    pub tests: IndexMap<Spanned<String>, Test>,
    /// The flow's name. By default, NAME of NAME.test.yaml.
    pub flow: Option<Spanned<String>>,
    /// The columns of tables, file sources and `sql` steps that catalog/ does not describe, in its form.
    #[serde(default)]
    #[schemars(with = "IndexMap<String, serde_json::Map<String, serde_json::Value>>")]
    pub tables: IndexMap<Spanned<String>, TableDescription>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Test {
    /// The rows of tables, file sources and `sql` steps before the run. Other tables are empty.
    #[serde(default)]
    #[schemars(with = "RowsSchema")]
    pub given: IndexMap<Spanned<String>, Vec<WrittenRow>>,
    /// All rows of targets after the run, or of steps, in any order. Only the columns that they name are compared.
    #[serde(default)]
    #[schemars(with = "RowsSchema")]
    pub expect: IndexMap<Spanned<String>, Vec<WrittenRow>>,
    /// The results of native functions. Each row has the arguments by their names, and `returns`.
    #[serde(default)]
    #[schemars(with = "RowsSchema")]
    pub functions: IndexMap<Spanned<String>, Vec<WrittenRow>>,
    /// The run must fail, with this text in its message.
    pub fails: Option<String>,
    /// The run's clock. By default, 2000-01-01.
    pub as_of: Option<Spanned<String>>,
    /// `name: value`
    #[serde(default)]
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub params: IndexMap<String, String>,
}

type RowsSchema = IndexMap<String, Vec<serde_json::Map<String, serde_json::Value>>>;

/// NAME, if the file is `NAME.test.yaml`.
pub fn flow_stem(path: &Path) -> Option<String> {
    discover::stem(path).strip_suffix(".test").map(str::to_owned)
}

pub fn schema() -> serde_json::Value {
    yaml::schema_of::<TestFile>()
}
