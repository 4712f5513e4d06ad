//! `create` makes a missing schema, and `check` tells where a run could not.

use std::process::Stdio;

use serde_json::json;

use crate::support::{Database, Layout, Project, Server};

fn copy_to(table: &str) -> String {
    format!("steps:\n  load: {{ target: {{ from: src.ships, table: {table}, mode: replace, create: true }} }}")
}

fn ships(server: Server) -> Project {
    let project = Project::new(Layout::One(server));
    project.create("src.ships", "imo int", "7");
    project
}

#[test]
fn runs_that_need_one_new_schema_take_turns() {
    let project = ships(Server::Postgres);
    let flows = ["a", "b", "c", "d"];
    flows.iter().for_each(|name| project.write(&format!("{name}.yaml"), copy_to(&format!("dwh.mart.{name}"))));
    assert!(project.output(&["diff", "a.yaml"]).contains("CREATE SCHEMA IF NOT EXISTS mart;"));
    let start =
        |name| project.command(&["run", &format!("{name}.yaml")]).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    for run in flows.map(start) {
        assert!(run.unwrap().wait().unwrap().success());
    }
    let dwh = project.database("dwh");
    assert_eq!(dwh.lines("SELECT * FROM mart.a, mart.b, mart.c, mart.d"), ["7 | 7 | 7 | 7"]);

    // A schema that exists is found in any letter case.
    project.write("e.yaml", copy_to("dwh.MART.e"));
    assert!(!project.output(&["sql", "e.yaml"]).contains("CREATE SCHEMA"));
    project.output(&["run", "e.yaml"]);
    assert_eq!(dwh.lines("SELECT * FROM mart.e"), ["7"]);

    // A saved catalog does not tell whether the schema is there.
    project.write("f.yaml", copy_to("dwh.lake.f"));
    project.output(&["catalog"]);
    dwh.run_script(&project.output(&["sql", "f.yaml", "--offline"])).success();
    assert_eq!(dwh.lines("SELECT * FROM lake.f"), ["7"]);
}

#[test]
fn on_mariadb_a_datastore_s_schema_is_a_new_database() {
    let (project, other) = (ships(Server::Mariadb), Database::new(Server::Mariadb));
    let dwh = project.database("dwh");
    dwh.execute(&format!("DROP DATABASE {}", other.name));
    project.configure(&json!({ "dwh": { "schema": other.name } }));
    project.write("load.yaml", copy_to("dwh.fleet"));
    project.output(&["run", "load.yaml"]);
    assert_eq!(dwh.lines(&format!("SELECT * FROM {}.fleet", other.name)), ["7"]);
}

#[test]
fn check_fails_where_a_run_would_lack_a_schema() {
    let project = ships(Server::Sqlite);
    project.write("load.yaml", copy_to("dwh.mart.fleet"));
    project.call(&["check"]).failure(2, &["load.yaml:2", "no schema mart", "SQLite cannot create one"]);

    let project = ships(Server::Postgres);
    let parked = "\n  parked: { data_transfer: { from: src.ships, type: table, table: dwh.scratch.parked } }";
    project.write("load.yaml", copy_to("dwh.fleet").replace("src.ships", "parked") + parked);
    project.call(&["check"]).failure(2, &["load.yaml:3", "no schema scratch"]);

    let dwh = project.database("dwh");
    let url = |option: &str| format!("{}?options=-c%20{option}", dwh.url);
    let use_url = |url: String| {
        project.write("downdraft.yaml", json!({ "datastores": { "src": dwh.url, "dwh": url } }).to_string())
    };
    use_url(url("search_path%3Dnowhere"));
    project.write("load.yaml", copy_to("dwh.fleet"));
    project.call(&["check"]).failure(2, &["load.yaml:2", "no default schema"]);
    use_url(url("role%3Dpg_monitor"));
    project.write("load.yaml", copy_to("dwh.mart.fleet"));
    project.call(&["check"]).failure(2, &["load.yaml:2", "may not create one"]);
}
