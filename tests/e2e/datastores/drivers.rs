//! What is particular to ADBC drivers.

use std::net::TcpListener;

use serde_json::json;

use super::write_copy;
use crate::support::{Databases, Layout, Project, Server};

#[test]
fn a_missing_driver_says_how_to_install_it() {
    let project = Project::empty();
    write_copy(&project, "lake.items", "lake.copied");
    for (settings, advice) in [
        ("url: 'duckdb:lake.duckdb', driver: ./absent/libduckdb.so", "install libduckdb"),
        ("url: 'ann:s3cr3t@account/lake', driver: ./absent/driver.so, dialect: snowflake", "arrow.apache.org/adbc"),
    ] {
        project.write("downdraft.yaml", format!("datastores:\n  lake: {{ {settings} }}\n"));
        let message = project.call(&["run", "copy.yaml"]).failure(1, &["lake", advice, "ADBC_DRIVER_PATH"]);
        assert!(!message.contains("s3cr3t"), "{message}");
    }
}

/// DuckDB computes a result only as far as it is read.
#[test]
#[ignore = "run by scripts/test --set duckdb"]
fn duckdb_finds_a_repeated_key_at_the_end_of_a_large_input() {
    let project = Project::new(Layout::One(Server::Duckdb));
    let database = project.database("dwh");
    database.execute("CREATE TABLE items AS SELECT least(range, 299998) AS id FROM range(300000)");
    project.create("dwh.copied", "id bigint", "");
    let flow = "steps:
  items: { source: { table: src.items } }
  load: { target: { from: items, table: dwh.copied, mode: sync, keys: [id] } }";
    project.write("copy.yaml", flow);
    project.call(&["run", "copy.yaml"]).failure(1, &["299998"]);
    project.assert_rows("dwh.copied", "");
}

#[test]
#[ignore = "run by scripts/test --set duckdb"]
fn duckdb_keeps_its_collations_and_generated_columns_to_itself() {
    let project = Project::new(Layout::One(Server::Duckdb));
    project.database("dwh").execute(
        "CREATE TABLE items (name varchar COLLATE nocase); INSERT INTO items VALUES ('ox'), ('OX');
        CREATE TABLE copied (name varchar, size bigint AS (length(name)))",
    );
    let flow = "steps:
  items: { query: SELECT name FROM src.items WHERE name = 'ox' }
  load: { target: { from: items, table: dwh.copied, mode: sync, keys: [name] } }";
    project.write("copy.yaml", flow);
    assert_eq!(project.json(&["run", "copy.yaml"])["flows"][0]["rows_read"], 0);
    assert_eq!(project.database("dwh").lines("SELECT * FROM copied"), ["ox | 2"]);
}

#[test]
#[ignore = "run by scripts/test --set adbc"]
fn adbc_describes_and_reads_a_sql_step() {
    let project = Project::over(&Databases::through_adbc(1));
    project.write(
        "ask.yaml",
        "steps:\n  ask:\n    sql: { datastore: src, text: \"SELECT 1 AS n, 1.50 AS d, '::1'::inet AS i\" }\n",
    );
    assert_eq!(project.json(&["preview", "ask.yaml", "ask"])["rows"][0]["values"], json!([1, "1.50", "::1/128"]));
}

#[test]
#[ignore = "run by scripts/test --set adbc"]
fn adbc_knows_of_postgresql_what_the_built_in_connector_does() {
    let project = Project::over(&Databases::through_adbc(1));
    let database = project.database("dwh");
    database.execute(
        r#"CREATE DOMAIN document AS jsonb;
        CREATE TABLE "a;'b" (id int PRIMARY KEY, "c, ""d"" \)" document, fee money, at time(0)) PARTITION BY HASH (id);
        CREATE TABLE part PARTITION OF "a;'b" FOR VALUES WITH (MODULUS 1, REMAINDER 0); CREATE INDEX ON "a;'b" (at);
        CREATE TABLE child (id int REFERENCES "a;'b" ON DELETE CASCADE); ALTER TABLE "a;'b" ENABLE ROW LEVEL SECURITY"#,
    );
    project.write("given.csv", "id,fee,at\n1,1.005,01:02:03.6\n");
    let flow = r#"steps:
  given: { source: { file: given.csv } }
  load: { target: { from: given, table: dwh."a;'b", mode: upsert, keys: [id] } }"#;
    project.write("load.yaml", flow);
    for inserted in [1, 0] {
        let target = &project.json(&["run", "load.yaml"])["flows"][0]["targets"][0];
        assert_eq!([&target["inserted"], &target["updated"]], [inserted, 0]);
    }
    let saved = || {
        project.output(&["catalog"]);
        project
            .read("catalog/dwh.yaml")
            .unwrap()
            .lines()
            .filter(|line| !line.contains("rows:") && !line.starts_with("same_"))
            .collect::<String>()
    };
    let through_adbc = saved();
    project.write("downdraft.yaml", format!("datastores: {{ dwh: '{}' }}", database.url));
    std::fs::remove_dir_all(project.path("catalog")).unwrap();
    assert_eq!(through_adbc, saved());
    assert!(through_adbc.contains("on_delete: cascade"), "{through_adbc}");
}

#[test]
#[ignore = "run by scripts/test --set adbc"]
fn adbc_failures_name_the_datastore_and_hide_the_password() {
    let (databases, silent) = (Databases::through_adbc(1), TcpListener::bind("127.0.0.1:0").unwrap());
    let (project, address) = (Project::empty(), silent.local_addr().unwrap());
    write_copy(&project, "erp.items", "erp.copied");
    for url in [
        format!("postgresql://ann:s3cr3t@{address}/erp?connect_timeout=1"),
        format!("postgresql://ann:s3cr3t%zz@{address}/erp"),
    ] {
        let settings = json!({ "erp": { "url": url, "driver": databases.of("src").driver, "dialect": "postgres" } });
        project.write("downdraft.yaml", format!("datastores: {settings}"));
        let message = project.call(&["run", "copy.yaml"]).failure(1, &["datastore erp"]);
        assert!(!message.contains("s3cr3t"), "{message}");
    }
}
