//! Formulas and times in workbooks, and workbooks as targets.

use calamine::{Data, Reader, Xlsx};

use super::formats::{data, with_data};
use super::{assert_refused, convert, query, read, with};

#[test]
fn a_formula_without_a_stored_result_is_a_bad_row() {
    for name in ["formulas.xlsx", "placeholders.xlsx"] {
        assert_refused(&with_data(name), &format!("file: {name}"), &["row 3", "formula in C3", "no stored result"]);
    }
    let (project, source) = (with_data("formulas.xlsx"), "file: formulas.xlsx, on_error: reject");
    assert_eq!(read(&project, source), [r#"{"id":1,"net":10,"gross":20}"#, r#"{"id":3,"net":5,"gross":10}"#]);
    assert_eq!(query(&project, source, "SELECT raw FROM rows_in.fail"), [r#"{"raw":"2,15,=B3*2"}"#]);
}

#[test]
fn times_and_durations_keep_their_fractions() {
    let expected = [
        r#"{"day":"2025-03-04","start":"00:00:00","worked":"30:00:01.500"}"#,
        r#"{"day":"1999-12-31","start":"23:59:59.250000","worked":"-01:30:00"}"#,
    ];
    assert_eq!(read(&with_data("shifts.xlsx"), "file: shifts.xlsx"), expected);
}

#[test]
fn the_parts_of_a_workbook_may_disagree_on_their_times() {
    let mut bytes = data("quarters.xlsx");
    for header in 0..bytes.len() - 4 {
        if bytes[header..].starts_with(b"PK\x03\x04") {
            bytes[header + 10] ^= 1;
        }
    }
    assert_eq!(read(&with("in.xlsx", bytes), "file: in.xlsx, sheet: Q2"), [r#"{"zone":1,"calls":20}"#]);
}

#[test]
fn a_target_has_typed_cells_and_no_formula() {
    let project = with("in.csv", "fee,ok,day,note,key\n1.50,true,2025-01-31,=1+1,1234567890123456789\n");
    convert(&project, "file: in.csv", "SELECT * FROM rows_in", "file: out.xlsx, sheet: Fees").success();
    let mut workbook: Xlsx<_> = calamine::open_workbook(project.path("out.xlsx")).unwrap();
    assert!(workbook.worksheet_formula("Fees").unwrap().is_empty());
    let cells = workbook.worksheet_range("Fees").unwrap();
    let [Data::Float(1.5), Data::Bool(true), Data::DateTime(day), Data::String(note), Data::String(key)] = &cells[1]
    else {
        panic!("{cells:?}");
    };
    assert_eq!((day.as_f64(), note.as_str(), key.as_str()), (45_688.0, "=1+1", "1234567890123456789"));
}

#[test]
fn what_a_sheet_cannot_hold_fails_the_run() {
    let project = with("in.csv", "n\n1\n32768\n");
    let long = "SELECT repeat('x', n) AS note FROM rows_in";
    convert(&project, "file: in.csv", long, "file: out.xlsx").failure(1, &["out.xlsx", "row 3", "`note`", "32,767"]);
    assert!(!project.path("out.xlsx").exists());
    let named = convert(&project, "file: in.csv", long, "file: out.xlsx, sheet: a/b");
    assert!(named.status == Some(2) && format!("{}{}", named.stdout, named.stderr).contains("a sheet's name"));
}

#[test]
fn nothing_is_guessed_in_a_workbook_of_our_own() {
    let rows = [r#"{"2024":"unit","v":"1.10"}"#, r#"{"2024":null,"v":null}"#, r#"{"2024":"Total","v":"2.5"}"#];
    let project = with("in.jsonl", rows.join("\n"));
    convert(&project, "file: in.jsonl", "SELECT * FROM rows_in", "file: out.xlsx").success();
    assert_eq!(read(&project, "file: out.xlsx"), rows);
}
