//! Text as PostgreSQL reads it into a value. `None` is text that it refuses.

use std::str::FromStr;
use std::sync::LazyLock;

use chrono::NaiveDate;
use downdraft_dialects::Type;
use regex::Regex;

use super::dates::{self, DAY, HOUR, MINUTE, SECOND};

pub fn bare(text: &str) -> &str {
    text.trim_matches([' ', '\t', '\n', '\r', '\x0b', '\x0c'])
}

pub fn boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "t" | "tr" | "tru" | "true" | "y" | "ye" | "yes" | "on" | "1" => Some(true),
        "f" | "fa" | "fal" | "fals" | "false" | "n" | "no" | "of" | "off" | "0" => Some(false),
        _ => None,
    }
}

/// A number that is too large or too small for the type is refused, not made infinite or zero.
pub fn float<T: FromStr + Into<f64> + Copy>(text: &str) -> Option<T> {
    let value: T = text.parse().ok()?;
    let has_size =
        || text.bytes().take_while(|byte| !matches!(byte, b'e' | b'E')).any(|byte| matches!(byte, b'1'..=b'9'));
    let is_lost = (value.into().is_infinite() || value.into() == 0.0) && has_size();
    (!is_lost).then_some(value)
}

/// A date, a time or a timestamp, in microseconds. Only a `timestamptz` heeds the zone.
pub fn instant(text: &str, ty: &Type) -> Option<i64> {
    static TIME: LazyLock<Regex> = LazyLock::new(|| {
        let clock = r"([0-9]{1,2}):([0-9]{1,2})(?::([0-9]{1,2})(\.[0-9]*)?)?\s*(am|pm)?";
        let zone = r"z|utc|gmt|([+-])([0-9]{1,2})(?::?([0-9]{2}))?";
        Regex::new(&format!(r"(?i)(?:^|\s+|t){clock}\s*(?:{zone})?$")).expect("the pattern is valid")
    });
    let Some(parts) = text.contains(':').then(|| TIME.captures(text)).flatten() else {
        return match text.to_ascii_lowercase().as_str() {
            _ if *ty == Type::Time => None,
            "infinity" => Some(i64::MAX),
            "-infinity" => Some(i64::MIN),
            "epoch" => Some(0),
            _ => date(text),
        };
    };
    let part = |group| parts.get(group).map_or("", |part| part.as_str());
    let number = |group| part(group).parse::<i64>().unwrap_or(0);
    let hour = match part(5) {
        "" => number(1),
        half => (number(1) <= 12).then(|| number(1) % 12 + if half.eq_ignore_ascii_case("pm") { 12 } else { 0 })?,
    };
    let fraction = (part(4).parse::<f64>().unwrap_or(0.0) * SECOND as f64).round_ties_even() as i64;
    let time = hour * HOUR + number(2) * MINUTE + number(3) * SECOND + fraction;
    if number(2) > 59 || number(3) > 60 || time > DAY || number(7) > 15 || number(8) > 59 {
        return None;
    }
    let offset = (number(7) * HOUR + number(8) * MINUTE) * if part(6) == "-" { -1 } else { 1 };
    let day = &text[..parts.get(0)?.start()];
    match ty {
        Type::Time => (day.is_empty() || date(day).is_some()).then_some(time),
        Type::Timestamp(digits) => dates::round(date(day)? + time, *digits),
        Type::TimestampTz(digits) => dates::round(date(day)? + time - offset, *digits),
        _ => date(day),
    }
}

/// With the year in full: first, or last after a month's name, or last after the month and then the day.
fn date(text: &str) -> Option<i64> {
    let is_number = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    let mut parts = text.split(['-', '/', '.', ' ', ',']).filter(|part| !part.is_empty());
    let (year, month, day) = match [parts.next(), parts.next(), parts.next(), parts.next()] {
        _ if !text.starts_with(|first: char| first.is_ascii_alphanumeric()) => return None,
        [Some(all), None, ..] if all.len() == 8 && is_number(all) => (&all[..4], &all[4..6], &all[6..]),
        [Some(year), Some(month), Some(day), None] if year.len() >= 4 && is_number(year) => (year, month, day),
        [Some(day), Some(month), Some(year), None] if year.len() >= 4 && !is_number(month) => (year, month, day),
        [Some(month), Some(day), Some(year), None] if year.len() >= 4 => (year, month, day),
        _ => return None,
    };
    let month = month.parse().ok().or_else(|| Some(month.parse::<chrono::Month>().ok()?.number_from_month()))?;
    NaiveDate::from_ymd_opt(year.parse().ok().filter(|year| *year > 0)?, month, day.parse().ok()?).map(dates::midnight)
}
