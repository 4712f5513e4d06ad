//! Updates of a referenced table, in a database that updates some columns by deleting and reinserting the row. That
//! fails for a referenced row, even if the column's value is unchanged.

use downdraft_dialects::sql::{self, Statement, Update};
use downdraft_dialects::{Arg, Dialect, Function, Type};

use super::select::Written;
use crate::catalog::{Filled, Table};
use crate::ir::KeyMatch;

/// The comment on the second statement.
pub(super) const REINSERTED: &str = "update the rows in which an indexed column or a list changes";

/// Splits the UPDATE if needed: first the rows where such columns are unchanged, without setting them, and then the
/// other rows. `values` has each assigned column's position and new value.
pub(super) fn split_update(
    dialect: &Dialect,
    table: &Table,
    update: Update,
    keys: &[KeyMatch],
    values: &[(usize, Arg)],
) -> Written<Vec<Statement>> {
    let reinserts = |position: &usize| {
        let mut indexes = table.indexes.iter().map(|index| &index.columns).chain([&table.primary_key]);
        let is_indexed = indexes.any(|columns| columns.contains(position));
        dialect.update_reinserts(table.columns[*position].native_type.as_deref(), is_indexed)
    };
    if table.referenced_by.is_empty() || !values.iter().any(|(position, _)| reinserts(position)) {
        return Ok(vec![dialect.update(&update)]);
    }
    // If the first statement changed a key, the second would match the wrong row.
    let waits = |position: &usize| reinserts(position) || keys.iter().any(|key| key.position == *position);
    let stored = |position: usize| sql::Expr::column(Some(&update.alias), &table.columns[position].name);
    let (mut set, mut unchanged) = (Vec::new(), Vec::new());
    for ((position, value), assignment) in values.iter().zip(&update.set) {
        if !waits(position) {
            set.push(assignment.clone());
            continue;
        }
        let own = &table.columns[*position];
        let old = Arg::new(dialect.read_column(stored(*position), &own.ty, own.native_type.as_deref()), own.ty.clone());
        unchanged.push(dialect.call(Function::NotDistinct, &[old, value.clone()], &Type::Boolean)?);
    }
    // Assign a column to itself, so that unchanged rows are still counted.
    if set.is_empty() {
        let is_spare = |position: &usize| !reinserts(position) && table.columns[*position].filled != Filled::Computed;
        let Some(spare) = (0..table.columns.len()).find(is_spare) else { return Ok(vec![dialect.update(&update)]) };
        set.push((table.columns[spare].name.clone(), stored(spare)));
    }
    let unchanged = sql::Expr::all(unchanged);
    let on = |condition| [&update.on[..], &[condition]].concat();
    let in_place = Update { set, on: on(unchanged.clone()), ..update.clone() };
    Ok(vec![dialect.update(&in_place), dialect.update(&Update { on: on(unchanged.negated()), ..update.clone() })])
}
