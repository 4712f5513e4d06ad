//! Globs, missing files, and rejected rows.

use super::{assert_refused, query, read, with};

#[test]
fn a_glob_reads_files_in_the_order_of_their_names_each_in_its_own_spelling() {
    let project = with("in/b.csv", "FEE;ID\n2,25;3\n");
    project.write("in/a.csv", "id,fee\n2,1.5\n1,7\n");
    project.write("in/.hidden.csv", "not,data\n");
    let expected = [
        r#"{"id":2,"fee":1.50,"origin":"in/a.csv","line":2}"#,
        r#"{"id":1,"fee":7.00,"origin":"in/a.csv","line":3}"#,
        r#"{"id":3,"fee":2.25,"origin":"in/b.csv","line":2}"#,
    ];
    assert_eq!(read(&project, "file: in/*.csv, file_column: origin, line_column: line"), expected);
}

#[test]
fn a_file_of_a_glob_that_lacks_a_column_is_named() {
    let project = with("a.csv", "id,fee\n1,7\n");
    project.write("b.csv", "id\n2\n");
    assert_refused(&project, "file: '*.csv'", &["b.csv", "`fee`"]);
}

#[test]
fn a_missing_file_fails_unless_it_is_optional() {
    let project = with("other.csv", "id\n1\n");
    assert_refused(&project, "file: in_*.csv, columns: { id: int }", &["in_*.csv", "`optional: true`"]);
    let optional = "file: in_*.csv, columns: { id: int }, optional: true";
    assert_eq!(query(&project, optional, "SELECT count(id) AS n FROM rows_in"), [r#"{"n":0}"#]);
}

#[test]
fn a_row_is_rejected_for_any_declared_column_even_one_that_is_not_read() {
    let project = with("in.csv", "id,due\n1,2025-02-30\n2,2025-02-28\n3,2025-02-27,late\n");
    let source = "file: in.csv, columns: { id: int, due: date }, on_error: reject";
    assert_eq!(query(&project, source, "SELECT id FROM rows_in"), [r#"{"id":2}"#]);
    let rejected = query(&project, source, "SELECT * FROM rows_in.fail");
    assert_eq!(rejected.len(), 2);
    assert_eq!(
        rejected[0],
        r#"{"file":"in.csv","line":2,"raw":"1,2025-02-30","error":"`2025-02-30` in column `due` is not a valid date"}"#
    );
    assert_eq!(read(&project, &format!("{source}, max_failed: 2")).len(), 1);
    assert_refused(&project, &format!("{source}, max_failed: 50%"), &["max_failed"]);
}

#[test]
fn a_file_of_a_glob_that_lacks_even_its_header_fails_the_run() {
    let project = with("in/a.csv", "id\n1\n");
    for empty in ["", "\u{feff}", "\r\n"] {
        project.write("in/b.csv", empty);
        assert_refused(&project, "file: in/*.csv, on_error: reject", &["in/b.csv", "lacks even its header"]);
    }
    project.write("in/b.csv", "id\n");
    assert_eq!(read(&project, "file: in/*.csv"), [r#"{"id":1}"#]);
}
