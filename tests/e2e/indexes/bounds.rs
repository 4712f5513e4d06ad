//! The conditions that stand beside an exact comparison of text lose no row, in any collation.

use itertools::iproduct;
use serde_json::json;

use super::{analyze, exported, exporting, on_each_server, write_flow};
use crate::support::{Cases, Database, Databases, Project, Server};

/// Texts are made of a stem and an ending, in which collations differ.
const STEMS: [&str; 12] = ["", "c", "C", "a", "z", "Z", "K0", "K1", "K9", "é1", "20-", "29"];
const ENDINGS: [&str; 14] = ["", " ", "\t", "!", "0", "10", "9", "A", "a", "h", "z", "~", "ß", "😀"];
const RANGES: [(&str, &str); 10] = [
    ("é1!", "é19"),
    ("K0", "K1"),
    ("K1", "K9z"),
    ("K10", "K19"),
    ("a", "c"),
    ("ca", "cz"),
    ("C", "Z"),
    ("20-", "29"),
    ("K1 ", "K1~"),
    ("Z", "é1"),
];

fn columns(server: Server) -> Vec<&'static str> {
    match server {
        Server::Postgres => {
            vec!["text", "char(9)", "char(9) COLLATE \"C\"", "text COLLATE \"cs-x-icu\"", "text COLLATE \"ucs_basic\""]
        }
        Server::Sqlite => vec!["text COLLATE NOCASE", "text COLLATE RTRIM", "char(9)"],
        _ => vec![
            "varchar(9)",
            "varchar(9) COLLATE utf8mb4_bin",
            "varchar(9) COLLATE utf8mb4_unicode_ci",
            "varchar(9) COLLATE utf8mb4_czech_ci",
            "varchar(9) COLLATE utf8mb4_danish_ci",
            "varchar(9) CHARACTER SET latin1",
            "varchar(9) COLLATE latin1_bin",
            "char(9) CHARACTER SET utf8mb3",
            if server == Server::Mysql {
                "varchar(9) COLLATE utf8mb4_0900_bin"
            } else {
                "varchar(9) COLLATE utf8mb4_nopad_bin"
            },
            if server == Server::Mysql {
                "varchar(9) COLLATE utf8mb4_0900_as_cs"
            } else {
                "varchar(9) COLLATE utf8mb4_uca1400_as_cs"
            },
        ],
    }
}

type Test = Box<dyn Fn(&str) -> bool>;

/// Each condition on `k`, with its meaning.
fn conditions() -> Vec<(String, Test)> {
    let mut conditions: Vec<(String, Test)> = Vec::new();
    for &stem in &STEMS[1..] {
        conditions.push((format!("k LIKE '{stem}%'"), Box::new(move |text| text.starts_with(stem))));
    }
    for (low, high) in RANGES {
        conditions
            .push((format!("k BETWEEN '{low}' AND '{high}'"), Box::new(move |text| (low..=high).contains(&text))));
    }
    for end in ["K1", "29", "c!"] {
        conditions.push((format!("k >= '{end}'"), Box::new(move |text| text >= end)));
        conditions.push((format!("k <= '{end}'"), Box::new(move |text| text <= end)));
    }
    let listed = ["c", "C", "c ", "z😀", "é1ß"];
    conditions.push((format!("k IN ('{}')", listed.join("', '")), Box::new(move |text| listed.contains(&text))));
    conditions.push(("k = 'c '".into(), Box::new(|text| text == "c ")));
    conditions
}

fn check(databases: &Databases, column: &str) {
    let project = Project::over(databases);
    let database = project.database("src");
    let lacks_emoji = column.contains("latin1") || column.contains("utf8mb3");
    let texts = iproduct!(STEMS, ENDINGS).map(|(stem, ending)| format!("{stem}{ending}"));
    let texts: Vec<_> = texts.filter(|text| !(lacks_emoji && text.contains('😀'))).collect();
    let rows: Vec<_> = texts.iter().enumerate().map(|(number, text)| format!("('{text}', {number})")).collect();
    // The index has both columns, so that the server prefers it to the table.
    database.execute(&format!(
        "CREATE TABLE big (k {column}, v int, w int); INSERT INTO big (k, v) VALUES {}; CREATE INDEX by_k ON big (k, v)",
        rows.join(", ")
    ));
    analyze(database, "big");
    let conditions = conditions();
    let queries: Vec<_> = conditions.iter().map(|(sql, _)| format!("SELECT v FROM src.big WHERE {sql}")).collect();
    write_flow(&project, &exporting(&queries));
    project.output(&["run", "flow.yaml"]);
    for (number, (sql, holds)) in conditions.iter().enumerate() {
        let is_kept = |text: &String| holds(if column.starts_with("char") { text.trim_end_matches(' ') } else { text });
        let expected: Vec<_> = texts.iter().filter(|text| is_kept(text)).collect();
        let found: Vec<_> = exported(&project, number).into_iter().map(|row| &texts[row as usize]).collect();
        assert_eq!(found, expected, "{sql}");
    }
}

on_each_server!(no_row_is_lost);
fn no_row_is_lost(server: Server) {
    let (databases, mut cases) = (Databases::one(Database::new(server)), Cases::default());
    for column in columns(server) {
        cases.check(column, || check(&databases, column));
    }
}

#[test]
fn no_row_is_lost_in_a_database_that_sorts_by_code_point() {
    for locale in ["C", "C.UTF-8"] {
        let options = format!("TEMPLATE template0 ENCODING 'UTF8' LOCALE_PROVIDER libc LOCALE '{locale}'");
        check(&Databases::one(Database::on(Server::Postgres, &options)), "text");
    }
}

/// MariaDB warns of such a conversion in a query, and fails a statement that writes.
#[test]
fn a_key_that_the_character_set_lacks_matches_no_row() {
    let (databases, mut cases) = (Databases::one(Database::new(Server::Mariadb)), Cases::default());
    for (charset, shared) in [("latin1", "é€"), ("utf8mb3", "é€"), ("cp1251", "ж€"), ("ascii", "e"), ("utf16", "é")]
    {
        cases.check(charset, || {
            let project = Project::over(&databases);
            let database = project.database("src");
            database.execute(&format!(
                "CREATE TABLE big (k varchar(9) CHARACTER SET {charset}, v int, KEY (k)); CREATE TABLE few (k text);
                 INSERT INTO big VALUES ('{shared}', 1), ('?', 2), ('??', 3), ('e?', 4);
                 INSERT INTO few VALUES ('{shared}'), ('😀'), ('\u{212a}'), ('日本')"
            ));
            let query = "SELECT b.v FROM src.few f JOIN src.big b USING (k)
                UNION ALL SELECT v FROM src.big WHERE k IN (SELECT k FROM src.few)
                UNION ALL SELECT v FROM src.big WHERE k IN ('😀', '日本') OR k LIKE '日1%'";
            let load = json!({ "target": { "from": "q0", "table": "src.found", "create": true } });
            write_flow(&project, &json!({ "q0": { "query": query }, "load": load }));
            project.output(&["run", "flow.yaml"]);
            assert_eq!(database.lines("SELECT v FROM found"), ["1", "1"]);
            write_flow(&project, &exporting([&query.to_owned()]));
            project.output(&["run", "flow.yaml"]);
            assert_eq!(exported(&project, 0), [1, 1]);
        });
    }
}
