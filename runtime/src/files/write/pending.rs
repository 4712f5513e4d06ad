use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use downdraft_compiler::catalog::FileTarget;
use tempfile::NamedTempFile;

use crate::error::{Error, Result};
use crate::working_file::{Readers, create_part};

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
        // Follow a symlink, so that its target is replaced and the link stays.
        let destination = named.canonicalize().unwrap_or(named);
        let existing = fs::metadata(&destination).ok();
        let folder = destination.parent().filter(|_| existing.as_ref().is_none_or(fs::Metadata::is_file));
        let folder = folder.ok_or_else(|| io::Error::other("something that is not a file has this name"))?;
        let part = create_part(folder, Readers::AsOfAnyNewFile)?;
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
