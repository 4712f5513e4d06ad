//! Copying from one PostgreSQL connection to another without decoding the rows.

use std::any::Any;

use futures::TryStreamExt;

use super::load::{self, MESSAGE_BYTES};
use super::read::copy_out_statement;
use super::wire::Wire;
use super::{Postgres, fault};
use crate::connectors::{Connection, DriverResult, Fault, Shape};

/// Types below this OID are built in, and have the same OID and binary form on every server.
const FIRST_UNPINNED_OID: u32 = 10_000;
/// `regclass` and its like are sent as OIDs, which mean something else in another database.
const OBJECT_REFERENCES: &[u32] = &[24, 2202, 2203, 2204, 2205, 2206, 3734, 3769, 4089, 4096, 4191];

pub enum Side {
    Source,
    Destination,
}

/// Returns the counts of rows read and loaded, or `None` without copying if a column's binary forms differ. `moved`
/// receives the running row count, and stops the copy by failing.
pub async fn pipe(
    (source, sql): (&mut dyn Connection, &str),
    (destination, table, shape): (&mut dyn Connection, &str, &Shape),
    moved: &(dyn Fn(u64) -> DriverResult<()> + Send + Sync),
) -> Result<Option<(u64, u64)>, (Side, Fault)> {
    let (Some(source), Some(destination)) = (as_postgres(source), as_postgres(destination)) else { return Ok(None) };
    let (at_source, at_destination) = (|fault| (Side::Source, fault), |fault| (Side::Destination, fault));
    let (given, taken) = tokio::join!(source.oids(sql, &[]), load::column_oids(destination, table, shape));
    let (given, taken) = (given.map_err(at_source)?, taken.map_err(at_destination)?);
    if given.len() != taken.len() || !given.iter().zip(taken).all(|(given, taken)| agree(*given, taken)) {
        return Ok(None);
    }

    let statement = copy_out_statement(sql);
    let (messages, copying) =
        tokio::join!(source.connection.copy_out_raw(&statement), load::begin(destination, table, shape, "binary"));
    let mut copying = copying.map_err(at_destination)?;
    let (mut count, mut side) = (0, Side::Source);
    // The sockets' buffers keep both servers busy while this alternates between them.
    let sent = async {
        let mut messages = messages.map_err(fault)?;
        let mut buffer = Vec::with_capacity(MESSAGE_BYTES * 2);
        while let Some(message) = messages.try_next().await.map_err(fault)? {
            buffer.extend_from_slice(&message);
            count += 1;
            if buffer.len() >= MESSAGE_BYTES {
                copying.send(&buffer[..]).await.map_err(fault).inspect_err(|_| side = Side::Destination)?;
                buffer.clear();
                moved(count)?;
            }
        }
        side = Side::Destination;
        copying.send(buffer).await.map(drop).map_err(fault)
    };
    let sent = sent.await;
    let loaded = load::end(copying, sent).await.map_err(|fault| (side, fault))?;
    super::snapshot::check(&mut source.connection).await.map_err(at_source)?;
    // The trailer comes in a message of its own.
    Ok(Some((count - 1, loaded)))
}

fn as_postgres(connection: &mut dyn Connection) -> Option<&mut Postgres> {
    (connection as &mut dyn Any).downcast_mut()
}

fn agree(given: u32, taken: u32) -> bool {
    match (Wire::of_oid(given), Wire::of_oid(taken)) {
        (Some(given), Some(taken)) => given == taken || (given, taken) == (Wire::Text, Wire::Bpchar),
        _ => given == taken && given < FIRST_UNPINNED_OID && !OBJECT_REFERENCES.contains(&given),
    }
}
