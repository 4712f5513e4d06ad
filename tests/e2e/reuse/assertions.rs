use super::{fleet, on_sqlite, write_load};
use crate::support::{Layout, Server, on_each_server};

on_each_server!(an_assertion_needs_no_target);
fn an_assertion_needs_no_target(server: Server) {
    let project = fleet(Layout::One(server));
    let flow = "steps:
      totals: { query: 'SELECT (SELECT sum(imo) FROM src.ships) AS sailed, (SELECT sum(imo) FROM dwh.fleet) AS loaded' }
      agreed: { assert: { from: totals, rules: { any: sailed > 0, same: sailed = loaded } } }";
    project.write("check.yaml", flow);
    project.set_rows("dwh.fleet", "271 | all");
    assert_eq!(project.json(&["run", "check.yaml"])["flows"][0]["rows_read"], 0);
    project.database("dwh").run_script(&project.output(&["sql", "check.yaml"])).success();

    project.set_rows("dwh.fleet", "270 | all");
    let words = ["`agreed` does not hold\n  rule broken by 1 row: same\n  first row: sailed = 271, loaded = 270\n"];
    let message = project.call(&["run", "check.yaml"]).failure(1, &words);
    assert!(!message.contains(": any"), "{message}");
    let shown = project.call(&["diff", "check.yaml"]);
    assert!(shown.stderr.contains(words[0]) && shown.stdout.contains("1 row tripped the guard"), "{}", shown.stderr);
}

on_each_server!(the_message_is_whole_and_has_real_values);
fn the_message_is_whole_and_has_real_values(server: Server) {
    let project = fleet(Layout::One(server));
    // Together these are longer than an error of MariaDB.
    let rules: Vec<_> = (1..=12).map(|number| format!("rule_{number}: share > {number}")).collect();
    let shares = "shares: { query: 'SELECT imo, name, CAST(imo AS double) / 64 AS share FROM src.ships' }";
    let check = |severity| {
        format!("fair: {{ assert: {{ from: shares, severity: {severity}, rules: {{ {} }} }} }}", rules.join(", "))
    };
    let result = "result: { query: 'SELECT imo, name FROM fair' }";
    let words = ["1 row: rule_3\n", "2 rows: rule_12\n  first row: imo = 16, name = Skua, share = 0.25"];

    write_load(&project, &[shares, &check("fail"), result]);
    project.call(&["run", "load.yaml"]).failure(1, &words);
    project.assert_rows("dwh.fleet", "");

    write_load(&project, &[shares, &check("warn"), result]);
    project.call(&["run", "load.yaml"]).failure(0, &[&["flow load: the assertion `fair`"], &words[..]].concat());
    project.assert_rows("dwh.fleet", "255 | Tern \n 16 | Skua");
}

#[test]
fn a_report_and_a_flow_test_know_an_assertion() {
    let project = on_sqlite();
    write_load(&project, &["result: { assert: { from: src.ships, rules: { large: imo > 100 } } }"]);
    project.call(&["run", "load.yaml"]).failure(1, &["name = Skua"]);
    project.output(&["report", ".", "--out", "report.html"]);
    let report = project.read("report.html").unwrap();
    assert!(report.contains("rule broken by 1 row: large") && !report.contains("Skua"));

    project.output(&["catalog"]);
    let test = "tests: { small: { given: { src.ships: [{ imo: 7 }] }, fails: '1 row: large' } }";
    project.write("load.test.yaml", test);
    project.output(&["test"]);
}
