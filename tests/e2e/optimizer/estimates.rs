//! Estimates from the databases' own statistics, and the cost of a distant database.

use serde_json::{Value as Json, json};

use super::{explained, loading, offline};
use crate::support::{Layout, Project, Server};

/// 8,000 orders of 400 customers. One in twenty is urgent, and half have a note. PostgreSQL has eight on each day.
fn orders(server: Server) -> Project {
    let project = Project::new(Layout::One(server));
    let order = |id: u32| {
        let (n, note) = (id % 100, if id % 2 == 1 { "n".repeat(300) } else { "NULL".into() });
        format!("{id} | {} | {n} | {} | {note}\n", id % 400, id % 20 == 1)
    };
    let rows: String = (0..8000).map(order).collect();
    project.create("src.orders", "id int primary key, customer int, n int, urgent boolean, note varchar(900)", &rows);
    project.database("src").execute("CREATE INDEX by_customer ON orders (customer)");
    project.database("src").execute(match server {
        Server::Mariadb => "ANALYZE TABLE orders PERSISTENT FOR ALL",
        Server::Mysql => "ANALYZE TABLE orders; ANALYZE TABLE orders UPDATE HISTOGRAM ON n, note",
        Server::Postgres => {
            "ALTER TABLE orders ADD day date, ADD upto date;
             UPDATE orders SET day = date '2024-01-01' + id / 8,
               upto = CASE WHEN id % 3 = 0 THEN date '9999-12-31' ELSE date '2024-01-02' + id / 8 END;
             ANALYZE orders"
        }
        _ => "ANALYZE",
    });
    project
}

/// Within a third of the truth, with a connection and from a saved catalog alike.
#[track_caller]
fn assert_estimates(project: &Project, queries: &[(&str, f64)]) {
    for (sql, truth) in queries {
        let rows = |options: &[&str]| {
            explained(project, &loading(sql), options)["steps"]["q"]["estimated_rows"].as_f64().unwrap()
        };
        let live = rows(&[]);
        assert!((truth * 0.67..truth * 1.33).contains(&live), "{sql}: {live} rows, not {truth}");
        project.output(&["catalog"]);
        assert!((rows(&["--offline"]) - live).abs() < 1.0, "{sql}");
    }
}

const BY_INDEX: [(&str, f64); 2] = [
    ("SELECT id FROM src.orders WHERE customer = 7", 20.0),
    ("SELECT customer, count(*) AS n FROM src.orders GROUP BY customer", 400.0),
];
const BY_COLUMN: [(&str, f64); 2] =
    [("SELECT id FROM src.orders WHERE n = 7", 80.0), ("SELECT id FROM src.orders WHERE note IS NULL", 4000.0)];

#[test]
fn sqlite_knows_the_values_of_its_indexes() {
    assert_estimates(&orders(Server::Sqlite), &BY_INDEX);
}

#[test]
fn mariadb_knows_those_of_analyzed_columns_too() {
    assert_estimates(&orders(Server::Mariadb), &[BY_INDEX, BY_COLUMN].concat());
}

#[test]
#[ignore = "run by scripts/test --set mysql"]
fn mysql_knows_those_of_its_histograms_too() {
    assert_estimates(&orders(Server::Mysql), &[BY_INDEX, BY_COLUMN].concat());
}

#[test]
fn postgres_knows_flags_days_and_widths_too() {
    let project = orders(Server::Postgres);
    let more = [
        ("SELECT id FROM src.orders WHERE urgent", 400.0),
        ("SELECT id FROM src.orders WHERE day >= DATE '2024-03-01' AND day < DATE '2024-04-01'", 248.0),
    ];
    assert_estimates(&project, &[BY_INDEX, BY_COLUMN, more].concat());
    assert_estimates(&project, &[("SELECT id FROM src.orders WHERE upto >= DATE '9999-12-31'", 2667.0)]);
    let moved = &explained(&project, &loading("SELECT note FROM src.orders"), &["--pushdown", "off"])["moves"][0];
    assert!((1_200_000..1_600_000).contains(&moved["estimated_bytes"].as_u64().unwrap()), "{moved}");
    assert!(!project.read("catalog/src.yaml").unwrap().contains("nnn"));
}

#[test]
fn a_lookup_keeps_its_rows_in_each_form() {
    let project = offline(json!({}));
    let lookup = |from: &str, table: &str| json!({ "from": from, "table": table, "keys": { "shop": "shop" }, "columns": { "found": "day" } });
    for table in ["dwh.facts", "crm.visits"] {
        let mut steps = loading("SELECT * FROM second");
        steps["first"] = json!({ "lookup": lookup("erp.sales", table) });
        for key in ["as_of", "valid_from", "valid_to"] {
            steps["first"]["lookup"][key] = "day".into();
        }
        steps["second"] = json!({ "lookup": lookup("first", table) });
        steps["second"]["lookup"]["columns"] = json!({ "again": "day" });
        let explanation = explained(&project, &steps, &[]);
        let rows = |step: &str| explanation["steps"][step]["estimated_rows"].as_u64().unwrap();
        assert!(["first", "second"].iter().all(|step| rows(step).abs_diff(4_000_000) <= 1), "{explanation}");
    }
}

#[test]
fn a_slow_link_moves_the_work_and_a_long_one_stops_the_probing() {
    let site = |settings: Json| {
        let steps = loading(
            "SELECT count(*) AS n FROM erp.everyone e JOIN dwh.people p ON p.name = e.name WHERE e.name NOT LIKE 'x%'",
        );
        explained(&offline(settings), &steps, &[])["moves"].to_string().contains(r#""from":"dwh""#)
    };
    assert!(site(json!({ "dwh": { "bandwidth": "100Gbit/s" } })));
    assert!(!site(json!({ "dwh": { "bandwidth": "${SPEED:-10MB/s}" } })));

    let method = |latency: &str| {
        let project = offline(json!({ "dwh": { "latency": latency } }));
        let steps = json!({ "load": { "target": { "from": "erp.newcomers", "table": "dwh.people", "mode": "upsert", "keys": ["id"] } } });
        explained(&project, &steps, &["--pushdown", "off"])["steps"]["load"]["method"].clone()
    };
    assert_eq!([method("0ms"), method("20ms")], ["row_by_row", "cached"]);
}
