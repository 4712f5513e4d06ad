//! Gives the Parquet reader the bytes that it asks for. Each column chunk is read straight through, by a reader of its
//! own, so that S3 is asked for those ranges only, and ahead of time.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::{Buf, Bytes};
use itertools::Itertools;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};

use crate::files::storage::{Input, locked};

/// One step of all chunks together is about this large, unless there are very many.
const STEP_BYTES: u64 = 4 << 20;
const LEAST_STEP: u64 = 256 << 10;

/// Reading past so few bytes is cheaper than another request.
const WIDEST_GAP: u64 = 32 << 10;

/// Most page headers are shorter.
const HEADER_BYTES: usize = 1024;

/// Readers, each with the place where its range begins, in that order.
#[derive(Clone)]
pub struct Chunks(Arc<Vec<(u64, Mutex<Input>)>>);

impl Chunks {
    pub fn whole(file: Input) -> Self {
        Self(Arc::new(vec![(0, Mutex::new(file))]))
    }

    /// These chunks of the same file. `None` if the footer puts one outside it.
    pub fn select(&self, chunks: &[&ColumnChunkMetaData]) -> Option<Self> {
        let range_of = |chunk: &&ColumnChunkMetaData| {
            let start = u64::try_from(chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset())).ok()?;
            Some(start..start + u64::try_from(chunk.compressed_size()).ok()?).filter(|range| range.end <= self.len())
        };
        let ranges: Vec<_> = chunks.iter().map(range_of).collect::<Option<_>>()?;
        let step = LEAST_STEP.max(STEP_BYTES / chunks.len().max(1) as u64);
        let joined = |one: Range<u64>, next: Range<u64>| {
            let is_near = next.start <= one.end + WIDEST_GAP && next.end - one.start <= step;
            if is_near { Ok(one.start..next.end.max(one.end)) } else { Err((one, next)) }
        };
        let ranges = ranges.into_iter().sorted_by_key(|range| range.start).coalesce(joined);
        let file = locked(&self.0[0].1);
        Some(Self(Arc::new(ranges.map(|range| (range.start, Mutex::new(file.part(range, step)))).collect())))
    }

    fn piece_at(&self, start: u64, most: usize) -> io::Result<Bytes> {
        let reader = self.0.partition_point(|(from, _)| *from <= start).saturating_sub(1);
        self.0.get(reader).map_or(Ok(Bytes::new()), |(_, input)| locked(input).piece_at(start, most))
    }
}

impl Length for Chunks {
    fn len(&self) -> u64 {
        self.0.first().map_or(0, |(_, input)| locked(input).size())
    }
}

impl ChunkReader for Chunks {
    type T = Cursor;

    fn get_read(&self, start: u64) -> Result<Cursor> {
        Ok(Cursor { chunks: self.clone(), piece: Bytes::new(), next: start })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        let first = self.piece_at(start, length)?;
        if first.len() == length {
            return Ok(first);
        }
        let mut bytes = Vec::from(first);
        while bytes.len() < length {
            match self.piece_at(start + bytes.len() as u64, length - bytes.len())? {
                piece if piece.is_empty() => return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into()),
                piece => bytes.extend_from_slice(&piece),
            }
        }
        Ok(bytes.into())
    }
}

pub struct Cursor {
    chunks: Chunks,
    piece: Bytes,
    /// The place after `piece`.
    next: u64,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.piece.is_empty() {
            self.piece = self.chunks.piece_at(self.next, HEADER_BYTES.max(buffer.len()))?;
            self.next += self.piece.len() as u64;
        }
        let length = buffer.len().min(self.piece.len());
        self.piece.copy_to_slice(&mut buffer[..length]);
        Ok(length)
    }
}
