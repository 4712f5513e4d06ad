//! MariaDB has no hash joins in a run. Where no table has an index for a join, the SQL must see that one is built.

use serde_json::json;

use super::{ROWS, write_flow};
use crate::support::{Cases, Database, Layout, Project, Server};

/// Runs a script, in which no join may compare every pair of rows.
#[track_caller]
fn assert_linear(database: &Database, script: &str) {
    let count = "SELECT sum(variable_value) FROM information_schema.session_status
        WHERE variable_name LIKE 'HANDLER_READ%';";
    // The server does not count the pairs that it compares in a join buffer.
    let unbuffered = script.replace("join_cache_level = 2", "join_cache_level = 0");
    let output = database.run_script(&format!("SET join_cache_level = 0;\n{unbuffered}\n{count}")).success();
    let reads: u64 = output.lines().last().unwrap().parse().unwrap();
    assert!(reads < 40 * ROWS, "{reads} reads in\n{script}");
}

/// The tables `a` and `b`, whose keys are the numbers in these types. `b` lacks the first, and has one more.
fn tables(project: &Project, [a, b]: [&str; 2]) {
    project.database("src").execute(&format!(
        "DROP TABLE IF EXISTS a, b, result; CREATE TABLE a (k {a}, v int); CREATE TABLE b (k {b}, v int);
         INSERT INTO a SELECT seq, seq % 7 FROM seq_1_to_{ROWS}; INSERT INTO b SELECT seq + 1, seq % 5 FROM seq_1_to_{ROWS};
         ANALYZE TABLE a, b"
    ));
}

#[test]
fn a_sync_is_linear() {
    let (project, mut cases) = (Project::new(Layout::One(Server::Mariadb)), Cases::default());
    let types = [
        ["bigint unsigned primary key", "bigint primary key"],
        ["varchar(9) primary key", "int primary key"],
        ["text", "text"],
        ["varchar(9)", "varchar(9) CHARACTER SET latin1"],
        ["blob", "longblob UNIQUE"],
        ["int", "int"],
    ];
    let target = json!({ "from": "src.a", "table": "src.b", "mode": "sync", "keys": ["k"] });
    write_flow(&project, &json!({ "load": { "target": target } }));
    for types in types {
        cases.check(types[1], || {
            tables(&project, types);
            let database = project.database("src");
            assert_linear(database, &project.output(&["sql", "flow.yaml"]));
            let rows = |table| database.lines(&format!("SELECT k, v FROM {table} ORDER BY k + 0"));
            assert!(rows("a") == rows("b"));
        });
    }
}

#[test]
fn a_join_on_long_text_is_linear() {
    let (project, mut cases) = (Project::new(Layout::One(Server::Mariadb)), Cases::default());
    tables(&project, ["text", "text"]);
    let queries = [
        ("src.a JOIN src.b ON a.k = b.k", ROWS - 1),
        ("src.a LEFT JOIN src.b ON a.k = b.k WHERE b.v IS NULL", 1),
        ("src.a JOIN (SELECT k, max(v) AS top FROM src.b GROUP BY k) g ON g.k = a.k AND g.top >= 0", ROWS - 1),
        ("src.a WHERE k IN (SELECT k FROM src.b)", ROWS - 1),
        ("src.a WHERE v < 0 OR EXISTS (SELECT 1 FROM src.b WHERE b.k = a.k)", ROWS - 1),
        ("src.a WHERE EXISTS (SELECT 1 FROM src.b WHERE b.k IS NOT DISTINCT FROM a.k)", ROWS - 1),
        ("src.a WHERE NOT EXISTS (SELECT 1 FROM src.b WHERE b.k = a.k)", 1),
    ];
    for (from, count) in queries {
        cases.check(from, || {
            let target = json!({ "from": "q", "table": "src.result", "create": true });
            write_flow(
                &project,
                &json!({ "q": { "query": format!("SELECT count(*) AS n FROM {from}") }, "load": { "target": target } }),
            );
            let database = project.database("src");
            database.execute("DROP TABLE IF EXISTS result");
            assert_linear(database, &project.output(&["sql", "flow.yaml"]));
            assert_eq!(database.lines("SELECT n FROM result"), [count.to_string()]);
        });
    }
}

#[test]
fn shipped_keys_are_linear() {
    let (project, mut cases) = (Project::new(Layout::One(Server::Mariadb)), Cases::default());
    let keys: Vec<_> = (1..=100).map(|number| number.to_string()).collect();
    project.write("keys.csv", format!("k\n{}\n", keys.join("\n")));
    let steps = json!({
        "listed": { "source": { "file": "keys.csv", "columns": { "k": "text" } } },
        "q": { "query": "SELECT v FROM listed JOIN src.b USING (k)" },
        "o": { "target": { "from": "q", "file": "0.csv" } },
    });
    write_flow(&project, &steps);
    for column in
        ["varchar(9)", "varchar(9) CHARACTER SET latin1", "text", "text, KEY (v, k(9))", "varchar(9), KEY (v, k)"]
    {
        cases.check(column, || {
            tables(&project, ["int", column]);
            let script = project.output(&["sql", "flow.yaml"]);
            let narrowed = script.split("\n\n").find(|paragraph| paragraph.contains("json_table")).unwrap();
            let bound = format!("'[[\"{}\"]]'", keys.join("\"], [\""));
            assert_linear(project.database("src"), &format!("SET NAMES utf8mb4;\n{}", narrowed.replace('?', &bound)));
            assert_eq!(project.json(&["run", "flow.yaml"])["flows"][0]["rows_read"], 100 + 99);
        });
    }
}
