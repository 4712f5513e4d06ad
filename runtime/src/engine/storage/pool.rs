//! The memory pool. It denies memory only to operators that can spill, so a tight limit slows a run but never fails it.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion_common::{Result, resources_err};
use datafusion_execution::memory_pool::{MemoryLimit, MemoryPool, MemoryReservation};

/// What an operator may always hold, whatever the others do. With less it would spill after every batch.
const SMALLEST_SHARE: usize = 1 << 20;

#[derive(Debug)]
pub struct Pool {
    budget: usize,
    used: AtomicUsize,
}

impl Pool {
    pub fn new(budget: usize) -> Self {
        Self { budget, used: AtomicUsize::new(0) }
    }

    /// An operator gets at most two thirds of what the others leave, so that later ones still have room.
    fn share_of(&self, reservation: &MemoryReservation) -> usize {
        let others = self.reserved().saturating_sub(reservation.size());
        (self.budget.saturating_sub(others) / 3 * 2).max(self.budget / 16).max(SMALLEST_SHARE)
    }
}

impl MemoryPool for Pool {
    fn name(&self) -> &str {
        "downdraft"
    }

    fn grow(&self, _: &MemoryReservation, additional: usize) {
        self.used.fetch_add(additional, Ordering::Relaxed);
    }

    fn shrink(&self, _: &MemoryReservation, freed: usize) {
        self.used.fetch_sub(freed, Ordering::Relaxed);
    }

    fn try_grow(&self, reservation: &MemoryReservation, additional: usize) -> Result<()> {
        // DataFusion's nested loop goes to disk when it is refused, but does not declare so.
        let consumer = reservation.consumer();
        let can_spill = consumer.can_spill() || consumer.name().starts_with("NestedLoopJoin");
        let has_rows_to_spill = can_spill && reservation.size() > 0;
        if has_rows_to_spill && reservation.size() + additional > self.share_of(reservation) {
            return resources_err!("{} needs more memory than the limit leaves", consumer.name());
        }
        self.grow(reservation, additional);
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.used.load(Ordering::Relaxed)
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.budget)
    }
}

impl fmt::Display for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} bytes", self.reserved(), self.budget)
    }
}
