//! Assertions, used files, the project's functions, and the parameters and inputs of `sql` steps.

mod assertions;
mod functions;
mod sql_inputs;
mod uses;

use crate::support::{Layout, Project, Server};

/// Has `src.ships` and an empty `dwh.fleet`.
fn fleet(layout: Layout) -> Project {
    let project = Project::new(layout);
    project.create("src.ships", "imo int, name varchar(9)", "255 | Tern \n 16 | Skua");
    project.create("dwh.fleet", "imo bigint, name varchar(40)", "");
    project
}

fn on_sqlite() -> Project {
    fleet(Layout::One(Server::Sqlite))
}

/// Writes `load.yaml`, which loads the step `result` into `dwh.fleet`. The steps begin on line 2.
fn write_load(project: &Project, steps: &[&str]) {
    let steps: String = steps.iter().map(|step| format!("  {step}\n")).collect();
    let load = "  load: { target: { from: result, table: dwh.fleet, mode: replace } }";
    project.write("load.yaml", format!("steps:\n{steps}{load}\n"));
}
