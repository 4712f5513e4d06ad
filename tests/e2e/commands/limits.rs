//! Past a limit comes a refusal, and below it nothing overflows or grows exponentially. Each command runs under a cap on
//! memory and processor time, so that a regression fails instead of taking the machine.

use std::fmt::Write;
use std::process::Command;

use super::{SQLITE, flow};
use crate::support::{Outcome, Project};

fn capped(project: &Project, arguments: &[&str]) -> Outcome {
    let mut command = Command::new("sh");
    command.args(["-c", "ulimit -t 120 && ulimit -d 4000000 && exec \"$0\" \"$@\"", env!("CARGO_BIN_EXE_downdraft")]);
    Outcome::of(command.args(arguments).current_dir(project.path("")).env("NO_COLOR", "1"))
}

fn numbers() -> Project {
    let project = Project::new(SQLITE);
    project.create("src.numbers", "n bigint", "1 \n 20000");
    project.create("dwh.result", "n bigint", "");
    project
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (1..=count).map(line).collect()
}

#[test]
fn past_a_limit_comes_a_refusal() {
    let project = numbers();
    let query = |expression: String| flow(&format!("SELECT {expression} FROM src.numbers"), "dwh.result", "");
    let aliases = lines(30, |level| format!("a{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1));
    let doubling = lines(40, |level| format!(", t{level} AS (SELECT *, * FROM t{})", level - 1));
    let cases = [
        (format!("steps: {{}}\n#{}", "x".repeat(8 << 20)), "at most 8 MB"),
        (format!("steps: {}", "[".repeat(100_000)), "levels deep"),
        (format!("a0: &a0 [x]\n{aliases}steps: *a30"), "aliases may expand"),
        (format!("steps:\n{}", lines(10_001, |step| format!("  s{step}: {{}}\n"))), "10000 steps"),
        (
            format!("for_each:\n{}{}", lines(10_001, |entry| format!("- name: e{entry}\n")), query("n".into())),
            "10000 entries",
        ),
        (query(format!("{}n{} AS n", "(".repeat(100_000), ")".repeat(100_000))), "deep"),
        (query(format!("n{} AS n", " + n".repeat(100_000))), "deep"),
        (
            flow(&format!("WITH t0 AS (SELECT 1 AS n){doubling} SELECT 1 AS n FROM t40"), "dwh.result", ""),
            "10000 columns",
        ),
    ];
    for (text, words) in cases {
        project.write("f.yaml", text);
        let message = capped(&project, &["check", "f.yaml"]).failure(2, &[words]);
        assert!(message.len() < 20_000, "a message of {} bytes about {words}", message.len());
    }
}

fn assert_loads(project: &Project, flow: &str, rows: &str) {
    project.write("f.yaml", flow);
    for pushdown in ["auto", "off"] {
        project.set_rows("dwh.result", "");
        capped(project, &["run", "f.yaml", "--pushdown", pushdown]).success();
        project.assert_rows("dwh.result", rows);
    }
}

#[test]
fn a_chain_of_1000_steps_that_each_use_a_column_twice() {
    let mut flow = "steps:\n  s0: { source: { table: src.numbers } }\n".to_owned();
    for step in 1..=1000 {
        writeln!(flow, "  s{step}: {{ query: \"SELECT (n + n) / 2 + 1 AS n FROM s{}\" }}", step - 1).unwrap();
    }
    assert_loads(&numbers(), &(flow + "  load: { target: { from: s1000, table: dwh.result } }"), "1001 \n 21000");
}

#[test]
fn a_history_of_1000_columns() {
    let project = Project::new(SQLITE);
    let row = |last: &str| format!("1{} | {last}", " | 7".repeat(998));
    project.create("src.wide", &format!("id int{}", lines(999, |column| format!(", c{column} int"))), &row("7"));
    let options = "create: true, mode: history, keys: [id], current_flag: is_current";
    project.write("f.yaml", flow("SELECT * FROM src.wide", "dwh.history", options));
    capped(&project, &["run", "f.yaml"]).success();
    for (last, pushdown) in [("8", "auto"), ("9", "off")] {
        project.set_rows("src.wide", &row(last));
        capped(&project, &["run", "f.yaml", "--pushdown", pushdown]).success();
    }
    project.declare("dwh.history", "c999 int, is_current boolean");
    project.assert_rows("dwh.history", "7 | false \n 8 | false \n 9 | true");
}

#[test]
fn an_in_list_of_10000() {
    let query = format!("SELECT n FROM src.numbers WHERE n IN (0{})", lines(9_999, |item| format!(", {item}")));
    assert_loads(&numbers(), &flow(&query, "dwh.result", ""), "1");
}
