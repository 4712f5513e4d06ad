//! Splits off the rows whose writes would violate a foreign key, and defers them.

use downdraft_dialects::{ForeignKeyChecks, Function, Type};
use itertools::Itertools;

use super::Target;
use super::graph::{Edge, Link};
use crate::bind::query::coerce::{cast, common_type};
use crate::catalog::{Catalog, Table};
use crate::ir::{Column, Expr, Ids, JoinKind, Program};
use crate::references::{Rows, rows_of};

pub(super) struct Splitter<'a> {
    pub program: &'a mut Program,
    pub catalog: &'a Catalog,
    pub targets: &'a mut [Target],
}

impl Splitter<'_> {
    /// Handles a foreign key in a cycle, where the child is not written after its parent.
    pub fn break_circle(&mut self, edge: &Edge) {
        let Some(link) = &edge.link else { return };
        let (ids, child) = (self.program.ids.clone(), &self.targets[edge.child]);
        let checks = self.catalog.dialect(child.table.database).capabilities.foreign_key_checks;
        // Within one statement, most databases let rows refer to each other in any order.
        let can_wait = |statements: usize| {
            !link.nullable.is_empty()
                && (edge.child != edge.parent || checks == ForeignKeyChecks::EachRow || statements > 1)
        };
        let (relinks, unlinks) = (can_wait(child.writes.inserts.len()), can_wait(child.writes.removals.len()));
        let inserted = rows_of(&self.targets[edge.parent].writes.inserts, &ids);
        if let Some(new_parents) = Rows::union(&inserted, &link.key.key, &ids) {
            let new_parents = new_parents.share(self.program, "new_keys");
            self.delay_updates(edge.child, link, &new_parents);
            if relinks {
                self.relink_inserts(edge.child, link, &new_parents);
            }
        }
        if unlinks {
            self.unlink_deletes(edge, link);
        }
    }

    /// Defers updates that reference a new row until it is inserted.
    fn delay_updates(&mut self, child: usize, link: &Link, new_parents: &Rows) {
        let (ids, child) = (self.program.ids.clone(), &mut self.targets[child]);
        for write in std::mem::take(&mut child.writes.updates) {
            let Some(rows) = Rows::of(&write, &ids).filter(|rows| moves(rows, link)) else {
                child.writes.updates.push(write);
                continue;
            };
            if refers_to(&rows, link, new_parents).is_none() {
                child.late_updates.push(write);
                continue;
            }
            let rows = rows.share(self.program, "updates");
            let part = |kind| referring(kind, rows.copy(&ids), link, new_parents.copy(&ids)).map(Rows::into_update);
            child.writes.updates.extend(part(JoinKind::Anti));
            child.late_updates.extend(part(JoinKind::Semi));
        }
    }

    /// Inserts a row that references another new row with a NULL foreign key, and sets the key afterwards.
    fn relink_inserts(&mut self, child: usize, link: &Link, new_parents: &Rows) {
        let (ids, child) = (self.program.ids.clone(), &mut self.targets[child]);
        for write in &mut child.writes.inserts {
            let Some(rows) = Rows::of(write, &ids).filter(|rows| refers_to(rows, link, new_parents).is_some()) else {
                continue;
            };
            let Some(key) = row_key(&child.table, link, &rows) else { continue };
            let rows = rows.share(self.program, "inserts");
            let relinked = referring(JoinKind::Semi, rows.copy(&ids), link, new_parents.copy(&ids));
            child.relinks.extend(relinked.map(|rows| {
                let mut rows = rows.found_by(&child.table, &key);
                rows.values.retain(|(position, _)| link.nullable.contains(position));
                rows.into_update()
            }));

            let (mut rows, parents) = (rows.copy(&ids), new_parents.copy(&ids));
            let on = refers_to(&rows, link, &parents).unwrap_or_default();
            let waits = rows.mark(parents.rel, on, &ids);
            for (position, own) in link.nullable.iter().zip(rows.columns(&link.nullable).unwrap_or_default()) {
                let value = Expr::case([(waits.clone(), Expr::null(own.ty.clone()))], own.expr(), own.ty.clone());
                rows.set(*position, &own.name, value, &ids);
            }
            *write = rows.into_insert(&ids);
        }
    }

    /// Sets a deleted row's foreign key to NULL first, if its parent is deleted too.
    fn unlink_deletes(&mut self, edge: &Edge, link: &Link) {
        let ids = self.program.ids.clone();
        let (Some(rows), Some(parents)) = (self.removed(edge.child), self.removed(edge.parent)) else { return };
        let child = &mut self.targets[edge.child];
        let Some(key) = row_key(&child.table, link, &rows) else { return };
        let rows = rows.found_by(&child.table, &key).share(self.program, "deletes");
        let Some(mut unlinked) = referring(JoinKind::Semi, rows.copy(&ids), link, parents) else { return };
        unlinked.values.clear();
        for (position, column) in link.nullable.iter().map(|position| (*position, &child.table.columns[*position])) {
            unlinked.set(position, &column.name, Expr::null(column.ty.clone()), &ids);
        }
        child.unlinks.push(unlinked.into_update());
        // The original deletes may match on the columns that are now NULL, so delete by key.
        child.writes.removals = vec![rows.into_delete()];
    }

    /// Defers deleting rows that a child still references after the first deletes.
    pub fn delay_deletes(&mut self, parent: usize, forward: &[&Edge], backward: &[&Edge]) {
        let Some(mut rows) = self.removed(parent) else { return };
        let (ids, target) = (self.program.ids.clone(), &self.targets[parent]);
        let mut is_held = |link: &Link, by: Option<(&Table, Rows)>| {
            if !link.key.readable {
                return Expr::boolean(true);
            }
            let found_by = by.iter().flat_map(|(_, rows)| &rows.keys).map(|key| key.position).collect_vec();
            let child = by.as_ref().map(|(table, _)| (*table, &found_by[..]));
            let (mut held, of_child) = Rows::referred(&target.table, &link.key, child, self.catalog, target.step, &ids);
            if let Some((_, leaving)) = by {
                let parent_key = std::mem::replace(&mut held.values, of_child);
                let on = leaving.finding(&held);
                held = held.join(JoinKind::Semi, leaving.rel, on);
                held.values = parent_key;
            }
            let on = rows.same(&held, &link.key.key);
            rows.mark(held.rel, on, &ids)
        };
        let mut reasons = Vec::new();
        for (child, link) in forward.iter().filter_map(|edge| Some((&self.targets[edge.child], edge.link.as_ref()?))) {
            let leaving = moving(child, link, &ids).into_iter().chain(rows_of(&child.late_deletes, &ids));
            reasons.extend(leaving.map(|leaving| is_held(link, Some((&child.table, leaving)))));
        }
        // In a cycle, a deferred row may reference another, to any depth, so defer every referenced row.
        let backward = backward.iter().filter_map(|edge| Some((&self.targets[edge.child], edge.link.as_ref()?)));
        let backward = backward.collect_vec();
        if !reasons.is_empty() || backward.iter().any(|(child, link)| !moving(child, link, &ids).is_empty()) {
            reasons.extend(backward.iter().map(|(_, link)| is_held(link, None)));
        }
        if reasons.is_empty() {
            return;
        }
        let waits = ids.column("waits", Type::Boolean);
        rows.rel = rows.rel.extend([(waits.clone(), Expr::any(reasons))]);
        let rows = rows.share(self.program, "deletes");
        let part = |condition: Expr| vec![rows.clone().filter(condition).copy(&ids).into_delete()];
        let target = &mut self.targets[parent];
        (target.writes.removals, target.late_deletes) = (part(waits.expr().negated()), part(waits.expr()));
    }

    fn removed(&self, target: usize) -> Option<Rows> {
        let Target { table, writes, step, .. } = &self.targets[target];
        (!writes.removals.is_empty()).then(|| Rows::removed(table, &writes.removals, *step, &self.program.ids))
    }
}

/// Whether an update may give its rows another parent.
fn moves(rows: &Rows, link: &Link) -> bool {
    link.columns.iter().any(|position| rows.sets(*position))
}

fn moving(child: &Target, link: &Link, ids: &Ids) -> Vec<Rows> {
    let updates = rows_of(child.writes.updates.iter().chain(&child.late_updates), ids);
    updates.into_iter().filter(|rows| moves(rows, link)).collect()
}

/// The join condition from child rows to parent rows. `None` if the rows lack the columns.
fn refers_to(children: &Rows, link: &Link, parents: &Rows) -> Option<Vec<Expr>> {
    let pairs = children.columns(&link.columns)?.into_iter().zip(parents.columns(&link.key.key)?);
    let equal = |(own, other): (Column, Column)| {
        let ty = common_type(&own.ty, &other.ty)?;
        let alike = |expr: Expr| if own.ty.is_like(&other.ty) { expr } else { cast(expr, &ty) };
        Some(alike(own.expr()).compare(Function::Eq, alike(other.expr())))
    };
    pairs.map(equal).collect()
}

fn referring(kind: JoinKind, children: Rows, link: &Link, parents: Rows) -> Option<Rows> {
    let on = refers_to(&children, link, &parents)?;
    Some(children.join(kind, parents.rel, on))
}

/// A key that the rows have, and that does not include the nullable foreign key columns.
fn row_key(table: &Table, link: &Link, rows: &Rows) -> Option<Vec<usize>> {
    let is_usable =
        |key: &&[usize]| !key.is_empty() && key.iter().all(|own| rows.sets(*own) && !link.nullable.contains(own));
    table.keys().chain([&table.primary_key[..]]).find(is_usable).map(<[usize]>::to_vec)
}
