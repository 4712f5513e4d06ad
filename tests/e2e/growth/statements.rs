//! A long flow is cut into statements that its database takes, and no part of it is copied for each step.

use serde_json::{Value as Json, json};

use super::{export, exported};
use crate::support::{Cases, Layout, Project, Server, on_each_server};

fn items(server: Server) -> Project {
    let project = Project::new(Layout::One(server));
    project.create("src.items", "id int primary key, parts int, amount int", "1 | 2 | 10 \n 2 | 0 | 20 \n 3 | 1 | 3");
    project
}

/// `link` gives the steps that follow an input, and their output. `q` selects from the last.
fn chain(length: usize, link: fn(usize, &str) -> (Json, String)) -> Json {
    let (mut steps, mut last) = (json!({ "s0": { "source": { "table": "src.items" } } }), "s0".to_owned());
    for place in 1..=length {
        let (added, output) = link(place, &last);
        steps.as_object_mut().unwrap().extend(added.as_object().unwrap().clone());
        last = output;
    }
    steps["q"] = json!({ "query": format!("SELECT id, amount FROM {last}") });
    steps
}

/// The first drops the row that the others would divide by zero, and the 25th drops another.
fn validation(place: usize, last: &str) -> (Json, String) {
    let rule = if place == 1 { "parts <> 0".to_owned() } else { format!("amount / parts * 10 <> {}", place + 5) };
    let step = json!({ "validation": { "from": last, "rules": { "r": rule } } });
    (json!({ format!("s{place}"): step }), format!("s{place}.pass"))
}

/// The twelfth does not hold.
fn assertion(place: usize, last: &str) -> (Json, String) {
    let query = format!("SELECT id, parts, amount + 1 AS amount FROM {last} WHERE id <> -{place}");
    let check = json!({ "assert": { "from": format!("q{place}"), "rules": { "r": "amount <> 32 OR id <> 2" } } });
    (json!({ format!("q{place}"): { "query": query }, format!("s{place}"): check }), format!("s{place}"))
}

fn grouping(place: usize, last: &str) -> (Json, String) {
    let query = format!("SELECT id % 9 AS id, max(amount) + 1 AS amount FROM {last} GROUP BY id % 9");
    (json!({ format!("s{place}"): { "query": query } }), format!("s{place}"))
}

fn split_and_merge(place: usize, last: &str) -> (Json, String) {
    let split = json!({ "case": { "from": last, "when": { "hit": format!("amount = {}", place + 2) } } });
    let merged = format!(
        "SELECT id, max(amount) + 1 AS amount FROM c{place}.hit GROUP BY id
         UNION ALL SELECT id, amount FROM c{place}.default"
    );
    (json!({ format!("c{place}"): split, format!("s{place}"): { "query": merged } }), format!("s{place}"))
}

fn full_joins(count: usize) -> Json {
    let joins: String = (1..=count).map(|place| format!(" FULL JOIN src.items t{place} USING (id)")).collect();
    json!({ "q": { "query": format!("SELECT id, t{count}.amount FROM src.items t0{joins}") } })
}

fn union_branches(count: usize) -> Json {
    let branch = |place| format!("SELECT id, amount + {place} AS amount FROM src.items");
    let branches: Vec<_> = (1..=count).map(branch).collect();
    json!({
        "all": { "query": branches.join(" UNION ALL ") },
        "q": { "query": "SELECT id, max(amount) AS amount FROM \"all\" GROUP BY id" },
    })
}

on_each_server!(a_long_flow_runs_at_the_first_try);
fn a_long_flow_runs_at_the_first_try(server: Server) {
    let (project, mut cases) = (items(server), Cases::default());
    project.create("dwh.result", "id int, amount int", "");
    let flows = [
        ("validations", chain(40, validation), "1,10"),
        ("groupings", chain(70, grouping), "1,80 2,90 3,73"),
        ("splits", chain(16, split_and_merge), "1,19 2,20 3,19"),
        ("full joins", full_joins(14), "1,10 2,20 3,3"),
        ("union", union_branches(501), "1,511 2,521 3,504"),
    ];
    let run = || {
        let outcome = project.call(&["run", "flow.yaml", "--format", "json"]);
        assert!(!outcome.stderr.contains("runs again"), "{}", outcome.stderr);
        serde_json::from_str::<Json>(&outcome.success()).unwrap()
    };
    for (name, mut steps, rows) in flows {
        cases.check(name, || {
            // An export may make no work table.
            export(&project, steps.clone());
            run();
            assert_eq!(exported(&project).join(" "), rows);

            steps["load"] = json!({ "target": { "from": "q", "table": "dwh.result", "mode": "replace" } });
            project.write("flow.yaml", json!({ "steps": steps }).to_string());
            assert_eq!(run()["flows"][0]["rows_read"], 0);
            project.assert_rows("dwh.result", &rows.replace(' ', "\n").replace(',', " | "));
        });
    }
}

on_each_server!(each_check_of_a_long_chain_keeps_its_own_result);
fn each_check_of_a_long_chain_keeps_its_own_result(server: Server) {
    let project = items(server);
    project.create("dwh.result", "id int, amount int", "");
    let load = |mut steps: Json| {
        steps["load"] = json!({ "target": { "from": "q", "table": "dwh.result", "mode": "replace" } });
        project.write("flow.yaml", json!({ "steps": steps }).to_string());
    };
    // An export may make no work table, so its checks share statements.
    for write in [&load as &dyn Fn(Json), &|steps| export(&project, steps)] {
        write(chain(26, validation));
        let rejected = json!([{ "step": "s1", "rows": 1 }, { "step": "s25", "rows": 1 }]);
        assert_eq!(project.json(&["run", "flow.yaml"])["flows"][0]["rejected"], rejected);
        write(chain(14, assertion));
        project.call(&["run", "flow.yaml"]).failure(1, &["`s12` does not hold", "id = 2, parts = 0, amount = 32"]);
    }
}

#[test]
fn sql_grows_with_the_flow() {
    type Shape = fn(usize) -> Json;
    let shapes: [(&str, Shape); 5] = [
        ("assertions", |length| chain(length, assertion)),
        ("validations", |length| chain(length, validation)),
        ("groupings", |length| chain(length, grouping)),
        ("splits", |length| chain(length, split_and_merge)),
        ("full joins", full_joins),
    ];
    let mut cases = Cases::default();
    for server in [Server::Postgres, Server::Mariadb, Server::Sqlite] {
        let project = items(server);
        for (name, shape) in shapes {
            cases.check(&format!("{name} on {server:?}"), || {
                let [short, long] = [10, 40].map(|length| {
                    export(&project, shape(length));
                    project.output(&["sql", "flow.yaml"]).len()
                });
                assert!(long < 6 * short, "{short} bytes grew to {long}");
            });
        }
    }
}

#[test]
fn the_plan_says_why_the_engine_takes_over() {
    let project = items(Server::Mariadb);
    export(&project, chain(70, grouping));
    let plan = project.output(&["explain", "flow.yaml"]);
    assert!(plan.contains("a statement would grow too large, and auto_transfer allows no work table"), "{plan}");
}
