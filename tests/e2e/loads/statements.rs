//! `script`, `pre_sql`, `post_sql` and `truncate`.

use serde_json::json;

use super::{Way, ways};
use crate::support::{Database, Layout, Project, Server};

const SERVERS: [Server; 3] = [Server::Sqlite, Server::Postgres, Server::Mariadb];

fn script(text: &str, keys: &str) -> String {
    format!("steps:\n  tidy:\n    script: {{ datastore: dwh, text: {}{keys} }}", json!(text))
}

#[test]
fn a_script_is_all_or_nothing_and_after_orders_it() {
    for server in SERVERS {
        let project = Project::new(Layout::One(server));
        project.create("dwh.notes", "note varchar(9) not null", "");
        project.write(
            "z_first.yaml",
            script("INSERT INTO notes VALUES ('a;b'); -- first\nUPDATE notes SET note = upper(note);", ""),
        );
        let list = "after: [z_first]\nsteps: { out: { target: { from: dwh.notes, file: notes.csv } } }";
        project.write("a_then.yaml", list);
        assert!(project.output(&["diff", "z_first.yaml"]).contains("script of tidy"));
        assert_eq!(project.json(&["explain", "z_first.yaml"])["steps"]["tidy"]["runs_in"], "dwh");
        project.output(&["run", "."]);
        project.output(&["report", "."]);
        assert_eq!(project.read("notes.csv").as_deref(), Some("note\n\"A;B\"\n"));

        project.write("z_first.yaml", script("DELETE FROM notes; INSERT INTO notes VALUES (NULL)", ""));
        for way in [Way::Pushed, Way::Script] {
            assert_ne!(way.run(&project, &["z_first.yaml"]).status, Some(0));
            project.assert_rows("dwh.notes", "A;B");
        }
    }
}

#[test]
fn a_script_without_a_transaction_is_not_resumed_unasked() {
    let project = Project::new(Layout::One(Server::Postgres));
    project.create("dwh.notes", "note varchar(9)", "");
    project.write(
        "tidy.yaml",
        script("INSERT INTO notes VALUES ('a'); VACUUM notes; TABLE later", ", transaction: false"),
    );
    project.call(&["run", "."]).failure(1, &["step tidy", "later", "may have taken effect"]);
    project.create("dwh.later", "n int", "");
    project.call(&["run", "--resume"]).failure(2, &["--redo tidy", "--done tidy"]);
    project.assert_rows("dwh.notes", "a");
    project.output(&["run", "--resume", "--redo", "tidy"]);
    project.assert_rows("dwh.notes", "a \n a");
}

#[test]
fn the_load_sees_what_pre_sql_did_in_the_datastore_s_schema() {
    for server in [Server::Postgres, Server::Mariadb] {
        let project = Project::new(Layout::One(server));
        let (dwh, other) = (project.database("dwh"), (server == Server::Mariadb).then(|| Database::new(server)));
        let schema = other.as_ref().map_or("dev", |other| &other.name);
        dwh.execute(&format!("CREATE SCHEMA IF NOT EXISTS {schema}; CREATE TABLE {schema}.ships (imo int)"));
        project.create("src.ships", "imo int", "7");
        project.configure(&json!({ "dwh": { "schema": schema } }));
        let flow = "steps:
  load:
    target: { from: src.ships, table: dwh.ships, mode: upsert, keys: [imo], pre_sql: DELETE FROM ships,
              post_sql: INSERT INTO ships VALUES (8) }";
        project.write("load.yaml", flow);
        for way in ways(Layout::One(server)) {
            way.run(&project, &["load.yaml"]).success();
            assert_eq!(dwh.lines(&format!("SELECT imo FROM {schema}.ships ORDER BY 1")), ["7", "8"], "{way:?}");
            project.assert_rows("src.ships", "7");
        }
    }
}

#[test]
fn truncate_is_counted_and_rolled_back() {
    for server in SERVERS {
        let project = Project::new(Layout::One(server));
        project.create("dwh.depths", "n int not null", "1 \n 2");
        let flow = "steps:
  deeper: { query: 'SELECT nullif(n + 1, 5) AS n FROM dwh.depths' }
  load: { target: { from: deeper, table: dwh.depths, mode: replace, truncate: true } }";
        project.write("load.yaml", flow);
        assert_eq!(project.output(&["sql", "load.yaml"]).contains("TRUNCATE TABLE"), server == Server::Postgres);
        let counts = &project.json(&["run", "load.yaml", "--pushdown=off"])["flows"][0]["targets"][0];
        assert_eq!([&counts["inserted"], &counts["deleted"]], [2, 2]);
        Way::Script.run(&project, &["load.yaml"]).success();
        project.call(&["run", "load.yaml"]).failure(1, &["step load"]);
        project.assert_rows("dwh.depths", "3 \n 4");
    }
}

#[test]
fn mistakes_name_their_line_and_cause() {
    let project = Project::new(Layout::One(Server::Mariadb));
    project.create("dwh.notes", "note varchar(9)", "");
    let check = |flow: String, words: &[&str]| {
        project.write("flow.yaml", flow);
        project.call(&["check"]).failure(2, words);
    };
    let load = |keys: &str| format!("steps:\n  load:\n    target: {{ from: dwh.notes, table: dwh.notes, {keys} }}");
    check(load("pre_sql: [DO 1, TRUNCATE notes]"), &["flow.yaml:3", "MariaDB commits at this statement"]);
    check(load("post_sql: DO 1; COMMIT"), &["flow.yaml:3", "begins or ends a transaction"]);
    check(load("truncate: true"), &["`truncate` needs `mode: replace`"]);
    check(load("columns: { note: text }"), &["`columns` needs `create: true`"]);
    check(script("BEGIN; DO 1", ""), &["flow.yaml:3", "transaction: false"]);
    check(script("DO 'open", ""), &["flow.yaml:3", "unterminated string"]);
    check(script("-- nothing", ""), &["flow.yaml:3", "no statement"]);
    check(script("DO 1", "") + "\n  other: { query: SELECT 1 AS n }", &["flow.yaml:2", "only step"]);
    let early = "steps:
  top: { query: SELECT max(n) AS n FROM dwh.fresh }
  load: { target: { from: top, table: dwh.fresh, create: true } }";
    check(early.into(), &["flow.yaml:2", "only the `columns` of its target"]);
}
