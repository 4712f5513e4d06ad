//! Repeats each row for the rows that a function makes of it. A call's rows leave in batches, however many they are.

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take;
use downdraft_compiler::ir::{Column, Expr, Unnest};
use downdraft_dialects::Value;
use futures::TryStreamExt;
use itertools::Itertools;

use crate::batch::{array_of, batch, is_full, value_at};
use crate::engine::rows::{Rows, pick, positions};
use crate::engine::{tasks, width};
use crate::error::Result;

/// Gives the input's columns that are `wanted`, and the function's. `args` are those of the node, with scalars filled in.
pub fn unnest(input: Rows, node: &Unnest, args: Vec<Expr>, wanted: &[Column]) -> Result<Rows> {
    let passed: Vec<_> = input.columns.iter().filter(|column| wanted.contains(column)).cloned().collect();
    let (mut input, args) = input.compute(args);
    let (kept, args) = (positions(&input.columns, &passed)?, positions(&input.columns, &args)?);
    let columns = passed.iter().chain(node.made()).cloned().collect();
    let (function, outer) = (node.function, node.outer);
    let mut made = Made { values: node.values.clone(), position: node.position.clone(), ..Made::default() };
    let batches = tasks::produce(move |output| async move {
        while let Some(rows) = input.batches.try_next().await? {
            let kept = pick(&rows, &kept)?;
            let row_bytes: usize = kept.columns().iter().map(|column| width::widest_value(column)).sum();
            for row in 0..rows.num_rows() {
                let operands = args.iter().map(|position| value_at(rows.column(*position), row)).collect_vec();
                let (mut results, mut count) = (function.rows(&operands)?, 0);
                loop {
                    let (values, position) = match results.next() {
                        Some(values) => (values, Value::Integer(count + 1)),
                        None if outer && count == 0 => ([Value::Null, Value::Null], Value::Null),
                        None => break,
                    };
                    count += 1;
                    made.push(row, values, position, row_bytes);
                    if is_full(made.rows.len(), made.bytes) {
                        output.send(made.take(&kept)?).await?;
                    }
                }
            }
            output.send(made.take(&kept)?).await?;
        }
        Ok(())
    });
    Ok(Rows { columns, batches })
}

/// The batch that is being filled.
#[derive(Default)]
struct Made {
    values: Vec<Column>,
    position: Option<Column>,
    /// For each row, the input's that it repeats.
    sources: Vec<u32>,
    rows: Vec<([Value; 2], Value)>,
    bytes: usize,
}

impl Made {
    fn push(&mut self, source: usize, values: [Value; 2], position: Value, repeated_bytes: usize) {
        let length = |value: &Value| if let Value::Text(text) = value { text.len() } else { 0 };
        self.bytes += repeated_bytes + values.iter().map(length).sum::<usize>();
        self.sources.push(source as u32);
        self.rows.push((values, position));
    }

    fn take(&mut self, input: &RecordBatch) -> Result<RecordBatch> {
        let (sources, rows) = (UInt32Array::from(std::mem::take(&mut self.sources)), std::mem::take(&mut self.rows));
        self.bytes = 0;
        let mut arrays: Vec<_> = input.columns().iter().map(|column| take(column, &sources, None)).try_collect()?;
        for (place, column) in self.values.iter().enumerate() {
            arrays.push(array_of(rows.iter().map(|(values, _)| &values[place]), &column.ty));
        }
        arrays.extend(self.position.iter().map(|column| array_of(rows.iter().map(|(_, own)| own), &column.ty)));
        batch(arrays, rows.len())
    }
}
