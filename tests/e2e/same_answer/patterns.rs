//! Generated regular expressions match in the engine what they match in PostgreSQL.

use fastrand::Rng;

use super::answers::{self, Question};
use super::data::Kind;
use super::{pick, rounds};
use crate::support::{Database, Layout, Project, Server};

const SUBJECTS: [&str; 12] =
    ["", "a", "ab", "aab", "abab", "ba b", "aaaa", "éaéb", "Aa bB", "bbaab a", "a0012b", "abbaéabba"];
const QUANTIFIERS: [&str; 16] =
    ["", "", "", "", "", "", "*", "+", "?", "*?", "+?", "??", "{2}", "{1,2}", "{1,2}?", "{1,1}?"];

/// The whole match, as each function sees it.
const USES: [&str; 3] = ["CAST(s ~* '@' AS text)", "regexp_substr(s, '@')", r"regexp_replace(s, '@', '<\&>', 'g')"];

/// Patterns whose groups are read.
const WITH_GROUPS: [(&str, &str); 9] = [
    (r"^0+(?!$)", ""),
    (r"(\d)(?=(\d{2})+\D)", r"\1,\2"),
    (r"(?<=(a))(b+)", r"[\1]"),
    (r"(.)\1+", r"\1"),
    (r"(\w)(\w)\2\1", r"\2\1"),
    (r"(.*?)(\d+)(.*)", r"\3|\2|\1"),
    (r"(a+)(.*?)(b)", r"\3|\2|\1"),
    (r"^(.*?)(b*)$", r"\2|\1"),
    (r"(?<=a)(.*?)(?=b)", r"[\1]"),
];

fn sequence(rng: &mut Rng, depth: u8) -> String {
    let piece = |rng: &mut Rng| match rng.u8(..if depth == 0 { 7 } else { 11 }) {
        0..6 => {
            format!("{}{}", pick(rng, &["a", "a", "b", "b", ".", "[ab]", r"\w", "é", r"\d"]), pick(rng, &QUANTIFIERS))
        }
        6 => pick(rng, &["^", "$", r"\y", r"\m", r"\M"]).to_owned(),
        7 => format!("(?:{}.){}", sequence(rng, depth - 1), pick(rng, &QUANTIFIERS)),
        8 => format!("(?:{}|{}){}", sequence(rng, depth - 1), sequence(rng, depth - 1), pick(rng, &QUANTIFIERS)),
        9 => format!("({}{})", pick(rng, &["?=", "?!"]), sequence(rng, depth - 1)),
        _ => format!("({}{})", pick(rng, &["?<=", "?<!"]), pick(rng, &["a", "b", "^", "ab", "a+", "a|bb", r"\d"])),
    };
    (0..rng.usize(1..4)).map(|_| piece(rng)).collect()
}

fn assert_agreement(values: impl IntoIterator<Item = String>, context: &str) {
    let rows = SUBJECTS.iter().enumerate().map(|(id, subject)| format!("({id}, '{subject}')")).collect::<Vec<_>>();
    let table = format!("CREATE TABLE texts (id int, s text); INSERT INTO texts VALUES {}", rows.join(", "));
    let (project, reference) = (Project::new(Layout::One(Server::Sqlite)), Database::reference());
    project.database("src").execute(&table);
    reference.execute(&format!("CREATE SCHEMA src; SET search_path = src; {table}"));
    let question = |value| {
        let query = format!("SELECT id, {value} AS v FROM src.texts");
        Question { answer: reference.query(&query), columns: vec![("id", Kind::Integer), ("v", Kind::Text)], query }
    };
    let mistakes = answers::mistakes(&project, &values.into_iter().map(question).collect::<Vec<_>>(), "off");
    assert!(mistakes.is_empty(), "{context}\n{}", mistakes.join("\n"));
}

#[test]
fn matches_agree_with_postgres() {
    for (seed, mut rng) in rounds(Layout::One(Server::Sqlite), 1) {
        assert_agreement((0..150).map(|_| pick(&mut rng, &USES).replace('@', &sequence(&mut rng, 2))), &seed);
    }
}

#[test]
fn groups_agree_with_postgres() {
    let replacing = |(pattern, replacement)| format!("regexp_replace(s, '{pattern}', '{replacement}', 'g')");
    assert_agreement(WITH_GROUPS.map(replacing), "groups");
}

#[test]
fn a_pattern_that_the_engine_cannot_match_is_named() {
    let project = Project::new(Layout::One(Server::Sqlite));
    project.create("src.texts", "s text", "a1b2bx");
    for (pattern, cause) in [(r"(a+)(.*?)(?=b)", "greedy and lazy"), (r"(?=a", "invalid regular expression")] {
        let query = format!("SELECT regexp_replace(s, '{pattern}', '\\2') AS v FROM src.texts");
        answers::run(&project, [query.as_str()], "off").failure(1, &[pattern, cause]);
    }
}
