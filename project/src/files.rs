//! The identity of a file under all its spellings, and the mistakes that only it can show.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use downdraft_compiler::catalog::{FileSpec, Location};
use downdraft_compiler::diagnostic::{Code, Diagnostic};
use downdraft_compiler::flow::{Flow, StepKind};
use glob::{MatchOptions, Pattern};
use itertools::Itertools;

const MATCHING: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

/// The same for every spelling of a file. The file need not exist yet.
pub fn identity(folder: &Path, path: &str) -> Location {
    match Location::of(folder, path) {
        Location::Local(path) => Location::Local(resolved(&path)),
        object => object,
    }
}

/// An absolute path without `.`, `..` and links.
pub fn resolved(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(Path::new(".").join(path)).unwrap_or_else(|_| path.to_owned());
    let mut resolved = PathBuf::new();
    for part in absolute.components() {
        match part {
            Component::ParentDir => _ = resolved.pop(),
            part => resolved.push(part),
        }
        resolved = resolved.canonicalize().unwrap_or(resolved);
    }
    resolved
}

/// The files that a source means, by their [`identity`].
pub struct Reads {
    named: Location,
    glob: Option<Pattern>,
    /// Where the glob's present matches lead, since some may be links.
    linked: OnceCell<HashSet<PathBuf>>,
}

impl Reads {
    pub fn of(spec: &FileSpec) -> Self {
        let glob = spec.path.find(['*', '?', '[']).and_then(|wildcard| {
            let (fixed, rest) = spec.path.split_at(spec.path[..wildcard].rfind('/').map_or(0, |slash| slash + 1));
            let folder = Pattern::escape(identity(&spec.folder, fixed).to_string().trim_end_matches('/'));
            Pattern::new(&format!("{folder}/{rest}")).ok()
        });
        Self { named: identity(&spec.folder, &spec.path), glob, linked: OnceCell::new() }
    }

    /// `None` for a glob.
    pub fn only_file(&self) -> Option<&Location> {
        self.glob.is_none().then_some(&self.named)
    }

    pub fn includes(&self, file: &Location) -> bool {
        self.named == *file || self.by_wildcard(file)
    }

    fn by_wildcard(&self, file: &Location) -> bool {
        let Some(glob) = self.glob.as_ref().filter(|_| self.named != *file) else { return false };
        let linked = || -> HashSet<_> {
            let matched = glob::glob_with(glob.as_str(), MATCHING).into_iter().flatten().flatten();
            matched.filter_map(|path| path.canonicalize().ok()).collect()
        };
        glob.matches_with(&file.to_string(), MATCHING)
            || matches!(file, Location::Local(path) if self.named.is_local() && self.linked.get_or_init(linked).contains(path))
    }
}

/// The paths of a flow's file sources and targets, as it writes them.
pub fn paths(flow: &Flow) -> impl Iterator<Item = &str> {
    flow.files_read().map(|spec| spec.path.as_str()).chain(flow.files_written().map(|target| target.path.as_str()))
}

/// Two targets that are one file, and a glob that would take in its own flow's output on the next run.
pub fn clashes(flow: &Flow) -> Vec<Diagnostic> {
    let targets = flow.steps.iter().filter_map(|step| match &step.kind {
        StepKind::FileTarget(export) => Some((&export.file, identity(&export.file.folder, &export.file.path))),
        _ => None,
    });
    let targets = targets.collect_vec();
    let sources = flow.files_read().map(|spec| (spec, Reads::of(spec))).collect_vec();
    let mut mistakes = Vec::new();
    for (position, (target, file)) in targets.iter().enumerate() {
        // The compiler reports targets that are spelled alike.
        let mut earlier = targets[..position].iter();
        if let Some((other, _)) = earlier.find(|(other, own)| own == file && other.path != target.path) {
            let message = format!("another target writes {}, which is the same file as {}", other.path, target.path);
            let mistake = Diagnostic::new(Code::DuplicateName, target.span, message);
            mistakes.push(mistake.help("join the two inputs with UNION ALL in a query"));
        }
        if let Some((spec, _)) = sources.iter().find(|(_, reads)| reads.by_wildcard(file)) {
            let message = format!(
                "{} matches the target {}, so each run would read the last one's rows again",
                spec.path, target.path
            );
            let mistake = Diagnostic::new(Code::InvalidStep, target.span, message);
            mistakes.push(mistake.help("write to another folder, or narrow the glob"));
        }
    }
    mistakes
}
