//! DuckDB 1.4 and 1.5 lose entries of an index when a program replays the write-ahead log and then only closes the file.

use super::Gate;
use crate::support::{Layout, Project, Server};

/// `ref.codes` is in DuckDB, and has an index.
fn project() -> Project {
    let project = Project::new(Layout::Split([Server::Sqlite, Server::Duckdb, Server::Postgres]));
    project.create("src.codes", "code int", "2");
    project.create("ref.codes", "code int", "1");
    project.database("ref").execute("CREATE INDEX by_code ON codes (code)");
    project
}

#[track_caller]
fn assert_index_is_whole(project: &Project) {
    project.assert_rows("ref.codes", "1 \n 2");
    assert_eq!(project.database("ref").lines("SELECT code FROM codes WHERE code = 2"), ["2"]);
}

#[test]
#[ignore = "run by scripts/test --set duckdb"]
fn a_run_killed_after_its_commit_leaves_no_rows_in_the_log() {
    let project = project();
    project.create("dwh.codes", "code int", "");
    // The second commit stands at the gate, while DuckDB's file is still open.
    project.database("dwh").execute(
        "CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(7); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER gate AFTER INSERT ON codes INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION pass()",
    );
    let flow = "steps:
  codes: { source: { table: src.codes } }
  first: { target: { from: codes, table: ref.codes } }
  second: { target: { from: codes, table: dwh.codes } }";
    project.write("both.yaml", flow);
    drop(Gate(&project).hold(&["run", "both.yaml"]));
    assert_index_is_whole(&project);
}

#[test]
#[ignore = "run by scripts/test --set duckdb"]
fn a_failed_run_takes_in_the_log_that_another_program_left() {
    let project = project();
    project.database("ref").execute("PRAGMA disable_checkpoint_on_shutdown; INSERT INTO codes VALUES (2)");
    let flow = "steps:
  codes: { query: 'SELECT 1 / (code - 2) AS code FROM src.codes' }
  load: { target: { from: codes, table: ref.codes } }";
    project.write("load.yaml", flow);
    project.call(&["run", "load.yaml"]).failure(1, &["division by zero"]);
    assert_index_is_whole(&project);
}
