//! The foreign key graph of the targets, and the write order that it implies.

use std::sync::Arc;

use itertools::{Itertools, iproduct};
use petgraph::algo::tarjan_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::catalog::{ForeignKey, Table};
use crate::name::Name;

/// A foreign key between two targets, or within one.
pub(super) struct Edge {
    pub child: usize,
    pub parent: usize,
    /// `None` where only the names of the tables are known, or the key is checked only at the commit.
    pub link: Option<Link>,
}

pub(super) struct Link {
    pub key: ForeignKey,
    /// The positions of the key's columns in the child.
    pub columns: Vec<usize>,
    /// Those of them that may be NULL. A row with a NULL there refers to nothing.
    pub nullable: Vec<usize>,
}

pub(super) fn edges(tables: &[Arc<Table>]) -> Vec<Edge> {
    let mut edges = Vec::new();
    for ((child, own), (parent, other)) in iproduct!(tables.iter().enumerate(), tables.iter().enumerate()) {
        let keys = other.referenced_by.iter().filter(|key| key.is_in(own, other)).collect_vec();
        if keys.is_empty() && child != parent && own.database == other.database && own.references.contains(&other.name)
        {
            edges.push(Edge { child, parent, link: None });
        }
        edges.extend(keys.into_iter().map(|key| Edge { child, parent, link: link(key, own) }));
    }
    edges
}

fn link(key: &ForeignKey, child: &Table) -> Option<Link> {
    let position = |name: &String| Name::bare(name).find(child.columns.iter().map(|own| own.name.as_str())).ok();
    let columns: Vec<_> = key.columns.iter().map(position).collect::<Option<_>>().filter(|_| !key.key.is_empty())?;
    let nullable = columns.iter().copied().filter(|own| child.columns[*own].nullable).collect();
    Some(Link { key: key.clone(), columns, nullable })
}

/// Orders the targets, parents first. A cycle is broken at deferred or nullable foreign keys, if it has any.
pub(super) fn parents_first(tables: &[Arc<Table>], edges: &[Edge]) -> Vec<usize> {
    let mut graph = DiGraph::<(), (), usize>::from_edges(edges.iter().map(|edge| (edge.child, edge.parent)));
    while graph.node_count() < tables.len() {
        graph.add_node(());
    }
    let mut order = Vec::new();
    for circle in tarjan_scc(&graph) {
        let mut rest = circle.into_iter().map(NodeIndex::index).sorted().collect_vec();
        let cost_of_going_first = |child: usize, rest: &[usize]| {
            let waiting = edges.iter().filter(|edge| edge.child == child && edge.parent != child);
            let links = waiting.filter(|edge| rest.contains(&edge.parent)).map(|edge| edge.link.as_ref());
            links.map(|link| link.map(|link| link.nullable.is_empty())).max()
        };
        while let Some(next) = (0..rest.len()).min_by_key(|place| cost_of_going_first(rest[*place], &rest)) {
            order.push(rest.remove(next));
        }
    }
    order
}
