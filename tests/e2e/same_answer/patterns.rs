//! Generated regular expressions match in the engine what they match in PostgreSQL.

use fastrand::Rng;

use super::answers::{self, Findings, Question};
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
const WITH_GROUPS: [(&str, &str); 15] = [
    (r"^0+(?!$)", ""),
    (r"(\d)(?=(\d{2})+\D)", r"\1,\2"),
    (r"(?<=(a))(b+)", r"[\1]"),
    (r"(.)\1+", r"\1"),
    (r"(\w)(\w)\2\1", r"\2\1"),
    (r"(.*?)(\d+)(.*)", r"\3|\2|\1"),
    (r"(a+)(.*?)(b)", r"\3|\2|\1"),
    (r"^(.*?)(b*)$", r"\2|\1"),
    (r"(?<=a)(.*?)(?=b)", r"[\1]"),
    (r"(a|ab)(b?a)?(.*)", r"\1|\2|\3"),
    (r"(a*)+", r"[\1]"),
    (r"(?:(a)|b)*", r"[\1]"),
    (r"(a+)(.*?)(?=b)", r"\1|\2"),
    (r"(a*)(b*)\1(.*)", r"\1|\2|\3"),
    (r"(?i)(?:([ab])\1)+", r"[\1]"),
];

/// Characters on which libraries disagree, and patterns that tell them apart.
const ODD_SUBJECTS: [&str; 8] = [
    "a\u{a0}b\u{202f}c\u{85}d\u{2003}e\u{2028}f",
    "cafe\u{301} au\u{200d}lait x\u{203f}y",
    "½ ² ٣ Ⅷ € 😀 «a» \u{ad}",
    "ſsS σςΣ ßẞ kK\u{212a} İiIı",
    "one\ntwo\n",
    "a.b]c-d\\e^f&&g~~h",
    "a{b}#c d",
    "",
];
const ODD_PATTERNS: &str = r"
    \s \S \w \W \d \y \Y \m \M [[:<:]] [\s\d] [^\w] [\W] [[:alpha:]] [[:alnum:]] [[:punct:]] [[:graph:]] [^[:print:]]
    [[:cntrl:]] [[:blank:]] [[:word:]] [[:xdigit:]] (?i)s (?i)σ (?i)ß (?i)k (?i)i (?i)[a-z] (?i)[^r-t] (?i)[[:upper:]]
    ^. .$ (?n)^.+$ (?n)[^o]+ (?p)^.+ (?w)^t.+ (?x)a\.#b ***=. (?q)] []-] [a-] [&&~~^] [\]\\] [[.-.]] a{b a(?#c)\.
    \x61. \u00a0 \141 \n \B \A. .\Z";

/// `open` follows the parenthesis of each group.
fn sequence(rng: &mut Rng, depth: u8, open: &str) -> String {
    let piece = |rng: &mut Rng| match rng.u8(..if depth == 0 { 7 } else { 11 }) {
        0..6 => {
            format!("{}{}", pick(rng, &["a", "a", "b", "b", ".", "[ab]", r"\w", "é", r"\d"]), pick(rng, &QUANTIFIERS))
        }
        6 => pick(rng, &["^", "$", r"\y", r"\m", r"\M"]).to_owned(),
        7 => format!("({open}{}.){}", sequence(rng, depth - 1, open), pick(rng, &QUANTIFIERS)),
        8 => {
            let [one, other] = [(); 2].map(|()| sequence(rng, depth - 1, open));
            format!("({open}{one}|{other}){}", pick(rng, &QUANTIFIERS))
        }
        9 => format!("({}{})", pick(rng, &["?=", "?!"]), sequence(rng, depth - 1, open)),
        _ => format!("({}{})", pick(rng, &["?<=", "?<!"]), pick(rng, &["a", "b", "^", "ab", "a+", "a|bb", r"\d"])),
    };
    (0..rng.usize(1..4)).map(|_| piece(rng)).collect()
}

fn assert_agreement(subjects: &[&str], values: impl IntoIterator<Item = String>, round: &str) {
    let rows = subjects.iter().enumerate().map(|(id, subject)| format!("({id}, '{subject}')")).collect::<Vec<_>>();
    let table = format!("CREATE TABLE texts (id int, s text); INSERT INTO texts VALUES {}", rows.join(", "));
    let (project, reference) = (Project::new(Layout::One(Server::Sqlite)), Database::reference());
    project.database("src").execute(&table);
    reference.execute(&format!("CREATE SCHEMA src; SET search_path = src; {table}"));
    let question = |value| {
        let query = format!("SELECT id, {value} AS v FROM src.texts");
        Question { answer: reference.query(&query), columns: vec![("id", Kind::Integer), ("v", Kind::Text)], query }
    };
    let mut findings = Findings::default();
    findings.round = round.into();
    findings.ask(&project, &values.into_iter().map(question).collect::<Vec<_>>(), "off");
    findings.assert_sound(0);
}

#[test]
fn matches_agree_with_postgres() {
    for (seed, mut rng) in rounds(Layout::One(Server::Sqlite), 1) {
        let values = (0..150).map(|_| pick(&mut rng, &USES).replace('@', &sequence(&mut rng, 2, "?:")));
        assert_agreement(&SUBJECTS, values, &seed);
    }
}

#[test]
fn generated_groups_agree_with_postgres() {
    for (seed, mut rng) in rounds(Layout::One(Server::Sqlite), 1) {
        let values = (0..100).map(|_| {
            let [first, second, third] = [1, 1, 0].map(|depth| sequence(&mut rng, depth, ""));
            format!(r"regexp_replace(s, '({first}){second}({third})', '<\1|\2|\3|\4|\5>', 'g')")
        });
        assert_agreement(&SUBJECTS, values, &seed);
    }
}

#[test]
fn classes_and_options_agree_with_postgres() {
    let marking = |pattern| format!(r"regexp_replace(s, '{pattern}', '<\&>', 'g')");
    assert_agreement(&ODD_SUBJECTS, ODD_PATTERNS.split_whitespace().map(marking), "classes");
}

#[test]
fn groups_agree_with_postgres() {
    let replacing = |(pattern, replacement)| format!("regexp_replace(s, '{pattern}', '{replacement}', 'g')");
    assert_agreement(&SUBJECTS, WITH_GROUPS.map(replacing), "groups");
}

#[test]
fn an_invalid_pattern_is_named() {
    let project = Project::new(Layout::One(Server::Sqlite));
    project.create("src.texts", "s text", "a1b2bx");
    for (pattern, cause) in [(r"(?=a", "not balanced"), (r"a**", "quantifier"), (r"\p{L}", "invalid escape")] {
        let query = format!("SELECT regexp_replace(s, '{pattern}', '\\2') AS v FROM src.texts");
        answers::run(&project, [query.as_str()], "off").failure(1, &[pattern, cause]);
    }
}
