use super::{SQLITE, birds, flow, statuses};
use crate::support::{Project, in_each_layout};

const FOR_EACH: &str = "
for_each:
  - { name: light, condition: grams < 10 }
  - { name: heavy, condition: grams >= 10 }
steps:
  rows: { query: \"SELECT id FROM dwh.birds WHERE ${condition}\" }
  load: { target: { from: rows, table: \"dwh.${name}\", create: true, mode: replace } }
";

fn order(project: &Project) -> Vec<String> {
    let flows = project.json(&["check"])["flows"].as_array().unwrap().clone();
    flows.iter().map(|flow| flow["flow"].as_str().unwrap().to_owned()).collect()
}

in_each_layout!(flows_run_in_the_order_of_their_tables_and_files, |layout| {
    let project = birds(layout);
    project.write("marts/a_weight.yaml", FOR_EACH);
    project.write("marts/a_export.yml", "steps:\n  out: { target: { from: dwh.heavy, file: ../out/heavy.csv } }");
    let import =
        "in: { source: { file: \"out/*.csv\" } }\n  load: { target: { from: in, table: dwh.again, create: true } }";
    project.write("a_back.yaml", format!("steps:\n  {import}"));
    project.write("notes.yaml", "not: a flow");
    project.write("elsewhere/downdraft.yaml", "");
    project.write("elsewhere/other.yaml", "steps: { of: another project }");
    assert_eq!(order(&project), ["birds", "a_weight.heavy", "a_export", "a_back", "a_weight.light"]);

    project.output(&["run", ".", "--jobs", "3"]);
    for (table, row) in [("dwh.light", "1"), ("dwh.again", "2")] {
        project.declare(table, "id int");
        project.assert_rows(table, row);
    }
});

#[test]
fn after_settles_what_tables_cannot() {
    let project = birds(SQLITE);
    project.create("dwh.staged", "id int", "");
    let newer = "SELECT id FROM src.sighted WHERE id > (SELECT coalesce(max(id), 0) FROM dwh.birds)";
    project.write("stage.yaml", flow(newer, "dwh.staged", "mode: replace, allow_empty: true"));
    let load = flow("SELECT id FROM dwh.staged", "dwh.birds", "");
    project.write("birds.yaml", &load);
    project.call(&["run", "."]).failure(2, &["cycle", "`stage` reads dwh.birds, which `birds` writes", "`after`"]);

    project.write("birds.yaml", format!("after: [stag]\n{load}"));
    project.call(&["check", "birds.yaml"]).failure(2, &["birds.yaml:1", "did you mean `stage`"]);
    project.write("birds.yaml", format!("after: [stage]\n{load}"));
    assert_eq!(order(&project), ["stage", "birds"]);
    project.output(&["check", "birds.yaml"]);
}

#[test]
fn flows_on_one_target_take_turns_and_do_not_need_each_other() {
    let project = birds(SQLITE);
    let upsert = "mode: upsert, keys: [id]";
    project.write("a.yaml", flow("SELECT id / (id - id) AS id FROM src.sighted", "dwh.birds", upsert));
    project.write("last.yaml", flow("SELECT 1 AS id, 'last' AS name", "dwh.birds", upsert));
    let outcome = project.call(&["run", ".", "--jobs", "3", "--format", "json"]);
    assert_eq!(
        statuses(&serde_json::from_str(&outcome.stdout).unwrap()),
        ["a failed", "birds succeeded", "last succeeded"]
    );
    project.assert_rows("dwh.birds", "1 | last | 9.5 \n 2 | robin | 18.0 \n 3 | NULL | NULL");
}

#[test]
fn independent_flows_run_side_by_side() {
    let project = Project::new(crate::support::Layout::One(crate::support::Server::Postgres));
    // Each flow counts itself in, and waits a while for the other.
    project.database("dwh").execute(
        "CREATE SEQUENCE arrivals;
         CREATE FUNCTION meet() RETURNS bigint LANGUAGE plpgsql AS $$ BEGIN
           PERFORM nextval('arrivals');
           FOR turn IN 1..3000 LOOP EXIT WHEN (SELECT last_value FROM arrivals) > 1; PERFORM pg_sleep(0.01); END LOOP;
           RETURN (SELECT last_value FROM arrivals);
         END $$",
    );
    for name in ["east", "west"] {
        project.create(&format!("dwh.{name}"), "met bigint", "");
        let load = format!("load: {{ target: {{ from: m, table: dwh.{name} }} }}");
        project.write(
            &format!("{name}.yaml"),
            format!("steps:\n  m: {{ sql: {{ datastore: dwh, text: SELECT meet() AS met }} }}\n  {load}"),
        );
    }
    project.output(&["run", ".", "--jobs", "2"]);
    project.assert_rows("dwh.east", "2");
    project.assert_rows("dwh.west", "2");
}

#[test]
fn select_takes_some_flows() {
    let project = birds(SQLITE);
    project.write("weight.yaml", FOR_EACH);
    assert_eq!(
        statuses(&project.json(&["run", ".", "--select", "birds,*.light"])),
        ["birds succeeded", "weight.light succeeded"]
    );
    project.call(&["preview", "weight.yaml", "rows"]).failure(2, &["--select", "weight.heavy"]);
    project.assert_preview(&["weight.yaml", "rows", "--select", "weight.heavy"], "id int", "normal | 2");
    project.call(&["run", ".", "--select", "brids"]).failure(2, &["did you mean `birds`"]);
}

#[test]
fn a_plus_follows_what_flows_need_and_exclude_takes_flows_out() {
    let project = birds(SQLITE);
    project.write("weight.yaml", FOR_EACH);
    project.write("export.yaml", "steps: { out: { target: { from: dwh.heavy, file: heavy.csv } } }");
    project.output(&["run", "."]);
    for (options, expected) in [
        (&["--select", "weight.heavy+"][..], "weight.heavy export"),
        (&["--select", "+export"], "birds weight.heavy export"),
        (&["--select", "+weight.light+"], "birds weight.light"),
        (&["--select", "birds+", "--exclude", "weight.heavy+"], "birds weight.light"),
        (&["--exclude", "weight,birds"], "export"),
    ] {
        let run = project.json(&[&["run", "."], options].concat());
        assert_eq!(statuses(&run).join(" ").replace(" succeeded", ""), expected, "{options:?}");
    }
    project.call(&["run", ".", "--exclude", "exprot"]).failure(2, &["--exclude", "did you mean `export`"]);
    project.call(&["run", ".", "--exclude", "*"]).failure(2, &["leaves no flow"]);
}

#[test]
fn no_flow_starts_while_one_cannot_be_parsed_or_two_share_a_name() {
    let project = birds(SQLITE);
    project.write("z.yaml", "steps:\n  load: { targt: { from: src.sighted, table: dwh.other } }");
    project.call(&["run", "."]).failure(2, &["z.yaml:2", "`target`"]);
    project.write("z.yaml", "");
    project.write("old/birds.yaml", project.read("birds.yaml").unwrap());
    project.call(&["run", "."]).failure(2, &["old/birds.yaml", "rename"]);
    project.assert_rows("dwh.birds", "");
}
