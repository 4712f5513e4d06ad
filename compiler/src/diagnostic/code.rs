//! The kinds of mistake. Programs read their names in the JSON, so a name never changes its meaning.

use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    /// The file is not YAML that Downdraft reads.
    InvalidYaml,
    /// A key or a kind of step does not exist.
    UnknownKey,
    /// A required key is left out.
    MissingKey,
    /// A value has the wrong form.
    InvalidValue,
    /// A parameter, variable or placeholder has no value.
    MissingValue,
    /// A step's keys do not fit each other, its input or its table.
    InvalidStep,
    /// A datastore's settings cannot be used.
    InvalidDatastore,
    /// A flow test cannot be run as it is written.
    InvalidTest,
    /// No datastore has this name.
    UnknownDatastore,
    /// No flow has this name.
    UnknownFlow,
    /// No step or output has this name, or it cannot be read.
    UnknownStep,
    /// No table has this name.
    UnknownTable,
    /// No column has this name.
    UnknownColumn,
    /// Portable SQL has no function of this name.
    UnknownFunction,
    /// The flow declares no parameter of this name.
    UnknownParameter,
    /// A name could mean several things.
    AmbiguousName,
    /// A name is given twice.
    DuplicateName,
    /// Steps or flows wait for each other.
    Cycle,
    /// SQL cannot be parsed.
    SqlSyntax,
    /// A query breaks a rule of SQL.
    InvalidQuery,
    /// A value has a type that does not fit where it is used.
    TypeMismatch,
    /// SQL uses something that portable SQL lacks.
    NotPortable,
    /// A database refuses the text of a `sql` step.
    RefusedSql,
    /// The columns of a file or a `sql` step are not known.
    NotDescribed,
    /// A step cannot run in its database.
    NotPushedDown,
    /// Something is larger than its limit.
    LimitExceeded,
    /// A newer Downdraft wrote the file.
    NewerVersion,
    /// An option is wrong, or a file cannot be found or read.
    Usage,
}

impl Code {
    pub fn name(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().to_owned()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_lists_every_code() {
        let manual = include_str!("../../../docs/mistakes.md");
        let schema = schemars::schema_for!(super::Code);
        let row = |code: &serde_json::Value| {
            format!("| `{}` | {} |", code["const"].as_str().unwrap(), code["description"].as_str().unwrap())
        };
        let rows: Vec<_> = schema.get("oneOf").unwrap().as_array().unwrap().iter().map(row).collect();
        assert_eq!(manual.lines().filter(|line| line.starts_with("| `")).collect::<Vec<_>>(), rows);
    }
}
