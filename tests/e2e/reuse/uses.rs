use super::{on_sqlite, write_load};
use crate::support::Cases;

const USE: &str = "result: { use: { file: lib/part.yaml, inputs: { ships: src.ships } } }";

fn part(steps: &str) -> String {
    format!("inputs: [ships]\noutput: out\nsteps:\n  {steps}\n")
}

#[test]
fn a_mistake_points_into_the_file_and_at_its_use() {
    let (project, mut cases) = (on_sqlite(), Cases::default());
    project.write("lib/other.yaml", part("out: { use: { file: ../lib/part.yaml, inputs: { ships: ships } } }"));
    let sound = "out: { query: SELECT * FROM ships }";
    let used_at = "lib/part.yaml is used at load.yaml:2";
    let mistakes: [(&str, &str, &[&str]); 11] = [
        (USE, "out: { query: SELECT nme FROM ships }", &["lib/part.yaml:4:", "no column `nme`", used_at]),
        (USE, "out: { query: SELECT * FROM load }", &["lib/part.yaml:4:", "there is no step `load`", used_at]),
        (USE, "out: { target: { from: ships, table: dwh.fleet } }", &["lib/part.yaml:4:", "has no target", used_at]),
        (USE, "other: { query: SELECT 1 }", &["lib/part.yaml:2:", "there is no step `out`", used_at]),
        (USE, "out: [", &["lib/part.yaml:", "not valid YAML", used_at]),
        (
            USE,
            "out: { use: { file: other.yaml, inputs: { ships: ships } } }",
            &["lib/other.yaml:4:", "cycle: lib/part.yaml uses other.yaml uses", "used at lib/part.yaml:4", used_at],
        ),
        ("result: { use: { file: lib/gone.yaml } }", sound, &["load.yaml:2:", "there is no file lib/gone.yaml"]),
        ("result: { use: { file: load.yaml } }", sound, &["load.yaml:2:", "has no `output`"]),
        ("result: { use: { file: lib/part.yaml } }", sound, &["load.yaml:2:", "needs the input `ships`"]),
        (&USE.replace("{ ships:", "{ shps:"), sound, &["load.yaml:2:", "no input `shps`", "did you mean `ships`?"]),
        (&USE.replace("inputs:", "params: { x: 1 }, inputs:"), sound, &["load.yaml:2:", "no parameter `x`"]),
    ];
    for (step, steps, words) in mistakes {
        cases.check(&format!("{step} with {steps}"), || {
            write_load(&project, &[step]);
            project.write("lib/part.yaml", part(steps));
            let message = project.call(&["check", "load.yaml"]).failure(2, words);
            assert_eq!(message.matches("error").count(), 1, "{message}");
        });
    }
    project.call(&["run", "lib/part.yaml"]).failure(2, &["lib/part.yaml:1:", "is no flow"]);
}

#[test]
fn uses_nest_up_to_their_limits() {
    let project = on_sqlite();
    project.write("lib/0.yaml", part("out: { query: 'SELECT imo + 1 AS imo, name FROM ships' }"));
    let nest = |depth: usize, steps: fn(&str) -> String| {
        for level in 1..=depth {
            project.write(&format!("lib/{level}.yaml"), part(&steps(&format!("use: {{ file: {}.yaml", level - 1))));
        }
        write_load(&project, &[&USE.replace("part", &depth.to_string())]);
    };
    let once = |lower: &str| format!("out: {{ {lower}, inputs: {{ ships: ships }} }} }}");
    let twice = |lower: &str| {
        format!("a: {{ {lower}, inputs: {{ ships: ships }} }} }}\n  out: {{ {lower}, inputs: {{ ships: a }} }} }}")
    };
    nest(99, once);
    project.output(&["run", "load.yaml"]);
    project.assert_rows("dwh.fleet", "256 | Tern \n 17 | Skua");
    nest(100, once);
    project.call(&["check", "load.yaml"]).failure(2, &["load.yaml:2:", "at most 100 deep"]);
    nest(5, twice);
    project.output(&["run", "load.yaml"]);
    project.assert_rows("dwh.fleet", "287 | Tern \n 48 | Skua");
    nest(60, twice);
    project.call(&["check", "load.yaml"]).failure(2, &["load.yaml:2:", "at most 10000 steps"]);
}

#[test]
fn a_used_file_is_no_flow_but_counts_for_order_and_tests() {
    let project = on_sqlite();
    project.create("ref.names", "imo int, name varchar(9)", "");
    project.write("lib/flags.csv", "imo,flag\n255,NO\n16,FO\n");
    let steps = "flags: { source: { file: flags.csv } }
  out: { query: 'SELECT imo, n.name || flag AS name FROM ships JOIN ref.names n USING (imo) JOIN flags USING (imo)' }";
    project.write("lib/part.yaml", part(steps));
    write_load(&project, &[USE]);
    project.write("names.yaml", "steps: { copy: { target: { from: src.ships, table: ref.names } } }");
    assert_eq!(project.json(&["run", "."])["flows"].as_array().unwrap().len(), 2);
    project.assert_rows("dwh.fleet", "255 | TernNO \n 16 | SkuaFO");

    project.output(&["catalog"]);
    let test = "tests:
      one:
        given: { src.ships: [{ imo: 1 }], ref.names: [{ imo: 1, name: Wren }], result.flags: [{ imo: 1, flag: IS }] }
        expect: { result.out: [{ name: WrenIS }], dwh.fleet: [{ name: WrenIS }] }";
    project.write("load.test.yaml", test);
    project.output(&["test"]);
}

#[test]
fn a_secret_stays_one_in_a_used_file() {
    let project = on_sqlite();
    let steps = "out: { query: 'SELECT imo, substr(:salt, 2) || substr(:token, 2) AS name FROM ships' }";
    project
        .write("lib/part.yaml", format!("params: {{ salt: text, token: {{ default: zebra-77 }} }}\n{}", part(steps)));
    write_load(&project, &[&USE.replace("inputs:", "params: { salt: '${password}' }, inputs:")]);
    project.write("load.yaml", format!("params: {{ password: text }}\n{}", project.read("load.yaml").unwrap()));
    let script = project.output(&["sql", "load.yaml", "--param", "password=otter-42"]);
    assert!(!script.contains("tter-42") && !script.contains("ebra-77"), "{script}");
    project.output(&["run", "load.yaml", "--param", "password=otter-42"]);
    project.assert_rows("dwh.fleet", "255 | tter-42ebra-77 \n 16 | tter-42ebra-77");
}

#[test]
fn the_library_is_given_the_files_that_a_flow_uses() {
    let compiler = downdraft::Compiler::new("datastores: { src: { dialect: postgres } }")
        .catalog("src", "tables: { ships: { columns: { imo: int } }, fleet: { columns: { imo: int } } }");
    let flow = format!("steps:\n  {USE}\n  load: {{ target: {{ from: result, table: src.fleet }} }}");
    let error = compiler.compile("load", &flow).unwrap_err().to_string();
    assert!(error.contains("there is no file lib/part.yaml"), "{error}");
    let compiler = compiler.file("./lib/part.yaml", &part("out: { query: SELECT imo FROM ships WHERE imo > 4711 }"));
    assert!(compiler.compile("load", &flow).unwrap().sql().contains("4711"));
}
