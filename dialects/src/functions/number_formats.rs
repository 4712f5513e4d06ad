//! Kernels for numbers in a format.

use super::Operands;
use crate::Type;
use crate::values::decimal::ten_to;
use crate::values::number_pattern::NumberPattern;
use crate::values::{Numeric, Result, ValueError};

pub fn to_char<O: Operands>(c: &O) -> Result<O::Column> {
    let pattern = NumberPattern::parse(c.texts(1)(0))?;
    let factor = 10f64.powi(pattern.shift as i32);
    match c.ty(0) {
        Type::Real => {
            let real = c.reals(0);
            c.make_texts_or_null(|row, out| {
                pattern.write_float((real(row) * factor as f32).into(), f32::DIGITS as usize, out);
                Ok(true)
            })
        }
        Type::Double => {
            let double = c.doubles(0);
            c.make_texts_or_null(|row, out| {
                pattern.write_float(double(row) * factor, f64::DIGITS as usize, out);
                Ok(true)
            })
        }
        _ => c.map_texts(|text, _, out| pattern.write_exact(&Numeric::parse(text).unwrap_or(Numeric::NotANumber), out)),
    }
}

pub fn from_text<O: Operands>(c: &O) -> Result<O::Column> {
    let (text, format) = (c.texts(0), c.texts(1)(0));
    let pattern = NumberPattern::parse(format)?;
    let limit = ten_to((pattern.whole + pattern.places) as u8);
    c.make_decimals(|row| {
        let units = pattern.read(text(row)).and_then(|number| number.units(pattern.places as u8));
        let refusal = || ValueError(format!("\"{}\" is not a number in the format '{format}'", text(row)));
        units.filter(|units| units.abs() < limit).ok_or_else(refusal)
    })
}
