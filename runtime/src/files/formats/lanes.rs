//! Decodes a Parquet file's columns in parallel, one thread per lane. Splitting by column, not by row group, keeps the
//! rows in order with few batches in memory.

use std::cmp::Reverse;
use std::num::NonZero;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::{Scope, ScopedJoinHandle, available_parallelism};

use arrow::array::ArrayRef;
use itertools::Itertools;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::parquet::{Parquet, held_as, unreadable};
use crate::batch::BATCH_ROWS;
use crate::error::Result;

const MOST_LANES: usize = 4;

/// One batch of some columns, each with its position in the file.
type Part = Vec<(usize, ArrayRef)>;

pub struct Lanes<'a> {
    file: &'a Parquet<'a>,
    receivers: Vec<Receiver<Result<Part>>>,
    threads: Vec<ScopedJoinHandle<'a, ()>>,
}

impl<'a> Lanes<'a> {
    /// The threads end when this is dropped.
    pub fn start(scope: &'a Scope<'a, '_>, file: &'a Parquet<'a>, columns: &[usize], groups: &'a [usize]) -> Self {
        let lanes = shared_out(file, columns).into_iter().map(|columns| {
            let (sender, receiver) = sync_channel(2);
            let thread = scope.spawn(move || {
                if let Err(error) = decode(file, &columns, groups, |part| sender.send(Ok(part)).is_ok()) {
                    let _ = sender.send(Err(error));
                }
            });
            (receiver, thread)
        });
        let (receivers, threads) = lanes.unzip();
        Self { file, receivers, threads }
    }

    /// The next batch, by position in the file. A row group is cut into batches of [`BATCH_ROWS`] and a rest.
    pub fn next(&self, rows: usize) -> Result<Vec<Option<ArrayRef>>> {
        let mut arrays = vec![None; self.file.names.len()];
        for receiver in &self.receivers {
            let part = receiver.recv().ok().transpose()?;
            let part = part.filter(|part| part.iter().all(|(_, array)| array.len() == rows));
            for (position, array) in part.ok_or_else(|| unreadable(self.file.source, "rows are missing"))? {
                arrays[position] = Some(array);
            }
        }
        Ok(arrays)
    }
}

impl Drop for Lanes<'_> {
    fn drop(&mut self) {
        // A lane stops when nothing receives its parts.
        self.receivers.clear();
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}

/// The columns of each lane, in the file's order. Lanes get about as many bytes each.
fn shared_out(file: &Parquet, columns: &[usize]) -> Vec<Vec<usize>> {
    let mut bytes = vec![0i64; file.names.len()];
    for group in file.metadata.metadata().row_groups().iter().take(1) {
        for (leaf, chunk) in group.columns().iter().enumerate() {
            let column = &mut bytes[file.metadata.parquet_schema().get_column_root_idx(leaf)];
            // Each value costs something, however well it is packed.
            *column = column.saturating_add(chunk.uncompressed_size()).saturating_add(chunk.num_values());
        }
    }
    let count = available_parallelism().map_or(1, NonZero::get).min(MOST_LANES).min(columns.len());
    let mut lanes = vec![(0i64, Vec::new()); count];
    for &column in columns.iter().sorted_by_key(|column| Reverse(bytes[**column])) {
        if let Some((load, lane)) = lanes.iter_mut().min_by_key(|(load, lane)| (*load, lane.len())) {
            *load = load.saturating_add(bytes[column]);
            lane.push(column);
        }
    }
    lanes.into_iter().map(|(_, lane)| lane.into_iter().sorted().collect()).collect()
}

fn decode(file: &Parquet, columns: &[usize], groups: &[usize], send: impl Fn(Part) -> bool) -> Result<()> {
    let source = file.source;
    let mask = ProjectionMask::roots(file.metadata.parquet_schema(), columns.iter().copied());
    for &group in groups {
        // Copies of one handle would share its position.
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(source.open()?, file.metadata.clone());
        let reader = builder.with_projection(mask.clone()).with_row_groups(vec![group]).with_batch_size(BATCH_ROWS);
        for batch in reader.build().map_err(|error| unreadable(source, error))? {
            let batch = batch.map_err(|error| unreadable(source, error))?;
            let held = columns.iter().zip(batch.columns()).map(|(&position, array)| {
                let array = held_as(array, &file.types[position]).map_err(|error| file.column_error(position, error));
                array.map(|array| (position, array))
            });
            if !send(held.try_collect()?) {
                return Ok(());
            }
        }
    }
    Ok(())
}
