use super::{History, Running, WAYS, Way, wait_until};
use crate::support::{Layout, Project, Server, in_each_layout};

const COPY: &str = "steps:
  items: { source: { table: src.items } }
  load: { target: { from: items, table: dwh.copied, mode: sync, keys: [id] } }";

in_each_layout!(a_stale_catalog_stops_the_run, |layout| {
    let project = Project::new(layout);
    project.create("src.items", "id int primary key, name varchar(9)", "1 | ox");
    project.create("dwh.copied", "id int primary key, name varchar(9)", "2 | elk");
    project.write("copy.yaml", COPY);
    project.output(&["catalog"]);
    project.database("src").execute("DROP TABLE items");
    project.create("src.items", "id int primary key, name varchar(20)", "1 | hippopotamus");
    project.call(&["run", "copy.yaml", "--offline"]).failure(1, &["src.items", "name", "downdraft catalog"]);
    project.assert_rows("dwh.copied", "2 | elk");
});

#[test]
fn a_table_that_is_altered_while_the_run_waits_is_not_loaded_by_the_old_plan() {
    let project = Project::new(Layout::One(Server::Postgres));
    project.create("src.items", "id int primary key, name varchar(9)", "1 | ox");
    project.create("dwh.copied", "id int primary key, name varchar(9)", "");
    project.write("copy.yaml", COPY);
    let database = project.database("dwh");
    database.execute("BEGIN; LOCK TABLE copied IN EXCLUSIVE MODE");
    let mut run = Running::start(&project, &["run", "copy.yaml"]);
    run.until_it_says("waiting for the lock on dwh.copied");
    // The old plan has no guard against repeated keys, which the primary key ruled out.
    database.execute("ALTER TABLE items DROP CONSTRAINT items_pkey; INSERT INTO items VALUES (1, 'elk')");
    database.execute("ALTER TABLE copied DROP CONSTRAINT copied_pkey; COMMIT");
    run.finish().failure(1, &["id"]);
    project.assert_rows("dwh.copied", "");
}

#[test]
fn a_partition_that_mariadb_swaps_in_as_the_run_begins_is_read_whole() {
    let project = Project::new(Layout::Split([Server::Mariadb, Server::Sqlite, Server::Sqlite]));
    let src = project.database("src");
    project.create("dwh.copied", "id int primary key", "1");
    project.write("copy.yaml", COPY);
    src.execute(
        "CREATE TABLE items (id int PRIMARY KEY) PARTITION BY HASH (id) PARTITIONS 2; INSERT INTO items VALUES (1), (2);
        CREATE TABLE fresh (id int PRIMARY KEY); LOCK TABLES items WRITE, fresh WRITE",
    );
    let run = Running::start(&project, &["run", "copy.yaml"]);
    let waiting = "SELECT id FROM information_schema.processlist WHERE db = database() AND state LIKE 'Waiting%'";
    wait_until("the run waits for its source", || !src.lines(waiting).is_empty());
    src.execute(
        "INSERT INTO fresh VALUES (1), (3); ALTER TABLE items EXCHANGE PARTITION p1 WITH TABLE fresh; UNLOCK TABLES",
    );
    run.finish().success();
    project.assert_rows("dwh.copied", "1 \n 2 \n 3");
}

in_each_layout!(a_target_may_allow_only_one_current_row_for_each_key, |layout| {
    let history = History::new(layout, 30);
    let dwh = history.project.database("dwh");
    dwh.execute("CREATE UNIQUE INDEX one_open ON dim (id, valid_to)");
    if matches!(dwh.server, Server::Postgres | Server::Sqlite) {
        dwh.execute("CREATE UNIQUE INDEX one_current ON dim (id) WHERE is_current");
    }
    for way in WAYS {
        history.assert_recovers(&history.prepare(way));
    }
});

in_each_layout!(targets_with_keys_defaults_and_triggers_of_their_own, |layout| {
    let project = Project::new(layout);
    let dwh = project.database("dwh");
    project.create("src.orders", "code varchar(5), amount int", "a | 1 \n b | 2");
    project.create("src.parts", "code varchar(5), part int", "a | 10 \n b | 20");
    project.create("dwh.audit", "code varchar(5)", "");
    let (identity, trigger) = match dwh.server {
        Server::Postgres => (
            "int GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
            "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
              'BEGIN INSERT INTO audit VALUES (new.code), (new.code); RETURN NULL; END';
            CREATE TRIGGER noted AFTER INSERT ON heads FOR EACH ROW EXECUTE FUNCTION note()",
        ),
        Server::Sqlite => (
            "integer PRIMARY KEY",
            "CREATE TRIGGER noted AFTER INSERT ON heads BEGIN INSERT INTO audit VALUES (new.code), (new.code); END",
        ),
        _ => (
            "int AUTO_INCREMENT PRIMARY KEY",
            "CREATE TRIGGER noted AFTER INSERT ON heads FOR EACH ROW INSERT INTO audit VALUES (new.code), (new.code)",
        ),
    };
    dwh.execute(&format!(
        "CREATE TABLE heads (id {identity}, code varchar(5) NOT NULL UNIQUE, amount int,
          doubled int GENERATED ALWAYS AS (amount * 2) STORED, state varchar(5) DEFAULT 'new');
        CREATE TABLE details (code varchar(5), part int, FOREIGN KEY (code) REFERENCES heads (code));
        {trigger}"
    ));
    project.declare("dwh.heads", "code varchar(5), amount int, doubled int, state varchar(5)");
    project.declare("dwh.details", "code varchar(5), part int");
    // The child comes first in the file and in the alphabet.
    let flow = "steps:
  parts: { source: { table: src.parts } }
  details: { target: { from: parts, table: dwh.details, mode: sync, keys: [part] } }
  orders: { source: { table: src.orders } }
  heads: { target: { from: orders, table: dwh.heads, mode: sync, keys: [code] } }";
    project.write("orders.yaml", flow);
    let counts = |pushdown| {
        let answer = project.json(&["run", "orders.yaml", "--pushdown", pushdown]);
        let targets = answer["flows"][0]["targets"].as_array().unwrap();
        let heads = targets.iter().find(|target| target["table"] == "dwh.heads").unwrap();
        ["inserted", "updated", "deleted"].map(|count| heads[count].as_u64().unwrap())
    };
    assert_eq!(counts("auto"), [2, 0, 0]);
    project.set_rows("src.orders", "a | 5 \n c | 3");
    project.set_rows("src.parts", "a | 10 \n c | 30");
    assert_eq!(counts("off"), [1, 1, 1]);
    project.assert_rows("dwh.heads", "a | 5 | 10 | new \n c | 3 | 6 | new");
    project.assert_rows("dwh.details", "a | 10 \n c | 30");

    project.insert("src.parts", "z | 40");
    let refusal = project.call(&["run", "orders.yaml"]).failure(1, &["details"]);
    assert!(refusal.to_lowercase().contains("foreign key"), "{refusal}");
    project.assert_rows("dwh.details", "a | 10 \n c | 30");
});

#[test]
fn rows_move_between_the_partitions_of_a_target() {
    let history = History::new(Layout::One(Server::Postgres), 30);
    history.project.database("dwh").execute(
        "DROP TABLE dim;
        CREATE SCHEMA parts;
        CREATE TABLE dim (LIKE dim_before) PARTITION BY LIST (is_current);
        CREATE TABLE parts.open PARTITION OF dim FOR VALUES IN (true);
        CREATE TABLE parts.closed PARTITION OF dim FOR VALUES IN (false)",
    );
    history.reset();
    for way in [Way::Pushed, Way::Engine] {
        history.assert_recovers(&history.prepare(way));
    }
}

#[test]
fn a_talkative_trigger_does_not_stall_a_bulk_load() {
    let project = Project::new(Layout::Split([Server::Postgres; 3]));
    project
        .database("src")
        .execute("CREATE TABLE notes AS SELECT repeat('x', 20000) AS note FROM generate_series(1, 1500)");
    project.database("dwh").execute(
        "CREATE TABLE notes (note text);
        CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE NOTICE ''%'', new.note; RETURN new; END';
        CREATE TRIGGER told BEFORE INSERT ON notes FOR EACH ROW EXECUTE FUNCTION tell()",
    );
    let flow = "steps:
  notes: { source: { table: src.notes } }
  load: { target: { from: notes, table: dwh.notes } }";
    project.write("notes.yaml", flow);
    Running::start(&project, &["run", "notes.yaml"]).finish().success();
    assert_eq!(project.database("dwh").lines("SELECT count(*) FROM notes"), ["1500"]);
}

#[test]
fn a_table_with_no_transactions_is_refused_as_a_target() {
    let project = Project::new(Layout::One(Server::Mariadb));
    project.create("src.items", "id int primary key", "1");
    project.create("dwh.copied", "id int primary key", "2");
    project.database("dwh").execute("ALTER TABLE items ENGINE = MyISAM; ALTER TABLE copied ENGINE = MyISAM");
    project.write("copy.yaml", COPY);
    project.call(&["run", "copy.yaml"]).failure(2, &["dwh.copied", "InnoDB"]);
    project.assert_rows("dwh.copied", "2");

    project.database("dwh").execute("ALTER TABLE copied ENGINE = InnoDB");
    project.output(&["run", "copy.yaml"]);
    project.assert_rows("dwh.copied", "1");
}
