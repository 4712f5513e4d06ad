//! glibc can crash when a thread is detached just as it ends (its bug 19951), so commands join their threads.

use std::process::Command;

use super::{History, WAYS};
use crate::support::{Databases, Layout, Outcome, Project, Server};

/// Loaded into a command, it turns that rare crash into a certain failure.
const TRAP: &str = r#"#include <stdio.h>
#include <unistd.h>
int pthread_detach(unsigned long thread) { fputs("a thread was detached\n", stderr); _exit(99); }
"#;

fn build_trap(project: &Project) {
    project.write("trap.c", TRAP);
    let arguments = ["-shared", "-fPIC", "-o", "trap.so", "trap.c"];
    Outcome::of(Command::new("cc").args(arguments).current_dir(project.path("."))).success();
}

#[track_caller]
fn call_trapped(project: &Project, arguments: &[&str]) {
    Outcome::of(project.command(arguments).env("LD_PRELOAD", project.path("trap.so"))).success();
}

fn load_in_every_way(server: Server) {
    let history = History::new(Layout::One(server), 10);
    build_trap(&history.project);
    call_trapped(&history.project, &["explain", "load.yaml"]);
    for way in WAYS {
        call_trapped(&history.project, &history.prepare(way));
        assert!(history.rows() == history.after, "{way:?} gave another result");
        history.reset();
    }
}

#[test]
fn a_load_detaches_no_thread() {
    [Server::Sqlite, Server::Postgres, Server::Mariadb].into_iter().for_each(load_in_every_way);
}

#[test]
fn reading_parquet_detaches_no_thread() {
    let project = Project::new(Layout::One(Server::Sqlite));
    build_trap(&project);
    project.write("a.csv", "id,name\n1,ox\n");
    for (from, to) in [("a.csv", "b.parquet"), ("b.parquet", "c.csv")] {
        let steps =
            format!("read: {{ source: {{ file: {from} }} }}, write: {{ target: {{ from: read, file: {to} }} }}");
        project.write("copy.yaml", format!("steps: {{ {steps} }}"));
        call_trapped(&project, &["run", "copy.yaml"]);
    }
    assert_eq!(project.read("c.csv").unwrap(), "id,name\n1,ox\n");
}

#[test]
#[ignore = "run by scripts/test --set adbc"]
fn connecting_through_adbc_detaches_no_thread() {
    let project = Project::over(&Databases::through_adbc(1));
    build_trap(&project);
    project.create("src.ships", "imo int", "10");
    project.create("dwh.fleet", "imo int", "");
    let steps = "read: { source: { table: src.ships } }, write: { target: { from: read, table: dwh.fleet } }";
    project.write("copy.yaml", format!("steps: {{ {steps} }}"));
    call_trapped(&project, &["run", "copy.yaml"]);
    project.assert_rows("dwh.fleet", "10");
}
