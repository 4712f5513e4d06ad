use std::io::Read;

use super::header::{Heading, Shape};
use super::split::Input;
use super::{Visit, delimiter, row_too_long};
use crate::batch::BATCH_ROWS;
use crate::error::Result;
use crate::files::block::{BLOCK_BYTES, MAX_ROW_BYTES};
use crate::files::locate::Source;

/// The magic bytes of non-text formats, with the error for each.
const OTHER_FORMATS: [(&[u8], &str); 4] = [
    (b"PK\x03\x04", "this is a workbook or a zip archive, not text; set `format` to xlsx, or unpack it"),
    (b"\xd0\xcf\x11\xe0", "this is an old xls workbook, not text; save it as xlsx"),
    (b"PAR1\x15", "this is Parquet, not text; set `format`"),
    (b"\x1f\x8b", "the file is compressed with gzip, so its name must end in .gz"),
];

/// The part of a file that has been read and not yet split.
struct Window<R> {
    reader: R,
    bytes: Vec<u8>,
    line: u64,
    is_last: bool,
}

impl<R: Read> Window<R> {
    fn fill(&mut self, size: usize, source: Source) -> Result<()> {
        let missing = size.saturating_sub(self.bytes.len());
        let read = self.reader.by_ref().take(missing as u64).read_to_end(&mut self.bytes);
        self.is_last |= read.map_err(|error| source.error(error))? < missing;
        Ok(())
    }

    fn input(&self) -> Input<'_> {
        Input { bytes: &self.bytes, line: self.line, is_last: self.is_last }
    }

    fn advance(&mut self, length: usize, line: u64) {
        self.bytes.drain(..length);
        self.line = line;
    }
}

pub fn scan(source: Source, visit: Visit) -> Result<()> {
    let mut window = Window { reader: source.open_text()?, bytes: Vec::new(), line: 1, is_last: false };
    window.fill(BLOCK_BYTES, source)?;
    if let Some((_, problem)) = OTHER_FORMATS.iter().find(|(start, _)| window.bytes.starts_with(start)) {
        return Err(source.error(problem));
    }
    let announced = delimiter::announced(&window.bytes).inspect(|(_, length)| window.advance(*length, 2));
    let syntax = delimiter::syntax(source, window.input(), announced.map(|(delimiter, _)| delimiter))?;
    let mut heading = Heading::new(source, Shape::Even);
    while !(window.is_last && window.bytes.is_empty()) {
        let mut split = syntax.split(window.input(), BATCH_ROWS);
        if split.length == 0 {
            if window.bytes.len() >= MAX_ROW_BYTES {
                return Err(source.error_at(window.line, row_too_long() + "; is a quote not closed?"));
            }
            window.fill((window.bytes.len() * 2).min(MAX_ROW_BYTES), source)?;
            continue;
        }
        window.advance(split.length, split.next_line);
        if !split.block.rows.is_empty() {
            heading.apply(&mut split.block)?;
            split.block.uses_commas = syntax.delimiter == ',';
            if visit(split.block).is_break() {
                break;
            }
        }
        window.fill(BLOCK_BYTES, source)?;
    }
    Ok(())
}
