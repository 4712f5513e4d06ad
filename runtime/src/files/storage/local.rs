//! Files and pipes of this machine.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use downdraft_compiler::catalog::{FileSpec, Location};
use glob::Pattern;

use super::{MATCHING, is_a_folder, is_excel_lock, locked};

/// The paths that a source matches, relative to the flow's folder.
pub fn matches(spec: &FileSpec) -> io::Result<Vec<String>> {
    let literal = spec.folder.join(&spec.path);
    if literal.is_dir() {
        return Err(is_a_folder(&spec.path));
    }
    // A dead link, or a folder that may not be entered, is no missing file: its rows would count as deleted.
    match literal.symlink_metadata() {
        Ok(_) => return Ok(vec![spec.path.clone()]),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Err(error),
        Err(_) => {}
    }
    let folder = std::path::absolute(spec.folder.join("."))?;
    let pattern = Path::new(&Pattern::escape(&folder.to_string_lossy())).join(&spec.path);
    let entries = glob::glob_with(&pattern.to_string_lossy(), MATCHING).map_err(|error| io::Error::other(error.msg))?;
    let mut paths = Vec::new();
    for entry in entries {
        let path = entry.map_err(io::Error::other)?;
        if !path.is_dir() && !path.file_name().is_some_and(|name| is_excel_lock(&name.to_string_lossy())) {
            paths.push(path.strip_prefix(&folder).unwrap_or(&path).to_string_lossy().into_owned());
        }
    }
    Ok(paths)
}

/// The folder that a relative path was looked for in.
pub fn searched_folder(spec: &FileSpec) -> Option<PathBuf> {
    let is_relative = Location::of(&spec.folder, &spec.path).is_local() && Path::new(&spec.path).is_relative();
    std::path::absolute(spec.folder.join(".")).ok().filter(|_| is_relative)
}

type Spooled = Result<Arc<Mutex<File>>, String>;

/// A pipe gives its bytes once, and a source is read several times. So each is copied to a temporary file.
#[derive(Default)]
pub struct Pipes(Mutex<HashMap<PathBuf, Arc<OnceLock<Spooled>>>>);

impl Pipes {
    pub fn copy_of(&self, pipe: &Path, scratch: &Path) -> io::Result<Arc<Mutex<File>>> {
        let name = fs::canonicalize(pipe).unwrap_or_else(|_| pipe.to_owned());
        // The map is not locked meanwhile, since one program may fill several pipes in any order.
        let copy = locked(&self.0).entry(name).or_default().clone();
        let spool = || -> io::Result<_> {
            let mut file = tempfile::tempfile_in(scratch)?;
            io::copy(&mut File::open(pipe)?, &mut file)?;
            Ok(Arc::new(Mutex::new(file)))
        };
        let explained = |error| format!("the pipe cannot be copied to {}: {error}", scratch.display());
        copy.get_or_init(|| spool().map_err(explained)).clone().map_err(io::Error::other)
    }
}
