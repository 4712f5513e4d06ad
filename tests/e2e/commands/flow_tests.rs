//! `downdraft test`.

use super::{SQLITE, birds};
use crate::support::{Layout, Project, Server};

#[test]
fn a_lost_push_down_fails_the_snapshots() {
    let project = birds(Layout::One(Server::Postgres));
    project.output(&["catalog"]);
    project.write("downdraft.yaml", "datastores: { src: \"${NO_URL:-sqlite:a.db}\", dwh: \"${NO_URL:-sqlite:b.db}\" }");
    let missing = project.call(&["test"]);
    assert!(missing.status == Some(1) && missing.stdout.contains("--accept writes it"), "{}", missing.stdout);
    project.output(&["test", "--accept"]);
    let script = project.read("snapshots/birds.sql").unwrap();
    assert!(script.contains("ON_ERROR_STOP"), "the catalog's dialect counts, not the URL's");
    project.write("snapshots/birds.sql", script.replace('\n', "\r\n"));
    assert!(project.output(&["test"]).contains("2 passed, 0 failed"));

    project.write("birds.yaml", project.read("birds.yaml").unwrap().replace("keys:", "method: cached, keys:"));
    let changed = project.call(&["test"]);
    let added = |line: &str| line.trim_start().starts_with('+') && line.contains("engine");
    assert!(changed.status == Some(1) && changed.stdout.lines().any(added), "{}", changed.stdout);
}

#[test]
fn accept_removes_only_the_snapshots_of_flows_that_are_gone() {
    let project = birds(SQLITE);
    project.output(&["catalog"]);
    project.output(&["test", "--accept"]);
    project.write("snapshots/mine.sql", "SELECT 1");
    std::fs::rename(project.path("birds.yaml"), project.path("fowl.yaml")).unwrap();
    assert!(project.call(&["test"]).stdout.contains("its flow is gone"));
    project.output(&["test", "--accept"]);
    let exists = |name: &str| project.path(&format!("snapshots/{name}")).exists();
    assert_eq!(["birds.sql", "birds.plan.txt", "fowl.sql", "mine.sql"].map(exists), [false, false, true, true]);
}

const FLOW: &str = "
params: { least: { type: \"decimal(20,2)\", default: 0 } }
steps:
  prices: { sql: { datastore: erp, text: \"SELECT sku, price FROM vendor_only() x\" } }
  checked: { validation: { from: prices, rules: { high_enough: \"price > :least\" } } }
  staged: { data_transfer: { from: checked.pass, type: table, datastore: erp } }
  changes: { table_comparison: { from: staged, table: erp.mart.prices, keys: [sku], generated_key: sk, method: row_by_row } }
  versions: { history_preserving: { from: changes, valid_from: since, valid_to: until } }
  load: { target: { from: versions, table: erp.mart.prices } }
  rejects: { target: { from: checked.fail, file: rejects.csv } }
";

fn with_tests(tests: &str) -> Project {
    let project = Project::empty();
    project.write("downdraft.yaml", "datastores: { erp: \"${NOBODY_SET_THIS}\" }");
    project.write("flows/prices.yaml", FLOW);
    let tables = "tables:
  prices: { columns: { sku: text, price: \"decimal(20,2)\" } }
  erp.mart.prices:
    columns: { sk: bigint primary key identity, sku: text not null, price: \"decimal(20,2)\", since: date, until: date }";
    project.write("tests/prices.test.yaml", format!("{tables}\ntests:{tests}"));
    project
}

#[test]
fn given_rows_give_the_expected_tables_steps_and_files_with_no_server() {
    let project = with_tests(
        "
  a new price:
    as_of: 2025-03-01
    params: { least: 1 }
    given:
      prices: [{ sku: a, price: 123456789012345678.91 }, { sku: b, price: 0.5 }]
      erp.mart.prices: [{ sku: a, price: 2, since: 2024-01-01, until: 9999-12-31 }]
    expect:
      erp.mart.prices:
        - { sk: 2, price: 123456789012345678.91, until: 9999-12-31 }
        - { sk: 1, price: 2.00, until: 2025-03-01 }
      changes: [{ _op: update, sku: a }]
      rejects.csv: [{ sku: b, failed_rules: high_enough }]
  a repeated key:
    given:
      prices: [{ sku: twin, price: 1 }, { sku: twin, price: 2 }]
    fails: twin
  no key:
    given:
      prices: [{ price: 1 }]
    fails: NOT NULL",
    );
    let outcome = project.call(&["test"]);
    assert!(outcome.stdout.contains("3 passed, 0 failed"), "{}{}", outcome.stdout, outcome.stderr);
    assert_eq!(project.read("flows/rejects.csv"), None);
}

#[test]
fn a_failed_test_shows_the_rows_that_differ() {
    let project = with_tests(
        "
  wrong rows:
    given: { prices: [{ sku: a, price: 1 }, { sku: b, price: 1 }] }
    expect: { erp.mart.prices: [{ sku: a, price: 1 }, { sku: \"b \", price: 1 }] }
  no failure:
    given: { prices: [] }
    fails: anything",
    );
    let outcome = project.call(&["test", "flows/prices.yaml"]);
    let wanted = ["missing     \"b \"  1.00", "unexpected  b     1.00", "the run succeeded", "0 passed, 2 failed"];
    assert!(outcome.status == Some(1) && wanted.iter().all(|text| outcome.stdout.contains(text)), "{}", outcome.stdout);
}

#[test]
fn mistakes_in_a_test_point_at_their_lines() {
    let check =
        |test: &str, words: &[&str]| with_tests(&format!("\n  t: {{ {test} }}")).call(&["test"]).failure(2, words);
    check("given: { prices: [{ skew: a }] }, fails: x", &["prices.test.yaml:6", "did you mean `sku`"]);
    check("given: { prices: [{ price: dear }] }, fails: x", &["prices.test.yaml:6", "decimal(20,2)"]);
    check("given: { erp.mart.prizes: [] }, fails: x", &["prices.test.yaml:6", "did you mean `erp.mart.prices`"]);
    check("given: { changes: [] }, fails: x", &["prices.test.yaml:6", "a source"]);
    check("given: { prices: [] }", &["needs either `expect` or `fails`"]);
    check("fails: x", &["prices.yaml:4", "under `given`"]);
}
