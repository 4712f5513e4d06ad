//! What `preview`, `diff`, `sql` and `run` print.

use serde_json::json;

use super::{SQLITE, birds};
use crate::support::{Project, in_each_layout};

fn with_changes(layout: crate::support::Layout) -> Project {
    let project = birds(layout);
    project.set_rows("dwh.birds", "1 | wren | 9.0 \n 2 | robin | 18.0 \n 7 | dodo | NULL");
    project
}

#[test]
fn diff_marks_the_changed_cells() {
    let table = "\
dwh.birds (birds): 1 to insert, 1 to update, 1 to delete

op      id  name      grams
──────  ──  ────  ─────────
update   1  wren  9.0 → 9.5
insert   3  NULL       NULL
delete   7  dodo       NULL
";
    assert_eq!(with_changes(SQLITE).output(&["diff", "birds.yaml"]), table);
}

in_each_layout!(diff_has_old_and_new_values_and_changes_nothing, |layout| {
    let project = with_changes(layout);
    let target = &project.json(&["diff", "birds.yaml"])["flows"][0]["targets"][0];
    assert_eq!([&target["inserted"], &target["updated"], &target["deleted"]], [1, 1, 1]);
    let update = json!({ "op": "update", "values": [1, "wren", "9.5"], "before": [1, "wren", "9.0"] });
    assert!(target["rows"].as_array().unwrap().contains(&update), "{target}");
    project.assert_rows("dwh.birds", "1 | wren | 9.0 \n 2 | robin | 18.0 \n 7 | dodo | NULL");
});

#[test]
fn limits_cut_the_rows_but_not_the_counts() {
    let project = birds(SQLITE);
    let diff = project.output(&["diff", "birds.yaml", "--limit", "1"]);
    assert!(diff.contains("3 to insert") && diff.contains("and 2 more rows"), "{diff}");
    let preview = |limit| project.json(&["preview", "birds.yaml", "rows", "--limit", limit]);
    assert_eq!((preview("2")["rows"].as_array().unwrap().len(), &preview("2")["more"]), (2, &json!(true)));
    assert_eq!(preview("3")["more"], false);
    project.call(&["preview", "birds.yaml", "rwos"]).failure(2, &["did you mean `rows`"]);
}

#[test]
fn data_cannot_steer_the_terminal() {
    let project = birds(SQLITE);
    project.set_rows("src.sighted", r#"1 | "\u001b[2J\n" | NULL"#);
    project.insert("src.sighted", r#"2 | "NULL" | NULL"#);
    let mut command = project.command(&["preview", "birds.yaml", "rows"]);
    let text = crate::support::Outcome::of(command.env_remove("NO_COLOR").env("CLICOLOR_FORCE", "1")).success();
    assert!(text.contains(r"\u{1b}[2J\n") && text.contains("\"NULL\"") && !text.contains("\x1b[2J"), "{text}");
}

#[test]
fn sql_writes_a_file_for_each_flow_and_sub_flow() {
    let project = birds(SQLITE);
    let steps = "moved: { data_transfer: { from: src.sighted, type: file } }\n  load: { target: { from: moved, table: dwh.birds } }";
    project.write("split.yaml", format!("steps:\n  {steps}"));
    let written = project.json(&["sql", ".", "--out", "review"]);
    assert_eq!(
        written["written"],
        json!(["review/birds.sql", "review/split.sql", "review/split_1.sql", "review/split_2.sql"])
    );
    assert_eq!(project.read("review/birds.sql").unwrap(), project.output(&["sql", "birds.yaml"]));
    assert!(project.output(&["sql", "birds.yaml", "--dialect", "postgres"]).contains("ON_ERROR_STOP"));
}

#[test]
fn analyze_adds_the_real_rows_of_each_task() {
    let run = birds(SQLITE).json(&["run", "birds.yaml", "--analyze"]);
    let tasks = run["flows"][0]["tasks"].as_array().unwrap();
    assert!(
        tasks.iter().any(|task| task["rows"] == 3 && task["steps"].as_array().unwrap().contains(&json!("load"))),
        "{run}"
    );
}

#[test]
fn a_run_repeats_the_warnings_of_its_plan() {
    let project = birds(SQLITE);
    project.create("dwh.unindexed", "id int", "1");
    let options = "mode: upsert, keys: [id], method: row_by_row";
    project.write("f.yaml", super::flow("SELECT id FROM src.sighted", "dwh.unindexed", options));
    let stderr = project.call(&["run", "f.yaml"]).stderr;
    assert!(stderr.contains("warning: flow f, step load: no index on dwh.unindexed(id)"), "{stderr}");
}
