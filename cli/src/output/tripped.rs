//! What `preview` and `diff` show when a guard fails: the rows that tripped it.

use downdraft_compiler::options::Goal;
use downdraft_project::failure::{Failure, Result};
use downdraft_project::workspace::{LoadedFlow, Workspace};
use itertools::Itertools;
use serde_json::json;

use super::{Format, rows_json, rows_table, secrets};

/// Prints a guard's failure with up to `limit` rows, or all for 0. Any other failure is given back.
pub fn show(
    workspace: &Workspace,
    loaded: &LoadedFlow,
    goal: &Goal,
    failure: Failure,
    limit: u64,
    format: Format,
) -> Result<()> {
    let Some(evidence) = workspace.evidence(loaded, goal, &failure, (limit > 0).then_some(limit), None) else {
        return Err(failure);
    };
    let message = format!("flow {}: {}", loaded.flow.name, evidence.explain(&failure.to_string()));
    super::error(&message);
    match (format, &evidence.rows) {
        (Format::Text, None) => Ok(()),
        (Format::Text, Some(shown)) => {
            let all = format!("{} tripped the guard", super::count(evidence.count as usize, "row"));
            let footer = match shown.rows.len() as u64 {
                first if first < evidence.count => {
                    format!("{all}; these are the first {first}, and --limit 0 shows all")
                }
                _ => all,
            };
            super::print(&format!("{}\n\n{footer}", rows_table(shown, usize::MAX)))
        }
        (Format::Json, shown) => super::json(&json!({
            "error": secrets().hide_in_message(&message),
            "guard": {
                "flow": loaded.flow.name,
                "step": evidence.step,
                "rules": evidence.rules.iter().map(|(rule, rows)| json!({ "rule": rule, "rows": rows })).collect_vec(),
                "count": evidence.count,
                "columns": shown.as_ref().map_or(&[][..], |shown| &shown.shown.names[..]),
                "rows": shown.as_ref().map_or_else(|| json!([]), |shown| rows_json(shown, usize::MAX)),
            },
        })),
    }
}
