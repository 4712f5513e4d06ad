//! What a run leaves for the morning: the rows that tripped a guard, counts of rejects, times, and hints to paste.

use serde_json::{Value as Json, json};

use super::{SQLITE, birds, flow};
use crate::support::{Layout, Project, Server, in_each_layout};

/// Of the five weights, three are not positive, and one of those has no ring either.
fn weighed(layout: Layout, limit: &str) -> Project {
    let project = Project::new(layout);
    let rows = "1 | -2 | NULL \n 2 | -1 | b \n 3 | 0 | c \n 4 | 1 | d \n 5 | 2 | e";
    project.create("src.weights", "id int, grams int, ring varchar(4)", rows);
    project.create("dwh.good", "id int, grams int, ring varchar(4)", "");
    let flow = format!(
        "steps:
           first: {{ validation: {{ from: src.weights, rules: {{ small: id < 5 }}, max_failed: 1 }} }}
           checked: {{ validation: {{ from: first.pass, rules: {{ positive: grams > 0, ringed: ring IS NOT NULL }}{limit} }} }}
           load: {{ target: {{ from: checked.pass, table: dwh.good }} }}"
    );
    project.write("weights.yaml", flow);
    project
}

/// The JSON with which `diff` fails.
fn guard_of(project: &Project, arguments: &[&str]) -> Json {
    let outcome = project.call(&[&["diff", "--format", "json"], arguments].concat());
    let answer: Json = serde_json::from_str(&outcome.stdout).unwrap();
    outcome.failure(1, &[]);
    answer["guard"].clone()
}

fn values(guard: &Json) -> Json {
    guard["rows"].as_array().unwrap().iter().map(|row| row["values"].clone()).collect()
}

in_each_layout!(max_failed_names_the_step_the_rules_and_a_row, |layout| {
    let project = weighed(layout, ", max_failed: 1");
    let words = [
        "step checked: 3 of 4 rows fail",
        "rule broken by 3 rows: positive",
        "rule broken by 1 row: ringed",
        "first row: id = 1, grams = -2, ring = NULL, failed_rules = positive,ringed",
    ];
    for pushdown in ["auto", "off"] {
        project.call(&["run", "weights.yaml", "--pushdown", pushdown]).failure(1, &words);
    }
    assert!(project.output(&["runs", "--id", "last"]).contains(words[3]));
    project.assert_preview(&["weights.yaml", "checked.fail"], "id int", "normal | 1 \n normal | 2 \n normal | 3");
    let guard = guard_of(&project, &["weights.yaml", "--limit", "2"]);
    assert_eq!([&guard["step"], &guard["count"]], [&json!("checked"), &json!(3)]);
    assert_eq!(values(&guard), json!([[1, -2, null, "positive,ringed"], [2, -1, "b", "positive"]]));
    project.assert_no_other_tables();
});

in_each_layout!(a_comparison_shows_the_rows_that_trip_its_guards, |layout| {
    let project = Project::new(layout);
    project.create("src.seen", "id int, name varchar(9)", "2 | tern \n 1 | wren \n 2 | gull");
    project.create("dwh.known", "id int, name varchar(9)", "1 | wren \n 8 | auk \n 9 | dodo");
    let load = "load: { target: { from: src.seen, table: dwh.known, mode: sync, keys: [id], max_deletes: 1 } }";
    project.write("f.yaml", format!("steps: {{ {load} }}"));
    let fails = |words: &[&str], rows: Json| {
        for pushdown in ["auto", "off"] {
            project.call(&["run", "f.yaml", "--pushdown", pushdown]).failure(1, words);
        }
        assert_eq!(values(&guard_of(&project, &["f.yaml"])), rows);
    };
    let words = ["step load: ", "by 2 rows: no key is repeated", "first row: id = 2, name = gull"];
    fails(&words, json!([[2, "gull"], [2, "tern"]]));
    project.set_rows("src.seen", "1 | wren");
    fails(&["by 2 rows: the deletes are within max_deletes", "id = 8, name = auk"], json!([[8, "auk"], [9, "dodo"]]));
    project.set_rows("dwh.known", "1 | wren \n 1 | rook \n 9 | dodo");
    fails(&["by 2 rows: no input row matches several", "id = 1, name = rook"], json!([[1, "rook"], [1, "wren"]]));
});

in_each_layout!(a_lookup_shows_the_input_rows_without_exactly_one_match, |layout| {
    let project = Project::new(layout);
    project.create("src.seen", "id int, site int", "1 | 7 \n 2 | 8 \n 3 | 9");
    project.create("ref.sites", "site int primary key, name varchar(9)", "7 | marsh");
    project.write(
        "f.yaml",
        "steps:
           seen: { query: 'SELECT id AS bird, site FROM src.seen' }
           placed: { lookup: { from: seen, table: ref.sites, keys: { site: site }, columns: { name: name }, on_missing: fail } }
           save: { target: { from: placed, file: out.csv } }",
    );
    project.call(&["run", "f.yaml"]).failure(1, &["step placed: ", "by 2 rows", "first row: bird = 2, site = 8\n"]);
    let preview = project.call(&["preview", "f.yaml", "placed", "--limit", "1"]);
    assert!(preview.stdout.contains("2 rows tripped the guard; these are the first 1"), "{}", preview.stdout);
    preview.failure(1, &["step placed: "]);

    project.create("ref.twice", "site int, name varchar(9)", "7 | marsh \n 8 | dune \n 8 | pier \n 9 | wood");
    project.insert("src.seen", "2 | 8");
    project.write("f.yaml", project.read("f.yaml").unwrap().replace("ref.sites", "ref.twice"));
    project.call(&["run", "f.yaml"]).failure(1, &["by 2 rows: no row has several", "first row: bird = 2, site = 8\n"]);
});

#[test]
fn a_guard_of_history_shows_the_new_values() {
    let project = birds(SQLITE);
    let keys = "mode: history, create: true, keys: [id], valid_from: since, valid_to: until";
    project.write("f.yaml", flow("SELECT id, name FROM src.sighted", "dwh.versions", keys));
    project.output(&["run", "f.yaml", "--as-of", "2025-03-02"]);
    project.set_rows("src.sighted", "1 | wren | NULL \n 2 | rook | NULL");
    let words = ["step load: ", "by 1 row: no key", "id = 2", "name = rook"];
    project.call(&["run", "f.yaml", "--as-of", "2025-03-01"]).failure(1, &words);
}

#[test]
fn a_failure_without_guilty_rows_quotes_none() {
    let project = birds(SQLITE);
    project.set_rows("dwh.birds", "1 | wren | NULL");
    project.write("f.yaml", flow("SELECT * FROM src.sighted WHERE id > 9", "dwh.birds", "mode: replace"));
    let empty = project.call(&["run", "f.yaml"]).failure(1, &["step load: the input is empty"]);
    project.write("f.yaml", flow("SELECT 1 / (id - 1) AS id FROM src.sighted", "dwh.birds", ""));
    let division = project.call(&["run", "f.yaml"]).failure(1, &["by zero"]);
    assert!(!(empty + &division).contains("first row"));
}

#[test]
fn a_first_row_hides_a_secret_that_it_would_cut() {
    let project = Project::empty();
    project.write(
        "f.yaml",
        "params: { token: text }
steps:
  rows: { query: \"SELECT repeat('x', 55) || :token AS salted\" }
  checked: { validation: { from: rows, rules: { short: length(salted) < 9 }, max_failed: 0 } }
  save: { target: { from: checked.pass, file: out.csv } }",
    );
    let message = project.call(&["run", "f.yaml", "--param", "token=opensesame"]).failure(1, &["first row", "***"]);
    assert!(!message.contains("open"), "{message}");
}

in_each_layout!(rejects_are_counted_wherever_they_go, |layout| {
    let project = weighed(layout, "");
    let counts = json!([{ "step": "first", "rows": 1 }, { "step": "checked", "rows": 3 }]);
    for pushdown in ["auto", "off"] {
        let flow = &project.json(&["run", "weights.yaml", "--pushdown", pushdown])["flows"][0];
        assert_eq!(flow["rejected"], counts);
        assert_eq!(flow["rows_read"] == 0, pushdown == "auto" && !matches!(layout, Layout::Split(_)));
    }
    project.assert_rows("dwh.good", "4 | 1 | d \n 4 | 1 | d");

    let asides = "
           late: { target: { from: first.fail, table: dwh.late, create: true } }
           light: { query: SELECT id FROM checked.fail WHERE grams < -1 }
           aside: { target: { from: light, file: light.csv } }";
    project.write("weights.yaml", project.read("weights.yaml").unwrap() + asides);
    assert_eq!(project.json(&["run", "weights.yaml"])["flows"][0]["rejected"], counts);
});

#[test]
fn unreadable_rows_are_counted_once_however_often_the_file_is_read() {
    let project = Project::empty();
    project.write("counts.csv", "id,n\n1,1\n2,x\n3,y\n");
    let flow = |more: &str, steps: &str| {
        let source = format!("{{ file: counts.csv, columns: {{ id: int, n: int }}, on_error: reject{more} }}");
        let save = "save: { target: { from: counts, file: out.csv } }";
        project.write("f.yaml", format!("steps: {{ counts: {{ source: {source} }}, {save}{steps} }}"));
    };
    flow("", "");
    let summary = project.output(&["run", "f.yaml"]);
    let cells = |line: usize| summary.lines().nth(line).unwrap().split_whitespace().nth(6);
    assert_eq!([cells(0), cells(2)], [Some("rejected"), Some("2")], "{summary}");
    flow(", max_failed: 2", ", aside: { target: { from: counts.fail, file: bad.csv } }");
    project.output(&["run", "f.yaml"]);
    assert_eq!(
        project.json(&["runs", "--id", "last"])["flows"][0]["rejected"],
        json!([{ "step": "counts", "rows": 2 }])
    );
    flow(", max_failed: 1", "");
    project.call(&["run", "f.yaml"]).failure(1, &["step counts: 2 of 3 rows", "line = 3, raw = 2,x"]);
}

#[test]
fn a_log_has_the_time_of_each_message() {
    let project = weighed(SQLITE, ", max_failed: 1");
    project.write("copy.yaml", "steps: { save: { target: { from: src.weights, file: out.csv } } }");
    let log = String::from_utf8(project.command(&["run", "."]).output().unwrap().stderr).unwrap();
    let timed = log.lines().filter(|line| !line.starts_with("  ")).map(|line| line.split_once(' ').unwrap());
    let (times, messages): (Vec<_>, Vec<_>) = timed.unzip();
    assert!(times.iter().all(|time| chrono::DateTime::parse_from_rfc3339(time).is_ok()), "{log}");
    for start in ["copy started", "copy succeeded in", "weights started", "error: flow weights"] {
        assert!(messages.iter().any(|message| message.starts_with(start)), "{start} in {log}");
    }
}

in_each_layout!(the_suggested_alter_works_when_pasted, |layout| {
    let project = birds(layout);
    let dwh = project.database("dwh");
    if dwh.server == Server::Postgres {
        dwh.execute("CREATE SCHEMA \"Mart\"; CREATE TABLE \"Mart\".birds (id int)");
        project.configure(&json!({ "dwh": { "schema": "mart" } }));
    }
    project.write("f.yaml", flow("SELECT id, name AS \"order\" FROM src.sighted", "dwh.birds", ""));
    let mistake = project.call(&["check", "f.yaml"]).failure(2, &["ALTER TABLE"]);
    dwh.run_script(mistake[mistake.find("ALTER TABLE").unwrap()..].lines().next().unwrap()).success();
    project.output(&["run", "f.yaml"]);
});

#[test]
fn explain_names_the_step_that_puts_the_others_in_the_engine() {
    let project = birds(SQLITE);
    project.write("new.csv", "id,name\n4,kite\n");
    project.write(
        "f.yaml",
        "steps:
           new: { source: { file: new.csv } }
           loud: { query: 'SELECT id, upper(name) AS name FROM new' }
           same: { query: 'SELECT * FROM loud' }
           save: { target: { from: same, file: out.csv } }",
    );
    let steps = &project.json(&["explain", "f.yaml"])["steps"];
    assert_eq!([&steps["loud"]["cause"], &steps["same"]["cause"]], ["new", "new"]);
    assert_eq!(steps["same"]["reason"], "it follows `new`, which is in the engine: it reads a file");
}
