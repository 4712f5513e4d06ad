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

/// What a run says when a value is past a limit of its database.
const RUNS_AGAIN: &str = "runs again in the engine";

/// Stands for `--pushdown off`, in a flow that overflows and so is computed with decimals of any number of digits.
pub const WIDE: &str = "off, with wide decimals";

/// Steps that a query may read, each with its datastore and a text that every database takes.
const SQL_STEPS: [(&str, &str, &str); 3] = [
    ("first_rows", "src", "SELECT n, t, m, d FROM first; -- the end"),
    ("second_rows", "ref", "/* ; */ SELECT d, m, t, n, id\r\nFROM second -- it's (\nWHERE id >= 0 ORDER BY id DESC"),
    ("word_rows", "src", "WITH kept AS (SELECT * FROM things WHERE ';' <> '--')\nSELECT * FROM kept;\n"),
];

pub fn run<'a>(project: &Project, queries: impl IntoIterator<Item = &'a str>, pushdown: &str) -> Outcome {
    let mut steps = json!({});
    for (number, query) in queries.into_iter().enumerate() {
        for (name, datastore, text) in SQL_STEPS.into_iter().filter(|(name, ..)| query.contains(name)) {
            steps[name] = json!({ "sql": { "datastore": datastore, "text": text } });
        }
        steps[format!("q{number}")] = json!({ "query": query });
        steps[format!("w{number}")] =
            json!({ "target": { "from": format!("q{number}"), "file": format!("{number}.jsonl") } });
    }
    if pushdown == WIDE {
        steps["overflow"] = json!({ "query": "SELECT 12345678901234567890123 * 12345678901234567890123 > 0 AS v" });
        steps["witness"] = json!({ "target": { "from": "overflow", "file": "witness.jsonl" } });
    }
    let pushdown = if pushdown == WIDE { "off" } else { pushdown };
    project.write("questions.yaml", format!("steps: {steps:#}\n"));
    project.call(&["run", "questions.yaml", "--pushdown", pushdown])
}

/// What a search has come upon.
#[derive(Default)]
pub struct Findings {
    /// The name of the round that is being searched.
    pub round: String,
    asked: usize,
    wrong: Vec<String>,
    /// The engine answered these, since a value was past a limit of the database. So they tried no pushed SQL.
    passed_over: Vec<String>,
}

impl Findings {
    pub fn ask(&mut self, project: &Project, questions: &[Question], pushdown: &str) {
        let outcome = run(project, questions.iter().map(|question| question.query.as_str()), pushdown);
        let ran_again = pushdown != WIDE && outcome.stderr.contains(RUNS_AGAIN);
        if questions.len() > 1 && (ran_again || outcome.status != Some(0)) {
            return questions.chunks(questions.len().div_ceil(4)).for_each(|part| self.ask(project, part, pushdown));
        }
        for (number, question) in questions.iter().enumerate() {
            let fault = match outcome.status {
                Some(0) => question.fault(&project.read(&format!("{number}.jsonl")).unwrap()),
                _ => Some(outcome.stderr.trim().to_owned()),
            };
            self.note(&question.query, pushdown, fault);
            self.passed_over.extend(ran_again.then(|| format!("{} {}", self.round, question.query)));
        }
    }

    pub fn note(&mut self, query: &str, pushdown: &str, fault: Option<String>) {
        self.asked += 1;
        self.wrong.extend(fault.map(|fault| format!("{} --pushdown {pushdown}: {query}\n    {fault}", self.round)));
    }

    /// No answer is wrong, and at most so many in a hundred were passed over.
    #[track_caller]
    pub fn assert_sound(&self, most_percent: usize) {
        let Self { asked, wrong, passed_over, .. } = self;
        assert!(wrong.is_empty(), "{} of {asked} answers are wrong:\n{}", wrong.len(), wrong.join("\n"));
        let count = format!("{} of {asked} questions were passed over", passed_over.len());
        println!("{count}");
        assert!(*asked > 0 && passed_over.len() * 100 <= asked * most_percent, "{count}:\n{}", passed_over.join("\n"));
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
