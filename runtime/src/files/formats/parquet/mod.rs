//! Parquet files, whose columns have types of their own.

mod chunks;
mod lanes;
mod nested;
mod row_groups;
mod schema;
mod values;

use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;
use std::thread;

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::DataType;
use downdraft_compiler::ir::FileScan;
use downdraft_dialects::Type;
use itertools::Itertools;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::basic::Compression;
use parquet::file::metadata::ColumnChunkMetaData;

use self::chunks::Chunks;
use self::lanes::Lanes;
use self::schema::Leaf;
use super::Visit;
use crate::error::{Error, Result};
use crate::files::block::{Block, Kind, Row, Span};
use crate::files::locate::Source;
use crate::files::names::arrange;
use crate::files::stated::StatedType;

pub struct Parquet<'a> {
    source: Source<'a>,
    bytes: Chunks,
    metadata: ArrowReaderMetadata,
    pub names: Arc<Vec<String>>,
    types: Vec<Type>,
    /// The primitive columns. A nested column may have several.
    leaves: Vec<Leaf>,
    /// For each column, where `leaves` and each row group have its own.
    leaf_ranges: Vec<Range<usize>>,
}

impl<'a> Parquet<'a> {
    pub fn open(source: Source<'a>) -> Result<Self> {
        let bytes = Chunks::whole(source.open()?);
        let (metadata, leaves) = schema::load(&bytes).map_err(|error| unreadable(source, error))?;
        let (fields, stored) = (metadata.schema().fields(), metadata.parquet_schema());
        if fields.len() != stored.root_schema().get_fields().len() {
            return Err(unreadable(source, "it has a struct without members"));
        }
        let roots: Vec<_> = (0..leaves.len()).map(|leaf| stored.get_column_root_idx(leaf)).collect();
        let first_leaf = |column: usize| roots.partition_point(|root| *root < column);
        let leaf_ranges: Vec<_> = (0..fields.len()).map(|column| first_leaf(column)..first_leaf(column + 1)).collect();
        let types = fields.iter().zip(&leaf_ranges).map(|(field, range)| {
            schema::type_of(field.data_type(), leaves.get(range.start).copied().unwrap_or(Leaf::Ordinary))
        });
        let (names, types) = (Arc::new(schema::names_of(fields)), types.collect());
        Ok(Self { source, bytes, metadata, names, types, leaves, leaf_ranges })
    }

    pub fn rows(&self) -> u64 {
        self.groups().map(|group| self.rows_in(group)).fold(0, u64::saturating_add)
    }

    pub fn stated_types(&self) -> Vec<StatedType> {
        let stated = |(position, ty): (usize, &Type)| {
            let is_all_null = |group| match self.chunks_of(group, position) {
                [chunk] => chunk.statistics().and_then(|own| own.null_count_opt()) == Some(self.rows_in(group)),
                _ => false,
            };
            let is_empty = match self.metadata.schema().field(position).data_type() {
                DataType::Null => true,
                stored if stored.is_nested() => self.rows() == 0,
                _ => self.groups().all(is_all_null),
            };
            StatedType { ty: ty.clone(), is_empty, largest_integer: row_groups::largest_integer(self, position) }
        };
        self.types.iter().enumerate().map(stated).collect()
    }

    /// Reads the `wanted` ones of the source's columns, from the row groups that may hold rows that the scan needs.
    pub fn scan(&self, scan: &FileScan, wanted: &[usize], visit: Visit) -> Result<()> {
        let positions = arrange(scan.info.columns.iter().map(|(name, _)| name.as_str()), &self.names, &scan.spec);
        let columns = wanted.iter().filter_map(|column| Some((positions[*column]?, &scan.info.columns[*column].1)));
        let columns: Vec<_> = columns.sorted_by_key(|(position, _)| *position).collect();
        let needed: Vec<_> =
            row_groups::needed(self, scan, &positions).into_iter().positions(|needed| needed).collect();
        let mut first_lines = vec![1];
        for group in self.groups() {
            first_lines.push(self.rows_in(group).saturating_add(first_lines[group]));
        }
        let positions: Vec<_> = columns.iter().map(|(position, _)| *position).collect();
        positions.iter().try_for_each(|position| self.require_support(*position))?;
        thread::scope(|scope| {
            let mut lanes = Lanes::start(scope, self, &positions, &needed);
            for (mut line, end) in needed.iter().map(|group| (first_lines[*group], first_lines[group + 1])) {
                while line < end {
                    let (rows, arrays) = lanes.next(end - line)?;
                    let lines = line..line + rows as u64;
                    line = lines.end;
                    if visit(self.block(arrays, &columns, lines)?).is_break() {
                        return Ok(());
                    }
                }
            }
            Ok(())
        })
    }

    fn require_support(&self, position: usize) -> Result<()> {
        if schema::has_variant(&self.metadata.parquet_schema().root_schema().get_fields()[position]) {
            return Err(self.column_error(position, "VARIANT is not read; export it as JSON, or leave the column out"));
        }
        let mut chunks = self.groups().flat_map(|group| self.chunks_of(group, position));
        if chunks.any(|chunk| chunk.compression() == Compression::LZO) {
            return Err(self.column_error(position, "LZO is not read; export the file with Snappy or Zstandard"));
        }
        Ok(())
    }

    /// A column that is wanted in another type than it has goes through its text, as in any other format.
    fn block(&self, arrays: Vec<Option<ArrayRef>>, columns: &[(usize, &Type)], lines: Range<u64>) -> Result<Block> {
        let mut block = Block { names: self.names.clone(), arrays, ..Block::default() };
        let mut retyped = Vec::new();
        for &(position, wanted) in columns {
            let Some(array) = block.arrays[position].take() else { continue };
            let (own, failed) = (&self.types[position], |error| self.column_error(position, error));
            block.arrays[position] = values::widened(&array, own, wanted).map_err(failed)?;
            if block.arrays[position].is_none() {
                let kind = if own.is_text() { Kind::Text } else { Kind::Plain };
                retyped.push((position, kind, values::spelled(&array, own).map_err(failed)?));
            }
        }
        if retyped.is_empty() {
            return Ok(Block { typed_lines: lines, ..block });
        }
        for (row, line) in lines.enumerate() {
            let (start, first_span) = (block.text.len(), block.spans.len());
            for (position, kind, texts) in retyped.iter().filter(|(_, _, texts)| texts.is_valid(row)) {
                if block.text.len() > start {
                    block.store(",");
                }
                let span = Span::new(block.store(texts.value(row)), *kind);
                block.spans.resize(first_span + position, Span::NULL);
                block.spans.push(span);
            }
            let (raw, cells) = (start..block.text.len(), first_span..block.spans.len());
            block.rows.push(Row { line, raw, cells, problem: None });
        }
        Ok(block)
    }

    fn groups(&self) -> Range<usize> {
        0..self.metadata.metadata().num_row_groups()
    }

    fn rows_in(&self, group: usize) -> u64 {
        self.metadata.metadata().row_group(group).num_rows().unsigned_abs()
    }

    fn chunks_of(&self, group: usize, column: usize) -> &[ColumnChunkMetaData] {
        &self.metadata.metadata().row_group(group).columns()[self.leaf_ranges[column].clone()]
    }

    fn leaves_of(&self, column: usize) -> &[Leaf] {
        &self.leaves[self.leaf_ranges[column].clone()]
    }

    fn column_error(&self, position: usize, cause: impl Display) -> Error {
        self.source.error(format!("column `{}`: {cause}", self.names[position]))
    }
}

fn unreadable(source: Source, cause: impl Display) -> Error {
    let cause = cause.to_string();
    // The bytes could not be had, which says nothing of the file.
    match cause.split_once("External: ").filter(|_| source.object.is_some()) {
        Some((_, cause)) => source.error(cause),
        None => source.error(format!("this is not a readable Parquet file: {cause}")),
    }
}
