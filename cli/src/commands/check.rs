use std::path::PathBuf;

use clap::Args;
use downdraft_compiler::diagnostic::{Code, Diagnostic};
use downdraft_compiler::plan::Plan;
use downdraft_project::failure::{Failure, Result};
use downdraft_project::workspace::{Purpose, SecretValues, Workspace};
use itertools::Itertools;
use serde_json::json;

use crate::options::AsDialect;
use crate::output::{self, Format};

#[derive(Args)]
pub struct Arguments {
    /// Flow files, or folders of them [default: the whole project]
    #[arg(value_name = "FLOW")]
    paths: Vec<PathBuf>,
    /// Also fail unless each flow runs whole in its database
    #[arg(long)]
    require_pushdown: bool,
    #[command(flatten)]
    common: AsDialect,
}

pub fn execute(arguments: Arguments, format: Format) -> Result<()> {
    let workspace = Workspace::open(&arguments.paths, arguments.common.settings(), Purpose::Inspect)?;
    let compiled = workspace.compile_all(SecretValues::Real, |flow, catalog, options| {
        let plan = downdraft_compiler::compile(flow, catalog, options)?;
        obstacle(&plan).filter(|_| arguments.require_pushdown).map_or(Ok(()), |obstacle| Err(vec![obstacle]))
    });
    Failure::gather([compiled.map(drop), workspace.require_order()])?;
    match format {
        Format::Text => output::print(&format!("no mistakes in {}", output::count(workspace.flows.len(), "flow"))),
        Format::Json => {
            let flows = workspace.flows.iter().map(|loaded| json!({ "flow": loaded.flow.name }));
            output::json(&json!({ "flows": flows.collect_vec(), "mistakes": [] }))
        }
    }
}

/// The first thing in the way of a full push-down.
fn obstacle(plan: &Plan) -> Option<Diagnostic> {
    let (step, reason) = plan.explanation.first_obstacle()?;
    let (step, pushdown) = (&plan.steps[step.0], plan.explanation.pushdown.name());
    let message = format!("the push-down is {pushdown}, and its first obstacle is `{}`: {reason}", step.name);
    Some(
        Diagnostic::new(Code::NotPushedDown, step.span, message).help("`downdraft explain` shows where each step runs"),
    )
}
