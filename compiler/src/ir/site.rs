use downdraft_dialects::Unsupported;

use super::Method;
use crate::catalog::DatabaseId;

/// Where a node runs. Rows move wherever a node and its input differ in this.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Site {
    #[default]
    Unplaced,
    Database(DatabaseId),
    Engine(Reason),
}

/// Why a node runs in the engine.
#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    PushdownOff,
    ReadsFile,
    /// The database that has its inputs does not support it with the same semantics.
    Unsupported(DatabaseId, Unsupported),
    /// The flow asks for this comparison method.
    Method(Method),
    /// A join across databases whose inputs have unequal ranks.
    Ranks,
    /// Its inputs are at different sites, and no database may receive them.
    Apart,
    /// It is past the point where a statement had to be cut, in a database that may not be given work tables.
    TooLarge(DatabaseId),
    /// A database could do it, but at a higher cost.
    Cheaper,
    /// Its rows are in the engine already, or are wanted there.
    RowsAreHere,
}

impl Site {
    pub fn database(&self) -> Option<DatabaseId> {
        if let Self::Database(database) = self { Some(*database) } else { None }
    }
}
