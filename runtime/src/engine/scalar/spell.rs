//! Values as PostgreSQL turns them into text.

use std::fmt::{LowerExp, Write};

use arrow::array::AsArray;
use arrow::datatypes::{Decimal128Type, Float32Type, Float64Type};
use chrono::Datelike;
use downdraft_dialects::{Decimal, Type, Value};

use super::dates::{self, DAY, HOUR, MINUTE, SECOND};
use super::operands::Operands;
use crate::error::Result;

/// Adds a row's first operand to a string.
pub type Speller<'a> = Box<dyn Fn(usize, &mut String) -> Result<()> + 'a>;

/// Writing to a string cannot fail.
pub fn put(out: &mut String, value: impl std::fmt::Display) {
    let _ = write!(out, "{value}");
}

pub fn speller<'a>(operands: &'a Operands) -> Speller<'a> {
    let (operand, ty) = (&operands.values[0], operands.ty(0));
    macro_rules! shown {
        (|$row:ident| $value:expr) => {
            Box::new(move |$row, out| {
                put(out, $value);
                Ok(())
            })
        };
    }
    match ty {
        Type::Boolean => shown!(|row| operand.array.as_boolean().value(row)),
        Type::SmallInt | Type::Int | Type::BigInt => shown!(|row| operands.integers(0)(row)),
        Type::Decimal { scale, .. } => {
            shown!(|row| Decimal { units: operands.natives::<Decimal128Type>(0)(row), scale: *scale })
        }
        Type::Real => shown!(|row| float(operands.natives::<Float32Type>(0)(row), f32::DIGITS)),
        Type::Double => shown!(|row| float(operands.natives::<Float64Type>(0)(row), f64::DIGITS)),
        Type::Binary => shown!(|row| Value::Binary(operand.array.as_binary::<i32>().value(row).into())),
        Type::Date | Type::Time | Type::Timestamp(_) | Type::TimestampTz(_) => {
            let instants = dates::instants(operands, 0);
            Box::new(move |row, out| instant(instants(row), ty, out))
        }
        _ => shown!(|row| operands.texts(0)(row)),
    }
}

/// The fewest digits that read back as the number, with an exponent if it is small or has more than `plain` digits.
fn float(value: impl LowerExp + std::fmt::Display, plain: u32) -> String {
    let scientific = format!("{value:e}");
    let parts = scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i64>().ok()?)));
    match parts {
        None => scientific.replace("inf", "Infinity"),
        Some((_, exponent)) if (-4..plain.into()).contains(&exponent) => value.to_string(),
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
    }
}

fn instant(instant: i64, ty: &Type, out: &mut String) -> Result<()> {
    if *ty == Type::Time {
        time(instant, out);
    } else if dates::is_infinite(instant) {
        out.push_str(if instant < 0 { "-infinity" } else { "infinity" });
    } else {
        let date = dates::civil(instant)?;
        put(out, format_args!("{:04}-{:02}-{:02}", dates::numbered(date.year()).abs(), date.month(), date.day()));
        if ty.is_timestamp() {
            out.push(' ');
            time(instant.rem_euclid(DAY), out);
        }
        out.push_str(if matches!(ty, Type::TimestampTz(_)) { "+00" } else { "" });
        out.push_str(if date.year() < 1 { " BC" } else { "" });
    }
    Ok(())
}

fn time(time: i64, out: &mut String) {
    put(out, format_args!("{:02}:{:02}:{:02}", time / HOUR, time % HOUR / MINUTE, time % MINUTE / SECOND));
    if time % SECOND != 0 {
        out.push_str(format!(".{:06}", time % SECOND).trim_end_matches('0'));
    }
}
