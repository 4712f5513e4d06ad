//! What `downdraft sql` prints, given to the databases' own clients.

use crate::support::{Layout, Project, Server};

const NEW_TABLE: &str = "
steps:
  ships: { query: 'SELECT imo, 100 / crew AS share FROM src.ships' }
  load: { target: { from: ships, table: dwh.fleet, create: true } }
";

fn a_failed_script_leaves_no_new_table(server: Server) {
    let project = Project::new(Layout::One(server));
    project.create("src.ships", "imo int, crew int", "10 | 0");
    project.write("load.yaml", NEW_TABLE);
    let (script, database) = (project.output(&["sql", "load.yaml"]), project.database("dwh"));
    assert!(database.run_script(&script).stderr.contains("division by zero"));
    project.assert_no_other_tables();

    project.set_rows("src.ships", "10 | 4");
    assert_eq!(database.run_script(&script).stderr, "");
    project.declare("dwh.fleet", "imo int, share bigint");
    project.assert_rows("dwh.fleet", "10 | 25");

    // The table is no longer the script's own to drop.
    project.set_rows("src.ships", "11 | 0");
    assert!(database.run_script(&script).stderr.contains("division by zero"));
    project.assert_rows("dwh.fleet", "10 | 25");
}

#[test]
fn a_failed_script_leaves_no_new_table_in_sqlite() {
    a_failed_script_leaves_no_new_table(Server::Sqlite);
}

#[test]
fn a_failed_script_leaves_no_new_table_in_postgres() {
    a_failed_script_leaves_no_new_table(Server::Postgres);
}

#[test]
fn a_failed_script_leaves_no_new_table_in_mariadb() {
    a_failed_script_leaves_no_new_table(Server::Mariadb);
}

#[test]
fn a_name_that_the_database_would_cut_is_a_mistake() {
    let project = Project::new(Layout::One(Server::Postgres));
    project.create("src.ships", "imo int, crew int", "");
    project.write("load.yaml", NEW_TABLE.replace("share", &"n".repeat(64)));
    project.call(&["check", "load.yaml"]).failure(2, &["at most 63 bytes"]);
}

#[test]
fn a_guard_in_postgres_raises_its_own_message() {
    let project = Project::new(Layout::One(Server::Postgres));
    project.create("src.ships", "name text", "");
    project.create("dwh.fleet", "name text", "Auk");
    let cases = [
        ("sync, keys: [name]", "Tern \"2\" \n Tern \"2\"", "the input has several rows with name = Tern \"2\"; remove"),
        ("replace", "", "the input is empty, and would replace rows of dwh.fleet; if that is right, set allow_empty"),
    ];
    for (mode, rows, message) in cases {
        project.set_rows("src.ships", rows);
        project.write(
            "load.yaml",
            format!("steps: {{ load: {{ target: {{ from: src.ships, table: dwh.fleet, mode: {mode} }} }} }}"),
        );
        let errors = project.database("dwh").run_script(&project.output(&["sql", "load.yaml"])).stderr;
        assert!(errors.contains(&format!("ERROR:  downdraft: {message}")), "{errors}");
        project.call(&["run", "load.yaml"]).failure(1, &[message]);
        project.assert_rows("dwh.fleet", "Auk");
    }
}

#[test]
fn a_script_does_not_test_what_constants_decide() {
    let project = Project::new(Layout::One(Server::Postgres));
    project.create("src.ships", "imo int primary key, name text", "10 | Tern \n 11 | Auk");
    project.create("dwh.fleet", "imo int primary key, name text", "10 | Gull \n 12 | Smew");
    project.create("dwh.log", "imo int, name text, kind char(1)", "");
    project.write(
        "load.yaml",
        r#"steps:
             changes: { table_comparison: { from: src.ships, table: dwh.fleet, keys: [imo], deletes: all } }
             noted:
               map_operation:
                 from: changes
                 insert: { set: { kind: "'I'" } }
                 update: { to: insert, set: { kind: "'U'" } }
                 delete: { to: insert, set: { kind: "'D'" } }
             load: { target: { from: noted, table: dwh.log } }"#,
    );
    let script = project.output(&["sql", "load.yaml"]);
    for noise in ["rtrim", "too long", "WHEN CASE", "OR op = 'delete'", "END = "] {
        assert!(!script.contains(noise), "{noise} in\n{script}");
    }
    project.database("dwh").run_script(&script).success();
    project.assert_rows("dwh.log", "10 | Tern | U \n 11 | Auk | I \n 12 | Smew | D");
}

#[test]
fn a_transfer_from_a_file_fills_one_table() {
    let project = Project::new(Layout::One(Server::Postgres));
    project.write("ships.csv", "name\n Tern\n");
    project.create("dwh.fleet", "name text", "");
    project.write(
        "load.yaml",
        "steps:
           ships: { source: { file: ships.csv } }
           named: { query: 'SELECT trim(name) AS name FROM ships' }
           moved: { data_transfer: { from: named, type: table, datastore: dwh } }
           load: { target: { from: moved, table: dwh.fleet } }",
    );
    let script = project.output(&["sql", "load.yaml"]);
    assert_eq!(script.matches("CREATE TEMPORARY TABLE").count(), 1, "{script}");
    project.output(&["run", "load.yaml"]);
    project.assert_rows("dwh.fleet", "Tern");
}

#[test]
fn changes_from_the_engine_fill_one_table() {
    let project = Project::new(Layout::One(Server::Postgres));
    project.create("src.ships", "imo int primary key, name text", "");
    project.create("dwh.fleet", "imo int primary key, name text", "");
    let target = "from: src.ships, table: dwh.fleet, mode: sync, keys: [imo], method: cached";
    project.write("load.yaml", format!("steps: {{ load: {{ target: {{ {target} }} }} }}"));
    let script = project.output(&["sql", "load.yaml"]);
    assert_eq!(script.matches("CREATE TEMPORARY TABLE").count(), 1, "{script}");
}

#[test]
fn a_file_that_is_staged_for_a_comparison_is_read_once() {
    let project = Project::new(Layout::One(Server::Postgres));
    project.write("ships.csv", "imo\n10\n");
    project.create("dwh.fleet", "imo bigint", "11");
    project.write(
        "load.yaml",
        "steps:
           ships: { source: { file: ships.csv } }
           load: { target: { from: ships, table: dwh.fleet, mode: sync, keys: [imo] } }",
    );
    let script = project.output(&["sql", "load.yaml"]);
    assert!(script.contains("FULL JOIN") && script.matches("Reads ships.csv").count() == 1, "{script}");
}
