//! The command line, the project file and flow files, as users meet them.

mod development;
mod evidence;
mod flow_files;
mod flow_tests;
mod identity;
mod init;
mod library;
mod library_runs;
mod limits;
mod many_flows;
mod mutations;
mod offline;
mod project_file;
mod records;
mod resuming;
mod secrets;
mod showing;

use crate::support::{Layout, Project, Server};

const SQLITE: Layout = Layout::One(Server::Sqlite);

/// A flow that loads a query's rows into a table, with more keys for the target.
fn flow(query: &str, table: &str, more: &str) -> String {
    format!("steps:\n  rows:\n    query: {query}\n  load:\n    target: {{ from: rows, table: {table}, {more} }}\n")
}

/// `src.sighted` has three rows, `dwh.birds` none, and `birds.yaml` makes them the same.
fn birds(layout: Layout) -> Project {
    let project = Project::new(layout);
    let columns = "id int primary key, name varchar(12), grams decimal(6,1)";
    project.create("src.sighted", columns, "1 | wren | 9.5 \n 2 | robin | 18.0 \n 3 | NULL | NULL");
    project.create("dwh.birds", columns, "");
    project.write("birds.yaml", flow("SELECT id, name, grams FROM src.sighted", "dwh.birds", "mode: sync, keys: [id]"));
    project
}

/// Each flow of a run's JSON, as `name status`.
fn statuses(run: &serde_json::Value) -> Vec<String> {
    let flows = run["flows"].as_array().unwrap().iter();
    flows.map(|flow| format!("{} {}", flow["flow"].as_str().unwrap(), flow["status"].as_str().unwrap())).collect()
}
