//! A value in another spelling means the same wherever a flow runs, and one that is not of its type fails everywhere.

use itertools::{Itertools, iproduct};

use super::{WAYS, counts, lines, project_with, run};
use crate::support::Cases;

/// A declared type, and literals for it. After ` => ` follows the same value as Downdraft writes it.
const SPELLINGS: &[(&str, &[&str])] = &[
    (
        "datetime",
        &[
            "'2025-03-01T15:00:00' => '2025-03-01 15:00:00'",
            "'2025-03-01 12:00:00'",
            "'2025-03-01 12:00:00.000000' => '2025-03-01 12:00:00'",
            "'2025-03-01T08:00:00Z' => '2025-03-01 08:00:00'",
            "'2025-03-01T12:00Z' => '2025-03-01 12:00:00'",
            "'2025-03-01 12:00' => '2025-03-01 12:00:00'",
            "'2025-03-01' => '2025-03-01 00:00:00'",
            "'2025-03-01 12:00:00.5' => '2025-03-01 12:00:00.500000'",
            "'2025-03-01 12:00:00.123+00:00' => '2025-03-01 12:00:00.123000'",
            "'2025-03-01T00:30:00+05:45' => '2025-02-28 18:45:00'",
            "'2025-03-01 09:00:00-0300' => '2025-03-01 12:00:00'",
            "'2025-03-01 13:00:00.25 +0100 CET' => '2025-03-01 12:00:00.250000'",
            "'2025-03-01 12:00:00 UTC' => '2025-03-01 12:00:00'",
            "'2025-12-31 23:59:59.9999996' => '2026-01-01 00:00:00'",
            "'2025-03-01 24:00:00' => '2025-03-02 00:00:00'",
            "'9999-12-31 23:59:59.9999999' => '9999-12-31 23:59:59.999999'",
        ],
    ),
    ("timestamp(0)", &["'2025-03-01 11:59:59.6' => '2025-03-01 12:00:00'", "'2025-03-01 12:00:00'"]),
    (
        "date",
        &[
            "'2025-03-01 00:00:00' => '2025-03-01'",
            "'2025-03-01'",
            "'2025-02-28T00:00:00.000Z' => '2025-02-28'",
            "'2025-03-02 00:00:00+02:00' => '2025-03-02'",
        ],
    ),
    (
        "time",
        &[
            "'08:00' => '08:00:00'",
            "'08:00:00'",
            "'08:00:00.000000' => '08:00:00'",
            "'07:00:00.5' => '07:00:00.500000'",
        ],
    ),
    ("boolean", &["'f' => 0", "1", "'t' => 1", "'TRUE' => 1", "'False' => 0", "'Y' => 1", "0"]),
    ("decimal(7,2)", &["1.005 => 1.01", "1.01", "0.1 + 0.2 => 0.3", "0.3", "-2.675 => -2.68", "1e-9 => 0"]),
    ("decimal(20,0)", &["2.5 => 3", "3", "-0.4 => 0"]),
    (
        "uuid",
        &[
            "'{123E4567-E89B-12D3-A456-426614174000}' => '123e4567-e89b-12d3-a456-426614174000'",
            "'123e4567-e89b-12d3-a456-426614174000'",
            "'f23e4567e89b12d3a456426614174000' => 'f23e4567-e89b-12d3-a456-426614174000'",
            "x'023e4567e89b12d3a456426614174000' => '023e4567-e89b-12d3-a456-426614174000'",
        ],
    ),
    ("text", &["x'61' => 'a'", "'b'", "'a'", "x'63' => 'c'"]),
    ("blob", &["'a' => x'61'", "x'62'", "x'61'", "'c' => x'63'"]),
    ("real", &["'Infinity' => 9e999", "1.5", "'-inf' => -9e999"]),
    ("", &["10 => '10'", "'9'", "9 => '9'", "0.1 + 0.2 => '0.30000000000000004'", "1e20 => '1e20'", "2.0 => '2.0'"]),
];

const QUERIES: [&str; 5] = [
    "SELECT id, v FROM dwh.given",
    "SELECT id FROM dwh.given WHERE v >= (SELECT v FROM dwh.regular WHERE id = 2)",
    "SELECT g.id, r.id AS other FROM dwh.regular r LEFT JOIN dwh.given g ON g.v = r.v",
    "SELECT v, count(*) AS times FROM dwh.given GROUP BY v",
    "SELECT id, rank() OVER (ORDER BY v) AS place FROM dwh.given",
];

const INVALID: &[(&str, &str)] = &[
    ("int", "''"),
    ("int", "1.5"),
    ("integer", "'12 apples'"),
    ("bigint", "1e19"),
    ("bigint", "x'31'"),
    ("real", "'n/a'"),
    ("numeric", "'1,5'"),
    ("decimal(7,2)", "'1,50'"),
    ("decimal(30,10)", "''"),
    ("boolean", "2"),
    ("boolean", "'maybe'"),
    ("date", "'2023-02-30'"),
    ("date", "'01.03.2025'"),
    ("date", "20250301"),
    ("date", "'2025-03-01 08:00:00'"),
    ("date", "'now'"),
    ("datetime", "'0000-00-00 00:00:00'"),
    ("datetime", "1740816000"),
    ("datetime", "2460735.5"),
    ("datetime", "'2025-03-01 08:00:00 CET'"),
    ("datetime", "'2025-03-01 08:61:00'"),
    ("time", "'8 am'"),
    ("uuid", "'123e4567'"),
    ("blob", "7"),
];

/// The tables `given`, as another program wrote it, and `regular`, with the same values.
fn tables(ty: &str, values: &[&str]) -> String {
    let table = |name: &str, side: fn(&str) -> Option<&str>| {
        let rows = (1..).zip(values).map(|(id, value)| format!("({id}, {})", side(value).unwrap())).join(", ");
        format!("CREATE TABLE {name} (id integer PRIMARY KEY, v {ty}); INSERT INTO {name} VALUES {rows}, (99, NULL);")
    };
    table("given", |value| value.split(" => ").next()) + &table("regular", |value| value.split(" => ").last())
}

fn loading(queries: &[&str]) -> String {
    let steps = queries.iter().enumerate().map(|(n, query)| {
        let target = format!("from: q{n}, table: dwh.result_{n}, mode: replace, create: true");
        format!("  q{n}: {{ query: \"{query}\" }}\n  load{n}: {{ target: {{ {target} }} }}\n")
    });
    format!("steps:\n{}", steps.format(""))
}

#[test]
fn other_spellings_give_the_answers_of_regular_values() {
    let mut cases = Cases::default();
    for (ty, values) in SPELLINGS {
        let answers = |flow: &str, way: &str| {
            let project = project_with(&tables(ty, values), flow);
            run(&project, way).success();
            let sorted = |n| lines(&project, &format!("SELECT * FROM result_{n}")).into_iter().sorted().collect_vec();
            (0..QUERIES.len()).map(sorted).collect_vec()
        };
        cases.check(&format!("type {ty}"), || {
            let wanted = answers(&loading(&QUERIES).replace("dwh.given", "dwh.regular"), "off");
            for way in WAYS {
                assert_eq!(answers(&loading(&QUERIES), way), wanted, "{way}");
            }
        });
    }
}

#[test]
fn other_spellings_in_a_target_are_no_changes_and_are_found_as_keys() {
    let mut cases = Cases::default();
    let ways = [("auto", "auto"), ("off", "auto"), ("auto", "row_by_row"), ("auto", "sorted")];
    for ((ty, values), (pushdown, method)) in iproduct!(SPELLINGS, ways) {
        cases.check(&format!("type {ty}, {pushdown}, {method}"), || {
            let flow = format!(
                "steps: {{ load: {{ target: {{ from: dwh.regular, table: dwh.taken, mode: sync, keys: [id, v], \
                 method: {method} }} }} }}"
            );
            let taken = format!(
                "CREATE TABLE taken (id int, v {ty}, note text); INSERT INTO taken SELECT *, 'old' FROM given;
                 ALTER TABLE regular ADD note text DEFAULT 'old'"
            );
            let project = project_with(&(tables(ty, values) + &taken), &flow);
            assert_eq!(counts(&project, pushdown), [0, 0, 0]);
            project.database("dwh").execute("UPDATE regular SET note = 'new'; DELETE FROM regular WHERE id = 1");
            assert_eq!(counts(&project, pushdown), [0, values.len() as u64, 1]);
            assert_eq!(lines(&project, "SELECT DISTINCT note FROM taken"), ["new"]);
        });
    }
}

#[test]
fn a_value_that_is_not_of_its_type_fails_in_every_way() {
    let mut cases = Cases::default();
    for ((ty, value), query) in INVALID.iter().zip(["SELECT id, v", "SELECT count(v) AS n"].iter().cycle()) {
        let project = project_with(&tables(ty, &[value]), &loading(&[&format!("{query} FROM dwh.given")]));
        for way in WAYS {
            cases.check(&format!("{value} as {ty}, {way}"), || {
                let message = run(&project, way).failure(1, &["is not a valid"]);
                assert!(way == "off" || message.contains("dwh.given.v in the row with id = 1"), "{message}");
            });
        }
    }
}

#[test]
fn views_and_sql_steps_are_read_as_tables_are() {
    let tables = "CREATE TABLE visits (seen datetime, fee text, town text COLLATE NOCASE);
        INSERT INTO visits VALUES ('2025-03-01T08:00:00', '1.005', 'ulm'), ('2025-03-01T15:00:00', '10', 'Ulm');
        CREATE VIEW recent AS SELECT seen, town FROM visits";
    let native = "  native:
    sql: { datastore: dwh, text: SELECT * FROM visits, columns: { seen: timestamp, fee: 'decimal(5,2)', town: text } }";
    let queries = [
        "SELECT seen FROM dwh.recent WHERE seen < '2025-03-01 12:00:00' OR town = 'ULM'",
        "SELECT sum(fee) AS fees, count(DISTINCT town) AS towns FROM native WHERE seen < '2025-03-01 16:00:00'",
    ];
    for way in WAYS {
        let project = project_with(tables, &(loading(&queries) + native));
        run(&project, way).success();
        assert_eq!(lines(&project, "SELECT * FROM result_0"), ["2025-03-01 08:00:00"], "{way}");
        assert_eq!(lines(&project, "SELECT * FROM result_1"), ["11.01 | 2"], "{way}");
    }
}

/// Rows 1 to `count` of the table `ticks`.
fn ticks(count: u32) -> String {
    format!(
        "CREATE TABLE ticks (id integer PRIMARY KEY, seen datetime, amount int);
         WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})
         INSERT INTO ticks SELECT i, '2025-03-01 15:00:00', 1 FROM n;"
    )
}

#[test]
fn a_late_irregular_value_replans_a_run_and_stops_an_older_script() {
    let query = "SELECT id, amount FROM dwh.ticks WHERE seen < '2025-03-01 12:00:00'";
    for (change, row) in [
        ("seen = '2025-03-01T08:00:00'", "1500 | 1"),
        ("seen = '2025-03-01 08:00:00', amount = 5000000000", "1500 | 5000000000"),
    ] {
        let project = project_with(&ticks(2000), &loading(&[query]));
        let script = project.output(&["sql", "flow.yaml"]);
        project.output(&["catalog", "flow.yaml"]);
        project.database("dwh").execute(&format!("UPDATE ticks SET {change} WHERE id = 1500"));
        project.database("dwh").run_script(&script).failure(1, &["dwh.ticks has irregular values"]);
        project.call(&["run", "flow.yaml", "--offline"]).failure(1, &["dwh.ticks has irregular values"]);
        project.output(&["catalog", "flow.yaml"]);
        for way in ["offline", "auto", "script"] {
            match way {
                "offline" => project.output(&["run", "flow.yaml", "--offline"]),
                _ => run(&project, way).success(),
            };
            assert_eq!(lines(&project, "SELECT * FROM result_0"), [row], "{way}");
            project.database("dwh").execute("DROP TABLE result_0");
        }
    }
}

#[test]
fn a_few_rows_of_a_large_table_are_checked_without_reading_it_all() {
    let news = "CREATE TABLE news (id int PRIMARY KEY NOT NULL, seen datetime, amount int);
        INSERT INTO news VALUES (5000, '2025-03-01 15:00:00', 1), (6000, '2025-03-01 15:00:00', 2)";
    let flow = "steps: { load: { target: { from: dwh.news, table: dwh.ticks, mode: upsert, keys: [id] } } }";
    let project = project_with(&(ticks(20_000) + news), flow);
    let dwh = project.database("dwh");
    let within_5000_steps = format!(".progress 1000 --limit 5 --quiet\n{}", project.output(&["sql", "flow.yaml"]));
    dwh.run_script(&within_5000_steps).success();
    assert_eq!(lines(&project, "SELECT id FROM ticks WHERE amount = 2"), ["6000"]);

    dwh.execute("UPDATE ticks SET seen = '2025-03-01T15:00:00Z' WHERE id = 5000");
    dwh.run_script(&within_5000_steps).failure(1, &["dwh.ticks.seen has irregular values"]);
    assert_eq!(counts(&project, "auto"), [0, 0, 0]);
    dwh.execute("UPDATE ticks SET amount = 'one' WHERE id = 5000");
    run(&project, "auto").failure(1, &["dwh.ticks.amount: 'one' is not a valid int"]);
}

/// The spellings lie beyond the rows that planning looks at, so the checks inside the SQL must find them.
#[test]
fn a_large_table_is_checked_in_every_use_of_a_value() {
    let filler = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
        INSERT INTO given SELECT -i, NULL FROM n";
    let unchanged = "steps: { load: { target: { from: dwh.regular, table: dwh.given, mode: upsert, keys: [id] } } }";
    let mut cases = Cases::default();
    for ((ty, values), query) in SPELLINGS.iter().zip(QUERIES.iter().cycle()) {
        cases.check(&format!("type {ty}: {query}"), || {
            let answer = |pushdown: &str| {
                let project = project_with(&(tables(ty, values) + filler), &loading(&[query]));
                run(&project, pushdown).success();
                project.write("flow.yaml", unchanged);
                assert_eq!(counts(&project, pushdown), [0, 0, 0]);
                lines(&project, "SELECT * FROM result_0").into_iter().sorted().collect_vec()
            };
            assert!(answer("auto") == answer("off"), "the rows differ");
        });
    }
}

#[test]
fn two_spellings_of_one_key_are_a_repeated_key() {
    let flow = "steps: { load: { target: { from: dwh.given, table: dwh.taken, mode: upsert, keys: [k] } } }";
    for ((ty, keys), way) in
        iproduct!([("datetime", "('2025-03-01 08:00:00'), ('2025-03-01T08:00')"), ("char(3)", "('a'), ('a ')")], WAYS)
    {
        let tables = format!(
            "CREATE TABLE given (k {ty} PRIMARY KEY) WITHOUT ROWID; INSERT INTO given VALUES {keys};
             CREATE TABLE taken (k {ty})"
        );
        run(&project_with(&tables, flow), way).failure(1, &["several rows"]);
    }
}

#[test]
fn digits_in_a_column_of_numeric_affinity_are_compared_as_text() {
    let tables = "CREATE TABLE towns (zip string, founded date);
        INSERT INTO towns VALUES ('1067', '1206-03-31'), ('999', '2001-01-01')";
    let queries = [
        "SELECT min(zip) AS least, count(*) FILTER (WHERE zip = '01067') AS found FROM dwh.towns",
        "SELECT zip FROM dwh.towns WHERE CAST(founded AS text) < '2000'",
    ];
    for way in WAYS {
        let project = project_with(tables, &loading(&queries));
        run(&project, way).success();
        assert_eq!(lines(&project, "SELECT * FROM result_0"), ["1067 | 0"], "{way}");
        assert_eq!(lines(&project, "SELECT * FROM result_1"), ["1067"], "{way}");
    }
}

#[test]
fn a_column_with_no_type_rounds_nothing() {
    let tables = "CREATE TABLE given (n decimal(5,2)); INSERT INTO given VALUES (2);
        CREATE TABLE taken (n); INSERT INTO taken VALUES (1)";
    for way in WAYS {
        let project = project_with(tables, "steps: { load: { target: { from: dwh.given, table: dwh.taken } } }");
        run(&project, way).success();
        project.database("dwh").execute("UPDATE given SET n = 2.5");
        run(&project, way).failure(1, &["no plain integer for dwh.taken.n", "2.50"]);
        assert_eq!(lines(&project, "SELECT quote(n) FROM taken"), ["1", "2"]);
    }
}
