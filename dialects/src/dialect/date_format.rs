//! Translates `to_char` formats for databases other than PostgreSQL.

use crate::dialect::call::Call;
use crate::dialect::operand::{Spelled, refuse};
use crate::values::date_pattern::{self, Form, Item, Pattern};
use crate::{DatePart, Dialect, Type, Unsupported};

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

pub(crate) fn refusal<T>(dialect: &Dialect, format: &str) -> Result<T, Unsupported> {
    refuse(format!("{} has no date format like '{format}'", dialect.title))
}

/// `None` if the format has a pattern or a modifier that only PostgreSQL has.
pub(crate) fn parse(format: &str) -> Option<Vec<Part>> {
    let mut parts = Vec::new();
    for item in date_pattern::items(format) {
        match (item, parts.last_mut()) {
            (Item::Pattern(pattern), _) => parts.push(Part::Field(field(&pattern)?)),
            (Item::Character('"' | '\\'), _) => return None,
            (Item::Character(character), Some(Part::Text(text))) => text.push(character),
            (Item::Character(character), _) => parts.push(Part::Text(character.into())),
        }
    }
    // PostgreSQL gives NULL for an empty format.
    (!parts.is_empty()).then_some(parts)
}

fn field(pattern: &Pattern) -> Option<Field> {
    use date_pattern::Field::{Fraction, Half, Hour12, Part};
    Some(match (pattern.field, pattern.form) {
        _ if pattern.unpadded || pattern.ordinal.is_some() => return None,
        (Part(DatePart::Year), Form::Digits(4)) => Field::Year,
        (Part(DatePart::Year), Form::Digits(2)) => Field::YearOfCentury,
        (Part(DatePart::Quarter), _) => Field::Quarter,
        (Part(DatePart::Month), Form::Digits(_)) => Field::Month,
        (Part(DatePart::Month), _) if pattern.written == "Mon" => Field::MonthAbbreviation,
        (Part(DatePart::DayOfYear), _) => Field::DayOfYear,
        (Part(DatePart::Day), _) => Field::Day,
        (Part(DatePart::Hour), _) => Field::Hour24,
        (Hour12, _) => Field::Hour12,
        (Half, _) if matches!(pattern.written, "AM" | "PM") => Field::Meridiem,
        (Part(DatePart::Minute), _) => Field::Minute,
        (Part(DatePart::Second), _) => Field::Second,
        (Fraction, Form::Digits(3)) => Field::Millisecond,
        (Fraction, Form::Digits(6)) => Field::Microsecond,
        _ => return None,
    })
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
