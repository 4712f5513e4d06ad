//! Describes what a flow names, and runs its plan.

mod connection;
mod describe;
mod execute;
mod irregular;
mod options;
mod relay;
mod session;
mod sources;
mod stream;
mod turns;
mod verify;

pub use options::{CancellationToken, Counts, Outcome, Progress, RunOptions, ShownRows, TaskOutcome};
pub use session::Session;
pub use turns::{Turn, take_turns};
