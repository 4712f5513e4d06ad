//! Cuts lines into fields of fixed widths.

use std::ops::Range;
use std::sync::Arc;

use downdraft_compiler::catalog::{FileSpec, Header, Treatment, is_filler};
use downdraft_dialects::Type;
use memchr::memchr2;

use super::Visit;
use super::outline::{Outlined, Shape, top};
use super::title::has_second_header;
use super::window::{Input, Split, Window, checked_text, line_end_length};
use crate::batch::rows_per_batch;
use crate::error::Result;
use crate::files::block::{Block, CELL_BYTES, Kind, MAX_COLUMNS, Row, Span, is_full, too_many_columns};
use crate::files::infer::is_value;
use crate::files::locate::Source;
use crate::files::names::arrange;

/// Old programs end a file with this byte.
const END_OF_FILE: &[u8] = b"\x1a";

struct Field<'a> {
    width: usize,
    is_filler: bool,
    declared: Option<&'a Type>,
}

struct Layout<'a> {
    spec: &'a FileSpec,
    fields: Vec<Field<'a>>,
    width: usize,
}

pub fn scan(source: Source, visit: Visit) -> Result<()> {
    let spec = source.spec;
    let columns = spec.widths.iter().filter(|(name, _)| !is_filler(name));
    let names = Arc::new(columns.map(|(name, _)| name.text.clone()).collect::<Vec<_>>());
    if names.len() > MAX_COLUMNS {
        return Err(source.error(too_many_columns()));
    }
    let (layout, mut window) = (Layout::new(spec), Window::open(source)?);
    let header_line = if let Some(Header::OnLine(line)) = spec.header { line } else { 0 };
    let mut rows_to_skip = spec.skip.unwrap_or(0).saturating_add(usize::from(spec.header == Some(Header::Present)));
    let mut is_first = true;
    while let Some(mut block) = window.next(|input| layout.split(input))? {
        block.names = names.clone();
        block.rows.retain(|row| row.line > header_line);
        block.skip_rows(&mut rows_to_skip);
        if std::mem::take(&mut is_first) && spec.skip.is_none() {
            refuse_heading(&block, source)?;
        }
        if visit(block).is_break() {
            break;
        }
    }
    // A file without rows still has its columns.
    if is_first && spec.header.is_none_or(|header| header == Header::Absent) {
        let _ = visit(Block { names, ..Block::default() });
    }
    Ok(())
}

/// There is no header unless the flow says so, and one that was loaded as a row would make every column text.
fn refuse_heading(block: &Block, source: Source) -> Result<()> {
    let rows = top(block, Shape::Even);
    let Some(first) = rows.first() else { return Ok(()) };
    let has_names =
        || arrange(block.names.iter().map(String::as_str), &first.labels, source.spec).iter().all(Option::is_some);
    let problem = match source.spec.header {
        None if has_names()
            || rows.iter().take(2).any(Outlined::is_underline)
            || has_second_header(&block.names, &rows, source) =>
        {
            "this looks like a header; set `header` to true or to false"
        }
        Some(Header::Present | Header::OnLine(_)) if first.is_underline() => {
            "this looks like a line under the header; set `skip: 1` to leave it out, or `skip: 0` to load it"
        }
        _ => return Ok(()),
    };
    Err(source.error_at(first.line, problem))
}

impl<'a> Layout<'a> {
    fn new(spec: &'a FileSpec) -> Self {
        let fields = spec.widths.iter().map(|(name, width)| {
            let declared = spec.columns.iter().find(|(own, _)| own.matches(&name.text)).map(|(_, ty)| ty);
            Field { width: *width, is_filler: is_filler(name), declared }
        });
        Self { spec, fields: fields.collect(), width: spec.widths.iter().map(|(_, width)| width).sum() }
    }

    fn split(&self, input: Input) -> Split {
        let bytes = input.whole_lines();
        let expected = (bytes.len() / self.width).min(rows_per_batch(self.fields.len() * CELL_BYTES));
        let (mut rows, mut spans) = (Vec::with_capacity(expected), Vec::with_capacity(expected * self.fields.len()));
        let (mut position, mut line) = (0, input.line);
        while position < bytes.len() && !is_full(rows.len(), position, spans.len()) {
            let rest = &bytes[position..];
            let raw = position..position + memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
            position = raw.end + line_end_length(&bytes[raw.end..]);
            if self.is_row(&bytes[raw.clone()]) {
                let first_span = spans.len();
                let problem = self.cut(bytes, raw.clone(), &mut spans);
                rows.push(Row { line, raw, cells: first_span..spans.len(), problem });
            }
            line += 1;
        }
        let text = checked_text(&bytes[..position], &mut rows);
        Split { block: Block { text, spans, rows, ..Block::default() }, length: position, next_line: line }
    }

    /// Spaces in the full width are a row of NULLs.
    fn is_row(&self, line: &[u8]) -> bool {
        let is_kept = || self.spec.empty_rows.map_or(line.len() == self.width, |stated| stated == Treatment::Keep);
        (line != END_OF_FILE || self.width == 1) && (!line.trim_ascii_start().is_empty() || is_kept())
    }

    /// Adds a span for each column, and says what is wrong with the line's length.
    #[inline]
    fn cut(&self, bytes: &[u8], line: Range<usize>, spans: &mut Vec<Span>) -> Option<String> {
        let is_ascii = bytes[line.clone()].is_ascii();
        let (mut start, mut short) = (line.start, None);
        for field in &self.fields {
            let rest = &bytes[start..line.end];
            let length = match is_ascii {
                true => (field.width <= rest.len()).then_some(field.width),
                false => character_starts(rest).chain([rest.len()]).nth(field.width),
            };
            if length.is_none() && short.is_none() {
                short = Some((field, rest));
            }
            let padded = &rest[..length.unwrap_or(rest.len())];
            if !field.is_filler {
                let last = padded.iter().rposition(|byte| *byte != b' ');
                spans.push(last.map_or(Span::NULL, |last| Span::new(start..start + last + 1, Kind::Written)));
            }
            start += padded.len();
        }
        let advice = match short {
            None if bytes[start..line.end].iter().all(|byte| *byte == b' ') => return None,
            None => "give the rest a width too, under a name such as `_rest`",
            Some(_) if self.spec.ragged == Some(true) => return None,
            Some(_) if line.len() == self.width => "they count characters, and this file seems to count bytes",
            Some((field, rest)) if self.spec.ragged.is_none() && line.end < bytes.len() && !field.is_cut(rest) => {
                return None;
            }
            Some(_) => "is it cut off? If lines may lack their last spaces, set `ragged: true`",
        };
        let characters = character_starts(&bytes[line]).count();
        Some(format!("the line has {characters} characters, and `widths` add up to {}; {advice}", self.width))
    }
}

impl Field<'_> {
    /// Editors take the spaces off the end of a line, which leaves text whole. A number or a date would fill its field.
    fn is_cut(&self, rest: &[u8]) -> bool {
        let rest = String::from_utf8_lossy(rest);
        !self.is_filler && !rest.trim().is_empty() && self.declared.map_or_else(|| is_value(&rest), |ty| !ty.is_text())
    }
}

fn character_starts(bytes: &[u8]) -> impl Iterator<Item = usize> {
    (0..bytes.len()).filter(move |position| bytes[*position] & 0xc0 != 0x80)
}
