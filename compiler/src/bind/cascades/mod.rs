//! Prevents foreign key cascades, except for rows that the load removes for good.
//!
//! A row that would be deleted and inserted again is updated instead. Where that cannot be done, a guard fails the run.

mod guards;
mod reinserted;

use std::sync::Arc;

use downdraft_dialects::ForeignKeyChecks;

use super::stream::{Basis, Operation, Stream};
use super::{Binder, Bound};
use crate::catalog::{ForeignKey, Table};
use crate::ir::{Column, Expr, Load, Sink, Write};
use crate::references::Writes;

/// The keys on which one target's deletes and inserts cannot overlap.
pub struct Disjoint {
    table: Arc<Table>,
    /// Sets of columns in which no inserted row equals a deleted one.
    keys: Vec<Vec<usize>>,
}

impl Binder<'_> {
    /// `is_own` means that the target ran the comparison itself.
    pub(super) fn note_disjoint(&mut self, table: &Arc<Table>, changes: &Stream, is_own: bool) {
        let mut rows = changes.parts.iter().filter(|part| part.layout.op != Operation::Update);
        let is_compared = is_own || rows.all(|part| part.layout.basis == Basis::Compared);
        let comparison = changes.heading.comparison.as_ref().filter(|own| is_compared && own.table.is(table));
        let keys = comparison.into_iter().flat_map(|comparison| {
            let generated = comparison.generated_key.filter(|key| !comparison.supplied.contains(key));
            generated.map(|key| vec![key]).into_iter().chain([comparison.keys.clone()])
        });
        self.disjoint.push(Disjoint { table: table.clone(), keys: keys.collect() });
    }

    pub(super) fn prevent_cascades(&mut self) -> Bound<()> {
        let mut sinks = std::mem::take(&mut self.program.sinks);
        let loads = sinks.iter().filter_map(|sink| if let Sink::Load(load) = sink { Some(load) } else { None });
        let targets: Vec<_> =
            loads.map(|load| Target { table: load.table.clone(), is_cleared: is_cleared(load) }).collect();
        for sink in &mut sinks {
            let Sink::Load(load) = sink else { continue };
            let table = load.table.clone();
            let lasting = |key: &&ForeignKey| {
                let child = child_of(key, &table, &targets).filter(|_| self.sees_own_deletes(&table));
                !child.is_some_and(|child| is_emptied(child, &targets, &mut Vec::new()))
            };
            let keys: Vec<_> = table.referenced_by.iter().filter(lasting).collect();
            if keys.is_empty() {
                continue;
            }
            self.step = load.step;
            let mut writes = Writes::from(std::mem::take(&mut load.writes));
            let mut parent = Parent { table: &table, disjoint: self.disjoint_keys(&table), matched_by: None };
            parent.matched_by = parent.matching_key(&keys, &writes);
            let unnamed: Vec<_> = keys.into_iter().filter(|key| child_of(key, &table, &targets).is_none()).collect();
            unnamed.iter().for_each(|key| guards::guard_deletes(self, &parent, key, &writes));
            reinserted::update_instead(self, &parent, &mut writes)?;
            unnamed.iter().for_each(|key| guards::guard_updates(self, &table, key, &writes));
            load.writes = [writes.removals, writes.updates, writes.inserts].concat();
        }
        self.program.sinks = sinks;
        Ok(())
    }

    fn sees_own_deletes(&self, table: &Table) -> bool {
        self.dialect_of(table).capabilities.foreign_key_checks != ForeignKeyChecks::CommittedRows
    }

    /// Nothing is known where several targets load the table.
    fn disjoint_keys(&self, table: &Table) -> Vec<Vec<usize>> {
        match &self.disjoint.iter().filter(|own| own.table.is(table)).collect::<Vec<_>>()[..] {
            [only] => only.keys.clone(),
            _ => Vec::new(),
        }
    }
}

/// A loaded table that others refer to.
struct Parent<'a> {
    table: &'a Arc<Table>,
    disjoint: Vec<Vec<usize>>,
    /// The unique key that matches inserted rows to deleted ones.
    matched_by: Option<Vec<usize>>,
}

impl Parent<'_> {
    fn is_disjoint(&self, key: &[usize]) -> bool {
        self.disjoint.iter().any(|own| own.iter().all(|column| key.contains(column)))
    }

    /// Picks a referenced key, or else a unique key by which the rows are replaced.
    fn matching_key(&self, referring: &[&ForeignKey], writes: &Writes) -> Option<Vec<usize>> {
        let (acting, others): (Vec<&ForeignKey>, Vec<_>) =
            referring.iter().partition(|key| key.on_delete.changes_rows());
        let referred = acting.into_iter().chain(others).map(|key| &key.key);
        let unique = self.table.indexes.iter().filter(|index| index.unique && !index.partial);
        let own = std::iter::once(&self.table.primary_key).chain(unique.map(|index| &index.columns));
        let replaces_by = |key: &&Vec<usize>| {
            writes.removals.iter().any(|write| match write {
                Write::Delete { keys, .. } => keys.iter().all(|part| key.contains(&part.position)),
                _ => true,
            })
        };
        referred.chain(own.filter(replaces_by)).find(|key| gives(writes, key)).cloned()
    }
}

/// Whether an insert gives all columns of a key.
fn gives(writes: &Writes, key: &[usize]) -> bool {
    let has_key =
        |values: &[(usize, Column)]| key.iter().all(|part| values.iter().any(|(position, _)| position == part));
    !key.is_empty()
        && writes.inserts.iter().any(|write| matches!(write, Write::Insert { values, .. } if has_key(values)))
}

struct Target {
    table: Arc<Table>,
    /// The flow deletes all of its rows.
    is_cleared: bool,
}

fn is_cleared(load: &Load) -> bool {
    load.writes.iter().any(|write| matches!(write, Write::Clear { condition, .. } if *condition == Expr::boolean(true)))
}

fn child_of<'a>(key: &ForeignKey, parent: &Table, targets: &'a [Target]) -> Option<&'a Target> {
    targets.iter().find(|target| key.is_in(&target.table, parent))
}

/// Whether the run empties a table and all tables that reference it, which makes a cascade harmless.
fn is_emptied<'a>(target: &'a Target, targets: &'a [Target], seen: &mut Vec<&'a Table>) -> bool {
    if seen.iter().any(|table| table.is(&target.table)) {
        return true;
    }
    seen.push(&target.table);
    let mut children = target.table.referenced_by.iter().map(|key| child_of(key, &target.table, targets));
    target.is_cleared && children.all(|child| child.is_some_and(|child| is_emptied(child, targets, seen)))
}
