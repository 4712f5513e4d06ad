//! What the optimizer tells the user, worded in this one place.

use std::fmt;

use super::Names;
use crate::ir::{Method, Reason};
use crate::route::Hindrance;

/// Something that a user may want to act on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    NoIndex { table: String, columns: Vec<String> },
    RankCachesLarger { driving: u64, cached: u64 },
    RanksUnused,
    AllowTransfer { datastore: String, work: &'static str },
    PastCluster(Hindrance),
}

impl Notice {
    /// A warning is shown by `run` too. The other notices are advice.
    pub fn is_warning(&self) -> bool {
        matches!(self, Self::NoIndex { .. } | Self::RankCachesLarger { .. })
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoIndex { table, columns } => {
                write!(
                    f,
                    "no index on {table}({}), so finding rows by their key reads the whole table",
                    columns.join(", ")
                )
            }
            Self::RankCachesLarger { driving, cached } => write!(
                f,
                "the join ranks make the engine cache about {cached} rows and stream about {driving}; \
                 give the larger input the higher rank, or remove the ranks"
            ),
            Self::PastCluster(why) => write!(f, "its rows go through the engine and not through Trino: {why}"),
            Self::RanksUnused => f.write_str("the join is pushed down, so its join ranks have no effect"),
            Self::AllowTransfer { datastore, work } => {
                write!(f, "allow auto_transfer on {datastore} to push this {work}")
            }
        }
    }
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

impl Reason {
    pub(super) fn wording(&self, names: &Names) -> String {
        match self {
            Self::PushdownOff => "push-down is off".into(),
            Self::ReadsFile => "it reads a file".into(),
            Self::Unsupported(database, why) => {
                format!("{} cannot run it with the same meaning: {why}", names.of(*database))
            }
            Self::Method(method) => format!("the flow asks for the method {}, which runs in the engine", method.name()),
            Self::Ranks => "unequal join ranks keep a join across databases in the engine".into(),
            Self::Apart => "its inputs are in different places, and auto_transfer lets no database take them in".into(),
            Self::Cheaper => "the engine costs less here than moving the inputs into one database".into(),
            Self::RowsAreHere => "its input is in the engine already".into(),
        }
    }
}
