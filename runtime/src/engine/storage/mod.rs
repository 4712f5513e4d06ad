//! Row storage: in memory up to the limit, and on disk beyond it.

mod buffer;
mod disk;
mod pool;

use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion_execution::TaskContext;
use datafusion_execution::config::SessionConfig;
use datafusion_execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion_execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion_execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};

pub use self::buffer::{Buffer, Stored};
use self::disk::RunFolder;
use self::pool::Pool;
use crate::batch::{BATCH_BYTES, BATCH_ROWS};
use crate::error::Result;

pub const DEFAULT_MEMORY_LIMIT: u64 = 4 << 30;

/// How many sorted runs one merge reads. Each holds a batch or two in memory.
const MERGE_FAN_IN: std::ops::RangeInclusive<usize> = 4..=64;

/// The pool always grants a merge's batches, so a small budget needs small batches.
const BUDGET_PER_BATCH_ROW: usize = 128 << 10;

/// More would add to a run's memory, and no longer to its speed.
const MOST_BYTES_AHEAD: usize = 48 << 20;
/// Wider rows make a large cache, beside which less may be read ahead.
const USUAL_COLUMNS: usize = 24;

/// One run's memory pool and spill folder.
pub struct Workspace {
    runtime: Arc<RuntimeEnv>,
    /// The bytes that operators may hold between them.
    budget: usize,
    /// A system folder that cannot be written fails only a run that spills.
    folder: Result<RunFolder>,
}

impl Workspace {
    pub fn new(memory_limit: Option<u64>, spill_directory: Option<PathBuf>) -> Result<Self> {
        let folder = match spill_directory {
            Some(directory) => Ok(RunFolder::create(&directory)?),
            None => RunFolder::create(&std::env::temp_dir()),
        };
        // The rest is for the batches on their way between operators, and for what the allocator keeps.
        let budget = usize::try_from(memory_limit.unwrap_or(DEFAULT_MEMORY_LIMIT) / 5 * 3).unwrap_or(usize::MAX);
        // Without a folder, DataFusion gets the same error when it first spills.
        let mode = folder.as_ref().map_or(DiskManagerMode::OsTmpDirectory, |folder| {
            DiskManagerMode::Directories(vec![folder.path().to_owned()])
        });
        let disk = DiskManagerBuilder::default()
            .with_mode(mode)
            .with_max_temp_directory_size(u64::MAX)
            .with_max_spill_merge_fan_in((budget >> 22).clamp(*MERGE_FAN_IN.start(), *MERGE_FAN_IN.end()));
        let pool = Arc::new(Pool::new(budget));
        let runtime = RuntimeEnvBuilder::new().with_memory_pool(pool).with_disk_manager_builder(disk).build_arc()?;
        Ok(Self { runtime, budget, folder })
    }

    /// For an operator that is to make batches of so many rows.
    pub fn context(&self, batch_rows: usize) -> Arc<TaskContext> {
        let config = SessionConfig::new().with_batch_size(batch_rows).with_sort_spill_reservation_bytes(0);
        Arc::new(TaskContext::default().with_session_config(config).with_runtime(self.runtime.clone()))
    }

    /// The size of a batch inside an operator. A large budget allows more than elsewhere, so that a few long values do
    /// not make all batches short.
    fn batch_bytes(&self) -> usize {
        (self.budget / 64).max(BATCH_BYTES)
    }

    /// How many rows an operator may put in a batch, if none has more bytes than `widest`.
    pub fn batch_rows(&self, widest: usize) -> usize {
        let most = (self.budget / BUDGET_PER_BATCH_ROW).clamp(BATCH_ROWS / 8, BATCH_ROWS);
        (self.batch_bytes() / widest.max(1)).clamp(1, most)
    }

    /// The widest row that an operator with such batches goes on with. The margin keeps its new starts few.
    pub fn widest_for(&self, batch_rows: usize) -> usize {
        if batch_rows == 1 { usize::MAX } else { self.batch_bytes() / batch_rows * 4 }
    }

    /// An empty memory reservation, for a holder that spills when it cannot grow.
    pub fn reserve(&self, holder: &str) -> MemoryReservation {
        MemoryConsumer::new(holder).with_can_spill(true).register(&self.runtime.memory_pool)
    }

    /// How far a stream of so many columns may be read ahead, while a cache of rows like its own is filled.
    pub fn bytes_ahead(&self, columns: usize) -> usize {
        (self.budget / 16).min(MOST_BYTES_AHEAD / columns.div_ceil(USUAL_COLUMNS).max(1)).max(2 * BATCH_BYTES)
    }

    pub fn remove_files(&self) {
        self.folder.iter().for_each(RunFolder::remove);
    }
}

/// The bytes of a batch's own rows, though it may be a slice of larger arrays.
pub fn size_of(batch: &RecordBatch) -> usize {
    /// An array's headers, which outweigh a few rows.
    const OVERHEAD: usize = 256;
    let sizes = batch.columns().iter().map(|column| column.to_data().get_slice_memory_size().unwrap_or(0) + OVERHEAD);
    sizes.sum()
}
