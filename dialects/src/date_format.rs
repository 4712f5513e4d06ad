//! The formats of `to_char`, as far as databases other than PostgreSQL can follow them.

use crate::operand::refuse;
use crate::{Dialect, Unsupported};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Field {
    Year,
    YearOfCentury,
    Quarter,
    Month,
    /// `Jan`.
    MonthAbbreviation,
    DayOfYear,
    Day,
    Hour24,
    Hour12,
    /// `AM` or `PM`.
    Meridiem,
    Minute,
    Second,
    Millisecond,
    Microsecond,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Field(Field),
    Text(String),
}

/// A pattern comes before any other that it begins with. `None` is one that only PostgreSQL has.
const PATTERNS: &[(&str, Option<Field>)] = &[
    ("YYYY", Some(Field::Year)),
    ("YYY", None),
    ("YY", Some(Field::YearOfCentury)),
    ("Q", Some(Field::Quarter)),
    ("MM", Some(Field::Month)),
    ("DDD", Some(Field::DayOfYear)),
    ("DD", Some(Field::Day)),
    ("HH24", Some(Field::Hour24)),
    ("HH12", Some(Field::Hour12)),
    ("HH", Some(Field::Hour12)),
    ("MI", Some(Field::Minute)),
    ("SSSS", None),
    ("SS", Some(Field::Second)),
    ("MS", Some(Field::Millisecond)),
    ("US", Some(Field::Microsecond)),
];

/// Their case is that of the text that they give.
const NAMES: &[(&str, Option<Field>)] = &[
    ("Month", None),
    ("Mon", Some(Field::MonthAbbreviation)),
    ("AM", Some(Field::Meridiem)),
    ("PM", Some(Field::Meridiem)),
];

pub(crate) fn refusal<T>(dialect: &Dialect, format: &str) -> Result<T, Unsupported> {
    refuse(format!("{} has no date format like '{format}'", dialect.title))
}

pub(crate) fn parse(format: &str) -> Option<Vec<Part>> {
    let mut parts = Vec::new();
    let mut rest = format;
    while let Some(first) = rest.chars().next() {
        let begins = |pattern: &str| rest.starts_with(pattern) || rest.starts_with(&pattern.to_ascii_lowercase());
        let pattern = PATTERNS.iter().find(|(pattern, _)| begins(pattern));
        let (part, length) =
            if let Some((pattern, field)) = pattern.or(NAMES.iter().find(|(name, _)| rest.starts_with(name))) {
                (Part::Field((*field)?), pattern.len())
            } else if first == '"' {
                let (quoted, _) = rest[1..].split_once('"').filter(|(quoted, _)| !quoted.contains('\\'))?;
                (Part::Text(quoted.to_owned()), quoted.len() + 2)
            } else if first.is_ascii_alphabetic() || first == '\\' {
                return None;
            } else {
                (Part::Text(first.into()), first.len_utf8())
            };
        parts.push(part);
        rest = &rest[length..];
    }
    // PostgreSQL gives NULL for an empty format.
    (!parts.is_empty()).then_some(parts)
}

/// The format in a `strftime` notation, if that has a code for each of its fields.
pub(crate) fn with_percent_codes(parts: &[Part], code: impl Fn(Field) -> Option<&'static str>) -> Option<String> {
    let spell = |part: &Part| match part {
        Part::Field(field) => code(*field).map(str::to_owned),
        Part::Text(text) => Some(text.replace('%', "%%")),
    };
    parts.iter().map(spell).collect()
}
