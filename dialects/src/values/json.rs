//! JSON documents, as PostgreSQL's `jsonb` holds them: of a repeated key the last counts, keys are sorted, and numbers
//! keep all their digits.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt::{self, Write};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Numeric, Result, ValueError, invalid};

/// Reading and writing a document recurse over its levels.
const MOST_LEVELS: usize = 200;

#[derive(Clone, Debug)]
pub enum Json {
    Null,
    Boolean(bool),
    /// As `numeric` prints it.
    Number(String),
    Text(String),
    Array(Vec<Json>),
    Object(BTreeMap<Key, Json>),
}

/// Shorter keys come first.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(transparent)]
pub struct Key(pub String);

impl Ord for Key {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.0.len(), &self.0).cmp(&(other.0.len(), &other.0))
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

fn decode<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T> {
    serde_json::from_str(text).map_err(|cause| ValueError(format!("invalid input for type json: {cause}")))
}

fn without_nul(text: &str) -> Result<()> {
    if text.contains('\0') { invalid("unsupported Unicode escape sequence: \\u0000 cannot be text") } else { Ok(()) }
}

impl Json {
    pub fn parse(text: &str) -> Result<Self> {
        Self::read(decode(text)?, 0)
    }

    fn read(raw: &RawValue, level: usize) -> Result<Self> {
        let text = raw.get();
        Ok(match text.as_bytes()[0] {
            b'[' | b'{' if level == MOST_LEVELS => {
                return invalid(format!("a JSON document may nest at most {MOST_LEVELS} levels deep"));
            }
            b'[' => {
                let items = decode::<Vec<&RawValue>>(text)?.into_iter();
                Self::Array(items.map(|item| Self::read(item, level + 1)).collect::<Result<_>>()?)
            }
            b'{' => {
                let mut fields = BTreeMap::new();
                for (key, value) in decode::<BTreeMap<Key, &RawValue>>(text)? {
                    without_nul(&key.0)?;
                    fields.insert(key, Self::read(value, level + 1)?);
                }
                Self::Object(fields)
            }
            b'"' => {
                let text: String = decode(text)?;
                without_nul(&text)?;
                Self::Text(text)
            }
            b'n' => Self::Null,
            first @ (b't' | b'f') => Self::Boolean(first == b't'),
            _ => Self::number(text)?,
        })
    }

    /// JSON has no NaN and no infinities, so those become strings.
    pub fn number(text: &str) -> Result<Self> {
        match Numeric::parse(text) {
            Some(number @ Numeric::Finite { .. }) => Ok(Self::Number(number.to_string())),
            Some(other) => Ok(Self::Text(other.to_string())),
            None => invalid("a number in a JSON document overflows numeric format"),
        }
    }

    /// What `jsonb_typeof` calls it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Boolean(_) => "boolean",
            Self::Number(_) => "number",
            Self::Text(_) => "string",
            Self::Array(_) => "array",
            Self::Object(_) => "object",
        }
    }

    /// A string without its quotes, and anything else as it is written. `None` for JSON's null.
    pub fn into_text(self) -> Option<String> {
        match self {
            Self::Null => None,
            Self::Text(text) => Some(text),
            other => Some(other.to_string()),
        }
    }

    pub fn field(self, key: &str) -> Option<Self> {
        if let Self::Object(mut fields) = self { fields.remove(&Key(key.into())) } else { None }
    }

    /// A negative index counts from the end. As in `jsonb`, a scalar is an array of itself.
    pub fn item(self, index: i64) -> Option<Self> {
        if matches!(self, Self::Object(_)) {
            return None;
        }
        let items = self.into_items();
        let index = usize::try_from(if index < 0 { index + items.len() as i64 } else { index }).ok()?;
        items.into_iter().nth(index)
    }

    /// One step of a path: a key, or the index of an array.
    pub fn step(self, step: &str) -> Option<Self> {
        match self {
            Self::Array(_) => self.item(step.trim_ascii_start().parse::<i32>().ok()?.into()),
            _ => self.field(step),
        }
    }

    /// Whether the text is one of its keys, one of its items, or itself.
    pub fn has(&self, sought: &str) -> bool {
        let is_sought = |item: &Self| matches!(item, Self::Text(text) if text == sought);
        match self {
            Self::Object(fields) => fields.contains_key(&Key(sought.into())),
            Self::Array(items) => items.iter().any(is_sought),
            scalar => is_sought(scalar),
        }
    }

    /// `@>`. Only at the top does an array contain a bare scalar.
    pub fn contains(&self, part: &Self) -> bool {
        match (self, part) {
            (Self::Array(items), Self::Null | Self::Boolean(_) | Self::Number(_) | Self::Text(_)) => {
                items.iter().any(|item| item.covers(part))
            }
            _ => self.covers(part),
        }
    }

    fn covers(&self, part: &Self) -> bool {
        match (self, part) {
            (Self::Null, Self::Null) => true,
            (Self::Boolean(own), Self::Boolean(other)) => own == other,
            (Self::Number(own), Self::Number(other)) => Numeric::key(own) == Numeric::key(other),
            (Self::Text(own), Self::Text(other)) => own == other,
            (Self::Array(own), Self::Array(parts)) => parts.iter().all(|part| own.iter().any(|item| item.covers(part))),
            (Self::Object(own), Self::Object(parts)) => {
                parts.iter().all(|(key, part)| own.get(key).is_some_and(|value| value.covers(part)))
            }
            _ => false,
        }
    }

    /// `||`. Two objects merge, and all else makes an array.
    pub fn concat(self, other: Self) -> Self {
        match (self, other) {
            (Self::Object(own), Self::Object(other)) => Self::Object(own.into_iter().chain(other).collect()),
            (own, other) => Self::Array(own.into_items().into_iter().chain(other.into_items()).collect()),
        }
    }

    /// Drops the fields that are null, at any level.
    pub fn strip_nulls(&mut self) {
        match self {
            Self::Array(items) => items.iter_mut().for_each(Self::strip_nulls),
            Self::Object(fields) => {
                fields.retain(|_, value| !matches!(value, Self::Null));
                fields.values_mut().for_each(Self::strip_nulls);
            }
            _ => {}
        }
    }

    fn into_items(self) -> Vec<Self> {
        if let Self::Array(items) = self { items } else { vec![self] }
    }
}

fn quoted(text: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    f.write_str(&serde_json::to_string(text).map_err(|_| fmt::Error)?)
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gap = |position: usize| if position == 0 { "" } else { ", " };
        match self {
            Self::Null => f.write_str("null"),
            Self::Boolean(value) => write!(f, "{value}"),
            Self::Number(digits) => f.write_str(digits),
            Self::Text(text) => quoted(text, f),
            Self::Array(items) => {
                f.write_char('[')?;
                items.iter().enumerate().try_for_each(|(position, item)| write!(f, "{}{item}", gap(position)))?;
                f.write_char(']')
            }
            Self::Object(fields) => {
                f.write_char('{')?;
                for (position, (key, value)) in fields.iter().enumerate() {
                    f.write_str(gap(position))?;
                    quoted(&key.0, f)?;
                    write!(f, ": {value}")?;
                }
                f.write_char('}')
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nesting_is_bounded() {
        let nested = |levels: usize| format!("{}{}", "[".repeat(levels), "]".repeat(levels));
        assert_eq!(Json::parse(&nested(MOST_LEVELS)).unwrap().to_string(), nested(MOST_LEVELS));
        assert!(Json::parse(&nested(50 * MOST_LEVELS)).unwrap_err().0.contains("at most 200 levels"));
    }
}
