//! Keeps batches small where rows are wide. DataFusion sizes its batches by rows alone, so each of its operators is told
//! a number that suits the rows seen so far, and starts again if much wider ones come.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::DataType;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::oneshot;

use super::storage::size_of;
use crate::batch::{BATCH_BYTES, Batches, rows_per_batch};
use crate::error::Result;

/// The bytes of an array's largest value.
pub fn widest_value(array: &dyn Array) -> usize {
    let offsets = match array.data_type() {
        DataType::Utf8 => array.as_string::<i32>().value_offsets(),
        DataType::Binary => array.as_binary::<i32>().value_offsets(),
        other => return other.primitive_width().unwrap_or(1),
    };
    let lengths = offsets[1..].iter().zip(offsets).map(|(end, start)| end - start);
    4 + lengths.fold(0, i32::max) as usize
}

/// No row of the batch has more bytes.
fn widest_row(batch: &RecordBatch) -> usize {
    batch.columns().iter().map(|column| widest_value(column)).sum()
}

/// The width of the widest row that a stream has given so far. It is 0 before the first.
pub struct Widest(Arc<AtomicUsize>);

impl Widest {
    pub fn watch(batches: Batches) -> (Self, Batches) {
        let widest = Arc::new(AtomicUsize::new(0));
        let seen = widest.clone();
        let batches = batches.inspect_ok(move |batch| _ = seen.fetch_max(widest_row(batch), Ordering::Relaxed));
        (Self(widest), batches.boxed())
    }

    pub fn bytes(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}

/// The same stream, of which the first batch has been read.
pub async fn started(mut batches: Batches) -> Result<Batches> {
    Ok(match batches.try_next().await? {
        Some(first) => stream::iter([Ok(first)]).chain(batches).boxed(),
        None => stream::empty().boxed(),
    })
}

/// The batches before the first that has a row of more than `bytes`. If there is one, the receiver gets the rest.
pub fn until_wider(batches: Batches, bytes: usize) -> (Batches, oneshot::Receiver<Batches>) {
    let (sender, receiver) = oneshot::channel();
    let narrow = stream::unfold((batches, sender), move |(mut batches, sender)| async move {
        match batches.next().await? {
            Ok(batch) if widest_row(&batch) > bytes => {
                let rest: Batches = stream::iter([Ok(batch)]).chain(batches).boxed();
                sender.send(rest).ok();
                None
            }
            batch => Some((batch, (batches, sender))),
        }
    });
    (narrow.fuse().boxed(), receiver)
}

/// Slices each batch into pieces of at most so many `rows`.
pub fn in_pieces(batches: Batches, rows: impl Fn(&RecordBatch) -> usize + Send + 'static) -> Batches {
    let pieces = batches.map_ok(move |batch| {
        let (all, rows) = (batch.num_rows(), rows(&batch).max(1));
        let piece = move |start: usize| -> Result<RecordBatch> {
            Ok(if rows >= all { batch.clone() } else { batch.slice(start, rows.min(all - start)) })
        };
        stream::iter((0..all).step_by(rows).map(piece))
    });
    pieces.try_flatten().boxed()
}

/// Slices the batches that have grown to well over their usual size.
pub fn cut(batches: Batches) -> Batches {
    in_pieces(batches, |batch| match size_of(batch) {
        bytes if bytes > 2 * BATCH_BYTES => rows_per_batch(bytes / batch.num_rows().max(1)),
        _ => usize::MAX,
    })
}
