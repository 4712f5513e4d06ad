//! Option values that are parsed from one YAML scalar.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use chrono::NaiveDateTime;
use downdraft_dialects::{Decimal, Type, Value};
use itertools::Itertools;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer};

use super::{Retention, Spanned};
use crate::catalog::{FileFormat, Header, LineEnd, Quote, Treatment};
use crate::ir::Limit;
use crate::name::{Name, TableName};
use crate::yaml;

pub type ColumnName = Spanned<Name>;

/// A step, a step's output or a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RelationName(pub Vec<Name>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ColumnType(pub Type);

/// A date or a timestamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment(pub NaiveDateTime);

/// The `valid_to` of a current version.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OpenEnd {
    /// 9999-12-31.
    #[default]
    Default,
    At(Spanned<Moment>),
    Null,
}

/// An escape or a decimal mark.
#[derive(Clone, Copy, Debug)]
pub(super) struct Character(pub char);

#[derive(Clone, Debug)]
pub(super) struct Delimiter(pub String);

macro_rules! written_as_text {
    ($($ty:ident => $schema:tt,)*) => {$(
        impl<'de> Deserialize<'de> for $ty {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                yaml::from_text(deserializer)
            }
        }

        impl JsonSchema for $ty {
            fn schema_name() -> Cow<'static, str> {
                stringify!($ty).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )*};
}

written_as_text! {
    Name => { "type": "string" },
    TableName => { "type": "string", "description": "datastore.table or datastore.schema.table" },
    RelationName => { "type": "string", "description": "A step, a step's output such as checked.pass, or a table." },
    ColumnType => { "type": "string", "examples": ["int", "bigint", "decimal(12,2)", "text", "date", "timestamp"] },
    Moment => { "type": "string", "examples": ["1900-01-01"] },
    Limit => { "type": ["integer", "string"], "description": "A count of rows, or a share such as 10%." },
    Retention => { "type": "string", "examples": ["36h", "90d", "12w"] },
    Character => { "type": "string" },
    Header => { "type": ["boolean", "integer"] },
    Delimiter => { "type": "string", "examples": [";", "tab", "~|~"] },
    Quote => { "type": "string", "examples": ["'", "none"] },
    LineEnd => { "enum": ["lf", "crlf"] },
    Treatment => { "enum": ["keep", "skip"] },
    FileFormat => { "enum": ["csv", "tsv", "fixed", "parquet", "jsonl", "xlsx"] },
}

impl FromStr for RelationName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Name::split(text).map(Self)
    }
}

impl Deref for RelationName {
    type Target = [Name];

    fn deref(&self) -> &[Name] {
        &self.0
    }
}

impl fmt::Display for RelationName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.iter().format("."))
    }
}

impl FromStr for ColumnType {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(Self)
    }
}

impl FromStr for Moment {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match Value::parse(text, &Type::Timestamp(6)) {
            Some(Value::Timestamp(moment)) => Ok(Self(moment)),
            _ => Err(format!("`{text}` is not a date; write YYYY-MM-DD or YYYY-MM-DD HH:MM:SS")),
        }
    }
}

impl<'de> Deserialize<'de> for OpenEnd {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Option::deserialize(deserializer)?.map_or(Self::Null, Self::At))
    }
}

impl JsonSchema for OpenEnd {
    fn schema_name() -> Cow<'static, str> {
        "OpenEnd".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let description = "The `valid_to` of a current version: a date, or null.";
        json_schema!({ "type": ["string", "null"], "default": "9999-12-31", "description": description })
    }
}

impl FromStr for Limit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let limit = match text.strip_suffix('%') {
            Some(percent) => Decimal::parse(percent.trim())
                .and_then(|percent| u32::try_from(percent.rescale(4)?.units).ok())
                .filter(|parts| *parts <= 1_000_000)
                .map(Self::PartsPerMillion),
            None => text.replace('_', "").parse().ok().map(Self::Rows),
        };
        limit.ok_or_else(|| format!("`{text}` is neither a count of rows nor a share from 0% to 100%"))
    }
}

impl FromStr for Character {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(Self).map_err(|_| format!("`{text}` is not a single character"))
    }
}

impl FromStr for Delimiter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "" => Err("a delimiter cannot be empty".into()),
            "tab" => Ok(Self("\t".into())),
            _ => Ok(Self(text.replace("\\t", "\t"))),
        }
    }
}

impl FromStr for Quote {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse::<char>() {
            _ if text.eq_ignore_ascii_case("none") => Ok(Self::Never),
            Ok(mark) if !mark.is_whitespace() && !mark.is_ascii_alphanumeric() && mark != ',' => Ok(Self::Mark(mark)),
            _ => Err(format!("`{text}` cannot be a quote; write one mark, or none")),
        }
    }
}

impl FromStr for LineEnd {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "lf" => Ok(Self::Lf),
            "crlf" => Ok(Self::CrLf),
            _ => Err(format!("expected lf or crlf, found `{text}`")),
        }
    }
}

impl FromStr for Treatment {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "keep" => Ok(Self::Keep),
            "skip" => Ok(Self::Skip),
            _ => Err(format!("expected keep or skip, found `{text}`")),
        }
    }
}

impl FromStr for Header {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match (text.to_ascii_lowercase().as_str(), text.parse()) {
            ("true" | "yes" | "on", _) => Ok(Self::Present),
            ("false" | "no" | "off", _) => Ok(Self::Absent),
            (_, Ok(line @ 1..)) => Ok(Self::OnLine(line)),
            _ => Err(format!("expected true, false or the header's line, counted from 1, found `{text}`")),
        }
    }
}

impl FromStr for FileFormat {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().replace(['_', ' ', '-'], "").as_str() {
            "csv" => Ok(Self::Csv),
            "tsv" => Ok(Self::Tsv),
            "fixed" | "fixedwidth" => Ok(Self::Fixed),
            "parquet" => Ok(Self::Parquet),
            "jsonl" | "jsonlines" | "ndjson" | "json" => Ok(Self::JsonLines),
            "xlsx" | "excel" => Ok(Self::Xlsx),
            _ => Err(format!("`{text}` is not a format; the formats are csv, tsv, fixed, parquet, jsonl and xlsx")),
        }
    }
}
