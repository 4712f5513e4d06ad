//! Rows as one sheet of a workbook. A value that no typed cell holds unchanged is written as text, and text is never a
//! formula.

use std::io::{self, Write};

use arrow::array::{Array, RecordBatch};
use downdraft_dialects::values::Numeric;
use downdraft_dialects::{Type, Value};
use rust_xlsxwriter::{DocProperties, Format, Workbook, Worksheet, XlsxError};

use super::Export;
use crate::batch::value_at;
use crate::files::block::MAX_COLUMNS;
use crate::files::formats::xlsx::{AUTHOR, MAX_ROWS, SHOWN_DIGITS, serial};

/// In characters. A narrower column shows a date as `###`.
const LEAST_WIDTH: usize = 12;
const TIMESTAMP_WIDTH: usize = 20;
const MOST_WIDTH: usize = 40;

enum Cell {
    Empty,
    Boolean(bool),
    Number(f64),
    Text(String),
}

pub fn write(
    out: &mut (dyn Write + Send),
    export: &Export,
    batches: impl Iterator<Item = RecordBatch>,
) -> io::Result<()> {
    if export.target.path.to_lowercase().ends_with(".xlsm") {
        return Err(io::Error::other("Excel opens a workbook without macros only if its name ends in .xlsx"));
    }
    if export.names.len() > MAX_COLUMNS {
        return Err(io::Error::other(format!("a sheet holds at most {MAX_COLUMNS} columns; write CSV or Parquet")));
    }
    let mut workbook = Workbook::new();
    workbook.set_properties(&DocProperties::new().set_author(AUTHOR));
    workbook.set_tempdir(export.storage.scratch_folder()?).map_err(io::Error::other)?;
    let sheet = workbook.add_worksheet_with_constant_memory().map_err(io::Error::other)?;
    if let Some(name) = &export.target.sheet {
        sheet.set_name(name).map_err(io::Error::other)?;
    }
    let first_row = write_header(sheet, export).map_err(io::Error::other)?;
    write_rows(sheet, export, first_row, batches)?;
    workbook.save_to_writer(out).map_err(io::Error::other)
}

/// Gives the number of rows that it took.
fn write_header(sheet: &mut Worksheet, export: &Export) -> Result<u32, XlsxError> {
    let rows = u32::from(export.target.header != Some(false));
    let bold = Format::new().set_bold().set_num_format("@");
    for (column, (name, ty)) in (0..).zip(export.names.iter().zip(&export.types)) {
        let least = if ty.is_timestamp() { TIMESTAMP_WIDTH } else { LEAST_WIDTH };
        sheet.set_column_width(column, (name.chars().count() + 2).clamp(least, MOST_WIDTH) as f64)?;
        if rows > 0 {
            sheet.write_string_with_format(0, column, name, &bold)?;
        }
    }
    sheet.set_freeze_panes(rows, 0)?;
    Ok(rows)
}

fn write_rows(
    sheet: &mut Worksheet,
    export: &Export,
    mut row: u32,
    batches: impl Iterator<Item = RecordBatch>,
) -> io::Result<()> {
    // A cell of this format stays text when somebody edits it.
    let (as_text, plain) = (Format::new().set_num_format("@"), Format::new());
    let formats: Vec<_> = export.types.iter().map(|ty| Format::new().set_num_format(number_format(ty))).collect();
    let mut has_cells = row > 0;
    for batch in batches {
        for index in 0..batch.num_rows() {
            if row == MAX_ROWS {
                return Err(io::Error::other(format!("a sheet holds at most {MAX_ROWS} rows; write CSV or Parquet")));
            }
            for (column, array) in batch.columns().iter().enumerate() {
                let at = column as u16;
                let written = match cell(value_at(array, index), &export.types[column]) {
                    // This writes no cell, but counts the row as part of the sheet.
                    Cell::Empty => sheet.write_blank(row, at, &plain),
                    Cell::Boolean(truth) => sheet.write_boolean(row, at, truth),
                    Cell::Number(number) => sheet.write_number_with_format(row, at, number, &formats[column]),
                    Cell::Text(text) => sheet.write_string_with_format(row, at, text, &as_text),
                };
                written.map_err(|error| {
                    let cause = match error {
                        XlsxError::MaxStringLengthExceeded => "a cell holds at most 32,767 characters".to_owned(),
                        other => other.to_string(),
                    };
                    io::Error::other(format!("row {}, column `{}`: {cause}", row + 1, export.names[column]))
                })?;
            }
            has_cells |= batch.columns().iter().any(|array| array.is_valid(index));
            row += 1;
        }
    }
    if row == 1 && !has_cells {
        return Err(io::Error::other("the only row has no value, so the sheet would be empty; set `header: true`"));
    }
    Ok(())
}

fn number_format(ty: &Type) -> String {
    match ty {
        Type::Decimal { scale: scale @ 1.., .. } => format!("0.{}", "0".repeat(usize::from(*scale).min(SHOWN_DIGITS))),
        // The general format would show a long key with an exponent.
        _ if ty.digits().is_some() => "0".into(),
        Type::Date => "yyyy-mm-dd".into(),
        Type::Time => "hh:mm:ss".into(),
        Type::Timestamp(_) => "yyyy-mm-dd hh:mm:ss".into(),
        _ => "General".into(),
    }
}

fn cell(value: Value, ty: &Type) -> Cell {
    let number = match &value {
        Value::Null => return Cell::Empty,
        Value::Boolean(truth) => return Cell::Boolean(*truth),
        // A spreadsheet has no time zones.
        Value::Timestamp(_) if matches!(ty, Type::TimestampTz(_)) => return Cell::Text(format!("{value}+00:00")),
        Value::Float(number) if number.is_infinite() => {
            return Cell::Text(value.to_string().replace("inf", "Infinity"));
        }
        // A `real` of 0.1 would else be shown as 0.100000001490116.
        Value::Float(number) if *ty == Type::Real => (*number as f32).to_string().parse().ok(),
        Value::Float(number) => Some(*number),
        Value::Date(date) => serial::of_moment((*date).into()),
        Value::Timestamp(moment) => serial::of_moment(*moment),
        Value::Time(time) => Some(serial::of_time(*time)),
        _ if ty.is_number() => held_exactly(&value.to_string()),
        _ => None,
    };
    number.filter(|number| !number.is_nan()).map_or_else(|| Cell::Text(value.to_string()), Cell::Number)
}

/// The number, unless a spreadsheet would drop some of its digits.
fn held_exactly(text: &str) -> Option<f64> {
    let Numeric::Finite { digits, point, .. } = Numeric::parse(text)? else { return None };
    (digits.len() <= SHOWN_DIGITS && point.unsigned_abs() as usize <= SHOWN_DIGITS).then(|| text.parse().ok())?
}
