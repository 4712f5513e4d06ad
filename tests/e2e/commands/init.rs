use serde_json::json;

use super::{SQLITE, birds};
use crate::support::{Project, in_each_layout};

#[test]
fn the_starter_project_runs_keeps_history_and_passes_its_test() {
    let project = Project::empty();
    project.output(&["init", "shop"]);
    let run = |day| project.json(&["run", "shop", "--as-of", day])["flows"][0]["targets"][0].clone();
    assert_eq!(run("2025-01-01"), json!({ "table": "dwh.dim_customer", "inserted": 3, "updated": 0, "deleted": 0 }));
    project.write("shop/customers.csv", project.read("shop/customers.csv").unwrap().replace("Bergen", "Oslo"));
    assert_eq!(run("2025-01-02"), json!({ "table": "dwh.dim_customer", "inserted": 1, "updated": 1, "deleted": 0 }));
    assert!(project.output(&["test", "shop"]).contains("1 passed, 0 failed"));
}

#[test]
fn overwrites_nothing() {
    let project = Project::empty();
    project.write("customers.csv", "mine");
    project.call(&["init"]).failure(2, &["customers.csv", "nothing was written"]);
    assert_eq!((project.read("customers.csv").unwrap().as_str(), project.read("downdraft.yaml")), ("mine", None));
}

in_each_layout!(from_a_table_writes_a_flow_that_runs, |layout| {
    let project = birds(layout);
    project.output(&["init", "--from", "src.sighted"]);
    project.output(&["run", "sighted_history.yaml", "--as-of", "2025-01-01"]);
    project.set_rows("src.sighted", "1 | wren | 9.9 \n 2 | robin | 18.0");
    project.output(&["run", "sighted_history.yaml", "--as-of", "2025-02-01"]);
    project.declare("dwh.sighted_history", "version_key bigint, id int, grams decimal(6,1), is_current boolean");
    project.assert_rows(
        "dwh.sighted_history",
        "1 | 1 | 9.5 | false \n 2 | 2 | 18.0 | true \n 3 | 3 | NULL | false \n 4 | 1 | 9.9 | true",
    );
});

#[test]
fn from_a_table_avoids_its_column_names_and_says_when_the_key_is_a_guess() {
    let project = Project::new(SQLITE);
    project.create("src.tariffs", "code varchar(3), valid_from date", "a | 1999-01-01");
    let outcome = project.call(&["init", "--from", "src.tariffs", "--to", "dwh.dim_tariff"]);
    assert!(outcome.stderr.contains("`keys` is a guess: code"), "{}", outcome.stderr);
    project.output(&["run", "dim_tariff.yaml", "--as-of", "2025-01-01"]);
    project.declare("dwh.dim_tariff", "code varchar(3), valid_from date, history_valid_from timestamp");
    project.assert_rows("dwh.dim_tariff", "a | 1999-01-01 | 2025-01-01 00:00:00");
    project.call(&["init", "--from", "src.tarifs"]).failure(2, &["did you mean `tariffs`"]);
}

#[test]
fn schemas_have_the_keys_that_are_parsed() {
    let project = Project::empty();
    let flow = project.json(&["schema"]);
    assert!(flow["$defs"]["TableComparison"]["properties"]["max_deletes"].is_object());
    assert_eq!(flow["$defs"]["Target"]["additionalProperties"], false);
    assert_eq!(
        flow["$defs"]["Lookup"]["properties"]["keys"]["type"],
        json!(["object", "string"]),
        "a placeholder may stand for it"
    );
    assert!(project.json(&["schema", "project"])["properties"]["timezone"].is_object());
    assert!(project.json(&["schema", "test"])["$defs"]["Test"]["properties"]["given"].is_object());
}

#[test]
fn every_command_has_an_example_and_completes() {
    let project = Project::empty();
    let help = project.output(&["--help"]);
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<_> =
        listed.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help").collect();
    assert!(commands.contains(&"run"), "{help}");
    let completions = project.output(&["completions", "fish"]);
    for command in commands {
        assert!(project.output(&[command, "--help"]).contains("Example"), "{command} has no example");
        assert!(completions.contains(&format!("\"{command}\"")), "{command} does not complete");
    }
}
