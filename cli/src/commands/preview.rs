use std::path::PathBuf;

use clap::Args;
use downdraft_compiler::options::Goal;
use downdraft_project::failure::Result;
use downdraft_project::workspace::{Purpose, Workspace};
use itertools::Itertools;
use serde_json::json;

use super::ExitStatus;
use crate::options::Common;
use crate::output::{Format, tripped};
use crate::{output, progress, signals};

#[derive(Args)]
pub struct Arguments {
    /// A flow file
    flow: PathBuf,
    /// A step, or one of its outputs, such as checked.fail
    step: String,
    /// The most rows to show; 0 is all
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: u32,
    #[command(flatten)]
    common: Common,
}

pub fn execute(arguments: Arguments, format: Format) -> Result<ExitStatus> {
    let workspace = Workspace::open(&[arguments.flow], arguments.common.settings(), Purpose::Execute)?;
    signals::cancel_on_signal(&workspace);
    let limit = Some(arguments.limit).filter(|limit| *limit > 0);
    // One more row tells whether there are more.
    let goal = Goal::Preview { output: arguments.step, limit: limit.map(|limit| u64::from(limit) + 1) };
    let loaded = workspace.only_flow()?;
    let outcome = match workspace.execute(loaded, goal.clone(), &progress::observer(1)) {
        Ok(executed) => executed.outcome,
        Err(failure) => {
            tripped::show(&workspace, loaded, &goal, failure, arguments.limit.into(), format)?;
            return Ok(ExitStatus::Failed);
        }
    };
    let shown = outcome.shown.first().expect("a preview's plan shows one relation");
    let limit = limit.map_or(usize::MAX, |limit| limit as usize);
    let has_more = shown.rows.len() > limit;
    match format {
        Format::Json => {
            let types = shown.types[1..=shown.shown.names.len()].iter().map(ToString::to_string).collect_vec();
            let rows = output::rows_json(shown, limit);
            output::json(&json!({ "columns": shown.shown.names, "types": types, "rows": rows, "more": has_more }))?;
        }
        Format::Text => {
            let rows = output::count(shown.rows.len().min(limit), "row");
            let footer = if has_more { format!("the first {rows}; --limit 0 shows all") } else { rows };
            output::print(&format!("{}\n\n{footer}", output::rows_table(shown, limit)))?;
        }
    }
    Ok(ExitStatus::Success)
}
