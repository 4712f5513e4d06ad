//! Rows as CSV and as JSON Lines.

use std::fmt::Write;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Float32Type, Float64Type, Int64Type};
use downdraft_dialects::values::parse;
use downdraft_dialects::{Type, Value};

use crate::batch::value_at;

pub trait TextFormat {
    fn header(&self, names: &[String]) -> String;

    /// Appends a value, with whatever comes before it in its row.
    fn field(&self, out: &mut String, column: usize, ty: &Type, value: Option<&str>);

    fn end_row(&self, out: &mut String);

    fn rows(&self, batch: &RecordBatch, types: &[Type]) -> String {
        let (mut out, mut scratch) = (String::new(), String::new());
        for row in 0..batch.num_rows() {
            for (column, (array, ty)) in batch.columns().iter().zip(types).enumerate() {
                let value = array.is_valid(row).then(|| spelled(array, row, ty, &mut scratch));
                self.field(&mut out, column, ty, value);
            }
            self.end_row(&mut out);
        }
        out
    }
}

fn spelled<'a>(array: &'a dyn Array, row: usize, ty: &Type, scratch: &'a mut String) -> &'a str {
    scratch.clear();
    let written = match array.data_type() {
        DataType::Utf8 => return array.as_string::<i32>().value(row),
        DataType::Int64 => scratch.write_str(itoa::Buffer::new().format(array.as_primitive::<Int64Type>().value(row))),
        DataType::Float32 => write!(scratch, "{:?}", array.as_primitive::<Float32Type>().value(row)),
        DataType::Float64 => write!(scratch, "{:?}", array.as_primitive::<Float64Type>().value(row)),
        _ => match value_at(array, row) {
            instant @ Value::Timestamp(_) if matches!(ty, Type::TimestampTz(_)) => write!(scratch, "{instant}+00:00"),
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

pub struct Csv {
    pub delimiter: char,
    pub spreadsheet: bool,
}

impl TextFormat for Csv {
    fn header(&self, names: &[String]) -> String {
        let mut out = String::new();
        for (column, name) in names.iter().enumerate() {
            self.field(&mut out, column, &Type::Text, Some(name));
        }
        self.end_row(&mut out);
        out
    }

    fn field(&self, out: &mut String, column: usize, ty: &Type, value: Option<&str>) {
        if column > 0 {
            out.push(self.delimiter);
        }
        let Some(text) = value else { return };
        let is_formula = || text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
        let guard = if self.spreadsheet && !ty.is_number() && is_formula() { "'" } else { "" };
        // A spreadsheet may split at another delimiter than ours, and would then find a formula inside a field.
        let may_split = self.spreadsheet && text.contains([',', ';', '\t']);
        if may_split || text.trim_ascii_start().is_empty() || text.contains([self.delimiter, '"', '\n', '\r']) {
            out.extend(["\"", guard, &text.replace('"', "\"\""), "\""]);
        } else {
            out.extend([guard, text]);
        }
    }

    fn end_row(&self, out: &mut String) {
        out.push('\n');
    }
}

pub struct JsonLines {
    /// For each column, the text before its value, such as `,"name":`.
    prefixes: Vec<String>,
}

impl JsonLines {
    pub fn new(names: &[String]) -> Self {
        let prefix =
            |(column, name): (usize, &String)| format!("{}{}:", if column == 0 { '{' } else { ',' }, quoted(name));
        Self { prefixes: names.iter().enumerate().map(prefix).collect() }
    }
}

impl TextFormat for JsonLines {
    fn header(&self, _: &[String]) -> String {
        String::new()
    }

    fn field(&self, out: &mut String, column: usize, ty: &Type, value: Option<&str>) {
        out.push_str(&self.prefixes[column]);
        let is_finite = |text: &str| text.ends_with(|last: char| last.is_ascii_digit());
        match value {
            None => out.push_str("null"),
            Some(text) if *ty == Type::Boolean || (ty.is_number() && is_finite(text)) => out.push_str(text),
            // SQLite lets any text into a column that is declared as JSON.
            Some(text) if *ty == Type::Json && parse::is_json(text) => {
                out.push_str(&text.replace(['\n', '\r'], " "));
            }
            Some(text) => out.push_str(&quoted(text)),
        }
    }

    fn end_row(&self, out: &mut String) {
        out.push_str(if self.prefixes.is_empty() { "{}\n" } else { "}\n" });
    }
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
