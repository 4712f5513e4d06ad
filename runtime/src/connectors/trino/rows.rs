//! Rows to and from Trino, whose protocol has JSON for results and nothing but SQL for input.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use downdraft_dialects::Type;
use futures::TryStreamExt;
use itertools::Itertools;
use serde_json::Value as Json;

use super::DIALECT;
use super::protocol::Client;
use crate::batch::value_at;
use crate::connectors::builder::{BatchBuilder, Outlet};
use crate::connectors::cell::{Cell, Cells, Unfit};
use crate::connectors::{DriverResult, Fault, Parameters, Query, RowSender, Rows, Shape};

/// A coordinator refuses a statement of a million characters, unless it is set otherwise.
const STATEMENT_BYTES: usize = 500_000;

pub async fn read(client: &Arc<Client>, query: &Query, out: RowSender) -> DriverResult<()> {
    let mut outlet = Outlet::new(query, out);
    for sql in executions(query)? {
        let mut page = Some(client.start(&sql).await?);
        while let Some(rows) = page.map(|page| page.data) {
            for row in rows {
                if push_row(&mut outlet.builder, &row, &query.shape.types) {
                    outlet.flush().await;
                }
            }
            if !outlet.is_open() {
                client.cancel().await;
                return Ok(());
            }
            page = client.next_page().await?;
        }
    }
    outlet.finish().await;
    Ok(())
}

fn executions(query: &Query) -> DriverResult<Vec<String>> {
    let (types, keys) = match &query.parameters {
        Parameters::None => return Ok(vec![query.sql.clone()]),
        Parameters::AllKeys(..) => return Err(Fault::Refused("Trino takes no list of keys".into())),
        Parameters::EachRow(types, keys) => (types, keys),
    };
    let (dialect, sql) = (DIALECT.dialect(), super::text_literal(&query.sql)?);
    // A key that Trino cannot represent matches no row.
    let execution = |row| {
        let values = keys.columns().iter().zip(types).map(|(key, ty)| dialect.literal_text(&value_at(key, row), ty));
        Some(format!("EXECUTE IMMEDIATE {sql} USING {}", values.collect::<Result<Vec<_>, _>>().ok()?.join(", ")))
    };
    Ok((0..keys.num_rows()).filter_map(execution).collect())
}

fn push_row(builder: &mut BatchBuilder, row: &[Json], types: &[Type]) -> bool {
    for (column, (value, ty)) in row.iter().zip(types).enumerate() {
        let unfit = || Unfit::new(value, format_args!("is not a valid {ty}"));
        match value {
            Json::Null => builder.push(column, Ok(Cell::Null)),
            Json::Bool(value) => builder.push(column, Ok(Cell::Boolean(*value))),
            Json::Number(number) => builder.push(column, number.as_i64().map(Cell::Integer).ok_or_else(unfit)),
            Json::String(text) if *ty == Type::Binary => {
                let bytes = BASE64_STANDARD.decode(text);
                builder.push(column, bytes.as_deref().map(Cell::Binary).map_err(|_| unfit()));
            }
            Json::String(text) => builder.push(column, Ok(Cell::Text(text.as_bytes()))),
            Json::Array(_) | Json::Object(_) => builder.push(column, Err(unfit())),
        }
    }
    builder.end_row()
}

/// Each statement commits by itself, so only work tables are loaded this way. They have exactly these columns, or one
/// dummy column.
pub async fn load(client: &Arc<Client>, table: &str, shape: &Shape, mut batches: Rows<'_>) -> DriverResult<u64> {
    let dialect = DIALECT.dialect();
    let head = format!("INSERT INTO {table} VALUES ");
    let (mut values, mut count) = (String::new(), 0);
    while let Some(batch) = batches.try_next().await? {
        for row in 0..batch.num_rows() {
            let literal = |(column, cells): (usize, &Cells)| {
                let (cell, ty) = (cells.get(row), &shape.types[column]);
                let text = cell.within_calendar("Trino").and_then(|_| {
                    let literal = dialect.literal(&value_at(batch.column(column), row), ty);
                    let literal =
                        literal.map_err(|reason| Unfit::new(cell, format_args!("cannot be held: {reason}")))?;
                    Ok(dialect.expr_text(&dialect.write_column(literal, ty, None)))
                });
                text.map_err(|unfit| shape.unfit(&batch, row, column, &unfit))
            };
            let mut literals: Vec<_> = Cells::of(&batch).iter().enumerate().map(literal).try_collect()?;
            literals.extend(literals.is_empty().then(|| "1".into()));
            values += &format!("{}ROW({})", if values.is_empty() { "" } else { ", " }, literals.join(", "));
            if values.len() >= STATEMENT_BYTES {
                client.run(&format!("{head}{}", std::mem::take(&mut values))).await?;
            }
            count += 1;
        }
    }
    if !values.is_empty() {
        client.run(&format!("{head}{values}")).await?;
    }
    Ok(count)
}
