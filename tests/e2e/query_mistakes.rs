//! What a mistake inside SQL is told, and which characters it points at.

use crate::support::{Layout, Project, Server, Snapshots};

const QUERIES: &[&str] = &[
    "SELECT id, nmae, s.prot FROM src.ships s",
    "SELECT port FROM src.ships s JOIN src.ports p ON p.port = s.port",
    "SELECT x.id FROM src.ships s",
    "WITH recent AS (SELECT id FROM src.ships) SELECT id FROM recnet",
    "SELECT id FROM src.ships WHERE name = \"Tern\"",
    "SELECT id FROM src.ships WHERE name = 7 OR built > '31.12.2024'",
    "SELECT uper(name), substr(name), length(id) FROM src.ships",
    "SELECT CAST(id AS integr) AS n, CAST(built AS int) AS m FROM src.ships",
    "SELECT name, count(*) AS n FROM src.ships GROUP BY port",
    "SELECT id FROM src.ships WHERE count(*) > 1 AND rank() OVER () = 1",
    "SELECT id FROM src.ships WHERE port IN (SELECT port, town FROM src.ports)",
    "SELECT id FROM src.ships UNION SELECT town FROM src.ports",
    "SELECT * FROM src.ships, src.ports",
    "SELECT id name port FROM src.ships",
    "SELECT id, FROM src.ships",
    "SELECT (id + 1 FROM src.ships",
    "SELECT 'Tern FROM src.ships",
    "SELECT id FROM src.ships WHERE port = :harbour",
    "SELECT soundex(name) AS sound, age(built) AS old, now() - built AS elapsed FROM src.ships",
    "WITH RECURSIVE n AS (SELECT i + 1 AS i FROM n UNION ALL SELECT 1) SELECT i FROM n",
    "DELETE FROM src.ships",
    "SELECT string_agg(DISTINCT name, '+' ORDER BY id) AS names FROM src.ships",
    "SELECT 12kg FROM src.ships",
    "WITH RECURSIVE n AS (SELECT 1 AS i UNION ALL SELECT a.i + b.i FROM n a, n b) SELECT i FROM n",
    "WITH RECURSIVE n AS (SELECT 1 AS i UNION ALL SELECT max(i) + 1 FROM n) SELECT i FROM n",
    "WITH RECURSIVE n AS (SELECT 1 AS i UNION SELECT id FROM src.ships WHERE port IN (SELECT i FROM n)) SELECT i FROM n",
    "WITH RECURSIVE n AS (SELECT 1 AS i UNION ALL SELECT built FROM n, src.ships) SELECT i FROM n",
    "WITH RECURSIVE a AS (SELECT i FROM b), b AS (SELECT 1 AS i) SELECT i FROM a",
    "SELECT (WITH RECURSIVE n AS (SELECT id AS i UNION SELECT i / 2 FROM n) SELECT sum(i) FROM n) AS x FROM src.ships",
    "SELECT * EXCEPT (nmae) FROM src.ships",
    "SELECT built AT TIME ZONE 'Europe/Olso' AS a, built AT TIME ZONE 'CET' AS b FROM src.ships",
    "SELECT id -> 'a' AS a, name #> 'a,b' AS b, CAST(name -> 'n' AS int) AS c, jsonb_build_object(1) AS d FROM src.ships",
    "SELECT unnest(name) AS a, jsonb_each(name) AS b FROM src.ships WHERE generate_series(1, id) = 2",
    "SELECT 1 AS a FROM src.ships, jsonb_array_element(name)",
    "SELECT date_diff(built, built, 'days') AS a FROM src.ships",
];

#[test]
fn each_is_shown_at_its_characters() {
    let project = Project::new(Layout::One(Server::Sqlite));
    project.create("src.ships", "id int, name varchar(9), port int, built date", "");
    project.create("src.ports", "port int, town varchar(9)", "");
    let steps =
        QUERIES.iter().enumerate().map(|(number, query)| format!("  q{number}:\n    query: |\n      {query}\n"));
    project.write("flow.yaml", format!("steps:\n{}", steps.collect::<String>()));
    Snapshots::new("queries").assert("mistakes", &project.call(&["check", "flow.yaml"]).failure(2, &[]));
}

#[test]
fn long_conditions_compile_and_deep_ones_are_refused() {
    let project = Project::new(Layout::One(Server::Sqlite));
    project.create("src.ships", "id int", "");
    let check = |condition: String| {
        let query = format!("SELECT id FROM src.ships WHERE {condition}");
        project.write(
            "flow.yaml",
            format!("steps:\n  q: {{ query: {query} }}\n  o: {{ target: {{ from: q, file: o.csv }} }}"),
        );
        project.call(&["check", "flow.yaml"])
    };
    check((0..3000).map(|number| format!("id = {number}")).collect::<Vec<_>>().join(" OR ")).success();
    check(format!(
        "{}true{}",
        "EXISTS (SELECT 1 FROM src.ships s WHERE s.id > ships.id AND ".repeat(12),
        ")".repeat(12)
    ))
    .success();
    check(format!("{}true{}", "(".repeat(5000), ")".repeat(5000))).failure(2, &["nest at most 200 deep"]);
    check(format!("id{} = 0", " + 1".repeat(20_000))).failure(2, &["nest at most 200 deep"]);
}
