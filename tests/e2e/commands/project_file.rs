use super::{SQLITE, birds, flow};
use crate::support::{Layout, Outcome, Project, Server};

fn with_one_flow(project_file: &str) -> Project {
    let project = Project::empty();
    project.write("downdraft.yaml", project_file);
    project.write("flows/one.yaml", flow("SELECT 1 AS n", "dwh.numbers", "create: true"));
    project
}

#[test]
fn variables_come_from_the_environment_then_the_named_file_then_dot_env() {
    let project = with_one_flow("datastores:\n  dwh: sqlite:${DATABASE:-default}.db");
    let run = |arguments: &[&str], made: &str| {
        project.output(&[&["run", "flows"], arguments].concat());
        assert!(project.path(made).exists(), "there is no {made}");
    };
    run(&[], "default.db");
    project.write(".env", "\u{feff}# mine\r\nDATABASE=plain\r\n");
    project.write(".env.staging", "export DATABASE='named'");
    run(&[], "plain.db");
    run(&["--env", "staging"], "named.db");
    Outcome::of(project.command(&["run", "flows", "--env", "staging"]).env("DATABASE", "outer")).success();
    assert!(project.path("outer.db").exists());
    project.call(&["run", "flows", "--env", "stagin"]).failure(2, &[".env.stagin"]);
}

#[test]
fn is_found_above_the_flow_and_its_paths_are_relative_to_it() {
    let project = with_one_flow("datastores: { dwh: { url: \"sqlite:here.db\" } }");
    Outcome::of(project.command(&["run", "one.yaml"]).current_dir(project.path("flows"))).success();
    assert!(project.path("here.db").exists() && !project.path("flows/here.db").exists());
}

#[test]
fn a_variable_that_is_not_set_stops_only_the_flows_that_need_it() {
    let project = with_one_flow("datastores:\n  dwh: sqlite:dwh.db\n  erp: ${NOBODY_SET_THIS}\n");
    project.output(&["run", "flows"]);
    project.write("two.yaml", flow("SELECT n FROM erp.t", "dwh.numbers", ""));
    project.call(&["run", "two.yaml"]).failure(2, &["downdraft.yaml:3", "`NOBODY_SET_THIS` is not set"]);
}

#[test]
fn mistakes_point_at_their_lines() {
    let check = |text, words| with_one_flow(text).call(&["check"]).failure(2, words);
    check(
        "datastores:\n  dwh: { url: \"sqlite:a\", shema: x }\ntimezon: UTC",
        &[":2:", "`schema`", ":3:", "`timezone`"],
    );
    check("datastores: { dwh: \"sqlite:a\" }\ntimezone: Europe/Berln", &[":2:", "did you mean `Europe/Berlin`"]);
    check("datastores:\n  dwh: { url: \"sqlite:a\", links: { erpp: e } }\n  erp: sqlite:b", &[":2:", "`erp`"]);
    check("datastores:\n  dwh: { url: \"sqlite:a\", latency: 20 }", &[":2:", "`20` is not a latency", "20ms"]);
    check("datastores:\n  dwh: { url: \"sqlite:a\", bandwidth: 100Mb/s }", &[":2:", "not a bandwidth", "100Mbit/s"]);
    check("datastores:\n  dwh: {}", &[":2:", "needs a `url`"]);
    check("datastores:\n  dwh: gopher://nowhere", &["downdraft.yaml:2"]);
}

#[test]
fn files_alone_need_no_project_file() {
    let project = Project::empty();
    project.write("in.csv", "n\n2\n");
    project.write("f.yaml", "steps:\n  a: { source: { file: in.csv } }\n  b: { target: { from: a, file: out.csv } }");
    project.output(&["run", "f.yaml"]);
    assert_eq!(project.read("out.csv").unwrap(), "n\n2\n");
    project.write("g.yaml", flow("SELECT 1 AS n", "dwh.t", ""));
    project.call(&["run", "g.yaml"]).failure(2, &["there is no downdraft.yaml"]);
}

#[test]
fn the_clock_is_read_in_the_time_zone() {
    let project = Project::new(SQLITE);
    project.write("downdraft.yaml", project.read("downdraft.yaml").unwrap() + "timezone: Pacific/Auckland\n");
    project.create("dwh.days", "day date", "");
    project.write("day.yaml", flow("SELECT current_date AS day", "dwh.days", ""));
    project.output(&["run", "day.yaml", "--as-of", "2025-06-30T13:00:00Z"]);
    project.output(&["run", "day.yaml", "--as-of", "2025-06-30 13:00:00"]);
    project.assert_rows("dwh.days", "2025-07-01 \n 2025-06-30");
}

const STAMP: &str = "steps:
  stamped:
    query: SELECT id, now() AS at FROM src.events WHERE seen > current_timestamp - interval '1 hour'
  latest:
    query: SELECT id, max(at) AS local, max(at) AS instant, timestamp '2025-07-01 01:00' AS plain FROM stamped GROUP BY id
  load: { target: { from: latest, table: dwh.stamps } }";

fn stamping_in_auckland(layout: Layout, events: &str) -> Project {
    let project = Project::new(layout);
    project.write("downdraft.yaml", project.read("downdraft.yaml").unwrap() + "timezone: Pacific/Auckland\n");
    project.create("src.events", "id int, seen timestamptz(6)", events);
    project.create("dwh.stamps", "id int, local timestamp(6), instant timestamptz(6), plain timestamptz(6)", "");
    project.write("stamp.yaml", STAMP);
    project
}

#[test]
fn the_clock_keeps_its_instant_as_a_timestamptz() {
    for (layout, pushdown) in [(SQLITE, "auto"), (Layout::One(Server::Postgres), "auto"), (SQLITE, "off")] {
        let project = stamping_in_auckland(layout, "1 | 2025-06-30 11:30:00+00 \n 2 | 2025-06-30 12:30:00+00");
        project.output(&["run", "stamp.yaml", "--as-of", "2025-06-30T13:00:00Z", "--pushdown", pushdown]);
        project.assert_rows("dwh.stamps", "2 | 2025-07-01 01:00:00 | 2025-06-30 13:00:00+00 | 2025-07-01 01:00:00+00");
    }
}

#[test]
fn a_script_keeps_the_instant_of_its_own_clock() {
    let project = stamping_in_auckland(Layout::One(Server::Postgres), "1 | 2999-01-01 00:00:00+00");
    let database = project.database("dwh");
    database.run_script(&project.output(&["sql", "stamp.yaml"])).success();
    assert_eq!(database.lines("SELECT timezone('Pacific/Auckland', instant) = local FROM stamps"), ["t"]);
}

#[test]
fn schema_is_where_unqualified_tables_are() {
    let project = birds(Layout::One(Server::Postgres));
    project.database("dwh").execute("CREATE SCHEMA mart; CREATE TABLE mart.birds (LIKE public.birds)");
    project.configure(&serde_json::json!({ "dwh": { "schema": "${MART:-mart}" } }));
    project.output(&["run", "birds.yaml"]);
    assert_eq!(project.database("dwh").lines("SELECT count(*) FROM mart.birds"), ["3"]);
    project.assert_rows("dwh.birds", "");
}

/// Every address here is the test server's own, with an account that it does not have.
#[test]
fn a_password_is_in_no_output_and_no_file() {
    let server = Project::new(Layout::One(Server::Postgres));
    let place = server.database("dwh").url.rsplit('@').next().unwrap().to_owned();
    let files = [
        format!("datastores:\n  dwh: postgres://nobody:hunter2@{place}"),
        format!("datastores:\n  dwh: postgres://nobody@{place}?password=hunter2"),
        format!("datastores:\n  dwh: postgrs://nobody:hunter2@{place}"),
        format!("datastores:\n  dwh: postgres://nobody:hunter2/#x@{place}"),
        format!("datastores:\n  dwh: {{ url: postgres://nobody:x,hunter2@{place} }}"),
        format!("datastores:\n  dwh: {{ url:postgres://nobody:hunter2@{place} }}"),
        format!("datastores:\n  dwh: {{ url: \"postgres://nobody:hunter2@{place}\", shema: x }}"),
        format!("datastores:\n  dwh: {{ url: \"postgres://nobody:hunter2@{place} }}"),
        format!("datastores:\n  dwh: {{ dialect: \"postgres://nobody:hunter2@{place}\" }}"),
        format!("datastores:\n  dwh: \"postgres://${{NOBODY_SET_THIS}}:hunter2@{place}\""),
        format!("datastores: postgres://nobody:hunter2@{place}"),
        format!("datastores:\n  dwh:\n    url: postgres://nobody@{place}\n    password: hunter2"),
    ];
    let projects = files.iter().map(|file| with_one_flow(file));
    let with_dot_env = with_one_flow("datastores:\n  dwh: ${URL}");
    with_dot_env.write(".env", "OTHER=1\nURL=postgres://nobody:hunter2 x'@nowhere");
    with_dot_env.call(&["check"]).failure(2, &[".env:2"]);
    for project in projects.chain([with_dot_env]) {
        let outcome = project.call(&["run", "flows", "--format", "json"]);
        let all = [outcome.stdout, outcome.stderr, project.output(&["runs", "--format", "json"])].concat();
        assert!(outcome.status != Some(0) && !all.contains("hunter2"), "{all}");
    }
}
