//! Each pass alone: where it fires, and where it must not. `snapshots/passes/` has the whole IR before and after.

mod lowering;
mod pass;
mod placing;
mod rewriting;
