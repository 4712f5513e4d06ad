//! Handles databases with flexible typing, such as SQLite, where a column may hold any value.
//!
//! The SQL assumes regular values and checks that: up front, or row by row in a large table. If the catalog lists a
//! column as irregular, the SQL converts it instead. Values that only go to the engine need neither, since connectors
//! convert them.

mod usage;

use downdraft_dialects::sql::{self, Select, Source};
use downdraft_dialects::{DeclaredColumn, REPLAN_ADVICE, Type, Value};
use itertools::Itertools;

use self::usage::TableUsage;
pub(super) use self::usage::Usage;
use super::Context;
use super::tasks::{Planned, Planner};
use crate::catalog::{DatabaseId, Table};
use crate::ir::{Column, StepId};
use crate::plan::{Action, StatementKind};

/// From this row count on, an extra scan for checking costs more than the shorter SQL is worth.
const LARGE: u64 = 10_000;

/// How SQL reads a column that may hold irregular values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reading {
    /// Unchanged, so that indexes apply. A separate check scans the column first.
    Plain,
    /// Each value is checked as it is read.
    Checked,
    Converted,
}

impl TableUsage {
    fn is_large(&self) -> bool {
        self.table.rows >= Some(LARGE)
    }

    fn reading(&self, position: usize) -> Reading {
        let mut indexed = self.table.indexes.iter().flat_map(|index| &index.columns).chain(&self.table.primary_key);
        let is_found_by = self.keys.contains(&position) || indexed.contains(&position);
        match self.table.features.irregular.contains(&position) {
            true => Reading::Converted,
            false if self.is_large() && !is_found_by => Reading::Checked,
            false => Reading::Plain,
        }
    }
}

impl Context<'_> {
    /// How SQL reads one of a scan's columns.
    pub(super) fn reading(&self, database: DatabaseId, table: &Table, (column, position): &(Column, usize)) -> Reading {
        if self.dialect(database).flexible_typing().is_none() || !self.usage().computed.contains(column) {
            return Reading::Plain;
        }
        let usage = self.usage().tables.iter().find(|own| own.table.is(table) && own.database == database);
        usage.map_or(Reading::Plain, |usage| usage.reading(*position))
    }

    /// Wraps the column reference `stored` in the check or conversion that `reading` needs.
    pub(super) fn read(
        &self,
        database: DatabaseId,
        (table, position): (&Table, usize),
        stored: sql::Expr,
        reading: Reading,
    ) -> sql::Expr {
        let (dialect, own) = (self.dialect(database), &table.columns[position]);
        let declared = table.declared(position).map(|column| DeclaredColumn { sql: stored.clone(), ..column });
        match (dialect.flexible_typing().zip(declared), reading) {
            (Some((typing, column)), Reading::Checked) => typing.checked(&column),
            (Some((typing, column)), Reading::Converted) => typing.read(&column),
            _ => dialect.read_column(stored, &own.ty, own.native_type.as_deref()),
        }
    }

    /// Converts a `sql` step's column if SQL computes with it, since it cannot be checked up front.
    pub(super) fn converted_result(&self, database: DatabaseId, column: &Column, sql: sql::Expr) -> Option<sql::Expr> {
        let typing = self.dialect(database).flexible_typing().filter(|_| self.usage().computed.contains(column))?;
        let (label, ty) = (column.name.to_string(), column.ty.clone());
        Some(typing.read(&DeclaredColumn { sql, label, ty, native_type: None, in_table: false, in_key: false }))
    }

    /// A key column of an UPDATE or DELETE, converted if it is irregular.
    pub(super) fn key_column(&self, table: &Table, alias: &str, position: usize) -> sql::Expr {
        let reading = if table.features.irregular.contains(&position) { Reading::Converted } else { Reading::Plain };
        let stored = sql::Expr::column(Some(alias), &table.columns[position].name);
        self.read(table.database, (table, position), stored, reading)
    }

    fn usage(&self) -> &Usage {
        self.usage.get_or_init(|| Usage::of(self.program))
    }
}

impl Planner<'_> {
    /// Adds guards for the SQL's assumptions about values and text encoding.
    pub fn check_values(&mut self) -> Planned<()> {
        let context = self.context;
        if context.catalog.datastores.values().all(|own| own.dialect.dialect().flexible_typing().is_none()) {
            return Ok(());
        }
        for (database, step) in context.usage().text_orders.iter().sorted() {
            if let Some(rows) = context.dialect(*database).finds_utf16() {
                let message = self.message(*database, *step, format!("the file is in UTF-16{REPLAN_ADVICE}"))?;
                self.check(*database, *step, rows, message, "text sorts by code point");
            }
        }
        let is_new = |usage: &&TableUsage| context.loads().any(|load| load.create && load.table.is(&usage.table));
        let tables = context.usage().tables.iter().filter(|usage| !is_new(usage)).collect_vec();
        tables.iter().try_for_each(|usage| self.check_regular(usage))?;
        tables.iter().try_for_each(|usage| self.check_valid(usage))
    }

    fn check_regular(&mut self, usage: &TableUsage) -> Planned<()> {
        let TableUsage { table, database, step, .. } = usage;
        let Some(typing) = self.context.dialect(*database).flexible_typing() else { return Ok(()) };
        let plain = usage.computed.union(&usage.keys).filter(|position| usage.reading(**position) == Reading::Plain);
        let conditions = plain.filter_map(|position| typing.is_irregular(&table.declared(*position)?)).collect_vec();
        // In a large table, check one column at a time, so that its index can be scanned instead.
        for conditions in conditions.chunks(if usage.is_large() { 1 } else { usize::MAX }) {
            let rows = self.rows_where(usage, sql::Expr::any(conditions.iter().cloned()))?;
            let message = self.message(*database, *step, format!("{table} has irregular values{REPLAN_ADVICE}"))?;
            self.check(*database, *step, rows, message, &format!("the values of {table} are regular"));
        }
        Ok(())
    }

    /// Conversions fail on a value that is not of its type, but only a check can name its row.
    fn check_valid(&mut self, usage: &TableUsage) -> Planned<()> {
        let TableUsage { table, database, step, .. } = usage;
        let Some(typing) = self.context.dialect(*database).flexible_typing() else { return Ok(()) };
        for position in
            table.features.irregular.iter().filter(|position| !usage.is_large() && usage.computed.contains(*position))
        {
            let key = table.primary_key.iter().filter(|part| *part != position);
            let key = key.map(|part| table.columns[*part].name.as_str()).collect_vec();
            let Some(column) = table.declared(*position) else { continue };
            let Some((condition, message)) = typing.rejection(&column, &key) else { continue };
            let rows = self.rows_where(usage, condition)?;
            let ensures = format!("each value of {} is a valid {}", column.label, column.ty);
            self.check(*database, *step, rows, message, &ensures);
        }
        Ok(())
    }

    fn rows_where(&self, usage: &TableUsage, condition: sql::Expr) -> Planned<Select> {
        let name = self.context.table_name(&usage.table, usage.database);
        let name = name.map_err(|reason| self.context.refusal(usage.step, usage.database, &reason))?;
        Ok(Select { from: Some(Source::Table { name, alias: None }), filter: vec![condition], ..Select::default() })
    }

    fn message(&self, database: DatabaseId, step: StepId, text: String) -> Planned<sql::Expr> {
        let literal = self.context.dialect(database).literal(&Value::Text(text.into()), &Type::Text);
        literal.map_err(|reason| self.context.refusal(step, database, &reason))
    }

    /// Fails the run if there are any such rows.
    fn check(&mut self, database: DatabaseId, step: StepId, rows: Select, message: sql::Expr, ensures: &str) {
        let guard = self.context.dialect(database).guard(Select { items: vec![message.into()], ..rows }.into());
        let action = Action::Execute { database, kind: StatementKind::Guard, sql: guard.into(), tally: None };
        let task = self.task(action, Vec::new(), step, &format!("check that {ensures}"));
        self.tasks.push(task);
    }
}
