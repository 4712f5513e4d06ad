use std::ops::Range;
use std::sync::Arc;
use std::thread;

use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Decimal128Type, Field, Int64Type, TimeUnit};
use arrow::error::ArrowError;
use arrow::json::writer::{EncoderOptions, make_encoder};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use downdraft_compiler::ir::FileScan;
use downdraft_dialects::{MAX_PRECISION, Type};
use itertools::Itertools;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::LogicalType;

use super::lanes::Lanes;
use super::{Visit, row_groups};
use crate::batch::{BATCH_ROWS, arrow_type};
use crate::error::{Error, Result};
use crate::files::block::{Block, Kind, Row, Span};
use crate::files::locate::Source;
use crate::files::names::arrange;

pub struct Parquet<'a> {
    pub source: Source<'a>,
    pub metadata: ArrowReaderMetadata,
    pub names: Arc<Vec<String>>,
    pub types: Vec<Type>,
}

impl<'a> Parquet<'a> {
    pub fn open(source: Source<'a>) -> Result<Self> {
        let file = source.open()?;
        // The writer's Arrow schema only adds dictionaries, views and zones, which are of no use here.
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let metadata = ArrowReaderMetadata::load(&file, options).map_err(|error| unreadable(source, error))?;
        let fields = metadata.schema().fields().iter().zip(metadata.parquet_schema().root_schema().get_fields());
        let (names, types) = fields
            .map(|(field, stored)| {
                (field.name().clone(), type_of(field.data_type(), stored.get_basic_info().logical_type_ref()))
            })
            .unzip();
        Ok(Self { source, metadata, names: Arc::new(names), types })
    }

    pub fn rows(&self) -> u64 {
        self.metadata.metadata().file_metadata().num_rows().unsigned_abs()
    }

    /// Reads the `wanted` ones of the source's columns, from the row groups that may hold rows that the scan needs.
    pub fn scan(&self, scan: &FileScan, wanted: &[usize], visit: Visit) -> Result<()> {
        let positions = arrange(scan.info.columns.iter().map(|(name, _)| name.as_str()), &self.names, &scan.spec);
        let columns = wanted.iter().filter_map(|column| Some((positions[*column]?, &scan.info.columns[*column].1)));
        let columns: Vec<_> = columns.sorted_by_key(|(position, _)| *position).collect();
        let groups = self.metadata.metadata().row_groups();
        let needed: Vec<_> =
            row_groups::needed(self, scan, &positions).into_iter().positions(|needed| needed).collect();
        let mut first_lines = vec![1];
        for group in groups {
            first_lines.push(group.num_rows().unsigned_abs().saturating_add(first_lines[first_lines.len() - 1]));
        }
        let positions: Vec<_> = columns.iter().map(|(position, _)| *position).collect();
        thread::scope(|scope| {
            let lanes = Lanes::start(scope, self, &positions, &needed);
            for (start, end) in needed.iter().map(|group| (first_lines[*group], first_lines[group + 1])) {
                for line in (start..end).step_by(BATCH_ROWS) {
                    let rows = (end - line).min(BATCH_ROWS as u64);
                    if visit(self.block(lanes.next(rows as usize)?, &columns, line..line + rows)?).is_break() {
                        return Ok(());
                    }
                }
            }
            Ok(())
        })
    }

    /// A column that is wanted in another type than it has goes through its text, as in any other format.
    fn block(&self, arrays: Vec<Option<ArrayRef>>, columns: &[(usize, &Type)], lines: Range<u64>) -> Result<Block> {
        let mut block = Block { names: self.names.clone(), arrays, ..Block::default() };
        let mut retyped = Vec::new();
        for &(position, wanted) in columns {
            let own = &self.types[position];
            let fits = own == wanted || (own.is_integer() && *wanted == Type::BigInt);
            if let Some(array) = block.arrays[position].take_if(|_| !fits) {
                let kind = if own.is_text() { Kind::String } else { Kind::Plain };
                retyped.push((position, kind, spelled(&array).map_err(|error| self.column_error(position, error))?));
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

    pub fn column_error(&self, position: usize, error: ArrowError) -> Error {
        self.source.error(format!("column `{}`: {error}", self.names[position]))
    }
}

pub fn unreadable(source: Source, error: impl std::fmt::Display) -> Error {
    source.error(format!("this is not a readable Parquet file: {error}"))
}

fn type_of(stored: &DataType, logical: Option<&LogicalType>) -> Type {
    match stored {
        DataType::FixedSizeBinary(16) if logical == Some(&LogicalType::Uuid) => Type::Uuid,
        DataType::Utf8 if logical == Some(&LogicalType::Json) => Type::Json,
        DataType::Boolean => Type::Boolean,
        DataType::Int8 | DataType::Int16 | DataType::UInt8 => Type::SmallInt,
        DataType::Int32 | DataType::UInt16 => Type::Int,
        DataType::Int64 | DataType::UInt32 => Type::BigInt,
        DataType::UInt64 => Type::decimal(20, 0),
        DataType::Float16 | DataType::Float32 => Type::Real,
        DataType::Float64 => Type::Double,
        DataType::Decimal32(precision, scale)
        | DataType::Decimal64(precision, scale)
        | DataType::Decimal128(precision, scale)
        | DataType::Decimal256(precision, scale) => match u8::try_from(*scale) {
            Ok(scale) if *precision <= MAX_PRECISION => Type::decimal(*precision, scale),
            _ => Type::Numeric,
        },
        DataType::Date32 | DataType::Date64 => Type::Date,
        DataType::Time32(_) | DataType::Time64(_) => Type::Time,
        DataType::Timestamp(_, None) => Type::Timestamp(6),
        DataType::Timestamp(_, Some(_)) => Type::TimestampTz(6),
        DataType::Binary | DataType::FixedSizeBinary(_) => Type::Binary,
        nested if nested.is_nested() => Type::Json,
        _ => Type::Text,
    }
}

/// The array in the form in which batches hold its type.
pub fn held_as(array: &ArrayRef, ty: &Type) -> std::result::Result<ArrayRef, ArrowError> {
    let cast = |array: &dyn Array, to: &DataType| {
        cast_with_options(array, to, &CastOptions { safe: false, ..Default::default() })
    };
    match array.data_type() {
        DataType::Timestamp(TimeUnit::Nanosecond, _) => {
            let rounded = |nanos: i64| nanos.saturating_add(500).div_euclid(1000);
            let micros = cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().unary::<_, Int64Type>(rounded);
            cast(&micros, &arrow_type(ty))
        }
        // A cast would check each value, though no decimal is too wide for this.
        DataType::Decimal128(..) if *ty != Type::Numeric => {
            Ok(Arc::new(array.as_primitive::<Decimal128Type>().clone().with_data_type(arrow_type(ty))))
        }
        DataType::FixedSizeBinary(_) if *ty == Type::Uuid => {
            let spelled = |bytes: Option<&[u8]>| Some(uuid::Uuid::from_slice(bytes?).ok()?.to_string());
            Ok(Arc::new(array.as_fixed_size_binary().iter().map(spelled).collect::<StringArray>()))
        }
        nested if nested.is_nested() => as_json(array),
        _ => cast(array, &arrow_type(ty)),
    }
}

fn as_json(array: &ArrayRef) -> std::result::Result<ArrayRef, ArrowError> {
    let field = Arc::new(Field::new("", array.data_type().clone(), true));
    let options = EncoderOptions::default().with_explicit_nulls(true);
    let mut encoder = make_encoder(&field, array, &options)?;
    let texts = (0..array.len()).map(|row| {
        array.is_valid(row).then(|| {
            let mut json = Vec::new();
            encoder.encode(row, &mut json);
            String::from_utf8(json).expect("JSON is UTF-8")
        })
    });
    Ok(Arc::new(texts.collect::<StringArray>()))
}

fn spelled(array: &ArrayRef) -> std::result::Result<StringArray, ArrowError> {
    // Old writers store text as bytes.
    if let DataType::Binary = array.data_type() {
        return StringArray::try_from_binary(array.as_binary().clone());
    }
    let options = FormatOptions::new().with_timestamp_format(Some("%F %T%.f"));
    let formatter = ArrayFormatter::try_new(array, &options)?;
    (0..array.len()).map(|row| array.is_valid(row).then(|| formatter.value(row).try_to_string()).transpose()).collect()
}
