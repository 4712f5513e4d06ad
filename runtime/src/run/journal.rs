//! What a run tells its record around each commit, so that a later run knows what it has loaded.

use super::Counts;

/// Targets that change together.
#[derive(Clone, Debug)]
pub struct Commit {
    /// `None` for the files.
    pub datastore: Option<String>,
    /// What [`super::Session::verdict`] takes, if the database can give one.
    pub transaction: Option<String>,
    pub targets: Vec<(String, Counts)>,
    /// No target is left after these.
    pub is_last: bool,
}

pub trait Journal: Send + Sync {
    /// Comes before the commit, which is made only if this succeeds. The error is a message for users.
    fn committing(&self, commit: Commit) -> Result<(), String>;

    /// Comes after it, unless nothing can tell whether it took effect.
    fn settled(&self, is_committed: bool);

    fn run_id(&self) -> &str;

    /// Whether another run is known to be over.
    fn has_ended(&self, run_id: &str) -> bool;
}
