//! Orders writes by foreign keys: a row is inserted after the row that it references, and deleted before it.
//!
//! ```text
//! 1. unlinks                 where rows that go refer to each other in a circle
//! 2. deletes                 children first, so that their unique values are free
//! 3. updates and inserts     parents first
//! 4. late updates, relinks   which refer to rows that step 3 inserted after their own table's turn
//! 5. late deletes            of the parents that a child left only in steps 3 and 4, children first
//! ```

mod graph;
mod split;

use std::sync::Arc;

use self::graph::Edge;
use crate::catalog::{Catalog, Table};
use crate::ir::{Load, Program, Sink, StepId, Write};
use crate::references::Writes;

/// One table's writes, grouped by the phases listed above.
struct Target {
    step: StepId,
    table: Arc<Table>,
    create: bool,
    writes: Writes,
    unlinks: Vec<Write>,
    late_updates: Vec<Write>,
    relinks: Vec<Write>,
    late_deletes: Vec<Write>,
}

pub fn order_writes(program: &mut Program, catalog: &Catalog) {
    let loads = program.sinks.iter().filter_map(|sink| if let Sink::Load(load) = sink { Some(load) } else { None });
    let loads: Vec<_> = loads.collect();
    let tables: Vec<_> = loads.iter().map(|load| load.table.clone()).collect();
    let edges = graph::edges(&tables);
    if edges.is_empty() {
        return;
    }
    let mut targets: Vec<_> = loads.into_iter().map(Target::new).collect();
    let parents_first = graph::parents_first(&tables, &edges);
    let turn = |target: usize| parents_first.iter().position(|own| *own == target);
    let is_backward = |edge: &Edge| turn(edge.child) <= turn(edge.parent);

    let mut splitter = split::Splitter { program: &mut *program, catalog, targets: &mut targets };
    edges.iter().filter(|edge| is_backward(edge)).for_each(|edge| splitter.break_circle(edge));
    for parent in parents_first.iter().rev() {
        let (backward, forward): (Vec<_>, Vec<_>) =
            edges.iter().filter(|edge| edge.parent == *parent).partition(|edge| is_backward(edge));
        splitter.delay_deletes(*parent, &forward, &backward);
    }

    let down = || parents_first.iter().map(|position| &targets[*position]);
    let mut ordered: Vec<Load> = down().filter_map(|own| own.load(&own.unlinks, false)).collect();
    ordered.extend(down().rev().filter_map(|own| own.load(&own.writes.removals, true)));
    ordered.extend(down().map(|own| own.with([&own.writes.updates[..], &own.writes.inserts].concat(), true)));
    ordered.extend(down().filter_map(|own| own.load(&own.late_updates, true)));
    ordered.extend(down().filter_map(|own| own.load(&own.relinks, false)));
    ordered.extend(down().rev().filter_map(|own| own.load(&own.late_deletes, true)));
    program.sinks.retain(|sink| !matches!(sink, Sink::Load(_)));
    program.sinks.extend(ordered.into_iter().map(Sink::Load));
}

impl Target {
    fn new(load: &Load) -> Self {
        let (unlinks, late_updates, relinks, late_deletes) = Default::default();
        let (table, writes) = (load.table.clone(), load.writes.clone().into());
        Self { step: load.step, table, create: load.create, writes, unlinks, late_updates, relinks, late_deletes }
    }

    fn with(&self, writes: Vec<Write>, counted: bool) -> Load {
        Load { step: self.step, table: self.table.clone(), create: self.create, writes, counted }
    }

    fn load(&self, writes: &[Write], counted: bool) -> Option<Load> {
        (!writes.is_empty()).then(|| self.with(writes.to_vec(), counted))
    }
}
