//! A limit of one database does not show in a flow's rows.

use crate::support::{Layout, Project, Server, in_each_layout};

#[test]
fn a_run_that_meets_a_limit_is_undone_and_runs_again_in_the_engine() {
    let project = Project::new(Layout::One(Server::Sqlite));
    project.create("src.leases", "id int, due date", "1 | 2024-01-31 \n 2 | 9999-12-31");
    project.create("dwh.copies", "id int, due date", "");
    project.create("dwh.renewals", "id int, is_open boolean", "");
    project.write(
        "load.yaml",
        "steps:
           leases: { source: { table: src.leases } }
           copy: { target: { from: leases, table: dwh.copies } }
           renewed: { query: \"SELECT id, due + 1 > DATE '9000-01-01' AS is_open FROM leases\" }
           load: { target: { from: renewed, table: dwh.renewals } }",
    );
    let script = project.output(&["sql", "load.yaml"]);
    project.database("dwh").run_script(&script).failure(1, &["years 1 to 9999"]);

    let outcome = project.call(&["run", "load.yaml"]);
    assert!(outcome.stderr.contains("flow load runs again in the engine: a date is outside"), "{}", outcome.stderr);
    outcome.success();
    project.assert_rows("dwh.copies", "1 | 2024-01-31 \n 2 | 9999-12-31");
    project.assert_rows("dwh.renewals", "1 | false \n 2 | true");
}

in_each_layout!(
    a_length_past_32_bits_fails,
    |layout| {
        let project = Project::new(layout);
        project.create("src.names", "name varchar(9), n bigint", "tern | 4294967298");
        for call in ["left(name, n)", "right(name, -n)", "substr(name, 1, n)", "lpad(name, n)", "left(name, 4294967298)"] {
            let steps = format!("q: {{ query: 'SELECT {call} AS v FROM src.names' }}, o: {{ target: {{ from: q, file: o.csv }} }}");
            project.write("cut.yaml", format!("steps: {{ {steps} }}"));
            project.call(&["run", "cut.yaml"]).failure(1, &["out of range"]);
        }
    },
    and duckdb
);

in_each_layout!(
    only_a_written_decimal_must_fit_38_digits,
    |layout| {
        let project = Project::new(layout);
        project.create("src.grains", "n bigint", "900000000000000000");
        let run = |value: &str| {
            let query = format!("SELECT {value} AS v FROM (SELECT CAST(n AS decimal(19)) AS n FROM src.grains) g");
            project.write("cube.yaml", format!("steps: {{ q: {{ query: '{query}' }}, o: {{ target: {{ from: q, file: o.csv }} }} }}"));
            project.call(&["run", "cube.yaml"])
        };
        run("n * n * n").failure(1, &["out of range for decimal(38,0)"]);
        run("round(n * n * n / (n * n))").success();
        assert_eq!(project.read("o.csv").unwrap(), "v\n900000000000000000\n");
    },
    and duckdb
);
