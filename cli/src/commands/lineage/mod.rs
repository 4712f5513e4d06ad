//! Where columns come from, and what depends on them.

mod diagram;

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::Args;
use downdraft_compiler::catalog::{Catalog, Needs};
use downdraft_compiler::lineage::{DatasetColumn, Edge, Influence, Lineage, Places};
use downdraft_compiler::name::{Name, TableName};
use downdraft_project::failure::{Failure, Result};
use downdraft_project::workspace::{Described, Purpose, Workspace};
use itertools::Itertools;
use serde_json::{Value as Json, json};

pub use self::diagram::Notation;
use crate::options::Common;
use crate::output::{self, BOLD, Cell, DIM, Format};

#[derive(Args)]
pub struct Arguments {
    /// Flow files, or folders of them [default: the whole project]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Show where a column, or a whole table, comes from
    #[arg(long, value_name = "DATASTORE.TABLE.COLUMN", conflicts_with = "impact")]
    column: Option<String>,
    /// Show the flows and columns that depend on a table or a column
    #[arg(long, value_name = "DATASTORE.TABLE[.COLUMN]")]
    impact: Option<String>,
    #[command(flatten)]
    common: Common,
}

/// The result of `--column` or `--impact`.
struct Answer {
    asked: DatasetColumn,
    reached: Places,
    /// The edges between `asked` and `reached`.
    links: Vec<Edge>,
    /// For an impact, the flows that read any of it.
    readers: Option<Vec<usize>>,
}

pub fn execute(arguments: Arguments, format: Format, notation: Option<Notation>) -> Result<()> {
    let workspace = Workspace::open(&arguments.paths, arguments.common.settings(), Purpose::Inspect)?;
    let (bound, mut lineage) = (workspace.bind_all()?, Lineage::new(&workspace.project.folder));
    bound.iter().for_each(|flow| lineage.add(&flow.loaded.flow.name, &flow.result, &flow.catalog));
    for (flow, step, reason) in unanalysed(&lineage) {
        let assumed = "so each of its columns is taken to depend on every column of the tables that it names";
        output::warning(&format!("step {step} of {flow} cannot be analysed: {reason}; {assumed}"));
    }
    let answer = match (&arguments.column, &arguments.impact) {
        (Some(name), _) | (_, Some(name)) => {
            let place = find(&workspace, &mut lineage, &bound[0].catalog, name)?;
            Some(if arguments.column.is_some() { sources(&lineage, place) } else { impact(&lineage, place) })
        }
        (None, None) => None,
    };
    match (notation, format, answer) {
        (Some(notation), _, Some(answer)) => {
            output::print_verbatim(&diagram::of_columns(&lineage, &answer).write(notation))
        }
        (Some(notation), _, None) => output::print_verbatim(&diagram::of_flows(&lineage).write(notation)),
        (None, Format::Text, Some(answer)) => output::print(&answer_text(&lineage, &answer)),
        (None, Format::Text, None) => output::print(&overview_text(&lineage)),
        (None, Format::Json, answer) => {
            let mut json = answer.map_or_else(|| overview_json(&lineage), |answer| answer_json(&lineage, &answer));
            let doubts = unanalysed(&lineage)
                .map(|(flow, step, reason)| json!({ "flow": flow, "step": step, "reason": reason }));
            json["unanalysed"] = doubts.collect();
            output::json(&json)
        }
    }
}

fn unanalysed(lineage: &Lineage) -> impl Iterator<Item = (&str, &str, &str)> {
    let steps = lineage.flows.iter().flat_map(|flow| flow.steps.iter().map(move |step| (flow, step)));
    steps.filter_map(|(flow, step)| Some((flow.name.as_str(), step.name.as_str(), step.unanalysed.as_deref()?)))
}

/// Resolves a name. Also asks the database, to tell a table that no flow uses from a misspelled name.
fn find(workspace: &Workspace, lineage: &mut Lineage, catalog: &Catalog, written: &str) -> Result<DatasetColumn> {
    if let Some(place) = lineage.find(written, catalog) {
        return Ok(place);
    }
    let parts = Name::split(written).unwrap_or_default();
    let tables = (2..=parts.len()).filter_map(|length| TableName::from_parts(&parts[..length]));
    for name in tables.filter(|name| catalog.datastore(&name.datastore).is_ok()) {
        let needs = Needs { tables: vec![name.clone()], ..Needs::default() };
        let described = workspace.describe_needs("", needs, Described::FromSamples, &Default::default())?;
        described
            .datastore(&name.datastore)
            .and_then(|datastore| datastore.table(&name))
            .into_iter()
            .for_each(|table| _ = lineage.table(table));
    }
    lineage.find(written, catalog).ok_or_else(|| {
        let names = lineage.places().map(|place| lineage.name_of(place)).collect_vec();
        Failure::unknown(format!("there is no table or column `{written}`"), written, names.iter().map(String::as_str))
    })
}

fn sources(lineage: &Lineage, asked: DatasetColumn) -> Answer {
    let reached = lineage.sources(asked);
    let ends: BTreeSet<_> = lineage.within(asked).chain(reached.keys().copied()).collect();
    Answer { asked, reached, links: lineage.links().filter(|link| ends.contains(&link.to)).collect(), readers: None }
}

fn impact(lineage: &Lineage, asked: DatasetColumn) -> Answer {
    let impact = lineage.impact(asked);
    let starts: BTreeSet<_> = lineage.within(asked).chain(impact.columns.keys().copied()).collect();
    let links = lineage.links().filter(|link| starts.contains(&link.from)).collect();
    Answer { asked, reached: impact.columns, links, readers: Some(impact.flows) }
}

/// The names of the columns among some places, sorted.
fn columns(lineage: &Lineage, places: &Places, wanted: impl Fn(Influence) -> bool) -> Vec<String> {
    let columns = places.iter().filter(|(place, influence)| place.column.is_some() && wanted(**influence));
    columns.map(|(place, _)| lineage.name_of(*place)).sorted().collect()
}

fn influences_json(lineage: &Lineage, places: &Places) -> Json {
    let named = |wanted| columns(lineage, places, |influence| influence == wanted);
    json!({ "direct": named(Influence::Direct), "indirect": named(Influence::Indirect) })
}

fn flow_names(lineage: &Lineage, flows: impl IntoIterator<Item = usize>) -> Vec<&str> {
    flows.into_iter().sorted().dedup().map(|flow| lineage.flows[flow].name.as_str()).collect()
}

fn dataset_names(lineage: &Lineage, datasets: impl Iterator<Item = usize>) -> Vec<&str> {
    datasets.map(|dataset| lineage.dataset(dataset).name.as_str()).sorted().dedup().collect()
}

fn writers(lineage: &Lineage, place: DatasetColumn) -> Vec<&str> {
    flow_names(
        lineage,
        lineage.flows.iter().positions(|flow| lineage.within(place).any(|own| flow.writes.contains_key(&own))),
    )
}

fn answer_json(lineage: &Lineage, answer: &Answer) -> Json {
    let mut json = influences_json(lineage, &answer.reached);
    json["tables"] = json!(dataset_names(lineage, answer.reached.keys().map(|place| place.dataset)));
    json["written_by"] = json!(writers(lineage, answer.asked));
    match &answer.readers {
        Some(readers) => {
            json["flows"] = json!(flow_names(lineage, readers.iter().copied()));
            json["columns"] = json!(columns(lineage, &answer.reached, |_| true));
        }
        None => json["flows"] = json!(flow_names(lineage, answer.links.iter().map(|link| link.flow))),
    }
    json
}

fn answer_text(lineage: &Lineage, answer: &Answer) -> String {
    let (asked, writers) = (output::printable(&lineage.name_of(answer.asked)), writers(lineage, answer.asked));
    let list = |names: &[&str]| output::printable(&names.join(", "));
    let mut lines = vec![format!("{BOLD}{asked}{BOLD:#}")];
    lines.push(if writers.is_empty() {
        "written by no flow here".into()
    } else {
        format!("written by {}", list(&writers))
    });
    match &answer.readers {
        Some(readers) if readers.is_empty() => lines.push("no flow here depends on it".into()),
        Some(readers) => lines.push(format!("needed by {}", list(&flow_names(lineage, readers.iter().copied())))),
        None => {}
    }
    let is_impact = answer.readers.is_some();
    let flows = answer.links.iter().into_group_map_by(|link| if is_impact { link.to } else { link.from });
    let has_columns = |dataset| answer.reached.keys().any(|place| place.dataset == dataset && place.column.is_some());
    let shown = answer.reached.iter().filter(|(place, _)| place.column.is_some() || !has_columns(place.dataset));
    let rows = shown.map(|(place, influence)| (*influence, lineage.name_of(*place), place)).sorted().map(
        |(influence, name, place)| {
            let how =
                if influence == Influence::Direct { Cell::text("direct") } else { Cell::text("indirect").styled(DIM) };
            vec![
                Cell::text(name),
                how,
                Cell::text(flow_names(lineage, flows[place].iter().map(|link| link.flow)).join(", ")),
            ]
        },
    );
    let rows = rows.collect_vec();
    if !rows.is_empty() {
        lines.push(format!(
            "\n{}",
            output::table([if is_impact { "feeds" } else { "comes from" }, "how", "in flow"], &rows)
        ));
    }
    lines.join("\n")
}

fn overview_json(lineage: &Lineage) -> Json {
    let flows = lineage.flows.iter().map(|flow| {
        let columns =
            flow.writes.iter().map(|(place, sources)| (lineage.name_of(*place), influences_json(lineage, sources)));
        json!({
            "flow": flow.name,
            "reads": dataset_names(lineage, flow.datasets_read()),
            "writes": dataset_names(lineage, flow.datasets_written()),
            "columns": columns.collect::<Json>(),
        })
    });
    json!({ "flows": flows.collect_vec() })
}

/// A table for each target. What every one of its columns depends on is said once.
fn overview_text(lineage: &Lineage) -> String {
    let mut targets = Vec::new();
    for flow in &lineage.flows {
        for (dataset, written) in &flow.writes.iter().chunk_by(|(place, _)| place.dataset) {
            let (dataset, written) = (lineage.dataset(dataset), written.collect_vec());
            let indirect =
                written.iter().flat_map(|(_, sources)| *sources).filter(|(_, how)| **how == Influence::Indirect);
            let shared = indirect.filter(|(place, _)| written.iter().all(|(_, sources)| sources.contains_key(place)));
            let shared = columns(lineage, &shared.map(|(place, how)| (*place, *how)).collect(), |_| true);
            let rows = written.iter().map(|(place, sources)| {
                let mut indirect = columns(lineage, sources, |influence| influence == Influence::Indirect);
                indirect.retain(|name| !shared.contains(name));
                let direct = columns(lineage, sources, |influence| influence == Influence::Direct);
                let name = place.column.map_or("", |column| &dataset.columns[column].0);
                vec![Cell::text(name), Cell::text(direct.join(", ")), Cell::text(indirect.join(", ")).styled(DIM)]
            });
            let [name, flow, by] = [&dataset.name, &flow.name, &shared.join(", ")].map(|text| output::printable(text));
            let table = output::table(["column", "made of", "also depends on"], &rows.collect_vec());
            let chosen =
                if shared.is_empty() { String::new() } else { format!("\n{DIM}its rows depend on {by}{DIM:#}") };
            targets.push(format!("{BOLD}{name}{BOLD:#}, written by {flow}{chosen}\n{table}"));
        }
    }
    targets.join("\n\n")
}
