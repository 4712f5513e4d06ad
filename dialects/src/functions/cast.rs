//! Conversions between types.

use std::borrow::Cow;
use std::fmt::Write;
use std::str::FromStr;

use super::{Argument, Operands, dates};
use crate::values::calendar::{self, DAY};
use crate::values::decimal::{self, ten_to};
use crate::values::moment::Notation;
use crate::values::print::{self, Style, put};
use crate::values::{Numeric, Result, ValueError, invalid, parse, text};
use crate::{Decimal, Type};

/// Whether the cast can never fail.
pub fn is_safe(arguments: &[Argument], to: &Type) -> bool {
    let from = arguments[0].ty;
    match (from.digits(), to.digits()) {
        _ if to.is_text() => true,
        (Some((precision, scale)), Some((room, places))) => {
            // An integer type does not hold every number of its digits, and rounding may add one.
            let spare = u8::from(to.is_integer() || places < scale);
            precision - scale + spare <= room - places
        }
        (Some(_), None) => matches!(to, Type::Double | Type::Numeric),
        _ => {
            let is_moment = |ty: &Type| ty.is_timestamp() || *ty == Type::Date;
            (*from == Type::Date && is_moment(to))
                || (from.is_timestamp() && matches!(to, Type::Date | Type::Time))
                || (*from == Type::Real && *to == Type::Double)
                || (*from == Type::Boolean && to.is_integer())
        }
    }
}

pub fn cast<O: Operands>(operands: &O) -> Result<O::Column> {
    let (from, to) = (operands.ty(0), operands.result());
    match from {
        _ if from == to || (from.is_text() && *to == Type::Text) => Ok(operands.unchanged()),
        _ if to.is_text() => to_text(operands),
        Type::Text | Type::Varchar(_) | Type::Char(_) => from_text(operands),
        Type::Numeric if to.is_integer() => {
            let number = operands.texts(0);
            make_exact(operands, |row| Ok(Numeric::parse(number(row)).and_then(|number| number.units(0))))
        }
        Type::Numeric => from_text(operands),
        Type::Boolean => {
            let boolean = operands.booleans(0);
            make_exact(operands, |row| Ok(Some(boolean(row).into())))
        }
        Type::SmallInt | Type::Int | Type::BigInt => {
            let integer = operands.integers(0);
            from_exact(operands, 0, |row| integer(row).into())
        }
        Type::Decimal { scale, .. } => from_exact(operands, *scale, operands.decimals(0)),
        Type::Real => {
            let real = operands.reals(0);
            from_float(operands, f32::DIGITS, |row| real(row).into())
        }
        Type::Double => from_float(operands, f64::DIGITS, operands.doubles(0)),
        Type::Date | Type::Timestamp(_) | Type::TimestampTz(_) => {
            let instant = operands.instants(0);
            dates::make(operands, |row| {
                Ok(match (instant(row), to) {
                    (instant, Type::Timestamp(digits) | Type::TimestampTz(digits)) => calendar::round(instant, *digits),
                    (instant, Type::Time) => (!calendar::is_infinite(instant)).then(|| instant.rem_euclid(DAY)),
                    (instant, _) => Some(instant),
                })
            })
        }
        _ => invalid(format!("internal error: {from} is cast to {to}")),
    }
}

/// Appends a row's first operand to a string.
type Speller<'a> = Box<dyn Fn(usize, &mut String) + 'a>;

fn speller<O: Operands>(operands: &O) -> Speller<'_> {
    macro_rules! printed {
        ($reader:ident, |$out:ident, $value:ident| $print:expr) => {{
            let read = operands.$reader(0);
            Box::new(move |row: usize, $out: &mut String| {
                let $value = read(row);
                let _ = $print;
            })
        }};
    }
    match *operands.ty(0) {
        Type::Boolean => printed!(booleans, |out, value| write!(out, "{value}")),
        Type::SmallInt | Type::Int | Type::BigInt => printed!(integers, |out, value| write!(out, "{value}")),
        Type::Decimal { scale, .. } => printed!(decimals, |out, units| write!(out, "{}", Decimal { units, scale })),
        Type::Real => printed!(reals, |out, value| out.write_str(&print::float(value, f32::DIGITS))),
        Type::Double => printed!(doubles, |out, value| out.write_str(&print::float(value, f64::DIGITS))),
        Type::Binary => printed!(binaries, |out, bytes| print::binary(out, bytes)),
        Type::Date => printed!(instants, |out, instant| print::date(out, calendar::days(instant))),
        Type::Time => printed!(instants, |out, time| print::time(out, time, Style::Sql)),
        Type::Timestamp(_) => printed!(instants, |out, instant| print::timestamp(out, instant, Style::Sql)),
        Type::TimestampTz(_) => printed!(instants, |out, instant| print::timestamp(out, instant, Style::SqlWithZone)),
        _ => printed!(texts, |out, text| out.write_str(text)),
    }
}

fn to_text<O: Operands>(operands: &O) -> Result<O::Column> {
    let (spell, to) = (speller(operands), operands.result());
    operands.make_texts(|row, out| {
        spell(row, out);
        let kept = to.max_length().map_or(out.as_str(), |most| text::split_after(out, most.into()).0);
        out.truncate(if matches!(to, Type::Char(_)) { kept.trim_end_matches(' ') } else { kept }.len());
        Ok(())
    })
}

fn does_not_fit<O: Operands>(operands: &O, row: usize) -> ValueError {
    let mut value = String::new();
    speller(operands)(row, &mut value);
    ValueError(format!("the value {value} is out of range for {}", operands.result()))
}

/// Builds an integer or decimal result from unscaled integers. `None` means out of range.
fn make_exact<O: Operands>(operands: &O, units: impl Fn(usize) -> Result<Option<i128>>) -> Result<O::Column> {
    let largest = ten_to(operands.result().digits().map_or(0, |(precision, _)| precision)) - 1;
    let range = operands.result().integer_range().map_or(-largest..=largest, |(low, high)| low.into()..=high.into());
    let units = |row| units(row)?.filter(|units| range.contains(units)).ok_or_else(|| does_not_fit(operands, row));
    if operands.result().is_integer() {
        operands.make_integers(|row| Ok(units(row)? as i64))
    } else {
        operands.make_decimals(units)
    }
}

fn from_exact<O: Operands>(operands: &O, scale: u8, units: impl Fn(usize) -> i128) -> Result<O::Column> {
    fn nearest<T: FromStr + Default>(units: i128, scale: u8) -> T {
        Decimal { units, scale }.to_string().parse().unwrap_or_default()
    }
    match operands.result() {
        Type::Boolean => operands.make_booleans(|row| Ok(units(row) != 0)),
        Type::Numeric => to_text(operands),
        Type::Real => operands.make_reals(|row| Ok(nearest(units(row), scale))),
        Type::Double => {
            let divisor = ten_to(scale) as f64;
            // Where a double holds both numbers exactly, their quotient is the nearest.
            operands.make_doubles(|row| match units(row) {
                units if units.abs() < 1 << f64::MANTISSA_DIGITS && scale <= 22 => Ok(units as i64 as f64 / divisor),
                units => Ok(nearest(units, scale)),
            })
        }
        to => {
            let rescale = decimal::rescaler(scale, to.scale());
            make_exact(operands, |row| Ok(rescale(units(row))))
        }
    }
}

fn from_float<O: Operands>(operands: &O, digits: u32, value: impl Fn(usize) -> f64) -> Result<O::Column> {
    let exact = |row| Numeric::of_float(value(row), digits as usize);
    match operands.result() {
        Type::Double => operands.make_doubles(|row| Ok(value(row))),
        Type::Real => operands.make_reals(|row| {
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

fn from_text<O: Operands>(operands: &O) -> Result<O::Column> {
    /// A message shows no more of a value than this.
    const SHOWN_CHARACTERS: i64 = 200;
    let (text, to) = (operands.texts(0), operands.result());
    let refusal = |row| {
        let shown = match text::split_after(text(row), SHOWN_CHARACTERS) {
            (whole, "") => Cow::from(whole),
            (start, _) => format!("{start}...").into(),
        };
        ValueError(format!("invalid input for type {to}: \"{shown}\""))
    };
    macro_rules! read {
        ($row:ident, $reader:expr) => {
            $reader(parse::bare(text($row))).ok_or_else(|| refusal($row))
        };
    }
    match to {
        Type::Boolean => operands.make_booleans(|row| read!(row, parse::boolean)),
        Type::SmallInt | Type::Int | Type::BigInt => {
            make_exact(operands, |row| read!(row, |text: &str| text.parse().ok()).map(Some))
        }
        Type::Decimal { scale, .. } => make_exact(operands, |row| Ok(read!(row, Numeric::parse)?.units(*scale))),
        Type::Numeric => operands.make_texts(|row, out| read!(row, Numeric::parse).map(|number| put(out, number))),
        Type::Real => operands.make_reals(|row| read!(row, parse::float)),
        Type::Double => operands.make_doubles(|row| read!(row, parse::float)),
        Type::Date | Type::Time | Type::Timestamp(_) | Type::TimestampTz(_) => {
            dates::make(operands, |row| read!(row, |text| parse::instant(text, to, Notation::Sql)).map(Some))
        }
        Type::Binary => operands.make_binaries(|row| parse::binary(text(row)).ok_or_else(|| refusal(row))),
        Type::Uuid => operands.make_texts(|row, out| read!(row, parse::uuid).map(|uuid| put(out, uuid))),
        _ => operands.make_texts(|row, out| match text(row) {
            json if *to == Type::Json && !parse::is_json(json) => Err(refusal(row)),
            valid => {
                out.push_str(valid);
                Ok(())
            }
        }),
    }
}
