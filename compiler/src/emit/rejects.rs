//! Counts the rows that a validation rejects, where they are.

use downdraft_dialects::sql::Item;

use super::tasks::{Planned, Planner};
use crate::ir::Count;
use crate::plan::{Action, Destination, StatementKind};

const WHAT: &str = "count the rejected rows";

impl Planner<'_> {
    pub fn count_rejects(&mut self, Count { step, rows }: &Count) -> Planned<()> {
        let is_merged = rows.columns().len() > 1;
        let Some(database) = rows.site.database().filter(|_| !is_merged) else {
            let into = if is_merged { Destination::Counts } else { Destination::Count };
            let task = self.stream_task(rows, into, *step, WHAT)?;
            self.tasks.push(task);
            return Ok(());
        };
        let (statements, uses) = self.write(database, *step, |writer| {
            let columns = rows.columns();
            let block = writer.open(rows, &columns)?;
            let count = Item::named(block.terms[&columns[0]].arg.sql.clone(), "rejected");
            let query = writer.finish_select(block, vec![count])?;
            Ok(vec![writer.dialect.select(&query)])
        })?;
        for statement in statements {
            let action = Action::Execute { database, kind: StatementKind::Count, sql: statement.into(), tally: None };
            let task = self.task(action, uses.steps.clone(), *step, WHAT);
            self.tasks.push(task);
        }
        Ok(())
    }
}
