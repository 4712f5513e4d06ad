//! Asks the database how a column would store values, such as `jsonb` with sorted keys.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, UInt32Array, new_null_array};
use arrow::compute::{concat, take};
use downdraft_compiler::ir::{Column, Expr, ExprKind, Store};
use downdraft_compiler::plan::Fetch;
use downdraft_dialects::Value;
use futures::{StreamExt, TryStreamExt};
use indexmap::IndexMap;

use super::Sources;
use super::rows::{Rows, position, scratch};
use crate::batch::{arrow_type, batch, value_at};
use crate::error::{Error, Result};

/// The limits of one query. It ends with the value that reaches either.
const MOST_VALUES: usize = 500;
const MOST_BYTES: usize = 256 << 10;

/// Computes each `Store` in the expressions as a new column, and replaces it with that column.
pub fn resolve(rows: Rows, exprs: &mut [Expr], sources: &Arc<dyn Sources>) -> Result<Rows> {
    let mut stores = Vec::new();
    for expr in exprs {
        expr.rewrite(&mut |part| {
            if let ExprKind::Store(store) = &part.kind {
                let stored = scratch(part.ty.clone());
                stores.push(Arc::new(Asker {
                    store: (**store).clone(),
                    stored: stored.clone(),
                    sources: sources.clone(),
                }));
                *part = stored.expr();
            }
        });
    }
    stores.into_iter().try_fold(rows, extend)
}

fn extend(rows: Rows, asker: Arc<Asker>) -> Result<Rows> {
    let (Rows { mut columns, batches }, given) = rows.compute([asker.store.value.clone()]);
    let given = position(&columns, &given[0])?;
    columns.push(asker.stored.clone());
    let batches = batches.and_then(move |input| {
        let asker = asker.clone();
        async move {
            let stored = asker.stored_forms(input.column(given)).await?;
            batch([input.columns(), &[stored]].concat(), input.num_rows())
        }
    });
    Ok(Rows { columns, batches: batches.boxed() })
}

struct Asker {
    store: Store,
    stored: Column,
    sources: Arc<dyn Sources>,
}

impl Asker {
    /// Asks once for each distinct value.
    async fn stored_forms(&self, given: &ArrayRef) -> Result<ArrayRef> {
        let mut distinct = IndexMap::new();
        // The answers begin with a NULL, for the rows that have no value.
        let mut place = |value: Value| match value {
            Value::Null => 0,
            value => distinct.insert_full(value.to_string(), value).0 as u32 + 1,
        };
        let places = UInt32Array::from_iter_values((0..given.len()).map(|row| place(value_at(given, row))));
        let mut answers = vec![new_null_array(&arrow_type(&self.stored.ty), 1)];
        let (mut question, mut bytes, count) = (Vec::new(), 0, distinct.len());
        for (number, (text, value)) in (1..).zip(distinct) {
            question.push(value);
            bytes += text.len();
            if question.len() == MOST_VALUES || bytes >= MOST_BYTES || number == count {
                answers.extend(self.ask(&question).await?.iter().map(|answer| answer.column(0).clone()));
                (question, bytes) = (Vec::new(), 0);
            }
        }
        Ok(take(&concat(&answers.iter().map(AsRef::as_ref).collect::<Vec<_>>())?, &places, None)?)
    }

    async fn ask(&self, values: &[Value]) -> Result<Vec<RecordBatch>> {
        let Store { value, database, dialect, column } = &self.store;
        let query = dialect.dialect().store_query(values, &value.ty, &self.stored.ty, column);
        let fetch = Fetch {
            database: *database,
            sql: query.map_err(|why| Error::Data(format!("{} cannot take a value: {why}", column.label)))?.into(),
            columns: vec![Column { name: column.label.as_str().into(), ..self.stored.clone() }],
            needs_own_connection: true,
            fetch_size: None,
            narrowed: None,
        };
        self.sources.ask(&fetch).try_collect().await
    }
}
