//! Reads an object by ranges, one request ahead of its reader.
//!
//! No request stays open while the reader waits for a slow target, so none times out.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use downdraft_compiler::catalog::ObjectVersion;
use object_store::path::Path;
use object_store::{GetOptions, ObjectStore};

use super::{Bucket, Request, object_path};

/// Steps begin small, for a sample or a footer, and double while the reader goes straight on.
const STEPS: Range<u64> = 256 << 10..4 << 20;

pub struct Download {
    object: Arc<Object>,
    /// What the reader is expected to read.
    range: Range<u64>,
    step: u64,
    /// The reader has promised to go straight through the range.
    is_part: bool,
    /// Each with its place in the object.
    held: (u64, Bytes),
    ahead: Option<(u64, Request<Bytes>)>,
}

struct Object {
    bucket: Arc<Bucket>,
    path: Path,
    version: ObjectVersion,
}

impl Download {
    pub fn new(bucket: Arc<Bucket>, key: &str, version: &ObjectVersion) -> io::Result<Self> {
        let object = Arc::new(Object { bucket, path: object_path(key)?, version: version.clone() });
        let held = (0, Bytes::new());
        Ok(Self { object, range: 0..version.bytes, step: STEPS.start, is_part: false, held, ahead: None })
    }

    pub fn size(&self) -> u64 {
        self.object.version.bytes
    }

    pub fn part(&self, range: Range<u64>, step: u64) -> Self {
        let (start, held) = (range.start, self.held.clone());
        let mut part = Self { object: self.object.clone(), range, step, is_part: true, held, ahead: None };
        if !part.held_range().contains(&start) {
            part.ask_ahead(start);
        }
        part
    }

    /// Some bytes from `start` on, which is inside the object.
    pub fn bytes_from(&mut self, start: u64) -> io::Result<Bytes> {
        if !self.held_range().contains(&start) {
            let goes_on = start == self.held_range().end;
            let ahead = self.ahead.take().filter(|(from, _)| (*from..self.end_of_step(*from)).contains(&start));
            let (from, request) = ahead.unwrap_or_else(|| {
                // Zip and Parquet files are read from their end backwards.
                let last_step = self.range.end.saturating_sub(self.step).max(self.range.start);
                let from = if goes_on || start >= self.range.end { start } else { start.min(last_step) };
                (from, self.request(from))
            });
            self.held = (from, self.object.bucket.finish(request)?);
            if !self.held_range().contains(&start) {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            if !self.is_part {
                self.step = if goes_on { STEPS.end.min(self.step * 2) } else { STEPS.start };
            }
            if goes_on || self.is_part {
                self.ask_ahead(self.held_range().end);
            }
        }
        Ok(self.held.1.slice((start - self.held.0) as usize..))
    }

    fn held_range(&self) -> Range<u64> {
        self.held.0..self.held.0 + self.held.1.len() as u64
    }

    fn ask_ahead(&mut self, start: u64) {
        self.ahead = (start < self.range.end.min(self.size())).then(|| (start, self.request(start)));
    }

    fn end_of_step(&self, start: u64) -> u64 {
        let end = if start < self.range.end { self.range.end } else { u64::MAX };
        start.saturating_add(self.step).min(end).min(self.size())
    }

    fn request(&self, start: u64) -> Request<Bytes> {
        let object = self.object.clone();
        // The tag keeps the ranges of two versions from being read as one file.
        let options = GetOptions::new().with_if_match(object.version.etag.clone());
        let options = options.with_range(Some(start..self.end_of_step(start)));
        self.object
            .bucket
            .start(async move { object.bucket.client.get_opts(&object.path, options).await?.bytes().await })
    }
}
