use chrono::Datelike;
use chrono::format::{Item, Parsed, StrftimeItems, parse_and_remainder};
use downdraft_compiler::catalog::FileSpec;

use super::moment::{Moment, time_after_date};
use crate::error::{Error, Result};

/// Longer ones come first.
const TOKENS: [(&str, &str); 16] = [
    ("YYYY", "%Y"),
    ("YY", "%y"),
    ("MONTH", "%B"),
    ("MMMM", "%B"),
    ("MMM", "%B"),
    ("MON", "%B"),
    ("MM", "%m"),
    ("MI", "%M"),
    ("M", "%m"),
    ("DD", "%d"),
    ("D", "%d"),
    ("HH24", "%H"),
    ("HH12", "%I"),
    ("HH", "%H"),
    ("SS", "%S%.f"),
    ("AM", "%p"),
];

/// The `date_format` of a source: `DD.MM.YYYY`, or the same in strftime's spelling.
pub struct DateFormat(Vec<Item<'static>>);

impl DateFormat {
    pub fn of(spec: &FileSpec) -> Result<Option<Self>> {
        let Some(text) = &spec.date_format else { return Ok(None) };
        let invalid = || {
            Error::File(format!(
                "{}: `date_format: {text}` needs a year (YYYY or YY), a month (MM or MON) and a day (DD), and may have \
                 HH24, HH12, MI, SS and AM",
                spec.path
            ))
        };
        Self::parse(text).map(Some).ok_or_else(invalid)
    }

    fn parse(text: &str) -> Option<Self> {
        let pattern = if text.contains('%') { text.to_owned() } else { to_strftime(text)? };
        StrftimeItems::new(&pattern).parse_to_owned().ok().map(Self)
    }

    /// A time may be missing at the end of the text, or follow a format that has none.
    pub fn read(&self, text: &str) -> Option<Moment> {
        let (mut parsed, mut rest) = (Parsed::new(), text);
        for item in &self.0 {
            if !rest.is_empty() {
                rest = parse_and_remainder(&mut parsed, rest, [item].into_iter()).ok()?;
            }
        }
        // YYYY would read `24` as the year 24.
        let has_century = |year: i32| year >= 1000 || text.contains(&format!("{year:04}"));
        let date = parsed.to_naive_date().ok().filter(|date| has_century(date.year()))?;
        let (time, offset) = match parsed.hour_mod_12() {
            None => time_after_date(rest)?,
            Some(_) if !rest.is_empty() => return None,
            Some(_) => {
                let offset = parsed.offset().map(|seconds| chrono::TimeDelta::seconds(seconds.into()));
                (Some(parsed.to_naive_time().ok()?), offset)
            }
        };
        Some(Moment { date, time, offset, order: None })
    }
}

fn to_strftime(format: &str) -> Option<String> {
    let upper = format.to_ascii_uppercase();
    let (mut pattern, mut rest) = (String::new(), upper.as_str());
    while let Some(letter) = rest.chars().next() {
        let Some((token, item)) = TOKENS.iter().find(|(token, _)| rest.starts_with(token)) else {
            pattern.push(Some(letter).filter(|letter| !letter.is_ascii_alphabetic() || *letter == 'T')?);
            rest = &rest[letter.len_utf8()..];
            continue;
        };
        // Java and spreadsheets write minutes as `mm` too.
        let is_minute = *token == "MM" && pattern.trim_end_matches([':', '.']).ends_with(['H', 'I']);
        pattern.push_str(if is_minute { "%M" } else { item });
        rest = &rest[token.len()..];
    }
    if pattern.contains("%p") {
        pattern = pattern.replace("%H", "%I");
    }
    let has = |items: &[&str]| items.iter().any(|item| pattern.contains(item));
    (has(&["%Y", "%y"]) && has(&["%m", "%B"]) && has(&["%d"])).then_some(pattern)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(format: &str, text: &str) -> Option<String> {
        Some(DateFormat::parse(format)?.read(text)?.utc()?.to_string())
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
