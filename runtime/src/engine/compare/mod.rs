//! Table comparison. Its three methods differ only in how they find the table rows of a key: each puts some of the
//! table in a [`Block`](block::Block), which pairs it with input rows.

mod block;
mod cached;
mod packing;
mod row_by_row;
mod sorted;

use std::sync::Arc;

use arrow::array::RecordBatch;
use downdraft_compiler::ir::{Column, Compare, CompareGuards, Expr, Limit, Method, SortKey, Unmatched};
use futures::TryStreamExt;
use itertools::Itertools;

use self::packing::Packing;
pub use self::row_by_row::Lookup;
use super::operators::sort;
use super::rows::{Rows, pick, position, positions};
use super::scalar::Scope;
use super::scalar::key::{Encoder, Runs};
use super::storage::{Buffer, Stored, Workspace};
use super::tasks::{self, Output};
use crate::error::{Error, Result};

/// The input or the table.
struct Side {
    columns: Vec<Column>,
    keys: Vec<Column>,
    encoder: Encoder,
}

impl Side {
    fn new(columns: Vec<Column>, keys: Vec<Column>) -> Result<Self> {
        Ok(Self { encoder: Encoder::ascending(&columns, &keys)?, columns, keys })
    }

    fn order(&self) -> Vec<SortKey> {
        self.keys.iter().map(Column::ascending).collect()
    }

    fn keys_of(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        pick(rows, &positions(&self.columns, &self.keys)?)
    }
}

/// The error of a guard that a row trips.
fn tripped(message: &Expr, columns: &[Column], rows: &RecordBatch, row: usize) -> Error {
    Scope::new(columns, &rows.slice(row, 1)).failure(message)
}

pub struct Comparison {
    workspace: Arc<Workspace>,
    input: Side,
    table: Side,
    packing: Packing,
    /// Positions in the input and in the table.
    differing: Option<Vec<(usize, usize)>>,
    latest_by: Option<Encoder>,
    unmatched: Unmatched,
    guards: CompareGuards,
    markers: [Column; 2],
}

/// Row counts for the guards that run at the end.
#[derive(Default)]
struct Counts {
    input: u64,
    visible: u64,
    unmatched: u64,
}

/// A comparison while it runs.
struct Run<'a> {
    spec: &'a Comparison,
    output: Output,
    counts: Counts,
}

impl Comparison {
    pub fn new(workspace: &Arc<Workspace>, compare: &Compare, guards: CompareGuards) -> Result<Self> {
        let (input_keys, table_keys) = compare.keys.iter().cloned().unzip();
        let input = Side::new(compare.input.columns(), input_keys)?;
        let table = Side::new(compare.table.columns(), table_keys)?;
        let placed = |(own, stored): &(Column, Column)| -> Result<_> {
            Ok((position(&input.columns, own)?, position(&table.columns, stored)?))
        };
        let differing = compare.differing.as_ref().map(|pairs| pairs.iter().map(placed).try_collect()).transpose()?;
        let latest_by = compare.latest_by.as_ref().map(|column| SortKey { nulls_first: true, ..column.ascending() });
        Ok(Self {
            workspace: workspace.clone(),
            differing,
            packing: Packing { columns: table.columns.clone(), keys: table.keys.clone() },
            latest_by: latest_by.map(|key| Encoder::new(&table.columns, &[key])).transpose()?,
            unmatched: compare.unmatched,
            markers: [compare.in_input.clone(), compare.in_table.clone()],
            input,
            table,
            guards,
        })
    }

    pub fn run(self, method: Method, input: Rows, table: Rows, lookup: Option<Lookup>) -> Rows {
        let columns = [&self.input.columns[..], &self.table.columns, &self.markers].concat();
        let batches = tasks::produce(move |output| async move {
            let mut run = Run { spec: &self, output, counts: Counts::default() };
            match (method, lookup) {
                (Method::RowByRow, Some(lookup)) => run.row_by_row(input, table, &lookup).await?,
                (Method::Sorted, _) => run.sorted(input, table).await?,
                _ => run.cached(input, table).await?,
            }
            self.check(&run.counts)
        });
        Rows { columns, batches }
    }

    fn check(&self, counts: &Counts) -> Result<()> {
        let empty = self.guards.empty_input.as_ref().filter(|_| counts.input == 0 && counts.unmatched > 0);
        let too_many = self.guards.max_unmatched.as_ref().filter(|(limit, _)| match limit {
            Limit::Rows(most) => counts.unmatched > *most,
            Limit::PartsPerMillion(share) => counts.unmatched * 1_000_000 > counts.visible * u64::from(*share),
        });
        empty.or(too_many.map(|(_, message)| message)).map_or(Ok(()), |message| Err(Error::Data(message.clone())))
    }

    fn key_buffer(&self) -> Buffer {
        Buffer::new(&self.workspace)
    }

    /// Fails on duplicate input keys, if they are forbidden. It sorts, since a hash set could not spill.
    async fn require_distinct(&self, keys: Arc<Stored>) -> Result<()> {
        let Some(message) = &self.guards.repeated_key else { return Ok(()) };
        let columns = &self.input.keys;
        let keys = Rows { columns: columns.clone(), batches: keys.read() };
        let mut sorted = sort(&self.workspace, keys, &self.input.order(), None)?.batches;
        let mut runs = Runs::new(Encoder::ascending(columns, columns)?);
        while let Some(keys) = sorted.try_next().await? {
            if let Some(row) = (!&runs.starts(&keys)?).set_indices().next() {
                return Err(tripped(message, columns, &keys, row));
            }
        }
        Ok(())
    }
}

impl Run<'_> {
    async fn send_unmatched(&mut self, block: &block::Block<'_>) -> Result<()> {
        for rows in block.unmatched() {
            let rows = rows?;
            self.counts.unmatched += rows.num_rows() as u64;
            self.output.send(rows).await?;
        }
        Ok(())
    }
}
