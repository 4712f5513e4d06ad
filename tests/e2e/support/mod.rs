//! Scratch databases and projects, which tests drive through the `downdraft` command as a user would.

mod awkward;
mod columns;
mod database;
mod layout;
mod project;
mod rows;
mod snapshot;
mod trino;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

pub use database::{Database, Server};
pub use layout::{Databases, Layout};
pub use project::{Outcome, Project};
pub use rows::{Row, assert_same_rows};
pub use snapshot::{Extra, Snapshots};

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// A folder's entries, in the order of their names.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

/// Runs the cases of one test, so that a failure hides none of the others. `CASE=TEXT` runs only those with that text
/// in their name.
#[derive(Default)]
pub struct Cases {
    failed: Vec<String>,
}

impl Cases {
    pub fn check(&mut self, name: &str, check: impl FnOnce()) {
        let is_wanted = name.contains(&std::env::var("CASE").unwrap_or_default());
        if is_wanted && catch_unwind(AssertUnwindSafe(check)).is_err() {
            eprintln!("^ in {name}");
            self.failed.push(name.to_owned());
        }
    }
}

impl Drop for Cases {
    fn drop(&mut self) {
        assert!(self.failed.is_empty() || std::thread::panicking(), "these failed:\n  {}", self.failed.join("\n  "));
    }
}

/// Makes a module with one test for each layout, which calls the function with it. `, and duckdb` adds one more.
macro_rules! in_each_layout {
    ($name:ident, $test:expr $(, and $duckdb:ident)?) => {
        mod $name {
            use $crate::support::{Layout, Server};

            const TEST: fn(Layout) = {
                #[allow(unused_imports, reason = "a closure may need nothing from outside")]
                use super::*;
                $test
            };

            #[test]
            fn sqlite() {
                TEST(Layout::One(Server::Sqlite));
            }

            #[test]
            fn postgres() {
                TEST(Layout::One(Server::Postgres));
            }

            #[test]
            fn mariadb() {
                TEST(Layout::One(Server::Mariadb));
            }

            #[test]
            fn split() {
                TEST(Layout::Split([Server::Mariadb, Server::Sqlite, Server::Postgres]));
            }

            #[test]
            #[ignore = "run by scripts/test --set mysql"]
            fn mysql() {
                TEST(Layout::One(Server::Mysql));
            }

            $(
                #[test]
                #[ignore = "run by scripts/test --set duckdb"]
                fn $duckdb() {
                    TEST(Layout::One(Server::Duckdb));
                }
            )?
        }
    };
}
pub(crate) use in_each_layout;

/// Makes a module with a test for each of SQLite, PostgreSQL, MariaDB and MySQL.
macro_rules! on_each_server {
    ($name:ident) => {
        mod $name {
            use $crate::support::Server;

            #[test]
            fn sqlite() {
                super::$name(Server::Sqlite);
            }

            #[test]
            fn postgres() {
                super::$name(Server::Postgres);
            }

            #[test]
            fn mariadb() {
                super::$name(Server::Mariadb);
            }

            #[test]
            #[ignore = "run by scripts/test --set mysql"]
            fn mysql() {
                super::$name(Server::Mysql);
            }
        }
    };
}
pub(crate) use on_each_server;
