//! Folders named `key=value`.

use serde_json::Value as Json;

use super::{assert_refused, convert, query, read, with};
use crate::support::Project;

const SALES: &str = "file: 'shop=7/sales/**/*.csv'";

fn sales() -> Project {
    let project = with("shop=7/sales/yr=2024/town=St%20Ives/a.csv", "n\n1\n2\n");
    project.write("shop=7/sales/yr=2025/town=Hull/a.csv", "n\n3\n");
    project.write("shop=7/sales/yr=2025/town=__HIVE_DEFAULT_PARTITION__/a.csv", "n\n4\n");
    project
}

#[test]
fn folders_below_the_fixed_part_of_a_glob_are_columns() {
    let expected = [
        r#"{"n":1,"yr":2024,"town":"St Ives"}"#,
        r#"{"n":2,"yr":2024,"town":"St Ives"}"#,
        r#"{"n":3,"yr":2025,"town":"Hull"}"#,
        r#"{"n":4,"yr":2025,"town":null}"#,
    ];
    assert_eq!(read(&sales(), SALES), expected);
    assert_eq!(read(&sales(), "file: 'shop=7/sales/yr=2025/town=H*/a.csv'"), [r#"{"n":3,"town":"Hull"}"#]);
}

#[test]
fn conditions_on_folders_skip_files() {
    let project = sales();
    project.write("shop=7/sales/yr=1999/town=Hull/a.csv", "other\n1\n");
    let source = format!("{SALES}, columns: {{ n: int }}");
    for (condition, rows) in [("yr + 1 = 2026", 2), ("town LIKE 'St%' AND n > 1", 2), ("town IS NULL", 1)] {
        let summary = convert(&project, &source, &format!("SELECT n FROM rows_in WHERE {condition}"), "file: out.csv");
        let summary: Json = serde_json::from_str(&summary.success()).unwrap();
        assert_eq!(summary["flows"][0]["rows_read"], rows, "{condition}");
    }
    assert_refused(&project, &source, &["yr=1999", "`n`"]);
}

#[test]
fn a_folder_keeps_its_zeros_unless_its_type_is_declared() {
    let project = with("in/day=20250131/month=01/a.csv", "7\n");
    let source = "file: 'in/*/*/a.csv', header: false";
    assert_eq!(read(&project, source), [r#"{"column_1":7,"day":20250131,"month":"01"}"#]);
    let declared = format!("{source}, columns: {{ day: date, month: int, n: int }}");
    assert_eq!(read(&project, &declared), [r#"{"n":7,"day":"2025-01-31","month":1}"#]);
    assert_refused(&project, &format!("{source}, columns: {{ month: date }}"), &["month=01", "not a valid date"]);
}

#[test]
fn a_column_of_the_files_wins_over_their_folders() {
    let project = with("in/yr=2024/a.csv", "yr,n\n2023,1\n");
    let source = "file: 'in/*/a.csv', columns: { yr: text }";
    assert_eq!(query(&project, source, "SELECT * FROM rows_in WHERE yr = '2023'"), [r#"{"yr":"2023","n":1}"#]);
}

#[test]
fn a_file_outside_the_folders_is_named() {
    let project = sales();
    project.write("shop=7/sales/stray.csv", "n\n5\n");
    assert_refused(&project, SALES, &["stray.csv", "`yr=...`"]);
}
