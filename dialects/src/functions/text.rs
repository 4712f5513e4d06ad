//! Kernels and result types for text.

use super::{Argument, Operands};
use crate::values::text::split_after;
use crate::values::{Result, invalid};
use crate::{Type, Value};

/// A text type no longer than the first argument's. This avoids a length guard on wide enough columns.
pub fn no_longer(arguments: &[Argument]) -> Type {
    arguments[0].ty.max_length().map_or(Type::Text, Type::Varchar)
}

/// The same, and no longer than the argument at `LENGTH` says.
pub fn cut_to<const LENGTH: usize>(arguments: &[Argument]) -> Type {
    let lengths = [arguments[0].ty.max_length(), arguments.get(LENGTH).and_then(literal_length)];
    lengths.into_iter().flatten().min().map_or(Type::Text, Type::Varchar)
}

pub fn padded(arguments: &[Argument]) -> Type {
    literal_length(&arguments[1]).map_or(Type::Text, Type::Varchar)
}

fn literal_length(length: &Argument) -> Option<u32> {
    if let Some(&Value::Integer(length @ 1..=4000)) = length.literal { Some(length as u32) } else { None }
}

/// Makes an integer from the first operand's text.
pub fn measure<O: Operands>(c: &O, measure: impl Fn(&str, usize) -> usize) -> Result<O::Column> {
    let text = c.texts(0);
    c.make_integers(|row| Ok(measure(text(row), row) as i64))
}

/// Makes a part of the first operand's text.
pub fn slice<O: Operands>(c: &O, part: impl Fn(&str, usize) -> Result<&str>) -> Result<O::Column> {
    let text = c.texts(0);
    c.make_texts(|row, out| part(text(row), row).map(|part| out.push_str(part)))
}

/// Checks that text has room for `count` pieces of `size` bytes. A negative count is 0.
pub fn room_for<O: Operands>(_: &O, count: i64, size: usize) -> Result<usize> {
    let count = count.max(0) as usize;
    if count.saturating_mul(size) < O::LONGEST_TEXT { Ok(count) } else { invalid("requested length too large") }
}

#[derive(PartialEq)]
pub enum Side {
    Left,
    Right,
}

pub fn pad<O: Operands>(c: &O, side: Side) -> Result<O::Column> {
    let (text, length, fill) = (c.texts(0), c.counts(1), c.texts(2));
    c.make_texts(|row, out| {
        let length = room_for(c, length(row)?, char::MAX.len_utf8())?;
        let (kept, _) = split_after(text(row), length as i64);
        let padding = fill(row).chars().cycle().take(length - kept.chars().count());
        if side == Side::Left {
            out.extend(padding.chain(kept.chars()))
        } else {
            out.extend(kept.chars().chain(padding))
        }
        Ok(())
    })
}
