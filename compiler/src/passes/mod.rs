//! The optimizer.

pub mod expand_comparisons;
