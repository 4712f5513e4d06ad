//! Parses SQL text, and finds the names in it. Independent of types and the catalog.

mod lexer;
pub mod names;
pub mod native;
mod precedence;
pub mod source;
mod sql_text;
mod stars;

pub use sql_text::SqlText;
