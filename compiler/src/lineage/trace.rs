//! From a bound program to the lineage of its flow.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use downdraft_dialects::WindowFunction;

use super::graph::{Graph, Need, Node, Source};
use super::{DatasetColumn, FlowLineage, Influence, Lineage, Places, StepColumn, StepLineage, native, strengthen};
use crate::catalog::{Catalog, Location};
use crate::ir::{
    Column, Expr, ExprKind, FileField, JoinKind, Load, NativeInput, Op, Program, Recursive, Rel, SharedId, Sink,
    SortKey, StepId, Subquery, Write,
};

pub(super) fn flow(lineage: &mut Lineage, name: &str, program: &Program, catalog: &Catalog) -> FlowLineage {
    let steps = program.steps.iter().map(|step| StepLineage { name: step.name.clone(), ..StepLineage::default() });
    let mut tracer = Tracer {
        lineage,
        program,
        catalog,
        graph: Graph::default(),
        values: HashMap::new(),
        shared_rows: HashMap::new(),
        users_values: HashSet::new(),
        row_numbers: HashSet::new(),
        written: BTreeMap::new(),
        steps: steps.collect(),
    };
    let mut rows_of = HashMap::new();
    for (id, shared) in &program.shared {
        let (rows, known_as) = (tracer.rel(&shared.rel), tracer.rows_of(*id));
        tracer.graph.add(known_as, Need::Value, [rows]);
        rows_of.extend(shared.rel.columns().into_iter().map(|column| (column, rows)));
    }
    program.sinks.iter().for_each(|sink| tracer.sink(sink));
    let mut guards: Vec<_> = program.guards.iter().map(|guard| tracer.rel(&guard.rel)).collect();
    guards.extend(program.lookups.iter().map(|lookup| tracer.rows_of(lookup.joined)));
    let guards = tracer.graph.of(Need::Rows, guards);
    tracer.summarize(name, guards, &rows_of)
}

struct Tracer<'t> {
    lineage: &'t mut Lineage,
    program: &'t Program,
    catalog: &'t Catalog,
    graph: Graph,
    values: HashMap<Column, Node>,
    shared_rows: HashMap<SharedId, Node>,
    /// Computed by the user's own expressions, though perhaps from no column.
    users_values: HashSet<Node>,
    /// The row numbers that a load computes for itself, as for a generated key.
    row_numbers: HashSet<Node>,
    written: BTreeMap<DatasetColumn, Node>,
    steps: Vec<StepLineage>,
}

impl Tracer<'_> {
    fn value(&mut self, column: &Column) -> Node {
        *self.values.entry(column.clone()).or_insert_with(|| self.graph.node())
    }

    fn values<'c>(&mut self, columns: impl IntoIterator<Item = &'c Column>) -> Vec<Node> {
        columns.into_iter().map(|column| self.value(column)).collect()
    }

    fn sorted_by(&mut self, keys: &[SortKey]) -> Vec<Node> {
        self.values(keys.iter().map(|key| &key.column))
    }

    fn rows_of(&mut self, shared: SharedId) -> Node {
        *self.shared_rows.entry(shared).or_insert_with(|| self.graph.node())
    }

    fn make(&mut self, column: &Column, need: Need, from: impl IntoIterator<Item = Node>) {
        let value = self.value(column);
        self.graph.add(value, need, from);
    }

    /// Whether a step's predicates and sort keys are generated for change tracking, rather than written by the user.
    fn tracks_changes(&self, step: StepId) -> bool {
        matches!(
            self.program.steps[step.0].kind,
            "table_comparison" | "history_preserving" | "key_generation" | "target"
        )
    }

    fn deciding(&self, step: StepId) -> Need {
        if self.tracks_changes(step) { Need::Change } else { Need::Rows }
    }

    /// Adds what the tree's columns depend on, and gives the node of its rows.
    fn rel(&mut self, rel: &Rel) -> Node {
        let (step, deciding) = (rel.step, self.deciding(rel.step));
        let inputs: Vec<_> = rel.inputs().into_iter().map(|input| self.rel(input)).collect();
        let rows = self.graph.of(Need::Rows, inputs.iter().copied());
        let mut conditions = Vec::new();
        match &*rel.op {
            // It holds only what earlier runs took from the same input.
            Op::Scan(scan) if self.program.is_events_table(&scan.table) && self.tracks_changes(step) => {}
            Op::Scan(scan) => {
                let dataset = self.lineage.table(&scan.table);
                self.read(step, dataset, rows, scan.columns.iter().map(|(column, at)| (column, Some(*at))).collect());
            }
            Op::File(file) => {
                let dataset = self.lineage.file(Location::of(&file.spec.folder, &file.spec.path));
                let columns = file.columns.iter().map(|(column, field)| match field {
                    FileField::Data(at) => {
                        (column, self.lineage.column(dataset, &file.info.columns[*at].0, &column.ty).column)
                    }
                    _ => (column, None),
                });
                let columns = columns.collect();
                self.read(step, dataset, rows, columns);
            }
            // A target's native SQL only checks for child rows, so it contributes no values.
            Op::Native(sql) if self.tracks_changes(step) => {
                sql.columns.iter().for_each(|(column, _)| self.make(column, Need::Value, Vec::<Node>::new()));
            }
            Op::Native(sql) => {
                let read = |input: &NativeInput| self.values(input.fields.iter().map(|field| &field.column));
                let inputs: Vec<_> = sql.inputs.iter().map(read).zip(inputs).collect();
                let traced = native::trace(sql, &inputs, self.catalog, self.lineage, &mut self.graph);
                sql.columns
                    .iter()
                    .zip(traced.columns)
                    .for_each(|((column, _), from)| self.make(column, Need::Value, [from]));
                conditions.push(traced.rows);
                self.steps[step.0].reads.extend(traced.datasets);
                self.steps[step.0].unanalysed = traced.doubt;
            }
            Op::Get { shared, columns } => {
                let shared = self.rows_of(*shared);
                self.graph.add(rows, Need::Rows, [shared]);
                columns.iter().for_each(|(new, own)| self.copy(new, own));
            }
            Op::Project { columns, .. } => {
                for (column, expr) in columns.iter().filter(|(column, expr)| expr.as_column() != Some(column)) {
                    let value = self.value(column);
                    self.expr(value, Need::Value, expr, step);
                    self.users_values
                        .extend((!self.tracks_changes(step) && expr.as_column().is_none()).then_some(value));
                }
            }
            Op::Filter { condition, .. } => self.expr(rows, deciding, condition, step),
            Op::Join(join) => {
                join.on.iter().for_each(|condition| self.expr(rows, deciding, condition, step));
                if let JoinKind::Mark(mark) = &join.kind {
                    self.make(mark, deciding, [rows]);
                }
            }
            Op::Aggregate { groups, calls, .. } => {
                conditions = self.values(groups);
                for (column, call) in calls {
                    let order = self.sorted_by(&call.order);
                    self.call(column, &call.args, order, step);
                }
            }
            Op::Window { calls, .. } => {
                for (column, call) in calls {
                    let over = [self.values(&call.partition), self.sorted_by(&call.order)].concat();
                    self.call(column, &call.args, over, step);
                    if call.function == WindowFunction::RowNumber && self.tracks_changes(step) {
                        let number = self.value(column);
                        self.row_numbers.insert(number);
                    }
                }
            }
            Op::Sort { keys, offset, limit, .. } if *offset > 0 || limit.is_some() => conditions = self.sorted_by(keys),
            Op::Union { columns, inputs } => {
                let pairs = inputs.iter().flat_map(|(_, filling)| columns.iter().zip(filling));
                pairs.for_each(|(column, from)| self.copy(column, from));
            }
            Op::Recursive(Recursive { columns, first, next, .. }) => {
                let pairs = [first, next].into_iter().flat_map(|(_, filling)| columns.iter().zip(filling));
                pairs.for_each(|(column, from)| self.copy(column, from));
                next.0.walk(&mut |rel| {
                    if let Op::Previous { columns: read } = &*rel.op {
                        read.iter().for_each(|(column, position)| self.copy(column, &columns[*position]));
                    }
                });
            }
            Op::Unnest(unnest) => {
                unnest.args.iter().for_each(|arg| self.expr(rows, deciding, arg, step));
                for column in unnest.made() {
                    self.call(column, &unnest.args, Vec::new(), step);
                    let value = self.value(column);
                    self.users_values.insert(value);
                }
            }
            Op::Compare(compare) => {
                let keys = self.values(compare.keys.iter().flat_map(|(input, stored)| [input, stored]));
                self.graph.add(rows, Need::Rows, keys);
                conditions =
                    self.values(compare.differing.iter().flatten().flat_map(|(input, stored)| [input, stored]));
            }
            Op::Sort { .. } | Op::Values { .. } | Op::Previous { .. } | Op::Narrow(_) | Op::Fetch(_) => {}
        }
        self.graph.add(rows, deciding, conditions);
        rows
    }

    fn copy(&mut self, column: &Column, from: &Column) {
        let from = self.value(from);
        self.make(column, Need::Value, [from]);
    }

    fn read(&mut self, step: StepId, dataset: usize, rows: Node, columns: Vec<(&Column, Option<usize>)>) {
        let is_stored_state = self.tracks_changes(step);
        let source = |column| Source { place: DatasetColumn { dataset, column }, is_stored_state };
        let whole = self.graph.source(source(None));
        self.graph.add(rows, Need::Rows, [whole]);
        for (column, position) in columns.into_iter().filter(|(_, position)| position.is_some()) {
            let source = self.graph.source(source(position));
            self.make(column, Need::Value, [source]);
        }
        self.steps[step.0].reads.insert(dataset);
    }

    fn call(&mut self, column: &Column, args: &[Expr], over: Vec<Node>, step: StepId) {
        let value = self.value(column);
        args.iter().for_each(|arg| self.expr(value, Need::Value, arg, step));
        self.graph.add(value, self.deciding(step), over);
    }

    /// Makes `node` depend on what an expression reads.
    fn expr(&mut self, node: Node, need: Need, expr: &Expr, step: StepId) {
        let (values, rows) = match &expr.kind {
            ExprKind::Column(column) => (vec![column.clone()], None),
            ExprKind::Scalar(shared) => (self.program.shared[shared].rel.columns(), Some(self.rows_of(*shared))),
            ExprKind::Subquery(subquery) => {
                let values =
                    if matches!(**subquery, Subquery::Exists(_)) { Vec::new() } else { subquery.rel().columns() };
                (values, Some(self.rel(subquery.rel())))
            }
            ExprKind::Fail(_) => return,
            // In a user's CASE the conditions count towards the value. A generated CASE only picks rows or versions.
            ExprKind::Case { branches, otherwise }
                if self.tracks_changes(step) || self.program.steps[step.0].kind == "lookup" =>
            {
                for (condition, result) in branches {
                    self.expr(node, need.max(self.deciding(step)), condition, step);
                    self.expr(node, need, result, step);
                }
                return self.expr(node, need, otherwise, step);
            }
            _ => (Vec::new(), None),
        };
        let values = self.values(&values);
        self.graph.add(node, need, values);
        self.graph.add(node, need.max(Need::Rows), rows);
        expr.operands().into_iter().for_each(|operand| self.expr(node, need, operand, step));
    }

    fn write(&mut self, place: DatasetColumn, value: Option<&Column>, rows: Node) {
        let (value, node) = (self.values(value), *self.written.entry(place).or_insert_with(|| self.graph.node()));
        self.graph.add(node, Need::Value, value);
        self.graph.add(node, Need::Rows, [rows]);
    }

    fn sink(&mut self, sink: &Sink) {
        match sink {
            Sink::Load(load) if self.program.is_events_table(&load.table) => {}
            Sink::Load(load) => self.load(load),
            Sink::Export(export) => {
                let (dataset, rows) =
                    (self.lineage.file(Location::of(&export.file.folder, &export.file.path)), self.rel(&export.rows));
                for (name, column) in export.names.iter().zip(export.rows.columns()) {
                    let place = self.lineage.column(dataset, name, &column.ty);
                    self.write(place, Some(&column), rows);
                }
                self.steps[export.step.0].writes.insert(dataset);
            }
            Sink::Show(_) | Sink::Count(_) => {}
        }
    }

    fn load(&mut self, load: &Load) {
        let dataset = self.lineage.table(&load.table);
        let (deleted, mut given) = (self.graph.node(), BTreeSet::new());
        self.steps[load.step.0].writes.insert(dataset);
        for write in &load.writes {
            let (rel, keys, values) = match write {
                Write::Clear { condition, .. } => {
                    self.expr(deleted, Need::Rows, condition, load.step);
                    continue;
                }
                Write::Delete { rows, keys } => (rows, &keys[..], &[][..]),
                Write::Update { rows, keys, set } => (rows, &keys[..], &set[..]),
                Write::Insert { rows, values } => (rows, &[][..], &values[..]),
            };
            let (rows, keys) = (self.rel(rel), self.values(keys.iter().map(|key| &key.value)));
            self.graph.add(rows, Need::Rows, keys);
            self.graph.add(deleted, Need::Rows, matches!(write, Write::Delete { .. }).then_some(rows));
            for (position, value) in values {
                given.insert(*position);
                self.write(DatasetColumn { dataset, column: Some(*position) }, Some(value), rows);
            }
            self.steps[rel.step.0].writes.insert(dataset);
        }
        if given.is_empty() {
            given.extend(0..load.table.columns.len());
        }
        given
            .into_iter()
            .for_each(|position| self.write(DatasetColumn { dataset, column: Some(position) }, None, deleted));
    }

    fn summarize(mut self, name: &str, guards: Node, rows_of: &HashMap<Column, Node>) -> FlowLineage {
        let loaded: BTreeSet<_> = self.written.keys().map(|place| place.dataset).collect();
        let is_input = |source: &Source| !(source.is_stored_state && loaded.contains(&source.place.dataset));

        // Each step column needs two nodes: its value, to find what it feeds, and value plus rows, to find its sources.
        let (mut read_as, mut shown_as) = (HashMap::new(), HashMap::new());
        for (position, step) in self.program.steps.iter().enumerate() {
            for (number, field) in step.fields.iter().enumerate() {
                let value = self.value(&field.column);
                let shown = self.graph.of(Need::Value, [value]);
                self.graph.add(shown, Need::Rows, rows_of.get(&field.column).copied());
                read_as.entry(value).or_insert_with(Vec::new).push((position, number));
                shown_as.insert(shown, (position, number));
                let (name, ty) = (field.name.clone(), field.column.ty.clone());
                self.steps[position].columns.push(StepColumn {
                    name,
                    ty,
                    sources: Places::new(),
                    feeds: Places::new(),
                });
            }
        }
        for (source, node) in self.graph.sources().filter(|(source, _)| is_input(source)) {
            for (node, need) in self.graph.downstream(node) {
                if let Some((&(step, column), influence)) = shown_as.get(&node).zip(influence(need, false)) {
                    strengthen(&mut self.steps[step].columns[column].sources, source.place, influence);
                }
            }
        }

        let inputs_among = |reached: &BTreeMap<Node, Need>| -> Vec<_> {
            reached
                .iter()
                .filter_map(|(node, need)| Some((self.graph.source_at(*node).filter(is_input)?.place, *need)))
                .collect()
        };
        let mut reads: BTreeSet<_> =
            inputs_among(&self.graph.upstream(guards)).into_iter().map(|(place, _)| place).collect();
        let (mut writes, mut generated_keys) = (BTreeMap::new(), BTreeSet::new());
        for (&place, &node) in &self.written {
            let reached = self.graph.upstream(node);
            let inputs = inputs_among(&reached);
            let is_generated = inputs.iter().all(|(_, need)| *need != Need::Value)
                && !reached.iter().any(|(node, need)| *need == Need::Value && self.users_values.contains(node));
            if reached.iter().any(|(node, need)| *need == Need::Value && self.row_numbers.contains(node)) {
                generated_keys.insert(place);
            }
            let sources: &mut Places = writes.entry(place).or_default();
            for (source, need) in inputs {
                reads.insert(source);
                influence(need, is_generated).map(|influence| strengthen(sources, source, influence));
            }
            for (node, need) in reached {
                for &(step, column) in read_as.get(&node).into_iter().flatten() {
                    let feeds = &mut self.steps[step].columns[column].feeds;
                    influence(need, is_generated).map(|influence| strengthen(feeds, place, influence));
                }
            }
        }
        FlowLineage { name: name.into(), reads, writes, generated_keys, steps: self.steps }
    }
}

fn influence(need: Need, shows_changes: bool) -> Option<Influence> {
    match need {
        Need::Value => Some(Influence::Direct),
        Need::Rows => Some(Influence::Indirect),
        Need::Change => shows_changes.then_some(Influence::Indirect),
    }
}
