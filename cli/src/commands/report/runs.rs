//! The last run, and how each flow ended in it. `page/data.js` describes the shape.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::Duration;

use downdraft_project::clock::{self, AsOf};
use downdraft_project::records::{FlowRecord, Records, RunRecord, Status};
use downdraft_project::workspace::{Evidence, Workspace};
use itertools::Itertools;
use serde_json::{Value as Json, json};

use crate::output;
use crate::output::summary::word;

/// How many records back a flow's last run is looked for.
const MOST_RUNS_READ: usize = 1000;
const MINUTES: &str = "%F %H:%M UTC";

pub fn last_clock(project: &Path, env: Option<&str>) -> Option<AsOf> {
    let records = Records::of(project);
    let last = records.newest_first().take(MOST_RUNS_READ).flatten().find(|run| run.env.as_deref() == env)?;
    Some(AsOf::Instant(last.clock.to_utc()))
}

/// The latest run with this `--env` and one of these flows. Each flow that it left out has its own last outcome.
pub fn describe<'a>(workspace: &Workspace, flows: impl Iterator<Item = &'a str>) -> Json {
    let (records, env) = (Records::of(&workspace.project.folder), &workspace.settings.env);
    let mut unseen: HashSet<_> = flows.collect();
    let (mut last, mut earlier, mut unreadable) = (None, Vec::new(), Vec::new());
    for run in records.newest_first().take(MOST_RUNS_READ) {
        let run = match run {
            Ok(run) if run.env == *env => run,
            Ok(_) => continue,
            Err(failure) => {
                // It may be of a later run than the one that is shown.
                unreadable.extend(last.is_none().then(|| failure.to_string()));
                continue;
            }
        };
        let new = run.flows.iter().filter(|flow| unseen.remove(flow.flow.as_str())).collect_vec();
        match (new.is_empty(), last.is_some()) {
            (true, _) => continue,
            (false, false) => last = Some(whole(&records, &run)),
            (false, true) => earlier.extend(outcomes(&records, &run, new)),
        }
        if unseen.is_empty() {
            break;
        }
    }
    let written = clock::now().format(MINUTES).to_string();
    json!({ "env": env, "written": written, "last": last, "earlier": earlier, "unreadable": unreadable })
}

fn whole(records: &Records, run: &RunRecord) -> Json {
    json!({
        "id": run.id,
        "outcome": word(run.outcome),
        "started": run.started.format(MINUTES).to_string(),
        "time": time(run.seconds),
        "clock": run.clock.format("%F %T %:z").to_string(),
        "resumes": run.resumes,
        "flows": outcomes(records, run, run.flows.iter().collect()),
    })
}

/// A flow that was done before the run resumed has the counts of the run that did it.
fn outcomes(records: &Records, run: &RunRecord, flows: Vec<&FlowRecord>) -> Vec<Json> {
    let is_resumed = flows.iter().any(|flow| flow.status == Status::DoneBefore);
    let resumed = |run: &RunRecord| records.find(run.resumes.as_ref().filter(|_| is_resumed)?).ok().flatten();
    let chain = std::iter::successors(resumed(run), resumed).take(MOST_RUNS_READ).collect_vec();
    let mut done = HashMap::new();
    for run in &chain {
        for flow in run.flows.iter().filter(|flow| flow.status == Status::Succeeded) {
            done.entry(flow.flow.as_str()).or_insert((run, flow));
        }
    }
    let outcome = |flow: &FlowRecord| {
        let before = done.get(flow.flow.as_str()).filter(|_| flow.status == Status::DoneBefore);
        let (run, work) = before.copied().unwrap_or((run, flow));
        json!({
            "flow": flow.flow,
            "status": word(flow.status),
            "run": run.id,
            "started": work.started.unwrap_or(run.started).format(MINUTES).to_string(),
            "time": matches!(work.status, Status::Succeeded | Status::Failed).then(|| time(work.seconds)),
            "targets": work.targets,
            "rejected": work.rejected,
            "error": flow.error.as_deref().map(without_row),
        })
    };
    flows.into_iter().map(outcome).collect()
}

fn time(seconds: f64) -> String {
    output::time(Duration::try_from_secs_f64(seconds).unwrap_or_default())
}

/// A report is passed on, and only its owner can read a record, so the row that a guard quotes stays there.
fn without_row(error: &str) -> String {
    let kept = error.lines().filter(|line| !line.starts_with(Evidence::FIRST_ROW)).join("\n");
    output::secrets().hide_in_message(&kept).into_owned()
}
