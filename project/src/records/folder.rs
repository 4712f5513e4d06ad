//! Saves records, and reads them back with what their journals add.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use downdraft_runtime::working_file::Readers;
use itertools::Itertools;

use super::{CommitRecord, Entry, FlowRecord, RunOutcome, RunRecord, Status, VERSION};
use crate::failure::{Failure, Result};
use crate::write::{write_file, write_file_by_way_of};

const JOURNAL: &str = "journal";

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
        write_file_by_way_of(&self.folder.with_file_name(""), &self.path(&record.id), &(text + "\n"), Readers::Owner)
    }

    /// Each is read only when it is asked for.
    pub fn newest_first(&self) -> impl Iterator<Item = Result<RunRecord>> {
        self.paths_newest_first().map(|path| read(&path))
    }

    /// The run with exactly this id, unless its record was deleted.
    pub fn find(&self, id: &str) -> Result<Option<RunRecord>> {
        let path = self.path(id);
        path.is_file().then(|| read(&path)).transpose()
    }

    pub(crate) fn path(&self, id: &str) -> PathBuf {
        self.folder.join(format!("{id}.json"))
    }

    pub(crate) fn journal_path(&self, id: &str) -> PathBuf {
        self.path(id).with_extension(JOURNAL)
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
    // A run removes its journal only after it has written its final record.
    let journal = fs::read(path.with_extension(JOURNAL)).ok();
    let text = fs::read_to_string(path).map_err(|error| unreadable(&error))?;
    if text.is_empty() {
        return Err(unreadable(&"its run could not write it, so nothing tells which flows have committed"));
    }
    let json: serde_json::Value = serde_json::from_str(&text).map_err(|error| unreadable(&error))?;
    if json["version"].as_u64() > Some(VERSION.into()) {
        return Err(unreadable(&"it was written by a newer Downdraft"));
    }
    let mut record: RunRecord = serde_json::from_value(json).map_err(|error| unreadable(&error))?;
    if record.version == 1 {
        record.flows.iter_mut().for_each(|flow| infer_commits(flow, is_alive));
    }
    if record.outcome == RunOutcome::Running {
        replay(journal.as_deref().unwrap_or_default(), &mut record);
        if !is_alive {
            mark_killed(&mut record, journal.is_some());
        }
    }
    Ok(record)
}

/// A line that a full disk or a kill has cut short is passed over.
fn replay(journal: &[u8], record: &mut RunRecord) {
    for entry in journal.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice::<Entry>(line).ok()) {
        if let Some(flow) = record.flows.get_mut(entry.position) {
            (*flow, record.seconds) = (entry.flow, entry.seconds);
        }
    }
}

fn mark_killed(record: &mut RunRecord, has_journal: bool) {
    record.outcome = RunOutcome::Killed;
    let has_lost_journal = record.version > 1 && !has_journal;
    for flow in &mut record.flows {
        flow.status = match flow.status {
            Status::Waiting if has_lost_journal => {
                flow.in_doubt = Some(CommitRecord { is_last: true, ..CommitRecord::default() });
                Status::Killed
            }
            Status::Running => Status::Killed,
            Status::Waiting => Status::NeverRun,
            ended => ended,
        };
    }
}

/// Version 1 noted no commits, except in the last line of an error.
fn infer_commits(flow: &mut FlowRecord, is_alive: bool) {
    let remark = flow.error.as_deref().and_then(|error| error.lines().last()).unwrap_or_default();
    if (flow.status == Status::Running && !is_alive) || remark.contains(" are either all committed or not at all") {
        flow.in_doubt = Some(CommitRecord { is_last: true, ..CommitRecord::default() });
    } else if let Some((names, _)) =
        remark.strip_prefix("committed: ").and_then(|rest| rest.split_once("; not committed"))
    {
        flow.committed_before = names.split(", ").map(str::to_owned).collect();
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
