//! What the `downdraft` crate's small API stands on. Nothing here is stable by itself.

use std::path::PathBuf;

use downdraft_compiler::explain::Pushdown;

use crate::arguments::Common;
use crate::failure::{Failure, Result};
use crate::output;
use crate::project::{self, Project};
use crate::secrets::Secrets;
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

/// What the commands would print of one flow.
#[derive(Clone)]
pub struct Plan {
    pub flow: String,
    pub script: String,
    pub explanation: String,
    pub explanation_json: String,
    pub is_pushed_down: bool,
}

/// The error is what the command would print.
pub fn compile(request: &Request, name: &str, flow: &str) -> std::result::Result<Vec<Plan>, String> {
    let secrets = Secrets::default();
    let plans = crate::on_large_stack(|| plans(request, name, flow, &secrets));
    plans.map_err(|failure| output::unstyled(&failure.without(&secrets).text()))
}

fn plans(request: &Request, name: &str, flow: &str, secrets: &Secrets) -> Result<Vec<Plan>> {
    let file = |path: String, text: &str| SourceFile {
        path: PathBuf::from(path),
        text: text.trim_start_matches('\u{feff}').to_owned(),
    };
    let catalogs =
        request.catalogs.iter().map(|(name, text)| (name.clone(), file(format!("catalog/{name}.yaml"), text)));
    let project =
        Project::in_memory(file(project::FILE_NAME.into(), &request.project), catalogs.collect(), secrets.clone())?;
    let as_of = request
        .as_of
        .as_deref()
        .map(str::parse)
        .transpose()
        .map_err(|help| Failure::usage(format!("as_of: {help}")))?;
    let common = Common { offline: true, parameters: request.parameters.clone(), as_of, ..Common::default() };
    let workspace = Workspace::new(project, vec![file(format!("{name}.yaml"), flow)], common, Purpose::Script)?;
    let plans = workspace.plan_all()?.into_iter().map(|compiled| Plan {
        flow: compiled.result.flow.clone(),
        script: compiled.script(),
        explanation: secrets.hide_in_result(&output::unstyled(&crate::explain::text(&compiled.result))).into_owned(),
        explanation_json: format!("{:#}", secrets.hide_in_json(&crate::explain::json(&compiled.result))),
        is_pushed_down: compiled.result.explanation.pushdown == Pushdown::Full,
    });
    Ok(plans.collect())
}
