//! The current time, which is read once per run.

use std::str::FromStr;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, SubsecRound, TimeDelta, TimeZone, Utc};
use chrono_tz::Tz;
use downdraft_dialects::{Type, Value};

use crate::failure::{Failure, Result};

/// What `--as-of` gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AsOf {
    /// In the project's zone.
    Local(NaiveDateTime),
    /// It was written with an offset.
    Instant(DateTime<Utc>),
    /// The first and the last day, each of which gets a run of its own.
    Days(NaiveDate, NaiveDate),
}

impl FromStr for AsOf {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        if let Some((first, last)) = text.split_once("..") {
            return match [first, last].map(|day| Value::parse(day, &Type::Date)) {
                [Some(Value::Date(first)), Some(Value::Date(last))] if first <= last => Ok(Self::Days(first, last)),
                _ => Err("write a range as two dates with the earlier first, as in 2025-03-01..2025-03-07"),
            };
        }
        match (Value::parse(text, &Type::Timestamp(6)), Value::parse(text, &Type::TimestampTz(6))) {
            (Some(Value::Timestamp(local)), _) => Ok(Self::Local(local)),
            (_, Some(Value::Timestamp(utc))) => Ok(Self::Instant(utc.and_utc())),
            _ => Err("write YYYY-MM-DD or YYYY-MM-DD HH:MM:SS, perhaps with an offset such as +01:00"),
        }
    }
}

/// A fixed time for tests, whose results must not depend on the date.
pub const ANY_DAY: AsOf = AsOf::Local(NaiveDate::from_ymd_opt(2000, 1, 1).unwrap().and_time(NaiveTime::MIN));

pub fn now() -> DateTime<Utc> {
    Utc::now().trunc_subsecs(6)
}

pub fn read(as_of: Option<AsOf>, zone: Tz) -> Result<DateTime<Tz>> {
    let local = match as_of {
        None => return Ok(now().with_timezone(&zone)),
        Some(AsOf::Instant(instant)) => return Ok(instant.with_timezone(&zone)),
        Some(AsOf::Local(local)) => local,
        Some(AsOf::Days(..)) => return Err(Failure::usage("--as-of: only `run` takes a range of days")),
    };
    // A time that the clocks skip moves forward by the gap, so that every date has a start.
    let after_gap = || {
        let earlier = zone.from_local_datetime(&local.checked_sub_signed(TimeDelta::hours(3))?).earliest()?;
        earlier.checked_add_signed(TimeDelta::hours(3))
    };
    let moment = zone.from_local_datetime(&local).earliest().or_else(after_gap);
    moment.ok_or_else(|| Failure::usage(format!("--as-of: there is no {local} in the time zone {zone}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reading(text: &str, zone: Tz) -> String {
        read(Some(text.parse().unwrap()), zone).unwrap().to_rfc3339()
    }

    #[test]
    fn as_of_is_local_unless_it_has_an_offset() {
        assert_eq!(reading("2025-07-01", Tz::Europe__Berlin), "2025-07-01T00:00:00+02:00");
        assert_eq!(reading("2025-06-30T23:30:00Z", Tz::Europe__Berlin), "2025-07-01T01:30:00+02:00");
    }

    #[test]
    fn a_day_without_a_midnight_still_begins() {
        assert_eq!(reading("2018-11-04", Tz::America__Sao_Paulo), "2018-11-04T01:00:00-02:00");
    }
}
