//! The date patterns of files: a source's `date_format`, and `${as_of:YYYYMMDD}` in a path.
//!
//! They follow spreadsheets and Java where those differ from `to_char`: case does not matter, `HH` has 24 hours, `D` is
//! the day of the month, and `MM` after the hour is the minute.

use chrono::format::{Item, Parsed, StrftimeItems, parse_and_remainder};
use chrono::{Datelike, NaiveDateTime, Timelike};

use super::Misfit;
use super::calendar::SECOND;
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

/// The `date_format` of a source: `DD.MM.YYYY`, or the same in strftime's spelling.
pub struct DateFormat(Vec<Item<'static>>);

impl DateFormat {
    /// `None` unless the pattern is valid and has a year, a month and a day.
    pub fn parse(pattern: &str) -> Option<Self> {
        let is_whole = |codes: &String| {
            let has = |wanted: &[&str]| wanted.iter().any(|code| codes.contains(code));
            has(&["%Y", "%y"]) && has(&["%m", "%-m", "%B"]) && has(&["%d", "%-d"])
        };
        // `%B` reads a month's short name too, and a second may have a fraction.
        let lenient = || Some(to_strftime(pattern)?.replace("%b", "%B").replace("%S", "%S%.f")).filter(is_whole);
        let codes = if pattern.contains('%') { pattern.to_owned() } else { lenient()? };
        StrftimeItems::new(&codes).parse_to_owned().ok().map(Self)
    }

    /// A time may be missing at the end of the text, or follow a format that has none.
    fn read(&self, text: &str) -> Option<Moment> {
        let (mut parsed, mut rest) = (Parsed::new(), text);
        for item in &self.0 {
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
        match format.map(|format| format.read(text)) {
            Some(Some(moment)) => Ok(moment),
            Some(None) if !text.bytes().take(4).all(|byte| byte.is_ascii_digit()) => Err(Misfit::Unreadable),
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
