//! The compiler recurses as deep as a flow's longest chain of steps, so each thread that compiles needs a large stack.

use std::thread::{self, Scope, ScopedJoinHandle};

use crate::failure::{Failure, Result};

const STACK_BYTES: usize = 256 << 20;

/// Waits for the work. A panic in it goes on in the caller.
pub fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T> {
    thread::scope(|scope| Ok(spawn(scope, work)?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))))
}

pub(crate) fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() -> T + Send + 'scope,
) -> Result<ScopedJoinHandle<'scope, T>> {
    let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
    thread.map_err(|error| Failure::failed(format!("cannot start a thread: {error}")))
}
