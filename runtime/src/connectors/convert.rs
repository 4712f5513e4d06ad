//! Converts a database's values to the wanted type. Nothing is truncated, but decimals are rounded.

use downdraft_dialects::values::calendar::DAY;
use downdraft_dialects::values::moment::Notation;
use downdraft_dialects::values::parse;
use downdraft_dialects::{Decimal, MAX_PRECISION, Type};

use super::cell::Cell;

pub fn boolean(cell: Cell) -> Option<bool> {
    match integer(cell)? {
        0 => Some(false),
        1 => Some(true),
        _ => None,
    }
}

pub fn integer(cell: Cell) -> Option<i64> {
    const LIMIT: f64 = 9_223_372_036_854_775_808.0;
    match cell {
        Cell::Boolean(value) => Some(value.into()),
        Cell::Integer(value) => Some(value),
        Cell::Double(value) => (value.fract() == 0.0 && (-LIMIT..LIMIT).contains(&value)).then_some(value as i64),
        _ => {
            let Decimal { units, scale } = exact(cell)?;
            let one = 10i128.checked_pow(scale.into())?;
            (units % one == 0).then(|| (units / one).try_into().ok())?
        }
    }
}

pub fn decimal(cell: Cell, scale: u8) -> Option<i128> {
    let number = exact(cell)?;
    let number = if number.scale == scale { number } else { number.rescale(scale)? };
    (number.units.unsigned_abs() < 10u128.pow(MAX_PRECISION.into())).then_some(number.units)
}

/// A float becomes the shortest decimal that round-trips.
pub fn exact(cell: Cell) -> Option<Decimal> {
    match cell {
        Cell::Integer(value) => Some(Decimal { units: value.into(), scale: 0 }),
        Cell::Decimal(value) => Some(value),
        Cell::Real(value) => Decimal::parse(&value.to_string()),
        Cell::Double(value) => Decimal::parse(&value.to_string()),
        Cell::Text(text) => Decimal::parse_short(text, Some(b'.')).or_else(|| {
            let text = str::from_utf8(text).ok()?;
            // A server may pad a fraction with more zeros than a decimal has digits.
            let padded = text.contains('.') && !text.contains(['e', 'E']);
            Decimal::parse(text).or_else(|| Decimal::parse(padded.then(|| text.trim_end_matches('0'))?))
        }),
        _ => None,
    }
}

pub fn double(cell: Cell) -> Option<f64> {
    match cell {
        Cell::Integer(value) => Some(value as f64),
        Cell::Real(value) => Some(value.into()),
        Cell::Double(value) => Some(value),
        Cell::Decimal(value) => value.to_string().parse().ok(),
        Cell::Text(text) => parse::float(str::from_utf8(text).ok()?),
        _ => None,
    }
}

pub fn real(cell: Cell) -> Option<f32> {
    let wide = double(cell)?;
    Some(wide as f32).filter(|narrow| narrow.is_finite() || !wide.is_finite())
}

pub fn date(cell: Cell, ty: &Type) -> Option<i32> {
    let micros = timestamp(cell, ty)?;
    (micros % DAY == 0).then_some((micros / DAY) as i32)
}

pub fn time(cell: Cell) -> Option<i64> {
    let Cell::Text(text) = cell else { return None };
    parse::instant(parse::bare(str::from_utf8(text).ok()?), &Type::Time, Notation::Iso)
}

pub fn timestamp(cell: Cell, ty: &Type) -> Option<i64> {
    match cell {
        Cell::Date(i32::MAX) => Some(i64::MAX),
        Cell::Date(i32::MIN) => Some(i64::MIN),
        Cell::Date(days) => i64::from(days).checked_mul(DAY),
        Cell::Timestamp(micros) => Some(micros),
        Cell::Text(text) => {
            let unrounded = if matches!(ty, Type::TimestampTz(_)) { Type::TimestampTz(6) } else { Type::Timestamp(6) };
            parse::instant(parse::bare(str::from_utf8(text).ok()?), &unrounded, Notation::Iso)
        }
        _ => None,
    }
}

/// Appends the text form of a type that Arrow holds as text.
pub fn text(cell: Cell, ty: &Type, out: &mut Vec<u8>) -> Option<()> {
    match (ty, cell) {
        (Type::Char(_), Cell::Text(text)) => out.extend_from_slice(without_padding(text)),
        (Type::Uuid, Cell::Text(text) | Cell::Binary(text)) => {
            let uuid = uuid::Uuid::try_parse_ascii(text).or_else(|_| uuid::Uuid::from_slice(text)).ok()?;
            out.extend_from_slice(uuid.hyphenated().encode_lower(&mut uuid::Uuid::encode_buffer()).as_bytes());
        }
        (Type::Uuid, _) | (Type::Numeric, Cell::Binary(_)) => return None,
        (Type::Numeric, Cell::Double(value)) => out.extend(value.is_finite().then(|| value.to_string())?.bytes()),
        // As PostgreSQL's ADBC driver spells them.
        (Type::Numeric, Cell::Text(b"nan")) => out.extend(b"NaN"),
        (Type::Numeric, Cell::Text(text @ (b"inf" | b"-inf"))) => {
            out.extend([&text[..text.len() - 3], b"Infinity"].concat())
        }
        (Type::Numeric, Cell::Text(text)) if !is_numeric(text) => Cell::Decimal(exact(cell)?).write_text(out),
        (_, Cell::Binary(bytes)) => out.extend_from_slice(bytes),
        _ => cell.write_text(out),
    }
    Some(())
}

pub fn without_padding(text: &[u8]) -> &[u8] {
    &text[..text.iter().rposition(|byte| *byte != b' ').map_or(0, |last| last + 1)]
}

/// Whether it is spelled as PostgreSQL spells a `numeric`.
pub fn is_numeric(text: &[u8]) -> bool {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    let is_digits = |part: &[u8]| !part.is_empty() && part.iter().all(u8::is_ascii_digit);
    text == b"NaN" || unsigned == b"Infinity" || unsigned.splitn(2, |byte| *byte == b'.').all(is_digits)
}
