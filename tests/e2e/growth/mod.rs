//! SQL grows with the flow, and the engine's work and memory with the rows. `bench/growth.py` times the same shapes.

mod repeated_keys;
mod statements;
mod wide_values;

use serde_json::{Value as Json, json};

use crate::support::Project;

/// Writes a flow that exports the step `q`.
fn export(project: &Project, mut steps: Json) {
    steps["out"] = json!({ "target": { "from": "q", "file": "out.csv" } });
    project.write("flow.yaml", json!({ "steps": steps }).to_string());
}

/// The exported rows, sorted.
fn exported(project: &Project) -> Vec<String> {
    let mut lines: Vec<_> = project.read("out.csv").unwrap().lines().skip(1).map(str::to_owned).collect();
    lines.sort();
    lines
}
