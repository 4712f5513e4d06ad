//! The operations of portable SQL. Each means what it means in PostgreSQL, with text ordered by code point, in UTC.
//!
//! `scalar.rs` describes each scalar function. Kernels that take more than a few lines are in the files beside it.

mod aggregate;
mod cast;
mod constants;
mod dates;
mod description;
mod json;
mod number_formats;
mod numbers;
mod operands;
mod scalar;
mod table;
mod text;
mod wide;

pub use aggregate::{AggregateFunction, Frame, FrameBound, FrameUnit, WindowFunction};
pub use description::{Argument, Description, Last, Nulls, Parameter, Signature};
pub use operands::Operands;
pub use scalar::Function;
pub use table::{TableFunction, TableRows};
pub use wide::Wide;
