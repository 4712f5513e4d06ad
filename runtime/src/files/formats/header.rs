//! Takes the names from the header of a CSV file or worksheet, and checks the rows against them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use downdraft_compiler::catalog::Treatment;
use itertools::Itertools;

use super::outline::{Shape, is_framed, reach, top};
use super::title::{has_second_header, header_position};
use crate::error::Result;
use crate::files::block::{Block, Row};
use crate::files::locate::Source;

pub struct Heading<'a> {
    source: Source<'a>,
    shape: Shape,
    /// Known once the first block has been seen.
    names: Option<Arc<Vec<String>>>,
    /// The header as it is written, if a row that repeats it is not data.
    header: Option<String>,
    rows_to_skip: usize,
}

impl<'a> Heading<'a> {
    pub fn new(source: Source<'a>, shape: Shape) -> Self {
        Self { source, shape, names: None, header: None, rows_to_skip: source.spec.skip.unwrap_or(0) }
    }

    /// Names the block's columns, and marks the rows that do not fit them. The first block loses its title and header.
    pub fn apply(&mut self, block: &mut Block) -> Result<()> {
        let names = match self.names.take() {
            Some(names) => names,
            None => Arc::new(self.take_names(block)?),
        };
        block.skip_rows(&mut self.rows_to_skip);
        self.find_repeats(block);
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

    /// Files that were joined have their header again, and a printed list has it on each page.
    fn find_repeats(&self, block: &mut Block) {
        let Some(header) = &self.header else { return };
        let skips = self.source.spec.repeated_header.is_some() || is_framed(header);
        block.rows.retain_mut(|row| {
            let raw = &block.text[row.raw.clone()];
            let repeats = raw.strip_prefix('\u{feff}').unwrap_or(raw) == header;
            if repeats {
                row.problem = Some("the row repeats the header; set `repeated_header` to skip or to keep".into());
            }
            !(repeats && skips)
        });
    }

    fn misfit(&self, block: &Block, row: &Row, least: usize, most: usize, unnamed: &[usize]) -> Option<String> {
        let fields = row.cells.len();
        if self.shape == Shape::Even && !(least..=most).contains(&fields) {
            let hint = if fields > most {
                "quote a field that holds the delimiter, or set `delimiter` or `header`"
            } else {
                "is it cut off? Rows below the table need `footer`"
            };
            return Some(format!(
                "the row has {fields} field{}, not {least}; {hint}",
                if fields == 1 { "" } else { "s" }
            ));
        }
        let stray = unnamed.iter().copied().chain(most..fields).find(|column| has_value(block, row, *column))?;
        Some(format!("column {} has a value, but no name in the header", stray + 1))
    }

    fn take_names(&mut self, block: &mut Block) -> Result<Vec<String>> {
        let header = header_position(block, self.source, self.shape)?;
        let labels = header.map(|position| self.take_header(block, position)).transpose()?;
        block.skip_rows(&mut self.rows_to_skip);
        let mut names = labels.unwrap_or_else(|| {
            let declared = self.source.spec.columns.iter().map(|(name, _)| name.text.clone());
            declared.pad_using(block.rows.first().map_or(0, |row| row.cells.len()), numbered).collect()
        });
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
            let fits = |row: &&Row| self.shape == Shape::Ragged || row.cells.len() >= titled;
            if name.is_empty() && block.rows.iter().filter(fits).any(|row| has_value(block, row, column)) {
                *name = numbered(column);
            }
        }
        Ok(made_unique(names))
    }

    /// Removes the header and all above it, and gives its names.
    fn take_header(&mut self, block: &mut Block, position: usize) -> Result<Vec<String>> {
        let (spec, header) = (self.source.spec, &block.rows[position]);
        let (line, raw, names) = (header.line, block.raw(header), block.labels(header));
        // U+0A00 is no character, but a line feed in the other byte order.
        if raw.contains(['\0', '\u{a00}']) {
            let problem = "the header holds NUL bytes; if this is text, set `encoding`, as to utf-16le or utf-16be";
            return Err(self.source.error_at(line, problem));
        } else if let Some(problem) = &header.problem {
            return Err(self.source.error_at(line, problem));
        }
        self.header = (names.len() > 1 && spec.repeated_header != Some(Treatment::Keep)).then(|| raw.to_owned());
        block.rows.drain(..=position);
        let rows = if spec.header.is_none() && spec.skip.is_none() { top(block, self.shape) } else { Vec::new() };
        if has_second_header(&names, &rows, self.source) {
            let second = rows[0].line;
            let problem = format!(
                "this looks like a second row of names or units; set `header: {second}` to take the names from it, \
                 `skip: 1` to leave it out, or `header: {line}` to load it"
            );
            return Err(self.source.error_at(second, problem));
        }
        Ok(names)
    }
}

fn has_value(block: &Block, row: &Row, column: usize) -> bool {
    block.cell(row, column).is_some_and(|cell| !cell.text.trim().is_empty())
}

fn numbered(column: usize) -> String {
    format!("column_{}", column + 1)
}

/// The second `name` becomes `name_2`.
fn made_unique(mut names: Vec<String>) -> Vec<String> {
    let mut taken: HashSet<_> = names.iter().cloned().collect();
    let mut last_numbers = HashMap::<String, usize>::new();
    for name in names.iter_mut().filter(|name| !name.is_empty()) {
        let last = last_numbers.entry(name.clone()).or_default();
        *last += 1;
        if *last > 1 {
            *last = (*last..).find(|number| taken.insert(format!("{name}_{number}"))).unwrap_or_default();
            *name = format!("{name}_{last}");
        }
    }
    names
}
