//! `lineage`, and the OpenLineage events of `run`.

use serde_json::{Value as Json, json};

use crate::support::{Layout, Project, Server, Snapshots, in_each_layout};

const ONE_FILE: Layout = Layout::One(Server::Sqlite);

const DIMENSION: &str = "
steps:
  zones: { source: { file: zones.csv } }
  ships:
    query: |
      SELECT s.imo, upper(s.name) AS name, z.zone
      FROM src.ships s LEFT JOIN zones z ON z.port = s.port WHERE s.afloat
  load:
    target: { from: ships, table: dwh.dim_ship, mode: history, create: true, keys: [imo], generated_key: ship_sk,
              valid_from: valid_from, valid_to: valid_to }
";

const FACTS: &str = "
steps:
  calls: { source: { table: src.calls } }
  checked: { validation: { from: calls, rules: { positive: tons > 0 } } }
  zoned:
    lookup: { from: checked.pass, table: dwh.dim_ship, keys: { imo: imo }, columns: { zone: zone }, default: { zone: \"'?'\" } }
  totals: { query: 'SELECT zone, sum(tons) AS tons, count(*) AS calls FROM zoned GROUP BY zone' }
  load: { target: { from: totals, table: dwh.tonnage, create: true, mode: replace } }
  export: { target: { from: totals, file: ../out/tonnage.csv } }
";

pub fn harbour(layout: Layout) -> Project {
    let project = Project::new(layout);
    project.create(
        "src.ships",
        "imo int primary key, name varchar(9), port int, afloat boolean, owner int",
        "7 | Tern | 1 | true | 3",
    );
    project.create("src.calls", "imo int, tons int, berth int", "7 | 40 | 1 \n 7 | 2 | 2");
    project.create("src.unread", "id int", "");
    project.write("zones.csv", "port,zone\n1,north\n");
    project.write("dim_ship.yaml", DIMENSION);
    project.write("marts/tonnage.yaml", FACTS);
    project
}

fn sources(project: &Project, column: &str) -> Json {
    let answer = project.json(&["lineage", ".", "--column", column]);
    json!([answer["direct"], answer["indirect"]])
}

fn impact(project: &Project, name: &str) -> Json {
    let answer = project.json(&["lineage", ".", "--impact", name]);
    json!([answer["flows"], answer["columns"]])
}

in_each_layout!(follows_a_column_through_flows_that_have_not_run, |layout| {
    let indirect = [
        "dwh.dim_ship.imo",
        "src.calls.imo",
        "src.calls.tons",
        "src.ships.afloat",
        "src.ships.imo",
        "src.ships.port",
        "zones.csv.port",
    ];
    assert_eq!(
        sources(&harbour(layout), "dwh.tonnage.zone"),
        json!([["dwh.dim_ship.zone", "zones.csv.zone"], indirect])
    );
});

#[test]
fn a_compared_column_reaches_only_itself_and_the_history_columns() {
    let project = harbour(ONE_FILE);
    project.output(&["run", "."]);
    let rows = ["src.ships.afloat", "src.ships.imo", "src.ships.port", "zones.csv.port"];
    assert_eq!(sources(&project, "DWH.Dim_Ship.Name"), json!([["src.ships.name"], rows]));
    let columns = ["name", "ship_sk", "valid_from", "valid_to"].map(|column| format!("dwh.dim_ship.{column}"));
    assert_eq!(impact(&project, "src.ships.name"), json!([["dim_ship"], columns]));
}

#[test]
fn a_constant_is_not_taken_for_a_history_column() {
    let project = harbour(ONE_FILE);
    project.write("dim_ship.yaml", DIMENSION.replace("z.zone", "z.zone, 'sea' AS kind"));
    assert!(!impact(&project, "src.ships.name").to_string().contains("kind"));
}

#[test]
fn the_impact_of_a_table_includes_counts_and_files() {
    let project = harbour(ONE_FILE);
    let columns = ["dwh.tonnage", "out/tonnage.csv"]
        .map(|target| ["calls", "tons", "zone"].map(|column| format!("{target}.{column}")));
    assert_eq!(impact(&project, "src.calls"), json!([["tonnage"], columns.concat()]));
    assert_eq!(impact(&project, "zones.csv.zone")[0], json!(["dim_ship", "tonnage"]));
}

#[test]
fn what_is_unused_has_no_impact_and_what_is_misspelt_is_refused() {
    let project = harbour(ONE_FILE);
    for unused in ["src.ships.owner", "src.calls.berth", "src.unread", "src.unread.id"] {
        assert_eq!(impact(&project, unused), json!([[], []]), "{unused}");
    }
    project.call(&["lineage", "--impact", "src.ships.nmae"]).failure(2, &["did you mean `src.ships.name`"]);
    project.call(&["check", ".", "--format", "dot"]).failure(2, &["only `lineage`"]);
}

#[test]
fn works_from_the_saved_catalog() {
    let project = harbour(Layout::One(Server::Postgres));
    project.write("raw.yaml", "steps:\n  q: { sql: { datastore: src, text: SELECT s.* FROM ships s } }\n  o: { target: { from: q, file: o.csv } }");
    let online = project.json(&["lineage"]);
    project.output(&["catalog"]);
    project.database("src").drop_tables();
    assert_eq!(project.json(&["lineage", "--offline"]), online);
    assert_eq!(online["unanalysed"], json!([]));
}

#[test]
fn is_written_for_people_and_for_diagrams() {
    let project = harbour(ONE_FILE);
    let questions: [&[&str]; 6] = [
        &[],
        &["--column", "dwh.tonnage.zone"],
        &["--impact", "src.ships.name"],
        &["--format", "mermaid"],
        &["--column", "dwh.dim_ship.name", "--format", "mermaid"],
        &["--impact", "src.calls.tons", "--format", "dot"],
    ];
    let answers = questions.map(|question| {
        let arguments = [&["lineage"], question].concat();
        format!("$ downdraft {}\n{}", arguments.join(" "), project.output(&arguments))
    });
    Snapshots::new("review").assert("lineage", &answers.join("\n"));
}

#[test]
fn names_stay_text_in_diagrams() {
    let project = Project::empty();
    project.write("in.csv", "\"a\"\"]; <b>\\\"\n1\n");
    project.write("f.yaml", "steps:\n  i: { source: { file: in.csv } }\n  o: { target: { from: i, file: out.csv } }");
    let draw = |format| project.output(&["lineage", ".", "--impact", "in.csv", "--format", format]);
    assert!(draw("mermaid").contains(r#"["a#34;#93;#59; #60;b#62;#92;"]"#), "{}", draw("mermaid"));
    assert!(draw("dot").contains(r#"[label="a\"]; <b>\\"]"#), "{}", draw("dot"));
}

/// The lineage of a flow that writes one step to a file. Each of `tables` is a step that reads it from `src`.
fn of_step(project: &Project, step: &Json, tables: &[&str]) -> Json {
    let mut steps = json!({ "q": step, "out": { "target": { "from": "q", "file": "out.csv" } } });
    tables.iter().for_each(|name| steps[name] = json!({ "source": { "table": format!("src.{name}") } }));
    project.write("step.yaml", json!({ "steps": steps }).to_string());
    project.json(&["lineage", "step.yaml"])
}

/// A query over tables of `src` has the same lineage as a `query` step and as a `sql` step.
#[track_caller]
pub fn assert_same_as_native(project: &Project, query: &str, tables: &[&str]) {
    let native = of_step(project, &json!({ "sql": { "datastore": "src", "text": query } }), &[]);
    let portable = of_step(project, &json!({ "query": query }), tables);
    let by_position =
        |lineage: &Json| lineage["flows"][0]["columns"].as_object().unwrap().values().cloned().collect::<Vec<_>>();
    assert_eq!(native["unanalysed"], json!([]), "{query}");
    assert_eq!(by_position(&native), by_position(&portable), "{query}");
}

#[test]
fn hand_written_sql_has_the_lineage_of_the_same_query() {
    let project = harbour(Layout::One(Server::Postgres));
    for query in [
        "WITH a (k) AS (SELECT * FROM ships WHERE afloat), b AS (SELECT a.* FROM a) SELECT k, owner + port AS n FROM b",
        "SELECT * FROM ships FULL JOIN calls USING (imo)",
        "SELECT imo, name FROM calls NATURAL RIGHT JOIN ships ORDER BY port",
        "SELECT imo AS k FROM ships UNION ALL SELECT berth FROM calls WHERE tons > 1 ORDER BY 1 LIMIT 2",
        "SELECT imo, port FROM ships EXCEPT SELECT imo, berth FROM calls",
        "SELECT imo, sum(tons) OVER (w ORDER BY imo) AS t, rank() OVER (ORDER BY tons) AS r FROM calls WINDOW w AS (PARTITION BY berth)",
        "SELECT port AS p, string_agg(name, ',' ORDER BY imo) AS l, count(*) FILTER (WHERE afloat) AS n FROM ships GROUP BY p",
        "SELECT (SELECT max(tons) FROM calls c WHERE c.imo = s.imo) AS t, EXISTS (SELECT berth FROM calls WHERE tons = port) AS e FROM ships s",
        "SELECT DISTINCT ON (port) name, t.tons FROM ships s, LATERAL (SELECT tons FROM calls WHERE imo = owner) t ORDER BY port, imo",
        "SELECT CASE WHEN afloat THEN name END AS n FROM ships WHERE imo IN (SELECT berth FROM calls)",
    ] {
        assert_same_as_native(&project, query, &["ships", "calls"]);
    }
}

#[test]
fn follows_what_only_one_database_has() {
    let cases = [
        (
            Server::Postgres,
            "SELECT w AS v FROM ships s, unnest(string_to_array(s.name, ' ')) w",
            &["name"][..],
            &[][..],
        ),
        (
            Server::Postgres,
            "SELECT row_to_json(s) ->> 'x' AS v FROM (SELECT imo, port FROM ships) s",
            &["imo", "port"],
            &[],
        ),
        (
            Server::Mariadb,
            "SELECT group_concat(`name` ORDER BY imo SEPARATOR \"port\") AS v FROM `ships`",
            &["name"],
            &["imo"],
        ),
        (
            Server::Sqlite,
            "WITH up(a, v) AS (SELECT imo, port FROM [ships] UNION ALL SELECT s.imo, v + owner FROM ships s JOIN up ON s.imo = a + 1) SELECT v FROM up",
            &["owner", "port"],
            &["imo"],
        ),
    ];
    for (server, text, direct, indirect) in cases {
        let lineage =
            of_step(&harbour(Layout::One(server)), &json!({ "sql": { "datastore": "src", "text": text } }), &[]);
        let named = |columns: &[&str]| columns.iter().map(|column| format!("src.ships.{column}")).collect::<Vec<_>>();
        assert_eq!(
            lineage["flows"][0]["columns"]["out.csv.v"],
            json!({ "direct": named(direct), "indirect": named(indirect) }),
            "{text}"
        );
    }
}

#[test]
fn sql_that_cannot_be_analysed_depends_on_all_that_it_names() {
    let project = harbour(ONE_FILE);
    let step = json!({ "sql": { "datastore": "src", "text": "SELECT tons FROM unread u, calls FROBNICATE BY 2", "columns": { "tons": "int" } } });
    let lineage = of_step(&project, &step, &[]);
    let everything = ["src.calls.berth", "src.calls.imo", "src.calls.tons", "src.unread.id"];
    assert_eq!(lineage["flows"][0]["columns"]["out.csv.tons"]["direct"], json!(everything));
    assert_eq!(lineage["unanalysed"][0]["step"], "q");
    assert!(project.call(&["lineage", "step.yaml"]).stderr.contains("step q of step cannot be analysed"));
}

#[test]
fn a_run_writes_openlineage_events() {
    let project = harbour(Layout::Split([Server::Mariadb, Server::Sqlite, Server::Postgres]));
    project.write(
        "wrong.yaml",
        "steps:\n  q: { query: SELECT 1 / (tons - 2) AS n FROM src.calls }\n  o: { target: { from: q, file: o.csv } }",
    );
    project.call(&["run", ".", "--openlineage", "log/events.jsonl"]).failure(1, &["wrong"]);
    let text = project.read("log/events.jsonl").unwrap();
    let events: Vec<Json> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let of = |job: &str| events.iter().filter(|event| event["job"]["name"] == job).collect::<Vec<_>>();
    for (job, last) in [("dim_ship", "COMPLETE"), ("tonnage", "COMPLETE"), ("wrong", "FAIL")] {
        let [start, end] = of(job)[..] else { panic!("{text}") };
        assert_eq!([&start["eventType"], &end["eventType"]], ["START", last]);
        assert_eq!(start["run"]["runId"], end["run"]["runId"]);
    }
    assert!(of("wrong")[1]["run"]["facets"]["errorMessage"]["message"].as_str().unwrap().contains("zero"));

    let name_in = |datastore: &str, scheme: &str, table: &str| {
        let (server, database) = project.database(datastore).url.rsplit_once('@').unwrap().1.split_once('/').unwrap();
        [format!("{scheme}://{server}"), format!("{}.{table}", database.split('?').next().unwrap())]
    };
    let output = &of("dim_ship")[1]["outputs"][0];
    assert_eq!(json!([output["namespace"], output["name"]]), json!(name_in("dwh", "postgres", "public.dim_ship")));
    assert_eq!(output["outputFacets"]["outputStatistics"]["rowCount"], 1);
    let [namespace, name] = name_in("src", "mysql", "ships");
    let source =
        json!({ "namespace": namespace, "name": name, "field": "name", "transformations": [{ "type": "DIRECT" }] });
    assert!(
        output["facets"]["columnLineage"]["fields"]["name"]["inputFields"].as_array().unwrap().contains(&source),
        "{output:#}"
    );
}
