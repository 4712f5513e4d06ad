use std::fmt;

use super::{Expr, Query, Source, TableName};
use crate::Type;

/// One printed statement, with no semicolon at its end.
#[derive(Clone, Debug, PartialEq)]
pub struct Statement(pub Vec<Piece>);

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Text(String),
    /// An [`Expr::slot`], to be filled with [`crate::Dialect::literal_text`].
    Slot(usize, Type),
}

impl From<String> for Statement {
    fn from(text: String) -> Self {
        Self(vec![Piece::Text(text)])
    }
}

impl From<&str> for Statement {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl fmt::Display for Statement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|piece| match piece {
            Piece::Text(text) => f.write_str(text),
            Piece::Slot(id, _) => write!(f, ":value_{id}"),
        })
    }
}

/// An INSERT. Its values, like those of an [`Update`], must come from [`crate::Dialect::write_column`].
#[derive(Clone, Debug, PartialEq)]
pub struct Insert {
    pub table: TableName,
    pub columns: Vec<String>,
    pub query: Query,
    /// The INSERT writes an identity column, which needs an explicit override.
    pub overrides_identity: bool,
}

/// An UPDATE. No table row may match two rows of `from`.
#[derive(Clone, Debug, PartialEq)]
pub struct Update {
    pub table: TableName,
    pub alias: String,
    pub set: Vec<(String, Expr)>,
    /// One table or subquery, with an alias.
    pub from: Source,
    pub on: Vec<Expr>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Delete {
    pub table: TableName,
    pub alias: String,
    /// One table or subquery, with an alias.
    pub using: Option<Source>,
    pub on: Vec<Expr>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ColumnDef {
    pub name: String,
    pub ty: Type,
    pub nullable: bool,
}

impl ColumnDef {
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self { name: name.into(), ty, nullable: true }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct IndexDef {
    /// Positions in the table.
    pub columns: Vec<usize>,
    pub unique: bool,
}

/// A permanent table.
#[derive(Clone, Debug, PartialEq)]
pub struct NewTable {
    pub name: TableName,
    pub columns: Vec<ColumnDef>,
    /// Positions in `columns`. Empty if there is none.
    pub primary_key: Vec<usize>,
    pub indexes: Vec<IndexDef>,
}

/// A temporary table of one connection.
#[derive(Clone, Debug, PartialEq)]
pub struct WorkTable {
    /// From [`crate::Dialect::work_table_name`].
    pub name: TableName,
    pub columns: Vec<ColumnDef>,
    /// The column positions of each join key. They are indexed only in databases where that helps.
    pub lookups: Vec<Vec<usize>>,
}

/// How a statement's joins are best done, where its database may choose badly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinMethod {
    Merge,
    /// Or merged, but not by comparing all pairs.
    Hash,
    /// Through an index, unless much of the table matches.
    Probe,
    /// By several workers, however many rows they give.
    Parallel,
}

/// Whether a transaction that writes may lock the rows that it only reads, in a database that would.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadLocks {
    Allowed,
    /// Others may change those rows meanwhile, so two statements may see them differently.
    Avoided,
}

/// What a statement of [`crate::Dialect::begin_write`] is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opening {
    /// Takes a lock, and may wait for another run.
    Lock,
    Begin,
    /// Creates the missing table at this position, or an index of it.
    Create(usize),
}
