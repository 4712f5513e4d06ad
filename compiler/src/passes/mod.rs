//! The optimizer.

pub mod decorrelate;
pub mod expand_comparisons;
