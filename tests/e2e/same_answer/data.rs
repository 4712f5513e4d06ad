//! Awkward values, and tables of them that stand both in a project and in the reference database.

use fastrand::Rng;

use super::pick;
use crate::support::{Database, Project};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Boolean,
    Integer,
    Decimal,
    Double,
    Text,
    Date,
    Timestamp,
}

pub struct Column {
    pub name: &'static str,
    pub kind: Kind,
    pub ty: &'static str,
    pub values: &'static [&'static str],
}

pub const WORDS: &[&str] = &[
    "",
    " ",
    "a",
    "A",
    "a ",
    " a",
    "ab",
    "Ab",
    "b",
    "e",
    "é",
    "É",
    "ß",
    "ss",
    "ı",
    "İ",
    "ǅ",
    "ﬁ",
    "Ω",
    "😀",
    "z😀a",
    "a%b",
    "a_b",
    "a\\b",
    "it's",
    "a,b,,c",
    "x\ty",
    "x\ny",
    "aaa",
    "abcabc",
    "von der Aa",
    "*?[a]",
];

/// Text that is, or nearly is, a value of another type.
const SPELLINGS: &[&str] = &[
    "12",
    " 34 ",
    "-5",
    "+7",
    "007",
    "0",
    "1.5",
    "-0.005",
    ".5",
    "5.",
    "1e3",
    "2147483648",
    "9223372036854775808",
    "12abc",
    "",
    "1 2",
    "t",
    "No",
    "2024-02-29",
    "2023-02-29",
    "2024-13-01",
    "2024-03-01 12:30:00",
    "2024-03-01T12:30:00.25",
    "31.12.1999",
    "20240229",
];

const DATES: &[&str] = &[
    "2024-02-29",
    "2024-01-31",
    "2023-12-31",
    "2021-01-03",
    "2024-12-30",
    "2000-01-01",
    "1970-01-01",
    "1969-12-31",
    "1900-03-01",
    "1582-10-10",
    "2999-12-31",
];

const STAMPS: &[&str] = &[
    "2024-02-29 00:00:00",
    "2024-01-31 23:59:59.999999",
    "2023-12-31 23:59:59.500000",
    "2024-03-31 02:30:00",
    "1969-12-31 23:59:59.250000",
    "1999-12-31 12:00:00.500000",
    "2024-12-30 12:00:00.000001",
    "1900-01-01 00:00:01",
];

const fn column(name: &'static str, kind: Kind, ty: &'static str, values: &'static [&'static str]) -> Column {
    Column { name, kind, ty, values }
}

/// For expressions.
pub const WIDE: &[Column] = &[
    column("flag", Kind::Boolean, "boolean", &["true", "false"]),
    column("small", Kind::Integer, "smallint", &["0", "1", "-1", "2", "3", "-3", "7", "12", "32767", "-32768"]),
    column("medium", Kind::Integer, "int", &["0", "1", "-2", "5", "-7", "100", "65", "2147483647", "-2147483648"]),
    column(
        "large",
        Kind::Integer,
        "bigint",
        &["0", "-1", "3", "9007199254740993", "9223372036854775807", "-9223372036854775808"],
    ),
    column(
        "price",
        Kind::Decimal,
        "decimal(9,2)",
        &["0.00", "0.10", "0.50", "-0.50", "1.50", "2.50", "-2.55", "9999999.99"],
    ),
    column(
        "rate",
        Kind::Decimal,
        "decimal(8,5)",
        &["0.00000", "0.00001", "1.00000", "-0.33333", "2.67500", "999.99999"],
    ),
    column(
        "ratio",
        Kind::Double,
        "double",
        &["0", "0.1", "0.5", "-0.5", "1.5", "2.5", "-2.675", "3", "1e15", "1e-7", "1e300"],
    ),
    column("word", Kind::Text, "varchar(20)", WORDS),
    column("phrase", Kind::Text, "text", WORDS),
    column("code", Kind::Text, "char(3)", &["", "a", "A", "ab", "abc", " a"]),
    column("spelled", Kind::Text, "varchar(30)", SPELLINGS),
    column("born", Kind::Date, "date", DATES),
    column("due", Kind::Date, "date", DATES),
    column("seen", Kind::Timestamp, "timestamp(6)", STAMPS),
];

/// For queries: few values, so that rows meet.
pub const NARROW: &[Column] = &[
    column("n", Kind::Integer, "int", &["0", "1", "2", "3", "-1", "10"]),
    column("t", Kind::Text, "varchar(9)", &["a", "A", "a ", "á", "", "b", "Z"]),
    column("m", Kind::Decimal, "decimal(9,2)", &["0.10", "0.20", "-2.50", "1.00", "3.00"]),
    column("d", Kind::Date, "date", &["2024-02-28", "2024-02-29", "2024-03-01", "1969-12-31"]),
];

pub fn cell(value: Option<&str>) -> String {
    value.map_or("NULL".into(), |value| serde_json::Value::from(value).to_string())
}

pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// Makes a table such as `src.things` in both places. Its first column is `id`, which counts from 0.
pub fn create(project: &Project, reference: &Database, table: &str, columns: &[Column], rows: usize, rng: &mut Rng) {
    let mut row = || columns.iter().map(|column| (rng.u8(..7) > 0).then(|| pick(rng, column.values))).collect();
    let rows: Vec<Vec<_>> = (0..rows).map(|_| row()).collect();
    let declared = |ty: fn(&Column) -> &str| {
        let columns = columns.iter().map(|column| format!(", {} {}", column.name, ty(column)));
        format!("id int primary key{}", columns.collect::<String>())
    };
    let spelled = |separator: &str, cell: fn(Option<&str>) -> String| -> Vec<String> {
        let cells = |row: &Vec<_>| row.iter().map(|value| cell(*value)).collect::<Vec<_>>().join(separator);
        rows.iter().enumerate().map(|(id, row)| format!("{id}{separator}{}", cells(row))).collect()
    };
    project.create(table, &declared(|column| column.ty), &spelled(" | ", cell).join("\n"));

    // Integers are computed in 64 bits, and `char(n)` has no padding.
    let plain = declared(|column| match column.kind {
        Kind::Integer => "bigint",
        Kind::Double => "double precision",
        Kind::Text => "text",
        _ => column.ty,
    });
    let (schema, _) = table.split_once('.').unwrap();
    reference.execute(&format!(
        "CREATE SCHEMA IF NOT EXISTS {schema}; DROP TABLE IF EXISTS {table}; CREATE TABLE {table} ({plain})"
    ));
    let rows = spelled(", ", |value| value.map_or("NULL".into(), quoted));
    reference.execute(&rows.iter().map(|row| format!("INSERT INTO {table} VALUES ({row});")).collect::<String>());
}
