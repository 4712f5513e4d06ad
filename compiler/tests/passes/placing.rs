//! The passes that choose where and how each node runs.

use serde_json::{Value as Json, json};

use crate::pass::{Pass, comparing, loading, with};

fn upsert(method: &str) -> Json {
    let mut steps = comparing("erp.newcomers", "dwh.people", "upsert");
    steps["load"]["target"]["method"] = method.into();
    steps
}

#[test]
fn choose_comparison() {
    Pass::new("choose_comparison")
        .keeps("method Sql", "A few rows are compared in the table's database", upsert("auto"))
        .keeps("method Cached", "The method that a flow names stays", upsert("cached"))
        .assert_snapshot();
}

#[test]
fn expand_comparisons() {
    Pass::new("expand_comparisons")
        .fires("A comparison in SQL becomes joins and guards", comparing("dwh.heap", "dwh.people", "upsert"))
        .leaves("One in the engine stays", upsert("cached"))
        .assert_snapshot();
}

#[test]
fn name_join_keys() {
    let joined = |table: &str, on: &str| loading(&format!("SELECT s.amount FROM {table} n JOIN erp.sales s ON {on}"));
    Pass::new("name_join_keys")
        .fires("A small input's computed key gets a column", joined("crm.shops", "s.id = CAST(n.name AS int)"))
        .fires("A key is narrowed to the large table's type", joined("crm.shops", "s.id = n.id * 0.5"))
        .leaves("A join in one database stays", joined("erp.newcomers", "s.id = CAST(n.name AS int)"))
        .assert_snapshot();
}

#[test]
fn place() {
    let regions = "SELECT h.region, count(*) AS n FROM dwh.people p JOIN crm.shops h ON h.id = p.id GROUP BY 1";
    Pass::new("place")
        .fires("The small input moves to the large one", loading(regions))
        .keeps(
            "in the engine",
            "What its database cannot say is not pushed down",
            loading("SELECT md5(name) AS digest FROM crm.shops"),
        )
        .assert_snapshot();
}

#[test]
fn resolve_transfers() {
    let through = |transfer: Json| with(loading("SELECT id FROM kept"), "kept", json!({ "data_transfer": transfer }));
    Pass::new("resolve_transfers")
        .fires(
            "An automatic transfer that was placed in the engine is a file",
            through(json!({ "from": "erp.newcomers" })),
        )
        .leaves("A transfer to a file stays one", through(json!({ "from": "erp.newcomers", "type": "file" })))
        .assert_snapshot();
}

#[test]
fn ship_keys() {
    let claimed = |kind| {
        loading(&format!("SELECT s.amount, c.reason FROM dwh.claims c {kind} JOIN erp.sales s ON c.sale = s.id"))
    };
    Pass::new("ship_keys")
        .keeps("narrow ", "The small side's keys narrow the large read", claimed("INNER"))
        .keeps("full join", "A side whose unmatched rows are kept is read whole", claimed("FULL"))
        .assert_snapshot();
}
