//! The engine, which runs what is not pushed down: Arrow batches through DataFusion's physical operators.

mod compare;
mod fragment;
mod fusion;
mod operators;
mod recursion;
mod rows;
mod scalar;
mod storage;
mod store;
mod tasks;
mod width;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow::array::RecordBatch;
use arrow::compute::{SortColumn, concat_batches, lexsort};
use downdraft_compiler::ir::{Column, Expr, FileScan, Rel, SharedId, Transfer};
use downdraft_compiler::plan::{Fetch, NarrowedFetch};
use downdraft_dialects::Value;
use futures::{StreamExt, TryStreamExt, stream};

use self::fragment::Fragment;
use self::rows::Rows;
pub use self::scalar::Scope;
pub(crate) use self::storage::DEFAULT_MEMORY_LIMIT;
use self::storage::{Buffer, Stored, Workspace};
use crate::batch::{Batches, schema, value_at};
use crate::error::{Error, Result};

/// Opens the leaves of a fragment.
pub trait Sources: Send + Sync {
    /// The rows of a query, in the types of `fetch.columns`. Several may be open at once, polled in any order.
    fn fetch(&self, fetch: &Fetch) -> Batches;

    /// The same for a query that reads no table, so that its rows do not count as read.
    fn ask(&self, fetch: &Fetch) -> Batches;

    fn file(&self, scan: &FileScan) -> Batches;

    /// Runs the prepared `lookup` once for each row of `keys`, and gives all the rows found, in any order.
    /// It is called while the comparison's input is still being read. Keys are distinct, and may be NULL.
    fn lookup(&self, lookup: &Fetch, keys: RecordBatch) -> Batches;
}

/// One run's memory, spill files and held relations. Clones share them.
#[derive(Clone)]
pub struct Engine {
    workspace: Arc<Workspace>,
    held: Arc<Mutex<HashMap<SharedId, Held>>>,
}

#[derive(Clone)]
struct Held {
    columns: Vec<Column>,
    stored: Arc<Stored>,
    first_value: Value,
}

impl Engine {
    pub fn new(memory_limit: Option<u64>, spill_directory: Option<PathBuf>) -> Result<Self> {
        Ok(Self { workspace: Arc::new(Workspace::new(memory_limit, spill_directory)?), held: Arc::default() })
    }

    /// The rows of a fragment. Its tasks start when it is first polled, and end when it is dropped.
    pub fn stream(&self, rel: &Rel, sources: Arc<dyn Sources>) -> Batches {
        match (Fragment { engine: self, sources: &sources }).rows(rel) {
            Ok(rows) => rows.batches,
            Err(error) => stream::iter([Err(error)]).boxed(),
        }
    }

    /// Keeps rows for later fragments, scalars and keys, and counts them.
    pub async fn hold(
        &self,
        shared: SharedId,
        columns: Vec<Column>,
        mut rows: Batches,
        transfer: Option<&Transfer>,
    ) -> Result<u64> {
        let mut buffer = match transfer {
            Some(Transfer::File { directory, name }) => {
                Buffer::in_file(&self.workspace, directory.as_deref(), name.as_deref())?
            }
            _ => Buffer::new(&self.workspace),
        };
        let (mut count, mut first_value) = (0, Value::Null);
        while let Some(batch) = rows.try_next().await? {
            if count == 0 && batch.num_rows() > 0 && batch.num_columns() > 0 {
                first_value = value_at(batch.column(0), 0);
            }
            count += batch.num_rows() as u64;
            buffer.push(batch)?;
        }
        let held = Held { columns, stored: buffer.finish()?, first_value };
        self.relations().insert(shared, held);
        Ok(count)
    }

    /// Frees a held relation that no later task reads.
    pub fn release(&self, shared: SharedId) {
        self.relations().remove(&shared);
    }

    /// The one value of a held relation, or NULL if it has no row.
    pub fn scalar(&self, shared: SharedId) -> Result<Value> {
        Ok(self.held(shared)?.first_value)
    }

    /// The distinct keys that have no NULL, or `None` if the read must be a full one. They are sorted,
    /// since an index finds neighbours faster.
    pub async fn keys(&self, narrowed: &NarrowedFetch) -> Result<Option<RecordBatch>> {
        let columns = &narrowed.key_columns;
        let keys = self.read(narrowed.keys)?.select(columns)?;
        let keys = keys.filter(Expr::all(columns.iter().map(|key| key.expr().is_null().negated())), columns);
        let mut distinct = operators::aggregate(&self.workspace, keys, columns, &[])?.select(columns)?.batches;
        let (mut batches, mut count) = (Vec::new(), 0);
        while let Some(batch) = distinct.try_next().await? {
            count += batch.num_rows() as u64;
            if count > narrowed.most_keys {
                return Ok(None);
            }
            batches.push(batch);
        }
        let keys = concat_batches(&schema(columns.iter().map(|key| &key.ty)), &batches)?;
        let ascending: Vec<_> =
            keys.columns().iter().map(|key| SortColumn { values: key.clone(), options: None }).collect();
        Ok(Some(RecordBatch::try_new(keys.schema(), lexsort(&ascending, None)?)?))
    }

    /// Whether a key has a NULL, and so is not among [`Self::keys`].
    pub async fn has_null_key(&self, narrowed: &NarrowedFetch) -> Result<bool> {
        let mut keys = self.read(narrowed.keys)?.select(&narrowed.key_columns)?.batches;
        while let Some(batch) = keys.try_next().await? {
            if batch.columns().iter().any(|key| key.null_count() > 0) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Buffers all rows, spilling to disk if needed, and returns them as a new stream.
    pub async fn spool(&self, mut rows: Batches) -> Result<Batches> {
        let mut buffer = Buffer::new(&self.workspace);
        while let Some(batch) = rows.try_next().await? {
            buffer.push(batch)?;
        }
        Ok(buffer.finish()?.read())
    }

    /// Removes the run's files now, without waiting for the last task that was cut short to be dropped.
    pub fn close(&self) {
        self.relations().clear();
        self.workspace.remove_files();
    }

    fn relations(&self) -> MutexGuard<'_, HashMap<SharedId, Held>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn held(&self, shared: SharedId) -> Result<Held> {
        let held = self.relations().get(&shared).cloned();
        held.ok_or_else(|| internal(format!("relation {} is read before it is held", shared.0)))
    }

    fn read(&self, shared: SharedId) -> Result<Rows> {
        let Held { columns, stored, .. } = self.held(shared)?;
        Ok(Rows { columns, batches: stored.read() })
    }
}

/// A plan that the compiler should never have made.
fn internal(what: impl std::fmt::Display) -> Error {
    Error::Engine(format!("internal error: {what}"))
}
