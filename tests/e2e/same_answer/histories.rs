//! Nights of changes give the model's table in every way, with the same generated keys.

use chrono::{Days, NaiveDate};
use fastrand::Rng;
use serde_json::{Value as Json, json};

use super::data::cell;
use super::model::{Member, Role, Rules, Value, Version};
use super::{pick, rounds};
use crate::support::{Cases, Databases, Layout, Project, Server, assert_same_rows, in_each_layout};

const NIGHTS: u64 = 4;
const COLUMNS: [&str; 3] = ["city", "tier", "note"];
const VALUES: [&[Value]; 3] = [
    &[None, Some("Ulm"), Some("ulm"), Some("Ulm "), Some("Úlm"), Some("")],
    &[None, Some("0.10"), Some("2.50")],
    &[None, Some("1"), Some("2")],
];
const CODES: [Value; 5] = [None, Some("a"), Some("A"), Some("a "), Some("é")];
const MEMBER: &str = "code varchar(5), site int, city varchar(9), tier decimal(5,2), note int";

/// A name, the options of its command, and the tables that it loads with their methods.
type Flow = (&'static str, &'static [&'static str], &'static [(&'static str, &'static str)]);

const FLOWS: [Flow; 3] = [
    ("methods", &[], &[("auto", "auto"), ("row_by_row", "row_by_row"), ("cached", "cached"), ("sorted", "sorted")]),
    ("off", &["--pushdown", "off"], &[("off", "auto")]),
    ("script", &[], &[("script", "auto")]),
];

#[derive(Debug)]
struct Dimension {
    rules: Rules,
    has_flag: bool,
    open_end: Option<&'static str>,
    /// A key may come several times in a night.
    is_sequence: bool,
    /// The input says when each row takes effect.
    is_dated: bool,
}

in_each_layout!(agree_with_the_model, |layout| search(layout, &Databases::new(layout)), and duckdb);

#[test]
#[ignore = "run by scripts/test --set cluster"]
fn agree_with_the_model_around_a_cluster() {
    search(Layout::One(Server::Trino), &Databases::around_a_cluster());
}

fn search(layout: Layout, databases: &Databases) {
    let mut cases = Cases::default();
    for (name, mut rng) in rounds(layout, 1) {
        let dimension = Dimension::new(&mut rng);
        let flows = if databases.is_split() { &FLOWS[..2] } else { &FLOWS };
        cases.check(&format!("{name} {dimension:?}"), || dimension.check(&Project::over(databases), flows, &mut rng));
    }
}

fn day(text: &str) -> NaiveDate {
    text.parse().unwrap()
}

fn cells(member: &Member) -> String {
    member.key.iter().chain(&member.values).map(|value| cell(*value)).collect::<Vec<_>>().join(" | ")
}

impl Dimension {
    fn new(rng: &mut Rng) -> Self {
        let mut role = || pick(rng, &[Role::MakesVersion, Role::Corrects, Role::Overwrites, Role::Ignored]);
        let rules = Rules {
            roles: [Role::MakesVersion, role(), role()],
            detects_deletes: rng.bool(),
            closes_day_before: rng.bool(),
            first_valid_from: (rng.u8(..3) == 0).then(|| day("1900-01-01")),
        };
        let open_end = pick(rng, &[None, Some("9999-12-31"), Some("2999-01-01")]);
        Self { rules, has_flag: rng.bool(), open_end, is_sequence: rng.bool(), is_dated: rng.bool() }
    }

    fn target(&self, table: &str, method: &str) -> Json {
        let named = |role| {
            COLUMNS
                .iter()
                .zip(self.rules.roles)
                .filter(|(_, own)| *own == role)
                .map(|(name, _)| *name)
                .collect::<Vec<_>>()
        };
        let mut target = json!({
            "from": "members", "table": format!("dwh.dim_{table}"), "mode": "history", "method": method,
            "keys": ["code", "site"], "generated_key": "sk", "track": named(Role::MakesVersion),
            "valid_from": "valid_from", "valid_to": "valid_to", "open_end": self.open_end,
            "close": if self.rules.closes_day_before { "day_before" } else { "same" },
        });
        let (overwritten, ignored) = (named(Role::Overwrites), named(Role::Ignored));
        let options = [
            (self.rules.detects_deletes, "deletes", json!("latest")),
            (self.rules.detects_deletes, "allow_empty", json!(true)),
            (self.has_flag, "current_flag", json!({ "column": "is_current" })),
            (self.is_sequence, "duplicates", json!("sequence")),
            (self.is_sequence, "order_by", json!(["turn"])),
            (!overwritten.is_empty(), "overwrite", json!(overwritten)),
            (!ignored.is_empty(), "ignore", json!(ignored)),
            (self.rules.first_valid_from.is_some(), "first_valid_from", json!("1900-01-01")),
        ];
        options.into_iter().filter(|(is_set, ..)| *is_set).for_each(|(_, key, value)| target[key] = value);
        json!({ "target": target })
    }

    fn set_up(&self, project: &Project, flow: &str, tables: &[(&str, &str)]) {
        let extra = [(self.is_sequence, ", turn"), (self.is_dated, ", valid_from")];
        let extra: String = extra.iter().filter(|(is_read, _)| *is_read).map(|(_, column)| *column).collect();
        let mut steps =
            json!({ "members": { "query": format!("SELECT code, site, city, tier, note{extra} FROM src.members") } });
        let flag = if self.has_flag { ", is_current boolean" } else { "" };
        for (table, method) in tables {
            let columns = format!("sk bigint primary key, {MEMBER}, valid_from date, valid_to date{flag}");
            project.create(&format!("dwh.dim_{table}"), &columns, "");
            steps[format!("load_{table}")] = self.target(table, method);
        }
        project.write(&format!("{flow}.yaml"), format!("steps: {steps:#}\n"));
    }

    /// Most keys come, most of them nearly as they were.
    fn night(&self, table: &[Version], clock: NaiveDate, rng: &mut Rng) -> Vec<(Member, NaiveDate)> {
        let mut input = Vec::new();
        for key in CODES.into_iter().flat_map(|code| [[code, None], [code, Some("1")]]) {
            let mut values =
                table.iter().rfind(|version| version.member.key == key).map_or([None; 3], |last| last.member.values);
            let mut effective = if self.is_dated { clock - Days::new(8) } else { clock };
            for _ in 0..pick(rng, if self.is_sequence { &[0, 1, 2, 4] } else { &[0, 1, 1, 1] }) {
                for (value, choices) in values.iter_mut().zip(VALUES) {
                    *value = if rng.u8(..3) == 0 { pick(rng, choices) } else { *value };
                }
                effective = effective + Days::new(if self.is_dated { rng.u64(..3) } else { 0 });
                input.push((Member { key, values }, effective));
            }
        }
        input
    }

    fn check(&self, project: &Project, flows: &[Flow], rng: &mut Rng) {
        project.create("src.members", &format!("{MEMBER}, turn int, valid_from date"), "");
        flows.iter().for_each(|(flow, _, tables)| self.set_up(project, flow, tables));
        let mut model = Vec::new();
        for night in 0..NIGHTS {
            let clock = day("2024-02-10") + Days::new(night * 10);
            let input = self.night(&model, clock, rng);
            self.rules.load(&mut model, &input, clock);
            let mut lines: Vec<_> = input
                .iter()
                .enumerate()
                .map(|(turn, (member, day))| format!("{} | {turn} | {day}", cells(member)))
                .collect();
            rng.shuffle(&mut lines);
            project.set_rows("src.members", &lines.join("\n"));
            // A second run must change nothing, unless it goes through a sequence again.
            let runs = if night == NIGHTS - 1 && !self.is_sequence { 2 } else { 1 };
            for run in 0..runs {
                flows.iter().for_each(|(flow, options, _)| load(project, flow, options, clock, run > 0));
                let tables = flows.iter().flat_map(|(_, _, tables)| tables.iter().map(|(table, _)| *table));
                self.compare(project, tables, &model, &format!("after night {night} of\n{}\n", lines.join("\n")));
            }
        }
    }

    fn compare<'a>(&self, project: &Project, tables: impl Iterator<Item = &'a str>, model: &[Version], when: &str) {
        let row = |Version { member, from, to }: &Version| {
            let values = member.key.iter().chain(&member.values).map(|value| value.map(str::to_owned));
            let dates = [Some(from.to_string()), to.map(|to| to.to_string()).or(self.open_end.map(str::to_owned))];
            values.chain(dates).chain(self.has_flag.then(|| Some(to.is_none().to_string()))).collect()
        };
        let (wanted, keyed): (Vec<_>, _) = (model.iter().map(row).collect(), project.rows("dwh.dim_auto"));
        let found: Vec<_> = keyed.iter().map(|row| row[1..].to_vec()).collect();
        assert_same_rows(&format!("{when}dim_auto"), &found, &wanted);
        for table in tables {
            assert_same_rows(&format!("{when}dim_{table}"), &project.rows(&format!("dwh.dim_{table}")), &keyed);
        }
    }
}

fn load(project: &Project, flow: &str, options: &[&str], clock: NaiveDate, is_repeat: bool) {
    let (file, clock) = (format!("{flow}.yaml"), clock.to_string());
    if flow == "script" {
        project.database("dwh").run_script(&project.output(&["sql", &file, "--as-of", &clock])).success();
        return;
    }
    let outcome = project.json(&[&["run", &file, "--as-of", &clock], options].concat());
    for target in outcome["flows"][0]["targets"].as_array().unwrap().iter().filter(|_| is_repeat) {
        assert_eq!(["inserted", "updated", "deleted"].map(|count| target[count].as_u64()), [Some(0); 3], "{target}");
    }
}
