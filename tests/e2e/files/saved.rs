//! A table as people really save it gives the clean table's rows, or a message with the key that settles it.

use super::{assert_refused, read, with};
use crate::support::Cases;

const DECLARED: &str = r#"columns: { id: int, town: text, fee: "decimal(6,2)", due: date }"#;

const ROWS: [&str; 2] = [
    r#"{"id":1,"town":"Århus","fee":1480.50,"due":"2025-01-31"}"#,
    r#"{"id":2,"town":null,"fee":-0.75,"due":"2025-02-03"}"#,
];

const CLEAN: &str = "id,town,fee,due\n1,Århus,1480.50,2025-01-31\n2,,-0.75,2025-02-03\n";

#[test]
fn needs_no_setting() {
    let variants = [
        ("clean", CLEAN.to_owned()),
        ("byte order mark", format!("\u{feff}{CLEAN}")),
        ("windows", CLEAN.replace('\n', "\r\n")),
        ("old mac", CLEAN.replace('\n', "\r")),
        ("no last line end", CLEAN.trim_end().to_owned()),
        ("empty rows", CLEAN.replace('\n', "\n\n,,,\n")),
        ("title", format!("Harbour dues\n\n{CLEAN}")),
        ("export notes", format!("Exported:,2025-02-04\n# by the harbour office\n{CLEAN}")),
        ("tabs", CLEAN.replace(',', "\t")),
        ("bars", CLEAN.replace(',', "|")),
        ("announced delimiter", format!("sep=;\n{}", CLEAN.replace(',', ";"))),
        ("spaces after commas", CLEAN.replace(',', ", ")),
        ("comma after each row", CLEAN.replace('\n', ",\n")),
        ("continental", "id;town;fee;due\n1;Århus;1.480,50;31.01.2025\n2;;-0,75;03.02.2025\n".into()),
        ("american", "id,town,fee,due\n1,Århus,\"1,480.50\",1/31/2025\n2,,(0.75),2/3/2025\n".into()),
        ("month names", "id,town,fee,due\n1,Århus,1480.50,31 Jan 2025\n2,,0.75-,03-FEB-2025\n".into()),
    ];
    let mut cases = Cases::default();
    for (name, text) in variants {
        cases.check(name, || {
            let project = with("in.csv", text);
            assert_eq!(read(&project, "file: in.csv"), ROWS);
            assert_eq!(read(&project, &format!("file: in.csv, {DECLARED}")), ROWS);
        });
    }
}

#[test]
fn declared_columns_are_found_by_any_spelling_or_by_position() {
    for header in ["ID, Town ,FEE,Due\n", ",,Money,\nid,town,fee,due\n", ""] {
        let project = with("in.csv", CLEAN.replace("id,town,fee,due\n", header));
        assert_eq!(read(&project, &format!("file: in.csv, {DECLARED}")), ROWS, "{header}");
    }
    let project = with("in.csv", "Order ID\n7\n");
    assert_eq!(read(&project, "file: in.csv, columns: { order_id: int }"), [r#"{"order_id":7}"#]);
    assert_refused(&project, "file: in.csv, columns: { invoice: int }, header: true", &["`invoice`", "`Order ID`"]);
}

#[test]
fn the_message_names_the_key_that_settles_it() {
    let latin_1 = |text: &str| text.chars().map(|letter| letter as u8).collect::<Vec<_>>();
    let variants: [(Vec<u8>, &str, &str); 5] = [
        (latin_1(CLEAN), "line 2", "encoding: windows-1252"),
        (CLEAN.replace(",,", ",NULL,").replace("-0.75", "n/a").into(), "line 3", "nulls: [NULL, n/a]"),
        (format!("{CLEAN}Total,,1479.75,\n").into(), "line 4", "footer: 1"),
        (
            CLEAN.replace("2025-01-31", "31/01/25").replace("2025-02-03", "03/02/25").into(),
            "line 2",
            "date_format: DD/MM/YY",
        ),
        (CLEAN.replace("2025-02-03", "03/02/2025").into(), "line 3", "date_format: DD/MM/YYYY"),
    ];
    for (content, line, setting) in variants {
        let project = with("in.csv", content);
        let (key, _) = setting.split_once(':').unwrap();
        assert_refused(&project, &format!("file: in.csv, {DECLARED}"), &["in.csv", line, &format!("`{key}")]);
        let second = if key == "nulls" { ROWS[1].replace("-0.75", "null") } else { ROWS[1].into() };
        assert_eq!(read(&project, &format!("file: in.csv, {DECLARED}, {setting}")), [ROWS[0], &second], "{setting}");
    }
}

#[test]
fn a_mark_before_three_digits_is_not_guessed() {
    let project = with("in.csv", "id;tons\n1;1.250\n");
    assert_refused(&project, "file: in.csv", &["line 2", "1.250", "`decimal`"]);
    assert_eq!(read(&project, "file: in.csv, decimal: ','"), [r#"{"id":1,"tons":1250}"#]);
    assert_eq!(read(&project, "file: in.csv, decimal: '.'"), [r#"{"id":1,"tons":1.250}"#]);
}

#[test]
fn a_byte_order_mark_tells_the_encoding() {
    let utf_16: Vec<_> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(&with("in.csv", utf_16), "file: in.csv"), ROWS);
}

#[test]
fn a_row_of_totals_is_loaded_only_on_request() {
    let project = with("in.csv", "firm,tons\nShell,4\nTotal,5\n");
    assert_refused(&project, "file: in.csv", &["line 3", "footer: 0"]);
    assert_eq!(read(&project, "file: in.csv, footer: 0").len(), 2);
}

#[test]
fn a_footer_may_begin_in_an_earlier_block() {
    let numbers: String = (1..=8190).map(|number| format!("{number},x\n")).collect();
    let project = with("in.csv", format!("id,mark\n{numbers}end of list\n8190 rows\nchecked\n"));
    let rows = read(&project, "file: in.csv, footer: 3");
    assert_eq!((rows.len(), rows.last().unwrap().as_str()), (8190, r#"{"id":8190,"mark":"x"}"#));
}

#[test]
fn damage_is_reported_at_its_line() {
    for (text, words) in [
        ("id,town\n1,Hull\n2,\"Brest\n3,Cadiz\n", ["line 3", "never closed"]),
        ("id,town\n1,Hull\n2,Brest\n3", ["line 4", "cut off"]),
        ("id,town\n1,\"two\nlines\"\n2,Copenhagen Nordhavn\n", ["line 4", "too long for varchar(9)"]),
        ("id,town\n3000000000,Hull\n", ["line 2", "not a valid int"]),
        ("id,town\n1.5,Hull\n", ["line 2", "not a valid int"]),
    ] {
        assert_refused(&with("in.csv", text), "file: in.csv, columns: { id: int, town: varchar(9) }", &words);
    }
}
