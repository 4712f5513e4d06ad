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
use datafusion_execution::runtime_env::RuntimeEnvBuilder;

pub use self::buffer::{Buffer, Stored};
use self::disk::RunFolder;
use self::pool::Pool;
use crate::batch::BATCH_ROWS;
use crate::error::Result;

pub const DEFAULT_MEMORY_LIMIT: u64 = 4 << 30;

/// How many sorted runs one merge reads. Each holds a batch or two in memory.
const MERGE_FAN_IN: std::ops::RangeInclusive<usize> = 4..=64;

/// The pool always grants a merge's batches, so a small budget needs small batches.
const BUDGET_PER_BATCH_ROW: usize = 128 << 10;

/// One run's memory pool and spill folder.
pub struct Workspace {
    context: Arc<TaskContext>,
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
        let batch_rows = (budget / BUDGET_PER_BATCH_ROW).clamp(BATCH_ROWS / 8, BATCH_ROWS);
        let config = SessionConfig::new().with_batch_size(batch_rows).with_sort_spill_reservation_bytes(0);
        let context = Arc::new(TaskContext::default().with_session_config(config).with_runtime(runtime));
        Ok(Self { context, budget, folder })
    }

    pub fn context(&self) -> Arc<TaskContext> {
        self.context.clone()
    }

    /// An empty memory reservation, for a holder that spills when it cannot grow.
    pub fn reserve(&self, holder: &str) -> MemoryReservation {
        MemoryConsumer::new(holder).with_can_spill(true).register(self.context.memory_pool())
    }

    /// How many batches a stream may be read ahead of need, taking each to be two megabytes.
    pub fn batches_ahead(&self) -> usize {
        (self.budget >> 25).clamp(2, 64)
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
