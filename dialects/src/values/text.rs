//! Functions on text. Positions and lengths count characters.

use super::{Result, invalid};

/// Unicode's simple mapping. Rust has the full one, which differs only where it gives several characters.
#[inline]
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

#[inline]
pub fn lower(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

pub fn initcap(text: &str, out: &mut String) {
    let mut in_word = false;
    for character in text.chars() {
        out.push(if in_word { lower(character) } else { upper(character) });
        in_word = character.is_alphabetic() || character.is_ascii_digit();
    }
}

pub fn character(code: i64) -> Result<char> {
    let character = u32::try_from(code).ok().and_then(char::from_u32).filter(|character| *character != '\0');
    character.map_or_else(|| invalid(format!("chr({code}) is not a character that text can hold")), Ok)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TrimSide {
    Both,
    Leading,
    Trailing,
}

impl TrimSide {
    pub const ALL: [Self; 3] = [Self::Both, Self::Leading, Self::Trailing];

    /// The names of the function that trims this side.
    pub(crate) fn names(self) -> &'static [&'static str] {
        match self {
            Self::Both => &["trim", "btrim"],
            Self::Leading => &["ltrim"],
            Self::Trailing => &["rtrim"],
        }
    }
}

pub fn trim<'a>(text: &'a str, side: TrimSide, unwanted: &str) -> &'a str {
    let is_unwanted = |character| unwanted.contains(character);
    match side {
        TrimSide::Both => text.trim_matches(is_unwanted),
        TrimSide::Leading => text.trim_start_matches(is_unwanted),
        TrimSide::Trailing => text.trim_end_matches(is_unwanted),
    }
}

#[inline]
pub fn split_after(text: &str, characters: i64) -> (&str, &str) {
    text.split_at(text.char_indices().nth(characters.max(0) as usize).map_or(text.len(), |(offset, _)| offset))
}

fn split_before_last(text: &str, characters: i64) -> (&str, &str) {
    let first = text.char_indices().rev().take(characters as usize).last();
    text.split_at(first.map_or(text.len(), |(offset, _)| offset))
}

/// A negative count drops that many characters from the other end, here and in [`right`].
pub fn left(text: &str, count: i64) -> &str {
    if count >= 0 { split_after(text, count).0 } else { split_before_last(text, -count).0 }
}

pub fn right(text: &str, count: i64) -> &str {
    if count >= 0 { split_before_last(text, count).1 } else { split_after(text, -count).1 }
}

pub fn substr(text: &str, start: i64, length: Option<i64>) -> Result<&str> {
    let (_, rest) = split_after(text, start - 1);
    match length {
        None => Ok(rest),
        Some(..0) => invalid("negative substring length not allowed"),
        Some(length) => Ok(split_after(rest, length + (start - 1).min(0)).0),
    }
}

pub fn split_part<'a>(text: &'a str, separator: &str, field: i64) -> Result<&'a str> {
    let part = match field {
        0 => return invalid("field position must not be zero"),
        _ if separator.is_empty() => (field.abs() == 1).then_some(text),
        1.. => text.split(separator).nth(field as usize - 1),
        _ => text.split(separator).collect::<Vec<_>>().into_iter().nth_back(field.unsigned_abs() as usize - 1),
    };
    Ok(part.unwrap_or_default())
}

pub fn translate(text: &str, from: &str, to: &str, out: &mut String) {
    out.extend(text.chars().filter_map(|character| match from.chars().position(|listed| listed == character) {
        Some(place) => to.chars().nth(place),
        None => Some(character),
    }));
}
