//! The order of flows, from the tables and files that they read and write, and from `after`.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};

use downdraft_compiler::diagnostic::{Code, Diagnostic};
use itertools::Itertools;
use petgraph::Direction::{Incoming, Outgoing};
use petgraph::algo::{astar, has_path_connecting, kosaraju_scc};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, EdgeRef, Walker};

use super::{LoadedFlow, ObjectId};
use crate::discover;
use crate::failure::Failure;

/// Why one flow comes after another.
#[derive(Clone)]
pub enum Reason {
    After,
    /// It reads this table or file, which the other writes.
    Reads(String),
    /// Both write one table. A fixed order gives the same rows each time.
    TakesTurn,
}

/// Sorts the flows, and sets `needs` and `waits_for`. A cycle is returned as a mistake, but still gets an order.
pub fn arrange(mut flows: Vec<LoadedFlow>) -> (Vec<LoadedFlow>, Vec<Failure>) {
    flows.sort_by(|a, b| a.flow.name.cmp(&b.flow.name));
    let mut graph = needs(&flows);
    let cycles = kosaraju_scc(&graph).into_iter().filter(|members| members.len() > 1).collect_vec();
    let mistakes = cycles.iter().map(|members| cycle(&graph, members, &flows)).collect();
    for members in &cycles {
        graph.retain_edges(|graph, edge| {
            graph.edge_endpoints(edge).is_none_or(|(from, to)| !(members.contains(&from) && members.contains(&to)))
        });
    }
    put_stubs_first(&mut graph, &flows);
    let (mut positions, mut last_writers) = (vec![0; flows.len()], HashMap::new());
    for (position, node) in sort(&graph).into_iter().enumerate() {
        positions[node.index()] = position;
        let footprint = &flows[node.index()].footprint;
        for object in footprint.writes.iter().map(|(object, _)| object).chain(&footprint.stubs).unique() {
            if let Some(earlier) = last_writers.insert(*object, node) {
                graph.add_edge(earlier, node, Reason::TakesTurn);
            }
        }
    }
    for (node, loaded) in graph.node_indices().zip(&mut flows) {
        let edges = || graph.edges_directed(node, Incoming);
        let needed = edges().filter(|edge| !matches!(edge.weight(), Reason::TakesTurn));
        loaded.needs = needed.map(|edge| positions[edge.source().index()]).sorted().dedup().collect();
        loaded.waits_for = edges().map(|edge| positions[edge.source().index()]).sorted().dedup().collect();
    }
    let placed = positions.into_iter().zip(flows).sorted_by_key(|(position, _)| *position);
    (placed.map(|(_, loaded)| loaded).collect(), mistakes)
}

/// The positions of the flows by each name that `after` may give, in lower case.
pub fn by_name(flows: &[LoadedFlow]) -> HashMap<String, Vec<usize>> {
    let named = flows.iter().enumerate().flat_map(|(position, loaded)| {
        let names = [loaded.flow.name.clone(), discover::stem(&loaded.source.path)];
        names.into_iter().dedup().map(move |name| (name.to_ascii_lowercase(), position))
    });
    named.into_group_map()
}

/// A node for each flow, and an edge from each to those that need it.
pub fn needs(flows: &[LoadedFlow]) -> DiGraph<(), Reason> {
    let (mut graph, named) = (DiGraph::new(), by_name(flows));
    flows.iter().for_each(|_| _ = graph.add_node(()));
    for (later, loaded) in flows.iter().enumerate() {
        let earlier = loaded.flow.after.iter().filter_map(|name| named.get(&name.to_ascii_lowercase())).flatten();
        for earlier in earlier.unique().filter(|earlier| **earlier != later) {
            graph.add_edge(NodeIndex::new(*earlier), NodeIndex::new(later), Reason::After);
        }
    }
    add_reads(&mut graph, flows);
    graph
}

/// Puts readers after writers, unless `after` says otherwise, as when an extract reads its watermark from a table that
/// a later flow loads.
fn add_reads(graph: &mut DiGraph<(), Reason>, flows: &[LoadedFlow]) {
    let nodes = || flows.iter().enumerate().map(|(position, loaded)| (NodeIndex::new(position), &loaded.footprint));
    let written = nodes().flat_map(|(node, own)| own.writes.iter().map(move |(object, _)| (*object, node)));
    let writers: HashMap<ObjectId, Vec<NodeIndex>> = written.into_group_map();
    let (stated, mut optional) = (graph.clone(), Vec::new());
    for (reader, footprint) in nodes().filter(|(_, own)| !own.reads.is_empty()) {
        let own: HashSet<_> = footprint.writes.iter().map(|(object, _)| object).collect();
        let mut settled: HashSet<_> = Dfs::new(&stated, reader).iter(&stated).collect();
        settled.extend(stated.neighbors_directed(reader, Incoming));
        for (name, objects) in &footprint.reads {
            let writes_part = objects.iter().any(|object| own.contains(object));
            let others = objects.iter().filter(|object| !own.contains(object));
            for writer in others.filter_map(|object| writers.get(object)).flatten() {
                if writes_part {
                    optional.push((*writer, reader, name));
                } else if settled.insert(*writer) {
                    graph.add_edge(*writer, reader, Reason::Reads(name.clone()));
                }
            }
        }
    }
    // Flows may each load one partition of a table that they all read. That is no cycle: they take turns.
    for (writer, reader, name) in optional {
        if !graph.contains_edge(writer, reader) && !has_path_connecting(&*graph, reader, writer, None) {
            graph.add_edge(writer, reader, Reason::Reads(name.clone()));
        }
    }
}

/// Puts the flows that only read a table after those that infer members in it, where nothing says otherwise.
fn put_stubs_first(graph: &mut DiGraph<(), Reason>, flows: &[LoadedFlow]) {
    let nodes = || flows.iter().enumerate().map(|(position, loaded)| (NodeIndex::new(position), &loaded.footprint));
    for (inferring, object) in nodes().flat_map(|(node, own)| own.stubs.iter().map(move |object| (node, object))) {
        for (reader, own) in nodes().filter(|(_, own)| !own.stubs.contains(object)) {
            let reads = own.reads.iter().any(|(_, objects)| objects.contains(object));
            if reads && !has_path_connecting(&*graph, reader, inferring, None) {
                graph.add_edge(inferring, reader, Reason::TakesTurn);
            }
        }
    }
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
