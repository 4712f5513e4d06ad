//! Conversions between types.

use std::borrow::Cow;
use std::str::FromStr;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{Decimal128Type, Float32Type, Float64Type, Int64Type};
use downdraft_dialects::{Decimal, Type, Value};

use super::dates::{self, DAY};
use super::exact::{self, Numeric, ten_to};
use super::operands::Operands;
use super::spell::{put, speller};
use super::{read, text};
use crate::engine::internal;
use crate::error::{Error, Result};

pub fn cast(operands: &Operands) -> Result<ArrayRef> {
    let (from, to) = (operands.ty(0), operands.result);
    match from {
        _ if from == to || (from.is_text() && *to == Type::Text) => Ok(operands.values[0].array.clone()),
        _ if to.is_text() => to_text(operands),
        Type::Text | Type::Varchar(_) | Type::Char(_) => from_text(operands),
        Type::Numeric if to.is_integer() => {
            let number = operands.texts(0);
            make_exact(operands, |row| Ok(Numeric::parse(number(row)).and_then(|number| number.units(0))))
        }
        Type::Numeric => from_text(operands),
        Type::Boolean => make_exact(operands, |row| Ok(Some(operands.values[0].array.as_boolean().value(row).into()))),
        Type::SmallInt | Type::Int | Type::BigInt => {
            let integer = operands.integers(0);
            from_exact(operands, 0, |row| integer(row).into())
        }
        Type::Decimal { scale, .. } => from_exact(operands, *scale, operands.natives::<Decimal128Type>(0)),
        Type::Real => {
            let real = operands.natives::<Float32Type>(0);
            from_float(operands, f32::DIGITS, |row| real(row).into())
        }
        Type::Double => from_float(operands, f64::DIGITS, operands.natives::<Float64Type>(0)),
        Type::Date | Type::Timestamp(_) | Type::TimestampTz(_) => {
            let instant = dates::instants(operands, 0);
            dates::make_instants(operands, |row| {
                Ok(match (instant(row), to) {
                    (instant, Type::Timestamp(digits) | Type::TimestampTz(digits)) => dates::round(instant, *digits),
                    (instant, Type::Time) => (!dates::is_infinite(instant)).then(|| instant.rem_euclid(DAY)),
                    (instant, _) => Some(instant),
                })
            })
        }
        _ => Err(internal(format!("{from} is cast to {to}"))),
    }
}

fn to_text(operands: &Operands) -> Result<ArrayRef> {
    let (spell, to) = (speller(operands), operands.result);
    operands.make_texts(|row, out| {
        spell(row, out)?;
        let kept = to.max_length().map_or(out.as_str(), |most| text::split_after(out, most.into()).0);
        out.truncate(if matches!(to, Type::Char(_)) { kept.trim_end_matches(' ') } else { kept }.len());
        Ok(())
    })
}

fn does_not_fit(operands: &Operands, row: usize) -> Error {
    let mut value = String::new();
    let spelled = speller(operands)(row, &mut value);
    spelled.err().unwrap_or_else(|| Error::Data(format!("the value {value} is out of range for {}", operands.result)))
}

/// An integer or decimal result, from its units. `None` is out of range.
fn make_exact(operands: &Operands, units: impl Fn(usize) -> Result<Option<i128>>) -> Result<ArrayRef> {
    let largest = ten_to(operands.result.digits().map_or(0, |(precision, _)| precision)) - 1;
    let range = operands.result.integer_range().map_or(-largest..=largest, |(low, high)| low.into()..=high.into());
    let units = |row| units(row)?.filter(|units| range.contains(units)).ok_or_else(|| does_not_fit(operands, row));
    if operands.result.is_integer() {
        operands.make::<Int64Type>(|row| Ok(units(row)? as i64))
    } else {
        operands.make::<Decimal128Type>(units)
    }
}

fn scale_of(ty: &Type) -> u8 {
    ty.digits().map_or(0, |(_, scale)| scale)
}

fn from_exact(operands: &Operands, scale: u8, units: impl Fn(usize) -> i128) -> Result<ArrayRef> {
    fn nearest<T: FromStr + Default>(units: i128, scale: u8) -> T {
        Decimal { units, scale }.to_string().parse().unwrap_or_default()
    }
    match operands.result {
        Type::Boolean => operands.make_booleans(|row| Ok(units(row) != 0)),
        Type::Numeric => to_text(operands),
        Type::Real => operands.make::<Float32Type>(|row| Ok(nearest(units(row), scale))),
        Type::Double => {
            let divisor = ten_to(scale) as f64;
            // Where a double holds both numbers exactly, their quotient is the nearest.
            operands.make::<Float64Type>(|row| match units(row) {
                units if units.abs() < 1 << f64::MANTISSA_DIGITS && scale <= 22 => Ok(units as i64 as f64 / divisor),
                units => Ok(nearest(units, scale)),
            })
        }
        to => {
            let rescale = exact::rescaler(scale, scale_of(to));
            make_exact(operands, |row| Ok(rescale(units(row))))
        }
    }
}

fn from_float(operands: &Operands, digits: u32, value: impl Fn(usize) -> f64) -> Result<ArrayRef> {
    let exact = |row| Numeric::of_float(value(row), digits as usize);
    match operands.result {
        Type::Double => operands.make::<Float64Type>(|row| Ok(value(row))),
        Type::Real => operands.make::<Float32Type>(|row| {
            let (double, real) = (value(row), value(row) as f32);
            let is_kept = real.is_infinite() == double.is_infinite() && (real == 0.0) == (double == 0.0);
            if is_kept { Ok(real) } else { Err(does_not_fit(operands, row)) }
        }),
        Type::Numeric => operands.make_texts(|row, out| {
            put(out, exact(row));
            Ok(())
        }),
        Type::Decimal { scale, .. } => make_exact(operands, |row| Ok(exact(row).units(*scale))),
        _ => make_exact(operands, |row| Ok(value(row).is_finite().then(|| value(row).round_ties_even() as i128))),
    }
}

fn from_text(operands: &Operands) -> Result<ArrayRef> {
    /// A message shows no more of a value than this.
    const SHOWN_CHARACTERS: i64 = 200;
    let (text, to) = (operands.texts(0), operands.result);
    let refusal = |row| {
        let shown = match text::split_after(text(row), SHOWN_CHARACTERS) {
            (whole, "") => Cow::from(whole),
            (start, _) => format!("{start}...").into(),
        };
        Error::Data(format!("invalid input for type {to}: \"{shown}\""))
    };
    macro_rules! read {
        ($row:ident, $reader:expr) => {
            $reader(read::bare(text($row))).ok_or_else(|| refusal($row))
        };
    }
    match to {
        Type::Boolean => operands.make_booleans(|row| read!(row, read::boolean)),
        Type::SmallInt | Type::Int | Type::BigInt => {
            make_exact(operands, |row| read!(row, |text: &str| text.parse().ok()).map(Some))
        }
        Type::Decimal { scale, .. } => make_exact(operands, |row| Ok(read!(row, Numeric::parse)?.units(*scale))),
        Type::Numeric => operands.make_texts(|row, out| read!(row, Numeric::parse).map(|number| put(out, number))),
        Type::Real => operands.make::<Float32Type>(|row| read!(row, read::float)),
        Type::Double => operands.make::<Float64Type>(|row| read!(row, read::float)),
        Type::Date | Type::Time | Type::Timestamp(_) | Type::TimestampTz(_) => {
            dates::make_instants(operands, |row| read!(row, |text| read::instant(text, to)).map(Some))
        }
        Type::Binary => operands.make_binaries(|row| match Value::parse(text(row), to) {
            Some(Value::Binary(bytes)) => Ok(bytes.to_vec()),
            _ => Err(refusal(row)),
        }),
        Type::Json => operands.make_texts(|row, out| {
            let checked = serde_json::from_str::<&serde_json::value::RawValue>(text(row));
            checked.map(|_| out.push_str(text(row))).map_err(|_| refusal(row))
        }),
        _ => operands.make_texts(|row, out| {
            Value::parse(text(row), to).map(|value| put(out, value)).ok_or_else(|| refusal(row))
        }),
    }
}
