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
