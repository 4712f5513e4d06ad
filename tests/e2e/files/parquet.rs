//! Parquet's rarer types, its codecs and checksums, and files whose types differ.

use super::formats::{data, with_data};
use super::{assert_refused, convert, query, read, with};
use crate::support::Project;

/// Writes the row of this SELECT list to a Parquet file.
fn write(project: &Project, name: &str, values: &str) {
    project.write("one.csv", "n\n1\n");
    convert(project, "file: one.csv", &format!("SELECT {values} FROM rows_in"), &format!("file: {name}")).success();
}

#[test]
fn no_logical_type_loses_its_value() {
    let project = with_data("kinds.parquet");
    let column = |name: &str| query(&project, "file: kinds.parquet", &format!("SELECT {name} FROM rows_in")).join(" ");
    let expected = [
        r#"{"far":"9999-12-31 23:59:59.999999","fine":"1970-01-01 00:00:01.000001"} {"far":"0001-01-01 00:00:00","fine":null}"#,
        r#"{"term":"P14M3DT1.500S","mood":"calm","clock":"00:00:01.000001"} {"term":null,"mood":"rough","clock":null}"#,
        r#"{"huge":18446744073709551615,"huge_2":7,"half":1.5} {"huge":0,"huge_2":8,"half":null}"#,
        r#"{"wide":1234567890123456789012345678901234567890.5} {"wide":null}"#,
        r#"{"berths":{"1":"x","2":null},"levels":[0.5,"NaN",null,"-Infinity"]} {"berths":null,"levels":[]}"#,
        r#"{"seal":{"id":"0b7e3f52-6c1d-4a58-9e21-5d3c7a90f4b6","at":["9999-12-31T23:59:59.999999"],"doc":{"a":1}}} {"seal":{"id":null,"at":null,"doc":null}}"#,
    ];
    let names = ["far, fine", "term, mood, clock", "huge, huge_2, half", "wide", "berths, levels", "seal"];
    assert_eq!(names.map(column), expected);
    let late = "SELECT mood FROM rows_in WHERE far > TIMESTAMP '3000-01-01 00:00:00' AND mood = 'calm'";
    assert_eq!(query(&project, "file: kinds.parquet", late), [r#"{"mood":"calm"}"#]);
}

#[test]
fn every_codec_is_read() {
    let row = r#"{"none":123456,"snappy":123457,"gzip":123458,"brotli":123459,"lz4":123460,"zstd":123461}"#;
    assert_eq!(read(&with_data("codecs.parquet"), "file: codecs.parquet"), [row]);
}

#[test]
fn a_page_that_does_not_match_its_checksum_fails_the_run() {
    let mut damaged = data("codecs.parquet");
    let value = damaged.windows(8).position(|bytes| bytes == 123_456i64.to_le_bytes()).unwrap();
    damaged[value] += 1;
    assert_refused(&with("in.parquet", damaged), "file: in.parquet", &["in.parquet", "checksum"]);
}

#[test]
fn columns_stay_in_step_where_long_values_cut_a_batch() {
    let long = "SELECT min(n) AS first, max(n) AS last, count(*) AS rows, sum(line - n) AS lines FROM rows_in WHERE note <> 'y'";
    let found = query(&with_data("lopsided.parquet"), "file: lopsided.parquet, line_column: line", long);
    assert_eq!(found, [r#"{"first":9000,"last":9399,"rows":400,"lines":400}"#]);
}

#[test]
fn a_glob_gets_the_type_that_holds_the_values_of_all_its_files() {
    let project = with("one.csv", "");
    for (first, second, expected) in [
        ("CAST(9 AS bigint)", "CAST(10.5 AS double precision)", ["9", "10.5"]),
        ("9007199254740993", "CAST(0.5 AS double precision)", ["0.5", "9007199254740993"]),
        ("CAST(10 AS smallint)", "CAST(9.25 AS decimal(3,2))", ["9.25", "10.00"]),
        (
            "CAST(1e30 AS decimal(38,0))",
            "CAST(0.5 AS decimal(38,10))",
            ["0.5000000000", "1000000000000000000000000000000"],
        ),
        ("CAST(NULL AS text)", "10", ["10", "null"]),
        (
            "DATE '2025-01-31'",
            "TIMESTAMP '2025-01-30 08:00:00'",
            [r#""2025-01-30 08:00:00""#, r#""2025-01-31 00:00:00""#],
        ),
    ] {
        write(&project, "in/a.parquet", &format!("{first} AS v"));
        write(&project, "in/b.parquet", &format!("{second} AS v"));
        let found = query(&project, "file: in/*.parquet", "SELECT v FROM rows_in ORDER BY v");
        assert_eq!(found, expected.map(|value| format!(r#"{{"v":{value}}}"#)), "{first}");
    }
}

#[test]
fn types_that_have_nothing_in_common_must_be_declared() {
    let project = with("one.csv", "");
    write(&project, "in/a.parquet", "9 AS v");
    write(&project, "in/b.parquet", "'10' AS v");
    assert_refused(&project, "file: in/*.parquet", &["in/a.parquet", "in/b.parquet", "`v`", "`columns`"]);
    assert_eq!(read(&project, "file: in/*.parquet, columns: { v: int }"), [r#"{"v":9}"#, r#"{"v":10}"#]);
}

#[test]
fn an_instant_that_is_declared_as_text_keeps_its_offset() {
    let source = "file: cargo.parquet, columns: { sealed: text }";
    let found = query(&with_data("cargo.parquet"), source, "SELECT sealed FROM rows_in LIMIT 1");
    assert_eq!(found, [r#"{"sealed":"2025-01-31 12:30:00.123457+00:00"}"#]);
}
