//! Decodes a Parquet file's columns in parallel, one thread per lane. Splitting by column, not by row group, keeps the
//! rows in order with few batches in memory.

use std::cmp::Reverse;
use std::num::NonZero;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::{Scope, ScopedJoinHandle, available_parallelism};

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::DataType;
use itertools::Itertools;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::nested::items_of;
use super::values::held_as;
use super::{Parquet, unreadable};
use crate::batch::{BATCH_BYTES, BATCH_ROWS, rows_per_batch};
use crate::error::Result;

const MOST_LANES: usize = 4;

/// What a value costs at least, however well it is packed.
const VALUE_BYTES: usize = 8;

/// Some rows of a lane's columns.
type Part = Vec<ArrayRef>;

pub struct Lanes<'a> {
    file: &'a Parquet<'a>,
    lanes: Vec<Lane>,
    threads: Vec<ScopedJoinHandle<'a, ()>>,
}

struct Lane {
    /// Positions in the file.
    columns: Vec<usize>,
    receiver: Receiver<Result<Part>>,
    /// The rows that it has decoded ahead of the other lanes.
    rest: Part,
}

impl<'a> Lanes<'a> {
    /// The threads end when this is dropped.
    pub fn start(scope: &'a Scope<'a, '_>, file: &'a Parquet<'a>, wanted: &'a [usize], groups: &'a [usize]) -> Self {
        let lanes = shared_out(file, wanted).into_iter().map(|columns| {
            let (sender, receiver) = sync_channel(2);
            let lane = Lane { columns: columns.clone(), receiver, rest: Vec::new() };
            let thread = scope.spawn(move || {
                if let Err(error) = decode(file, &columns, wanted, groups, &|part| sender.send(Ok(part)).is_ok()) {
                    let _ = sender.send(Err(error));
                }
            });
            (lane, thread)
        });
        let (lanes, threads) = lanes.unzip();
        Self { file, lanes, threads }
    }

    /// At most `most` rows: their number, and their arrays by position in the file.
    pub fn next(&mut self, most: u64) -> Result<(usize, Vec<Option<ArrayRef>>)> {
        let mut rows = most.min(BATCH_ROWS as u64) as usize;
        for lane in &mut self.lanes {
            if lane.rest.first().is_none_or(|array| array.is_empty()) {
                lane.rest = lane.receiver.recv().map_err(|_| unreadable(self.file.source, "rows are missing"))??;
            }
            rows = rows.min(lane.rest[0].len());
        }
        let mut arrays = vec![None; self.file.names.len()];
        for lane in &mut self.lanes {
            for (position, rest) in lane.columns.iter().zip(&mut lane.rest) {
                arrays[*position] = Some(rest.slice(0, rows));
                *rest = rest.slice(rows, rest.len() - rows);
            }
        }
        Ok((rows, arrays))
    }
}

impl Drop for Lanes<'_> {
    fn drop(&mut self) {
        // A lane stops when nothing receives its parts.
        self.lanes.clear();
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}

/// About how many bytes a column of a row group takes when it is decoded.
fn decoded_bytes(file: &Parquet, group: usize, column: usize) -> usize {
    let count = |stated: i64| usize::try_from(stated).unwrap_or(0);
    let sizes = file.chunks_of(group, column).iter().map(|chunk| {
        let texts = count(chunk.unencoded_byte_array_data_bytes().unwrap_or(0));
        count(chunk.num_values())
            .saturating_mul(VALUE_BYTES)
            .saturating_add(texts)
            .max(count(chunk.uncompressed_size()))
    });
    sizes.fold(0, usize::saturating_add)
}

/// The columns of each lane, in the file's order. Lanes get about as many bytes each.
fn shared_out(file: &Parquet, columns: &[usize]) -> Vec<Vec<usize>> {
    let has_rows = file.metadata.metadata().num_row_groups() > 0;
    let sized = columns.iter().map(|&column| (if has_rows { decoded_bytes(file, 0, column) } else { 0 }, column));
    let count = available_parallelism().map_or(1, NonZero::get).min(MOST_LANES).min(columns.len());
    let mut lanes = vec![(0usize, Vec::new()); count];
    for (bytes, column) in sized.sorted_by_key(|(bytes, _)| Reverse(*bytes)) {
        if let Some((load, lane)) = lanes.iter_mut().min_by_key(|(load, lane)| (*load, lane.len())) {
            *load = load.saturating_add(bytes);
            lane.push(column);
        }
    }
    lanes.into_iter().map(|(_, lane)| lane.into_iter().sorted().collect()).collect()
}

/// `wanted` are the columns of all lanes. It stops when `send` says false.
fn decode(
    file: &Parquet,
    columns: &[usize],
    wanted: &[usize],
    groups: &[usize],
    send: &dyn Fn(Part) -> bool,
) -> Result<()> {
    let source = file.source;
    let mask = ProjectionMask::roots(file.metadata.parquet_schema(), columns.iter().copied());
    let bytes_of = |&group: &usize| {
        let chunks: Vec<_> = columns.iter().flat_map(|column| file.chunks_of(group, *column)).collect();
        (group, file.bytes.select(&chunks))
    };
    let mut groups = groups.iter().map(bytes_of).peekable();
    while let Some((group, bytes)) = groups.next() {
        // This asks S3 for the next group's first bytes.
        groups.peek();
        let bytes = bytes.ok_or_else(|| unreadable(source, "its footer points outside it"))?;
        let mut left = file.rows_in(group) as usize;
        let size = wanted.iter().map(|column| decoded_bytes(file, group, *column)).fold(0, usize::saturating_add);
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(bytes, file.metadata.clone());
        let reader = builder.with_projection(mask.clone()).with_row_groups(vec![group]);
        let reader = reader.with_batch_size(rows_per_batch(size / left.max(1))).build();
        for batch in reader.map_err(|error| unreadable(source, error))? {
            let batch = batch.map_err(|error| unreadable(source, error))?;
            left = left
                .checked_sub(batch.num_rows())
                .ok_or_else(|| unreadable(source, "it has more rows than it says"))?;
            for piece in pieces(batch) {
                let held = columns.iter().zip(piece.columns()).map(|(&position, array)| {
                    let held = held_as(array, file.leaves_of(position), &file.types[position]);
                    held.map_err(|error| file.column_error(position, error))
                });
                if !send(held.try_collect()?) {
                    return Ok(());
                }
            }
        }
        if left > 0 {
            return Err(unreadable(source, "rows are missing"));
        }
    }
    Ok(())
}

/// Cuts a batch that is far larger than the footer let on, as when a dictionary has long values.
fn pieces(batch: RecordBatch) -> Vec<RecordBatch> {
    let rows = batch.num_rows();
    if rows <= 1 || batch.columns().iter().map(copied_bytes).sum::<usize>() <= 2 * BATCH_BYTES {
        return vec![batch];
    }
    [batch.slice(0, rows / 2), batch.slice(rows / 2, rows - rows / 2)].into_iter().flat_map(pieces).collect()
}

/// How many bytes the values take once each has its own.
fn copied_bytes(array: &ArrayRef) -> usize {
    let inside = match array.data_type() {
        DataType::Utf8View => array.as_string_view().lengths().map(|length| length as usize).sum(),
        DataType::BinaryView => array.as_binary_view().lengths().map(|length| length as usize).sum(),
        DataType::FixedSizeBinary(length) => array.len() * length.unsigned_abs() as usize,
        DataType::Struct(_) => array.as_struct().columns().iter().map(copied_bytes).sum(),
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            copied_bytes(&items_of(list.values(), list.value_offsets()))
        }
        DataType::Map(..) => {
            let map = array.as_map();
            [map.keys(), map.values()].into_iter().map(|all| copied_bytes(&items_of(all, map.value_offsets()))).sum()
        }
        _ => 0,
    };
    inside + array.len() * VALUE_BYTES
}
