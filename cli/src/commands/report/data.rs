//! What the page is given. `page/data.js` describes its shape.

use std::collections::HashMap;
use std::time::Duration;

use downdraft_compiler::explain::{Location, Pushdown};
use downdraft_compiler::ir::StepId;
use downdraft_compiler::lineage::{Dataset, DatasetColumn, FlowLineage, Influence, Lineage, Places, Storage};
use downdraft_compiler::plan::Plan;
use downdraft_project::discover;
use downdraft_project::records::{FlowRecord, Records, RunRecord, Status};
use downdraft_project::workspace::{Compiled, Workspace};
use itertools::Itertools;
use serde_json::{Value as Json, json};

use super::graphs;
use crate::output;
use crate::output::summary::word;

/// How many records back a flow's last run is looked for.
const MOST_RUNS_READ: usize = 1000;

pub fn report(workspace: &Workspace, flows: &[Compiled<Plan>], lineage: &Lineage) -> Json {
    let numbers = Numbers(lineage.places().zip(0..).collect());
    let datasets = lineage.datasets().enumerate().map(|(position, dataset)| {
        let places = numbers.of(lineage.within(DatasetColumn { dataset: position, column: None }));
        json!({ "name": dataset.name, "note": dataset_note(dataset), "places": places })
    });
    let places = lineage.places().map(|DatasetColumn { dataset, column }| {
        let (name, ty) = column
            .map(|column| &lineage.dataset(dataset).columns[column])
            .map(|(name, ty)| (name, ty.to_string()))
            .unzip();
        json!({ "dataset": dataset, "name": name, "type": ty.unwrap_or_default() })
    });
    let links = lineage.links().map(|link| {
        json!({ "from": numbers.0[&link.from], "to": numbers.0[&link.to], "indirect": link.influence == Influence::Indirect })
    });
    let sites = flows.iter().flat_map(|flow| &flow.result.explanation.steps).map(|step| &step.runs_in);
    let sites = sites.filter(|site| **site != Location::Engine).chain([&Location::Engine]).map(Location::name).unique();
    let mut last_runs = last_runs(workspace);
    let described = flows.iter().zip(&lineage.flows).map(|(compiled, own)| {
        let mut flow = flow(compiled, own, &numbers);
        flow["last_run"] = json!(last_runs.remove(own.name.as_str()));
        flow["drawing"] = json!(graphs::of_flow(compiled, own, lineage));
        flow
    });
    json!({
        "project": discover::identity(&workspace.project.folder).file_name().map(|name| name.to_string_lossy()).unwrap_or_default(),
        "sites": sites.collect_vec(),
        "datasets": datasets.collect_vec(),
        "places": places.collect_vec(),
        "links": links.collect_vec(),
        "flows": described.collect_vec(),
        "overview": graphs::overview(flows, lineage),
    })
}

/// The index by which the page refers to each dataset and column.
struct Numbers(HashMap<DatasetColumn, usize>);

impl Numbers {
    fn of(&self, places: impl IntoIterator<Item = DatasetColumn>) -> Vec<usize> {
        places.into_iter().map(|place| self.0[&place]).collect()
    }

    fn influences(&self, places: &Places) -> Json {
        places.iter().map(|(place, influence)| json!([self.0[place], *influence == Influence::Indirect])).collect()
    }
}

pub fn dataset_note(dataset: &Dataset) -> String {
    let Storage::Table(table) = &dataset.storage else { return "file".into() };
    match table.rows.filter(|rows| *rows > 0) {
        _ if table.is_view => "view".into(),
        Some(rows) => format!("table, {}", about(rows)),
        None => "table".into(),
    }
}

pub fn about(rows: u64) -> String {
    format!("~{}", output::count(rows as usize, "row"))
}

fn flow(compiled: &Compiled<Plan>, lineage: &FlowLineage, numbers: &Numbers) -> Json {
    let plan = &compiled.result;
    // One statement often does the work of many steps.
    let mut texts = indexmap::IndexSet::new();
    let steps = itertools::izip!(0.., &plan.steps, &plan.explanation.steps, &lineage.steps).map(
        |(position, step, account, own)| {
            let columns = own.columns.iter().map(|column| {
                json!({
                    "name": column.name,
                    "type": column.ty.to_string(),
                    "sources": numbers.influences(&column.sources),
                    "feeds": numbers.influences(&column.feeds),
                })
            });
            let advice = plan
                .explanation
                .notices
                .iter()
                .filter(|(step, _)| step.0 == position)
                .map(|(_, notice)| notice.to_string());
            json!({
                "name": step.name,
                "kind": step.kind,
                "site": account.runs_in.name(),
                "reason": account.reason,
                "advice": advice.collect_vec(),
                "doubt": own.unanalysed,
                "sql": texts.insert_full(plan.step_script(StepId(position))).0,
                "columns": columns.collect_vec(),
            })
        },
    );
    let steps = steps.collect_vec();
    json!({
        "name": plan.flow,
        "description": compiled.loaded.flow.description,
        "pushdown": plan.explanation.pushdown.name(),
        "summary": match plan.explanation.pushdown {
            Pushdown::Full => "Full push-down: no row enters the engine.",
            Pushdown::Staged => "Staged push-down: the engine only moves rows.",
            Pushdown::Partial => "Partial push-down: the engine does some of the work.",
        },
        "reads": numbers.of(lineage.reads.iter().copied()),
        "writes": numbers.of(lineage.writes.keys().copied()),
        "steps": steps,
        "texts": texts.into_iter().collect_vec(),
        "script": compiled.script(),
    })
}

/// By flow, among the runs with the same `--env`. An error may quote a row, so the report leaves it out.
fn last_runs(workspace: &Workspace) -> HashMap<String, Json> {
    let last_run = |run: &RunRecord, flow: &FlowRecord| {
        let time = output::time(Duration::try_from_secs_f64(flow.seconds).unwrap_or_default());
        json!({ "outcome": word(flow.status), "when": format!("{}, in {time}", run.started.format("%F %H:%M UTC")), "targets": flow.targets })
    };
    let (records, mut found) = (Records::of(&workspace.project.folder), HashMap::new());
    for run in records.newest_first().take(MOST_RUNS_READ).flatten().filter(|run| run.env == workspace.settings.env) {
        for flow in run.flows.iter().filter(|flow| matches!(flow.status, Status::Succeeded | Status::Failed)) {
            found.entry(flow.flow.clone()).or_insert_with(|| last_run(&run, flow));
        }
        if workspace.flows.iter().all(|loaded| found.contains_key(&loaded.flow.name)) {
            break;
        }
    }
    found
}
