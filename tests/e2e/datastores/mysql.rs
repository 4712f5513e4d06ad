//! The settings, limits and table features of MariaDB and MySQL.

use itertools::{Itertools, iproduct};

use crate::support::{Layout, Project, Server};

/// Makes a module with a test for each of the two servers, which calls the function with it.
macro_rules! on_both {
    ($name:ident, $test:expr) => {
        mod $name {
            use super::*;

            const TEST: fn(Server) = $test;

            #[test]
            fn mariadb() {
                TEST(Server::Mariadb);
            }

            #[test]
            #[ignore = "run by scripts/test --set mysql"]
            fn mysql() {
                TEST(Server::Mysql);
            }
        }
    };
}
pub(super) use on_both;

const SYNC: &str = "steps: { load: { target: { from: dwh.given, table: dwh.taken, mode: sync, keys: [id] } } }";

/// Runs `load.yaml`, whose one target must insert, update and delete this many rows.
#[track_caller]
pub(super) fn assert_counts(project: &Project, pushdown: &str, wanted: [u64; 3]) {
    let target = &project.json(&["run", "load.yaml", "--pushdown", pushdown])["flows"][0]["targets"][0];
    assert_eq!(["inserted", "updated", "deleted"].map(|kind| target[kind].as_u64().unwrap()), wanted, "{pushdown}");
}

/// Runs `load.yaml` with that `--pushdown`, or as a script.
#[track_caller]
fn load(project: &Project, way: &str, as_of: &str) {
    match way {
        "script" => {
            project.database("dwh").run_script(&project.output(&["sql", "load.yaml", "--as-of", as_of])).success()
        }
        pushdown => project.output(&["run", "load.yaml", "--pushdown", pushdown, "--as-of", as_of]),
    };
}

/// The lines that a step, named `result`, gives after the header.
#[track_caller]
fn answer(project: &Project, step: &str) -> Vec<String> {
    project.write(
        "query.yaml",
        format!("steps:\n  result: {step}\n  out: {{ target: {{ from: result, file: out.csv }} }}"),
    );
    project.output(&["run", "query.yaml"]);
    project.read("out.csv").unwrap().lines().skip(1).map(str::to_owned).collect()
}

on_both!(on_update_refreshes_only_the_columns_that_the_flow_does_not_load, |server| {
    let project = Project::new(Layout::One(server));
    let dwh = project.database("dwh");
    let auto = "timestamp NOT NULL DEFAULT '2001-01-01' ON UPDATE CURRENT_TIMESTAMP";
    let target = "from: dwh.given, table: dwh.taken, mode: history, keys: [id], valid_from: since, valid_to: until";
    project.write("load.yaml", format!("steps: {{ load: {{ target: {{ {target} }} }} }}"));
    for way in ["auto", "off", "script"] {
        dwh.drop_tables();
        dwh.execute(&format!(
            "CREATE TABLE given (id int, town varchar(9), edited datetime);
            CREATE TABLE taken (id int, town varchar(9), edited {auto}, since {auto}, until datetime, touched {auto});
            INSERT INTO given VALUES (1, 'Ely', '2019-03-04')"
        ));
        load(&project, way, "2024-01-01");
        dwh.execute("UPDATE given SET town = 'Rye', edited = '2020-03-04'");
        load(&project, way, "2024-02-01");
        let closed = "SELECT date(edited), date(since), year(touched) > 2001 FROM taken WHERE town = 'Ely'";
        assert_eq!(dwh.lines(closed), ["2019-03-04 | 2024-01-01 | 1"], "{way}");
    }
});

on_both!(a_script_may_use_its_clock_several_times_in_a_statement, |server| {
    let project = Project::new(Layout::One(server));
    let dwh = project.database("dwh");
    project.create("dwh.given", "id int primary key, town varchar(9)", "1 | Ely");
    project.create("dwh.taken", "id int, town varchar(9), since timestamp, until timestamp", "");
    let target = "from: dwh.given, table: dwh.taken, mode: history, keys: [id], valid_from: since, valid_to: until";
    project.write("load.yaml", format!("steps: {{ load: {{ target: {{ {target} }} }} }}"));
    let script = project.output(&["sql", "load.yaml"]);
    dwh.run_script(&script).success();
    project.set_rows("dwh.given", "1 | Rye");
    dwh.run_script(&script).success();
    assert_eq!(dwh.lines("SELECT a.town, b.town FROM taken a JOIN taken b ON b.since = a.until"), ["Ely | Rye"]);
});

on_both!(null_for_a_required_timestamp_fails_the_run, |server| {
    let project = Project::new(Layout::One(server));
    let dwh = project.database("dwh");
    dwh.execute(
        "CREATE TABLE given (id int, seen timestamp NULL); INSERT INTO given VALUES (1, NULL);
        CREATE TABLE taken (id int, seen timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP)",
    );
    project.write("load.yaml", SYNC);
    for pushdown in ["auto", "off"] {
        project.call(&["run", "load.yaml", "--pushdown", pushdown]).failure(1, &["NULL for dwh.taken.seen"]);
        assert_eq!(dwh.lines("SELECT count(*) FROM taken"), ["0"]);
    }
});

on_both!(a_row_with_a_zero_date_is_found_again, |server| {
    let project = Project::new(Layout::One(server));
    project.database("dwh").execute(
        "CREATE TABLE given (id date NOT NULL, n int); INSERT INTO given VALUES ('0000-00-00', 1), ('2024-01-01', 2);
        CREATE TABLE taken LIKE given; CREATE INDEX by_day ON taken (id)",
    );
    project.write("load.yaml", SYNC);
    assert_counts(&project, "auto", [2, 0, 0]);
    assert_counts(&project, "auto", [0, 0, 0]);
});

on_both!(columns_that_the_input_lacks_get_their_defaults, |server| {
    let project = Project::new(Layout::One(server));
    let dwh = project.database("dwh");
    dwh.execute(
        "CREATE TABLE given AS SELECT 0 AS id;
        CREATE TABLE taken (id int AUTO_INCREMENT PRIMARY KEY, blank varchar(9) NOT NULL DEFAULT '',
          word varchar(9) NOT NULL DEFAULT 'NULL', hidden int NOT NULL DEFAULT 4 INVISIBLE, twice int AS (hidden * 2))",
    );
    project.write("load.yaml", SYNC);
    for way in ["auto", "off", "script"] {
        dwh.execute("DELETE FROM taken");
        load(&project, way, "2024-01-01");
        assert_eq!(dwh.lines("SELECT concat_ws('/', id, blank, word, hidden, twice) FROM taken"), ["0//NULL/4/8"]);
    }
});

on_both!(a_view_over_a_table_without_transactions_is_no_target, |server| {
    let project = Project::new(Layout::One(server));
    let dwh = project.database("dwh");
    dwh.execute(
        "CREATE TABLE given AS SELECT 1 AS id; CREATE TABLE \"old`one\" (id int) ENGINE = MyISAM;
        CREATE VIEW between_them AS SELECT id FROM \"old`one\"; CREATE VIEW taken AS SELECT id FROM between_them",
    );
    project.write("load.yaml", SYNC);
    project.call(&["run", "load.yaml"]).failure(2, &["dwh.taken has no transactions"]);
    dwh.execute("ALTER TABLE \"old`one\" ENGINE = InnoDB");
    assert_counts(&project, "auto", [1, 0, 0]);
});

on_both!(a_wide_table_is_created_and_compared, |server| {
    let project = Project::new(Layout::Split([Server::Sqlite, Server::Sqlite, server]));
    let flow = "steps: { load: { target: { from: src.wide, table: dwh.wide, create: true, mode: sync, keys: [id] } } }";
    project.write("load.yaml", flow);
    // Too wide for a row, and for a page.
    for (count, length) in [(80, 250), (150, 60), (5, 9000)] {
        project.database("src").drop_tables();
        project.database("dwh").drop_tables();
        let columns = (0..count).map(|number| format!("c{number} varchar({length})")).join(", ");
        let row = vec!["é".repeat(length); count].join(" | ");
        project.create("src.wide", &format!("id varchar(900) primary key, {columns}"), &format!("a | {row}"));
        assert_counts(&project, "auto", [1, 0, 0]);
        project.database("src").execute("UPDATE wide SET c0 = 'new'");
        assert_counts(&project, "auto", [0, 1, 0]);
        assert_counts(&project, "off", [0, 0, 0]);
    }
});

on_both!(a_created_column_of_instants_is_known_as_one_later, |server| {
    let project = Project::new(Layout::One(server));
    let flow = "steps:
  rows: { query: \"SELECT TIMESTAMPTZ '2100-01-01 00:00:00+01' AS due\" }
  load: { target: { from: rows, table: dwh.taken, create: true } }";
    project.write("load.yaml", flow);
    project.output(&["run", "load.yaml"]);
    let instant = answer(&project, "{ query: \"SELECT CAST(due AS text) AS due FROM dwh.taken\" }");
    assert_eq!(instant, ["2099-12-31 23:00:00+00"]);
});

on_both!(long_text_with_a_common_start_is_told_apart, |server| {
    let project = Project::new(Layout::One(server));
    project.database("dwh").execute(
        "CREATE TABLE pages (id int, body longtext);
        INSERT INTO pages VALUES (1, 'b'), (2, 'a'), (3, 'b'); UPDATE pages SET body = concat(repeat('x', 70000), body)",
    );
    for (query, wanted) in [
        ("SELECT count(DISTINCT id) AS n FROM dwh.pages GROUP BY body ORDER BY 1", &["1", "2"][..]),
        ("SELECT count(*) OVER (PARTITION BY body) AS n FROM dwh.pages ORDER BY id", &["2", "1", "2"]),
        ("SELECT rank() OVER (ORDER BY body) AS n FROM dwh.pages ORDER BY id", &["2", "1", "2"]),
        ("SELECT id FROM dwh.pages ORDER BY body, id LIMIT 1", &["2"]),
    ] {
        assert_eq!(answer(&project, &format!("{{ query: \"{query}\" }}")), wanted, "{query}");
    }
});

#[test]
fn a_computed_value_larger_than_a_packet_is_not_taken_for_null() {
    let project = Project::new(Layout::Awkward(Server::Mariadb));
    let dwh = project.database("dwh");
    dwh.execute(
        "CREATE TABLE pages (body longtext CHARACTER SET utf8mb4); INSERT INTO pages VALUES (repeat('x', 600000))",
    );
    assert_eq!(answer(&project, "{ query: \"SELECT length(body || body) AS n FROM dwh.pages\" }"), ["1200000"]);
    for (text, words) in [("concat(body, body)", "max_allowed_packet"), ("group_concat(body, body)", "GROUP_CONCAT")] {
        let step = format!("{{ sql: {{ datastore: dwh, text: \"SELECT length({text}) AS n FROM pages\" }} }}");
        project.write("query.yaml", format!("steps:\n  q: {step}\n  out: {{ target: {{ from: q, file: out.csv }} }}"));
        project.call(&["run", "query.yaml"]).failure(1, &[words]);
    }
}

#[test]
fn the_limits_of_an_awkward_mariadb_do_not_cut_a_sql_step_short() {
    let project = Project::new(Layout::Awkward(Server::Mariadb));
    let text = "WITH RECURSIVE n AS (SELECT 1 AS i UNION ALL SELECT i + 1 FROM n WHERE i < 2000) \
        SELECT count(*) AS n, char_length(group_concat('x')) AS letters, 1 / 8 AS eighth FROM n";
    assert_eq!(answer(&project, &format!("{{ sql: {{ datastore: dwh, text: \"{text}\" }} }}")), ["2000,3999,0.1250"]);
}

#[test]
fn constraints_hold_though_an_awkward_mariadb_has_them_off() {
    let project = Project::new(Layout::Awkward(Server::Mariadb));
    let dwh = project.database("dwh");
    project.write("load.yaml", SYNC);
    dwh.execute("CREATE TABLE given AS SELECT 1 AS id; CREATE TABLE parents (id int PRIMARY KEY)");
    let rules = [("CHECK (id > 1)", "CONSTRAINT"), ("FOREIGN KEY (id) REFERENCES parents (id)", "foreign key")];
    for (rule, words) in rules {
        dwh.execute(&format!("CREATE OR REPLACE TABLE taken (id int, {rule})"));
        project.call(&["run", "load.yaml"]).failure(1, &[words]);
        dwh.run_script(&project.output(&["sql", "load.yaml"])).failure(1, &[words]);
    }
}

#[test]
fn a_versioned_table_is_read_and_loaded_as_it_is_now() {
    let period =
        ", began timestamp(6) AS ROW START, ended timestamp(6) AS ROW END, PERIOD FOR SYSTEM_TIME (began, ended)";
    let project = Project::new(Layout::Awkward(Server::Mariadb));
    let dwh = project.database("dwh");
    project.write("load.yaml", SYNC);
    for (period, pushdown) in iproduct!(["", period], ["auto", "off"]) {
        dwh.drop_tables();
        dwh.execute(&format!(
            "CREATE TABLE given (id int PRIMARY KEY, n int) WITH SYSTEM VERSIONING; INSERT INTO given VALUES (1, 1), (2, 2);
            CREATE TABLE taken (id int PRIMARY KEY, n int{period}) WITH SYSTEM VERSIONING"
        ));
        assert_counts(&project, pushdown, [2, 0, 0]);
        dwh.execute("UPDATE given SET n = 5 WHERE id = 1; DELETE FROM given WHERE id = 2");
        assert_counts(&project, pushdown, [0, 1, 1]);
        assert_counts(&project, pushdown, [0, 0, 0]);
        assert_eq!(dwh.lines("SELECT n FROM taken FOR SYSTEM_TIME ALL ORDER BY n"), ["1", "2", "5"]);
    }
}

#[test]
#[ignore = "run by scripts/test --set mysql"]
fn a_script_runs_where_mysql_requires_primary_keys() {
    let project = Project::new(Layout::One(Server::Mysql));
    let dwh = project.database("dwh");
    project.create("dwh.given", "id int primary key, n int", "1 | 2");
    project.create("dwh.taken", "id int primary key, n int", "1 | 1 \n 2 | 2");
    project.write("load.yaml", SYNC);
    dwh.run_script(&format!("SET sql_require_primary_key = 1;\n{}", project.output(&["sql", "load.yaml"]))).success();
    project.assert_rows("dwh.taken", "1 | 2");
}
