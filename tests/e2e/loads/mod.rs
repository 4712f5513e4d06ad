//! Loads in a time zone, among foreign keys, into tables that have aged, and into tables that they create.

mod aged;
mod cascades;
mod created;
mod drift;
mod events;
mod lookups;
mod members;
mod order;
mod schemas;
mod statements;
mod surrogates;
mod time;

use crate::support::{Layout, Outcome, Project};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Way {
    Pushed,
    Engine,
    Script,
}

/// A script needs all tables in one database.
fn ways(layout: Layout) -> Vec<Way> {
    let script = (!matches!(layout, Layout::Split(_))).then_some(Way::Script);
    [Way::Pushed, Way::Engine].into_iter().chain(script).collect()
}

impl Way {
    fn run(self, project: &Project, arguments: &[&str]) -> Outcome {
        match self {
            Self::Pushed => project.call(&[&["run"], arguments].concat()),
            Self::Engine => project.call(&[&["run", "--pushdown=off"], arguments].concat()),
            Self::Script => project.database("dwh").run_script(&project.output(&[&["sql"], arguments].concat())),
        }
    }
}

/// The rows that a run inserts, updates and deletes in a table.
#[track_caller]
fn counts(project: &Project, arguments: &[&str], table: &str) -> [u64; 3] {
    let answer = project.json(arguments);
    let target = answer["flows"][0]["targets"].as_array().unwrap().iter().find(|target| target["table"] == table);
    ["inserted", "updated", "deleted"].map(|count| target.unwrap()[count].as_u64().unwrap())
}

/// The rows of a table in `dwh`, in the order of their first column.
#[track_caller]
fn lines(project: &Project, columns: &str, table: &str) -> Vec<String> {
    project.database("dwh").lines(&format!("SELECT {columns} FROM {table} ORDER BY 1"))
}
