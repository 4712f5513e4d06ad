//! What each pass does, and where it must not.

use serde_json::{Value as Json, json};

use super::{explained, loading, offline, write_flow};

/// The IR after the last run of a pass, without its projections and the names of its steps.
fn after(pass: &str, steps: &Json) -> String {
    let explanation = explained(&offline(json!({})), steps, &["--passes"]);
    let stage = explanation["passes"].as_array().unwrap().iter().rfind(|stage| stage["name"] == pass).unwrap();
    let lines = stage["ir"].as_str().unwrap().lines().map(|line| line.trim().split("  [").next().unwrap());
    lines.filter(|line| !line.starts_with("project")).collect::<Vec<_>>().join("\n")
}

/// The lines follow one another somewhere in the IR, each as the beginning of a line.
#[track_caller]
fn assert_has(ir: &str, wanted: &[&str]) {
    let lines: Vec<_> = ir.lines().collect();
    let found =
        lines.windows(wanted.len()).any(|own| own.iter().zip(wanted).all(|(line, start)| line.starts_with(start)));
    assert!(found, "wanted {wanted:#?} in\n{ir}");
}

#[track_caller]
fn assert_lacks(ir: &str, text: &str) {
    assert!(!ir.contains(text), "found `{text}` in\n{ir}");
}

#[test]
fn inline_copies_a_filtered_table_but_computes_an_aggregate_once() {
    let mut steps = loading("SELECT a.shop FROM twice a JOIN twice b ON b.shop = a.shop + 1");
    steps["twice"] = json!({ "query": "SELECT shop FROM erp.sales WHERE amount > 0" });
    assert_eq!(after("inline", &steps).matches("scan erp.sales").count(), 2);
    steps["twice"] = json!({ "query": "SELECT shop FROM erp.sales GROUP BY shop" });
    assert_has(&after("inline", &steps), &["shared twice", "aggregate by (shop)", "scan erp.sales"]);
}

#[test]
fn simplify_works_out_constants_and_what_cannot_be_null() {
    let sql =
        "SELECT id FROM erp.sales WHERE id IS NOT NULL AND 2 > 1 AND day < date '2024-01-31' + interval '1' month";
    assert_has(&after("simplify", &loading(sql)), &["filter day < '2024-02-29'", "scan erp.sales"]);
    assert_lacks(&after("simplify", &loading("SELECT id FROM erp.sales WHERE id IS NULL")), "scan");
}

#[test]
fn simplify_drops_only_the_guards_that_keys_prove() {
    let upsert = |from: &str, table: &str| {
        after(
            "place",
            &json!({ "load": { "target": { "from": from, "table": table, "mode": "upsert", "keys": ["id"] } } }),
        )
    };
    assert_lacks(&upsert("erp.newcomers", "dwh.people"), "guard");
    assert_has(&upsert("dwh.heap", "dwh.people"), &["guard: no key is repeated"]);
    assert_has(&upsert("dwh.people", "dwh.heap"), &["guard: no input row matches several"]);
}

#[test]
fn push_filters_turns_a_where_into_joins_and_filters() {
    let sql = "SELECT s.id FROM erp.sales s, erp.items i WHERE (i.id = s.item AND s.amount > 5) AND i.kind = 'tool'";
    let wanted = ["inner join on id#2 = item", "filter amount > 5", "scan erp.sales", "filter kind = 'tool'"];
    assert_has(&after("push_filters", &loading(sql)), &wanted);
}

#[test]
fn push_filters_leaves_a_condition_that_can_fail_behind_its_join() {
    let sql = "SELECT s.id FROM erp.sales s JOIN erp.items i ON i.id = s.item WHERE 100 / s.amount > 1";
    assert_has(&after("push_filters", &loading(sql)), &["filter (100 / amount) > 1", "inner join", "scan erp.sales"]);
}

#[test]
fn push_filters_keeps_an_outer_join_unless_its_nulls_are_dropped() {
    let filtered = |condition| {
        let sql = format!("SELECT s.id FROM erp.sales s LEFT JOIN erp.items i ON i.id = s.item WHERE {condition}");
        after("push_filters", &loading(&sql))
    };
    assert_has(&filtered("i.kind = 'tool'"), &["inner join"]);
    assert_has(&filtered("coalesce(i.kind, 'tool') = 'tool'"), &["filter Coalesce", "left join"]);
}

#[test]
fn push_filters_stops_at_a_limit_and_passes_only_a_windows_partition() {
    let limited = "SELECT * FROM (SELECT id FROM erp.sales ORDER BY id LIMIT 9) t WHERE id > 5";
    assert_has(&after("push_filters", &loading(limited)), &["filter id > 5", "order by id limit 9"]);
    let ranked =
        "SELECT * FROM (SELECT shop, amount, rank() OVER (PARTITION BY shop ORDER BY amount) AS r FROM erp.sales) t
                  WHERE shop = 1 AND amount > 5";
    assert_has(&after("push_filters", &loading(ranked)), &["filter amount > 5", "window", "filter shop = 1"]);
}

#[test]
fn prune_columns_drops_an_unused_join_only_if_it_cannot_repeat_rows() {
    let joined =
        |on| after("prune_columns", &loading(&format!("SELECT s.id FROM erp.sales s LEFT JOIN erp.items i ON {on}")));
    assert_eq!(joined("i.id = s.item"), "insert into dwh.result\nscan erp.sales: id");
    assert_has(&joined("i.name = s.note"), &["left join"]);
}

#[test]
fn infer_filters_crosses_an_equality_but_not_into_the_kept_side() {
    let joined = |kind| {
        let sql =
            format!("SELECT s.id, h.name FROM erp.sales s {kind} JOIN crm.shops h ON h.id = s.shop AND h.id < 10");
        after("push_filters", &loading(&sql))
    };
    assert_has(&joined("INNER"), &["filter shop < 10", "scan erp.sales"]);
    assert_lacks(&joined("LEFT"), "shop < 10");
}

#[test]
fn infer_filters_takes_each_sides_part_of_an_or() {
    let sql = "SELECT s.id FROM erp.sales s, crm.shops h
               WHERE (h.id = s.shop AND s.amount = 1 AND h.region = 'n') OR (h.id = s.shop AND s.amount = 2 AND h.region = 's')";
    let ir = after("push_filters", &loading(sql));
    assert_has(&ir, &["inner join on id#2 = shop"]);
    assert_has(&ir, &["filter (amount = 1) OR (amount = 2)", "scan erp.sales"]);
}

#[test]
fn narrow_groups_computes_only_the_groups_that_the_join_uses() {
    let correlated = |items| {
        let sql = format!(
            "SELECT i.id, (SELECT max(amount) FROM erp.sales s WHERE s.item = i.id) AS most FROM {items} i WHERE i.name = 'saw'"
        );
        after("narrow_groups", &loading(&sql))
    };
    assert_has(&correlated("erp.items"), &["aggregate by (item)", "semi join", "scan erp.sales", "filter name"]);
    assert_lacks(&correlated("crm.shops"), "semi join");
}

#[test]
fn order_joins_brings_the_tables_of_one_database_together() {
    for kind in ["INNER", "LEFT"] {
        let sql = format!(
            "SELECT h.name, i.kind FROM erp.sales s JOIN crm.shops h ON h.id = s.shop {kind} JOIN erp.items i ON i.id = s.item"
        );
        let join = format!("{} join", kind.to_lowercase());
        assert_has(
            &after("order_joins", &loading(&sql)),
            &[&join, "scan erp.sales", "scan erp.items", "scan crm.shops"],
        );
    }
}

#[test]
fn order_joins_follows_an_equality_through_another_database() {
    let sql =
        "SELECT i.kind, n.name FROM erp.items i JOIN crm.shops h ON h.id = i.id JOIN erp.newcomers n ON n.id = h.id";
    assert_has(
        &after("order_joins", &loading(sql)),
        &["inner join on id = id#2", "scan erp.items", "scan erp.newcomers"],
    );
}

#[test]
fn lift_obstacles_leaves_the_engine_only_what_the_database_cannot_say() {
    let sql =
        "SELECT h.name FROM crm.visits v JOIN crm.shops h ON h.id = v.shop WHERE md5(v.note) = 'a' AND v.shop > 3";
    assert_has(&after("lift_obstacles", &loading(sql)), &["filter Md5(note)", "inner join", "filter shop > 3"]);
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
