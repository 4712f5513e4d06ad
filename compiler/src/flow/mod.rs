//! Flow files: YAML to a graph of steps, with spans into the file.

mod sql_text;

pub use sql_text::SqlText;
