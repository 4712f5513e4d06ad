//! Quotes, escapes, delimiters and encodings of a source.

use super::{assert_refused, read, with};

const STRAY_QUOTES: &str = "id\titem\tyear\n1\t\"Big pond\t1999\n2\tplain\t2000\n3\tpipe 12\"\t2001\n";

#[test]
fn stray_quotes_swallow_no_rows() {
    for (name, text) in [("in.tsv", STRAY_QUOTES.to_owned()), ("in.csv", STRAY_QUOTES.replace('\t', ","))] {
        let project = with(name, text);
        assert_refused(&project, &format!("file: {name}"), &["line 2", "`quote`"]);
        let rows = read(&project, &format!("file: {name}, quote: none"));
        assert_eq!((rows.len(), rows[0].as_str()), (3, r#"{"id":1,"item":"\"Big pond","year":1999}"#));
        assert_eq!(read(&project, &format!("file: {name}, quote: '\"'")).len(), 1);
    }
}

#[test]
fn a_delimiter_may_be_long_and_a_quote_any_mark() {
    let project = with("in.txt", "id~|~item\n1~|~'a~|~''b'''\n2~|~c|d\"\n");
    let expected = [r#"{"id":1,"item":"a~|~'b'"}"#, r#"{"id":2,"item":"c|d\""}"#];
    assert_eq!(read(&project, "file: in.txt, delimiter: '~|~', quote: \"'\""), expected);
}

#[test]
fn an_escape_reads_what_databases_dump() {
    let project = with("in.tsv", "1\ta\\tb\\\\N\n2\t\\N\n3\t\n4\t\"c\\\nd\\n\n");
    let expected =
        [r#"{"id":1,"v":"a\tb\\N"}"#, r#"{"id":2,"v":null}"#, r#"{"id":3,"v":""}"#, r#"{"id":4,"v":"\"c\nd\n"}"#];
    assert_eq!(read(&project, r"file: in.tsv, escape: '\', header: false, columns: { id: int, v: text }"), expected);

    let project = with("in.csv", "v\n\"a \\\"b\\\", c\"\n\"d\\\\\"\n");
    assert_eq!(read(&project, r"file: in.csv, escape: '\'"), [r#"{"v":"a \"b\", c"}"#, r#"{"v":"d\\"}"#]);
    assert_refused(&project, "file: in.csv", &["line 2", "`escape`"]);
    assert_refused(&with("in.csv", "path\nC:\\Users\n"), r"file: in.csv, escape: '\'", &["line 2", r"`\U`"]);
}

#[test]
fn bytes_that_the_encoding_lacks_make_a_bad_row() {
    let project = with("in.csv", b"id,name\n1,\x93\x8c\x8b\x9e\n2,\x93\x8c\x8b\n3,x\n");
    assert_refused(&project, "file: in.csv, encoding: shift_jis", &["line 3", "not valid in its encoding"]);
    let kept = read(&project, "file: in.csv, encoding: shift_jis, on_error: reject");
    assert_eq!(kept, [r#"{"id":1,"name":"東京"}"#, r#"{"id":3,"name":"x"}"#]);
}

#[test]
fn utf_16_is_read_in_the_order_that_its_mark_says() {
    let big_endian = |text: &str| text.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>();
    let project = with("in.csv", big_endian("\u{feff}id,name\n1,Ada\n"));
    assert_eq!(read(&project, "file: in.csv, encoding: utf-16"), [r#"{"id":1,"name":"Ada"}"#]);
    project.write("in.csv", big_endian("id,name\n1,Ada\n"));
    assert_refused(&project, "file: in.csv, encoding: utf-16", &["line 1", "utf-16be"]);
}

#[test]
fn times_are_read_as_sap_writes_them() {
    let project = with("in.csv", "id,at,until\n1,134501,2025-01-31 24:00:00\n2,24:00:00,\n");
    let expected =
        [r#"{"id":1,"at":"13:45:01","until":"2025-02-01 00:00:00"}"#, r#"{"id":2,"at":"24:00:00","until":null}"#];
    for format in ["", ", date_format: HH24MISS"] {
        assert_eq!(read(&project, &format!("file: in.csv, columns: {{ at: time }}{format}")), expected);
    }
}
