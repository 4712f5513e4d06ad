//! The set `s3`. Every command gets both keys and an endpoint on this machine, and no other `AWS_*` variable.

use std::io::{self, Read};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, fs, thread};

use serde_json::Value as Json;
use url::Url;

use super::with;
use crate::support::{Outcome, Project};

/// 150,000 rows, whose 20 MB no codec makes much smaller.
const LARGE: &str = "SELECT n, md5(n || 'a') || md5(n || 'b') || md5(n || 'c') || md5(n || 'd') AS noise \
                     FROM generate_series(1, 150000) AS g(n)";

/// A project with a folder of its own in the test server's bucket.
struct Lake {
    project: Project,
    server: Url,
    folder: String,
}

impl Lake {
    fn new() -> Self {
        let url = env::var("DOWNDRAFT_TEST_S3").expect("DOWNDRAFT_TEST_S3 is set; use `scripts/test --set s3`");
        let server = Url::parse(&url).unwrap();
        assert_eq!(server.host_str(), Some("127.0.0.1"));
        Self { project: with("downdraft.yaml", "datastores: {}"), server, folder: format!("test{}", fastrand::u64(..)) }
    }

    fn bucket(&self) -> &str {
        &self.server.path()[1..]
    }

    fn endpoint(&self) -> String {
        self.server.origin().ascii_serialization()
    }

    /// Asks the server with another client than ours.
    fn curl(&self, path: &str, arguments: &[&str]) -> Option<String> {
        let user = format!("{}:{}", self.server.username(), self.server.password().unwrap());
        let mut curl = Command::new("curl");
        curl.args(["-sSf", "--retry", "3", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3", "--user", &user]);
        curl.args(["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]).args(arguments);
        let output = curl.arg(format!("{}/{}{path}", self.endpoint(), self.bucket())).output().unwrap();
        eprint!("{}", String::from_utf8_lossy(&output.stderr));
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    }

    fn put(&self, key: &str, text: &str) {
        let path = format!("/{}/{}", self.folder, key.replace('=', "%3D"));
        self.curl(&path, &["-X", "PUT", "-H", "content-type: text/plain", "--data-binary", text])
            .expect("it is stored");
    }

    fn get(&self, key: &str) -> Option<String> {
        self.curl(&format!("/{}/{key}", self.folder), &[])
    }

    fn assert_no_unfinished_upload(&self) {
        let uploads = self.curl("?uploads=", &[]).unwrap();
        assert!(uploads.contains("ListMultipartUploadsResult") && !uploads.contains(&self.folder), "{uploads}");
    }

    /// In the steps, `@/` stands for the folder's URL.
    fn command(&self, steps: &str, arguments: &[&str]) -> Command {
        let steps = steps.replace("@/", &format!("s3://{}/{}/", self.bucket(), self.folder));
        self.project.write("flow.yaml", format!("steps: {{ {steps} }}"));
        let mut command = self.project.command(&[arguments, &["flow.yaml"]].concat());
        let inherited = env::vars().map(|(name, _)| name);
        for name in inherited.filter(|name| name.starts_with("AWS_") || name.to_lowercase().ends_with("_proxy")) {
            command.env_remove(name);
        }
        command.env("AWS_ENDPOINT_URL", self.endpoint()).env("AWS_MAX_ATTEMPTS", "2");
        command.env("AWS_ACCESS_KEY_ID", self.server.username());
        command.env("AWS_SECRET_ACCESS_KEY", self.server.password().unwrap());
        command
    }

    fn copying(&self, source: &str, query: &str, target: &str) -> Command {
        let source = if source.is_empty() { String::new() } else { format!("s: {{ source: {{ {source} }} }},") };
        let steps = format!("{source} q: {{ query: \"{query}\" }}, o: {{ target: {{ from: q, file: {target} }} }}");
        self.command(&steps, &["run"])
    }

    fn copy(&self, source: &str, query: &str, target: &str) -> Outcome {
        Outcome::of(&mut self.copying(source, query, target))
    }

    #[track_caller]
    fn ask(&self, source: &str, query: &str) -> String {
        self.copy(source, query, "out.csv").success();
        self.project.read("out.csv").unwrap()
    }

    /// An endpoint that passes on to the server, and cuts each connection after so many bytes in either direction. It
    /// counts the bytes that pass.
    fn relay(&self, most_bytes: u64) -> (String, Arc<AtomicU64>) {
        let (listener, passed) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicU64::new(0)));
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let (port, counter) = (self.server.port().unwrap(), passed.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
                for (from, mut to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)] {
                    let mut from = Counted(from, counter.clone()).take(most_bytes);
                    thread::spawn(move || {
                        let _ = io::copy(&mut from, &mut to);
                        let _ = (to.shutdown(Shutdown::Both), from.get_ref().0.shutdown(Shutdown::Both));
                    });
                }
            }
        });
        (endpoint, passed)
    }
}

struct Counted(TcpStream, Arc<AtomicU64>);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|length| _ = self.1.fetch_add(*length as u64, Ordering::Relaxed))
    }
}

#[test]
#[ignore = "needs the set s3"]
fn every_format_is_written_and_read() {
    let (lake, rows) = (Lake::new(), "id,town\n1,Hull\n2,Århus\n");
    lake.project.write("in.csv", rows);
    for name in ["a.csv", "a.tsv.gz", "a.jsonl", "a.parquet", "odd name+%.xlsx"] {
        lake.copy("file: in.csv", "SELECT * FROM s", &format!("@/{name}")).success();
        assert_eq!(lake.ask(&format!("file: @/{name}"), "SELECT * FROM s"), rows, "{name}");
    }
    assert_eq!(lake.get("a.csv").unwrap(), rows);
    lake.copy("file: in.csv", "SELECT * FROM s WHERE id < 0", "@/a.jsonl").success();
    assert_eq!(lake.get("a.jsonl").unwrap(), "");
}

#[test]
#[ignore = "needs the set s3"]
fn a_glob_matches_keys_as_it_does_paths() {
    let lake = Lake::new();
    for (key, n) in [
        ("in/b.csv", 2),
        ("in/a.csv", 1),
        ("in/.c.csv", 3),
        ("in/old/d.csv", 4),
        ("by/yr=2024/e.csv", 5),
        ("by/yr=2025/e.csv", 6),
    ] {
        lake.put(key, &format!("n\n{n}\n"));
    }
    assert_eq!(lake.ask("file: @/in/*.csv", "SELECT * FROM s"), "n\n1\n2\n");
    assert_eq!(lake.ask("file: @/in/**/*.csv", "SELECT * FROM s"), "n\n1\n2\n4\n");
    assert_eq!(lake.ask("file: @/by/*/e.csv", "SELECT * FROM s WHERE yr > 2024"), "n,yr\n6,2025\n");
    assert_eq!(lake.ask("file: @/none.csv, optional: true, columns: { n: int }", "SELECT * FROM s"), "n\n");
    lake.copy("file: @/none.csv", "SELECT * FROM s", "out.csv").failure(1, &["none.csv", "no such file"]);
    lake.copy("file: @/in/*.csv", "SELECT * FROM s", "@/in/all.csv").failure(2, &["matches the target"]);
}

#[test]
#[ignore = "needs the set s3"]
fn a_large_file_goes_in_parts_and_comes_back_by_ranges() {
    let lake = Lake::new();
    let check = "SELECT count(*) AS n FROM s WHERE right(noise, 32) = md5(n || 'd')";
    for name in ["a.csv", "a.parquet"] {
        lake.copy("", LARGE, &format!("@/{name}")).success();
        assert_eq!(lake.ask(&format!("file: @/{name}"), check), "n\n150000\n");
    }
    let (endpoint, passed) = lake.relay(u64::MAX);
    let mut narrow = lake.copying("file: @/a.parquet", "SELECT max(n) AS n FROM s", "out.csv");
    Outcome::of(narrow.env("AWS_ENDPOINT_URL", endpoint)).success();
    assert_eq!(lake.project.read("out.csv").unwrap(), "n\n150000\n");
    assert!(passed.load(Ordering::Relaxed) < 3_000_000, "{passed:?} bytes were read");
}

#[test]
#[ignore = "needs the set s3"]
fn a_failed_run_leaves_the_old_object_and_no_parts() {
    let lake = Lake::new();
    lake.put("a.csv", "yesterday");
    let failing = format!("SELECT noise, 1 / (150000 - n) AS share FROM ({LARGE}) AS rows");
    lake.copy("", &failing, "@/a.csv").failure(1, &["zero"]);
    assert_eq!(lake.get("a.csv").unwrap(), "yesterday");
    lake.assert_no_unfinished_upload();
}

#[test]
#[ignore = "needs the set s3"]
fn a_cut_connection_fails_the_run_and_leaves_nothing() {
    let lake = Lake::new();
    let (endpoint, _) = lake.relay(100_000);
    let cut = |mut command: Command| Outcome::of(command.env("AWS_ENDPOINT_URL", &endpoint));
    cut(lake.copying("", LARGE, "@/a.csv")).failure(1, &["a.csv", "the connection to", &endpoint]);
    assert_eq!(lake.get("a.csv"), None);
    lake.assert_no_unfinished_upload();
    for name in ["a.csv", "a.parquet"] {
        lake.copy("", &format!("{LARGE} LIMIT 20000"), &format!("@/{name}")).success();
        cut(lake.copying(&format!("file: @/{name}"), "SELECT * FROM s", "out.csv"))
            .failure(1, &[name, "the connection to"]);
        assert_eq!(lake.project.read("out.csv"), None);
    }
}

#[test]
#[ignore = "needs the set s3"]
fn a_wrong_key_is_named_and_shown_nowhere() {
    const WRONG: &str = "wrong-heron+42";
    let lake = Lake::new();
    lake.put("a.csv", "n\n1\n");
    for variable in ["AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY_ID"] {
        for (source, target) in [("@/a.csv", "out.csv"), ("@/*.csv", "out.csv"), ("local.csv", "@/b.csv")] {
            lake.project.write("local.csv", "n\n1\n");
            let mut command = lake.copying(&format!("file: {source}"), "SELECT * FROM s", target);
            let said = Outcome::of(command.env(variable, WRONG).args(["--openlineage", "events"]))
                .failure(1, &["AWS_ACCESS_KEY_ID"]);
            let records = crate::support::entries(&lake.project.path(".downdraft/runs"));
            let kept: String = records.iter().map(|path| fs::read_to_string(path).unwrap()).collect();
            let all = said + &kept + &lake.project.read("events").unwrap();
            assert!(!all.contains("heron") && !all.contains(lake.server.password().unwrap()), "{all}");
        }
    }
    assert_eq!(lake.get("b.csv"), None);
}

#[test]
#[ignore = "needs the set s3"]
fn a_missing_bucket_is_no_missing_file() {
    let lake = Lake::new();
    let missing = ["there is no bucket", lake.folder.as_str()];
    for key in ["a.csv", "*.csv"] {
        let source = format!("file: s3://{}/{key}, optional: true, columns: {{ n: int }}", lake.folder);
        lake.copy(&source, "SELECT * FROM s", "out.csv").failure(1, &missing);
    }
    lake.copy("", "SELECT 1 AS n", &format!("s3://{}/a.csv", lake.folder))
        .failure(1, &[&format!("bucket `{}`", lake.folder)]);
}

#[test]
#[ignore = "needs the set s3"]
fn runs_that_add_to_one_object_lose_no_row() {
    let lake = Lake::new();
    let source = "file: @/log.csv, optional: true, columns: { n: int }";
    let append = || lake.copying(source, "SELECT n FROM s UNION ALL SELECT 1", "@/log.csv");
    let together = |runs: [Command; 4]| {
        thread::scope(|scope| {
            runs.map(|mut run| scope.spawn(move || Outcome::of(&mut run))).map(|run| run.join().unwrap())
        })
    };
    for outcome in together([(); 4].map(|()| append())) {
        outcome.success();
    }
    assert_eq!(lake.get("log.csv").unwrap(), "n\n1\n1\n1\n1\n");

    // With a folder of its own for temporary files, each run is as on another machine.
    let apart = ["a", "b", "c", "d"].map(|machine| {
        let mut run = append();
        fs::create_dir(lake.project.path(machine)).unwrap();
        run.env("TMPDIR", lake.project.path(machine));
        run
    });
    let refused = together(apart).into_iter().filter(|outcome| outcome.status != Some(0));
    let refusals: Vec<_> = refused.map(|outcome| outcome.failure(1, &["log.csv", "run the flow again"])).collect();
    assert_eq!(lake.get("log.csv").unwrap().lines().count(), 9 - refusals.len());
}

#[test]
#[ignore = "needs the set s3"]
fn lineage_names_an_object_by_its_bucket_and_key() {
    let lake = Lake::new();
    Outcome::of(lake.copying("", "SELECT 1 AS n", "@/a.csv").args(["--openlineage", "events"])).success();
    let event: Json = lake.project.read("events").unwrap().lines().last().unwrap().parse().unwrap();
    assert_eq!(event["outputs"][0]["namespace"], format!("s3://{}", lake.bucket()));
    assert_eq!(event["outputs"][0]["name"], format!("{}/a.csv", lake.folder));
}
