use super::{WAYS, Way, answer, demote, project_on};
use crate::support::{Database, Layout, Project, Server};

fn load(from: &str, to: &str, options: &str) -> String {
    format!("rows: {{ source: {{ {from} }} }}, load: {{ target: {{ from: rows, table: dwh.{to}, {options} }} }}")
}

#[test]
fn rows_from_elsewhere_meet_the_policies_and_rules() {
    let project = Project::new(Layout::Split([Server::Postgres; 3]));
    let dwh = project.database("dwh");
    demote(dwh);
    dwh.execute(
        "CREATE TABLE guarded (id int); ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
        CREATE POLICY small ON guarded USING (id < 5);
        CREATE TABLE ruled (id int); CREATE TABLE audit (id int);
        CREATE RULE noted AS ON INSERT TO ruled DO ALSO INSERT INTO audit VALUES (new.id)",
    );
    project.create("src.ids", "id int", "1");
    project.write("ids.csv", "id\n2\n");
    for from in ["table: src.ids", "file: ids.csv"] {
        Way::Pushed.run(&project, &load(from, "guarded", "")).unwrap();
        Way::Pushed.run(&project, &load(from, "ruled", "")).unwrap();
    }
    // The rule sees the new row, though its statement looks for rows that the table lacks.
    project.write("ids.csv", "id\n2\n3\n");
    Way::Pushed.run(&project, &load("file: ids.csv", "ruled", "mode: upsert, keys: [id]")).unwrap();
    assert_eq!(dwh.lines("SELECT id FROM audit ORDER BY 1"), ["1", "2", "3"]);

    project.write("ids.csv", "id\n9\n");
    let error = Way::Pushed.run(&project, &load("file: ids.csv", "guarded", "")).unwrap_err();
    assert!(error.contains("violates row-level security policy"), "{error}");
    assert_eq!(dwh.lines("SELECT id FROM guarded ORDER BY 1"), ["1", "2"]);
}

#[test]
fn a_change_that_a_policy_passes_over_fails_the_run() {
    let project = project_on(Database::new(Server::Postgres));
    let dwh = project.database("dwh");
    demote(dwh);
    project.create("src.ships", "imo int primary key, name text", "");
    project.create("dwh.fleet", "imo int, name text", "");
    dwh.execute(
        "ALTER TABLE fleet ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON fleet USING (imo < 5); CREATE POLICY shown ON fleet FOR SELECT USING (imo < 9)",
    );
    let (before, sync) = ("1 | Tern \n 7 | Auk \n 9 | Hidden", "mode: sync, keys: [imo]");
    for way in WAYS {
        project.set_rows("dwh.fleet", before);
        let refused = [
            ("1 | Gull \n 7 | Skua", sync, "update"),
            ("1 | Gull", sync, "delete"),
            ("1 | Gull", "mode: replace", "delete"),
        ];
        for (given, options, verb) in refused {
            project.set_rows("src.ships", given);
            let error = way.run(&project, &load("table: src.ships", "fleet", options)).unwrap_err();
            assert!(error.contains(&format!("does not let this role {verb} a row of dwh.fleet")), "{way:?}: {error}");
            project.assert_rows("dwh.fleet", before);
        }
        project.set_rows("src.ships", "1 | Gull \n 7 | Auk");
        way.run(&project, &load("table: src.ships", "fleet", sync)).unwrap();
        project.assert_rows("dwh.fleet", "1 | Gull \n 7 | Auk \n 9 | Hidden");
    }
}

#[test]
fn a_source_is_read_before_a_write_can_reach_it() {
    let project = project_on(Database::new(Server::Postgres));
    let dwh = project.database("dwh");
    dwh.execute(
        "CREATE TABLE sales (id int) PARTITION BY RANGE (id);
        CREATE TABLE early PARTITION OF sales FOR VALUES FROM (0) TO (9) PARTITION BY RANGE (id);
        CREATE TABLE earliest PARTITION OF early DEFAULT;
        CREATE TABLE shown (id int);
        CREATE FUNCTION forget() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN DELETE FROM sales; RETURN NULL; END';
        CREATE TRIGGER forget AFTER DELETE ON shown EXECUTE FUNCTION forget()",
    );
    for (from, to) in [("earliest", "sales"), ("sales", "earliest"), ("sales", "shown")] {
        for way in WAYS {
            dwh.execute("TRUNCATE sales, shown; INSERT INTO sales VALUES (1)");
            way.run(&project, &load(&format!("table: src.{from}"), to, "mode: replace")).unwrap();
            assert_eq!(dwh.lines(&format!("SELECT id FROM {to}")), ["1"], "{from} to {to}, {way:?}");
        }
    }
}

/// Each table holds (1, NULL) and (1, 'a'), whatever its definition seems to promise.
fn assert_not_believed(project: &Project, tables: &[&str]) {
    for table in tables {
        assert_eq!(answer(project, &format!("SELECT id FROM src.{table} WHERE mail IS NULL")), "1", "{table}");
        assert_eq!(answer(project, &format!("SELECT DISTINCT id FROM src.{table}")), "1", "{table}");
    }
}

#[test]
fn constraints_that_do_not_hold_are_not_believed() {
    let project = project_on(Database::new(Server::Postgres));
    let (src, rows) = (project.database("src"), "VALUES (1, NULL), (1, 'a')");
    src.execute(&format!(
        "CREATE TABLE parent (id int PRIMARY KEY, mail text NOT NULL); CREATE TABLE heir () INHERITS (parent);
        INSERT INTO parent VALUES (1, 'a'); ALTER TABLE heir ALTER mail DROP NOT NULL; INSERT INTO heir VALUES (1, NULL);
        CREATE TABLE partial (id int NOT NULL, mail text); INSERT INTO partial {rows};
        CREATE UNIQUE INDEX ON partial (id) WHERE mail IS NOT NULL;
        ALTER TABLE partial ADD CHECK (mail IS NOT NULL) NOT VALID;
        CREATE TABLE unfinished (id int NOT NULL, mail text); INSERT INTO unfinished {rows};
        CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
        CREATE FOREIGN TABLE far (id int, mail text NOT NULL) SERVER files OPTIONS (program 'echo 1,; echo 1,a', format 'csv')"
    ));
    assert!(src.try_query("CREATE UNIQUE INDEX CONCURRENTLY ON unfinished (id)").is_err());
    assert_not_believed(&project, &["parent", "partial", "unfinished", "far"]);
}

#[test]
#[ignore = "run by scripts/test --set postgres18"]
fn the_constraints_and_columns_of_postgres18() {
    let project = project_on(Database::on_postgres18());
    let (src, rows) = (project.database("src"), "VALUES (1, NULL), (1, 'a')");
    src.execute(&format!(
        "CREATE TABLE unchecked (id int, mail text); INSERT INTO unchecked {rows};
        ALTER TABLE unchecked ADD NOT NULL mail NOT VALID;
        CREATE TABLE parent (id int, mail text, NOT NULL mail NO INHERIT); CREATE TABLE heir () INHERITS (parent);
        INSERT INTO heir {rows};
        CREATE TABLE unenforced (id int, mail text CHECK (mail IS NOT NULL) NOT ENFORCED); INSERT INTO unenforced {rows};
        CREATE TABLE computed (id int, mail text, twice int GENERATED ALWAYS AS (id * 2) VIRTUAL)"
    ));
    assert_not_believed(&project, &["unchecked", "parent", "unenforced"]);
    for way in WAYS {
        way.run(&project, &load("table: src.unchecked", "computed", "mode: replace")).unwrap();
        assert_eq!(src.lines("SELECT twice FROM computed"), ["2", "2"]);
    }
}
