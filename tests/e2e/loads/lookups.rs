//! Lookups give a plain model's rows and failures in each of their forms, and their SQL grows with their number.

use fastrand::Rng;
use serde_json::{Value as Json, json};

use super::{Way, lines, ways};
use crate::support::{Layout, Project, Server, in_each_layout};

/// A key or a day of January, or NULL.
type Number = Option<u8>;

/// A row of the table that is looked up. It has the key for a further lookup.
struct Version {
    key: Number,
    since: Number,
    upto: Number,
    next: Number,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    ByKey,
    AsOf,
    ThroughLastDay,
}

struct Lookup {
    kind: Kind,
    /// Its key is what the lookup before it found.
    is_chained: bool,
    must_match: bool,
    /// A query before it drops the row with this number.
    drops: Option<usize>,
}

impl Lookup {
    fn matches(&self, version: &Version, key: Number, day: Number) -> bool {
        let lasts = |upto| day < Some(upto) || (self.kind == Kind::ThroughLastDay && day == Some(upto));
        let holds = version.since.is_some() && version.since <= day && version.upto.is_none_or(lasts);
        key.is_some() && version.key == key && (self.kind == Kind::ByKey || holds)
    }
}

fn number(rng: &mut Rng, range: std::ops::Range<u8>) -> Number {
    (rng.u8(..12) > 0).then(|| rng.u8(range))
}

/// Each key's versions follow each other. A few stray ones may overlap them, be empty, or lack a key or a start.
fn versions(rng: &mut Rng) -> Vec<Version> {
    let mut versions = Vec::new();
    for key in 0..6 {
        let mut since = 1;
        while since < 20 {
            let upto = since + rng.u8(1..9);
            let next = number(rng, 0..7);
            versions.push(Version { key: Some(key), since: Some(since), upto: (upto < 19).then_some(upto), next });
            since = upto + u8::from(rng.u8(..20) > 0);
        }
    }
    for _ in 0..rng.u8(..3) {
        versions.push(Version {
            key: number(rng, 0..7),
            since: number(rng, 1..20),
            upto: number(rng, 1..20),
            next: None,
        });
    }
    versions
}

/// What the last lookup finds for each row that is left, or the words of the failure.
fn model(facts: &[(Number, Number)], tables: [&[Version]; 2], lookups: &[Lookup]) -> Result<Vec<String>, &'static str> {
    let mut rows: Vec<(usize, Number)> = (0..facts.len()).map(|row| (row, None)).collect();
    for lookup in lookups {
        rows.retain(|(row, _)| Some(*row) != lookup.drops);
        let matches = |(row, found): &(usize, Number)| -> Vec<Number> {
            let (key, day) = (if lookup.is_chained { *found } else { facts[*row].0 }, facts[*row].1);
            let table = tables[usize::from(lookup.kind != Kind::ByKey)].iter();
            table.filter(|version| lookup.matches(version, key, day)).map(|version| version.next).collect()
        };
        if rows.iter().any(|row| matches(row).len() > 1) {
            return Err("has several rows for");
        }
        if lookup.must_match && rows.iter().any(|row| matches(row).is_empty()) {
            return Err("has no row for");
        }
        rows = rows.iter().map(|row| (row.0, matches(row).first().copied().unwrap_or(Some(0)))).collect();
    }
    // The flow's last query drops the first row, which must not hide it from a guard.
    Ok(rows.iter().filter(|(row, _)| *row > 0).map(|(row, found)| format!("{row} | {}", spelled(*found))).collect())
}

fn spelled(number: Number) -> String {
    number.map_or("NULL".into(), |number| number.to_string())
}

fn day(number: Number, time: &str) -> String {
    number.map_or("NULL".into(), |day| format!("2024-01-{day:02}{time}"))
}

fn flow(lookups: &[Lookup]) -> String {
    let mut steps = json!({ "s0": { "source": { "table": "src.facts" } } });
    for (before, lookup) in lookups.iter().enumerate() {
        let (own, mut from) = (before + 1, format!("s{before}"));
        if let Some(row) = lookup.drops {
            steps[format!("q{own}")] = json!({ "query": format!("SELECT * FROM {from} WHERE n <> {row}") });
            from = format!("q{own}");
        }
        let (key, found) = (if lookup.is_chained { format!("f{before}") } else { "k".into() }, format!("f{own}"));
        let mut step =
            json!({ "from": from, "table": "ref.names", "keys": { key: "k" }, "columns": { found.clone(): "nxt" } });
        if lookup.kind != Kind::ByKey {
            let close = if lookup.kind == Kind::AsOf { "same" } else { "day_before" };
            let keys = ["table", "as_of", "valid_from", "valid_to", "close"];
            for (key, value) in keys.into_iter().zip(["dwh.versions", "t", "since", "upto", close]) {
                step[key] = value.into();
            }
        }
        match lookup.must_match {
            true => step["on_missing"] = "fail".into(),
            false => step["default"] = json!({ found: "0" }),
        }
        steps[format!("s{own}")] = json!({ "lookup": step });
    }
    steps["kept"] = json!({ "query": format!("SELECT n, f{0} AS f FROM s{0} WHERE n > 0", lookups.len()) });
    steps["load"] = json!({ "target": { "from": "kept", "table": "dwh.result" } });
    json!({ "steps": steps }).to_string()
}

/// The sizes decide a lookup's form.
fn claim_sizes(project: &Project, rng: &mut Rng) {
    for datastore in ["src", "ref", "dwh"] {
        let file = format!("catalog/{datastore}.yaml");
        let mut claimed = |line: &str| match line.split_once(" rows:") {
            Some((indent, _)) => format!("{indent} rows: {}\n", 10u64.pow(rng.u32(1..5))),
            None => format!("{line}\n"),
        };
        project.write(&file, project.read(&file).unwrap().lines().map(&mut claimed).collect::<String>());
    }
}

/// `TIMES=20` tries twenty times as many.
fn search(layout: Layout) {
    let project = Project::new(layout);
    project.create("src.facts", "n int, k bigint, t timestamp", "");
    project.create("ref.names", "k int, nxt int", "");
    project.create("dwh.versions", "k int, since date, upto date, nxt int", "");
    project.create("dwh.result", "n int, f int", "");
    let both = [Kind::ByKey, Kind::AsOf].map(|kind| Lookup { kind, is_chained: false, must_match: false, drops: None });
    project.write("flow.yaml", flow(&both));
    project.output(&["catalog"]);

    let seeds = 20 * std::env::var("TIMES").map_or(1, |times| times.parse().unwrap());
    for (seed, way) in (0..seeds).zip(ways(layout).into_iter().cycle()) {
        let rng = &mut Rng::with_seed(seed);
        let versions = versions(rng);
        let name = |key: Number| Version { key, since: None, upto: None, next: key.map(|key| (key + 3) % 6) };
        let names: Vec<_> = (0..6).map(Some).chain([None, None, Some(rng.u8(4..12)), Some(9)]).map(name).collect();
        let facts: Vec<_> = (0..6).map(|_| (number(rng, 0..6), number(rng, 1..22))).collect();
        let lookups: Vec<_> = (0..rng.usize(1..9))
            .map(|before| Lookup {
                kind: [Kind::ByKey, Kind::AsOf, Kind::ThroughLastDay][rng.usize(..3)],
                is_chained: before > 0 && rng.u8(..4) > 0,
                must_match: rng.u8(..10) == 0,
                drops: Some(rng.usize(..30)).filter(|row| *row < 8),
            })
            .collect();

        let fact = |(row, (key, at)): (usize, &(Number, Number))| {
            format!("{row} | {} | {}\n", spelled(*key), day(*at, " 12:00:00"))
        };
        let version = |own: &Version| {
            format!("{} | {} | {} | {}\n", spelled(own.key), day(own.since, ""), day(own.upto, ""), spelled(own.next))
        };
        let name = |own: &Version| format!("{} | {}\n", spelled(own.key), spelled(own.next));
        project.set_rows("src.facts", &facts.iter().enumerate().map(fact).collect::<String>());
        project.set_rows("dwh.versions", &versions.iter().map(version).collect::<String>());
        project.set_rows("ref.names", &names.iter().map(name).collect::<String>());
        project.set_rows("dwh.result", "");
        claim_sizes(&project, rng);
        project.write("flow.yaml", flow(&lookups));

        let outcome = way.run(&project, &["flow.yaml", "--offline"]);
        let found = match outcome.status {
            Some(0) => Ok(lines(&project, "n, f", "result")),
            _ => Err(["has several rows for", "has no row for"].into_iter().find(|own| outcome.stderr.contains(own))),
        };
        let wanted = model(&facts, [&names, &versions], &lookups).map_err(Some);
        assert_eq!(found, wanted, "seed {seed}, {way:?}: {}\n{}", flow(&lookups), outcome.stderr);
    }
}

in_each_layout!(generated_lookups_agree_with_a_model, search, and duckdb);

in_each_layout!(a_lookup_by_time_alone_has_defaults_and_lasts_through_the_last_day, |layout| {
    let project = Project::new(layout);
    project.create(
        "src.sales",
        "n int, t timestamp",
        "1 | 2019-01-01 00:00:00\n2 | 2020-06-30 23:00:00\n3 | 2031-01-01 00:00:00",
    );
    let rates = "2020-01-01 00:00:00 | 2020-06-30 00:00:00 | 19\n2020-07-01 00:00:00 | 9999-12-31 00:00:00 | 16";
    project.create("ref.rates", "since timestamp, upto timestamp, rate int", rates);
    project.create("dwh.taxed", "n int, t timestamp, rate int", "");
    let flow = "steps:
  taxed:
    lookup: { from: src.sales, table: ref.rates, keys: {}, columns: { rate: rate }, default: { rate: '0' },
              as_of: t, valid_from: since, valid_to: upto, close: day_before }
  load: { target: { from: taxed, table: dwh.taxed, mode: replace } }";
    project.write("flow.yaml", flow);
    for way in ways(layout) {
        way.run(&project, &["flow.yaml"]).success();
        assert_eq!(lines(&project, "n, rate", "taxed"), ["1 | 0", "2 | 19", "3 | 16"], "{way:?}");
    }
});

/// `count` lookups in `dwh.codes`, each by the column that `key` names for its number.
fn chain(count: usize, key: impl Fn(usize) -> String, target: &Json) -> String {
    let mut steps = json!({ "s0": { "query": "SELECT code AS c0 FROM dwh.codes" } });
    for own in 1..=count {
        let (from, keys, columns) =
            (format!("s{}", own - 1), json!({ key(own): "code" }), json!({ format!("c{own}"): "nxt" }));
        steps[format!("s{own}")] = json!({ "lookup": { "from": from, "table": "dwh.codes", "keys": keys, "columns": columns, "on_missing": "fail" } });
    }
    let all = (1..=count).map(|own| format!("c{own}")).collect::<Vec<_>>().join(", ");
    steps["last"] = json!({ "query": format!("SELECT c0, greatest({all}) AS highest FROM s{count}") });
    steps["load"] = json!({ "target": target });
    json!({ "steps": steps }).to_string()
}

fn with_codes(server: Server) -> Project {
    let project = Project::new(Layout::One(server));
    project.create("dwh.codes", "code int, nxt int", "1 | 2\n2 | 3\n3 | 3");
    project.create("dwh.result", "c0 int, highest int", "");
    project
}

#[test]
fn the_joins_of_a_chain_grow_with_its_length() {
    let project = with_codes(Server::Postgres);
    let keys: [fn(usize) -> String; 2] = [|_| "c0".into(), |own| format!("c{}", own - 1)];
    for target in [json!({ "from": "last", "table": "dwh.result" }), json!({ "from": "last", "file": "out.csv" })] {
        for key in keys {
            let [short, long] = [10, 40].map(|count| {
                project.write("flow.yaml", chain(count, key, &target));
                project.output(&["sql", "flow.yaml"]).matches(" codes").count()
            });
            assert!(long <= 5 * short, "{short} reads of the table became {long}, by {} into {target}", key(2));
        }
    }
}

#[test]
fn lookups_by_the_inputs_own_columns_need_no_work_table() {
    let project = with_codes(Server::Postgres);
    project.write("flow.yaml", chain(3, |_| "c0".into(), &json!({ "from": "last", "table": "dwh.result" })));
    let script = project.output(&["sql", "flow.yaml"]);
    assert!(!script.contains("tmp_") && script.matches("LEFT JOIN").count() == 3, "{script}");
}

/// A run that tries every order of the joins is killed long before it ends.
#[test]
fn mariadb_plans_many_lookups_by_one_key() {
    let project = with_codes(Server::Mariadb);
    let flow = chain(14, |_| "c0".into(), &json!({ "from": "last", "table": "dwh.result" }));
    // The conditions turn the outer joins into inner ones, which MariaDB may reorder.
    let found = (1..=14).map(|own| format!("c{own} > 0")).collect::<Vec<_>>().join(" AND ");
    project.write("flow.yaml", flow.replace("highest FROM s14", &format!("highest FROM s14 WHERE {found}")));
    Way::Pushed.run(&project, &["flow.yaml"]).success();
    project.assert_rows("dwh.result", "1 | 2\n2 | 3\n3 | 3");
}

#[test]
fn a_large_fact_load_joins_in_parallel_where_it_may() {
    let project = with_codes(Server::Postgres);
    let database = project.database("dwh");
    database.execute("INSERT INTO codes SELECT n, n FROM generate_series(4, 110000) n; ANALYZE codes");
    project.write("flow.yaml", chain(1, |_| "c0".into(), &json!({ "from": "last", "table": "dwh.result" })));
    let is_parallel = || project.output(&["sql", "flow.yaml"]).contains("SET LOCAL parallel_tuple_cost = 0");
    assert!(is_parallel());
    Way::Pushed.run(&project, &["flow.yaml"]).success();
    assert_eq!(lines(&project, "count(*), sum(highest - c0)", "result"), ["110000 | 2"]);
    let name = &database.lines("SELECT CAST(current_database() AS text)")[0];
    database.execute(&format!("ALTER DATABASE {name} SET max_parallel_workers_per_gather = 0"));
    assert!(!is_parallel());
}
