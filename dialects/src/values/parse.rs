//! Text to values, as PostgreSQL reads it. `None` means that the text is refused.

use std::str::FromStr;

use chrono::{Datelike, Offset, TimeDelta, TimeZone};
use chrono_tz::Tz;
use serde::de::IgnoredAny;
use uuid::Uuid;

use super::calendar;
use super::moment::{Moment, Notation, time_of_day};
use crate::Type;

/// Without the spaces around it, which mean nothing in any type but text.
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

/// A date, a time or a timestamp, in microseconds. Only a `timestamptz` applies an offset from UTC: for the other
/// types, SQL's notation ignores one and ISO notation refuses it.
pub fn instant(text: &str, ty: &Type, notation: Notation) -> Option<i64> {
    if *ty == Type::Time {
        return time_of_day(text, notation);
    }
    let Ok(moment) = Moment::parse(text, notation) else {
        let words = [("infinity", i64::MAX), ("-infinity", i64::MIN), ("epoch", 0)];
        let word = words.into_iter().find(|(word, _)| notation == Notation::Sql && word.eq_ignore_ascii_case(text));
        return word.map(|(_, instant)| instant);
    };
    match ty {
        Type::TimestampTz(digits) => {
            let in_zone = moment.zone.map_or(Some(0), |zone| offset_in(zone, moment.utc()))?;
            calendar::round(moment.utc() - in_zone, *digits)
        }
        _ if notation == Notation::Iso && moment.offset.is_some() => None,
        Type::Timestamp(digits) => calendar::round(Moment { offset: None, ..moment }.utc(), *digits),
        _ => Some(calendar::midnight(moment.date)),
    }
}

/// The zone's UTC offset at a local time. An ambiguous time takes the later offset, and a skipped one the earlier.
fn offset_in(zone: Tz, local: i64) -> Option<i64> {
    // chrono-tz has no daylight-saving rules from 2100 on.
    let local = calendar::civil(local).ok().filter(|local| local.year() < 2100)?;
    let known = |local| zone.offset_from_local_datetime(&local).latest();
    let offset = known(local).or_else(|| known(local.checked_sub_signed(TimeDelta::days(1))?))?;
    Some(i64::from(offset.fix().local_minus_utc()) * calendar::SECOND)
}

/// Hexadecimal after `\x`, or else the text's own bytes.
pub fn binary(text: &str) -> Option<Vec<u8>> {
    text.strip_prefix("\\x").map_or_else(|| Some(text.into()), |digits| hex::decode(digits).ok())
}

pub fn uuid(text: &str) -> Option<Uuid> {
    Uuid::try_parse(&text.trim_matches(['{', '}']).replace('-', "")).ok()
}

pub fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}
