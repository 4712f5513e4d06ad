//! JSON Lines, Parquet and workbooks.

use std::fs;

use super::{assert_refused, convert, query, read, with};
use crate::support::{Project, repository};

pub fn data(name: &str) -> Vec<u8> {
    fs::read(repository().join("tests/data").join(name)).unwrap()
}

pub fn with_data(name: &str) -> Project {
    with(name, data(name))
}

#[test]
fn json_keeps_every_digit_and_its_nesting() {
    let lines = r#"{"id": 9007199254740993, "code": "42", "fee": 0.10, "tags": [1, {"a": null}]}

{"fee": 12345678901234567.89, "id": 2, "code": ""}"#;
    let expected = [
        r#"{"id":9007199254740993,"code":"42","fee":0.10,"tags":[1, {"a": null}]}"#,
        r#"{"id":2,"code":"","fee":12345678901234567.89,"tags":null}"#,
    ];
    assert_eq!(read(&with("in.jsonl", lines), "file: in.jsonl"), expected);
}

#[test]
fn what_is_not_json_lines_is_named() {
    for (text, words) in [
        ("[\n  {\"id\": 1}\n]\n", ["line 1", "one JSON document"]),
        ("{\"id\": 1}\n{\"id\": 2\n", ["line 2", "not a JSON object"]),
        ("{\"id\":1,\"ratio\":NaN}\n", ["\"ratio\":NaN", "JSON has no NaN"]),
        ("id,name\n", ["line 1", "not a JSON object"]),
        ("{\"id\": 1, \"id\": 2}\n", ["line 1", "appears twice"]),
    ] {
        assert_refused(&with("in.jsonl", text), "file: in.jsonl", &words);
    }
}

#[test]
fn parquet_keeps_its_types() {
    let expected = [
        r#"{"box":1,"goods":"tea","tons":1.25,"landed":"2025-01-31","sealed":"2025-01-31 12:30:00.123457+00:00","fragile":true,"marks":["a","b"],"size":{"w":2,"h":null}}"#,
        r#"{"box":2,"goods":"rum","tons":-0.50,"landed":null,"sealed":null,"fragile":false,"marks":[],"size":null}"#,
    ];
    let project = with_data("cargo.parquet");
    assert_eq!(read(&project, "file: cargo.parquet")[..2], expected);
    let retyped = "file: cargo.parquet, columns: { box: text, tons: 'decimal(3,1)' }";
    assert_eq!(query(&project, retyped, "SELECT box, tons FROM rows_in LIMIT 1"), [r#"{"box":"1","tons":1.3}"#]);
}

#[test]
fn parquet_reads_only_the_columns_and_row_groups_that_it_needs() {
    let mut damaged = data("cargo.parquet");
    while let Some(position) = damaged.windows(7).position(|bytes| bytes == b"saffron") {
        damaged[position] = 0xff;
    }
    let project = with("cargo.parquet", damaged);
    let source = "file: cargo.parquet, line_column: line";
    assert_refused(&project, source, &["cargo.parquet", "not a readable Parquet file"]);
    assert_eq!(query(&project, source, "SELECT sum(box) AS boxes FROM rows_in"), [r#"{"boxes":21}"#]);

    let project = with_data("cargo.parquet");
    let summary = convert(&project, source, "SELECT goods, line FROM rows_in WHERE box = 4", "file: out.csv").success();
    assert_eq!(serde_json::from_str::<serde_json::Value>(&summary).unwrap()["flows"][0]["rows_read"], 2);
    assert_eq!(project.read("out.csv").unwrap(), "goods,line\nsalt,4\n");
}

#[test]
fn a_workbook_gives_what_its_table_shows() {
    let expected = [
        r#"{"Zone":1,"Code":"007","Fee":0.3,"Due":"2025-03-04","Paid at":"2025-03-04 17:05:09","Late":true,"line":4}"#,
        r#"{"Zone":2,"Code":"120","Fee":1480.5,"Due":"2025-04-03","Paid at":null,"Late":false,"line":6}"#,
    ];
    assert_eq!(read(&with_data("dues.xlsx"), "file: dues.xlsx, line_column: line"), expected);
}

#[test]
fn of_two_tables_in_a_workbook_one_must_be_named() {
    let project = with_data("quarters.xlsx");
    assert_refused(&project, "file: quarters.xlsx", &["`sheet`", "`Q1`, `Q2`"]);
    assert_refused(&project, "file: quarters.xlsx, sheet: Q3", &["no sheet `Q3`"]);
    assert_eq!(read(&project, "file: quarters.xlsx, sheet: q2"), [r#"{"zone":1,"calls":20}"#]);
}

#[test]
fn a_file_of_another_format_than_its_name_is_named() {
    assert_refused(&with("in.csv", data("dues.xlsx")), "file: in.csv", &["in.csv", "`format`"]);
    assert_refused(&with("in.xlsx", "id\n1\n"), "file: in.xlsx", &["in.xlsx", "not a readable xlsx workbook"]);
    assert_refused(&with("in.parquet", "id\n1\n"), "file: in.parquet", &["in.parquet", "not a readable Parquet"]);
    assert_eq!(read(&with("in.bin", "id\n1\n"), "file: in.bin, format: csv"), [r#"{"id":1}"#]);
}
