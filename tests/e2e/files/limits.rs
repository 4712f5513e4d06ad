use itertools::Itertools;

use super::{assert_refused, convert, query, with};

const MOST_COLUMNS: usize = 16_384;

#[test]
fn a_file_may_have_as_many_columns_as_a_worksheet() {
    let csv = |columns| format!("{}\n{}\n", (0..columns).map(|at| format!("c{at}")).join(","), (0..columns).join(","));
    let last = query(&with("in.csv", csv(MOST_COLUMNS)), "file: in.csv", "SELECT c16383 FROM rows_in");
    assert_eq!(last, [r#"{"c16383":16383}"#]);
    assert_refused(&with("in.csv", csv(MOST_COLUMNS + 1)), "file: in.csv", &["line 1", "limit of 16384 columns"]);
    let object = format!("{{{}}}\n", (0..=MOST_COLUMNS).map(|at| format!("\"c{at}\":1")).join(","));
    assert_refused(&with("in.jsonl", object), "file: in.jsonl", &["line 1", "limit of 16384 columns"]);
}

#[test]
fn a_copy_writes_its_first_row_before_it_has_read_its_last() {
    let rows = format!("1,{}\n", "x".repeat(1 << 20)).repeat(40);
    let project = with("in.csv", format!("n,note\n{rows}unreadable\n"));
    let narrow = "file: out.txt, widths: { n: 1, note: 1 }";
    convert(&project, "file: in.csv", "SELECT * FROM rows_in WHERE n > 0", narrow)
        .failure(1, &["in row 1", "width is 1"]);
}

#[test]
fn a_wide_parquet_file_does_not_get_a_footer_entry_for_each_batch() {
    let project = with("in.jsonl", (0..2400).map(|row| format!("{{\"k{}\":1}}\n", row % 600)).join(""));
    convert(&project, "file: in.jsonl", "SELECT * FROM rows_in", "file: out.parquet").success();
    let bytes = std::fs::metadata(project.path("out.parquet")).unwrap().len();
    assert!(bytes < 300_000, "{bytes} bytes");
}
