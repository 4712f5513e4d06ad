//! YAML parsing: a tree with source spans, and a serde deserializer on top of it.

mod decode;
mod origin;
mod schema;
mod spanned;
mod tree;

pub(crate) use decode::{decode, from_text};
pub(crate) use origin::Origin;
pub use schema::schema_of;
pub(crate) use schema::{or_first_key, schema_with_placeholders};
pub use spanned::Spanned;
pub(crate) use spanned::located_text;
pub(crate) use tree::{Content, Node, Scalar, parse};

use crate::diagnostic::{Diagnostic, FileText};

/// Reads a whole file as one value.
pub fn read<T: serde::de::DeserializeOwned>(text: FileText) -> Result<T, Vec<Diagnostic>> {
    decode(&parse(text).map_err(|mistake| vec![mistake])?)
}

/// Spells text as a scalar that reads back the same, also inside `{ }` and `[ ]`.
pub fn quote(text: &str) -> String {
    let is_plain = text.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && text.chars().all(|part| part.is_alphanumeric() || matches!(part, '_' | '.' | '(' | ')' | ' '))
        && text.matches('(').count() == text.matches(')').count()
        && !text.ends_with(' ')
        && !text.eq_ignore_ascii_case("null");
    if is_plain {
        return text.to_owned();
    }
    let escape = |part: char| match part {
        '"' | '\\' => format!("\\{part}"),
        '\n' => "\\n".to_owned(),
        _ if part.is_control() || matches!(part, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}') => {
            format!("\\u{:04x}", u32::from(part))
        }
        _ => part.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
