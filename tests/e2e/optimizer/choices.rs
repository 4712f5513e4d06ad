//! The sites, methods and moves that the optimizer picks from a catalog's sizes, and how it explains them.

use serde_json::{Value as Json, json};

use super::{explained, loading, offline, write_flow};

const CLAIMED: &str = "SELECT s.amount, c.reason FROM erp.sales s JOIN dwh.claims c ON c.sale = s.id";

/// Each as `from > to: kind`.
fn moves(explanation: &Json) -> Vec<String> {
    let text = |moved: &Json| format!("{} > {}: {}", moved["from"], moved["to"], moved["kind"]).replace('"', "");
    explanation["moves"].as_array().unwrap().iter().map(text).collect()
}

fn ranked(sales: i64, claims: i64) -> Json {
    let mut steps = loading(&CLAIMED.replace("erp.", "").replace("dwh.", ""));
    steps["sales"] = json!({ "source": { "table": "erp.sales", "join_rank": sales } });
    steps["claims"] = json!({ "source": { "table": "dwh.claims", "join_rank": claims } });
    steps
}

fn comparing(from: &str, table: &str, mode: &str, method: &str) -> Json {
    json!({ "load": { "target": { "from": from, "table": table, "mode": mode, "keys": ["id"], "method": method } } })
}

#[test]
fn the_smaller_input_moves_to_the_larger_where_auto_transfer_allows() {
    let steps = loading(
        "SELECT h.region, sum(f.amount) AS total FROM dwh.facts f JOIN crm.shops h ON h.id = f.shop GROUP BY 1",
    );
    let allowed = explained(&offline(json!({})), &steps, &[]);
    assert_eq!((&allowed["pushdown"], &allowed["steps"]["q"]["runs_in"]), (&json!("staged"), &json!("dwh")));
    assert_eq!(moves(&allowed), ["crm > dwh: rows"]);
    assert_eq!(allowed["choices"][0]["runner_up"]["runs_in"], "engine");

    let refused = explained(&offline(json!({ "dwh": { "auto_transfer": false } })), &steps, &[]);
    assert_eq!(refused["steps"]["q"]["runs_in"], "engine");
    assert_eq!(refused["advice"], json!([{ "step": "q", "message": "allow auto_transfer on dwh to push this join" }]));
}

#[test]
fn keys_go_to_a_source_that_may_only_be_read() {
    let explanation = explained(&offline(json!({})), &loading(CLAIMED), &[]);
    assert_eq!(moves(&explanation), ["dwh > engine: rows", "erp > engine: matching_rows", "engine > dwh: rows"]);
    assert_eq!(explanation["joins"], json!([{ "step": "q", "driving": "erp.sales", "cached": "dwh.claims" }]));
}

#[test]
fn a_side_whose_unmatched_rows_are_kept_is_read_whole() {
    let project = offline(json!({ "dwh": { "auto_transfer": false } }));
    let explanation = explained(&project, &loading(&CLAIMED.replace("JOIN", "LEFT JOIN")), &[]);
    assert!(moves(&explanation).contains(&"erp > engine: rows".to_owned()), "{explanation}");
}

#[test]
fn the_highest_rank_drives_and_a_lopsided_cache_is_a_warning() {
    let project = offline(json!({ "erp": { "auto_transfer": true } }));
    let sensible = explained(&project, &ranked(30, 10), &[]);
    assert_eq!((&sensible["joins"][0]["driving"], &sensible["warnings"]), (&json!("sales"), &json!([])));
    assert!(sensible["steps"]["q"]["reason"].as_str().unwrap().contains("ranks"));

    let lopsided = explained(&project, &ranked(10, 30), &["--pushdown", "off"]);
    assert_eq!(lopsided["joins"][0]["driving"], "claims");
    assert!(lopsided["warnings"][0]["message"].as_str().unwrap().contains("cache about 4000000 rows"));
}

#[test]
fn a_link_makes_two_datastores_one_and_their_ranks_idle() {
    let explanation = explained(&offline(json!({ "dwh": { "links": { "erp": "erp_remote" } } })), &ranked(30, 10), &[]);
    assert_eq!(explanation["pushdown"], "full");
    assert_eq!(explanation["advice"][0]["message"], "the join is pushed down, so its join ranks have no effect");
}

#[test]
fn a_comparisons_method_follows_the_sizes() {
    let (open, closed) = (offline(json!({})), offline(json!({ "dwh": { "auto_transfer": false } })));
    let few = comparing("erp.newcomers", "dwh.people", "upsert", "auto");
    assert_eq!(explained(&open, &few, &[])["steps"]["load"]["runs_in"], "dwh");
    assert!(moves(&explained(&closed, &few, &[])).contains(&"dwh > engine: matching_rows".to_owned()));

    let all = comparing("erp.everyone", "dwh.people", "sync", "auto");
    assert_eq!(explained(&closed, &all, &[])["steps"]["load"]["method"], "cached");
    assert_eq!(explained(&closed, &all, &["--memory-limit", "16MB"])["steps"]["load"]["method"], "sorted");
}

#[test]
fn row_by_row_warns_only_without_an_index() {
    let warnings = |table| {
        explained(&offline(json!({})), &comparing("erp.newcomers", table, "upsert", "row_by_row"), &[])["warnings"]
            .clone()
    };
    assert_eq!(warnings("dwh.people"), json!([]));
    assert!(warnings("dwh.heap")[0]["message"].as_str().unwrap().starts_with("no index on dwh.heap(id)"));
}

#[test]
fn a_scalar_subquery_over_another_datastore_goes_down_as_a_value() {
    let steps = loading("SELECT id FROM erp.sales WHERE day > (SELECT max(day) FROM dwh.facts)");
    assert_eq!(moves(&explained(&offline(json!({})), &steps, &[])), ["dwh > erp: value", "erp > dwh: rows"]);
}

#[test]
fn require_pushdown_names_the_first_obstacle() {
    let project = offline(json!({}));
    let check = |sql| {
        write_flow(&project, &loading(sql));
        project.call(&["check", "flow.yaml", "--require-pushdown"])
    };
    check("SELECT shop FROM dwh.facts").success();
    check("SELECT id FROM erp.items").failure(2, &["flow.yaml:1", "`q`", "move from erp to dwh"]);
    check("SELECT md5(name) AS digest FROM crm.shops").failure(2, &["`q`", "SQLite has no md5"]);
}

#[test]
fn explain_draws_a_tree_and_lists_each_passs_change() {
    let project = offline(json!({}));
    write_flow(&project, &ranked(0, 0));
    let text = project.output(&["explain", "flow.yaml", "--passes"]);
    let wanted = [
        "└─ q",
        "   ├─ claims  source  dwh",
        "those that match the keys of claims",
        "\nship_keys\n@@",
        "+      narrow id",
    ];
    assert!(wanted.iter().all(|part| text.contains(part)), "{text}");
}

#[test]
fn a_file_does_not_go_into_a_database_only_to_come_back() {
    let project = offline(json!({}));
    project.write("names.csv", "id,name\n2,ox\n1,elk\n");
    let mut steps = comparing("names", "dwh.people", "upsert", "sorted");
    steps["names"] = json!({ "source": { "file": "names.csv" } });
    let explanation = explained(&project, &steps, &[]);
    assert!(explanation["moves"].as_array().unwrap().iter().all(|moved| moved["step"] != "names"), "{explanation}");
}

#[test]
fn each_of_two_targets_on_one_table_runs_in_its_database() {
    let target = json!({ "target": { "from": "dwh.people", "table": "dwh.heap" } });
    let explanation = explained(&offline(json!({})), &json!({ "first": target, "second": target }), &[]);
    assert!(["first", "second"].iter().all(|step| explanation["steps"][step]["runs_in"] == "dwh"), "{explanation}");
}

#[test]
fn a_long_chain_that_uses_each_column_twice_stays_small() {
    const STEPS: usize = 300;
    let mut steps = loading(&format!("SELECT * FROM s{STEPS} WHERE n > 0"));
    steps["s0"] = json!({ "query": "SELECT amount AS n FROM dwh.facts" });
    for step in 1..=STEPS {
        steps[format!("s{step}")] =
            json!({ "query": format!("SELECT greatest(n, -n) AS n FROM s{} WHERE n <> {step}", step - 1) });
    }
    let project = offline(json!({}));
    write_flow(&project, &steps);
    assert!(project.output(&["sql", "flow.yaml"]).len() < STEPS * 1_000);
}
