//! Generated JSON documents are read and built in the engine as they are in PostgreSQL.

use fastrand::Rng;

use super::answers::{Findings, Question};
use super::data::Kind;
use super::grammar::Sql;
use super::{pick, rounds};
use crate::support::{Database, Layout, Project, Server};

const KEYS: [&str; 7] = ["a", "a", "b", "0", "ab", "é", r"\u0061"];
const SCALARS: [&str; 14] = [
    "null",
    "true",
    "1",
    "1.0",
    "-0",
    "1E2",
    "-12.50e-3",
    "123456789012345678901234567890.5",
    r#""a""#,
    r#""null""#,
    r#""""#,
    r#""\"\\\/\n\u001f\u007f""#,
    r#""\ud83d\ude00é""#,
    r#""1""#,
];

fn document(rng: &mut Rng, depth: u8) -> String {
    let count = rng.usize(..4);
    match rng.u8(..5) {
        0 | 1 if depth > 0 => {
            let fields = (0..count).map(|_| format!("\"{}\" :{}", pick(rng, &KEYS), document(rng, depth - 1)));
            format!("{{{} }}", fields.collect::<Vec<_>>().join(","))
        }
        2 | 3 if depth > 0 => {
            format!(" [{}]", (0..count).map(|_| document(rng, depth - 1)).collect::<Vec<_>>().join(","))
        }
        _ => pick(rng, &SCALARS).into(),
    }
}

fn choices(hole: &str) -> &'static [&'static str] {
    match hole {
        "query" => &[
            "SELECT id, {text} AS v FROM src.docs",
            "SELECT id, {text} AS v FROM src.docs",
            "SELECT id, {text} AS v FROM src.docs WHERE {test}",
            "SELECT id, place || ' ' || CAST(item AS text) AS v \
             FROM src.docs, jsonb_array_elements(stored) WITH ORDINALITY AS i (item, place) WHERE jsonb_typeof(stored) = 'array'",
            "SELECT id, concat(key, '=', value) AS v FROM (SELECT id, {json} AS doc FROM src.docs) d \
             LEFT JOIN jsonb_each_text(CASE WHEN jsonb_typeof(doc) = 'object' THEN doc END) f ON true",
            "SELECT id, jsonb_array_elements_text(jsonb_build_array({json}) || {json}) AS v FROM src.docs",
            "SELECT id, jsonb_object_keys(jsonb_build_object('k', 1, id, {json})) AS v FROM src.docs",
            "SELECT id % 3 AS id, CAST(jsonb_agg({json} ORDER BY id) AS text) AS v FROM src.docs GROUP BY 1",
        ],
        "text" => &[
            "CAST(to_jsonb({json}) AS text)",
            "({json} ->> {key})",
            "({json} #>> {path})",
            "jsonb_extract_path_text({json}, 'a', step)",
            "jsonb_typeof({json})",
            "CAST({test} AS text)",
            "CAST(jsonb_array_length({json} || '[]') AS text)",
        ],
        "test" => &["({json} ? 'a')", "({json} @> {json})", "(stored <@ {json})", "({json} IS NULL)"],
        "json" => &[
            "stored",
            "stored",
            "CAST(written AS jsonb)",
            "CAST(written AS jsonb)",
            "(stored -> {key})",
            "({json} -> {key})",
            "({json} #> {path})",
            "(stored || {json})",
            "coalesce({json}, '[1]')",
            "jsonb_strip_nulls({json})",
            "jsonb_build_array({json}, step, id * 0.50, id > 3, CAST(id AS double precision) / 8)",
            "jsonb_build_object('bb', {json}, 'c', NULL, 'bb', stored -> 0)",
        ],
        "key" => &["'a'", "'0'", "'é'", "step", "0", "-1", "1", "(id % 3 - 1)"],
        "path" => &["'⟨⟩'", "'⟨a⟩'", "'⟨0, a⟩'", "'⟨\"a\",-1⟩'", "'⟨1,NULL⟩'", "ARRAY[step, '0']"],
        other => panic!("no hole is named {other}"),
    }
}

fn fill(form: &str, rng: &mut Rng) -> Sql {
    Sql::fill(form, |hole| fill(pick(rng, choices(hole)), rng))
}

#[test]
fn agree_with_postgres() {
    let mut findings = Findings::default();
    for (seed, mut rng) in rounds(Layout::One(Server::Postgres), 1) {
        findings.round = seed;
        let row = |id| {
            let [stored, written] = [3, 2].map(|depth| document(&mut rng, depth));
            format!("({id}, '{stored}', '{written}', '{}')", pick(&mut rng, &["a", "b", "0", "-1"]))
        };
        let rows = (0..30).map(row).collect::<Vec<_>>().join(", ");
        let table = format!(
            "CREATE TABLE docs (id int, stored jsonb, written text, step text);
             INSERT INTO docs VALUES {rows}, (30, NULL, NULL, NULL)"
        );
        let (project, reference) = (Project::new(Layout::One(Server::Postgres)), Database::reference());
        project.database("src").execute(&table);
        reference.execute(&format!("CREATE SCHEMA src; SET search_path = src; {table}"));
        let question = |_| {
            // Braces mark the holes, so a path has others until those are filled.
            let query = fill("{query}", &mut rng).ours.replace('⟨', "{").replace('⟩', "}");
            Question { answer: reference.query(&query), columns: vec![("id", Kind::Integer), ("v", Kind::Text)], query }
        };
        let questions: Vec<_> = (0..80).map(question).collect();
        for pushdown in ["off", "auto"] {
            findings.ask(&project, &questions, pushdown);
        }
    }
    findings.assert_sound(0);
}
