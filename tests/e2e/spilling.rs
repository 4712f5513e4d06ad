//! Past its memory limit the engine works on disk, and gives the same rows.

use crate::support::{Cases, Layout, Project, Server};

const LIMIT: [&str; 2] = ["--memory-limit", "1MB"];

/// `src.parcels` has several batches. Its `route` repeats, also across their edges, and is sometimes NULL.
fn project() -> Project {
    let project = Project::new(Layout::One(Server::Sqlite));
    project.create("src.parcels", "id int, route int, label text", "");
    project.database("src").execute(
        "WITH RECURSIVE numbers (i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM numbers WHERE i < 20000)
         INSERT INTO parcels SELECT i, nullif(i / 3, 70), printf('%0100d', i * 7919 % 20011) FROM numbers",
    );
    project
}

/// The run needs a folder to spill to, and leaves nothing in it.
#[track_caller]
fn run_spilling(project: &Project, options: &[&str]) {
    let arguments = [&["run", "flow.yaml"], options, &LIMIT].concat();
    let without_folder = project.command(&arguments).env("TMPDIR", project.path("flow.yaml")).output().unwrap();
    let message = String::from_utf8_lossy(&without_folder.stderr);
    assert!(without_folder.status.code() == Some(1) && message.contains("--spill-dir"), "it did not spill: {message}");
    project.output(&[&arguments[..], &["--spill-dir", "spill"]].concat());
    assert_eq!(project.path("spill").read_dir().unwrap().count(), 0);
}

fn sorted_lines(project: &Project) -> Vec<String> {
    let mut lines: Vec<_> = project.read("out.csv").unwrap().lines().map(str::to_owned).collect();
    lines.sort();
    lines
}

#[test]
fn queries_give_the_databases_rows() {
    let queries = [
        ("sort", "SELECT id, label FROM src.parcels ORDER BY label DESC LIMIT 11000 OFFSET 8000"),
        ("group", "SELECT label, count(*) AS n, sum(id) AS total FROM src.parcels GROUP BY label"),
        ("distinct", "SELECT id % 3 AS third, count(DISTINCT label) AS n FROM src.parcels GROUP BY id % 3"),
        (
            "window",
            "SELECT label, rank() OVER (ORDER BY route) AS place, lead(id) OVER (PARTITION BY route ORDER BY id) AS next,
             sum(id) OVER (ORDER BY route GROUPS 1 PRECEDING) AS near FROM src.parcels",
        ),
        (
            "full join",
            "SELECT a.id, a.label, b.label AS other FROM src.parcels a FULL JOIN src.parcels b
             ON a.label = b.label AND (a.id + b.route) % 5 > 0",
        ),
        (
            "mark join",
            "SELECT label, EXISTS (SELECT 1 FROM src.parcels b WHERE b.label = a.label AND b.route < a.id / 3 + a.id % 2) AS found
             FROM src.parcels a",
        ),
        (
            "recursion",
            "WITH RECURSIVE r AS (SELECT id, label FROM src.parcels WHERE id < 1000 UNION ALL
             SELECT p.id, p.label FROM r JOIN src.parcels p ON p.route = r.id WHERE p.id > 2999) SELECT * FROM r",
        ),
        ("except", "SELECT route, label FROM src.parcels EXCEPT SELECT route, label FROM src.parcels WHERE id % 9 > 0"),
    ];
    let (project, mut cases) = (project(), Cases::default());
    project.database("src").execute("CREATE INDEX by_label ON parcels (label)");
    for (name, query) in queries {
        cases.check(name, || {
            project.write(
                "flow.yaml",
                format!("steps: {{ q: {{ query: {query:?} }}, w: {{ target: {{ from: q, file: out.csv }} }} }}"),
            );
            project.output(&["run", "flow.yaml"]);
            let pushed = sorted_lines(&project);
            run_spilling(&project, &["--pushdown", "off"]);
            assert!(pushed.len() > 3 && sorted_lines(&project) == pushed, "the rows differ");
        });
    }
}

#[test]
fn comparisons_of_many_batches_agree() {
    let project = project();
    project.create("dwh.routes", "id int primary key, route int, label text", "");
    let flow = |method: &str| {
        project.database("dwh").execute(
            "DELETE FROM routes; INSERT INTO routes SELECT * FROM parcels; CREATE INDEX IF NOT EXISTS by_route ON routes (route)",
        );
        let steps = format!(
            "steps:
  latest:
    query: SELECT route + route / 6000 * 900 AS route, label FROM src.parcels WHERE id % 5 = 2
  changes:
    table_comparison: {{ from: latest, table: dwh.routes, keys: [route], generated_key: id, deletes: latest, method: {method} }}
  keyed: {{ key_generation: {{ from: changes, table: dwh.routes, column: id }} }}
  load: {{ target: {{ from: keyed, table: dwh.routes }} }}"
        );
        project.write("flow.yaml", steps);
    };
    let table = || project.database("dwh").lines("SELECT * FROM routes ORDER BY id");
    // Every fifth parcel is of another route: the last of three, which is unchanged, or an earlier one.
    flow("auto");
    project.output(&["run", "flow.yaml"]);
    let pushed = table();
    for method in ["row_by_row", "cached", "sorted"] {
        flow(method);
        project.output(&["run", "flow.yaml"]);
        assert!(table() == pushed, "{method} gives other rows");
    }
    flow("cached");
    run_spilling(&project, &[]);
    assert!(table() == pushed, "a cache on disk gives other rows");
}

#[test]
fn a_key_that_repeats_in_a_later_batch_is_named() {
    let project = project();
    project.create("dwh.known", "id int primary key", "1");
    project.insert("src.parcels", "12 | NULL | again");
    for method in ["row_by_row", "cached", "sorted"] {
        let target = format!("{{ from: ids, table: dwh.known, mode: upsert, keys: [id], method: {method} }}");
        project.write(
            "flow.yaml",
            format!("steps: {{ ids: {{ query: SELECT id FROM src.parcels }}, load: {{ target: {target} }} }}"),
        );
        project.call(&["run", "flow.yaml"]).failure(1, &["12"]);
        project.assert_rows("dwh.known", "1");
    }
}
