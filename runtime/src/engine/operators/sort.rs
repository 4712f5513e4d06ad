//! ORDER BY, OFFSET and LIMIT.

use std::sync::Arc;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use datafusion_physical_expr::LexOrdering;
use datafusion_physical_plan::sorts::sort::SortExec;
use downdraft_compiler::ir::SortKey;
use futures::{StreamExt, TryStreamExt};

use crate::engine::rows::Rows;
use crate::engine::storage::{Workspace, size_of};
use crate::engine::width::{self, Widest};
use crate::engine::{fusion, tasks};
use crate::error::Result;

/// The heap that keeps only the first rows cannot spill, so a larger limit gets a full sort.
const LARGEST_HEAP: u64 = 10_000;
const HEAP_BATCHES: u64 = 10;

/// Sorts, spilling past the memory limit. Rows after the first `needed` may be left out.
pub fn sort(workspace: &Arc<Workspace>, rows: Rows, keys: &[SortKey], needed: Option<u64>) -> Result<Rows> {
    let columns = rows.columns.clone();
    let (rows, keys) = with_sort_keys(rows, keys);
    let Some(order) = LexOrdering::new(fusion::ordering(&rows.columns, &keys)?) else { return Ok(rows) };
    let (workspace, keyed) = (workspace.clone(), rows.columns.clone());
    let batches = tasks::produce(move |output| async move {
        let (mut input, mut widest_so_far) = (rows.batches, 0);
        loop {
            let (widest, watched) = Widest::watch(input);
            let watched = width::started(watched).await?;
            let batch_rows = workspace.batch_rows(widest.bytes().max(widest_so_far));
            let (narrow, mut wider) = width::until_wider(watched, workspace.widest_for(batch_rows));
            let narrow = Rows { columns: rows.columns.clone(), batches: narrow.map(|batch| compact(batch?)).boxed() };
            let largest_heap = LARGEST_HEAP.min(batch_rows as u64 * HEAP_BATCHES);
            let heap = needed.filter(|rows| (1..=largest_heap).contains(rows)).map(|rows| rows as usize);
            let sort = SortExec::new(order.clone(), fusion::source(narrow, &[])?).with_fetch(heap);
            let sorted = width::started(fusion::execute(&workspace, Arc::new(sort), batch_rows)).await?;
            // Much wider rows have come, so the rows so far are sorted again with them, in shorter batches.
            let Ok(rest) = wider.try_recv() else { return output.send_all(sorted).await };
            (input, widest_so_far) = (sorted.chain(rest).boxed(), widest.bytes());
        }
    });
    Rows { columns: keyed, batches }.select(&columns)
}

/// The same order, on columns that Arrow orders as SQL does.
pub fn with_sort_keys(rows: Rows, keys: &[SortKey]) -> (Rows, Vec<SortKey>) {
    let (rows, columns) = rows.keyed(keys.iter().map(|key| &key.column));
    (rows, keys.iter().zip(columns).map(|(key, column)| SortKey { column, ..key.clone() }).collect())
}

/// Copies a small slice, since a sort's memory accounting counts the whole underlying array.
fn compact(batch: RecordBatch) -> Result<RecordBatch> {
    if batch.get_array_memory_size() <= 2 * size_of(&batch) {
        return Ok(batch);
    }
    Ok(take_record_batch(&batch, &UInt32Array::from_iter_values(0..batch.num_rows() as u32))?)
}

pub fn slice(rows: Rows, offset: u64, limit: Option<u64>) -> Rows {
    if offset == 0 && limit.is_none() {
        return rows;
    }
    let Rows { columns, mut batches } = rows;
    let (mut to_skip, mut to_give) = (offset, limit.unwrap_or(u64::MAX));
    let batches = tasks::produce(move |output| async move {
        while to_give > 0
            && let Some(batch) = batches.try_next().await?
        {
            let skipped = to_skip.min(batch.num_rows() as u64);
            let given = to_give.min(batch.num_rows() as u64 - skipped);
            (to_skip, to_give) = (to_skip - skipped, to_give - given);
            output.send(batch.slice(skipped as usize, given as usize)).await?;
        }
        Ok(())
    });
    Rows { columns, batches }
}
