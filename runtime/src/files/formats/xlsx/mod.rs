//! Workbooks: which sheet holds the table.

mod cells;
mod package;
pub mod serial;

use std::ops::ControlFlow;

use calamine::{Reader, SheetType, SheetVisible};
use downdraft_compiler::catalog::{FileSpec, Header, Treatment};
use downdraft_compiler::name::Name;
use itertools::Itertools;

use self::cells::scan_sheet;
use self::package::{SavedBy, Workbook};
use super::header::Heading;
use super::outline::{PROBED_ROWS, Shape};
use super::{Visit, footer};
use crate::error::Result;
use crate::files::locate::Source;
use crate::files::names::has_declared;

/// Of a worksheet.
pub const MAX_ROWS: u32 = 1_048_576;

/// A spreadsheet shows and keeps no more digits of a number.
pub const SHOWN_DIGITS: usize = 15;

/// By this name a workbook of our own is known.
pub const AUTHOR: &str = "Downdraft";

pub fn scan(source: Source, visit: Visit) -> Result<()> {
    let mut workbook = package::open(source)?;
    let settled = (workbook.saved_by == SavedBy::Downdraft).then(|| without_guesses(source.spec));
    let source = Source { spec: settled.as_ref().unwrap_or(source.spec), ..source };
    footer::without(source, |source, visit| scan_table(&mut workbook, source, visit), visit)
}

fn scan_table(workbook: &mut Workbook, source: Source, visit: Visit) -> Result<()> {
    let Some(sheet) = choose_sheet(workbook, source)? else { return Ok(()) };
    let mut heading = Heading::new(source, Shape::Ragged);
    let mut outcome = Ok(());
    scan_sheet(workbook, &sheet, source, &mut |mut block| {
        outcome = heading.apply(&mut block);
        if outcome.is_ok() { visit(block) } else { ControlFlow::Break(()) }
    })?;
    outcome
}

/// A workbook of our own has nothing but its table.
fn without_guesses(spec: &FileSpec) -> FileSpec {
    FileSpec {
        header: spec.header.filter(|header| *header != Header::Present).or(Some(Header::OnLine(1))),
        footer: spec.footer.or(Some(0)),
        empty_rows: spec.empty_rows.or(Some(Treatment::Keep)),
        repeated_header: spec.repeated_header.or(Some(Treatment::Keep)),
        ..spec.clone()
    }
}

/// The named sheet. Else, of the visible ones, the only one with the declared columns, with a table, or with cells.
fn choose_sheet(workbook: &mut Workbook, source: Source) -> Result<Option<String>> {
    let listed = |names: &[String]| names.iter().map(|name| format!("`{name}`")).join(", ");
    if let Some(wanted) = &source.spec.sheet {
        let names = workbook.sheets.sheet_names();
        let missing =
            |_| source.error(format!("there is no sheet `{wanted}`; set `sheet` to one of {}", listed(&names)));
        let position = Name::bare(wanted).find(names.iter().map(String::as_str)).map_err(missing)?;
        return Ok(Some(names[position].clone()));
    }
    let is_shown =
        |sheet: &&calamine::Sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible;
    let mut shown: Vec<_> =
        workbook.sheets.sheets_metadata().iter().filter(is_shown).map(|sheet| sheet.name.clone()).collect();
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
