//! Rows as a file holds them, before they have types.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;

use crate::batch;

/// How much of a file is read at a time, unless a single row is longer.
pub const BLOCK_BYTES: usize = 1 << 20;

/// The longest row, and so the longest field. It keeps a stray quote from drawing a whole file into memory.
pub const MAX_ROW_BYTES: usize = 64 << 20;

/// As many as a worksheet has.
pub const MAX_COLUMNS: usize = 16_384;

/// What a cell takes in a batch beside its text, even if it is empty.
pub const CELL_BYTES: usize = 8;

/// Consecutive rows of one file. Cells are ranges of one text, so that none is allocated by itself.
#[derive(Default)]
pub struct Block {
    /// The file's columns. An empty name marks one that holds nothing.
    pub names: Arc<Vec<String>>,
    pub text: String,
    pub spans: Vec<Span>,
    pub rows: Vec<Row>,
    /// By column, for a format whose values already have their types.
    pub arrays: Vec<Option<ArrayRef>>,
    /// Stands for `rows` where `arrays` hold all that is wanted.
    pub typed_lines: Range<u64>,
    /// The format's syntax uses commas, so `1.234` has a decimal point unless the file shows otherwise.
    pub uses_commas: bool,
    /// The file's quote, if its first line does not begin with one. Such a file has quotes only where they matter.
    pub sparing_quote: Option<char>,
}

pub struct Row {
    /// Counted from 1.
    pub line: u64,
    /// In [`Block::text`].
    pub raw: Range<usize>,
    /// In [`Block::spans`].
    pub cells: Range<usize>,
    /// Why the row cannot be read, whatever the types of its columns.
    pub problem: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Span {
    start: u32,
    end: u32,
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    /// Text that may be a value of any type, in any locale's format.
    Written,
    /// Text in a format that has numbers and booleans of its own.
    Text,
    /// The same in JSON, where it is a JSON value too.
    String,
    /// A number, boolean or date in the standard spelling.
    Plain,
    /// A JSON object or array.
    Nested,
}

pub struct Cell<'a> {
    pub text: Cow<'a, str>,
    pub kind: Kind,
}

impl Kind {
    /// Whether the format itself says that this is no number and no boolean.
    pub fn is_text(self) -> bool {
        matches!(self, Self::Text | Self::String)
    }
}

impl Span {
    pub const NULL: Self = Self { start: 0, end: 0, kind: Kind::Null };

    /// [`MAX_ROW_BYTES`] keeps offsets far below 32 bits.
    pub fn new(range: Range<usize>, kind: Kind) -> Self {
        Self { start: range.start as u32, end: range.end as u32, kind }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

impl Block {
    pub fn is_full(&self) -> bool {
        is_full(self.rows.len(), self.text.len(), self.spans.len())
    }

    /// The block in parts of at most so many rows. Short rows grow in a batch, where each has every column.
    pub fn pieces(self, most_rows: usize) -> Vec<Self> {
        if self.rows.len() <= most_rows {
            return vec![self];
        }
        let piece = |rows: &[Row]| {
            let mut piece = Self { names: self.names.clone(), uses_commas: self.uses_commas, ..Self::default() };
            for row in rows {
                let (raw, first_span) = (piece.store(self.raw(row)), piece.spans.len());
                for span in &self.spans[row.cells.clone()] {
                    let range = piece.store(&self.text[span.range()]);
                    piece.spans.push(Span::new(range, span.kind));
                }
                let cells = first_span..piece.spans.len();
                piece.rows.push(Row { line: row.line, raw, cells, problem: row.problem.clone() });
            }
            piece
        };
        self.rows.chunks(most_rows).map(piece).collect()
    }

    /// Drops up to `left` of the first rows, and counts them off.
    pub fn skip_rows(&mut self, left: &mut usize) {
        let skipped = self.rows.len().min(*left);
        self.rows.drain(..skipped);
        *left -= skipped;
    }

    pub fn lines(&self) -> impl Iterator<Item = u64> {
        self.rows.iter().map(|row| row.line).chain(self.typed_lines.clone())
    }

    pub fn store(&mut self, text: &str) -> Range<usize> {
        self.text.push_str(text);
        self.text.len() - text.len()..self.text.len()
    }

    /// Makes NULL of the cells that hold one of these texts.
    pub fn set_nulls(&mut self, markers: &[String]) {
        for marker in markers.iter().map(|marker| marker.trim()) {
            for span in self.spans.iter_mut().filter(|span| self.text[span.range()].trim() == marker) {
                *span = Span::NULL;
            }
        }
    }

    pub fn raw(&self, row: &Row) -> &str {
        &self.text[row.raw.clone()]
    }

    /// `None` is NULL.
    #[inline]
    pub fn cell(&self, row: &Row, column: usize) -> Option<Cell<'_>> {
        let span = self.spans[row.cells.clone()].get(column)?;
        (span.kind != Kind::Null).then(|| Cell { text: self.text[span.range()].into(), kind: span.kind })
    }

    /// One for each row. A row with a problem has no cells.
    pub fn column(&self, column: usize) -> impl ExactSizeIterator<Item = Option<Cell<'_>>> {
        self.rows.iter().map(move |row| if row.problem.is_some() { None } else { self.cell(row, column) })
    }

    pub fn column_bytes(&self, column: usize) -> usize {
        self.rows
            .iter()
            .filter_map(|row| self.spans[row.cells.clone()].get(column))
            .map(|span| span.range().len())
            .sum()
    }

    /// A row's cells without the spaces around them, with NULL as empty text.
    pub fn labels(&self, row: &Row) -> Vec<String> {
        let label = |column| self.cell(row, column).map_or_else(String::new, |cell| cell.text.trim().to_owned());
        (0..row.cells.len()).map(label).collect()
    }
}

/// Whether a block with so many rows, bytes of text and cells must end.
pub fn is_full(rows: usize, text: usize, cells: usize) -> bool {
    batch::is_full(rows, text + cells * CELL_BYTES)
}

pub fn too_many_columns() -> String {
    format!("the row has more fields than the limit of {MAX_COLUMNS} columns")
}

/// The start of a value, for a message.
pub fn excerpt(text: &str) -> String {
    const MOST_CHARACTERS: usize = 60;
    let shown = text.chars().take(MOST_CHARACTERS);
    let shown: String = shown.map(|letter| if letter.is_control() { '\u{fffd}' } else { letter }).collect();
    format!("`{shown}{}`", if text.chars().nth(MOST_CHARACTERS).is_some() { "..." } else { "" })
}
