//! Each version has a key of its own, also where that is no number.

use super::{Way, lines, ways};
use crate::support::{Project, Server, in_each_layout};

fn random_key(project: &Project) -> &'static str {
    match project.database("dwh").server {
        Server::Postgres | Server::Duckdb => "uuid DEFAULT gen_random_uuid()",
        Server::Sqlite => "text DEFAULT (lower(hex(randomblob(16))))",
        _ => "char(36) DEFAULT (uuid())",
    }
}

in_each_layout!(
    a_key_that_the_table_makes_is_not_copied,
    |layout| {
        let project = Project::new(layout);
        project.create("src.pilots", "id int, port varchar(9), n int", "");
        let named = ", generated_key: sk";
        let cases = [("PRIMARY KEY", ""), ("NOT NULL UNIQUE", ", duplicates: sequence, order_by: [n]"), ("PRIMARY KEY", named)];
        for ((constraint, options), way) in cases.into_iter().zip(ways(layout).into_iter().cycle()) {
            project.database("dwh").execute(&format!(
                "DROP TABLE IF EXISTS dim; CREATE TABLE dim (sk {} {constraint}, id int, port varchar(9), n int,
                  grade int DEFAULT 1, since date, upto date)",
                random_key(&project)
            ));
            let target = "from: src.pilots, table: dwh.dim, mode: history, keys: [id], valid_from: since, valid_to: upto";
            project.write("load.yaml", format!("steps: {{ load: {{ target: {{ {target}{options} }} }} }}"));
            project.set_rows("src.pilots", "1 | Hull | 1");
            way.run(&project, &["load.yaml", "--as-of=2025-01-01"]).success();
            project.database("dwh").execute("UPDATE dim SET grade = 5");
            let first = lines(&project, "sk", "dim");
            project.set_rows("src.pilots", "1 | Riga | 2");
            way.run(&project, &["load.yaml", "--as-of=2025-01-02"]).success();
            assert_eq!(lines(&project, "port, grade, upto", "dim"), ["Hull | 5 | 2025-01-02", "Riga | 5 | 9999-12-31"]);
            assert_eq!(lines(&project, "sk", "dim WHERE port = 'Hull'"), first);
        }
    },
    and duckdb
);

in_each_layout!(a_key_that_the_input_makes_is_kept, |layout| {
    let project = Project::new(layout);
    project.create("src.pilots", "id int, port varchar(9)", "1 | Riga");
    let columns = "sk varchar(20) primary key, id int, port varchar(9), now boolean";
    project.create("dwh.dim", columns, "1Hull | 1 | Hull | true");
    let flow = "steps:
  keyed: { query: 'SELECT id || port AS sk, id, port FROM src.pilots' }
  load: { target: { from: keyed, table: dwh.dim, mode: history, keys: [id], generated_key: sk, current_flag: now } }";
    project.write("load.yaml", flow);
    project.output(&["run", "load.yaml"]);
    project.assert_rows("dwh.dim", "1Hull | 1 | Hull | false \n 1Riga | 1 | Riga | true");
});

in_each_layout!(a_random_key_does_not_tell_the_latest_row, |layout| {
    let project = Project::new(layout);
    project.create("src.pilots", "id int, port varchar(9)", "1 | Riga");
    project.database("dwh").execute(&format!(
        "CREATE TABLE dim (sk {} PRIMARY KEY, id int, port varchar(9));
        INSERT INTO dim (id, port) VALUES (1, 'Hull'), (1, 'Oslo')",
        random_key(&project)
    ));
    let flow = "steps: { load: { target: { from: src.pilots, table: dwh.dim, mode: upsert, keys: [id], generated_key: sk } } }";
    project.write("load.yaml", flow);
    for way in [Way::Pushed, Way::Engine] {
        way.run(&project, &["load.yaml"]).failure(1, &["several rows with id = 1", "which is the latest"]);
    }
});
