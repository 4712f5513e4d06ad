//! Generated formats write and read numbers in the engine as they do in PostgreSQL.

use fastrand::Rng;

use super::answers::{Findings, Question};
use super::data::Kind;
use super::{pick, rounds};
use crate::support::{Database, Layout, Project, Server};

const NUMBERS: [&str; 12] =
    ["0", "1", "-1", "0.5", "-0.004", "12.3", "-12.345", "99.995", "1000", "-1234.5", "0.07", "987654321.125"];

/// Each has a digit early, and few before its point, so that every format here reads a number.
const TEXTS: [&str; 12] =
    ["1", "-12", "+7.5", " 3.25-", "1,234.56", "<42>", "12-", "$5.5", "0012", "4 2", "6.789+", "€9"];

fn format(rng: &mut Rng, whole: &[&str], may_shift: bool) -> String {
    let (before, after) = pick(
        rng,
        &[
            ("", ""),
            ("", ""),
            ("S", ""),
            ("", "S"),
            ("MI", ""),
            ("", "MI"),
            ("", "PR"),
            ("SG", ""),
            ("", "SG"),
            ("PL", ""),
            ("", "pl"),
        ],
    );
    let fraction = pick(rng, &["", "", ".", ".9", "D99", ".00", ".09", ".990", if may_shift { "V99" } else { "" }]);
    let (mode, lead) = (pick(rng, &["", "FM"]), pick(rng, &["", "", "", "L"]));
    format!("{mode}{before}{lead}{}{fraction}{after}{}", pick(rng, whole), pick(rng, &["", "", " %", r#"" \"kg\"""#]))
}

fn assert_agreement(values: impl Iterator<Item = String>, round: &str) {
    let rows = NUMBERS.iter().zip(TEXTS).enumerate().map(|(id, (n, s))| format!("({id}, {n}, {n}, '{s}')"));
    let rows = rows.collect::<Vec<_>>().join(", ");
    let table = format!(
        "CREATE TABLE sums (id int, n decimal(12,3), x double precision, s text); INSERT INTO sums VALUES {rows}"
    );
    let (project, reference) = (Project::new(Layout::One(Server::Postgres)), Database::reference());
    project.database("src").execute(&table);
    reference.execute(&format!(
        "CREATE SCHEMA src; SET search_path = src; SET lc_numeric = 'C'; SET lc_monetary = 'C'; {table}"
    ));
    let question = |value| {
        let query = format!("SELECT id, {value} AS v FROM src.sums");
        Question { answer: reference.query(&query), columns: vec![("id", Kind::Integer), ("v", Kind::Text)], query }
    };
    let questions: Vec<_> = values.map(question).collect();
    let mut findings = Findings::default();
    findings.round = round.into();
    for pushdown in ["off", "auto"] {
        findings.ask(&project, &questions, pushdown);
    }
    findings.assert_sound(0);
}

#[test]
fn to_char_agrees_with_postgres() {
    const WHOLE: [&str; 9] = ["9", "0", "999", "099", "990", "9,999", "0G000", "999,999,990", "99 99"];
    for (seed, mut rng) in rounds(Layout::One(Server::Postgres), 1) {
        let value = |_| {
            let number = pick(&mut rng, &["n", "n", "x", "CAST(x AS real)", "id"]);
            format!("to_char({number}, '{}')", format(&mut rng, &WHOLE, true))
        };
        assert_agreement((0..120).map(value), &seed);
    }
}

#[test]
fn to_number_agrees_with_postgres() {
    const WHOLE: [&str; 4] = ["9999999", "0000000", "9,999,999", "9G999G990"];
    for (seed, mut rng) in rounds(Layout::One(Server::Postgres), 1) {
        let value = |_| format!("CAST(round(to_number(s, '{}'), 3) AS text)", format(&mut rng, &WHOLE, false));
        assert_agreement((0..60).map(value), &seed);
    }
}
