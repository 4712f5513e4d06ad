use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::Bytes;

use super::locked;
use super::s3::Download;

/// An open file's bytes.
pub struct Input {
    content: Content,
    size: u64,
    position: u64,
}

enum Content {
    /// Shared, so that all readers see one file even if another takes its name.
    File(Arc<Mutex<File>>),
    Object(Download),
}

impl Input {
    pub(super) fn of_file(file: Arc<Mutex<File>>) -> io::Result<Self> {
        let size = locked(&file).metadata()?.len();
        Ok(Self { content: Content::File(file), size, position: 0 })
    }

    pub(super) fn of_object(download: Download) -> Self {
        Self { size: download.size(), content: Content::Object(download), position: 0 }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// Another reader of the same file, for this range. S3 is asked for it at once, `step` bytes at a time.
    pub fn part(&self, range: Range<u64>, step: u64) -> Self {
        let position = range.start;
        let content = match &self.content {
            Content::File(file) => Content::File(file.clone()),
            Content::Object(download) => Content::Object(download.part(range, step)),
        };
        Self { content, size: self.size, position }
    }

    /// At most `most` bytes from `start` on. There are none only at the end of the file.
    pub fn piece_at(&mut self, start: u64, most: usize) -> io::Result<Bytes> {
        let most = self.size.saturating_sub(start).min(most as u64) as usize;
        match &mut self.content {
            _ if most == 0 => Ok(Bytes::new()),
            Content::File(file) => {
                let mut piece = vec![0; most];
                let length = read_at(file, start, &mut piece)?;
                Ok(Bytes::from(piece).slice(..length))
            }
            Content::Object(download) => download.bytes_from(start).map(|bytes| bytes.slice(..most.min(bytes.len()))),
        }
    }
}

fn read_at(file: &Mutex<File>, start: u64, buffer: &mut [u8]) -> io::Result<usize> {
    let mut file = locked(file);
    file.seek(SeekFrom::Start(start))?;
    file.read(buffer)
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = match &self.content {
            Content::File(file) => read_at(file, self.position, buffer)?,
            Content::Object(_) => {
                let piece = self.piece_at(self.position, buffer.len())?;
                buffer[..piece.len()].copy_from_slice(&piece);
                piece.len()
            }
        };
        self.position += length as u64;
        Ok(length)
    }
}

impl Seek for Input {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.size.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
