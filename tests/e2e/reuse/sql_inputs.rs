use serde_json::json;

use super::{fleet, on_sqlite, write_load};
use crate::support::{Layout, Server, on_each_server};

on_each_server!(one_name_may_stand_for_other_rows_in_each_step);
fn one_name_may_stand_for_other_rows_in_each_step(server: Server) {
    let project = fleet(Layout::One(server));
    // The input hides a table of its name, and is read twice.
    let text = "SELECT a.imo, b.name FROM ships a JOIN ships b ON a.imo = b.imo";
    let steps = json!({ "own": { "sql": { "datastore": "src", "inputs": ["ships"], "text": text } } });
    project.write("own.yaml", format!("inputs: [ships]\noutput: own\nsteps: {steps}\n"));
    let steps = [
        "large: { query: \"SELECT imo + 1 AS imo, name FROM src.ships WHERE imo > 100\" }",
        "a: { use: { file: own.yaml, inputs: { ships: large } } }",
        "b: { use: { file: own.yaml, inputs: { ships: a } } }",
        "c: { use: { file: own.yaml, inputs: { ships: src.ships } } }",
        "result: { query: SELECT * FROM b WHERE imo > 0 UNION ALL SELECT * FROM c }",
    ];
    write_load(&project, &steps);
    assert_eq!(project.json(&["run", "load.yaml"])["flows"][0]["rows_read"], 0);
    project.assert_rows("dwh.fleet", "256 | Tern \n 255 | Tern \n 16 | Skua");

    project.output(&["catalog"]);
    let script = |more: &[&str]| project.output(&[&["sql", "load.yaml"], more].concat());
    assert_eq!(script(&["--offline"]), script(&[]));
}

#[test]
fn rows_from_elsewhere_need_auto_transfer() {
    let project = fleet(Layout::Split([Server::Sqlite; 3]));
    let own = |datastore: &str| {
        let text = "SELECT imo, upper(name) AS name FROM src_ships";
        write_load(
            &project,
            &[&format!("result: {{ sql: {{ datastore: {datastore}, inputs: [src.ships], text: '{text}' }} }}")],
        );
    };
    project.create("ref.other", "id int", "");
    own("ref");
    project.call(&["check", "load.yaml"]).failure(2, &["load.yaml:2", "must be moved into ref", "auto_transfer: true"]);

    // The flow loads this one, which is enough for a preview too.
    own("dwh");
    project.assert_preview(&["load.yaml", "result"], "name text", "normal | TERN \n normal | SKUA");
    let lineage = project.json(&["lineage", "load.yaml"]).to_string();
    assert!(lineage.contains("src.ships.name"), "{lineage}");
}

on_each_server!(a_script_gives_the_text_its_own_clock);
fn a_script_gives_the_text_its_own_clock(server: Server) {
    let project = fleet(Layout::One(server));
    let text = "SELECT imo, name FROM ships WHERE imo > 100 AND :as_of > '2020-01-01' AND :as_of = :as_of";
    write_load(&project, &[&format!("result: {{ sql: {{ datastore: src, params: [as_of], text: \"{text}\" }} }}")]);
    project.database("dwh").run_script(&project.output(&["sql", "load.yaml"])).success();
    project.assert_rows("dwh.fleet", "255 | Tern");
}

#[test]
fn a_parameter_must_be_declared() {
    let project = on_sqlite();
    let own = |params: &str| {
        format!("result: {{ sql: {{ datastore: src, params: [{params}], text: 'SELECT :imo AS imo' }} }}")
    };
    write_load(&project, &[&own("imo")]);
    project.call(&["check", "load.yaml"]).failure(2, &["load.yaml:2", "there is no parameter `imo`"]);
    write_load(&project, &[&own("as_of")]);
    project.call(&["check", "load.yaml"]).failure(2, &["load.yaml:2", "but those in its `params`"]);
}
