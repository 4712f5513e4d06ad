//! What a run prints when it ends.

use std::time::Duration;

use downdraft_compiler::plan::{Action, Task};
use downdraft_project::records::{FlowRecord, RunRecord, Status};
use downdraft_project::workspace::Executed;
use downdraft_runtime::run::TaskOutcome;
use itertools::Itertools;
use serde::Serialize;
use serde_json::json;

use crate::output::{self, Cell, DIM, GREEN, RED, YELLOW};

/// An outcome's or status's JSON name, with spaces for underscores.
pub fn word(state: impl Serialize) -> String {
    serde_json::json!(state).as_str().unwrap_or_default().replace('_', " ")
}

/// A row for each target. Rejected rows have a column only if there are any.
pub fn table(flows: &[FlowRecord]) -> String {
    let has_rejects = flows.iter().any(|flow| !flow.rejected.is_empty());
    let rows = |flow: &FlowRecord| {
        let style = match flow.status {
            Status::Succeeded => GREEN,
            Status::Failed | Status::Killed => RED,
            Status::DoneBefore => DIM,
            _ => YELLOW,
        };
        let count = |count| Cell::number(output::number(count));
        let mut rows = flow.targets.iter().map(|target| {
            let counts = [target.inserted, target.updated, target.deleted].map(count);
            [Cell::default(), Cell::default(), Cell::text(&target.table)].into_iter().chain(counts).collect_vec()
        });
        let mut first = rows.next().unwrap_or_else(|| vec![Cell::default(); 6]);
        (first[0], first[1]) = (Cell::text(&flow.flow), Cell::text(word(flow.status)).styled(style));
        if flow.status == Status::Succeeded {
            let time = Duration::try_from_secs_f64(flow.seconds).unwrap_or_default();
            let rejected = flow.rejected.iter().map(|own| own.rows).sum();
            let style = if rejected > 0 { YELLOW } else { DIM };
            first.extend(has_rejects.then(|| count(rejected).styled(style)));
            first.extend([count(flow.rows_read), Cell::number(output::time(time))]);
        }
        std::iter::once(first).chain(rows).collect_vec()
    };
    let heading = ["flow", "outcome", "target", "inserted", "updated", "deleted", "rejected", "engine rows", "time"];
    let heading = heading.into_iter().filter(|name| has_rejects || *name != "rejected");
    output::table(heading, &flows.iter().flat_map(rows).collect_vec())
}

/// Such as `3 flows succeeded, 1 failed, 2 skipped in 4.2 s`.
pub fn totals(run: &RunRecord) -> String {
    let count = |status| run.flows.iter().filter(|flow| flow.status == status).count();
    let others = [Status::DoneBefore, Status::Failed, Status::Skipped].into_iter().filter(|status| count(*status) > 0);
    let others: String = others.map(|status| format!(", {} {}", count(status), word(status))).collect();
    let time = output::time(Duration::from_secs_f64(run.seconds));
    format!("{} succeeded{others} in {time}", output::count(count(Status::Succeeded), "flow"))
}

/// One task of a plan, with what it really did.
struct Measured<'a> {
    task: &'a Task,
    outcome: TaskOutcome,
    site: &'a str,
    steps: Vec<&'a str>,
}

impl Measured<'_> {
    fn work(&self) -> String {
        self.task.comment.lines().next().map_or_else(|| format!("{:?}", self.task.phase), str::to_owned)
    }
}

fn measured(Executed { plan, outcome, .. }: &Executed) -> impl Iterator<Item = Measured<'_>> {
    plan.tasks.iter().zip(&outcome.tasks).map(|(task, outcome)| {
        let site = match (&task.action, task.action.databases().first()) {
            (Action::Stream { .. }, _) | (_, None) => "engine",
            (_, Some(database)) => &plan.database(*database).datastore,
        };
        let steps = task.steps.iter().map(|step| plan.steps[step.0].name.as_str()).collect();
        Measured { task, outcome: *outcome, site, steps }
    })
}

/// The real rows and time of each task, for `--analyze`.
pub fn tasks_table(executed: &Executed) -> String {
    let subflows = executed.plan.subflows();
    let row = |measured: Measured| {
        let rows = if measured.steps.is_empty() { String::new() } else { output::number(measured.outcome.rows) };
        vec![
            Cell::text(&subflows[measured.task.subflow - 1]),
            Cell::text(measured.site),
            Cell::number(rows),
            Cell::number(output::time(measured.outcome.time)),
            Cell::text(measured.work()),
        ]
    };
    output::table(["sub-flow", "runs in", "rows", "time", "task"], &measured(executed).map(row).collect_vec())
}

pub fn tasks_json(executed: &Executed) -> serde_json::Value {
    let subflows = executed.plan.subflows();
    let task = |measured: Measured| {
        json!({
            "subflow": subflows[measured.task.subflow - 1],
            "runs_in": measured.site,
            "steps": measured.steps,
            "task": measured.work(),
            "rows": measured.outcome.rows,
            "seconds": measured.outcome.time.as_secs_f64(),
        })
    };
    measured(executed).map(task).collect()
}
