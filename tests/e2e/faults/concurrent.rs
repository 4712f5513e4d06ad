use super::{Gate, History, Running, WAYS, Way};
use crate::support::{Layout, Project, Server, in_each_layout};

in_each_layout!(eight_runs_at_once_take_turns, eight_runs, and duckdb);

fn eight_runs(layout: Layout) {
    let history = History::new(layout, 60);
    let project = &history.project;
    let flows = ["pushed.yaml", "staged.yaml", "transferred.yaml", "engine.yaml"];
    let prepared = |(way, flow): (Way, &'static str)| {
        let mut arguments = history.prepare(way);
        project.write(flow, project.read("load.yaml").unwrap());
        arguments[1] = flow;
        [arguments, vec!["--format", "json"]].concat()
    };
    let commands: Vec<_> = WAYS.into_iter().zip(flows).map(prepared).collect();
    let runs: Vec<_> = commands.iter().cycle().take(8).map(|arguments| Running::start(project, arguments)).collect();
    let inserted = |run: Running| {
        let answer: serde_json::Value = serde_json::from_str(&run.finish().success()).unwrap();
        answer["flows"][0]["targets"][0]["inserted"].as_u64().unwrap() as usize
    };
    let counts: Vec<_> = runs.into_iter().map(inserted).filter(|count| *count > 0).collect();
    assert_eq!(counts, [history.after.len() - history.before.len()], "one run does the work");
    assert!(history.rows() == history.after);
    history.assert_nothing_left();
}

in_each_layout!(runs_that_all_create_one_target_never_repeat_a_key, |layout| {
    let project = Project::new(layout);
    project.create("src.events", "name varchar(9)", "a \n b \n c");
    project.declare("dwh.log", "n bigint, name varchar(9)");
    let flow = "steps:
  events: { source: { table: src.events } }
  keyed: { key_generation: { from: events, table: dwh.log, column: n } }
  load: { target: { from: keyed, table: dwh.log, create: true } }";
    project.write("log.yaml", flow);
    let runs: Vec<_> = (0..8).map(|_| Running::start(&project, &["run", "log.yaml"])).collect();
    runs.into_iter().for_each(|run| drop(run.finish().success()));
    let counts = project.database("dwh").lines("SELECT count(*), count(DISTINCT n), max(n) FROM log");
    assert_eq!(counts, ["24 | 24 | 24"]);
});

in_each_layout!(a_waiting_run_says_so_and_gives_up_when_told, |layout| {
    let history = History::new(layout, 10);
    let (project, gate) = (&history.project, Gate::new(&history.project));
    let arguments = history.prepare(Way::Transferred);
    let first = gate.hold(&arguments);

    let mut patient = Running::start(project, &arguments);
    project.call(&[&arguments[..], &["--lock-timeout", "1s"]].concat()).failure(1, &["dwh.dim", "--lock-timeout"]);
    patient.until_it_says("waiting for the lock on dwh.dim");
    if layout == Layout::One(Server::Sqlite) {
        patient.signal("INT");
        assert!(patient.finish().stderr.contains("interrupted"));
        return;
    }
    // Had either of them taken the first run's transfers for leftovers, it would fail now.
    gate.open();
    first.finish().success();
    patient.finish().success();
    assert!(history.rows() == history.after);
    history.assert_nothing_left();
});

in_each_layout!(the_tables_of_one_database_are_read_at_one_moment, |layout| {
    let project = Project::new(layout);
    project.create("src.checking", "id int primary key, amount int", "1 | 500");
    project.create("src.savings", "id int primary key, amount int", "1 | 500");
    project.create("dwh.totals", "total int", "");
    let flow = "steps:
  checking: { source: { table: src.checking } }
  first: { data_transfer: { from: checking, type: table, datastore: dwh } }
  both: { query: 'SELECT c.amount + s.amount AS total FROM first c JOIN src.savings s ON s.id = c.id' }
  load: { target: { from: both, table: dwh.totals } }";
    project.write("total.yaml", flow);
    let source = project.database("src");
    for pushdown in ["auto", "off", "auto", "off"] {
        let mut run = Running::start(&project, &["run", "total.yaml", "--pushdown", pushdown]);
        while run.child.try_wait().unwrap().is_none() {
            let transfer =
                "BEGIN; UPDATE checking SET amount = amount - 1; UPDATE savings SET amount = amount + 1; COMMIT";
            if source.try_query(transfer).is_err() {
                source.try_query("ROLLBACK").ok();
            }
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        run.finish().success();
    }
    project.assert_rows("dwh.totals", &"1000\n".repeat(4));
});

#[test]
fn flows_that_load_each_others_databases_do_not_deadlock() {
    let project = Project::new(Layout::Split([Server::Sqlite, Server::Mariadb, Server::Postgres]));
    for (flow, [first, second]) in [("there.yaml", ["src", "dwh"]), ("back.yaml", ["dwh", "src"])] {
        project.create(&format!("{first}.marks"), "n int", "");
        let steps = format!(
            "steps:
  one: {{ query: SELECT 1 AS n }}
  a: {{ target: {{ from: one, table: {first}.marks }} }}
  b: {{ target: {{ from: one, table: {second}.marks }} }}"
        );
        project.write(flow, steps);
    }
    let flows = ["there.yaml", "back.yaml"].into_iter().cycle().take(8);
    let runs: Vec<_> = flows.map(|flow| Running::start(&project, &["run", flow])).collect();
    runs.into_iter().for_each(|run| drop(run.finish().success()));
    for table in ["src.marks", "dwh.marks"] {
        project.assert_rows(table, &"1\n".repeat(8));
    }
}

#[test]
fn a_second_commit_that_fails_is_told_with_the_first_and_resumed_alone() {
    let project = Project::new(Layout::Split([Server::Sqlite, Server::Mariadb, Server::Postgres]));
    project.create("src.codes", "code int", "1");
    project.create("ref.copy", "code int", "");
    project.create("dwh.strict", "code int", "1");
    project.database("dwh").execute("ALTER TABLE strict ADD UNIQUE (code) DEFERRABLE INITIALLY DEFERRED");
    let flow = "steps:
  codes: { source: { table: src.codes } }
  one: { target: { from: codes, table: ref.copy } }
  two: { target: { from: codes, table: dwh.strict } }";
    project.write("both.yaml", flow);
    let words = ["commit separately", "duplicate key", "committed: ref.copy; not committed: dwh.strict"];
    project.call(&["run", "both.yaml"]).failure(1, &words);
    project.assert_rows("ref.copy", "1");
    project.call(&["run", "--resume"]).failure(1, &["duplicate key"]);
    project.set_rows("dwh.strict", "");
    project.output(&["run", "--resume"]);
    project.assert_rows("ref.copy", "1");
    project.assert_rows("dwh.strict", "1");
}
