//! A scratch database behind its stock client. Its defaults are those that people have, and not the reference's.

use std::io::{Seek, Write};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use downdraft_dialects::{Dialect, DialectKind};
use tempfile::TempDir;

pub struct Database {
    pub dialect: &'static Dialect,
    name: String,
    folder: TempDir,
}

pub struct Printed {
    /// A line for each row, with tabs between its values.
    pub rows: String,
    pub errors: String,
}

fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; scripts/test starts the servers and sets it"))
}

impl Database {
    pub fn new(kind: DialectKind) -> Self {
        let database = Self::create(
            kind,
            match kind {
                DialectKind::Postgres => "TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en-US'",
                _ => "CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci",
            },
        );
        if kind == DialectKind::Postgres {
            database.administer(&format!("ALTER DATABASE {} SET timezone = 'Asia/Kathmandu'", database.name));
        }
        database
    }

    /// PostgreSQL, set up so that plain SQL has the reference meaning.
    pub fn reference() -> Self {
        Self::create(DialectKind::Postgres, "TEMPLATE template0 LC_COLLATE 'C' LC_CTYPE 'C.UTF-8'")
    }

    fn create(kind: DialectKind, options: &str) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("dialects_{}_{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let database = Self { dialect: kind.dialect(), name, folder: TempDir::new().unwrap() };
        assert_eq!(database.administer(&format!("CREATE DATABASE {} {options}", database.name)), "");
        database
    }

    /// Gives the errors. A database in a file needs no administering.
    fn administer(&self, sql: &str) -> String {
        match self.dialect.kind {
            DialectKind::Postgres => feed(self.client("postgres"), sql).errors,
            DialectKind::Mysql | DialectKind::Mariadb => feed(self.client("mysql"), sql).errors,
            _ => String::new(),
        }
    }

    /// It goes on after an error.
    fn client(&self, database: &str) -> Command {
        let command = |program: &str, args: &[&str]| {
            let mut command = Command::new(program);
            command.args(args).current_dir(self.folder.path());
            command
        };
        let mysql = |program: &str, url: String| {
            let (user, address) = url.trim_start_matches("mysql://").split_once('@').expect("the URL names a user");
            let (host, port) = address.split_once(':').expect("the URL names a port");
            command(program, &["--no-defaults", "--force", "-N", "-u", user, "-h", host, "-P", port, database])
        };
        match self.dialect.kind {
            DialectKind::Sqlite => command("sqlite3", &["-batch", "-tabs", "-cmd", "PRAGMA synchronous = off", "db"]),
            DialectKind::Postgres => {
                command("psql", &["-XqAt", "-F\t", &format!("{}/{database}", setting("DOWNDRAFT_TEST_POSTGRES"))])
            }
            DialectKind::Mariadb => mysql("mariadb", setting("DOWNDRAFT_TEST_MARIADB")),
            DialectKind::Mysql => mysql(&setting("DOWNDRAFT_TEST_MYSQL_CLIENT"), setting("DOWNDRAFT_TEST_MYSQL")),
            DialectKind::Duckdb => {
                let mut client = command(
                    &setting("DOWNDRAFT_TEST_DUCKDB_CLIENT"),
                    &["-batch", "-list", "-separator", "\t", "-noheader", "-cmd", ".bail off", "scratch.duckdb"],
                );
                client.env("TZ", "Asia/Kathmandu");
                client
            }
            kind => panic!("these tests have no client for {kind}"),
        }
    }

    /// Gives the text to the client as it is.
    pub fn run_script(&self, script: &str, options: &[&str]) -> Printed {
        let mut client = self.client(&self.name);
        client.args(options);
        feed(client, script)
    }

    /// Runs statements after the dialect's settings.
    pub fn run(&self, statements: impl IntoIterator<Item = impl ToString>) -> Printed {
        let settings = self.dialect.session().into_iter().map(|setting| setting.to_string());
        let statements = settings.chain(statements.into_iter().map(|statement| statement.to_string()));
        self.run_script(&statements.map(|statement| statement + ";\n").collect::<String>(), &[])
    }

    /// Like [`Database::run`], for statements that must succeed.
    pub fn rows(&self, statements: impl IntoIterator<Item = impl ToString>) -> String {
        let printed = self.run(statements);
        assert_eq!(printed.errors, "", "on {}", self.dialect.title);
        printed.rows
    }

    /// SQL for the bytes of a value's text, in hexadecimal, which every client prints unharmed.
    pub fn hex(&self, value: &str, is_binary: bool) -> String {
        match self.dialect.kind {
            DialectKind::Postgres if is_binary => format!("encode({value}, 'hex')"),
            DialectKind::Postgres => format!("encode(convert_to(CAST({value} AS text), 'UTF8'), 'hex')"),
            DialectKind::Sqlite => {
                format!(
                    "CASE typeof({value}) WHEN 'real' THEN hex(quote({value})) WHEN 'null' THEN NULL ELSE hex({value}) END"
                )
            }
            _ if is_binary => format!("hex({value})"),
            DialectKind::Duckdb => format!("hex(CAST({value} AS varchar))"),
            _ => format!("hex(CAST({value} AS char))"),
        }
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        self.administer(&format!("DROP DATABASE IF EXISTS {}", self.name));
    }
}

fn feed(mut client: Command, script: &str) -> Printed {
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(script.as_bytes()).unwrap();
    input.rewind().unwrap();
    let output = client.stdin(input).output().unwrap_or_else(|error| panic!("cannot start {client:?}: {error}"));
    Printed {
        rows: String::from_utf8_lossy(&output.stdout).into(),
        errors: String::from_utf8_lossy(&output.stderr).into(),
    }
}

/// Makes a test on each kind of database that the tests start, from a function that takes the kind.
macro_rules! on_every_database {
    ($test:ident) => {
        mod $test {
            use downdraft_dialects::DialectKind;

            #[test]
            fn sqlite() {
                super::$test(DialectKind::Sqlite);
            }

            #[test]
            fn postgres() {
                super::$test(DialectKind::Postgres);
            }

            #[test]
            fn mariadb() {
                super::$test(DialectKind::Mariadb);
            }

            #[test]
            #[ignore = "scripts/test --set mysql"]
            fn mysql() {
                super::$test(DialectKind::Mysql);
            }

            #[test]
            #[ignore = "scripts/test --set duckdb"]
            fn duckdb() {
                super::$test(DialectKind::Duckdb);
            }
        }
    };
}
pub(crate) use on_every_database;
