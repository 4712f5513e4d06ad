//! The dependencies within one flow. A node stands for a value, or for which rows a relation has.

use std::collections::{BTreeMap, HashMap};

use petgraph::Direction;
use petgraph::graph::DiGraph;
use petgraph::visit::EdgeRef;

use super::{DatasetColumn, strengthen};

pub(super) type Node = petgraph::graph::NodeIndex;

/// How a node depends on another, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Need {
    Value,
    Rows,
    /// Only affects change detection or versioning. Every compared column affects every other this way, so it is shown
    /// only for generated columns, such as `valid_to`.
    Change,
}

/// A node that is read from outside the flow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Source {
    pub place: DatasetColumn,
    /// Read as existing state, such as a comparison's table, rather than as input data.
    pub is_stored_state: bool,
}

#[derive(Default)]
pub(super) struct Graph {
    /// Edges lead from what depends to what it depends on.
    nodes: DiGraph<Option<Source>, Need>,
    sources: HashMap<Source, Node>,
}

impl Graph {
    pub fn node(&mut self) -> Node {
        self.nodes.add_node(None)
    }

    pub fn source(&mut self, source: Source) -> Node {
        *self.sources.entry(source).or_insert_with(|| self.nodes.add_node(Some(source)))
    }

    pub fn sources(&self) -> impl Iterator<Item = (Source, Node)> {
        self.sources.iter().map(|(source, node)| (*source, *node))
    }

    pub fn source_at(&self, node: Node) -> Option<Source> {
        self.nodes[node]
    }

    pub fn add(&mut self, node: Node, need: Need, others: impl IntoIterator<Item = Node>) {
        for other in others.into_iter().filter(|other| *other != node) {
            self.nodes.add_edge(node, other, need);
        }
    }

    /// A new node that depends on others.
    pub fn of(&mut self, need: Need, others: impl IntoIterator<Item = Node>) -> Node {
        let node = self.node();
        self.add(node, need, others);
        node
    }

    pub fn upstream(&self, node: Node) -> BTreeMap<Node, Need> {
        self.reach(node, Direction::Outgoing)
    }

    pub fn downstream(&self, node: Node) -> BTreeMap<Node, Need> {
        self.reach(node, Direction::Incoming)
    }

    fn reach(&self, start: Node, direction: Direction) -> BTreeMap<Node, Need> {
        let (mut reached, mut pending) = (BTreeMap::new(), vec![(start, Need::Value)]);
        while let Some((node, need)) = pending.pop() {
            if strengthen(&mut reached, node, need) {
                let other = |edge: &petgraph::graph::EdgeReference<Need>| {
                    if edge.source() == node { edge.target() } else { edge.source() }
                };
                pending.extend(
                    self.nodes.edges_directed(node, direction).map(|edge| (other(&edge), need.max(*edge.weight()))),
                );
            }
        }
        reached
    }
}
