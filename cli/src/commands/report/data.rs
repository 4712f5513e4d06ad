//! What the page is given. `page/data.js` describes its shape.

use std::collections::{HashMap, HashSet};

use downdraft_compiler::explain::Location;
use downdraft_compiler::ir::StepId;
use downdraft_compiler::lineage::{Dataset, DatasetColumn, FlowLineage, Influence, Lineage, Places, Storage};
use downdraft_compiler::plan::Plan;
use downdraft_project::discover;
use downdraft_project::workspace::{Compiled, Workspace};
use itertools::Itertools;
use serde_json::{Value as Json, json};

use super::flows::{Flows, Unplanned};
use super::graphs;
use crate::output;

pub fn report(workspace: &Workspace, all: &Flows) -> Json {
    let Flows { planned: flows, lineage, unplanned } = all;
    let numbers = Numbers(lineage.places().zip(0..).collect());
    let datasets = lineage.datasets().enumerate().map(|(position, dataset)| {
        let places = numbers.of(lineage.within(DatasetColumn { dataset: position, column: None }));
        json!({ "name": dataset.name, "note": dataset_note(dataset), "places": places })
    });
    let generated: HashSet<_> = lineage.flows.iter().flat_map(|flow| &flow.generated_keys).collect();
    let places = lineage.places().map(|place| {
        let DatasetColumn { dataset, column } = place;
        let is_key = generated.contains(&place) || is_identity(lineage, place);
        let (name, ty) = column
            .map(|column| &lineage.dataset(dataset).columns[column])
            .map(|(name, ty)| (name, ty.to_string()))
            .unzip();
        json!({ "dataset": dataset, "name": name, "type": ty.unwrap_or_default(), "generated_key": is_key })
    });
    let links = lineage.links().map(|link| {
        let is_indirect = link.influence == Influence::Indirect;
        json!({ "from": numbers.0[&link.from], "to": numbers.0[&link.to], "indirect": is_indirect, "flow": link.flow })
    });
    let sites = flows.iter().flat_map(|flow| &flow.result.explanation.steps).map(|step| &step.runs_in);
    let sites = sites.filter(|site| **site != Location::Engine).chain([&Location::Engine]).map(Location::name).unique();
    let described = flows.iter().zip(&lineage.flows).map(|(compiled, own)| {
        let mut flow = flow(compiled, own, &numbers);
        flow["drawing"] = json!(graphs::of_flow(compiled, own, lineage));
        flow
    });
    json!({
        "project": discover::identity(&workspace.project.folder).file_name().map(|name| name.to_string_lossy()).unwrap_or_default(),
        "sites": sites.collect_vec(),
        "datasets": datasets.collect_vec(),
        "places": places.collect_vec(),
        "links": links.collect_vec(),
        "flows": described.chain(unplanned.iter().map(unplanned_flow)).collect_vec(),
        "overview": graphs::overview(all),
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

fn is_identity(lineage: &Lineage, DatasetColumn { dataset, column }: DatasetColumn) -> bool {
    let Storage::Table(table) = &lineage.dataset(dataset).storage else { return false };
    column.and_then(|column| table.columns.get(column)).is_some_and(|column| column.filled.is_identity())
}

fn unplanned_flow(Unplanned { name, problem, .. }: &Unplanned) -> Json {
    json!({
        "name": name, "problem": problem, "description": null, "pushdown": null, "drawing": null, "script": "",
        "reads": [], "writes": [], "steps": [], "texts": [], "deferred": [],
    })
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
                "cause": account.cause.map(|cause| cause.0),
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
        "problem": null,
        "deferred": plan.explanation.deferred.iter().map(|own| [&own.table, &own.schema]).collect_vec(),
        "reads": numbers.of(lineage.reads.iter().copied()),
        "writes": numbers.of(lineage.writes.keys().copied()),
        "steps": steps,
        "texts": texts.into_iter().collect_vec(),
        "script": compiled.script(),
    })
}
