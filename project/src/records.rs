//! The record that each run leaves in `.downdraft/runs/`. Later releases must still read what this writes.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use chrono::{DateTime, FixedOffset, Utc};
use downdraft_runtime::working_file::Readers;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::failure::{Failure, Result};
use crate::write::{write_file, write_file_by_way_of};

pub const VERSION: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub struct RunRecord {
    pub version: u32,
    /// Sorts by the time at which the run began.
    pub id: String,
    pub outcome: RunOutcome,
    pub started: DateTime<Utc>,
    pub seconds: f64,
    /// The run's one clock reading.
    pub clock: DateTime<FixedOffset>,
    pub env: Option<String>,
    /// Relative to the project's folder.
    pub paths: Vec<PathBuf>,
    pub select: Vec<String>,
    /// `None` for a secret.
    pub parameters: BTreeMap<String, Option<String>>,
    /// The id of the run that this one resumes.
    pub resumes: Option<String>,
    pub flows: Vec<FlowRecord>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunOutcome {
    Running,
    Succeeded,
    Failed,
    Interrupted,
    /// Never stored: the record says `running`, and its process is gone.
    Killed,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct FlowRecord {
    pub flow: String,
    pub status: Status,
    pub seconds: f64,
    /// Rows that came into the engine.
    pub rows_read: u64,
    pub targets: Vec<TargetRecord>,
    /// Why it failed or was skipped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Waiting,
    Running,
    Succeeded,
    Failed,
    Skipped,
    /// It succeeded in the run that this one resumes.
    DoneBefore,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TargetRecord {
    /// The table's name, or the file's path.
    pub table: String,
    pub inserted: u64,
    pub updated: u64,
    pub deleted: u64,
}

impl Status {
    pub fn is_done(self) -> bool {
        matches!(self, Self::Succeeded | Self::DoneBefore)
    }
}

pub struct Records {
    folder: PathBuf,
}

/// A file lock that marks a run as alive while it is held.
pub struct Claim {
    path: PathBuf,
    _locked: File,
}

impl Records {
    pub fn of(project: &Path) -> Self {
        Self { folder: project.join(".downdraft").join("runs") }
    }

    pub fn new_id(started: DateTime<Utc>) -> String {
        format!("{}-{}", started.format("%Y%m%d-%H%M%S-%6f"), std::process::id())
    }

    /// Locks a run. `None` if another process holds the lock.
    pub fn claim(&self, id: &str) -> Result<Option<Claim>> {
        let path = self.folder.join(format!("{id}.lock"));
        if !self.folder.exists() {
            write_file(&self.folder.with_file_name(".gitignore"), "*\n")?;
        }
        #[cfg(unix)]
        self.make_private();
        let claim = || {
            fs::create_dir_all(&self.folder)?;
            let file = File::create(&path)?;
            match file.try_lock() {
                Ok(()) => Ok(Some(Claim { path: path.clone(), _locked: file })),
                Err(fs::TryLockError::WouldBlock) => Ok(None),
                Err(fs::TryLockError::Error(error)) => Err(error),
            }
        };
        claim().map_err(|error| Failure::cannot_write(&path, &error))
    }

    pub fn save(&self, record: &RunRecord) -> Result<()> {
        let text = serde_json::to_string_pretty(record).map_err(|error| Failure::failed(error.to_string()))?;
        let path = self.folder.join(format!("{}.json", record.id));
        write_file_by_way_of(&self.folder.with_file_name(""), &path, &(text + "\n"), Readers::Owner)
    }

    /// Each is read only when it is asked for.
    pub fn newest_first(&self) -> impl Iterator<Item = Result<RunRecord>> {
        self.paths_newest_first().map(|path| read(&path))
    }

    fn paths_newest_first(&self) -> impl Iterator<Item = PathBuf> {
        let paths = self.folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        paths.filter(|path| path.extension().is_some_and(|end| end == "json")).sorted().rev()
    }

    /// Restricts records to their owner, since errors may quote rows. Copied or older records may be readable by
    /// others.
    #[cfg(unix)]
    fn make_private(&self) {
        use std::os::unix::fs::PermissionsExt;
        let is_open = |path: &PathBuf| fs::metadata(path).is_ok_and(|own| own.permissions().mode() & 0o077 != 0);
        for path in self.paths_newest_first().take_while(is_open) {
            // This fails for another user's record, which is fine.
            let _ = fs::set_permissions(path, fs::Permissions::from_mode(0o600));
        }
    }
}

fn read(path: &Path) -> Result<RunRecord> {
    let unreadable =
        |cause: &dyn std::fmt::Display| Failure::failed(format!("cannot read {}: {cause}", path.display()));
    // Check the lock first: a run writes its final record before it releases the lock.
    let is_alive = File::open(path.with_extension("lock")).is_ok_and(|file| file.try_lock_shared().is_err());
    let text = fs::read_to_string(path).map_err(|error| unreadable(&error))?;
    let json: serde_json::Value = serde_json::from_str(&text).map_err(|error| unreadable(&error))?;
    if json["version"].as_u64() > Some(VERSION.into()) {
        return Err(unreadable(&"it was written by a newer Downdraft"));
    }
    let mut record: RunRecord = serde_json::from_value(json).map_err(|error| unreadable(&error))?;
    if record.outcome == RunOutcome::Running && !is_alive {
        record.outcome = RunOutcome::Killed;
    }
    Ok(record)
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
