//! The method `sorted`: one pass over both sides in key order, which is verified. Memory holds a few batches, and the
//! table rows of one key.

use std::ops::Range;

use arrow::array::RecordBatch;
use arrow::row::Rows as EncodedKeys;
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;

use super::block::{Block, KeyNumber};
use super::{Comparison, Run, Side, tripped};
use crate::batch::{Batches, value_at};
use crate::engine::rows::Rows;
use crate::engine::scalar::key::{Encoder, Keys, Runs};
use crate::engine::tasks;
use crate::error::{Error, Result};

/// How many batches of each side are read while others are merged.
const BATCHES_AHEAD: usize = 2;

/// The batches of one side with their keys.
struct Ordered<'a> {
    side: &'a Side,
    name: &'static str,
    batches: Batches,
    runs: Runs,
}

impl<'a> Ordered<'a> {
    fn new(side: &'a Side, name: &'static str, rows: Rows) -> Result<Self> {
        let runs = Runs::new(Encoder::ascending(&side.columns, &side.keys)?);
        Ok(Self { side, name, batches: tasks::read_ahead(rows.batches, BATCHES_AHEAD).fuse().boxed(), runs })
    }

    async fn next(&mut self) -> Result<Option<(RecordBatch, Keys)>> {
        let Some(rows) = self.batches.try_next().await? else { return Ok(None) };
        let keys = self.runs.read(&rows)?;
        let Some(row) = keys.first_out_of_order else { return Ok(Some((rows, keys))) };
        let values = self.side.keys_of(&rows)?;
        let parts = self.side.keys.iter().zip(values.columns());
        let key = parts.map(|(column, values)| format!("{} = {}", column.name, value_at(values, row))).join(", ");
        Err(Error::Data(format!(
            "the comparison's {} is not sorted by its keys: {key} comes after a larger key; \
             correct `sorted_by`, or use another method",
            self.name
        )))
    }
}

/// Cuts the table into blocks.
struct Blocks<'a> {
    spec: &'a Comparison,
    table: Ordered<'a>,
    /// The last key's rows that were read, since the next batch may have more of them.
    left_over: Option<(RecordBatch, Keys, Range<usize>)>,
    rows: u64,
}

/// The distinct keys of a block, in order.
#[derive(Default)]
struct KeyList {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl KeyList {
    fn push(&mut self, key: &[u8]) {
        self.bytes.extend_from_slice(key);
        self.ends.push(self.bytes.len());
    }

    fn get(&self, number: usize) -> Option<&[u8]> {
        let start = number.checked_sub(1).map_or(Some(&0), |before| self.ends.get(before))?;
        Some(&self.bytes[*start..*self.ends.get(number)?])
    }

    /// Finds each key from `row` on, until one is beyond the list. `next` is the first that may still match.
    fn find(&self, next: &mut usize, keys: &EncodedKeys, row: usize) -> Vec<Option<KeyNumber>> {
        let find = |row| {
            let sought = keys.row(row).data();
            while self.get(*next)? < sought {
                *next += 1;
            }
            Some((self.get(*next)? == sought).then_some(*next as KeyNumber))
        };
        (row..keys.num_rows()).map_while(find).collect()
    }
}

impl<'a> Blocks<'a> {
    /// Has no keys once the table has ended.
    async fn next(&mut self) -> Result<(Block<'a>, KeyList)> {
        let (mut parts, mut list) = (Vec::new(), KeyList::default());
        let mut add = |rows: &RecordBatch, keys: &Keys, part: Range<usize>| {
            let numbers = part.clone().map(|row| {
                if keys.starts.value(row) {
                    list.push(keys.keys.row(row).data());
                }
                list.ends.len() as KeyNumber - 1
            });
            parts.push((rows.slice(part.start, part.len()), numbers.collect()));
        };
        let mut is_empty = self.left_over.take().map(|(rows, keys, part)| add(&rows, &keys, part)).is_none();
        while let Some((rows, keys)) = self.table.next().await? {
            self.rows += rows.num_rows() as u64;
            let last_start = keys.starts.set_indices().last().filter(|start| *start > 0 || !is_empty);
            add(&rows, &keys, 0..last_start.unwrap_or(rows.num_rows()));
            is_empty = false;
            if let Some(start) = last_start {
                let part = start..rows.num_rows();
                self.left_over = Some((rows, keys, part));
                break;
            }
        }
        Ok((Block::new(self.spec, parts)?, list))
    }
}

impl Run<'_> {
    pub(super) async fn sorted(&mut self, input: Rows, table: Rows) -> Result<()> {
        let spec = self.spec;
        let mut input = Ordered::new(&spec.input, "input", input)?;
        let mut blocks = Blocks { spec, table: Ordered::new(&spec.table, "table", table)?, left_over: None, rows: 0 };
        let ((mut block, mut list), mut next) = (blocks.next().await?, 0);
        while let Some((rows, Keys { keys, starts, .. })) = input.next().await? {
            self.counts.input += rows.num_rows() as u64;
            if let (Some(message), Some(row)) = (&spec.guards.repeated_key, (!&starts).set_indices().next()) {
                return Err(tripped(message, &spec.input.columns, &rows, row));
            }
            let mut row = 0;
            loop {
                let mut found = list.find(&mut next, &keys, row);
                if list.ends.is_empty() {
                    found.resize(rows.num_rows() - row, None);
                }
                self.output.send(block.pair(&rows.slice(row, found.len()), &found)?).await?;
                row += found.len();
                if row == rows.num_rows() {
                    break;
                }
                self.send_unmatched(&block).await?;
                ((block, list), next) = (blocks.next().await?, 0);
            }
        }
        // Read the rest even if deletes are off: a row out of order could have been a match.
        while !list.ends.is_empty() {
            self.send_unmatched(&block).await?;
            (block, list) = blocks.next().await?;
        }
        self.counts.visible += blocks.rows;
        Ok(())
    }
}
