//! Functions on text. Positions and lengths count characters.

use std::fmt::Write;

use arrow::array::ArrayRef;
use arrow::datatypes::Int64Type;
use downdraft_dialects::{Function, TrimSide, Type};
use md5::{Digest, Md5};

use super::operands::Operands;
use super::{invalid, out_of_range};
use crate::error::Result;

/// The longest text that PostgreSQL makes.
const LONGEST_TEXT_BYTES: usize = 1 << 30;

pub fn call(function: Function, operands: &Operands) -> Result<ArrayRef> {
    if function == Function::Chr {
        let code = operands.integers(0);
        return operands.make_texts(|row, out| character(code(row)).map(|character| out.push(character)));
    }
    let text = operands.texts(0);
    // These read an operand only when they are called, since not every function has it.
    let other = |position, row| operands.texts(position)(row);
    let count = |position, row| {
        i32::try_from(operands.integers(position)(row)).map(i64::from).map_err(|_| out_of_range(&Type::Int))
    };
    let has = |position| position < operands.values.len();
    let integers = |value: &dyn Fn(usize) -> usize| operands.make::<Int64Type>(|row| Ok(value(row) as i64));
    let written = |write: &dyn Fn(usize, &mut String)| {
        operands.make_texts(|row, out| {
            write(row, out);
            Ok(())
        })
    };
    macro_rules! part {
        (|$row:ident| $part:expr) => {
            operands.make_texts(|$row, out| {
                out.push_str($part);
                Ok(())
            })
        };
    }
    match function {
        Function::Length => integers(&|row| text(row).chars().count()),
        Function::Ascii => integers(&|row| text(row).chars().next().map_or(0, |first| first as usize)),
        Function::Position => {
            integers(&|row| text(row).find(other(1, row)).map_or(0, |found| text(row)[..found].chars().count() + 1))
        }
        Function::Concat => written(&|row, out| out.extend((0..operands.values.len()).map(|part| other(part, row)))),
        Function::Upper => written(&|row, out| out.extend(text(row).chars().map(upper))),
        Function::Lower => written(&|row, out| out.extend(text(row).chars().map(lower))),
        Function::Initcap => written(&|row, out| initcap(text(row), out)),
        Function::Reverse => written(&|row, out| out.extend(text(row).chars().rev())),
        Function::Translate => written(&|row, out| translate(text(row), other(1, row), other(2, row), out)),
        Function::Replace => written(&|row, out| match other(1, row) {
            "" => out.push_str(text(row)),
            sought => out.push_str(&text(row).replace(sought, other(2, row))),
        }),
        Function::Md5 => written(&|row, out| {
            let _ = write!(out, "{:032x}", u128::from_be_bytes(Md5::digest(text(row)).into()));
        }),
        Function::Trim(side) => part!(|row| trim(text(row), side, if has(1) { other(1, row) } else { " " })),
        Function::Substr => part!(|row| substr(text(row), count(1, row)?, has(2).then(|| count(2, row)).transpose()?)?),
        Function::Left => part!(|row| match count(1, row)? {
            length @ 0.. => split_after(text(row), length).0,
            dropped => split_before_last(text(row), -dropped).0,
        }),
        Function::Right => part!(|row| match count(1, row)? {
            length @ 0.. => split_before_last(text(row), length).1,
            dropped => split_after(text(row), -dropped).1,
        }),
        Function::SplitPart => part!(|row| split_part(text(row), other(1, row), count(2, row)?)?),
        Function::Repeat => part!(|row| &text(row).repeat(room_for(count(1, row)?, text(row).len())?)),
        _ => operands.make_texts(|row, out| pad(function, text(row), count(1, row)?, other(2, row), out)),
    }
}

/// Unicode's simple mapping. Rust has the full one, which differs only where it gives several characters.
pub fn upper(character: char) -> char {
    let mut mapped = character.to_uppercase();
    let simple = match character {
        _ if mapped.len() == 1 => mapped.next(),
        '\u{1f80}'..='\u{1f87}' | '\u{1f90}'..='\u{1f97}' | '\u{1fa0}'..='\u{1fa7}' => {
            char::from_u32(u32::from(character) + 8)
        }
        '\u{1fb3}' | '\u{1fc3}' | '\u{1ff3}' => char::from_u32(u32::from(character) + 9),
        _ => None,
    };
    simple.unwrap_or(character)
}

pub fn lower(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

fn initcap(text: &str, out: &mut String) {
    let mut in_word = false;
    for character in text.chars() {
        out.push(if in_word { lower(character) } else { upper(character) });
        in_word = character.is_alphabetic() || character.is_ascii_digit();
    }
}

fn character(code: i64) -> Result<char> {
    let character = u32::try_from(code).ok().and_then(char::from_u32).filter(|character| *character != '\0');
    character.map_or_else(|| invalid(format!("chr({code}) is not a character that text can hold")), Ok)
}

fn trim<'a>(text: &'a str, side: TrimSide, unwanted: &str) -> &'a str {
    let is_unwanted = |character| unwanted.contains(character);
    match side {
        TrimSide::Both => text.trim_matches(is_unwanted),
        TrimSide::Leading => text.trim_start_matches(is_unwanted),
        TrimSide::Trailing => text.trim_end_matches(is_unwanted),
    }
}

pub fn split_after(text: &str, characters: i64) -> (&str, &str) {
    text.split_at(text.char_indices().nth(characters.max(0) as usize).map_or(text.len(), |(offset, _)| offset))
}

fn split_before_last(text: &str, characters: i64) -> (&str, &str) {
    let first = text.char_indices().rev().take(characters as usize).last();
    text.split_at(first.map_or(text.len(), |(offset, _)| offset))
}

fn substr(text: &str, start: i64, length: Option<i64>) -> Result<&str> {
    let (_, rest) = split_after(text, start - 1);
    match length {
        None => Ok(rest),
        Some(..0) => invalid("negative substring length not allowed"),
        Some(length) => Ok(split_after(rest, length + (start - 1).min(0)).0),
    }
}

fn split_part<'a>(text: &'a str, separator: &str, field: i64) -> Result<&'a str> {
    let part = match field {
        0 => return invalid("field position must not be zero"),
        _ if separator.is_empty() => (field.abs() == 1).then_some(text),
        1.. => text.split(separator).nth(field as usize - 1),
        _ => text.split(separator).collect::<Vec<_>>().into_iter().nth_back(field.unsigned_abs() as usize - 1),
    };
    Ok(part.unwrap_or_default())
}

fn translate(text: &str, from: &str, to: &str, out: &mut String) {
    out.extend(text.chars().filter_map(|character| match from.chars().position(|listed| listed == character) {
        Some(place) => to.chars().nth(place),
        None => Some(character),
    }));
}

/// A count of things of that size, if text can hold them.
fn room_for(count: i64, size: usize) -> Result<usize> {
    let count = count.max(0) as usize;
    if count.saturating_mul(size) < LONGEST_TEXT_BYTES { Ok(count) } else { invalid("requested length too large") }
}

fn pad(function: Function, text: &str, length: i64, fill: &str, out: &mut String) -> Result<()> {
    let (kept, _) = split_after(text, length);
    let padding = fill.chars().cycle().take(room_for(length, char::MAX.len_utf8())? - kept.chars().count());
    if function == Function::Lpad {
        out.extend(padding.chain(kept.chars()));
    } else {
        out.extend(kept.chars().chain(padding));
    }
    Ok(())
}
