use serde_json::json;

use super::{copy, write_copy};
use crate::support::{Layout, Project, Server, in_each_layout};

in_each_layout!(the_size_of_a_table_is_estimated, |layout| {
    let project = Project::new(layout);
    let digits: Vec<_> = (0..30).map(|digit| digit.to_string()).collect();
    project.create("src.digits", "n int", &digits.join("\n"));
    project.create("src.large", "id int primary key", "");
    let source = project.database("src");
    source.execute("INSERT INTO large SELECT a.n * 900 + b.n * 30 + c.n FROM digits a, digits b, digits c");
    if matches!(source.server, Server::Mariadb | Server::Mysql) {
        source.execute("ANALYZE TABLE large");
    }
    write_copy(&project, "src.large", "dwh.copied");
    project.output(&["catalog"]);
    let catalog = project.read("catalog/src.yaml").unwrap();
    let rows: u64 = catalog.lines().find_map(|line| line.trim().strip_prefix("rows: ")).unwrap().parse().unwrap();
    assert!((13_500..54_000).contains(&rows), "27,000 rows were taken for {rows}");
});

in_each_layout!(the_server_tells_its_dialect, |layout| {
    let Layout::One(server) = layout else { return };
    let project = Project::new(layout);
    project.create("src.items", "id int", "1");
    write_copy(&project, "src.items", "dwh.copied");
    let script = project.output(&["sql", "copy.yaml"]);
    assert!(script.contains(&format!("({server:?})").to_lowercase()), "{script}");
});

#[test]
fn tables_are_found_in_schemas_and_in_any_case() {
    let project = Project::new(Layout::One(Server::Postgres));
    let database = project.database("dwh");
    database.execute(
        r#"CREATE SCHEMA "Stage"; CREATE SCHEMA mart;
        CREATE TABLE "Stage"."Größen" AS SELECT 1 AS id;
        CREATE TABLE "Stage".items AS SELECT 2 AS id;
        CREATE TABLE "Stage"."ITEMS" AS SELECT 3 AS id;
        CREATE TABLE public.items AS SELECT 4 AS id"#,
    );
    project.configure(&json!({ "src": { "schema": "stage" }, "dwh": { "schema": "mart" } }));
    for (name, id) in [("src.größen", "1"), ("src.items", "2"), ("src.ITEMS", "3"), ("src.public.items", "4")] {
        copy(&project, name, "dwh.copied", "auto");
        assert_eq!(database.lines("SELECT id FROM mart.copied"), [id], "{name}");
    }
    write_copy(&project, "src.itmes", "dwh.copied");
    project.call(&["check", "copy.yaml"]).failure(2, &["did you mean"]);
}

#[test]
fn reading_a_missing_sqlite_file_does_not_create_it() {
    let project = Project::empty();
    project.write("downdraft.yaml", "datastores: { src: { url: 'sqlite:gone.db' }, dwh: { url: 'sqlite:notes.txt' } }");
    write_copy(&project, "src.items", "src.copied");
    project.call(&["run", "copy.yaml"]).failure(2, &["items"]);
    assert!(!project.path("gone.db").exists());

    project.write("notes.txt", "These are somebody's notes, and no database.");
    write_copy(&project, "dwh.items", "dwh.copied");
    project.call(&["run", "copy.yaml"]).failure(1, &["dwh", "not a SQLite database"]);
}
