use std::fs::File;
use std::io::BufReader;
use std::ops::ControlFlow;

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use chrono::NaiveTime;
use downdraft_compiler::name::Name;
use itertools::Itertools;

use super::header::{Heading, PROBED_ROWS, Shape};
use super::{Visit, row_too_long};
use crate::error::Result;
use crate::files::block::{Block, Kind, MAX_ROW_BYTES, Row, Span};
use crate::files::locate::Source;
use crate::files::names::has_declared;

/// The column limit of a worksheet.
const MAX_COLUMNS: u32 = 16_384;

type Workbook = Xlsx<BufReader<File>>;

pub fn scan(source: Source, visit: Visit) -> Result<()> {
    let unreadable = |error| source.error(format!("this is not a readable xlsx workbook: {error}"));
    let mut workbook = Xlsx::new(BufReader::new(source.open()?)).map_err(unreadable)?;
    let Some(sheet) = choose_sheet(&mut workbook, source)? else { return Ok(()) };
    let mut heading = Heading::new(source, Shape::Ragged);
    let mut outcome = Ok(());
    scan_sheet(&mut workbook, &sheet, source, &mut |mut block| {
        outcome = heading.apply(&mut block);
        if outcome.is_ok() { visit(block) } else { ControlFlow::Break(()) }
    })?;
    outcome
}

/// The named sheet. Else, of the visible ones, the only one with the declared columns, with a table, or with cells.
fn choose_sheet(workbook: &mut Workbook, source: Source) -> Result<Option<String>> {
    let listed = |names: &[String]| names.iter().map(|name| format!("`{name}`")).join(", ");
    if let Some(wanted) = &source.spec.sheet {
        let names = workbook.sheet_names();
        let missing =
            |_| source.error(format!("there is no sheet `{wanted}`; set `sheet` to one of {}", listed(&names)));
        let position = Name::bare(wanted).find(names.iter().map(String::as_str)).map_err(missing)?;
        return Ok(Some(names[position].clone()));
    }
    let is_shown =
        |sheet: &&calamine::Sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible;
    let mut shown: Vec<_> =
        workbook.sheets_metadata().iter().filter(is_shown).map(|sheet| sheet.name.clone()).collect();
    if shown.len() == 1 {
        return Ok(shown.pop());
    }
    let (mut fitting, mut tabular, mut filled) = (Vec::new(), Vec::new(), Vec::new());
    for name in shown {
        scan_sheet(workbook, &name, source, &mut |block| {
            filled.push(name.clone());
            if block.rows.iter().filter(|row| row.cells.len() > 1).count() > 1 {
                tabular.push(name.clone());
            }
            if block.rows.iter().take(PROBED_ROWS).any(|row| has_declared(&block.labels(row), source.spec)) {
                fitting.push(name.clone());
            }
            ControlFlow::Break(())
        })?;
    }
    match [fitting, tabular, filled].into_iter().find(|sheets| !sheets.is_empty()).unwrap_or_default().as_slice() {
        sheets @ ([] | [_]) => Ok(sheets.first().cloned()),
        sheets => Err(source.error(format!("several sheets hold data; set `sheet` to one of {}", listed(sheets)))),
    }
}

fn scan_sheet(workbook: &mut Workbook, sheet: &str, source: Source, visit: Visit) -> Result<()> {
    let unreadable = |error| source.error(format!("sheet `{sheet}` cannot be read: {error}"));
    let mut reader = workbook.worksheet_cells_reader(sheet).map_err(unreadable)?;
    let (mut block, mut cells, mut line) = (Block::default(), Vec::new(), 0);
    while let Some(cell) = reader.next_cell().map_err(unreadable)? {
        let (row, column) = cell.get_position();
        if u64::from(row) + 1 != line {
            push_row(&mut block, &mut cells, line);
            line = u64::from(row) + 1;
            if block.is_full() && visit(std::mem::take(&mut block)).is_break() {
                return Ok(());
            }
        }
        let Some((text, kind)) = spelled(cell.get_value()) else { continue };
        if column >= MAX_COLUMNS || block.text.len() + text.len() > MAX_ROW_BYTES {
            return Err(source.error_at(line, row_too_long()));
        }
        cells.resize(cells.len().max(column as usize + 1), Span::NULL);
        cells[column as usize] = Span::new(block.store(&text), kind);
    }
    push_row(&mut block, &mut cells, line);
    if !block.rows.is_empty() {
        let _ = visit(block);
    }
    Ok(())
}

fn push_row(block: &mut Block, cells: &mut Vec<Span>, line: u64) {
    if cells.iter().any(|span| !block.text[span.range()].trim().is_empty()) {
        let raw = cells.iter().map(|span| &block.text[span.range()]).join(",");
        let (raw, first_span) = (block.store(&raw), block.spans.len());
        block.spans.append(cells);
        block.rows.push(Row { line, raw, cells: first_span..block.spans.len(), problem: None });
    }
    cells.clear();
}

fn spelled(value: &DataRef) -> Option<(String, Kind)> {
    let spelling = match value {
        DataRef::Empty => return None,
        DataRef::Int(number) => (number.to_string(), Kind::Plain),
        DataRef::Float(number) => (as_shown(*number).to_string(), Kind::Plain),
        DataRef::Bool(truth) => (truth.to_string(), Kind::Plain),
        DataRef::DateTime(moment) => (spelled_moment(moment), Kind::Plain),
        DataRef::DateTimeIso(text) => (text.trim_end_matches("T00:00:00").to_owned(), Kind::Plain),
        DataRef::String(text) | DataRef::DurationIso(text) => (text.clone(), Kind::Written),
        DataRef::SharedString(text) => ((*text).to_owned(), Kind::Written),
        DataRef::Error(error) => (error.to_string(), Kind::Written),
    };
    Some(spelling).filter(|(text, _)| !text.is_empty())
}

/// A spreadsheet shows 15 digits, and so hides that 0.1 + 0.2 is stored as 0.30000000000000004.
fn as_shown(number: f64) -> f64 {
    if number.fract() == 0.0 { number } else { format!("{number:.14e}").parse().unwrap_or(number) }
}

fn spelled_moment(moment: &ExcelDateTime) -> String {
    let days = moment.as_f64();
    match moment.as_datetime() {
        Some(_) if moment.is_duration() && !(0.0..1.0).contains(&days) => {
            let seconds = (days.abs() * 86_400.0).round() as u64;
            let sign = if days < 0.0 { "-" } else { "" };
            format!("{sign}{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
        }
        Some(stamp) if (0.0..1.0).contains(&days) => stamp.time().to_string(),
        Some(stamp) if stamp.time() == NaiveTime::MIN => stamp.date().to_string(),
        Some(stamp) => stamp.to_string(),
        None => days.to_string(),
    }
}
