//! How rows are held in Arrow. Columns are matched by position, never by name.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BooleanArray, Date32Array, Decimal128Array, Float32Array, Float64Array,
    Int64Array, RecordBatch, RecordBatchOptions, StringArray, Time64MicrosecondArray, TimestampMicrosecondArray,
};
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Field, Float32Type, Float64Type, Int64Type, Schema, SchemaRef,
    Time64MicrosecondType, TimeUnit, TimestampMicrosecondType,
};
use arrow::temporal_conversions::time_to_time64us;
use downdraft_dialects::{Decimal, MAX_PRECISION, Type, Value};
use futures::stream::BoxStream;

use crate::error::Result;

/// A lazy stream of batches: nothing is read before the first poll.
pub type Batches = BoxStream<'static, Result<RecordBatch>>;

/// A batch ends with the row that reaches either limit, so that a stream's memory does not depend on its rows' width.
pub const BATCH_ROWS: usize = 8192;
pub const BATCH_BYTES: usize = 2 << 20;

/// Whether a batch that is being filled must end.
pub fn is_full(rows: usize, bytes: usize) -> bool {
    rows >= BATCH_ROWS || bytes >= BATCH_BYTES
}

/// How many rows of this size make a batch, for a reader that must know beforehand.
pub fn rows_per_batch(row_bytes: usize) -> usize {
    (BATCH_BYTES / row_bytes.max(1)).clamp(1, BATCH_ROWS)
}

/// Alike types share one Arrow type. PostgreSQL's infinite dates and timestamps are the type's extremes.
pub fn arrow_type(ty: &Type) -> DataType {
    match ty {
        Type::Boolean => DataType::Boolean,
        Type::SmallInt | Type::Int | Type::BigInt => DataType::Int64,
        Type::Decimal { scale, .. } => DataType::Decimal128(MAX_PRECISION, *scale as i8),
        Type::Real => DataType::Float32,
        Type::Double => DataType::Float64,
        Type::Date => DataType::Date32,
        Type::Time => DataType::Time64(TimeUnit::Microsecond),
        Type::Timestamp(_) | Type::TimestampTz(_) => DataType::Timestamp(TimeUnit::Microsecond, None),
        Type::Binary => DataType::Binary,
        Type::Text | Type::Varchar(_) | Type::Char(_) | Type::Numeric | Type::Uuid | Type::Json | Type::Other(_) => {
            DataType::Utf8
        }
    }
}

fn schema_of(types: impl Iterator<Item = DataType>) -> SchemaRef {
    let fields = types.enumerate().map(|(position, ty)| Field::new(format!("c{position}"), ty, true));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

pub fn schema<'a>(types: impl IntoIterator<Item = &'a Type>) -> SchemaRef {
    schema_of(types.into_iter().map(arrow_type))
}

/// Takes the row count too, since a batch may have no columns.
pub fn batch(columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let schema = schema_of(columns.iter().map(|column| column.data_type().clone()));
    Ok(RecordBatch::try_new_with_options(schema, columns, &RecordBatchOptions::new().with_row_count(Some(rows)))?)
}

/// One value, for messages and small results. A date or timestamp beyond the calendar comes as text.
pub fn value_at(array: &dyn Array, row: usize) -> Value {
    let infinity = |negative: bool| Value::Text(if negative { "-infinity" } else { "infinity" }.into());
    match array.data_type() {
        _ if array.is_null(row) => Value::Null,
        DataType::Boolean => Value::Boolean(array.as_boolean().value(row)),
        DataType::Int64 => Value::Integer(array.as_primitive::<Int64Type>().value(row)),
        DataType::Decimal128(_, scale) => {
            Value::Decimal(Decimal { units: array.as_primitive::<Decimal128Type>().value(row), scale: *scale as u8 })
        }
        DataType::Float32 => Value::Float(array.as_primitive::<Float32Type>().value(row).into()),
        DataType::Float64 => Value::Float(array.as_primitive::<Float64Type>().value(row)),
        DataType::Date32 => {
            let dates = array.as_primitive::<Date32Type>();
            dates.value_as_date(row).map_or_else(|| infinity(dates.value(row) < 0), Value::Date)
        }
        DataType::Time64(_) => {
            let time = array.as_primitive::<Time64MicrosecondType>().value_as_time(row);
            time.map_or_else(|| Value::Text("24:00:00".into()), Value::Time)
        }
        DataType::Timestamp(..) => {
            let stamps = array.as_primitive::<TimestampMicrosecondType>();
            stamps.value_as_datetime(row).map_or_else(|| infinity(stamps.value(row) < 0), Value::Timestamp)
        }
        DataType::Binary => Value::Binary(array.as_binary::<i32>().value(row).into()),
        _ => Value::Text(array.as_string::<i32>().value(row).into()),
    }
}

/// An array of values that are all of the type, or NULL.
pub fn array_of<'a>(values: impl IntoIterator<Item = &'a Value>, ty: &Type) -> ArrayRef {
    macro_rules! collect {
        ($array:ty, $variant:ident($value:ident) => $native:expr) => {
            <$array>::from_iter(values.into_iter().map(|value| match value {
                Value::$variant($value) => Some($native),
                other => {
                    debug_assert!(other.is_null(), "{other:?} is not of the type {ty}");
                    None
                }
            }))
        };
    }
    match arrow_type(ty) {
        DataType::Boolean => Arc::new(collect!(BooleanArray, Boolean(value) => *value)),
        DataType::Int64 => Arc::new(collect!(Int64Array, Integer(value) => *value)),
        decimal @ DataType::Decimal128(..) => {
            Arc::new(collect!(Decimal128Array, Decimal(value) => value.units).with_data_type(decimal))
        }
        DataType::Float32 => Arc::new(collect!(Float32Array, Float(value) => *value as f32)),
        DataType::Float64 => Arc::new(collect!(Float64Array, Float(value) => *value)),
        DataType::Date32 => Arc::new(collect!(Date32Array, Date(value) => Date32Type::from_naive_date(*value))),
        DataType::Time64(_) => Arc::new(collect!(Time64MicrosecondArray, Time(value) => time_to_time64us(*value))),
        DataType::Timestamp(..) => {
            Arc::new(collect!(TimestampMicrosecondArray, Timestamp(value) => value.and_utc().timestamp_micros()))
        }
        DataType::Binary => Arc::new(collect!(BinaryArray, Binary(value) => value)),
        _ => Arc::new(collect!(StringArray, Text(value) => value)),
    }
}
