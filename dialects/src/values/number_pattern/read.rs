//! `to_number`. As in PostgreSQL, each digit of the pattern takes one byte, and passes over one that is no digit.

use super::{Item, NumberPattern};
use crate::values::Numeric;

impl NumberPattern {
    /// `None` if the text has no digit where the pattern does.
    pub fn read(&self, text: &str) -> Option<Numeric> {
        let mut reader =
            Reader { pattern: self, rest: text.as_bytes(), sign: None, digits: String::new(), places: None };
        for item in &self.items {
            reader.read(*item);
        }
        Numeric::parse(&format!("{}{}", char::from(reader.sign.unwrap_or(b'+')), reader.digits))
    }
}

struct Reader<'a> {
    pattern: &'a NumberPattern,
    rest: &'a [u8],
    sign: Option<u8>,
    /// With the point.
    digits: String,
    /// How many digits have followed the point, once that is read.
    places: Option<usize>,
}

impl Reader<'_> {
    fn read(&mut self, item: Item) {
        let Some(&next) = self.rest.first() else { return };
        match (item, next) {
            (Item::Nine | Item::Zero | Item::Point, _) => {
                self.read_slot(item);
                self.skip(1);
            }
            (Item::Group, b',') if !self.pattern.has(Item::NoPadding) => self.skip(1),
            (Item::Minus | Item::PlusOrMinus, b'-') | (Item::Plus | Item::PlusOrMinus, b'+') => self.take_sign(next),
            (Item::Minus | Item::Plus | Item::PlusOrMinus | Item::Currency, _)
                if !b"0123456789.,+-".contains(&next) =>
            {
                self.skip_character(next);
            }
            (Item::Literal(_), _) => self.skip_character(next),
            _ => {}
        }
    }

    fn skip(&mut self, bytes: usize) {
        self.rest = self.rest.get(bytes..).unwrap_or_default();
    }

    fn skip_character(&mut self, first_byte: u8) {
        self.skip(first_byte.leading_ones().max(1) as usize);
    }

    fn take_sign(&mut self, sign: u8) {
        self.sign = Some(sign);
        self.skip(1);
    }

    fn has_digits(&self) -> bool {
        !matches!(self.digits.as_str(), "" | ".")
    }

    /// Leaves the slot's own byte in `rest`.
    fn read_slot(&mut self, item: Item) {
        let pattern = self.pattern;
        self.rest = self.rest.strip_prefix(b" ").unwrap_or(self.rest);
        if self.sign.is_none() && item != Item::Point && !self.has_digits() {
            match self.rest.first() {
                Some(&sign @ (b'+' | b'-')) => self.take_sign(sign),
                Some(b'<') if pattern.has(Item::Brackets) => self.take_sign(b'-'),
                _ => {}
            }
        }
        let Some(&next) = self.rest.first() else { return };
        let is_read = match next {
            b'0'..=b'9' if self.places == Some(pattern.places) => return,
            b'0'..=b'9' => true,
            _ => next == b'.' && pattern.has(Item::Point) && self.places.is_none(),
        };
        if is_read {
            self.digits.push(char::from(next));
            self.places = if next == b'.' { Some(0) } else { self.places.map(|places| places + 1) };
        }
        let is_placed = [Item::Minus, Item::Plus, Item::PlusOrMinus].into_iter().any(|item| pattern.has(item));
        match *self.rest {
            _ if self.sign.is_some() || !self.has_digits() => {}
            [_, sign @ (b'+' | b'-'), ..] if is_read && pattern.has(Item::Sign) => self.take_sign(sign),
            [sign @ (b'+' | b'-'), ..] if is_placed => self.sign = Some(sign),
            _ => {}
        }
    }
}
