//! Which run `--resume` takes, and which of its flows.

use super::{SQLITE, birds, flow, statuses};
use crate::support::{Layout, Project, Server, in_each_layout};

/// `stage` copies the divisor, and `fact` appends a ratio for the day, which fails while the divisor is zero.
fn night(layout: Layout) -> Project {
    let project = Project::new(layout);
    project.create("src.divisor", "n int", "0");
    project.create("dwh.staged", "n int", "");
    project.create("dwh.facts", "day date, ratio int", "");
    project.write("stage.yaml", flow("SELECT n FROM src.divisor", "dwh.staged", "mode: replace"));
    project.write("fact.yaml", flow("SELECT current_date AS day, 10 / n AS ratio FROM dwh.staged", "dwh.facts", ""));
    project
}

/// Gives the run's id.
#[track_caller]
fn fail(project: &Project, arguments: &[&str]) -> String {
    project.call(&[&["run"], arguments].concat()).failure(1, &[]);
    project.json(&["runs"])["runs"][0]["id"].as_str().unwrap().to_owned()
}

#[track_caller]
fn assert_nothing_to_resume(project: &Project) {
    assert_eq!(project.json(&["run", "--resume"]), serde_json::json!({ "flows": [] }));
}

#[test]
fn a_failed_night_is_not_forgotten_after_a_run_by_hand() {
    let project = night(SQLITE);
    fail(&project, &[".", "--as-of", "2025-01-01"]);
    project.set_rows("src.divisor", "2");
    project.output(&["run", ".", "--select", "stage", "--as-of", "2025-01-01"]);
    assert_eq!(statuses(&project.json(&["run", ".", "--resume"])), ["stage done_before", "fact succeeded"]);
    assert_nothing_to_resume(&project);
    project.assert_rows("dwh.facts", "2025-01-01 | 5");
}

#[test]
fn what_was_done_by_hand_is_not_done_again() {
    let project = night(SQLITE);
    project.create("dwh.report", "days bigint", "");
    project.write("report.yaml", flow("SELECT count(*) AS days FROM dwh.facts", "dwh.report", ""));
    fail(&project, &[".", "--as-of", "2025-01-01"]);
    project.set_rows("dwh.staged", "2");
    project.output(&["run", "fact.yaml", "--as-of", "2025-01-01"]);
    project.output(&["run", "--resume"]);
    project.assert_rows("dwh.report", "1");

    fail(&project, &[".", "--as-of", "2025-01-02"]);
    project.set_rows("src.divisor", "5");
    project.output(&["run", ".", "--as-of", "2025-01-02"]);
    assert_nothing_to_resume(&project);
    project.assert_rows("dwh.facts", "2025-01-01 | 5 \n 2025-01-02 | 2");
}

#[test]
fn each_failed_night_can_be_resumed() {
    let project = night(SQLITE);
    let [first, ..] = ["2025-01-01", "2025-01-02", "2025-01-03"].map(|day| fail(&project, &[".", "--as-of", day]));
    fail(&project, &["--resume-id", &first]);
    project.set_rows("dwh.staged", "2");
    project.output(&["run", "--resume", "--as-of", "2025-01-02"]);
    project.output(&["run", "--resume-id", &first]);
    project.output(&["run", "--resume-id", &first]);
    project.assert_rows("dwh.facts", "2025-01-01 | 5 \n 2025-01-02 | 5");
    project.output(&["run", "--resume"]);
    assert_nothing_to_resume(&project);
    assert_eq!(project.rows("dwh.facts").len(), 3);
    project.call(&["run", "--resume-id", "1999"]).failure(2, &["no run `1999`"]);
}

#[test]
fn an_old_night_does_not_read_a_later_nights_rows_unasked() {
    let project = night(SQLITE);
    project.write("2025-01-01.csv", "n\n0\n");
    project.write("2025-01-02.csv", "n\n5\n");
    let stage = "steps:
  read: { source: { file: '${as_of}.csv', columns: { n: int } } }
  load: { target: { from: read, table: dwh.staged, mode: replace } }";
    project.write("stage.yaml", stage);
    let id = fail(&project, &[".", "--as-of", "2025-01-01"]);
    project.output(&["run", ".", "--as-of", "2025-01-02"]);
    project.write("2025-01-01.csv", "n\n2\n");
    project.call(&["run", "--resume"]).failure(2, &[&format!("--resume-id {id}"), "--redo stage"]);
    project.output(&["run", "--resume-id", &id, "--redo", "stage"]);
    project.assert_rows("dwh.facts", "2025-01-01 | 5 \n 2025-01-02 | 2");
}

#[test]
fn an_old_night_does_not_overwrite_a_later_one_unasked() {
    let project = night(SQLITE);
    project.write("fact.yaml", project.read("fact.yaml").unwrap().replace("dwh.facts,", "dwh.facts, mode: replace"));
    fail(&project, &[".", "--as-of", "2025-01-01"]);
    project.set_rows("src.divisor", "5");
    project.output(&["run", ".", "--as-of", "2025-01-02"]);
    project.call(&["run", "--resume"]).failure(2, &["`fact` has succeeded since", "--done fact"]);
    project.output(&["run", "--done", "fact"]);
    assert_nothing_to_resume(&project);
    project.assert_rows("dwh.facts", "2025-01-02 | 2");
}

#[test]
fn a_run_is_not_finished_in_another_database_unasked() {
    let project = night(SQLITE);
    let (settings, dwh) = (project.read("downdraft.yaml").unwrap(), project.database("dwh"));
    let moved = project.path("moved.db").display().to_string();
    project.write("downdraft.yaml", settings.replace(&dwh.name, &moved));
    project.call(&["run", "stage.yaml"]).failure(2, &["no table"]);
    project.write("downdraft.yaml", &settings);
    project.output(&["run", "--resume"]);

    let id = fail(&project, &[".", "--as-of", "2025-01-02"]);
    project.set_rows("dwh.staged", "2");
    std::fs::copy(&dwh.name, &moved).unwrap();
    project.write("downdraft.yaml", settings.replace(&dwh.name, &moved));
    project.call(&["run", "--resume"]).failure(2, &["`dwh`, which had another url", &format!("--resume-id {id}")]);
    assert_eq!(statuses(&project.json(&["run", "--resume-id", &id])), ["stage done_before", "fact succeeded"]);
}

#[test]
fn redo_runs_a_finished_flow_with_those_that_need_it() {
    let project = night(SQLITE);
    project.create("dwh.other", "n int", "");
    project.write("other.yaml", flow("SELECT 1 AS n", "dwh.other", ""));
    fail(&project, &[".", "--as-of", "2025-01-01"]);
    project.set_rows("src.divisor", "2");
    project.call(&["run", "--resume", "--redo", "stag"]).failure(2, &["did you mean `stage`"]);
    for _ in 0..2 {
        project.set_rows("dwh.facts", "");
        let run = project.json(&["run", "--resume", "--redo", "stage"]);
        assert_eq!(statuses(&run), ["other done_before", "stage succeeded", "fact succeeded"]);
        project.assert_rows("dwh.facts", "2025-01-01 | 5");
    }
}

#[test]
fn flows_on_one_table_end_as_in_a_clean_run() {
    let [append, replace, upsert] = ["", "mode: replace", "mode: upsert, keys: [id]"];
    for (first, second, meanwhile, rows) in [
        (replace, append, "skipped", "1 | eu \n 2 | eu \n 2 | us"),
        (append, append, "succeeded", "1 | eu \n 2 | eu \n 2 | us"),
        (append, replace, "succeeded", "2 | us"),
        (upsert, upsert, "succeeded", "1 | eu \n 2 | us"),
        (append, upsert, "skipped", "1 | eu \n 2 | us"),
    ] {
        let project = Project::new(SQLITE);
        project.create("dwh.sales", "id int, region varchar(2)", "");
        for (region, mode) in [("eu", first), ("us", second)] {
            let read = format!("read: {{ source: {{ file: {region}.csv, columns: {{ id: int, region: text }} }} }}");
            let load = format!("load: {{ target: {{ from: read, table: dwh.sales, {mode} }} }}");
            project.write(&format!("{region}.yaml"), format!("steps:\n  {read}\n  {load}"));
        }
        project.write("us.csv", "id,region\n2,us\n");
        fail(&project, &["."]);
        assert_eq!(project.json(&["runs"])["runs"][0]["flows"][1]["status"], meanwhile, "{first}, {second}");
        fail(&project, &["--resume"]);
        project.write("eu.csv", "id,region\n1,eu\n2,eu\n");
        project.output(&["run", "--resume"]);
        project.assert_rows("dwh.sales", rows);
        if first == replace {
            project.output(&["run", "--redo", "eu"]);
            project.assert_rows("dwh.sales", rows);
        }
    }
}

#[test]
fn a_range_of_days_stops_at_a_failure_and_goes_on_from_there() {
    let project = night(SQLITE);
    project.set_rows("src.divisor", "2");
    project.database("dwh").execute("CREATE UNIQUE INDEX one_a_day ON facts (day)");
    project.insert("dwh.facts", "2025-03-01 | 0");
    fail(&project, &[".", "--as-of", "2025-02-27..2025-03-03"]);
    project.assert_rows("dwh.facts", "2025-02-27 | 5 \n 2025-02-28 | 5 \n 2025-03-01 | 0");
    project.set_rows("dwh.facts", "");
    let runs = project.json(&["run", "--resume"])["runs"].as_array().unwrap().clone();
    project.assert_rows("dwh.facts", "2025-03-01 | 5 \n 2025-03-02 | 5 \n 2025-03-03 | 5");

    // As if it had been killed between two days.
    std::fs::remove_file(project.path(&format!(".downdraft/runs/{}.json", runs[2]["id"].as_str().unwrap()))).unwrap();
    project.set_rows("dwh.facts", "");
    project.output(&["run", ".", "--as-of", "2025-02-27..2025-03-03", "--resume"]);
    project.assert_rows("dwh.facts", "2025-03-03 | 5");
    assert_nothing_to_resume(&project);
    project.call(&["run", ".", "--as-of", "2025-03-02..2025-03-01"]).failure(2, &["earlier first"]);
    project.call(&["sql", "fact.yaml", "--as-of", "2025-03-01..2025-03-02"]).failure(2, &["only `run`"]);
}

#[test]
fn the_library_resumes_as_the_command_does() {
    let project = night(SQLITE);
    let library = downdraft::Project::open(project.path("")).unwrap();
    let Err(downdraft::RunError::Incomplete(run)) = library.clone().as_of("2025-01-01..2025-01-02").run() else {
        panic!("the first day must fail")
    };
    project.set_rows("src.divisor", "2");
    library.clone().resume_id(&run.id).redo("stage").resume().unwrap();
    project.assert_rows("dwh.facts", "2025-01-01 | 5 \n 2025-01-02 | 5");
    assert_eq!(library.exclude("fact").run().unwrap().flows.len(), 1);
}

in_each_layout!(run_log_has_a_row_for_each_flow_and_target, |layout| {
    let project = night(layout);
    project.write("downdraft.yaml", project.read("downdraft.yaml").unwrap() + "run_log: ref.etl_runs\n");
    project.declare("ref.etl_runs", "run_id text, flow text, target text, status text, inserted bigint");
    project.create("dwh.stamps", "run varchar(40)", "");
    project.write("stamp.yaml", flow("SELECT run_id() AS run FROM dwh.facts", "dwh.stamps", ""));
    let first = fail(&project, &["."]);
    project.set_rows("dwh.staged", "2");
    let second = project.json(&["run", "--resume"])["id"].as_str().unwrap().to_owned();
    project.assert_rows("dwh.stamps", &second);
    let rows = format!(
        "{first} | stage | dwh.staged | succeeded | 1
        {first} | fact | dwh.facts | failed | NULL
        {first} | stamp | dwh.stamps | skipped | NULL
        {second} | stage | dwh.staged | done_before | NULL
        {second} | fact | dwh.facts | succeeded | 1
        {second} | stamp | dwh.stamps | succeeded | 1"
    );
    project.assert_rows("ref.etl_runs", &rows);
    assert_eq!(project.database("ref").lines("SELECT flow FROM etl_runs WHERE error LIKE '%by zero%'"), ["fact"]);
});

#[test]
fn a_run_log_that_cannot_be_written_only_warns() {
    let project = birds(Layout::One(Server::Sqlite));
    let settings = project.read("downdraft.yaml").unwrap();
    project.write("downdraft.yaml", format!("{settings}run_log: dhw.etl_runs\n"));
    project.call(&["run", "."]).failure(2, &["downdraft.yaml:2", "no datastore `dhw`"]);
    project.write("downdraft.yaml", format!("{settings}run_log: dwh.birds\n"));
    let outcome = project.call(&["run", "."]);
    assert!(outcome.status == Some(0) && outcome.stderr.contains("missing from `run_log`"), "{}", outcome.stderr);
}
