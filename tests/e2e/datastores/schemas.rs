//! A `sql` step finds its tables in its datastore's `schema`.

use serde_json::json;

use crate::support::{Database, Layout, Project, Server};

/// The default schema has the table `orders` too. Gives what must be kept until the test ends.
fn develop(server: Server) -> (Project, Option<Database>) {
    let project = Project::new(Layout::One(server));
    let database = project.database("src");
    let other = matches!(server, Server::Mariadb | Server::Mysql).then(|| Database::new(server));
    let schema = other.as_ref().map_or("dev", |other| &other.name);
    if other.is_none() {
        database.execute("CREATE SCHEMA dev");
    }
    database
        .execute(&format!("CREATE TABLE {schema}.orders (who varchar(9)); INSERT INTO {schema}.orders VALUES ('dev')"));
    project.create("ref.orders", "who varchar(9)", "prod");
    project.create("ref.only_in_prod", "who varchar(9)", "prod");
    project.create("dwh.seen", "who varchar(9)", "");
    project.configure(&json!({ "src": { "schema": schema } }));
    (project, other)
}

fn write_flow(project: &Project, text: &str) {
    let steps = json!({
        "own": { "sql": { "datastore": "src", "text": text } },
        "plain": { "sql": { "datastore": "ref", "text": "SELECT who FROM orders" } },
        "both": { "query": "SELECT who FROM own UNION ALL SELECT who FROM plain" },
        "load": { "target": { "from": "both", "table": "dwh.seen", "mode": "replace" } },
    });
    project.write("flow.yaml", format!("steps: {steps}"));
}

fn is_kept_apart_from_the_default_schema(server: Server) {
    let (project, _other) = develop(server);
    write_flow(
        &project,
        "WITH orders2 AS (SELECT orders.who FROM orders) SELECT a.who FROM orders2 a, orders b WHERE a.who = b.who",
    );
    for pushdown in ["auto", "off"] {
        project.output(&["run", "flow.yaml", "--pushdown", pushdown]);
        project.assert_rows("dwh.seen", "dev \n prod");
    }
    project.set_rows("dwh.seen", "");
    project.database("dwh").run_script(&project.output(&["sql", "flow.yaml"])).success();
    project.assert_rows("dwh.seen", "dev \n prod");

    write_flow(&project, "SELECT who FROM only_in_prod");
    project.call(&["run", "flow.yaml"]).failure(2, &["only_in_prod"]);
}

#[test]
fn on_postgres() {
    is_kept_apart_from_the_default_schema(Server::Postgres);
}

#[test]
fn on_mariadb() {
    is_kept_apart_from_the_default_schema(Server::Mariadb);
}

#[test]
#[ignore = "run by scripts/test --set mysql"]
fn on_mysql() {
    is_kept_apart_from_the_default_schema(Server::Mysql);
}

#[test]
#[ignore = "run by scripts/test --set duckdb"]
fn on_duckdb() {
    is_kept_apart_from_the_default_schema(Server::Duckdb);
}

#[test]
fn its_functions_come_first_on_mariadb() {
    let (project, other) = develop(Server::Mariadb);
    other.as_ref().unwrap().execute("CREATE FUNCTION Whose() RETURNS text DETERMINISTIC RETURN 'dev'");
    project.database("src").execute("CREATE FUNCTION whose() RETURNS text DETERMINISTIC RETURN 'prod'");
    write_flow(&project, "SELECT whose() AS who FROM dual");
    project.output(&["run", "flow.yaml"]);
    project.assert_rows("dwh.seen", "dev \n prod");
}

#[test]
fn its_functions_come_first_and_the_others_are_still_found() {
    let (project, _) = develop(Server::Postgres);
    project.configure(&json!({ "src": { "schema": "DEV" } }));
    project.database("src").execute(
        "CREATE FUNCTION dev.whose() RETURNS text RETURN 'dev'; CREATE FUNCTION whose() RETURNS text RETURN 'prod';
        CREATE FUNCTION shared(who text) RETURNS text RETURN who",
    );
    write_flow(&project, "SELECT shared(w) AS who FROM whose() w, pg_class c, orders WHERE c.relname = 'seen'");
    project.output(&["catalog"]);
    for offline in [&[][..], &["--offline"]] {
        project.output(&[&["run", "flow.yaml"], offline].concat());
        project.assert_rows("dwh.seen", "dev \n prod");
    }
}
