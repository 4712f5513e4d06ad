//! The date patterns of files: a source's `date_format`, and `${as_of:YYYYMMDD}` in a path.
//!
//! They follow spreadsheets and Java where those differ from `to_char`: case does not matter, `HH` has 24 hours, `D` is
//! the day of the month, and `MM` after the hour is the minute.

use chrono::format::{Item, Numeric, Parsed, StrftimeItems, parse_and_remainder};
use chrono::{Datelike, NaiveDateTime, Timelike};

use super::Misfit;
use super::calendar::{SECOND, since_midnight};
use super::moment::{DateOrder, Moment, Notation, fraction_in_micros};

/// Each token with its strftime code. A token must precede its prefixes: `YYYY` before `YY`.
const TOKENS: [(&str, &str); 16] = [
    ("YYYY", "%Y"),
    ("YY", "%y"),
    ("MONTH", "%B"),
    ("MMMM", "%B"),
    ("MMM", "%b"),
    ("MON", "%b"),
    ("MM", "%m"),
    ("MI", "%M"),
    ("M", "%-m"),
    ("DD", "%d"),
    ("D", "%-d"),
    ("HH24", "%H"),
    ("HH12", "%I"),
    ("HH", "%H"),
    ("SS", "%S"),
    ("AM", "%p"),
];

fn to_strftime(pattern: &str) -> Option<String> {
    let upper = pattern.to_ascii_uppercase();
    let (mut codes, mut rest, mut previous) = (String::new(), upper.as_str(), "");
    while let Some(letter) = rest.chars().next() {
        let Some((token, code)) = TOKENS.iter().find(|(token, _)| rest.starts_with(token)) else {
            codes.push(Some(letter).filter(|letter| !matches!(letter, 'A'..='S' | 'U'..='Z' | '%'))?);
            rest = &rest[letter.len_utf8()..];
            continue;
        };
        previous = if matches!((previous, *code), ("%H" | "%I", "%m")) { "%M" } else { *code };
        codes.push_str(previous);
        rest = &rest[token.len()..];
    }
    Some(if codes.contains("%p") { codes.replace("%H", "%I") } else { codes })
}

/// `None` if the pattern is not valid.
pub fn print(moment: NaiveDateTime, pattern: &str) -> Option<String> {
    Some(moment.format(&to_strftime(pattern)?).to_string())
}

/// The `date_format` of a source or target: `DD.MM.YYYY`, or the same in strftime's spelling.
pub struct DateFormat {
    items: Vec<Item<'static>>,
    /// Differs from `items` only in that `MON` stays short.
    printed: Vec<Item<'static>>,
}

impl DateFormat {
    /// `None` unless the pattern is valid, and has either a year, a month and a day, or only a time.
    pub fn parse(pattern: &str) -> Option<Self> {
        let is_whole = |codes: &String| {
            let has = |wanted: &[&str]| wanted.iter().any(|code| codes.contains(code));
            let parts = [has(&["%Y", "%y"]), has(&["%m", "%-m", "%B", "%b"]), has(&["%d", "%-d"])];
            parts == [true; 3] || (parts == [false; 3] && has(&["%H", "%I"]) && has(&["%M"]))
        };
        let items = |codes: &str| StrftimeItems::new(codes).parse_to_owned().ok();
        if pattern.contains('%') {
            return Some(Self { items: items(pattern)?, printed: items(pattern)? });
        }
        // A second may have a fraction, and `%B` reads a month's short name too.
        let codes = to_strftime(pattern).filter(is_whole)?.replace("%S", "%S%.f");
        Some(Self { items: items(&codes.replace("%b", "%B"))?, printed: items(&codes)? })
    }

    /// False for a pattern of a time of day, such as `HH24MISS`.
    pub fn has_date(&self) -> bool {
        self.items.iter().any(|item| matches!(item, Item::Numeric(Numeric::Day | Numeric::Ordinal, _)))
    }

    pub fn has_time(&self) -> bool {
        self.items.iter().any(|item| matches!(item, Item::Numeric(Numeric::Hour | Numeric::Hour12, _)))
    }

    /// Appends a moment, as in UTC if the pattern has an offset.
    pub fn print(&self, out: &mut String, moment: NaiveDateTime) -> std::fmt::Result {
        moment.and_utc().format_with_items(self.printed.iter()).write_to(out)
    }

    /// Reads a time of day in microseconds, by a pattern that has no date.
    pub fn read_time(&self, text: &str) -> Option<i64> {
        let mut parsed = Parsed::new();
        chrono::format::parse(&mut parsed, text, self.items.iter()).ok()?;
        Some(since_midnight(parsed.to_naive_time().ok()?))
    }

    /// A time may be missing at the end of the text, or follow a format that has none.
    fn read(&self, text: &str) -> Option<Moment> {
        let (mut parsed, mut rest) = (Parsed::new(), text);
        for item in &self.items {
            if !rest.is_empty() {
                rest = parse_and_remainder(&mut parsed, rest, [item].into_iter()).ok()?;
            }
        }
        // YYYY would read `24` as the year 24.
        let has_century = |year: i32| year >= 1000 || text.contains(&format!("{year:04}"));
        let date = parsed.to_naive_date().ok().filter(|date| has_century(date.year()))?;
        if parsed.hour_mod_12().is_none() {
            return Moment::after(date, rest);
        }
        let time = parsed.to_naive_time().ok().filter(|_| rest.is_empty())?;
        let (seconds, nanos) = (i64::from(time.num_seconds_from_midnight()), i64::from(time.nanosecond()));
        let offset = parsed.offset().map(|seconds| i64::from(seconds) * SECOND);
        let time = Some(seconds * SECOND + fraction_in_micros(nanos, 9));
        Some(Moment { date, time, offset, zone: None, order: None, is_rounded: nanos % 1000 != 0 })
    }
}

impl Moment {
    /// Reads a cell of a file. A format rules out all other dates, except those that begin with the year.
    pub fn read(text: &str, order: Option<DateOrder>, format: Option<&DateFormat>) -> Result<Self, Misfit> {
        match format.map(|format| (format.read(text), format)) {
            Some((Some(moment), _)) => Ok(moment),
            Some((None, format)) if format.has_date() && !text.bytes().take(4).all(|byte| byte.is_ascii_digit()) => {
                Err(Misfit::Unreadable)
            }
            _ => Self::parse(text, Notation::File(order)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(format: &str, text: &str) -> Option<String> {
        Some(crate::values::calendar::civil(DateFormat::parse(format)?.read(text)?.utc()).ok()?.to_string())
    }

    #[test]
    fn a_pattern_may_be_a_time_alone() {
        let format = DateFormat::parse("HH24MISS").unwrap();
        assert_eq!([format.read_time("000102"), format.read_time("250000")], [Some(62 * SECOND), None]);
        assert!(Moment::read("31.01.2024", None, Some(&format)).is_ok());
        assert!(DateFormat::parse("MM/YYYY HH24:MI").is_none());
    }

    #[test]
    fn reads_by_any_common_notation() {
        for format in ["DD/MM/YYYY", "dd/MM/yyyy HH:mm:ss", "%d/%m/%Y", "D/M/YYYY HH24:MI:SS"] {
            assert_eq!(read(format, "03/04/2024").as_deref(), Some("2024-04-03 00:00:00"), "{format}");
            assert_eq!(read(format, "3/4/2024 17:05:09").as_deref(), Some("2024-04-03 17:05:09"), "{format}");
            assert_eq!(read(format, "03/04/24"), None, "{format}");
        }
        assert_eq!(read("DD-MON-YY", "03-APR-24").as_deref(), Some("2024-04-03 00:00:00"));
        assert_eq!(read("YYYYMMDD", "20240403").as_deref(), Some("2024-04-03 00:00:00"));
    }
}
