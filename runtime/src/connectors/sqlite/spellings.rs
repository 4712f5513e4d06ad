//! Parses the text that other programs store in SQLite's non-text columns. The dialect's SQL accepts the same formats.

use chrono::NaiveDate;
use downdraft_dialects::Type;
use downdraft_dialects::values::calendar::{COMMON_YEARS, DAY, SECOND};

use crate::connectors::cell::Cell;

const YEAR_10000: i64 = COMMON_YEARS.end;

/// `scratch` holds the text of a cell that had to be spelled anew.
pub fn read<'a>(text: &'a [u8], ty: &Type, scratch: &'a mut Vec<u8>) -> Option<Cell<'a>> {
    Some(match ty {
        Type::Boolean => Cell::Boolean(boolean(text)?),
        Type::Date => Cell::Date(date(text)?),
        Type::Time => Cell::Time(time(text, scratch)?),
        Type::Timestamp(places) | Type::TimestampTz(places) => Cell::Timestamp(timestamp(text, *places)?),
        Type::Uuid => Cell::Text(uuid(text, scratch)?),
        _ if ty.is_float() && is_any(text, &["inf", "infinity", "-inf", "-infinity"]) => Cell::Text(text),
        _ if ty.is_number() => Cell::Text(number(text)?),
        _ => Cell::Text(text),
    })
}

fn is_any(text: &[u8], words: &[&str]) -> bool {
    words.iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()))
}

fn boolean(text: &[u8]) -> Option<bool> {
    let is_true = is_any(text, &["1", "1.0", "t", "true", "y", "yes", "on"]);
    (is_true || is_any(text, &["0", "0.0", "f", "false", "n", "no", "off"])).then_some(is_true)
}

fn number(text: &[u8]) -> Option<&[u8]> {
    Some(text.trim_ascii()).filter(|text| text.iter().all(|byte| b"0123456789+-.eE".contains(byte)))
}

fn uuid<'a>(text: &[u8], digits: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    let text = str::from_utf8(text).ok()?.trim_start_matches("urn:uuid:").trim_matches(['{', '}']);
    digits.clear();
    digits.extend(text.bytes().filter(|byte| *byte != b'-'));
    (digits.len() == 32).then_some(digits)
}

fn digits(text: &[u8]) -> Option<u32> {
    text.iter().try_fold(0, |number, digit| Some(number * 10 + char::from(*digit).to_digit(10)?))
}

/// The days since 1970, and the rest of the text.
fn day(text: &[u8]) -> Option<(i32, &[u8])> {
    let (&[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1], rest) = text.split_first_chunk()? else { return None };
    let date = NaiveDate::from_ymd_opt(digits(&[y0, y1, y2, y3])? as i32, digits(&[m0, m1])?, digits(&[d0, d1])?)?;
    Some((date.to_epoch_days(), rest))
}

/// A day, or its midnight in any zone.
fn date(text: &[u8]) -> Option<i32> {
    let (days, rest) = day(text)?;
    let midnight = rest.iter().take_while(|byte| b" T0:.".contains(byte)).count();
    offset(&rest[midnight..]).map(|_| days)
}

/// In seconds east of UTC.
fn offset(zone: &[u8]) -> Option<i64> {
    let zone: Vec<_> = zone.iter().copied().filter(|byte| *byte != b':').collect();
    let (sign, hours, minutes) = match zone[..] {
        [] | [b'Z'] | [b'U', b'T', b'C'] => return Some(0),
        [sign @ (b'+' | b'-'), h0 @ (b'0' | b'1'), h1] => (sign, digits(&[h0, h1])?, 0),
        // Go writes the name of the zone after its offset.
        [sign @ (b'+' | b'-'), h0 @ (b'0' | b'1'), h1, m0 @ b'0'..=b'5', m1]
        | [sign @ (b'+' | b'-'), h0 @ (b'0' | b'1'), h1, m0 @ b'0'..=b'5', m1, b' ', ..] => {
            (sign, digits(&[h0, h1])?, digits(&[m0, m1])?)
        }
        _ => return None,
    };
    Some(i64::from(hours * 3600 + minutes * 60) * if sign == b'-' { -1 } else { 1 })
}

fn time(text: &[u8], scratch: &mut Vec<u8>) -> Option<i64> {
    if text == b"24:00:00" {
        return Some(DAY);
    }
    text.first().filter(|first| first.is_ascii_digit())?;
    scratch.clear();
    scratch.extend_from_slice(b"2000-01-01 ");
    scratch.extend_from_slice(text);
    Some(timestamp(scratch, 6)? % DAY)
}

/// A day, perhaps with minutes, seconds, a fraction and a zone, in UTC and rounded to some places.
fn timestamp(text: &[u8], places: u8) -> Option<i64> {
    let step = 10i64.pow((6 - places).into());
    let (local, tail) = text.split_at(text.len().min(19));
    let (days, clock) = day(local)?;
    let seconds = match clock.strip_suffix(b"Z").unwrap_or(clock) {
        [] | [b' ' | b'T'] => 0,
        [b' ' | b'T', clock @ ..] => seconds_of_day(clock)?,
        _ => return None,
    };
    let whole = i64::from(days) * DAY + i64::from(seconds) * SECOND;
    if tail.is_empty() {
        return Some(whole).filter(|micros| *micros < YEAR_10000);
    }
    // .NET's last instant stands for "never" in many tables, and would round into the year 10000.
    if whole == YEAR_10000 - SECOND && matches!(tail, b".9999999" | b".9999999Z") {
        return Some(YEAR_10000 - step);
    }
    let (fraction, zone) = match tail {
        [b'.', rest @ ..] => rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count()),
        _ => (&[][..], tail),
    };
    if zone.iter().any(|byte| *byte == b'.' || byte.is_ascii_control()) {
        return None;
    }
    let kept = &fraction[..fraction.len().min(7)];
    let tenths = i64::from(digits(kept)?) * 10i64.pow(7 - kept.len() as u32);
    let micros = whole + (tenths + 5 * step) / (10 * step) * step - offset(zone.trim_ascii())? * SECOND;
    Some(micros).filter(|micros| *micros < YEAR_10000)
}

fn seconds_of_day(clock: &[u8]) -> Option<u32> {
    let (hours, minutes, seconds) = match *clock {
        _ if clock == b"24:00:00" => return Some(24 * 3600),
        [h0, h1, b':', m0, m1] => (digits(&[h0, h1])?, digits(&[m0, m1])?, 0),
        [h0, h1, b':', m0, m1, b':', s0, s1] => (digits(&[h0, h1])?, digits(&[m0, m1])?, digits(&[s0, s1])?),
        _ => return None,
    };
    (hours < 24 && minutes < 60 && seconds < 60).then_some(hours * 3600 + minutes * 60 + seconds)
}
