//! `downdraft test`: plan snapshots and flow tests, neither of which needs a connection.

mod file;
mod rows;
mod simulation;
mod snapshots;
mod trial;

use std::path::PathBuf;

use clap::Args;
pub use file::schema;
use itertools::Itertools;
use serde_json::json;

use crate::arguments::{Common, Format};
use crate::failure::{Failure, Result};
use crate::output::{self, GREEN, RED, YELLOW};
use crate::project::Project;
use crate::source::SourceFile;
use crate::workspace::discover;

#[derive(Args)]
pub struct Arguments {
    /// Flow files, test files, or folders of them [default: the whole project]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Write the plans and scripts as they are now into snapshots/
    #[arg(long)]
    accept: bool,
    /// Set a parameter for the snapshots
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = crate::arguments::parameter)]
    parameters: Vec<(String, String)>,
    /// Read variables from .env.NAME before .env
    #[arg(long, value_name = "NAME", env = "DOWNDRAFT_ENV")]
    env: Option<String>,
}

/// How one snapshot or flow test went.
struct Check {
    name: String,
    verdict: Verdict,
}

enum Verdict {
    Passed,
    /// The snapshot was written or removed.
    Accepted,
    /// With what differs, styled for a terminal.
    Failed(String),
}

pub fn execute(arguments: Arguments, format: Format) -> Result<()> {
    let folder = discover::project_folder(&arguments.paths)?;
    let common = Common { env: arguments.env, parameters: arguments.parameters, offline: true, ..Common::default() };
    let project = Project::open_for_tests(folder.clone(), common.env.as_deref())?;
    let paths = if arguments.paths.is_empty() { vec![folder.clone()] } else { arguments.paths };
    let is_whole = paths.iter().any(|path| discover::identity(path) == discover::identity(&folder));
    let flow_paths = paths.iter().filter(|path| file::flow_stem(path).is_none()).cloned().collect_vec();
    let flows = discover::flow_files(&flow_paths)?;
    let tests = test_files(&project, &paths, &flows)?;
    if flows.is_empty() && tests.is_empty() {
        return Err(Failure::usage("there is no flow, and no NAME.test.yaml"));
    }

    // A project may keep flow tests alone.
    let wants_snapshots = arguments.accept || tests.is_empty() || folder.join(snapshots::FOLDER).exists();
    let snapshots = wants_snapshots.then(|| snapshots::check(project, flows, &common, arguments.accept, is_whole));
    let trials = tests.iter().map(|file| trial::run_file(&folder, file, &common));
    let checks = Failure::gather(snapshots.into_iter().chain(trials))?.into_iter().flatten().collect_vec();
    match format {
        Format::Text => output::print(&text(&checks))?,
        Format::Json => output::json(&json!({ "checks": checks.iter().map(Check::json).collect_vec() }))?,
    }
    if checks.iter().any(Check::has_failed) { Err(Failure::Reported(1)) } else { Ok(()) }
}

/// Those that the paths name or hold, and those that are named after one of the flows.
fn test_files(project: &Project, paths: &[PathBuf], flows: &[SourceFile]) -> Result<Vec<SourceFile>> {
    let places = paths.iter().map(|path| discover::identity(path)).collect_vec();
    let is_wanted = |path: &PathBuf| {
        file::flow_stem(path).is_some_and(|stem| {
            places.iter().any(|place| discover::identity(path).starts_with(place))
                || flows.iter().any(|flow| discover::stem(&flow.path) == stem)
        })
    };
    Failure::gather(
        discover::yaml_files(&project.folder)?.into_iter().filter(is_wanted).map(|path| SourceFile::read(&path)),
    )
}

fn text(checks: &[Check]) -> String {
    let line = |Check { name, verdict }: &Check| {
        let name = output::printable(name);
        match verdict {
            Verdict::Passed => format!("{GREEN}ok{GREEN:#}        {name}"),
            Verdict::Accepted => format!("{YELLOW}accepted{YELLOW:#}  {name}"),
            Verdict::Failed(why) => {
                let why = why.lines().map(|line| format!("    {line}").trim_end().to_owned()).join("\n");
                format!("{RED}FAILED{RED:#}    {name}\n{why}\n")
            }
        }
    };
    let failed = checks.iter().filter(|check| check.has_failed()).count();
    format!("{}\n\n{} passed, {failed} failed", checks.iter().map(line).join("\n").trim_end(), checks.len() - failed)
}

impl Check {
    fn has_failed(&self) -> bool {
        matches!(self.verdict, Verdict::Failed(_))
    }

    fn json(&self) -> serde_json::Value {
        let (outcome, details) = match &self.verdict {
            Verdict::Passed => ("passed", None),
            Verdict::Accepted => ("accepted", None),
            Verdict::Failed(why) => ("failed", Some(output::unstyled(why))),
        };
        json!({ "name": self.name, "outcome": outcome, "details": details })
    }
}
