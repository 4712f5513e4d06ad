//! Takes a target that seems empty to be so, which saves a first load its comparison.
//!
//! ```text
//! Compare(input, Scan dim)  =>  Compare(input, no rows), and a guard that dim has no row
//! ```
//!
//! The plan is then good for one run only, so the pass fires only if the options allow it. If the guard fails, that run
//! plans again without it.

use std::sync::Arc;

use super::place::sites::Sites;
use crate::catalog::Table;
use crate::ir::{Expr, Method, Op, Program, Rel, Scan, StepId};
use crate::options::NOT_EMPTY;
use crate::properties::Known;

/// A smaller input is compared in a few milliseconds.
const FEWEST_ROWS: f64 = 20_000.0;

/// Returns whether it fired. The comparisons that it emptied are then ready to be expanded.
pub fn assume_empty(program: &mut Program, sites: &Sites) -> bool {
    if !sites.options.assumes_empty_targets || !sites.pushes_down() || sites.routes.engine.is_some() {
        return false;
    }
    let empty = first_loads(program);
    let is_empty = |table: &Table| empty.iter().any(|(own, _)| own.is(table));
    for tree in program.trees_mut().filter(|_| !empty.is_empty()) {
        tree.rewrite(&mut |rel| {
            if let Op::Compare(compare) = &mut *rel.op
                && compare.method == Method::Auto
                && scanned(&compare.table).is_some_and(|table| is_empty(table))
            {
                compare.method = Method::Sql;
            }
        });
        tree.rewrite(&mut |rel| {
            if matches!(&*rel.op, Op::Scan(scan) if is_empty(&scan.table)) {
                *rel = Rel::empty(rel.columns(), rel.step);
            }
        });
    }
    for (table, step) in &empty {
        let scan = Rel::new(Op::Scan(Scan { table: table.clone(), columns: Vec::new(), join_rank: 0 }), *step);
        let message = Expr::text(&format!("{table}{NOT_EMPTY}"));
        // It comes first, since another guard could fail only because the table was taken to be empty.
        program.guard(StepId(0), format!("{table} is still empty"), scan.sort(Vec::new(), Some(1)), message);
        program.guards.rotate_right(1);
    }
    !empty.is_empty()
}

/// The targets that seem empty and are compared with a large input. A target is locked, so it stays as the guard
/// finds it.
fn first_loads(program: &Program) -> Vec<(Arc<Table>, StepId)> {
    let seems_empty =
        |table: &Table| table.rows == Some(0) && !table.is_view && program.loads().any(|load| load.table.is(table));
    let (known, mut found) = (Known::of(program), Vec::<(Arc<Table>, StepId)>::new());
    for tree in program.trees() {
        tree.walk(&mut |rel| {
            if let Op::Compare(compare) = &*rel.op
                && compare.method == Method::Auto
                && let Some(table) = scanned(&compare.table).filter(|table| seems_empty(table))
                && known.facts(&compare.input).rows >= FEWEST_ROWS
                && !found.iter().any(|(own, _)| own.is(table))
            {
                found.push((table.clone(), rel.step));
            }
        });
    }
    found
}

fn scanned(rel: &Rel) -> Option<&Arc<Table>> {
    match &*rel.op {
        Op::Filter { input, .. } | Op::Project { input, .. } => scanned(input),
        Op::Scan(scan) => Some(&scan.table),
        _ => None,
    }
}
