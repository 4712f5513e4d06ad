//! A few rows are found in a large table by its index, whatever the key's type, collation and nullability.

use serde_json::json;

use super::examined::run_without_a_scan;
use super::kinds::{Kind, Serves, indexed, kinds};
use super::{analyze, exported, exporting, on_each_server, write_flow};
use crate::support::{Cases, Databases, Layout, Project, Server};

/// A load may scan a table of under 10,000 rows, and the servers only estimate their count.
const ROWS: u64 = 12_000;
/// The numbers of the keys in `few`.
const FEW: [u64; 2] = [7, 4321];

/// `big` has a row for each number, with that number as `v`. Its other rows have a negative `v`: they have no key, or
/// one that only a collation takes for the seventh.
fn tables(databases: &Databases, kind: &Kind, is_nullable: bool) -> Project {
    let project = Project::over(databases);
    let database = project.database("src");
    let (server, constraint) = (database.server, if is_nullable { "" } else { "NOT NULL" });
    let row = |number: u64| format!("({}, {number})", kind.literal(server, number));
    let mut rows: Vec<_> = (1..=ROWS).map(row).collect();
    rows.extend(kind.is_text().then(|| "('ké00007', -1), ('Ke00007', -2)".to_owned()));
    rows.extend(is_nullable.then(|| "(NULL, -3)".to_owned()));
    database.execute(&format!(
        "CREATE TABLE big (k {} {constraint}, v int); INSERT INTO big VALUES {}; CREATE INDEX by_k ON big ({});
         CREATE TABLE few (k {} {constraint}, v int); INSERT INTO few VALUES {}",
        kind.column,
        rows.join(", "),
        indexed(server, kind),
        kind.other,
        FEW.map(row).join(", "),
    ));
    ["big", "few"].iter().for_each(|table| analyze(database, table));
    project
}

/// Every other kind has keys that may be NULL. `TIMES=2` tries each kind both ways.
fn for_each_kind(server: Server, check: impl Fn(&Project, &Kind, bool)) {
    let (databases, mut cases) = (Databases::new(Layout::One(server)), Cases::default());
    if server == Server::Postgres {
        let database = databases.of("src");
        database.execute(&format!("ALTER DATABASE {} SET timezone = 'UTC'; SET timezone = 'UTC'", database.name));
        database.execute(
            "CREATE EXTENSION citext; CREATE SCHEMA ignoring;
             CREATE COLLATION ignoring.case (provider = icu, locale = 'und-u-ks-level1', deterministic = false)",
        );
    }
    let ways = if std::env::var("TIMES").is_ok() { 2 } else { 1 };
    for (position, kind) in kinds(server).iter().enumerate() {
        for is_nullable in (position..position + ways).map(|turn| turn % 2 == 0) {
            let name =
                format!("{} from {}, {}", kind.column, kind.other, if is_nullable { "NULL" } else { "NOT NULL" });
            cases.check(&name, || check(&tables(&databases, kind, is_nullable), kind, is_nullable));
        }
    }
}

on_each_server!(an_index_finds_the_rows);
fn an_index_finds_the_rows(server: Server) {
    for_each_kind(server, |project, kind, is_nullable| {
        if kind.serves >= Serves::Equality {
            queries(project, kind, is_nullable);
        }
        loads(project, kind, is_nullable);
    });
}

fn queries(project: &Project, kind: &Kind, is_nullable: bool) {
    let key = |number| format!("'{}'", (kind.key)(number));
    let filter = |condition: String| format!("SELECT v FROM src.big WHERE {condition}");
    let (both, join) = (vec![7, 4321], |from: &str| format!("SELECT b.v FROM {from}"));
    let mut queries = vec![
        (filter(format!("k = {}", key(7))), vec![7]),
        (filter(format!("k IN ({}, NULL, {})", key(7), key(4321))), both.clone()),
        (filter(format!("{} = k OR k IS NULL", key(7))), if is_nullable { vec![-3, 7] } else { vec![7] }),
        (join("src.few f JOIN src.big b ON b.k = f.k"), both.clone()),
        (join("src.big b JOIN src.few f ON b.k = f.k"), both.clone()),
        (join("src.few f LEFT JOIN src.big b ON b.k = f.k"), both.clone()),
    ];
    // SQLite has no IN that ignores padding.
    if (project.database("src").server, kind.column) != (Server::Sqlite, "char(9)") {
        queries.push((filter("k IN (SELECT k FROM src.few)".into()), both.clone()));
        queries.push((join("listed l JOIN src.big b ON b.k = l.k"), both));
    }
    if kind.serves >= Serves::Ranges {
        queries.push((filter(format!("k > {} AND k <= {}", key(1234), key(1236))), vec![1235, 1236]));
    }
    if kind.serves >= Serves::Prefixes {
        queries.push((filter("k LIKE 'Ké0123_'".into()), (1230..1240).collect()));
    }
    let mut steps = exporting(queries.iter().map(|(query, _)| query));
    if queries.iter().any(|(query, _)| query.contains("listed")) {
        project.write("keys.csv", format!("k\n{}\n", FEW.map(kind.key).join("\n")));
        steps["listed"] = json!({ "source": { "file": "keys.csv", "columns": { "k": kind.portable } } });
    }
    write_flow(project, &steps);
    run_without_a_scan(project);
    for (number, (query, expected)) in queries.iter().enumerate() {
        assert_eq!(exported(project, number), *expected, "{query}");
    }
}

fn loads(project: &Project, kind: &Kind, is_nullable: bool) {
    let database = project.database("src");
    // SQLite has no IN that ignores padding.
    let run = || match (database.server, kind.column) {
        (Server::Sqlite, "char(9)") => drop(project.output(&["run", "flow.yaml"])),
        _ => run_without_a_scan(project),
    };
    let found = |least: u64| database.lines(&format!("SELECT v FROM big WHERE v > {least} ORDER BY v"));
    let upsert = json!({ "from": "src.few", "table": "src.big", "mode": "upsert", "keys": ["k"] });
    database.execute(if is_nullable { "INSERT INTO few VALUES (NULL, 0)" } else { "SELECT 1" });
    for (method, base) in [("auto", 100_000), ("row_by_row", 200_000)] {
        database.execute("UPDATE few SET v = v + 100000");
        let mut target = upsert.clone();
        target["method"] = method.into();
        write_flow(project, &json!({ "load": { "target": target } }));
        run();
        let expected = is_nullable.then_some(0).into_iter().chain(FEW).map(|number| (base + number).to_string());
        assert_eq!(found(ROWS), expected.collect::<Vec<_>>(), "{method}");
    }
    let count = || database.lines("SELECT count(*) FROM big")[0].parse::<usize>().unwrap();
    let before = count();
    let delete = json!({
        "gone": { "map_operation": { "from": "src.few", "normal": "delete" } },
        "load": { "target": { "from": "gone", "table": "src.big", "keys": ["k"] } },
    });
    write_flow(project, &delete);
    run();
    assert_eq!((found(ROWS).len(), before - count()), (0, FEW.len() + usize::from(is_nullable)));
}

on_each_server!(a_created_table_is_found_by_its_index);
fn a_created_table_is_found_by_its_index(server: Server) {
    let (databases, mut cases) = (Databases::new(Layout::One(server)), Cases::default());
    let is_tried = |kind: &Kind| ["text", "blob", "bytea", "binary(4)", "char(9)", "uuid"].contains(&kind.column);
    for kind in kinds(server).into_iter().filter(is_tried) {
        cases.check(kind.column, || {
            let project = tables(&databases, &kind, false);
            let database = project.database("src");
            database.execute("ALTER TABLE big RENAME TO everything");
            let upsert = |from: &str| {
                let target =
                    json!({ "from": from, "table": "src.big", "mode": "upsert", "keys": ["k"], "create": true });
                write_flow(&project, &json!({ "load": { "target": target } }));
            };
            upsert("src.everything");
            project.output(&["run", "flow.yaml"]);
            analyze(database, "big");
            database.execute("UPDATE few SET v = 0");
            upsert("src.few");
            run_without_a_scan(&project);
            assert_eq!(database.lines("SELECT count(*) FROM big WHERE v = 0"), ["2"]);
        });
    }
}

on_each_server!(shipped_keys_with_a_null_read_only_their_rows);
fn shipped_keys_with_a_null_read_only_their_rows(server: Server) {
    let project = tables(&Databases::new(Layout::One(server)), &kinds(server)[0], true);
    project.write("keys.csv", "k,w\n7,1\n,2\n");
    let queries = ["b.k IS NOT DISTINCT FROM l.k", "b.k = l.k + l.w"];
    let mut steps = exporting(&queries.map(|on| format!("SELECT b.v FROM listed l JOIN src.big b ON {on}")));
    steps["listed"] = json!({ "source": { "file": "keys.csv", "columns": { "k": "int", "w": "int" } } });
    write_flow(&project, &steps);
    run_without_a_scan(&project);
    assert_eq!([exported(&project, 0), exported(&project, 1)], [vec![-3, 7], vec![8]]);
}
