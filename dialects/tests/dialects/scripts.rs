//! In a script, users' text stays text, and a guard that fails changes nothing, whatever the client's options.

use downdraft_dialects::sql::{
    ColumnDef, Expr, Insert, Item, NewTable, ReadLocks, Select, Source, Statement, TableName,
};
use downdraft_dialects::{Dialect, DialectKind, Type, Value};

use crate::client::{Database, on_every_database};

/// Quotes, escapes, the marks of comments and the ends of statements, and each client's own commands.
const PIECES: &[&str] = &[
    "'",
    "\"",
    "`",
    "[",
    "]",
    "\\",
    "\\\\",
    "--",
    "-- ",
    "#",
    "/*",
    "*/",
    "/*!",
    ";",
    "//",
    "$$",
    "$1",
    "$(x)",
    "&x",
    "<%",
    "?",
    ":x",
    ":'x'",
    "%",
    "_",
    " ",
    "\n",
    "\r",
    "\r\n",
    "\t",
    "\0",
    "\x1a",
    "\x7f",
    "\u{85}",
    "\u{a0}",
    "\u{2028}",
    "\u{feff}",
    "é",
    "€",
    "😀",
    "a",
    "0",
    "NULL",
    "\\q\n",
    "\n\\q\n",
    "\\g",
    "\\c",
    "\n\\.\n",
    "\n.quit\n",
    "\nquit\n",
    "\nGO\n",
    "\n/\n",
    "\nDELIMITER a\n",
    "\n\n",
];

fn awkward_text(random: &mut fastrand::Rng) -> String {
    (0..random.usize(..7)).map(|_| *random.choice(PIECES).unwrap()).collect()
}

/// Options under which a client would go on after an error, or read its input in another way.
fn client_options(kind: DialectKind) -> &'static [&'static [&'static str]] {
    match kind {
        DialectKind::Postgres => {
            &[&[], &["-v", "ON_ERROR_STOP=0", "-v", "ON_ERROR_ROLLBACK=on", "-v", "AUTOCOMMIT=off", "-v", "x=1"]]
        }
        DialectKind::Mysql | DialectKind::Mariadb => &[
            &[],
            &["--skip-force", "--comments"],
            &["--named-commands", "--default-character-set=latin1"],
            &["--binary-mode", "--init-command=SET sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES', autocommit = 0"],
        ],
        _ => &[&[]],
    }
}

/// Loads one table. Each statement follows a comment.
fn script(dialect: &Dialect, table: &TableName, body: impl IntoIterator<Item = (String, Statement)>) -> String {
    let begin = dialect
        .begin_write(std::slice::from_ref(table), &[], ReadLocks::Allowed)
        .into_iter()
        .map(|(_, statement)| statement);
    let plain = |statement| (String::new(), statement);
    let statements = dialect
        .session()
        .into_iter()
        .chain(begin)
        .map(plain)
        .chain(body)
        .chain(dialect.commit().into_iter().map(plain));
    let written = |(comment, statement): (String, Statement)| {
        format!("{}\n{}\n", dialect.comment(&comment), dialect.scripted(&statement.to_string()))
    };
    format!("{}{}{}", dialect.script().prelude, statements.map(written).collect::<String>(), dialect.script().epilogue)
}

fn create(database: &Database, table: &TableName, columns: &[(&str, Type)]) {
    let columns = columns.iter().map(|(name, ty)| ColumnDef::new(*name, ty.clone())).collect();
    database.rows(database.dialect.create_table(&NewTable {
        name: table.clone(),
        columns,
        primary_key: Vec::new(),
        indexes: Vec::new(),
    }));
}

fn insert(dialect: &Dialect, table: &TableName, values: Vec<(&str, Expr)>) -> Statement {
    let (columns, items) = values.into_iter().map(|(name, value)| (name.to_owned(), Item::named(value, name))).unzip();
    dialect.insert(&Insert {
        table: table.clone(),
        columns,
        query: Select { items, ..Select::default() }.into(),
        overrides_identity: false,
    })
}

fn text(dialect: &Dialect, text: &str) -> Option<Expr> {
    dialect.literal(&Value::Text(text.into()), &Type::Text).ok()
}

fn hex(text: &str) -> String {
    text.bytes().map(|byte| format!("{byte:02x}")).collect()
}

fn values_and_comments_stay_text(kind: DialectKind) {
    let (database, table) = (Database::new(kind), TableName::new(None, "notes"));
    let dialect = database.dialect;
    create(&database, &table, &[("id", Type::Int), ("note", Type::Text)]);
    let mut random = fastrand::Rng::with_seed(1);
    for options in client_options(kind) {
        let mut notes: Vec<_> =
            (0..300).map(|_| awkward_text(&mut random)).chain([PIECES.concat().repeat(20)]).collect();
        notes.retain(|note| text(dialect, note).is_some());
        let row = |(id, note): (i64, &String)| {
            let id = dialect.literal(&Value::Integer(id), &Type::Int).unwrap();
            (note.clone(), insert(dialect, &table, vec![("id", id), ("note", text(dialect, note).unwrap())]))
        };
        assert_eq!(
            database.run_script(&script(dialect, &table, (0..).zip(&notes).map(row)), options).errors,
            "",
            "with {options:?}"
        );
        let stored = database.rows([
            format!("SELECT {} FROM notes ORDER BY id", database.hex("note", false)),
            "DELETE FROM notes".into(),
        ]);
        assert_eq!(
            stored.to_lowercase().lines().collect::<Vec<_>>(),
            notes.iter().map(|note| hex(note)).collect::<Vec<_>>(),
            "with {options:?}"
        );
    }
}

on_every_database!(values_and_comments_stay_text);

fn names_stay_names(kind: DialectKind) {
    let database = Database::new(kind);
    let dialect = database.dialect;
    let mut random = fastrand::Rng::with_seed(2);
    let mut name = |suffix: usize| {
        "x".to_owned() + &awkward_text(&mut random).chars().take(12).collect::<String>() + &suffix.to_string()
    };
    for (turn, options) in client_options(kind).iter().enumerate() {
        let mut usable = (0..).map(&mut name).filter(|name| dialect.check_name(name).is_ok());
        let table = TableName::new(None, format!("{}{turn}", usable.next().unwrap()));
        let columns: Vec<_> = usable.take(150).collect();
        create(&database, &table, &columns.iter().map(|name| (name.as_str(), Type::Text)).collect::<Vec<_>>());
        let row = insert(
            dialect,
            &table,
            columns.iter().map(|name| (name.as_str(), text(dialect, "kept").unwrap())).collect(),
        );
        assert_eq!(
            database.run_script(&script(dialect, &table, [(table.name.clone(), row)]), options).errors,
            "",
            "with {options:?}"
        );
        let count = |name: &String| format!("count(t.{})", dialect.quote(name));
        let counts = columns.iter().map(count).collect::<Vec<_>>().join(" + ");
        assert_eq!(database.rows([format!("SELECT {counts} FROM {} t", dialect.table_text(&table))]), "150\n");
    }
}

on_every_database!(names_stay_names);

/// The database's own list of its keywords: each that goes without quotes serves as a table, an alias and a column.
fn keywords_are_quoted_where_they_must_be(kind: DialectKind) {
    let database = Database::new(kind);
    let dialect = database.dialect;
    let keywords = database.rows([match kind {
        DialectKind::Sqlite => "SELECT candidate FROM completion('') WHERE phase = 1",
        DialectKind::Postgres => "SELECT word FROM pg_get_keywords()",
        DialectKind::Duckdb => "SELECT keyword_name FROM duckdb_keywords()",
        _ => "SELECT word FROM information_schema.keywords",
    }]);
    let keywords: Vec<_> =
        keywords.lines().map(str::to_lowercase).filter(|word| dialect.quote(word) == *word).collect();
    let statement = |keyword: &String| {
        let name = keyword;
        format!(
            "WITH {name} AS (SELECT 7 AS {name})\nSELECT\n{name}\nFROM (SELECT {name}.{name} FROM {name} WHERE {name} > 0 GROUP BY {name}) AS {name} ORDER BY {name}"
        )
    };
    let printed = database.run(keywords.iter().map(|keyword| format!("SELECT '{keyword}';\n{}", statement(keyword))));
    let misread: Vec<_> = keywords
        .iter()
        .filter(|keyword| !format!("\n{}", printed.rows).contains(&format!("\n{keyword}\n7\n")))
        .collect();
    assert!(keywords.len() > 50 && misread.is_empty(), "{misread:?}");
}

on_every_database!(keywords_are_quoted_where_they_must_be);

fn a_failure_changes_nothing_and_is_reported(kind: DialectKind) {
    let (database, table) = (Database::new(kind), TableName::new(None, "notes"));
    let dialect = database.dialect;
    create(&database, &table, &[("note", Type::Text)]);
    let message = "it's \"wrong\": 100%";
    let change = || (String::new(), insert(dialect, &table, vec![("note", text(dialect, message).unwrap())]));
    let notes = |item: Expr| Select {
        items: vec![item.into()],
        from: Some(Source::Table { name: table.clone(), alias: None }),
        ..Select::default()
    };
    let note = Expr::column(None, "note");
    let guard = dialect.guard(notes(note.clone()).into());
    let failures = [guard.clone(), dialect.select(&notes(dialect.fail(note, &Type::Date)).into())];
    for options in client_options(kind) {
        for failure in &failures {
            let printed = database
                .run_script(&script(dialect, &table, [change(), (String::new(), failure.clone()), change()]), options);
            let error = printed.errors.lines().rfind(|line| line.contains("downdraft: it")).unwrap_or(&printed.errors);
            assert_eq!(dialect.failure_message(error).as_deref(), Some(message), "{error}");
            assert_eq!(database.rows(["SELECT count(*) FROM notes"]), "0\n", "with {options:?}");
        }
    }
    let passing = script(dialect, &table, [(String::new(), guard), change()]);
    assert_eq!(database.run_script(&passing, &[]).errors, "");
    assert_eq!(database.rows(["SELECT count(*) FROM notes"]), "1\n");
}

on_every_database!(a_failure_changes_nothing_and_is_reported);

/// These clients read a script by lines, and no server is at hand to ask.
#[test]
fn text_in_a_script_for_review_gives_the_client_nothing_to_act_on() {
    let acted_on: [(_, &[&str]); 4] = [
        (DialectKind::Sqlserver, &["$("]),
        (DialectKind::Oracle, &[]),
        (DialectKind::Hana, &[]),
        (DialectKind::Snowflake, &["$$", "<%", "&x"]),
    ];
    let mut random = fastrand::Rng::with_seed(3);
    for (kind, marks) in acted_on {
        let dialect = kind.dialect();
        for _ in 0..2000 {
            let note = awkward_text(&mut random);
            let (literal, comment) =
                (text(dialect, &note).map(|literal| dialect.expr_text(&literal)), dialect.comment(&note));
            let name = dialect.quote(&note);
            assert!(comment.split(['\n', '\r']).all(|line| line.starts_with("--")), "{comment:?}");
            for written in literal.iter().chain([&name]) {
                assert!(!written.contains(['\n', '\r', '\0']), "{written:?}");
            }
            for written in literal.iter().chain([&name, &comment]) {
                assert!(!marks.iter().any(|mark| written.contains(mark)), "{written:?}");
            }
        }
    }
}
