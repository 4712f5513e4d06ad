//! Plans to effects: connectors, files, the engine and transactions.

pub mod batch;
pub mod error;
