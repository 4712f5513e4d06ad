//! PostgreSQL's patterns for `to_char` of a number and for `to_number`, as it reads them in the locale C.

mod read;
mod write;

use super::{Result, invalid};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Item {
    Nine,
    Zero,
    Point,
    Group,
    /// `S`: a sign that keeps next to the digits.
    Sign,
    Minus,
    Plus,
    PlusOrMinus,
    Brackets,
    Currency,
    Shift,
    NoPadding,
    Literal(char),
}

/// An item's first spelling is the one that means the same in every locale.
const CODES: [(&str, Item); 14] = [
    ("9", Item::Nine),
    ("0", Item::Zero),
    (".", Item::Point),
    ("D", Item::Point),
    (",", Item::Group),
    ("G", Item::Group),
    ("SG", Item::PlusOrMinus),
    ("S", Item::Sign),
    ("MI", Item::Minus),
    ("PL", Item::Plus),
    ("PR", Item::Brackets),
    ("L", Item::Currency),
    ("V", Item::Shift),
    ("FM", Item::NoPadding),
];

/// PostgreSQL's other codes, which must not pass for literal text.
const LACKING: [&str; 6] = ["EEEE", "RN", "TH", "SP", "B", "C"];

#[derive(Clone, Debug, Default)]
pub struct NumberPattern {
    items: Vec<Item>,
    /// How many digits stand before the point, after it, and after `V`.
    pub whole: usize,
    pub places: usize,
    pub shift: usize,
    /// The first `0` before the point, counted from 0.
    first_zero: Option<usize>,
    /// How many digits there are up to the last `0`.
    zeros_end: usize,
    /// How many digits stand before `S`, if that is before the point.
    digits_before_sign: Option<usize>,
}

impl NumberPattern {
    pub fn parse(format: &str) -> Result<Self> {
        let mut pattern = Self::default();
        for item in items(format)? {
            pattern.add(item)?;
        }
        if pattern.whole + pattern.places == 0 {
            return invalid("a number's format needs a digit, 9 or 0");
        }
        Ok(pattern)
    }

    fn add(&mut self, item: Item) -> Result<()> {
        use Item::*;
        let clashes: &[Item] = match item {
            Nine | Zero => &[Brackets],
            Point => &[Point, Shift],
            Shift => &[Point],
            Sign => &[Sign, Minus, Plus, PlusOrMinus, Brackets],
            Minus | Plus | PlusOrMinus => &[Sign],
            Brackets => &[Sign, Minus, Plus, PlusOrMinus],
            _ => &[],
        };
        if let Some(earlier) = clashes.iter().find(|earlier| self.has(**earlier)) {
            return invalid(format!("in a number's format, `{}` cannot follow `{}`", code_of(item), code_of(*earlier)));
        }
        match item {
            Nine if self.has(Shift) => self.shift += 1,
            Nine | Zero if self.has(Point) => self.places += 1,
            Nine | Zero => self.whole += 1,
            Sign if !self.has(Point) => self.digits_before_sign = Some(self.whole),
            _ => {}
        }
        if item == Zero {
            self.first_zero = self.first_zero.or((!self.has(Point)).then(|| self.whole - 1));
            self.zeros_end = self.whole + self.places;
        }
        self.items.push(item);
        Ok(())
    }

    fn has(&self, item: Item) -> bool {
        self.items.contains(&item)
    }

    /// The format for a server in any locale. There is none with a currency symbol.
    pub fn without_locale(&self) -> Option<String> {
        let mut format = String::new();
        for run in self.items.chunk_by(|a, b| matches!((a, b), (Item::Literal(_), Item::Literal(_)))) {
            match run {
                [Item::Currency] => return None,
                [Item::Literal(_), ..] => {
                    let letters =
                        run.iter().filter_map(|item| if let Item::Literal(own) = item { Some(*own) } else { None });
                    format +=
                        &format!("\"{}\"", letters.collect::<String>().replace('\\', "\\\\").replace('"', "\\\""));
                }
                _ => format += code_of(run[0]),
            }
        }
        Some(format)
    }
}

fn code_of(item: Item) -> &'static str {
    CODES.iter().find(|(_, own)| *own == item).map_or("", |(code, _)| code)
}

fn items(format: &str) -> Result<Vec<Item>> {
    let (mut items, mut letters, mut is_quoted) = (Vec::new(), format.chars(), false);
    loop {
        let rest = letters.as_str();
        let is_next = |code: &str| !is_quoted && (rest.starts_with(code) || rest.starts_with(&code.to_lowercase()));
        if let Some(code) = LACKING.into_iter().find(|code| is_next(code)) {
            return invalid(format!("`{code}` is not supported in a number's format; put plain text in double quotes"));
        }
        if let Some((code, item)) = CODES.into_iter().find(|(code, _)| is_next(code)) {
            items.push(item);
            letters = rest[code.len()..].chars();
            continue;
        }
        match letters.next() {
            None => return Ok(items),
            Some('"') => is_quoted = !is_quoted,
            Some('\\') if is_quoted || rest.starts_with("\\\"") => {
                items.push(Item::Literal(letters.next().unwrap_or('\\')))
            }
            Some(letter) => items.push(Item::Literal(letter)),
        }
    }
}
