//! Filters on dates that are shifted, as an incremental load has them.

use chrono::{Days, NaiveDate};

use super::examined::run_without_a_scan;
use super::{ROWS, analyze, exported, exporting, is_mysql, on_each_server, write_flow};
use crate::support::{Layout, Project, Server};

/// `big` has a day and its noon for each number, from 1 January 2000. `marks` has one row.
fn days(server: Server) -> Project {
    let project = Project::new(Layout::One(server));
    let row = |number| {
        let day = NaiveDate::from_ymd_opt(2000, 1, 1).unwrap() + Days::new(number);
        format!("{number} | {day} | {day} 12:00:00")
    };
    let rows: Vec<_> = (0..ROWS).map(row).collect();
    project.create("src.big", "v int, day date, seen timestamp(0)", &rows.join("\n"));
    project.create(
        "src.marks",
        "first_day date, last_day date, seen timestamp(0)",
        "0001-01-02 | 9999-12-30 | 2013-09-08 06:00:00",
    );
    let database = project.database("src");
    database.execute("CREATE INDEX by_day ON big (day); CREATE INDEX by_seen ON big (seen)");
    ["big", "marks"].iter().for_each(|table| analyze(database, table));
    project
}

fn filtering(project: &Project, conditions: &[&str]) {
    let queries: Vec<_> = conditions.iter().map(|own| format!("SELECT v FROM src.big WHERE {own}")).collect();
    write_flow(project, &exporting(&queries));
}

on_each_server!(a_window_after_a_watermark_is_a_range_of_the_index);
fn a_window_after_a_watermark_is_a_range_of_the_index(server: Server) {
    let project = days(server);
    let mark = "(SELECT max(seen) FROM src.marks)";
    let after =
        |column: &str| format!("{column} > {mark} - interval '2 days' AND {column} < {mark} + interval '1 day'");
    filtering(&project, &[&after("seen"), &after("day"), "day >= timestamp '2013-09-07 06:00:00'"]);
    run_without_a_scan(&project);
    assert_eq!(
        [0, 1, 2].map(|number| exported(&project, number)),
        [vec![4997, 4998, 4999], vec![4998, 4999], vec![4999]]
    );
    assert!(!project.output(&["sql", "flow.yaml"]).contains("get_lock"));
}

on_each_server!(a_watermark_may_be_shifted_in_its_subquery_and_have_a_fallback);
fn a_watermark_may_be_shifted_in_its_subquery_and_have_a_fallback(server: Server) {
    let project = days(server);
    let (mark, first) = ("max(seen) - interval '1 day'", "timestamp '2013-09-08 00:00:00'");
    filtering(
        &project,
        &[
            &format!("seen > (SELECT {mark} FROM src.marks)"),
            &format!("seen > (SELECT coalesce({mark}, {first}) FROM src.marks)"),
            &format!("seen > coalesce((SELECT {mark} FROM src.marks WHERE first_day > last_day), {first})"),
        ],
    );
    run_without_a_scan(&project);
    assert_eq!([0, 1, 2].map(|number| exported(&project, number)), [vec![4998, 4999], vec![4998, 4999], vec![4999]]);
    assert!(!project.output(&["sql", "flow.yaml"]).contains("get_lock"));
}

on_each_server!(a_date_near_the_clock_needs_no_check);
fn a_date_near_the_clock_needs_no_check(server: Server) {
    let project = days(server);
    let month = "day >= date_trunc('month', current_date) - interval '1 month'";
    filtering(&project, &["day >= current_date - 7", "seen > current_timestamp - interval '1 day'", month]);
    let script = project.output(&["sql", "flow.yaml"]);
    assert!(!script.contains("outside the years"), "{script}");
    run_without_a_scan(&project);
}

on_each_server!(a_date_beyond_the_calendar_is_before_or_after_all_others);
fn a_date_beyond_the_calendar_is_before_or_after_all_others(server: Server) {
    let project = days(server);
    let (early, late) = ("(SELECT min(first_day) FROM src.marks) - 400", "(SELECT max(last_day) FROM src.marks) + 7");
    let conditions = [(early, ">"), (late, "<="), (early, "<"), (late, ">="), (late, "=")];
    let conditions = conditions.map(|(end, operator)| format!("v < 2 AND day {operator} {end}"));
    filtering(&project, &conditions.each_ref().map(String::as_str));
    let report = project.json(&["run", "flow.yaml"]);
    assert_eq!([0, 1, 2, 3, 4].map(|number| exported(&project, number).len()), [2, 2, 0, 0, 0]);
    if is_mysql(server) {
        assert_eq!(report["flows"][0]["rows_read"], 4);
    }
}
