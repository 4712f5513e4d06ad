//! Cuts each format into blocks.

mod csv;
mod delimiter;
mod fixed;
mod footer;
mod header;
mod json_lines;
pub mod outline;
pub mod parquet;
mod split;
pub mod syntax;
mod title;
mod window;
pub mod xlsx;

use std::ops::ControlFlow;

use downdraft_compiler::catalog::FileFormat;

use super::block::{Block, MAX_ROW_BYTES};
use super::locate::Source;
use crate::error::{Error, Result};

/// Takes the blocks of a file in order, for as long as it wants more.
pub type Visit<'a> = &'a mut dyn FnMut(Block) -> ControlFlow<()>;

/// Reads a file of any format but Parquet, which has its own schema.
pub fn scan(source: Source, visit: Visit) -> Result<()> {
    // With an escape, `\N` is NULL already, and a text that is left with that spelling was written `\\N`.
    let escaped_null = source.spec.escape.map(|escape| format!("{escape}N"));
    let nulls: Vec<_> = source.spec.nulls.iter().filter(|null| Some(*null) != escaped_null.as_ref()).cloned().collect();
    let visit = &mut |mut block: Block| {
        block.set_nulls(&nulls);
        visit(block)
    };
    match source.format()? {
        FileFormat::JsonLines => json_lines::scan(source, visit),
        FileFormat::Xlsx => xlsx::scan(source, visit),
        FileFormat::Csv | FileFormat::Tsv => footer::without(source, csv::scan, visit),
        FileFormat::Fixed => footer::without(source, fixed::scan, visit),
        FileFormat::Parquet => Err(source.error("a Parquet file cannot be read together with files of other formats")),
    }
}

const BAD_BYTES: &str =
    "the row has bytes that are not valid in its encoding; that is UTF-8 unless `encoding` is set, as to windows-1252";

/// An empty file may be one whose transfer failed, and its rows must not count as deleted.
fn no_header(source: Source) -> Error {
    source.error("the file is empty, and lacks even its header; if such files have no header, set `header: false`")
}

fn row_too_long() -> String {
    format!("the row is longer than the limit of {} MiB", MAX_ROW_BYTES >> 20)
}
