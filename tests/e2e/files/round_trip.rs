//! Seeded awkward rows come back from every format, under random keys, as they went in. `SEED=N` picks other rows, and
//! `TIMES=N` tries N times as many.

use fastrand::Rng;
use itertools::Itertools;
use serde_json::Value as Json;

use super::{convert, read, with};
use crate::support::Cases;

/// Each type with its awkward values, as JSON.
const VALUES: [(&str, &str); 15] = [
    ("smallint", "0|-32768|32767"),
    ("bigint", "7|-9223372036854775808|9007199254740993|999999999999999|1000000000000000"),
    ("decimal(9,2)", "0.10|-1234567.89|1.25|100"),
    ("decimal(38,10)", "0.0000000001|1.234|-1234567890123456789012345678.0123456789"),
    ("numeric", "1.5|-0.001|123456789012345678901234567890123456789012.5"),
    ("real", r#"0.1|-3.4028235e38|1e-45|"NaN""#),
    ("double", r#"0.30000000000000004|1e300|5e-324|-2.5|1e19|"NaN"|"-Infinity""#),
    ("boolean", "true|false"),
    ("date", r#""0001-01-01"|"1899-12-31"|"1900-02-28"|"1900-03-01"|"2024-02-29"|"9999-12-31""#),
    ("time", r#""00:00:00"|"23:59:59.999999"|"08:30:00.5""#),
    (
        "timestamp",
        r#""1900-01-01 00:00:00"|"2025-01-31 00:00:00"|"2025-01-31 12:30:00.000001"|"9999-12-31 23:59:59.999999""#,
    ),
    ("timestamptz", r#""2025-03-30 01:30:00.25+02:00"|"1965-03-18 08:34:51+00:00""#),
    ("binary", r#""\\x"|"\\x00ff""#),
    ("uuid", r#""0b7e3f52-6c1d-4a58-9e21-5d3c7a90f4b6""#),
    ("json", r#"{"a":[1,null]}|[]|"word"|1.50|true"#),
];

/// Texts are made of these, which `¦` separates.
const TEXT_PIECES: &str = "¦ ¦=1+1¦007¦1.10¦Total¦true¦NULL¦n/a¦2025-01-31¦\r¦\n¦\t¦\u{1}¦_x000D_¦<&>¦\"¦'¦🚢¦\u{a0}¦\u{ffff}\
                           ¦,¦;¦|¦~¦\\¦\\N¦# ¦---¦sep=;¦c0¦c1¦\u{feff}¦é¦Note:¦word";

/// A key with its value, and the words with which a target may refuse a value because of it.
type Key = (&'static str, &'static str);

const NO_KEY: Key = ("", "");
const PRESUMED_QUOTE: Key = ("", "several rows with stray quotes");

const DELIMITERS: &[Key] =
    &[NO_KEY, ("delimiter: ';'", ""), ("delimiter: tab", ""), ("delimiter: '|'", ""), ("delimiter: '~|~'", "")];
const QUOTES: &[Key] = &[
    PRESUMED_QUOTE,
    PRESUMED_QUOTE,
    ("quote: '\"'", ""),
    ("quote: \"'\"", ""),
    ("quote: none", "`quote` or `escape`"),
];
const ESCAPES: &[Key] = &[NO_KEY, NO_KEY, ("escape: '\\'", "")];
const HEADERS: &[Key] = &[NO_KEY, ("header: true", ""), ("header: false", "")];
const DECIMALS: &[Key] = &[NO_KEY, ("decimal: ','", "")];
const LINE_ENDS: &[Key] = &[NO_KEY, ("line_end: crlf", "")];
const NULLS: &[Key] = &[
    ("", "skipped as an empty row"),
    ("", "skipped as an empty row"),
    ("nulls: n/a", "also the text for NULL"),
    ("nulls: NULL", "also the text for NULL"),
];
const ENCODINGS: &[Key] = &[
    ("", "like a byte order mark"),
    ("encoding: utf-8-bom", ""),
    ("encoding: utf-16", ""),
    ("encoding: utf-16be", "like a byte order mark"),
    ("encoding: windows-1252", "a character that `encoding"),
];
const DATE_FORMATS: &[Key] = &[
    NO_KEY,
    ("date_format: DD.MM.YYYY", ""),
    ("date_format: YYYYMMDD", ""),
    ("date_format: 'MM/DD/YYYY HH12:MI:SS AM'", ""),
    ("date_format: DD-MON-YY", "by `date_format`"),
];

/// A file's keys, and the refusals that they allow.
struct Layout {
    keys: Vec<String>,
    refusals: Vec<&'static str>,
}

impl Layout {
    fn new(rng: &mut Rng, files: &[&str], choices: &[&[Key]]) -> Self {
        let file = format!("file: {}", rng.choice(files).unwrap());
        let (keys, refusals): (Vec<_>, Vec<_>) = choices.iter().map(|keys| *rng.choice(*keys).unwrap()).unzip();
        Self {
            keys: keys.into_iter().filter(|key| !key.is_empty()).map(String::from).chain([file]).collect(),
            refusals: refusals.into_iter().filter(|words| !words.is_empty()).collect(),
        }
    }

    fn of_each_format(rng: &mut Rng, width: usize) -> [Self; 6] {
        let of_text = [HEADERS, DECIMALS, LINE_ENDS, NULLS, ENCODINGS, DATE_FORMATS];
        let delimited = [&of_text[..], &[DELIMITERS, QUOTES, ESCAPES]].concat();
        let mut fixed = Layout::new(rng, &["a.txt"], &of_text);
        let mut widths = (0..width).map(|at| format!("c{at}: {}, _{at}: 1", rng.usize(48..52)));
        fixed.keys.push(format!("format: fixed, widths: {{ {} }}", widths.join(", ")));
        fixed.refusals.extend(["has a line break", "cannot be told from its padding"]);
        let headers = &[NO_KEY, ("header: false", "the sheet would be empty")];
        [
            Layout::new(rng, &["a.csv", "a.tsv", "a.csv.gz"], &delimited),
            Layout::new(rng, &["a.csv", "a.tsv"], &[&NULLS[..1], &[PRESUMED_QUOTE]]),
            fixed,
            Layout::new(rng, &["a.jsonl", "a.jsonl.gz"], &[LINE_ENDS, ENCODINGS]),
            Layout::new(rng, &["a.parquet"], &[]),
            Layout::new(rng, &["a.xlsx"], &[headers, &[NO_KEY, ("sheet: Q1 & Q2", "")]]),
        ]
    }
}

/// `None` is a column of text.
fn value(rng: &mut Rng, column: Option<usize>) -> String {
    let pick = |rng: &mut Rng, all: &'static str, separator| rng.choice(all.split(separator).collect_vec()).unwrap();
    match column {
        _ if rng.u8(..4) == 0 => "null".into(),
        Some(kind) => pick(rng, VALUES[kind].1, '|').into(),
        None => Json::from((0..rng.u8(1..4)).map(|_| pick(rng, TEXT_PIECES, '¦')).join("")).to_string(),
    }
}

#[test]
fn every_format_gives_back_awkward_rows() {
    let setting = |name, usual| std::env::var(name).map_or(usual, |text| text.parse::<u64>().unwrap());
    let (first, rounds) = (setting("SEED", 0), 16 * setting("TIMES", 1));
    let (mut cases, mut written) = (Cases::default(), [0; 6]);
    for seed in first..first + rounds {
        let mut rng = Rng::with_seed(seed);
        let width = rng.choice([1, 2, 3, 12]).unwrap();
        let columns = (0..width).map(|_| rng.bool().then(|| rng.usize(..VALUES.len()))).collect_vec();
        let type_of = |kind: &Option<usize>| kind.map_or("text", |kind| VALUES[kind].0);
        let mut types = columns.iter().enumerate().map(|(at, kind)| format!("c{at}: '{}'", type_of(kind)));
        let declared = format!("columns: {{ {} }}", types.join(", "));
        let rows = (0..rng.usize(1..7)).map(|_| {
            let mut cells =
                columns.iter().enumerate().map(|(at, kind)| format!("\"c{at}\":{}", value(&mut rng, *kind)));
            format!("{{{}}}\n", cells.join(","))
        });
        let rows = rows.collect_vec();
        let has_empty_row = width > 1 && rows.iter().any(|row| row.matches(":null").count() == width);
        let project = with("in.jsonl", rows.concat());
        let source = format!("file: in.jsonl, {declared}");
        let expected = read(&project, &source);
        for (layout, written) in Layout::of_each_format(&mut rng, width).into_iter().zip(&mut written) {
            let keys = layout.keys.join(", ");
            let outcome = convert(&project, &source, "SELECT * FROM rows_in", &keys);
            if outcome.status == Some(1) && layout.refusals.iter().any(|words| outcome.stderr.contains(words)) {
                continue;
            }
            *written += 1;
            // Spreadsheets write empty fields for a blank row, so only a key says that they are data.
            let is_delimited = keys.contains(".csv") || keys.contains(".tsv");
            let keys = if has_empty_row && is_delimited { format!("{keys}, empty_rows: keep") } else { keys };
            cases.check(&format!("SEED={seed}, {keys}, {declared}, {expected:?}"), || {
                outcome.success();
                assert_eq!(read(&project, &format!("{keys}, {declared}")), expected);
            });
        }
    }
    assert!(written.iter().all(|count| count * 4 >= rounds), "too many files were refused: {written:?}");
}
