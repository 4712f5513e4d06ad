//! The formats of `to_char`, as far as databases other than PostgreSQL can follow them.

use crate::call::Call;
use crate::operand::{Spelled, refuse};
use crate::{Dialect, Type, Unsupported};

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

/// The code for a field in a database's own notation, if it has one.
type Codes = fn(Field) -> Option<&'static str>;

/// Text in a database's own notation, if it can be written there.
type Escape = fn(&str) -> Option<String>;

pub(crate) fn with_codes(parts: &[Part], code: Codes, escape: Escape) -> Option<String> {
    let spell = |part: &Part| match part {
        Part::Field(field) => code(*field).map(str::to_owned),
        Part::Text(text) => escape(text),
    };
    parts.iter().map(spell).collect()
}

/// `to_char` by a template whose second operand is the format in the database's own notation.
pub(crate) fn spell(c: &Call<'_>, template: &str, code: Codes, escape: Escape) -> Spelled {
    let format = c.args[1].text().unwrap_or_default();
    match parse(format).and_then(|parts| with_codes(&parts, code, escape)) {
        Some(codes) if *c.ty() != Type::Time => {
            Ok(c.fill(template, &[c.args[0].sql.clone(), c.dialect.rules.text(&codes)]))
        }
        _ => refusal(c.dialect, format),
    }
}

pub(crate) fn percents_doubled(text: &str) -> Option<String> {
    Some(text.replace('%', "%%"))
}

pub(crate) fn punctuation_only(text: &str) -> Option<String> {
    text.chars().all(|c| "-/,.;: ".contains(c)).then(|| text.to_owned())
}

pub(crate) fn double_quoted(text: &str) -> Option<String> {
    punctuation_only(text).or_else(|| Some(format!("\"{text}\"")))
}

/// The numeric codes that the databases with a `to_char` share.
pub(crate) fn shared_code(field: Field) -> Option<&'static str> {
    Some(match field {
        Field::Year => "YYYY",
        Field::YearOfCentury => "YY",
        Field::Month => "MM",
        Field::Day => "DD",
        Field::Hour24 => "HH24",
        Field::Hour12 => "HH12",
        Field::Minute => "MI",
        Field::Second => "SS",
        Field::Millisecond => "FF3",
        Field::Microsecond => "FF6",
        _ => return None,
    })
}

/// The codes of MySQL, which differ from those of `strftime` only for the clock.
pub(crate) fn percent_code(field: Field) -> Option<&'static str> {
    Some(match field {
        Field::Year => "%Y",
        Field::YearOfCentury => "%y",
        Field::Month => "%m",
        Field::MonthAbbreviation => "%b",
        Field::DayOfYear => "%j",
        Field::Day => "%d",
        Field::Hour24 => "%H",
        Field::Hour12 => "%h",
        Field::Meridiem => "%p",
        Field::Minute => "%i",
        Field::Second => "%s",
        Field::Microsecond => "%f",
        Field::Quarter | Field::Millisecond => return None,
    })
}
