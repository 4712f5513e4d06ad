//! The shape of the emitted SQL: it does work in proportion to its rows, and keeps its meaning where it is shortened.

use crate::support::{Layout, Project, Server, in_each_layout};

const NUMBERS: &str = "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 3000)";
/// Comparing each of 3,000 rows with each other one reads 9 million rows.
const MOST_ROWS_READ: u64 = 500_000;
/// It also takes over 20 million steps.
const AT_MOST_3_MILLION_STEPS: &str = ".progress 1000 --limit 3000 --quiet\n";

/// Gives `dwh.berths` the numbers 1 to 3,000 and `src.wanted` 1,001 to 4,000, and runs the flow's script in SQLite.
fn run_within_steps(key_type: &str, flow: &str) -> Project {
    let project = Project::new(Layout::One(Server::Sqlite));
    let database = project.database("dwh");
    database.execute(&format!("CREATE TABLE wanted (berth {key_type}, depth int)"));
    database.execute(&format!("CREATE TABLE berths (berth {key_type}, depth int)"));
    database.execute(&format!("INSERT INTO wanted {NUMBERS} SELECT n + 1000, n % 2 FROM numbers"));
    database.execute(&format!("INSERT INTO berths {NUMBERS} SELECT n, 0 FROM numbers"));
    project.write("flow.yaml", flow);
    database.run_script(&format!("{AT_MOST_3_MILLION_STEPS}{}", project.output(&["sql", "flow.yaml"]))).success();
    project
}

/// The same tables in MariaDB, which counts the pairs that it compares only if it has no join buffer.
fn run_within_reads(key_type: &str, flow: &str) -> Project {
    let project = Project::new(Layout::One(Server::Mariadb));
    let database = project.database("dwh");
    database.execute(&format!(
        "CREATE TABLE wanted (berth {key_type}, depth int); CREATE TABLE berths LIKE wanted;
         INSERT INTO wanted SELECT seq + 1000, seq % 2 FROM seq_1_to_3000;
         INSERT INTO berths SELECT seq, 0 FROM seq_1_to_3000"
    ));
    project.write("flow.yaml", flow);
    let script = project.output(&["sql", "flow.yaml"]);
    assert!(script.contains("join_cache_level = 2"));
    let reads = "SELECT sum(variable_value) FROM information_schema.session_status
        WHERE variable_name LIKE 'HANDLER_READ%' OR variable_name = 'ROWS_TMP_READ';";
    let output =
        database.run_script(&(script.replace("join_cache_level = 2", "join_cache_level = 0") + reads)).success();
    let reads: u64 = output.lines().last().unwrap().parse().unwrap();
    assert!(reads < MOST_ROWS_READ, "{reads} rows were read by\n{script}");
    project
}

#[test]
fn mariadb_syncs_tables_that_have_no_index_without_comparing_all_pairs() {
    for key_type in ["int", "int NOT NULL", "varchar(8)", "char(8)", "varchar(8) COLLATE utf8mb4_nopad_bin"] {
        let flow = "steps: { load: { target: { from: src.wanted, table: dwh.berths, mode: sync, keys: [berth] } } }";
        let project = run_within_reads(key_type, flow);
        let rows = |table| project.database("dwh").lines(&format!("SELECT * FROM {table} ORDER BY 1"));
        assert_eq!(rows("berths"), rows("wanted"), "{key_type}");
    }
}

#[test]
fn a_lookup_does_not_test_every_version_of_a_key() {
    let flow = "steps:
  versions: { query: 'SELECT depth, berth AS since, berth + 1 AS upto FROM dwh.berths' }
  found:
    lookup: { from: src.wanted, table: versions, keys: { depth: depth }, columns: { since: since },
              as_of: berth, valid_from: since, valid_to: upto }
  load: { target: { from: found, table: dwh.found, create: true } }";
    for project in [run_within_steps("int", flow), run_within_reads("int", flow)] {
        let counts = "SELECT count(*), count(since), count(nullif(since, berth)) FROM found";
        assert_eq!(project.database("dwh").lines(counts), ["3000 | 1000 | 0"]);
    }
}

#[test]
fn sqlite_syncs_on_any_key_without_comparing_all_pairs() {
    let keys = [
        ("int", "berth"),
        ("int", "berth * 2 - berth"),
        ("decimal(9,0)", "berth"),
        ("char(8)", "berth"),
        ("text", "trim(berth)"),
        ("text COLLATE NOCASE", "berth"),
    ];
    for (key_type, key) in keys {
        let flow = format!(
            "steps:
               input: {{ query: 'SELECT {key} AS berth, depth FROM src.wanted' }}
               load: {{ target: {{ from: input, table: dwh.berths, mode: sync, keys: [berth] }} }}"
        );
        let project = run_within_steps(key_type, &flow);
        let rows = |table| project.database("dwh").lines(&format!("SELECT * FROM {table} ORDER BY 1"));
        assert_eq!(rows("berths"), rows("wanted"), "{key_type}, {key}");
    }
}

#[test]
fn joins_need_no_index_to_avoid_comparing_all_pairs() {
    let sources = [
        ("dwh.berths b JOIN src.wanted w ON w.berth = b.berth", "2000"),
        ("dwh.berths b FULL JOIN src.wanted w ON w.berth = b.berth", "4000"),
        ("dwh.berths b WHERE NOT EXISTS (SELECT 1 FROM src.wanted w WHERE w.berth = b.berth)", "1000"),
        ("dwh.berths b JOIN src.wanted w ON w.berth + 1 = b.berth + 1", "2000"),
        ("dwh.berths b LEFT JOIN src.wanted w ON w.berth - 1000 = b.berth WHERE coalesce(w.depth, 1) = 1", "1500"),
        ("dwh.berths b FULL JOIN src.wanted w ON abs(w.berth) = b.berth", "4000"),
        ("dwh.berths b WHERE NOT EXISTS (SELECT 1 FROM src.wanted w WHERE abs(w.berth) = b.berth)", "1000"),
        (
            "dwh.berths b WHERE EXISTS (SELECT 1 FROM src.wanted w WHERE abs(w.berth) = b.berth AND w.depth > b.depth)",
            "1000",
        ),
        ("dwh.berths b WHERE b.berth = 1 OR EXISTS (SELECT 1 FROM src.wanted w WHERE abs(w.berth) = b.berth)", "2001"),
    ];
    for (source, count) in sources {
        let flow = format!(
            "steps:
               counted: {{ query: 'SELECT count(*) AS found FROM {source}' }}
               load: {{ target: {{ from: counted, table: dwh.total, create: true }} }}"
        );
        for project in [run_within_steps("int", &flow), run_within_reads("int", &flow)] {
            assert_eq!(project.database("dwh").lines("SELECT found FROM total"), [count], "{source}");
        }
    }
}

const HISTORY: &str = "
steps:
  ships: { source: { table: src.ships } }
  load:
    target:
      { from: ships, table: dwh.fleet, mode: history, keys: [imo], generated_key: sk, deletes: latest,
        current_flag: { column: live } }
";

#[test]
fn a_history_load_in_postgres_is_one_join_one_update_and_one_insert() {
    let project = Project::new(Layout::One(Server::Postgres));
    project.create("src.ships", "imo int primary key, name varchar(9)", "10 | Tern \n 11 | Auk");
    let versions = "1 | 10 | Gull | true \n 2 | 10 | Tern | true \n 3 | 11 | Skua | true \n 4 | 12 | Smew | true";
    project.create("dwh.fleet", "sk int primary key, imo int, name varchar(9), live boolean", versions);
    project.database("dwh").execute("ALTER TABLE fleet ALTER imo SET NOT NULL; CREATE INDEX ON fleet (imo)");
    project.write("flow.yaml", HISTORY);

    let script = project.output(&["sql", "flow.yaml"]);
    let counts = ["JOIN ", "UPDATE ", "INSERT ", "UNION", "OR NOT EXISTS"].map(|word| script.matches(word).count());
    assert_eq!(counts, [1, 1, 1, 0, 1], "{script}");
    project.database("dwh").run_script(&script).success();
    project.assert_rows(
        "dwh.fleet",
        "1 | 10 | Gull | true \n 2 | 10 | Tern | true \n 3 | 11 | Skua | false \n 4 | 12 | Smew | false
         5 | 11 | Auk | true",
    );
}

fn answer(layout: Layout, query: &str) -> String {
    let project = Project::new(layout);
    project.create("src.ships", "imo int primary key, port int", "10 | 1 \n 11 | 1 \n 12 | NULL \n 13 | 3");
    project.create("src.ports", "port int primary key", "1 \n 2");
    let flow =
        format!("steps:\n  rows: {{ query: \"{query}\" }}\n  save: {{ target: {{ from: rows, file: rows.csv }} }}");
    project.write("flow.yaml", flow);
    project.output(&["run", "flow.yaml"]);
    project.read("rows.csv").unwrap().lines().skip(1).collect::<Vec<_>>().join(" ")
}

in_each_layout!(a_constant_is_null_where_an_outer_join_finds_no_row, |layout| {
    let query = "SELECT s.imo, s.kind, p.kind AS other FROM (SELECT *, 'ship' AS kind FROM src.ships) s \
                 FULL JOIN (SELECT *, 'port' AS kind FROM src.ports) p ON p.port = s.port ORDER BY 1";
    assert_eq!(answer(layout, query), "10,ship,port 11,ship,port 12,ship, 13,ship, ,,port");
});

in_each_layout!(an_order_never_takes_a_column_for_the_item_of_that_name, |layout| {
    let query = "SELECT n, count(*) AS ports FROM (SELECT count(*) AS n FROM src.ships GROUP BY port) c \
                 GROUP BY n ORDER BY count(*) DESC, n DESC";
    assert_eq!(answer(layout, query), "1,2 2,1");
});

in_each_layout!(a_row_that_passes_two_filters_is_in_their_union_twice, |layout| {
    let query = "WITH s AS (SELECT imo, rank() OVER (ORDER BY imo) AS r FROM src.ships) \
                 SELECT imo FROM s WHERE r < 3 UNION ALL SELECT imo FROM s WHERE r < 2 ORDER BY 1";
    assert_eq!(answer(layout, query), "10 10 11");
});
