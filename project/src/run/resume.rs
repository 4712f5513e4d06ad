//! `run --resume`: the rest of an earlier run, with that run's clock and parameters.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::clock::AsOf;
use crate::discover;
use crate::failure::{Failure, Result};
use crate::records::{Claim, Records, RunOutcome, RunRecord};
use crate::settings::Settings;
use crate::workspace::Workspace;

/// Paths relative to the project, as records store them, so that they do not depend on the current folder.
pub fn relative_paths(paths: &[PathBuf], project: &Path) -> Vec<PathBuf> {
    let project = discover::identity(project);
    let relative = |path: &PathBuf| {
        let path = discover::identity(path);
        let inside = path.strip_prefix(&project).unwrap_or(&path);
        if inside.as_os_str().is_empty() { PathBuf::from(".") } else { inside.to_owned() }
    };
    paths.iter().map(relative).sorted().dedup().collect()
}

/// The latest run with this `--env`, and of these paths if there are any. The claim keeps a second resumer out.
pub fn latest(records: &Records, paths: &[PathBuf], settings: &Settings) -> Result<(RunRecord, Claim)> {
    let fits = |run: &RunRecord| {
        run.env == settings.env
            && (paths.is_empty() || run.paths == paths)
            && (settings.select.is_empty() || run.select == settings.select)
    };
    let find = || records.newest_first().find(|run| run.as_ref().map_or(true, fits)).transpose();
    let Some(run) = find()? else {
        let help = "give the same flows and --env as the run had; `downdraft runs` lists them";
        return Err(Failure::usage_with_help("there is no run to resume", help));
    };
    let claim = if run.outcome == RunOutcome::Running { None } else { records.claim(&run.id)? };
    match claim {
        Some(claim) if find()?.is_some_and(|latest| latest.id == run.id) => Ok((run, claim)),
        _ => Err(Failure::failed(format!("the run {} is still going on, or being resumed", run.id))),
    }
}

/// A parameter that is given again wins, since a wrong one may be why the run failed.
pub fn inherit(mut settings: Settings, earlier: &RunRecord) -> Result<Settings> {
    let given = std::mem::take(&mut settings.parameters);
    let is_given = |name: &str| given.iter().any(|(own, _)| own.eq_ignore_ascii_case(name));
    for (name, value) in earlier.parameters.iter().filter(|(name, _)| !is_given(name)) {
        match value {
            Some(value) => settings.parameters.push((name.clone(), value.clone())),
            None => settings.unrecorded.push(name.clone()),
        }
    }
    settings.parameters.extend(given);
    let is_same = |as_of| match as_of {
        AsOf::Local(local) => local == earlier.clock.naive_local(),
        AsOf::Instant(instant) => instant == earlier.clock,
    };
    if !settings.as_of.is_none_or(is_same) {
        let message = format!("--resume keeps the first run's clock, {}", earlier.clock.format("%F %T %:z"));
        return Err(Failure::usage_with_help(message, "leave out --as-of"));
    }
    Ok(Settings { as_of: Some(AsOf::Instant(earlier.clock.to_utc())), select: earlier.select.clone(), ..settings })
}

/// Requires secret parameters of unfinished flows to be passed again: their defaults may not be the original values.
pub fn require_secrets(workspace: &Workspace, earlier: &RunRecord) -> Result<()> {
    let is_done = |name: &str| earlier.flows.iter().any(|flow| flow.flow == name && flow.status.is_done());
    let undone = workspace.flows.iter().filter(|loaded| !is_done(&loaded.flow.name));
    let names = undone.flat_map(|loaded| loaded.flow.parameters.keys());
    let missing = names.filter(|name| workspace.settings.unrecorded.contains(&name.to_lowercase()));
    Failure::all(missing.map(|name| {
        Failure::usage(format!("the parameter `{name}` was not recorded; pass `--param {name}=VALUE` again"))
    }))
}
