//! What a run keeps others waiting for, and what it does not.

use serde_json::json;

use super::{Gate, History, Running, Way};
use crate::support::{Database, Layout, Project, Server};

#[test]
fn a_run_in_one_schema_does_not_wait_for_a_run_in_another() {
    let history = History::new(Layout::One(Server::Postgres), 10);
    let (project, gate) = (&history.project, Gate::new(&history.project));
    let held = gate.hold(&history.prepare(Way::Pushed));
    project.database("dwh").execute("CREATE SCHEMA dev; CREATE TABLE dev.dim (id int)");
    project.configure(&json!({ "dwh": { "schema": "dev" } }));
    project.write(
        "try.yaml",
        "steps: { one: { query: SELECT 1 AS id }, load: { target: { from: one, table: dwh.dim } } }",
    );
    project.output(&["run", "try.yaml", "--lock-timeout", "5s"]);
    gate.open();
    held.finish().success();
}

#[test]
fn production_does_not_wait_for_a_run_that_reads_its_table_as_deferred() {
    let history = History::new(Layout::One(Server::Mariadb), 10);
    let (project, gate, prod) = (&history.project, Gate::new(&history.project), Database::new(Server::Mariadb));
    let dev = project.database("dwh");
    dev.execute(&format!("RENAME TABLE members TO {}.members", prod.name));
    project.configure(&json!({ "src": { "schema": dev.name, "defer": prod.name } }));
    let held = gate.hold(&history.prepare(Way::Pushed));
    prod.execute("SET innodb_lock_wait_timeout = 1; DELETE FROM members");
    gate.open();
    held.finish().success();
    assert!(history.rows() == history.after);
}

#[test]
fn a_run_through_a_view_takes_turns_with_one_on_its_table() {
    let history = History::new(Layout::One(Server::Mariadb), 10);
    let (project, gate) = (&history.project, Gate::new(&history.project));
    project.database("dwh").execute("CREATE VIEW members_view AS SELECT * FROM dim");
    project.write("view.yaml", "steps: { load: { target: { from: dwh.dim_before, table: dwh.members_view } } }");
    let held = gate.hold(&history.prepare(Way::Pushed));
    project.call(&["run", "view.yaml", "--lock-timeout", "1s"]).failure(1, &["lock on dwh.members_view"]);
    gate.open();
    held.finish().success();
}

#[test]
fn a_target_is_free_until_a_slow_source_has_a_row() {
    for (source, wait, hold, free) in [
        (
            Server::Mariadb,
            "get_lock(database(), 600)",
            "SELECT get_lock(database(), 600)",
            "SELECT release_lock(database())",
        ),
        (
            Server::Postgres,
            "length(CAST(pg_advisory_lock(7) AS text)) + 1",
            "SELECT pg_advisory_lock(7)",
            "SELECT pg_advisory_unlock(7)",
        ),
    ] {
        let project = Project::new(Layout::Split([source, Server::Sqlite, Server::Postgres]));
        let (src, dwh) = (project.database("src"), project.database("dwh"));
        project.create("dwh.counts", "n int", "5");
        dwh.execute(&format!("ALTER DATABASE {} SET idle_in_transaction_session_timeout = 1", dwh.name));
        let flow = format!(
            "steps:
  slow: {{ sql: {{ datastore: src, text: 'SELECT {wait} AS n', columns: {{ n: int }} }} }}
  load: {{ target: {{ from: slow, table: dwh.counts, mode: replace, allow_empty: true }} }}"
        );
        project.write("slow.yaml", flow);
        src.execute(hold);
        let mut run = Running::start(&project, &["run", "slow.yaml"]);
        let waiting = match source {
            Server::Postgres => {
                "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'"
            }
            _ => "SELECT id FROM information_schema.processlist WHERE db = database() AND state = 'User lock'",
        };
        run.until("read its source", |_| !src.lines(waiting).is_empty());
        dwh.execute("BEGIN; LOCK TABLE counts NOWAIT; INSERT INTO counts VALUES (6); COMMIT");
        src.execute(free);
        run.finish().success();
        project.assert_rows("dwh.counts", "1");
    }
}

#[test]
fn a_signal_that_comes_twice_at_once_still_stops_the_statement() {
    let history = History::new(Layout::One(Server::Mariadb), 10);
    let gate = Gate::new(&history.project);
    let run = gate.hold(&history.prepare(Way::Pushed));
    let twice = format!("kill -TERM {0}; sleep 0.005; kill -TERM {0}", run.child.id());
    std::process::Command::new("sh").args(["-c", &twice]).status().unwrap();
    run.finish().failure(1, &["interrupted"]);
    assert_eq!(gate.waiter(), None, "the statement still runs");
}
