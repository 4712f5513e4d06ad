//! Streams that run in tasks of their own, so that the stages of a fragment use several cores.

use std::sync::{Arc, LazyLock};

use arrow::array::RecordBatch;
use futures::{FutureExt, StreamExt, TryStreamExt, future, stream};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinSet;

use super::internal;
use super::storage::size_of;
use crate::batch::Batches;
use crate::error::{Error, Result};

/// How many batches one stage works on at once. Each costs memory that no pool counts.
static WIDTH: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, |cores| cores.get().min(4)));

/// Where a producer sends its batches.
pub struct Output(mpsc::Sender<RecordBatch>);

impl Output {
    pub async fn send(&self, batch: RecordBatch) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        self.0.send(batch).await.map_err(|_| Error::Interrupted)
    }

    pub async fn send_all(&self, mut batches: Batches) -> Result<()> {
        while let Some(batch) = batches.try_next().await? {
            self.send(batch).await?;
        }
        Ok(())
    }
}

/// Starts a task now, and aborts it if the returned future is dropped.
fn spawn<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> impl Future<Output = Result<T>> {
    let mut task = JoinSet::new();
    task.spawn(work);
    async move { task.join_next().await.ok_or(Error::Interrupted)?.map_err(internal)? }
}

/// Starts a producer now, and lets it run `ahead` batches before its reader.
fn start<F>(ahead: usize, producer: impl FnOnce(Output) -> F) -> Batches
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let (sender, mut receiver) = mpsc::channel(ahead);
    let outcome = spawn(producer(Output(sender))).into_stream().filter_map(|end| future::ready(end.err().map(Err)));
    stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok).chain(outcome).fuse().boxed()
}

/// The batches that a producer sends. It starts when they are first polled.
pub fn produce<F>(producer: impl FnOnce(Output) -> F + Send + 'static) -> Batches
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    future::lazy(|_| start(2, producer)).flatten_stream().boxed()
}

/// Starts reading now.
pub fn read_ahead(batches: Batches, ahead: usize) -> Batches {
    start(ahead, |output| async move { output.send_all(batches).await })
}

/// Starts reading now, and waits while about so many `bytes` have not been taken.
pub fn read_bytes_ahead(mut batches: Batches, bytes: usize) -> Batches {
    let room = Arc::new(Semaphore::new(bytes));
    let (freed, share) = (room.clone(), move |batch: &RecordBatch| size_of(batch).min(bytes));
    let ahead = start(Semaphore::MAX_PERMITS, |output| async move {
        while let Some(batch) = batches.try_next().await? {
            if batch.num_rows() > 0 {
                room.acquire_many(share(&batch) as u32).await.map_err(internal)?.forget();
                output.send(batch).await?;
            }
        }
        Ok(())
    });
    ahead.inspect_ok(move |batch| freed.add_permits(share(batch))).boxed()
}

/// Moves the work of a stream out of its reader's task.
pub fn detach(batches: Batches) -> Batches {
    produce(|output| async move { output.send_all(batches).await })
}

/// Maps several batches at once, keeping their order.
pub fn map_in_parallel(
    batches: Batches,
    map: impl Fn(RecordBatch) -> Result<RecordBatch> + Send + Sync + 'static,
) -> Batches {
    let map = Arc::new(map);
    let tasks = batches.map(move |batch| {
        let map = map.clone();
        spawn(async move { map(batch?) })
    });
    tasks.buffered(*WIDTH).try_filter(|batch| future::ready(batch.num_rows() > 0)).boxed()
}
