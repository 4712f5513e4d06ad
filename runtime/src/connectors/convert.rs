//! Turns what a database sent into the wanted type, where the two differ. Nothing is cut, except that decimals round.

use chrono::Timelike;
use downdraft_dialects::{Decimal, MAX_PRECISION, Type, Value};

use super::cell::{Cell, MICROS_PER_DAY, days_from_civil};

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

/// A float counts as the shortest decimal that gives it back.
pub fn exact(cell: Cell) -> Option<Decimal> {
    match cell {
        Cell::Integer(value) => Some(Decimal { units: value.into(), scale: 0 }),
        Cell::Decimal(value) => Some(value),
        Cell::Real(value) => Decimal::parse(&value.to_string()),
        Cell::Double(value) => Decimal::parse(&value.to_string()),
        Cell::Text(text) => short_decimal(text).or_else(|| {
            let text = str::from_utf8(text).ok()?;
            // A server may pad a fraction with more zeros than a decimal has digits.
            let padded = text.contains('.') && !text.contains(['e', 'E']);
            Decimal::parse(text).or_else(|| Decimal::parse(padded.then(|| text.trim_end_matches('0'))?))
        }),
        _ => None,
    }
}

/// Plain digits that fit 64 bits, which is nearly every decimal that arrives as text.
fn short_decimal(text: &[u8]) -> Option<Decimal> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    if digits.len() > 18 || !digits.first()?.is_ascii_digit() {
        return None;
    }
    let (mut units, mut scale) = (0i64, None);
    for (position, byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => units = units * 10 + i64::from(byte - b'0'),
            b'.' if scale.is_none() => scale = Some((digits.len() - position - 1) as u8),
            _ => return None,
        }
    }
    Some(Decimal { units: if digits.len() < text.len() { -units } else { units }.into(), scale: scale.unwrap_or(0) })
}

pub fn double(cell: Cell) -> Option<f64> {
    match cell {
        Cell::Integer(value) => Some(value as f64),
        Cell::Real(value) => Some(value.into()),
        Cell::Double(value) => Some(value),
        Cell::Decimal(value) => value.to_string().parse().ok(),
        Cell::Text(text) => str::from_utf8(text).ok()?.parse().ok(),
        _ => None,
    }
}

pub fn real(cell: Cell) -> Option<f32> {
    let wide = double(cell)?;
    Some(wide as f32).filter(|narrow| narrow.is_finite() || !wide.is_finite())
}

pub fn date(cell: Cell, ty: &Type) -> Option<i32> {
    let micros = timestamp(cell, ty)?;
    (micros % MICROS_PER_DAY == 0).then_some((micros / MICROS_PER_DAY) as i32)
}

pub fn time(cell: Cell) -> Option<i64> {
    let Cell::Text(text) = cell else { return None };
    plain_time(text).or_else(|| match Value::parse(str::from_utf8(text).ok()?, &Type::Time)? {
        Value::Time(time) => {
            Some(i64::from(time.num_seconds_from_midnight()) * 1_000_000 + i64::from(time.nanosecond() / 1000))
        }
        _ => None,
    })
}

pub fn timestamp(cell: Cell, ty: &Type) -> Option<i64> {
    match cell {
        Cell::Date(i32::MAX) => Some(i64::MAX),
        Cell::Date(i32::MIN) => Some(i64::MIN),
        Cell::Date(days) => i64::from(days).checked_mul(MICROS_PER_DAY),
        Cell::Timestamp(micros) => Some(micros),
        Cell::Text(text) => plain_timestamp(text).or_else(|| {
            let ty = if ty.is_timestamp() { ty } else { &Type::Timestamp(6) };
            match Value::parse(str::from_utf8(text).ok()?, ty)? {
                Value::Timestamp(value) => Some(value.and_utc().timestamp_micros()),
                _ => None,
            }
        }),
        _ => None,
    }
}

/// `YYYY-MM-DD`, perhaps with a space and a plain time.
fn plain_timestamp(text: &[u8]) -> Option<i64> {
    let ([y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1], rest) = text.split_first_chunk().map(|(a, b)| (*a, b))? else {
        return None;
    };
    let days = days_from_civil(number(&[y0, y1, y2, y3])? as i32, number(&[m0, m1])?, number(&[d0, d1])?)?;
    let micros = if rest.is_empty() { 0 } else { plain_time(rest.strip_prefix(b" ")?)? };
    Some(i64::from(days) * MICROS_PER_DAY + micros)
}

/// `HH:MM:SS`, perhaps with up to six more digits.
fn plain_time(text: &[u8]) -> Option<i64> {
    let ([h0, h1, b':', m0, m1, b':', s0, s1], rest) = text.split_first_chunk().map(|(a, b)| (*a, b))? else {
        return None;
    };
    let sixtieth = |digits: &[u8]| number(digits).filter(|part| *part < 60);
    let seconds = (number(&[h0, h1])? * 60 + sixtieth(&[m0, m1])?) * 60 + sixtieth(&[s0, s1])?;
    let fraction = match rest {
        [] => 0,
        [b'.', digits @ ..] if digits.len() <= 6 => number(digits)? * 10u32.pow(6 - digits.len() as u32),
        _ => return None,
    };
    Some(i64::from(seconds) * 1_000_000 + i64::from(fraction)).filter(|micros| *micros <= MICROS_PER_DAY)
}

fn number(digits: &[u8]) -> Option<u32> {
    digits.iter().try_fold(0, |number, digit| Some(number * 10 + char::from(*digit).to_digit(10)?))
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
