//! Runs that die, lose their connection or cannot write their record just as they commit.

use super::answers;
use super::preload::Preload;
use crate::support::{Layout, Outcome, Project, Server};

/// `FAULT` strikes at the write to a run's journal that `AT` counts to, or when COMMIT has been sent.
const FAULTS: &str = r#"#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
static int writes;
static int is(const char *fault) { return !strcmp(getenv("FAULT"), fault); }
ssize_t write(int file, const void *bytes, size_t length) {
  char link[64], path[4096] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  int is_journal = readlink(link, path, sizeof path - 1) > 0 && strstr(path, ".journal");
  int is_due = is_journal && ++writes >= atoi(getenv("AT"));
  if (is_due && is("kill before")) raise(SIGKILL);
  if (is_due && is("full disk")) return errno = ENOSPC, -1;
  ssize_t written = ((ssize_t (*)(int, const void *, size_t)) dlsym(RTLD_NEXT, "write"))(file, bytes, length);
  if (is_due && is("kill after")) raise(SIGKILL);
  return written;
}
ssize_t send(int file, const void *bytes, size_t length, int flags) {
  int is_commit = length < 20 && memmem(bytes, length, "COMMIT", 6);
  if (is_commit && is("cut before")) shutdown(file, SHUT_RDWR);
  ssize_t sent = ((ssize_t (*)(int, const void *, size_t, int)) dlsym(RTLD_NEXT, "send"))(file, bytes, length, flags);
  if (is_commit && is("cut after")) shutdown(file, SHUT_RDWR);
  return sent;
}
"#;

const SPLIT: Layout = Layout::Split([Server::Mariadb, Server::Sqlite, Server::Postgres]);

/// `marks.yaml` appends one row to the table `marks` of each of these datastores.
fn marks(datastores: &[&str]) -> Project {
    let project = Project::new(SPLIT);
    let mut flow = "steps:\n  one: { query: \"SELECT 'marks' AS flow\" }\n".to_owned();
    for datastore in datastores {
        project.create(&format!("{datastore}.marks"), "flow varchar(20)", "");
        flow += &format!("  to_{datastore}: {{ target: {{ from: one, table: {datastore}.marks }} }}\n");
    }
    project.write("marks.yaml", flow);
    project
}

fn strike(faults: &Preload, fault: &str, at: usize) -> Outcome {
    Outcome::of(faults.command(&["run", "."]).env("FAULT", fault).env("AT", at.to_string()))
}

/// The journal gets a line at the flow's start, one before and one after each commit, and one at its end.
#[test]
fn a_kill_around_any_of_three_commits_repeats_no_row() {
    let project = marks(&["src", "ref", "dwh"]);
    let faults = Preload::build(&project, FAULTS);
    let mut asked = Vec::new();
    for at in 1..=8 {
        // Both fall between a commit's two lines: an even one just before the commit, and an odd one just after.
        let fault = if at % 2 == 0 { "kill after" } else { "kill before" };
        assert_eq!(strike(&faults, fault, at).status, None);
        let outcome = project.call(&["run", "--resume"]);
        asked.push(usize::from(outcome.status != Some(0)));
        if outcome.status != Some(0) {
            Outcome::of(project.command(&["run", "--resume"]).args(answers(&project, &outcome))).success();
        }
        for table in ["src.marks", "ref.marks", "dwh.marks"] {
            project.assert_rows(table, "marks");
            project.set_rows(table, "");
        }
    }
    assert_eq!(asked, [0, 1, 1, 0, 0, 1, 1, 0], "only PostgreSQL, which commits second, can tell");
}

#[test]
fn a_commit_that_cannot_be_recorded_is_not_made() {
    let project = marks(&["src", "dwh"]);
    project.create("ref.latest", "n int", "");
    let latest =
        "steps: { one: { query: SELECT 1 AS n }, load: { target: { from: one, table: ref.latest, mode: replace } } }";
    project.write("z.yaml", latest);
    let faults = Preload::build(&project, FAULTS);
    for at in [2, 3] {
        strike(&faults, "full disk", at).failure(1, &["No space left", "does not commit unrecorded"]);
        project.assert_rows("dwh.marks", "");
        project.assert_rows("ref.latest", "1");
        project.output(&["run", "--resume"]);
        for table in ["src.marks", "dwh.marks"] {
            project.assert_rows(table, "marks");
            project.set_rows(table, "");
        }
    }
}

#[test]
fn postgres_is_asked_about_a_commit_that_got_no_answer() {
    let project = marks(&["dwh"]);
    let faults = Preload::build(&project, FAULTS);
    let message = strike(&faults, "cut before", 0).failure(1, &["connection was lost"]);
    assert!(!message.contains("either"), "{message}");
    project.assert_rows("dwh.marks", "");
    strike(&faults, "cut after", 0).success();
    project.assert_rows("dwh.marks", "marks");
}

#[test]
fn the_user_is_asked_where_the_database_cannot_tell() {
    let project = marks(&["src"]);
    strike(&Preload::build(&project, FAULTS), "cut before", 0).failure(1, &["either all committed or not at all"]);
    project.call(&["run", "--resume"]).failure(2, &["src.marks (1 inserted", "--done marks", "--redo marks"]);
    project.output(&["run", "--resume", "--redo", "marks"]);
    project.assert_rows("src.marks", "marks");
}

#[test]
fn a_flow_that_may_run_twice_needs_no_answer() {
    let project = marks(&["ref"]);
    project.write("marks.yaml", project.read("marks.yaml").unwrap().replace("ref.marks", "ref.marks, mode: replace"));
    assert_eq!(strike(&Preload::build(&project, FAULTS), "kill before", 3).status, None);
    project.output(&["run", "--resume"]);
    project.assert_rows("ref.marks", "marks");
}

#[test]
fn a_table_whose_changes_feed_another_database_commits_last() {
    let project = Project::new(SPLIT);
    project.create("ref.birds", "id int primary key", "1 \n 2");
    project.create("src.known", "id int primary key", "1");
    project.create("dwh.news", "id int", "2");
    project.database("dwh").execute("ALTER TABLE news ADD UNIQUE (id) DEFERRABLE INITIALLY DEFERRED");
    let flow = "steps:
  new: { query: SELECT id FROM ref.birds WHERE id NOT IN (SELECT id FROM src.known) }
  know: { target: { from: new, table: src.known } }
  tell: { target: { from: new, table: dwh.news } }";
    project.write("news.yaml", flow);
    project.call(&["run", "."]).failure(1, &["duplicate key"]);
    project.set_rows("dwh.news", "");
    project.output(&["run", "--resume"]);
    project.assert_rows("src.known", "1 \n 2");
    project.assert_rows("dwh.news", "2");
}

#[test]
fn a_file_that_depends_on_a_committed_table_is_not_made_from_its_new_rows() {
    let project = Project::new(SPLIT);
    project.create("ref.birds", "id int primary key", "1 \n 2");
    project.create("dwh.known", "id int primary key", "1");
    let flow = "steps:
  new: { query: SELECT id FROM ref.birds WHERE id NOT IN (SELECT id FROM dwh.known) }
  know: { target: { from: new, table: dwh.known } }
  tell: { target: { from: new, file: news.csv } }";
    project.write("news.yaml", flow);
    assert_eq!(strike(&Preload::build(&project, FAULTS), "kill after", 3).status, None);
    project.call(&["run", "--resume"]).failure(1, &["dwh.known committed", "news.csv depend", "--done news"]);
    assert_eq!(project.read("news.csv"), None);
}

#[test]
fn output_that_cannot_be_written_does_not_fail_a_run_that_committed() {
    let project = marks(&["ref"]);
    for format in ["text", "json"] {
        let full = std::fs::File::create("/dev/full").unwrap();
        let output = project.command(&["run", ".", "--format", format]).stdout(full).output().unwrap();
        assert!(output.status.success() && String::from_utf8_lossy(&output.stderr).contains("cannot write"));
    }
    project.assert_rows("ref.marks", "marks \n marks");
}
