//! What the `downdraft` crate's small API stands on. Nothing here is stable by itself.

use std::path::PathBuf;

use downdraft_compiler::explain::Pushdown;
pub use downdraft_compiler::plan::Plan;

use crate::arguments::Common;
use crate::failure::{Failure, Result};
use crate::output;
use crate::project::{self, Project};
use crate::source::SourceFile;
use crate::workspace::{Purpose, Workspace};

/// The texts of a project's files, and the options of a command line.
#[derive(Clone, Default)]
pub struct Request {
    pub project: String,
    /// By datastore.
    pub catalogs: Vec<(String, String)>,
    pub parameters: Vec<(String, String)>,
    pub as_of: Option<String>,
}

/// The error is what the command would print.
pub fn compile(request: &Request, name: &str, flow: &str) -> std::result::Result<Vec<Plan>, String> {
    crate::on_large_stack(|| plans(request, name, flow)).map_err(|failure| output::unstyled(&failure.text()))
}

pub fn explain(plan: &Plan) -> String {
    output::unstyled(&crate::explain::text(plan))
}

pub fn explain_json(plan: &Plan) -> String {
    format!("{:#}", crate::explain::json(plan))
}

pub fn is_pushed_down(plan: &Plan) -> bool {
    plan.explanation.pushdown == Pushdown::Full
}

fn plans(request: &Request, name: &str, flow: &str) -> Result<Vec<Plan>> {
    let file = |path: String, text: &str| SourceFile {
        path: PathBuf::from(path),
        text: text.trim_start_matches('\u{feff}').to_owned(),
    };
    let catalogs =
        request.catalogs.iter().map(|(name, text)| (name.clone(), file(format!("catalog/{name}.yaml"), text)));
    let project = Project::in_memory(file(project::FILE_NAME.into(), &request.project), catalogs.collect())?;
    let as_of = request
        .as_of
        .as_deref()
        .map(str::parse)
        .transpose()
        .map_err(|help| Failure::usage(format!("as_of: {help}")))?;
    let common = Common { offline: true, parameters: request.parameters.clone(), as_of, ..Common::default() };
    let workspace = Workspace::new(project, vec![file(format!("{name}.yaml"), flow)], common, Purpose::Script)?;
    Ok(workspace.plan_all()?.into_iter().map(|compiled| compiled.result).collect())
}
