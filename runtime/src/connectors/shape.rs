use arrow::array::RecordBatch;
use downdraft_dialects::{Dialect, Type, Value};
use itertools::Itertools;

use super::Fault;
use super::cell::{Unfit, shortened};
use crate::batch::value_at;

/// The columns of rows that are read or loaded.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    pub names: Vec<String>,
    pub types: Vec<Type>,
    /// For a load, the database's own name of each column's type, where that is known.
    pub native_types: Vec<Option<String>>,
    /// The columns that identify a row in messages. Defaults to the first two.
    pub key: Vec<usize>,
}

impl Shape {
    pub(super) fn column_list(&self, dialect: &Dialect) -> String {
        self.names.iter().map(|name| dialect.quote(name)).join(", ")
    }

    pub(super) fn unfit(&self, batch: &RecordBatch, row: usize, column: usize, reason: &Unfit) -> Fault {
        let name = &self.names[column];
        Fault::Refused(format!("column {name}{}: {}", self.locate(batch, row, Some(column)), reason.0))
    }

    /// ` in the row with id = 7`, or nothing if only the column at fault could name it.
    pub(super) fn locate(&self, batch: &RecordBatch, row: usize, at_fault: Option<usize>) -> String {
        let usable = |column: &usize| Some(*column) != at_fault;
        let mut key: Vec<_> = self.key.iter().copied().filter(usable).collect();
        if key.is_empty() {
            key = (0..self.names.len()).filter(usable).take(2).collect();
        }
        let parts = key.iter().map(|&column| match value_at(batch.column(column), row) {
            Value::Text(text) => format!("{} = '{}'", self.names[column], shortened(&text)),
            value => format!("{} = {}", self.names[column], shortened(&value.to_string())),
        });
        if key.is_empty() { String::new() } else { format!(" in the row with {}", parts.format(", ")) }
    }
}
