//! What a table's definition adds to its columns: conflict clauses, triggers, keys and indexes.

use itertools::iproduct;

use super::{WAYS, counts, lines, project_with, run};

const GIVEN: &str = "CREATE TABLE given (id int, code text); INSERT INTO given VALUES (1, 'a'), (2, 'b');";

fn flow(options: &str) -> String {
    format!("steps: {{ load: {{ target: {{ from: dwh.given, table: dwh.taken, {options} }} }} }}")
}

#[test]
fn a_conflict_clause_neither_drops_nor_replaces_rows() {
    // The first is an insert that conflicts, and the second an update.
    let rows = ["(7, 'b')", "(2, 'c'), (7, 'b')"];
    for (resolution, rows, way) in iproduct!(["REPLACE", "IGNORE", "FAIL", "ROLLBACK"], rows, WAYS) {
        let taken = format!(
            "CREATE TABLE taken (id int, code text UNIQUE ON CONFLICT {resolution}); INSERT INTO taken VALUES {rows}"
        );
        let project = project_with(&format!("{GIVEN}{taken}"), &flow("mode: upsert, keys: [id]"));
        let before = lines(&project, "SELECT * FROM taken");
        run(&project, way).failure(1, &["UNIQUE constraint failed: taken.code"]);
        assert_eq!(lines(&project, "SELECT * FROM taken"), before, "{resolution}, {way}");
    }
}

#[test]
fn a_conflict_clause_puts_no_default_in_the_place_of_null() {
    let tables = "CREATE TABLE taken (id int, code text NOT NULL ON CONFLICT REPLACE DEFAULT 'none');
        INSERT INTO given VALUES (3, NULL)";
    for way in WAYS {
        let project = project_with(&format!("{GIVEN}{tables}"), &flow("mode: replace"));
        run(&project, way).failure(1, &["NOT NULL constraint failed: taken.code"]);
    }
}

#[test]
fn triggers_run_as_written_and_are_not_counted() {
    let tables = "CREATE TABLE taken (id int, code text); CREATE TABLE latest (one int PRIMARY KEY, code text);
        CREATE TRIGGER noted AFTER INSERT ON taken BEGIN INSERT OR REPLACE INTO latest VALUES (1, 'seen'); END;
        CREATE TRIGGER skipped BEFORE INSERT ON taken WHEN new.id = 3 BEGIN SELECT RAISE(IGNORE); END;
        CREATE TRIGGER refused BEFORE INSERT ON taken WHEN new.id = 40 BEGIN SELECT RAISE(FAIL, 'not forty'); END;
        INSERT INTO given VALUES (3, 'c')";
    for pushdown in ["auto", "off"] {
        let project = project_with(&format!("{GIVEN}{tables}"), &flow("mode: sync, keys: [id]"));
        assert_eq!(counts(&project, pushdown), [2, 0, 0]);
        assert_eq!(lines(&project, "SELECT code FROM latest"), ["seen"]);
        project.database("dwh").execute(
            "WITH RECURSIVE n (i) AS (SELECT 4 UNION ALL SELECT i + 1 FROM n WHERE i < 99)
             INSERT INTO given SELECT i, 'z' FROM n",
        );
        run(&project, pushdown).failure(1, &["not forty"]);
        assert_eq!(lines(&project, "SELECT count(*) FROM taken"), ["2"]);
    }
}

#[test]
fn a_later_target_does_not_see_what_a_trigger_did() {
    let tables = "CREATE TABLE taken (id int, code text); CREATE TABLE copied (id int, code text);
        CREATE TRIGGER consumed AFTER INSERT ON taken BEGIN DELETE FROM given WHERE id = new.id; END";
    let flow = "steps:
  first: { target: { from: dwh.given, table: dwh.taken } }
  second: { target: { from: dwh.given, table: dwh.copied } }";
    for way in WAYS {
        let project = project_with(&format!("{GIVEN}{tables}"), flow);
        run(&project, way).success();
        for table in ["taken", "copied"] {
            assert_eq!(lines(&project, &format!("SELECT id FROM {table} ORDER BY id")), ["1", "2"], "{table}, {way}");
        }
    }
}

#[test]
fn a_view_is_loaded_through_its_triggers() {
    let tables =
        "CREATE TABLE base (id int, code text); INSERT INTO base VALUES (2, 'old'), (3, 'gone'), (NULL, 'too');
        CREATE VIEW taken AS SELECT * FROM base;
        CREATE TRIGGER adds INSTEAD OF INSERT ON taken BEGIN INSERT INTO base VALUES (new.id, new.code); END;
        CREATE TRIGGER sets INSTEAD OF UPDATE ON taken BEGIN UPDATE base SET code = new.code WHERE id IS old.id; END;
        CREATE TRIGGER drops INSTEAD OF DELETE ON taken BEGIN DELETE FROM base WHERE id IS old.id; END";
    let modes = [("mode: sync, keys: [id]", [1, 1, 2]), ("mode: replace, filter: code <> ''", [2, 0, 3])];
    for ((mode, changes), way) in iproduct!(modes, WAYS) {
        let project = project_with(&format!("{GIVEN}{tables}"), &flow(mode));
        match way {
            "script" => drop(run(&project, way).success()),
            _ => assert_eq!(counts(&project, way), changes, "{mode}, {way}"),
        }
        assert_eq!(lines(&project, "SELECT * FROM base ORDER BY id"), ["1 | a", "2 | b"], "{mode}, {way}");
    }
}

#[test]
fn every_kind_of_table_is_synced() {
    let definitions = [
        "(id int PRIMARY KEY, code text) WITHOUT ROWID",
        "(id integer PRIMARY KEY, code text) STRICT",
        "(id int PRIMARY KEY, code ANY) STRICT, WITHOUT ROWID",
        "(id integer PRIMARY KEY DESC, code text COLLATE RTRIM)",
        "(id integer PRIMARY KEY AUTOINCREMENT, code text COLLATE NOCASE UNIQUE)",
        "(id int, twice int AS (id * 2), code text, loud text AS (upper(code)) STORED)",
        "(id int, code text); CREATE UNIQUE INDEX quiet ON taken (lower(code), id)",
        "(rowid text, id int, code text, serial int PRIMARY KEY)",
    ];
    for (definition, way) in iproduct!(definitions, WAYS) {
        let rows = "INSERT INTO taken (id, code) VALUES (2, 'B'), (3, 'c'), (4, 'd'), (5, 'e');
            INSERT INTO given VALUES (4, 'd'), (6, '007')";
        let project =
            project_with(&format!("{GIVEN} CREATE TABLE taken {definition}; {rows}"), &flow("mode: sync, keys: [id]"));
        run(&project, way).success();
        let rows = lines(&project, "SELECT id, code FROM taken ORDER BY id");
        assert_eq!(rows, ["1 | a", "2 | b", "4 | d", "6 | 007"], "{definition}, {way}");
        assert_eq!(counts(&project, "auto"), [0, 0, 0], "{definition}");
    }
}

#[test]
fn only_a_whole_index_on_columns_without_null_proves_a_key() {
    let definitions = [
        "(id int PRIMARY KEY, code text); INSERT INTO given VALUES (NULL, 'a'), (NULL, 'b')",
        "(id int NOT NULL, code text); CREATE UNIQUE INDEX some ON given (id) WHERE code = 'a';
         INSERT INTO given VALUES (1, 'a'), (1, 'b')",
        "(id int NOT NULL, code text); CREATE UNIQUE INDEX both ON given (id, code || '');
         INSERT INTO given VALUES (1, 'a'), (1, 'b')",
    ];
    for (definition, way) in iproduct!(definitions, WAYS) {
        let tables = format!("CREATE TABLE taken (id int, code text); CREATE TABLE given {definition}");
        run(&project_with(&tables, &flow("mode: upsert, keys: [id]")), way).failure(1, &["several rows"]);
    }
}

#[test]
fn a_generated_key_is_numbered_though_its_primary_key_allows_null() {
    for way in WAYS {
        let tables = format!("{GIVEN} CREATE TABLE taken (serial int PRIMARY KEY, id int, code text)");
        let project = project_with(&tables, &flow("mode: upsert, keys: [id], generated_key: serial"));
        run(&project, way).success();
        assert_eq!(lines(&project, "SELECT serial FROM taken ORDER BY id"), ["1", "2"], "{way}");
    }
}

#[test]
fn a_collation_that_only_the_application_has_is_not_needed() {
    let tables = "CREATE TABLE taken (id int, code text COLLATE NOCASE); INSERT INTO taken VALUES (1, 'A'), (3, 'c');
        PRAGMA writable_schema = ON; UPDATE sqlite_master SET sql = replace(sql, 'NOCASE', 'LOCALIZED')";
    for way in WAYS {
        let project = project_with(&format!("{GIVEN}{tables}"), &flow("mode: sync, keys: [code]"));
        run(&project, way).success();
        assert_eq!(lines(&project, "SELECT id, code FROM taken ORDER BY id"), ["1 | a", "2 | b"], "{way}");
    }
}

#[test]
fn a_lookup_sees_two_spellings_of_a_unique_key_as_several_matches() {
    let tables = "CREATE TABLE given (day date); INSERT INTO given VALUES ('2025-03-01');
        CREATE TABLE rates (day date UNIQUE, rate int); INSERT INTO rates VALUES ('2025-03-01', 1), ('2025-03-01 00:00', 2)";
    let flow = "steps:
  found: { lookup: { from: dwh.given, table: dwh.rates, keys: { day: day }, columns: { rate: rate } } }
  load: { target: { from: found, table: dwh.taken, create: true } }";
    for way in WAYS {
        run(&project_with(tables, flow), way).failure(1, &["several"]);
    }
}
