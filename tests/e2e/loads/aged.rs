//! Loads of tables that have grown: many versions of a key, keys with NULL, and statistics from long ago. Work is
//! counted by the databases, in rows read or in steps.

use super::{Way, counts, lines};
use crate::support::{Layout, Project, Server, in_each_layout};

/// A query of the numbers from 1 to `last`, as `n`. MariaDB ends a recursion after 1,000 rounds.
fn numbers(last: u32) -> String {
    format!(
        "(WITH RECURSIVE s (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM s WHERE i < 199)
          SELECT a.i * 200 + b.i + 1 AS n FROM s a, s b WHERE a.i * 200 + b.i < {last}) numbers"
    )
}

/// Runs the script of `flow.yaml`, which may read about so many rows.
#[track_caller]
fn run_within(project: &Project, most_rows: u64) {
    let (database, script) = (project.database("dwh"), project.output(&["sql", "flow.yaml", "--as-of=2025-01-02"]));
    let counted = match database.server {
        Server::Sqlite => {
            let limit = format!(".progress 1000 --limit {} --quiet\n", most_rows / 20);
            database.run_script(&(limit + &script)).success();
            return;
        }
        Server::Postgres => {
            let reads =
                "SELECT 'read ' || sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_xact_user_tables";
            script.replace("\nCOMMIT;", &format!("\n{reads};\nCOMMIT;"))
        }
        _ => {
            script.replace("join_cache_level = 2", "join_cache_level = 0")
                + "SELECT concat('read ', sum(variable_value)) FROM information_schema.session_status
                   WHERE variable_name LIKE 'HANDLER_READ%' OR variable_name = 'ROWS_TMP_READ';"
        }
    };
    let output = database.run_script(&counted).success();
    let read: f64 = output.lines().find_map(|line| line.trim().strip_prefix("read ")?.parse().ok()).unwrap();
    assert!(read <= most_rows as f64, "{read} rows were read by\n{script}");
}

/// Runs a check on each server, with all tables in one database. Comparing 2,000 rows with each other reads millions.
macro_rules! on_each_server {
    ($name:ident, $check:expr) => {
        #[test]
        fn $name() {
            [Server::Sqlite, Server::Postgres, Server::Mariadb]
                .map(Layout::One)
                .map(Project::new)
                .iter()
                .for_each($check);
        }
    };
}

const FEW_READS: u64 = 400_000;

/// `gauges` has 2,000 readings of gauge 1, whose levels are their numbers.
fn gauges(project: &Project) {
    project.create("dwh.gauges", "sk int primary key, gauge int, level int", "");
    let filled = format!("INSERT INTO gauges SELECT n, 1, n FROM {}", numbers(2000));
    project.database("dwh").execute(&format!("{filled}; CREATE INDEX by_gauge ON gauges (gauge)"));
}

on_each_server!(the_latest_of_many_rows_is_found_once, |project| {
    gauges(project);
    project.create("src.readings", "gauge int, level int", "1 | 0");
    let target = "from: src.readings, table: dwh.gauges, mode: upsert, keys: [gauge], generated_key: sk";
    project.write("flow.yaml", format!("steps: {{ load: {{ target: {{ {target} }} }} }}"));
    run_within(project, FEW_READS);
    assert_eq!(lines(project, "sk", "gauges WHERE level = 0"), ["2000"]);
});

on_each_server!(a_repeated_key_is_not_paired_with_each_of_its_rows, |project| {
    gauges(project);
    project.create("src.readings", "gauge int, level int", "");
    project.database("src").execute(&format!("INSERT INTO readings SELECT 1, -n FROM {}", numbers(2000)));
    let target = "from: src.readings, table: dwh.gauges, mode: upsert, keys: [gauge], generated_key: sk, \
                  duplicates: sequence, order_by: [level]";
    project.write("flow.yaml", format!("steps: {{ load: {{ target: {{ {target} }} }} }}"));
    run_within(project, FEW_READS);
    assert_eq!(lines(project, "sk, level", "gauges WHERE level < 0"), ["2000 | -1"]);
});

on_each_server!(the_rows_of_a_missing_key_are_deleted_once, |project| {
    project.create("dwh.gauges", "gauge int, level int", "");
    let filled = format!("INSERT INTO gauges SELECT 1, n FROM {}", numbers(2000));
    project.database("dwh").execute(&format!("{filled}; CREATE INDEX by_gauge ON gauges (gauge)"));
    project.create("src.readings", "gauge int, level int", "2 | 0");
    project.write(
        "flow.yaml",
        "steps: { load: { target: { from: src.readings, table: dwh.gauges, mode: sync, keys: [gauge] } } }",
    );
    run_within(project, FEW_READS);
    project.assert_rows("dwh.gauges", "2 | 0");
});

on_each_server!(many_changes_of_one_key_become_versions_in_one_pass, |project| {
    project.create("dwh.gauges", "sk int primary key, gauge int, level int, note int, since date, until date", "");
    project.create("src.readings", "gauge int, level int, note int", "");
    let level = "n - n % 2";
    project.database("src").execute(&format!("INSERT INTO readings SELECT 1, {level}, n FROM {}", numbers(2000)));
    project.write(
        "flow.yaml",
        "steps:
           dated: { query: \"SELECT *, DATE '2000-01-01' + note AS since FROM src.readings\" }
           changes:
             table_comparison:
               { from: dated, table: dwh.gauges, keys: [gauge], generated_key: sk, duplicates: sequence, order_by: [note] }
           versions: { history_preserving: { from: changes, compare: [level], valid_from: since, valid_to: until } }
           keyed: { key_generation: { from: versions, table: dwh.gauges, column: sk } }
           load: { target: { from: keyed, table: dwh.gauges } }",
    );
    run_within(project, FEW_READS);
    assert_eq!(lines(project, "count(*)", "gauges"), ["1001"]);
    assert_eq!(lines(project, "level, note, since, until", "gauges WHERE sk = 2"), ["2 | 3 | 2000-01-03 | 2000-01-05"]);
});

const HISTORY: &str = "
steps:
  load:
    target:
      { from: src.meters, table: dwh.dim, mode: history, keys: [site, meter], generated_key: sk, valid_from: since,
        valid_to: until, current_flag: live, overwrite: [label], first_valid_from: 2000-01-01 }
";

/// `dim` has a current version of 12,000 meters. A few have NULL in their key.
fn meters(key_index: bool) -> Project {
    let project = Project::new(Layout::One(Server::Postgres));
    let columns = "site int, meter varchar(9), label text, reading int";
    project.create("src.meters", columns, "");
    project.create("dwh.dim", &format!("sk int primary key, {columns}, since date, until date, live boolean"), "");
    project.database("dwh").execute(
        "ALTER TABLE dim SET (autovacuum_enabled = false);
         INSERT INTO dim SELECT n, CASE WHEN n > 2 THEN n / 10 END, CASE WHEN n NOT IN (2, 30) THEN 'm' || n END, 'old', 0,
           '2024-01-01', '9999-12-31', true
         FROM generate_series(1, 12000) n",
    );
    if key_index {
        project.database("dwh").execute("CREATE INDEX ON dim (site, meter)");
    }
    project.database("dwh").execute("ANALYZE dim");
    project.write("flow.yaml", HISTORY);
    project
}

#[test]
fn an_index_finds_keys_that_may_be_null() {
    let project = meters(true);
    project.insert("src.meters", "5 | m50 | new | 1 \n 5 | m51 | old | 0 \n 5 | m99 | new | 1");
    project.database("src").execute("ANALYZE meters");
    run_within(&project, 200);
    assert_eq!(
        lines(&project, "sk, meter, label, since, live", "dim WHERE label = 'new'"),
        ["50 | m50 | new | 2024-01-01 | f", "12001 | m50 | new | 2025-01-02 | t", "12002 | m99 | new | 2000-01-01 | t"]
    );
}

#[test]
fn a_few_hundred_changes_do_not_scan_the_table() {
    let project = meters(true);
    project.write("flow.yaml", HISTORY.replace(", overwrite: [label], first_valid_from: 2000-01-01", ""));
    project
        .database("dwh")
        .execute("INSERT INTO meters SELECT site, meter, 'new', 1 FROM dim WHERE sk % 100 = 50; ANALYZE meters");
    let script = project.output(&["sql", "flow.yaml", "--as-of=2025-01-02"]);
    let scans = "SELECT 'scans ' || seq_scan FROM pg_stat_xact_user_tables WHERE relname = 'dim';\n";
    let counted = script.replace("SET LOCAL random_page_cost", &format!("{scans}SET LOCAL random_page_cost"));
    let output = project.database("dwh").run_script(&counted).success();
    let scans: Vec<_> = output.lines().filter(|line| line.contains("scans ")).collect();
    assert!(
        scans.len() >= 2 && scans.iter().all(|own| *own == scans[0]),
        "{scans:?} before and after the updates of\n{script}"
    );
    assert_eq!(lines(&project, "count(*)", "dim WHERE NOT live"), ["120"]);
}

#[test]
fn keys_with_null_match_in_a_large_table_as_in_the_engine() {
    let given =
        "NULL | m1 | new | 1 \n NULL | NULL | old | 0 \n 3 | NULL | new | 0 \n 4 | NULL | new | 0 \n 5 | m50 | old | 1";
    let sync = "steps: { load: { target: { from: src.meters, table: dwh.dim, mode: sync, keys: [site, meter] } } }";
    for flow in [HISTORY, sync] {
        let tables = [Way::Pushed, Way::Engine].map(|way| {
            let project = meters(true);
            if flow == sync {
                project.database("dwh").execute("ALTER TABLE dim DROP CONSTRAINT dim_pkey, ALTER sk DROP NOT NULL");
            }
            project.write("flow.yaml", flow);
            project.insert("src.meters", given);
            way.run(&project, &["flow.yaml", "--as-of=2025-01-02"]).success();
            lines(&project, "*", "dim WHERE sk IS NULL OR sk < 60 OR sk > 11990")
        });
        assert_eq!(tables[0], tables[1]);
        assert!(tables[0].iter().any(|row| row.starts_with("30 | 3 | NULL | new")), "{tables:?}");
    }
}

#[test]
fn versions_that_the_statistics_do_not_know_are_not_compared_with_each_change() {
    for key_index in [false, true] {
        let project = meters(key_index);
        project.database("dwh").execute(
            "UPDATE dim SET until = '2025-06-01', live = false WHERE sk > 6000;
             INSERT INTO meters SELECT n, 'other', 'new', 1 FROM generate_series(1, 3000) n; ANALYZE meters",
        );
        run_within(&project, FEW_READS);
        assert_eq!(lines(&project, "count(*)", "dim"), ["15000"]);
    }
}

const FIRST_LOAD: &str = "
steps:
  load:
    target:
      { from: src.meters, table: dwh.dim, mode: history, keys: [meter], generated_key: sk, deletes: latest,
        valid_from: since, valid_to: until, first_valid_from: 2000-01-01, max_deletes: 10% }
";

fn many_meters(layout: Layout) -> Project {
    let project = Project::new(layout);
    project.create("src.meters", "meter int, reading int", "");
    project.create("dwh.dim", "sk int primary key, meter int, reading int, since date, until date", "");
    project.database("src").execute(&format!("INSERT INTO meters SELECT 30001 - n, n FROM {}", numbers(30_000)));
    project.write("flow.yaml", FIRST_LOAD);
    project
}

in_each_layout!(a_first_load_gives_what_a_comparison_would, |layout| {
    let project = many_meters(layout);
    let run = ["run", "flow.yaml", "--as-of=2025-01-02"];
    project.insert("src.meters", "7 | 0");
    project.call(&run).failure(1, &["several rows with meter = 7"]);
    project.database("src").execute("DELETE FROM meters WHERE reading = 0");
    assert_eq!(counts(&project, &run, "dwh.dim"), [30_000, 0, 0]);
    assert_eq!(lines(&project, "*", "dim WHERE sk = 2"), ["2 | 2 | 29999 | 2000-01-01 | 9999-12-31"]);
});

#[test]
fn a_first_load_compares_nothing_unless_the_table_only_seems_empty() {
    let project = many_meters(Layout::Split([Server::Postgres; 3]));
    project.database("src").execute("ALTER TABLE meters ADD PRIMARY KEY (meter); ANALYZE meters");
    project.output(&["catalog"]);
    let tasks = project.output(&["run", "flow.yaml", "--as-of=2025-01-02", "--analyze"]);
    assert!(tasks.contains("is still empty") && !tasks.contains("load: update"), "{tasks}");
    // The saved catalog still says that the table is empty.
    project.database("src").execute("UPDATE meters SET reading = 0 WHERE meter = 5");
    assert_eq!(counts(&project, &["run", "flow.yaml", "--as-of=2025-01-03", "--offline"], "dwh.dim"), [1, 1, 0]);
}

#[test]
fn only_a_large_load_renews_the_statistics() {
    let project = many_meters(Layout::One(Server::Postgres));
    let (database, run) = (project.database("dwh"), |day: &str| project.output(&["run", "flow.yaml", "--as-of", day]));
    database.execute("ALTER TABLE dim SET (autovacuum_enabled = false)");
    let counted = || database.lines("SELECT CAST(reltuples AS int) FROM pg_class WHERE relname = 'dim'");
    run("2025-01-02");
    assert_eq!(counted(), ["30000"]);
    database.execute("UPDATE meters SET reading = 0 WHERE meter <= 100");
    run("2025-01-03");
    assert_eq!(counted(), ["30000"]);
    database.execute("UPDATE meters SET reading = -1");
    run("2025-01-04");
    assert_eq!(counted(), ["60100"]);
    let buckets =
        "SELECT array_length(histogram_bounds, 1) - 1 FROM pg_stats WHERE tablename = 'dim' AND attname = 'sk'";
    assert_eq!(database.lines(buckets), ["100"], "the sample is the server's own");
}
