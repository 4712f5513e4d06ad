//! No order, site or shipping of keys changes a result: generated joins over three databases, with catalogs that
//! claim random sizes, against the same SQL in one database.

use fastrand::Rng;
use serde_json::json;

use super::write_flow;
use crate::support::{Database, Layout, Project, Server, assert_same_rows};

const TABLES: [&str; 6] = ["src.t0", "src.t1", "ref.t2", "ref.t3", "dwh.t4", "dwh.t5"];
const COLUMNS: [&str; 3] = ["id", "a", "b"];

/// `DOWNDRAFT_JOIN_SEEDS=2000` tries more.
#[test]
fn generated_joins_give_the_rows_of_plain_sql() {
    let seeds = std::env::var("DOWNDRAFT_JOIN_SEEDS").map_or(60, |seeds| seeds.parse().unwrap());
    let (project, reference) = (Project::new(Layout::Split([Server::Sqlite; 3])), Database::new(Server::Sqlite));
    let mut rng = Rng::with_seed(0);
    for table in TABLES {
        let (datastore, name) = table.split_once('.').unwrap();
        let mut value = || if rng.u8(..6) == 0 { "NULL".into() } else { rng.u8(..5).to_string() };
        let rows: Vec<_> = (0..6).map(|id| format!("({id}, {}, {})", value(), value())).collect();
        let sql = format!(
            "CREATE TABLE {name} (id int NOT NULL PRIMARY KEY, a int, b int); INSERT INTO {name} VALUES {}",
            rows.join(", ")
        );
        project.database(datastore).execute(&sql);
        reference.execute(&sql);
    }
    project.database("dwh").execute("CREATE TABLE result (x int, y int, z int)");
    let everything = TABLES.map(|table| format!("SELECT * FROM {table}")).join(" UNION ALL ");
    write_flow(&project, &flow(&mut rng, &format!("SELECT id AS x, a AS y, b AS z FROM ({everything}) t")));
    project.output(&["catalog"]);

    for seed in 0..seeds {
        let mut rng = Rng::with_seed(seed);
        claim_sizes(&project, &mut rng);
        project.configure(&json!({ "src": { "auto_transfer": rng.bool() }, "dwh": { "auto_transfer": rng.bool() } }));
        let sql = query(&mut rng);
        write_flow(&project, &flow(&mut rng, &sql));
        project.database("dwh").execute("DELETE FROM result");
        let outcome =
            project.call(&["run", "flow.yaml", "--offline", "--pushdown", pick(&mut rng, &["auto", "auto", "off"])]);
        assert_eq!(outcome.status, Some(0), "seed {seed}: {sql}\n{}", outcome.stderr);
        let wanted = reference.query(&sql.replace("src.", "").replace("ref.", "").replace("dwh.", ""));
        assert_same_rows(
            &format!("seed {seed}: {sql}"),
            &project.database("dwh").query("SELECT * FROM result"),
            &wanted,
        );
    }
}

fn claim_sizes(project: &Project, rng: &mut Rng) {
    for datastore in ["src", "ref", "dwh"] {
        let file = format!("catalog/{datastore}.yaml");
        let mut claimed = |line: &str| match line.split_once("rows:") {
            Some((indent, _)) => format!("{indent}rows: {}\n", 10u64.pow(rng.u32(1..8))),
            None => format!("{line}\n"),
        };
        let catalog: String = project.read(&file).unwrap().lines().map(&mut claimed).collect();
        assert!(catalog.contains("rows:"), "{catalog}");
        project.write(&file, catalog);
    }
}

/// Some tables become sources with a rank.
fn flow(rng: &mut Rng, sql: &str) -> serde_json::Value {
    let (mut steps, mut sql) =
        (json!({ "load": { "target": { "from": "q", "table": "dwh.result" } } }), sql.to_owned());
    for table in TABLES {
        if sql.contains(table) && rng.u8(..6) == 0 {
            let step = table.replace('.', "_");
            sql = sql.replace(table, &step);
            steps[step] = json!({ "source": { "table": table, "join_rank": rng.u8(1..4) } });
        }
    }
    steps["q"] = json!({ "query": sql });
    steps
}

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

/// Of one of the inputs `r0` to `r{last}`.
fn column(rng: &mut Rng, last: usize) -> String {
    format!("r{}.{}", rng.usize(..=last), pick(rng, &COLUMNS))
}

fn input(rng: &mut Rng) -> String {
    let (table, other, value) = (pick(rng, &TABLES), pick(rng, &TABLES), rng.u8(..5));
    match rng.u8(..12) {
        0 => format!("(SELECT a AS id, count(*) AS a, max(b) AS b FROM {table} GROUP BY a)"),
        1 => format!("(SELECT id, 2 AS a, coalesce(b, 1) AS b FROM {table})"),
        2 => format!("(SELECT * FROM {table} WHERE a = {value})"),
        3 => format!("(SELECT * FROM {table} WHERE id < {value} UNION ALL SELECT id, b, a FROM {other})"),
        4 => format!("(SELECT id, a, rank() OVER (PARTITION BY a ORDER BY id) AS b FROM {table})"),
        5 => format!("(SELECT * FROM {table} ORDER BY id LIMIT 4)"),
        _ => table.to_owned(),
    }
}

fn condition(rng: &mut Rng, last: usize) -> String {
    let (a, b, value) = (column(rng, last), column(rng, last), rng.u8(..5));
    match rng.u8(..9) {
        0 => format!("{a} = {b}"),
        1 => format!("{a} <= {b}"),
        2 => format!("{a} IS {}NULL", pick(rng, &["", "NOT ", "NOT "])),
        3 => format!("({a} = {value} AND {b} > 1 OR {a} = 2 AND {b} < 3)"),
        4 => format!("coalesce({a}, 3) > 1"),
        5 => format!("{a} IN (1, 2, {value})"),
        6 => format!("{a} = {value}"),
        _ => format!("{a} {} {value}", pick(rng, &["<=", ">=", "<>"])),
    }
}

fn query(rng: &mut Rng) -> String {
    let last = rng.usize(1..5);
    let mut from = format!("{} r0", input(rng));
    for own in 1..=last {
        let kind = pick(rng, &["INNER", "INNER", "INNER", "INNER", "LEFT", "LEFT", "RIGHT", "FULL", "CROSS"]);
        from += &format!(" {kind} JOIN {} r{own}", input(rng));
        if kind != "CROSS" {
            let equals = pick(rng, &["=", "=", "=", "IS NOT DISTINCT FROM"]);
            from += &format!(" ON r{own}.{} {equals} {}", pick(rng, &COLUMNS), column(rng, own - 1));
            from += &if rng.u8(..4) == 0 { format!(" AND {}", condition(rng, own)) } else { String::new() };
        }
    }
    let mut conditions: Vec<_> = (0..rng.usize(..3)).map(|_| condition(rng, last)).collect();
    let (table, outer) = (pick(rng, &TABLES), column(rng, last));
    conditions.push(match rng.u8(..8) {
        0 => format!("EXISTS (SELECT 1 FROM {table} s WHERE s.a = {outer})"),
        1 => format!("NOT EXISTS (SELECT 1 FROM {table} s WHERE s.a = {outer} AND s.b > 1)"),
        2 => format!("({outer} IN (SELECT b FROM {table}) OR r0.id = 1)"),
        3 => format!("r0.id <= (SELECT max(s.id) FROM {table} s WHERE s.a = {outer})"),
        _ => "1 = 1".to_owned(),
    });
    let [x, y, z] = [(); 3].map(|()| column(rng, last));
    format!("SELECT {x} AS x, {y} AS y, {z} AS z FROM {from} WHERE {}", conditions.join(" AND "))
}
