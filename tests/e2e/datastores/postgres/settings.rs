use downdraft_dialects::DialectKind;

use super::{WAYS, Way, project_on};
use crate::support::{Database, Server, repository};

/// The manual says of each setting that can change a result whether it is pinned or honoured. A new one fails this.
fn assert_all_decided(database: &Database) {
    let manual = std::fs::read_to_string(repository().join("docs/postgresql.md")).unwrap();
    let mut names = database.lines(
        "SELECT name FROM pg_settings WHERE context IN ('user', 'superuser')
        AND category ~ '^(Client Connection Defaults|Version and Platform Compatibility|Error Handling)'
        AND name !~ '^(vacuum|transaction_(isolation|read_only|deferrable))|_preload_|_path$' OR name = 'search_path'",
    );
    assert!(names.len() > 30, "{names:?}");
    names.retain(|name| !manual.contains(&format!("`{name}`")));
    assert!(names.is_empty(), "docs/postgresql.md does not decide on {names:?}");
}

#[test]
fn every_setting_is_decided() {
    assert_all_decided(&Database::new(Server::Postgres));
}

#[test]
#[ignore = "run by scripts/test --set postgres18"]
fn every_setting_of_postgres18_is_decided() {
    assert_all_decided(&Database::on_postgres18());
}

#[test]
fn values_are_read_and_spelled_as_on_a_default_server() {
    let project = project_on(Database::awkward(Server::Postgres));
    let dwh = project.database("dwh");
    dwh.execute(
        r"CREATE TABLE odd (span interval, bytes bytea[], list text[], doc xml, ratio float8[], day date[], tree jsonb);
        INSERT INTO odd VALUES ('-1 day +2 hours', ARRAY['\x00ff'::bytea], ARRAY[NULL, 'NULL'], 'a<b/>',
          ARRAY[0.1::float8 + 0.2::float8], ARRAY[date '2025-03-04'], '{}');
        CREATE TABLE copied (LIKE odd);
        CREATE TABLE spelled (span text, bytes text, list text, doc text, ratio text, day text, tree text)",
    );
    let load = |from: &str, to: &str| {
        format!("rows: {{ source: {{ table: src.{from} }} }}, load: {{ target: {{ from: rows, table: dwh.{to} }} }}")
    };
    let wanted = dwh.lines("SELECT * FROM odd");
    for way in WAYS {
        dwh.execute("TRUNCATE spelled, copied");
        way.run(&project, &load("odd", "spelled")).unwrap();
        assert_eq!(dwh.lines("SELECT * FROM spelled"), wanted, "{way:?}");
        way.run(&project, &load("spelled", "copied")).unwrap();
        assert_eq!(dwh.lines("SELECT * FROM copied"), wanted, "{way:?}");
    }
}

#[test]
fn a_new_table_is_not_temporary_though_the_search_path_says_so() {
    let project = project_on(Database::new(Server::Postgres));
    let dwh = project.database("dwh");
    dwh.execute(&format!("ALTER DATABASE {} SET search_path = pg_temp, public", dwh.name));
    project.create("src.ships", "imo int", "10");
    let steps =
        "rows: { source: { table: src.ships } }, load: { target: { from: rows, table: dwh.fleet, create: true } }";
    for way in WAYS {
        way.run(&project, steps).unwrap();
        assert_eq!(dwh.lines("SELECT imo FROM fleet; DROP TABLE fleet"), ["10"], "{way:?}");
    }
}

#[test]
fn a_run_may_idle_but_keeps_to_the_limits_that_guard_a_server() {
    let project = project_on(Database::new(Server::Postgres));
    let dwh = project.database("dwh");
    let set = |setting: &str| {
        dwh.execute(&format!("ALTER DATABASE {0} RESET ALL; ALTER DATABASE {0} SET {setting}", dwh.name))
    };
    project.create("dwh.seen", "value text", "");
    let load = |value: &str| {
        format!(
            "q: {{ sql: {{ datastore: src, text: \"SELECT {value} AS value\" }} }}, load: {{ target: {{ from: q, table: dwh.seen }} }}"
        )
    };
    for name in ["idle_in_transaction_session_timeout", "idle_session_timeout"] {
        set(&format!("{name} = '1min'"));
        Way::Pushed.run(&project, &load(&format!("current_setting('{name}')"))).unwrap();
    }
    for (setting, words) in
        [("statement_timeout = '1s'", "statement timeout"), ("default_transaction_read_only = on", "read-only")]
    {
        set(setting);
        let error = Way::Pushed.run(&project, &load("pg_sleep(30)::text")).unwrap_err();
        assert!(error.contains(words), "{error}");
    }
    project.assert_rows("dwh.seen", "0 \n 0");
}

#[test]
fn a_check_has_the_same_message_in_any_language() {
    let errors = [
        "invalid input syntax for type integer: \"downdraft: no \"id\"\"",
        "ungültige Eingabesyntax für Typ integer: »downdraft: no \"id\"«",
        "syntaxe en entrée invalide pour le type integer : « downdraft: no \"id\" »",
    ];
    for error in errors {
        assert_eq!(DialectKind::Postgres.dialect().failure_message(error).unwrap(), "no \"id\"");
    }
}
