//! A constant that the compiler folds has the value that the engine computes from a column.

use fastrand::Rng;
use itertools::Itertools;

use super::data::{WIDE, cell, quoted};
use super::grammar::Grammar;
use super::{answers, pick, rounds};
use crate::support::{Layout, Project, Server};

const LAYOUT: Layout = Layout::One(Server::Sqlite);
const CASES_PER_ROUND: usize = 100;

const TYPES: &str = "boolean smallint bigint decimal(9,2) numeric real double date time timestamp(0) timestamptz uuid";

/// Each is cast as it is, and after one character has been changed.
const SPELLINGS: &str = "1e999|-1e999|1e-999|1e39|1e-46|NaN|-Infinity|1e50|-.005|32767|tr|of|2024-02-29|20240229|\
    03/04/2024|29 Feb 2024|0000-01-01|infinity|epoch|24:00|23:59:59.9999995|1:5 pm|1999-12-31 23:59:59.5|\
    2024-03-01T00:30+02|9999-12-31 23:59:59.7|{A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11}";

/// The rows of each query, or `None` if it fails.
fn results(project: &Project, queries: &[String]) -> Vec<Option<String>> {
    if answers::run(project, queries.iter().map(String::as_str), "off").status == Some(0) {
        return (0..queries.len()).map(|number| project.read(&format!("{number}.jsonl"))).collect();
    }
    match queries {
        [_] => vec![None],
        _ => queries.chunks(queries.len().div_ceil(4)).flat_map(|part| results(project, part)).collect(),
    }
}

/// Computes each select list over a row of a table, and over the same row as constants.
fn compare(round: &str, columns: &[(&str, &str)], cases: &[(String, Vec<Option<&str>>)]) {
    let project = Project::new(LAYOUT);
    let declared = columns.iter().map(|(name, ty)| format!("{name} {ty}")).join(", ");
    let line = |id: usize| format!("{id} | {}", cases[id].1.iter().map(|value| cell(*value)).join(" | "));
    project.create("src.things", &format!("id int, {declared}"), &(0..cases.len()).map(line).join("\n"));
    let of_table = |id: usize| format!("SELECT {} FROM src.things x WHERE id = {id}", cases[id].0);
    let of_constants = |(items, row): &(String, Vec<Option<&str>>)| {
        let mut constants = columns
            .iter()
            .zip(row)
            .map(|((name, ty), value)| format!("CAST({} AS {ty}) AS {name}", value.map_or("NULL".into(), quoted)));
        format!("SELECT {items} FROM (SELECT {}) x", constants.join(", "))
    };
    // Folding may drop an operand that fails, as in `1 / 0 = NULL`, so the cases that fail are left out.
    let computed = results(&project, &(0..cases.len()).map(of_table).collect_vec());
    let (queries, computed): (Vec<_>, Vec<_>) =
        cases.iter().map(of_constants).zip(computed).filter(|(_, rows)| rows.is_some()).unzip();
    assert!(queries.len() * 3 > cases.len() * 2, "{round}: only {} cases have a value", queries.len());
    for (query, folded, computed) in itertools::izip!(&queries, results(&project, &queries), computed) {
        assert_eq!(folded, computed, "{round}: {query}");
    }
}

#[test]
fn expressions_agree_with_the_engine() {
    for (round, mut rng) in rounds(LAYOUT, 2) {
        let case = |_| {
            let row = WIDE.iter().map(|column| (rng.u8(..12) > 0).then(|| pick(&mut rng, column.values))).collect();
            let depth = rng.u8(1..=2);
            let mut grammar = Grammar { rng: &mut rng, columns: WIDE, tables: &["x"], risks: Some(Vec::new()) };
            let kind = grammar.any_kind();
            (format!("{} AS v", grammar.expression(kind, depth).ours), row)
        };
        let cases = (0..CASES_PER_ROUND).map(case).collect_vec();
        compare(&round, &WIDE.iter().map(|column| (column.name, column.ty)).collect_vec(), &cases);
    }
}

fn changed(text: &str, rng: &mut Rng) -> String {
    let (mut text, place) = (text.to_owned(), rng.usize(..text.len()));
    text.replace_range(place..place + rng.usize(..2), pick(rng, &["", "0", "9", "-", ":", ".", " ", "e"]));
    text
}

#[test]
fn casts_of_text_agree_with_the_engine() {
    let cast = |(number, ty)| format!("CAST(try_cast(spelled AS {ty}) AS text) AS v{number}");
    let items = TYPES.split(' ').enumerate().map(cast).join(", ");
    for (round, mut rng) in rounds(LAYOUT, 1) {
        let mut texts = SPELLINGS.split('|').map(str::to_owned).collect_vec();
        texts.extend(SPELLINGS.split('|').cycle().take(CASES_PER_ROUND).map(|text| changed(text, &mut rng)));
        let cases = texts.iter().map(|text| (items.clone(), vec![Some(text.as_str())])).collect_vec();
        compare(&round, &[("spelled", "text")], &cases);
    }
}

#[test]
fn a_constant_is_folded_or_refused_before_the_run() {
    let project = Project::new(LAYOUT);
    answers::run(&project, ["SELECT md5(word) AS v FROM (SELECT 'a' AS word) x"], "off").success();
    assert!(project.output(&["explain", "questions.yaml", "--passes"]).contains("0cc175b9c0f1b6a831c399e269772661"));
    let overflow = answers::run(&project, ["SELECT CAST('1e999' AS double precision) AS v"], "off");
    overflow.failure(2, &["'1e999' is not a value of the type double"]);
}
