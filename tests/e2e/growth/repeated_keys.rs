//! IN and EXISTS in the engine do not visit each pair of rows that share a key.

use serde_json::json;

use super::{export, exported};
use crate::support::{Cases, Layout, Project, Server};

/// So many that a command which visits the pairs is stopped for taking too long.
const ROWS: u64 = 120_000;

#[test]
fn a_test_for_existence_is_linear() {
    let (project, mut cases) = (Project::new(Layout::One(Server::Sqlite)), Cases::default());
    project.create("src.visits", "id int, country int", "");
    project.database("src").execute(&format!(
        "WITH RECURSIVE numbers (i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM numbers WHERE i < {ROWS})
         INSERT INTO visits SELECT i, nullif(i % 3, 2) FROM numbers"
    ));
    let (third, other) = (ROWS / 3, "SELECT 1 FROM src.visits w WHERE");
    let conditions = [
        ("country IN (SELECT country FROM src.visits)".to_owned(), 2 * third),
        (format!("NOT EXISTS ({other} w.country = v.country + 1)"), 2 * third),
        (format!("EXISTS ({other} w.country IS NOT DISTINCT FROM v.country AND w.id > v.id)"), ROWS - 3),
        (format!("NOT EXISTS ({other} w.country = v.country AND v.id >= w.id + 6)"), third + 4),
        (format!("id = 2 OR EXISTS ({other} w.country = v.country AND w.id <> v.id)"), 2 * third + 1),
        (format!("EXISTS ({other} w.id > v.id)"), ROWS - 1),
    ];
    for (condition, count) in conditions {
        cases.check(&condition, || {
            let query = format!("SELECT count(*) AS n FROM src.visits v WHERE {condition}");
            export(&project, json!({ "q": { "query": query } }));
            project.output(&["run", "flow.yaml", "--pushdown", "off"]);
            assert_eq!(exported(&project), [count.to_string()]);
        });
    }
}
