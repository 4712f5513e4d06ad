//! Window functions. The rows are sorted, and wait in a buffer that spills until their partition is complete. Only
//! the operands of that partition stay in memory, and two bits a row.

mod frame;
mod function;

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanBufferBuilder, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::concat;
use downdraft_compiler::ir::{Column, SortKey, WindowCall};
use futures::TryStreamExt;
use itertools::Itertools;

use self::frame::Layout;
use self::function::Function;
use super::sort;
use crate::batch::batch;
use crate::engine::rows::Rows;
use crate::engine::scalar::Scope;
use crate::engine::scalar::key::{Encoder, Runs};
use crate::engine::storage::{Buffer, Workspace};
use crate::engine::tasks::{self, Output};
use crate::engine::width::{self, widest_value};
use crate::error::Result;

pub fn window(workspace: &Arc<Workspace>, mut rows: Rows, mut calls: Vec<(Column, WindowCall)>) -> Result<Rows> {
    while let Some((_, WindowCall { partition, order, .. })) = calls.first().cloned() {
        let alike = calls.extract_if(.., |(_, call)| call.partition == partition && call.order == order).collect();
        rows = over(workspace, rows, &partition, order, alike)?;
    }
    Ok(rows)
}

/// Adds the calls that share one sort.
fn over(
    workspace: &Arc<Workspace>,
    rows: Rows,
    partition: &[Column],
    order: Vec<SortKey>,
    calls: Vec<(Column, WindowCall)>,
) -> Result<Rows> {
    let keys: Vec<_> = partition.iter().map(Column::ascending).chain(order).collect();
    let operands = calls.iter().flat_map(|(_, call)| &call.args);
    let Rows { columns, mut batches } = sort(workspace, rows, &keys, None)?.with_room_for(operands);
    let mut partitions = Runs::new(Encoder::ascending(&columns, partition)?);
    let mut peers = Runs::new(Encoder::new(&columns, &keys)?);
    let extended = columns.iter().chain(calls.iter().map(|(column, _)| column)).cloned().collect();
    let functions: Vec<_> = calls.into_iter().map(|(column, call)| Function::new(call, column.ty)).try_collect()?;
    let workspace = workspace.clone();
    let batches = tasks::produce(|output| async move {
        let mut waiting = Waiting::new(&workspace, &columns, &functions);
        while let Some(sorted) = batches.try_next().await? {
            let starts = [partitions.starts(&sorted)?, peers.starts(&sorted)?];
            let last_start = starts[0].set_indices().last();
            if let Some(last_start) = last_start {
                waiting.push(&sorted, &starts, 0..last_start)?;
                std::mem::replace(&mut waiting, Waiting::new(&workspace, &columns, &functions)).send(&output).await?;
            }
            waiting.push(&sorted, &starts, last_start.unwrap_or(0)..sorted.num_rows())?;
        }
        waiting.send(&output).await
    });
    Ok(Rows { columns: extended, batches })
}

/// Rows whose results are not known yet.
struct Waiting<'a> {
    workspace: &'a Workspace,
    columns: &'a [Column],
    functions: &'a [Function],
    rows: Buffer,
    /// Of partitions, and of peers.
    starts: [BooleanBufferBuilder; 2],
    /// By function, then by operand, then by batch.
    operands: Vec<Vec<Vec<ArrayRef>>>,
}

impl<'a> Waiting<'a> {
    fn new(workspace: &'a Arc<Workspace>, columns: &'a [Column], functions: &'a [Function]) -> Self {
        let starts = [0, 0].map(BooleanBufferBuilder::new);
        Self {
            workspace,
            columns,
            functions,
            rows: Buffer::new(workspace),
            starts,
            operands: vec![Vec::new(); functions.len()],
        }
    }

    fn push(&mut self, sorted: &RecordBatch, starts: &[BooleanBuffer; 2], part: std::ops::Range<usize>) -> Result<()> {
        if part.is_empty() {
            return Ok(());
        }
        let rows = sorted.slice(part.start, part.len());
        for (all, starts) in self.starts.iter_mut().zip(starts) {
            all.append_buffer(&starts.slice(part.start, part.len()));
        }
        for (function, all) in self.functions.iter().zip(&mut self.operands) {
            let operands = function.operands(&Scope::new(self.columns, &rows))?;
            all.resize(operands.len(), Vec::new());
            all.iter_mut().zip(operands).for_each(|(all, operand)| all.push(operand));
        }
        self.rows.push(rows)
    }

    async fn send(self, output: &Output) -> Result<()> {
        let [partitions, peers] = self.starts.map(|mut starts| starts.finish());
        if partitions.is_empty() {
            return Ok(());
        }
        let layout = Layout { partitions, peers };
        let whole = |parts: Vec<ArrayRef>| concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>());
        // A function such as `first_value` may copy its longest operand to every row.
        let widest = |parts: &Vec<ArrayRef>| parts.iter().map(|part| widest_value(part)).max().unwrap_or(0);
        let batch_rows = self.workspace.batch_rows(self.operands.iter().flatten().map(widest).sum());
        let mut evaluations = Vec::new();
        for (function, operands) in self.functions.iter().zip(self.operands) {
            evaluations.push(function.start(&layout, operands.into_iter().map(whole).try_collect()?));
        }
        let mut rows = width::in_pieces(self.rows.finish()?.read(), move |_| batch_rows);
        while let Some(rows) = rows.try_next().await? {
            let mut columns = rows.columns().to_vec();
            for evaluation in &mut evaluations {
                columns.push(evaluation.next(rows.num_rows())?);
            }
            output.send(batch(columns, rows.num_rows())?).await?;
        }
        Ok(())
    }
}
