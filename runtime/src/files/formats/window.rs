//! Reads a file of lines a part at a time, for a format to cut into rows.

use std::io::Read;

use memchr::{memchr2_iter, memrchr2};

use super::{BAD_BYTES, row_too_long};
use crate::error::Result;
use crate::files::block::{BLOCK_BYTES, Block, MAX_ROW_BYTES, Row};
use crate::files::encoding::Decoded;
use crate::files::locate::Source;

/// The part of a file that has been read and not yet split.
pub struct Window<'a> {
    source: Source<'a>,
    text: Decoded,
    bytes: Vec<u8>,
    line: u64,
    is_last: bool,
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
    /// The bytes that the block took. None if the first row goes on past the input.
    pub length: usize,
    pub next_line: u64,
}

impl<'a> Window<'a> {
    /// Reads at least two lines, if the file has them.
    pub fn open(source: Source<'a>) -> Result<Self> {
        let mut window = Self { source, text: Decoded::open(source)?, bytes: Vec::new(), line: 1, is_last: false };
        window.fill(BLOCK_BYTES)?;
        while line_breaks(window.input().whole_lines()) < 2 && !window.is_last && window.bytes.len() < MAX_ROW_BYTES {
            window.grow()?;
        }
        Ok(window)
    }

    pub fn input(&self) -> Input<'_> {
        Input { bytes: &self.bytes, line: self.line, is_last: self.is_last }
    }

    pub fn advance(&mut self, length: usize, line: u64) {
        self.bytes.drain(..length);
        self.line = line;
    }

    /// The next block that has rows.
    pub fn next(&mut self, mut split: impl FnMut(Input) -> Split) -> Result<Option<Block>> {
        loop {
            self.fill(BLOCK_BYTES)?;
            if self.is_last && self.bytes.is_empty() {
                return Ok(None);
            }
            let Split { block, length, next_line } = split(self.input());
            self.advance(length, next_line);
            if !block.rows.is_empty() {
                return Ok(Some(block));
            } else if length == 0 && self.bytes.len() >= MAX_ROW_BYTES {
                let advice = "; if a quote is not closed because the file has no quoting, set `quote: none`";
                let advice = if self.source.spec.widths.is_empty() { advice } else { "" };
                return Err(self.source.error_at(self.line, row_too_long() + advice));
            } else if length == 0 {
                self.grow()?;
            }
        }
    }

    fn grow(&mut self) -> Result<()> {
        self.fill((self.bytes.len() * 2).min(MAX_ROW_BYTES))
    }

    fn fill(&mut self, size: usize) -> Result<()> {
        let missing = size.saturating_sub(self.bytes.len());
        let read = self.text.by_ref().take(missing as u64).read_to_end(&mut self.bytes);
        self.is_last |= read.map_err(|error| self.source.error(error))? < missing;
        Ok(())
    }
}

impl<'a> Input<'a> {
    /// Unless the file ends here, the last byte may be the first half of a CRLF, so it ends no line.
    pub fn whole_lines(self) -> &'a [u8] {
        let bytes = self.bytes;
        match memrchr2(b'\n', b'\r', &bytes[..bytes.len().saturating_sub(1)]) {
            _ if self.is_last => bytes,
            Some(end) => &bytes[..end + line_end_length(&bytes[end..])],
            None => &[],
        }
    }
}

/// Of the line end with which `rest` begins, or 0 at the end of the file.
pub fn line_end_length(rest: &[u8]) -> usize {
    if rest.starts_with(b"\r\n") { 2 } else { rest.len().min(1) }
}

pub fn line_breaks(bytes: &[u8]) -> u64 {
    memchr2_iter(b'\n', b'\r', bytes).filter(|position| !bytes[*position..].starts_with(b"\r\n")).count() as u64
}

/// Marks the rows that have bad bytes. Each becomes a `?`, so that all ranges stay right.
pub fn checked_text(bytes: &[u8], rows: &mut [Row]) -> String {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.to_owned();
    }
    for row in rows.iter_mut().filter(|row| str::from_utf8(&bytes[row.raw.clone()]).is_err()) {
        row.problem = Some(BAD_BYTES.into());
    }
    bytes.utf8_chunks().flat_map(|chunk| [chunk.valid(), &"???"[..chunk.invalid().len()]]).collect()
}
