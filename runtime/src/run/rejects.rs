//! Counts the rows that file sources reject.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use downdraft_compiler::catalog::FileSpec;

/// A count for each read. A run may read a source several times, and may stop some of those reads early.
#[derive(Default)]
pub struct Rejects(Mutex<Vec<(Arc<FileSpec>, Arc<AtomicU64>)>>);

impl Rejects {
    pub fn counter(&self, source: &Arc<FileSpec>) -> Arc<AtomicU64> {
        let counter = Arc::new(AtomicU64::new(0));
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push((source.clone(), counter.clone()));
        counter
    }

    /// For each source, the count of the read that got furthest.
    pub fn totals(&self) -> Vec<(Arc<FileSpec>, u64)> {
        let mut totals: Vec<(Arc<FileSpec>, u64)> = Vec::new();
        for (source, counter) in self.0.lock().unwrap_or_else(PoisonError::into_inner).iter() {
            let rows = counter.load(Ordering::Relaxed);
            match totals.iter_mut().find(|(known, _)| Arc::ptr_eq(known, source)) {
                Some((_, most)) => *most = rows.max(*most),
                None => totals.push((source.clone(), rows)),
            }
        }
        totals
    }
}
