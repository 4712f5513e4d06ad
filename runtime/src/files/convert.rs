//! Turns the cells of one column into an array of its type.

use std::borrow::Cow;
use std::str::FromStr;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, BooleanArray, PrimitiveBuilder, StringBuilder};
use arrow::datatypes::{
    ArrowPrimitiveType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int64Type, Time64MicrosecondType,
    TimestampMicrosecondType,
};
use downdraft_compiler::catalog::{DecimalMark, Spelling, TypeOrigin};
use downdraft_dialects::values::file_pattern::DateFormat;
use downdraft_dialects::values::moment::{Moment, Notation, iso_date, time_of_day};
use downdraft_dialects::values::number::{Number, looks_like_code, simple};
use downdraft_dialects::values::{Misfit, Numeric, calendar, parse};
use downdraft_dialects::{Decimal, Type};

use super::block::{Block, Cell, Kind};
use super::infer::{Family, family_of_moment, is_boolean, is_time};
use crate::batch::arrow_type;

type Read<T> = Result<T, Misfit>;

/// Reads the values of one column of one file. A declared type converts them as a cast would. An inferred type takes
/// only those that it holds unchanged.
pub struct Converter<'a> {
    pub ty: &'a Type,
    pub origin: TypeOrigin,
    pub spelling: Spelling,
    pub date_format: Option<&'a DateFormat>,
}

/// A column's cells, and the rows of those that did not fit, which are NULL in the array.
struct Cells<'a> {
    block: &'a Block,
    position: usize,
    misfits: Vec<(usize, Misfit)>,
}

impl Converter<'_> {
    pub fn convert(&self, block: &Block, position: usize) -> (ArrayRef, Vec<(usize, Misfit)>) {
        let mut cells = Cells { block, position, misfits: Vec::new() };
        let ty = self.ty;
        let array = match ty {
            Type::SmallInt | Type::Int | Type::BigInt => {
                cells.primitive::<Int64Type>(ty, |text, kind| self.integer(text, kind))
            }
            Type::Decimal { precision, scale } => {
                let limit = 10u128.pow((*precision).into());
                cells.primitive::<Decimal128Type>(ty, |text, kind| self.decimal(text, kind, *scale, limit))
            }
            Type::Real => cells.primitive::<Float32Type>(ty, |text, kind| self.float(text, kind)),
            Type::Double => cells.primitive::<Float64Type>(ty, |text, kind| self.float(text, kind)),
            Type::Date => cells.primitive::<Date32Type>(ty, |text, _| self.date(text)),
            Type::Time => cells.primitive::<Time64MicrosecondType>(ty, |text, _| self.time(text)),
            Type::Timestamp(digits) | Type::TimestampTz(digits) => {
                cells.primitive::<TimestampMicrosecondType>(ty, |text, _| self.timestamp(text, *digits))
            }
            Type::Boolean => Arc::new(cells.values(|text, kind| self.boolean(text, kind)).collect::<BooleanArray>()),
            Type::Binary => {
                Arc::new(cells.each(|cell| readable(parse::binary(&cell.text)).map(Some)).collect::<BinaryArray>())
            }
            Type::Text | Type::Varchar(_) | Type::Char(_) | Type::Other(_) => {
                cells.text(|cell| self.text(cell).map(Some))
            }
            Type::Numeric | Type::Uuid | Type::Json => cells.text(|cell| self.canonical_text(cell)),
        };
        (array, cells.misfits)
    }

    fn is_strict(&self) -> bool {
        self.origin != TypeOrigin::Declared
    }

    fn mark(&self, kind: Kind) -> Option<DecimalMark> {
        if kind == Kind::Plain { Some(DecimalMark::Point) } else { self.spelling.decimal }
    }

    #[inline]
    fn simple(&self, text: &str, kind: Kind) -> Option<Decimal> {
        simple(text, self.mark(kind)).filter(|_| !(self.is_strict() && kind.is_text()))
    }

    fn number(&self, text: &str, kind: Kind) -> Read<Number> {
        require(!self.is_strict() || kind == Kind::Plain || (kind == Kind::Written && !looks_like_code(text)))?;
        Number::read(text, self.mark(kind))
    }

    #[inline]
    fn integer(&self, text: &str, kind: Kind) -> Read<i64> {
        let mut number = match self.simple(text, kind) {
            Some(number) => number,
            None => readable(self.number(text, kind)?.exact())?,
        };
        if number.scale > 0 {
            let whole = readable(number.rescale(0))?;
            require(!self.is_strict() && whole.rescale(number.scale) == Some(number))?;
            number = whole;
        }
        let (least, greatest) = readable(self.ty.integer_range())?;
        readable(i64::try_from(number.units).ok().filter(|number| (least..=greatest).contains(number)))
    }

    #[inline]
    fn decimal(&self, text: &str, kind: Kind, scale: u8, limit: u128) -> Read<i128> {
        let number = match self.simple(text, kind) {
            Some(number) => number,
            None if self.is_strict() => readable(self.number(text, kind)?.exact())?,
            None => readable(self.number(text, kind)?.rounded(scale))?,
        };
        require(number.scale <= scale || !self.is_strict())?;
        let units = if number.scale == scale { number.units } else { readable(number.rescale(scale))?.units };
        require(units.unsigned_abs() < limit).map(|()| units)
    }

    fn float<T: FromStr + Into<f64> + Copy>(&self, text: &str, kind: Kind) -> Read<T> {
        match self.number(text, kind) {
            Ok(number) => {
                require(!self.is_strict() || number.survives_as_double())?;
                readable(parse::float(&number.plain))
            }
            Err(Misfit::Unreadable) if !self.is_strict() && !text.contains(|letter: char| letter.is_ascii_digit()) => {
                readable(parse::float(text))
            }
            Err(misfit) => Err(misfit),
        }
    }

    fn moment(&self, text: &str, families: &[Family]) -> Read<Moment> {
        let read = Moment::read(text, self.spelling.order, self.date_format);
        if self.is_strict() {
            return read.and_then(|moment| require(families.contains(&family_of_moment(&moment))).map(|()| moment));
        }
        // `20240131` is a date only where one is declared.
        let is_compact = || !self.has_date_format() && matches!(text.parse::<u32>(), Ok(10_000_000..100_000_000));
        read.or_else(|misfit| if is_compact() { Moment::parse(text, Notation::Sql) } else { Err(misfit) })
    }

    fn has_date_format(&self) -> bool {
        self.date_format.is_some_and(DateFormat::has_date)
    }

    /// Reads what PostgreSQL has beyond the years 1 to 9999, as a target writes it.
    #[inline]
    fn far_instant(&self, text: &str) -> Option<i64> {
        let has_long_year = || {
            let digits = text.bytes().take_while(u8::is_ascii_digit).count();
            digits > 4 && matches!(text.as_bytes()[digits..], [b'-', _, _, b'-', _, _, ..])
        };
        let is_far = !self.is_strict() && (text.ends_with("infinity") || text.ends_with(" BC") || has_long_year());
        if is_far { parse::instant(text, self.ty, Notation::Sql) } else { None }
    }

    #[inline]
    fn date(&self, text: &str) -> Read<i32> {
        let date = match iso_date(text).filter(|_| !self.has_date_format()) {
            Some(date) => date,
            None => {
                let moment = match self.moment(text, &[Family::Date]) {
                    Ok(moment) => moment,
                    Err(misfit) => return self.far_instant(text).map(calendar::days).ok_or(misfit),
                };
                require(moment.time.is_none_or(|time| time == 0)).map(|()| moment.date)?
            }
        };
        Ok(date.to_epoch_days())
    }

    fn timestamp(&self, text: &str, digits: u8) -> Read<i64> {
        let is_zoned = matches!(self.ty, Type::TimestampTz(_));
        let families: &[_] = if is_zoned { &[Family::TimestampTz] } else { &[Family::Date, Family::Timestamp] };
        match self.moment(text, families) {
            Ok(moment) => readable(calendar::round(moment.utc(), digits)),
            Err(misfit) => self.far_instant(text).ok_or(misfit),
        }
    }

    fn time(&self, text: &str) -> Read<i64> {
        require(!self.is_strict() || is_time(text))?;
        let by_format = self.date_format.filter(|format| !format.has_date()).and_then(|format| format.read_time(text));
        // `134501`, as SAP writes it, is a time only where one is declared.
        let compact = || {
            let is_compact = text.len() == 6 && text.bytes().all(|byte| byte.is_ascii_digit());
            let spelled = is_compact.then(|| [&text[..2], &text[2..4], &text[4..]].join(":"))?;
            time_of_day(&spelled, Notation::File(None))
        };
        readable(by_format.or_else(|| time_of_day(text, Notation::File(None))).or_else(compact))
    }

    fn boolean(&self, text: &str, kind: Kind) -> Read<bool> {
        require(!self.is_strict() || (!kind.is_text() && is_boolean(text)))?;
        readable(parse::boolean(text))
    }

    #[inline]
    fn text<'a>(&self, cell: Cell<'a>) -> Read<Cow<'a, str>> {
        require(self.origin != TypeOrigin::Assumed || cell.text.trim().is_empty())?;
        let text = match self.ty {
            Type::Char(_) if cell.text.ends_with(' ') => cell.text.trim_end_matches(' ').to_owned().into(),
            _ => cell.text,
        };
        let fits = |length: u32| text.len() <= length as usize || text.chars().count() <= length as usize;
        require(self.ty.max_length().is_none_or(fits)).map(|()| text)
    }

    /// Reads `json`, `numeric` and `uuid`, which batches hold as text.
    fn canonical_text<'a>(&self, cell: Cell<'a>) -> Read<Option<Cow<'a, str>>> {
        let text = cell.text.trim();
        let canonical = match (self.ty, cell.kind) {
            (Type::Json, Kind::Nested) => return Ok(Some(cell.text)),
            (Type::Json, _) if self.is_strict() && !text.is_empty() => return Err(Misfit::Unreadable),
            (Type::Json, Kind::String) => serde_json::Value::from(&*cell.text).to_string(),
            _ if text.is_empty() => return Ok(None),
            (Type::Json, _) => return require(parse::is_json(text)).map(|()| Some(cell.text)),
            (Type::Numeric, _) if !text.contains(|letter: char| letter.is_ascii_digit()) => {
                readable(Numeric::parse(text))?.to_string()
            }
            (Type::Numeric, kind) => readable(Numeric::parse(&self.number(text, kind)?.plain))?.to_string(),
            _ => readable(parse::uuid(text))?.to_string(),
        };
        Ok(Some(canonical.into()))
    }
}

impl<'a> Cells<'a> {
    #[inline]
    fn each<T>(&mut self, read: impl Fn(Cell<'a>) -> Read<Option<T>>) -> impl Iterator<Item = Option<T>> {
        self.block.column(self.position).enumerate().map(move |(row, cell)| {
            read(cell?).unwrap_or_else(|misfit| {
                self.misfits.push((row, misfit));
                None
            })
        })
    }

    /// For the types in which spaces around a value mean nothing, and no text at all is NULL.
    #[inline]
    fn values<T>(&mut self, read: impl Fn(&str, Kind) -> Read<T>) -> impl Iterator<Item = Option<T>> {
        self.each(move |cell| match cell.text.trim() {
            "" => Ok(None),
            text => read(text, cell.kind).map(Some),
        })
    }

    fn primitive<T: ArrowPrimitiveType>(
        &mut self,
        ty: &Type,
        read: impl Fn(&str, Kind) -> Read<T::Native>,
    ) -> ArrayRef {
        let mut builder = PrimitiveBuilder::<T>::with_capacity(self.block.rows.len()).with_data_type(arrow_type(ty));
        builder.extend(self.values(read));
        Arc::new(builder.finish())
    }

    fn text(&mut self, read: impl Fn(Cell<'a>) -> Read<Option<Cow<'a, str>>>) -> ArrayRef {
        let mut builder = StringBuilder::with_capacity(self.block.rows.len(), self.block.column_bytes(self.position));
        builder.extend(self.each(read));
        Arc::new(builder.finish())
    }
}

#[inline]
fn require(condition: bool) -> Read<()> {
    if condition { Ok(()) } else { Err(Misfit::Unreadable) }
}

#[inline]
fn readable<T>(value: Option<T>) -> Read<T> {
    value.ok_or(Misfit::Unreadable)
}
