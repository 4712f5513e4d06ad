use serde_json::json;

use super::{SQLITE, birds, flow};
use crate::support::in_each_layout;

const MISTAKEN: &str = "steps:
  rows:
    query: >
      SELECT id, 'größe' AS name,
        gramms AS grams
      FROM src.sighted
  load:
    target: { from: rows, table: dwh.birds, mod: sync }
  other: { target: { from: rwos, table: dwh.birds } }
";

#[test]
fn all_mistakes_are_shown_at_once_under_their_characters() {
    let project = birds(SQLITE);
    project.write("bad.yaml", MISTAKEN);
    let text =
        project.call(&["check", "bad.yaml"]).failure(2, &["bad.yaml:5:9", "`grams`", "`mode`", "`rows`", "3 mistakes"]);
    assert!(text.contains("5 |         gramms AS grams\n  |         ^^^^^^\n"), "{text}");

    let json: serde_json::Value =
        serde_json::from_str(&project.call(&["run", "bad.yaml", "--format", "json"]).stdout).unwrap();
    let places =
        json["mistakes"].as_array().unwrap().iter().map(|own| json!([own["line"], own["column"], own["end_column"]]));
    assert_eq!(places.collect::<Vec<_>>(), [json!([5, 9, 15]), json!([8, 45, 48]), json!([9, 28, 32])]);
    let codes: Vec<_> = json["mistakes"].as_array().unwrap().iter().map(|own| &own["code"]).collect();
    assert_eq!(codes, ["unknown_column", "unknown_key", "unknown_step"]);
    project.assert_rows("dwh.birds", "");
}

#[test]
fn a_file_as_editors_save_it_means_the_same() {
    let project = birds(SQLITE);
    let clean = project.read("birds.yaml").unwrap();
    let script = project.output(&["sql", "birds.yaml"]);
    let utf16 = |text: String| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let (rows, load) = clean.strip_prefix("steps:\n").unwrap().split_once("  load:").unwrap();
    for saved in [
        clean.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}---\n{}...\n", clean.replace('\n', "  \n\n")).into_bytes(),
        utf16(format!("\u{feff}{clean}")),
        format!("steps:\n  load:{load}{rows}").into_bytes(),
        clean.replace("sync", "Sync").replace("[id]", "ID").into_bytes(),
    ] {
        project.write("birds.yaml", &saved);
        assert_eq!(project.output(&["sql", "birds.yaml"]), script, "{}", String::from_utf8_lossy(&saved));
    }
}

#[test]
fn a_file_that_cannot_be_read_says_why() {
    let project = birds(SQLITE);
    let check = |text: &[u8], words: &[&str]| {
        project.write("f.yaml", text);
        project.call(&["check", "f.yaml"]).failure(2, words);
    };
    check(b"steps:\n  a:\n    query: SELECT 'caf\xe9'", &["line 3", "UTF-8"]);
    check(b"steps:\n\ta: { query: SELECT 1 }", &["f.yaml:2", "tabs"]);
    check(b"steps:\n  a: { query: SELECT 1 }\n  a: { query: SELECT 2 }", &["f.yaml:3", "twice"]);
    check(b"steps:\n  a: { source: { file: a.csv, columns: { p: decimal(8,2) } } }", &["f.yaml:2", "double quotes"]);
    check("steps:\n  a:\n    source:\n      table:\u{a0}src.sighted".as_bytes(), &["f.yaml:4", "U+00A0"]);
    check(b"```yaml\nsteps: {}\n```", &["f.yaml:1", "Markdown"]);
    check(b"", &["f.yaml", "`steps`"]);
    project.call(&["check", "birds"]).failure(2, &["did you mean `birds.yaml`"]);
}

#[test]
fn parameters_are_checked_by_name_and_type() {
    let project = birds(SQLITE);
    let load = flow("SELECT id FROM src.sighted WHERE id >= :least", "dwh.birds", "");
    project.write("f.yaml", format!("params:\n  least: {{ type: int }}\n{load}"));
    project.output(&["check", "f.yaml"]);
    project.call(&["run", "f.yaml"]).failure(2, &["f.yaml:2", "--param least="]);
    project.call(&["run", "f.yaml", "--param", "lest=2"]).failure(2, &["did you mean `least`"]);
    project.call(&["run", "f.yaml", "--param", "least=two"]).failure(2, &["`least` is of type int"]);
    project.output(&["run", "f.yaml", "--param", "least=3"]);
    project.assert_rows("dwh.birds", "3 | NULL | NULL");
}

#[test]
fn a_flow_is_checked_before_its_file_arrives_if_it_declares_the_columns() {
    let project = birds(SQLITE);
    let flow = |columns: &str| {
        let source = format!("a: {{ source: {{ file: \"in/${{site}}.csv\", {columns} }} }}");
        format!("params: {{ site: text }}\nsteps:\n  {source}\n  b: {{ target: {{ from: a, table: dwh.birds }} }}")
    };
    project.write("f.yaml", flow(""));
    project.call(&["check", "f.yaml"]).failure(2, &["--param site="]);
    project.write("f.yaml", flow("columns: { id: int }"));
    project.output(&["check", "f.yaml"]);
    project.call(&["run", "f.yaml", "--param", "site=marsh"]).failure(1, &["in/marsh.csv"]);
}

#[test]
fn options_that_cannot_be_read_are_mistakes() {
    let project = birds(SQLITE);
    for (option, value) in
        [("--as-of", "01/02/2025"), ("--memory-limit", "256"), ("--lock-timeout", "soon"), ("--jobs", "0")]
    {
        project.call(&["run", "birds.yaml", option, value]).failure(2, &[option]);
    }
    project.assert_rows("dwh.birds", "");
}

in_each_layout!(sql_that_its_database_refuses_is_a_mistake_at_its_line, |layout| {
    let project = birds(layout);
    let native = "native:\n    sql: { datastore: src, text: SELECT wingspan FROM sighted }";
    project.write("f.yaml", format!("steps:\n  {native}\n  load: {{ target: {{ from: native, table: dwh.birds }} }}"));
    project.call(&["run", "f.yaml"]).failure(2, &["f.yaml:3", "wingspan"]);
});
