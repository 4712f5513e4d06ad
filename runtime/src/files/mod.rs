//! Files as sources and targets.
//!
//! Each format cuts a file into [blocks](block::Block) of cells. Inference, conversion to Arrow and the handling of
//! bad rows work on blocks, and so are the same for every format.

mod advice;
mod block;
mod convert;
mod describe;
mod encoding;
mod folders;
mod formats;
mod infer;
mod locate;
mod names;
mod order;
mod read;
mod stated;
mod storage;
mod write;

pub use describe::{Extent, describe};
pub use read::read;
pub use storage::{Replaces, Storage, Stores};
pub use write::{Export, PendingFile, write};
