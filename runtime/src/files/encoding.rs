//! Turns a text file's bytes into UTF-8 and back. Nothing is replaced in either direction.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use flate2::read::MultiGzDecoder;

use super::locate::{Source, is_gzip};
use crate::error::Result;

const BUFFER_BYTES: usize = 64 << 10;

/// Stands for bytes that the encoding does not have. It is never valid UTF-8, so a reader finds the row that has it.
const BAD_BYTE: u8 = 0xff;

/// The magic bytes of non-text formats, with the error for each.
const OTHER_FORMATS: [(&[u8], &str); 4] = [
    (b"PK\x03\x04", "this is a workbook or a zip archive, not text; set `format` to xlsx, or unpack it"),
    (b"\xd0\xcf\x11\xe0", "this is an old xls workbook, not text; save it as xlsx"),
    (b"PAR1\x15", "this is Parquet, not text; set `format`"),
    (b"\x1f\x8b", "the file is compressed with gzip, so its name must end in .gz"),
];

/// A label in lower case, without its punctuation.
fn plain(label: &str) -> String {
    label.to_ascii_lowercase().replace(['-', '_'], "")
}

fn named(label: Option<&str>) -> std::result::Result<&'static Encoding, String> {
    let Some(label) = label.filter(|label| plain(label) != "utf8bom") else { return Ok(UTF_8) };
    Encoding::for_label_no_replacement(label.as_bytes())
        .or_else(|| Encoding::for_label_no_replacement(plain(label).as_bytes()))
        .ok_or_else(|| format!("`encoding: {label}` is unknown; try windows-1252 or utf-16le"))
}

/// A file as UTF-8, with a [`BAD_BYTE`] in each place that cannot be decoded.
pub struct Decoded {
    bytes: BufReader<Box<dyn Read>>,
    decoder: Decoder,
    text: Vec<u8>,
    unread: Range<usize>,
    is_done: bool,
}

impl Decoded {
    /// A byte order mark decides the encoding.
    pub fn open(source: Source) -> Result<Self> {
        let encoding = named(source.spec.encoding.as_deref()).map_err(|cause| source.error(cause))?;
        let file = source.open()?;
        let bytes: Box<dyn Read> =
            if is_gzip(source.path) { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
        let mut bytes = BufReader::with_capacity(BUFFER_BYTES, bytes);
        let start = bytes.fill_buf().map_err(|error| source.error(error))?;
        if let Some((_, problem)) = OTHER_FORMATS.iter().find(|(magic, _)| start.starts_with(magic)) {
            return Err(source.error(problem));
        }
        let text = vec![0; BUFFER_BYTES + 1];
        Ok(Self { bytes, decoder: encoding.new_decoder(), text, unread: 0..0, is_done: false })
    }
}

impl BufRead for Decoded {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.unread.is_empty() && !self.is_done {
            let bytes = self.bytes.fill_buf()?;
            let is_last = bytes.is_empty();
            let (result, read, written) =
                self.decoder.decode_to_utf8_without_replacement(bytes, &mut self.text[..BUFFER_BYTES], is_last);
            self.bytes.consume(read);
            self.text[written] = BAD_BYTE;
            self.unread = 0..written + usize::from(matches!(result, DecoderResult::Malformed(..)));
            self.is_done = is_last && result == DecoderResult::InputEmpty;
        }
        Ok(&self.text[self.unread.clone()])
    }

    fn consume(&mut self, amount: usize) {
        self.unread.start += amount;
    }
}

impl Read for Decoded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.fill_buf()?.read(buffer)?;
        self.consume(read);
        Ok(read)
    }
}

pub struct Encoder {
    encoding: &'static Encoding,
    /// ASCII and Latin-1 are read as windows-1252, which has more characters than either.
    last_character: char,
    pub has_byte_order_mark: bool,
}

impl Encoder {
    pub fn new(label: Option<&str>) -> std::result::Result<Self, String> {
        let (encoding, label) = (named(label)?, plain(label.unwrap_or_default()));
        let last_character = match encoding == WINDOWS_1252 && !label.contains("1252") {
            true if label.contains("ascii") => '\x7f',
            true => '\u{ff}',
            false => char::MAX,
        };
        Ok(Self { encoding, last_character, has_byte_order_mark: matches!(label.as_str(), "utf8bom" | "utf16") })
    }

    /// `None` unless the bytes read back as the text.
    pub fn encode<'a>(&self, text: &'a str) -> Option<Cow<'a, [u8]>> {
        if self.encoding == UTF_8 {
            return Some(text.as_bytes().into());
        }
        if self.encoding == UTF_16LE || self.encoding == UTF_16BE {
            let bytes_of = if self.encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
            return Some(Cow::Owned(text.encode_utf16().flat_map(bytes_of).collect()));
        }
        let (bytes, ..) = self.encoding.encode(text);
        let reads_back = self.encoding.decode_without_bom_handling_and_without_replacement(&bytes)? == text;
        (reads_back && text.chars().all(|letter| letter <= self.last_character)).then_some(bytes)
    }
}
