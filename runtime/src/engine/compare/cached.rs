//! The method `cached`: the table is read once into a hash table. Past the memory limit, both sides go through
//! sorts that spill, and are merged.

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::row::{Row, Rows as Keys};
use datafusion_common::HashMap;
use futures::{StreamExt, TryStreamExt};

use super::block::{Block, KeyNumber};
use super::{Comparison, Run};
use crate::engine::operators::{Gathered, gather, sort};
use crate::engine::rows::Rows;
use crate::engine::tasks;
use crate::error::Result;

/// Finds the keys of a block by hashing.
pub struct Index<'k>(HashMap<&'k [u8], KeyNumber>);

impl<'k> Index<'k> {
    /// `keys` are those of the batches.
    pub fn new<'a>(spec: &'a Comparison, batches: Vec<RecordBatch>, keys: &'k [Keys]) -> Result<(Self, Block<'a>)> {
        let mut index = HashMap::with_capacity(keys.iter().map(Keys::num_rows).sum());
        let mut number = |key: Row<'k>| {
            let next = index.len() as KeyNumber;
            *index.entry(key.data()).or_insert(next)
        };
        let numbers = keys.iter().map(|keys| keys.iter().map(&mut number).collect());
        let block = Block::new(spec, batches.into_iter().zip(numbers).collect())?;
        Ok((Self(index), block))
    }

    pub fn find(&self, keys: &Keys) -> Vec<Option<KeyNumber>> {
        keys.iter().map(|key| self.0.get(key.data()).copied()).collect()
    }
}

impl Comparison {
    pub(super) fn table_keys(&self, batches: &[RecordBatch]) -> Result<Vec<Keys>> {
        batches.iter().map(|batch| self.table.encoder.encode(batch)).collect()
    }
}

impl Run<'_> {
    pub(super) async fn cached(&mut self, mut input: Rows, table: Rows) -> Result<()> {
        let (spec, workspace) = (self.spec, &self.spec.workspace);
        input.batches = tasks::read_bytes_ahead(input.batches, workspace.bytes_ahead(input.columns.len()));
        let reservation = workspace.reserve("a comparison's cache");
        let packing = spec.packing.clone();
        let packed = table.batches.map(move |rows| packing.pack(&rows?)).boxed();
        let stored = match gather(packed, &reservation, 1).await? {
            Gathered::All(stored) => stored,
            Gathered::TooLarge(packed) => {
                let packing = spec.packing.clone();
                let batches = packed.map(move |rows| packing.unpack(&rows?)).boxed();
                let table = sort(workspace, Rows { batches, ..table }, &spec.table.order(), None)?;
                return self.sorted(sort(workspace, input, &spec.input.order(), None)?, table).await;
            }
        };
        self.counts.visible += stored.iter().map(|batch| batch.num_rows() as u64).sum::<u64>();
        let keys = spec.table_keys(&stored)?;
        let (index, mut block) = Index::new(spec, stored, &keys)?;
        // The block detects duplicates only among keys that the table has.
        let mut new_keys = spec.key_buffer();
        while let Some(rows) = input.batches.try_next().await? {
            self.counts.input += rows.num_rows() as u64;
            let found = index.find(&spec.input.encoder.encode(&rows)?);
            if spec.guards.repeated_key.is_some() && found.contains(&None) {
                let is_new: BooleanArray = found.iter().map(|number| Some(number.is_none())).collect();
                new_keys.push(filter_record_batch(&spec.input.keys_of(&rows)?, &is_new)?)?;
            }
            self.output.send(block.pair(&rows, &found)?).await?;
        }
        spec.require_distinct(new_keys.finish()?).await?;
        self.send_unmatched(&block).await
    }
}
