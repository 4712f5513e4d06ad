//! Rows that Trino carries or holds are those that the engine would give. Its JVM is not in UTC.

use serde_json::json;

use super::write_copy;
use crate::support::{Databases, Layout, Project, Server};

fn write_load(project: &Project, step: &str) {
    let load = "load: { target: { from: rows, table: dwh.seen, mode: replace } }";
    project.write("load.yaml", format!("steps:\n  rows: {step}\n  {load}"));
}

/// Runs the flow, and says whether any row came through Downdraft.
fn uses_the_engine(project: &Project) -> bool {
    project.json(&["run", "load.yaml"])["flows"][0]["rows_read"] != 0
}

/// Gives options to Downdraft's own connection to `src`, and not to Trino's.
fn set_options(project: &Project, options: &str) {
    let (url, settings) = (&project.database("src").url, project.read("downdraft.yaml").unwrap());
    project.write("downdraft.yaml", settings.replace(url, &format!("{url}?options={options}")));
}

#[test]
#[ignore = "run by scripts/test --set trino"]
fn a_query_that_is_handed_over_has_our_settings_and_our_tables() {
    let databases = Databases::around_a_cluster();
    let project = Project::over(&databases);
    let (src, dwh) = (project.database("src"), project.database("dwh"));
    let zone = format!("FROM TABLE({}.system.query(query => 'SELECT current_setting(''TimeZone'')'))", src.name);
    assert_eq!(databases.cluster().unwrap().lines(&format!("SELECT * {zone}")), ["Europe/Berlin"]);
    src.execute(&format!(
        r"ALTER DATABASE {0} SET IntervalStyle = iso_8601; ALTER DATABASE {0} SET bytea_output = escape;
        CREATE SCHEMA dev; CREATE TABLE dev.orders AS SELECT 'dev' AS who, timestamptz '2025-06-30 23:30+00' AS at,
          ARRAY[timestamptz '2025-06-30 23:30+00'] AS ats, interval '1 day' AS span, ARRAY[bytea '\xff'] AS blobs,
          timestamp '2025-03-30 02:30' AS skipped, date '1582-10-10' AS julian;
        CREATE TABLE public.orders AS TABLE dev.orders; UPDATE public.orders SET who = 'production'",
        src.name
    ));
    dwh.execute("CREATE TABLE seen (who text, day text, at text, ats text, span text, blobs text, skipped timestamp, julian date)");
    set_options(&project, "-csearch_path%3Ddev");
    let items = "who, CAST(at AS date) AS day, CAST(at AS text) AS at, ats, span, blobs, skipped, julian";
    write_load(&project, &format!("{{ query: 'SELECT {items} FROM src.orders' }}"));
    assert!(!uses_the_engine(&project));
    let through_trino = dwh.lines("TABLE seen");
    assert!(through_trino[0].starts_with("dev | 2025-06-30 | 2025-06-30 23:30:00+00 |"), "{through_trino:?}");
    project.output(&["run", "load.yaml", "--engine", "local"]);
    assert_eq!(through_trino, dwh.lines("TABLE seen"));
}

#[test]
#[ignore = "run by scripts/test --set trino"]
fn what_depends_on_our_session_is_kept_out_with_a_reason() {
    let project = Project::over(&Databases::around_a_cluster());
    let (src, dwh) = (project.database("src"), project.database("dwh"));
    src.execute(
        "CREATE TABLE orders (at timestamptz, kind regclass) PARTITION BY RANGE (at);
        CREATE TABLE june PARTITION OF orders FOR VALUES FROM (MINVALUE) TO ('2025-06-30 00:00+00');
        CREATE TABLE later PARTITION OF orders DEFAULT; INSERT INTO orders VALUES ('2025-06-29 23:30+00', 'june');
        CREATE VIEW days AS SELECT CAST(at AS date) AS v FROM orders;
        CREATE TABLE owned AS SELECT unnest(ARRAY['mine', 'theirs']) AS v;
        ALTER TABLE owned ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON owned USING (v = 'mine')",
    );
    dwh.execute("CREATE TABLE seen (v text)");
    set_options(&project, "-crole%3Dpg_read_all_data");
    for (step, reason, row) in [
        ("{ source: { table: src.days } }".to_owned(), "the view src.days", "2025-06-29"),
        ("{ sql: { datastore: src, text: 'SELECT at::date AS v FROM orders' } }".into(), "a sql step", "2025-06-29"),
        ("{ query: SELECT kind AS v FROM src.orders }".into(), "search path", "june"),
        ("{ source: { table: src.owned } }".into(), "row-level security", "mine"),
    ] {
        write_load(&project, &step);
        let plan = project.output(&["explain", "load.yaml"]);
        assert!(plan.contains(reason), "{plan}");
        assert!(uses_the_engine(&project), "{step}");
        assert_eq!(dwh.lines("TABLE seen"), [row]);
    }
    // The compiler works this constant out, so Trino's time zone cannot prune the wrong partition.
    let before = "at < date_trunc('day', CAST('2025-06-30 12:00:00+00' AS timestamptz))";
    write_load(&project, &format!("{{ query: \"SELECT CAST(at AS date) AS v FROM src.orders WHERE {before}\" }}"));
    assert!(!uses_the_engine(&project));
    assert_eq!(dwh.lines("TABLE seen"), ["2025-06-29"]);
}

#[test]
#[ignore = "run by scripts/test --set trino"]
fn a_value_that_trino_lacks_is_carried_by_the_engine_and_refused_by_iceberg() {
    let project = Project::over(&Databases::around_a_cluster());
    let (src, dwh) = (project.database("src"), project.database("dwh"));
    write_load(&project, "{ source: { table: src.odd } }");
    write_copy(&project, "src.odd", "cluster.odd");
    for (ty, value) in [
        ("time", "24:00:00"),
        ("date", "-infinity"),
        ("timestamp", "infinity"),
        ("timestamptz", "12345-01-01 00:00:00+00"),
    ] {
        src.execute(&format!("DROP TABLE IF EXISTS odd; CREATE TABLE odd AS SELECT {ty} '{value}' AS v"));
        dwh.execute(&format!("DROP TABLE IF EXISTS seen; CREATE TABLE seen (v {ty})"));
        project.output(&["run", "load.yaml"]);
        assert_eq!(dwh.lines(&format!("SELECT v = '{value}' FROM seen")), ["t"]);
        project.call(&["run", "copy.yaml"]).failure(1, &["Trino", value.split(' ').next().unwrap()]);
    }
}

#[test]
#[ignore = "run by scripts/test --set trino"]
fn nested_values_are_copied_whole_and_compared_as_they_are_stored() {
    let project = Project::new(Layout::One(Server::Trino));
    let lake = project.database("dwh");
    lake.execute(
        r#"CREATE TABLE given AS SELECT 1 AS id,
          CAST(ROW(DATE '2025-01-01', 'a "1"', 12345678901234567890.0123456789, NULL)
            AS row("due day" date, "camelCase" varchar, amount decimal(30,10), inside row(n integer))) AS struct,
          ARRAY[X'00ff', NULL] AS blobs, ARRAY[nan(), 1e300] AS floats,
          MAP(ARRAY[UUID '123e4567-e89b-12d3-a456-426614174000'], ARRAY[ARRAY[TIME '01:02:03.000001']]) AS times,
          ARRAY[CAST(ROW(TIMESTAMP '2025-03-30 02:30:00.000001', TIMESTAMP '2025-01-01 00:00:00.000001 UTC', true)
            AS row(wall timestamp(6), moment timestamp(6) with time zone, flag boolean))] AS events
        UNION ALL SELECT 2, NULL, NULL, NULL, NULL, ARRAY[NULL]"#,
    );
    lake.execute("CREATE TABLE seen AS SELECT * FROM given WITH NO DATA");
    let run = |from: &str, pushdown: &str| {
        let flow = format!(
            "steps:
  file: {{ source: {{ file: given.csv }} }}
  load: {{ target: {{ from: {from}, table: dwh.seen, mode: upsert, keys: [id] }} }}"
        );
        project.write("load.yaml", flow);
        project.call(&["run", "load.yaml", "--pushdown", pushdown, "--format", "json"])
    };
    let counts = |from, pushdown| {
        let summary: serde_json::Value = serde_json::from_str(&run(from, pushdown).success()).unwrap();
        let target = &summary["flows"][0]["targets"][0];
        json!([target["inserted"], target["updated"]])
    };
    project.write("given.csv", "id,struct\n3,\"{\"\"amount\"\": 1.5, \"\"camelcase\"\": 1.10}\"\n");
    assert_eq!([counts("dwh.given", "auto"), counts("dwh.given", "off")], [json!([2, 0]), json!([0, 0])]);
    assert_eq!(lake.lines("SELECT * FROM seen ORDER BY id"), lake.lines("SELECT * FROM given ORDER BY id"));

    assert_eq!([counts("file", "auto"), counts("file", "off")], [json!([1, 0]), json!([0, 0])]);
    assert_eq!(lake.lines("SELECT struct[2], struct[3] FROM seen WHERE id = 3"), ["1.10 | 1.5000000000"]);
    project.write("given.csv", "id,struct\n4,\"{\"\"amuont\"\": 1}\"\n");
    run("file", "auto").failure(1, &["a value has a field that"]);
}
