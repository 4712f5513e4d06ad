//! Runs plans: connectors, files, the engine and transactions.

pub mod batch;
mod connectors;
mod engine;
pub mod error;
mod files;
pub mod run;
pub mod working_file;
