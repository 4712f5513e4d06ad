//! Whichever of its steps on disk a command is killed at, the next one clears away its working files.

use std::path::Path;

use super::preload::Preload;
use crate::support::{Outcome, Project, entries};

/// Kills the command just before the call that `KILL_AT` counts to.
const KILLER: &str = r#"#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
static int calls;
static void count(void) { if (__sync_add_and_fetch(&calls, 1) == atoi(getenv("KILL_AT"))) raise(SIGKILL); }
#define COUNTED(name, parameters, arguments) \
  int name parameters { count(); return ((int (*) parameters) dlsym(RTLD_NEXT, #name)) arguments; }
COUNTED(mkdir, (const char *path, mode_t mode), (path, mode))
COUNTED(flock, (int file, int operation), (file, operation))
COUNTED(unlink, (const char *path), (path))
COUNTED(unlinkat, (int folder, const char *path, int flags), (folder, path, flags))
COUNTED(rmdir, (const char *path), (path))
long write(int file, const void *bytes, size_t length) {
  struct stat about;
  if (fstat(file, &about) == 0 && S_ISREG(about.st_mode)) count();
  return ((long (*)(int, const void *, size_t)) dlsym(RTLD_NEXT, "write"))(file, bytes, length);
}
"#;

const FLOW: &str = "steps:
  read: { source: { file: in.csv } }
  named: { data_transfer: { from: read, type: file, directory: parked, file: named.rows } }
  unnamed: { data_transfer: { from: named, type: file, directory: parked } }
  spilled: { data_transfer: { from: unnamed, type: file, file: spilled.rows } }
  write: { target: { from: spilled, file: out/copy.csv } }";

fn project() -> Project {
    let project = Project::empty();
    project.write("downdraft.yaml", "datastores: { dwh: { url: 'sqlite:dwh.db' } }");
    project.write("in.csv", "id,name\n1,ox\n");
    project.write("copy.yaml", FLOW);
    project
}

/// All paths below a folder, but for the records of runs and their claims.
fn paths_in(folder: &Path, root: &Path) -> Vec<String> {
    let is_record = |path: &Path| {
        folder.ends_with(".downdraft/runs")
            && path.extension().is_some_and(|end| end == "json" || end == "journal" || end == "lock")
    };
    let mut paths = Vec::new();
    for path in entries(folder).into_iter().filter(|path| !is_record(path)) {
        paths.push(path.strip_prefix(root).unwrap().display().to_string());
        paths.extend(path.is_dir().then(|| paths_in(&path, root)).into_iter().flatten());
    }
    paths
}

fn kill_at_each_step(arguments: &[&str], made: &[&str]) {
    let project = project();
    let (killer, root) = (Preload::build(&project, KILLER), project.path(""));
    project.output(arguments);
    let clean = paths_in(&root, &root);
    for step in 1.. {
        made.iter().for_each(|folder| std::fs::remove_dir_all(project.path(folder)).unwrap());
        let outcome = Outcome::of(killer.command(arguments).env("KILL_AT", step.to_string()));
        if outcome.status.is_some() {
            outcome.success();
            return assert!(step > 3, "the command was killed only {} times", step - 1);
        }
        project.output(arguments);
        assert_eq!(paths_in(&root, &root), clean, "after a kill at step {step}");
    }
}

#[test]
fn a_run_leaves_nothing_for_good() {
    kill_at_each_step(&["run", "copy.yaml", "--spill-dir", "spill"], &[".downdraft", "spill", "parked", "out"]);
}

#[test]
fn a_report_leaves_nothing_for_good() {
    kill_at_each_step(&["report", "copy.yaml", "--out", "pages/report.html"], &["pages"]);
}
