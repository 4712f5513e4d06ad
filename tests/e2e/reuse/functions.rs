use serde_json::{Value as Json, json};

use super::{fleet, on_sqlite, write_load};
use crate::support::{Cases, Layout, Project, Server, on_each_server};

/// Gives the project these functions, one on each line from line 3 on.
fn define(project: &Project, functions: &[&str]) {
    project.configure(&json!({}));
    let lines: String = functions.iter().map(|function| format!("  {function}\n")).collect();
    project.write("downdraft.yaml", format!("{}functions:\n{lines}", project.read("downdraft.yaml").unwrap()));
}

fn select(project: &Project, imo: &str, name: &str) {
    let query = json!(format!("SELECT {imo} AS imo, {name} AS name FROM src.ships"));
    write_load(project, &[&format!("result: {{ query: {query} }}")]);
}

const HEX: &str = "hex_of: { args: [n], returns: text, native: \
                   { postgres: 'to_hex(n)', mariadb: 'lower(hex(n))', mysql: 'lower(hex(n))', sqlite: \"printf('%x', n)\" } }";
const ONLY_POSTGRES: &str = "hex_of: { args: [n], returns: text, native: { postgres: 'to_hex(n)' } }";

on_each_server!(a_native_function_runs_in_its_database);
fn a_native_function_runs_in_its_database(server: Server) {
    let project = fleet(Layout::One(server));
    let tripled = "tripled: { args: [n], returns: int, native: \
                   { postgres: n * 3, mariadb: n * 3, mysql: n * 3, sqlite: n * 3 } }";
    define(&project, &[HEX, tripled]);
    select(&project, "100 / tripled(imo - 15)", "hex_of(imo - 1) || '!'");
    assert_eq!(project.json(&["run", "load.yaml"])["flows"][0]["rows_read"], 0);
    project.assert_rows("dwh.fleet", "0 | fe! \n 33 | f!");

    // Only PostgreSQL can run the rest of this expression.
    select(&project, "imo", "CASE WHEN to_char(imo, '999') <> '  16' THEN hex_of(imo) || to_char(imo, '9G999') END");
    project.output(&["run", "load.yaml"]);
    project.assert_rows("dwh.fleet", "255 | ff   255 \n 16 | NULL");
}

#[test]
fn rows_move_to_a_native_function_or_the_mistake_says_why() {
    let project = fleet(Layout::Split([Server::Sqlite, Server::Sqlite, Server::Postgres]));
    define(&project, &[ONLY_POSTGRES]);
    select(&project, "imo", "hex_of(imo)");
    project.assert_preview(&["load.yaml", "result"], "name text", "normal | ff \n normal | 10");
    project.output(&["run", "load.yaml"]);
    project.assert_rows("dwh.fleet", "255 | ff \n 16 | 10");
    let only = "the native function `hex_of` runs only in postgres";
    project.call(&["run", "load.yaml", "--pushdown=off"]).failure(2, &["load.yaml:2", only, "push-down is off"]);

    let closed = project.read("downdraft.yaml").unwrap().replace("\"dwh\":{", "\"dwh\":{\"auto_transfer\":false,");
    project.write("downdraft.yaml", closed);
    project.call(&["run", "load.yaml"]).failure(2, &["load.yaml:2", only, "its rows are not in dwh", "auto_transfer"]);

    let project = on_sqlite();
    define(&project, &[ONLY_POSTGRES]);
    select(&project, "imo", "hex_of(imo)");
    project.call(&["check", "load.yaml"]).failure(2, &["load.yaml:2", only, "the flow uses no such database"]);
}

#[test]
fn a_mistake_in_a_function_has_its_line_and_cause() {
    let (project, mut cases) = (on_sqlite(), Cases::default());
    select(&project, "f(imo)", "name");
    let definitions: [(&[&str], &[&str]); 10] = [
        (&["f: { args: [x], sql: f(x) }"], &["downdraft.yaml:3", "cycle: `f` calls `f`"]),
        (&["f: { args: [x], sql: g(x) }", "g: { args: [x], sql: f(x) }"], &["`f` calls `g` calls `f`"]),
        (&["f: { args: [x], sql: x + }"], &["downdraft.yaml:3", "the SQL ends"]),
        (&["f: { args: [x], sql: ':p + x' }"], &["downdraft.yaml:3", "takes no parameters"]),
        (&["f: { sql: (SELECT 1 FROM result) }"], &["downdraft.yaml:3", "cannot read a step"]),
        (&["upper: { args: [x], sql: x }"], &["downdraft.yaml:3", "has a function `upper` already"]),
        (&["f: { args: [x], native: { sqlite: abs(x) } }"], &["downdraft.yaml:3", "needs `returns`"]),
        (&["f: { returns: int, native: { sqlite: '1); DROP TABLE t' } }"], &["downdraft.yaml:3", "one expression"]),
        (&["f: { args: [x, y], sql: x }"], &["load.yaml:2", "takes 2 arguments, not 1"]),
        (
            &["f: { args: [x], sql: g(x) }", "g: { args: [x], sql: upper(x) }"],
            &["load.yaml:2", "expected text", "`g`, at downdraft.yaml:4"],
        ),
    ];
    for (functions, words) in definitions {
        cases.check(functions[0], || {
            define(&project, functions);
            project.call(&["check", "load.yaml"]).failure(2, words);
        });
    }
}

#[test]
fn nested_calls_grow_with_their_number() {
    let project = on_sqlite();
    // `step` gives the text of each function from the name of the one before it.
    let chain = |length: usize, step: fn(&str) -> String| {
        let later = (1..=length).map(|at| format!("f{at}: {{ args: [x], sql: '{}' }}", step(&format!("f{}", at - 1))));
        let all: Vec<_> = std::iter::once("f0: { args: [x], sql: x }".to_owned()).chain(later).collect();
        define(&project, &all.iter().map(String::as_str).collect::<Vec<_>>());
        select(&project, &format!("f{length}(imo)"), "name");
    };
    let doubling: [fn(&str) -> String; 2] = [|last| format!("{last}(x + x)"), |last| format!("{last}(x) + {last}(x)")];
    for step in doubling {
        let [short, long] = [10, 40].map(|length| {
            chain(length, step);
            project.output(&["sql", "load.yaml"]).len()
        });
        assert!(long < 6 * short, "{short} bytes grew to {long}");
        project.output(&["run", "load.yaml"]);
        project.assert_rows("dwh.fleet", &format!("{} | Tern \n {} | Skua", 255_i64 << 40, 16_i64 << 40));
    }
    chain(40, |last| format!("{last}(x) + {last}(x + 1)"));
    project.call(&["check", "load.yaml"]).failure(2, &["load.yaml:2", "at most 10000 terms"]);
    chain(100, |last| format!("{last}(x)"));
    project.call(&["check", "load.yaml"]).failure(2, &["downdraft.yaml:103", "at most 100 deep"]);
}

#[test]
fn the_tables_of_a_function_count_for_order_and_lineage() {
    let project = on_sqlite();
    project.create("ref.names", "imo int, name varchar(9)", "");
    define(&project, &["name_of: { args: [n], sql: (SELECT name FROM ref.names WHERE imo = n) }"]);
    select(&project, "imo", "name_of(imo)");
    project.write("names.yaml", "steps: { copy: { target: { from: src.ships, table: ref.names } } }");
    project.output(&["run", "."]);
    project.assert_rows("dwh.fleet", "255 | Tern \n 16 | Skua");
    let lineage: Json = project.json(&["lineage", "load.yaml"]);
    assert!(lineage.to_string().contains("ref.names.name"), "{lineage}");
}

#[test]
fn a_flow_test_gives_the_results_of_a_native_function() {
    let project = on_sqlite();
    define(&project, &[HEX]);
    select(&project, "imo", "upper(hex_of(imo))");
    project.output(&["catalog"]);
    let test = |functions: &str| {
        let rows = "given: { src.ships: [{ imo: 10 }] }, expect: { dwh.fleet: [{ name: A }] }";
        project.write("load.test.yaml", format!("tests: {{ ten: {{ {rows}, functions: {{ {functions} }} }} }}"));
        project.call(&["test"])
    };
    test("hex_of: [{ n: 9, returns: '9' }, { n: 10, returns: a }]").success();
    assert!(test("hex_of: [{ n: 9, returns: '9' }]").stdout.contains("the test gives no result"));
    test("").failure(2, &["load.yaml:2", "hex_of: [{ n: VALUE, returns: VALUE }]"]);
}
