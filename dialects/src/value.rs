use std::fmt;
use std::sync::Arc;

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, SubsecRound, TimeDelta, Timelike};

use crate::{MAX_PRECISION, Type};

/// An exact number: `units` times ten to the power of minus `scale`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Decimal {
    pub units: i128,
    pub scale: u8,
}

impl Decimal {
    /// Reads `-12.50` or `1.5e3`, keeping the scale as written.
    pub fn parse(text: &str) -> Option<Self> {
        let (mantissa, exponent) = match text.split_once(['e', 'E']) {
            Some((mantissa, exponent)) => (mantissa, i32::from(exponent.parse::<i16>().ok()?)),
            None => (text, 0),
        };
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        if !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let units: i128 = format!("{whole}{fraction}").parse().ok()?;
        let scale = i32::try_from(fraction.len()).ok()? - exponent;
        let units = units.checked_mul(10i128.checked_pow((-scale).max(0).unsigned_abs())?)?;
        let decimal = Self { units, scale: u8::try_from(scale.max(0)).ok()? };
        (decimal.precision() <= MAX_PRECISION).then_some(decimal)
    }

    /// The digits that it takes to hold this number.
    pub fn precision(self) -> u8 {
        (self.units.unsigned_abs().checked_ilog10().unwrap_or(0) as u8 + 1).max(self.scale)
    }

    /// Rounds half away from zero. Gives `None` on overflow.
    pub fn rescale(self, scale: u8) -> Option<Self> {
        let factor = 10i128.checked_pow(scale.abs_diff(self.scale).into())?;
        let units = if scale >= self.scale {
            self.units.checked_mul(factor)?
        } else {
            self.units / factor + self.units % factor / (factor / 2)
        };
        Some(Self { units, scale })
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scale = usize::from(self.scale);
        let digits = format!("{:0>width$}", self.units.unsigned_abs(), width = scale + 1);
        let (whole, fraction) = digits.split_at(digits.len() - scale);
        write!(f, "{}{whole}{}{fraction}", if self.units < 0 { "-" } else { "" }, if scale > 0 { "." } else { "" })
    }
}

/// One value. Its [`Type`] travels beside it.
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
    /// Reads text as a value of a type, in ISO spellings. Decimals and timestamps round; nothing is cut.
    pub fn parse(text: &str, ty: &Type) -> Option<Self> {
        let bare = text.trim_ascii();
        Some(match ty {
            Type::Boolean => Self::Boolean(match bare.to_ascii_lowercase().as_str() {
                "t" | "true" | "y" | "yes" | "on" | "1" => true,
                "f" | "false" | "n" | "no" | "off" | "0" => false,
                _ => return None,
            }),
            Type::SmallInt | Type::Int | Type::BigInt => {
                let (low, high) = ty.integer_range()?;
                Self::Integer(bare.parse().ok().filter(|number| (low..=high).contains(number))?)
            }
            Type::Decimal { precision, scale } => {
                Self::Decimal(Decimal::parse(bare)?.rescale(*scale).filter(|number| number.precision() <= *precision)?)
            }
            Type::Numeric => Self::Text(Decimal::parse(bare)?.to_string().into()),
            Type::Real => Self::Float(bare.parse::<f32>().ok()?.into()),
            Type::Double => Self::Float(bare.parse().ok()?),
            Type::Varchar(length) | Type::Char(length) if text.chars().count() > *length as usize => return None,
            Type::Text | Type::Varchar(_) | Type::Char(_) | Type::Json | Type::Other(_) => Self::Text(text.into()),
            Type::Date => Self::Date(parse_timestamp(bare)?.date()),
            Type::Time => Self::Time(bare.parse::<NaiveTime>().ok()?.round_subsecs(6)),
            Type::Timestamp(digits) => Self::Timestamp(rounded(parse_timestamp(bare)?, *digits)),
            Type::TimestampTz(digits) => {
                let zoned = DateTime::parse_from_str(&bare.replacen('T', " ", 1), "%Y-%m-%d %H:%M:%S%.f%#z");
                let instant = zoned.map(|zoned| zoned.naive_utc()).ok().or_else(|| parse_timestamp(bare))?;
                Self::Timestamp(rounded(instant, *digits))
            }
            Type::Binary => Self::Binary(match text.strip_prefix("\\x") {
                Some(hex) => parse_hex(hex)?.into(),
                None => text.as_bytes().into(),
            }),
            Type::Uuid => {
                let hex = bare.trim_matches(['{', '}']).replace('-', "").to_ascii_lowercase();
                parse_hex(&hex).filter(|bytes| bytes.len() == 16)?;
                Self::Text([&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-").into())
            }
        })
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }
}

fn parse_timestamp(text: &str) -> Option<NaiveDateTime> {
    let (date, time) = text.split_once([' ', 'T']).unwrap_or((text, "00:00"));
    // chrono would read 01-02-03 as the year 1.
    date.find('-').filter(|year_digits| *year_digits == 4)?;
    Some(date.parse::<NaiveDate>().ok()?.and_time(time.parse().ok()?))
}

/// As in PostgreSQL, a tie goes away from the year 2000.
fn rounded(instant: NaiveDateTime, digits: u8) -> NaiveDateTime {
    let nudge = TimeDelta::nanoseconds((digits < 6 && instant.year() < 2000).into());
    (instant - nudge).round_subsecs(digits.into())
}

fn parse_hex(hex: &str) -> Option<Vec<u8>> {
    let digit = |byte: Option<&u8>| char::from(*byte?).to_digit(16);
    hex.as_bytes().chunks(2).map(|pair| Some((digit(pair.first())? * 16 + digit(pair.get(1))?) as u8)).collect()
}

/// The spelling that people see. Times have six more digits only if those are not zero.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Boolean(value) => value.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Decimal(value) => value.fmt(f),
            Self::Float(value) => value.fmt(f),
            Self::Text(value) => value.fmt(f),
            Self::Date(value) => value.fmt(f),
            Self::Time(value) => value.format(if value.nanosecond() == 0 { "%T" } else { "%T%.6f" }).fmt(f),
            Self::Timestamp(value) => write!(f, "{} {}", value.date(), Self::Time(value.time())),
            Self::Binary(bytes) => {
                f.write_str("\\x")?;
                bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
            }
        }
    }
}
