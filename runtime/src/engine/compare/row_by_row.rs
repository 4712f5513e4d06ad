//! The method `row_by_row`: a prepared query finds the table rows of each key. Only deletes need the whole table.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use datafusion_common::HashSet;
use downdraft_compiler::ir::{JoinKind, Side, Unmatched};
use downdraft_compiler::plan::Fetch;
use downdraft_dialects::Function;
use futures::{StreamExt, TryStreamExt, stream};

use super::Run;
use super::cached::Index;
use crate::engine::Sources;
use crate::engine::operators::join;
use crate::engine::rows::{Rows, scratch};
use crate::engine::storage::Stored;
use crate::error::Result;

pub struct Lookup {
    pub sources: Arc<dyn Sources>,
    pub query: Fetch,
}

impl Run<'_> {
    pub(super) async fn row_by_row(&mut self, mut input: Rows, table: Rows, lookup: &Lookup) -> Result<()> {
        let spec = self.spec;
        let mut all_keys = spec.key_buffer();
        while let Some(rows) = input.batches.try_next().await? {
            self.counts.input += rows.num_rows() as u64;
            let (keys, encoded) = (spec.input.keys_of(&rows)?, spec.input.encoder.encode(&rows)?);
            let mut seen = HashSet::new();
            let is_first: BooleanArray = encoded.iter().map(|key| Some(seen.insert(key.data()))).collect();
            let batches = lookup.sources.lookup(&lookup.query, filter_record_batch(&keys, &is_first)?);
            let found = Rows { columns: lookup.query.columns.clone(), batches }.select(&spec.table.columns)?;
            let stored: Vec<RecordBatch> = found.batches.try_collect().await?;
            let stored_keys = spec.table_keys(&stored)?;
            let (index, mut block) = Index::new(spec, stored, &stored_keys)?;
            self.output.send(block.pair(&rows, &index.find(&encoded))?).await?;
            if spec.guards.repeated_key.is_some() || spec.unmatched != Unmatched::None {
                all_keys.push(keys)?;
            }
        }
        let all_keys = all_keys.finish()?;
        spec.require_distinct(all_keys.clone()).await?;
        if spec.unmatched == Unmatched::None { Ok(()) } else { self.send_deleted(table, all_keys).await }
    }

    /// Finds deletes: table rows whose keys are not in the input are compared with an empty input.
    async fn send_deleted(&mut self, table: Rows, keys: Arc<Stored>) -> Result<()> {
        let (spec, visible) = (self.spec, Arc::new(AtomicU64::new(0)));
        let columns: Vec<_> = spec.input.keys.iter().map(|key| scratch(key.ty.clone())).collect();
        let pairs = spec.table.keys.iter().zip(&columns);
        let on = pairs.map(|(stored, key)| stored.expr().compare(Function::NotDistinct, key.expr())).collect();
        let (table, keys) = (table.counted(&visible), Rows { columns, batches: keys.read() });
        let gone = join(&spec.workspace, &JoinKind::Anti, table, keys, on, Some(Side::Left), &spec.table.columns)?;
        self.cached(Rows { columns: spec.input.columns.clone(), batches: stream::empty().boxed() }, gone).await?;
        self.counts.visible = visible.load(Ordering::Relaxed);
        Ok(())
    }
}
