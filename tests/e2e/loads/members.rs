//! Unknown and inferred members, across flows and beside identity columns.

use std::process::Stdio;

use crate::support::{Layout, Project, Server, in_each_layout};

const DIMENSION: &str = "steps:
  load:
    target: { from: src.ports, table: dwh.dim, mode: history, keys: [code], generated_key: sk, current_flag: live,
              deletes: latest, allow_empty: true, inferred_flag: stub, unknown_member: { sk: -1 } }";

fn facts(table: &str) -> String {
    format!(
        "steps:
  keyed:
    lookup: {{ from: src.calls, table: dwh.dim, keys: {{ code: code }}, columns: {{ sk: sk }},
              infer: {{ generated_key: sk, flag: stub }} }}
  load: {{ target: {{ from: keyed, table: {table}, mode: replace }} }}"
    )
}

in_each_layout!(flows_that_infer_one_member_at_once_make_one_stub, |layout| {
    let project = Project::new(layout);
    project.create("src.calls", "code int", "7 \n 8 \n 7");
    project.create("dwh.dim", "sk int, code int, stub boolean", "");
    let tables = ["dwh.a", "dwh.b", "dwh.c", "ref.d"];
    for table in tables {
        project.create(table, "code int, sk int", "");
        project.write(&format!("{}.yaml", &table[4..]), facts(table));
    }
    let start = |(table, pushdown): (&str, &str)| {
        let mut command = project.command(&["run", &format!("{}.yaml", &table[4..]), "--pushdown", pushdown]);
        command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let runs: Vec<_> = tables.into_iter().zip(["auto", "off", "auto", "off"]).map(start).collect();
    for run in runs {
        let output = run.wait_with_output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    project.assert_rows("dwh.dim", "1 | 7 | true \n 2 | 8 | true");
    tables.into_iter().for_each(|table| project.assert_rows(table, "7 | 1 \n 8 | 2 \n 7 | 1"));
});

#[test]
fn a_dimension_loads_before_the_facts_that_infer_its_members() {
    for server in [Server::Sqlite, Server::Postgres, Server::Mariadb] {
        let project = Project::new(Layout::One(server));
        project.create("src.ports", "code int, name varchar(9)", "9 | Hull");
        project.create("src.calls", "code int", "7 \n 9");
        project.create("dwh.dim", "sk int identity, code int, name varchar(9), live boolean, stub boolean", "");
        project.create("dwh.facts", "code int, sk int", "");
        // By their names alone, the flows would run the other way round.
        project.write("z_dim.yaml", DIMENSION);
        project.write("m_facts.yaml", facts("dwh.facts"));
        project.write(
            "a_list.yaml",
            "steps: { q: { query: SELECT count(*) AS n FROM dwh.dim }, f: { target: { from: q, file: n.csv } } }",
        );
        project.output(&["run", "."]);
        project.assert_rows("dwh.facts", "7 | 2 \n 9 | 1");
        assert_eq!(project.read("n.csv").as_deref(), Some("n\n3\n"));

        project.insert("src.ports", "7 | Riga");
        project.output(&["run", "."]);
        project.assert_rows(
            "dwh.dim",
            "-1 | NULL | NULL | true | false \n 1 | 9 | Hull | true | false \n 2 | 7 | Riga | true | false",
        );
    }
}

#[test]
fn the_checks_on_deletes_count_all_rows_but_the_stubs() {
    let project = Project::new(Layout::One(Server::Sqlite));
    project.create("src.ports", "code int", "");
    project.create("dwh.dim", "sk int, code int, live boolean, stub boolean", "1 | 7 | true | true");
    project.write("dim.yaml", DIMENSION.replace("allow_empty: true", "max_deletes: 50%"));
    project.output(&["run", "dim.yaml"]);
    project.insert("dwh.dim", "2 | 8 | true | false \n 3 | 9 | true | NULL \n 4 | 6 | true | true");
    project.call(&["run", "dim.yaml"]).failure(1, &["allow_empty"]);
    project.insert("src.ports", "5");
    project.call(&["run", "dim.yaml"]).failure(1, &["max_deletes"]);
    project.insert("src.ports", "8");
    let counts = &project.json(&["run", "dim.yaml"])["flows"][0]["targets"][0];
    assert_eq!([&counts["inserted"], &counts["updated"]], [1, 1]);
}

#[test]
fn mistakes_name_their_line_and_cause() {
    let project = Project::new(Layout::One(Server::Sqlite));
    project.create("src.calls", "code decimal(3,1)", "7.5");
    project.create("src.ports", "code int", "");
    project.create("dwh.dim", "sk int, code int, kind int default 3, live boolean, stub boolean", "");
    project.create("dwh.facts", "code int, sk int", "");
    let check = |flow: String, status, words: &[&str]| {
        project.write("flow.yaml", flow);
        project.call(&["run", "flow.yaml"]).failure(status, words);
    };
    let flow = facts("dwh.facts");
    check(flow.clone(), 1, &["dwh.dim.code is int, and cannot hold the key of a stub: 7.5"]);
    check(flow.replace("{ sk: sk }", "{ sk: kind }"), 2, &["flow.yaml:3", "a stub needs a value for `kind`"]);
    check(flow.replace("stub }", "stub, set: { code: 1 } }"), 2, &["two values for `code`"]);
    check(flow.replace("dwh.dim", "ports") + "\n  ports: { source: { table: dwh.dim } }", 2, &["`ports` is a step"]);
    check(facts("dwh.dim"), 2, &["flow.yaml:3", "loads dwh.dim too"]);
    check(DIMENSION.replace("{ sk: -1 }", "{ code: 0 }"), 2, &["flow.yaml:4", "needs a value for `sk`"]);
    check(DIMENSION.replace("{ sk: -1 }", "{ sk: none }"), 2, &["flow.yaml:4", "cannot hold `none`"]);
    check(DIMENSION.replace("flag: stub", "flag: code"), 2, &["the load itself sets that `inferred_flag`"]);
}
