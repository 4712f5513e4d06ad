//! Orders the writes of targets that refer to each other: a row comes after the one that it refers to, and goes before it.

use petgraph::algo::tarjan_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::loads;
use crate::ir::{Load, Program, Sink, Write};

pub(super) fn order_writes(program: &mut Program) {
    let all: Vec<_> = loads(program).collect();
    let refers = |child: &Load, parent: &Load| {
        let (child, parent) = (&child.table, &parent.table);
        child.database == parent.database && !child.is(parent) && child.references.contains(&parent.name)
    };
    let pairs = itertools::iproduct!(0..all.len(), 0..all.len());
    let edges: Vec<_> = pairs.filter(|(child, parent)| refers(all[*child], all[*parent])).collect();
    if edges.is_empty() {
        return;
    }
    let mut graph = DiGraph::<(), (), usize>::from_edges(edges);
    while graph.node_count() < all.len() {
        graph.add_node(());
    }
    let parents_first: Vec<_> = tarjan_scc(&graph).into_iter().flatten().map(NodeIndex::index).collect();

    let part = |position: &usize, removing: bool| {
        let removes = |write: &Write| matches!(write, Write::Clear { .. } | Write::Delete { .. });
        let load = all[*position];
        let writes: Vec<_> = load.writes.iter().filter(|write| removes(write) == removing).cloned().collect();
        (!removing || !writes.is_empty()).then(|| Sink::Load(Load { writes, table: load.table.clone(), ..*load }))
    };
    let removals = parents_first.iter().rev().filter_map(|position| part(position, true));
    let ordered: Vec<_> = removals.chain(parents_first.iter().filter_map(|position| part(position, false))).collect();
    program.sinks.retain(|sink| !matches!(sink, Sink::Load(_)));
    program.sinks.extend(ordered);
}
