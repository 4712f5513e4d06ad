//! One value between a database's wire format and Arrow, borrowed from either.

use std::io::Write;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int64Type, Time64MicrosecondType,
    TimestampMicrosecondType,
};
use chrono::{Datelike, NaiveDate};
use downdraft_dialects::Decimal;

pub const MICROS_PER_DAY: i64 = 86_400_000_000;
const EPOCH_FROM_YEAR_ONE: i32 = 719_163;
const YEARS_1_TO_9999: std::ops::RangeInclusive<i64> = -719_162..=2_932_896;

/// Dates count days and timestamps microseconds from 1970, with the extremes for infinity.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    Null,
    Boolean(bool),
    Integer(i64),
    Decimal(Decimal),
    Real(f32),
    Double(f64),
    /// UTF-8, which is checked only once it is in a batch.
    Text(&'a [u8]),
    Binary(&'a [u8]),
    Date(i32),
    Time(i64),
    Timestamp(i64),
}

/// Why a value cannot be held, beginning with the value.
#[derive(Debug, PartialEq)]
pub struct Unfit(pub Box<str>);

impl Unfit {
    #[cold]
    pub fn new(value: impl std::fmt::Display, why: impl std::fmt::Display) -> Self {
        Self(format!("{value} {why}").into())
    }
}

impl Cell<'_> {
    /// Appends the spelling that PostgreSQL reads, which is the ISO one for the years 1 to 9999.
    pub fn write_text(self, out: &mut Vec<u8>) {
        match self {
            Self::Null => out.extend(b"NULL"),
            Self::Boolean(value) => out.extend(if value { &b"true"[..] } else { b"false" }),
            Self::Integer(value) => out.extend(itoa::Buffer::new().format(value).bytes()),
            Self::Decimal(value) => write_display(value, out),
            Self::Real(value) => write_display(format_args!("{value:?}"), out),
            Self::Double(value) => write_display(format_args!("{value:?}"), out),
            Self::Text(bytes) => out.extend_from_slice(bytes),
            Self::Binary(bytes) => {
                out.extend(b"\\x");
                bytes.iter().for_each(|byte| write_display(format_args!("{byte:02x}"), out));
            }
            Self::Date(i32::MAX) | Self::Timestamp(i64::MAX) => out.extend(b"infinity"),
            Self::Date(i32::MIN) | Self::Timestamp(i64::MIN) => out.extend(b"-infinity"),
            Self::Date(days) => write_date(days.into(), None, out),
            Self::Time(micros) => write_time(micros, out),
            Self::Timestamp(micros) => {
                write_date(micros.div_euclid(MICROS_PER_DAY), Some(micros.rem_euclid(MICROS_PER_DAY)), out);
            }
        }
    }

    /// For databases whose years have four digits.
    pub fn within_calendar(self, database: &str) -> Result<Self, Unfit> {
        let days = match self {
            Self::Date(days) => days.into(),
            Self::Timestamp(micros) => micros.div_euclid(MICROS_PER_DAY),
            _ => return Ok(self),
        };
        match YEARS_1_TO_9999.contains(&days) {
            true => Ok(self),
            false => Err(Unfit::new(self, format_args!("is outside the years 1 to 9999, which {database} holds"))),
        }
    }
}

/// For messages.
impl std::fmt::Display for Cell<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut text = Vec::new();
        self.write_text(&mut text);
        let quote = if matches!(self, Self::Text(_)) { "'" } else { "" };
        write!(f, "{quote}{}{quote}", shortened(&String::from_utf8_lossy(&text)))
    }
}

/// The start of a value, fit for one line of a terminal.
pub fn shortened(text: &str) -> String {
    const SHOWN: usize = 60;
    let shown = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    let start: String = text.chars().take(SHOWN).map(shown).collect();
    if text.chars().nth(SHOWN).is_some() { start + "..." } else { start }
}

pub fn days_from_civil(year: i32, month: u32, day: u32) -> Option<i32> {
    Some(NaiveDate::from_ymd_opt(year, month, day)?.num_days_from_ce() - EPOCH_FROM_YEAR_ONE)
}

fn write_display(value: impl std::fmt::Display, out: &mut Vec<u8>) {
    write!(out, "{value}").expect("a vector takes any bytes");
}

fn write_date(days: i64, time: Option<i64>, out: &mut Vec<u8>) {
    // The calendar repeats every 400 years, and PostgreSQL's reaches further than chrono's.
    const CYCLE_DAYS: i64 = 146_097;
    let date = NaiveDate::from_num_days_from_ce_opt(days.rem_euclid(CYCLE_DAYS) as i32 + EPOCH_FROM_YEAR_ONE)
        .expect("the date is within 400 years of 1970");
    let year = i64::from(date.year()) + days.div_euclid(CYCLE_DAYS) * 400;
    write_padded(if year > 0 { year } else { 1 - year }, 4, out);
    for part in [date.month(), date.day()] {
        out.push(b'-');
        write_padded(part.into(), 2, out);
    }
    if let Some(micros) = time {
        out.push(b' ');
        write_time(micros, out);
    }
    if year <= 0 {
        out.extend(b" BC");
    }
}

fn write_time(micros: i64, out: &mut Vec<u8>) {
    let (seconds, fraction) = (micros / 1_000_000, micros % 1_000_000);
    write_padded(seconds / 3600, 2, out);
    for part in [seconds / 60 % 60, seconds % 60] {
        out.push(b':');
        write_padded(part, 2, out);
    }
    if fraction != 0 {
        out.push(b'.');
        write_padded(fraction, 6, out);
    }
}

fn write_padded(number: i64, width: usize, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number);
    out.extend(std::iter::repeat_n(b'0', width.saturating_sub(digits.len())));
    out.extend_from_slice(digits.as_bytes());
}

/// One column of a batch, read without a downcast for each value.
pub struct Cells<'a> {
    nulls: Option<&'a NullBuffer>,
    values: Values<'a>,
}

enum Values<'a> {
    Boolean(&'a BooleanBuffer),
    Integer(&'a [i64]),
    Decimal(&'a [i128], u8),
    Real(&'a [f32]),
    Double(&'a [f64]),
    Text(&'a [i32], &'a [u8]),
    Binary(&'a [i32], &'a [u8]),
    Date(&'a [i32]),
    Time(&'a [i64]),
    Timestamp(&'a [i64]),
}

impl<'a> Cells<'a> {
    pub fn of(batch: &'a RecordBatch) -> Vec<Self> {
        batch.columns().iter().map(|array| Self::new(array)).collect()
    }

    fn new(array: &'a dyn Array) -> Self {
        let values = match array.data_type() {
            DataType::Boolean => Values::Boolean(array.as_boolean().values()),
            DataType::Int64 => Values::Integer(array.as_primitive::<Int64Type>().values()),
            DataType::Decimal128(_, scale) => {
                Values::Decimal(array.as_primitive::<Decimal128Type>().values(), *scale as u8)
            }
            DataType::Float32 => Values::Real(array.as_primitive::<Float32Type>().values()),
            DataType::Float64 => Values::Double(array.as_primitive::<Float64Type>().values()),
            DataType::Date32 => Values::Date(array.as_primitive::<Date32Type>().values()),
            DataType::Time64(_) => Values::Time(array.as_primitive::<Time64MicrosecondType>().values()),
            DataType::Timestamp(..) => Values::Timestamp(array.as_primitive::<TimestampMicrosecondType>().values()),
            DataType::Binary => {
                let array = array.as_binary::<i32>();
                Values::Binary(array.value_offsets(), array.value_data())
            }
            _ => {
                let array = array.as_string::<i32>();
                Values::Text(array.value_offsets(), array.value_data())
            }
        };
        Self { nulls: array.nulls().filter(|nulls| nulls.null_count() > 0), values }
    }

    /// The values of a text column, end to end.
    pub fn all_text(&self) -> &'a [u8] {
        match self.values {
            Values::Text([first, .., last], bytes) => &bytes[*first as usize..*last as usize],
            _ => &[],
        }
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> Cell<'a> {
        let span = |offsets: &[i32]| offsets[row] as usize..offsets[row + 1] as usize;
        match self.values {
            _ if self.nulls.is_some_and(|nulls| nulls.is_null(row)) => Cell::Null,
            Values::Boolean(values) => Cell::Boolean(values.value(row)),
            Values::Integer(values) => Cell::Integer(values[row]),
            Values::Decimal(values, scale) => Cell::Decimal(Decimal { units: values[row], scale }),
            Values::Real(values) => Cell::Real(values[row]),
            Values::Double(values) => Cell::Double(values[row]),
            Values::Text(offsets, bytes) => Cell::Text(&bytes[span(offsets)]),
            Values::Binary(offsets, bytes) => Cell::Binary(&bytes[span(offsets)]),
            Values::Date(values) => Cell::Date(values[row]),
            Values::Time(values) => Cell::Time(values[row]),
            Values::Timestamp(values) => Cell::Timestamp(values[row]),
        }
    }
}

/// Shipped keys as one JSON array with an array for each key, in the forms in which tables store them.
pub fn keys_as_json(keys: &RecordBatch) -> String {
    let columns = Cells::of(keys);
    let json = |cell: Cell| {
        let mut bytes = Vec::new();
        cell.write_text(&mut bytes);
        let text = String::from_utf8_lossy(&bytes);
        match cell {
            Cell::Boolean(value) => u8::from(value).to_string(),
            Cell::Integer(_) | Cell::Decimal(_) => text.into_owned(),
            Cell::Real(value) => serde_json::Value::from(f64::from(value)).to_string(),
            Cell::Double(value) => serde_json::Value::from(value).to_string(),
            _ => serde_json::Value::from(text).to_string(),
        }
    };
    let key = |row| columns.iter().map(|column| json(column.get(row))).collect::<Vec<_>>().join(",");
    format!("[{}]", (0..keys.num_rows()).map(|row| format!("[{}]", key(row))).collect::<Vec<_>>().join(","))
}
