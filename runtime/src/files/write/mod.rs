//! File targets.

mod parquet;
mod pending;
mod text;

use std::fs::File;
use std::io::{self, Write};

use arrow::array::RecordBatch;
use downdraft_compiler::catalog::{FileFormat, FileTarget};
use downdraft_dialects::Type;
use flate2::Compression;
use flate2::write::GzEncoder;
use futures::TryStreamExt;
pub use pending::PendingFile;
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;

use self::text::{Csv, JsonLines, TextFormat};
use super::locate::{format_of, is_gzip};
use super::read::crashed;
use crate::batch::Batches;
use crate::error::{Error, Result};

/// Writes the rows beside the target, which stays as it is until the result is published.
pub async fn write(target: &FileTarget, names: &[String], types: &[Type], mut rows: Batches) -> Result<PendingFile> {
    let format = format_of(&target.path, target.format)?;
    let failed = |error| Error::File(format!("{}: cannot write the file: {error}", target.path));
    let mut pending = PendingFile::create(target).map_err(failed)?;
    let file = pending.file().map_err(failed)?;
    let (sender, mut receiver) = mpsc::channel(1);
    let layout = Layout { target: target.clone(), format, names: names.to_vec(), types: types.to_vec() };
    let writing = spawn_blocking(move || layout.write(&file, std::iter::from_fn(|| receiver.blocking_recv())));
    while let Some(batch) = rows.try_next().await? {
        pending.count(batch.num_rows());
        if sender.send(batch).await.is_err() {
            break;
        }
    }
    drop(sender);
    writing.await.map_err(crashed)?.map_err(failed)?;
    Ok(pending)
}

struct Layout {
    target: FileTarget,
    format: FileFormat,
    names: Vec<String>,
    types: Vec<Type>,
}

impl Layout {
    fn write(&self, file: &File, batches: impl Iterator<Item = RecordBatch>) -> io::Result<()> {
        let csv =
            |usual| Csv { delimiter: self.target.delimiter.unwrap_or(usual), spreadsheet: self.target.spreadsheet };
        match self.format {
            FileFormat::Csv => self.write_text(file, &csv(','), batches)?,
            FileFormat::Tsv => self.write_text(file, &csv('\t'), batches)?,
            FileFormat::JsonLines => self.write_text(file, &JsonLines::new(&self.names), batches)?,
            FileFormat::Parquet => parquet::write(file, &self.names, &self.types, batches).map_err(io::Error::other)?,
            FileFormat::Xlsx => return Err(io::Error::other("xlsx is only read; write CSV with `spreadsheet: true`")),
        }
        // A full disk must show before the run commits.
        file.sync_all()
    }

    fn write_text(
        &self,
        mut file: &File,
        format: &impl TextFormat,
        batches: impl Iterator<Item = RecordBatch>,
    ) -> io::Result<()> {
        let mut texts =
            std::iter::once(format.header(&self.names)).chain(batches.map(|batch| format.rows(&batch, &self.types)));
        if !is_gzip(&self.target.path) {
            return texts.try_for_each(|text| file.write_all(text.as_bytes()));
        }
        let mut encoder = GzEncoder::new(file, Compression::default());
        texts.try_for_each(|text| encoder.write_all(text.as_bytes()))?;
        encoder.try_finish()
    }
}
