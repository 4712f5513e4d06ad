//! Text as PostgreSQL reads it into a value. `None` is text that it refuses.

use std::str::FromStr;
use std::sync::LazyLock;

use chrono::{Datelike, NaiveDate, Offset, TimeDelta, TimeZone};
use chrono_tz::{TZ_VARIANTS, Tz};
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
        let clock = r"([0-9]{1,2}):([0-9]{1,2})(?::([0-9]{1,2})(\.[0-9]*)?)?\s*(?:(am|pm)\b)?";
        let zone = r"z|utc|gmt|([+-])([0-9]{1,2})(?::?([0-9]{2}))?|([a-z]+/[a-z_/-]+)";
        Regex::new(&format!(r"(?i)(?:^|\s+|t){clock}\s*(?:{zone})?$")).expect("the pattern is valid")
    });
    let era = text.get(text.len().saturating_sub(3)..).filter(|era| era.eq_ignore_ascii_case(" bc"));
    let text = &text[..text.len() - era.map_or(0, str::len)];
    let date = |text| date(text, era.is_some());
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
    let zone = if part(9).is_empty() { None } else { Some(named_zone(part(9))?) };
    match ty {
        Type::Time => (day.is_empty() || date(day).is_some()).then_some(time),
        Type::Timestamp(digits) => dates::round(date(day)? + time, *digits),
        Type::TimestampTz(digits) => {
            let local = date(day)? + time;
            dates::round(local - zone.map_or(Some(offset), |zone| offset_in(zone, local))?, *digits)
        }
        _ => date(day),
    }
}

fn named_zone(name: &str) -> Option<Tz> {
    name.parse().ok().or_else(|| TZ_VARIANTS.iter().copied().find(|zone| zone.name().eq_ignore_ascii_case(name)))
}

/// A time that repeats is the later one. One that is skipped has the offset from before the change.
fn offset_in(zone: Tz, local: i64) -> Option<i64> {
    // The crate knows no changes of the clocks in later years.
    let local = dates::civil(local).ok().filter(|local| local.year() < 2100)?;
    let known = |local| zone.offset_from_local_datetime(&local).latest();
    let offset = known(local).or_else(|| known(local.checked_sub_signed(TimeDelta::days(1))?))?;
    Some(i64::from(offset.fix().local_minus_utc()) * SECOND)
}

/// The year comes first if it has three digits or more. Else it is last, and a month's number stands before the day.
fn date(text: &str, is_bc: bool) -> Option<i64> {
    let is_number = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    let mut parts = text.split(['-', '/', '.', ' ', ',']).filter(|part| !part.is_empty());
    let (year, month, day) = match [parts.next(), parts.next(), parts.next(), parts.next()] {
        _ if !text.starts_with(|first: char| first.is_ascii_alphanumeric()) => return None,
        [Some(all), None, ..] if matches!(all.len(), 6 | 8) && is_number(all) => {
            let (year, rest) = all.split_at(all.len() - 4);
            (year, &rest[..2], &rest[2..])
        }
        [Some(year), Some(month), Some(day), None] if year.len() >= 3 && is_number(year) => (year, month, day),
        [Some(day), Some(month), Some(year), None] if !is_number(month) => (year, month, day),
        [Some(month), Some(day), Some(year), None] => (year, month, day),
        _ => return None,
    };
    let year = match year.parse::<i32>().ok()? {
        number @ 1.. if is_bc => 1 - number,
        number if year.len() <= 2 && !is_bc => number + if number < 70 { 2000 } else { 1900 },
        number => (number > 0).then_some(number)?,
    };
    let month = month.parse().ok().or_else(|| Some(month.parse::<chrono::Month>().ok()?.number_from_month()))?;
    NaiveDate::from_ymd_opt(year, month, day.parse().ok()?).map(dates::midnight)
}
