//! Finds the header in a CSV file or worksheet, and checks the rows against it.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use downdraft_compiler::catalog::Header;
use downdraft_dialects::values::Misfit;
use downdraft_dialects::values::moment::Moment;
use downdraft_dialects::values::number::Number;
use itertools::Itertools;

use crate::error::Result;
use crate::files::block::{Block, Row, excerpt};
use crate::files::locate::Source;
use crate::files::names::{arrange_declared, has_declared};

/// How many rows are looked at to find the delimiter and the header.
pub const PROBED_ROWS: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// Every row has a field for each column, as in CSV.
    Even,
    /// A row ends with its last value, as in a worksheet.
    Ragged,
}

pub struct Heading<'a> {
    source: Source<'a>,
    shape: Shape,
    /// Known once the first block has been seen.
    names: Option<Arc<Vec<String>>>,
}

impl<'a> Heading<'a> {
    pub fn new(source: Source<'a>, shape: Shape) -> Self {
        Self { source, shape, names: None }
    }

    /// Names the block's columns, and marks the rows that do not fit them. The first block loses its title and header.
    pub fn apply(&mut self, block: &mut Block) -> Result<()> {
        let names = match self.names.take() {
            Some(names) => names,
            None => Arc::new(self.take_names(block)?),
        };
        let unnamed: Vec<_> = names.iter().positions(String::is_empty).collect();
        let named_width = reach(&names);
        for index in 0..block.rows.len() {
            let row = &block.rows[index];
            if row.problem.is_none() && (row.cells.len() != names.len() || !unnamed.is_empty()) {
                block.rows[index].problem = self.misfit(block, row, named_width, names.len(), &unnamed);
            }
        }
        block.names = self.names.insert(names).clone();
        Ok(())
    }

    fn misfit(&self, block: &Block, row: &Row, least: usize, most: usize, unnamed: &[usize]) -> Option<String> {
        let fields = row.cells.len();
        if self.shape == Shape::Even && !(least..=most).contains(&fields) {
            let hint = if fields > most {
                "quote a field that holds the delimiter, or set `delimiter`"
            } else {
                "is it cut off?"
            };
            return Some(format!(
                "the row has {fields} field{}, not {least}; {hint}",
                if fields == 1 { "" } else { "s" }
            ));
        }
        let stray = unnamed.iter().copied().chain(most..fields).find(|column| has_value(block, row, *column))?;
        Some(format!("column {} has a value, but no name in the header", stray + 1))
    }

    fn take_names(&self, block: &mut Block) -> Result<Vec<String>> {
        let mut names = match position(block, self.source)? {
            Some(position) => {
                let names = checked_labels(block, &block.rows[position], self.source)?;
                block.rows.drain(..=position);
                names
            }
            None => {
                let declared = self.source.spec.columns.iter().map(|(name, _)| name.text.clone());
                declared.pad_using(block.rows[0].cells.len(), numbered).collect()
            }
        };
        let width = match self.shape {
            // Some programs end each row with a delimiter, though not the header.
            Shape::Even => {
                block.rows.first().filter(|row| reach(&block.labels(row)) <= names.len()).map(|row| row.cells.len())
            }
            Shape::Ragged => block.rows.iter().map(|row| row.cells.len()).max(),
        };
        let titled = if self.shape == Shape::Even { names.len() } else { usize::MAX };
        names.resize(names.len().max(width.unwrap_or(0)), String::new());
        for (column, name) in names.iter_mut().enumerate().take(titled) {
            if name.is_empty() && block.rows.iter().any(|row| has_value(block, row, column)) {
                *name = numbered(column);
            }
        }
        Ok(made_unique(names))
    }
}

/// Which of the block's rows is the header, if the file has one.
pub fn position(block: &Block, source: Source) -> Result<Option<usize>> {
    match source.spec.header {
        Some(Header::Absent) => return Ok(None),
        Some(Header::OnLine(line)) => {
            let missing = || source.error_at(line, "`header` points here, but no row with names begins here");
            return block.rows.iter().position(|row| row.line == line).map(Some).ok_or_else(missing);
        }
        Some(Header::Present) | None => {}
    }
    let labels: Vec<_> = block.rows.iter().take(PROBED_ROWS).map(|row| block.labels(row)).collect();
    if let Some(position) = labels.iter().position(|labels| has_declared(labels, source.spec)) {
        return Ok(Some(position));
    }
    let position = title_rows(block, &labels);
    let Some(names) = labels.get(position) else { return Ok(None) };
    let Some(value) = first_value(names).filter(|_| source.spec.header.is_none()) else { return Ok(Some(position)) };
    let declared = arrange_declared(names, source.spec);
    if position == 0 && declared.len() == names.len() && declared.iter().all(Option::is_none) {
        return Ok(None);
    }
    Err(source.error_at(
        block.rows[position].line,
        format!(
            "this should be the header, but {} looks like a value; set `header` to true, to false, or to the number of \
             the header's line",
            excerpt(value)
        ),
    ))
}

/// The number of fields that most rows have, leaving aside rows of one field if there are others.
pub fn usual_width(block: &Block) -> Option<usize> {
    let widths: Vec<_> = block.rows.iter().take(PROBED_ROWS).map(|row| row.cells.len()).collect();
    let counts = widths.iter().counts();
    widths.iter().copied().min_by_key(|width| (*width <= 1, Reverse(counts[width])))
}

/// How many rows stand above the table: titles, comments, and notes such as `Exported:, 2024-01-31`.
fn title_rows(block: &Block, labels: &[Vec<String>]) -> usize {
    let filled = |labels: &[String]| labels.iter().filter(|label| !label.is_empty()).count();
    let reaches: Vec<_> = labels.iter().map(|labels| reach(labels)).sorted().rev().collect();
    let Some(&widest) = reaches.first() else { return 0 };
    let is_short = |labels: &[String]| reach(labels) < widest;
    let short_rows = labels.iter().take_while(|labels| is_short(labels)).count();
    let last_gap = (1..=short_rows).rev().find(|&row| block.rows[row].line > block.rows[row - 1].line + 1);
    let is_title = |(row, labels): &(usize, &Vec<String>)| {
        let first = labels.iter().find(|label| !label.is_empty()).map_or("", String::as_str);
        let is_note = filled(labels) <= 2 && first.ends_with(':') && !labels[reach(labels) - 1].ends_with(':');
        let is_comment = first.starts_with("# ") && Some(labels.len()) != usual_width(block);
        let is_set_apart = last_gap.is_some_and(|gap| *row < gap) && filled(labels) <= 2;
        is_note || is_comment || (is_short(labels) && (filled(labels) <= 1 || is_set_apart))
    };
    let titles = labels.iter().enumerate().take_while(is_title).count();
    // In a one-column table, a stray delimiter must not turn all rows above it into titles.
    let is_stray = titles > 1 && reaches.get(1).is_some_and(|second| *second <= 1) && last_gap.is_none();
    if titles == labels.len() || is_stray { 0 } else { titles }
}

/// A number or a date among what should be names. Years may head the later columns.
fn first_value(names: &[String]) -> Option<&String> {
    let is_value = |(position, name): &(usize, &String)| {
        let is_year = *position > 0 && name.parse().is_ok_and(|year: u16| (1900..2200).contains(&year));
        let misfits = [Number::read(name, None).err(), Moment::read(name, None, None).err()];
        !is_year && misfits.iter().any(|misfit| *misfit != Some(Misfit::Unreadable))
    };
    names.iter().enumerate().find(is_value).map(|(_, name)| name)
}

fn checked_labels(block: &Block, header: &Row, source: Source) -> Result<Vec<String>> {
    let raw = block.raw(header);
    let problem = match &header.problem {
        _ if raw.contains('\0') => "the header holds NUL bytes; if this is text, set `encoding`, as to utf-16le",
        Some(problem) => problem,
        None => return Ok(block.labels(header)),
    };
    Err(source.error_at(header.line, problem))
}

fn has_value(block: &Block, row: &Row, column: usize) -> bool {
    block.cell(row, column).is_some_and(|cell| !cell.text.trim().is_empty())
}

/// The number of labels, ignoring trailing empty ones.
fn reach(labels: &[String]) -> usize {
    labels.iter().rposition(|label| !label.is_empty()).map_or(0, |last| last + 1)
}

fn numbered(column: usize) -> String {
    format!("column_{}", column + 1)
}

/// The second `name` becomes `name_2`.
fn made_unique(mut names: Vec<String>) -> Vec<String> {
    let mut taken: HashSet<_> = names.iter().cloned().collect();
    let mut seen = HashSet::new();
    for name in names.iter_mut().filter(|name| !name.is_empty()) {
        if !seen.insert(name.clone()) {
            let free = (2..).map(|number| format!("{name}_{number}")).find(|free| taken.insert(free.clone()));
            *name = free.unwrap_or_default();
        }
    }
    names
}
