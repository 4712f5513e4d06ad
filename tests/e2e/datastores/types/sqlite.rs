//! SQLite has no list of types, but five affinities, which it picks by the letters of any name.

use super::matrix::{Misfit, Samples, assert_refused, assert_stored_as_the_server_would};
use crate::support::{Databases, Layout, Server};

const INTEGER: &[Samples] = &[
    ("int", "+1", "-2147483648"),
    ("integer", "9223372036854775807", " 7"),
    ("tinyint", "300", "007"),
    ("smallint", "-32768", "0"),
    ("mediumint", "1", "2"),
    ("bigint", "-9223372036854775808", "2"),
    ("unsigned big int", "1", "2"),
    ("int2", "1", "2"),
    ("int8", "1", "2"),
    ("charint", "1", "2"),
    ("tinyint(1)", "true => 1", "0"),
    ("floating point", "2.0", "2.5"),
    ("point", "(1,2)", "3"),
    ("interval", "1 day", "60"),
];

const TEXT: &[Samples] = &[
    ("text", "007", "1.10"),
    ("clob", "1e3", "é😀"),
    ("character(4)", "ab  => 'ab'", " 1"),
    ("char", "ab ", "ab"),
    ("varchar(5)", "01067", "1067"),
    ("varying character(9)", "a", "A"),
    ("nchar(5)", "a", "a "),
    ("nvarchar(5)", "ß", "ss"),
    ("json text", "1.10", "1.1"),
    ("text COLLATE NOCASE", "a", "A"),
    ("text COLLATE RTRIM", "a", "a "),
    ("varchar(3) COLLATE NOCASE", "b", "B"),
];

const BLOB: &[Samples] = &[("blob", r"\x00ff => x'00ff'", r"\x31 => x'31'"), ("", "007", "7")];

const REAL: &[Samples] = &[
    ("real", "1", "0.30000000000000004"),
    ("double", "1e300", "-Infinity => -9e999"),
    ("double precision", "0.1", "5e-324"),
    ("float", "16777217", "1.50"),
];

const NUMERIC: &[Samples] = &[
    ("numeric", "1.50", "123456789012345"),
    ("number(5)", "12", "0.001"),
    ("decimal(7,2)", "1.005 => 1.01", "3"),
    ("decimal(9)", "2.5 => 3", "-1"),
    ("decimal(30,10)", "123456.789", "0.0000000001"),
    ("boolean", "t => 1", "no => 0"),
    ("date", "2025-03-01", "0001-01-01"),
    ("time", "08:00:00.5 => '08:00:00.500000'", "08:00 => '08:00:00'"),
    ("datetime", "2025-03-01T08:00:00.000 => '2025-03-01 08:00:00'", "2025-03-01 => '2025-03-01 00:00:00'"),
    ("timestamp(3)", "2025-03-01 08:00:00.1236 => '2025-03-01 08:00:00.124000'", "9999-12-31 23:59:59"),
    ("timestamptz", "2025-03-01 08:00:00+02 => '2025-03-01 06:00:00'", "2025-03-01 08:00:00"),
    (
        "uuid",
        "123E4567E89B12D3A456426614174000 => '123e4567-e89b-12d3-a456-426614174000'",
        "00000000-0000-0000-0000-000000000000",
    ),
    ("varbinary(4)", r"\x3132 => x'3132'", r"\x => x''"),
    ("string", "1067", "D-01067"),
    ("string", "1.5", "0.30000000000000004"),
    ("string COLLATE NOCASE", "a", "A"),
    ("json", r#"{"b": 1,  "a": 2}"#, "1.50"),
    ("money", "12.50", "$12.50"),
    ("datetime2", "2025-03-01T08:00:00", "2025"),
    ("any", "a", "b"),
];

const MISFITS: &[Misfit] = &[
    ("string", "01067", "another number for dwh.narrow.v, which is string: 01067"),
    ("string", "1.10", "another number"),
    ("string", "1e3", "another number"),
    ("string", " 7", "another number"),
    ("string", "4000000000000000.0", "another number"),
    ("any", "+49301234", "another number"),
    ("zipcode", "01067", "another number"),
    ("money", "1234567890123456789.01", "another number"),
    ("json", "123456789012345678901234567890", "another number"),
    ("json", "{", "no JSON"),
    ("varchar(2)", "abc", "too long"),
    ("numeric", "0.12345678901234567", "15 digits"),
    ("real", "NaN", "NULL"),
];

fn databases() -> Databases {
    Databases::new(Layout::One(Server::Sqlite))
}

#[test]
fn every_affinity_stores_values_as_sqlite_would() {
    assert_stored_as_the_server_would(&databases(), &[INTEGER, TEXT, BLOB, REAL, NUMERIC].concat());
}

#[test]
fn a_value_that_would_change_fails_the_run() {
    assert_refused(&databases(), MISFITS);
}
