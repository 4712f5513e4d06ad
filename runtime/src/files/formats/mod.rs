//! Cuts each format into blocks.

mod csv;
mod delimiter;
mod footer;
mod header;
mod json_lines;
mod lanes;
pub mod parquet;
mod row_groups;
mod split;
mod xlsx;

use std::ops::ControlFlow;

use downdraft_compiler::catalog::FileFormat;

use super::block::{Block, MAX_ROW_BYTES};
use super::locate::Source;
use crate::error::Result;

/// Takes the blocks of a file in order, for as long as it wants more.
pub type Visit<'a> = &'a mut dyn FnMut(Block) -> ControlFlow<()>;

/// Reads a file of any format but Parquet, which has its own schema.
pub fn scan(source: Source, visit: Visit) -> Result<()> {
    let visit = &mut |mut block: Block| {
        block.set_nulls(&source.spec.nulls);
        visit(block)
    };
    match source.format()? {
        FileFormat::JsonLines => json_lines::scan(source, visit),
        FileFormat::Xlsx => footer::without(source, xlsx::scan, visit),
        FileFormat::Csv | FileFormat::Tsv => footer::without(source, csv::scan, visit),
        FileFormat::Parquet => Err(source.error("a Parquet file cannot be read together with files of other formats")),
    }
}

const NOT_UTF8: &str = "the text is not UTF-8; set `encoding`, for example to windows-1252";

fn row_too_long() -> String {
    format!("the row is longer than the limit of {} MiB", MAX_ROW_BYTES >> 20)
}
