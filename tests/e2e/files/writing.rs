use super::{convert, read, with};
use crate::support::entries;

const EVERYTHING: &str = "SELECT * FROM rows_in";

const TYPES: &str = "columns: { n: bigint, fee: 'decimal(30,4)', x: double, note: text, day: date, at: timestamptz, \
                     t: time, ok: boolean, bytes: binary, id: uuid }";

const ROWS: [&str; 3] = [
    r#"{"n":-9223372036854775808,"fee":12345678901234567890.1230,"x":1e-7,"note":"a\t\"b\",\r\n🚢","day":"0001-01-01","at":"2025-01-31 12:30:00.000001+00:00","t":"23:59:59.500000","ok":true,"bytes":"\\x00ff","id":"0b7e3f52-6c1d-4a58-9e21-5d3c7a90f4b6"}"#,
    r#"{"n":0,"fee":-0.0001,"x":"NaN","note":"","day":"9999-12-31","at":null,"t":null,"ok":false,"bytes":null,"id":null}"#,
    r#"{"n":1,"fee":null,"x":null,"note":null,"day":null,"at":null,"t":null,"ok":null,"bytes":null,"id":null}"#,
];

#[test]
fn every_format_gives_back_what_was_written() {
    let project = with("in.jsonl", ROWS.join("\n"));
    for name in ["a.csv", "a.tsv", "a.csv.gz", "a.jsonl.gz", "deep/er/a.parquet"] {
        convert(&project, &format!("file: in.jsonl, {TYPES}"), EVERYTHING, &format!("file: {name}")).success();
        assert_eq!(read(&project, &format!("file: {name}, {TYPES}")), ROWS, "{name}");
    }
    assert_eq!(std::fs::read(project.path("a.csv.gz")).unwrap()[..2], [0x1f, 0x8b]);
}

#[test]
fn text_for_a_spreadsheet_is_never_a_formula() {
    let project = with("in.csv", "=n,note\n-1,=1+1\n2,@home\n3,-5\n4,a;=2\n");
    convert(&project, "file: in.csv", EVERYTHING, "file: out.csv, spreadsheet: true").success();
    assert_eq!(project.read("out.csv").unwrap(), "'=n,note\n-1,'=1+1\n2,'@home\n3,'-5\n4,\"a;'=2\"\n");
    convert(&project, "file: in.csv", EVERYTHING, "file: out.csv").success();
    assert_eq!(project.read("out.csv"), project.read("in.csv"));
}

#[test]
fn a_failed_run_leaves_the_old_file_and_nothing_else() {
    let project = with("in.csv", "n\n1\n0\n");
    project.write("out/shares.csv", "yesterday\n");
    convert(&project, "file: in.csv", "SELECT 1 / n AS share FROM rows_in", "file: out/shares.csv")
        .failure(1, &["zero"]);
    assert_eq!(project.read("out/shares.csv").unwrap(), "yesterday\n");
    assert_eq!(entries(&project.path("out")), [project.path("out/shares.csv")]);
}

#[test]
fn a_flow_may_replace_the_file_that_it_reads() {
    let project = with("in.csv", "n\n1\n2\n");
    convert(&project, "file: in.csv", "SELECT n * 10 AS n FROM rows_in", "file: in.csv").success();
    assert_eq!(project.read("in.csv").unwrap(), "n\n10\n20\n");
}

#[test]
fn no_rows_still_give_a_header() {
    let project = with("in.csv", "n,m\n1,2\n");
    convert(&project, "file: in.csv", "SELECT * FROM rows_in WHERE n > 1", "file: out.csv, delimiter: ';'").success();
    assert_eq!(project.read("out.csv").unwrap(), "n;m\n");
}
