//! A table or file is one thing under all its names. In each test the reader's name sorts before the writer's.

use serde_json::json;

use super::{SQLITE, birds, flow};
use crate::support::{Layout, Project, Server, in_each_layout};

fn count_birds(project: &Project, table: &str) {
    project.create("dwh.total", "n bigint", "");
    project.write("a_count.yaml", flow(&format!("SELECT count(*) AS n FROM {table}"), "dwh.total", ""));
}

/// Adds the datastore `other`, which reaches the database of `dwh` by another name of its host.
fn add_second_url(project: &Project) {
    let url = project.database("dwh").url.replace("127.0.0.1", "localhost");
    assert_ne!(url, project.database("dwh").url);
    project.configure(&json!({ "other": { "url": url } }));
}

in_each_layout!(
    a_reader_of_a_view_comes_after_the_writer_of_its_table,
    |layout| {
        let project = birds(layout);
        project.database("dwh").execute("CREATE VIEW inner_view AS SELECT id FROM birds");
        project.database("dwh").execute("CREATE VIEW outer_view AS SELECT id FROM inner_view");
        count_birds(&project, "dwh.outer_view");
        assert_eq!(project.json(&["check"])["flows"][0]["flow"], "birds");
        project.output(&["run", "."]);
        project.assert_rows("dwh.total", "3");
    },
    and duckdb
);

#[test]
fn two_urls_of_one_database_name_the_same_tables() {
    for server in [Server::Postgres, Server::Mariadb] {
        let project = birds(Layout::One(server));
        add_second_url(&project);
        count_birds(&project, "other.birds");
        project.output(&["run", "."]);
        project.assert_rows("dwh.total", "3");

        let again = "  again: { target: { from: rows, table: other.total } }\n";
        project.write("a_count.yaml", project.read("a_count.yaml").unwrap() + again);
        project.call(&["run", "a_count.yaml"]).failure(2, &["dwh.total", "other.total", "two URLs"]);
    }
}

#[test]
fn partitions_and_the_search_path_are_followed() {
    let project = birds(Layout::One(Server::Postgres));
    let dwh = project.database("dwh");
    dwh.execute(&format!(
        "CREATE SCHEMA far; ALTER DATABASE {} SET search_path = public, far;
        CREATE TABLE far.all_birds (LIKE birds) PARTITION BY LIST (id);
        ALTER TABLE far.all_birds ATTACH PARTITION birds DEFAULT",
        dwh.name
    ));
    count_birds(&project, "dwh.all_birds");
    project.output(&["run", "."]);
    project.assert_rows("dwh.total", "3");
}

#[cfg(unix)]
#[test]
fn a_file_is_found_through_links_and_in_folders_with_brackets() {
    let project = Project::empty();
    project.write("load [eu]/x/1.csv", "v\nold\n");
    std::os::unix::fs::symlink("x", project.path("load [eu]/inbox")).unwrap();
    let copy = "steps: { all: { source: { file: 'inbox/*.csv' } }, copy: { target: { from: all, file: out.csv } } }";
    project.write("load [eu]/a.yaml", copy);
    let make =
        "steps: { one: { query: \"SELECT 'new' AS v\" }, make: { target: { from: one, file: ./x/../x/1.csv } } }";
    project.write("load [eu]/b.yaml", make);
    project.output(&["run", "load [eu]"]);
    assert_eq!(project.read("load [eu]/out.csv").unwrap(), "v\nnew\n");
}

#[cfg(unix)]
#[test]
fn two_paths_of_one_sqlite_file_are_one_database() {
    let project = birds(SQLITE);
    std::fs::hard_link(&project.database("dwh").name, project.path("same.db")).unwrap();
    project.configure(&json!({ "other": { "url": "sqlite:same.db" } }));
    count_birds(&project, "other.birds");
    let again = "  again: { target: { from: rows, table: other.total } }\n";
    project.write("a_count.yaml", project.read("a_count.yaml").unwrap() + again);
    project.output(&["run", ".", "--lock-timeout", "5s"]);
    project.assert_rows("dwh.total", "3 \n 3");
}

#[test]
fn a_flow_with_a_slip_in_its_yaml_is_not_passed_over() {
    let project = birds(SQLITE);
    let steps = "\n  load: { target: { from: src.sighted, table: dwh.other, create: true } }";
    for start in
        ["description: A stray space.\n steps:", "Steps:", "description: |\n  Indented.\n  steps:", "{ \"steps\": {"]
    {
        project.write("slip.yaml", format!("{start}{steps}"));
        project.call(&["run", "."]).failure(2, &["slip.yaml"]);
    }
    let misspelt = "step:\n  load:\n    target:\n      mode: replace\n      from: src.sighted\n      table: dwh.other";
    for text in [misspelt, "steps\n  rows: { query: SELECT 1 }", "description: Cut short.\nste"] {
        project.write("slip.yaml", text);
        project.call(&["run", "."]).failure(2, &["slip.yaml"]);
    }
    project.assert_rows("dwh.birds", "");
    project.write("slip.yaml", "image: {{ .Values.image }}\n  - not: [a flow");
    project.output(&["run", "."]);
}
