use std::io::{self, Write};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, Schema, TimeUnit, TimestampMicrosecondType};
use arrow::error::ArrowError;
use downdraft_dialects::Type;
use itertools::Itertools;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;

use crate::batch::arrow_type;

/// A row group is held in memory until it is complete.
const ROW_GROUP_BYTES: usize = 32 << 20;

/// Even an empty dictionary takes about 75 KB. Too many would end a row group after each batch, and swell the footer.
const MOST_DICTIONARIES: usize = 200;

const UTC: &str = "+00:00";

pub fn write(
    out: &mut (dyn Write + Send),
    names: &[String],
    types: &[Type],
    batches: impl Iterator<Item = RecordBatch>,
) -> io::Result<()> {
    encode(out, names, types, batches).map_err(|error| match error {
        ParquetError::External(cause) => io::Error::other(cause),
        other => io::Error::other(other),
    })
}

fn encode(
    out: &mut (dyn Write + Send),
    names: &[String],
    types: &[Type],
    batches: impl Iterator<Item = RecordBatch>,
) -> Result<(), ParquetError> {
    let fields: Vec<_> = names.iter().zip(types).map(|(name, ty)| Field::new(name, stored_type(ty), true)).collect();
    let schema = Arc::new(Schema::new(fields));
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
    let properties = properties.set_dictionary_enabled(names.len() <= MOST_DICTIONARIES).build();
    let mut writer = ArrowWriter::try_new(out, schema.clone(), Some(properties))?;
    for batch in batches {
        let arrays = batch.columns().iter().zip(schema.fields()).map(|(array, field)| stored(array, field.data_type()));
        writer.write(&RecordBatch::try_new(schema.clone(), arrays.try_collect()?)?)?;
        if writer.memory_size() > ROW_GROUP_BYTES {
            writer.flush()?;
        }
    }
    writer.close().map(drop)
}

/// Narrower than what batches hold, so that other programs see the column's own type.
fn stored_type(ty: &Type) -> DataType {
    match ty {
        Type::SmallInt => DataType::Int16,
        Type::Int => DataType::Int32,
        Type::Decimal { precision, scale } => DataType::Decimal128(*precision, *scale as i8),
        Type::TimestampTz(_) => DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into())),
        _ => arrow_type(ty),
    }
}

fn stored(array: &ArrayRef, ty: &DataType) -> Result<ArrayRef, ArrowError> {
    match ty {
        DataType::Timestamp(_, Some(_)) => {
            Ok(Arc::new(array.as_primitive::<TimestampMicrosecondType>().clone().with_timezone(UTC)))
        }
        _ => cast_with_options(array, ty, &CastOptions { safe: false, ..CastOptions::default() }),
    }
}
