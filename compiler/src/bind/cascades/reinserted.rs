//! Turns the rows that a load deletes and inserts again into updates, so that they never leave the table.

use itertools::Itertools;

use super::Parent;
use crate::bind::convert::Usage;
use crate::bind::guards::{about_key, differs, key_text};
use crate::bind::{Binder, Bound};
use crate::catalog::{Filled, Table};
use crate::ir::{Expr, JoinKind, Write};
use crate::references::{Rows, Writes, rows_of};

pub(super) fn update_instead(binder: &mut Binder, parent: &Parent, writes: &mut Writes) -> Bound<()> {
    let Some(key) = parent.matched_by.as_ref().filter(|key| !writes.removals.is_empty() && !parent.is_disjoint(key))
    else {
        return Ok(());
    };
    let (table, ids, span) = (parent.table, binder.program.ids.clone(), binder.current_step().span);
    let mut removed = Rows::removed(table, &writes.removals, binder.step, &ids).share(&mut binder.program, "replaced");
    let (mut arriving, mut inserts) = (Vec::new(), Vec::new());
    let meets_updates = !writes.updates.is_empty();
    for mut rows in rows_of(&writes.inserts, &ids) {
        if rows.columns(key).is_none() {
            inserts.push(rows.into_insert(&ids));
            continue;
        }
        rows.rel = binder.convert_all(rows.rel.take(), table, &mut rows.values, Usage::Compared, span)?;
        let rows = rows.share(&mut binder.program, "rows");
        // A GENERATED ALWAYS identity column cannot be updated.
        let fixed = rows.values.iter().map(|(position, _)| *position);
        let fixed = fixed.filter(|position| table.columns[*position].filled == Filled::IdentityAlways);
        let identity = key.iter().copied().chain(fixed).unique().collect_vec();
        let update = update(binder, table, rows.copy(&ids), removed.copy(&ids), &identity, meets_updates);
        writes.updates.extend(update);
        inserts.push(rows.copy(&ids).join_on(JoinKind::Anti, removed.copy(&ids), &identity).into_insert(&ids));
        arriving.push((rows, identity));
    }
    for (rows, identity) in &arriving {
        removed = removed.join_on(JoinKind::Anti, rows.copy(&ids), identity);
    }
    guard_repeats(binder, table, &arriving.into_iter().map(|(rows, _)| rows).collect_vec(), key);
    (writes.removals, writes.inserts) = (vec![removed.into_delete()], inserts);
    Ok(())
}

/// Updates each stored row to the values of its insert. Columns that the table fills keep their values.
fn update(binder: &Binder, table: &Table, rows: Rows, stored: Rows, key: &[usize], rewrites: bool) -> Option<Write> {
    let mut rows = rows.found_by(table, key);
    rows.keys.iter_mut().for_each(|key| key.nulls_match = false);
    rows.values.retain(|(position, _)| !key.contains(position));
    let mut changes =
        rows.values.iter().map(|(position, value)| differs(value, &stored.values[*position].1)).collect_vec();
    for (position, column) in table.columns.iter().enumerate() {
        let is_referred = table.referenced_by.iter().any(|other| other.key.contains(&position));
        if rows.column(position).is_none() && column.filled == Filled::Null && column.nullable && !is_referred {
            changes.push(stored.values[position].1.expr().is_null().negated());
            rows.set(position, &column.name, Expr::null(column.ty.clone()), &binder.program.ids);
        }
    }
    if changes.is_empty() {
        return None;
    }
    // Another update of the run may change a row that was equal.
    let changed = if rewrites { Expr::boolean(true) } else { Expr::any(changes) };
    Some(rows.join_on(JoinKind::Inner, stored, key).filter(changed).into_update())
}

/// Guards against duplicate keys: the table would reject two inserts of one key, but not two updates.
fn guard_repeats(binder: &mut Binder, table: &Table, arriving: &[Rows], key: &[usize]) {
    let Some(Rows { rel, values, .. }) = Rows::union(arriving, key, &binder.program.ids) else { return };
    let named = values.iter().map(|(position, column)| (table.columns[*position].name.as_str(), column));
    let tail = [Expr::text(&format!(", which is a key of {table}"))];
    let message = about_key("the input has several rows with ", key_text(named), tail);
    let given = rel.filter(Expr::all(values.iter().map(|(_, column)| column.expr().is_null().negated())));
    let rows = binder.program.repeated(given, values.into_iter().map(|(_, column)| column).unique().collect());
    binder.guard("no key is repeated in the input", rows, message);
}
