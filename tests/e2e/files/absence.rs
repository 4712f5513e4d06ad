//! A rejected row is not a deleted one, whichever way its key takes to the comparison.

use crate::support::{Layout, Project, Server};

const SOURCE: &str = "s: { source: { file: in.csv, columns: { id: int, credit: int }, on_error: reject } }";

/// Key 2 is rejected, and key 3 is gone.
const FILE: &str = "id,credit\n1,10\n2,tbd\n";

fn project(steps: &str) -> Project {
    let project = Project::new(Layout::One(Server::Sqlite));
    project.create("dwh.credits", "id int, credit int", "1 | 10 \n 2 | 20 \n 3 | 30");
    project.create("ref.codes", "code int, id int", "1 | 1 \n 2 | 2");
    project.write("in.csv", FILE);
    project.write("flow.yaml", format!("steps: {{ {SOURCE}, {steps} }}"));
    project
}

fn syncing(query: &str) -> Project {
    project(&format!(
        "q: {{ query: '{query}' }}, load: {{ target: {{ from: q, table: dwh.credits, mode: sync, keys: [id] }} }}"
    ))
}

#[test]
fn the_key_of_a_rejected_row_stays_and_others_go() {
    for query in [
        "SELECT * FROM s WHERE credit > 0",
        "SELECT id, sum(credit) AS credit FROM s GROUP BY id",
        "SELECT s.* FROM s JOIN ref.codes c ON c.code = s.id",
        "SELECT * FROM s UNION SELECT 1, 10",
    ] {
        let project = syncing(query);
        project.output(&["run", "flow.yaml"]);
        project.assert_rows("dwh.credits", "1 | 10 \n 2 | 20");
    }
}

#[test]
fn nothing_is_deleted_if_the_key_does_not_follow_from_the_row() {
    for query in [
        "SELECT c.id, s.credit FROM s JOIN ref.codes c ON c.code = s.id",
        "SELECT id, 10 AS credit FROM ref.codes WHERE code IN (SELECT id FROM s)",
    ] {
        let project = syncing(query);
        let said = project.call(&["run", "flow.yaml"]);
        assert!(
            said.stderr.contains("nothing is deleted") && said.stderr.contains("in.csv, line 3"),
            "{}",
            said.stderr
        );
        said.success();
        project.assert_rows("dwh.credits", "1 | 10 \n 2 | 20 \n 3 | 30");

        project.write("in.csv", "id,credit\n1,10\n");
        project.output(&["run", "flow.yaml"]);
        project.assert_rows("dwh.credits", "1 | 10");
    }
}

#[test]
fn the_version_of_a_rejected_row_stays_open() {
    let project = project(
        "load: { target: { from: s, table: dwh.dim, create: true, mode: history, keys: [id], generated_key: sk, \
         deletes: latest, valid_from: since, valid_to: until } }",
    );
    project.write("in.csv", "id,credit\n1,10\n2,20\n3,30\n");
    project.output(&["run", "flow.yaml", "--as-of", "2025-01-01"]);
    project.write("in.csv", FILE);
    project.output(&["run", "flow.yaml", "--as-of", "2025-01-02"]);
    let ends = project.database("dwh").lines("SELECT id, substr(until, 1, 4) FROM dim ORDER BY id");
    assert_eq!(ends, ["1 | 9999", "2 | 9999", "3 | 2025"]);
}
