//! Rows that are written once and read any number of times, in their order.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use datafusion_execution::memory_pool::MemoryReservation;
use futures::{StreamExt, stream};

use super::disk::{RunFile, RunFolder, cannot_write};
use super::{Workspace, size_of};
use crate::batch::Batches;
use crate::engine::tasks;
use crate::error::{Error, Result};

pub struct Buffer {
    stored: Stored,
    writer: Option<StreamWriter<BufWriter<File>>>,
}

/// The first batches are in memory, and the rest in a file.
pub struct Stored {
    batches: Vec<RecordBatch>,
    reservation: MemoryReservation,
    file: Option<RunFile>,
    file_has_rows: bool,
    _own_folder: Option<RunFolder>,
    workspace: Arc<Workspace>,
}

impl Buffer {
    pub fn new(workspace: &Arc<Workspace>) -> Self {
        let stored = Stored {
            batches: Vec::new(),
            reservation: workspace.reserve("a buffer"),
            file: None,
            file_has_rows: false,
            _own_folder: None,
            workspace: workspace.clone(),
        };
        Self { stored, writer: None }
    }

    /// A buffer that keeps nothing in memory.
    pub fn in_file(workspace: &Arc<Workspace>, directory: Option<&Path>, name: Option<&str>) -> Result<Self> {
        let mut buffer = Self::new(workspace);
        buffer.stored.file = Some(match (directory, name) {
            (Some(directory), Some(name)) => RunFile::named(&directory.join(name))?,
            (None, Some(name)) => RunFile::named(&buffer.folder()?.path().join("transfers").join(name))?,
            (Some(directory), None) => {
                RunFile::inside(buffer.stored._own_folder.insert(RunFolder::create(directory)?))?
            }
            (None, None) => RunFile::inside(buffer.folder()?)?,
        });
        Ok(buffer)
    }

    fn folder(&self) -> Result<&RunFolder> {
        self.stored.workspace.folder.as_ref().map_err(Error::clone)
    }

    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        if self.stored.file.is_none() {
            // Reading back is cheap, so a buffer leaves most of the pool to sorts and joins.
            let Stored { reservation, workspace, .. } = &self.stored;
            let size = size_of(&batch);
            if reservation.size() + size <= workspace.budget / 16 && reservation.try_grow(size).is_ok() {
                self.stored.batches.push(batch);
                return Ok(());
            }
            self.stored.file = Some(RunFile::inside(self.folder()?)?);
        }
        self.write(&batch).map_err(|cause| self.stored.failure(&cause))
    }

    fn write(&mut self, batch: &RecordBatch) -> arrow::error::Result<()> {
        if let (None, Some(file)) = (&self.writer, &self.stored.file) {
            self.writer = Some(StreamWriter::try_new_buffered(file.writer()?, batch.schema_ref())?);
            self.stored.file_has_rows = true;
        }
        self.writer.iter_mut().try_for_each(|writer| writer.write(batch))
    }

    pub fn finish(mut self) -> Result<Arc<Stored>> {
        self.writer.iter_mut().try_for_each(StreamWriter::finish).map_err(|cause| self.stored.failure(&cause))?;
        Ok(Arc::new(self.stored))
    }
}

impl Stored {
    pub fn read(self: Arc<Self>) -> Batches {
        tasks::produce(|output| async move {
            output.send_all(stream::iter(self.batches.clone()).map(Ok).boxed()).await?;
            let Some(file) = self.file.as_ref().filter(|_| self.file_has_rows) else { return Ok(()) };
            let reader = file.reader().map_err(|cause| self.failure(&cause))?;
            for batch in StreamReader::try_new_buffered(reader, None).map_err(|cause| self.failure(&cause))? {
                output.send(batch.map_err(|cause| self.failure(&cause))?).await?;
            }
            Ok(())
        })
    }

    fn failure(&self, cause: &dyn std::fmt::Display) -> Error {
        cannot_write(self.file.as_ref().map_or(Path::new(""), RunFile::path), cause)
    }
}
