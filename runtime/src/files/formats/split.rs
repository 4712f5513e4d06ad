//! Splits delimited text into rows and fields. CSV libraries do not tell `""` from an empty field, and we must.

use std::ops::Range;

use memchr::{memchr, memchr2, memchr3};

use super::syntax::{Seen, Spacing, Syntax};
use super::window::{Input, Split, checked_text, line_breaks, line_end_length};
use crate::files::block::{Block, Kind, MAX_COLUMNS, Row, Span, is_full, too_many_columns};

const NO_QUOTING: &str = "if the file has no quoting, set `quote: none`";

enum Flaw {
    Unclosed,
    TextAfterQuote,
    TooManyFields,
}

struct Splitter<'a> {
    syntax: &'a Syntax,
    bytes: &'a [u8],
    delimiter: &'a [u8],
    /// Empty if there is none.
    quote: &'a [u8],
    escape: Option<u8>,
    is_last: bool,
    position: usize,
    line: u64,
    seen: Seen,
    spans: Vec<Span>,
    /// The spans whose text has escapes or doubled quotes, and whether each was quoted.
    escaped: Vec<(usize, bool)>,
}

impl Syntax {
    /// Takes whole rows, and leaves out the empty ones that are not data.
    pub fn split(&mut self, input: Input, most_rows: usize) -> Split {
        let (bytes, quote) = (input.whole_lines(), String::from_iter(self.quote));
        let mut splitter = Splitter {
            syntax: self,
            bytes,
            delimiter: self.delimiter.as_bytes(),
            quote: quote.as_bytes(),
            // The flow allows only ASCII here.
            escape: self.escape.map(|escape| escape as u8),
            is_last: input.is_last,
            position: 0,
            line: input.line,
            seen: self.seen,
            spans: Vec::with_capacity((bytes.len() / 8).min(most_rows * 16)),
            escaped: Vec::new(),
        };
        let mut rows = Vec::new();
        while rows.len() < most_rows
            && !is_full(rows.len(), splitter.position, splitter.spans.len())
            && splitter.position < bytes.len()
            && let Some(row) = splitter.row()
        {
            if splitter.is_left_out(&row) {
                splitter.spans.truncate(row.cells.start);
            } else {
                rows.push(row);
            }
        }
        let Splitter { position, line, seen, spans, escaped, .. } = splitter;
        let text = checked_text(&bytes[..position], &mut rows);
        let mut block = Block { text, spans, rows, ..Block::default() };
        for (span, is_quoted) in escaped {
            let row = block.rows.partition_point(|row| row.cells.end <= span);
            if row == block.rows.len() {
                break;
            }
            match self.unescaped(&block.text[block.spans[span].range()], is_quoted) {
                Ok(text) => block.spans[span] = Span::new(block.store(&text), Kind::Written),
                Err(problem) => block.rows[row].problem = Some(problem),
            }
        }
        self.seen = seen;
        Split { block, length: position, next_line: line }
    }
}

impl Splitter<'_> {
    /// `None` if the row goes on past the input.
    fn row(&mut self) -> Option<Row> {
        let (start, line, first_span) = (self.position, self.line, self.spans.len());
        let mut problem = None;
        loop {
            let is_too_wide = self.spans.len() - first_span == MAX_COLUMNS;
            let field = if is_too_wide { Err(Flaw::TooManyFields) } else { self.field(&mut problem) };
            match field {
                Ok(span) => self.spans.push(span),
                Err(Flaw::Unclosed) if !self.is_last => self.position = self.bytes.len(),
                Err(flaw) => {
                    problem = Some(flaw.describe(self.spans.len() - first_span + 1));
                    self.skip_line();
                }
            }
            if !self.is_delimiter(self.position) {
                break;
            }
            self.position += self.delimiter.len();
        }
        if self.position == self.bytes.len() && !self.is_last {
            (self.position, self.line) = (start, line);
            return None;
        }
        let (raw, cells) = (start..self.position, first_span..self.spans.len());
        if self.line > line
            && str::from_utf8(&self.bytes[raw.clone()])
                .is_ok_and(|raw| self.syntax.may_be_several_rows(raw, cells.len()))
        {
            problem = Some(format!(
                "this may be one row with a quoted field that ends in line {}, or several rows with stray quotes; set \
                 `quote` to '\"' or to none",
                self.line
            ));
        }
        self.position += line_end_length(&self.bytes[self.position..]);
        self.line += 1;
        Some(Row { line, raw, cells, problem })
    }

    fn skip_line(&mut self) {
        while let Some(length) = memchr2(b'\n', b'\r', &self.bytes[self.position..]) {
            self.position += length;
            if self.ends_line(self.position) {
                return;
            }
            self.position += 1;
        }
        self.position = self.bytes.len();
    }

    #[inline]
    fn has(&self, mark: &[u8], position: usize) -> bool {
        mark.first().is_some_and(|first| self.bytes.get(position) == Some(first))
            && (mark.len() == 1 || self.bytes[position..].starts_with(mark))
    }

    #[inline]
    fn is_delimiter(&self, position: usize) -> bool {
        self.has(self.delimiter, position)
    }

    #[inline]
    fn ends_line(&self, position: usize) -> bool {
        match self.bytes.get(position) {
            None | Some(b'\n') => true,
            Some(b'\r') => self.syntax.lone_return_ends_line || self.bytes.get(position + 1) == Some(&b'\n'),
            _ => false,
        }
    }

    #[inline]
    fn ends_field(&self, position: usize) -> bool {
        self.is_delimiter(position) || self.ends_line(position)
    }

    fn after_spaces(&self, position: usize) -> usize {
        position + self.bytes[position..].iter().take_while(|byte| **byte == b' ' && self.delimiter[0] != b' ').count()
    }

    #[inline]
    fn field(&mut self, problem: &mut Option<String>) -> Result<Span, Flaw> {
        if self.syntax.spacing != Spacing::None {
            self.position = self.after_spaces(self.position);
        }
        if !self.has(self.quote, self.position) {
            return Ok(self.bare_field());
        }
        let quoted = self.quoted_field();
        if !(self.syntax.is_quote_presumed && self.delimiter == b"\t") {
            return quoted;
        }
        // Many programs write tab-separated text without ever quoting. A file is of one kind or the other.
        let span = match quoted {
            Err(Flaw::Unclosed) if !self.is_last => return Err(Flaw::Unclosed),
            Ok(span) => {
                self.seen.quoted = true;
                span
            }
            Err(_) => {
                self.seen.stray = true;
                self.bare_field()
            }
        };
        if self.seen.quoted && self.seen.stray {
            *problem = Some(format!("one field is in quotes, and another only begins with one; {NO_QUOTING}"));
        }
        Ok(span)
    }

    #[inline]
    fn bare_field(&mut self) -> Span {
        let start = self.position;
        if let Some(escape) = self.escape {
            return self.field_with_escapes(escape);
        }
        loop {
            let rest = &self.bytes[self.position..];
            self.position += memchr3(self.delimiter[0], b'\n', b'\r', rest).unwrap_or(rest.len());
            if self.ends_field(self.position) {
                return self.bare_span(start..self.position);
            }
            self.position += 1;
        }
    }

    #[inline]
    fn bare_span(&self, mut range: Range<usize>) -> Span {
        if self.syntax.spacing == Spacing::Around {
            range.end = range.start + self.bytes[range.clone()].trim_ascii_end().len();
        }
        if range.is_empty() && !self.syntax.is_dump() { Span::NULL } else { Span::new(range, Kind::Written) }
    }

    fn field_with_escapes(&mut self, escape: u8) -> Span {
        let (start, mut has_escape) = (self.position, false);
        while !self.ends_field(self.position) {
            if self.bytes[self.position] == escape && self.position + 1 < self.bytes.len() {
                self.position += 1;
                self.line += u64::from(self.bytes[self.position] == b'\n');
                has_escape = true;
            }
            has_escape |= self.bytes[self.position] == escape;
            self.position += 1;
        }
        if self.bytes[start..self.position] == [escape, b'N'] {
            return Span::NULL;
        }
        self.escaped.extend(has_escape.then_some((self.spans.len(), false)));
        self.bare_span(start..self.position)
    }

    fn quoted_field(&mut self) -> Result<Span, Flaw> {
        let start = self.position + self.quote.len();
        let (mut end, mut has_escape) = (start, false);
        loop {
            let rest = self.bytes.get(end..).unwrap_or_default();
            let found = match self.escape {
                Some(escape) => memchr2(self.quote[0], escape, rest),
                None => memchr(self.quote[0], rest),
            };
            end += found.ok_or(Flaw::Unclosed)?;
            if Some(self.bytes[end]) == self.escape {
                (end, has_escape) = (end + 2, true);
            } else if !self.has(self.quote, end) {
                end += 1;
            } else if self.has(self.quote, end + self.quote.len()) {
                (end, has_escape) = (end + 2 * self.quote.len(), true);
            } else {
                break;
            }
        }
        let after = self.after_spaces(end + self.quote.len());
        if !self.ends_field(after) {
            return Err(Flaw::TextAfterQuote);
        }
        self.position = after;
        self.line += line_breaks(&self.bytes[start..end]);
        self.escaped.extend(has_escape.then_some((self.spans.len(), true)));
        Ok(Span::new(start..end, Kind::Written))
    }

    fn is_left_out(&self, row: &Row) -> bool {
        let spans = || self.spans[row.cells.clone()].iter().map(|span| span.range());
        let is_mark = |byte: &u8| self.quote.first() == Some(byte) || self.escape == Some(*byte);
        let is_data = || {
            self.syntax.empty_rows.is_some_and(|kept| row.line > kept.after_line && row.cells.len() == kept.width)
                && (self.syntax.is_dump() || spans().all(|span| span.is_empty()))
        };
        row.problem.is_none()
            && spans().all(|span| self.bytes[span].trim_ascii_start().is_empty())
            && !self.bytes[row.raw.clone()].iter().any(is_mark)
            && !is_data()
    }
}

impl Flaw {
    fn describe(self, field: usize) -> String {
        match self {
            Self::Unclosed => format!("the quote that opens field {field} is never closed; {NO_QUOTING}"),
            Self::TextAfterQuote => format!(
                "field {field} goes on after its closing quote; a quote inside a field is written twice, unless \
                 `escape` is set; {NO_QUOTING}"
            ),
            Self::TooManyFields => too_many_columns(),
        }
    }
}

#[cfg(test)]
mod tests {
    use downdraft_compiler::catalog::Quote;

    use super::*;

    type Rows = Vec<(u64, Vec<Option<String>>)>;

    fn rows_of(block: &Block) -> Rows {
        let cells =
            |row: &Row| (0..row.cells.len()).map(|at| block.cell(row, at).map(|cell| cell.text.into())).collect();
        block.rows.iter().map(|row| (row.line, cells(row))).collect()
    }

    fn text(text: &str) -> Option<String> {
        Some(text.to_owned())
    }

    fn assert_rows_wherever_cut(mut syntax: Syntax, file: &str, expected: Rows) {
        let bytes = file.as_bytes();
        for cut in 0..bytes.len() {
            let head = syntax.split(Input { bytes: &bytes[..cut], line: 1, is_last: false }, 10);
            let tail = syntax.split(Input { bytes: &bytes[head.length..], line: head.next_line, is_last: true }, 10);
            assert_eq!([rows_of(&head.block), rows_of(&tail.block)].concat(), expected, "cut at {cut}");
        }
    }

    #[test]
    fn gives_the_same_rows_wherever_the_input_is_cut() {
        assert_rows_wherever_cut(
            Syntax::new("§", None, None),
            "a§\"b\r\n\"\"c\"\"\"\r\n§\r\n\"\"§\ré¨§x\"y",
            vec![
                (1, vec![text("a"), text("b\r\n\"c\"")]),
                (4, vec![text(""), None]),
                (5, vec![text("é¨"), text("x\"y")]),
            ],
        );
        assert_rows_wherever_cut(
            Syntax::new("~|~", Some(Quote::Mark('þ')), Some('\\')),
            "a\\\nb~|~þ\\þé~|~þ\r\n\\N~|~\\\\N\rc~|\n",
            vec![(1, vec![text("a\nb"), text("þé~|~")]), (3, vec![None, text("\\N\rc~|")])],
        );
    }

    #[test]
    fn a_stray_quote_spoils_only_its_own_line() {
        let input = Input { bytes: b"1,\"a\n2,b\n3,\"c\"\n", line: 1, is_last: true };
        let block = Syntax::new(",", None, None).split(input, 10).block;
        let problems: Vec<_> = block.rows.iter().map(|row| (row.line, row.problem.is_some())).collect();
        assert_eq!(problems, [(1, true), (2, false), (3, false)]);
    }
}
