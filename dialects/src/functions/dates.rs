//! Kernels for dates and times.

use super::Operands;
use crate::values::calendar::{self, CYCLE_DAYS, DAY, FIRST_DAY, HOUR, MINUTE, civil, is_infinite};
use crate::values::{Result, ValueError, date_pattern, invalid, out_of_range, zone};
use crate::{DatePart, Type};

/// A date, time or timestamp result. `None` is out of range.
pub fn make<O: Operands>(c: &O, instant: impl Fn(usize) -> Result<Option<i64>>) -> Result<O::Column> {
    c.make_instants(|row| {
        let in_range = instant(row)?.filter(|instant| *instant >= FIRST_DAY * DAY || is_infinite(*instant));
        in_range.ok_or_else(|| out_of_range(c.result()))
    })
}

/// Changes each instant of the first operand. An infinite one stays as it is.
pub fn map<O: Operands>(c: &O, change: impl Fn(i64, usize) -> Option<i64>) -> Result<O::Column> {
    let instant = c.instants(0);
    make(c, |row| {
        let instant = instant(row);
        Ok(if is_infinite(instant) { Some(instant) } else { change(instant, row) })
    })
}

pub fn shift<O: Operands>(c: &O, add: impl Fn(i64, i64) -> Option<i64>) -> Result<O::Column> {
    let count = c.integers(1);
    map(c, |instant, row| add(instant, count(row)))
}

pub fn in_zone<O: Operands>(c: &O) -> Result<O::Column> {
    let convert = if matches!(c.ty(0), Type::TimestampTz(_)) { zone::local_time } else { zone::instant };
    let (time, name) = (c.instants(0), c.texts(1));
    // Rows mostly have the zone of the row before.
    let last = std::cell::Cell::new(None);
    make(c, |row| {
        let found = match last.get() {
            Some((known, found)) if known == name(row) => found,
            _ => zone::named(name(row))?,
        };
        last.set(Some((name(row), found)));
        Ok(Some(convert(found, time(row))))
    })
}

/// The first operand less the second, in a unit of that many microseconds.
pub fn difference<O: Operands>(c: &O, unit: i64) -> Result<O::Column> {
    let (later, earlier) = (c.instants(0), c.instants(1));
    c.make_integers(|row| match (later(row), earlier(row)) {
        (a, b) if is_infinite(a) || is_infinite(b) => invalid("cannot subtract infinite dates"),
        (a, b) => (a / unit).checked_sub(b / unit).ok_or_else(|| out_of_range(c.result())),
    })
}

pub fn extract<O: Operands>(c: &O, part: DatePart) -> Result<O::Column> {
    // A cyclic part, such as the month, is NULL for an infinite date. A finite date is shifted into chrono's range so
    // that it cannot fail.
    let (instant, recurs) = (c.instants(0), part.recurs());
    let forgiving = recurs.then(|| c.forgiving());
    let instant = |row| match instant(row) {
        instant if recurs && !is_infinite(instant) => instant % (i64::from(CYCLE_DAYS) * DAY),
        instant => instant,
    };
    let c = forgiving.as_ref().unwrap_or(c);
    match part {
        DatePart::Second | DatePart::Epoch => c.make_decimals(|row| {
            let instant = instant(row);
            civil(instant).map(|_| if part == DatePart::Second { instant.rem_euclid(MINUTE) } else { instant }.into())
        }),
        DatePart::Hour if *c.ty(0) == Type::Time => c.make_integers(|row| Ok(instant(row) / HOUR)),
        _ => c.make_integers(|row| Ok(calendar::extract(civil(instant(row))?, part))),
    }
}

pub fn to_char<O: Operands>(c: &O) -> Result<O::Column> {
    let items = date_pattern::items(c.texts(1)(0));
    let (instant, is_zoned) = (c.instants(0), !matches!(c.ty(0), Type::Timestamp(_)));
    c.make_texts_or_null(|row, out| {
        let has_text = !items.is_empty() && !is_infinite(instant(row));
        if has_text {
            date_pattern::write(&items, civil(instant(row))?, is_zoned, out);
        }
        Ok(has_text)
    })
}

/// `to_date` and `to_timestamp`.
pub fn from_text<O: Operands>(c: &O) -> Result<O::Column> {
    let (text, format) = (c.texts(0), c.texts(1)(0));
    let items = date_pattern::items(format);
    make(c, |row| {
        let fields = date_pattern::read(&items, text(row));
        let instant = fields.and_then(|fields| date_pattern::assemble(&fields, c.result().is_timestamp()));
        let refusal = || ValueError(format!("\"{}\" is not a valid date in the format '{format}'", text(row)));
        instant.map(Some).ok_or_else(refusal)
    })
}
