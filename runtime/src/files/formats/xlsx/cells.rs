//! Cuts a sheet's cells into blocks.

use std::ops::ControlFlow;

use calamine::{DataRef, XlsxFormulaMetadata};
use downdraft_compiler::catalog::Treatment;
use itertools::Itertools;

use super::package::{SavedBy, Workbook};
use super::serial::Calendar;
use super::{MAX_ROWS, SHOWN_DIGITS};
use crate::error::Result;
use crate::files::block::{Block, Kind, MAX_COLUMNS, MAX_ROW_BYTES, Row, Span, too_many_columns};
use crate::files::formats::{Visit, row_too_long};
use crate::files::locate::Source;

/// A block, and the row that is being added to it.
struct Rows {
    block: Block,
    cells: Vec<Span>,
    problem: Option<String>,
    /// Counted from 1.
    line: u64,
    keeps_empty_rows: bool,
    is_ours: bool,
}

pub fn scan_sheet(workbook: &mut Workbook, sheet: &str, source: Source, visit: Visit) -> Result<()> {
    let unreadable = |error| source.error(format!("sheet `{sheet}` cannot be read: {error}"));
    let (saved_by, starts_in_1904) = (workbook.saved_by, workbook.sheets.has_1904_epoch());
    let is_ours = saved_by == SavedBy::Downdraft;
    // A spreadsheet's times are good to the millisecond.
    let calendar = Calendar { starts_in_1904, resolution: if is_ours { 1 } else { 1000 } };
    let mut reader = workbook.sheets.worksheet_cells_reader(sheet).map_err(unreadable)?;
    let keeps_empty_rows = source.spec.empty_rows == Some(Treatment::Keep);
    let mut rows =
        Rows { block: Block::default(), cells: Vec::new(), problem: None, line: 1, keeps_empty_rows, is_ours };
    let mut has_cells = false;
    while let Some(cell) = reader.next_cell_with_formula_metadata().map_err(unreadable)? {
        let (row, column) = cell.pos;
        has_cells = true;
        if row >= MAX_ROWS {
            return Err(source.error(format!("sheet `{sheet}` has a cell below its last row")));
        }
        if rows.move_to(u64::from(row) + 1, visit).is_break() {
            return Ok(());
        }
        let (text, kind) = match (&cell.value, &cell.formula) {
            (value, Some(formula)) if is_no_result(value, saved_by) => {
                rows.problem.get_or_insert_with(|| no_result(cell.pos));
                (formula_text(formula), Kind::Written)
            }
            (DataRef::Empty, None) if is_ours => (String::new(), Kind::Text),
            (value, _) => match spelled(value, calendar, is_ours) {
                Some(spelling) => spelling,
                None => continue,
            },
        };
        if column as usize >= MAX_COLUMNS {
            return Err(source.error_at(rows.line, too_many_columns()));
        } else if rows.block.text.len() + text.len() > MAX_ROW_BYTES {
            return Err(source.error_at(rows.line, row_too_long()));
        }
        rows.cells.resize(rows.cells.len().max(column as usize + 1), Span::NULL);
        rows.cells[column as usize] = Span::new(rows.block.store(&text), kind);
    }
    // Only our own sheets end where their rows do. Others may count rows that merely have a format.
    let last_row = if is_ours { reader.dimensions().end.0.min(MAX_ROWS - 1) } else { 0 };
    if !has_cells && last_row == 0 {
        return Ok(());
    }
    let last_line = rows.line.max(u64::from(last_row) + 1);
    if rows.move_to(last_line + 1, visit).is_continue() && !rows.block.rows.is_empty() {
        let _ = visit(rows.block);
    }
    Ok(())
}

impl Rows {
    /// Ends the rows before this line.
    fn move_to(&mut self, line: u64, visit: Visit) -> ControlFlow<()> {
        while self.line != line {
            self.end_row();
            self.line = if self.keeps_empty_rows { line.min(self.line + 1) } else { line };
            if self.block.is_full() {
                visit(std::mem::take(&mut self.block))?;
            }
        }
        ControlFlow::Continue(())
    }

    fn end_row(&mut self) {
        let Self { block, cells, .. } = self;
        if self.keeps_empty_rows || cells.iter().any(|span| !block.text[span.range()].trim().is_empty()) {
            let raw = cells.iter().map(|span| &block.text[span.range()]).join(",");
            let (raw, first_span) = (block.store(&raw), block.spans.len());
            block.spans.append(cells);
            block.rows.push(Row {
                line: self.line,
                raw,
                cells: first_span..block.spans.len(),
                problem: self.problem.take(),
            });
            block.uses_commas = self.is_ours;
        }
        cells.clear();
    }
}

fn is_no_result(value: &DataRef, saved_by: SavedBy) -> bool {
    match value {
        DataRef::Empty => true,
        _ if saved_by == SavedBy::Spreadsheet => false,
        DataRef::Float(number) => *number == 0.0,
        DataRef::DateTime(moment) => moment.as_f64() == 0.0,
        _ => false,
    }
}

fn no_result((row, column): (u32, u32)) -> String {
    let column = rust_xlsxwriter::utility::column_number_to_name((column as usize).min(MAX_COLUMNS - 1) as u16);
    let cell = format!("{column}{}", u64::from(row) + 1);
    format!("the formula in {cell} has no stored result; open the workbook in a spreadsheet, and save it")
}

fn formula_text(formula: &XlsxFormulaMetadata) -> String {
    match formula {
        XlsxFormulaMetadata::Normal { formula } | XlsxFormulaMetadata::Shared { formula, .. } => format!("={formula}"),
        _ => "=".into(),
    }
}

fn spelled(value: &DataRef, calendar: Calendar, is_ours: bool) -> Option<(String, Kind)> {
    // People type numbers into cells of text, and we do not.
    let of_text = if is_ours { Kind::Text } else { Kind::Written };
    let spelling = match value {
        DataRef::Empty => return None,
        DataRef::Int(number) => (number.to_string(), Kind::Plain),
        DataRef::Float(number) => (spelled_number(if is_ours { *number } else { as_shown(*number) }), Kind::Plain),
        DataRef::Bool(truth) => (truth.to_string(), Kind::Plain),
        DataRef::DateTime(moment) => (calendar.spell(moment), Kind::Plain),
        DataRef::DateTimeIso(text) => (text.trim_end_matches("T00:00:00").to_owned(), Kind::Plain),
        DataRef::String(text) | DataRef::DurationIso(text) => (text.clone(), of_text),
        DataRef::SharedString(text) => ((*text).to_owned(), of_text),
        DataRef::Error(error) => (error.to_string(), Kind::Written),
    };
    Some(spelling).filter(|(text, _)| !text.is_empty())
}

/// A spreadsheet shows 15 digits, and so hides that 0.1 + 0.2 is stored as 0.30000000000000004.
fn as_shown(number: f64) -> f64 {
    if number.fract() == 0.0 { number } else { format!("{number:.*e}", SHOWN_DIGITS - 1).parse().unwrap_or(number) }
}

/// A number that no decimal holds gets an exponent, which makes its column a `double`.
fn spelled_number(number: f64) -> String {
    if number == 0.0 || (1e-15..1e19).contains(&number.abs()) { number.to_string() } else { format!("{number:e}") }
}
