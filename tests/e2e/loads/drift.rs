//! `on_drift`: inputs that gain columns, or outgrow them.

use serde_json::json;

use super::ways;
use crate::support::{Databases, Layout, Project, Server, in_each_layout};

const HISTORY: &str = "steps:
  load:
    target: { from: src.pilots, table: dwh.dim, mode: history, keys: [id], generated_key: sk, current_flag: live,
              on_drift: alter, post_sql: INSERT INTO gate SELECT NULL FROM closed }";
const GROWN: &str = "sk int, id int, port varchar(20), fee decimal(6,2), live boolean, mail varchar(9)";

fn pilots(databases: &Databases) -> Project {
    let project = Project::over(databases);
    let rows = "1 | Oslo | 5 | a@b \n 2 | Port Elizabeth | 7.25 | c@d \n 3 | Hull | 1 | NULL";
    project.create("src.pilots", "id int, port varchar(20), fee decimal(6,2), mail varchar(9)", rows);
    let columns = "sk int primary key, id int, port varchar(5) not null default 'Riga', fee decimal(3,1), live boolean";
    let rows =
        "1 | 1 | Lima | 5 | false \n 2 | 1 | Oslo | 5 | true \n 3 | 2 | Lima | 7 | true \n 4 | 3 | Hull | 1 | true";
    project.create("dwh.dim", columns, rows);
    project.create("dwh.gate", "n int not null", "");
    project.create("dwh.closed", "n int", "");
    project.write("load.yaml", HISTORY);
    project
}

fn a_new_column_is_filled_in(layout: Layout) {
    let databases = Databases::new(layout);
    for way in ways(layout) {
        let project = pilots(&databases);
        // MySQL keeps the new column of a failed run, and the next one must still fill it in.
        if way == super::Way::Engine {
            project.insert("dwh.closed", "1");
            way.run(&project, &["load.yaml"]).failure(1, &["step load"]);
            project.set_rows("dwh.closed", "");
        }
        let foretold = &project.json(&["diff", "load.yaml"])["flows"][0]["targets"][0];
        assert_eq!([&foretold["inserted"], &foretold["updated"]], [1, 2], "{way:?}");
        way.run(&project, &["load.yaml"]).success();
        project.declare("dwh.dim", GROWN);
        let kept = "1 | 1 | Lima | 5 | false | NULL \n 2 | 1 | Oslo | 5 | true | a@b \n 3 | 2 | Lima | 7 | false | NULL
            5 | 2 | Port Elizabeth | 7.25 | true | c@d";
        project.assert_rows("dwh.dim", &format!("{kept} \n 4 | 3 | Hull | 1 | true | NULL"));

        // From now on it is a column like any other. The widened one has kept its default and its constraint.
        let dwh = project.database("dwh");
        project.database("src").execute("UPDATE pilots SET mail = 'e@f' WHERE id = 3");
        assert_eq!(project.json(&["diff", "load.yaml"])["flows"][0]["ddl"], json!([]));
        way.run(&project, &["load.yaml"]).success();
        dwh.execute("INSERT INTO dim (sk) VALUES (9)");
        assert!(dwh.try_query("INSERT INTO dim (sk, port) VALUES (10, NULL)").is_err());
        let later =
            "4 | 3 | Hull | 1 | false | NULL \n 6 | 3 | Hull | 1 | true | e@f \n 9 | NULL | Riga | NULL | NULL | NULL";
        project.assert_rows("dwh.dim", &format!("{kept} \n {later}"));
    }
}

in_each_layout!(a_new_column_makes_no_version, a_new_column_is_filled_in);

#[test]
#[ignore = "run by scripts/test --set mysql"]
fn a_new_column_makes_no_version_on_mysql() {
    a_new_column_is_filled_in(Layout::One(Server::Mysql));
}

#[test]
fn the_commands_show_the_alter_and_later_flows_see_the_column() {
    let project = pilots(&Databases::new(Layout::One(Server::Postgres)));
    let alter = "ALTER TABLE dim ALTER COLUMN port TYPE varchar(20);";
    for command in ["diff", "sql"] {
        let text = project.output(&[command, "load.yaml"]);
        assert!(text.contains(alter) && text.contains("ALTER TABLE dim ADD mail varchar(9);"), "{text}");
    }
    let plan = project.output(&["explain", "load.yaml"]);
    assert!(plan.contains("load: widens dwh.dim.fee from decimal(3,1) to decimal(6,2)"), "{plan}");
    project.write(
        "mails.yaml",
        "steps: { m: { query: SELECT mail FROM dwh.dim }, out: { target: { from: m, file: m.csv } } }",
    );
    project.output(&["check"]);
    assert!(project.output(&["lineage", ".", "--column", "dwh.dim.mail"]).contains("src.pilots.mail"));
    assert!(project.database("dwh").try_query("SELECT mail FROM dim").is_err(), "only a run alters a table");
}

#[test]
fn a_flow_test_sees_the_new_column() {
    let project = pilots(&Databases::new(Layout::One(Server::Sqlite)));
    project.write(
        "load.yaml",
        HISTORY.replace("src.pilots", "mails") + "\n  mails: { query: 'SELECT id, mail FROM src.pilots' }",
    );
    project.output(&["catalog"]);
    let tests = "tests:
  filled in:
    given: { src.pilots: [{ id: 1, mail: a@b }], dwh.dim: [{ sk: 1, id: 1, port: Oslo, live: true }] }
    expect: { dwh.dim: [{ sk: 1, mail: a@b, live: true }] }";
    project.write("load.test.yaml", tests);
    let outcome = project.call(&["test"]);
    assert!(outcome.stdout.contains("1 passed, 0 failed"), "{}{}", outcome.stdout, outcome.stderr);
}

#[test]
fn a_column_is_ignored_or_is_a_mistake_and_none_is_narrowed() {
    let project = Project::new(Layout::One(Server::Sqlite));
    project.create("src.buoys", "id int, colour varchar(9), depth double", "1 | red | 2");
    project.create("dwh.marks", "id int, depth bigint", "");
    let write = |keys: &str| {
        project.write(
            "load.yaml",
            format!("steps:\n  load: {{ target: {{ from: src.buoys, table: dwh.marks, {keys} }} }}"),
        )
    };
    for mode in ["mode: replace", "mode: sync, keys: [id]"] {
        write(mode);
        project.call(&["check"]).failure(2, &["`colour`", "on_drift"]);
        write(&format!("{mode}, on_drift: alter"));
        project.call(&["check"]).failure(2, &["load.yaml:2", "dwh.marks.depth is bigint", "would narrow"]);
        write(&format!("{mode}, on_drift: ignore"));
        project.set_rows("dwh.marks", "");
        assert!(project.output(&["explain", "load.yaml"]).contains("leaves out the column colour"));
        project.output(&["run", "load.yaml"]);
        project.assert_rows("dwh.marks", "1 | 2");
    }
    write("mode: replace, on_drift: alter, columns: { depth: bigint, colour: text }");
    project.output(&["run", "load.yaml"]);
    project.declare("dwh.marks", "id int, depth bigint, colour text");
    project.assert_rows("dwh.marks", "1 | 2 | red");
}
