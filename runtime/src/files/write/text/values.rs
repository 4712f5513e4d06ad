//! Values as text, in a target's decimal mark and date format.

use std::fmt::Write;

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, Float32Type, Float64Type, Int64Type};
use chrono::{NaiveDate, NaiveTime};
use downdraft_compiler::catalog::TextLayout;
use downdraft_dialects::values::calendar::since_midnight;
use downdraft_dialects::values::file_pattern::DateFormat;
use downdraft_dialects::values::moment::Moment;
use downdraft_dialects::{Type, Value};

use crate::batch::value_at;
use crate::files::advice::bad_date_format;

pub struct Speller {
    has_decimal_comma: bool,
    date_format: Option<DateFormat>,
}

impl Speller {
    pub fn new(layout: &TextLayout) -> Result<Self, String> {
        let parsed = |text: &String| DateFormat::parse(text).ok_or_else(|| bad_date_format(text));
        let date_format = layout.date_format.as_ref().map(parsed).transpose()?;
        Ok(Self { has_decimal_comma: layout.decimal == Some(','), date_format })
    }

    /// `None` if the date format cannot write the value.
    pub fn spell<'a>(&self, array: &'a dyn Array, row: usize, ty: &Type, scratch: &'a mut String) -> Option<&'a str> {
        let is_moment = *ty == Type::Date || ty.is_timestamp();
        match &self.date_format {
            Some(format) if (is_moment || *ty == Type::Time) && is_moment == format.has_date() => {
                scratch.clear();
                print(scratch, format, value_at(array, row), ty)?;
            }
            _ if self.has_decimal_comma && ty.is_number() => {
                let text = spelled(array, row, ty, scratch).replace('.', ",");
                *scratch = text;
            }
            _ => return Some(spelled(array, row, ty, scratch)),
        }
        Some(scratch.as_str())
    }
}

/// `None` unless the text reads back as the value. A timestamp keeps its time after a format that has none.
fn print(out: &mut String, format: &DateFormat, value: Value, ty: &Type) -> Option<()> {
    let moment = match value {
        Value::Date(date) => date.and_time(NaiveTime::MIN),
        Value::Timestamp(moment) => moment,
        Value::Time(time) => {
            format.print(out, NaiveDate::default().and_time(time)).ok()?;
            return (format.read_time(out) == Some(since_midnight(time))).then_some(());
        }
        _ => return None,
    };
    format.print(out, moment).ok()?;
    if ty.is_timestamp() && !format.has_time() {
        let offset = if matches!(ty, Type::TimestampTz(_)) { "+00:00" } else { "" };
        write!(out, " {}{offset}", Value::Time(moment.time())).ok()?;
    }
    (Moment::read(out, None, Some(format)).ok()?.utc() == moment.and_utc().timestamp_micros()).then_some(())
}

/// A value that is not NULL, in the standard spelling.
pub fn spelled<'a>(array: &'a dyn Array, row: usize, ty: &Type, scratch: &'a mut String) -> &'a str {
    scratch.clear();
    let written = match array.data_type() {
        DataType::Utf8 => return array.as_string::<i32>().value(row),
        DataType::Int64 => scratch.write_str(itoa::Buffer::new().format(array.as_primitive::<Int64Type>().value(row))),
        DataType::Float32 => write!(scratch, "{:?}", array.as_primitive::<Float32Type>().value(row)),
        DataType::Float64 => write!(scratch, "{:?}", array.as_primitive::<Float64Type>().value(row)),
        _ => match value_at(array, row) {
            instant @ Value::Timestamp(_) if matches!(ty, Type::TimestampTz(_)) => {
                let text = instant.to_string();
                let (time, era) = text.split_at(text.find(" BC").unwrap_or(text.len()));
                write!(scratch, "{time}+00:00{era}")
            }
            value => write!(scratch, "{value}"),
        },
    };
    debug_assert!(written.is_ok(), "writing to a string cannot fail");
    match scratch.as_str() {
        "inf" => "Infinity",
        "-inf" => "-Infinity",
        float if ty.is_float() => float.trim_end_matches(".0"),
        text => text,
    }
}
