//! A run reads its target and the events table only for the keys of its events.

use itertools::Itertools;
use serde_json::json;

use super::examined::run_without_a_scan;
use super::{analyze, on_each_server, write_flow};
use crate::support::{Layout, Project, Server};

/// A load may scan a table of under 10,000 rows, and the servers only estimate their count.
const ROWS: u64 = 12_000;

on_each_server!(only_the_keys_of_a_run_are_read);
fn only_the_keys_of_a_run_are_read(server: Server) {
    let project = Project::new(Layout::One(server));
    let database = project.database("src");
    database.execute(
        "CREATE TABLE feed (k varchar(9), since date, v int);
         CREATE TABLE big (sk bigint NOT NULL PRIMARY KEY, k varchar(9), v int, since date, till date);
         CREATE INDEX by_k ON big (k); INSERT INTO feed VALUES ('k0', '2024-01-01', 0)",
    );
    let target = json!({
        "from": "src.feed", "table": "src.big", "mode": "history", "keys": ["k"], "generated_key": "sk",
        "valid_from": "since", "valid_to": "till", "events": { "order_by": ["since"], "remember": "5200w" },
    });
    write_flow(&project, &json!({ "load": { "target": target } }));
    project.output(&["run", "flow.yaml"]);
    let rows = (2..ROWS).map(|number| format!("({number}, 'k{number}', 0, '2024-01-01', '9999-12-31')")).join(", ");
    database.execute(&format!(
        "INSERT INTO big VALUES {rows};
         INSERT INTO downdraft_events_big
           (k, downdraft_event_v1, downdraft_by_since, downdraft_time, downdraft_deleted, v, downdraft_known)
         SELECT k, 1, since, since, false, v, 0 FROM big WHERE sk > 1;
         DELETE FROM feed; INSERT INTO feed VALUES ('k7', '2023-01-01', 0), ('k4321', '2024-02-01', 1)"
    ));
    ["big", "downdraft_events_big", "feed"].iter().for_each(|table| analyze(database, table));
    run_without_a_scan(&project);
    let changed = "SELECT k FROM big WHERE since <> '2024-01-01' ORDER BY since";
    assert_eq!(database.lines(changed), ["k7", "k4321"]);
}
