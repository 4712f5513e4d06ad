use chrono::{NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike};
use downdraft_compiler::catalog::DateOrder;

use super::Misfit;
use super::date_format::DateFormat;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// A date, perhaps with a time of day and an offset from UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    pub date: NaiveDate,
    pub time: Option<NaiveTime>,
    pub offset: Option<TimeDelta>,
    /// The order that it was read in, unless it reads the same in both.
    pub order: Option<DateOrder>,
}

impl Moment {
    /// A format admits only itself and dates that begin with the year.
    pub fn read(text: &str, order: Option<DateOrder>, format: Option<&DateFormat>) -> Result<Self, Misfit> {
        if let Some(moment) = format.and_then(|format| format.read(text)) {
            return Ok(moment);
        }
        let mut scanner = Scanner(text);
        let fields = scanner.date_fields().ok_or(Misfit::Unreadable)?;
        let (time, offset) = time_after_date(scanner.0).ok_or(Misfit::Unreadable)?;
        let on = |year: u32, month, day| NaiveDate::from_ymd_opt(year as i32, month, day).filter(|_| year > 0);
        let (date, order) = match fields {
            [Field::Year(year), Field::Small(month) | Field::Month(month), Field::Small(day)] => {
                (on(year, month, day), None)
            }
            _ if format.is_some() => (None, None),
            [Field::Small(day), Field::Month(month), Field::Year(year)]
            | [Field::Month(month), Field::Small(day), Field::Year(year)] => (on(year, month, day), None),
            [Field::Small(first), Field::Small(second), Field::Year(year)] => {
                match (order, on(year, second, first), on(year, first, second)) {
                    (_, date, _) if first == second => (date, None),
                    (None, Some(_), Some(_)) => return Err(Misfit::DoubtfulOrder),
                    (Some(DateOrder::DayFirst), date, _) | (None, date, None) => (date, Some(DateOrder::DayFirst)),
                    (_, _, date) => (date, Some(DateOrder::MonthFirst)),
                }
            }
            _ => (None, None),
        };
        Ok(Self { date: date.ok_or(Misfit::Unreadable)?, time, offset, order })
    }

    /// `20240131`, which is a date only where one is expected.
    pub fn read_compact(text: &str) -> Option<Self> {
        let number: u32 = text.parse().ok().filter(|number| text.len() == 8 && *number >= 10_000_000)?;
        let date = NaiveDate::from_ymd_opt((number / 10_000) as i32, number / 100 % 100, number % 100)?;
        Some(Self { date, time: None, offset: None, order: None })
    }

    pub fn utc(&self) -> Option<NaiveDateTime> {
        self.date.and_time(self.time.unwrap_or_default()).checked_sub_signed(self.offset.unwrap_or_default())
    }

    pub fn is_finer_than_microseconds(&self) -> bool {
        self.time.is_some_and(|time| !time.nanosecond().is_multiple_of(1000))
    }
}

/// The common case, `2024-01-31`.
#[inline]
pub fn iso_date(text: &str) -> Option<NaiveDate> {
    let [a, b, c, d, b'-', e, f, b'-', g, h] = *text.as_bytes() else { return None };
    let number = |digits: &[u8]| {
        digits.iter().try_fold(0, |sum, digit| digit.is_ascii_digit().then(|| sum * 10 + u32::from(digit - b'0')))
    };
    let year = number(&[a, b, c, d]).filter(|year| *year > 0)?;
    NaiveDate::from_ymd_opt(year as i32, number(&[e, f])?, number(&[g, h])?)
}

pub fn time_of_day(text: &str) -> Option<NaiveTime> {
    let mut scanner = Scanner(text);
    scanner.time().filter(|_| scanner.0.is_empty())
}

/// Reads all that follows a date: nothing, a time, or a time and an offset.
pub fn time_after_date(text: &str) -> Option<(Option<NaiveTime>, Option<TimeDelta>)> {
    if text.is_empty() {
        return Some((None, None));
    }
    let mut scanner = Scanner(text.strip_prefix(['T', ' ', ','])?.trim_start());
    let time = scanner.time()?;
    let offset = if scanner.0.is_empty() { None } else { Some(offset(scanner.0.trim_start())?) };
    Some((Some(time), offset))
}

fn offset(text: &str) -> Option<TimeDelta> {
    let text = ["UTC", "GMT", "Z", "z"].iter().find_map(|name| text.strip_prefix(name)).unwrap_or(text);
    let Some(digits) = text.strip_prefix(['+', '-']) else { return text.is_empty().then(TimeDelta::zero) };
    let (hours, minutes) = match digits.split_once(':') {
        Some(parts) => parts,
        None if digits.len() == 4 => digits.split_at_checked(2)?,
        None => (digits, "0"),
    };
    let below = |text: &str, limit| text.parse::<u8>().ok().filter(|number| *number < limit).map(i64::from);
    let size = TimeDelta::minutes(below(hours, 16)? * 60 + below(minutes, 60)?);
    Some(if text.starts_with('-') { -size } else { size })
}

#[derive(Clone, Copy)]
enum Field {
    /// Four digits.
    Year(u32),
    /// One or two digits.
    Small(u32),
    /// By its name.
    Month(u32),
}

/// The text that is left to read.
struct Scanner<'a>(&'a str);

impl<'a> Scanner<'a> {
    fn take(&mut self, wanted: impl Fn(u8) -> bool) -> &'a str {
        let (taken, rest) = self.0.split_at(self.0.bytes().take_while(|byte| wanted(*byte)).count());
        self.0 = rest;
        taken
    }

    fn skip(&mut self, symbols: &[char]) -> bool {
        self.0.strip_prefix(symbols).inspect(|rest| self.0 = rest).is_some()
    }

    fn number(&mut self, least_digits: usize) -> Option<u32> {
        Some(self.take(|byte| byte.is_ascii_digit()))
            .filter(|digits| (least_digits..=2).contains(&digits.len()))?
            .parse()
            .ok()
    }

    fn date_fields(&mut self) -> Option<[Field; 3]> {
        let is_separator = |byte| b"-/., ".contains(&byte);
        let (first, before) = (self.field()?, self.take(is_separator));
        let (second, after) = (self.field()?, self.take(is_separator));
        let has_name = matches!(first, Field::Month(_)) || matches!(second, Field::Month(_));
        let separated = has_name || (before == after && matches!(before, "-" | "/" | "." | ". "));
        Some([first, second, self.field()?]).filter(|_| separated)
    }

    fn field(&mut self) -> Option<Field> {
        let digits = self.take(|byte| byte.is_ascii_digit());
        match digits.len() {
            0 => {
                let name = self.take(|byte| byte.is_ascii_alphabetic());
                let begins =
                    |month: &&str| month.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
                MONTHS.iter().position(begins).filter(|_| name.len() >= 3).map(|month| Field::Month(month as u32 + 1))
            }
            1 | 2 => digits.parse().ok().map(Field::Small),
            4 => digits.parse().ok().map(Field::Year),
            _ => None,
        }
    }

    fn time(&mut self) -> Option<NaiveTime> {
        let hour = self.number(1)?;
        let minute = self.skip(&[':']).then(|| self.number(2))??;
        let (mut second, mut nanosecond) = (0, 0);
        if self.skip(&[':']) {
            second = self.number(2)?;
            if self.skip(&['.', ',']) {
                let digits = Some(self.take(|byte| byte.is_ascii_digit())).filter(|digits| digits.len() <= 9)?;
                nanosecond = digits.parse::<u32>().ok()? * 10u32.pow(9 - digits.len() as u32);
            }
        }
        NaiveTime::from_hms_nano_opt(self.hour_of_day(hour)?, minute, second, nanosecond)
    }

    /// Applies a following AM or PM.
    fn hour_of_day(&mut self, hour: u32) -> Option<u32> {
        let (half, rest) = self.0.trim_start().split_at_checked(2).unwrap_or_default();
        let Some(half) = ["am", "pm"].iter().position(|name| name.eq_ignore_ascii_case(half)) else {
            return Some(hour);
        };
        self.0 = rest;
        (1..=12).contains(&hour).then_some(hour % 12 + 12 * half as u32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String, Misfit> {
        Moment::read(text, None, None).map(|moment| moment.utc().unwrap().to_string())
    }

    #[test]
    fn reads_what_leaves_no_doubt() {
        for text in ["2024-01-31", "2024/1/31", "31.01.2024", "1/31/2024", "31-JAN-2024", "January 31, 2024"] {
            assert_eq!(read(text).as_deref(), Ok("2024-01-31 00:00:00"), "{text}");
        }
        for text in ["2024-01-31T13:05:00Z", "1/31/2024 1:05 PM", "2024-01-31 18:35:00+0530", "2024-01-31 08:05-05"] {
            assert_eq!(read(text).as_deref(), Ok("2024-01-31 13:05:00"), "{text}");
        }
    }

    #[test]
    fn guesses_nothing() {
        assert_eq!(read("03/04/2024"), Err(Misfit::DoubtfulOrder));
        for text in
            ["2024-02-30", "01/02/03", "13/13/2024", "2024-01/31", "2024-01-31 25:00", "0000-01-01", "2024-01-31x"]
        {
            assert_eq!(read(text), Err(Misfit::Unreadable), "{text}");
        }
    }
}
