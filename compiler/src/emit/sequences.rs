//! Keeps the sequence of an identity column ahead of the values in it.

use downdraft_dialects::Type;
use itertools::Itertools;

use super::tasks::Planner;
use crate::catalog::Table;
use crate::ir::{Load, Write};
use crate::plan::{Action, StatementKind, Task};

impl Planner<'_> {
    /// Tasks that advance sequences before the write at `position`, or after the last write.
    ///
    /// A sequence moves past the load's explicit values before an insert draws from it, or else at the end. It also
    /// moves past existing values if an index makes finding the maximum cheap.
    pub fn catch_up_sequences(&self, load: &Load, position: usize) -> Vec<Task> {
        let (table, database) = (&*load.table, load.table.database);
        let is_due = |column: &usize| {
            let gives = |write: &Write| match write {
                Write::Insert { values: set, .. } | Write::Update { set, .. } => {
                    set.iter().any(|(own, _)| own == column)
                }
                _ => false,
            };
            let draws = |write: &Write| matches!(write, Write::Insert { .. }) && !gives(write);
            let earlier = &load.writes[..position];
            let last_draw = earlier.iter().rposition(draws);
            let was_given = earlier[last_draw.unwrap_or(0)..].iter().any(gives);
            match load.writes.get(position) {
                Some(write) => draws(write) && (was_given || (last_draw.is_none() && leads_an_index(table, *column))),
                None => was_given,
            }
        };
        let is_whole = |ty: &Type| ty.digits().is_some() || *ty == Type::Numeric;
        let numbered = table.columns.iter().positions(|own| own.filled.is_identity() && is_whole(&own.ty));
        let catch_up = |column: usize| {
            let name = &table.columns[column].name;
            let sql = self.context.dialect(database).catch_up_sequence(&self.context.own_name(table), name)?.into();
            let what = format!("move the sequence of {name} past the values in {table}");
            Some(self.task(
                Action::Execute { database, kind: StatementKind::Control, sql, tally: None },
                Vec::new(),
                load.step,
                &what,
            ))
        };
        numbered.filter(is_due).filter_map(catch_up).collect()
    }
}

fn leads_an_index(table: &Table, column: usize) -> bool {
    let whole = table.indexes.iter().filter(|index| !index.partial).map(|index| &index.columns);
    whole.chain([&table.primary_key]).any(|columns| columns.first() == Some(&column))
}
