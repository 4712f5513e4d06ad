//! glibc can crash when a thread is detached just as it ends (its bug 19951), so commands join their threads.

use super::preload::Preload;
use super::{History, WAYS};
use crate::support::{Databases, Layout, Project, Server};

/// Loaded into a command, it turns that rare crash into a certain failure.
const TRAP: &str = r#"#include <stdio.h>
#include <unistd.h>
int pthread_detach(unsigned long thread) { fputs("a thread was detached\n", stderr); _exit(99); }
"#;

fn load_in_every_way(server: Server) {
    let history = History::new(Layout::One(server), 10);
    let trap = Preload::build(&history.project, TRAP);
    trap.succeeds(&["explain", "load.yaml"]);
    for way in WAYS {
        trap.succeeds(&history.prepare(way));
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
    let trap = Preload::build(&project, TRAP);
    project.write("a.csv", "id,name\n1,ox\n");
    for (from, to) in [("a.csv", "b.parquet"), ("b.parquet", "c.csv")] {
        let steps =
            format!("read: {{ source: {{ file: {from} }} }}, write: {{ target: {{ from: read, file: {to} }} }}");
        project.write("copy.yaml", format!("steps: {{ {steps} }}"));
        trap.succeeds(&["run", "copy.yaml"]);
    }
    assert_eq!(project.read("c.csv").unwrap(), "id,name\n1,ox\n");
}

#[test]
#[ignore = "run by scripts/test --set adbc"]
fn connecting_through_adbc_detaches_no_thread() {
    let project = Project::over(&Databases::through_adbc(1));
    let trap = Preload::build(&project, TRAP);
    project.create("src.ships", "imo int", "10");
    project.create("dwh.fleet", "imo int", "");
    let steps = "read: { source: { table: src.ships } }, write: { target: { from: read, table: dwh.fleet } }";
    project.write("copy.yaml", format!("steps: {{ {steps} }}"));
    trap.succeeds(&["run", "copy.yaml"]);
    project.assert_rows("dwh.fleet", "10");
}
