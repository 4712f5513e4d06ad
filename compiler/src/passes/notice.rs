//! What the optimizer tells the user, worded in this one place.

use std::fmt;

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
