//! Infers a column's type, decimal mark and date order from its values.

use downdraft_compiler::catalog::{DateOrder, DecimalMark, Spelling};
use downdraft_dialects::values::Misfit;
use downdraft_dialects::values::file_pattern::DateFormat;
use downdraft_dialects::values::moment::{Moment, Notation, iso_date, time_of_day};
use downdraft_dialects::values::number::{DOUBLE_DIGITS, Number, looks_like_code, simple};
use downdraft_dialects::{Decimal, MAX_PRECISION, Type};

use super::block::{Cell, Kind};

/// More decimal places than this suggest a printed double, not an amount.
const MOST_EXACT_PLACES: u8 = 10;

/// What the values have shown about one choice between two spellings.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Evidence<T> {
    #[default]
    None,
    For(T),
    Conflicting,
}

impl<T: Copy + PartialEq> Evidence<T> {
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::None, either) | (either, Self::None) => either,
            _ if self == other => self,
            _ => Self::Conflicting,
        }
    }

    /// Falls back on wider evidence where there is none of its own.
    pub fn or(self, wider: Self) -> Self {
        if self == Self::None { wider } else { self }
    }

    pub fn choice(self) -> Option<T> {
        if let Self::For(choice) = self { Some(choice) } else { None }
    }

    fn add(&mut self, choice: Option<T>) {
        *self = self.and(choice.map_or(Self::None, Self::For));
    }
}

/// The narrowest family of types that holds all values seen.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Family {
    #[default]
    Empty,
    Boolean,
    Number,
    Date,
    Timestamp,
    TimestampTz,
    Time,
    Json,
    Text,
}

impl Family {
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Empty, either) | (either, Self::Empty) => either,
            (Self::Date, Self::Timestamp) | (Self::Timestamp, Self::Date) => Self::Timestamp,
            _ if self == other => self,
            _ => Self::Text,
        }
    }
}

/// What a type must hold to hold all numbers seen.
#[derive(Clone, Copy, Default)]
pub struct Digits {
    whole: u8,
    places: u8,
    exceeds_bigint: bool,
    exceeds_decimal: bool,
    exceeds_double: bool,
    has_exponent: bool,
    /// `123 456 789` may be a telephone number, unless other values show that these are quantities.
    has_unspaced: bool,
}

impl Digits {
    pub fn and(self, other: Self) -> Self {
        Self {
            whole: self.whole.max(other.whole),
            places: self.places.max(other.places),
            exceeds_bigint: self.exceeds_bigint || other.exceeds_bigint,
            exceeds_decimal: self.exceeds_decimal || other.exceeds_decimal,
            exceeds_double: self.exceeds_double || other.exceeds_double,
            has_exponent: self.has_exponent || other.has_exponent,
            has_unspaced: self.has_unspaced || other.has_unspaced,
        }
    }

    fn of_decimal(number: Decimal) -> Self {
        let exceeds_bigint = i64::try_from(number.units).is_err();
        Self { whole: number.precision() - number.scale, places: number.scale, exceeds_bigint, ..Self::default() }
    }

    fn of(number: &Number, text: &str) -> Self {
        let exact = number.exact().map_or(Self { exceeds_decimal: true, ..Self::default() }, Self::of_decimal);
        let (exceeds_double, has_exponent) = (!number.survives_as_double(), number.has_exponent());
        Self { exceeds_double, has_exponent, has_unspaced: !text.contains(' '), ..exact }
    }

    /// Picks a wider type than the sample needs, so that longer numbers later still fit.
    pub fn ty(self) -> Type {
        let digits = self.whole + self.places;
        let is_exact = !self.exceeds_decimal && digits <= MAX_PRECISION;
        let is_float = self.has_exponent || (self.places > MOST_EXACT_PLACES && digits > DOUBLE_DIGITS);
        match self.places {
            _ if is_float && !self.exceeds_double => Type::Double,
            _ if !is_exact => Type::Text,
            0 if self.exceeds_bigint || !self.has_unspaced => Type::Text,
            0 => Type::BigInt,
            places => Type::decimal(if digits <= DOUBLE_DIGITS { DOUBLE_DIGITS } else { MAX_PRECISION }, places),
        }
    }
}

/// All that one column of one file has shown.
#[derive(Clone)]
pub struct Profile {
    pub family: Family,
    pub mark: Evidence<DecimalMark>,
    pub order: Evidence<DateOrder>,
    digits: Digits,
    /// Of the numbers that read differently by the two marks: as read by a point, and by a comma.
    doubtful: [Digits; 2],
}

impl Default for Profile {
    fn default() -> Self {
        let (family, digits, doubtful) = Default::default();
        Self { family, mark: Evidence::None, order: Evidence::None, digits, doubtful }
    }
}

/// The decimal mark and date format that the flow declares.
#[derive(Clone, Copy)]
pub struct Stated<'a> {
    pub mark: Option<DecimalMark>,
    pub date_format: Option<&'a DateFormat>,
}

impl Profile {
    pub fn observe(&mut self, cell: &Cell, stated: Stated) {
        let text = cell.text.trim();
        if !text.is_empty() {
            let family = self.family_of(text, cell.kind, stated);
            self.family = self.family.and(family);
        }
    }

    pub fn digits(&self, spelling: Spelling) -> Digits {
        self.digits.and(self.doubtful[usize::from(spelling.decimal == Some(DecimalMark::Comma))])
    }

    pub fn is_conflicting(&self) -> bool {
        self.mark == Evidence::Conflicting || self.order == Evidence::Conflicting
    }

    fn family_of(&mut self, text: &str, kind: Kind, stated: Stated) -> Family {
        if kind == Kind::Nested {
            return Family::Json;
        }
        if let Some(family) = self.moment_family(text, stated.date_format) {
            return family;
        }
        let is_number = self.observe_number(text, kind, stated.mark);
        match kind {
            _ if is_time(text) => Family::Time,
            Kind::Text | Kind::String => Family::Text,
            _ if is_boolean(text) => Family::Boolean,
            _ if is_number => Family::Number,
            _ => Family::Text,
        }
    }

    fn moment_family(&mut self, text: &str, format: Option<&DateFormat>) -> Option<Family> {
        if iso_date(text).is_some() {
            return Some(Family::Date);
        }
        let moment = match Moment::read(text, None, format) {
            Err(Misfit::DoubtfulOrder) => Moment::read(text, Some(DateOrder::DayFirst), format).ok()?,
            read => read.inspect(|moment| self.order.add(moment.order)).ok()?,
        };
        Some(family_of_moment(&moment))
    }

    fn observe_number(&mut self, text: &str, kind: Kind, stated: Option<DecimalMark>) -> bool {
        if let Some(integer) = simple(text, None).filter(|integer| integer.precision() <= DOUBLE_DIGITS) {
            self.digits = self.digits.and(Digits { has_unspaced: true, ..Digits::of_decimal(integer) });
            return true;
        }
        let is_plain = kind == Kind::Plain;
        match Number::read(text, if is_plain { Some(DecimalMark::Point) } else { stated }) {
            Ok(number) => {
                self.mark.add(number.mark.filter(|_| !is_plain));
                self.digits = self.digits.and(Digits::of(&number, text));
            }
            Err(Misfit::DoubtfulMark) => {
                for (digits, mark) in self.doubtful.iter_mut().zip([DecimalMark::Point, DecimalMark::Comma]) {
                    *digits =
                        Number::read(text, Some(mark)).map_or(*digits, |number| digits.and(Digits::of(&number, text)));
                }
            }
            Err(_) => return false,
        }
        is_plain || !looks_like_code(text)
    }
}

pub fn family_of_moment(moment: &Moment) -> Family {
    match (moment.time, moment.offset) {
        _ if moment.is_rounded => Family::Text,
        (None, _) => Family::Date,
        (Some(_), None) => Family::Timestamp,
        (Some(_), Some(_)) => Family::TimestampTz,
    }
}

/// Whether text is a number or a date, by any decimal mark and in any order.
pub fn is_value(text: &str) -> bool {
    let text = text.trim();
    Number::read(text, None).err() != Some(Misfit::Unreadable)
        || Moment::read(text, None, None).err() != Some(Misfit::Unreadable)
}

pub fn is_boolean(text: &str) -> bool {
    text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false")
}

/// Needs the seconds, since `10:30` may be a score or a ratio.
pub fn is_time(text: &str) -> bool {
    matches!(text.as_bytes(), [_, _, b':', _, _, b':', ..])
        && text.len() <= 15
        && time_of_day(text, Notation::File(None)).is_some()
}
