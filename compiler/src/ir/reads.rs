//! Which shared relations and columns a node reads.

use rustc_hash::FxHashSet;

use super::{Column, Expr, ExprKind, Op, Program, Rel, SharedId, Sink, Write};
use crate::catalog::Table;

/// The way in which a shared relation is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Read {
    Rows,
    Scalar,
    /// As the keys of a [`super::Narrow`].
    Keys,
}

impl Expr {
    pub fn scalars(&self) -> Vec<SharedId> {
        let mut found = Vec::new();
        self.walk(&mut |expr| {
            if let ExprKind::Scalar(shared) = expr.kind {
                found.push(shared);
            }
        });
        found
    }

    /// The number of its nodes.
    pub fn size(&self) -> usize {
        let mut size = 0;
        self.walk(&mut |_| size += 1);
        size
    }
}

impl Rel {
    /// The shared relations that this node reads, leaving out its inputs.
    pub fn own_reads(&self) -> Vec<(SharedId, Read)> {
        let own = match &*self.op {
            Op::Get { shared, .. } => Some((*shared, Read::Rows)),
            Op::Narrow(narrow) => Some((narrow.keys, Read::Keys)),
            _ => None,
        };
        self.expressions().into_iter().flat_map(Expr::scalars).map(|shared| (shared, Read::Scalar)).chain(own).collect()
    }

    /// The shared relations that the tree reads, once for each read.
    pub fn reads(&self) -> Vec<(SharedId, Read)> {
        let mut found = Vec::new();
        self.walk(&mut |rel| found.extend(rel.own_reads()));
        found
    }

    /// The columns of its inputs that the node looks at, as opposed to passing them on.
    pub fn used_columns(&self) -> Vec<&Column> {
        let mut used: Vec<_> = self.expressions().into_iter().flat_map(Expr::columns).collect();
        match &*self.op {
            Op::Sort { keys, .. } => used.extend(keys.iter().map(|key| &key.column)),
            Op::Aggregate { groups, calls, .. } => {
                used.extend(groups);
                used.extend(calls.iter().flat_map(|(_, call)| &call.order).map(|key| &key.column));
            }
            Op::Window { calls, .. } => {
                for (_, call) in calls {
                    used.extend(call.partition.iter().chain(call.order.iter().map(|key| &key.column)));
                }
            }
            Op::Union { inputs, .. } => used.extend(inputs.iter().flat_map(|(_, filling)| filling)),
            Op::Recursive(recursive) => used.extend(recursive.first.1.iter().chain(&recursive.next.1)),
            Op::Compare(compare) => {
                let pairs = compare.keys.iter().chain(compare.differing.iter().flatten());
                used.extend(pairs.flat_map(|(input, table)| [input, table]).chain(&compare.latest_by));
            }
            Op::Narrow(narrow) => used.extend(&narrow.columns),
            Op::Native(native) => {
                used.extend(native.inputs.iter().flat_map(|input| &input.fields).map(|field| &field.column));
            }
            _ => {}
        }
        used
    }

    /// A projection that computes nothing.
    pub fn only_picks_columns(&self) -> bool {
        matches!(&*self.op, Op::Project { columns, .. } if columns.iter().all(|(_, expr)| expr.as_column().is_some()))
    }

    /// The first node from here down that is no projection.
    pub fn under_projections(&self) -> &Self {
        if let Op::Project { input, .. } = &*self.op { input.under_projections() } else { self }
    }
}

impl Program {
    /// What the guards and sinks read.
    pub fn result_reads(&self) -> Vec<(SharedId, Read)> {
        let loads = self.sinks.iter().filter_map(|sink| if let Sink::Load(load) = sink { Some(load) } else { None });
        let cleared_by = loads.flat_map(|load| &load.writes).flat_map(|write| match write {
            Write::Clear { condition, .. } => condition.scalars(),
            _ => Vec::new(),
        });
        self.results().flat_map(Rel::reads).chain(cleared_by.map(|shared| (shared, Read::Scalar))).collect()
    }

    /// The shared relations that the results depend on, each after those that it reads.
    pub fn shared_in_order(&self) -> Vec<SharedId> {
        self.shared_behind(self.result_reads().into_iter().map(|(root, _)| root).collect())
    }

    /// These shared relations and those that they depend on, each after those that it reads.
    pub fn shared_behind(&self, roots: Vec<SharedId>) -> Vec<SharedId> {
        let (mut order, mut entered) = (Vec::new(), FxHashSet::default());
        // A chain of steps may be too long for recursion.
        let mut stack: Vec<_> = roots.into_iter().rev().map(|root| (root, false)).collect();
        while let Some((shared, inputs_done)) = stack.pop() {
            if inputs_done {
                order.push(shared);
            } else if entered.insert(shared) {
                stack.push((shared, true));
                stack.extend(self.shared[&shared].rel.reads().into_iter().rev().map(|(input, _)| (input, false)));
            }
        }
        order
    }

    /// Whether the rows of a sink may depend on what a table holds. Any view or `sql` step in its database may read
    /// it. The program must have no subqueries.
    pub fn may_depend_on(&self, sink: &Sink, table: &Table) -> bool {
        let (mut open, mut entered, mut found) = (sink.trees(), FxHashSet::default(), false);
        while let Some(tree) = open.pop() {
            tree.walk(&mut |rel| {
                found |= match &*rel.op {
                    Op::Scan(scan) => {
                        let involves_view = scan.table.is_view || table.is_view;
                        scan.table.overlaps(table) || (involves_view && scan.table.database == table.database)
                    }
                    Op::Native(native) => native.database == table.database,
                    _ => false,
                }
            });
            let inputs = tree.reads().into_iter().filter(|(shared, _)| entered.insert(*shared));
            open.extend(inputs.map(|(shared, _)| &self.shared[&shared].rel));
        }
        found
    }

    pub fn shared_mut(&mut self, id: SharedId) -> &mut super::Shared {
        self.shared.get_mut(&id).expect("a program has the shared relations that it reads")
    }

    /// The trees of the guards and sinks.
    pub fn results_mut(&mut self) -> impl Iterator<Item = &mut Rel> {
        let guards = self.guards.iter_mut().map(|guard| &mut guard.rel);
        guards.chain(self.sinks.iter_mut().flat_map(Sink::trees_mut))
    }
}
