//! PostgreSQL away from its defaults: settings, encodings, and the features of its tables.

mod encodings;
mod sequences;
mod settings;
mod tables;

use crate::support::{Database, Databases, Project};

/// The ways in which a load reaches its table.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Pushed,
    Engine,
    Script,
}

const WAYS: [Way; 3] = [Way::Pushed, Way::Engine, Way::Script];

impl Way {
    /// Runs a flow of these steps. The error is what a failed run said.
    fn run(self, project: &Project, steps: &str) -> Result<(), String> {
        project.write("flow.yaml", format!("steps: {{ {steps} }}"));
        let outcome = match self {
            Self::Pushed => project.call(&["run", "flow.yaml"]),
            Self::Engine => project.call(&["run", "flow.yaml", "--pushdown", "off"]),
            Self::Script => project.database("dwh").run_script(&project.output(&["sql", "flow.yaml"])),
        };
        if outcome.status == Some(0) { Ok(()) } else { Err(outcome.stderr) }
    }
}

fn project_on(database: Database) -> Project {
    Project::over(&Databases::one(database))
}

/// Makes runs no superuser, with all rights on the tables that are made afterwards.
fn demote(database: &Database) {
    database.execute(&format!(
        "ALTER DATABASE {} SET role = pg_database_owner; ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC",
        database.name
    ));
}

/// The rows of a query, as CSV without its header. They must be the same pushed down and in the engine.
#[track_caller]
fn answer(project: &Project, query: &str) -> String {
    let steps = format!("q: {{ query: {query:?} }}, out: {{ target: {{ from: q, file: out.csv }} }}");
    let [pushed, engine] = [Way::Pushed, Way::Engine].map(|way| {
        way.run(project, &steps).unwrap_or_else(|error| panic!("{way:?}: {query}: {error}"));
        project.read("out.csv").unwrap().split_once('\n').unwrap().1.trim_end().to_owned()
    });
    assert_eq!(pushed, engine, "{query}");
    pushed
}
