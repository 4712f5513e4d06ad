//! Files as sources and targets. Rows are compared as JSON Lines, which tell text from numbers and from NULL.

mod absence;
mod delimited;
mod exports;
mod fixed_width;
mod folders;
mod formats;
mod inference;
mod limits;
mod margins;
mod parquet;
#[cfg(unix)]
mod places;
mod round_trip;
mod s3;
mod saved;
mod several;
mod workbooks;
mod writing;

use crate::support::{Outcome, Project};

/// A project with one file.
fn with(name: &str, content: impl AsRef<[u8]>) -> Project {
    let project = Project::empty();
    project.write("downdraft.yaml", "datastores: {}\n");
    project.write(name, content);
    project
}

/// Runs a query over the source `rows_in`, which has these keys, into a file with those.
fn convert(project: &Project, source: &str, query: &str, target: &str) -> Outcome {
    let steps = [
        format!("rows_in: {{ source: {{ {source} }} }}"),
        format!("result: {{ query: \"{query}\" }}"),
        format!("write: {{ target: {{ from: result, {target} }} }}"),
    ];
    project.write("flow.yaml", format!("steps:\n  {}\n", steps.join("\n  ")));
    project.call(&["run", "flow.yaml", "--format=json"])
}

#[track_caller]
fn query(project: &Project, source: &str, query: &str) -> Vec<String> {
    convert(project, source, query, "file: out.jsonl").success();
    project.read("out.jsonl").unwrap().lines().map(String::from).collect()
}

#[track_caller]
fn read(project: &Project, source: &str) -> Vec<String> {
    query(project, source, "SELECT * FROM rows_in")
}

#[track_caller]
fn assert_refused(project: &Project, source: &str, words: &[&str]) {
    convert(project, source, "SELECT * FROM rows_in", "file: refused.jsonl").failure(1, words);
    assert_eq!(project.read("refused.jsonl"), None);
}
