//! Splits delimited text into rows and fields. CSV libraries do not tell `""` from an empty field, and we must.

use memchr::{memchr, memchr2, memchr2_iter, memchr3, memrchr2};

use super::NOT_UTF8;
use crate::files::block::{Block, Kind, Row, Span};

#[derive(Clone, Copy)]
pub struct Syntax {
    pub delimiter: char,
    /// A space follows each delimiter, and is no part of the field.
    pub padded: bool,
}

/// Text that begins at the start of a row.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub bytes: &'a [u8],
    pub line: u64,
    /// The file has no more.
    pub is_last: bool,
}

pub struct Split {
    pub block: Block,
    /// The bytes that the block took.
    pub length: usize,
    pub next_line: u64,
}

enum Flaw {
    Unclosed,
    TextAfterQuote,
}

struct Splitter<'a> {
    bytes: &'a [u8],
    delimiter: &'a [u8],
    padded: bool,
    is_last: bool,
    position: usize,
    line: u64,
    spans: Vec<Span>,
}

impl Syntax {
    /// Takes whole rows, and leaves out those with no value.
    pub fn split(self, input: Input, most_rows: usize) -> Split {
        let bytes = if input.is_last { input.bytes } else { whole_lines(input.bytes) };
        let delimiter = self.delimiter.to_string();
        let mut splitter = Splitter {
            bytes,
            delimiter: delimiter.as_bytes(),
            padded: self.padded,
            is_last: input.is_last,
            position: 0,
            line: input.line,
            spans: Vec::with_capacity(bytes.len() / 8),
        };
        let mut rows = Vec::new();
        while rows.len() < most_rows
            && splitter.position < bytes.len()
            && let Some(row) = splitter.row()
        {
            if splitter.is_blank(&row) {
                splitter.spans.truncate(row.cells.start);
            } else {
                rows.push(row);
            }
        }
        let text = checked_text(&bytes[..splitter.position], &mut rows);
        let block = Block { text, spans: splitter.spans, rows, ..Block::default() };
        Split { block, length: splitter.position, next_line: splitter.line }
    }
}

impl Splitter<'_> {
    /// `None` if the row goes on past the input.
    fn row(&mut self) -> Option<Row> {
        let (start, line, first_span) = (self.position, self.line, self.spans.len());
        let mut problem = None;
        loop {
            match self.field() {
                Ok(span) => self.spans.push(span),
                Err(Flaw::Unclosed) if !self.is_last => {
                    (self.position, self.line) = (start, line);
                    return None;
                }
                // Many programs write tab-separated text without ever quoting.
                Err(_) if self.delimiter == b"\t" => {
                    let span = self.bare_field();
                    self.spans.push(span);
                }
                Err(flaw) => {
                    problem = Some(flaw.describe(self.spans.len() - first_span + 1));
                    let rest = &self.bytes[self.position..];
                    self.position += memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
                }
            }
            if !self.is_delimiter(self.position) {
                break;
            }
            self.position += self.delimiter.len();
        }
        let raw = start..self.position;
        let rest = &self.bytes[self.position..];
        self.position += if rest.starts_with(b"\r\n") { 2 } else { rest.len().min(1) };
        self.line += 1;
        Some(Row { line, raw, cells: first_span..self.spans.len(), problem })
    }

    #[inline]
    fn is_delimiter(&self, position: usize) -> bool {
        self.bytes.get(position) == Some(&self.delimiter[0])
            && (self.delimiter.len() == 1 || self.bytes[position..].starts_with(self.delimiter))
    }

    #[inline]
    fn ends_field(&self, position: usize) -> bool {
        self.is_delimiter(position) || matches!(self.bytes.get(position), None | Some(b'\n' | b'\r'))
    }

    fn after_spaces(&self, position: usize) -> usize {
        position + self.bytes[position..].iter().take_while(|byte| **byte == b' ' && self.delimiter != b" ").count()
    }

    #[inline]
    fn field(&mut self) -> Result<Span, Flaw> {
        if self.padded {
            self.position = self.after_spaces(self.position);
        }
        if self.bytes.get(self.position) == Some(&b'"') { self.quoted_field() } else { Ok(self.bare_field()) }
    }

    #[inline]
    fn bare_field(&mut self) -> Span {
        let start = self.position;
        loop {
            let rest = &self.bytes[self.position..];
            self.position += memchr3(self.delimiter[0], b'\n', b'\r', rest).unwrap_or(rest.len());
            if self.ends_field(self.position) {
                return if self.position == start {
                    Span::NULL
                } else {
                    Span::new(start..self.position, Kind::Written)
                };
            }
            self.position += 1;
        }
    }

    fn quoted_field(&mut self) -> Result<Span, Flaw> {
        let start = self.position + 1;
        let (mut end, mut kind) = (start, Kind::Written);
        loop {
            end += memchr(b'"', &self.bytes[end..]).ok_or(Flaw::Unclosed)?;
            if self.bytes.get(end + 1) != Some(&b'"') {
                break;
            }
            (end, kind) = (end + 2, Kind::Escaped);
        }
        let after = self.after_spaces(end + 1);
        if !self.ends_field(after) {
            return Err(Flaw::TextAfterQuote);
        }
        self.position = after;
        self.line += line_breaks(&self.bytes[start..end]);
        Ok(Span::new(start..end, kind))
    }

    fn is_blank(&self, row: &Row) -> bool {
        row.problem.is_none()
            && self.spans[row.cells.clone()].iter().all(|span| self.bytes[span.range()].trim_ascii_start().is_empty())
            && !self.bytes[row.raw.clone()].contains(&b'"')
    }
}

impl Flaw {
    fn describe(self, field: usize) -> String {
        match self {
            Self::Unclosed => format!("the quote that opens field {field} is never closed"),
            Self::TextAfterQuote => {
                format!("field {field} goes on after its closing quote; a quote inside a field is written twice")
            }
        }
    }
}

/// The last byte may be the first half of a CRLF, so it ends no line.
fn whole_lines(bytes: &[u8]) -> &[u8] {
    match memrchr2(b'\n', b'\r', &bytes[..bytes.len().saturating_sub(1)]) {
        Some(end) if bytes[end..].starts_with(b"\r\n") => &bytes[..end + 2],
        Some(end) => &bytes[..=end],
        None => &[],
    }
}

fn line_breaks(bytes: &[u8]) -> u64 {
    memchr2_iter(b'\n', b'\r', bytes).filter(|position| !bytes[*position..].starts_with(b"\r\n")).count() as u64
}

/// Marks the rows that are not UTF-8. Each bad byte becomes a `?`, so that all ranges stay right.
fn checked_text(bytes: &[u8], rows: &mut [Row]) -> String {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.to_owned();
    }
    for row in rows.iter_mut().filter(|row| str::from_utf8(&bytes[row.raw.clone()]).is_err()) {
        row.problem = Some(NOT_UTF8.into());
    }
    bytes.utf8_chunks().flat_map(|chunk| [chunk.valid(), &"???"[..chunk.invalid().len()]]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    type Rows = Vec<(u64, Vec<Option<String>>)>;

    fn rows_of(block: &Block) -> Rows {
        let cells =
            |row: &Row| (0..row.cells.len()).map(|at| block.cell(row, at).map(|cell| cell.text.into())).collect();
        block.rows.iter().map(|row| (row.line, cells(row))).collect()
    }

    #[test]
    fn gives_the_same_rows_wherever_the_input_is_cut() {
        let bytes = "a§\"b\r\n\"\"c\"\"\"\r\n§\r\n\"\"§\ré¨§x\"y".as_bytes();
        let text = |text: &str| Some(text.to_owned());
        let expected = vec![
            (1, vec![text("a"), text("b\r\n\"c\"")]),
            (4, vec![text(""), None]),
            (5, vec![text("é¨"), text("x\"y")]),
        ];
        let syntax = Syntax { delimiter: '§', padded: false };
        for cut in 0..bytes.len() {
            let head = syntax.split(Input { bytes: &bytes[..cut], line: 1, is_last: false }, 10);
            let tail = syntax.split(Input { bytes: &bytes[head.length..], line: head.next_line, is_last: true }, 10);
            assert_eq!([rows_of(&head.block), rows_of(&tail.block)].concat(), expected, "cut at {cut}");
        }
    }

    #[test]
    fn a_stray_quote_spoils_only_its_own_line() {
        let input = Input { bytes: b"1,\"a\n2,b\n3,\"c\"\n", line: 1, is_last: true };
        let block = Syntax { delimiter: ',', padded: false }.split(input, 10).block;
        let problems: Vec<_> = block.rows.iter().map(|row| (row.line, row.problem.is_some())).collect();
        assert_eq!(problems, [(1, true), (2, false), (3, false)]);
    }
}
