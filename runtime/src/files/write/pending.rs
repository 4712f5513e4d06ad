use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::{Error, Result};
use crate::files::storage::Upload;
use crate::working_file::{Readers, create_part};

/// A file target's new content, which nobody sees yet. Dropping it removes that content.
pub struct PendingFile {
    /// As the flow names it.
    pub(super) name: String,
    pub(super) sink: Sink,
    pub(super) rows: u64,
}

pub(super) enum Sink {
    File {
        /// Hidden beside the destination, and locked for as long as its run lives.
        part: NamedTempFile,
        destination: PathBuf,
    },
    Object(Upload),
}

impl PendingFile {
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// Puts the file in the target's place, in one step. Blocks meanwhile.
    pub fn publish(self) -> Result<()> {
        let published = match self.sink {
            Sink::File { part, destination } => part.persist(destination).map(drop).map_err(|failure| failure.error),
            Sink::Object(upload) => upload.complete(),
        };
        published.map_err(|error| Error::File(format!("{}: cannot put the file in place: {error}", self.name)))
    }
}

impl Sink {
    pub fn beside(path: &Path) -> io::Result<Self> {
        let named = std::path::absolute(path)?;
        // Follow a symlink, so that its target is replaced and the link stays.
        let destination = named.canonicalize().unwrap_or(named);
        let existing = fs::metadata(&destination).ok();
        let folder = destination.parent().filter(|_| existing.as_ref().is_none_or(fs::Metadata::is_file));
        let folder = folder.ok_or_else(|| io::Error::other("something that is not a file has this name"))?;
        let part = create_part(folder, Readers::AsOfAnyNewFile)?;
        if let Some(existing) = existing {
            part.as_file().set_permissions(existing.permissions())?;
        }
        Ok(Self::File { part, destination })
    }

    pub fn writer(&mut self) -> &mut (dyn Write + Send) {
        match self {
            Self::File { part, .. } => part.as_file_mut(),
            Self::Object(upload) => upload,
        }
    }

    /// A full disk or a lost connection must show before the run commits.
    pub fn finish(&mut self) -> io::Result<()> {
        match self {
            Self::File { part, .. } => part.as_file().sync_all(),
            Self::Object(upload) => upload.finish(),
        }
    }
}
