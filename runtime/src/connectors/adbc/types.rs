//! The types of columns, from the names that catalogs give them or from what a driver sends.

use arrow::datatypes::{DataType, Field, TimeUnit};
use downdraft_dialects::{DialectKind, MAX_PRECISION, Type};

use crate::connectors::{mysql, sqlite};

/// What a catalog says beside a type's name.
#[derive(Clone, Copy, Default)]
pub struct Sizes {
    pub length: Option<u32>,
    pub precision: Option<u8>,
    pub scale: Option<u8>,
    /// Fractional digits of a second.
    pub digits: Option<u8>,
}

/// The narrowest type that holds all values of the named one.
pub fn named(dialect: DialectKind, native: &str, sizes: Sizes) -> Type {
    use DialectKind::*;
    let lower = native.to_ascii_lowercase();
    let name = match lower.split_once('(').and_then(|(head, rest)| Some((head, rest.split_once(')')?.1))) {
        Some((head, tail)) => format!("{head}{tail}"),
        None => lower.clone(),
    };
    let digits = sizes.digits.unwrap_or(6).min(6);
    match (dialect, name.as_str()) {
        (Sqlite, _) => sqlite::declared_type(native).unwrap_or(Type::Text),
        (Mysql | Mariadb, _) => mysql::read_type(native),
        (Duckdb, "tinyint" | "utinyint") | (Sqlserver | Hana, "tinyint") => Type::SmallInt,
        (Duckdb, "usmallint") => Type::Int,
        (Duckdb, "uinteger") => Type::BigInt,
        (Duckdb, "ubigint") => Type::decimal(20, 0),
        (Duckdb, "hugeint") => Type::decimal(38, 0),
        (Duckdb, "float") | (Oracle, "binary_float") => Type::Real,
        (Duckdb, "decimal") => lower.parse().unwrap_or(Type::Numeric),
        (Duckdb, "timestamp_s") | (Oracle, "date") | (Hana, "seconddate") => Type::Timestamp(0),
        (Duckdb, "timestamp_ms") => Type::Timestamp(3),
        (Sqlserver, "bit") => Type::Boolean,
        (Sqlserver, "timestamp" | "image") | (Oracle, "raw") | (_, "varbinary") => Type::Binary,
        (Sqlserver, "uniqueidentifier") => Type::Uuid,
        (Oracle, "binary_double") => Type::Double,
        (Oracle, "float") => Type::Numeric,
        (Sqlserver, "money" | "smallmoney") | (_, "decimal" | "numeric" | "number") => {
            match (sizes.precision, sizes.scale) {
                (Some(precision @ 1..=MAX_PRECISION), Some(scale)) if scale <= precision => {
                    Type::decimal(precision, scale)
                }
                _ => Type::Numeric,
            }
        }
        (_, "char" | "character" | "nchar") => sizes.length.map_or(Type::Text, Type::Char),
        (_, "varchar" | "character varying" | "nvarchar" | "varchar2" | "nvarchar2") | (Snowflake, "text") => {
            sizes.length.map_or(Type::Text, Type::Varchar)
        }
        (_, "ntext" | "clob" | "nclob") => Type::Text,
        (_, "timestamp" | "timestamp without time zone" | "timestamp_ntz")
        | (Sqlserver, "datetime" | "datetime2" | "smalldatetime") => Type::Timestamp(digits),
        (_, "timestamp with time zone" | "timestamp with local time zone" | "timestamp_tz" | "timestamp_ltz")
        | (Sqlserver, "datetimeoffset") => Type::TimestampTz(digits),
        _ => name.parse().unwrap_or_else(|_| Type::Other(native.into())),
    }
}

pub fn sent(field: &Field) -> Type {
    use DataType::*;
    let extension = field.extension_type_name().unwrap_or_default();
    let own_name = || {
        let metadata: serde_json::Value = serde_json::from_str(field.extension_type_metadata()?).ok()?;
        metadata["type_name"].as_str().map(str::to_owned)
    };
    let digits = |unit: &TimeUnit| match unit {
        TimeUnit::Second => 0,
        TimeUnit::Millisecond => 3,
        _ => 6,
    };
    match field.data_type() {
        _ if extension == "arrow.uuid" => Type::Uuid,
        _ if extension == "arrow.json" => Type::Json,
        _ if let Some(name) = own_name() => name.parse().unwrap_or_else(|_| Type::Other(name.into())),
        Boolean => Type::Boolean,
        Int8 | UInt8 | Int16 => Type::SmallInt,
        UInt16 | Int32 => Type::Int,
        UInt32 | Int64 => Type::BigInt,
        UInt64 => Type::decimal(20, 0),
        Decimal32(precision, scale @ 0..) | Decimal64(precision, scale @ 0..) | Decimal128(precision, scale @ 0..) => {
            Type::decimal(*precision, scale.unsigned_abs())
        }
        Decimal32(..) | Decimal64(..) | Decimal128(..) | Decimal256(..) => Type::Numeric,
        Float16 | Float32 => Type::Real,
        Float64 => Type::Double,
        Utf8 | LargeUtf8 | Utf8View | Null => Type::Text,
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Type::Binary,
        Date32 | Date64 => Type::Date,
        Time32(_) | Time64(_) => Type::Time,
        Timestamp(unit, None) => Type::Timestamp(digits(unit)),
        Timestamp(unit, Some(_)) => Type::TimestampTz(digits(unit)),
        other => Type::Other(other.to_string().into()),
    }
}
