use std::path::PathBuf;

use clap::Args;
use itertools::Itertools;
use serde_json::json;

use crate::arguments::{AsDialect, Format};
use crate::failure::{Failure, Result};
use crate::output;
use crate::workspace::{Purpose, Workspace};

#[derive(Args)]
pub struct Arguments {
    /// Flow files, or folders of them [default: the whole project]
    #[arg(value_name = "FLOW")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    common: AsDialect,
}

pub fn execute(arguments: Arguments, format: Format) -> Result<()> {
    let workspace = Workspace::open(&arguments.paths, arguments.common.common(), Purpose::Inspect)?;
    Failure::gather([workspace.plan_all().map(drop), workspace.require_order()])?;
    match format {
        Format::Text => output::print(&format!("no mistakes in {}", output::count(workspace.flows.len(), "flow"))),
        Format::Json => {
            let flows = workspace.flows.iter().map(|loaded| json!({ "flow": loaded.flow.name }));
            output::json(&json!({ "flows": flows.collect_vec(), "mistakes": [] }))
        }
    }
}
