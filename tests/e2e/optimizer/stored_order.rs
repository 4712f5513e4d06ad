//! Comparisons of tables whose rows lie in key order.

use serde_json::{Value as Json, json};

use super::{explained, write_flow};
use crate::support::{Layout, Project, Server};

const HINT: &str = "SET LOCAL enable_hashjoin = off;";

fn syncing(query: &str) -> Json {
    let target = json!({ "from": "q", "table": "dwh.stock", "mode": "sync", "keys": ["id"] });
    json!({ "q": { "query": query }, "load": { "target": target } })
}

/// `stock` has the ids 1 to 60,000, stored in `order`. `counted` has them from 2 to 60,001, and one other amount.
fn warehouse(layout: Layout, order: &str) -> Project {
    let project = Project::new(layout);
    let tables = [("src", "counted", "2, 60001", "id"), ("dwh", "stock", "1, 60000", order)];
    for (datastore, table, ids, order) in tables {
        project.create(&format!("{datastore}.{table}"), "id int primary key, amount int", "");
        project.database(datastore).execute(&format!(
            "INSERT INTO {table} SELECT id, id % 7 FROM generate_series({ids}) id ORDER BY {order}; ANALYZE {table}"
        ));
    }
    project.database("src").execute("UPDATE counted SET amount = NULL WHERE id = 500");
    project
}

fn assert_three_changes(project: &Project) {
    let target = &project.json(&["run", "flow.yaml"])["flows"][0]["targets"][0];
    assert_eq!(["inserted", "updated", "deleted"].map(|count| target[count].as_u64()), [Some(1); 3]);
    let changed = "SELECT * FROM stock WHERE id IN (1, 500, 60001) ORDER BY id";
    assert_eq!(project.database("dwh").lines(changed), ["500 | NULL", "60001 | 4"]);
}

#[test]
fn postgres_merges_only_tables_that_are_in_order() {
    for (order, merges) in [("id", true), ("md5(id::text)", false)] {
        let project = warehouse(Layout::One(Server::Postgres), order);
        write_flow(&project, &syncing("SELECT * FROM src.counted"));
        let script = project.output(&["sql", "flow.yaml"]);
        assert_eq!(script.contains(HINT), merges, "{script}");
        project.output(&["catalog"]);
        assert_eq!(project.output(&["sql", "flow.yaml", "--offline"]), script);
        assert_three_changes(&project);
    }
}

#[test]
fn a_statement_with_another_join_or_a_computed_key_may_hash() {
    let project = warehouse(Layout::One(Server::Postgres), "id");
    project.create("src.wanted", "amount int", "1");
    for query in [
        "SELECT * FROM src.counted WHERE amount IN (SELECT amount FROM src.wanted)",
        "SELECT -id AS id, amount FROM src.counted",
    ] {
        write_flow(&project, &syncing(query));
        let script = project.output(&["sql", "flow.yaml"]);
        assert!(script.contains("FULL JOIN") && !script.contains(HINT), "{script}");
    }
}

#[test]
fn the_engine_merges_only_tables_that_are_in_order() {
    for (order, method) in [("id", "sorted"), ("md5(id::text)", "cached")] {
        let project = warehouse(Layout::Split([Server::Postgres; 3]), order);
        project.configure(&json!({ "dwh": { "auto_transfer": false } }));
        let steps = syncing("SELECT * FROM src.counted");
        assert_eq!(explained(&project, &steps, &["--pushdown", "off"])["steps"]["load"]["method"], "cached");
        assert_eq!(explained(&project, &steps, &[])["steps"]["load"]["method"], method);
        assert_three_changes(&project);
    }
}
