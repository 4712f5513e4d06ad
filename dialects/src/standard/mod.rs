//! The spellings that most databases share. A dialect lists its differences, and leaves the rest to these.

mod functions;
mod tables;

pub(crate) use functions::{aggregate, call, extreme_of_known, float_product, join_key, substr, text_left, text_right};
pub(crate) use tables::{column_definitions, create_index, create_table, insert_all, map_only_item, names};

use crate::sql::{Expr, Node, sql};
use crate::{FAILURE_PREFIX, Type, Value};

pub(crate) fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The standard's literal, for a value that is neither text, binary nor a floating-point number.
pub(crate) fn plain_literal(value: &Value) -> Expr {
    Expr::word(match value {
        Value::Boolean(true) => "TRUE".to_owned(),
        Value::Boolean(false) => "FALSE".to_owned(),
        Value::Date(_) => format!("DATE '{value}'"),
        Value::Time(_) => format!("TIME '{value}'"),
        Value::Timestamp(_) => format!("TIMESTAMP '{value}'"),
        _ => value.to_string(),
    })
}

/// Whether it is no date or timestamp outside the years 1 to 9999.
pub(crate) fn has_common_year(value: &Value) -> bool {
    use chrono::Datelike;
    match value {
        Value::Date(date) => (1..=9999).contains(&date.year()),
        Value::Timestamp(timestamp) => (1..=9999).contains(&timestamp.year()),
        _ => true,
    }
}

/// The parts of a message, with the prefix of failures joined to the first where that is a literal.
pub(crate) fn prefixed_message(message: Expr) -> Vec<Expr> {
    let mut parts = match message.node() {
        Node::Infix("||", _, parts) => parts.clone(),
        Node::Call(name, parts) if name == "concat" => parts.clone(),
        _ => vec![message],
    };
    match parts[0].node() {
        Node::Word(literal) if literal.starts_with('\'') => {
            parts[0] = Expr::word(format!("'{FAILURE_PREFIX}{}", &literal[1..]))
        }
        _ => parts.insert(0, Expr::word(quoted(FAILURE_PREFIX))),
    }
    parts
}

/// The text before the last `end`, or all of it.
pub(crate) fn before_last<'a>(text: &'a str, end: &str) -> &'a str {
    text.rsplit_once(end).map_or(text, |(before, _)| before)
}

/// The condition that a rounded number is outside an integer or decimal type.
pub(crate) fn outside(number: Expr, ty: &Type) -> Expr {
    match (ty.integer_range(), ty.digits()) {
        (Some((low, high)), _) => sql!("$1 NOT BETWEEN $2 AND $3", number, low, high),
        (_, digits) => {
            let whole = digits.map_or(0, |(precision, scale)| precision - scale);
            sql!("abs($1) >= $2", number, Expr::word(format!("1{}", "0".repeat(whole.into()))))
        }
    }
}

/// Text as a cast to a text type leaves it: cut to the type's length, and unpadded.
pub(crate) fn cut(text: Expr, from: &Type, to: &Type) -> Expr {
    let text = match to.max_length() {
        Some(most) if from.max_length().is_none_or(|length| length > most) => {
            sql!("substr($1, 1, $2)", text, i64::from(most))
        }
        _ => text,
    };
    if matches!(to, Type::Char(_)) { sql!("rtrim($1)", text) } else { text }
}
