use super::{SQLITE, birds, flow};
use crate::support::{Project, in_each_layout};

const NO_URLS: &str = "datastores: { src: \"${NO_SRC}\", ref: \"${NO_REF}\", dwh: \"${NO_DWH}\" }";

in_each_layout!(a_saved_catalog_gives_the_same_script_without_urls_or_files, |layout| {
    let project = birds(layout);
    project.write("rings.csv", "id,ring\n1,A7\n");
    let steps = "steps:
  rings: { source: { file: rings.csv } }
  named: { sql: { datastore: src, text: \"SELECT id, name FROM sighted\" } }
  both: { query: \"SELECT n.id, n.name || r.ring AS name FROM named n JOIN rings r ON r.id = n.id\" }
  load: { target: { from: both, table: dwh.ringed, create: true } }";
    project.write("ringed.yaml", steps);
    let script = project.output(&["sql", "."]);
    project.output(&["catalog"]);
    project.write("downdraft.yaml", NO_URLS);
    std::fs::remove_file(project.path("rings.csv")).unwrap();
    assert_eq!(project.output(&["sql", ".", "--offline"]), script);
});

in_each_layout!(a_stale_catalog_loads_nothing, |layout| {
    let project = birds(layout);
    project.call(&["check", "--offline"]).failure(2, &["catalog/src.yaml", "downdraft catalog"]);
    project.output(&["catalog"]);
    project.database("dwh").execute("ALTER TABLE birds DROP COLUMN grams");
    project.call(&["run", "birds.yaml", "--offline"]).failure(1, &["dwh.birds", "grams", "downdraft catalog"]);
    assert_eq!(project.database("dwh").lines("SELECT count(*) FROM birds"), ["0"]);
});

#[test]
fn cataloguing_some_flows_keeps_what_the_others_need() {
    let project = birds(SQLITE);
    project.create("dwh.ids", "id int", "");
    project.write("ids.yaml", flow("SELECT id FROM src.sighted", "dwh.ids", ""));
    project.output(&["catalog", "birds.yaml"]);
    project.call(&["check", "--offline"]).failure(2, &["ids.yaml:5", "dwh.ids"]);
    project.output(&["catalog", "ids.yaml"]);
    project.output(&["check", "--offline"]);
    project.output(&["run", ".", "--offline"]);
    project.assert_rows("dwh.ids", "1 \n 2 \n 3");
}

#[test]
fn a_datastore_with_only_a_dialect_gives_scripts_and_no_runs() {
    let project = Project::empty();
    project.write("downdraft.yaml", "datastores: { erp: { dialect: postgres } }");
    project.write("copy.yaml", flow("SELECT doc FROM erp.moves", "erp.archive.moves", ""));
    project.call(&["sql", "copy.yaml"]).failure(2, &["catalog/erp.yaml"]);
    project.write("catalog/erp.yaml", "tables:\n  moves: { columns: { doc: intt } }");
    project.call(&["sql", "copy.yaml"]).failure(2, &["catalog/erp.yaml:2", "`intt` is not a type"]);
    let by_hand = "tables:\n  moves: { columns: { doc: int } }\n  archive.moves: { columns: { doc: int } }";
    project.write("catalog/erp.yaml", by_hand);
    assert!(project.output(&["sql", "copy.yaml"]).contains("INSERT INTO archive.moves"));
    project.call(&["run", "copy.yaml"]).failure(2, &["`erp` has no `url`"]);
    project.output(&["catalog"]);
    assert_eq!(project.read("catalog/erp.yaml").unwrap(), by_hand);
}
