//! Values to text, in the spellings that PostgreSQL reads and prints.

use std::fmt::{Display, LowerExp, Result, Write};

use chrono::{Datelike, NaiveDate};

use super::calendar::{CYCLE_DAYS, DAY, HOUR, MINUTE, SECOND};

/// How the end of a time is printed. A whole second has no fraction in any style.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// `12:30:00.500000`, for people, files and databases.
    Iso,
    /// `12:30:00.5`, as CAST gives it.
    Sql,
    /// `12:30:00.5+00`, as CAST gives a `timestamptz`.
    SqlWithZone,
}

/// Appends to a string, which cannot fail.
pub(crate) fn put(out: &mut String, value: impl Display) {
    let _ = write!(out, "{value}");
}

/// The fewest digits that read back as the number, with an exponent if it is small or has more than `plain` digits.
pub fn float(value: impl LowerExp + Display, plain: u32) -> String {
    let scientific = format!("{value:e}");
    let parts = scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i64>().ok()?)));
    match parts {
        None => scientific.replace("inf", "Infinity"),
        Some((_, exponent)) if (-4..plain.into()).contains(&exponent) => value.to_string(),
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
    }
}

pub fn binary(out: &mut impl Write, bytes: &[u8]) -> Result {
    write!(out, "\\x{}", hex::encode(bytes))
}

/// `days` count from 1970.
pub fn date(out: &mut impl Write, days: i32) -> Result {
    match days {
        i32::MIN => out.write_str("-infinity"),
        i32::MAX => out.write_str("infinity"),
        _ => day(out, days).and_then(|era| out.write_str(era)),
    }
}

pub fn timestamp(out: &mut impl Write, instant: i64, style: Style) -> Result {
    match instant {
        i64::MIN => date(out, i32::MIN),
        i64::MAX => date(out, i32::MAX),
        _ => {
            let era = day(out, instant.div_euclid(DAY) as i32)?;
            out.write_str(" ")?;
            time(out, instant.rem_euclid(DAY), style)?;
            out.write_str(era)
        }
    }
}

pub fn time(out: &mut impl Write, micros: i64, style: Style) -> Result {
    padded(out, "", micros / HOUR, 2)?;
    padded(out, ":", micros % HOUR / MINUTE, 2)?;
    padded(out, ":", micros % MINUTE / SECOND, 2)?;
    let (mut fraction, mut places) = (micros % SECOND, 6);
    if fraction != 0 {
        while style != Style::Iso && fraction % 10 == 0 {
            (fraction, places) = (fraction / 10, places - 1);
        }
        padded(out, ".", fraction, places)?;
    }
    if style == Style::SqlWithZone { out.write_str("+00") } else { Ok(()) }
}

/// Prints the year, month and day. Returns the era, which belongs at the very end of the value.
fn day(out: &mut impl Write, days: i32) -> std::result::Result<&'static str, std::fmt::Error> {
    // PostgreSQL's calendar reaches further than chrono's.
    let date = NaiveDate::from_epoch_days(days.rem_euclid(CYCLE_DAYS)).expect("it is within 400 years of 1970");
    let year = i64::from(date.year() + days.div_euclid(CYCLE_DAYS) * 400);
    padded(out, "", if year > 0 { year } else { 1 - year }, 4)?;
    padded(out, "-", date.month().into(), 2)?;
    padded(out, "-", date.day().into(), 2)?;
    Ok(if year > 0 { "" } else { " BC" })
}

#[inline]
fn padded(out: &mut impl Write, before: &str, number: i64, width: usize) -> Result {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number);
    out.write_str(before)?;
    (digits.len()..width).try_for_each(|_| out.write_str("0"))?;
    out.write_str(digits)
}
