use super::{WAYS, Way, answer, project_on};
use crate::support::{Database, Project, Server};

/// Each with words whose order by its bytes is not that of their code points, where it has such.
const ENCODINGS: [(&str, [&str; 3]); 5] = [
    ("LATIN1", ["Zoë", "été", "ñu"]),
    ("WIN1252", ["Zoë", "été", "€uro"]),
    ("KOI8R", ["Ёж", "вол", "юг"]),
    ("EUC_JP", ["Zoo", "一つ", "亜鉛"]),
    ("SQL_ASCII", ["Zoë", "été", "€uro"]),
];

fn with_words(database: Database, words: [&str; 3]) -> Project {
    let project = project_on(database);
    let [a, b, c] = words;
    project.create("src.words", "id int primary key, word text", &format!("1 | {b} \n 2 | {c} \n 3 | {a} \n 4 | NULL"));
    project
}

fn encoded(encoding: &str) -> Database {
    Database::on(Server::Postgres, &format!("TEMPLATE template0 ENCODING '{encoding}' LOCALE_PROVIDER libc LOCALE 'C'"))
}

#[test]
fn text_means_the_same_in_every_encoding() {
    for (encoding, words) in ENCODINGS {
        let (project, reference) = (with_words(encoded(encoding), words), with_words(Database::reference(), words));
        let (middle, letter) = (words[1], words[1].chars().next().unwrap());
        let each = |items: &str| format!("SELECT {items} FROM src.words ORDER BY id");
        // An operation that is refused takes its neighbours into the engine, so each has a query of its own.
        let queries = [
            "SELECT word FROM src.words ORDER BY word LIMIT 2".to_owned(),
            "SELECT min(word) AS a, max(word) AS b, count(DISTINCT word) AS c FROM src.words".to_owned(),
            "SELECT string_agg(word, '-' ORDER BY word DESC) AS a FROM src.words".to_owned(),
            "SELECT string_agg(DISTINCT word, '-' ORDER BY word) AS a FROM src.words".to_owned(),
            each("rank() OVER (ORDER BY word) AS a, max(word) OVER () AS b"),
            each(&format!(
                "word < '{middle}' AS a, greatest(word, '{middle}') AS b, length(word) AS c, md5(word) AS d"
            )),
            each("upper(word) AS a, word ~ '^...$' AS b"),
            each("ascii(word) AS a"),
            each("substr(word, 2, 1) AS a, lpad(word, 5, '.') AS b"),
            each("word LIKE '___' AS a"),
            each(&format!("trim(word, '{letter}') AS a")),
            each("CAST(word AS varchar(2)) AS a"),
        ];
        for query in queries {
            let steps = format!("q: {{ query: {query:?} }}, out: {{ target: {{ from: q, file: out.csv }} }}");
            let [found, wanted] = [&project, &reference].map(|project| {
                Way::Pushed.run(project, &steps).unwrap_or_else(|error| panic!("{encoding}: {query}: {error}"));
                project.read("out.csv")
            });
            assert_eq!(found, wanted, "{encoding}: {query}");
        }
    }
}

#[test]
fn keys_are_numbered_by_code_point_in_every_encoding() {
    for (encoding, words) in [ENCODINGS[1], ENCODINGS[4]] {
        let project = with_words(encoded(encoding), words);
        let steps = "q: { query: 'SELECT word FROM src.words WHERE id < 4' }, \
            load: { target: { from: q, table: dwh.dim, mode: sync, keys: [word], generated_key: sk } }";
        project.create("dwh.dim", "sk int primary key, word text", "");
        for way in WAYS {
            project.set_rows("dwh.dim", "");
            way.run(&project, steps).unwrap();
            assert_eq!(project.database("dwh").lines("SELECT word FROM dim ORDER BY sk"), words, "{encoding} {way:?}");
        }
    }
}

#[test]
fn a_saved_catalog_knows_the_encoding() {
    let project = with_words(encoded("WIN1252"), ENCODINGS[1].1);
    assert_eq!(answer(&project, "SELECT max(word) AS a FROM src.words"), "€uro");
    project.output(&["catalog"]);
    project.write("out.csv", "");
    project.output(&["run", "flow.yaml", "--offline"]);
    assert_eq!(project.read("out.csv").unwrap(), "a\n€uro\n");
}

#[test]
fn lengths_and_names_count_characters_where_the_database_counts_bytes() {
    let project = project_on(encoded("SQL_ASCII"));
    project.write("in.csv", "word\nété\n");
    let steps = "rows: { source: { file: in.csv, columns: { word: varchar(3) } } }, \
        load: { target: { from: rows, table: dwh.wörter, create: true, mode: sync, keys: [word] } }";
    for way in [Way::Pushed, Way::Pushed, Way::Engine] {
        way.run(&project, steps).unwrap();
        assert_eq!(project.database("dwh").lines("SELECT word FROM wörter"), ["été"]);
    }
}

#[test]
fn a_character_that_the_encoding_lacks_matches_nothing_and_is_not_stored() {
    let project = with_words(encoded("LATIN1"), ENCODINGS[0].1);
    assert_eq!(answer(&project, "SELECT id FROM src.words WHERE word IN ('été', '犬')"), "1");
    project.write("in.csv", "id,word\n5,犬\n");
    let steps = "rows: { source: { file: in.csv } }, load: { target: { from: rows, table: dwh.words } }";
    let error = Way::Pushed.run(&project, steps).unwrap_err();
    assert!(error.contains("LATIN1") && !error.contains("--pushdown"), "{error}");
    assert_eq!(project.rows("src.words").len(), 4);
}

#[test]
fn a_server_without_the_unicode_collation_leaves_case_to_the_engine() {
    let project = with_words(Database::new(Server::Postgres), ENCODINGS[0].1);
    project.database("src").execute("DROP COLLATION \"C.utf8\"");
    assert_eq!(answer(&project, "SELECT upper(word) AS a FROM src.words WHERE word ILIKE 'É%'"), "ÉTÉ");
}
