//! What the commands say of recursive queries and table functions, and how deep a recursion may go.

use crate::support::{Layout, Project, Server, in_each_layout};

fn write(project: &Project, query: &str) {
    let steps =
        serde_json::json!({ "q": { "query": query }, "load": { "target": { "from": "q", "table": "dwh.counts" } } });
    project.write("flow.yaml", format!("params: {{ last: {{ type: int, default: 3 }} }}\nsteps: {steps}\n"));
}

const COUNTING: &str = "WITH RECURSIVE r AS (SELECT n FROM src.seeds UNION ALL SELECT n + 1 FROM r WHERE n < :last)
    SELECT max(n) AS n FROM r";

in_each_layout!(a_thousand_rounds_are_the_most_by_default, |layout| {
    let project = Project::new(layout);
    project.create("src.seeds", "n int", "0");
    project.create("dwh.counts", "n int", "");
    write(&project, COUNTING);
    project.output(&["run", "flow.yaml", "--param", "last=1000"]);
    project.call(&["run", "flow.yaml", "--param", "last=1001"]).failure(1, &["max_recursion is 1000 rounds"]);
    project.write("flow.yaml", format!("max_recursion: 1500\n{}", project.read("flow.yaml").unwrap()));
    project.output(&["run", "flow.yaml", "--param", "last=1200"]);
    project.assert_rows("dwh.counts", "1000\n1200");
}, and duckdb);

#[test]
fn explain_says_why_the_engine_has_it() {
    let project = Project::new(Layout::One(Server::Sqlite));
    project.create("src.seeds", "n int, doc text, seen timestamp", "");
    project.create("dwh.counts", "n int", "");
    let reasons = [
        (&*COUNTING.replace("UNION ALL", "UNION"), "could not count the rounds"),
        (&*COUNTING.replace("SELECT n + 1", "SELECT DISTINCT n + 1"), "groups, sorts or combines the rows of a round"),
        (&*COUNTING.replace("n + 1", "CAST(sqrt(n) AS int)"), "mathematical functions"),
        ("SELECT g AS n FROM src.seeds, generate_series(1, n) g", "SQLite has no generate_series over a row's values"),
        ("SELECT n FROM src.seeds WHERE seen AT TIME ZONE doc IS NULL", "a time zone that a row names"),
    ];
    for (query, reason) in reasons {
        write(&project, query);
        let plan = project.output(&["explain", "flow.yaml"]).split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(plan.contains(reason), "{query}:\n{plan}");
    }
}

#[test]
fn sqlite_indexes_the_table_that_each_round_searches() {
    let project = Project::new(Layout::One(Server::Sqlite));
    project.create("src.nodes", "id int primary key, parent int", "1 | NULL");
    project.create("dwh.counts", "n int", "");
    write(
        &project,
        "WITH RECURSIVE r AS (SELECT 1 AS n UNION ALL SELECT id FROM r JOIN src.nodes ON parent = n) SELECT n FROM r",
    );
    let script = project.output(&["sql", "flow.yaml"]);
    let (insert, _) = script[script.find("INSERT INTO counts").unwrap()..].split_once(";\n").unwrap();
    let plan = project.database("dwh").lines(&format!("EXPLAIN QUERY PLAN {insert}")).join("\n");
    assert!(plan.contains("USING AUTOMATIC"), "{insert}\n{plan}");
}
