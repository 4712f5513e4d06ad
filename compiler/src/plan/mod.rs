//! The plan: what `explain`, `sql`, `report` and `run` all read.

use downdraft_dialects::{DialectKind, Type};

use crate::catalog::{DatabaseId, FileTarget, TableColumn};
use crate::ir::{Column, Rel, SharedId, Shown, Step, StepId, Transfer};

#[derive(Clone, Debug)]
pub struct Plan {
    pub flow: String,
    pub steps: Vec<Step>,
    /// Those that the tasks use.
    pub databases: Vec<Database>,
    /// Tables and files, as the flow names them.
    pub targets: Vec<String>,
    /// In the order in which they run.
    pub tasks: Vec<Task>,
}

#[derive(Clone, Debug)]
pub struct Database {
    pub id: DatabaseId,
    /// The datastore that stands for it in messages.
    pub datastore: String,
    pub dialect: DialectKind,
}

#[derive(Clone, Debug)]
pub struct Task {
    pub phase: Phase,
    /// Counted from 1.
    pub subflow: usize,
    /// The steps whose work it does. The last is the one that errors name.
    pub steps: Vec<StepId>,
    pub comment: String,
    pub action: Action,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Lock,
    Snapshot,
    Compute,
    Apply,
    Commit,
}

#[derive(Clone, Debug)]
pub enum Action {
    /// A statement on the database's own connection, which has the transaction and the work tables.
    Execute { database: DatabaseId, sql: Sql, tally: Option<Tally> },
    /// Rows that pass through the engine. The leaves of `rows` are fetches, files, values and held relations.
    Stream { rows: Rel, into: Destination },
}

#[derive(Clone, Debug)]
pub enum Destination {
    /// A bulk load into a work table or a target. `name` is quoted for SQL, and has one of `columns` for each of the
    /// rows' columns.
    Table {
        database: DatabaseId,
        name: String,
        columns: Vec<TableColumn>,
        tally: Option<Tally>,
    },
    /// Kept by the engine for later tasks: in memory while that lasts, unless it is a transfer to a file.
    Hold {
        shared: SharedId,
        transfer: Option<Transfer>,
    },
    /// The first row fails the run, and its one column is the message.
    Guard,
    File {
        file: FileTarget,
        names: Vec<String>,
        tally: Tally,
    },
    Show(Shown),
}

/// The count that a task's affected rows add to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tally {
    /// A position in [`Plan::targets`].
    pub target: usize,
    pub change: Change,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Inserted,
    Updated,
    Deleted,
}

/// A query whose rows come into the engine. The connector converts what arrives to the columns' types.
#[derive(Clone, Debug, PartialEq)]
pub struct Fetch {
    pub database: DatabaseId,
    pub sql: Sql,
    pub columns: Vec<Column>,
    /// It reads what only the database's own connection sees: a work table, or a table that this run created.
    pub needs_own_connection: bool,
    pub fetch_size: Option<u64>,
    pub narrowed: Option<NarrowedFetch>,
}

/// The same query for only some keys; see [`crate::ir::Narrow`].
#[derive(Clone, Debug, PartialEq)]
pub struct NarrowedFetch {
    /// On PostgreSQL it takes one array for each key column. Elsewhere it takes one JSON array, of an array per key.
    pub sql: Sql,
    pub keys: SharedId,
    pub key_columns: Vec<Column>,
    pub nulls_match: bool,
    pub most_keys: u64,
}

/// One statement, with no semicolon at its end.
#[derive(Clone, Debug, PartialEq)]
pub struct Sql(pub Vec<Piece>);

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Text(String),
    /// The one value of a held relation, which the dialect spells as a literal once it is known.
    Scalar(SharedId, Type),
}
