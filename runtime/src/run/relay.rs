//! Streams rows to and from a shared connection without deadlock.
//!
//! A connection runs one call at a time, and that call may depend on a waiting one: a load on the read that feeds it,
//! or one side of a join on the other. So a blocked call gives up the connection. A read spools its remaining rows, and
//! a load ends its statement and later starts another.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use tokio::sync::mpsc;
use tokio::task::JoinError;

use super::connection::{SharedConnection, call};
use crate::batch::Batches;
use crate::connectors::{DriverResult, Fault, Query, Shape};
use crate::engine::Engine;
use crate::error::{Error, Result};

/// The batches that may wait between two stages.
const DEPTH: usize = 2;
/// If a batch is not taken for this long while another call waits, the read is spooled.
const STALL: Duration = Duration::from_millis(5);

/// What a spawned task sends, and then its failure. A task that panics must not look like the end of the rows.
fn spawned<E, F>(work: impl FnOnce(mpsc::Sender<Sent<E>>) -> F) -> impl Stream<Item = Sent<E>> + Send + 'static
where
    E: From<Error> + Send + 'static,
    F: Future<Output = std::result::Result<(), E>> + Send + 'static,
{
    let (sender, mut receiver) = mpsc::channel(DEPTH);
    let task = tokio::spawn(work(sender));
    let failure = async {
        let crashed = |error: JoinError| Err(Error::Engine(error.to_string()).into());
        task.await.unwrap_or_else(crashed).err().map(Err)
    };
    stream::poll_fn(move |context| receiver.poll_recv(context))
        .chain(stream::once(failure).filter_map(std::future::ready))
}

type Sent<E> = std::result::Result<RecordBatch, E>;

async fn forward(mut rows: Batches, out: &mpsc::Sender<Result<RecordBatch>>) -> Result<()> {
    let forwarding = async {
        while let Some(batch) = rows.try_next().await? {
            out.send(Ok(batch)).await.ok();
        }
        Ok(())
    };
    tokio::select! { biased; () = out.closed() => Ok(()), result = forwarding => result }
}

/// Computes the next batches while the reader is busy with the last.
pub fn read_ahead(rows: Batches) -> Batches {
    spawned(|out| async move { forward(rows, &out).await }).boxed()
}

/// Reads on a connection that nobody else uses.
pub fn read(
    connection: Arc<SharedConnection>,
    query: Query,
) -> impl Stream<Item = DriverResult<RecordBatch>> + Send + 'static {
    spawned(|out| async move { call!(connection, |driver| driver.read(&query, out)).await })
}

/// Reads on a connection that others may need meanwhile.
pub fn read_giving_way(connection: Arc<SharedConnection>, query: Query, engine: Engine) -> Batches {
    let describer = connection.clone();
    let mut rows = read(connection.clone(), query).map_err(move |fault| describer.error(fault)).boxed();
    let relay = |out: mpsc::Sender<_>| async move {
        let stalled = || async {
            connection.contended().await;
            tokio::time::sleep(STALL).await;
        };
        loop {
            let batch = tokio::select! { () = out.closed() => None, batch = rows.try_next() => batch? };
            let Some(batch) = batch else { return Ok(()) };
            tokio::select! {
                biased;
                room = out.reserve() => room.map(|room| room.send(Ok(batch))).ok(),
                () = stalled() => {
                    let rest = stream::iter([Ok(batch)]).chain(rows).boxed();
                    let spooled = tokio::select! { () = out.closed() => return Ok(()), rest = engine.spool(rest) => rest? };
                    return forward(spooled, &out).await;
                }
            };
        }
    };
    spawned(relay).boxed()
}

pub async fn load_giving_way(connection: &SharedConnection, table: &str, shape: &Shape, rows: Batches) -> Result<u64> {
    let (mut rows, mut count) = (rows.fuse(), 0);
    while let Some(first) = rows.try_next().await? {
        let part = stream::iter([Ok(first)]).chain(rows.by_ref().take_until(connection.contended())).boxed();
        let loaded: DriverResult<u64> = call!(connection, |driver| driver.load(table, shape, part)).await;
        count += loaded.map_err(|fault: Fault| connection.error(fault))?;
    }
    Ok(count)
}
