//! The keys that say how a text file looks.

use super::{convert, read, with};

const BILLS: &str = "id,amount,due,note\n1,1234.50,2024-01-31,Café; bar\n2,,2024-02-01,\"\"\n";

fn export(content: &str, keys: &str) -> (crate::support::Outcome, Option<Vec<u8>>) {
    let project = with("in.csv", content);
    let source = "file: in.csv, empty_rows: keep, footer: 0";
    let outcome = convert(&project, source, "SELECT * FROM rows_in", &format!("file: out.csv, {keys}"));
    (outcome, std::fs::read(project.path("out.csv")).ok())
}

#[test]
fn a_file_looks_as_its_keys_say() {
    let cases: [(&str, &[u8]); 3] = [
        (
            "delimiter: ';', header: false, decimal: ',', date_format: DD.MM.YYYY, nulls: n/a, encoding: windows-1252",
            b"1;1234,50;31.01.2024;\"Caf\xe9; bar\"\n2;n/a;01.02.2024;\"\"\n",
        ),
        (
            r"delimiter: tab, escape: '\', line_end: crlf, encoding: utf-8-bom",
            "\u{feff}id\tamount\tdue\tnote\r\n1\t1234.50\t2024-01-31\tCafé; bar\r\n2\t\\N\t2024-02-01\t\r\n".as_bytes(),
        ),
        (
            "delimiter: '; ', quote: \"'\", header: false, date_format: DD-MON-YYYY",
            "1; 1234.50; 31-Jan-2024; 'Café; bar'\n2; ; 01-Feb-2024; ''\n".as_bytes(),
        ),
    ];
    for (keys, expected) in cases {
        let (outcome, written) = export(BILLS, keys);
        outcome.success();
        assert_eq!(written.unwrap().escape_ascii().to_string(), expected.escape_ascii().to_string(), "{keys}");
    }
}

#[test]
fn a_value_that_would_not_read_back_fails_the_run() {
    for (content, keys, words) in [
        (BILLS, "delimiter: ';', quote: none", ["row 1", "`note`", "holds the delimiter"]),
        (BILLS, "quote: none", ["row 2", "`note`", "read as NULL"]),
        (BILLS, "encoding: ascii", ["row 1", "`note`", "`encoding: ascii` lacks"]),
        (BILLS, "nulls: '2'", ["row 2", "`id`", "also the text for NULL"]),
        ("due\n1924-01-31\n", "date_format: DD.MM.YY", ["row 1", "`due`", "`date_format`"]),
    ] {
        let (outcome, written) = export(content, keys);
        outcome.failure(1, &words);
        assert_eq!(written, None, "{keys}");
    }
}

#[test]
fn a_row_of_nulls_is_written_as_empty_fields_or_by_its_text() {
    for (keys, row) in [("header: true", ","), ("nulls: n/a", "n/a,n/a")] {
        let (outcome, written) = export("a,b\n1,2\n,\n", keys);
        outcome.success();
        assert_eq!(written.unwrap(), format!("a,b\n1,2\n{row}\n").as_bytes());
    }
}

#[test]
fn a_row_like_a_header_or_a_total_is_written_so_that_it_stays_data() {
    let rows = [r#"{"firm":"Shell","tons":"4"}"#, r#"{"firm":"firm","tons":"tons"}"#, r#"{"firm":"Total","tons":"5"}"#];
    let project = with("in.jsonl", rows.join("\n"));
    convert(&project, "file: in.jsonl", "SELECT * FROM rows_in", "file: out.csv").success();
    assert_eq!(project.read("out.csv").unwrap(), "firm,tons\nShell,4\n\"firm\",\"tons\"\n\"Total\",\"5\"\n");
    assert_eq!(read(&project, "file: out.csv"), rows);
}

#[test]
fn a_spreadsheet_finds_no_formula_whichever_delimiter_it_takes() {
    let (outcome, written) = export("id,note\n1,x;=1+1;\n2,\"x\n=2+2\"\n", "spreadsheet: true");
    outcome.success();
    assert_eq!(written.unwrap(), b"id,note\n1,\"x;'=1+1;\"\n2,\"x\n'=2+2\"\n");
}

#[test]
fn a_key_that_does_not_fit_the_format_is_a_mistake() {
    for (keys, words) in [
        ("file: o.parquet, decimal: ','", "`decimal` is for CSV"),
        ("file: o.csv, sheet: Q1", "`sheet` is for xlsx"),
        ("file: o.csv, nulls: [a, b]", "`nulls` is one text"),
        ("file: o.txt, format: fixed", "needs the width of at least one column"),
        ("file: o.csv, delimiter: '\"'", "cannot hold a line break, the quote"),
    ] {
        let flow = format!("steps: {{ s: {{ query: SELECT 1 AS n }}, o: {{ target: {{ from: s, {keys} }} }} }}");
        with("flow.yaml", flow).call(&["check", "flow.yaml"]).failure(2, &[words]);
    }
}
