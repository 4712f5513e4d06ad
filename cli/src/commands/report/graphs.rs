//! The nodes and edges of the report's graphs.

use std::collections::HashMap;

use downdraft_compiler::catalog::{Catalog, DatabaseId};
use downdraft_compiler::explain::{Location, Move, MoveKind, Pushdown};
use downdraft_compiler::lineage::{FlowLineage, Lineage, Storage};
use downdraft_compiler::plan::Plan;
use downdraft_project::workspace::Compiled;
use itertools::Itertools;

use super::data::{about, dataset_note};
use super::flows::Flows;
use super::layout::{Drawing, Subject};

fn dataset_node(drawing: &mut Drawing, lineage: &Lineage, position: usize) -> usize {
    let dataset = lineage.dataset(position);
    drawing.node(Subject::Dataset(position), &dataset.name, dataset_note(dataset), None, None)
}

/// Tables and files, and the flows between them.
pub fn overview(Flows { planned: flows, lineage, unplanned }: &Flows) -> Drawing {
    let (mut drawing, mut datasets) = (Drawing::default(), HashMap::new());
    for (position, (compiled, flow)) in flows.iter().zip(&lineage.flows).enumerate() {
        let explanation = &compiled.result.explanation;
        let in_database =
            explanation.steps.iter().rev().map(|step| &step.runs_in).find(|site| **site != Location::Engine);
        let site = in_database.filter(|_| explanation.pushdown != Pushdown::Partial).unwrap_or(&Location::Engine);
        let note = format!("{} push-down", explanation.pushdown.name());
        let node = drawing.node(Subject::Flow(position), &flow.name, note, Some(site.name()), None);
        let mut node_of = |drawing: &mut Drawing, dataset| {
            *datasets.entry(dataset).or_insert_with(|| dataset_node(drawing, lineage, dataset))
        };
        for dataset in flow.datasets_read() {
            let from = node_of(&mut drawing, dataset);
            drawing.edge(from, node, None);
        }
        for dataset in flow.datasets_written() {
            let to = node_of(&mut drawing, dataset);
            drawing.edge(node, to, None);
        }
    }
    let by_name: HashMap<_, _> =
        datasets.iter().map(|(at, node)| (lineage.dataset(*at).name.to_lowercase(), *node)).collect();
    let nodes = |names: &[String]| {
        names.iter().filter_map(|name| by_name.get(&name.to_lowercase()).copied()).unique().collect_vec()
    };
    for (flow, position) in unplanned.iter().zip(flows.len()..) {
        let node = drawing.node(Subject::Flow(position), &flow.name, "cannot be planned".into(), None, None);
        let written = nodes(&flow.writes);
        for from in nodes(&flow.reads).into_iter().filter(|from| !written.contains(from)) {
            drawing.edge(from, node, None);
        }
        written.into_iter().for_each(|to| drawing.edge(node, to, None));
    }
    drawing.laid_out()
}

/// One end of an edge: its node, and its database, or none for the engine.
type End = (usize, Option<DatabaseId>);

/// A flow's steps. A table that it both reads and writes stands at both ends, so that no edge leads back.
pub fn of_flow(compiled: &Compiled<Plan>, flow: &FlowLineage, lineage: &Lineage) -> Drawing {
    let (plan, mut drawing) = (&compiled.result, Drawing::default());
    let (names, subflows) = (plan.subflows(), subflows_of_steps(plan));
    let boxed = subflows.iter().sorted().dedup().filter(|_| names.len() > 1);
    let groups: HashMap<_, _> = boxed.map(|&subflow| (subflow, drawing.group(names[subflow - 1].clone()))).collect();
    let steps = itertools::izip!(0.., &plan.steps, &plan.explanation.steps, &subflows).map(
        |(position, step, account, subflow)| {
            let (site, group) = (account.runs_in.name(), groups.get(subflow).copied());
            let node =
                drawing.node(Subject::Step(position), &step.name, format!("{} · {site}", step.kind), Some(site), group);
            (node, database(&compiled.catalog, &account.runs_in))
        },
    );
    let steps: Vec<End> = steps.collect();

    let (mut read, mut written, mut edges) = (HashMap::new(), HashMap::new(), Vec::new());
    let mut end = |known: &mut HashMap<usize, usize>, dataset: usize| -> End {
        let node = *known.entry(dataset).or_insert_with(|| dataset_node(&mut drawing, lineage, dataset));
        (node, if let Storage::Table(table) = &lineage.dataset(dataset).storage { Some(table.database) } else { None })
    };
    for (step, own, &here) in itertools::izip!(&plan.steps, &flow.steps, &steps) {
        edges.extend(own.reads.difference(&own.writes).map(|&dataset| (end(&mut read, dataset), here)));
        edges.extend(step.inputs.iter().unique().map(|input| (steps[input.0], here)));
        edges.extend(own.writes.iter().map(|&dataset| (here, end(&mut written, dataset))));
    }
    let mut moves = plan.explanation.moves.iter().into_group_map_by(|moved| {
        let (node, from, to) =
            (steps[moved.step.0].0, database(&compiled.catalog, &moved.from), database(&compiled.catalog, &moved.to));
        // A move belongs to a step, not an edge, so pick the step's edge whose ends match best.
        let at_step = edges.iter().enumerate().filter(|(_, (start, end))| start.0 == node || end.0 == node);
        at_step
            .max_by_key(|(_, (start, end))| (start.1 == from, end.1 == to, start.0 == node))
            .map(|(position, _)| position)
    });
    for (position, (from, to)) in edges.iter().enumerate() {
        drawing.edge(from.0, to.0, moves.remove(&Some(position)).map(|moves| moved(&moves)));
    }
    drawing.laid_out()
}

fn moved(moves: &[&Move]) -> String {
    let rows = moves.iter().filter(|moved| moved.kind == MoveKind::Rows).map(|moved| moved.rows).sum();
    let words = moves.iter().map(|moved| match moved.kind {
        MoveKind::Rows => about(rows),
        MoveKind::Matching(_) => "matching rows".into(),
        MoveKind::Lookups => "looked up by key".into(),
        MoveKind::Value => "one value".into(),
    });
    words.unique().join(", ")
}

fn database(catalog: &Catalog, location: &Location) -> Option<DatabaseId> {
    let Location::Datastore(name) = location else { return None };
    catalog.datastores.get(name).map(|datastore| datastore.database)
}

/// The first sub-flow that does any of each step's work, or else that of its readers.
fn subflows_of_steps(plan: &Plan) -> Vec<usize> {
    let mut subflows = vec![plan.subflows().len(); plan.steps.len()];
    for task in &plan.tasks {
        task.steps.iter().for_each(|step| subflows[step.0] = subflows[step.0].min(task.subflow));
    }
    for (position, step) in plan.steps.iter().enumerate().rev() {
        step.inputs.iter().for_each(|input| subflows[input.0] = subflows[input.0].min(subflows[position]));
    }
    subflows
}
