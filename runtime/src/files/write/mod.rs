//! File targets.

mod parquet;
mod pending;
mod text;
mod xlsx;

use std::io;

use arrow::array::RecordBatch;
use downdraft_compiler::catalog::{FileFormat, FileTarget, Location};
use downdraft_dialects::Type;
use flate2::Compression;
use flate2::write::GzEncoder;
use futures::TryStreamExt;
pub use pending::PendingFile;
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use self::pending::Sink;
use super::locate::{format_of, is_gzip};
use super::read::crashed;
use super::storage::{Replaces, Storage, Upload};
use crate::batch::Batches;
use crate::error::{Error, Result};

/// One file target of a run.
pub struct Export {
    pub target: FileTarget,
    pub names: Vec<String>,
    pub types: Vec<Type>,
    pub storage: Storage,
    /// For a target in S3.
    pub replaces: Replaces,
}

/// Writes the rows out of sight. The target stays as it is until the result is published.
pub async fn write(export: Export, mut rows: Batches, cancellation: &CancellationToken) -> Result<PendingFile> {
    let name = export.target.path.clone();
    let format = format_of(&name, export.target.format)?;
    let (sender, mut receiver) = mpsc::channel(1);
    let abandoned = cancellation.child_token();
    let seen_by_writer = abandoned.clone();
    let writing =
        spawn_blocking(move || export.write(format, std::iter::from_fn(|| receiver.blocking_recv()), seen_by_writer));
    let mut count = 0;
    let fed: Result<()> = async {
        while let Some(batch) = rows.try_next().await? {
            count += batch.num_rows() as u64;
            if sender.send(batch).await.is_err() {
                break;
            }
        }
        Ok(())
    }
    .await;
    if fed.is_err() {
        abandoned.cancel();
    }
    drop(sender);
    // Even a run that fails waits for the writer, which removes what it has written.
    let written = writing.await.map_err(crashed)?;
    fed?;
    let sink = written.map_err(|error| Error::File(format!("{name}: cannot write the file: {error}")))?;
    Ok(PendingFile { name, sink, rows: count })
}

impl Export {
    fn write(
        &self,
        format: FileFormat,
        batches: impl Iterator<Item = RecordBatch>,
        abandoned: CancellationToken,
    ) -> io::Result<Sink> {
        let mut sink = match Location::of(&self.target.folder, &self.target.path) {
            Location::Local(path) => Sink::beside(&path)?,
            Location::S3 { bucket, key } => {
                Sink::Object(Upload::begin(&self.storage, (&bucket, &key), self.replaces.clone(), abandoned)?)
            }
        };
        let out = sink.writer();
        match format {
            FileFormat::Parquet => parquet::write(out, &self.names, &self.types, batches)?,
            FileFormat::Xlsx => xlsx::write(out, self, batches)?,
            _ if is_gzip(&self.target.path) => {
                let mut encoder = GzEncoder::new(out, Compression::default());
                text::write(&mut encoder, self, format, batches)?;
                encoder.try_finish()?;
            }
            _ => text::write(out, self, format, batches)?,
        }
        sink.finish().map(|()| sink)
    }
}
