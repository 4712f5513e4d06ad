//! Working files that the next command removes if theirs is killed.
//!
//! Such a file has a recognizable name from the start, and is locked while its command runs. Any command may remove an
//! unlocked one, even just before its creator locks it: the creator then makes another.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use same_file::Handle;
use tempfile::{Builder, NamedTempFile};

const PARTS: Naming = Naming { prefix: ".", suffix: ".downdraft-part" };

/// Who may read a new file.
#[derive(Clone, Copy)]
pub enum Readers {
    Owner,
    AsOfAnyNewFile,
}

/// A hidden file that is to get its real name once it is ready. Removes those that dead commands left in the folder.
pub fn create_part(folder: &Path, readers: Readers) -> io::Result<NamedTempFile> {
    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    fs::create_dir_all(folder)?;
    for (path, _lock) in PARTS.abandoned_in(folder) {
        // Another user's file may be out of reach, and is no reason to fail.
        let _ = fs::remove_file(path);
    }
    PARTS.create_in(folder, readers)
}

/// The prefix and suffix around the random part of a working file's name.
pub(crate) struct Naming {
    pub prefix: &'static str,
    pub suffix: &'static str,
}

impl Naming {
    pub fn create_in(&self, folder: &Path, readers: Readers) -> io::Result<NamedTempFile> {
        let mut builder = Builder::new();
        builder.prefix(self.prefix).suffix(self.suffix);
        loop {
            let file = match readers {
                Readers::Owner => builder.tempfile_in(folder)?,
                Readers::AsOfAnyNewFile => builder.make_in(folder, |path| File::create_new(path))?,
            };
            // Where the file system has no locks, no other command can take one and remove the file either.
            let _ = file.as_file().lock();
            if file.path().try_exists()? {
                return Ok(file);
            }
        }
    }

    /// The abandoned files with their locks, which must be held until the files are removed.
    pub fn abandoned_in(&self, folder: &Path) -> impl Iterator<Item = (PathBuf, File)> {
        let is_ours = |name: &str| name.starts_with(self.prefix) && name.ends_with(self.suffix);
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let paths = entries.filter(move |entry| entry.file_name().to_str().is_some_and(is_ours));
        paths.filter_map(|entry| Some((entry.path(), lock_if_abandoned(&entry.path())?)))
    }
}

/// The open and locked file, if no command holds it.
pub(crate) fn lock_if_abandoned(path: &Path) -> Option<File> {
    let file = path.is_file().then(|| File::open(path))?.ok()?;
    file.try_lock().ok()?;
    // Another command may have been faster, and have put a file of its own there.
    let is_still_there = Handle::from_file(file.try_clone().ok()?).ok()? == Handle::from_path(path).ok()?;
    is_still_there.then_some(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_parts_of_dead_commands_are_removed() {
        let folder = tempfile::tempdir().unwrap();
        let live = create_part(folder.path(), Readers::Owner).unwrap();
        let [dead, foreign] = [".dead.downdraft-part", "notes.downdraft-part"].map(|name| folder.path().join(name));
        [&dead, &foreign].into_iter().for_each(|path| fs::write(path, "").unwrap());
        drop(create_part(folder.path(), Readers::Owner).unwrap());
        assert_eq!([live.path().exists(), dead.exists(), foreign.exists()], [true, false, true]);
    }

    #[test]
    fn commands_that_start_together_keep_their_parts() {
        let folder = tempfile::tempdir().unwrap();
        let publish = |name| create_part(folder.path(), Readers::Owner).unwrap().persist(folder.path().join(name));
        std::thread::scope(|scope| {
            for name in ["a", "b", "c", "d"] {
                scope.spawn(move || (0..500).for_each(|_| drop(publish(name).unwrap())));
            }
        });
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 4);
    }
}
