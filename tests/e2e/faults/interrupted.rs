use std::process::Command;
use std::time::Instant;

use super::{Gate, History, Running, WAYS, Way, wait_until};
use crate::support::{Layout, Outcome, Project, Server, in_each_layout};

in_each_layout!(a_run_killed_amid_its_writes_changes_nothing, |layout| {
    let history = History::new(layout, 30);
    let gate = Gate::new(&history.project);
    for way in [Way::Pushed, Way::Transferred] {
        let arguments = history.prepare(way);
        drop(gate.hold(&arguments));
        gate.open();
        history.assert_unchanged();
        history.assert_recovers(&arguments);
    }
});

in_each_layout!(ctrl_c_stops_the_statement_and_cleans_up, |layout| {
    let history = History::new(layout, 30);
    let gate = Gate::new(&history.project);
    for (way, signal) in [(Way::Transferred, "INT"), (Way::Engine, "TERM")] {
        let run = gate.hold(&history.prepare(way));
        run.signal(signal);
        let outcome = run.finish();
        assert!(outcome.status != Some(0) && outcome.stderr.contains("interrupted"), "{}", outcome.stderr);
        assert_eq!(gate.waiter(), None, "the statement still runs");
        gate.open();
        history.assert_unchanged();
        history.assert_nothing_left();
    }
});

in_each_layout!(a_connection_that_the_server_ends_changes_nothing, |layout| {
    let end_connection = match layout {
        Layout::One(Server::Sqlite) => return,
        Layout::One(Server::Mariadb | Server::Mysql) => "KILL ID",
        _ => "SELECT pg_terminate_backend(ID)",
    };
    let history = History::new(layout, 30);
    let gate = Gate::new(&history.project);
    for way in [Way::Staged, Way::Transferred] {
        let arguments = history.prepare(way);
        let run = gate.hold(&arguments);
        history.project.database("dwh").execute(&end_connection.replace("ID", &gate.waiter().unwrap()));
        run.finish().failure(1, &["dwh", "connection was lost"]);
        gate.open();
        history.assert_unchanged();
        history.assert_recovers(&arguments);
    }
});

in_each_layout!(seeded_kills_leave_the_target_as_before_or_as_after, seeded_kills, and duckdb);

/// `KILLS=50` makes it 200 kills over the four usual layouts.
fn seeded_kills(layout: Layout) {
    let kills = std::env::var("KILLS").map_or(4, |kills| kills.parse().unwrap());
    let (history, mut random) = (History::new(layout, 600), fastrand::Rng::with_seed(9));
    let (mut unchanged, mut changed, mut too_late) = (0, 0, 0);
    for (position, way) in WAYS.into_iter().enumerate() {
        let (arguments, start) = (history.prepare(way), Instant::now());
        history.project.output(&arguments);
        let length = start.elapsed();
        history.reset();
        for kill in (position..kills).step_by(WAYS.len()) {
            let (run, share) = (Running::start(&history.project, &arguments), random.f64());
            std::thread::sleep(length.mul_f64(share));
            let signal = if random.u8(..4) == 0 { "INT" } else { "KILL" };
            run.signal(signal);
            let (status, rows) = (run.finish().status, history.rows());
            let context = format!("kill {kill}, by {signal} at {share:.2} of a run that is {way:?}");
            match status {
                Some(0) => assert!(rows == history.after, "{context}: it succeeded without its changes"),
                Some(_) => assert!(rows == history.before, "{context}: it failed and left changes"),
                None => assert!(rows == history.before || rows == history.after, "{context}: half was loaded"),
            }
            *match status {
                Some(0) => &mut too_late,
                _ if rows == history.before => &mut unchanged,
                _ => &mut changed,
            } += 1;
            history.assert_recovers(&arguments);
        }
    }
    println!("{layout:?}: {unchanged} as before, {changed} as after, {too_late} ran to their end");
}

#[test]
fn a_source_that_ends_its_connection_amid_the_rows_loads_none() {
    let project = Project::new(Layout::Split([Server::Postgres; 3]));
    project.database("src").execute(
        "CREATE VIEW numbers AS SELECT i AS id FROM generate_series(1, 50000) i
        WHERE i < 40000 OR pg_terminate_backend(pg_backend_pid()) AND pg_sleep(9) IS NULL",
    );
    project.create("dwh.numbers", "id int", "0");
    let flow = "steps:
  numbers: { source: { table: src.numbers } }
  load: { target: { from: numbers, table: dwh.numbers, mode: replace } }";
    project.write("copy.yaml", flow);
    for pushdown in ["auto", "off"] {
        project.call(&["run", "copy.yaml", "--pushdown", pushdown]).failure(1, &["src", "connection was lost"]);
        project.assert_rows("dwh.numbers", "0");
    }
}

#[test]
fn postgres_stops_the_statement_of_a_killed_run() {
    let history = History::new(Layout::One(Server::Postgres), 10);
    let gate = Gate::new(&history.project);
    drop(gate.hold(&history.prepare(Way::Pushed)));
    wait_until("leave the server", || gate.waiter().is_none());
}

#[test]
fn a_full_spill_disk_changes_nothing() {
    for server in [Server::Postgres, Server::Mariadb] {
        let history = History::new(Layout::One(server), 1500);
        let arguments = history.prepare(Way::Transferred);
        // A limit on the size of files makes writes fail as a full disk does, and takes no privilege.
        let mut limited = Command::new("sh");
        limited.args(["-c", "trap '' XFSZ; ulimit -f 16; exec \"$0\" \"$@\"", env!("CARGO_BIN_EXE_downdraft")]);
        Outcome::of(limited.args(&arguments).current_dir(history.project.path(".")))
            .failure(1, &["spill", "too large"]);
        history.assert_unchanged();
        history.assert_nothing_left();
        history.assert_recovers(&arguments);
    }
}

in_each_layout!(a_transfer_keeps_off_a_table_of_its_name, |layout| {
    let history = History::new(layout, 10);
    history.project.create("dwh.parked", "id int, name varchar(40)", "1 | precious");
    let outcome = history.project.call(&history.prepare(Way::Transferred));
    assert!(outcome.status != Some(0) && outcome.stderr.contains("dwh.parked"), "{}", outcome.stderr);
    history.project.assert_rows("dwh.parked", "1 | precious");
    history.assert_unchanged();
});

in_each_layout!(a_failed_run_drops_the_target_that_it_created, |layout| {
    let project = Project::new(layout);
    project.create("src.amounts", "id int, amount int", "1 | 5 \n 2 | 0");
    let flow = "steps:
  shares: { query: 'SELECT id, 100 / amount AS share FROM src.amounts' }
  load: { target: { from: shares, table: dwh.shares, create: true } }";
    project.write("shares.yaml", flow);
    project.call(&["run", "shares.yaml"]).failure(1, &["division by zero"]);
    project.assert_no_other_tables();
});
