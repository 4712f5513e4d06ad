//! The report on the morning after a bad night.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value as Json, json};

use super::{ONE_FILE, has, visit, visit_at};
use crate::support::Project;

/// Three flows in a chain. `b_checked` fails on a negative weight, and counts to `src.rounds`, which can take for ever.
fn chain() -> Project {
    let project = Project::new(ONE_FILE);
    project.create("src.weights", "id int, grams int", "1 | 9 \n 2 | 18");
    project.create("src.rounds", "n bigint", "1");
    let load = |from: &str, table: &str| {
        format!("load: {{ target: {{ from: {from}, table: dwh.{table}, mode: replace, create: true }} }}")
    };
    project.write("a_copy.yaml", format!("steps: {{ {} }}", load("src.weights", "copied")));
    let counting =
        "WITH RECURSIVE r(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM r, rounds WHERE i < n) SELECT max(i) AS i FROM r";
    project.write(
        "b_checked.yaml",
        format!(
            "steps:
               wait: {{ sql: {{ datastore: src, text: '{counting}', columns: {{ i: bigint }} }} }}
               rows: {{ query: 'SELECT id, grams FROM dwh.copied, wait WHERE i > 0' }}
               checked: {{ validation: {{ from: rows, rules: {{ positive: grams > 0 }}, max_failed: 0 }} }}
               {}",
            load("checked.pass", "checked")
        ),
    );
    project.write("c_total.yaml", format!("steps: {{ {} }}", load("dwh.checked", "total")));
    project.output(&["run", ".", "--as-of", "2025-03-01"]);
    project
}

fn first_screen(project: &Project) -> Json {
    let [page] = visit(project, [("look", "")]);
    page
}

#[test]
#[ignore = "run by scripts/test --set browser"]
fn browser_shows_a_failed_and_a_skipped_flow_and_then_the_resumed_run() {
    let project = chain();
    project.insert("src.weights", "3 | -4711");
    project.call(&["run", ".", "--as-of", "2025-03-02"]).failure(1, &["grams = -4711"]);
    let (page, failed) = (first_screen(&project), project.json(&["runs", "--id", "last"])["id"].clone());
    assert_eq!(page["title"], "Last run failed");
    assert!(has(&page["text"], "2025-03-02 00:00:00") && has(&page["text"], failed.as_str().unwrap()), "{page}");
    assert_eq!(page["details"]["In this run"], json!(["b_checked", "c_total", "a_copy"]));
    assert_eq!(page["marked"], json!({ "b_checked": "failed", "c_total": "skipped" }));
    let outcomes = &page["outcomes"];
    assert_eq!(outcomes["a_copy"], json!(["succeeded", "dwh.copied: 3 inserted, 2 deleted"]));
    assert!(has(&outcomes["b_checked"][1], "rule broken by 1 row: positive"), "{outcomes}");
    assert_eq!(outcomes["c_total"], json!(["skipped", "it needs `b_checked`, which did not succeed"]));

    project.database("dwh").execute("UPDATE copied SET grams = 4");
    project.output(&["run", "--resume"]);
    let page = first_screen(&project);
    assert_eq!([&page["title"], &page["marked"]], [&json!("Last run succeeded"), &json!({})]);
    assert!(has(&page["text"], &format!("Resumes{}", failed.as_str().unwrap())), "{page}");
    assert_eq!(page["outcomes"]["a_copy"], json!(["done before", "dwh.copied: 3 inserted, 2 deleted"]));
    assert_eq!(page["outcomes"]["c_total"], json!(["succeeded", "dwh.total: 3 inserted, 2 deleted"]));
}

#[test]
#[ignore = "run by scripts/test --set browser"]
fn browser_shows_a_killed_run_without_the_counts_of_the_night_before() {
    let project = chain();
    project.set_rows("src.rounds", "1000000000000");
    let mut run = project.command(&["run", "."]).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(run.stderr.take().unwrap()).lines();
    let has_begun = log.any(|line| line.unwrap().ends_with("b_checked started"));
    run.kill().and_then(|()| run.wait()).unwrap();
    assert!(has_begun);

    let page = first_screen(&project);
    assert_eq!(page["title"], "Last run killed");
    assert_eq!(page["marked"], json!({ "b_checked": "killed", "c_total": "never run" }));
    assert_eq!(page["outcomes"]["a_copy"][0], "succeeded");
    assert!(!has(&page["text"], "dwh.checked") && !has(&page["text"], "dwh.total"), "{page}");
}

#[test]
#[ignore = "run by scripts/test --set browser"]
fn browser_tells_the_last_run_from_earlier_ones_and_shows_flows_that_do_not_compile() {
    let project = chain();
    project.write(".env.night", "");
    project.output(&["run", "b_checked.yaml", "c_total.yaml", "--env", "night"]);
    project.output(&["run", "c_total.yaml", "--env", "night"]);
    project.output(&["run", "a_copy.yaml"]);
    project.write("c_total.yaml", "steps: { rows: { query: SELECT gramms FROM dwh.checked } }");
    project.write("d_torn.yaml", "steps:\n  rows: { query");
    project.output(&["report", "--env", "night"]);
    let [page, flow] = visit_at(&project, 1280, [("look", ""), ("click", "canvas c_total")]);
    assert!(has(&page["text"], "Environmentnight"), "{page}");
    let sections = json!({
        "Cannot be planned now": ["d_torn", "c_total"],
        "In this run": ["c_total"],
        "Not in this run, and how each last ended": ["b_checked"],
        "Never run": ["a_copy", "d_torn"],
    });
    assert_eq!(page["details"], sections);
    assert_eq!(page["marked"], json!({ "c_total": "cannot be planned", "d_torn": "cannot be planned" }));
    assert!(has(&flow["text"], "c_total.yaml:1: there is no column `gramms`"), "{flow}");
}

#[test]
fn is_planned_with_the_clock_of_the_last_run() {
    let project = Project::empty();
    project.write("2025-03-01.csv", "id\n1\n");
    let flow = "steps: { day: { source: { file: '${as_of}.csv' } }, copy: { target: { from: day, file: out.csv } } }";
    project.write("copy.yaml", flow);
    project.output(&["run", ".", "--as-of", "2025-03-01"]);
    assert!(!project.call(&["report"]).stderr.contains("no plan"));
    assert!(project.read("report.html").unwrap().contains("2025-03-01.csv"));
}

#[test]
fn is_written_without_the_quoted_row_and_whatever_no_longer_compiles() {
    let project = chain();
    project.insert("src.weights", "3 | -47114711");
    project.call(&["run", "."]).failure(1, &["-47114711"]);
    project.write("a_copy.yaml", "steps:\n  rows: { query");
    project.database("dwh").execute("DROP TABLE copied");
    let outcome = project.call(&["report"]);
    assert!(["a_copy.yaml", "there is no table `dwh.copied`"].iter().all(|words| outcome.stderr.contains(words)));
    outcome.success();
    let page = project.read("report.html").unwrap();
    assert!(page.contains("rule broken by 1 row: positive") && !page.contains("-47114711"));
    project.output(&["report", "--no-runs"]);
    assert!(!project.read("report.html").unwrap().contains("rule broken"));
}
