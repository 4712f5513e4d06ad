//! Rows in the text formats. A value that would not read back as itself fails the run.

mod delimited;
mod fixed;
mod json_lines;
mod values;

use std::io::{self, Write};

use arrow::array::{Array, RecordBatch};
use downdraft_compiler::catalog::{FileFormat, FileTarget, LineEnd};
use downdraft_dialects::Type;

use self::delimited::Delimited;
use self::fixed::Fixed;
use self::json_lines::JsonLines;
use self::values::Speller;
use super::Export;
use crate::batch::value_at;
use crate::files::block::excerpt;
use crate::files::encoding::Encoder;

trait TextFormat {
    /// Appends the names, without a line end.
    fn header(&self, out: &mut String, names: &[Option<&str>]) -> Result<(), Refusal>;

    /// Appends a row, without a line end.
    fn row(&self, out: &mut String, values: &[Option<&str>]) -> Result<(), Refusal>;
}

/// Why a row cannot be written.
enum Refusal {
    /// A column, and the rest of a sentence that begins with its value.
    Value(usize, String),
    Row(&'static str),
}

struct Writer<'a> {
    target: &'a FileTarget,
    names: &'a [String],
    types: &'a [Type],
    format: Box<dyn TextFormat + 'a>,
    speller: Speller,
    encoder: Encoder,
    /// The text of `nulls`, unless the format writes NULL that way already.
    null: Option<&'a str>,
    line_end: &'static str,
}

pub fn write(
    out: &mut dyn Write,
    Export { target, names, types, .. }: &Export,
    format: FileFormat,
    batches: impl Iterator<Item = RecordBatch>,
) -> io::Result<()> {
    let has_header = target.header.unwrap_or(matches!(format, FileFormat::Csv | FileFormat::Tsv));
    let writer = Writer::new(target, format, names, types).map_err(io::Error::other)?;
    out.write_all(&writer.beginning(has_header).map_err(io::Error::other)?)?;
    let (mut text, mut rows) = (String::new(), 0);
    for batch in batches {
        text.clear();
        writer.rows(&mut text, &batch, rows).map_err(io::Error::other)?;
        let bytes = writer.encoder.encode(&text).ok_or_else(|| io::Error::other(writer.unencodable(&batch, rows)))?;
        let is_at_start = rows == 0 && !has_header && !writer.encoder.has_byte_order_mark;
        if is_at_start && encoding_rs::Encoding::for_bom(&bytes).is_some() {
            return Err(io::Error::other("row 1 begins like a byte order mark, and would be read as one"));
        }
        out.write_all(&bytes)?;
        rows += batch.num_rows();
    }
    Ok(())
}

impl<'a> Writer<'a> {
    fn new(target: &'a FileTarget, format: FileFormat, names: &'a [String], types: &'a [Type]) -> Result<Self, String> {
        let layout = &*target.text;
        let escaped_null = layout.escape.map(|escape| format!("{escape}N"));
        let format: Box<dyn TextFormat + 'a> = match format {
            FileFormat::JsonLines => Box::new(JsonLines::new(names, types)),
            FileFormat::Fixed => Box::new(Fixed::new(layout, names, types)),
            _ => Box::new(Delimited::new(target, format, types)),
        };
        Ok(Self {
            target,
            names,
            types,
            format,
            speller: Speller::new(layout)?,
            encoder: Encoder::new(layout.encoding.as_deref())?,
            null: layout.null.as_deref().filter(|_| layout.null != escaped_null),
            line_end: if layout.line_end == LineEnd::CrLf { "\r\n" } else { "\n" },
        })
    }

    fn beginning(&self, has_header: bool) -> Result<Vec<u8>, String> {
        let mut text = String::from(if self.encoder.has_byte_order_mark { "\u{feff}" } else { "" });
        if has_header {
            let names: Vec<_> = self.names.iter().map(|name| Some(name.as_str())).collect();
            self.format.header(&mut text, &names).map_err(|refusal| self.message("the header", &names, refusal))?;
            text.push_str(self.line_end);
        }
        let bytes = self.encoder.encode(&text).ok_or("the header has a character that `encoding` lacks")?;
        Ok(bytes.into_owned())
    }

    /// `earlier` rows have been written before the batch.
    fn rows(&self, out: &mut String, batch: &RecordBatch, earlier: usize) -> Result<(), String> {
        let mut scratches = vec![String::new(); self.types.len()];
        for row in 0..batch.num_rows() {
            let place = || format!("row {}", earlier + row + 1);
            let mut values = Vec::with_capacity(self.types.len());
            for (column, (array, scratch)) in batch.columns().iter().zip(&mut scratches).enumerate() {
                let value = self.value(array, row, column, scratch);
                values.push(
                    value.map_err(|cause| self.about(&place(), &value_at(array, row).to_string(), column, cause))?,
                );
            }
            self.format.row(out, &values).map_err(|refusal| self.message(&place(), &values, refusal))?;
            out.push_str(self.line_end);
        }
        Ok(())
    }

    #[inline]
    fn value<'v>(
        &'v self,
        array: &'v dyn Array,
        row: usize,
        column: usize,
        scratch: &'v mut String,
    ) -> Result<Option<&'v str>, &'static str> {
        if array.is_null(row) {
            return Ok(self.null.filter(|null| !null.is_empty()));
        }
        let text = self.speller.spell(array, row, &self.types[column], scratch);
        let text =
            text.ok_or("would not read back from its text by `date_format`; choose a format that holds all of it")?;
        if self.null.is_some_and(|null| null.trim() == text.trim()) && !self.target.spreadsheet {
            return Err("is also the text for NULL; choose another in `nulls`");
        }
        Ok(Some(text))
    }

    fn unencodable(&self, batch: &RecordBatch, earlier: usize) -> String {
        let label = self.target.text.encoding.as_deref().unwrap_or_default();
        let cause = format!("has a character that `encoding: {label}` lacks");
        let mut cells = (0..batch.num_rows()).flat_map(|row| (0..batch.num_columns()).map(move |column| (row, column)));
        let found = cells.find_map(|(row, column)| {
            let text = value_at(batch.column(column), row).to_string();
            let place = format!("row {}", earlier + row + 1);
            self.encoder.encode(&text).is_none().then(|| self.about(&place, &text, column, &cause))
        });
        found.unwrap_or_else(|| format!("a name or a key of the target {cause}"))
    }

    fn message(&self, place: &str, values: &[Option<&str>], refusal: Refusal) -> String {
        match refusal {
            Refusal::Value(column, cause) => self.about(place, values[column].unwrap_or_default(), column, &cause),
            Refusal::Row(cause) => format!("{place} {cause}"),
        }
    }

    fn about(&self, place: &str, value: &str, column: usize, cause: &str) -> String {
        format!("in {place}, {} in column `{}` {cause}", excerpt(value), self.names[column])
    }
}
