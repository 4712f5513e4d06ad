//! How a value of each type is read, printed and computed with. The compiler, the engine, the files and the connectors
//! all use this code, so they cannot disagree.

pub mod calendar;
pub(crate) mod date_pattern;
pub(crate) mod decimal;
pub mod file_pattern;
pub mod json;
pub mod moment;
pub mod number;
pub mod number_pattern;
mod numeric;
pub mod parse;
pub mod print;
pub mod text;
pub mod zone;

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use chrono::{NaiveDate, NaiveDateTime, NaiveTime};

pub use self::decimal::Decimal;
use self::moment::Notation;
pub use self::numeric::Numeric;
use self::print::Style;
use crate::Type;

/// Why an operation has no result for a value, worded for users.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ValueError(pub String);

pub type Result<T> = std::result::Result<T, ValueError>;

pub fn invalid<T>(message: impl Into<String>) -> Result<T> {
    Err(ValueError(message.into()))
}

#[cold]
pub(crate) fn out_of_range(ty: &Type) -> ValueError {
    ValueError(format!("a value is out of range for {ty}"))
}

/// Why text is not a value of a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misfit {
    Unreadable,
    /// `1.234` is ambiguous without a known decimal mark.
    DoubtfulMark,
    /// `03/04/2024` is ambiguous without a known order of day and month.
    DoubtfulOrder,
}

/// One value. Its [`Type`] is kept separately.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Boolean(bool),
    Integer(i64),
    /// Has the scale of its type.
    Decimal(Decimal),
    Float(f64),
    /// Also the text form of `numeric`, `uuid`, `json` and a database's own types.
    Text(Arc<str>),
    Date(NaiveDate),
    Time(NaiveTime),
    /// In UTC, for `timestamptz`.
    Timestamp(NaiveDateTime),
    Binary(Arc<[u8]>),
}

impl Value {
    /// Reads text as CAST does, except that dates must be in ISO notation, and text that is too long is not cut.
    pub fn parse(text: &str, ty: &Type) -> Option<Self> {
        let bare = parse::bare(text);
        Some(match ty {
            Type::Boolean => Self::Boolean(parse::boolean(bare)?),
            Type::SmallInt | Type::Int | Type::BigInt => {
                let (low, high) = ty.integer_range()?;
                Self::Integer(bare.parse().ok().filter(|number| (low..=high).contains(number))?)
            }
            Type::Decimal { precision, scale } => {
                let number = Decimal { units: Numeric::parse(bare)?.units(*scale)?, scale: *scale };
                (number.precision() <= *precision).then_some(Self::Decimal(number))?
            }
            Type::Numeric => Self::Text(Numeric::parse(bare)?.to_string().into()),
            Type::Real => Self::Float(parse::float::<f32>(bare)?.into()),
            Type::Double => Self::Float(parse::float(bare)?),
            Type::Varchar(length) | Type::Char(length) if text.chars().count() > *length as usize => return None,
            Type::Json if !parse::is_json(text) => return None,
            Type::Text | Type::Varchar(_) | Type::Char(_) | Type::Json | Type::Other(_) => Self::Text(text.into()),
            Type::Date | Type::Time | Type::Timestamp(_) | Type::TimestampTz(_) => {
                Self::of_instant(parse::instant(bare, ty, Notation::Iso)?, ty)?
            }
            Type::Binary => Self::Binary(parse::binary(text)?.into()),
            Type::Uuid => Self::Text(parse::uuid(bare)?.to_string().into()),
        })
    }

    /// A date, time or timestamp from microseconds. There is none for an infinity, or for the time 24:00.
    pub(crate) fn of_instant(instant: i64, ty: &Type) -> Option<Self> {
        let civil = calendar::civil(instant).ok()?;
        match ty {
            Type::Date => Some(Self::Date(civil.date())),
            Type::Time => (instant < calendar::DAY).then(|| Self::Time(civil.time())),
            _ => Some(Self::Timestamp(civil)),
        }
    }

    /// The microseconds of a date, time or timestamp.
    pub(crate) fn instant(&self) -> Option<i64> {
        match self {
            Self::Date(date) => Some(calendar::midnight(*date)),
            Self::Time(time) => Some(calendar::since_midnight(*time)),
            Self::Timestamp(timestamp) => Some(timestamp.and_utc().timestamp_micros()),
            _ => None,
        }
    }

    /// The order of two values of a type. It is `None` for NULL, and for types that only the engine compares.
    pub(crate) fn compare(&self, other: &Self, ty: &Type) -> Option<Ordering> {
        Some(match (self, other) {
            (Self::Boolean(a), Self::Boolean(b)) => a.cmp(b),
            (Self::Integer(a), Self::Integer(b)) => a.cmp(b),
            (Self::Decimal(a), Self::Decimal(b)) if a.scale == b.scale => a.units.cmp(&b.units),
            (Self::Text(a), Self::Text(b)) if ty.is_text() => a.cmp(b),
            _ => self.instant()?.cmp(&other.instant()?),
        })
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }
}

/// The format shown to users.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Boolean(value) => value.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Decimal(value) => value.fmt(f),
            Self::Float(value) => value.fmt(f),
            Self::Text(value) => value.fmt(f),
            Self::Date(value) => print::date(f, value.to_epoch_days()),
            Self::Time(value) => print::time(f, calendar::since_midnight(*value), Style::Iso),
            Self::Timestamp(value) => print::timestamp(f, value.and_utc().timestamp_micros(), Style::Iso),
            Self::Binary(bytes) => print::binary(f, bytes),
        }
    }
}
