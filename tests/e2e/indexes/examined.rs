//! How many rows of the table `big`, and of its events table, a run examines, by each server's own count.

use std::thread::sleep;
use std::time::Duration;

use rusqlite::StatementStatus;
use rusqlite::fallible_iterator::FallibleIterator;

use super::ROWS;
use crate::support::{Database, Project, Server};

/// Runs `flow.yaml`, which must examine only a small part of the table.
#[track_caller]
pub fn run_without_a_scan(project: &Project) {
    let (database, script) = (project.database("src"), || project.output(&["sql", "flow.yaml"]));
    let examined = if database.server == Server::Sqlite {
        let scanned = scanned_by_sqlite(database, &script());
        project.output(&["run", "flow.yaml"]);
        scanned
    } else {
        let before = rows_read(database);
        project.output(&["run", "flow.yaml"]);
        rows_read(database) - before
    };
    assert!(examined < ROWS / 2, "{examined} rows were examined by\n{}", script());
}

fn rows_read(database: &Database) -> u64 {
    let number = |sql: &str| database.lines(sql)[0].parse::<u64>().unwrap();
    let name = &database.name;
    match database.server {
        Server::Postgres => {
            // A session reports its counts as it ends.
            let others = "SELECT count(*) FROM pg_stat_activity
                WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()";
            while number(others) > 0 {
                sleep(Duration::from_millis(2));
            }
            database.execute("SELECT pg_stat_force_next_flush()");
            number(
                "SELECT sum(seq_tup_read) + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relname LIKE '%big')
                 FROM pg_stat_user_tables WHERE relname LIKE '%big' AND schemaname NOT LIKE 'pg_temp%'",
            )
        }
        Server::Mariadb => {
            database.execute("SET GLOBAL userstat = 1");
            number(&format!(
                "SELECT coalesce(sum(rows_read), 0) FROM information_schema.table_statistics
                 WHERE table_schema = '{name}' AND table_name LIKE '%big'"
            ))
        }
        _ => number(&format!(
            "SELECT coalesce(sum(count_fetch), 0) FROM performance_schema.table_io_waits_summary_by_table
             WHERE object_schema = '{name}' AND object_name LIKE '%big'"
        )),
    }
}

/// SQLite counts by statement, so this runs the script and rolls it back. The checks for irregular values are left out,
/// since they read whole indexes by design. So is the read that a run falls back on when it has too many keys to ship.
fn scanned_by_sqlite(database: &Database, script: &str) -> u64 {
    let is_run = |paragraph: &&str| {
        let skipped = [".bail", " are regular\n", "-- Otherwise", "BEGIN", "COMMIT"];
        !skipped.iter().any(|mark| paragraph.contains(mark))
    };
    let script = script.split("\n\n").filter(is_run).collect::<Vec<_>>().join("\n").replace("?1", "'[[7, 7]]'");
    let connection = rusqlite::Connection::open(&database.name).unwrap();
    connection.execute_batch("BEGIN").unwrap();
    let (mut statements, mut scanned, mut names_the_table) = (rusqlite::Batch::new(&connection, &script), 0, false);
    while let Some(mut statement) = statements.next().unwrap() {
        statement.raw_query().map(|_| Ok(())).count().unwrap();
        names_the_table |= statement.expanded_sql().unwrap().contains("big");
        // A row takes some steps, whether it is found by a scan or in a range of an index.
        scanned = scanned.max(statement.get_status(StatementStatus::VmStep) / 3);
    }
    assert!(names_the_table, "no statement was counted in\n{script}");
    scanned.try_into().unwrap()
}
