//! One value between a database's wire format and Arrow, borrowed from either.

use std::fmt::{self, Write};

use arrow::array::{Array, AsArray, RecordBatch, StringArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int64Type, Time64MicrosecondType,
    TimestampMicrosecondType,
};
use downdraft_dialects::Decimal;
use downdraft_dialects::values::calendar::{COMMON_YEARS, DAY};
use downdraft_dialects::values::print::{self, Style};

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

/// Why a column cannot hold a value. The text begins with the value.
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
            Self::Text(bytes) => out.extend_from_slice(bytes),
            _ => _ = self.print(&mut Bytes(out)),
        }
    }

    fn print(self, out: &mut impl Write) -> fmt::Result {
        match self {
            Self::Null => out.write_str("NULL"),
            Self::Boolean(value) => write!(out, "{value}"),
            Self::Integer(value) => out.write_str(itoa::Buffer::new().format(value)),
            Self::Decimal(value) => write!(out, "{value}"),
            Self::Real(value) => write!(out, "{value:?}"),
            Self::Double(value) => write!(out, "{value:?}"),
            // Only messages print text here, and they must be able to show text that is not UTF-8.
            Self::Text(bytes) => out.write_str(&String::from_utf8_lossy(bytes)),
            Self::Binary(bytes) => print::binary(out, bytes),
            Self::Date(days) => print::date(out, days),
            Self::Time(micros) => print::time(out, micros, Style::Iso),
            Self::Timestamp(micros) => print::timestamp(out, micros, Style::Iso),
        }
    }

    /// For databases whose years have four digits.
    pub fn within_calendar(self, database: &str) -> Result<Self, Unfit> {
        let instant = match self {
            Self::Date(days) => i64::from(days).saturating_mul(DAY),
            Self::Timestamp(micros) => micros,
            _ => return Ok(self),
        };
        match COMMON_YEARS.contains(&instant) {
            true => Ok(self),
            false => Err(Unfit::new(self, format_args!("is outside the years 1 to 9999, which {database} holds"))),
        }
    }
}

/// Prints into a buffer of bytes.
struct Bytes<'a>(&'a mut Vec<u8>);

impl Write for Bytes<'_> {
    #[inline]
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.extend_from_slice(text.as_bytes());
        Ok(())
    }
}

/// For messages.
impl fmt::Display for Cell<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        self.print(&mut text)?;
        let quote = if matches!(self, Self::Text(_)) { "'" } else { "" };
        write!(f, "{quote}{}{quote}", shortened(&text))
    }
}

/// Cuts a value short and escapes its control characters, so that it fits one line of a terminal.
pub fn shortened(text: &str) -> String {
    const SHOWN: usize = 60;
    let shown = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    let start: String = text.chars().take(SHOWN).map(shown).collect();
    if text.chars().nth(SHOWN).is_some() { start + "..." } else { start }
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
    Text(&'a StringArray),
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
            _ => Values::Text(array.as_string()),
        };
        Self { nulls: array.nulls().filter(|nulls| nulls.null_count() > 0), values }
    }

    /// The values of a text column, end to end.
    pub fn all_text(&self) -> &'a [u8] {
        match self.values {
            Values::Text(texts) => {
                let offsets = texts.value_offsets();
                &texts.value_data()[offsets[0] as usize..offsets[offsets.len() - 1] as usize]
            }
            _ => &[],
        }
    }

    /// A value in the spelling of [`Cell::write_text`]. `scratch` holds it unless it is text already.
    pub fn text<'s>(&'s self, row: usize, scratch: &'s mut String) -> &'s str {
        if let (Values::Text(texts), Cell::Text(_)) = (&self.values, self.get(row)) {
            return texts.value(row);
        }
        scratch.clear();
        let _ = self.get(row).print(scratch);
        scratch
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
            Values::Text(texts) => Cell::Text(texts.value(row).as_bytes()),
            Values::Binary(offsets, bytes) => Cell::Binary(&bytes[span(offsets)]),
            Values::Date(values) => Cell::Date(values[row]),
            Values::Time(values) => Cell::Time(values[row]),
            Values::Timestamp(values) => Cell::Timestamp(values[row]),
        }
    }
}

/// Shipped keys as a JSON array with one inner array per key, in stored form.
pub fn keys_as_json(keys: &RecordBatch) -> String {
    let columns = Cells::of(keys);
    let json = |column: &Cells, row| match column.get(row) {
        Cell::Boolean(value) => u8::from(value).to_string(),
        Cell::Integer(_) | Cell::Decimal(_) => column.text(row, &mut String::new()).to_owned(),
        Cell::Real(value) => serde_json::Value::from(f64::from(value)).to_string(),
        Cell::Double(value) => serde_json::Value::from(value).to_string(),
        _ => serde_json::Value::from(column.text(row, &mut String::new())).to_string(),
    };
    let key = |row| columns.iter().map(|column| json(column, row)).collect::<Vec<_>>().join(",");
    format!("[{}]", (0..keys.num_rows()).map(|row| format!("[{}]", key(row))).collect::<Vec<_>>().join(","))
}
