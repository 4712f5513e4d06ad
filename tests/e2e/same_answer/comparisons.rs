//! Every method of comparing gives the model's table, from a table whose keys may repeat.

use fastrand::Rng;
use serde_json::json;

use super::data::cell;
use super::model::Value;
use super::{pick, rounds};
use crate::support::{Cases, Databases, Layout, Project, Server, in_each_layout};

const METHODS: [&str; 4] = ["auto", "row_by_row", "cached", "sorted"];
const CODES: [Value; 7] = [Some(""), Some("A"), Some("Z"), Some("a"), Some("a "), Some("é"), None];
const CITIES: [Value; 4] = [None, Some("Ulm"), Some("ulm"), Some("Ulm ")];

#[derive(Clone, Debug)]
struct Stored {
    sk: usize,
    code: Value,
    city: Value,
    /// The comparison's filter hides it.
    is_hidden: bool,
}

#[derive(Debug)]
struct Case {
    deletes: &'static str,
    duplicates: &'static str,
    table: Vec<Stored>,
    /// Codes and cities, in the order of their turns.
    input: Vec<(Value, Value)>,
}

in_each_layout!(agree_with_the_model, |layout| search(layout, &Databases::new(layout)), and duckdb);

#[test]
#[ignore = "run by scripts/test --set cluster"]
fn agree_with_the_model_around_a_cluster() {
    search(Layout::One(Server::Trino), &Databases::around_a_cluster());
}

fn search(layout: Layout, databases: &Databases) {
    let mut cases = Cases::default();
    for (name, mut rng) in rounds(layout, 2) {
        let case = Case::new(&mut rng);
        cases.check(&format!("{name} {case:?}"), || case.check(&Project::over(databases)));
    }
}

fn lines(table: &[Stored]) -> String {
    let line = |row: &Stored| {
        format!("{} | {} | {} | {}\n", row.sk, cell(row.code), cell(row.city), cell(row.is_hidden.then_some("1")))
    };
    table.iter().map(line).collect()
}

impl Case {
    fn new(rng: &mut Rng) -> Self {
        let duplicates = pick(rng, &["error", "insert", "sequence"]);
        let stored = |sk, rng: &mut Rng| Stored {
            sk,
            code: pick(rng, &CODES),
            city: pick(rng, &CITIES),
            is_hidden: rng.u8(..5) == 0,
        };
        let mut table: Vec<_> = (1..rng.usize(1..14)).map(|sk| stored(sk, rng)).collect();
        rng.shuffle(&mut table);
        let mut input = Vec::new();
        for code in CODES {
            let times = rng.usize(..if duplicates == "error" { 2 } else { 4 });
            input.extend((0..times).map(|_| (code, pick(rng, &CITIES))));
        }
        rng.shuffle(&mut input);
        Self { deletes: pick(rng, &["none", "all", "latest"]), duplicates, table, input }
    }

    /// New rows are numbered in the order of their keys, which is that of `CODES`.
    fn outcome(&self) -> Vec<Stored> {
        let (mut table, mut last_sk) = (self.table.clone(), self.table.len());
        for code in CODES {
            let is_own = |row: &Stored| row.code == code && !row.is_hidden;
            let mut latest = table.iter().filter(|row| is_own(row)).map(|row| row.sk).max();
            let cities: Vec<_> = self.input.iter().filter(|(own, _)| *own == code).map(|(_, city)| *city).collect();
            match self.deletes {
                "all" if cities.is_empty() => table.retain(|row| !is_own(row)),
                "latest" if cities.is_empty() => table.retain(|row| Some(row.sk) != latest),
                _ => {}
            }
            for city in cities {
                if let Some(row) = table.iter_mut().find(|row| Some(row.sk) == latest) {
                    row.city = city;
                } else {
                    last_sk += 1;
                    table.push(Stored { sk: last_sk, code, city, is_hidden: false });
                    latest = Some(last_sk);
                }
                latest = latest.filter(|_| self.duplicates == "sequence");
            }
        }
        table
    }

    fn check(&self, project: &Project) {
        let input = self.input.iter().enumerate();
        let input = input.map(|(turn, (code, city))| format!("{} | {} | {turn}\n", cell(*code), cell(*city)));
        project.create("src.places", "code varchar(5), city varchar(9), turn int", &input.rev().collect::<String>());
        let turn = if self.duplicates == "error" { "" } else { ", turn" };
        let mut steps = json!({ "places": { "query": format!("SELECT code, city{turn} FROM src.places") } });
        for method in METHODS {
            let table = format!("dwh.by_{method}");
            project.create(
                &table,
                "sk int primary key, code varchar(5), city varchar(9), hidden int",
                &lines(&self.table),
            );
            let mut comparison = json!({
                "from": "places", "table": table, "keys": ["code"], "generated_key": "sk", "filter": "hidden IS NULL",
                "deletes": self.deletes, "duplicates": self.duplicates, "method": method,
            });
            if self.deletes != "none" {
                comparison["allow_empty"] = true.into();
            }
            if self.duplicates != "error" {
                comparison["order_by"] = json!(["turn"]);
            }
            let [changes, keyed] = ["changes", "keyed"].map(|step| format!("{step}_{method}"));
            steps[&changes] = json!({ "table_comparison": comparison });
            steps[&keyed] = json!({ "key_generation": { "from": changes, "table": table, "column": "sk" } });
            steps[format!("load_{method}")] = json!({ "target": { "from": keyed, "table": table } });
        }
        project.write("compare.yaml", format!("steps: {steps:#}\n"));
        project.output(&["run", "compare.yaml"]);
        METHODS.iter().for_each(|method| project.assert_rows(&format!("dwh.by_{method}"), &lines(&self.outcome())));
    }
}
