use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use downdraft_compiler::catalog::FileTarget;
use tempfile::NamedTempFile;

use crate::error::{Error, Result};

const SUFFIX: &str = ".downdraft-part";

/// A file target's new content, in a hidden file beside it. Dropping it removes that file.
#[derive(Debug)]
pub struct PendingFile {
    /// Locked for as long as its run lives.
    part: NamedTempFile,
    destination: PathBuf,
    rows: u64,
}

impl PendingFile {
    pub(super) fn create(target: &FileTarget) -> io::Result<Self> {
        let named = std::path::absolute(target.folder.join(&target.path))?;
        // A link keeps pointing at the file, which is replaced.
        let destination = named.canonicalize().unwrap_or(named);
        let existing = fs::metadata(&destination).ok();
        let folder = destination.parent().filter(|_| existing.as_ref().is_none_or(fs::Metadata::is_file));
        let folder = folder.ok_or_else(|| io::Error::other("something that is not a file has this name"))?;
        fs::create_dir_all(folder)?;
        remove_abandoned(folder);
        // Unlike a temporary file, it gets the permissions of any new file.
        let part =
            tempfile::Builder::new().prefix(".").suffix(SUFFIX).make_in(folder, |path| File::create_new(path))?;
        // Where the file system has no locks, no other run can take one and remove the file either.
        let _ = part.as_file().lock();
        if let Some(existing) = existing {
            part.as_file().set_permissions(existing.permissions())?;
        }
        Ok(Self { part, destination, rows: 0 })
    }

    pub(super) fn file(&self) -> io::Result<File> {
        self.part.as_file().try_clone()
    }

    pub(super) fn count(&mut self, rows: usize) {
        self.rows += rows as u64;
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// Puts the file in the target's place, in one step.
    pub fn publish(self) -> Result<()> {
        let Err(failure) = self.part.persist(&self.destination) else { return Ok(()) };
        Err(Error::File(format!("{}: cannot put the file in place: {}", self.destination.display(), failure.error)))
    }
}

/// Removes what killed runs left. A new, empty file may belong to a run that is about to lock it.
fn remove_abandoned(folder: &Path) {
    let is_abandoned = |path: &Path| -> Option<bool> {
        let file = File::open(path).ok()?;
        let metadata = file.metadata().ok()?;
        let is_settled = metadata.len() > 0 || metadata.modified().ok()?.elapsed().ok()? > Duration::from_secs(60);
        Some(is_settled && file.try_lock().is_ok())
    };
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().ends_with(SUFFIX) && is_abandoned(&entry.path()) == Some(true) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
