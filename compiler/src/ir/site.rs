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
}

impl Site {
    pub fn database(&self) -> Option<DatabaseId> {
        if let Self::Database(database) = self { Some(*database) } else { None }
    }
}
