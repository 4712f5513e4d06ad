//! Named time zones, for `AT TIME ZONE`.

use std::ops::Range;

use chrono::{Datelike, Offset, TimeZone};
use chrono_tz::{TZ_VARIANTS, Tz};

use super::calendar::{COMMON_YEARS, DAY, SECOND, civil};
use super::{Result, invalid};

/// `chrono_tz` has transitions up to this year. Its rules go on after that.
pub const LAST_YEAR: i32 = 2099;

/// The first and last days of the calendar stand for "always" and "never", and are the same in every zone.
const MOVED: Range<i64> = COMMON_YEARS.start + 2 * DAY..COMMON_YEARS.end - 2 * DAY;

/// PostgreSQL reads these as fixed offsets, and the zones of the same names have other rules.
const ABBREVIATIONS: [&str; 7] = ["CET", "EET", "EST", "HST", "MET", "MST", "WET"];

/// The zone of an IANA name, in any case.
pub fn named(name: &str) -> Result<Tz> {
    if ABBREVIATIONS.iter().any(|short| short.eq_ignore_ascii_case(name)) {
        return invalid(format!("time zone \"{name}\" is ambiguous; name a place, such as Europe/Paris"));
    }
    let in_any_case = || TZ_VARIANTS.iter().copied().find(|zone| zone.name().eq_ignore_ascii_case(name));
    name.parse().ok().or_else(in_any_case).map_or_else(|| invalid(format!("time zone \"{name}\" not recognized")), Ok)
}

pub fn local_time(zone: Tz, instant: i64) -> i64 {
    if MOVED.contains(&instant) { instant + offset(zone, instant) } else { instant }
}

/// As in PostgreSQL, a time that comes twice is the later one, and a skipped time has the offset from before the jump.
pub fn instant(zone: Tz, local: i64) -> i64 {
    if !MOVED.contains(&local) {
        return local;
    }
    let after = offset(zone, local + DAY);
    local - if offset(zone, local - after) == after { after } else { offset(zone, local - DAY) }
}

/// In microseconds ahead of UTC.
fn offset(zone: Tz, instant: i64) -> i64 {
    let mut at = civil(instant).unwrap_or_default();
    if at.year() > LAST_YEAR {
        // Rules go by weekdays, and within twelve years a date falls on each. No zone changes on 29 February.
        let day = if (at.month(), at.day()) == (2, 29) { at - chrono::Days::new(1) } else { at };
        let mut earlier = (LAST_YEAR - 11..=LAST_YEAR).rev().filter_map(|year| day.with_year(year));
        at = earlier.find(|other| other.weekday() == day.weekday()).unwrap_or(at);
    }
    i64::from(zone.offset_from_utc_datetime(&at).fix().local_minus_utc()) * SECOND
}
