//! The calendar. An instant is a count of microseconds since 1970, and its extremes stand for the infinities.

use chrono::{DateTime, Datelike, Days, Months, NaiveDate, NaiveDateTime, NaiveTime, Timelike};

use super::decimal::{divide_rounding, ten_to};
use super::{Result, ValueError};

pub const SECOND: i64 = 1_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

/// 24 November 4714 BC, before which PostgreSQL has no dates.
pub const FIRST_DAY: i64 = -2_440_588;

/// The calendar repeats after 400 years, weekdays included.
pub const CYCLE_DAYS: i32 = 146_097;

/// The instants of the years 1 to 9999, which every database holds.
pub const COMMON_YEARS: std::ops::Range<i64> = -719_162 * DAY..2_932_897 * DAY;

pub(super) const MONTHS: &[&str] = &[
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DatePart {
    Year,
    IsoYear,
    Quarter,
    Month,
    /// The ISO week, which begins on Monday.
    Week,
    Day,
    /// Sunday is 0.
    DayOfWeek,
    /// Sunday is 7.
    IsoDayOfWeek,
    DayOfYear,
    Hour,
    Minute,
    Second,
    Epoch,
}

impl DatePart {
    /// `date_trunc` takes the first eight.
    pub const ALL: [Self; 13] = {
        use DatePart::*;
        [Year, Quarter, Month, Week, Day, Hour, Minute, Second, IsoYear, DayOfWeek, IsoDayOfWeek, DayOfYear, Epoch]
    };

    /// Whether the part is cyclic, like the month. Such a part of an infinite date is NULL.
    pub fn recurs(self) -> bool {
        !matches!(self, Self::Year | Self::IsoYear | Self::Epoch)
    }

    /// As `extract` takes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Year => "year",
            Self::IsoYear => "isoyear",
            Self::Quarter => "quarter",
            Self::Month => "month",
            Self::Week => "week",
            Self::Day => "day",
            Self::DayOfWeek => "dow",
            Self::IsoDayOfWeek => "isodow",
            Self::DayOfYear => "doy",
            Self::Hour => "hour",
            Self::Minute => "minute",
            Self::Second => "second",
            Self::Epoch => "epoch",
        }
    }
}

#[inline]
pub fn is_infinite(instant: i64) -> bool {
    instant == i64::MIN || instant == i64::MAX
}

#[inline]
pub fn civil(instant: i64) -> Result<NaiveDateTime> {
    let beyond = || ValueError("a date is infinite, or too far away to compute with".into());
    DateTime::from_timestamp_micros(instant).map(|instant| instant.naive_utc()).ok_or_else(beyond)
}

#[inline]
pub fn midnight(date: NaiveDate) -> i64 {
    i64::from(date.to_epoch_days()) * DAY
}

/// The day of an instant, counted from 1970. The extremes stand for the infinities here too.
#[inline]
pub fn days(instant: i64) -> i32 {
    match instant {
        i64::MIN => i32::MIN,
        i64::MAX => i32::MAX,
        _ => instant.div_euclid(DAY) as i32,
    }
}

pub fn since_midnight(time: NaiveTime) -> i64 {
    i64::from(time.num_seconds_from_midnight()) * SECOND + i64::from(time.nanosecond() / 1000)
}

/// A year as PostgreSQL numbers it. There is no year 0, so 1 BC is -1.
pub fn numbered(year: i32) -> i32 {
    if year > 0 { year } else { year - 1 }
}

pub fn make_date(year: i64, month: i64, day: i64) -> Result<i64> {
    let date = || {
        let year = i32::try_from(year).ok().filter(|year| *year != 0)?;
        NaiveDate::from_ymd_opt(year + i32::from(year < 0), month.try_into().ok()?, day.try_into().ok()?)
    };
    date().map(midnight).ok_or_else(|| ValueError(format!("date field value out of range: {year}-{month:02}-{day:02}")))
}

pub fn add_months(instant: i64, months: i64) -> Option<i64> {
    let (date, size) = (civil(instant).ok()?.date(), Months::new(months.unsigned_abs().try_into().ok()?));
    let date = if months < 0 { date.checked_sub_months(size) } else { date.checked_add_months(size) }?;
    Some(midnight(date) + instant.rem_euclid(DAY))
}

pub fn truncate(instant: i64, part: DatePart) -> Option<i64> {
    let down_to = |unit: i64| Some(instant - instant.rem_euclid(unit));
    let date = civil(instant).ok()?.date();
    let first_day = match part {
        DatePart::Year => date.with_ordinal(1),
        DatePart::Quarter => NaiveDate::from_ymd_opt(date.year(), date.month0() / 3 * 3 + 1, 1),
        DatePart::Month => date.with_day(1),
        DatePart::Week => date.checked_sub_days(Days::new(date.weekday().num_days_from_monday().into())),
        DatePart::Hour => return down_to(HOUR),
        DatePart::Minute => return down_to(MINUTE),
        DatePart::Second => return down_to(SECOND),
        _ => Some(date),
    };
    first_day.map(midnight)
}

#[inline]
pub fn extract(instant: NaiveDateTime, part: DatePart) -> i64 {
    i64::from(match part {
        DatePart::Year => return numbered(instant.year()).into(),
        DatePart::IsoYear => return numbered(instant.iso_week().year()).into(),
        DatePart::Epoch => return instant.and_utc().timestamp(),
        DatePart::Quarter => instant.month0() / 3 + 1,
        DatePart::Month => instant.month(),
        DatePart::Week => instant.iso_week().week(),
        DatePart::Day => instant.day(),
        DatePart::DayOfWeek => instant.weekday().num_days_from_sunday(),
        DatePart::IsoDayOfWeek => instant.weekday().number_from_monday(),
        DatePart::DayOfYear => instant.ordinal(),
        DatePart::Hour => instant.hour(),
        DatePart::Minute => instant.minute(),
        DatePart::Second => instant.second(),
    })
}

/// Rounds to `digits` places of a second. As in PostgreSQL, a tie goes up after the year 2000 and down before it.
#[inline]
pub fn round(instant: i64, digits: u8) -> Option<i64> {
    const ORIGIN: i128 = 10_957 * DAY as i128;
    if digits >= 6 || is_infinite(instant) {
        return Some(instant);
    }
    let unit = ten_to(6 - digits);
    (divide_rounding(i128::from(instant) - ORIGIN, unit) * unit + ORIGIN).try_into().ok()
}
