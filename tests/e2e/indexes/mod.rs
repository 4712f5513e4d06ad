//! An index stays usable: each flow is judged by its rows, and by how many the server examined to find them.

mod bounds;
mod events;
mod examined;
mod filters;
mod keys;
mod kinds;
mod unindexed;

use serde_json::{Map, Value as Json, json};

use crate::support::{Database, Project, Server, on_each_server};

/// The rows of the table `big`.
const ROWS: u64 = 5_000;

fn is_mysql(server: Server) -> bool {
    matches!(server, Server::Mariadb | Server::Mysql)
}

fn analyze(database: &Database, table: &str) {
    database.execute(&format!("ANALYZE {} {table}", if is_mysql(database.server) { "TABLE" } else { "" }));
}

fn write_flow(project: &Project, steps: &Json) {
    project.write("flow.yaml", json!({ "steps": steps }).to_string());
}

/// Steps that write each query's one column to a file of its own.
fn exporting<'a>(queries: impl IntoIterator<Item = &'a String>) -> Json {
    let mut steps = Map::new();
    for (number, query) in queries.into_iter().enumerate() {
        steps.insert(format!("q{number}"), json!({ "query": query }));
        steps.insert(
            format!("o{number}"),
            json!({ "target": { "from": format!("q{number}"), "file": format!("{number}.csv") } }),
        );
    }
    steps.into()
}

/// The numbers that a query of [`exporting`] gave, in ascending order.
fn exported(project: &Project, number: usize) -> Vec<i64> {
    let text = project.read(&format!("{number}.csv")).unwrap();
    let mut numbers: Vec<_> = text.lines().skip(1).map(|line| line.parse().unwrap()).collect();
    numbers.sort_unstable();
    numbers
}
