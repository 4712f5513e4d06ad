//! The 22 TPC-H queries as flows, against PostgreSQL's own answers.

use std::fmt::Display;

use serde_json::json;
use tpchgen::generators::{
    CustomerGenerator, LineItemGenerator, NationGenerator, OrderGenerator, PartGenerator, PartSuppGenerator,
    RegionGenerator, SupplierGenerator,
};

use crate::support::{Database, Databases, Layout, Project, Row, Server};

/// The smallest at which the generator keeps its keys unique.
const SCALE: f64 = 0.01;
const ROWS_A_STATEMENT: usize = 5_000;

/// Each table's name, its datastore when they are split, its key, and its columns without their prefix.
const TABLES: [(&str, &str, &str, &str); 8] = [
    ("region", "ref", "r_regionkey", "regionkey int; name char(25); comment varchar(152)"),
    ("nation", "ref", "n_nationkey", "nationkey int; name char(25); regionkey int; comment varchar(152)"),
    (
        "part",
        "ref",
        "p_partkey",
        "partkey int; name varchar(55); mfgr char(25); brand char(10); type varchar(25); size int; container char(10);
         retailprice decimal(15,2); comment varchar(23)",
    ),
    (
        "supplier",
        "dwh",
        "s_suppkey",
        "suppkey int; name char(25); address varchar(40); nationkey int; phone char(15); acctbal decimal(15,2);
         comment varchar(101)",
    ),
    (
        "partsupp",
        "dwh",
        "ps_partkey, ps_suppkey",
        "partkey int; suppkey int; availqty int; supplycost decimal(15,2); comment varchar(199)",
    ),
    (
        "customer",
        "dwh",
        "c_custkey",
        "custkey int; name varchar(25); address varchar(40); nationkey int; phone char(15); acctbal decimal(15,2);
         mktsegment char(10); comment varchar(117)",
    ),
    (
        "orders",
        "src",
        "o_orderkey",
        "orderkey int; custkey int; orderstatus char(1); totalprice decimal(15,2); orderdate date;
         orderpriority char(15); clerk char(15); shippriority int; comment varchar(79)",
    ),
    (
        "lineitem",
        "src",
        "l_orderkey, l_linenumber",
        "orderkey int; partkey int; suppkey int; linenumber int; quantity decimal(15,2); extendedprice decimal(15,2);
         discount decimal(15,2); tax decimal(15,2); returnflag char(1); linestatus char(1); shipdate date;
         commitdate date; receiptdate date; shipinstruct char(25); shipmode char(10); comment varchar(44)",
    ),
];

#[test]
fn in_one_postgres_pushed_down_and_in_the_engine() {
    let project = Project::over(&Databases::reference());
    fill(|_| vec![project.database("dwh")]);
    for (number, sql) in queries() {
        let wanted = project.database("dwh").query(&sql);
        assert_eq!(check(&project, number, &sql, "auto", &wanted), 0, "query {number} is not pushed down whole");
        check(&project, number, &sql, "off", &wanted);
    }
}

#[test]
fn split_over_two_postgres_databases_and_a_sqlite_file() {
    let (project, reference) =
        (Project::new(Layout::Split([Server::Postgres, Server::Sqlite, Server::Postgres])), Database::reference());
    fill(|datastore| vec![project.database(datastore), &reference]);
    for (number, sql) in queries() {
        check(&project, number, &sql, "auto", &reference.query(&sql));
    }
}

#[test]
fn lineage_is_the_same_as_a_query_and_as_a_sql_step() {
    let project = Project::new(Layout::One(Server::Postgres));
    TABLES.iter().for_each(|(name, _, key, columns)| create(project.database("src"), name, key, columns));
    for (_, sql) in queries() {
        crate::lineage::assert_same_as_native(&project, &sql, &TABLES.map(|(name, ..)| name));
    }
}

/// Runs a query into a new table, compares that with the wanted rows, and gives the rows that the engine read.
fn check(project: &Project, number: i32, sql: &str, pushdown: &str, wanted: &[Row]) -> u64 {
    let table = format!("answer_{number}_{pushdown}");
    let mut steps = json!({
        "answer": { "query": sql },
        "save": { "target": { "from": "answer", "table": format!("dwh.{table}"), "create": true } },
    });
    for (name, datastore, ..) in TABLES {
        if sql.split(|character: char| !character.is_alphanumeric() && character != '_').any(|word| word == name) {
            steps[name] = json!({ "source": { "table": format!("{datastore}.{name}") } });
        }
    }
    let file = format!("q{number}.yaml");
    project.write(&file, json!({ "steps": steps }).to_string());
    let summary = project.json(&["run", &file, "--pushdown", pushdown]);
    let found = project.database("dwh").query(&format!("SELECT * FROM {table}"));
    assert_eq!(to_six_places(&found), to_six_places(wanted), "query {number}, with push-down {pushdown}");
    summary["flows"][0]["rows_read"].as_u64().unwrap()
}

fn to_six_places(rows: &[Row]) -> Vec<Row> {
    let cell = |text: &String| {
        text.parse::<f64>().map_or_else(|_| text.trim_end().to_owned(), |number| format!("{number:.6}"))
    };
    let mut rows: Vec<Row> = rows.iter().map(|row| row.iter().map(|own| own.as_ref().map(cell)).collect()).collect();
    rows.sort();
    rows
}

/// The texts with the specification's validation parameters.
fn queries() -> impl Iterator<Item = (i32, String)> {
    (1..).zip(include_str!("../../tpch_parameters.txt").lines()).map(|(number, parameters)| {
        let text = tpchgen::q_and_a::queries::query(number).unwrap();
        let mut sql = text.replace(" day (3)", " day").replace("revenue:s", "revenue");
        for (position, value) in parameters.split('|').enumerate().collect::<Vec<_>>().into_iter().rev() {
            sql = sql.replace(&format!(":{}", position + 1), value);
        }
        let statements: Vec<_> = sql.split(';').collect();
        let sql = match statements[0].split_once("create view").and_then(|(_, view)| view.split_once(" as")) {
            Some((heading, view)) => format!("with {heading} as ({view}) {}", statements[1]),
            None => statements[0].to_owned(),
        };
        (number, sql)
    })
}

fn create(database: &Database, name: &str, key: &str, columns: &str) {
    let prefix = key.split('_').next().unwrap();
    let columns: Vec<_> = columns.split(';').map(|column| format!("{prefix}_{} NOT NULL", column.trim())).collect();
    database.execute(&format!("CREATE TABLE {name} ({}, PRIMARY KEY ({key}))", columns.join(", ")));
}

fn fill<'a>(databases_of: impl Fn(&str) -> Vec<&'a Database>) {
    for (name, datastore, key, columns) in TABLES {
        let rows = rows_of(name);
        for database in databases_of(datastore) {
            create(database, name, key, columns);
            for rows in rows.chunks(ROWS_A_STATEMENT) {
                database.execute(&format!("INSERT INTO {name} VALUES {}", rows.join(", ")));
            }
            if name == "lineitem" {
                database.execute("CREATE INDEX ON lineitem (l_partkey, l_suppkey)");
            }
            database.execute(&format!("ANALYZE {name}"));
        }
    }
}

/// As rows of a VALUES list.
fn rows_of(table: &str) -> Vec<String> {
    fn spelled(rows: impl Iterator<Item = impl Display>) -> Vec<String> {
        rows.map(|row| format!("('{}')", row.to_string().trim_end_matches('|').replace('|', "', '"))).collect()
    }
    match table {
        "region" => spelled(RegionGenerator::new(SCALE, 1, 1).iter()),
        "nation" => spelled(NationGenerator::new(SCALE, 1, 1).iter()),
        "part" => spelled(PartGenerator::new(SCALE, 1, 1).iter()),
        "supplier" => spelled(SupplierGenerator::new(SCALE, 1, 1).iter()),
        "partsupp" => spelled(PartSuppGenerator::new(SCALE, 1, 1).iter()),
        "customer" => spelled(CustomerGenerator::new(SCALE, 1, 1).iter()),
        "orders" => spelled(OrderGenerator::new(SCALE, 1, 1).iter()),
        _ => spelled(LineItemGenerator::new(SCALE, 1, 1).iter()),
    }
}
