//! The optimizer's moves on real databases: the right rows, and only few of them through the engine.

use serde_json::json;
use url::Url;

use super::{explained, loading, write_flow};
use crate::support::{Layout, Project, Server};

const PARCELS: u64 = 3_000;
const CLAIMED: &str = "SELECT p.id, p.weight, c.reason FROM src.parcels p JOIN ref.claims c ON c.parcel = p.id";
const CLAIMED_ROWS: &str = "7 | 70 | lost \n 7 | 70 | late \n 2900 | 29000 | wet";

/// Many parcels in `src`, and a few claims in `ref`.
fn parcels(source: Server) -> Project {
    let project = Project::new(Layout::Split([source, Server::Postgres, Server::Postgres]));
    let rows: Vec<_> = (1..=PARCELS).map(|id| format!("{id} | {}", id * 10)).collect();
    project.create("src.parcels", "id int primary key, weight int", &rows.join("\n"));
    project.create(
        "ref.claims",
        "parcel int, reason text",
        "7 | lost \n 7 | late \n 2900 | wet \n 9999 | odd \n NULL | none",
    );
    project.declare("dwh.result", "id int, weight int, reason text");
    let analyze = if source == Server::Mariadb { "ANALYZE TABLE parcels" } else { "ANALYZE parcels" };
    project.database("src").execute(analyze);
    project.database("ref").execute("ANALYZE claims");
    project
}

fn rows_read(project: &Project, options: &[&str]) -> u64 {
    project.json(&[&["run", "flow.yaml"], options].concat())["flows"][0]["rows_read"].as_u64().unwrap()
}

#[test]
fn shipped_keys_bring_back_only_the_matches() {
    for source in [Server::Postgres, Server::Sqlite, Server::Mariadb] {
        let project = parcels(source);
        write_flow(&project, &loading(CLAIMED));
        assert_eq!(rows_read(&project, &[]), 5 + 2, "from {source:?}");
        project.assert_rows("dwh.result", CLAIMED_ROWS);
    }
}

#[test]
fn keys_of_several_columns_are_shipped_whole() {
    let query = "SELECT p.id, p.weight, c.reason
        FROM src.parcels p JOIN ref.weighed c ON c.weight = p.weight AND c.parcel = p.id";
    for source in [Server::Postgres, Server::Sqlite, Server::Mariadb] {
        let project = parcels(source);
        let weighed = "2900 | 29000 | wet \n 7 | 70 | lost \n 7 | 70 | late \n 8 | 70 | mixed \n 9 | NULL | none";
        project.create("ref.weighed", "parcel int, weight int, reason text", weighed);
        project.database("ref").execute("ANALYZE weighed");
        write_flow(&project, &loading(query));
        assert_eq!(rows_read(&project, &[]), 5 + 2, "from {source:?}");
        project.assert_rows("dwh.result", CLAIMED_ROWS);
    }
}

#[test]
fn shipping_keys_needs_no_right_but_select() {
    let project = parcels(Server::Postgres);
    let source = project.database("src");
    let reader = format!("{}_reader", source.name);
    source.execute(&format!(
        "CREATE ROLE {reader} LOGIN PASSWORD 'reading'; REVOKE TEMPORARY ON DATABASE {} FROM PUBLIC;
         GRANT SELECT ON parcels TO {reader}",
        source.name
    ));
    let mut url: Url = source.url.parse().unwrap();
    url.set_username(&reader).and_then(|()| url.set_password(Some("reading"))).unwrap();
    project.write("downdraft.yaml", project.read("downdraft.yaml").unwrap().replace(&source.url, url.as_str()));
    write_flow(&project, &loading(CLAIMED));
    let outcome = project.call(&["run", "flow.yaml"]);
    source.execute(&format!("DROP OWNED BY {reader}; DROP ROLE {reader}"));
    outcome.success();
    project.assert_rows("dwh.result", CLAIMED_ROWS);
}

#[test]
fn too_many_keys_fall_back_to_a_scan() {
    let project = parcels(Server::Postgres);
    write_flow(&project, &loading(CLAIMED));
    project.database("dwh").execute("CREATE TABLE result (id int, weight int, reason text)");
    // The saved catalog goes on saying that the claims are few.
    project.output(&["catalog"]);
    project.database("ref").execute("INSERT INTO claims SELECT -n, 'bulk' FROM generate_series(1, 2000) n");
    assert_eq!(rows_read(&project, &["--offline"]), 2_005 + PARCELS);
    project.assert_rows("dwh.result", CLAIMED_ROWS);
}

#[test]
fn a_few_changes_read_only_their_own_rows_of_the_table() {
    let project = parcels(Server::Postgres);
    project.create("ref.weighed", "id int primary key, weight int", "7 | 71 \n 8 | 80 \n 5000 | 1");
    project.database("ref").execute("ANALYZE weighed");
    let steps = json!({ "load": { "target": { "from": "ref.weighed", "table": "src.parcels", "mode": "upsert", "keys": ["id"] } } });
    write_flow(&project, &steps);
    project.configure(&json!({ "src": { "auto_transfer": false } }));
    assert_eq!(rows_read(&project, &[]), 3 + 2);
    let changed = project.database("src").lines("SELECT * FROM parcels WHERE weight <> id * 10 ORDER BY id");
    assert_eq!(changed, ["7 | 71", "5000 | 1"]);
}

#[test]
fn a_foreign_schema_keeps_a_join_across_databases_out_of_the_engine() {
    let project = parcels(Server::Postgres);
    for datastore in ["src", "ref"] {
        let url: Url = project.database(datastore).url.parse().unwrap();
        let password = url.password().map(|password| format!(", password '{password}'")).unwrap_or_default();
        project.database("dwh").execute(&format!(
            "CREATE EXTENSION IF NOT EXISTS postgres_fdw;
             CREATE SERVER {datastore} FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '{}', port '{}', dbname '{}');
             CREATE USER MAPPING FOR CURRENT_USER SERVER {datastore} OPTIONS (user '{}'{password});
             CREATE SCHEMA from_{datastore};
             IMPORT FOREIGN SCHEMA public FROM SERVER {datastore} INTO from_{datastore}",
            url.host_str().unwrap(),
            url.port().unwrap_or(5432),
            project.database(datastore).name,
            url.username(),
        ));
    }
    project.configure(&json!({ "dwh": { "links": { "src": "from_src", "ref": "from_ref" } } }));
    assert_eq!(explained(&project, &loading(CLAIMED), &[])["pushdown"], "full");
    assert_eq!(rows_read(&project, &[]), 0);
    project.assert_rows("dwh.result", CLAIMED_ROWS);
}
