//! An expression gives PostgreSQL's value for each row, or fails where PostgreSQL does.

use fastrand::Rng;

use super::answers::{self, Findings, Question};
use super::data::{self, Kind, WIDE, quoted};
use super::grammar::{Grammar, REFERENCE_FUNCTIONS, Sql};
use super::rounds;
use crate::support::{Database, Databases, Layout, Outcome, Project, Row, Server, in_each_layout};

const ROWS: usize = 24;
const EXPRESSIONS_PER_ROUND: usize = 100;
const FAILURES_PER_ROUND: usize = 4;

/// PostgreSQL's classes of error, by their codes, and how a run may word each.
const CAUSES: [(&[&str], &[&str]); 6] = [
    (&["22012"], &["division by zero"]),
    (&["22003"], &["out of range", "overflow", "invalid input"]),
    (
        &["22P02", "22007", "22008", "22009"],
        &["invalid input", "invalid value", "out of range", "no such date", "not a valid"],
    ),
    (&["2201E", "2201F"], &["logarithm", "square root", "power"]),
    (&["22011"], &["negative substring length"]),
    (&["22023", "54000"], &["must not be zero", "character"]),
];

/// The rows for which an expression has a value.
const OUTCOMES: &str = "
    CREATE FUNCTION outcomes(expression text) RETURNS TABLE (row_id int, value text) LANGUAGE plpgsql AS $$
    DECLARE query text := format('SELECT id, (%s)::text FROM src.things x', expression); one int;
    BEGIN
        BEGIN
            EXECUTE format('SELECT count(value) FROM (%s) q (id, value)', query);
            RETURN QUERY EXECUTE query;
        EXCEPTION WHEN data_exception OR program_limit_exceeded THEN
            FOR one IN SELECT id FROM src.things LOOP
                BEGIN RETURN QUERY EXECUTE query || ' WHERE id = ' || one;
                EXCEPTION WHEN data_exception OR program_limit_exceeded THEN END;
            END LOOP;
        END;
    END $$;
    CREATE FUNCTION error_code(query text) RETURNS text LANGUAGE plpgsql AS $$
    BEGIN EXECUTE query; RETURN NULL; EXCEPTION WHEN OTHERS THEN RETURN SQLSTATE; END $$";

in_each_layout!(agree_with_postgres, ask, and duckdb);

#[test]
#[ignore = "run by scripts/test --set cluster"]
fn agree_with_postgres_in_the_lake_of_a_cluster() {
    ask(Layout::One(Server::Trino));
}

fn ask(layout: Layout) {
    // Only one table is read, so the split layout would repeat another. It tries the engine instead.
    let pushdown = if matches!(layout, Layout::Split(_)) { "off" } else { "auto" };
    let (databases, reference) = (Databases::new(layout), Database::reference());
    reference.execute(&format!("SET timezone = 'UTC'; {REFERENCE_FUNCTIONS}; {OUTCOMES}"));
    let mut findings = Findings::default();
    for (name, mut rng) in rounds(layout, 2) {
        findings.round = name;
        let project = Project::over(&databases);
        data::create(&project, &reference, "src.things", WIDE, ROWS, &mut rng);
        let questions: Vec<_> = (0..EXPRESSIONS_PER_ROUND).map(|_| question(&reference, &mut rng)).collect();
        findings.ask(&project, &questions, pushdown);
        if databases.is_split() {
            findings.ask(&project, &questions, answers::WIDE);
        }
        for (query, code) in std::iter::repeat_with(|| failing(&reference, &mut rng)).flatten().take(FAILURES_PER_ROUND)
        {
            let Outcome { status, stderr, .. } = answers::run(&project, [query.as_str()], pushdown);
            let mut wordings = CAUSES.iter().filter(|(codes, _)| codes.contains(&&*code)).flat_map(|(_, words)| *words);
            let is_right = status == Some(1) && wordings.any(|words| stderr.to_lowercase().contains(words));
            findings.note(&query, pushdown, (!is_right).then(|| format!("should fail as {code} does, but: {stderr}")));
        }
    }
    // SQLite's decimals have 18 digits, and the data has extremes.
    findings.assert_sound(match layout {
        Layout::One(Server::Sqlite) => 5,
        Layout::One(Server::Duckdb) => 1,
        _ => 0,
    });
}

fn grammar(rng: &mut Rng) -> Grammar<'_> {
    Grammar { rng, columns: WIDE, tables: &["x"], risks: Some(Vec::new()) }
}

fn outcomes(reference: &Database, expression: &Sql) -> Vec<Row> {
    reference.query(&format!("SELECT * FROM outcomes({})", quoted(&expression.reference)))
}

/// The rows that would fail are kept from the expression, by a WHERE or by a CASE.
fn question(reference: &Database, rng: &mut Rng) -> Question {
    loop {
        let (kind, depth) = (grammar(rng).any_kind(), rng.u8(1..=3));
        let mut grammar = grammar(rng);
        let mut expression = grammar.expression(kind, depth);
        // PostgreSQL skips some operands that the result does not depend on, and nothing promises that.
        let risks: String = grammar.risks.iter().flatten().map(|risk| format!(", ({risk})::text")).collect();
        expression.reference = format!("(ARRAY[({})::text{risks}])[1]", expression.reference);
        let (mut answer, Sql { ours, .. }) = (outcomes(reference, &expression), expression);
        let ids: Vec<_> = answer.iter().filter_map(|row| row[0].clone()).collect();
        let is_safe = format!("id IN ({})", ids.join(", "));
        let query = match answer.len() {
            0 => continue,
            ROWS if kind == Kind::Boolean && rng.bool() => {
                answer.retain(|row| row[1].as_deref() == Some("true"));
                format!("SELECT id, true AS v FROM src.things x WHERE {ours}")
            }
            ROWS => format!("SELECT id, {ours} AS v FROM src.things x"),
            _ if rng.bool() => format!("SELECT id, {ours} AS v FROM src.things x WHERE {is_safe}"),
            _ => {
                let others = (0..ROWS).map(|id| id.to_string()).filter(|id| !ids.contains(id));
                answer.extend(others.map(|id| vec![Some(id), None]));
                format!("SELECT id, CASE WHEN {is_safe} THEN {ours} END AS v FROM src.things x")
            }
        };
        return Question { query, columns: vec![("id", Kind::Integer), ("v", kind)], answer };
    }
}

/// A query for one row that has no value, and the code of PostgreSQL's error.
fn failing(reference: &Database, rng: &mut Rng) -> Option<(String, String)> {
    let kind = grammar(rng).any_kind();
    let expression = grammar(rng).risk(kind);
    let answer = outcomes(reference, &expression);
    let failed = (0..ROWS).filter(|id| !answer.iter().any(|row| row[0] == Some(id.to_string())));
    let id = rng.choice(failed.collect::<Vec<_>>()).filter(|_| !answer.is_empty())?;
    let query = |value: &str| format!("SELECT {value} AS v FROM src.things x WHERE id = {id}");
    let code = reference.lines(&format!("SELECT error_code({})", quoted(&query(&expression.reference)))).remove(0);
    Some((query(&expression.ours), code))
}
