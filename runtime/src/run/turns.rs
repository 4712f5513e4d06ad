//! Makes the runs that write one file take turns.
//!
//! A run holds a lock on a hidden file beside each target, from before it reads anything until it has published. It
//! takes these locks before those of its tables, and in one order.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use downdraft_compiler::catalog::Location;
use itertools::Itertools;
use same_file::Handle;

use super::{Progress, RunOptions};
use crate::error::{Error, Result};

const PAUSE: Duration = Duration::from_millis(25);

/// A shorter wait is not reported.
const UNCONTENDED: Duration = Duration::from_secs(1);

/// Leaves room for the rest of a lock's name. Targets whose names end alike for so long share a lock.
const LONGEST_NAME: usize = 200;

/// Dropping it lets the next run go on.
pub struct Turn {
    path: PathBuf,
    _lock: File,
}

/// `targets` have their links resolved. Each comes with its name in the flow.
pub async fn take_turns(targets: &[(Location, &str)], options: &RunOptions) -> Result<Vec<Turn>> {
    let locks = targets.iter().filter_map(|(target, name)| Some((lock_path(target)?, *name)));
    let mut turns = Vec::new();
    // Some file systems take names in either case for one, and a run must not wait for itself.
    for (path, name) in locks.sorted().unique_by(|(path, _)| path.to_string_lossy().to_lowercase()) {
        let waiting = options.cancellation.run_until_cancelled(wait_for(&path, name, options));
        turns.push(waiting.await.ok_or(Error::Interrupted)??);
    }
    Ok(turns)
}

/// `None` for what cannot be written anyway.
fn lock_path(target: &Location) -> Option<PathBuf> {
    let (folder, name) = match target {
        Location::Local(path) if path.exists() && !path.is_file() => return None,
        Location::Local(path) => (path.parent()?.to_owned(), path.file_name()?.to_string_lossy().into_owned()),
        // S3 has no locks. This one serves the runs of one machine.
        Location::S3 { bucket, key } => {
            (std::env::temp_dir(), format!("{bucket}/{key}").replace(['/', '\\', ':'], "_"))
        }
    };
    let name = &name[name.ceil_char_boundary(name.len().saturating_sub(LONGEST_NAME))..];
    Some(folder.join(format!(".{name}.downdraft-lock")))
}

async fn wait_for(path: &Path, name: &str, options: &RunOptions) -> Result<Turn> {
    let (start, mut is_reported) = (Instant::now(), false);
    loop {
        let turn =
            Turn::try_take(path).map_err(|error| Error::File(format!("{name}: cannot write the file: {error}")))?;
        if let Some(turn) = turn {
            return Ok(turn);
        }
        if options.lock_timeout.is_some_and(|limit| start.elapsed() >= limit) {
            let message =
                format!("timed out waiting for the lock on {name}, which another run holds; see --lock-timeout");
            return Err(Error::File(message));
        }
        if !is_reported && start.elapsed() >= UNCONTENDED {
            options.report(Progress::Waiting(format!("waiting for the lock on {name}, which another run holds")));
            is_reported = true;
        }
        tokio::time::sleep(PAUSE).await;
    }
}

impl Turn {
    fn try_take(path: &Path) -> io::Result<Option<Self>> {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let file = match File::create_new(path) {
            Ok(file) => file,
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            // NFS locks only what is open for writing, and another user's file may only be read.
            Err(_) => match File::options().write(true).open(path).or_else(|_| File::open(path)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
                opened => opened?,
            },
        };
        // Where the file system has no locks, the run goes on without one.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Ok(None);
        }
        // The run before may have removed the file just as it was opened.
        let is_still_there = Handle::from_path(path).ok() == Some(Handle::from_file(file.try_clone()?)?);
        Ok(is_still_there.then(|| Self { path: path.to_owned(), _lock: file }))
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        // A file that stays is unlocked, and serves the next run.
        let _ = fs::remove_file(&self.path);
    }
}
