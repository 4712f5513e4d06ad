//! Maps PostgreSQL's types to portable types.

use downdraft_dialects::{DialectKind, MAX_PRECISION, Storage, Type};

use super::wire::{VARCHAR, Wire};

pub const MONEY: u32 = 790;
/// The places of `money`, which the server's `lc_monetary` decides. They stand in for its modifier.
pub const MONEY_SCALE: &str = "scale(0::money::numeric)";

/// The portable and the native type of a column that is `declared` as the type `base`, or as a domain over it. The
/// native type is the base wherever that decides how a value is stored.
pub fn of_column<'a>(oid: u32, modifier: i32, declared: &'a str, base: &'a str) -> (Type, &'a str) {
    let ty = portable(oid, modifier, base);
    let is_plain = DialectKind::Postgres.dialect().storage(&Type::Text, &ty, base) == Storage::Plain;
    let native = if is_plain && ty != Type::Json { declared } else { base };
    (ty, native)
}

/// `modifier` is -1 where the type has none.
pub fn portable(oid: u32, modifier: i32, name: &str) -> Type {
    let length = u32::try_from(modifier - 4).ok();
    let digits = u8::try_from(modifier).unwrap_or(6);
    match Wire::of_oid(oid) {
        None if oid == MONEY => Type::decimal(19, digits),
        None => Type::Other(name.into()),
        Some(Wire::Bool) => Type::Boolean,
        Some(Wire::Bytea) => Type::Binary,
        Some(Wire::Int2) => Type::SmallInt,
        Some(Wire::Int4) => Type::Int,
        Some(Wire::Int8) => Type::BigInt,
        Some(Wire::Float4) => Type::Real,
        Some(Wire::Float8) => Type::Double,
        Some(Wire::Numeric) => match length.map(|packed| (packed >> 16, packed & 0xFFFF)) {
            Some((precision, scale)) if precision <= MAX_PRECISION.into() && scale <= precision => {
                Type::decimal(precision as u8, scale as u8)
            }
            _ => Type::Numeric,
        },
        Some(Wire::Text) => length.filter(|_| oid == VARCHAR).map_or(Type::Text, Type::Varchar),
        Some(Wire::Bpchar) => length.map_or(Type::Text, Type::Char),
        Some(Wire::Json | Wire::Jsonb) => Type::Json,
        Some(Wire::Uuid) => Type::Uuid,
        Some(Wire::Date) => Type::Date,
        Some(Wire::Time) => Type::Time,
        Some(Wire::Timestamp) => Type::Timestamp(digits),
        Some(Wire::TimestampTz) => Type::TimestampTz(digits),
    }
}
