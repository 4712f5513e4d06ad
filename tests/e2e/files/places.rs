//! Pipes, links, and one file under several names or in several runs.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};
use std::thread;

use serde_json::Value as Json;

use super::{assert_refused, read, with};
use crate::support::{Outcome, entries};

const APPEND: &str = "
params: { n: int }
steps:
  old: { source: { file: log/all.csv, optional: true, columns: { id: int } } }
  new: { query: 'SELECT id FROM old UNION ALL SELECT :n' }
  write: { target: { from: new, file: log/all.csv } }";

#[test]
fn a_pipe_gives_all_its_rows_even_to_a_run_that_is_planned_again() {
    let flow = "steps: { s: { source: { file: /dev/stdin, format: csv } }, o: { target: { from: s, file: out.csv } } }";
    let project = with("flow.yaml", flow);
    let mut numbers =
        Command::new("sh").args(["-c", "echo id; seq 40000; echo last"]).stdout(Stdio::piped()).spawn().unwrap();
    Outcome::of(project.command(&["run", "flow.yaml"]).stdin(numbers.stdout.take().unwrap())).success();
    numbers.wait().unwrap();
    assert_eq!(project.read("out.csv").unwrap().lines().count(), 40_002);
}

#[test]
fn a_named_pipe_is_read_by_the_run_and_not_by_a_check() {
    let source = "file: pipe.csv, columns: { id: int }";
    let project = with(
        "look.yaml",
        format!("steps: {{ s: {{ source: {{ {source} }} }}, o: {{ target: {{ from: s, file: o.csv }} }} }}"),
    );
    let pipe = project.path("pipe.csv");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let writer = thread::spawn(move || fs::write(pipe, "id\n7\n").unwrap());
    project.output(&["check", "look.yaml"]);
    assert_eq!(read(&project, source), [r#"{"id":7}"#]);
    writer.join().unwrap();
}

#[test]
fn a_dead_link_is_no_missing_file() {
    let project = with("in/a.csv", "id\n1\n");
    symlink("../unmounted/b.csv", project.path("in/b.csv")).unwrap();
    assert_refused(&project, "file: in/*.csv", &["in/b.csv"]);
    assert_refused(&project, "file: in/b.csv, optional: true, columns: { id: int }", &["in/b.csv"]);
}

#[test]
fn runs_that_add_to_one_file_lose_no_row() {
    let project = with("append.yaml", APPEND);
    let runs = ["n=1", "n=2", "n=3", "n=4"].map(|value| project.command(&["run", "append.yaml", "--param", value]));
    thread::scope(|scope| {
        runs.into_iter().for_each(|mut run| _ = scope.spawn(move || Outcome::of(&mut run).success()))
    });
    let text = project.read("log/all.csv").unwrap();
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    assert_eq!(lines, ["1", "2", "3", "4", "id"]);
    assert_eq!(entries(&project.path("log")), [project.path("log/all.csv")]);
}

#[test]
fn a_run_waits_for_a_live_run_and_not_for_a_dead_one() {
    let project = with("append.yaml", APPEND);
    project.write("log/.all.csv.downdraft-lock", "");
    let lock = File::open(project.path("log/.all.csv.downdraft-lock")).unwrap();
    lock.lock().unwrap();
    let run = ["run", "append.yaml", "--param", "n=1", "--lock-timeout", "100ms"];
    project.call(&run).failure(1, &["lock on log/all.csv", "--lock-timeout"]);
    lock.unlock().unwrap();
    project.output(&run);
    assert_eq!(entries(&project.path("log")), [project.path("log/all.csv")]);
}

#[test]
fn two_spellings_of_a_target_are_one_file() {
    let project = with("out/in.csv", "id\n1\n");
    symlink("out", project.path("link")).unwrap();
    for other in ["./out/a.csv", "new/../out/a.csv", "link/a.csv"] {
        let targets =
            format!("a: {{ target: {{ from: s, file: out/a.csv }} }}, b: {{ target: {{ from: s, file: {other} }} }}");
        project.write("flow.yaml", format!("steps: {{ s: {{ source: {{ file: out/in.csv }} }}, {targets} }}"));
        project.call(&["run", "flow.yaml"]).failure(2, &["the same file", other]);
    }
}

#[test]
fn a_glob_may_not_match_its_own_flows_target() {
    let project = with("in/a.csv", "id\n1\n");
    symlink("in", project.path("link")).unwrap();
    for (glob, target) in
        [("in/*.csv", "in/all.csv"), ("link/**/*.csv", "./in/sub/all.csv"), ("*/*.csv", "out/all.csv")]
    {
        let steps = format!("s: {{ source: {{ file: '{glob}' }} }}, o: {{ target: {{ from: s, file: {target} }} }}");
        project.write("flow.yaml", format!("steps: {{ {steps} }}"));
        project.call(&["run", "flow.yaml"]).failure(2, &["matches the target", target]);
    }
}

#[test]
fn another_kind_of_url_is_not_taken_for_a_folder() {
    let flow = "steps: { s: { query: SELECT 1 AS n }, o: { target: { from: s, file: 'gs://lake/a.csv' } } }";
    with("flow.yaml", flow).call(&["check", "flow.yaml"]).failure(2, &["`gs://`", "s3://"]);
}

#[test]
fn openlineage_gives_a_file_one_name_in_every_project() {
    let project = with("in.csv", "n\n1\n");
    for (folder, from, to) in [("a", "in", "between"), ("b", "between", "out")] {
        project.write(&format!("{folder}/downdraft.yaml"), "datastores: {}");
        let steps =
            format!("s: {{ source: {{ file: ../{from}.csv }} }}, o: {{ target: {{ from: s, file: ../{to}.csv }} }}");
        project.write(&format!("{folder}/copy.yaml"), format!("steps: {{ {steps} }}"));
        Outcome::of(
            project.command(&["run", "copy.yaml", "--openlineage", "../events"]).current_dir(project.path(folder)),
        )
        .success();
    }
    let events: Vec<Json> = project.read("events").unwrap().lines().map(|line| line.parse().unwrap()).collect();
    let name = project.path("between.csv").canonicalize().unwrap();
    assert_eq!([&events[1]["outputs"][0]["name"], &events[3]["inputs"][0]["name"]], [name.to_str().unwrap(); 2]);
}
