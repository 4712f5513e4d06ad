//! Folders of flows that are killed at random and resumed, against one clean run.

use std::time::Instant;

use super::{Running, answers};
use crate::support::{Layout, Project, Row, in_each_layout};

const NIGHT: [&str; 6] = ["run", ".", "--as-of", "2025-03-02", "--jobs", "2"];
const RESUME: [&str; 4] = ["run", "--resume", "--jobs", "2"];
const PLAIN: &str = "flow varchar(20), id int, n int";
const VERSIONS: &str = "sk bigint primary key, id int, n int, valid_from date, valid_to date";
/// Each with its columns, and the rows that the night before left.
const TABLES: [(&str, &str, &str); 5] = [
    ("dwh.staged", PLAIN, "old | 9 | 9"),
    ("dwh.facts", PLAIN, "old | 9 | 9"),
    ("ref.copies", PLAIN, ""),
    ("dwh.latest", "id int primary key, n int", "1 | 0"),
    ("dwh.dim", VERSIONS, "1 | 1 | 0 | 2025-03-01 | 9999-12-31"),
];

/// Several flows share each table. Every appended row has its flow's name.
fn write_flows(project: &Project, random: &mut fastrand::Rng) {
    for number in 0..6 {
        let (name, factor) = (format!("f{number}"), random.u8(1..9));
        let rows = |from: &str| format!("SELECT '{name}' AS flow, id, n * {factor} AS n FROM {from}");
        let keyed = format!("SELECT id, n * {factor} AS n FROM src.items WHERE id <> {}", random.u8(1..4));
        let history =
            "table: dwh.dim, mode: history, keys: [id], generated_key: sk, valid_from: valid_from, valid_to: valid_to";
        let (query, targets) = match if number == 0 { 0 } else { random.u8(..7) } {
            0 => (rows("src.items"), vec!["table: dwh.staged, mode: replace"]),
            1 => (rows("src.items"), vec!["table: dwh.staged"]),
            2 => (rows("dwh.staged"), vec!["table: dwh.facts"]),
            3 => (rows("src.items"), vec!["table: dwh.facts", "table: ref.copies"]),
            4 => (keyed, vec!["table: dwh.latest, mode: upsert, keys: [id]"]),
            5 => (keyed, vec![history]),
            _ => (rows("dwh.staged"), vec!["table: ref.copies", "file: copy.csv"]),
        };
        let mut flow = format!("steps:\n  rows: {{ query: \"{query}\" }}\n");
        for (position, target) in targets.iter().enumerate() {
            flow += &format!("  load{position}: {{ target: {{ from: rows, {target} }} }}\n");
        }
        project.write(&format!("{name}.yaml"), flow);
    }
}

/// Gives the tables and the lines of the file, and puts back those of the night before.
fn take_result(project: &Project) -> (Vec<Vec<Row>>, Vec<String>) {
    let take = |(table, _, before): (&str, &str, &str)| {
        let mut rows = project.rows(table);
        rows.sort();
        project.set_rows(table, before);
        rows
    };
    let mut lines: Vec<_> = project.read("copy.csv").unwrap_or_default().lines().map(str::to_owned).collect();
    lines.sort();
    std::fs::remove_file(project.path("copy.csv")).ok();
    std::fs::remove_dir_all(project.path(".downdraft")).unwrap();
    (TABLES.map(take).into(), lines)
}

in_each_layout!(seeded_kills_and_resumes_give_the_tables_of_a_clean_run, killed_nights);

/// `KILLS=125` makes it 500 kills over the four usual layouts, and `SEED` gives other folders.
fn killed_nights(layout: Layout) {
    let setting = |name: &str, usual: u64| std::env::var(name).map_or(usual, |value| value.parse().unwrap());
    let (wanted, mut random) = (setting("KILLS", 3), fastrand::Rng::with_seed(setting("SEED", 18)));
    let project = Project::new(layout);
    project.create("src.items", "id int primary key, n int", "1 | 10 \n 2 | 20 \n 3 | 30");
    TABLES.into_iter().for_each(|(table, columns, rows)| project.create(table, columns, rows));
    let (mut kills, mut questions) = (0, 0);
    while kills < wanted {
        write_flows(&project, &mut random);
        let start = Instant::now();
        project.output(&NIGHT);
        let (length, clean) = (start.elapsed(), take_result(&project));
        let mut arguments = NIGHT.map(str::to_owned).to_vec();
        for attempt in 0.. {
            let run = Running::start(&project, &arguments.iter().map(String::as_str).collect::<Vec<_>>());
            if kills < wanted && attempt < 12 {
                std::thread::sleep(length.mul_f64(random.f64() / 2.0));
                run.signal(if random.u8(..6) == 0 { "TERM" } else { "KILL" });
            }
            let outcome = run.finish();
            let given = match outcome.status {
                Some(0) => break,
                // The kill came before the run had a record.
                Some(2) if outcome.stderr.contains("no run to resume") => {
                    arguments = NIGHT.map(str::to_owned).to_vec();
                    continue;
                }
                Some(2) => answers(&project, &outcome),
                status => {
                    assert!(
                        status.is_none() || outcome.stderr.contains("stopping and rolling back"),
                        "{}",
                        outcome.stderr
                    );
                    kills += 1;
                    Vec::new()
                }
            };
            questions += given.len() / 2;
            arguments = RESUME.map(str::to_owned).into_iter().chain(given).collect();
        }
        assert_eq!(take_result(&project), clean, "after kill {kills}");
    }
    println!("{layout:?}: {kills} kills, {questions} questions");
}
