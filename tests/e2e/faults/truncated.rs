//! In PostgreSQL a table that is emptied and refilled in one transaction looks empty in an older snapshot.

use super::{Running, wait_until};
use crate::support::{Database, Layout, Project, Server};

/// However it is named, the source has the rows 1 and 2 at every moment.
const SOURCES: &str = "
    CREATE TABLE sales (id int) PARTITION BY LIST (id);
    CREATE TABLE first PARTITION OF sales FOR VALUES IN (1); CREATE TABLE second PARTITION OF sales FOR VALUES IN (2);
    CREATE TABLE parent (id int); CREATE TABLE heir () INHERITS (parent);
    CREATE TABLE plain (id int); CREATE TABLE spare (id int);
    INSERT INTO sales VALUES (1), (2); INSERT INTO parent VALUES (1); INSERT INTO heir VALUES (2);
    INSERT INTO plain VALUES (1), (2);
    CREATE VIEW shown AS TABLE sales;
    CREATE FUNCTION hidden() RETURNS SETOF sales STABLE LANGUAGE plpgsql AS 'BEGIN RETURN QUERY TABLE sales; END';
    CREATE VIEW gate AS SELECT 1 AS n FROM pg_advisory_xact_lock_shared(7)";

const REFILL: &str = "TRUNCATE second; INSERT INTO second VALUES (2)";
const HIDDEN: &str = "sql: { datastore: src, text: SELECT id FROM hidden() }";

/// Each source, and what happens to it.
const CHANGES: [(&str, &str); 8] = [
    ("source: { table: src.sales }", REFILL),
    ("source: { table: src.shown }", REFILL),
    ("sql: { datastore: src, text: SELECT id FROM first UNION SELECT id FROM second }", REFILL),
    (HIDDEN, REFILL),
    ("source: { table: src.parent }", "TRUNCATE heir; INSERT INTO heir VALUES (2)"),
    (
        "source: { table: src.sales }",
        "DROP TABLE second; CREATE TABLE second PARTITION OF sales FOR VALUES IN (2); INSERT INTO second VALUES (2)",
    ),
    ("source: { table: src.plain }", "DROP TABLE plain; CREATE TABLE plain AS SELECT id FROM sales"),
    (
        "source: { table: src.plain }",
        "INSERT INTO spare TABLE plain; DROP TABLE plain; ALTER TABLE spare RENAME TO plain",
    ),
];

fn prepare(layout: Layout) -> Project {
    let project = Project::new(layout);
    project.database("src").execute(SOURCES);
    project.create("dwh.passed", "n int", "");
    project.create("dwh.copied", "id int", "1 \n 2");
    project
}

/// The flow reads the gate first. It would delete what it does not see of the source.
fn write_flow(project: &Project, source: &str) {
    let flow = format!(
        "steps:
  pass: {{ target: {{ from: src.gate, table: dwh.passed, mode: sync, keys: [n] }} }}
  rows: {{ {source} }}
  load: {{ target: {{ from: rows, table: dwh.copied, mode: sync, keys: [id], allow_empty: true }} }}"
    );
    project.write("flow.yaml", flow);
}

fn has_waiter(database: &Database) -> bool {
    let sql = "SELECT pid FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))";
    !database.lines(sql).is_empty()
}

#[test]
fn a_change_that_commits_just_after_the_snapshot_deletes_nothing() {
    let project = prepare(Layout::Split([Server::Postgres; 3]));
    let src = project.database("src");
    for (source, change) in CHANGES {
        // Describing a sql step would wait for the change, before the snapshot.
        write_flow(&project, &source.replace("datastore: src,", "datastore: src, columns: { id: int },"));
        src.execute(&format!("BEGIN; {change}"));
        let mut run = Running::start(&project, &["run", "flow.yaml"]);
        run.until("wait for the change", |_| has_waiter(src));
        src.execute("COMMIT");
        run.finish().success();
        assert_eq!(project.rows("dwh.copied").len(), 2, "{source}: {change}");
    }
}

#[test]
fn a_change_in_mid_run_waits_or_makes_the_run_begin_again() {
    for layout in [Layout::Split([Server::Postgres; 3]), Layout::One(Server::Postgres)] {
        let project = prepare(layout);
        let src = project.database("src");
        for (source, change) in &CHANGES[..5] {
            write_flow(&project, source);
            src.execute("SELECT pg_advisory_lock(7)");
            let mut run = Running::start(&project, &["run", "flow.yaml"]);
            run.until("reach the gate", |_| has_waiter(src));
            let changed = src.try_query(&format!("SET LOCAL lock_timeout = 20; {change}"));
            assert_eq!(changed.is_ok(), *source == HIDDEN, "{source}: {changed:?}");
            src.execute("SELECT pg_advisory_unlock(7)");
            run.finish().success();
            assert_eq!(project.rows("dwh.copied").len(), 2, "{source}");
        }
    }
}

#[test]
fn a_script_fails_rather_than_delete() {
    let project = prepare(Layout::One(Server::Postgres));
    let src = project.database("src");
    for (source, change) in CHANGES {
        write_flow(&project, source);
        project.write("flow.sql", project.output(&["sql", "flow.yaml"]));
        src.execute(&format!("BEGIN; {change}"));
        let mut client = src.client();
        client.arg("-f").arg(project.path("flow.sql"));
        let script = std::thread::spawn(move || crate::support::Outcome::of(&mut client));
        wait_until("wait for the change", || has_waiter(src));
        src.execute("COMMIT");
        script.join().unwrap().failure(3, &["was truncated, rewritten or replaced"]);
        assert_eq!(project.rows("dwh.copied").len(), 2, "{source}: {change}");
    }
}
