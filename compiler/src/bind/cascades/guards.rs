//! Guards that fail a run if a foreign key would cascade to a table outside the flow for a row that is not removed.

use std::sync::Arc;

use itertools::Itertools;

use super::Parent;
use crate::bind::Binder;
use crate::bind::guards::{about_key, differs, key_text};
use crate::catalog::{ForeignKey, Table};
use crate::ir::{Expr, JoinKind, Write};
use crate::references::{Rows, Writes, rows_of};

/// Guards against deleting a referenced row that the load may insert again.
pub(super) fn guard_deletes(binder: &mut Binder, parent: &Parent, key: &ForeignKey, writes: &Writes) {
    if !key.on_delete.changes_rows() || writes.inserts.is_empty() || parent.matched_by.as_ref() == Some(&key.key) {
        return;
    }
    let (table, ids) = (parent.table, binder.program.ids.clone());
    let inserts = rows_of(&writes.inserts, &ids);
    let inserted = |key: &[usize]| Rows::union(&inserts, key, &ids).filter(|_| !key.is_empty());
    for removal in &writes.removals {
        let mut rows = Rows::removed(table, std::slice::from_ref(removal), binder.step, &ids);
        let telling = match (&parent.matched_by, removal) {
            (Some(_), _) => Some(key.key.clone()),
            (None, Write::Delete { keys, .. }) => Some(keys.iter().map(|key| key.position).collect()),
            (None, _) => None,
        };
        if let Some(telling) = telling {
            let Some(back) = inserted(&telling).filter(|_| !parent.is_disjoint(&telling)) else { continue };
            rows = rows.join_on(JoinKind::Semi, back, &telling);
        }
        if let Some((matched_by, kept)) = parent.matched_by.as_ref().and_then(|own| Some((own, inserted(own)?))) {
            rows = rows.join_on(JoinKind::Anti, kept, matched_by);
        }
        let (child, action) = (key.child_name(), key.on_delete.to_string().to_uppercase());
        let advice = format!(
            " would change {child} (ON DELETE {action}), though the input may bring that row back; \
             use mode: sync, with keys that tell the rows apart"
        );
        guard(binder, table, key, rows, "replacing", &advice);
    }
}

/// Guards against updates that change a referenced key.
pub(super) fn guard_updates(binder: &mut Binder, table: &Arc<Table>, key: &ForeignKey, writes: &Writes) {
    let ids = binder.program.ids.clone();
    for rows in rows_of(writes.updates.iter().filter(|_| key.on_update.changes_rows()), &ids) {
        let stored = Rows::stored(table, binder.step, &ids);
        let set = rows.values.iter().filter(|(position, _)| key.key.contains(position));
        let changes = set.map(|(position, value)| differs(value, &stored.values[*position].1)).collect_vec();
        if changes.is_empty() {
            continue;
        }
        let on = rows.finding(&stored);
        let changed = stored.join(JoinKind::Inner, rows.rel, on).filter(Expr::any(changes));
        let (child, action) = (key.child_name(), key.on_update.to_string().to_uppercase());
        let advice = format!(
            " would change {child} (ON UPDATE {action}), which the flow does not load; \
             change that key in the database first, or load {child} in this flow too"
        );
        guard(binder, table, key, changed, "changing the key of", &advice);
    }
}

/// Fails the run if the child table references one of `rows`. If the child is unreadable, any row fails it.
fn guard(binder: &mut Binder, table: &Table, key: &ForeignKey, mut rows: Rows, verb: &str, advice: &str) {
    let shown = if key.key.is_empty() { &[0][..] } else { &key.key };
    let named = shown.iter().map(|position| (table.columns[*position].name.as_str(), &rows.values[*position].1));
    let message = about_key(&format!("{verb} the row of {table} with "), key_text(named), [Expr::text(advice)]);
    if key.readable && !key.key.is_empty() {
        let (referred, _) = Rows::referred(table, key, None, binder.catalog, binder.step, &binder.program.ids);
        rows = rows.join_on(JoinKind::Semi, referred, &key.key);
    }
    binder.guard(format!("no row that stays changes {}", key.child_name()), rows.rel, message);
}
