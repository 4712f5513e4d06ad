use super::{assert_refused, convert, read, with};

const SOURCE: &str = "file: in.txt, widths: { code: 3, name: 6, _gap: 2, price: 7 }";
const LINES: &str = "007\"Ox\"  xx  12.50\n008 Müll xx       \n";
const ROWS: [&str; 2] =
    [r#"{"code":"007","name":"\"Ox\"","price":12.50}"#, r#"{"code":"008","name":" Müll","price":null}"#];

#[test]
fn widths_count_characters() {
    for text in [LINES.to_owned(), LINES.replace('\n', "\r\n") + "\x1a", LINES.replace("xx       ", "xx")] {
        assert_eq!(read(&with("in.txt", &text), SOURCE), ROWS, "{text:?}");
    }
}

#[test]
fn a_line_of_another_length_is_a_bad_row() {
    for (line, words) in [
        ("009Cart  xx  12.507\n", ["19 characters", "`_rest`"]),
        ("009Cart  xx  12\n", ["15 characters", "cut off"]),
        ("009Ca", ["5 characters", "cut off"]),
        ("009Müll xx  12.50\n", ["17 characters", "count bytes"]),
    ] {
        let project = with("in.txt", format!("{LINES}{line}"));
        assert_refused(&project, &format!("{SOURCE}, footer: 0"), &["line 3", words[0], words[1]]);
    }
    assert_eq!(read(&with("in.txt", format!("{LINES}009Ca")), &format!("{SOURCE}, ragged: true")).len(), 3);
}

#[test]
fn a_header_is_skipped_on_request_and_never_loaded_by_mistake() {
    let project = with("in.txt", format!("No Name    Price  \n-- ----- - -------\n{LINES}"));
    assert_refused(&project, SOURCE, &["line 1", "`header`"]);
    assert_refused(&project, &format!("{SOURCE}, header: true"), &["line 2", "`skip: 1`"]);
    assert_eq!(read(&project, &format!("{SOURCE}, header: true, skip: 1")), ROWS);
}

#[test]
fn a_target_pads_text_on_the_right_and_numbers_on_the_left() {
    let project = with("in.txt", LINES);
    let write =
        |widths: &str| convert(&project, SOURCE, "SELECT * FROM rows_in", &format!("file: out.txt, widths: {widths}"));
    write("{ price: 6, _gap: 1, code: 4, name: 5 }").success();
    assert_eq!(project.read("out.txt").unwrap(), " 12.50 007 \"Ox\" \n       008  Müll\n");
    write("{ code: 4, name: 4, price: 6 }").failure(1, &["row 2", "`name`", "5 characters", "width is 4"]);
    let unplaced = write("{ code: 4, name: 5 }");
    assert!(unplaced.status == Some(2) && (unplaced.stdout + &unplaced.stderr).contains("`widths` gives it no place"));
}
