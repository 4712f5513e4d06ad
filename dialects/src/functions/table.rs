//! Functions that give rows.

use std::iter::{empty, once, successors};
use std::sync::Arc;

use crate::Value;
use crate::values::calendar::{add_months, civil};
use crate::values::json::Json;
use crate::values::{Result, invalid};

/// Each gives no row for a NULL operand, unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableFunction {
    /// `(first, last, step)`, all integers of one type.
    Integers,
    /// `(first, last, microseconds)`, of two timestamps.
    Times,
    /// `(first, last, months)`. Each is added to the row before, so a day that a short month has cut stays cut.
    Months,
    /// `(text, separator)`. A NULL separator gives each character.
    Split,
    /// The items of a JSON array.
    Items { as_text: bool },
    /// The keys of a JSON object, and their values.
    Fields { as_text: bool },
}

/// The values of each row. A function of one column leaves the second NULL.
pub type TableRows = Box<dyn Iterator<Item = [Value; 2]> + Send>;

impl TableFunction {
    /// As PostgreSQL calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Integers | Self::Times | Self::Months => "generate_series",
            Self::Split => "string_to_table",
            Self::Items { as_text: false } => "jsonb_array_elements",
            Self::Items { as_text: true } => "jsonb_array_elements_text",
            Self::Fields { as_text: false } => "jsonb_each",
            Self::Fields { as_text: true } => "jsonb_each_text",
        }
    }

    /// The rows of one call, which are made as they are read.
    pub fn rows(self, operands: &[Value]) -> Result<TableRows> {
        Ok(match (self, operands) {
            (Self::Split, [Value::Text(text), separator]) => split(text, separator),
            _ if operands.iter().any(Value::is_null) => Box::new(empty()),
            (Self::Items { as_text }, [Value::Text(text)]) => match Json::parse(text)? {
                Json::Array(items) => one_column(items.into_iter().map(move |item| json_value(item, as_text))),
                Json::Object(_) => return invalid("cannot extract elements from an object"),
                _ => return invalid("cannot extract elements from a scalar"),
            },
            (Self::Fields { as_text }, [Value::Text(text)]) => match Json::parse(text)? {
                Json::Object(fields) => Box::new(
                    fields.into_iter().map(move |(key, value)| [Value::Text(key.0.into()), json_value(value, as_text)]),
                ),
                _ => return invalid(format!("cannot call {} on a non-object", self.name())),
            },
            (_, [_, _, Value::Integer(0)]) => return invalid("step size cannot equal zero"),
            (_, &[Value::Integer(first), Value::Integer(last), Value::Integer(step)]) => {
                one_column(series(first, last, step, i64::checked_add).map(Value::Integer))
            }
            (_, &[Value::Timestamp(first), Value::Timestamp(last), Value::Integer(step)]) => {
                let [first, last] = [first, last].map(|time| time.and_utc().timestamp_micros());
                let add: fn(i64, i64) -> Option<i64> = if self == Self::Months { add_months } else { i64::checked_add };
                one_column(series(first, last, step, add).map_while(|time| civil(time).ok().map(Value::Timestamp)))
            }
            _ => return invalid("a series cannot begin or end at an infinite time"),
        })
    }
}

fn one_column(values: impl Iterator<Item = Value> + Send + 'static) -> TableRows {
    Box::new(values.map(|value| [value, Value::Null]))
}

fn series(first: i64, last: i64, step: i64, add: fn(i64, i64) -> Option<i64>) -> impl Iterator<Item = i64> {
    let is_within = move |value: &i64| if step > 0 { *value <= last } else { *value >= last };
    successors(Some(first), move |value| add(*value, step)).take_while(is_within)
}

fn split(text: &Arc<str>, separator: &Value) -> TableRows {
    let (text, separator, mut start) = (text.clone(), separator.clone(), 0);
    match &separator {
        _ if text.is_empty() => return Box::new(empty()),
        Value::Text(separator) if separator.is_empty() => return one_column(once(Value::Text(text))),
        _ => {}
    }
    one_column(std::iter::from_fn(move || {
        let rest = text.get(start..)?;
        let (length, gap) = match &separator {
            Value::Text(separator) => (rest.find(&**separator).unwrap_or(rest.len()), separator.len()),
            _ => (rest.chars().next()?.len_utf8(), 0),
        };
        start += length + gap;
        Some(Value::Text(rest[..length].into()))
    }))
}

fn json_value(document: Json, as_text: bool) -> Value {
    let text = if as_text { document.into_text() } else { Some(document.to_string()) };
    text.map_or(Value::Null, |text| Value::Text(text.into()))
}
