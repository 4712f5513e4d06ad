//! Functions that give rows.

use downdraft_dialects::TableFunction;

use super::{Column, Expr, Rel};

/// Each input row, once for each row that a function makes of its values.
#[derive(Clone, Debug, PartialEq)]
pub struct Unnest {
    pub input: Rel,
    pub function: TableFunction,
    pub args: Vec<Expr>,
    pub values: Vec<Column>,
    /// Numbers the rows of each call from 1.
    pub position: Option<Column>,
    /// An input row of which the function makes none stays, with NULL.
    pub outer: bool,
}

impl Unnest {
    /// The columns that it adds to the input's.
    pub fn made(&self) -> impl Iterator<Item = &Column> {
        self.values.iter().chain(&self.position)
    }
}
