//! Types that are not declared lose nothing, wherever in the file the telling row stands.

use super::{assert_refused, query, read, with};
use crate::support::{Layout, Project, Server};

/// More rows than a sample has, and the block that is read past it.
const BEYOND_THE_SAMPLE: usize = 26_000;

fn late(usual: &str, last: &str) -> String {
    format!("id,v\n{}1,{last}\n", format!("0,{usual}\n").repeat(BEYOND_THE_SAMPLE))
}

#[test]
fn what_a_number_would_change_stays_text() {
    for code in ["01067", "+4930123", "12E3", "10.200.100.101", "123456789012345678901234567890"] {
        let project = with("in.csv", format!("id,v\n1,{code}\n2,7\n"));
        assert_eq!(read(&project, "file: in.csv"), [&format!(r#"{{"id":1,"v":"{code}"}}"#), r#"{"id":2,"v":"7"}"#]);
    }
}

#[test]
fn a_late_row_widens_the_type() {
    for (usual, last, expected) in
        [("12", "007", r#""007""#), ("1.5", "1.125", "1.125"), ("2025-01-31", "soon", r#""soon""#), ("", "5", "5")]
    {
        let rows = query(&with("in.csv", late(usual, last)), "file: in.csv", "SELECT v FROM rows_in WHERE id = 1");
        assert_eq!(rows, [format!(r#"{{"v":{expected}}}"#)]);
    }
}

#[test]
fn a_late_row_tells_day_from_month() {
    let project = with("in.csv", late("03/04/2025", "04/30/2025"));
    assert_eq!(query(&project, "file: in.csv", "SELECT min(v) AS v FROM rows_in"), [r#"{"v":"2025-03-04"}"#]);
}

#[test]
fn a_late_row_that_breaks_a_declared_type_fails() {
    let line = format!("line {}", BEYOND_THE_SAMPLE + 2);
    assert_refused(&with("in.csv", late("12", "twelve")), "file: in.csv, columns: { v: int }", &[&line, "twelve"]);
}

#[test]
fn a_late_key_becomes_a_column() {
    let lines = "{\"id\": 0}\n".repeat(BEYOND_THE_SAMPLE) + "{\"id\": 1, \"note\": \"new\"}\n";
    let rows = query(&with("in.jsonl", lines), "file: in.jsonl", "SELECT * FROM rows_in WHERE id = 1");
    assert_eq!(rows, [r#"{"id":1,"note":"new"}"#]);
}

#[test]
fn planning_again_loads_each_row_once() {
    let project = Project::new(Layout::One(Server::Postgres));
    project.write("in.csv", late("12", "007"));
    let steps = "{ rows_in: { source: { file: in.csv } }, load: { target: { from: rows_in, table: dwh.codes, create: true } } }";
    project.write("flow.yaml", format!("steps: {steps}"));
    project.output(&["run", "flow.yaml"]);
    let counts = project.database("dwh").lines("SELECT v, count(*) FROM codes GROUP BY v ORDER BY 2");
    assert_eq!(counts, ["007 | 1", &format!("12 | {BEYOND_THE_SAMPLE}")]);
}

#[test]
fn a_query_may_use_a_column_that_is_first_filled_late() {
    let lines = "{\"id\": 0}\n".repeat(BEYOND_THE_SAMPLE) + "{\"id\": 1, \"v\": 7}\n";
    for (name, text) in [("in.jsonl", lines), ("in.csv", late("", "7"))] {
        let rows = query(&with(name, text), &format!("file: {name}"), "SELECT v FROM rows_in WHERE v > 0");
        assert_eq!(rows, [r#"{"v":7}"#], "{name}");
    }
}
