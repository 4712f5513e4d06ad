//! A set of events gives the model's table in any order, however it is cut into runs and repeated.
//!
//! Each delivery of a set has a key of its own, so a few runs try hundreds of them. Each run goes in another way.

use std::collections::HashMap;

use chrono::{NaiveDate, TimeDelta};
use fastrand::Rng;
use itertools::Itertools;
use serde_json::{Value as Json, json};

use super::data::cell;
use super::event_model::{Event, Role, Rules, Values, Version, adopted, counting};
use super::{pick, rounds};
use crate::support::{Cases, Databases, Project, Row, in_each_layout};

const SETS: usize = 25;
const NIGHTS: usize = 4;
const DAYS: i64 = 10;
/// With `remember`, the horizon moves on by this many days each night.
const PACE: i64 = 2;
const COLUMNS: [&str; 3] = ["city", "tier", "note"];
const VALUES: [&[Option<&str>]; 3] =
    [&[None, Some("Ulm"), Some("ulm"), Some("Ulm ")], &[None, Some("1"), Some("2")], &[None, Some("")]];
const MEMBER: &str = "id int, code varchar(5), city varchar(9), tier int, note varchar(3)";

#[derive(Debug)]
struct Target {
    is_history: bool,
    rules: Rules,
    open_end: Option<&'static str>,
    closes_day_before: bool,
    forgets: bool,
}

/// The events of one key, each with a night on which it comes.
struct Delivery {
    code: Option<&'static str>,
    /// What the table has at first.
    initial: Vec<Version>,
    events: Vec<(usize, Event)>,
}

in_each_layout!(
    give_one_table_in_any_order,
    |layout| {
        let (databases, mut cases) = (Databases::new(layout), Cases::default());
        for (round, (name, mut rng)) in rounds(layout, 1).enumerate() {
            let is_history = (round + usize::from(databases.is_split())) % 4 != 1;
            let target = Target::new(is_history, &mut rng);
            cases.check(&format!("{name} {target:?}"), || target.check(&databases, &mut rng));
        }
    },
    and duckdb
);

fn first_day() -> NaiveDate {
    NaiveDate::from_ymd_opt(2024, 2, 25).unwrap()
}

fn date(day: i64) -> String {
    (first_day() + TimeDelta::days(day)).to_string()
}

fn day(date: &str) -> i64 {
    (date.parse::<NaiveDate>().unwrap() - first_day()).num_days()
}

/// Most events differ little from each other, or not at all.
fn events(count: usize, rng: &mut Rng) -> Vec<Event> {
    let usual = VALUES.map(|choices| pick(rng, choices));
    let event = |turn| {
        let values = std::array::from_fn(|at| if rng.u8(..4) == 0 { pick(rng, VALUES[at]) } else { usual[at] });
        Event { day: rng.i64(0..DAYS), turn: Some(turn), values: (rng.u8(..5) > 0).then_some(values) }
    };
    (0..count).map(event).collect()
}

/// Every order of some events and every cut of it into runs, as the night of each event.
fn all_schedules(count: usize) -> Vec<Vec<usize>> {
    let has_no_gap = |nights: &Vec<usize>| nights.iter().all(|night| *night == 0 || nights.contains(&(night - 1)));
    (0..count).map(|_| 0..NIGHTS).multi_cartesian_product().filter(has_no_gap).collect()
}

impl Target {
    fn new(is_history: bool, rng: &mut Rng) -> Self {
        let mut role = || pick(rng, &[Role::MakesVersion, Role::Corrects, Role::Overwrites]);
        let rules = Rules { roles: [Role::MakesVersion, role(), role()], first_day: rng.bool().then_some(-400) };
        let open_end = pick(rng, &[None, Some("9999-12-31")]);
        Self { is_history, rules, open_end, closes_day_before: rng.bool(), forgets: rng.bool() }
    }

    fn step(&self) -> Json {
        let mut target = json!({
            "from": "src.feed", "table": "dwh.members", "mode": "upsert", "keys": ["id", "code"],
            "generated_key": "sk", "events": { "order_by": ["since", "turn DESC"], "delete_when": "is_gone" },
        });
        if self.forgets {
            target["events"]["remember"] = "30d".into();
        }
        if self.is_history {
            let named = |role| (0..3).filter(|at| self.rules.roles[*at] == role).map(|at| COLUMNS[at]).collect_vec();
            let history = json!({
                "mode": "history", "track": named(Role::MakesVersion), "overwrite": named(Role::Overwrites),
                "valid_from": "since", "valid_to": "until", "current_flag": "live", "open_end": self.open_end,
                "close": if self.closes_day_before { "day_before" } else { "same" },
                "first_valid_from": self.rules.first_day.map(date),
            });
            history.as_object().unwrap().iter().for_each(|(key, value)| target[key] = value.clone());
        }
        json!({ "target": target })
    }

    /// The first set comes in every possible way, and each of the others in four random ones, with repeats.
    fn deliveries(&self, rng: &mut Rng) -> Vec<Delivery> {
        let mut deliveries = Vec::new();
        for set in 0..SETS {
            let earlier = events(pick(rng, &[0, 0, 1, 4]), rng);
            let mut initial = Rules { first_day: None, ..self.rules }.history(&earlier);
            initial.truncate(if self.is_history { usize::MAX } else { 1 });
            let events = events(if set == 0 { NIGHTS } else { rng.usize(1..10) }, rng);
            let code = pick(rng, &[None, Some("a"), Some("A")]);
            let mut at_random = |_| (0..events.len() * 3 / 2).map(|_| rng.usize(..NIGHTS)).collect_vec();
            let schedules = if set == 0 { all_schedules(NIGHTS) } else { (0..4).map(&mut at_random).collect() };
            for nights in schedules {
                let in_time = |(night, event): (usize, &Event)| {
                    (if self.forgets { night.min((event.day / PACE) as usize) } else { night }, *event)
                };
                let events = nights.into_iter().zip(events.iter().cycle()).map(in_time).collect();
                deliveries.push(Delivery { code, initial: initial.clone(), events });
            }
        }
        deliveries
    }

    fn check(&self, databases: &Databases, rng: &mut Rng) {
        let (project, deliveries) = (Project::over(databases), self.deliveries(rng));
        let member = |id: usize, values: &Values| {
            format!("{id} | {} | {}", cell(deliveries[id].code), values.iter().map(|value| cell(*value)).join(" | "))
        };
        let initial = deliveries.iter().enumerate().flat_map(|(id, own)| own.initial.iter().map(move |row| (id, row)));
        let mut initial =
            initial.zip(1..).map(|((id, row), sk)| format!("{sk} | {}{}", member(id, &row.values), self.period(row)));
        let period = if self.is_history { ", since date, until date, live boolean" } else { "" };
        project.create(
            "dwh.members",
            &format!("sk bigint not null primary key, {MEMBER}{period}"),
            &initial.join("\n"),
        );
        project.create("src.feed", &format!("{MEMBER}, since date, turn int, is_gone boolean"), "");
        project.write("flow.yaml", json!({ "steps": { "load": self.step() } }).to_string());

        let mut before = project.rows("dwh.members");
        let ways = if databases.is_split() { 2 } else { 3 };
        for (night, way) in (0..NIGHTS).zip(rng.usize(..ways)..) {
            let mut lines = Vec::new();
            for (id, delivery) in deliveries.iter().enumerate() {
                for (_, Event { day, turn, values }) in delivery.events.iter().filter(|(own, _)| *own == night) {
                    let (cells, turn) = (member(id, &values.unwrap_or_default()), 100 - turn.unwrap());
                    lines.push(format!("{cells} | {} | {turn} | {}", date(*day), values.is_none()));
                }
            }
            rng.shuffle(&mut lines);
            project.set_rows("src.feed", &lines.join("\n"));
            let clock = format!("--as-of={}", date(30 + night as i64 * PACE));
            match way % ways {
                0 => project.output(&["run", "flow.yaml", &clock]),
                1 => project.output(&["run", "flow.yaml", &clock, "--pushdown=off"]),
                _ => project.database("dwh").run_script(&project.output(&["sql", "flow.yaml", &clock])).success(),
            };
            let after = project.rows("dwh.members");
            let [rows_before, rows] = [&before, &after].map(|rows| rows.iter().into_group_map_by(|row| id_of(row)));
            for (id, delivery) in deliveries.iter().enumerate() {
                let of_key =
                    |rows: &HashMap<_, Vec<&Row>>| rows.get(&id).into_iter().flatten().copied().cloned().collect_vec();
                self.check_key(delivery, night, &of_key(&rows_before), &of_key(&rows));
            }
            before = after;
        }
    }

    fn check_key(&self, delivery: &Delivery, night: usize, before: &[Row], rows: &[Row]) {
        let arrived = |nights: usize| {
            let events = delivery.events.iter().filter(|(own, _)| *own < nights).map(|(_, event)| *event);
            adopted(&delivery.initial).into_iter().chain(events).collect_vec()
        };
        let about = || format!("after night {night} of {:?} and {:?}: {rows:?}", delivery.initial, delivery.events);
        let events = arrived(night + 1);
        if !self.is_history {
            let last = events.iter().filter(|event| event.turn.is_some()).max_by_key(|event| (event.day, event.turn));
            let wanted = last.map_or(delivery.initial.first().map(|row| row.values), |event| event.values);
            assert_eq!(rows.iter().map(|row| values_of(row)).collect_vec(), Vec::from_iter(wanted), "{}", about());
            return;
        }
        let stored = rows.iter().map(|row| self.version(row)).sorted_by_key(|own| own.from).collect_vec();
        // Only an event that takes the place of another at its very time can leave a version over.
        let stays = |nights| counting(&arrived(nights)).iter().all(|event| counting(&events).contains(event));
        let is_undisturbed = (0..=night).all(stays);
        let found = if is_undisturbed { stored } else { self.rules.tidied(&stored) };
        assert_eq!(found, self.rules.history(&events), "{}", about());
        for old in before {
            let same =
                rows.iter().find(|row| row[0] == old[0]).unwrap_or_else(|| panic!("{old:?} is gone {}", about()));
            let keeps_meaning = self.rules.are_alike(&values_of(old), &values_of(same));
            assert!(keeps_meaning || !is_undisturbed, "{old:?} has changed {}", about());
        }
    }

    /// The history columns of a row, as further cells.
    fn period(&self, version: &Version) -> String {
        let end = version.to.map(|to| date(to - i64::from(self.closes_day_before)));
        let cells = [date(version.from), cell(end.as_deref().or(self.open_end)), version.to.is_none().to_string()];
        cells.iter().filter(|_| self.is_history).map(|cell| format!(" | {cell}")).join("")
    }

    fn version(&self, row: &Row) -> Version {
        let end = row[7].as_deref().filter(|end| Some(*end) != self.open_end);
        assert_eq!(row[8], Some(end.is_none().to_string()), "the flag of {row:?}");
        assert!(row[7].is_some() || self.open_end.is_none(), "the end of {row:?}");
        let to = end.map(|end| day(end) + i64::from(self.closes_day_before));
        Version { from: day(row[6].as_deref().unwrap()), to, values: values_of(row) }
    }
}

fn id_of(row: &Row) -> usize {
    row[1].as_deref().unwrap().parse().unwrap()
}

fn values_of(row: &Row) -> Values {
    std::array::from_fn(|at| *VALUES[at].iter().find(|choice| **choice == row[3 + at].as_deref()).unwrap())
}
