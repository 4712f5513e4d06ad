//! The binary forms of the types that we read and write without the server's help.

use downdraft_dialects::{Decimal, Type};

use super::numeric::{self, Numeric};
use crate::connectors::cell::{Cell, Unfit};
use crate::connectors::convert;

pub const DAYS_TO_2000: i32 = 10_957;
pub const MICROS_TO_2000: i64 = 946_684_800_000_000;
const JSONB_VERSION: u8 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wire {
    Bool,
    Bytea,
    Int2,
    Int4,
    Int8,
    Float4,
    Float8,
    Numeric,
    Text,
    Bpchar,
    Json,
    Jsonb,
    Uuid,
    Date,
    Time,
    Timestamp,
    TimestampTz,
}

/// Each with the OIDs of its type and of an array of it. The first of a kind is the one for parameters.
const TYPES: &[(Wire, u32, u32)] = &[
    (Wire::Bool, 16, 1000),
    (Wire::Bytea, 17, 1001),
    (Wire::Int2, 21, 1005),
    (Wire::Int4, 23, 1007),
    (Wire::Int8, 20, 1016),
    (Wire::Float4, 700, 1021),
    (Wire::Float8, 701, 1022),
    (Wire::Numeric, 1700, 1231),
    (Wire::Text, 25, 1009),
    (Wire::Text, VARCHAR, 1015),
    (Wire::Text, 19, 1003),
    (Wire::Bpchar, 1042, 1014),
    (Wire::Json, 114, 199),
    (Wire::Jsonb, 3802, 3807),
    (Wire::Uuid, 2950, 2951),
    (Wire::Date, 1082, 1182),
    (Wire::Time, 1083, 1183),
    (Wire::Timestamp, 1114, 1115),
    (Wire::TimestampTz, 1184, 1185),
];
pub const VARCHAR: u32 = 1043;

impl Wire {
    pub fn of_oid(oid: u32) -> Option<Self> {
        TYPES.iter().find(|entry| entry.1 == oid).map(|entry| entry.0)
    }

    /// How a parameter of a type is sent.
    pub fn of_type(ty: &Type) -> Self {
        match ty {
            Type::Boolean => Self::Bool,
            Type::SmallInt | Type::Int | Type::BigInt => Self::Int8,
            Type::Decimal { .. } | Type::Numeric => Self::Numeric,
            Type::Real => Self::Float4,
            Type::Double => Self::Float8,
            Type::Text | Type::Varchar(_) | Type::Char(_) | Type::Json | Type::Other(_) => Self::Text,
            Type::Date => Self::Date,
            Type::Time => Self::Time,
            Type::Timestamp(_) => Self::Timestamp,
            Type::TimestampTz(_) => Self::TimestampTz,
            Type::Binary => Self::Bytea,
            Type::Uuid => Self::Uuid,
        }
    }

    /// The OIDs of the type and of an array of it.
    pub fn oids(self) -> (u32, u32) {
        TYPES.iter().find(|entry| entry.0 == self).map(|entry| (entry.1, entry.2)).expect("every wire is listed")
    }

    /// Whether [`encode`](Self::encode) takes the values of a type.
    pub fn takes(self, ty: &Type) -> bool {
        match (self, Self::of_type(ty)) {
            (Self::Int2 | Self::Int4 | Self::Numeric, Self::Int8)
            | (Self::Bpchar | Self::Json | Self::Jsonb, Self::Text)
            | (Self::Timestamp | Self::TimestampTz, Self::Timestamp | Self::TimestampTz) => true,
            (own, natural) => own == natural,
        }
    }

    /// `scratch` holds the text of values that are not sent as text.
    #[inline(always)]
    pub fn decode<'a>(self, bytes: &'a [u8], scratch: &'a mut Vec<u8>) -> Result<Cell<'a>, Unfit> {
        self.try_decode(bytes, scratch).ok_or_else(|| Unfit::new("the value", "is beyond what Downdraft can hold"))
    }

    #[inline(always)]
    fn try_decode<'a>(self, bytes: &'a [u8], scratch: &'a mut Vec<u8>) -> Option<Cell<'a>> {
        Some(match self {
            Self::Text | Self::Json => Cell::Text(bytes),
            Self::Bpchar => Cell::Text(convert::without_padding(bytes)),
            Self::Jsonb => Cell::Text(bytes.strip_prefix(&[JSONB_VERSION])?),
            Self::Bytea => Cell::Binary(bytes),
            Self::Bool => Cell::Boolean(*bytes.first()? != 0),
            Self::Int2 => Cell::Integer(i16::from_be_bytes(bytes.try_into().ok()?).into()),
            Self::Int4 => Cell::Integer(i32::from_be_bytes(bytes.try_into().ok()?).into()),
            Self::Int8 => Cell::Integer(i64::from_be_bytes(bytes.try_into().ok()?)),
            Self::Float4 => Cell::Real(f32::from_be_bytes(bytes.try_into().ok()?)),
            Self::Float8 => Cell::Double(f64::from_be_bytes(bytes.try_into().ok()?)),
            Self::Time => Cell::Time(i64::from_be_bytes(bytes.try_into().ok()?)),
            Self::Date => Cell::Date(match i32::from_be_bytes(bytes.try_into().ok()?) {
                infinite @ (i32::MIN | i32::MAX) => infinite,
                days => days.checked_add(DAYS_TO_2000)?,
            }),
            Self::Timestamp | Self::TimestampTz => Cell::Timestamp(match i64::from_be_bytes(bytes.try_into().ok()?) {
                infinite @ (i64::MIN | i64::MAX) => infinite,
                micros => micros.checked_add(MICROS_TO_2000)?,
            }),
            Self::Numeric => {
                let number = Numeric::read(bytes)?;
                match number.short() {
                    Some(number) => Cell::Decimal(number),
                    None => {
                        scratch.clear();
                        number.write_text(scratch);
                        Cell::Text(scratch)
                    }
                }
            }
            Self::Uuid => {
                scratch.clear();
                convert::text(Cell::Binary(bytes), &Type::Uuid, scratch)?;
                Cell::Text(scratch)
            }
        })
    }

    /// Appends the value after its length, as in a row of COPY or an array.
    #[inline(always)]
    pub fn encode_field(self, cell: Cell, out: &mut Vec<u8>) -> Result<(), Unfit> {
        out.extend_from_slice(&(-1i32).to_be_bytes());
        if !matches!(cell, Cell::Null) {
            let start = out.len();
            self.encode(cell, out)?;
            let length = (out.len() - start) as i32;
            out[start - 4..start].copy_from_slice(&length.to_be_bytes());
        }
        Ok(())
    }

    #[inline(always)]
    pub fn encode(self, cell: Cell, out: &mut Vec<u8>) -> Result<(), Unfit> {
        self.try_encode(cell, out).ok_or_else(|| Unfit::new(cell, format_args!("is out of range for {}", self.name())))
    }

    #[inline(always)]
    fn try_encode(self, cell: Cell, out: &mut Vec<u8>) -> Option<()> {
        match (self, cell) {
            (Self::Text | Self::Bpchar | Self::Json, Cell::Text(bytes)) | (Self::Bytea, Cell::Binary(bytes)) => {
                out.extend_from_slice(bytes);
            }
            (Self::Jsonb, Cell::Text(bytes)) => {
                out.push(JSONB_VERSION);
                out.extend_from_slice(bytes);
            }
            (Self::Bool, Cell::Boolean(value)) => out.push(value.into()),
            (Self::Int2, Cell::Integer(value)) => out.extend_from_slice(&i16::try_from(value).ok()?.to_be_bytes()),
            (Self::Int4, Cell::Integer(value)) => out.extend_from_slice(&i32::try_from(value).ok()?.to_be_bytes()),
            (Self::Int8, Cell::Integer(value)) | (Self::Time, Cell::Time(value)) => {
                out.extend_from_slice(&value.to_be_bytes());
            }
            (Self::Float4, Cell::Real(value)) => out.extend_from_slice(&value.to_be_bytes()),
            (Self::Float8, Cell::Double(value)) => out.extend_from_slice(&value.to_be_bytes()),
            (Self::Numeric, Cell::Decimal(value)) => numeric::write_decimal(value, out),
            (Self::Numeric, Cell::Integer(value)) => {
                numeric::write_decimal(Decimal { units: value.into(), scale: 0 }, out);
            }
            (Self::Numeric, Cell::Text(text)) => numeric::write_spelled(text, out)?,
            (Self::Uuid, Cell::Text(text)) => out.extend_from_slice(uuid::Uuid::try_parse_ascii(text).ok()?.as_bytes()),
            (Self::Date, Cell::Date(days)) => {
                let days = if matches!(days, i32::MIN | i32::MAX) { days } else { days.checked_sub(DAYS_TO_2000)? };
                out.extend_from_slice(&days.to_be_bytes());
            }
            (Self::Timestamp | Self::TimestampTz, Cell::Timestamp(micros)) => {
                let infinite = matches!(micros, i64::MIN | i64::MAX);
                out.extend_from_slice(
                    &if infinite { micros } else { micros.checked_sub(MICROS_TO_2000)? }.to_be_bytes(),
                );
            }
            _ => return None,
        }
        Some(())
    }

    fn name(self) -> String {
        match self {
            Self::Int2 => "smallint".into(),
            Self::Int4 => "integer".into(),
            other => format!("{other:?}").to_lowercase(),
        }
    }
}
