use super::{Column, Expr, Fetch, Rel};

/// Pairs input rows with table rows. Its columns are those of both sides, and the two markers.
///
/// Each input row is paired with at most one table row. Where the comparison runs in a database, a pass turns it into
/// joins and guards, so only the engine sees this node.
#[derive(Clone, Debug, PartialEq)]
pub struct Compare {
    pub input: Rel,
    /// The table rows that the comparison can see.
    pub table: Rel,
    /// Pairs of input and table key columns, of compatible types. NULL matches NULL.
    pub keys: Vec<(Column, Column)>,
    /// A pair that is equal in all of these (NULL equals NULL) is left out. With `None`, every pair is kept.
    pub differing: Option<Vec<(Column, Column)>>,
    /// Of several table rows with one key, the one with the largest value here is paired. NULL is smallest.
    pub latest_by: Option<Column>,
    /// `table` has only current versions, so a key seldom has several rows. It affects speed only.
    pub is_current_only: bool,
    pub unmatched: Unmatched,
    /// Booleans that are true where the row has that side, and NULL (as are that side's columns) where not.
    pub in_input: Column,
    pub in_table: Column,
    pub guards: CompareGuards,
    pub method: Method,
    /// For [`Method::RowByRow`], set by `emit`: the query for one key's rows, with the key as parameters.
    pub lookup: Option<Fetch>,
}

/// Which table rows are kept when no input row has their key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unmatched {
    None,
    All,
    Latest,
}

/// The checks that fail the run, each with its message. `None` if the case is allowed or impossible.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CompareGuards {
    /// Two input rows have one key. The message reads only the input's key columns.
    pub repeated_key: Option<Expr>,
    /// Two table rows have the key of an input row. The message reads only the table's key columns.
    pub ambiguous: Option<Expr>,
    /// The input is empty, and an unmatched table row is kept.
    pub empty_input: Option<String>,
    /// The limit on unmatched table rows kept. A percentage is relative to the visible rows.
    pub max_unmatched: Option<(Limit, String)>,
}

/// A count of rows, or a share of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Rows(u64),
    PartsPerMillion(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Not chosen yet.
    Auto,
    Sql,
    RowByRow,
    Cached,
    /// Both sides have a sort by the keys on top: ascending, NULL last.
    Sorted,
}

impl Method {
    /// As a flow names it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Sql => "sql",
            Self::RowByRow => "row_by_row",
            Self::Cached => "cached",
            Self::Sorted => "sorted",
        }
    }
}
