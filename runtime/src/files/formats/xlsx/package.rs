//! Opens the zip file that a workbook is, and finds out who saved it.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use calamine::{Reader, Xlsx};
use memchr::memmem;
use zip::ZipArchive;

use super::AUTHOR;
use crate::error::Result;
use crate::files::locate::Source;
use crate::files::storage::Input;

/// Where a part's own header, and its entry in the directory, have its time.
const TIME_IN_HEADER: u64 = 10;
const TIME_IN_DIRECTORY: u64 = 12;
const TIME_BYTES: u64 = 4;

/// What the libraries that write workbooks, and compute nothing, put there. A spreadsheet replaces it when it saves.
const NOT_COMPUTED: &[u8] = br#"calcId="124519" fullCalcOnLoad="1""#;

/// How an .xls file begins, and an encrypted workbook.
const OLD_OFFICE: &[u8] = b"\xd0\xcf\x11\xe0";

const MOST_WORKBOOK_PART_BYTES: u64 = 16 << 20;

pub struct Workbook {
    pub sheets: Xlsx<BufReader<WithoutTimes>>,
    pub saved_by: SavedBy,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SavedBy {
    Spreadsheet,
    /// A library, which may store 0 as the result of every formula.
    Library,
    /// Its numbers are exact, a cell without a value is empty text, and a row without cells is a row of NULLs.
    Downdraft,
}

pub fn open(source: Source) -> Result<Workbook> {
    let unreadable = |error: &dyn Display| source.error(format!("this is not a readable xlsx workbook: {error}"));
    let mut input = source.open()?;
    let (times, is_dated) = part_times(&mut input).map_err(|error| unreadable(&no_zip(error, &mut input)))?;
    let mut bytes = BufReader::new(WithoutTimes { input, times });
    let is_left_to_compute = is_left_to_compute(&mut bytes).map_err(|error| unreadable(&error))?;
    bytes.rewind().map_err(|error| unreadable(&error))?;
    let mut sheets = Xlsx::new(bytes).map_err(|error| unreadable(&error))?;
    let saved_by = match (is_left_to_compute, is_dated) {
        (false, _) => SavedBy::Spreadsheet,
        // A library that edits our workbook keeps its author, but dates its parts.
        (true, true) => SavedBy::Library,
        (true, false) => match sheets.workbook_properties().map_err(|error| unreadable(&error))?.last_modified_by {
            Some(author) if author == AUTHOR => SavedBy::Downdraft,
            _ => SavedBy::Library,
        },
    };
    Ok(Workbook { sheets, saved_by })
}

/// Says why the file is no zip file.
fn no_zip(error: io::Error, input: &mut Input) -> String {
    match input.piece_at(0, OLD_OFFICE.len()) {
        Ok(start) if start == OLD_OFFICE => {
            "it has a password, or the old format .xls; save it as a plain .xlsx".into()
        }
        _ => error.to_string(),
    }
}

/// Where the file has the times of its parts, and whether any is a real time.
fn part_times(input: &mut Input) -> io::Result<(BTreeSet<u64>, bool)> {
    let archive = ZipArchive::new(BufReader::new(input))?;
    let (mut times, mut is_dated) = (BTreeSet::new(), false);
    for index in 0..archive.len() {
        let part = archive.by_index_data(index)?;
        times.insert(part.header_start().saturating_add(TIME_IN_HEADER));
        times.insert(part.central_header_start().saturating_add(TIME_IN_DIRECTORY));
        is_dated |= part.last_modified() != Some(zip::DateTime::default());
    }
    Ok((times, is_dated))
}

fn is_left_to_compute(bytes: impl Read + Seek) -> io::Result<bool> {
    let (mut archive, mut xml) = (ZipArchive::new(bytes)?, Vec::new());
    if let Some(part) = archive.index_for_name("xl/workbook.xml") {
        archive.by_index(part)?.take(MOST_WORKBOOK_PART_BYTES).read_to_end(&mut xml)?;
    }
    Ok(memmem::find(&xml, NOT_COMPUTED).is_some())
}

/// A zip file with zeros for its times. Some exports give a part two different ones, which the zip reader refuses.
pub struct WithoutTimes {
    input: Input,
    times: BTreeSet<u64>,
}

impl Read for WithoutTimes {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let start = self.input.stream_position()?;
        let length = self.input.read(buffer)?;
        for time in self.times.range(start.saturating_sub(TIME_BYTES)..start + length as u64) {
            let [from, to] = [*time, time + TIME_BYTES].map(|place| length.min(place.saturating_sub(start) as usize));
            buffer[from..to].fill(0);
        }
        Ok(length)
    }
}

impl Seek for WithoutTimes {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.input.seek(to)
    }
}
