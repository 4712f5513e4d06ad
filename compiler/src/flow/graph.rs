//! Which steps read which, and an order in which each comes after its inputs.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use itertools::Itertools;
use petgraph::Direction::{Incoming, Outgoing};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::{Flow, Reference, StepKind};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::name::{Miss, Name, TableName};
use crate::syntax::names::relation_names;

impl Flow {
    /// What a `from`, a lookup's `table` or a name in SQL means. A table need not exist. `span` tells whose names are
    /// in scope: the flow's own, or those of a file that it uses.
    pub fn resolve(&self, name: &[Name], span: Span) -> Result<Reference, Diagnostic> {
        let mistake = |message: String| Diagnostic::new(Code::UnknownStep, span, message);
        let (first, rest) = name.split_first().ok_or_else(|| mistake("a name is missing".into()))?;
        let scope = self.scopes.get(&span.file);
        let (prefix, inputs) = scope.map_or(("", &[][..]), |scope| (scope.prefix.as_str(), &scope.inputs[..]));
        let input_names = || inputs.iter().map(|(name, _)| name.as_str());
        if let (Ok(position), []) = (first.find(input_names()), rest) {
            return self.resolve(&inputs[position].1, inputs[position].1.span);
        }
        let is_in_scope = |position: &usize| match self.steps[*position].span.file {
            file if scope.is_some() => file == span.file,
            file => !self.scopes.contains_key(&file),
        };
        let steps = || (0..self.steps.len()).filter(is_in_scope).map(|own| self.local_name(own)).chain(input_names());
        let is_datastore = self.datastores.iter().any(|datastore| first.matches(datastore));
        let alike = self.positions.get(&format!("{prefix}{}", first.text).to_lowercase());
        let alike = alike.into_iter().flatten().copied().filter(is_in_scope).collect_vec();
        let found = first.find(alike.iter().map(|position| self.local_name(*position)));
        match (found.map(|which| alike[which]), rest) {
            (Ok(position), []) => self.output(position, None, span),
            (Ok(position), [output]) if !is_datastore || self.has_output(position, output) => {
                self.output(position, Some(output), span)
            }
            (Err(Miss::Ambiguous), []) => {
                Err(Diagnostic::new(Code::AmbiguousName, span, format!("several steps are named `{first}`"))
                    .help("spell it in the step's own case"))
            }
            (Err(Miss::Unknown), []) => Err(mistake(format!("there is no step `{first}`"))
                .suggest(&first.text, steps())
                .help(format!("a table is named with its datastore, as in `DATASTORE.{first}`"))),
            _ => TableName::from_parts(name).map(Reference::Table).ok_or_else(|| {
                mistake(format!("`{}` has too many parts", name.iter().format(".")))
                    .help("a table is datastore.table or datastore.schema.table")
            }),
        }
    }

    /// Like `resolve`, for a test. It may also name the step of a used file, as `USE.STEP`.
    pub fn resolve_in_test(&self, name: &[Name], span: Span) -> Result<Reference, Diagnostic> {
        let used = |parts: &[Name]| {
            let alike = self.positions.get(&parts.iter().join(".").to_lowercase())?;
            alike.iter().copied().find(|position| self.scopes.contains_key(&self.steps[*position].span.file))
        };
        match (used(name), name.split_last()) {
            (Some(position), _) => self.output(position, None, span),
            (None, Some((output, step))) if let Some(position) = used(step) => {
                self.output(position, Some(output), span)
            }
            _ => self.resolve(name, span),
        }
    }

    /// A step's name in its own file.
    fn local_name(&self, position: usize) -> &str {
        let step = &self.steps[position];
        &step.name[self.scopes.get(&step.span.file).map_or(0, |scope| scope.prefix.len())..]
    }

    fn has_output(&self, position: usize, output: &Name) -> bool {
        output.find(self.steps[position].kind.outputs()).is_ok()
    }

    fn output(&self, position: usize, output: Option<&Name>, span: Span) -> Result<Reference, Diagnostic> {
        let step = &self.steps[position];
        let (name, outputs) = (self.local_name(position), step.kind.outputs());
        let mistake = |message: String| Diagnostic::new(Code::UnknownStep, span, message);
        let output = match (&step.kind, output) {
            (StepKind::Broken, _) => None,
            (StepKind::TableTarget(_) | StepKind::FileTarget(_), _) => {
                let help = "read the step that feeds it: no step sees what its own run writes";
                return Err(mistake(format!("`{name}` is a target, which has no output")).help(help));
            }
            (StepKind::Case(_) | StepKind::Validation(_), None) => {
                let choices = outputs.iter().map(|output| format!("{name}.{output}")).join(", ");
                return Err(mistake(format!("`{name}` has several outputs")).help(format!("choose from: {choices}")));
            }
            (_, None) => None,
            (kind, Some(output)) => match output.find(outputs.iter().copied()) {
                Ok(found) => Some(outputs[found].to_owned()),
                Err(_) => {
                    let unknown = mistake(format!("the step `{name}` has no output `{output}`"));
                    return Err(match kind {
                        StepKind::FileSource(_) if outputs.is_empty() => {
                            unknown.help(format!("`on_error: reject` gives it the output `{name}.fail`"))
                        }
                        _ => unknown.suggest(&output.text, outputs),
                    });
                }
            },
        };
        Ok(Reference::Step { position, output })
    }

    /// Finds each step's inputs and the tables that it reads, and puts the steps in order.
    pub(super) fn connect(&mut self) {
        self.index_steps();
        // Only a step with a dot in its name can be named like that of a used file.
        for step in self.steps.iter().duplicates_by(|step| &step.name) {
            let mistake =
                Diagnostic::new(Code::DuplicateName, step.span, format!("two steps are named `{}`", step.name));
            self.mistakes.push(mistake.help("the steps of a used file are named `USE.STEP`, so rename one"));
        }
        let mut graph = DiGraph::new();
        self.steps.iter().for_each(|_| _ = graph.add_node(()));
        for reader in 0..self.steps.len() {
            for (reference, span) in self.references(reader) {
                match reference {
                    Reference::Table(table) => self.tables_named.push(table),
                    Reference::Step { position, .. } => {
                        graph.update_edge(NodeIndex::new(position), NodeIndex::new(reader), span);
                    }
                }
            }
        }
        for component in kosaraju_scc(&graph) {
            self.break_cycle(&mut graph, component);
        }
        self.reorder(&graph);
        self.index_steps();
    }

    fn index_steps(&mut self) {
        self.positions = self.steps.iter().map(|step| step.name.to_lowercase()).zip(0..).into_group_map();
    }

    /// Mistakes in the names inside SQL are left to binding, which finds that SQL's other mistakes too.
    fn references(&mut self, position: usize) -> Vec<(Reference, Span)> {
        let kind = &self.steps[position].kind;
        let looked_up = if let StepKind::Lookup(lookup) = kind { Some(&lookup.table) } else { None };
        let inputs = if let StepKind::Sql(sql) = kind { &sql.inputs[..] } else { &[] };
        let named = kind.from().into_iter().chain(looked_up).chain(inputs);
        let resolved = named.map(|name| Ok((self.resolve(name, name.span)?, name.span)));
        let (mut references, mut mistakes): (Vec<_>, Vec<Diagnostic>) = resolved.partition_result();
        // The steps of a used file read its inputs, but they may leave one out.
        if let StepKind::Use(step) = kind {
            mistakes.extend(step.inputs.values().filter_map(|input| self.resolve(input, input.span).err()));
        }
        for (name, span) in kind.portable_sql().into_iter().flat_map(relation_names) {
            references.extend(self.resolve(&name, span).ok().map(|reference| (reference, span)));
        }
        let table = looked_up.and_then(|name| self.resolve(name, name.span).ok());
        if let (StepKind::Lookup(lookup), Some(Reference::Table(table))) = (&mut self.steps[position].kind, table)
            && let Some(infer) = &mut lookup.infer
        {
            infer.table = Some(table);
        }
        if !mistakes.is_empty() {
            self.mistakes.extend(mistakes);
            self.steps[position].kind = StepKind::Broken;
        }
        references
    }

    fn break_cycle(&mut self, graph: &mut DiGraph<(), Span>, mut members: Vec<NodeIndex>) {
        members.sort();
        let is_member = |node: &NodeIndex| members.binary_search(node).is_ok();
        let input_of = |node: NodeIndex| graph.neighbors_directed(node, Incoming).filter(is_member).min();
        let Some(edge) = input_of(members[0]).and_then(|input| graph.find_edge(input, members[0])) else { return };
        let mut path = vec![members[0]];
        while let Some(input) = path.last().and_then(|node| input_of(*node)) {
            let closes = path.contains(&input);
            path.push(input);
            if closes {
                break;
            }
        }
        let path = path.iter().map(|node| format!("`{}`", self.steps[node.index()].name)).join(" reads ");
        self.mistakes.push(Diagnostic::new(Code::Cycle, graph[edge], format!("the steps form a cycle: {path}")));
        graph.retain_edges(|graph, edge| graph.edge_endpoints(edge).is_some_and(|(_, reader)| !is_member(&reader)));
        for member in &members {
            self.steps[member.index()].kind = StepKind::Broken;
        }
    }

    /// Ties go by name, so that the order of the file has no meaning.
    fn reorder(&mut self, graph: &DiGraph<(), Span>) {
        let inputs = |node| graph.neighbors_directed(node, Incoming);
        let mut waiting: Vec<_> = graph.node_indices().map(|node| inputs(node).count()).collect();
        let names: Vec<_> = self.steps.iter().map(|step| step.name.clone()).collect();
        let by_name = |node: NodeIndex| Reverse((&names[node.index()], node));
        let mut ready: BinaryHeap<_> = graph.externals(Incoming).map(by_name).collect();
        let mut written: Vec<_> = std::mem::take(&mut self.steps).into_iter().map(Some).collect();
        let mut positions = vec![0; written.len()];
        while let Some(Reverse((_, node))) = ready.pop() {
            let mut step = written[node.index()].take().expect("a step becomes ready once");
            step.inputs = inputs(node).map(|input| positions[input.index()]).sorted().collect();
            positions[node.index()] = self.steps.len();
            self.steps.push(step);
            for reader in graph.neighbors_directed(node, Outgoing) {
                waiting[reader.index()] -= 1;
                if waiting[reader.index()] == 0 {
                    ready.push(by_name(reader));
                }
            }
        }
    }
}
