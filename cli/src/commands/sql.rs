use std::path::{Path, PathBuf};

use clap::Args;
use downdraft_compiler::plan::Plan;
use itertools::Itertools;
use serde_json::json;

use crate::arguments::{AsDialect, Format};
use crate::failure::{Failure, Result};
use crate::output;
use crate::workspace::{Purpose, Workspace};

#[derive(Args)]
pub struct Arguments {
    /// Flow files, or folders of them
    #[arg(required = true, value_name = "FLOW")]
    paths: Vec<PathBuf>,
    /// Write a file for each flow, and for each sub-flow, into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    common: AsDialect,
}

pub fn execute(arguments: Arguments, format: Format) -> Result<()> {
    let workspace = Workspace::open(&arguments.paths, arguments.common.common(), Purpose::Script)?;
    let plans = workspace.plan_all()?.into_iter().map(|compiled| compiled.result).collect_vec();
    match (arguments.out, format) {
        (Some(folder), _) => output::files_written(&write_files(&plans, &folder)?, format),
        (None, Format::Text) => output::print_verbatim(&plans.iter().map(Plan::script).join("\n")),
        (None, Format::Json) => {
            let flow = |plan: &Plan| {
                let subflows =
                    plan.subflow_scripts().into_iter().map(|(name, sql)| json!({ "name": name, "sql": sql }));
                json!({ "flow": plan.flow, "sql": plan.script(), "subflows": subflows.collect_vec() })
            };
            output::json(&json!({ "flows": plans.iter().map(flow).collect_vec() }))
        }
    }
}

fn write_files(plans: &[Plan], folder: &Path) -> Result<Vec<PathBuf>> {
    let of_plan = |plan: &Plan| {
        let parts = Some(plan.subflow_scripts()).filter(|parts| parts.len() > 1).unwrap_or_default();
        std::iter::once((plan.flow.clone(), plan.script())).chain(parts)
    };
    let scripts = plans.iter().flat_map(of_plan).collect_vec();
    if let Some((name, _)) = scripts.iter().duplicates_by(|(name, _)| name.to_lowercase()).next() {
        return Err(Failure::usage(format!(
            "a flow and a sub-flow would both be written to {name}.sql; rename the flow"
        )));
    }
    let write = |(name, script): &(String, String)| {
        let path = folder.join(format!("{name}.sql"));
        output::write_file(&path, script).map(|()| path)
    };
    scripts.iter().map(write).collect()
}
