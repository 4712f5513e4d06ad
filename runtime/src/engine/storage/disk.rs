//! A run's files. Each is marked as ours and locked while its run lives, so a later run can tell what a killed one left.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use tempfile::{Builder, NamedTempFile, TempDir};

use crate::error::{Error, Result};

const MARK: &[u8; 24] = b"downdraft working file\n\0";
const FOLDER_PREFIX: &str = "downdraft-spill-";
const OWNER: &str = "owner";

/// A folder that is removed with this value.
pub struct RunFolder {
    _owner: RunFile,
    folder: TempDir,
}

impl RunFolder {
    /// Also reclaims the folders that dead runs left in `parent`.
    pub fn create(parent: &Path) -> Result<Self> {
        let failure = |cause| cannot_write(parent, &cause);
        fs::create_dir_all(parent).map_err(failure)?;
        for entry in fs::read_dir(parent).map_err(failure)?.flatten() {
            if entry.file_name().to_string_lossy().starts_with(FOLDER_PREFIX)
                && let Some(_lock) = abandoned(&entry.path().join(OWNER))
            {
                // Another user's folder may be out of reach, and is no reason to fail.
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        let folder = Builder::new().prefix(FOLDER_PREFIX).tempdir_in(parent).map_err(failure)?;
        Ok(Self { _owner: RunFile::named(&folder.path().join(OWNER))?, folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn remove(&self) {
        let _ = fs::remove_dir_all(self.path());
    }
}

/// A file that is removed with this value.
pub struct RunFile {
    file: File,
    path: PathBuf,
}

impl RunFile {
    pub fn inside(folder: &RunFolder) -> Result<Self> {
        let kept = marked(folder.path()).and_then(|file| Ok(file.keep()?));
        kept.map(|(file, path)| Self { file, path }).map_err(|cause| cannot_write(folder.path(), &cause))
    }

    /// Takes the place of a file only if a dead run left that.
    pub fn named(path: &Path) -> Result<Self> {
        let directory = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let failure = |cause| cannot_write(path, &cause);
        fs::create_dir_all(directory).map_err(failure)?;
        if let Some(_lock) = abandoned(path) {
            fs::remove_file(path).map_err(failure)?;
        }
        match marked(directory).map_err(failure)?.persist_noclobber(path) {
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

fn marked(directory: &Path) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(directory)?;
    file.as_file().lock_shared()?;
    file.write_all(MARK)?;
    Ok(file)
}

/// The lock on a file of ours whose run has ended.
fn abandoned(path: &Path) -> Option<File> {
    let mut file = path.is_file().then(|| File::open(path))?.ok()?;
    let mut start = [0; MARK.len()];
    file.read_exact(&mut start).ok()?;
    (start == *MARK && file.try_lock().is_ok()).then_some(file)
}

pub fn cannot_write(path: &Path, cause: &dyn std::fmt::Display) -> Error {
    Error::File(format!(
        "cannot keep working files at {}: {cause}; choose another folder, such as with --spill-dir",
        path.display()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reclaims_only_what_a_dead_run_left() {
        let parent = TempDir::new().unwrap();
        let live = RunFolder::create(parent.path()).unwrap();
        let [dead, foreign] = ["dead", "foreign"].map(|name| parent.path().join(format!("{FOLDER_PREFIX}{name}")));
        for (folder, content) in [(&dead, &MARK[..]), (&foreign, b"somebody else's long notes")] {
            fs::create_dir(folder).unwrap();
            fs::write(folder.join(OWNER), content).unwrap();
        }
        drop(RunFolder::create(parent.path()).unwrap());
        assert_eq!([live.path().exists(), dead.exists(), foreign.exists()], [true, false, true]);
        assert_eq!(fs::read_dir(parent.path()).unwrap().count(), 2);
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
