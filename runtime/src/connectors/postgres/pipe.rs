//! Copying from one PostgreSQL connection to another without decoding the rows.

use std::any::Any;

use downdraft_dialects::{DialectKind, Type};
use futures::{StreamExt, TryStreamExt, stream};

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

/// The types of the query's columns, if the destination takes them in the same binary forms. Without `table`, which
/// may not exist yet, it judges by the shape; the destination must then be outside a transaction.
pub async fn piped_types(
    (source, sql): (&mut dyn Connection, &str),
    (destination, table, shape): (&mut dyn Connection, Option<&str>, &Shape),
) -> Result<Option<Vec<u32>>, (Side, Fault)> {
    let (Some(source), Some(destination)) = (as_postgres(source), as_postgres(destination)) else { return Ok(None) };
    let taken = async {
        match table {
            Some(table) => load::column_oids(destination, table, shape).await,
            None => declared_oids(destination, shape).await,
        }
    };
    let (given, taken) = tokio::join!(source.oids(sql, &[]), taken);
    let (given, taken) = (given.map_err(at_source)?, taken.map_err(at_destination)?);
    Ok(all_agree(&given, &taken).then_some(given))
}

/// None, if the server does not know one of the types by its name.
async fn declared_oids(destination: &mut Postgres, shape: &Shape) -> DriverResult<Vec<u32>> {
    let null = |(ty, native): (&Type, &Option<String>)| {
        let native = native.as_deref().and_then(|name| name.split(" COLLATE ").next()).map(str::to_owned);
        format!("CAST(NULL AS {})", native.unwrap_or_else(|| DialectKind::Postgres.dialect().type_name(ty)))
    };
    let nulls: Vec<_> = shape.types.iter().zip(&shape.native_types).map(null).collect();
    match destination.oids(&format!("SELECT {}", nulls.join(", ")), &[]).await {
        Err(Fault::Refused(_)) => Ok(Vec::new()),
        oids => oids,
    }
}

/// Returns the counts of rows read and loaded, or `None` without loading if the table does not take the `given` types
/// after all. The destination is awaited once the first row has come. `moved` receives the running row count, and stops
/// the copy by failing.
pub async fn pipe<'d>(
    (source, sql, given): (&mut dyn Connection, &str, &[u32]),
    destination: impl Future<Output = DriverResult<&'d mut Box<dyn Connection>>>,
    (table, shape): (&str, &Shape),
    moved: &(dyn Fn(u64) -> DriverResult<()> + Send + Sync),
) -> Result<Option<(u64, u64)>, (Side, Fault)> {
    let Some(source) = as_postgres(source) else { return Ok(None) };
    let statement = copy_out_statement(sql);
    let mut messages = source.connection.copy_out_raw(&statement).await.map_err(fault).map_err(at_source)?;
    let first = messages.try_next().await.map_err(fault).map_err(at_source)?;
    let destination = destination.await.map_err(at_destination)?;
    let destination = as_postgres(&mut **destination).expect("only PostgreSQL has piped types");
    if !all_agree(given, &load::column_oids(destination, table, shape).await.map_err(at_destination)?) {
        while messages.try_next().await.map_err(fault).map_err(at_source)?.is_some() {}
        return Ok(None);
    }
    let mut copying = load::begin(destination, table, shape, "binary").await.map_err(at_destination)?;
    let (mut count, mut side) = (0, Side::Source);
    // The sockets' buffers keep both servers busy while this alternates between them.
    let sent = async {
        let mut messages = stream::iter(first.map(Ok)).chain(messages);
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

fn at_source(fault: Fault) -> (Side, Fault) {
    (Side::Source, fault)
}

fn at_destination(fault: Fault) -> (Side, Fault) {
    (Side::Destination, fault)
}

fn all_agree(given: &[u32], taken: &[u32]) -> bool {
    given.len() == taken.len() && given.iter().zip(taken).all(|(given, taken)| agree(*given, *taken))
}

fn agree(given: u32, taken: u32) -> bool {
    match (Wire::of_oid(given), Wire::of_oid(taken)) {
        (Some(given), Some(taken)) => given == taken || (given, taken) == (Wire::Text, Wire::Bpchar),
        _ => given == taken && given < FIRST_UNPINNED_OID && !OBJECT_REFERENCES.contains(&given),
    }
}
