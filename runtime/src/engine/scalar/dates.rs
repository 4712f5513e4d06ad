//! The calendar. Dates are days and timestamps microseconds since 1970, and their extremes are the infinities.

use arrow::array::{ArrayRef, BooleanArray};
use arrow::compute::nullif;
use arrow::datatypes::{Date32Type, Decimal128Type, Int64Type, Time64MicrosecondType, TimestampMicrosecondType};
use chrono::{DateTime, Datelike, Days, Months, NaiveDate, NaiveDateTime, Timelike};
use downdraft_dialects::{DatePart, Function, Type};

use super::operands::Operands;
use super::{invalid, out_of_range};
use crate::error::{Error, Result};

pub const SECOND: i64 = 1_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

/// 24 November 4714 BC, before which PostgreSQL has no dates.
pub const FIRST_DAY: i64 = -2_440_588;

pub fn is_infinite(instant: i64) -> bool {
    instant == i64::MIN || instant == i64::MAX
}

/// An operand of any of the types of time, in microseconds.
pub fn instants<'a>(operands: &'a Operands, position: usize) -> Box<dyn Fn(usize) -> i64 + 'a> {
    match operands.ty(position) {
        Type::Date => {
            let days = operands.natives::<Date32Type>(position);
            Box::new(move |row| i64::from(days(row)).saturating_mul(DAY))
        }
        Type::Time => Box::new(operands.natives::<Time64MicrosecondType>(position)),
        _ => Box::new(operands.natives::<TimestampMicrosecondType>(position)),
    }
}

/// A result of any of the types of time, from microseconds. `None` is out of range.
pub fn make_instants(operands: &Operands, instant: impl Fn(usize) -> Result<Option<i64>>) -> Result<ArrayRef> {
    let instant = |row| {
        let in_range = instant(row)?.filter(|instant| *instant >= FIRST_DAY * DAY || is_infinite(*instant));
        in_range.ok_or_else(|| out_of_range(operands.result))
    };
    match operands.result {
        Type::Date => operands.make::<Date32Type>(|row| {
            Ok(match instant(row)? {
                i64::MIN => i32::MIN,
                i64::MAX => i32::MAX,
                instant => instant.div_euclid(DAY) as i32,
            })
        }),
        Type::Time => operands.make::<Time64MicrosecondType>(instant),
        _ => operands.make::<TimestampMicrosecondType>(instant),
    }
}

pub fn civil(instant: i64) -> Result<NaiveDateTime> {
    let beyond = || Error::Data("a date is infinite, or too far away to compute with".into());
    DateTime::from_timestamp_micros(instant).map(|instant| instant.naive_utc()).ok_or_else(beyond)
}

pub fn midnight(date: NaiveDate) -> i64 {
    i64::from(Date32Type::from_naive_date(date)) * DAY
}

/// There is no year 0: 1 BC is -1.
pub fn numbered(year: i32) -> i32 {
    if year > 0 { year } else { year - 1 }
}

pub fn call(function: Function, operands: &Operands) -> Result<ArrayRef> {
    if function == Function::MakeDate {
        let [year, month, day] = [0, 1, 2].map(|position| operands.integers(position));
        return make_instants(operands, |row| make_date(year(row), month(row), day(row)).map(Some));
    }
    let instant = instants(operands, 0);
    if let Function::Extract(part) = function
        && part.recurs()
        && (0..operands.rows).any(|row| is_infinite(instant(row)) && operands.values[0].array.is_valid(row))
    {
        let infinite: BooleanArray = (0..operands.rows).map(|row| Some(is_infinite(instant(row)))).collect();
        let mut finite = operands.clone();
        finite.values[0].array = nullif(&operands.values[0].array, &infinite)?;
        return call(function, &finite);
    }
    let moved = |to: &dyn Fn(i64, usize) -> Option<i64>| {
        make_instants(operands, |row| {
            Ok(if is_infinite(instant(row)) { Some(instant(row)) } else { to(instant(row), row) })
        })
    };
    let count = |row| operands.integers(1)(row);
    match function {
        Function::AddDays => moved(&|instant, row| instant.checked_add(count(row).checked_mul(DAY)?)),
        Function::AddMicroseconds => moved(&|instant, row| instant.checked_add(count(row))),
        Function::AddMonths => moved(&|instant, row| add_months(instant, count(row))),
        Function::DateTrunc(part) => moved(&|instant, _| truncate(instant, part)),
        Function::Extract(part @ (DatePart::Second | DatePart::Epoch)) => operands.make::<Decimal128Type>(|row| {
            let instant = instant(row);
            civil(instant).map(|_| if part == DatePart::Second { instant.rem_euclid(MINUTE) } else { instant }.into())
        }),
        Function::Extract(DatePart::Hour) if *operands.ty(0) == Type::Time => {
            operands.make::<Int64Type>(|row| Ok(instant(row) / HOUR))
        }
        Function::Extract(part) => operands.make::<Int64Type>(|row| Ok(extract(civil(instant(row))?, part))),
        _ => {
            let (other, unit) = (instants(operands, 1), if function == Function::DaysBetween { DAY } else { 1 });
            operands.make::<Int64Type>(|row| match (instant(row), other(row)) {
                (a, b) if is_infinite(a) || is_infinite(b) => invalid("cannot subtract infinite dates"),
                (a, b) => (a / unit).checked_sub(b / unit).ok_or_else(|| out_of_range(operands.result)),
            })
        }
    }
}

fn make_date(year: i64, month: i64, day: i64) -> Result<i64> {
    let date = || {
        let year = i32::try_from(year).ok().filter(|year| *year != 0)?;
        NaiveDate::from_ymd_opt(year + i32::from(year < 0), month.try_into().ok()?, day.try_into().ok()?)
    };
    date()
        .map(midnight)
        .ok_or_else(|| Error::Data(format!("date field value out of range: {year}-{month:02}-{day:02}")))
}

fn add_months(instant: i64, months: i64) -> Option<i64> {
    let (date, size) = (civil(instant).ok()?.date(), Months::new(months.unsigned_abs().try_into().ok()?));
    let date = if months < 0 { date.checked_sub_months(size) } else { date.checked_add_months(size) }?;
    Some(midnight(date) + instant.rem_euclid(DAY))
}

fn truncate(instant: i64, part: DatePart) -> Option<i64> {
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

/// To so many digits after the second. PostgreSQL counts from the year 2000, and rounds a half away from that.
pub fn round(instant: i64, digits: u8) -> Option<i64> {
    const ORIGIN: i128 = 10_957 * DAY as i128;
    if digits >= 6 || is_infinite(instant) {
        return Some(instant);
    }
    let unit = super::exact::ten_to(6 - digits);
    (super::exact::divide_rounding(i128::from(instant) - ORIGIN, unit) * unit + ORIGIN).try_into().ok()
}
