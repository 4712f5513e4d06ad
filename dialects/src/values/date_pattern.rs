//! PostgreSQL's patterns for `to_char`, `to_date` and `to_timestamp`.

use std::collections::HashMap;

use chrono::{Datelike, NaiveDate, NaiveDateTime, Timelike, Weekday};

use super::calendar::{self, DAY, DatePart, FIRST_DAY, HOUR, MINUTE, MONTHS, SECOND, extract};
use super::print::put;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Field {
    Part(DatePart),
    Hour12,
    /// The digits after the second.
    Fraction,
    SecondOfDay,
    /// Sunday is 1.
    Weekday,
    IsoDayOfYear,
    WeekOfMonth,
    WeekOfYear,
    Century,
    JulianDay,
    ZoneHour,
    ZoneMinute,
    /// 1 before noon, and 2 after.
    Half,
    /// 1 for AD, and 2 for BC.
    Era,
    Zone,
}

#[derive(Clone, Copy)]
pub enum Form {
    Digits(usize),
    /// The names of the values from 1, padded to a width.
    Names(&'static [&'static str], usize),
}

const SHORT_MONTHS: &[&str] = &["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
const ROMAN_MONTHS: &[&str] = &["I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII"];
const DAYS: &[&str] = &["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
const SHORT_DAYS: &[&str] = &["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"];

/// Where several match, the longest is taken.
const PATTERNS: &[(&[&str], Field, Form)] = {
    use DatePart::*;
    use Field::Part;
    use Form::{Digits, Names};
    &[
        (&["YYYY"], Part(Year), Digits(4)),
        (&["YYY"], Part(Year), Digits(3)),
        (&["YY"], Part(Year), Digits(2)),
        (&["Y"], Part(Year), Digits(1)),
        (&["IYYY"], Part(IsoYear), Digits(4)),
        (&["IYY"], Part(IsoYear), Digits(3)),
        (&["IY"], Part(IsoYear), Digits(2)),
        (&["I"], Part(IsoYear), Digits(1)),
        (&["CC"], Field::Century, Digits(2)),
        (&["Q"], Part(Quarter), Digits(1)),
        (&["MM"], Part(Month), Digits(2)),
        (&["MONTH", "Month"], Part(Month), Names(MONTHS, 9)),
        (&["MON", "Mon"], Part(Month), Names(SHORT_MONTHS, 0)),
        (&["RM"], Part(Month), Names(ROMAN_MONTHS, 4)),
        (&["W"], Field::WeekOfMonth, Digits(1)),
        (&["WW"], Field::WeekOfYear, Digits(2)),
        (&["IW"], Part(Week), Digits(2)),
        (&["DDD"], Part(DayOfYear), Digits(3)),
        (&["IDDD"], Field::IsoDayOfYear, Digits(3)),
        (&["DD"], Part(Day), Digits(2)),
        (&["D"], Field::Weekday, Digits(1)),
        (&["ID"], Part(IsoDayOfWeek), Digits(1)),
        (&["DAY", "Day"], Field::Weekday, Names(DAYS, 9)),
        (&["DY", "Dy"], Field::Weekday, Names(SHORT_DAYS, 0)),
        (&["J"], Field::JulianDay, Digits(0)),
        (&["HH24"], Part(Hour), Digits(2)),
        (&["HH12", "HH"], Field::Hour12, Digits(2)),
        (&["MI"], Part(Minute), Digits(2)),
        (&["SS"], Part(Second), Digits(2)),
        (&["SSSSS", "SSSS"], Field::SecondOfDay, Digits(0)),
        (&["FF1"], Field::Fraction, Digits(1)),
        (&["FF2"], Field::Fraction, Digits(2)),
        (&["FF3", "MS"], Field::Fraction, Digits(3)),
        (&["FF4"], Field::Fraction, Digits(4)),
        (&["FF5"], Field::Fraction, Digits(5)),
        (&["FF6", "US"], Field::Fraction, Digits(6)),
        (&["AM", "PM"], Field::Half, Names(&["AM", "PM"], 0)),
        (&["A.M.", "P.M."], Field::Half, Names(&["A.M.", "P.M."], 0)),
        (&["AD", "BC"], Field::Era, Names(&["AD", "BC"], 0)),
        (&["A.D.", "B.C."], Field::Era, Names(&["A.D.", "B.C."], 0)),
        (&["TZH", "OF"], Field::ZoneHour, Digits(2)),
        (&["TZM"], Field::ZoneMinute, Digits(2)),
        (&["TZ"], Field::Zone, Names(&["UTC"], 0)),
    ]
};

pub enum Item<'a> {
    Pattern(Pattern<'a>),
    Character(char),
}

pub struct Pattern<'a> {
    pub field: Field,
    pub form: Form,
    /// As the format has it. Its case decides that of a name: `MON` gives `JAN`, and `Mon` gives `Jan`.
    pub written: &'a str,
    pub unpadded: bool,
    /// `TH` or `th`.
    pub ordinal: Option<&'a str>,
}

/// Takes a keyword, as it is listed or in lower case, off the start of a format.
fn take<'a>(rest: &mut &'a str, keyword: &str) -> Option<&'a str> {
    let (written, after) = rest.split_at_checked(keyword.len())?;
    (written == keyword || written == keyword.to_ascii_lowercase()).then(|| *rest = after).map(|()| written)
}

pub fn items(format: &str) -> Vec<Item<'_>> {
    let (mut items, mut rest, mut is_quoted) = (Vec::new(), format, false);
    while !rest.is_empty() {
        if !is_quoted {
            take(&mut rest, "FX");
            let unpadded = take(&mut rest, "FM").or_else(|| take(&mut rest, "TM")).is_some();
            let known =
                PATTERNS.iter().flat_map(|(names, field, form)| names.iter().map(|name| (*name, *field, *form)));
            let found =
                known.filter(|(name, ..)| take(&mut { rest }, name).is_some()).max_by_key(|(name, ..)| name.len());
            if let Some((name, field, form)) = found {
                let written = take(&mut rest, name).unwrap_or(name);
                items.push(Item::Pattern(Pattern { field, form, written, unpadded, ordinal: take(&mut rest, "TH") }));
                continue;
            }
        }
        let mut characters = rest.chars();
        match characters.next() {
            Some('"') => is_quoted = !is_quoted,
            Some('\\') if is_quoted || rest.starts_with("\\\"") => {
                items.push(Item::Character(characters.next().unwrap_or('\\')));
            }
            character => items.extend(character.map(Item::Character)),
        }
        rest = characters.as_str();
    }
    items
}

fn value(pattern: &Pattern, instant: NaiveDateTime) -> i64 {
    let part = |part| extract(instant, part);
    let digits = if let Form::Digits(digits) = pattern.form { digits as u32 } else { 0 };
    match pattern.field {
        Field::Part(year @ (DatePart::Year | DatePart::IsoYear)) if digits < 4 => part(year).abs() % 10i64.pow(digits),
        Field::Part(other) => part(other).abs(),
        Field::Hour12 => (part(DatePart::Hour) + 11) % 12 + 1,
        Field::Fraction => i64::from(instant.nanosecond() / 10u32.pow(9 - digits)),
        Field::SecondOfDay => instant.num_seconds_from_midnight().into(),
        Field::Weekday => part(DatePart::DayOfWeek) + 1,
        Field::IsoDayOfYear => (part(DatePart::Week) - 1) * 7 + part(DatePart::IsoDayOfWeek),
        Field::WeekOfMonth => (part(DatePart::Day) + 6) / 7,
        Field::WeekOfYear => (part(DatePart::DayOfYear) + 6) / 7,
        Field::Century => (part(DatePart::Year).abs() + 99) / 100 * part(DatePart::Year).signum(),
        Field::JulianDay => calendar::midnight(instant.date()) / DAY - FIRST_DAY,
        Field::ZoneHour | Field::ZoneMinute => 0,
        Field::Half => part(DatePart::Hour) / 12 + 1,
        Field::Era => 1 + i64::from(instant.year() < 1),
        Field::Zone => 1,
    }
}

pub fn write(items: &[Item], instant: NaiveDateTime, is_zoned: bool, out: &mut String) {
    for item in items {
        let pattern = match item {
            Item::Character(character) => {
                out.push(*character);
                continue;
            }
            Item::Pattern(Pattern { field: Field::Zone, .. }) if !is_zoned => continue,
            Item::Pattern(pattern) => pattern,
        };
        let value = value(pattern, instant);
        let padded = |width| if pattern.unpadded && pattern.field != Field::Fraction { 0 } else { width };
        match pattern.form {
            Form::Digits(width) => {
                out.push_str(if pattern.field == Field::ZoneHour { "+" } else { "" });
                put(out, format_args!("{value:00$}", padded(width)));
                out.extend(pattern.ordinal.map(|written| in_case_of(written, ordinal_suffix(value))));
            }
            Form::Names(names, width) => {
                put(out, format_args!("{:1$}", in_case_of(pattern.written, names[value as usize - 1]), padded(width)));
            }
        }
    }
}

fn in_case_of(written: &str, name: &str) -> String {
    match (written.contains(char::is_uppercase), written.contains(char::is_lowercase)) {
        (true, true) => name.to_owned(),
        (true, false) => name.to_ascii_uppercase(),
        (false, _) => name.to_ascii_lowercase(),
    }
}

fn ordinal_suffix(number: i64) -> &'static str {
    match (number % 100 / 10, number % 10) {
        (1, _) | (_, 0 | 4..) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        _ => "rd",
    }
}

/// The fields that the text gives. As in PostgreSQL, any separator stands for another, and the text may end early.
pub fn read(items: &[Item], text: &str) -> Option<HashMap<Field, i64>> {
    let is_separator = |character: char| character.is_ascii() && !character.is_ascii_alphanumeric();
    let (mut fields, mut rest) = (HashMap::new(), text.trim_start());
    // How many spaces were skipped after the last field. Each of them uses up one of the format's next characters.
    let mut skipped = 0;
    for (position, item) in items.iter().enumerate() {
        if rest.is_empty() {
            break;
        }
        let next = items.get(position + 1);
        match item {
            Item::Character(_)
                if matches!(next, Some(Item::Pattern(Pattern { field: Field::ZoneHour, .. })))
                    && rest.starts_with(['+', '-']) => {}
            Item::Character(character) if is_separator(*character) => {
                (rest, skipped) = rest.strip_prefix(is_separator).map_or((rest, skipped - 1), |after| (after, skipped));
            }
            Item::Character(_) if skipped > 0 => skipped -= 1,
            Item::Character(_) => rest = rest.strip_prefix(|_| true)?,
            Item::Pattern(pattern) => {
                let digits_follow = match next {
                    Some(Item::Pattern(next)) => matches!(next.form, Form::Digits(_)) && next.field != Field::ZoneHour,
                    Some(Item::Character(next)) => next.is_ascii_digit(),
                    None => false,
                };
                let (value, after) = read_field(pattern, rest.trim_start(), digits_follow)?;
                if fields.insert(pattern.field, value).is_some_and(|earlier| earlier != value) {
                    return None;
                }
                rest = after.trim_start();
                skipped = (after.len() - rest.len()) as i64;
            }
        }
    }
    Some(fields)
}

fn read_field<'a>(pattern: &Pattern, text: &'a str, digits_follow: bool) -> Option<(i64, &'a str)> {
    let width = match pattern.form {
        Form::Digits(width) => width,
        Form::Names(names, _) => {
            let begins = |name: &str| text.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
            let (value, name) = (1..).zip(names).filter(|(_, name)| begins(name)).max_by_key(|(_, name)| name.len())?;
            return Some((value, &text[name.len()..]));
        }
    };
    let (is_negative, unsigned) = (text.starts_with('-'), text.strip_prefix(['+', '-']).unwrap_or(text));
    let available = unsigned.bytes().take_while(u8::is_ascii_digit).count();
    let is_fixed = digits_follow && width > 0 && !pattern.unpadded && pattern.ordinal.is_none();
    let (digits, rest) = unsigned.split_at_checked(if is_fixed { width } else { available })?;
    let number = i64::from(digits.parse::<i32>().ok()?);
    let value = match pattern.field {
        Field::Fraction => number * 10i64.pow(6u32.checked_sub(digits.len() as u32).filter(|_| digits.len() <= width)?),
        // A short year is the one nearest to 2020.
        Field::Part(DatePart::Year | DatePart::IsoYear) if width < 4 && digits.len() < 4 => match number {
            0..70 | 100..520 => number + 2000,
            70..100 => number + 1900,
            _ => number + 1000,
        },
        // `-00:30` must keep its sign, so -00 is held as -1, -01 as -2, and so on.
        Field::ZoneHour if is_negative => !number,
        _ if is_negative => -number,
        _ => number,
    };
    Some((value, if pattern.ordinal.is_some() { rest.get(2..).unwrap_or_default() } else { rest }))
}

pub fn assemble(fields: &HashMap<Field, i64>, with_time: bool) -> Option<i64> {
    let field = |field| fields.get(&field).copied();
    let part = |part| field(Field::Part(part));
    let counted = |value: Option<i64>| u32::try_from(value.unwrap_or(1)).ok().map(|value| value.max(1));
    let year = i32::try_from(part(DatePart::Year).or(part(DatePart::IsoYear)).unwrap_or(0)).ok()?;
    let year = if field(Field::Era) == Some(2) { -year } else { year };
    let year = year + i32::from(year < 0);
    let day_of_year = part(DatePart::DayOfYear).or(field(Field::WeekOfYear).map(|week| week * 7 - 6));
    let day = if let Some(day) = field(Field::JulianDay) {
        (day + FIRST_DAY).checked_mul(DAY)?
    } else if part(DatePart::Week).or(field(Field::IsoDayOfYear)).is_some() {
        let monday = NaiveDate::from_isoywd_opt(year, 1, Weekday::Mon)?;
        let in_weeks = part(DatePart::Week).unwrap_or(1) * 7 - 7 + part(DatePart::IsoDayOfWeek).unwrap_or(1);
        calendar::midnight(monday)
            .checked_add((field(Field::IsoDayOfYear).unwrap_or(in_weeks) - 1).checked_mul(DAY)?)?
    } else if day_of_year.is_some() && part(DatePart::Day).is_none() {
        calendar::midnight(NaiveDate::from_yo_opt(year, counted(day_of_year)?)?)
    } else {
        let day = part(DatePart::Day).or(field(Field::WeekOfMonth).map(|week| week * 7 - 6));
        calendar::midnight(NaiveDate::from_ymd_opt(year, counted(part(DatePart::Month))?, counted(day)?)?)
    };

    let below = |value: Option<i64>, limit: i64| Some(value.unwrap_or(0)).filter(|value| (0..limit).contains(value));
    let hour = match (field(Field::Hour12), field(Field::Half)) {
        (None, None) => below(part(DatePart::Hour), 24)?,
        (hour, half) => {
            below(hour.or(part(DatePart::Hour)).map(|hour| hour - 1), 12).map(|hour| (hour + 1) % 12)?
                + 12 * (half.unwrap_or(1) - 1)
        }
    };
    let seconds = below(part(DatePart::Second), 60)? + below(field(Field::SecondOfDay), DAY / SECOND)?;
    let time = hour * HOUR + below(part(DatePart::Minute), 60)? * MINUTE + seconds * SECOND;
    let zone_minutes = below(field(Field::ZoneMinute), 60)? * MINUTE;
    let offset = match field(Field::ZoneHour).unwrap_or(0) {
        east @ 0..16 => east * HOUR + zone_minutes,
        west @ -16..0 => -(!west * HOUR + zone_minutes),
        _ => return None,
    };
    if with_time { day.checked_add(time + field(Field::Fraction).unwrap_or(0) - offset) } else { Some(day) }
}
