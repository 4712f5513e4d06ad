//! SQL text to syntax trees, and the names in those. It knows no types and no tables.

mod lexer;
pub mod names;
pub mod native;
mod precedence;
pub mod source;
mod sql_text;

pub use sql_text::SqlText;
