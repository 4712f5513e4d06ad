//! Every command is given secrets, and all that it prints or writes is searched for them.

use std::path::Path;

use serde_json::json;

use super::{SQLITE, birds, flow};
use crate::support::{Database, Layout, Outcome, Project, Server, entries};

/// It is in each secret here, and no quoting changes it.
const CORE: &str = "wr3n";
const SECRET: &str = "o'k \"wr3n\\%/é";

/// The files in a folder that hold the secret, but for the rows that flows load and the files that a test writes.
fn leaks(folder: &Path) -> Vec<String> {
    let leak = |path: std::path::PathBuf| {
        if path.is_dir() {
            return leaks(&path);
        }
        let is_output =
            path.extension().is_some_and(|end| ["json", "html", "sql", "txt"].iter().any(|own| end == *own));
        let text = if is_output { std::fs::read_to_string(&path).unwrap() } else { String::new() };
        text.to_lowercase().contains(CORE).then(|| path.display().to_string()).into_iter().collect()
    };
    entries(folder).into_iter().flat_map(leak).collect()
}

/// Runs the command for text and for JSON. Gives what it printed as text.
#[track_caller]
fn discreet(project: &Project, arguments: &[&str], status: i32) -> String {
    let [_, text] = ["json", "text"].map(|format| {
        let outcome = project.call(&[arguments, &["--format", format]].concat());
        let said = outcome.stdout + &outcome.stderr;
        assert!(outcome.status == Some(status) && !said.to_lowercase().contains(CORE), "{arguments:?}: {said}");
        said
    });
    assert_eq!(leaks(&project.path("")), [""; 0], "{arguments:?}");
    text
}

fn salted(layout: Layout, declaration: &str, expression: &str) -> Project {
    let project = birds(layout);
    project.create("dwh.salted", "tag varchar(200)", "");
    let query = format!("|\n      SELECT {expression} AS tag FROM src.sighted WHERE id = 1");
    project.write("salted.yaml", format!("params:\n  {declaration}\n{}", flow(&query, "dwh.salted", "")));
    project
}

#[test]
fn no_command_shows_a_secret_parameter_and_the_table_gets_it() {
    let given = |name: &str| vec!["--param".to_owned(), format!("{name}={SECRET}")];
    for (server, name, declaration, given) in [
        (Server::Postgres, "salt", "{ secret: true }", given("salt")),
        (Server::Mariadb, "api_key", "text", given("api_key")),
        (Server::Sqlite, "salt", "{ default: '${SALT_TOKEN}' }", Vec::new()),
    ] {
        let project = salted(Layout::One(server), &format!("{name}: {declaration}"), &format!("id || :{name}"));
        project.write(".env", "SALT_TOKEN=\"o'k \\\"wr3n\\\\%/é\"\n");
        for command in [
            &["check"][..],
            &["explain", "--passes"],
            &["sql"],
            &["sql", "--out", "scripts"],
            &["sql", "--dialect", "sqlserver"],
            &["report"],
            &["lineage"],
            &["catalog"],
            &["test", "--accept"],
            &["diff"],
            &["run", "--analyze", "--openlineage", "events.json"],
        ] {
            let given: Vec<_> = given.iter().map(String::as_str).collect();
            discreet(&project, &[command, &["salted.yaml"], &given].concat(), 0);
        }
        let loaded = Some(format!("1{SECRET}"));
        project.assert_holds("dwh.salted", vec![vec![loaded.clone()], vec![loaded]]);
        discreet(&project, &["runs"], 0);
    }
}

#[test]
fn no_failure_shows_a_secret_parameter() {
    let long = format!("{0}-{0}", "wr3n-0123456789-abcdefghijklmnopqrstuvwxyz");
    for server in [Server::Sqlite, Server::Postgres, Server::Mariadb] {
        let project = salted(Layout::One(server), "token: text", "CAST(id || upper(:token) AS int)");
        for (secret, pushdown) in [(SECRET, "auto"), (SECRET, "off"), (long.as_str(), "auto")] {
            let given = format!("token={secret}");
            let run = ["run", "salted.yaml", "--param", &given, "--pushdown", pushdown, "--openlineage", "events.json"];
            assert!(discreet(&project, &run, 1).contains("flow salted"));
        }
    }
}

#[test]
fn rows_that_are_shown_hide_it() {
    let project = salted(SQLITE, "pin: { type: int, secret: true }\n  token: text", "name || :token");
    project.write("salted.yaml", project.read("salted.yaml").unwrap() + "  pin: { query: 'SELECT :pin AS pin' }\n");
    let preview = |step| ["preview", "salted.yaml", step, "--param", "pin=480913", "--param", "token=wr3n-1"];
    assert!(discreet(&project, &preview("rows"), 0).contains("wren***"));
    assert_eq!(project.json(&preview("pin"))["rows"][0]["values"], json!(["***"]));
}

#[test]
fn no_mistake_shows_it() {
    let project = salted(SQLITE, "token: int", ":token");
    assert!(discreet(&project, &["run", "salted.yaml", "--param", "token=wr3n"], 2).contains("`***` is not"));
    for misplaced in [&["token=wr3n-1"][..], &["--param", "token:wr3n-1"], &["--as-of", "postgres://a:wr3n-1@b"]] {
        assert!(discreet(&project, &[&["run", "birds.yaml"], misplaced].concat(), 2).contains("***"));
    }
    let project = salted(SQLITE, "token: { default: wr3n-1, tpye: text }", ":token");
    assert!(discreet(&project, &["check"], 2).contains("default: ******,"));
}

#[test]
fn a_path_and_a_url_in_a_parameter_hide_it() {
    let project = birds(SQLITE);
    let target = "target: { from: rows, file: '${token}/birds.csv' }";
    let steps = format!("steps:\n  rows: {{ query: 'SELECT :link AS link' }}\n  save: {{ {target} }}");
    project.write("save.yaml", format!("params: {{ token: text, link: text }}\n{steps}"));
    let given = ["save.yaml", "--param", "token=wr3n-1", "--param", "link=sftp://ann:wr3n-2@files/in"];
    for command in [&["run", "--openlineage", "events.json"][..], &["lineage"], &["report"], &["sql"], &["diff"]] {
        discreet(&project, &[command, &given].concat(), 0);
    }
    assert!(project.read("wr3n-1/birds.csv").unwrap().contains("sftp://ann:wr3n-2@files/in"));
    assert_eq!(project.json(&["runs"])["runs"][0]["parameters"], json!({ "link": null, "token": null }));
}

#[test]
fn a_script_runs_only_with_its_real_secrets() {
    for server in [Server::Sqlite, Server::Postgres, Server::Mariadb] {
        let project = salted(Layout::One(server), "token: text", "id || substr(:token, 1, 4)");
        let arguments = ["sql", "salted.yaml", "--param", "token=wr3n-1"];
        let masked = discreet(&project, &arguments, 0);
        assert_eq!(masked, project.output(&["sql", "salted.yaml", "--param", "token=lark-2"]));
        let refused = project.database("dwh").run_script(&masked);
        assert!(refused.status != Some(0) && refused.stderr.contains("syntax"), "{}", refused.stderr);
        project.assert_rows("dwh.salted", "");

        project.database("dwh").run_script(&project.output(&[&arguments[..], &["--show-secrets"]].concat())).success();
        project.assert_rows("dwh.salted", "1wr3n");
    }
}

#[test]
fn secret_false_overrules_the_name() {
    let project = salted(SQLITE, "token_kind: { secret: false }", ":token_kind");
    let given = ["salted.yaml", "--param", "token_kind=bearer"];
    assert!(project.output(&[&["sql"][..], &given].concat()).contains("'bearer'"));
    assert_eq!(project.json(&[&["run"][..], &given].concat())["parameters"], json!({ "token_kind": "bearer" }));
}

#[test]
fn a_default_takes_variables() {
    let project = Project::empty();
    let params =
        "params: { folder: { default: '${BIRD_FOLDER}/${name}' }, n: { type: int, default: '${BIRD_COUNT:-3}' } }";
    let steps =
        "steps:\n  rows: { query: 'SELECT :n AS n' }\n  save: { target: { from: rows, file: '${folder}/n.csv' } }";
    project.write("save.yaml", format!("for_each: [{{ name: north }}]\n{params}\n{steps}"));
    project.output(&["check"]);
    project.call(&["run", "."]).failure(2, &["`BIRD_FOLDER` is not set", "--param folder="]);
    project.output(&["run", ".", "--param", "folder=given"]);
    Outcome::of(project.command(&["run", "."]).env("BIRD_FOLDER", "out")).success();
    assert_eq!(
        [project.read("given/n.csv"), project.read("out/north/n.csv")],
        [Some("n\n3\n".into()), Some("n\n3\n".into())]
    );
}

#[test]
fn a_password_in_the_wrong_place_of_a_url_is_hidden() {
    for server in [Server::Postgres, Server::Mariadb] {
        let (database, project) = (Database::new(server), Project::empty());
        project.write("downdraft.yaml", "datastores: { erp: '${ERP_URL}' }");
        project.write("copy.yaml", flow("SELECT 1 AS n", "erp.copied", "create: true"));
        let url = &database.url;
        for (url, status) in [
            (format!("{url}&password=wr3n-1"), 2),
            (format!("{url};pwd=wr3n-1"), 2),
            (format!("{url}?connect_timeout=5;password=wr3n-1"), 2),
            (format!("{url}?password=a&wr3n=1"), 2),
            (format!("{url}%3Fpassword%3Dwr3n-1"), 1),
            (url.replace('@', "%3Awr3n-1@"), 1),
        ] {
            project.write(".env", format!("ERP_URL='{url}'"));
            assert!(discreet(&project, &["run", "copy.yaml", "--openlineage", "events.json"], status).contains("erp"));
        }
    }
}

#[test]
fn a_password_that_is_also_a_name_leaves_results_whole() {
    let project = birds(Layout::One(Server::Postgres));
    let script = project.output(&["sql", "birds.yaml"]);
    let url = format!("{}?password=sighted", project.database("dwh").url);
    project.write("downdraft.yaml", format!("datastores: {}", json!({ "src": url, "dwh": url })));
    assert_eq!(project.output(&["sql", "birds.yaml"]), script);
}

#[test]
fn the_library_hides_secrets_too() {
    let compiler = downdraft::Compiler::new("datastores: { dwh: { dialect: postgres } }")
        .catalog("dwh", "tables: { salted: { columns: { tag: text } } }")
        .parameter("token", SECRET);
    let compile = |ty: &str| {
        compiler.compile("f", &format!("params: {{ token: {ty} }}\n{}", flow("SELECT :token AS tag", "dwh.salted", "")))
    };
    assert!(compile("text").unwrap().sql().contains("'***'"));
    assert!(compile("int").unwrap_err().to_string().contains("`***` is not"));
}
