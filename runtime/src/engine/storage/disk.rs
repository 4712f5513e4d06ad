//! A run's spill folders and transfer files, which a later run removes if this one is killed.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::{Error, Result};
use crate::working_file::{Naming, Readers, create_part, lock_if_abandoned};

/// The header of each working file, since a transfer's file name does not show that Downdraft created it.
const MARK: &[u8; 24] = b"downdraft working file\n\0";

/// The lock file beside each spill folder. It is created first and removed last, so no folder lacks one.
const OWNERS: Naming = Naming { prefix: "downdraft-spill-", suffix: ".downdraft-owner" };

/// A folder that is removed on drop.
pub struct RunFolder {
    path: PathBuf,
    owner: PathBuf,
    _lock: File,
}

impl RunFolder {
    /// Also reclaims the folders that dead runs left in `parent`.
    pub fn create(parent: &Path) -> Result<Self> {
        let create = || -> io::Result<Self> {
            fs::create_dir_all(parent)?;
            OWNERS.abandoned_in(parent).for_each(|(owner, lock)| drop(Self::of(owner, lock)));
            let owner = OWNERS.create_in(parent, Readers::Owner)?;
            fs::create_dir(owner.path().with_extension(""))?;
            let (lock, owner) = owner.keep()?;
            Ok(Self::of(owner, lock))
        };
        create().map_err(|cause| cannot_write(parent, &cause))
    }

    fn of(owner: PathBuf, lock: File) -> Self {
        Self { path: owner.with_extension(""), owner, _lock: lock }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A folder that cannot be removed, such as another user's, keeps its lock file and causes no error.
    pub fn remove(&self) {
        if fs::remove_dir_all(&self.path).is_ok() || !self.path.exists() {
            let _ = fs::remove_file(&self.owner);
        }
    }
}

impl Drop for RunFolder {
    fn drop(&mut self) {
        self.remove();
    }
}

/// A file that is removed on drop.
pub struct RunFile {
    file: File,
    path: PathBuf,
}

impl RunFile {
    pub fn inside(folder: &RunFolder) -> Result<Self> {
        let kept = NamedTempFile::new_in(folder.path()).and_then(marked).and_then(|file| Ok(file.keep()?));
        kept.map(|(file, path)| Self { file, path }).map_err(|cause| cannot_write(folder.path(), &cause))
    }

    /// Replaces an existing file only if a dead run left it.
    pub fn named(path: &Path) -> Result<Self> {
        let failure = |cause| cannot_write(path, &cause);
        let part = create_part(path.parent().unwrap_or(Path::new("")), Readers::Owner).map_err(failure)?;
        if let Some(_lock) = is_marked(path).then(|| lock_if_abandoned(path)).flatten() {
            fs::remove_file(path).map_err(failure)?;
        }
        match marked(part).map_err(failure)?.persist_noclobber(path) {
            Ok(file) => Ok(Self { file, path: path.to_owned() }),
            Err(refusal) if refusal.error.kind() == io::ErrorKind::AlreadyExists => Err(Error::File(format!(
                "{} already exists, and a transfer never overwrites a file; remove it or name another",
                path.display()
            ))),
            Err(refusal) => Err(failure(refusal.error)),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn writer(&self) -> io::Result<File> {
        self.file.try_clone()
    }

    /// Reads what was written, from its start.
    pub fn reader(&self) -> io::Result<File> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(MARK.len() as u64))?;
        Ok(file)
    }
}

impl Drop for RunFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

fn marked(mut file: NamedTempFile) -> io::Result<NamedTempFile> {
    file.write_all(MARK)?;
    Ok(file)
}

fn is_marked(path: &Path) -> bool {
    let mut start = [0; MARK.len()];
    path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *MARK
}

pub fn cannot_write(path: &Path, cause: &dyn std::fmt::Display) -> Error {
    Error::File(format!(
        "cannot keep working files at {}: {cause}; choose another folder, such as with --spill-dir",
        path.display()
    ))
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    #[test]
    fn reclaims_only_what_a_dead_run_left() {
        let parent = TempDir::new().unwrap();
        let live = RunFolder::create(parent.path()).unwrap();
        let [dead, foreign] = ["dead", "foreign"].map(|name| parent.path().join(format!("downdraft-spill-{name}")));
        [&dead, &foreign].into_iter().for_each(|folder| fs::create_dir_all(folder.join("rows")).unwrap());
        fs::write(dead.with_extension("downdraft-owner"), "").unwrap();
        drop(RunFolder::create(parent.path()).unwrap());
        assert_eq!([live.path().exists(), dead.exists(), foreign.exists()], [true, false, true]);
        drop(live);
        assert_eq!(fs::read_dir(parent.path()).unwrap().count(), 1);
    }

    #[test]
    fn a_named_file_replaces_only_a_dead_runs() {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("rows");
        fs::write(&path, "precious").unwrap();
        assert!(RunFile::named(&path).is_err());
        assert_eq!(fs::read_to_string(&path).unwrap(), "precious");

        fs::write(&path, MARK).unwrap();
        let live = RunFile::named(&path).unwrap();
        assert!(RunFile::named(&path).is_err());
        drop(live);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    }
}
