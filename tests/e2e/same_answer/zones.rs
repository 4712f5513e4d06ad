//! `AT TIME ZONE` gives PostgreSQL's answer in the hours around a change of the clocks.

use super::answers::{Findings, Question};
use super::data::Kind;
use super::{pick, rounds};
use crate::support::{Database, Layout, Project, in_each_layout};

/// Their rules since 1980 are the same in every recent release of the zone data.
const ZONES: [&str; 5] = ["Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "Europe/Dublin", "Pacific/Apia"];

in_each_layout!(agree_with_postgres, ask, and duckdb);

fn ask(layout: Layout) {
    let (reference, mut findings) = (Database::reference(), Findings::default());
    reference.execute("SET timezone = 'UTC'");
    for (seed, mut rng) in rounds(layout, 1) {
        findings.round = seed;
        let (zone, recent, far) = (pick(&mut rng, &ZONES), rng.u32(1980..2030), rng.u32(2098..2500));
        // Each half hour near a change, as an instant and as a local time, and a day of each month.
        let times = reference.lines(&format!(
            "WITH hours AS (
               SELECT t, t AT TIME ZONE '{zone}' - t AT TIME ZONE 'UTC' AS ahead
               FROM unnest(ARRAY[{recent}, {far}]) AS year,
                 generate_series(make_date(year, 1, 1), make_date(year, 12, 31), INTERVAL '1 hour') AS t
             ), changes AS (SELECT *, ahead <> lag(ahead) OVER (ORDER BY t) AS has_changed FROM hours)
             SELECT DISTINCT t AT TIME ZONE 'UTC' + ahead * side + halves * INTERVAL '30 minutes'
             FROM changes, generate_series(0, 1) AS side, generate_series(-3, 2) AS halves
             WHERE has_changed OR (to_char(t, 'DD HH24') = '15 00' AND halves = 0)"
        ));
        let project = Project::new(layout);
        let rows: Vec<_> = times.iter().map(|time| format!("{time} | {zone}")).collect();
        project.create("src.times", "t timestamp, zone varchar(30)", &rows.join("\n"));
        let question = |name: &str| {
            let items = format!(
                "t AT TIME ZONE {name} AT TIME ZONE 'UTC' AS a, t AT TIME ZONE 'UTC' AT TIME ZONE {name} AS b, t"
            );
            let given =
                format!("unnest(CAST('{{{}}}' AS timestamp[])) AS t, CAST('{zone}' AS text) AS zone", times.join(","));
            Question {
                query: format!("SELECT {items} FROM src.times"),
                columns: ["a", "b", "t"].map(|name| (name, Kind::Timestamp)).into(),
                answer: reference.query(&format!("SELECT {items} FROM {given}")),
            }
        };
        // A zone that the row names is always converted in the engine.
        findings.ask(&project, &[question(&format!("'{zone}'")), question("zone")], "auto");
    }
    findings.assert_sound(0);
}
