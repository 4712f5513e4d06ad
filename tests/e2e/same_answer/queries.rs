//! A query gives PostgreSQL's rows. Every generated relation has the columns `n`, `t`, `m` and `d`, so any can stand
//! inside any other.

use fastrand::Rng;

use super::answers::{self, Findings, Question};
use super::data::{self, Kind, NARROW};
use super::grammar::{Grammar, KINDS, Sql};
use super::{pick, rounds};
use crate::support::{Database, Databases, Layout, Project, Server, in_each_layout};

const QUERIES_PER_ROUND: usize = 40;

/// `{r}` is a relation. A kind's letter is an expression over `x`, and with a 2 over `x` and `y`.
const FORMS: &[&str] = &[
    "SELECT * FROM ({r}) x WHERE {b}",
    "SELECT {i} AS n, {t} AS t, CAST({m} AS decimal(15,2)) AS m, {d} AS d FROM ({r}) x",
    "SELECT DISTINCT x.n % 2 AS n, t, m, {d} AS d FROM ({r}) x",
    "SELECT {side}.n, {side}.t, {side}.m, {side}.d FROM ({r}) x {join} JOIN ({r}) y ON {equal}",
    "SELECT coalesce(x.n, y.n) AS n, {t2} AS t, y.m, x.d FROM ({r}) x {join} JOIN ({r}) y ON {equal} AND {b2}",
    "SELECT {side}.n, {side}.t, {side}.m, {side}.d FROM ({r}) x {join} JOIN ({r}) y ON {equal} WHERE {b2}",
    "SELECT x.n, y.t, x.m, y.d FROM ({r}) x LEFT JOIN ({r}) y ON {match}",
    "SELECT n, t, x.m, y.d FROM ({r}) x {join} JOIN ({r}) y USING (n, t)",
    "SELECT x.n, z.t, y.m, z.d FROM ({r}) x JOIN ({r}) y ON {equal} {join} JOIN ({r}) z ON z.t = {side}.t",
    "SELECT {count} AS n, t, {total} AS m, {extreme}(d) AS d FROM ({r}) x GROUP BY t",
    "SELECT n, {word} AS t, {total} AS m, d FROM ({r}) x GROUP BY n, d HAVING {count} > 0",
    "SELECT {count} AS n, {word} AS t, {total} AS m, {extreme}(d) AS d FROM ({r}) x WHERE {b}",
    "SELECT {computed} AS n, {constant word} AS t, {constant total} AS m, {extreme}(DATE '2024-02-29') AS d FROM ({r}) x",
    "SELECT {computed} AS n, t, {constant total} AS m, {extreme}(d) AS d FROM ({r}) x GROUP BY t HAVING {computed} <> 2",
    "SELECT {constant} AS n, {text} AS t, {total} AS m, d FROM ({r}) x WHERE {b} GROUP BY 1, 2, d, 1 + 1",
    "SELECT DISTINCT {constant} AS n, {text} AS t, m, CAST(NULL AS date) AS d FROM ({r}) x",
    "SELECT {constant} AS n, {text} AS t, m, d FROM ({r}) x ORDER BY 1, 2 DESC, 2 * 2, m {direction}, d LIMIT {size}",
    "SELECT (2 * {of constant} OVER ({partition} ORDER BY {key}))«¦::bigint» AS n, \
     {extreme}({text}) OVER (PARTITION BY {constant}) AS t, m, d FROM ({r}) x",
    "SELECT {ranking} OVER (PARTITION BY {text} ORDER BY {constant}, {key}) AS n, \
     lag({text}) OVER (ORDER BY {all}) AS t, m, d FROM ({r}) x",
    "SELECT (SELECT {computed} FROM ({r}) y WHERE {match}) AS n, t, m, d FROM ({r}) x",
    "SELECT (SELECT count(x.n) + count(*) FROM ({r}) y WHERE y.t = x.t) AS n, t, (SELECT sum(x.m)) AS m, \
     {extreme}(d) AS d FROM ({r}) x GROUP BY t",
    "SELECT n, t, (SELECT sum(x.m) OVER () FROM ({r}) y WHERE {match} LIMIT 1) AS m, d FROM ({r}) x",
    "({r}) {set} ({r})",
    "SELECT * FROM ({r}) x ORDER BY {all} LIMIT {size} OFFSET {size}",
    "SELECT {ranking} OVER ({partition} ORDER BY {key}) AS n, t, m, d FROM ({r}) x",
    "SELECT CAST(floor({share} OVER ({partition} ORDER BY {key}) * 64) AS int) AS n, t, m, d FROM ({r}) x",
    "SELECT {numbering} OVER ({partition} ORDER BY {all}) AS n, t, m, d FROM ({r}) x",
    "SELECT n, {neighbour} OVER ({partition} ORDER BY {all}) AS t, m, d FROM ({r}) x",
    "SELECT n, {framed} OVER w AS t, sum(m) OVER w AS m, d FROM ({r}) x WINDOW w AS ({partition} ORDER BY {all} {frame})",
    "SELECT count(t) OVER w AS n, {extreme}(t) OVER w AS t, sum(m) OVER w AS m, d FROM ({r}) x \
     WINDOW w AS ({partition} ORDER BY {number} {direction} {peers})",
    "SELECT count(*) OVER ({partition}) AS n, t, {extreme}(m) OVER ({partition}) AS m, d FROM ({r}) x",
    "SELECT * FROM ({r}) x WHERE {not}EXISTS (SELECT 1 FROM ({r}) y WHERE {match})",
    "SELECT * FROM ({r}) x WHERE {b} OR {not}EXISTS (SELECT 1 FROM ({r}) y WHERE {match})",
    "SELECT * FROM ({r}) x WHERE t {not}IN (SELECT t FROM ({r}) x WHERE {b})",
    "SELECT CAST(n IN (SELECT n FROM ({r}) y WHERE {match}) AS int) AS n, t, m, d FROM ({r}) x",
    "SELECT * FROM ({r}) x WHERE m > {quantifier} (SELECT m FROM ({r}) y WHERE {match})",
    "SELECT (SELECT count(*) FROM ({r}) y WHERE {match}) AS n, t, m, d FROM ({r}) x",
    "SELECT * FROM ({r}) x WHERE m >= (SELECT {extreme}(m) FROM ({r}) y WHERE {match})",
    "SELECT n, t, m, (SELECT {extreme}(d) FROM ({r}) y) AS d FROM ({r}) x",
    "WITH twice AS ({r}) SELECT x.n, y.t, x.m, y.d FROM twice x {join} JOIN twice y ON {equal}",
];

/// Recursive queries and table functions, over any other relation.
const ROW_MAKERS: &[&str] = &[
    "WITH RECURSIVE w (n, t, m, d, k) AS (SELECT n«¦::bigint», t«¦::text», m«¦::numeric», d, 0 FROM ({r}) x UNION {quantity} \
     SELECT {side}.n, {side}.t, {side}.m, {side}.d, k + 1 FROM {round} WHERE k < 2 AND {b2}) SELECT n, t, m, d FROM w",
    "WITH RECURSIVE w (n, t, m, d, k) AS (SELECT n«¦::bigint», t«¦::text», m«¦::numeric», d, 0 FROM ({r}) x UNION {quantity} \
     SELECT n, t, m, d, k + 1 FROM w x WHERE k < 2 AND {not}EXISTS (SELECT 1 FROM ({r}) y WHERE {match})) \
     SELECT k«¦::bigint» AS n, t, m, d FROM w",
    "SELECT g«¦::bigint» AS n, t, m, d FROM ({r}) x {lateral} generate_series(x.n % 3, 1) AS g ON {on} WHERE {b}",
    "SELECT n, piece AS t, m, d FROM ({r}) x {lateral} unnest(string_to_array(x.t, 'a')) AS piece ON {on}",
    "SELECT u.n, u.t, x.m, x.d FROM ({r}) x {lateral} unnest(ARRAY[x.n, 1], ARRAY[x.t]) AS u (n, t) ON {on}",
    "SELECT (SELECT count(*) FROM generate_series(0, x.n % 4) AS g WHERE {b}) AS n, t, m, d FROM ({r}) x",
];

fn choices(hole: &str) -> &'static [&'static str] {
    match hole {
        "table" => &[
            "SELECT n, t, m, d FROM src.first",
            "SELECT n, t, m, d FROM ref.second",
            "SELECT id«¦::bigint» AS n, t, m, d FROM src.first",
            "SELECT id«¦::bigint» AS n, t, m, d FROM dwh.third",
            "SELECT n, CAST(t AS text) AS t, CAST(m AS decimal(9,2)) AS m, d FROM «first_rows¦src.first»",
            "SELECT n, CAST(t AS text) AS t, CAST(m AS decimal(9,2)) AS m, d FROM «second_rows¦ref.second»",
        ],
        "constant" => {
            &["1«¦::bigint»", "2«¦::bigint»", "(-1)«¦::bigint»", "CAST(NULL AS bigint)", "length('abc')«¦::bigint»"]
        }
        "text" => &["'a'«¦::text»", "'1'«¦::text»", "CAST(NULL AS text)", "('a' || ' ')"],
        "of constant" => &["count(1)", "count({text})", "sum(2)", "{extreme}(3)", "count(*)"],
        "operand" => &["{of constant}", "{of constant}", "count(DISTINCT {constant})", "sum(DISTINCT 2)"],
        "computed" => &[
            "(100 * {operand})«¦::bigint»",
            "(-{operand})«¦::bigint»",
            "abs({operand} - 3)«¦::bigint»",
            "(12 / nullif({operand}, 0))«¦::bigint»",
            "({operand} + {constant})«¦::bigint»",
            "CAST(CAST({operand} AS smallint) AS bigint)",
        ],
        "constant total" => &["sum(0.25)", "round(avg(1), 2)", "{extreme}(1.50)", "sum(DISTINCT 0.25)", "0.50"],
        "constant word" => {
            &["{extreme}({text})", "string_agg({text}, '/')", "string_agg(DISTINCT {text}, '/')", "{text}"]
        }
        "quantity" => &["ALL", "ALL", "ALL", ""],
        "round" => &[
            "w x JOIN ({r}) y ON {equal}",
            "({r}) y JOIN w x ON {equal}",
            "w x LEFT JOIN ({r}) y ON {equal}",
            "({r}) y RIGHT JOIN w x ON {equal}",
        ],
        "lateral" => &["JOIN", "LEFT JOIN LATERAL"],
        "on" => &["true", "true", "{b}"],
        "side" => &["x", "y"],
        "join" => &["INNER", "INNER", "LEFT", "RIGHT", "FULL"],
        "equal" => &[
            "x.n = y.n",
            "x.t = y.t",
            "x.m = y.m",
            "x.d = y.d",
            "x.n = y.m",
            "x.n + 1 = y.n",
            "x.t = y.t AND x.n = y.n",
        ],
        "match" => {
            &["{equal}", "{equal} AND {b2}", "x.t IS NOT DISTINCT FROM y.t", "x.n < y.n", "x.t = y.t OR x.n = y.n"]
        }
        "count" => &[
            "count(*)",
            "count(t)",
            "count(DISTINCT t)",
            "count(DISTINCT d) FILTER (WHERE {b})",
            "sum(DISTINCT n)«¦::bigint»",
            "{computed}",
            "sum(n)«¦::bigint»",
            "count(*) FILTER (WHERE {b})",
            "CAST(bool_and({b}) AS int)",
        ],
        "total" => &[
            "sum(m)",
            "sum(DISTINCT m)",
            "{extreme}(m)",
            "round(avg(m), 2)",
            "round(avg(n), 2)",
            "round(avg(DISTINCT m), 2)",
        ],
        "word" => &[
            "{extreme}(t)",
            "string_agg(t, '/' ORDER BY t {direction})",
            "string_agg(t, '/' ORDER BY {all})",
            "string_agg(DISTINCT t, '/')",
            "string_agg(DISTINCT t, '/' ORDER BY t {direction}) FILTER (WHERE {b})",
            "{extreme}(DISTINCT t)",
        ],
        "extreme" => &["min", "max"],
        "set" => &["UNION", "UNION ALL", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL"],
        "direction" => &["", "DESC", "NULLS FIRST", "DESC NULLS LAST"],
        "key" => &["n {direction}", "t {direction}", "m {direction}", "d {direction}"],
        // Rows that tie in all columns can stand in for one another.
        "all" => &["t {direction}, n, m, d", "m {direction}, t {direction}, d, n", "d, n {direction}, t, m"],
        "number" => &["n", "m"],
        "size" => &["0", "1", "2", "5"],
        "partition" => &["", "PARTITION BY t", "PARTITION BY n", "PARTITION BY d, t"],
        "ranking" => &["rank()", "dense_rank()"],
        "share" => &["percent_rank()", "cume_dist()"],
        "numbering" => &["row_number()", "ntile(3)"],
        "neighbour" => &["lag(t)", "lead(t)", "lag(t, 2, 'none')", "lead(t, 0)"],
        "framed" => &["first_value(t)", "last_value(t)", "nth_value(t, 2)", "{extreme}(t)"],
        "frame" => &["", "ROWS {bounds}"],
        "peers" => &["", "RANGE {bounds}", "GROUPS {bounds}"],
        "bounds" => &[
            "BETWEEN {size} PRECEDING AND CURRENT ROW",
            "BETWEEN {size} PRECEDING AND {size} FOLLOWING",
            "BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING",
            "BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING",
            "BETWEEN 1 FOLLOWING AND 2 FOLLOWING",
            "BETWEEN 3 PRECEDING AND 2 PRECEDING",
        ],
        "not" => &["", "NOT "],
        "quantifier" => &["ANY", "ALL"],
        other => panic!("no hole is named {other}"),
    }
}

fn fill(form: &str, depth: u8, rng: &mut Rng) -> Sql {
    Sql::fill(form, |hole| match KINDS.iter().find(|(letter, _)| hole.trim_end_matches('2') == letter.to_string()) {
        Some((_, kind)) => {
            let (tables, depth): (&[&str], _) = (if hole.ends_with('2') { &["x", "y"] } else { &["x"] }, rng.u8(..2));
            Grammar { rng, columns: NARROW, tables, risks: None }
                .expression(*kind, depth + u8::from(*kind == Kind::Boolean))
        }
        None if hole == "r" => relation(rng.u8(..depth), rng),
        None => fill(pick(rng, choices(hole)), depth, rng),
    })
}

fn relation(depth: u8, rng: &mut Rng) -> Sql {
    fill(if depth == 0 { "{table}" } else { pick(rng, FORMS) }, depth, rng)
}

fn question(reference: &Database, Sql { ours, reference: theirs }: Sql) -> Question {
    let answer = reference.query(&format!("SELECT d, m, n, t FROM ({theirs}) answer"));
    Question {
        query: ours,
        columns: vec![("d", Kind::Date), ("m", Kind::Decimal), ("n", Kind::Integer), ("t", Kind::Text)],
        answer,
    }
}

in_each_layout!(agree_with_postgres, ask, and duckdb);

#[test]
#[ignore = "run by scripts/test --set cluster"]
fn agree_with_postgres_in_the_lake_of_a_cluster() {
    ask(Layout::One(Server::Trino));
}

fn ask(layout: Layout) {
    let (databases, reference) = (Databases::new(layout), Database::reference());
    reference.execute("SET timezone = 'UTC'; SET jit = off");
    let mut findings = Findings::default();
    for (name, mut rng) in rounds(layout, 1) {
        findings.round = name;
        let project = Project::over(&databases);
        for (table, rows) in [("src.first", 12), ("ref.second", 9), ("dwh.third", rng.usize(1..5))] {
            data::create(&project, &reference, table, NARROW, rows, &mut rng);
        }
        let mut queries: Vec<_> = (0..QUERIES_PER_ROUND).map(|_| relation(rng.u8(1..=3), &mut rng)).collect();
        queries.extend(ROW_MAKERS.iter().map(|form| fill(form, 2, &mut rng)));
        let questions: Vec<_> = queries.into_iter().map(|sql| question(&reference, sql)).collect();
        for pushdown in ["auto", "off"].into_iter().chain(databases.is_split().then_some(answers::WIDE)) {
            findings.ask(&project, &questions, pushdown);
        }
    }
    findings.assert_sound(if layout.servers().contains(&Server::Sqlite) { 2 } else { 0 });
}
