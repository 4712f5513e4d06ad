//! The columns of tables and queries, and their portable types.

use downdraft_compiler::catalog::{Filled, TableColumn};
use downdraft_dialects::{MAX_PRECISION, Type};
use sqlx::mysql::{MySqlColumn, MySqlConnection};
use sqlx::{AssertSqlSafe, Column, Executor, MySql, SqlSafeStr, Statement, TypeInfo};

use super::fault;
use crate::connectors::DriverResult;

/// `{no_default}` is one of the next two constants. A column comment marks `timestamptz` columns that a run created.
pub const COLUMNS: &str = "SELECT 'column', table_schema, table_name, column_name, column_type, collation_name,
    @@collation_database, is_nullable, {no_default}, extra, column_comment LIKE 'timestamptz:%'
    FROM information_schema.columns WHERE {wanted} ORDER BY ordinal_position";
/// MariaDB gives a default as SQL, and MySQL as its value, which may be empty or the text `NULL`.
pub const NO_DEFAULT_ON_MARIADB: &str = "coalesce(column_default, 'NULL') = 'NULL'";
pub const NO_DEFAULT_ON_MYSQL: &str = "column_default IS NULL";

pub fn read_column(row: &[String]) -> Option<TableColumn> {
    let [name, native, collation, usual_collation, nullable, no_default, extra, is_instant] = row else { return None };
    let extra = extra.to_ascii_lowercase();
    let filled = match () {
        () if extra.contains("auto_increment") => Filled::Identity,
        () if extra.contains("virtual generated") || extra.contains("stored generated") => Filled::Computed,
        () if extra.contains("on update") => Filled::OnUpdate,
        () if no_default == "1" => Filled::Null,
        () => Filled::Default,
    };
    let is_usual = collation == usual_collation && collation.starts_with("utf8mb4") && !collation.ends_with("_bin");
    let native_type =
        if collation.is_empty() || is_usual { native.clone() } else { format!("{native} COLLATE {collation}") };
    let ty = match read_type(native) {
        Type::Timestamp(digits) if is_instant == "1" => Type::TimestampTz(digits),
        ty => ty,
    };
    Some(TableColumn {
        native_type: Some(native_type),
        nullable: nullable == "YES",
        filled,
        ..TableColumn::new(name, ty)
    })
}

/// The narrowest type that holds the whole range of a column type such as `int(10) unsigned`.
pub fn read_type(native: &str) -> Type {
    let lower = native.to_ascii_lowercase();
    let name = lower.split(['(', ' ']).next().unwrap_or_default();
    let sizes = lower.split(['(', ')']).nth(1).unwrap_or_default().split(',');
    let sizes: Vec<u32> = sizes.filter_map(|size| size.parse().ok()).collect();
    let unsigned = lower.contains(" unsigned");
    let digits = sizes.first().map_or(0, |digits| *digits as u8);
    match (name, &sizes[..]) {
        ("tinyint" | "bit", [1]) | ("boolean", _) => Type::Boolean,
        ("smallint", _) if unsigned => Type::Int,
        ("int", _) if unsigned => Type::BigInt,
        ("bigint", _) if unsigned => Type::decimal(20, 0),
        ("tinyint" | "smallint" | "year", _) => Type::SmallInt,
        ("mediumint" | "int", _) => Type::Int,
        ("bigint", _) => Type::BigInt,
        ("decimal", &[precision, scale]) if precision <= MAX_PRECISION.into() => {
            Type::decimal(precision as u8, scale as u8)
        }
        ("decimal", _) => Type::Numeric,
        ("float", _) => Type::Real,
        ("double", _) => Type::Double,
        ("char", &[length @ (1..)]) => Type::Char(length),
        ("varchar", &[length @ (1..)]) => Type::Varchar(length),
        ("char" | "varchar" | "tinytext" | "text" | "mediumtext" | "longtext" | "enum" | "set" | "null", _) => {
            Type::Text
        }
        ("date", _) => Type::Date,
        ("time", _) => Type::Time,
        ("datetime", _) => Type::Timestamp(digits),
        ("timestamp", _) => Type::TimestampTz(digits),
        ("json", _) => Type::Json,
        ("uuid", _) => Type::Uuid,
        ("inet4" | "inet6", _) => Type::Other(name.into()),
        // Binary strings, bits, geometries and vectors, which all arrive and are taken back as bytes.
        _ => Type::Binary,
    }
}

/// The driver tells the types' names but not their sizes, so each is taken at its widest.
pub async fn describe_query(connection: &mut MySqlConnection, sql: &str) -> DriverResult<Vec<(String, Type)>> {
    let statement = connection.prepare(AssertSqlSafe(sql).into_sql_str()).await.map_err(fault)?;
    let column = |column: &MySqlColumn| {
        let ty = match column.type_info().name() {
            // The driver gives text with a binary collation the same type name as bytes.
            _ if <str as sqlx::Type<MySql>>::compatible(column.type_info()) => Type::Text,
            "DATETIME" => Type::Timestamp(6),
            "TIMESTAMP" => Type::TimestampTz(6),
            name => read_type(name),
        };
        (column.name().to_owned(), ty)
    };
    Ok(statement.columns().iter().map(column).collect())
}
