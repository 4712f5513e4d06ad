//! Runs many queries as one flow, and compares each one's rows with the reference's.

use std::collections::BTreeMap;

use downdraft_dialects::{Type, Value};
use serde_json::json;
use serde_json::value::RawValue;

use super::data::Kind;
use crate::support::{Outcome, Project, Row};

pub struct Question {
    pub query: String,
    /// In the order of their names.
    pub columns: Vec<(&'static str, Kind)>,
    pub answer: Vec<Row>,
}

pub fn run<'a>(project: &Project, queries: impl IntoIterator<Item = &'a str>, pushdown: &str) -> Outcome {
    let mut steps = json!({});
    for (number, query) in queries.into_iter().enumerate() {
        steps[format!("q{number}")] = json!({ "query": query });
        steps[format!("w{number}")] =
            json!({ "target": { "from": format!("q{number}"), "file": format!("{number}.jsonl") } });
    }
    project.write("questions.yaml", format!("steps: {steps:#}\n"));
    project.call(&["run", "questions.yaml", "--pushdown", pushdown])
}

/// Describes each wrong answer.
pub fn mistakes(project: &Project, questions: &[Question], pushdown: &str) -> Vec<String> {
    let outcome = run(project, questions.iter().map(|question| question.query.as_str()), pushdown);
    let report = |question: &Question, fault: &str| format!("--pushdown {pushdown}: {}\n    {fault}", question.query);
    match questions {
        _ if outcome.status == Some(0) => {
            let faults = questions.iter().enumerate().filter_map(|(number, question)| {
                Some(report(question, &question.fault(&project.read(&format!("{number}.jsonl")).unwrap())?))
            });
            faults.collect()
        }
        // A database may refuse a value that it cannot compute with, if it says what helps.
        [_] if pushdown == "auto" && outcome.status == Some(1) && outcome.stderr.contains("--pushdown off") => {
            Vec::new()
        }
        [question] => vec![report(question, outcome.stderr.trim())],
        _ => questions.chunks(questions.len().div_ceil(4)).flat_map(|part| mistakes(project, part, pushdown)).collect(),
    }
}

impl Question {
    fn fault(&self, lines: &str) -> Option<String> {
        let canonical = |row: Row| -> Row {
            row.into_iter()
                .zip(&self.columns)
                .map(|(cell, (_, kind))| cell.map(|text| canonical(text, *kind)))
                .collect()
        };
        let mut found: Vec<_> = lines.lines().map(cells).map(canonical).collect();
        let mut missing: Vec<_> = self.answer.iter().cloned().map(canonical).collect();
        missing.retain(|row| found.iter().position(|other| other == row).map(|place| found.remove(place)).is_none());
        let show = |rows: &mut Vec<Row>| {
            rows.sort();
            json!(rows[..rows.len().min(4)])
        };
        (missing.len() + found.len() > 0)
            .then(|| format!("missing {}, unexpected {}", show(&mut missing), show(&mut found)))
    }
}

fn cells(line: &str) -> Row {
    let values: BTreeMap<&str, &RawValue> = serde_json::from_str(line).unwrap();
    values
        .into_values()
        .map(|value| serde_json::from_str(value.get()).unwrap_or_else(|_| Some(value.get().into())))
        .collect()
}

fn canonical(text: String, kind: Kind) -> String {
    let parsed = |ty| Value::parse(&text, &ty).map_or(text.clone(), |value| value.to_string());
    match kind {
        Kind::Boolean => parsed(Type::Boolean),
        Kind::Timestamp => parsed(Type::Timestamp(6)),
        Kind::Decimal | Kind::Integer if text.contains('.') => text.trim_end_matches('0').trim_end_matches('.').into(),
        // Sums may be taken in any order, and libraries differ in a logarithm's last digit.
        Kind::Double => text.parse::<f64>().map_or(text, |number| format!("{:.11e}", number + 0.0)),
        _ => text,
    }
}
