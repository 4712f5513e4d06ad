//! DuckDB's names, constraints and settings.

use serde_json::json;

use crate::support::{Layout, Outcome, Project, Server};

fn counts(project: &Project, pushdown: &str) -> [u64; 3] {
    let target = &project.json(&["run", "load.yaml", "--pushdown", pushdown])["flows"][0]["targets"][0];
    ["inserted", "updated", "deleted"].map(|change| target[change].as_u64().unwrap())
}

/// The file is test.db, so its catalog is `test`.
#[test]
#[ignore = "run by scripts/test --set duckdb"]
fn a_schema_may_have_the_name_of_a_catalog() {
    let project = Project::new(Layout::One(Server::Duckdb));
    let database = project.database("dwh");
    database.execute(
        "CREATE SCHEMA test.Test; CREATE SCHEMA test.temp; CREATE SCHEMA test.system;
        CREATE TABLE test.test.items AS SELECT 7 AS id; CREATE TABLE test.main.items AS SELECT 8 AS id",
    );
    project.configure(&json!({ "src": { "schema": "test" }, "dwh": { "schema": "temp" } }));
    project.write(
        "load.yaml",
        "steps:
  own: { sql: { datastore: src, text: SELECT id FROM items } }
  both: { query: SELECT id FROM src.items UNION SELECT id FROM own }
  kept: { data_transfer: { from: both, type: table, table: dwh.passing } }
  load: { target: { from: kept, table: dwh.copied, mode: sync, keys: [id], create: true } }
  more: { target: { from: kept, table: dwh.system.copied, mode: replace, create: true } }",
    );
    for way in ["auto", "off", "script"] {
        match way {
            "script" => database.run_script(&project.output(&["sql", "load.yaml"])).success(),
            pushdown => project.output(&["run", "load.yaml", "--pushdown", pushdown]),
        };
        assert_eq!(database.lines("FROM test.temp.copied UNION ALL FROM test.system.copied"), ["7", "7"], "{way}");
        database.execute("DROP TABLE test.temp.copied; DELETE FROM test.system.copied");
    }
}

#[test]
#[ignore = "run by scripts/test --set duckdb"]
fn a_row_that_is_referred_to_is_updated_in_place() {
    for pushdown in ["auto", "off"] {
        let project = Project::new(Layout::One(Server::Duckdb));
        let database = project.database("dwh");
        database.execute(
            "CREATE TABLE regions (id int PRIMARY KEY); INSERT INTO regions VALUES (1);
            CREATE TABLE shops (id int PRIMARY KEY, code text UNIQUE, region int REFERENCES regions, city text,
              mail text, tags text[], floors int, name text);
            CREATE INDEX by_city ON shops (city); CREATE UNIQUE INDEX by_mail ON shops (lower(mail));
            INSERT INTO shops VALUES (1, 'A', 1, NULL, 'a@', ['x'], 1, 'old'), (2, 'B', 1, 'Bern', 'b@', [], 1, 'old');
            CREATE TABLE sales (shop int REFERENCES SHOPS); INSERT INTO sales VALUES (1);
            CREATE TABLE given AS FROM shops; UPDATE given SET name = 'new'; UPDATE given SET code = 'C' WHERE id = 2",
        );
        project.write(
            "load.yaml",
            "steps: { load: { target: { from: dwh.given, table: dwh.shops, mode: upsert, keys: [id] } } }",
        );
        assert_eq!([counts(&project, pushdown), counts(&project, pushdown)], [[0, 2, 0], [0, 0, 0]]);
        assert_eq!(database.lines("SELECT id, code, name FROM shops ORDER BY id"), ["1 | A | new", "2 | C | new"]);

        database.execute("UPDATE given SET code = code || '2', name = 'newer'");
        project.call(&["run", "load.yaml", "--pushdown", pushdown]).failure(1, &["foreign key"]);
        assert_eq!(database.lines("SELECT DISTINCT name FROM shops"), ["new"]);
    }
}

#[test]
#[ignore = "run by scripts/test --set duckdb"]
fn parents_are_loaded_before_their_children() {
    let project = Project::new(Layout::One(Server::Duckdb));
    let database = project.database("dwh");
    database.execute("CREATE TABLE shops (id int PRIMARY KEY); CREATE TABLE sales (id int REFERENCES SHOPS)");
    project.write(
        "load.yaml",
        "steps:
  given: { query: SELECT 1 AS id }
  sales: { target: { from: given, table: dwh.sales } }
  shops: { target: { from: given, table: dwh.shops } }",
    );
    project.output(&["run", "load.yaml"]);
    assert_eq!(database.lines("SELECT id FROM sales JOIN shops USING (id)"), ["1"]);
}

#[test]
#[ignore = "run by scripts/test --set duckdb"]
fn neither_the_locale_nor_the_clients_settings_change_a_row() {
    let project = Project::new(Layout::One(Server::Duckdb));
    let database = project.database("dwh");
    database.execute(
        "CREATE TABLE given (seen timestamptz, name text); CREATE TABLE days (day date, name text, place bigint);
        INSERT INTO given VALUES ('2025-06-30 23:30:00+00', 'a'), (NULL, 'B'), (NULL, NULL)",
    );
    project.write(
        "load.yaml",
        "steps:
  days: { query: 'SELECT CAST(seen AS date) AS day, name, row_number() OVER (ORDER BY name) AS place FROM dwh.given' }
  load: { target: { from: days, table: dwh.days } }",
    );
    Outcome::of(project.command(&["run", "load.yaml"]).env("LC_ALL", "th_TH.UTF-8")).success();
    let settings =
        "SET default_collation = 'nocase'; SET default_order = 'DESC'; SET default_null_order = 'NULLS_FIRST';";
    database.run_script(&format!("{settings}\n{}", project.output(&["sql", "load.yaml"]))).success();
    assert_eq!(
        database.lines("SELECT *, count(*) FROM days GROUP BY ALL ORDER BY place"),
        ["NULL | B | 1 | 2", "2025-06-30 | a | 2 | 2", "NULL | NULL | 3 | 2"]
    );
}
