//! The text of a `sql` step means the same in a run and in a script as it does alone.

use serde_json::json;

use crate::support::{Cases, Layout, Project, Server, in_each_layout};

/// Each with the one value that it gives.
const EVERYWHERE: &[(&str, &str)] = &[
    ("SELECT 'a' AS v; -- the end", "a"),
    ("-- it's (\nSELECT 'a' AS v /* ; */ ;;\n/* ) */\n", "a"),
    ("SELECT 'a;' AS v -- no line break", "a;"),
    ("SELECT '-- /* ? :name $1 // ''' AS v", "-- /* ? :name $1 // '"),
    ("SELECT 'a\r\nb\n  c\n/\ngo\n.quit\n' AS v\r\n", "a\r\nb\n  c\n/\ngo\n.quit\n"),
    ("SELECT 'a' AS v WHERE 8\n/\n4 = 2", "a"),
    ("WITH q AS (SELECT 'a' AS v) SELECT v FROM q ORDER BY v", "a"),
];

fn own_texts(server: Server) -> &'static [(&'static str, &'static str)] {
    match server {
        Server::Postgres => &[
            ("SELECT $q$a;'\r\n$$$q$::text AS v /* /* ; */ ' */;", "a;'\r\n$$"),
            ("SELECT E'a\\';\n' || '\\' AS v;", "a';\n\\"),
            (
                "SELECT ((ARRAY['a', 'b'])[1:PORT])[1] AS v FROM (SELECT 1 AS port) p WHERE '{}'::jsonb ? 'a' IS FALSE",
                "a",
            ),
        ],
        Server::Mariadb | Server::Mysql => &[
            ("SELECT 'a\\';' AS `v`; # it's the end", "a';"),
            ("SELECT \"a\r\n;\" AS v FROM (SELECT 1 AS\ndelimiter\n) d WHERE 1--1 = 2", "a\r\n;"),
        ],
        Server::Sqlite => &[("SELECT [a;'] AS `v` FROM (SELECT 'a\\' AS \"a;'\") /* open", "a\\")],
        Server::Duckdb | Server::Trino => &[("SELECT {'k':'a;'}.k || $$'$$ AS v;", "a;'")],
    }
}

fn write(project: &Project, text: &str) {
    let steps = json!({
        "own": { "sql": { "datastore": "src", "text": text } },
        "kept": { "query": "SELECT v FROM own WHERE v <> ''" },
        "load": { "target": { "from": "kept", "table": "dwh.notes" } },
    });
    project.write("load.yaml", format!("steps: {steps}\n"));
}

in_each_layout!(
    comments_semicolons_and_quotes_keep_their_meaning,
    |layout| {
        let project = Project::new(layout);
        project.create("dwh.notes", "v varchar(40)", "");
        let mut cases = Cases::default();
        for (text, value) in EVERYWHERE.iter().chain(own_texts(project.database("src").server)) {
            cases.check(text, || {
                project.set_rows("dwh.notes", "");
                write(&project, text);
                project.output(&["run", "load.yaml"]);
                let mut rows = vec![vec![Some((*value).to_owned())]];
                if let Layout::One(_) = layout {
                    project.database("dwh").run_script(&project.output(&["sql", "load.yaml"])).success();
                    rows.push(rows[0].clone());
                }
                project.assert_holds("dwh.notes", rows);
            });
        }
    },
    and duckdb
);

in_each_layout!(
    columns_may_have_any_names,
    |layout| {
        let project = Project::new(layout);
        project.create("src.ships", "id int", "7 \n 8");
        let text = "SELECT count(*), max(id) AS \"Top\", min(id) AS \"top\", sum(id) AS \"all ids\" FROM ships";
        let steps = json!({
            "own": { "sql": { "datastore": "src", "text": text } },
            "out": { "target": { "from": "own", "file": "out.csv" } },
        });
        project.write("load.yaml", format!("steps: {steps}\n"));
        project.output(&["run", "load.yaml"]);
        let file = project.read("out.csv").unwrap();
        // DuckDB itself numbers a name that differs from another only in case.
        assert!(file.replace("top_1", "top").ends_with(",Top,top,all ids\n2,8,7,15\n"), "{file}");
    },
    and duckdb
);

#[test]
fn a_text_that_is_not_one_select_is_refused() {
    let project = Project::new(Layout::One(Server::Sqlite));
    project.create("dwh.notes", "v varchar(40)", "kept");
    for (text, cause) in [
        ("SELECT 'a' AS v; DELETE FROM notes", "more follows this semicolon"),
        ("SELECT 'a' AS v) , other AS (SELECT 1", "closes none"),
        ("SELECT 'a AS v", "unterminated string"),
        ("-- nothing\n;", "no SELECT"),
        ("SELECT v FROM notes WHERE v = :country", "takes no parameters"),
        ("SELECT v FROM notes WHERE v IN (?1)", "takes no parameters"),
    ] {
        write(&project, text);
        project.call(&["run", "load.yaml"]).failure(2, &["load.yaml:1", cause]);
    }
    project.assert_rows("dwh.notes", "kept");
}
