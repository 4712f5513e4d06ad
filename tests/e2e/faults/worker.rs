//! A Trino worker that dies in the middle of a run.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::Running;
use crate::support::{Database, Databases, Project, repository};

/// Two nodes that no other test uses.
struct Cluster {
    script: Child,
    url: String,
    worker: String,
}

impl Cluster {
    fn start() -> Self {
        let free_port = |port| Some(TcpListener::bind(("127.0.0.1", port)).ok()?.local_addr().ok()?.port());
        let mut ports = std::iter::repeat_with(|| free_port(0)).flatten();
        let port = ports.find(|port| free_port(port + 1).is_some()).unwrap();
        let mut command = Command::new(repository().join("scripts/trino-cluster"));
        let mut script = command.args([&port.to_string(), "2"]).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(script.stdout.take().unwrap()).lines();
        let greeting = lines.next().expect("the cluster should start").unwrap();
        let url = greeting.split([' ', ',']).find(|word| word.starts_with("trino://")).unwrap().to_owned();
        Self { script, url, worker: greeting.rsplit(' ').next().unwrap().to_owned() }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        kill("TERM", &self.script.id().to_string());
        self.script.wait().unwrap();
    }
}

fn kill(signal: &str, process: &str) {
    Command::new("sh").args(["-c", &format!("kill -{signal} {process}")]).status().unwrap();
}

fn await_nodes(cluster: &Database, count: &str) {
    let start = Instant::now();
    // The coordinator answers this alone, but fails it while it still takes a dead node for a live one.
    let active = || cluster.try_query("SELECT count(*) FROM system.runtime.nodes WHERE state = 'active'");
    while active() != Ok(vec![vec![Some(count.into())]]) {
        assert!(start.elapsed() < Duration::from_secs(180), "the cluster never had {count} nodes");
        std::thread::sleep(Duration::from_secs(1));
    }
}

#[test]
#[ignore = "run by scripts/test --set cluster"]
fn a_killed_worker_of_a_cluster_changes_nothing() {
    let nodes = Cluster::start();
    let databases = Databases::around(Database::on_own_cluster(&nodes.url));
    let (project, cluster) = (Project::over(&databases), databases.cluster().unwrap());
    project.create("src.stock", "id int primary key, v text", "1 | new \n 2 | changed");
    project.create("dwh.items", "id int primary key, v text", "2 | old \n 3 | gone");
    project.write(
        "flow.yaml",
        "steps: { load: { target: { from: src.gated, table: dwh.items, mode: sync, keys: [id] } } }",
    );
    let source = project.database("src");
    source.execute("CREATE VIEW gated AS SELECT stock.* FROM stock, pg_advisory_xact_lock_shared(1)");
    await_nodes(cluster, "2");

    source.execute("SELECT pg_advisory_lock(1)");
    let mut run = Running::start(&project, &["run", "flow.yaml"]);
    let waiting = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted";
    run.until("read the source", |_| !source.query(waiting).is_empty());
    kill("KILL", &nodes.worker);
    source.execute("SELECT pg_advisory_unlock(1)");
    run.finish().failure(1, &["cluster"]);
    project.assert_rows("dwh.items", "2 | old \n 3 | gone");

    await_nodes(cluster, "1");
    assert_eq!(project.json(&["run", "flow.yaml"])["flows"][0]["rows_read"], 0);
    project.assert_rows("dwh.items", "1 | new \n 2 | changed");
    project.assert_no_other_tables();
}
