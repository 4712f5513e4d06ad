//! The relational operators. Expressions are computed before DataFusion sees the rows, so it works on plain columns.

mod accumulators;
mod aggregate;
mod existence;
mod join;
mod measure;
mod sort;
mod unnest;
mod window;

pub use aggregate::aggregate;
pub use join::{Gathered, gather, join};
pub use sort::{slice, sort};
pub use unnest::unnest;
pub use window::window;
