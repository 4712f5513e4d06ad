//! The order of flows, from the tables and files that they read and write, and from `after`.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, HashMap};

use downdraft_compiler::catalog::{Catalog, DatabaseId, Location};
use downdraft_compiler::diagnostic::{Code, Diagnostic};
use downdraft_compiler::name::TableName;
use itertools::Itertools;
use petgraph::Direction::{Incoming, Outgoing};
use petgraph::algo::{astar, has_path_connecting, kosaraju_scc};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

use super::LoadedFlow;
use crate::failure::Failure;
use crate::files;

/// The schemas in which servers put a table that is named without one.
const USUAL_SCHEMAS: [&str; 3] = ["public", "main", "dbo"];

/// Why one flow comes after another.
#[derive(Clone)]
enum Reason {
    After,
    /// It reads this table or file, which the other writes.
    Reads(String),
    /// Both write one table. A fixed order gives the same rows each time, but neither needs the other to succeed.
    TakesTurn,
}

/// A table or file, with its name normalized.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Object {
    Table { database: DatabaseId, schema: Option<String>, name: String },
    File(Location),
}

/// Sorts the flows, and sets `needs` and `waits_for`. A cycle is returned as a mistake, but still gets an order.
pub fn arrange(mut flows: Vec<LoadedFlow>, datastores: &Catalog) -> (Vec<LoadedFlow>, Vec<Failure>) {
    if flows.len() == 1 {
        return (flows, Vec::new());
    }
    flows.sort_by(|a, b| a.flow.name.cmp(&b.flow.name));
    let mut graph = DiGraph::new();
    flows.iter().for_each(|_| _ = graph.add_node(()));
    for (later, loaded) in flows.iter().enumerate() {
        let is_named = |other: &LoadedFlow| loaded.flow.after.iter().any(|name| other.is_named(name));
        for earlier in flows.iter().positions(is_named).filter(|earlier| *earlier != later) {
            graph.update_edge(NodeIndex::new(earlier), NodeIndex::new(later), Reason::After);
        }
    }
    let mut writers: HashMap<Object, BTreeSet<usize>> = HashMap::new();
    for (position, loaded) in flows.iter().enumerate() {
        let tables = loaded.flow.tables_written().filter_map(|name| table(name, datastores));
        let files = loaded.flow.files_written().map(|file| Object::File(files::identity(&file.folder, &file.path)));
        tables.chain(files).for_each(|object| _ = writers.entry(object).or_default().insert(position));
    }
    add_reads(&mut graph, &flows, &writers, datastores);
    let cycles = kosaraju_scc(&graph).into_iter().filter(|members| members.len() > 1).collect_vec();
    let mistakes = cycles.iter().map(|members| cycle(&graph, members, &flows)).collect();
    for members in &cycles {
        graph.retain_edges(|graph, edge| {
            graph.edge_endpoints(edge).is_none_or(|(from, to)| !(members.contains(&from) && members.contains(&to)))
        });
    }
    let order = sort(&graph);
    for sharing in writers.values() {
        let in_order = order.iter().filter(|node| sharing.contains(&node.index()));
        for (earlier, later) in in_order.tuple_windows() {
            graph.add_edge(*earlier, *later, Reason::TakesTurn);
        }
    }
    let position = |node: NodeIndex| order.iter().position(|own| *own == node).unwrap_or_default();
    for (node, loaded) in graph.node_indices().zip(&mut flows) {
        let edges = || graph.edges_directed(node, Incoming);
        let needed = edges().filter(|edge| !matches!(edge.weight(), Reason::TakesTurn));
        loaded.needs = needed.map(|edge| position(edge.source())).sorted().dedup().collect();
        loaded.waits_for = edges().map(|edge| position(edge.source())).sorted().dedup().collect();
    }
    let placed = graph.node_indices().zip(flows).sorted_by_cached_key(|(node, _)| position(*node));
    (placed.map(|(_, loaded)| loaded).collect(), mistakes)
}

/// Puts readers after writers, unless `after` says otherwise, as when an extract reads its watermark from a table that
/// a later flow loads.
fn add_reads(
    graph: &mut DiGraph<(), Reason>,
    flows: &[LoadedFlow],
    writers: &HashMap<Object, BTreeSet<usize>>,
    datastores: &Catalog,
) {
    let stated = graph.clone();
    let files_written =
        || writers.keys().filter_map(|object| if let Object::File(path) = object { Some(path) } else { None });
    for (reader, loaded) in flows.iter().enumerate() {
        let tables = loaded
            .flow
            .tables_read()
            .into_iter()
            .filter_map(|name| Some((table(&name, datastores)?, name.to_string())));
        let files = loaded.flow.files_read().flat_map(|spec| {
            let reads = files::Reads::of(spec);
            let matched = files_written().filter(|path| reads.includes(path)).sorted();
            matched.map(|path| (Object::File(path.clone()), spec.path.clone()))
        });
        for (object, name) in tables.chain(files) {
            let Some(writers) = writers.get(&object).filter(|writers| !writers.contains(&reader)) else { continue };
            for (writer, reader) in writers.iter().map(|writer| (NodeIndex::new(*writer), NodeIndex::new(reader))) {
                if !graph.contains_edge(writer, reader) && !has_path_connecting(&stated, reader, writer, None) {
                    graph.add_edge(writer, reader, Reason::Reads(name.clone()));
                }
            }
        }
    }
}

fn table(name: &TableName, datastores: &Catalog) -> Option<Object> {
    let datastore = datastores.datastore(&name.datastore).ok()?;
    let schema = name.schema.as_ref().map(|schema| &schema.text).or(datastore.schema.as_ref());
    let schema = schema.map(|schema| schema.to_lowercase()).filter(|schema| !USUAL_SCHEMAS.contains(&schema.as_str()));
    Some(Object::Table { database: datastore.database, schema, name: name.table.text.to_lowercase() })
}

/// Ties go by name.
fn sort(graph: &DiGraph<(), Reason>) -> Vec<NodeIndex> {
    let mut waiting = graph.node_indices().map(|node| graph.neighbors_directed(node, Incoming).count()).collect_vec();
    let mut ready: BinaryHeap<_> = graph.externals(Incoming).map(Reverse).collect();
    let mut order = Vec::new();
    while let Some(Reverse(node)) = ready.pop() {
        order.push(node);
        for later in graph.neighbors_directed(node, Outgoing) {
            waiting[later.index()] -= 1;
            if waiting[later.index()] == 0 {
                ready.push(Reverse(later));
            }
        }
    }
    order
}

fn cycle(graph: &DiGraph<(), Reason>, members: &[NodeIndex], flows: &[LoadedFlow]) -> Failure {
    let first = members.iter().copied().min().unwrap_or_default();
    let mut path = astar(graph, first, |node| graph.contains_edge(node, first), |_| 1, |_| 0).unwrap_or_default().1;
    path.push(first);
    let name = |node: NodeIndex| &flows[node.index()].flow.name;
    let link = |(earlier, later): (&NodeIndex, &NodeIndex)| match graph
        .find_edge(*earlier, *later)
        .map(|edge| &graph[edge])
    {
        Some(Reason::Reads(object)) => format!("`{}` reads {object}, which `{}` writes", name(*later), name(*earlier)),
        _ => format!("`{}` is after `{}`", name(*later), name(*earlier)),
    };
    let message = format!("the flows form a cycle: {}", path.iter().tuple_windows().map(link).join("; "));
    let mistake = Diagnostic::unlocated(Code::Cycle, message);
    flows[first.index()]
        .source
        .mistakes([mistake.help("say with `after` which flow runs later; that wins over the tables")])
}
