use std::path::{Path, PathBuf};

use clap::Args;
use downdraft_compiler::plan::Plan;
use downdraft_project::failure::{Failure, Result};
use downdraft_project::workspace::{Compiled, Purpose, SecretValues, Workspace};
use downdraft_project::write::write_file;
use itertools::Itertools;
use serde_json::json;

use crate::options::AsDialect;
use crate::output::{self, Format};

#[derive(Args)]
pub struct Arguments {
    /// Flow files, or folders of them
    #[arg(required = true, value_name = "FLOW")]
    paths: Vec<PathBuf>,
    /// Write a file for each flow, and for each sub-flow, into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the values of secret parameters, so that the script can run
    #[arg(long, conflicts_with = "out")]
    show_secrets: bool,
    #[command(flatten)]
    common: AsDialect,
}

pub fn execute(arguments: Arguments, format: Format) -> Result<()> {
    let workspace = Workspace::open(&arguments.paths, arguments.common.settings(), Purpose::Script)?;
    let values = if arguments.show_secrets { SecretValues::Real } else { SecretValues::Masked };
    let plans = workspace.compile_all(values, downdraft_compiler::compile)?;
    if arguments.show_secrets {
        output::secrets().show_in_results();
    }
    match (arguments.out, format) {
        (Some(folder), _) => output::files_written(&write_files(&plans, &folder)?, format),
        (None, Format::Text) => output::print_verbatim(&plans.iter().map(Compiled::script).join("\n")),
        (None, Format::Json) => {
            let flow = |plan: &Compiled<Plan>| {
                let subflows =
                    plan.subflow_scripts().into_iter().map(|(name, sql)| json!({ "name": name, "sql": sql }));
                json!({ "flow": plan.result.flow, "sql": plan.script(), "subflows": subflows.collect_vec() })
            };
            output::json(&json!({ "flows": plans.iter().map(flow).collect_vec() }))
        }
    }
}

fn write_files(plans: &[Compiled<Plan>], folder: &Path) -> Result<Vec<PathBuf>> {
    let of_plan = |plan: &Compiled<Plan>| {
        let parts = Some(plan.subflow_scripts()).filter(|parts| parts.len() > 1).unwrap_or_default();
        std::iter::once((plan.result.flow.clone(), plan.script())).chain(parts)
    };
    let scripts = plans.iter().flat_map(of_plan).collect_vec();
    if let Some((name, _)) = scripts.iter().duplicates_by(|(name, _)| name.to_lowercase()).next() {
        return Err(Failure::usage(format!(
            "a flow and a sub-flow would both be written to {name}.sql; rename the flow"
        )));
    }
    let write = |(name, script): &(String, String)| {
        let path = folder.join(format!("{name}.sql"));
        write_file(&path, script).map(|()| path)
    };
    scripts.iter().map(write).collect()
}
