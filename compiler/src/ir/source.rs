//! The leaves that read from outside the program.

use std::sync::Arc;

use super::{Column, Expr, Field, Rel};
use crate::catalog::{DatabaseId, FileInfo, FileSpec, Table};

#[derive(Clone, Debug, PartialEq)]
pub struct Scan {
    pub table: Arc<Table>,
    /// Each with its position in the table.
    pub columns: Vec<(Column, usize)>,
    pub join_rank: i64,
}

/// The SELECT of a `sql` step, with its datastore's schema before the names that lacked one.
#[derive(Clone, Debug, PartialEq)]
pub struct Native {
    pub datastore: String,
    pub database: DatabaseId,
    pub text: Arc<str>,
    /// Each with its name in the result.
    pub columns: Vec<(Column, String)>,
    /// The names of all the result's columns, in order. Empty where the step declares its columns.
    pub result: Vec<String>,
    /// The value of each `:name` in the text. They read no column.
    pub parameters: Vec<(String, Expr)>,
    pub inputs: Vec<NativeInput>,
}

/// Rows that the text of a `sql` step reads as a WITH query.
#[derive(Clone, Debug, PartialEq)]
pub struct NativeInput {
    pub name: String,
    pub rel: Rel,
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FileScan {
    pub spec: Arc<FileSpec>,
    pub info: Arc<FileInfo>,
    pub part: FilePart,
    pub columns: Vec<(Column, FileField)>,
    /// Conditions that a filter above checks again. A reader may use them to skip rows.
    pub hints: Vec<Expr>,
    pub join_rank: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FilePart {
    Readable,
    Rejected,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileField {
    /// A position in [`FileInfo::columns`].
    Data(usize),
    /// The file's path, as `text`.
    Path,
    /// The row's first line, as `bigint`.
    Line,
    /// A `bigint` that rises from row to row, across files too. Rows are read in this order.
    Position,
    /// A rejected row's text.
    Raw,
    /// Why a row was rejected.
    Error,
}
