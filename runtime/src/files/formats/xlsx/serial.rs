//! A workbook holds dates and times as numbers of days.

use calamine::ExcelDateTime;
use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};

const MICROSECONDS_PER_DAY: i64 = 86_400_000_000;

/// Excel counts a February 29 in 1900, so spreadsheets agree on dates only from this day on.
const MARCH_1900: f64 = 61.0;

/// How a workbook's numbers are read as dates.
#[derive(Clone, Copy)]
pub struct Calendar {
    pub starts_in_1904: bool,
    /// Times are rounded to this many microseconds.
    pub resolution: i64,
}

impl Calendar {
    /// In ISO notation. A number below 1 is a time of day.
    pub fn spell(self, cell: &ExcelDateTime) -> String {
        let days = cell.as_f64();
        if cell.is_duration() || (0.0..1.0).contains(&days) {
            return self.spell_hours(days);
        }
        match self.moment(days) {
            Some(moment) if moment.time() == NaiveTime::MIN => moment.date().to_string(),
            Some(moment) => moment.to_string(),
            None => days.to_string(),
        }
    }

    fn spell_hours(self, days: f64) -> String {
        let micros = self.microseconds(days.abs());
        let (seconds, sign) = (micros / 1_000_000, if days < 0.0 { "-" } else { "" });
        let fraction = match micros % 1_000_000 {
            0 => String::new(),
            rest if rest % 1000 == 0 => format!(".{:03}", rest / 1000),
            rest => format!(".{rest:06}"),
        };
        format!("{sign}{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
    }

    fn moment(self, days: f64) -> Option<NaiveDateTime> {
        let epoch = if self.starts_in_1904 { NaiveDate::from_ymd_opt(1904, 1, 1)?.into() } else { epoch() };
        let skipped = i64::from(!self.starts_in_1904 && (0.0..MARCH_1900 - 1.0).contains(&days));
        let day = epoch.checked_add_signed(TimeDelta::try_days((days.floor() as i64).checked_add(skipped)?)?)?;
        day.checked_add_signed(TimeDelta::microseconds(self.microseconds(days - days.floor())))
    }

    fn microseconds(self, days: f64) -> i64 {
        ((days * (MICROSECONDS_PER_DAY / self.resolution) as f64).round() as i64).saturating_mul(self.resolution)
    }
}

fn epoch() -> NaiveDateTime {
    NaiveDate::from_ymd_opt(1899, 12, 30).expect("it is a date").into()
}

pub fn of_time(time: NaiveTime) -> f64 {
    (time - NaiveTime::MIN).num_microseconds().unwrap_or_default() as f64 / MICROSECONDS_PER_DAY as f64
}

/// `None` if no number gives this moment back.
pub fn of_moment(moment: NaiveDateTime) -> Option<f64> {
    let days = (moment.date() - epoch().date()).num_days() as f64 + of_time(moment.time());
    let read_back = Calendar { starts_in_1904: false, resolution: 1 }.moment(days);
    (days >= MARCH_1900 && moment.year() <= 9999 && read_back == Some(moment)).then_some(days)
}
