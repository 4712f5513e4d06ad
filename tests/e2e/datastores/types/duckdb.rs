use super::matrix::{Misfit, Samples, assert_refused, assert_stored_as_the_server_would};
use crate::datastores::{copy, write_copy};
use crate::support::{Databases, Layout, Outcome, Project, Server};

const SIMPLE: &[Samples] = &[
    ("BOOLEAN", "YES", "0"),
    ("TINYINT", "+01", "-128"),
    ("SMALLINT", "007", "-32768"),
    ("INTEGER", " 7 ", "2147483647"),
    ("BIGINT", "007", "-9223372036854775808"),
    ("HUGEINT", "007", "-99999999999999999999999999999999999999"),
    ("UTINYINT", "01", "255"),
    ("USMALLINT", "01", "65535"),
    ("UINTEGER", "01", "4294967295"),
    ("UBIGINT", "01", "18446744073709551615"),
    ("UHUGEINT", "01", "340282366920938463463374607431768211455"),
    ("BIGNUM", "+007", "-1000000000000000000000000000000000000000000000001"),
    ("DECIMAL(5,2)", "1.005", "-1"),
    ("FLOAT", "0.1", "NaN"),
    ("DOUBLE", "1e-1", "-Infinity"),
    ("VARCHAR", "a ", "A"),
    ("VARCHAR COLLATE nocase", "ann", "ANN"),
    ("BLOB", r"\x00FF => '\x00\xFF'", "a"),
    ("BIT", "0101", "101"),
    ("UUID", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", "00000000-0000-0000-0000-000000000000"),
    ("JSON", r#"{"b":1,  "a":2}"#, r#"{"a":2,"b":1}"#),
    ("DATE", "2025-1-2", "infinity"),
    ("TIME", "01:02:03.5", "24:00:00"),
    ("TIME_NS", "01:02:03.1234567891", "01:02:03.123456788"),
    ("TIME WITH TIME ZONE", "01:02:00+01", "01:02:00+02:00"),
    ("TIMESTAMP", "2025-01-02T03:04:05.6789", "-infinity"),
    ("TIMESTAMP_S", "2025-12-31 23:59:59.5", "infinity"),
    ("TIMESTAMP_MS", "2025-01-01 00:00:00.0006", "2025-01-01"),
    ("TIMESTAMP_NS", "2025-01-01T00:00:00.1234567891", "2025-01-01 00:00:00.123456788"),
    ("TIMESTAMP WITH TIME ZONE", "2025-01-02 03:04:05+05:30", "2025-07-01 00:00:00Z"),
    ("INTERVAL", "90 minutes", "1.5 months"),
    ("GEOMETRY", "point(1.0 2)", "LINESTRING(0 0,1 1)"),
];

/// Each with its name in DuckDB's list of types.
const COMPOSED: &[(&str, Samples)] = &[
    ("ENUM", ("ENUM('it''s', 'Glad')", "it's", "Glad")),
    ("LIST", ("DECIMAL(4,1)[]", "[1.25,NULL]", "[]")),
    ("LIST", ("VARCHAR[]", r#"["a,b", 'NULL', NULL, '']"#, "[ a ]")),
    ("LIST", ("JSON[]", r#"[{"a": 1}, 2]"#, "[ ]")),
    ("LIST", ("TIMESTAMPTZ[]", "['2025-01-01 00:00:00+01']", "[NULL]")),
    ("ARRAY", ("FLOAT[2]", "[0.1,1e2]", "[nan,NULL]")),
    ("MAP", ("MAP(DATE, BLOB[])", r"{2025-1-2=[\x00]}", "{}")),
    ("STRUCT", (r#"STRUCT(day DATE, "a b" JSON)"#, r#"{"a b": '[1, 2]', day: 2025-1-2}"#, "{day: NULL}")),
    ("UNION", ("UNION(n INTEGER, s VARCHAR)", "1", r#"{"n":1}"#)),
    ("VARIANT", ("VARIANT", "one", "[1]")),
];

const MISFITS: &[Misfit] = &[
    ("TINYINT", "128", "out of range"),
    ("UBIGINT", "-1", "-1"),
    ("ENUM('sad')", "Sad", "Sad"),
    ("INTEGER[2]", "[1,2,3]", "size"),
    ("STRUCT(a INTEGER)", "{a: 1, b: 2}", "STRUCT(a INTEGER)"),
];

/// Only a file of the latest format can hold every type.
fn databases() -> Databases {
    let databases = Databases::new(Layout::One(Server::Duckdb));
    Outcome::of(databases.of("dwh").client().args(["-storage-version", "latest", "-c", "CHECKPOINT"])).success();
    databases
}

#[test]
#[ignore = "run by scripts/test --set duckdb"]
fn the_samples_cover_the_servers_list_of_types() {
    let simple = SIMPLE.iter().map(|(name, ..)| name.split('(').next().unwrap());
    // No column can have these.
    let known: Vec<_> = simple.chain(COMPOSED.iter().map(|(name, _)| *name)).chain(["NULL", "TYPE"]).collect();
    let mut lacking = databases().of("dwh").lines("SELECT DISTINCT logical_type FROM duckdb_types()");
    lacking.retain(|name| !known.contains(&name.trim_matches('"')));
    assert_eq!(lacking, [""; 0]);
}

#[test]
#[ignore = "run by scripts/test --set duckdb"]
fn simple_types_are_stored_as_the_server_would() {
    assert_stored_as_the_server_would(&databases(), SIMPLE);
}

#[test]
#[ignore = "run by scripts/test --set duckdb"]
fn composed_types_are_stored_as_the_server_would() {
    assert_stored_as_the_server_would(&databases(), &COMPOSED.iter().map(|(_, samples)| *samples).collect::<Vec<_>>());
}

#[test]
#[ignore = "run by scripts/test --set duckdb"]
fn a_value_that_does_not_fit_fails_the_run() {
    assert_refused(&databases(), MISFITS);
}

#[test]
#[ignore = "run by scripts/test --set duckdb"]
fn unions_and_variants_keep_their_types_or_fail_the_run() {
    let project = Project::over(&databases());
    let dwh = project.database("dwh");
    dwh.execute(
        "CREATE TABLE given (u UNION(n int, s varchar), v variant); CREATE TABLE copied AS FROM given;
        INSERT INTO given VALUES (1, {a: [1.5]}); INSERT INTO given VALUES (CAST('1' AS varchar), CAST('1' AS varchar))",
    );
    let held = || dwh.lines("SELECT union_tag(u), variant_typeof(v) FROM copied ORDER BY 1");
    for pushdown in ["auto", "off"] {
        copy(&project, "dwh.given", "dwh.copied", pushdown);
        assert_eq!(held(), ["n | OBJECT(a)", "s | VARCHAR"]);
    }
    dwh.execute("INSERT INTO given VALUES (2, DATE '2025-01-01')");
    for pushdown in ["auto", "off"] {
        project.call(&["run", "copy.yaml", "--pushdown", pushdown]).failure(1, &["2025-01-01", "DATE"]);
    }
    assert_eq!(held().len(), 2);
}

#[test]
#[ignore = "run by scripts/test --set duckdb"]
fn a_number_with_no_declared_scale_is_not_rounded() {
    let project = Project::new(Layout::Split([Server::Postgres, Server::Sqlite, Server::Duckdb]));
    let (src, dwh) = (project.database("src"), project.database("dwh"));
    src.execute("CREATE TABLE rates AS SELECT 0.12345678901 AS rate");
    write_copy(&project, "src.rates", "dwh.rates");
    project.call(&["run", "copy.yaml"]).failure(1, &["rate", "0.12345678901", "10 decimal places"]);
    src.execute("UPDATE rates SET rate = 0.123456789100");
    project.output(&["run", "copy.yaml"]);
    assert_eq!(dwh.lines("SELECT rate FROM rates"), ["0.1234567891"]);
}
