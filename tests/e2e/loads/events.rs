//! Targets with `events` over the years: tables that are emptied, restored and altered, and events that are forgotten.

use super::{counts, lines};
use crate::support::{Layout, Outcome, Project, Server, on_each_server};

const SQLITE: Layout = Layout::One(Server::Sqlite);
const FEED: &str = "id int, seq int, op varchar(1), city varchar(9)";
const DATED_FEED: &str = "id int, since date, op varchar(1), city varchar(9)";
const PEOPLE: &str = "id int primary key, city varchar(9)";
const DIM: &str = "sk int primary key, id int, city varchar(9), since date, till date";
const UPSERT: &str = "table: dwh.people, mode: upsert, keys: [id]";
const HISTORY: &str = "table: dwh.dim, mode: history, keys: [id], generated_key: sk, valid_from: since, valid_to: till";

fn write_flow(project: &Project, target: &str, events: &str) {
    let events = format!("events: {{ {events}, delete_when: \"op = 'D'\" }}");
    project.write("flow.yaml", format!("steps:\n  load:\n    target: {{ from: src.feed, {target}, {events} }}\n"));
}

fn upsert(layout: Layout, events: &str) -> Project {
    let project = Project::new(layout);
    project.create("src.feed", FEED, "");
    project.create("dwh.people", PEOPLE, "");
    write_flow(&project, UPSERT, events);
    project
}

fn history(layout: Layout, events: &str) -> Project {
    let project = Project::new(layout);
    project.create("src.feed", DATED_FEED, "");
    project.create("dwh.dim", DIM, "");
    write_flow(&project, HISTORY, events);
    project
}

fn deliver(project: &Project, clock: &str, events: &str) -> Outcome {
    project.set_rows("src.feed", events);
    project.call(&["run", "flow.yaml", "--as-of", clock])
}

#[track_caller]
fn load(project: &Project, events: &str) {
    deliver(project, "2024-06-01", events).success();
}

#[test]
fn a_table_that_was_emptied_restored_or_dropped_is_put_right() {
    let project = upsert(SQLITE, "order_by: [seq]");
    load(&project, "1 | 1 | I | Oslo \n 1 | 2 | U | Lima \n 2 | 1 | I | Rome \n 2 | 2 | D | NULL \n 3 | 1 | I | Cork");
    for backup in ["", "1 | Oslo \n 2 | Rome \n 3 | Cork"] {
        project.set_rows("dwh.people", backup);
        load(&project, "1 | 1 | I | Oslo \n 2 | 1 | I | Rome");
        project.assert_rows("dwh.people", "1 | Lima \n 3 | Cork");
    }
    project.database("dwh").execute("DROP TABLE people");
    write_flow(&project, &format!("{UPSERT}, create: true"), "order_by: [seq]");
    load(&project, "");
    assert_eq!(project.database("dwh").query("SELECT * FROM people")[0].len(), 2, "`seq` and `op` are left out");
    project.assert_rows("dwh.people", "1 | Lima \n 3 | Cork");

    let project = history(SQLITE, "order_by: [since]");
    load(&project, "1 | 2024-01-05 | I | Oslo \n 1 | 2024-01-09 | U | Lima \n 1 | 2024-01-02 | U | Oslo");
    for backup in ["", "1 | 1 | Oslo | 2024-01-05 | 9999-12-31"] {
        project.set_rows("dwh.dim", backup);
        load(&project, "1 | 2024-01-05 | I | Oslo");
        project
            .assert_rows("dwh.dim", "1 | 1 | Oslo | 2024-01-02 | 2024-01-09 \n 2 | 1 | Lima | 2024-01-09 | 9999-12-31");
    }
}

#[test]
fn a_row_that_has_its_order_outranks_older_events() {
    let project = Project::new(SQLITE);
    project.create("src.feed", FEED, "");
    project.create("dwh.people", "id int primary key, seq int, city varchar(9)", "1 | 5 | Oslo \n 2 | 5 | Rome");
    write_flow(&project, UPSERT, "order_by: [seq]");
    load(&project, "1 | 4 | D | NULL \n 2 | 5 | U | Lima");
    project.assert_rows("dwh.people", "1 | 5 | Oslo \n 2 | 5 | Lima");
    // A new snapshot was loaded in between.
    project.set_rows("dwh.people", "2 | 9 | Cork");
    load(&project, "2 | 7 | U | Bern");
    project.assert_rows("dwh.people", "2 | 9 | Cork");
}

#[test]
fn an_event_without_a_place_fails_the_run() {
    let project = history(SQLITE, "order_by: [op]");
    for (events, words) in [
        ("7 | 2024-01-01 | NULL | Oslo", "id = 7 has NULL in its order_by"),
        ("7 | NULL | I | Oslo", "id = 7 has NULL as its since"),
        ("7 | 9999-12-31 | I | Oslo", "at or after the open end"),
        ("7 | 2024-01-01 | I | Oslo \n 7 | 2024-01-02 | I | Oslo", "two events of id = 7 differ"),
    ] {
        deliver(&project, "2024-06-01", events).failure(1, &[words]);
    }
    write_flow(&project, &format!("{HISTORY}, ignore: [city]"), "order_by: [op]");
    load(&project, "7 | 2024-01-01 | I | Oslo");
    load(&project, "7 | 2024-01-01 | I | Lima");
    project.assert_rows("dwh.dim", "1 | 7 | Oslo | 2024-01-01 | 9999-12-31");
}

#[test]
fn an_old_table_keeps_its_oddities() {
    let project = history(SQLITE, "order_by: [since]");
    let old =
        "1 | 1 | Oslo | NULL | 2024-01-05 \n 2 | 1 | Bern | 2024-01-05 | 2024-01-05 \n 3 | 1 | Lima | 2024-01-05 | NULL
        4 | 2 | Cork | 2024-01-01 | 2024-01-09 \n 5 | 2 | Riga | 2024-01-03 | 2024-01-03";
    project.set_rows("dwh.dim", old);
    load(&project, "1 | 2024-01-01 | U | Oslo \n 1 | 2024-01-07 | U | Lima \n 2 | 2024-01-04 | U | Cork");
    project.assert_rows("dwh.dim", old);

    let project = upsert(SQLITE, "order_by: [seq]");
    project.database("dwh").execute("DROP TABLE people");
    project.create("dwh.people", "id int, city varchar(9)", "1 | Oslo \n 1 | Lima");
    deliver(&project, "2024-06-01", "1 | 1 | U | Rome").failure(1, &["several rows with id = 1"]);
}

on_each_server!(a_new_column_loses_nothing_and_makes_no_version);
fn a_new_column_loses_nothing_and_makes_no_version(server: Server) {
    let project = history(Layout::One(server), "order_by: [since]");
    let first = "1 | 2024-01-01 | I | Oslo \n 1 | 2024-01-05 | U | Lima \n 2 | 2024-01-01 | I | Rome";
    load(&project, first);
    project.database("src").execute("ALTER TABLE feed ADD tier int");
    project.database("dwh").execute("ALTER TABLE dim ADD tier int; UPDATE dim SET tier = 7 WHERE city = 'Oslo'");
    project.declare("src.feed", &format!("{DATED_FEED}, tier int"));
    project.declare("dwh.dim", &format!("{DIM}, tier int"));
    load(&project, "1 | 2024-01-09 | U | Lima | 8 \n 2 | 2024-01-01 | I | Rome | 9");
    let rows = "1 | 1 | Oslo | 2024-01-01 | 2024-01-05 | 7 \n 2 | 1 | Lima | 2024-01-05 | 9999-12-31 | 8
        3 | 2 | Rome | 2024-01-01 | 9999-12-31 | 9";
    project.assert_rows("dwh.dim", rows);
    deliver(&project, "2024-06-01", "2 | 2024-01-01 | I | Rome | 1").failure(1, &["id = 2", "differ"]);

    // The column goes from the feed for a night, and comes back.
    project.database("src").execute("ALTER TABLE feed DROP COLUMN tier");
    project.declare("src.feed", DATED_FEED);
    load(&project, "1 | 2024-01-12 | U | Lima");
    project.database("src").execute("ALTER TABLE feed ADD tier int");
    project.declare("src.feed", &format!("{DATED_FEED}, tier int"));
    load(&project, "1 | 2024-01-15 | U | Lima | 8");
    project.assert_rows("dwh.dim", rows);
}

on_each_server!(the_events_table_grows_with_its_target);
fn the_events_table_grows_with_its_target(server: Server) {
    let project = Project::new(Layout::One(server));
    project.create("src.feed", "id int, since date, op varchar(1), city varchar(4)", "1 | 2024-01-01 | I | Oslo");
    let options = "create: true, columns: { note: int }, on_drift: alter, unknown_member: { sk: 0, id: 2 }";
    write_flow(&project, &format!("{HISTORY}, {options}, post_sql: UPDATE dim SET note = 1"), "order_by: [since]");
    project.output(&["run", "flow.yaml"]);
    project.database("src").execute("DROP TABLE feed");
    let events = "1 | 2024-01-03 | U | Oslo | 5 \n 2 | 2024-01-02 | I | Ouagadougou | 6";
    project.create("src.feed", "id int, since date, op varchar(1), city varchar(11), tier int", events);
    for command in ["diff", "run"] {
        assert_eq!(counts(&project, &[command, "flow.yaml"], "dwh.dim"), [1, 1, 0], "{command}");
    }
    project.declare("dwh.dim", "sk bigint, id int, city varchar(11), tier int, note int, since date");
    project.assert_rows(
        "dwh.dim",
        "0 | 2 | NULL | NULL | 1 | 1900-01-01 \n 1 | 1 | Oslo | 5 | 1 | 2024-01-01
         2 | 2 | Ouagadougou | 6 | 1 | 2024-01-02",
    );
}

#[test]
fn a_flow_may_read_the_table_that_it_creates_and_leave_columns_out() {
    let project = Project::new(SQLITE);
    project.create("src.feed", FEED, "1 | 2 | I | Oslo");
    let flow = "steps:
  fresh:
    query: SELECT * FROM src.feed WHERE seq > (SELECT coalesce(max(seq), 0) - 5 FROM dwh.people)
  load:
    target: { from: fresh, table: dwh.people, mode: upsert, keys: [id], create: true, columns: { seq: int },
              on_drift: ignore, events: { order_by: [seq], delete_when: \"op = 'D'\" } }";
    project.write("flow.yaml", flow);
    project.output(&["run", "flow.yaml"]);
    project.database("src").execute("ALTER TABLE feed ADD tier int; INSERT INTO feed VALUES (1, 3, 'U', 'Lima', 7)");
    project.output(&["run", "flow.yaml"]);
    assert_eq!(lines(&project, "*", "people"), ["1 | Lima | 3"]);
}

#[test]
fn remembered_events_are_never_read_under_another_meaning() {
    let project = upsert(SQLITE, "order_by: [seq]");
    load(&project, "1 | 1 | I | Oslo");
    for (target, events, words) in [
        ("table: dwh.people, mode: upsert, keys: [id, city]", "order_by: [seq]", "by the keys (id), not (city, id)"),
        (UPSERT, "order_by: [seq DESC]", "in the order of (seq), not (seq_desc)"),
    ] {
        write_flow(&project, target, events);
        project.call(&["run", "flow.yaml"]).failure(2, &[words, "DROP TABLE", "downdraft_events_people"]);
    }
    write_flow(&project, UPSERT, "order_by: [seq]");
    let database = project.database("dwh");
    database.execute("ALTER TABLE downdraft_events_people RENAME downdraft_event_v1 TO downdraft_event_v2");
    project.call(&["run", "flow.yaml"]).failure(2, &["this version of Downdraft"]);
    database.execute("DROP TABLE downdraft_events_people");
    load(&project, "2 | 1 | I | Rome");
    project.assert_rows("dwh.people", "1 | Oslo \n 2 | Rome");
}

/// PostgreSQL has the shortest names, and cuts longer ones without an error.
#[test]
fn long_names_get_events_tables_of_their_own() {
    let project = Project::new(Layout::One(Server::Postgres));
    project.create("src.feed", FEED, "");
    for (number, city) in [(1, "Oslo"), (2, "Lima")] {
        let table = format!("dwh.{}_{number}", "people".repeat(10));
        project.create(&table, PEOPLE, "");
        write_flow(&project, &format!("table: {table}, mode: upsert, keys: [id]"), "order_by: [seq]");
        load(&project, &format!("1 | 2 | I | {city}"));
        load(&project, "1 | 1 | I | Rome");
        project.assert_rows(&table, &format!("1 | {city}"));
    }
}

#[test]
fn remember_bounds_the_events_table() {
    let project = history(SQLITE, "order_by: [since], remember: 10d");
    let remembered = |project: &Project| lines(project, "downdraft_time", "downdraft_events_dim");
    let events = "1 | 2024-01-01 | I | Oslo \n 1 | 2024-01-03 | U | Lima \n 1 | 2024-01-05 | U | Lima";
    deliver(&project, "2024-01-11", events).success();
    deliver(&project, "2024-02-01", "1 | 2024-01-21 | U | Rome").failure(1, &["id = 1", "2024-01-21", "remember: 10d"]);
    deliver(&project, "2024-02-01", "1 | 2024-01-22 | U | Rome").success();
    assert_eq!(remembered(&project), ["2024-01-05", "2024-01-22"]);
    assert_eq!(lines(&project, "since", "dim"), ["2024-01-01", "2024-01-03", "2024-01-22"]);

    // A sequence number has no time, so its events are as old as their arrival.
    let project = upsert(SQLITE, "order_by: [seq], remember: 10d");
    deliver(&project, "2024-01-01", "1 | 10 | I | Oslo \n 1 | 30 | D | NULL").success();
    deliver(&project, "2024-01-11", "1 | 20 | U | Lima").success();
    deliver(&project, "2024-01-12", "1 | 25 | U | Lima").failure(1, &["id = 1", "25", "remember: 10d"]);
    deliver(&project, "2024-01-12", "1 | 30 | D | NULL \n 1 | 40 | I | Rome").success();
    assert_eq!(lines(&project, "downdraft_by_seq", "downdraft_events_people"), ["30", "40"]);
    project.assert_rows("dwh.people", "1 | Rome");
}

on_each_server!(no_version_is_lost_in_the_hour_that_repeats);
fn no_version_is_lost_in_the_hour_that_repeats(server: Server) {
    let project = Project::new(Layout::One(server));
    project.write("downdraft.yaml", project.read("downdraft.yaml").unwrap() + "timezone: Europe/Berlin\n");
    project.create("dwh.dim", "sk int primary key, id int, city varchar(9), since timestamp(0), till timestamp(0)", "");
    project.write(
        "flow.yaml",
        format!(
            "steps:
  feed: {{ source: {{ file: feed.csv, columns: {{ id: int, since: timestamptz, city: text }} }} }}
  load: {{ target: {{ from: feed, {HISTORY}, events: {{ order_by: [since] }} }} }}"
        ),
    );
    // The clocks go back at 01:00 in UTC.
    for events in
        [&[("01:10", "Lima"), ("02:00", "Cork")][..], &[("00:30", "Oslo")], &[("00:50", "Rome"), ("01:10", "Lima")]]
    {
        let rows: String = events.iter().map(|(time, city)| format!("1,2024-10-27 {time}:00+00,{city}\n")).collect();
        project.write("feed.csv", format!("id,since,city\n{rows}"));
        project.output(&["run", "flow.yaml"]);
    }
    project.assert_rows(
        "dwh.dim",
        "3 | 1 | Oslo | 2024-10-27 02:30:00 | 2024-10-27 02:50:00
         4 | 1 | Rome | 2024-10-27 02:50:00 | 2024-10-27 02:50:01
         1 | 1 | Lima | 2024-10-27 02:50:01 | 2024-10-27 03:00:00
         2 | 1 | Cork | 2024-10-27 03:00:00 | 9999-12-31",
    );
    assert_eq!(counts(&project, &["run", "flow.yaml"], "dwh.dim"), [0; 3]);
}

#[test]
fn values_come_back_from_the_events_table_as_the_target_stores_them() {
    let project = Project::new(Layout::One(Server::Postgres));
    project.database("dwh").execute(
        "CREATE TYPE mood AS ENUM ('calm', 'wild');
         CREATE TABLE people (id uuid PRIMARY KEY, doc jsonb, feels mood, tags int[], paid numeric(5,1), code char(3));
         CREATE TABLE feed (id text, seq int, op text, doc text, feels text, tags text, paid numeric, code text);
         INSERT INTO feed VALUES (md5('a')::uuid, 2, 'I', '{\"b\":1,  \"a\":2}', 'wild', '{ 1, 2 }', 1.25, 'x ')",
    );
    write_flow(&project, UPSERT, "order_by: [seq]");
    assert_eq!(counts(&project, &["run", "flow.yaml"], "dwh.people"), [1, 0, 0]);
    for way in ["--pushdown=auto", "--pushdown=off"] {
        assert_eq!(counts(&project, &["run", "flow.yaml", way], "dwh.people"), [0; 3]);
    }
    project.database("dwh").execute("DELETE FROM people; UPDATE feed SET seq = 1, feels = 'calm', doc = NULL");
    project.output(&["run", "flow.yaml"]);
    let values = "concat(doc -> 'a', doc -> 'b', feels, tags, paid)";
    assert_eq!(lines(&project, values, "people"), ["21wild{1,2}1.3"]);
}

#[test]
fn the_events_table_is_no_target_of_the_flow() {
    let project = upsert(SQLITE, "order_by: [seq]");
    project.set_rows("src.feed", "1 | 1 | I | Oslo");
    for command in ["diff", "lineage", "run", "diff"] {
        let answer = project.json(&[command, "flow.yaml"]).to_string();
        assert!(answer.contains("people") && !answer.contains("dwh.downdraft_events"), "{command}: {answer}");
    }
    project.output(&["catalog"]);
    project.write(
        "flow.test.yaml",
        "tests:
  the last event wins:
    given:
      src.feed: [{ id: 1, seq: 2, op: U, city: Lima }, { id: 1, seq: 1, op: I, city: Oslo }, { id: 2, seq: 1, op: D }]
      dwh.people: [{ id: 2, city: Rome }]
    expect:
      dwh.people: [{ id: 1, city: Lima }]",
    );
    assert!(project.output(&["test"]).contains("1 passed, 0 failed"));
}

#[test]
fn keys_that_do_not_go_with_events_are_mistakes() {
    let project = history(SQLITE, "order_by: [since]");
    project.create("dwh.people", PEOPLE, "");
    project.create("dwh.stamped", "id int, city varchar(9), since date, till timestamp, born date", "");
    let stamped =
        |from: &str| format!("table: dwh.stamped, mode: history, keys: [id], valid_from: {from}, valid_to: till");
    for (target, events, words) in [
        ("table: dwh.people, mode: sync, keys: [id]".into(), "order_by: [since]", "needs `mode: upsert` or `history`"),
        (format!("{UPSERT}, deletes: all"), "order_by: [since]", "only `delete_when` deletes"),
        (format!("{UPSERT}, filter: id > 0"), "order_by: [since]", "`filter` does not go with `events`"),
        (
            "table: dwh.dim, mode: history, keys: [id], current_flag: sk".into(),
            "order_by: [since]",
            "needs `valid_from`",
        ),
        (format!("{UPSERT}, insert_only: [city]"), "order_by: [since]", "`insert_only` does not go with `events`"),
        (format!("{UPSERT}, inferred_flag: city"), "order_by: [since]", "`inferred_flag` does not go with `events`"),
        (UPSERT.into(), "order_by: []", "needs an expression"),
        (UPSERT.into(), "order_by: [since], remember: 90", "write 36h, 90d or 12w"),
        (UPSERT.into(), "order_by: [id]", "a column `since`, which dwh.people lacks"),
        (stamped("born"), "order_by: [since]", "has a column `born`, but the input does not"),
        (stamped("since"), "order_by: [since]", "needs one type"),
    ] {
        write_flow(&project, &target, events);
        project.call(&["run", "flow.yaml"]).failure(2, &[words]);
    }
}
