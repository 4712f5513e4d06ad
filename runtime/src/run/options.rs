//! A run's options, progress events and outcome.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use downdraft_compiler::catalog::FileSpec;
use downdraft_compiler::ir::{Shown, StepId};
use downdraft_dialects::{Type, Value};
pub use tokio_util::sync::CancellationToken;

use super::Journal;

#[derive(Clone, Default)]
pub struct RunOptions {
    /// In bytes.
    pub memory_limit: Option<u64>,
    /// Defaults to the system's folder for temporary files.
    pub spill_dir: Option<PathBuf>,
    /// How long to wait for another run or transaction. `None` waits without end.
    pub lock_timeout: Option<Duration>,
    /// Cancelling it stops the statements on the servers, rolls back and cleans up.
    pub cancellation: CancellationToken,
    pub progress: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
    pub journal: Option<Arc<dyn Journal>>,
}

impl RunOptions {
    /// Leaves each of several runs at a time its part of the memory limit, or of the default one.
    pub fn share_memory(&mut self, runs: usize) {
        self.memory_limit = Some(self.memory_limit.unwrap_or(crate::engine::DEFAULT_MEMORY_LIMIT) / runs as u64);
    }

    pub(super) fn report(&self, progress: Progress) {
        if let Some(report) = &self.progress {
            report(progress);
        }
    }
}

/// Each `task` is a position in the plan's tasks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    Started {
        task: usize,
    },
    /// The rows that the task has delivered so far. Sent for each batch.
    Moved {
        task: usize,
        rows: u64,
    },
    /// A whole sentence that says what the run is waiting for.
    Waiting(String),
    /// A whole sentence on something else that the user should know before the run ends.
    Notice(String),
}

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// One for each of the plan's targets.
    pub targets: Vec<Counts>,
    /// Rows that came into the engine, from databases and files.
    pub rows_read: u64,
    /// The rows that each file source rejected. The source is the very `Arc` that the plan has.
    pub rejected: Vec<(Arc<FileSpec>, u64)>,
    /// The rows that steps rejected, where one query counts those of several.
    pub counted: Vec<(StepId, u64)>,
    /// One for each of the plan's tasks.
    pub tasks: Vec<TaskOutcome>,
    /// What `preview` and `diff` show, in the plan's order.
    pub shown: Vec<ShownRows>,
    /// The messages of guards that only warn, and what went wrong in cleaning up.
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub inserted: u64,
    pub updated: u64,
    pub deleted: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct TaskOutcome {
    /// The rows that it moved or affected.
    pub rows: u64,
    pub time: Duration,
}

/// Each row has the operation code, a value for each name, and then the before-image of each.
#[derive(Clone, Debug)]
pub struct ShownRows {
    pub shown: Shown,
    /// One for each value of a row.
    pub types: Vec<Type>,
    pub rows: Vec<Vec<Value>>,
}

#[cfg(test)]
mod tests {
    use super::RunOptions;

    #[test]
    fn runs_share_the_default_memory_limit_as_they_do_a_given_one() {
        for (limit, share) in [(None, 1 << 30), (Some(400), 100)] {
            let mut options = RunOptions { memory_limit: limit, ..RunOptions::default() };
            options.share_memory(4);
            assert_eq!(options.memory_limit, Some(share));
        }
    }
}
