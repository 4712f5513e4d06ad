//! The rows that a test gives and expects.

use chrono::{NaiveDate, NaiveTime};
use downdraft_compiler::catalog::{Table, TableColumn};
use downdraft_compiler::diagnostic::{Code, Diagnostic};
use downdraft_compiler::name::Name;
use downdraft_compiler::yaml::Spanned;
use downdraft_dialects::{Type, Value};
use itertools::Itertools;

use super::file::WrittenRow;
use crate::rows::spell_whole;

pub type Row = Vec<Value>;

/// The rows are in the columns that the test compares. `None` is NULL.
pub struct Difference {
    pub columns: Vec<String>,
    pub missing: Vec<Vec<Option<String>>>,
    pub unexpected: Vec<Vec<Option<String>>>,
}

/// Parses a test's input rows. An omitted column is NULL, or derived from the row number if it is NOT NULL.
pub fn given(written: &[WrittenRow], columns: &[TableColumn]) -> Result<Vec<Row>, Diagnostic> {
    let row = |(written, number): (&WrittenRow, usize)| {
        let mut row = columns.iter().map(|column| filler(column, number)).collect_vec();
        for (name, text) in written.iter() {
            let position = position(name, columns)?;
            row[position] = value(text.as_ref(), &columns[position])?;
            if row[position].is_null() && !columns[position].nullable {
                return Err(Diagnostic::new(Code::InvalidTest, name.span, format!("the column `{name}` is NOT NULL")));
            }
        }
        Ok(row)
    };
    written.iter().zip(1..).map(row).collect()
}

/// Which of the table's keys the rows repeat, and with what values.
pub fn repeated_key(table: &Table, rows: &[Row]) -> Option<String> {
    table.keys().find_map(|key| {
        let row =
            rows.iter().duplicates_by(|row| key.iter().map(|column| row[*column].to_string()).collect_vec()).next()?;
        Some(key.iter().map(|column| format!("{} = {}", table.columns[*column].name, row[*column])).join(", "))
    })
}

/// `None` if the rows are those that were expected.
pub fn difference(
    expected: &[WrittenRow],
    columns: &[TableColumn],
    found: &[Row],
) -> Result<Option<Difference>, Diagnostic> {
    let named: Vec<_> = expected.iter().flat_map(|row| row.keys()).map(|name| position(name, columns)).try_collect()?;
    let compared =
        if named.is_empty() { (0..columns.len()).collect() } else { named.into_iter().unique().collect_vec() };
    let texts = |row: &Row| compared.iter().map(|at| comparable(&row[*at], &columns[*at].ty)).collect_vec();
    let mut unexpected = found.iter().map(texts).collect_vec();
    let mut missing = Vec::new();
    for written in expected {
        let mut row = vec![Value::Null; columns.len()];
        for (name, text) in written.iter() {
            let position = position(name, columns)?;
            row[position] = value(text.as_ref(), &columns[position])?;
        }
        let wanted = texts(&row);
        match unexpected.iter().position(|other| *other == wanted) {
            Some(position) => _ = unexpected.remove(position),
            None => missing.push(wanted),
        }
    }
    let columns = compared.iter().map(|position| columns[*position].name.clone()).collect();
    Ok((missing.len() + unexpected.len() > 0).then_some(Difference { columns, missing, unexpected }))
}

/// A value as text, normalized so that equal values have equal texts.
pub fn comparable(value: &Value, ty: &Type) -> Option<String> {
    match (value, ty) {
        (Value::Null, _) => None,
        (Value::Text(number), Type::Numeric) if number.contains('.') => {
            Some(number.trim_end_matches('0').trim_end_matches('.').to_owned())
        }
        _ => Some(spell_whole(value, ty)),
    }
}

fn position(name: &Spanned<String>, columns: &[TableColumn]) -> Result<usize, Diagnostic> {
    let names = || columns.iter().map(|column| column.name.as_str());
    let unknown = |_| {
        Diagnostic::new(Code::UnknownColumn, name.span, format!("there is no column `{name}`")).suggest(name, names())
    };
    Name::bare(name.as_str()).find(names()).map_err(unknown)
}

fn value(text: Option<&Spanned<String>>, column: &TableColumn) -> Result<Value, Diagnostic> {
    let Some(text) = text else { return Ok(Value::Null) };
    let unpadded = if matches!(column.ty, Type::Char(_)) { text.trim_end_matches(' ') } else { text };
    let message = || format!("the column `{}` is of type {}, and `{text}` is not", column.name, column.ty);
    Value::parse(unpadded, &column.ty).ok_or_else(|| Diagnostic::new(Code::InvalidTest, text.span, message()))
}

fn filler(column: &TableColumn, number: usize) -> Value {
    if column.nullable {
        return Value::Null;
    }
    let day = NaiveDate::default().iter_days().nth(number - 1).unwrap_or_default();
    let texts = [number.to_string(), day.to_string(), NaiveTime::MIN.to_string(), format!("{number:032}"), "0".into()];
    texts.iter().find_map(|text| Value::parse(text, &column.ty)).unwrap_or(Value::Null)
}
