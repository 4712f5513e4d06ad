//! Each type's whole range survives a move, or the run fails and names the column and the row.

use super::{copy, write_copy};
use crate::support::{Databases, Layout, Project, Server};

/// A column's type, and values as SQL literals, separated by ` ; `.
type Column = (&'static str, &'static str);

const POSTGRES: &[Column] = &[
    ("boolean", "true ; false"),
    ("smallint", "-32768 ; 32767"),
    ("int", "-2147483648 ; 2147483647"),
    ("bigint", "-9223372036854775808 ; 9223372036854775807"),
    ("numeric(38,0)", "-99999999999999999999999999999999999999 ; 10000 ; 0"),
    ("numeric(38,37)", "9.9999999999999999999999999999999999999 ; -1e-37 ; 0.5"),
    ("numeric(12,2)", "-0.01 ; 9999999999.99 ; 100000000"),
    ("numeric(5,-2)", "1234500 ; -100"),
    ("numeric", "'NaN' ; '-Infinity' ; 1e200 ; 1e-200 ; 1.500 ; 0.000 ; -0.00001"),
    ("real", "'NaN' ; 'Infinity' ; '-0' ; 3.4028235e38 ; 1e-45 ; 0.1"),
    ("float8", "'NaN' ; '-Infinity' ; '-0' ; 1.7976931348623157e308 ; 5e-324 ; 0.1"),
    ("text", r"'' ; ' a ' ; E'\t\r\n\\N\\.' ; '😀é' ; repeat('long', 100000)"),
    ("varchar(3)", "'😀😀😀' ; 'a  '"),
    ("char(3)", "'a' ; '' ; ' b'"),
    ("date", "'infinity' ; '-infinity' ; '4713-01-01 BC' ; '5874897-12-31' ; '0001-01-01' ; '1969-12-31'"),
    ("time", "'00:00' ; '24:00' ; '23:59:59.999999'"),
    (
        "timestamp",
        "'infinity' ; '-infinity' ; '4713-01-01 BC' ; '290000-12-31 23:59:59.999999' ; '1969-12-31 23:59:59.5'",
    ),
    ("timestamptz", "'2024-03-31 02:30:00.000001+05:45' ; 'infinity' ; '0001-01-01 00:00+01'"),
    ("bytea", r"'' ; '\x00ff5c0a'"),
    ("uuid", "'00000000-0000-0000-0000-000000000000' ; 'FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF'"),
    ("json", r#"'{"b": 1,  "a": 1.50, "a": 2}' ; 'null'"#),
    ("jsonb", r#"'{"a": [1.50, "é\n"]}' ; '"text"'"#),
];

const POSTGRES_OWN: &[Column] = &[
    ("int[]", "'{1,NULL}' ; '[0:0]={5}'"),
    ("text[]", r#"'{"a,b","\\",""}'"#),
    ("interval", "'-1 year 2 days -00:00:00.000001'"),
    ("inet", "'192.0.2.1' ; '2001:db8::/32'"),
    ("timetz", "'12:00+05:45'"),
    ("bit(3)", "B'101'"),
    ("int4range", "'[1,5)' ; 'empty'"),
    ("point", "'(0.1,1e300)'"),
    ("mood", "'glad'"),
    ("positive", "5"),
];

const MYSQL: &[Column] = &[
    ("tinyint(1)", "0 ; 1"),
    ("tinyint", "-128 ; 127"),
    ("tinyint unsigned", "255"),
    ("smallint unsigned", "65535"),
    ("mediumint", "-8388608 ; 8388607"),
    ("int unsigned", "4294967295"),
    ("bigint", "-9223372036854775808 ; 9223372036854775807"),
    ("bigint unsigned", "0 ; 18446744073709551615"),
    ("decimal(38,10)", "-9999999999999999999999999999.9999999999 ; 0.0000000001"),
    ("decimal(65,30)", "99999999999999999999999999999999999.999999999999999999999999999999 ; -0.5"),
    ("float", "3.40282e38 ; 1.2345678 ; 1.17549435e-38"),
    ("double", "1.7976931348623157e308 ; 2.2250738585072014e-308 ; 0.1"),
    ("bit(1)", "0 ; 1"),
    ("bit(12)", "4095 ; 1"),
    ("year", "1901 ; 2155"),
    ("char(3)", "'a' ; ''"),
    ("varchar(5)", r"'😀é  ' ; '\N' ; ''"),
    ("varchar(5) CHARACTER SET latin1", "'é€'"),
    ("mediumtext", "repeat('long', 100000)"),
    ("enum('a', 'B')", "'B'"),
    ("set('a', 'b')", "'a,b' ; ''"),
    ("date", "'0001-01-01' ; '9999-12-31'"),
    ("time(6)", "'00:00:00' ; '23:59:59.999999'"),
    ("datetime(6)", "'1000-01-01 00:00:00.000001' ; '9999-12-31 23:59:59.999999' ; '2024-02-29 00:00:00'"),
    ("timestamp(3) NULL", "'1970-01-02 00:00:00.001' ; '2038-01-18 00:00:00'"),
    ("varbinary(4)", "x'00ff5c0a' ; x''"),
    ("binary(2)", "x'0100'"),
    ("json", r#"'{"a": [1, "é"]}'"#),
];

const SQLITE: &[Column] = &[
    ("boolean", "0 ; 1"),
    ("integer", "-9223372036854775808 ; 9223372036854775807"),
    ("decimal(15,4)", "-99999999999.9999 ; 0.0001 ; 7 ; 0.3"),
    ("real", "1.7976931348623157e308 ; 0.1 ; 2.0"),
    ("text", r"'' ; ' 007 ' ; '😀\N' || char(9, 10, 13)"),
    ("blob", "x'00ff5c0a' ; x''"),
    ("date", "'0001-01-01' ; '9999-12-31'"),
    ("time", "'00:00:00' ; '23:59:59.999999'"),
    ("timestamp", "'1969-12-31 23:59:59.500000' ; '9999-12-31 00:00:00'"),
    ("uuid", "'123e4567-e89b-12d3-a456-426614174000'"),
];

const DUCKDB: &[Column] = &[
    ("boolean", "true ; false"),
    ("tinyint", "-128"),
    ("uinteger", "4294967295"),
    ("bigint", "-9223372036854775808 ; 9223372036854775807"),
    ("ubigint", "18446744073709551615"),
    ("decimal(38,10)", "'-9999999999999999999999999999.9999999999' ; 0.0000000001"),
    ("decimal(4,1)", "-999.9"),
    ("float", "'NaN' ; 0.1"),
    ("double", "'-inf' ; 1.7976931348623157e308"),
    ("varchar", r"'' ; ' 😀\N '"),
    ("enum('sad', 'glad')", "'glad'"),
    ("blob", r"'\x00\xff' ; ''"),
    ("date", "'infinity' ; '-infinity' ; '0001-01-01'"),
    ("time", "'24:00:00' ; '23:59:59.999999'"),
    ("timestamp", "'infinity' ; '-infinity' ; '1969-12-31 23:59:59.5'"),
    ("timestamp_ms", "'2024-02-29 12:00:00.001'"),
    ("timestamp_ns", "'2024-02-29 12:00:00.000000001'"),
    ("timestamptz", "'2024-03-31 02:30:00.000001+05:45'"),
    ("uuid", "'123e4567-e89b-12d3-a456-426614174000'"),
    ("json", r#"'{"b": 1,  "a": 1.50}'"#),
    ("int[]", "[1, NULL]"),
    ("interval", "'1 year 2 days'"),
];

/// Makes a table with a row for each value, and one of NULLs.
fn create(project: &Project, datastore: &str, table: &str, columns: &[Column], filled: bool) {
    let database = project.database(datastore);
    let definitions: Vec<_> =
        columns.iter().enumerate().map(|(position, (ty, _))| format!("c{position} {ty}")).collect();
    database.execute(&format!("CREATE TABLE {table} (id int PRIMARY KEY, {})", definitions.join(", ")));
    let rows = columns.iter().map(|(_, values)| values.split(" ; ").count()).max().filter(|_| filled);
    for row in rows.into_iter().flat_map(|rows| 0..=rows) {
        let values: Vec<_> = columns.iter().map(|(_, values)| values.split(" ; ").nth(row).unwrap_or("NULL")).collect();
        database.execute(&format!("INSERT INTO {table} VALUES ({row}, {})", values.join(", ")));
    }
}

#[track_caller]
fn assert_same(project: &Project, columns: &[Column], [first, second]: [&str; 2]) {
    for (position, (ty, _)) in columns.iter().enumerate() {
        let values = |table: &str| {
            let (datastore, table) = table.split_once('.').unwrap();
            let database = project.database(datastore);
            let value = match database.server {
                Server::Sqlite => format!("quote(c{position})"),
                // Its text has only six digits.
                _ if *ty == "float" => format!("c{position} + 0e0"),
                _ => format!("c{position}"),
            };
            database.lines(&format!("SELECT {value} FROM {table} ORDER BY id"))
        };
        assert!(values(first) == values(second), "{ty}: {:.300}", format!("{:?}", [values(first), values(second)]));
    }
}

#[test]
fn between_postgres_databases() {
    between(&Project::new(Layout::Split([Server::Postgres; 3])));
}

fn between(project: &Project) {
    for datastore in ["src", "dwh"] {
        let types = "CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN positive AS int CHECK (VALUE > 0)";
        project.database(datastore).execute(types);
    }
    let both = [POSTGRES, POSTGRES_OWN].concat();
    for (table, columns) in [("common", POSTGRES), ("mixed", &both)] {
        create(project, "src", table, columns, true);
        create(project, "dwh", table, columns, false);
        let (from, to) = (format!("src.{table}"), format!("dwh.{table}"));
        copy(project, &from, &to, "auto");
        assert_same(project, columns, [&from, &to]);
        // A sort in the engine has every value decoded and encoded again.
        let flow = format!(
            "steps:
  rows: {{ query: SELECT * FROM {from} ORDER BY id DESC }}
  kept: {{ data_transfer: {{ from: rows, type: file }} }}
  load: {{ target: {{ from: kept, table: {to}, mode: replace }} }}"
        );
        project.write("sort.yaml", flow);
        project.output(&["run", "sort.yaml", "--pushdown", "off"]);
        assert_same(project, columns, [&from, &to]);
    }
}

/// Copies a table to one that the flow creates elsewhere, and from there to a twin of the first.
fn there_and_back(home: Server, away: Server, columns: &[Column]) {
    let project = Project::new(Layout::Split([home, Server::Sqlite, away]));
    create(&project, "src", "sent", columns, true);
    create(&project, "src", "back", columns, false);
    for pushdown in ["auto", "off"] {
        copy(&project, "src.sent", "dwh.away", pushdown);
        copy(&project, "dwh.away", "src.back", pushdown);
        assert_same(&project, columns, ["src.sent", "src.back"]);
    }
}

#[test]
fn from_mariadb_to_postgres_and_back() {
    there_and_back(Server::Mariadb, Server::Postgres, MYSQL);
}

#[test]
#[ignore = "run by scripts/test --set mysql"]
fn from_mysql_to_postgres_and_back() {
    there_and_back(Server::Mysql, Server::Postgres, MYSQL);
}

#[test]
#[ignore = "run by scripts/test --set duckdb"]
fn from_duckdb_to_postgres_and_back() {
    there_and_back(Server::Duckdb, Server::Postgres, DUCKDB);
}

#[test]
#[ignore = "run by scripts/test --set adbc"]
fn between_postgres_databases_through_adbc() {
    between(&Project::over(&Databases::through_adbc(3)));
}

#[test]
fn from_sqlite_to_the_servers_and_back() {
    there_and_back(Server::Sqlite, Server::Postgres, SQLITE);
    there_and_back(Server::Sqlite, Server::Mariadb, SQLITE);
}

#[test]
fn a_value_that_the_other_side_cannot_hold_is_named_with_its_row() {
    use Server::{Mariadb, Postgres, Sqlite};
    let cases = [
        (Postgres, Mariadb, "float8", "'NaN'", "double"),
        (Postgres, Mariadb, "date", "'infinity'", "date"),
        (Postgres, Mariadb, "timestamptz", "'1950-01-01'", "timestamp NULL"),
        (Postgres, Mariadb, "int", "300", "tinyint"),
        (Postgres, Mariadb, "text", "'😀'", "text CHARACTER SET latin1"),
        (Postgres, Mariadb, "text", "'c'", "enum('a', 'b')"),
        (Postgres, Sqlite, "float8", "'NaN'", "real"),
        (Postgres, Sqlite, "numeric(20,2)", "123456789012345678.91", "decimal(20,2)"),
        (Postgres, Sqlite, "date", "'0001-12-31 BC'", "date"),
        (Postgres, Sqlite, "numeric(5,2)", "'NaN'", "decimal(5,2)"),
        (Mariadb, Postgres, "date", "'0000-00-00'", "date"),
        (Mariadb, Postgres, "time", "'-01:00:00'", "time"),
        (Mariadb, Postgres, "text", "concat('a', char(0))", "text"),
        (Sqlite, Postgres, "int", "'many'", "int"),
        (Sqlite, Postgres, "date", "'2023-02-30'", "date"),
        (Sqlite, Postgres, "text", "CAST(x'ff' AS text)", "text"),
    ];
    for same_servers in cases.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
        let project = Project::new(Layout::Split([same_servers[0].0, Sqlite, same_servers[0].1]));
        write_copy(&project, "src.given", "dwh.taken");
        for (_, _, given, value, taken) in same_servers {
            let table = |name, ty| {
                format!("DROP TABLE IF EXISTS {name}; CREATE TABLE {name} (a int, b int, odd {ty}, id int PRIMARY KEY)")
            };
            let rows = format!("INSERT INTO given VALUES (0, 0, NULL, 1), (0, 0, {value}, 4711)");
            project.database("src").execute(&format!("{}; {rows}", table("given", given)));
            project.database("dwh").execute(&table("taken", taken));
            let outcome = project.call(&["run", "copy.yaml"]);
            let is_named = outcome.stderr.contains("odd") && outcome.stderr.contains("id = 4711");
            assert!(outcome.status == Some(1) && is_named, "{value} as {given}: {}", outcome.stderr);
            assert_eq!(project.database("dwh").lines("SELECT count(*) FROM taken"), ["0"]);
        }
    }
}

#[test]
fn rows_too_wide_or_too_many_for_one_statement_reach_mariadb() {
    let project = Project::new(Layout::Split([Server::Postgres, Server::Sqlite, Server::Mariadb]));
    let columns: Vec<_> = (0..300).map(|column| format!("i + {column} AS c{column}")).collect();
    project.database("src").execute(&format!(
        "CREATE TABLE wide AS SELECT {} FROM generate_series(1, 300) i;
        CREATE TABLE heavy AS SELECT repeat('x', 3000000) AS body FROM generate_series(1, 7)",
        columns.join(", ")
    ));
    copy(&project, "src.wide", "dwh.wide", "auto");
    copy(&project, "src.heavy", "dwh.heavy", "auto");
    let sums = "SELECT (SELECT sum(c299) FROM wide), (SELECT sum(length(body)) FROM heavy)";
    assert_eq!(project.database("dwh").lines(sums), ["134850 | 21000000"]);
}

#[test]
fn sqlite_names_the_row_that_breaks_a_constraint() {
    let project = Project::new(Layout::Split([Server::Sqlite; 3]));
    let rows: Vec<_> = (1..=100).map(|id| format!("{id} | {}", if id == 47 { 1 } else { id })).collect();
    project.create("src.items", "id int primary key, code int", &rows.join("\n"));
    project.create("dwh.items", "id int primary key, code int unique", "");
    write_copy(&project, "src.items", "dwh.items");
    project.call(&["run", "copy.yaml"]).failure(1, &["items.code", "id = 47"]);
    project.assert_rows("dwh.items", "");
}
