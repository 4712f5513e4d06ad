//! The rows that a preview or a diff gives.

use downdraft_dialects::{Type, Value};
use downdraft_runtime::run::ShownRows;

pub struct ShownRow<'a> {
    pub operation: &'a str,
    pub values: &'a [Value],
    /// Only an update has one.
    pub before: Option<&'a [Value]>,
}

pub fn shown_rows(shown: &ShownRows) -> impl Iterator<Item = ShownRow<'_>> {
    shown.rows.iter().map(|row| {
        let operation = if let Value::Text(code) = &row[0] { &**code } else { "normal" };
        let (values, before) = row[1..].split_at(shown.shown.names.len());
        ShownRow { operation, values, before: (operation == "update").then_some(before) }
    })
}

/// Formats a value unambiguously. Text is quoted if it is empty, has outer spaces, or looks like NULL or quoted text.
pub fn spell_whole(value: &Value, ty: &Type) -> String {
    let is_unclear = |text: &str| text.is_empty() || text.trim() != text || text == "NULL" || text.starts_with('"');
    match (value, ty) {
        (Value::Text(text), _) if is_unclear(text) => format!("\"{text}\""),
        (Value::Float(number), Type::Real) => (*number as f32).to_string(),
        _ => value.to_string(),
    }
}
