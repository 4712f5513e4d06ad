//! The engine's batches stay small where a long value is copied to many rows, or comes after many short ones.

use std::fs;
use std::process::Stdio;
use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use super::{export, exported};
use crate::support::{Cases, Layout, Project, Server};

/// Runs in the engine, and gives the most megabytes that the process was seen to hold.
fn peak_memory(project: &Project) -> u64 {
    let mut command = project.command(&["run", "flow.yaml", "--pushdown", "off", "--memory-limit", "64MB"]);
    let (mut child, mut peak) = (command.stdout(Stdio::null()).spawn().unwrap(), 0);
    while child.try_wait().unwrap().is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
        peak = kilobytes.map_or(peak, |own| own.parse().unwrap());
        sleep(Duration::from_millis(5));
    }
    assert!(child.wait().unwrap().success());
    peak >> 10
}

#[test]
fn a_long_value_makes_batches_short() {
    let (project, mut cases) = (Project::new(Layout::One(Server::Sqlite)), Cases::default());
    project.create("src.orders", "id int, terms int, note text", "");
    project.create("src.terms", "id int, body text", "");
    project.database("src").execute(
        "WITH RECURSIVE numbers (i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM numbers WHERE i < 9000)
         INSERT INTO orders SELECT i, 1, iif(i = 8999, printf('%.100000c', 'x'), 'n' || i) FROM numbers;
         INSERT INTO terms VALUES (1, printf('%.100000c', 'x'))",
    );
    let starts =
        |from: &str| format!("SELECT count(*) AS n, sum(strpos(long, 'x') + id - id) AS places FROM ({from}) s");
    let queries = [
        (starts("SELECT o.id, t.body AS long FROM src.orders o JOIN src.terms t ON t.id = o.terms"), "9000,9000"),
        (starts("SELECT id, repeat('x', 100000 * terms) AS long FROM src.orders"), "9000,9000"),
        (starts("SELECT id, first_value(note) OVER (ORDER BY note DESC) AS long FROM src.orders"), "9000,9000"),
        // The long value comes in the second batch of the side that is streamed, or sorted.
        (starts("SELECT o.id, o.note AS long FROM src.orders o JOIN src.orders p ON p.id = o.id"), "9000,1"),
        ("SELECT id FROM src.orders ORDER BY note DESC LIMIT 2".to_owned(), "8999 999"),
    ];
    for (query, rows) in queries {
        cases.check(&query, || {
            export(&project, json!({ "q": { "query": query } }));
            let megabytes = peak_memory(&project);
            assert!(megabytes < 220, "it took {megabytes} MB");
            assert_eq!(exported(&project).join(" "), rows);
        });
    }
}

/// The cache packs `small` in each batch, and `large` in all but the one with a value past 64 bits.
#[test]
fn cached_decimals_keep_their_values() {
    let project = Project::new(Layout::Split([Server::Postgres; 3]));
    for (table, numbers) in [("src.prices", "2, 20001"), ("dwh.mirror", "1, 20000")] {
        let (datastore, name) = table.split_once('.').unwrap();
        project.create(table, "id decimal(9) primary key, small decimal(9,2), large decimal(30,4)", "");
        project.database(datastore).execute(&format!(
            "INSERT INTO {name} SELECT n, nullif(n % 50, 0) / -4.0, CASE n WHEN 19000 THEN 1e25 ELSE n END
             FROM generate_series({numbers}) AS n"
        ));
    }
    let target =
        json!({ "from": "src.prices", "table": "dwh.mirror", "mode": "sync", "keys": ["id"], "method": "cached" });
    project.write("flow.yaml", json!({ "steps": { "load": { "target": target } } }).to_string());
    // The second run's cache does not fit.
    for (limit, counts) in [("1GB", [1, 2, 1]), ("1MB", [0, 2, 0])] {
        project.database("src").execute("UPDATE prices SET large = large + 0.0001 WHERE id IN (7, 19000)");
        let target = &project.json(&["run", "flow.yaml", "--memory-limit", limit])["flows"][0]["targets"][0];
        assert_eq!(["inserted", "updated", "deleted"].map(|kind| target[kind].as_u64().unwrap()), counts);
        assert_eq!(project.database("dwh").lines("SELECT count(*) FROM mirror WHERE large <> trunc(large)"), ["2"]);
    }
}
