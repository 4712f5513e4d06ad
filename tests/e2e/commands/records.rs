use serde_json::{Value as Json, json};

use super::{SQLITE, birds, flow, statuses};
use crate::support::Project;

/// `log` appends, `ratio` fails while the divisor is zero, and `report` needs `ratio`.
fn night() -> Project {
    let project = birds(SQLITE);
    project.create("src.divisor", "n int", "0");
    project.create("dwh.log", "day date", "");
    project.create("dwh.ratio", "n int", "");
    project.create("dwh.report", "n int, day date, site varchar(9)", "");
    project.write("log.yaml", flow("SELECT current_date AS day", "dwh.log", ""));
    project.write("ratio.yaml", flow("SELECT 6 / n AS n FROM src.divisor", "dwh.ratio", ""));
    let report = flow("SELECT n, current_date AS day, :site AS site FROM dwh.ratio", "dwh.report", "");
    project.write("report.yaml", format!("params: {{ site: text, api_token: {{ default: none }} }}\n{report}"));
    project
}

fn failing(project: &Project, arguments: &[&str]) -> Json {
    let outcome = project.call(&[arguments, &["--format", "json"]].concat());
    let run = serde_json::from_str(&outcome.stdout).unwrap();
    outcome.failure(1, &["flow ratio", "by zero"]);
    run
}

#[test]
fn resume_does_the_rest_with_the_first_clock_and_parameters() {
    let project = night();
    let first = failing(&project, &["run", ".", "--as-of", "2025-03-01", "--param", "site=marsh"]);
    assert_eq!(statuses(&first), ["birds succeeded", "log succeeded", "ratio failed", "report skipped"]);
    let second = failing(&project, &["run", ".", "--resume"]);
    assert_eq!(statuses(&second), ["birds done_before", "log done_before", "ratio failed", "report skipped"]);

    project.set_rows("src.divisor", "2");
    project.call(&["run", "--resume", "--as-of", "2025-03-02"]).failure(2, &["2025-03-01"]);
    assert_eq!(project.json(&["run", "--resume"])["resumes"], second["id"]);
    project.assert_rows("dwh.report", "3 | 2025-03-01 | marsh");
    assert_eq!(project.json(&["run", "--resume"]), json!({ "flows": [] }));
    project.assert_rows("dwh.log", "2025-03-01");
    project.call(&["run", "log.yaml", "--resume"]).failure(2, &["no run to resume"]);
}

#[test]
fn a_secret_parameter_is_not_recorded_and_must_be_given_again() {
    let project = night();
    failing(&project, &["run", ".", "--param", "site=marsh", "--param", "api_token=hunter2"]);
    assert_eq!(project.json(&["runs"])["runs"][0]["parameters"], json!({ "api_token": null, "site": "marsh" }));
    project.call(&["run", "--resume"]).failure(2, &["--param api_token="]);
}

#[test]
fn resume_asks_only_for_the_secrets_of_the_flows_that_are_left() {
    let project = night();
    let log = flow("SELECT current_date AS day WHERE :salt <> ''", "dwh.log", "");
    project.write("log.yaml", format!("params: {{ salt: {{ secret: true }} }}\n{log}"));
    failing(&project, &["run", ".", "--param", "site=marsh", "--param", "salt=x", "--param", "api_token=hunter2"]);
    let refusal = project.call(&["run", "--resume"]).failure(2, &["--param api_token="]);
    assert!(!refusal.contains("salt"), "{refusal}");
    let second = failing(&project, &["run", "--resume", "--param", "API_TOKEN=hunter2"]);
    assert_eq!(second["parameters"], json!({ "api_token": null, "salt": null, "site": "marsh" }));

    project.set_rows("src.divisor", "2");
    project.output(&["run", "--resume", "--param", "api_token=hunter2"]);
    assert_eq!([project.rows("dwh.log").len(), project.rows("dwh.report").len()], [1, 1]);
}

#[cfg(unix)]
#[test]
fn only_their_owner_can_read_records() {
    use std::os::unix::fs::PermissionsExt;
    let project = night();
    let earlier = ".downdraft/runs/20250301-020000-000000-77.json";
    project.write(earlier, KILLED);
    std::fs::set_permissions(project.path(earlier), PermissionsExt::from_mode(0o644)).unwrap();
    project.output(&["run", "birds.yaml"]);
    let records = crate::support::entries(&project.path(".downdraft/runs"));
    let modes: Vec<_> = records.into_iter().map(|path| path.metadata().unwrap().permissions().mode() & 0o777).collect();
    assert_eq!(modes, [0o600, 0o600]);
}

#[test]
fn runs_lists_the_newest_first() {
    let project = night();
    assert_eq!(project.output(&["runs"]), "no runs yet\n");
    project.output(&["run", "birds.yaml", "--as-of", "2025-03-01"]);
    failing(&project, &["run", "ratio.yaml"]);
    let runs = &project.json(&["runs"])["runs"];
    assert_eq!(
        [&runs[0]["outcome"], &runs[1]["outcome"], &runs[1]["clock"]],
        ["failed", "succeeded", "2025-03-01T00:00:00Z"]
    );
    assert_eq!(runs[1]["flows"][0]["targets"][0]["inserted"], 3);
    assert!(project.output(&["runs", "--id", "last"]).contains("by zero"));
}

/// Version 1 as a killed run leaves it. Every later release must read this.
const KILLED: &str = r#"{
  "version": 1, "id": "20250301-020000-000000-77", "outcome": "running", "started": "2025-03-01T02:00:00Z", "seconds": 1.5,
  "clock": "2025-03-01T03:00:00+01:00", "env": null, "paths": ["birds.yaml", "log.yaml"], "select": [], "parameters": {},
  "resumes": null,
  "flows": [
    { "flow": "birds", "status": "succeeded", "seconds": 1.0, "rows_read": 0,
      "targets": [{ "table": "dwh.birds", "inserted": 3, "updated": 0, "deleted": 0 }] },
    { "flow": "log", "status": "running", "seconds": 0.0, "rows_read": 0, "targets": [] }
  ]
}"#;

#[test]
fn a_killed_run_of_version_1_is_resumed() {
    for (answer, rows) in [("--redo", "2025-03-01"), ("--done", "")] {
        let project = night();
        project.write(".downdraft/runs/20250301-020000-000000-77.json", KILLED);
        let run = &project.json(&["runs"])["runs"][0];
        assert_eq!([&run["outcome"], &run["flows"][1]["status"]], ["killed", "killed"]);
        project.call(&["run", "--resume"]).failure(2, &["whether `log` committed", "--redo log", "--done log"]);
        project.output(&["run", "--resume", answer, "log"]);
        project.assert_rows("dwh.log", rows);
        project.assert_rows("dwh.birds", "");
    }
}

#[test]
fn a_failed_run_of_version_1_is_resumed_without_the_targets_that_committed() {
    let project = night();
    project
        .write("log.yaml", project.read("log.yaml").unwrap() + "  also: { target: { from: rows, table: ref.copy } }");
    project.create("ref.copy", "day date", "");
    let failed = r#""status": "failed", "error": "refused\ncommitted: dwh.log; not committed: ref.copy""#;
    let record = KILLED.replace(r#""status": "running""#, failed).replace("running", "failed");
    project.write(".downdraft/runs/20250301-020000-000000-77.json", record);
    project.output(&["run", "--resume"]);
    project.assert_rows("dwh.log", "");
    project.assert_rows("ref.copy", "2025-03-01");
}

#[cfg(target_os = "linux")]
#[test]
fn each_flow_adds_the_same_to_what_a_run_writes() {
    let written = |flows: usize| {
        let project = Project::empty();
        let entries: String = (0..flows).map(|number| format!("  - {{ name: t{number:03} }}\n")).collect();
        let steps = "steps: { one: { query: SELECT 1 AS n }, out: { target: { from: one, file: '${name}/n.csv' } } }";
        project.write("many.yaml", format!("for_each:\n{entries}{steps}"));
        // A shell's counter includes those of its children.
        let script = "\"$0\" run many.yaml >/dev/null 2>&1 && grep wchar /proc/$$/io && :";
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", script, env!("CARGO_BIN_EXE_downdraft")]).current_dir(project.path(""));
        crate::support::Outcome::of(&mut shell).success()["wchar:".len()..].trim().parse::<usize>().unwrap()
    };
    let [few, many] = [10, 100].map(written);
    assert!(many < 12 * few, "{few} bytes for 10 flows, and {many} for 100");
}

#[test]
fn neither_a_live_run_nor_a_newer_record_is_resumed() {
    let project = night();
    project.write(".downdraft/runs/20250301-020000-000000-77.json", KILLED);
    let claim = std::fs::File::create(project.path(".downdraft/runs/20250301-020000-000000-77.lock")).unwrap();
    claim.lock().unwrap();
    project.call(&["run", "--resume"]).failure(1, &["still going on"]);
    project.write(".downdraft/runs/20250302.json", r#"{ "version": 99 }"#);
    project.call(&["run", "--resume"]).failure(1, &["newer Downdraft"]);
}

#[test]
fn a_run_that_cannot_be_recorded_still_loads() {
    let project = birds(SQLITE);
    project.write(".downdraft", "a file where the folder should be");
    let outcome = project.call(&["run", "birds.yaml"]);
    assert!(outcome.status == Some(0) && outcome.stderr.contains("not recorded"), "{}", outcome.stderr);
    assert_eq!(project.rows("dwh.birds").len(), 3);
}
