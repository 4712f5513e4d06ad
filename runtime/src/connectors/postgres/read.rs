//! Reading in binary: by COPY, or by a prepared statement where there are parameters, which COPY does not take.

use arrow::array::RecordBatch;
use downdraft_dialects::Type;
use futures::TryStreamExt;
use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::postgres::types::Oid;
use sqlx::postgres::{PgArgumentBuffer, PgTypeInfo};
use sqlx::{AssertSqlSafe, Encode, Row, SqlSafeStr};

use super::wire::Wire;
use super::{Postgres, fault};
use crate::connectors::builder::{BatchBuilder, Outlet};
use crate::connectors::cell::{Cell, Cells};
use crate::connectors::{DriverResult, Fault, Parameters, Query, RowSender, cast_to_text};

/// The signature, the flags and the length of an extension, which is never there.
pub const COPY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
pub const COPY_TRAILER: &[u8] = b"\xff\xff";

pub async fn read(postgres: &mut Postgres, query: &Query, out: RowSender) -> DriverResult<()> {
    let mut outlet = Outlet::new(query, out);
    let (oids, executions) = match &query.parameters {
        Parameters::None => (Vec::new(), Vec::new()),
        Parameters::AllKeys(types, keys) => {
            (types.iter().map(|ty| Wire::of_type(ty).oids().1).collect(), vec![arrays(types, keys)])
        }
        Parameters::EachRow(types, keys) => {
            (types.iter().map(|ty| Wire::of_type(ty).oids().0).collect(), rows(types, keys))
        }
    };
    let types: Vec<_> = oids.into_iter().map(|oid| PgTypeInfo::with_oid(Oid(oid))).collect();
    let (sql, wires) = decodable(postgres, &query.sql, &types).await?;
    match query.parameters {
        Parameters::None => copy_out(postgres, &sql, &wires, &mut outlet).await?,
        _ => execute_each(postgres, &sql, executions, &wires, &mut outlet).await?,
    }
    super::snapshot::check(&mut postgres.connection).await?;
    outlet.finish().await;
    Ok(())
}

/// The query with each column of a type that we cannot decode cast to text, and how its columns arrive.
async fn decodable(postgres: &mut Postgres, sql: &str, parameters: &[PgTypeInfo]) -> DriverResult<(String, Vec<Wire>)> {
    let wires: Vec<_> = postgres.oids(sql, parameters).await?.into_iter().map(Wire::of_oid).collect();
    let undecodable: Vec<_> = wires.iter().map(Option::is_none).collect();
    let sql = if undecodable.contains(&true) { cast_to_text(sql, &undecodable) } else { sql.to_owned() };
    Ok((sql, wires.into_iter().map(|wire| wire.unwrap_or(Wire::Text)).collect()))
}

pub fn copy_out_statement(sql: &str) -> String {
    format!("COPY ({sql}\n) TO STDOUT (FORMAT binary)")
}

async fn copy_out(postgres: &mut Postgres, sql: &str, wires: &[Wire], outlet: &mut Outlet) -> DriverResult<()> {
    let mut messages = postgres.connection.copy_out_raw(&copy_out_statement(sql)).await.map_err(fault)?;
    let wires = &wires[..outlet.builder.width().min(wires.len())];
    let (mut header, mut scratch) = (COPY_HEADER.len(), Vec::new());
    // The server sends one row in each message, and the header with the first.
    while let Some(message) = messages.try_next().await.map_err(fault)? {
        let row = message.get(std::mem::take(&mut header)..).unwrap_or_default();
        if row != COPY_TRAILER && outlet.is_open() {
            let malformed = || Fault::Lost("the server sent a malformed row".into());
            decode_row(row, wires, outlet, &mut scratch).ok_or_else(malformed)?;
            if outlet.builder.end_row() {
                outlet.flush().await;
            }
        }
    }
    Ok(())
}

fn decode_row(row: &[u8], wires: &[Wire], outlet: &mut Outlet, scratch: &mut Vec<u8>) -> Option<()> {
    let mut rest = row.get(2..)?;
    for (column, wire) in wires.iter().enumerate() {
        let (length, after) = rest.split_first_chunk()?;
        rest = after;
        match usize::try_from(i32::from_be_bytes(*length)) {
            Ok(length) => decode_field(*wire, rest.split_off(..length)?, column, &mut outlet.builder, scratch),
            Err(_) => outlet.builder.push(column, Ok(Cell::Null)),
        }
    }
    Some(())
}

/// Naming the variant lets the compiler specialize `decode` and keep the value in registers.
#[inline(always)]
fn decode_field(wire: Wire, bytes: &[u8], column: usize, builder: &mut BatchBuilder, scratch: &mut Vec<u8>) {
    match wire {
        Wire::Text => builder.push(column, Wire::Text.decode(bytes, scratch)),
        Wire::Int4 => builder.push(column, Wire::Int4.decode(bytes, scratch)),
        Wire::Int8 => builder.push(column, Wire::Int8.decode(bytes, scratch)),
        Wire::Date => builder.push(column, Wire::Date.decode(bytes, scratch)),
        _ => builder.push(column, wire.decode(bytes, scratch)),
    }
}

async fn execute_each(
    postgres: &mut Postgres,
    sql: &str,
    executions: Vec<Vec<Parameter>>,
    wires: &[Wire],
    outlet: &mut Outlet,
) -> DriverResult<()> {
    let (sql, mut scratch) = (AssertSqlSafe(sql).into_sql_str(), Vec::new());
    let wires = &wires[..outlet.builder.width().min(wires.len())];
    for parameters in executions {
        let statement = parameters.into_iter().fold(sqlx::query(sql.clone()), |statement, value| statement.bind(value));
        let mut rows = statement.fetch(&mut postgres.connection);
        while let Some(row) = rows.try_next().await.map_err(fault)? {
            if !outlet.is_open() {
                continue;
            }
            for (column, wire) in wires.iter().enumerate() {
                let bytes = row.try_get_raw(column).map_err(fault)?.as_bytes().ok();
                outlet.builder.push(column, bytes.map_or(Ok(Cell::Null), |bytes| wire.decode(bytes, &mut scratch)));
            }
            if outlet.builder.end_row() {
                outlet.flush().await;
            }
        }
    }
    Ok(())
}

/// A key that PostgreSQL cannot represent matches no row, so it is left out.
fn encoded(ty: &Type, cell: Cell, out: &mut Vec<u8>) -> bool {
    !matches!(cell, Cell::Text(text) if text.contains(&0)) && Wire::of_type(ty).encode_field(cell, out).is_ok()
}

/// The parameters for each key.
fn rows(types: &[Type], keys: &RecordBatch) -> Vec<Vec<Parameter>> {
    let columns = Cells::of(keys);
    let parameter = |ty: &Type, cell: Cell| {
        let mut field = Vec::new();
        encoded(ty, cell, &mut field).then(|| {
            let bytes = (cell != Cell::Null).then(|| field.split_off(4));
            Parameter { oid: Wire::of_type(ty).oids().0, bytes }
        })
    };
    let key = |row| types.iter().zip(&columns).map(|(ty, cells)| parameter(ty, cells.get(row))).collect();
    (0..keys.num_rows()).filter_map(key).collect()
}

/// An array for each key column.
fn arrays(types: &[Type], keys: &RecordBatch) -> Vec<Parameter> {
    let array = |(ty, cells): (&Type, Cells)| {
        let (element, oid) = Wire::of_type(ty).oids();
        // One dimension, perhaps NULLs, the elements' type, their count, and the first index.
        let mut bytes = [1, 1, element, keys.num_rows() as u32, 1].map(u32::to_be_bytes).as_flattened().to_vec();
        for row in 0..keys.num_rows() {
            let start = bytes.len();
            if !encoded(ty, cells.get(row), &mut bytes) {
                bytes.truncate(start);
                encoded(ty, Cell::Null, &mut bytes);
            }
        }
        Parameter { oid, bytes: Some(bytes) }
    };
    types.iter().zip(Cells::of(keys)).map(array).collect()
}

/// A value that is in its binary form already.
struct Parameter {
    oid: u32,
    bytes: Option<Vec<u8>>,
}

impl sqlx::Type<sqlx::Postgres> for Parameter {
    fn type_info() -> PgTypeInfo {
        <str as sqlx::Type<sqlx::Postgres>>::type_info()
    }
}

impl Encode<'_, sqlx::Postgres> for Parameter {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        buffer.extend_from_slice(self.bytes.as_deref().unwrap_or_default());
        Ok(if self.bytes.is_some() { IsNull::No } else { IsNull::Yes })
    }

    fn produces(&self) -> Option<PgTypeInfo> {
        Some(PgTypeInfo::with_oid(Oid(self.oid)))
    }
}
