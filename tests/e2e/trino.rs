//! Trino's client protocol, and what a cluster changes about a run. The fixtures run on it too.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::thread::JoinHandle;

use serde_json::json;

use crate::support::{Databases, Layout, Project, Server};

const READ_ONE_COLUMN: &str = "steps:
  rows: { sql: { datastore: lake, text: SELECT n FROM numbers, columns: { n: bigint } } }
  out: { target: { from: rows, file: out.csv } }";

const SYNC: &str = "steps:
  load: { target: { from: src.items, table: dwh.items, mode: sync, keys: [id] } }";

/// A real coordinator cannot be made busy at will. This one turns every second request away, gives each statement two
/// pages, and ends at the first request after the last page of the rows. Gives the heads of the requests.
fn busy_coordinator() -> (u16, JoinHandle<Vec<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let serve = move || {
        let mut heads = Vec::new();
        for stream in listener.incoming() {
            let mut stream = BufReader::new(stream.unwrap());
            let lines = stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
            let head = lines.collect::<Vec<_>>().join("\n").to_lowercase();
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap_or("0");
            let mut sql = String::new();
            stream.by_ref().take(length.parse().unwrap()).read_to_string(&mut sql).unwrap();
            let next = |page| format!("http://127.0.0.1:{port}/{page}");
            let (status, body) = match head.split(' ').nth(1).unwrap() {
                _ if heads.len() % 2 == 0 => (503, json!({})),
                "/first" => (200, json!({ "stats": {}, "data": [[1], [2]], "nextUri": next("last") })),
                "/last" => (200, json!({ "stats": {}, "data": [[3]] })),
                _ if sql.contains("FROM numbers") => (200, json!({ "stats": {}, "nextUri": next("first") })),
                _ => (200, json!({ "stats": {} })),
            };
            let body = body.to_string();
            let reply =
                format!("HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len());
            stream.get_mut().write_all(reply.as_bytes()).unwrap();
            let is_over = status == 200 && head.starts_with("get /last");
            heads.push(head);
            if is_over {
                break;
            }
        }
        heads
    };
    (port, std::thread::spawn(serve))
}

fn project_with(url: &str) -> Project {
    let project = Project::empty();
    project.write("downdraft.yaml", format!("datastores: {{ lake: '{url}' }}"));
    project.write("flow.yaml", READ_ONE_COLUMN);
    project
}

#[test]
fn a_busy_coordinator_is_asked_again_with_the_token() {
    let (port, coordinator) = busy_coordinator();
    let project = project_with(&format!("trino://etl@127.0.0.1:{port}/lake/work?sslmode=disable&token=opensesame"));
    let outcome = project.call(&["run", "flow.yaml"]);
    assert!(!outcome.stderr.contains("opensesame") && !outcome.success().contains("opensesame"));
    assert_eq!(project.read("out.csv").unwrap(), "n\n1\n2\n3\n");
    let heads = coordinator.join().unwrap();
    assert!(
        heads
            .iter()
            .all(|head| head.contains("authorization: bearer opensesame") && head.contains("x-trino-user: etl"))
    );
}

#[test]
fn a_password_is_not_sent_in_the_clear() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let project = project_with(&format!("trino://etl:hunter2@{}/lake/work", listener.local_addr().unwrap()));
    let first_byte = std::thread::spawn(move || {
        let mut byte = [0];
        listener.accept().unwrap().0.read_exact(&mut byte).map(|()| byte[0]).unwrap()
    });
    assert!(!project.call(&["run", "flow.yaml"]).failure(1, &["lake", "cannot connect"]).contains("hunter2"));
    const TLS_HANDSHAKE: u8 = 22;
    assert_eq!(first_byte.join().unwrap(), TLS_HANDSHAKE);
}

#[test]
fn the_url_and_the_engine_are_checked() {
    project_with("trino://127.0.0.1/lake").call(&["run", "flow.yaml"]).failure(2, &["a user, a catalog and a schema"]);
    let project = project_with("sqlite:lake.db");
    project.call(&["run", "flow.yaml", "--engine", "lake"]).failure(2, &["`lake` is not a datastore with a trino://"]);
}

#[test]
#[ignore = "run by scripts/test --set trino"]
fn every_type_crosses_the_cluster_unchanged() {
    let project = Project::over(&Databases::around_a_cluster());
    let columns = r#"id int primary key, "Small" smallint, amount decimal(30,4), level double, word varchar(9), code char(3),
        day date, at timestamp(6), moment timestamptz(6), hour time, flag boolean, tag uuid, doc json, bytes binary"#;
    let rows = r#"1 | -7 | 12345678901234567890.5 | 0.1 | "it's ?\n" | a | 0001-01-01 | 1500-03-01 23:59:59.999999 | 2025-06-01 12:00:00.000001+02 | 23:59:59.999999 | true | 123e4567-e89b-12d3-a456-426614174000 | {"b": 1,  "a": 2} | \x00ff
        2 | NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL"#;
    project.create("src.items", columns, rows);
    project.create("dwh.items", columns, "");
    project.write("flow.yaml", SYNC);
    let plan = |engine| project.json(&["explain", "flow.yaml", "--engine", engine])["pushdown"].clone();
    assert_eq!((plan("cluster"), plan("local")), ("full".into(), "staged".into()));
    for inserted in [2, 0] {
        let flow = &project.json(&["run", "flow.yaml"])["flows"][0];
        assert_eq!((&flow["rows_read"], &flow["targets"][0]["inserted"]), (&0.into(), &inserted.into()));
        assert_eq!(flow["targets"][0]["updated"], 0);
    }
    project.assert_rows("dwh.items", rows);
    project.assert_no_other_tables();
}

#[test]
#[ignore = "run by scripts/test --set trino"]
fn an_iceberg_load_is_one_snapshot_under_a_lock() {
    let project = Project::new(Layout::Split([Server::Sqlite, Server::Sqlite, Server::Trino]));
    project.create("src.items", "id int primary key, v text", "1 | new \n 2 | changed");
    project.create("dwh.items", "id int primary key, v text", "2 | old \n 3 | gone");
    project.write("flow.yaml", SYNC);
    let lake = project.database("dwh");
    let snapshots = || lake.query(r#"SELECT snapshot_id FROM "items$snapshots""#).len();
    let before = snapshots();

    lake.execute("CREATE TABLE downdraft_lock_items (held boolean)");
    project.call(&["run", "flow.yaml"]).failure(1, &["another run", "DROP TABLE downdraft_lock_items"]);
    // A run of this project that is over, here the one that has just failed, cannot hold the lock.
    let id = project.json(&["runs"])["runs"][0]["id"].as_str().unwrap().replace('-', "_");
    lake.execute(&format!("ALTER TABLE downdraft_lock_items RENAME COLUMN held TO run_{id}"));
    let target = &project.json(&["run", "flow.yaml"])["flows"][0]["targets"][0];
    assert_eq!(["inserted", "updated", "deleted"].map(|change| target[change].as_u64().unwrap()), [1, 1, 1]);
    project.assert_rows("dwh.items", "1 | new \n 2 | changed");
    assert_eq!(snapshots(), before + 1);

    project.write("flow.yaml", "steps: { load: { target: { from: src.items, table: dwh.items, mode: replace } } }");
    project.set_rows("src.items", "7 | only");
    project.output(&["run", "flow.yaml"]);
    project.assert_rows("dwh.items", "7 | only");
    assert_eq!(snapshots(), before + 2);
    project.assert_no_other_tables();
}
