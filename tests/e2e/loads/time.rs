//! History and the clock under a `timezone`, across both changes of the clocks.

use chrono::{DateTime, NaiveDateTime, Offset, TimeDelta, TimeZone, Utc};
use chrono_tz::Tz;
use itertools::Itertools;

use super::{Way, counts, lines, ways};
use crate::support::{Cases, Databases, Layout, Project, Server, in_each_layout};

/// North and south, ahead and behind, at UTC in winter, by half an hour, and at midnight.
const ZONES: [Tz; 5] =
    [Tz::Europe__Berlin, Tz::America__New_York, Tz::Europe__London, Tz::Australia__Lord_Howe, Tz::America__Santiago];

/// The rules of a zone are the same expression everywhere, so the layouts share the zones between them.
fn zones(layout: Layout, all: &[Tz]) -> Vec<Tz> {
    let turn = match layout {
        Layout::One(Server::Sqlite) => 0,
        Layout::One(Server::Postgres) => 1,
        Layout::One(Server::Mariadb) => 2,
        _ => 3,
    };
    all.iter().copied().skip(turn).step_by(4).collect()
}

fn in_zone(databases: &Databases, zone: Tz) -> Project {
    let project = Project::over(databases);
    project.write("downdraft.yaml", project.read("downdraft.yaml").unwrap() + &format!("timezone: {zone}\n"));
    project
}

/// MySQL's own type of instants ends in 2038, so the table is one that `create` makes.
fn create_from_text(project: &Project, table: &str, columns: &str, rows: &str) {
    let names = columns.split(", ").map(|column| column.split_once(' ').unwrap()).collect_vec();
    let file = format!("{}\n{}\n", names.iter().map(|(name, _)| name).join(","), rows.replace(" | ", ","));
    project.write("given.csv", file);
    let types = names.iter().map(|(name, ty)| format!("{name}: '{ty}'")).join(", ");
    let flow = format!(
        "steps:
  rows: {{ source: {{ file: given.csv, columns: {{ {types} }} }} }}
  load: {{ target: {{ from: rows, table: {table}, create: true, mode: replace }} }}"
    );
    project.write("given.yaml", flow);
    project.output(&["run", "given.yaml"]);
}

fn offset(zone: Tz, at: DateTime<Utc>) -> i32 {
    at.with_timezone(&zone).offset().fix().local_minus_utc()
}

/// The instants at which the clocks change in some years, to the quarter of an hour.
fn changes(zone: Tz, years: std::ops::Range<i32>) -> Vec<DateTime<Utc>> {
    let [start, end] = [years.start, years.end].map(|year| Utc.with_ymd_and_hms(year, 1, 1, 0, 0, 0).unwrap());
    let differs = |at: &DateTime<Utc>, step| offset(zone, *at) != offset(zone, *at - step);
    let (day, quarter) = (TimeDelta::days(1), TimeDelta::minutes(15));
    let days = (0..).map(|count| start + day * count).take_while(|at| *at < end).filter(|at| differs(at, day));
    days.flat_map(|at| (0..96).map(move |count| at - quarter * count)).filter(|at| differs(at, quarter)).collect()
}

fn instant(at: DateTime<Utc>) -> String {
    format!("{}+00", at.naive_utc())
}

fn local(zone: Tz, at: DateTime<Utc>) -> NaiveDateTime {
    at.with_timezone(&zone).naive_local()
}

fn repeats(zone: Tz, at: DateTime<Utc>) -> bool {
    zone.from_local_datetime(&local(zone, at)).single().is_none()
}

const HISTORY: &str = "mode: history, keys: [id], valid_from: since, valid_to: upto, deletes: latest";

const FACTS: &str = "steps:
  found:
    lookup:
      { from: src.calls, table: dwh.dim, keys: { ship: id }, columns: { state: state }, as_of: at,
        valid_from: since, valid_to: upto }
  some: { query: 'SELECT n, state FROM found' }
  load: { target: { from: some, table: dwh.facts, mode: replace } }";

/// Ship 1 changes in each run, and ship 2 comes and goes. No version is lost, and each fact finds the one of its time.
fn nights(databases: &Databases, zone: Tz, has_instants: bool, ways: &[Way], seed: u64) {
    let (project, mut random) = (in_zone(databases, zone), fastrand::Rng::with_seed(seed));
    project.create("src.ships", "id int, state int", "");
    project.create("dwh.facts", "n int, state int", "");
    if !has_instants {
        let digits = [0, 6][seed as usize / 2 % 2];
        project.create(
            "dwh.dim",
            &format!("id int, state int, since timestamp({digits}), upto timestamp({digits})"),
            "",
        );
    }
    let target = format!("from: src.ships, table: dwh.dim, create: true, {HISTORY}");
    project.write("load.yaml", format!("steps: {{ load: {{ target: {{ {target} }} }} }}"));
    project.write("facts.yaml", FACTS);

    let mut runs = Vec::new();
    for change in changes(zone, 2025..2026) {
        let jump = (offset(zone, change) - offset(zone, change - TimeDelta::hours(1))).abs() / 60;
        let before = random.i32(2..jump - 2);
        // The last two before the change are met again after it: by an earlier local time, and by the same.
        let minutes = [-before - 1, -before, random.i32(0..jump - before - 1), jump - before, 200];
        runs.extend(minutes.map(|minutes| change + TimeDelta::minutes(minutes.into())));
    }
    for ((state, at), way) in runs.iter().enumerate().zip(ways.iter().cycle()) {
        let second = if (state + seed as usize).is_multiple_of(2) { format!("\n 2 | {state}") } else { String::new() };
        project.set_rows("src.ships", &format!("1 | {state} {second}"));
        way.run(&project, &["load.yaml", "--as-of", &at.to_rfc3339()]).success();
    }
    let states = |ship| {
        project
            .database("dwh")
            .lines(&format!("SELECT state FROM dim WHERE id = {ship} AND since < upto ORDER BY since"))
    };
    assert_eq!(states(1), (0..runs.len()).map(|state| state.to_string()).collect_vec());
    assert_eq!(states(2).len(), runs.len() / 2);

    let around =
        runs.iter().flat_map(|at| [-1, 0, random.i64(-7200..7200)].map(|seconds| *at + TimeDelta::seconds(seconds)));
    // A column without a zone cannot tell the two passes of the repeated hour apart.
    let facts = around.filter(|at| has_instants || !repeats(zone, *at)).collect_vec();
    let rows = facts.iter().enumerate().map(|(n, at)| format!("{n} | 1 | {}", instant(*at))).join("\n");
    create_from_text(&project, "src.calls", "n int, ship int, at timestamptz", &rows);
    let state =
        |at: &DateTime<Utc>| runs.iter().rposition(|run| run <= at).map_or("NULL".into(), |run| run.to_string());
    let expected = facts.iter().enumerate().map(|(n, at)| format!("{n} | {}", state(at))).collect_vec();
    for way in ways {
        way.run(&project, &["facts.yaml"]).success();
        assert_eq!(lines(&project, "*", "facts"), expected, "{way:?}");
    }
}

in_each_layout!(seeded_runs_and_facts_cross_both_changes, |layout| {
    let (databases, mut cases) = (Databases::new(layout), Cases::default());
    for (seed, (zone, has_instants)) in itertools::iproduct!(zones(layout, &ZONES), [true, false]).enumerate() {
        let mut ways = ways(layout);
        ways.rotate_left(seed / 2 % 2);
        cases.check(&format!("{zone} {has_instants}"), || nights(&databases, zone, has_instants, &ways, seed as u64));
    }
});

/// Each instant around each change since 1900 becomes its local time, and each local time its first instant.
fn convert_both_ways(databases: &Databases, zone: Tz, ways: &[Way]) {
    let project = in_zone(databases, zone);
    let around = |at: DateTime<Utc>| [-901, 0, 3599, 3600, 9_000_000].map(|seconds| at + TimeDelta::seconds(seconds));
    let times = changes(zone, 1900..2099).into_iter().flat_map(around).collect_vec();
    let rows = times.iter().enumerate().map(|(id, at)| format!("{id} | {} | {}", instant(*at), local(zone, *at)));
    create_from_text(&project, "src.times", "id int, at timestamptz, wall timestamp", &rows.collect_vec().join("\n"));
    project.create("dwh.walls", "id int, since timestamp(6), upto timestamp(6)", "");
    project.declare("dwh.instants", "id int, since timestamptz");
    let flow = format!(
        "steps:
  ats: {{ query: 'SELECT id, at AS since FROM src.times' }}
  walls: {{ query: 'SELECT id, wall AS since FROM src.times' }}
  to_walls: {{ target: {{ from: ats, table: dwh.walls, {HISTORY} }} }}
  to_instants: {{ target: {{ from: walls, table: dwh.instants, create: true, {HISTORY} }} }}"
    );
    project.write("load.yaml", flow);
    let first = |at: &DateTime<Utc>| zone.from_local_datetime(&local(zone, *at)).earliest().unwrap().to_utc();
    for way in ways {
        project.database("dwh").execute("DELETE FROM walls; DROP TABLE IF EXISTS instants");
        way.run(&project, &["load.yaml", "--as-of=2025-01-01"]).success();
        let walls = times.iter().enumerate().map(|(id, at)| format!("{id} | {} | 9999-12-31", local(zone, *at)));
        project.assert_rows("dwh.walls", &walls.collect_vec().join("\n"));
        let instants = times.iter().enumerate().map(|(id, at)| format!("{id} | {}", instant(first(at))));
        project.assert_rows("dwh.instants", &instants.collect_vec().join("\n"));
    }
}

in_each_layout!(
    each_time_is_converted_by_its_own_offset,
    |layout| {
        let (databases, mut cases) = (Databases::new(layout), Cases::default());
        let odd = [Tz::Africa__Casablanca, Tz::America__Sao_Paulo, Tz::Africa__Cairo, Tz::Pacific__Apia, Tz::Asia__Kolkata];
        let ways = ways(layout);
        for (turn, zone) in zones(layout, &[ZONES, odd].concat()).into_iter().enumerate() {
            let ways = if turn == 0 { &ways[..] } else { &ways[turn % 2..][..1] };
            cases.check(zone.name(), || convert_both_ways(&databases, zone, ways));
        }
    },
    and duckdb
);

in_each_layout!(events_of_the_repeated_hour_keep_their_order, |layout| {
    let project = in_zone(&Databases::new(layout), Tz::Europe__Berlin);
    let times = [
        "2025-10-25 12:00:00",
        "2025-10-26 00:30:00",
        "2025-10-26 01:10:00",
        "2025-10-26 01:30:00",
        "2025-10-26 01:30:01",
        "2025-10-26 01:45:00",
    ];
    let events = times.iter().enumerate().map(|(n, at)| format!("1 | {n} | {at}+00")).collect_vec();
    project.create("dwh.dim", "id int, state int, since timestamp(0), upto timestamp(0)", "");
    let target = format!("from: src.events, table: dwh.dim, {HISTORY}, duplicates: sequence, order_by: [since]");
    project.write("load.yaml", format!("steps: {{ load: {{ target: {{ {target} }} }} }}"));
    for (way, batch) in itertools::iproduct!(ways(layout), [6, 2]) {
        project.set_rows("dwh.dim", "");
        for rows in events.chunks(batch) {
            create_from_text(&project, "src.events", "id int, state int, since timestamptz", &rows.join("\n"));
            way.run(&project, &["load.yaml", "--as-of=2025-11-01"]).success();
        }
        let versions = project.rows("dwh.dim").into_iter().map(|row| row.into_iter().flatten().collect_vec());
        let versions = versions.sorted_by_key(|row| row[2].clone()).collect_vec();
        assert_eq!(versions.iter().map(|row| &row[1]).join(""), "012345");
        assert!(versions.iter().tuple_windows().all(|(a, b)| a[2] < a[3] && a[3] == b[2]), "{versions:?}");
        assert_eq!([&versions[1][2], &versions[5][2]], ["2025-10-26 02:30:00", "2025-10-26 02:45:00"]);
    }
});

in_each_layout!(local_times_and_dates_find_versions_that_hold_instants, |layout| {
    let project = in_zone(&Databases::new(layout), Tz::America__New_York);
    project.create("src.ships", "id int, state int", "1 | 0");
    let target = format!("from: src.ships, table: dwh.dim, create: true, {HISTORY}, first_valid_from: 2025-01-01");
    project.write("load.yaml", format!("steps: {{ load: {{ target: {{ {target} }} }} }}"));
    project.output(&["run", "load.yaml", "--as-of=2025-06-01"]);
    project.set_rows("src.ships", "1 | 1");
    project.output(&["run", "load.yaml", "--as-of=2025-07-01"]);
    assert_eq!(counts(&project, &["run", "load.yaml", "--as-of=2025-07-02"], "dwh.dim"), [0, 0, 0]);
    let rows = "1 | 1 | 2024-12-31 23:59:59 \n 2 | 1 | 2025-01-01 \n 3 | 1 | 2025-06-30 23:59:59 \n 4 | 1 | 2025-07-01";
    project.create("src.calls", "n int, ship int, at timestamp(6)", rows);
    project.create("dwh.facts", "n int, state int", "");
    let each = [
        ("at", "NULL 0 0 1"),
        ("CAST(at AS date)", "NULL 0 0 1"),
        ("\"'2025-07-01 00:00:00'\"", "1 1 1 1"),
        ("\"'2025-07-01 03:59:59+00'\"", "0 0 0 0"),
        ("current_date", "1 1 1 1"),
        ("current_timestamp - interval '1 second'", "0 0 0 0"),
    ];
    for ((as_of, expected), way) in each.into_iter().zip(ways(layout).into_iter().cycle()) {
        project.write("facts.yaml", FACTS.replace("as_of: at", &format!("as_of: {as_of}")));
        way.run(&project, &["facts.yaml", "--as-of=2025-07-01"]).success();
        assert_eq!(project.database("dwh").lines("SELECT state FROM facts ORDER BY n").join(" "), expected, "{as_of}");
    }
});

#[test]
fn times_from_the_clock_are_the_instants_that_postgres_gives() {
    let expressions = [
        "CLOCK",
        "CLOCK - interval '2 hours'",
        "CLOCK - interval '3 days'",
        "CLOCK + interval '5 months'",
        "date_trunc('hour', CLOCK)",
        "date_trunc('day', CLOCK)",
        "date_trunc('year', CLOCK)",
        "CAST(CLOCK AS date)",
        "CAST(CLOCK AS date) - 200",
    ];
    let list = |clock: &str| {
        let item = |(n, text): (usize, &&str)| format!("CAST({} AS timestamptz) AS t{n}", text.replace("CLOCK", clock));
        expressions.iter().enumerate().map(item).join(", ")
    };
    let databases = Databases::new(Layout::One(Server::Postgres));
    for zone in [Tz::Europe__Berlin, Tz::Europe__London] {
        let project = in_zone(&databases, zone);
        let dwh = project.database("dwh");
        let flow = format!(
            "steps:
  times: {{ query: \"SELECT {}\" }}
  load: {{ target: {{ from: times, table: dwh.times, create: true, mode: replace }} }}",
            list("current_timestamp")
        );
        project.write("load.yaml", flow);
        let check = |clock: &str| {
            dwh.execute(&format!("SET timezone = '{zone}'"));
            assert_eq!(
                dwh.lines("TABLE times"),
                dwh.lines(&format!("SELECT {} FROM times", list(clock))),
                "{zone} {clock}"
            );
        };
        let clocks = ["2025-02-01T09:00:00Z", "2025-03-30T01:30:00Z", "2025-10-26T00:30:00Z", "2025-10-26T01:30:00Z"];
        for (clock, way) in clocks.into_iter().zip([Way::Pushed, Way::Engine].into_iter().cycle()) {
            way.run(&project, &["load.yaml", "--as-of", clock]).success();
            check(&format!("timestamptz '{clock}'"));
        }
        Way::Script.run(&project, &["load.yaml"]).success();
        assert_eq!(dwh.lines("SELECT t6 = date_trunc('year', t0) AND t7 = t5 FROM times"), ["t"]);
    }
}

#[test]
fn a_series_of_days_may_end_at_the_clock() {
    let project = in_zone(&Databases::new(Layout::One(Server::Sqlite)), Tz::Europe__Berlin);
    let flow = "steps:
  days: { query: \"SELECT count(*) AS n FROM generate_series(date '2025-01-01', current_date, interval '1 day') d\" }
  out: { target: { from: days, file: out.csv } }";
    project.write("days.yaml", flow);
    project.output(&["run", "days.yaml", "--as-of=2025-01-05"]);
    assert_eq!(project.read("out.csv").unwrap(), "n\n5\n");
}
