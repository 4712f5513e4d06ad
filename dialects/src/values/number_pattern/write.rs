//! `to_char` of a number.

use super::{Item, NumberPattern};
use crate::values::Numeric;

impl NumberPattern {
    pub fn write_exact(&self, number: &Numeric, out: &mut String) {
        let Numeric::Finite { negative, digits, point, .. } = number else {
            return self.lay_out(&number.to_string(), self.places, out);
        };
        // The digits of a whole number of the last place, with a zero before them to take a carry.
        let point = if digits.is_empty() { 0 } else { i64::from(*point) + self.shift as i64 };
        let digit =
            |place: i64| usize::try_from(place).ok().and_then(|place| digits.get(place)).map_or(b'0', |own| *own);
        let end = point + self.places as i64;
        let mut units: Vec<_> = (point.min(0) - 1..end).map(digit).collect();
        if digit(end) >= b'5' {
            let nines = units.iter().rev().take_while(|digit| **digit == b'9').count();
            let last = units.len() - 1 - nines;
            units[last] += 1;
            units[last + 1..].fill(b'0');
        }
        let units: String = units.into_iter().map(char::from).collect();
        let (whole, fraction) = units.split_at(units.len() - self.places);
        let sign = if *negative && units.contains(|digit| digit != '0') { "-" } else { "" };
        let (whole, point) = (whole.trim_start_matches('0'), if self.places > 0 { "." } else { "" });
        self.lay_out(&format!("{sign}{whole:0>1}{point}{fraction}"), self.places, out);
    }

    /// Gives no more places than make `significant` digits.
    pub fn write_float(&self, number: f64, significant: usize, out: &mut String) {
        let spelled = |places: usize| format!("{number:.places$}").replace("inf", "Infinity");
        let places = self.places.min(significant.saturating_sub(spelled(0).trim_start_matches('-').len()));
        self.lay_out(&spelled(places), places, out);
    }

    /// `text` is the number, rounded to `places`.
    fn lay_out(&self, text: &str, places: usize, out: &mut String) {
        let (negative, digits) = text.strip_prefix('-').map_or((false, text), |digits| (true, digits));
        let (room, used) = (self.whole + self.shift, digits.find('.').unwrap_or(digits.len()));
        let overflow = (used > room).then(|| format!("{}.{}", "#".repeat(room), "#".repeat(places)));
        let digits = overflow.as_deref().unwrap_or(digits).as_bytes();
        let start = out.len();
        let mut writer = Writer::new(self, negative, digits, room.saturating_sub(used), places);
        self.items.iter().for_each(|item| writer.write(*item, out));
        // PostgreSQL's text ends where the pattern has outrun the digits.
        out.truncate(out[start..].find('\0').map_or(out.len(), |end| start + end));
    }
}

struct Writer<'a> {
    pattern: &'a NumberPattern,
    negative: bool,
    /// With the point.
    digits: &'a [u8],
    /// How many of the pattern's first digits the number does not need.
    unused: usize,
    places: usize,
    is_padded: bool,
    has_brackets: bool,
    sign_leads: bool,
    /// With `FM`, the last of `digits` that is written.
    last_shown: Option<usize>,
    /// After this many of the pattern's digits and points comes a closing sign.
    end: usize,
    /// How many of the pattern's digits and points are done, and how many of `digits`.
    slot: usize,
    taken: usize,
    is_signed: bool,
    follows_digit: bool,
}

impl<'a> Writer<'a> {
    fn new(pattern: &'a NumberPattern, negative: bool, digits: &'a [u8], unused: usize, places: usize) -> Self {
        let (is_padded, room) = (!pattern.has(Item::NoPadding), pattern.whole + pattern.shift);
        let has_minus = pattern.has(Item::Minus) || pattern.has(Item::PlusOrMinus);
        let is_placed = has_minus || pattern.has(Item::Plus);
        let needs_no_sign = !is_placed && !negative && !is_padded;
        let is_signed = has_minus || (needs_no_sign && !pattern.has(Item::Sign));
        let point = digits.iter().position(|digit| *digit == b'.').filter(|_| !is_padded && pattern.has(Item::Point));
        let last_shown = point.map(|point| {
            let last_digit = digits.iter().rposition(|digit| *digit != b'0').unwrap_or(point);
            last_digit.max(pattern.zeros_end.saturating_sub(unused).min(digits.len() - 1))
        });
        let end = room + places + usize::from(unused > 0 || !is_signed) + usize::from(pattern.has(Item::Point)) - 1;
        Self {
            pattern,
            negative,
            digits,
            unused,
            places,
            is_padded,
            has_brackets: pattern.has(Item::Brackets) && !needs_no_sign,
            sign_leads: pattern.digits_before_sign.is_some_and(|before| before != room),
            last_shown,
            end,
            slot: 0,
            taken: 0,
            is_signed,
            follows_digit: false,
        }
    }

    fn write(&mut self, item: Item, out: &mut String) {
        match item {
            Item::Nine | Item::Zero | Item::Point => self.fill_slot(item, out),
            Item::Group if self.follows_digit => out.push(','),
            Item::Minus if self.negative => out.push('-'),
            Item::Plus if !self.negative => out.push('+'),
            Item::Group | Item::Minus | Item::Plus => self.pad(out),
            Item::PlusOrMinus => out.push(self.sign()),
            Item::Currency => out.push(' '),
            Item::Literal(letter) => out.push(letter),
            Item::Sign | Item::Brackets | Item::Shift | Item::NoPadding => {}
        }
    }

    fn sign(&self) -> char {
        if self.negative { '-' } else { '+' }
    }

    fn pad(&self, out: &mut String) {
        out.extend(self.is_padded.then_some(' '));
    }

    fn fill_slot(&mut self, item: Item, out: &mut String) {
        let first_zero = self.pattern.first_zero;
        let is_bare_zero = first_zero.is_none() && self.taken == 0 && self.digits[0] == b'0' && self.places > 0;
        let ends_at_point = self.last_shown.is_some_and(|last| self.digits[last] == b'.');
        let begins = self.slot >= self.unused || first_zero == Some(self.slot);
        if !self.is_signed && begins && (!is_bare_zero || ends_at_point) {
            self.open_sign(out);
        }
        self.follows_digit = false;
        if self.slot >= self.unused {
            match self.digits.get(self.taken).map_or('\0', |digit| char::from(*digit)) {
                '.' => out.push('.'),
                _ if item != Item::Zero && self.last_shown.is_some_and(|last| self.taken > last) => {}
                _ if is_bare_zero && ends_at_point => out.push('0'),
                _ if is_bare_zero => self.pad(out),
                digit => self.digit(digit, out),
            }
            self.taken = self.digits.len().min(self.taken + 1);
        } else if first_zero.is_some_and(|first| first <= self.slot) {
            self.digit('0', out);
        } else {
            self.pad(out);
        }
        self.slot += 1;
        if self.slot == self.end && self.last_shown != Some(self.taken) {
            self.close_sign(out);
        }
    }

    fn digit(&mut self, digit: char, out: &mut String) {
        out.push(digit);
        self.follows_digit = true;
    }

    fn open_sign(&mut self, out: &mut String) {
        match (self.pattern.has(Item::Sign), self.has_brackets, self.negative) {
            (true, ..) if !self.sign_leads => return,
            (true, ..) | (_, false, true) => out.push(self.sign()),
            (_, true, negative) => out.push(if negative { '<' } else { ' ' }),
            (_, false, false) => self.pad(out),
        }
        self.is_signed = true;
    }

    fn close_sign(&self, out: &mut String) {
        if self.is_signed && self.has_brackets {
            out.push(if self.negative { '>' } else { ' ' });
        } else if self.pattern.has(Item::Sign) && !self.sign_leads {
            out.push(self.sign());
        }
    }
}
