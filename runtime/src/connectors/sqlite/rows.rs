//! Rows in and out of SQLite. Dates and times are stored as text, booleans as 0 and 1, and decimals as plain numbers.

use std::ops::Range;

use arrow::array::RecordBatch;
use downdraft_dialects::{Decimal, DialectKind, Type};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, Statement};

use super::{changed_rows, spellings};
use crate::connectors::builder::BatchBuilder;
use crate::connectors::cell::{Cell, Cells, Unfit, keys_as_json};
use crate::connectors::{DriverResult, Fault, Parameters, Query, RowSender, Shape, convert};

/// Scaled decimals below this have at most 15 digits, which a float holds without loss.
const EXACT_UNITS: i64 = 10i64.pow(15);
/// The largest power of ten that a float holds.
const EXACT_SCALE: u8 = 22;

pub fn read(connection: &Connection, query: &Query, out: &RowSender) -> DriverResult<()> {
    let mut statement = connection.prepare_cached(&query.sql)?;
    let mut builder = BatchBuilder::new(query);
    let mut send = |statement: &mut Statement| send_rows(statement, &query.shape.types, &mut builder, out);
    match &query.parameters {
        Parameters::None => send(&mut statement)?,
        Parameters::AllKeys(_, keys) => {
            statement.raw_bind_parameter(1, keys_as_json(keys))?;
            send(&mut statement)?;
        }
        Parameters::EachRow(types, keys) => {
            let (columns, mut scratch) = (Cells::of(keys), Vec::new());
            for row in 0..keys.num_rows() {
                // A key that SQLite cannot represent matches no row.
                if bind(&mut statement, 0, &columns, types, row, &mut scratch).is_ok() {
                    send(&mut statement)?;
                }
            }
        }
    }
    if !builder.is_empty() {
        out.blocking_send(Ok(builder.take()?)).ok();
    }
    Ok(())
}

fn send_rows(
    statement: &mut Statement,
    types: &[Type],
    builder: &mut BatchBuilder,
    out: &RowSender,
) -> DriverResult<()> {
    let (mut rows, mut scratch) = (statement.raw_query(), Vec::new());
    while let Some(row) = rows.next()? {
        for (column, ty) in types.iter().enumerate() {
            builder.push(column, loaded(row.get_ref(column)?, ty, &mut scratch));
        }
        if builder.end_row() && out.blocking_send(Ok(builder.take()?)).is_err() {
            break;
        }
    }
    Ok(())
}

#[inline(always)]
fn loaded<'a>(value: ValueRef<'a>, ty: &Type, scratch: &'a mut Vec<u8>) -> Result<Cell<'a>, Unfit> {
    Ok(match (value, ty) {
        (ValueRef::Null, _) => Cell::Null,
        (ValueRef::Integer(value), _) => Cell::Integer(value),
        (ValueRef::Real(value), Type::Decimal { scale, .. }) => Cell::Decimal(loaded_decimal(value, *scale)?),
        (ValueRef::Real(value), _) => Cell::Double(value),
        (ValueRef::Text(text), Type::Text | Type::Varchar(_)) => Cell::Text(text),
        (ValueRef::Text(text), _) => spellings::read(text, ty, scratch)
            .ok_or_else(|| Unfit::new(Cell::Text(text), format_args!("is not a valid {ty}")))?,
        (ValueRef::Blob(text), Type::Char(_)) => Cell::Text(text),
        (ValueRef::Blob(bytes), _) => Cell::Binary(bytes),
    })
}

fn loaded_decimal(value: f64, scale: u8) -> Result<Decimal, Unfit> {
    let one = 10f64.powi(scale.into());
    let units = (value * one).round();
    if scale <= EXACT_SCALE && units.abs() < EXACT_UNITS as f64 && units / one == value {
        return Ok(Decimal { units: (units as i64).into(), scale });
    }
    // Digits past the 15th are noise. That does no harm only while rounding to the scale drops them.
    let rounded = format!("{value:.14e}");
    let harmless = units.abs() < EXACT_UNITS as f64 || rounded.parse() == Ok(value);
    let number = if units == 0.0 { Some(Decimal { units: 0, scale }) } else { Decimal::parse(&rounded) };
    let number = number.and_then(|number| number.rescale(scale)).filter(|number| harmless && number.precision() <= 38);
    number.ok_or_else(|| too_many_digits(Cell::Double(value)))
}

fn too_many_digits(cell: Cell) -> Unfit {
    Unfit::new(cell, "is not a number of at most 15 digits, which is what a decimal holds in SQLite")
}

/// A statement of many rows spares most of the work that SQLite does for each statement.
const ROWS_AT_ONCE: usize = 32;
const MOST_PARAMETERS: usize = 32_766;

pub struct Loader {
    one_row: String,
    many_rows: String,
    many: usize,
    shape: Shape,
}

impl Loader {
    pub fn new(table: &str, shape: &Shape) -> Self {
        let width = shape.names.len();
        let many = MOST_PARAMETERS.checked_div(width).map_or(1, |most| most.clamp(1, ROWS_AT_ONCE));
        let (names, row) = (shape.column_list(DialectKind::Sqlite.dialect()), vec!["?"; width].join(", "));
        let insert = |rows: usize| match width {
            0 => format!("INSERT INTO {table} DEFAULT VALUES"),
            _ => format!("INSERT INTO {table} ({names}) VALUES ({})", vec![row.as_str(); rows].join("), (")),
        };
        Self { one_row: insert(1), many_rows: insert(many), many, shape: shape.clone() }
    }

    pub fn insert(&self, connection: &Connection, batch: &RecordBatch) -> DriverResult<u64> {
        let (columns, mut scratch) = (Cells::of(batch), Vec::new());
        let mut insert = |statement: &mut Statement, rows: Range<usize>| {
            for (position, row) in rows.enumerate() {
                bind(statement, position * columns.len(), &columns, &self.shape.types, row, &mut scratch)
                    .map_err(|(column, unfit)| self.shape.unfit(batch, row, column, &unfit))?;
            }
            DriverResult::Ok(changed_rows(connection, statement))
        };
        let (mut statement, mut done, mut count) = (connection.prepare_cached(&self.many_rows)?, 0, 0);
        let mut violation = None;
        while violation.is_none() && batch.num_rows() - done >= self.many {
            match insert(&mut statement, done..done + self.many)? {
                Ok(inserted) => (done, count) = (done + self.many, count + inserted),
                // Retry row by row to find the offending one.
                Err(error) if is_violation(&error) && !connection.is_autocommit() => violation = Some(error),
                Err(error) => return Err(error.into()),
            }
        }
        let mut statement = connection.prepare_cached(&self.one_row)?;
        for row in done..batch.num_rows() {
            count += insert(&mut statement, row..row + 1)?.map_err(|error| match error.into() {
                Fault::Refused(message) => Fault::Refused(message + &self.shape.locate(batch, row, None)),
                fault => fault,
            })?;
        }
        // A trigger's RAISE(FAIL) keeps the rows before it, which would now be there twice.
        violation.map_or(Ok(count), |error| Err(error.into()))
    }
}

fn is_violation(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::ConstraintViolation | ErrorCode::TypeMismatch))
}

/// Binds a row after the first `bound` parameters.
fn bind(
    statement: &mut Statement,
    bound: usize,
    columns: &[Cells],
    types: &[Type],
    row: usize,
    scratch: &mut Vec<u8>,
) -> Result<(), (usize, Unfit)> {
    for (column, (cells, ty)) in columns.iter().zip(types).enumerate() {
        let value = stored(cells.get(row), ty, scratch).map_err(|unfit| (column, unfit))?;
        let parameter = bound + column + 1;
        statement.raw_bind_parameter(parameter, value).map_err(|error| (column, Unfit::new("the value:", error)))?;
    }
    Ok(())
}

#[inline(always)]
fn stored<'a>(cell: Cell<'a>, ty: &Type, scratch: &'a mut Vec<u8>) -> Result<ValueRef<'a>, Unfit> {
    let float = |value: f64| match value.is_nan() {
        true => Err(Unfit::new(cell, "cannot be stored in SQLite, which would make it NULL")),
        false => Ok(ValueRef::Real(value)),
    };
    Ok(match cell {
        Cell::Null => ValueRef::Null,
        Cell::Boolean(value) => ValueRef::Integer(value.into()),
        Cell::Integer(value) => ValueRef::Integer(value),
        Cell::Real(value) => float(value.into())?,
        Cell::Double(value) => float(value)?,
        Cell::Text(text) if *ty != Type::Numeric => ValueRef::Text(text),
        Cell::Decimal(_) | Cell::Text(_) => {
            convert::exact(cell).and_then(stored_decimal).ok_or_else(|| too_many_digits(cell))?
        }
        Cell::Binary(bytes) => ValueRef::Blob(bytes),
        Cell::Date(_) | Cell::Time(_) | Cell::Timestamp(_) => {
            scratch.clear();
            cell.within_calendar("SQLite")?.write_text(scratch);
            ValueRef::Text(scratch)
        }
    })
}

fn stored_decimal(number: Decimal) -> Option<ValueRef<'static>> {
    if number.units.unsigned_abs() < EXACT_UNITS as u128 && number.scale <= EXACT_SCALE {
        let value = number.units as i64 as f64 / 10f64.powi(number.scale.into());
        return Some(if value.fract() == 0.0 { ValueRef::Integer(value as i64) } else { ValueRef::Real(value) });
    }
    let digits = number.units.unsigned_abs().to_string();
    (digits.trim_end_matches('0').len() <= 15).then_some(())?;
    let cell = Cell::Decimal(number);
    convert::integer(cell).map(ValueRef::Integer).or_else(|| convert::double(cell).map(ValueRef::Real))
}
