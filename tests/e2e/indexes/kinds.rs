//! The kinds of key column that each server has.

use chrono::{Days, NaiveDate};

use super::is_mysql;
use crate::support::Server;

#[derive(Clone, Copy)]
pub struct Kind {
    /// The type of `big.k`.
    pub column: &'static str,
    /// The type of `few.k`, which is matched with it.
    pub other: &'static str,
    /// The type that a file declares for these keys.
    pub portable: &'static str,
    /// The key with a number. They ascend.
    pub key: fn(u64) -> String,
    pub serves: Serves,
}

/// The conditions that its index must serve. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Serves {
    /// A query cannot compare the type.
    Loads,
    Equality,
    Ranges,
    Prefixes,
}

impl Kind {
    /// The key in SQL for the server.
    pub fn literal(&self, server: Server, number: u64) -> String {
        let key = (self.key)(number);
        match key.strip_prefix("\\x") {
            Some(digits) if server != Server::Postgres => format!("X'{digits}'"),
            _ => format!("'{key}'"),
        }
    }

    pub fn is_text(&self) -> bool {
        self.portable == "text"
    }
}

fn text(column: &'static str, other: &'static str) -> Kind {
    Kind { column, other, portable: "text", key: |n| format!("Ké{n:05}"), serves: Serves::Prefixes }
}

fn number(column: &'static str, other: &'static str, portable: &'static str) -> Kind {
    Kind { column, other, portable, key: |n| n.to_string(), serves: Serves::Ranges }
}

fn day(column: &'static str, other: &'static str, portable: &'static str) -> Kind {
    let key = |n| (NaiveDate::from_ymd_opt(2000, 1, 1).unwrap() + Days::new(n)).to_string();
    Kind { column, other, portable, key, serves: Serves::Ranges }
}

fn bytes(column: &'static str) -> Kind {
    Kind { column, other: column, portable: "binary", key: |n| format!("\\x{n:08x}"), serves: Serves::Ranges }
}

fn uuid() -> Kind {
    let key = |n| format!("00000000-0000-4000-8000-{n:012}");
    Kind { column: "uuid", other: "uuid", portable: "uuid", key, serves: Serves::Equality }
}

pub fn kinds(server: Server) -> Vec<Kind> {
    let equality = |kind| Kind { serves: Serves::Equality, ..kind };
    let address = |column| Kind {
        column,
        other: "varchar(40)",
        portable: "varchar(40)",
        key: |n| format!("::1:0:{:x}", n + 0x1000),
        serves: Serves::Loads,
    };
    let mut kinds = vec![number("int", "int", "int"), number("bigint", "decimal(12,2)", "decimal(12,2)")];
    kinds.push(number("decimal(9,2)", "int", "int"));
    match server {
        Server::Postgres => kinds.extend([
            text("text", "text"),
            text("varchar(9)", "text COLLATE \"C\""),
            text("text COLLATE \"C\"", "text"),
            text("text COLLATE \"POSIX\"", "char(9)"),
            text("text COLLATE \"de-x-icu\"", "text COLLATE \"sv-x-icu\""),
            equality(text("text COLLATE ignoring.case", "text")),
            text("char(9)", "varchar(9)"),
            text("char(9) COLLATE \"C\"", "char(9)"),
            Kind { serves: Serves::Loads, ..text("citext", "text") },
            address("inet"),
            day("date", "timestamptz", "date"),
            day("timestamp", "timestamptz", "timestamp"),
            bytes("bytea"),
            uuid(),
        ]),
        Server::Sqlite => kinds.extend([
            text("text", "text COLLATE NOCASE"),
            text("text COLLATE NOCASE", "text"),
            text("text COLLATE RTRIM", "text"),
            text("char(9)", "text"),
            equality(text("string", "text")),
            day("date", "date", "date"),
            bytes("blob"),
            uuid(),
        ]),
        _ => kinds.extend([
            number("int unsigned", "bigint", "bigint"),
            number("bigint", "bigint unsigned", "bigint"),
            Kind { serves: Serves::Loads, ..number("int", "varchar(9)", "int") },
            text("varchar(9)", "varchar(9)"),
            text("varchar(9) CHARACTER SET latin1", "text"),
            text("char(9) CHARACTER SET utf8mb3", "varchar(9) CHARACTER SET latin1"),
            text("varchar(9) COLLATE utf8mb4_bin", "varchar(9)"),
            text("varchar(9) COLLATE utf8mb4_unicode_ci", "text"),
            text("varchar(9) COLLATE utf8mb4_czech_ci", "varchar(9)"),
            text("text", "text"),
            equality(text("varchar(9) CHARACTER SET utf16", "text")),
            day("date", "datetime", "date"),
            bytes("binary(4)"),
            bytes("blob"),
            equality(bytes("bit(32)")),
        ]),
    }
    if server == Server::Mariadb {
        kinds.extend([text("varchar(9) COLLATE utf8mb4_nopad_bin", "varchar(9)"), uuid(), address("inet6")]);
    }
    kinds
}

/// What stands between the parentheses of an index on `k`.
pub fn indexed(server: Server, kind: &Kind) -> &'static str {
    if is_mysql(server) && matches!(kind.column, "text" | "blob") { "k(20)" } else { "k" }
}
