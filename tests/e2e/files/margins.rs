//! What stands above and below a table is never loaded as a row, and no row is taken for it.

use super::{assert_refused, read, with};

const ROWS: [&str; 2] = [r#"{"region":"north","q1":1,"q2":2}"#, r#"{"region":"south","q1":3,"q2":4}"#];
const HEADER: &str = "region,q1,q2\n";
const BODY: &str = "north,1,2\nsouth,3,4\n";

#[test]
fn a_row_that_may_not_be_data_is_refused_with_the_key_that_settles_it() {
    for (text, line, setting) in [
        (format!("Place,Sales,\n{HEADER}{BODY}"), "line 2", "header: 2"),
        (format!("{HEADER},tons,tons\n{BODY}"), "line 2", "skip: 1"),
        (format!("{HEADER}------,--,--\n{BODY}"), "line 2", "skip: 1"),
        (format!("{HEADER}{BODY},,\nCounted in March,,\n"), "line 5", "footer: 1"),
        (format!("{HEADER}{BODY}Total,4,6\n\nChecked,,\n"), "line 4", "footer: 2"),
        (format!("{HEADER}{}", BODY.replace("south", &format!("{HEADER}south"))), "line 3", "repeated_header: skip"),
    ] {
        let (project, (key, _)) = (with("in.csv", &text), setting.split_once(':').unwrap());
        assert_refused(&project, "file: in.csv", &[line, &format!("`{key}")]);
        assert_eq!(read(&project, &format!("file: in.csv, {setting}")), ROWS, "{text}");
    }
}

#[test]
fn the_rows_of_a_list_are_no_title() {
    let project = with("in.csv", "tree\nAsh\nBirch\nOak, red\nPine, white\n");
    for header in ["", ", header: true"] {
        assert_refused(&project, &format!("file: in.csv{header}"), &["line 4", "2 fields"]);
    }
    assert_eq!(read(&project, "file: in.csv, delimiter: tab").len(), 4);
}

#[test]
fn an_empty_line_is_null_in_a_list_and_nothing_in_a_table() {
    let list = with("in.csv", "mark\na\n\nb\n");
    assert_eq!(read(&list, "file: in.csv"), [r#"{"mark":"a"}"#, r#"{"mark":null}"#, r#"{"mark":"b"}"#]);
    assert_eq!(read(&list, "file: in.csv, empty_rows: skip").len(), 2);
    let table = with("in.csv", format!("{HEADER},,\n{BODY}"));
    assert_eq!(read(&table, "file: in.csv"), ROWS);
    assert_eq!(read(&table, "file: in.csv, empty_rows: keep")[0], r#"{"region":null,"q1":null,"q2":null}"#);
}

#[test]
fn a_list_from_sap_is_read_without_its_frame() {
    let (rule, names) = ("-".repeat(37), "|Material |Plant|Quantity |Created   |");
    let (first, second) = ("|000000101|1000 |1.250,000|14.03.2024|", "|000000102|1000 |  12,500-|15.03.2024|");
    let lines =
        ["29.12.2025        Stock list        1", &rule, names, &rule, first, &rule, names, &rule, second, &rule];
    let project = with("in.txt", lines.join("\r\n"));
    let expected = [
        r#"{"Material":"000000101","Plant":1000,"Quantity":1250.000,"Created":"2024-03-14"}"#,
        r#"{"Material":"000000102","Plant":1000,"Quantity":-12.500,"Created":"2024-03-15"}"#,
    ];
    for keys in ["", ", delimiter: '|', header: 3, footer: 1"] {
        assert_eq!(read(&project, &format!("file: in.txt{keys}")), expected, "{keys}");
    }
}
