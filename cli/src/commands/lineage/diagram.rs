//! Lineage as a diagram, for Mermaid and for Graphviz.

use std::collections::BTreeSet;

use downdraft_compiler::lineage::{DatasetColumn, Influence, Lineage};
use itertools::Itertools;

use super::Answer;
use crate::output;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Notation {
    Mermaid,
    Dot,
}

#[derive(Default)]
pub struct Diagram {
    /// Each with the title of its box, if it has one.
    groups: Vec<(Option<String>, Vec<Node>)>,
    edges: Vec<Edge>,
}

struct Node {
    id: String,
    label: String,
    shape: Shape,
}

#[derive(Clone, Copy)]
enum Shape {
    Dataset,
    Flow,
    Column,
    AskedColumn,
}

struct Edge {
    from: String,
    to: String,
    label: Option<String>,
    influence: Influence,
}

/// Tables and files, and the flows between them.
pub fn of_flows(lineage: &Lineage) -> Diagram {
    let (mut nodes, mut edges, mut used) = (Vec::new(), Vec::new(), BTreeSet::new());
    let edge = |from, to| Edge { from, to, label: None, influence: Influence::Direct };
    for (position, flow) in lineage.flows.iter().enumerate() {
        let id = format!("f{position}");
        edges.extend(flow.datasets_read().map(|dataset| edge(format!("t{dataset}"), id.clone())));
        edges.extend(flow.datasets_written().map(|dataset| edge(id.clone(), format!("t{dataset}"))));
        used.extend(flow.datasets_read().chain(flow.datasets_written()));
        nodes.push(Node { id, label: flow.name.clone(), shape: Shape::Flow });
    }
    let dataset =
        |at: usize| Node { id: format!("t{at}"), label: lineage.dataset(at).name.clone(), shape: Shape::Dataset };
    Diagram { groups: vec![(None, used.into_iter().map(dataset).chain(nodes).collect())], edges }
}

/// Columns in a box for each table.
pub fn of_columns(lineage: &Lineage, answer: &Answer) -> Diagram {
    let id = |place: DatasetColumn| {
        place.column.map_or_else(|| format!("t{}_rows", place.dataset), |column| format!("t{}_{column}", place.dataset))
    };
    // Omit the edge from a table's rows if there is also one from one of its columns.
    let implied: BTreeSet<_> = answer
        .links
        .iter()
        .filter(|link| link.from.column.is_some())
        .map(|link| (link.from.dataset, link.to))
        .collect();
    let links = answer
        .links
        .iter()
        .filter(|link| link.from.column.is_some() || !implied.contains(&(link.from.dataset, link.to)));
    let (mut diagram, mut places) = (Diagram::default(), BTreeSet::new());
    for link in links {
        let label = (link.influence == Influence::Direct).then(|| lineage.flows[link.flow].name.clone());
        diagram.edges.push(Edge { from: id(link.from), to: id(link.to), label, influence: link.influence });
        places.extend([link.from, link.to]);
    }
    if answer.asked.column.is_some() || places.is_empty() {
        places.insert(answer.asked);
    }
    for (dataset, places) in &places.into_iter().chunk_by(|place| place.dataset) {
        let dataset = lineage.dataset(dataset);
        let nodes = places.map(|place| Node {
            id: id(place),
            label: place.column.map_or("(rows)", |column| &dataset.columns[column].0).to_owned(),
            shape: if place == answer.asked { Shape::AskedColumn } else { Shape::Column },
        });
        diagram.groups.push((Some(dataset.name.clone()), nodes.collect()));
    }
    diagram
}

impl Diagram {
    pub fn write(&self, notation: Notation) -> String {
        let lines = match notation {
            Notation::Mermaid => self.mermaid(),
            Notation::Dot => self.dot(),
        };
        lines.join("\n") + "\n"
    }

    fn mermaid(&self) -> Vec<String> {
        // Labels are read as HTML and as Markdown, so every mark becomes an entity.
        let quoted = |text: &str| {
            let escape = |mark: char| {
                if mark.is_alphanumeric() || " ._-/".contains(mark) {
                    mark.to_string()
                } else {
                    format!("#{};", u32::from(mark))
                }
            };
            format!("\"{}\"", text.chars().map(escape).join(""))
        };
        let mut lines = vec!["flowchart LR".to_owned()];
        for (position, (title, nodes)) in self.groups.iter().enumerate() {
            lines.extend(title.iter().map(|title| format!("  subgraph g{position}[{}]", quoted(title))));
            for Node { id, label, shape } in nodes {
                let (open, close) = match shape {
                    Shape::Dataset => ("[(", ")]"),
                    Shape::Flow => ("([", "])"),
                    Shape::Column => ("[", "]"),
                    Shape::AskedColumn => ("[[", "]]"),
                };
                lines.push(format!("{}{id}{open}{}{close}", indent(title), quoted(label)));
            }
            lines.extend(title.iter().map(|_| "  end".to_owned()));
        }
        for Edge { from, to, label, influence } in &self.edges {
            let arrow = if *influence == Influence::Direct { "-->" } else { "-.->" };
            let label = label.as_ref().map(|label| format!("|{}|", quoted(label))).unwrap_or_default();
            lines.push(format!("  {from} {arrow}{label} {to}"));
        }
        lines
    }

    fn dot(&self) -> Vec<String> {
        let quoted = |text: &str| {
            format!("\"{}\"", output::printable(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"))
        };
        let mut lines = ["digraph lineage {", "  rankdir=LR", "  node [shape=box]"].map(String::from).to_vec();
        for (position, (title, nodes)) in self.groups.iter().enumerate() {
            lines.extend(
                title.iter().map(|title| format!("  subgraph cluster_{position} {{\n    label={}", quoted(title))),
            );
            for Node { id, label, shape } in nodes {
                let style = match shape {
                    Shape::Dataset => " shape=cylinder",
                    Shape::Flow => " style=rounded",
                    Shape::Column => "",
                    Shape::AskedColumn => " style=bold",
                };
                lines.push(format!("{}{id} [label={}{style}]", indent(title), quoted(label)));
            }
            lines.extend(title.iter().map(|_| "  }".to_owned()));
        }
        for Edge { from, to, label, influence } in &self.edges {
            let style = match label {
                Some(label) => format!(" [label={}]", quoted(label)),
                None if *influence == Influence::Indirect => " [style=dashed]".to_owned(),
                None => String::new(),
            };
            lines.push(format!("  {from} -> {to}{style}"));
        }
        lines.push("}".to_owned());
        lines
    }
}

fn indent(title: &Option<String>) -> &'static str {
    if title.is_some() { "    " } else { "  " }
}
