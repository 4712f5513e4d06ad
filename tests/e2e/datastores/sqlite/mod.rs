//! SQLite files as other programs leave them.

mod tables;
mod utf16;
mod values;

use crate::support::{Layout, Outcome, Project, Server};

/// As planned, in the engine, and as a script for `sqlite3`.
const WAYS: [&str; 3] = ["auto", "off", "script"];

fn project_with(tables: &str, flow: &str) -> Project {
    let project = Project::new(Layout::One(Server::Sqlite));
    project.database("dwh").execute(tables);
    project.write("flow.yaml", flow);
    project
}

fn run(project: &Project, way: &str) -> Outcome {
    match way {
        "script" => project.database("dwh").run_script(&project.output(&["sql", "flow.yaml"])),
        _ => project.call(&["run", "flow.yaml", "--pushdown", way]),
    }
}

/// The rows that a run inserts, updates and deletes in its first target.
fn counts(project: &Project, pushdown: &str) -> [u64; 3] {
    let summary = project.json(&["run", "flow.yaml", "--pushdown", pushdown]);
    ["inserted", "updated", "deleted"].map(|kind| summary["flows"][0]["targets"][0][kind].as_u64().unwrap())
}

fn lines(project: &Project, query: &str) -> Vec<String> {
    project.database("dwh").lines(query)
}
