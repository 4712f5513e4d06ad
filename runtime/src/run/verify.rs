//! Checks that the tables still match the plan, now that they are locked.

use std::sync::Arc;

use downdraft_compiler::catalog::{ForeignKey, Table};
use downdraft_compiler::name::Name;
use downdraft_compiler::plan::RowChanges;
use downdraft_dialects::Type;
use itertools::Itertools;

use super::connection::{SharedConnection, call};
use crate::connectors::Wanted;
use crate::error::{Error, Result};

pub async fn verify(connection: &SharedConnection, planned: &[Arc<Table>], changes: &[RowChanges]) -> Result<()> {
    if planned.is_empty() {
        return Ok(());
    }
    let wanted: Vec<_> = planned.iter().map(|table| wanted(table)).collect();
    let found = call!(connection, |driver| driver.describe(&wanted)).await.map_err(|fault| connection.error(fault))?;
    let changed = |table: &Table, how: &str| {
        Error::TablesChanged(format!(
            "{table} is not as it was when the flow was planned: {how}; nothing was loaded \
             (a saved catalog is renewed by `downdraft catalog`)"
        ))
    };
    for (table, wanted) in planned.iter().zip(&wanted) {
        let candidates = found.iter().filter(|found| wanted.matches(found));
        let actual = candidates.max_by_key(|found| (found.name == table.name, found.schema == table.schema));
        let how = actual.map_or(Some("it does not exist".into()), |actual| difference(table, actual));
        let how = how.or_else(|| unknown_cascade(changes.iter().find(|own| own.table.is(table))?, actual?));
        how.map_or(Ok(()), |how| Err(changed(table, &how)))?;
    }
    match call!(connection, |driver| driver.pin(&found)).await.map_err(|fault| connection.error(fault))? {
        Some(position) => Err(Error::TablesChanged(format!(
            "{}.{} was truncated or rewritten just as the run began; nothing was loaded",
            connection.endpoint.datastore, found[position].name
        ))),
        None => Ok(()),
    }
}

/// Another run may have created the table while this one waited for its turn.
pub async fn still_missing(connection: &SharedConnection, table: &Table) -> Result<()> {
    let wanted = [wanted(table)];
    let found = call!(connection, |driver| driver.describe(&wanted)).await.map_err(|fault| connection.error(fault))?;
    match found.iter().any(|found| wanted[0].matches(found) && found.name == table.name) {
        true => Err(Error::TablesChanged(format!("{table} was missing when the flow was planned, and now exists"))),
        false => Ok(()),
    }
}

fn wanted(table: &Table) -> Wanted {
    Wanted { schema: table.schema.clone().map(Name::bare), table: Name::bare(&table.name) }
}

/// How a table differs from what the plan may rely on. A saved catalog may omit keys and constraints.
fn difference(planned: &Table, actual: &Table) -> Option<String> {
    let position_in =
        |table: &Table, name: &str| Name::bare(name).find(table.columns.iter().map(|own| own.name.as_str()));
    if let Some(added) = actual.columns.iter().find(|column| position_in(planned, &column.name).is_err()) {
        return Some(format!("it has a new column {}", added.name));
    }
    if planned.transactional && !actual.transactional {
        return Some("it has no transactions".into());
    }
    let (known, real) = (&planned.features, &actual.features);
    if real.row_security && !known.row_security {
        return Some("it has row-level security".into());
    }
    if real.rules && !known.rules {
        return Some("it has rules".into());
    }
    if real.resolves_conflicts && !known.resolves_conflicts {
        return Some("it has an ON CONFLICT clause".into());
    }
    let mut positions = Vec::new();
    for column in &planned.columns {
        let name = &column.name;
        let Ok(position) = position_in(actual, name) else { return Some(format!("it has no column {name}")) };
        let now = &actual.columns[position];
        // The plan may know of values that are too large for the declared type.
        let is_widened = column.ty == Type::BigInt && now.ty.is_integer() && column.native_type.is_some();
        if now.ty != column.ty && !is_widened {
            return Some(format!("its column {name} is {}, not {}", now.ty, column.ty));
        }
        if now.nullable && !column.nullable {
            return Some(format!("its column {name} allows NULL"));
        }
        if column.native_type.is_some() && (&now.native_type, now.filled) != (&column.native_type, column.filled) {
            return Some(format!("its column {name} was altered"));
        }
        positions.push(position);
    }
    let is_within =
        |narrow: &[usize], key: &[usize]| narrow.iter().all(|part| key.iter().any(|own| positions[*own] == *part));
    let lost = planned.keys().find(|key| !actual.keys().any(|narrow| is_within(narrow, key)))?;
    Some(format!("({}) is not a key of it", lost.iter().map(|column| &planned.columns[*column].name).format(", ")))
}

/// A foreign key that the plan did not know, and through which its writes would change another table.
fn unknown_cascade(changes: &RowChanges, actual: &Table) -> Option<String> {
    let is_updated =
        |own: &usize| changes.updates.iter().any(|name| Name::bare(name).matches(&actual.columns[*own].name));
    let is_unknown = |key: &&ForeignKey| {
        let same =
            |own: &&ForeignKey| (&own.schema, &own.table, &own.columns) == (&key.schema, &key.table, &key.columns);
        let is_new =
            |acts: fn(&ForeignKey) -> bool| acts(key) && !changes.table.referenced_by.iter().filter(same).any(acts);
        (changes.replaces && is_new(|own| own.on_delete.changes_rows()))
            || (key.key.iter().any(is_updated) && is_new(|own| own.on_update.changes_rows()))
    };
    let key = actual.referenced_by.iter().find(is_unknown)?;
    Some(format!("a foreign key of {} cascades from it", key.child_name()))
}
