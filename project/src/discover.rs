//! The project and the flow files that some paths name.

use std::path::{Component, Path, PathBuf};

use downdraft_compiler::flow;
use itertools::Itertools;

use crate::failure::{Failure, Result};
use crate::source::SourceFile;

pub const PROJECT_FILE: &str = "downdraft.yaml";

/// The nearest folder with a project file, at or above a file or folder. It is relative if `path` is.
pub fn find_project(path: &Path) -> Option<PathBuf> {
    let mut folder = tidy(if path.is_file() { path.parent()? } else { path });
    let depth = std::path::absolute(Path::new(".").join(&folder)).ok()?.components().count();
    for _ in 0..depth {
        if folder.join(PROJECT_FILE).is_file() {
            return Some(folder);
        }
        match folder.components().next_back() {
            Some(Component::Normal(_)) => _ = folder.pop(),
            _ => folder.push(".."),
        }
    }
    None
}

/// Without `./`, so that messages name files as people do.
pub fn tidy(path: &Path) -> PathBuf {
    path.components().filter(|part| *part != Component::CurDir).collect()
}

/// The folder of the one project that all paths are in, or the current folder if there are none. Without a project file
/// it is the first path's own folder.
pub fn project_folder(paths: &[PathBuf]) -> Result<PathBuf> {
    let here = [PathBuf::new()];
    let paths = if paths.is_empty() { &here } else { paths };
    if let Some(missing) = paths.iter().find(|path| !Path::new(".").join(path).exists()) {
        return Err(no_such_path(missing));
    }
    let folders = paths.iter().filter_map(|path| find_project(path));
    match &folders.unique_by(|folder| identity(folder)).collect_vec()[..] {
        [] => Ok(paths
            .first()
            .and_then(|path| if path.is_file() { path.parent() } else { Some(path) })
            .map(tidy)
            .unwrap_or_default()),
        [folder] => Ok(folder.clone()),
        [first, second, ..] => {
            let [first, second] = [first, second].map(|folder| folder.join(PROJECT_FILE));
            let message = format!("the flows are in two projects, {} and {}", first.display(), second.display());
            Err(Failure::usage_with_help(message, "give one command for each project"))
        }
    }
}

/// Finds the flow files: each named file, and each YAML file with `steps` in a named folder.
pub fn flow_files(paths: &[PathBuf]) -> Result<Vec<SourceFile>> {
    let mut files = Vec::new();
    for path in paths {
        if Path::new(".").join(path).is_dir() {
            let found = Failure::gather(yaml_files(path)?.iter().map(|path| SourceFile::read(path)))?;
            files.extend(found.into_iter().filter(|file| flow::is_flow(&file.text)));
        } else if path.ends_with(PROJECT_FILE) {
            let message = format!("{} is the project file, not a flow", path.display());
            return Err(Failure::usage_with_help(message, "name a flow's file, or a folder of flows"));
        } else {
            files.push(SourceFile::read(&tidy(path))?);
        }
    }
    Ok(files.into_iter().unique_by(|file| identity(&file.path)).collect())
}

/// All YAML files under a folder, sorted. Skips hidden files and nested projects.
pub fn yaml_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_wanted = |entry: &walkdir::DirEntry| {
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        entry.depth() == 0 || !(is_hidden || (entry.file_type().is_dir() && entry.path().join(PROJECT_FILE).exists()))
    };
    let mut files = Vec::new();
    for entry in
        walkdir::WalkDir::new(Path::new(".").join(folder)).sort_by_file_name().into_iter().filter_entry(is_wanted)
    {
        let path = entry.map_err(|error| Failure::usage(format!("cannot search for flows: {error}")))?.into_path();
        let is_yaml =
            path.extension().is_some_and(|end| end.eq_ignore_ascii_case("yaml") || end.eq_ignore_ascii_case("yml"));
        // A link to a missing file is kept, so that reading it fails.
        if is_yaml && (path.is_file() || !path.exists()) && !path.ends_with(PROJECT_FILE) {
            files.push(tidy(&path));
        }
    }
    Ok(files)
}

pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// Whether the name is the file's stem, or one that `for_each` could make of it.
pub fn may_make(path: &Path, flow: &str) -> bool {
    let (flow, stem) = (flow.to_lowercase(), stem(path).to_lowercase());
    flow.strip_prefix(&stem).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// A canonical path, for comparing paths.
pub fn identity(path: &Path) -> PathBuf {
    Path::new(".").join(path).canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn no_such_path(path: &Path) -> Failure {
    let message = format!("there is no file or folder {}", path.display());
    let folder = Path::new(".").join(path.parent().unwrap_or(path));
    let siblings =
        folder.read_dir().into_iter().flatten().flatten().map(|entry| tidy(&entry.path()).display().to_string());
    let siblings = siblings.sorted().collect_vec();
    let written = tidy(path).display().to_string();
    let candidates = || siblings.iter().map(String::as_str);
    let closest = downdraft_compiler::diagnostic::closest;
    match closest(&written, candidates()).or_else(|| closest(&format!("{written}.yaml"), candidates())) {
        Some(meant) => Failure::usage_with_help(message, format!("did you mean `{meant}`?")),
        None => Failure::usage(message),
    }
}
