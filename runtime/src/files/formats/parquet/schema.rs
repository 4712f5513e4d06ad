//! What a Parquet file's footer says of its columns.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Fields, Schema};
use downdraft_dialects::{MAX_PRECISION, Type};
use itertools::Itertools;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::errors::Result;
use parquet::file::reader::ChunkReader;
use parquet::schema::types::{SchemaDescriptor, Type as Stored, TypePtr};

/// What a primitive column holds, where Arrow's type does not tell.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Leaf {
    Ordinary,
    /// The timestamp of Hive, Impala and Spark: nanoseconds, and a Julian day.
    Int96,
    /// Months, days and milliseconds.
    Interval,
    Enum,
    Uuid,
    Json,
}

/// The footer, and the kind of each primitive column in the file's order.
pub fn load(file: &impl ChunkReader) -> Result<(ArrowReaderMetadata, Vec<Leaf>)> {
    // The writer's Arrow schema only adds dictionaries, views and zones, which are of no use here.
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let mut metadata = ArrowReaderMetadata::load(file, options.clone())?;
    let leaves: Vec<_> = metadata.parquet_schema().columns().iter().map(|column| leaf_of(column.self_type())).collect();
    if leaves.iter().any(|leaf| matches!(leaf, Leaf::Int96 | Leaf::Interval | Leaf::Enum)) {
        let schema = SchemaDescriptor::new(relabelled(&metadata.parquet_schema().root_schema_ptr())?);
        metadata = ArrowReaderMetadata::load(file, options.with_parquet_schema(Arc::new(schema)))?;
    }
    // Views share a dictionary's bytes, so that a batch can be measured before its values are copied out.
    let viewed = Arc::new(Schema::new(metadata.schema().fields().iter().map(with_views).collect::<Fields>()));
    let viewed =
        ArrowReaderMetadata::try_new(metadata.metadata().clone(), ArrowReaderOptions::new().with_schema(viewed));
    Ok((viewed.unwrap_or(metadata), leaves))
}

fn leaf_of(stored: &Stored) -> Leaf {
    let info = stored.get_basic_info();
    match (info.logical_type_ref(), info.converted_type()) {
        _ if stored.get_physical_type() == Physical::INT96 => Leaf::Int96,
        (_, ConvertedType::INTERVAL) => Leaf::Interval,
        (Some(LogicalType::Enum), _) | (_, ConvertedType::ENUM) => Leaf::Enum,
        (Some(LogicalType::Json), _) | (_, ConvertedType::JSON) => Leaf::Json,
        (Some(LogicalType::Uuid), _) => Leaf::Uuid,
        _ => Leaf::Ordinary,
    }
}

/// Arrow's reader wraps an INT96 around and drops an interval's months. So it is asked for their twelve bytes.
fn relabelled(stored: &TypePtr) -> Result<TypePtr> {
    if let Stored::GroupType { basic_info, fields } = &**stored {
        let fields = fields.iter().map(relabelled).try_collect()?;
        return Ok(Arc::new(Stored::GroupType { basic_info: basic_info.clone(), fields }));
    }
    let of_type = |physical| Stored::primitive_type_builder(stored.name(), physical);
    let builder = match leaf_of(stored) {
        Leaf::Int96 | Leaf::Interval => of_type(Physical::FIXED_LEN_BYTE_ARRAY).with_length(12),
        Leaf::Enum => of_type(Physical::BYTE_ARRAY).with_logical_type(Some(LogicalType::String)),
        _ => return Ok(stored.clone()),
    };
    builder.with_repetition(stored.get_basic_info().repetition()).build().map(Arc::new)
}

fn with_views(field: &FieldRef) -> FieldRef {
    let ty = match field.data_type() {
        DataType::Utf8 => DataType::Utf8View,
        DataType::Binary => DataType::BinaryView,
        DataType::List(item) => DataType::List(with_views(item)),
        DataType::Map(entries, sorted) => DataType::Map(with_views(entries), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(with_views).collect()),
        _ => return field.clone(),
    };
    Arc::new((**field).clone().with_data_type(ty))
}

pub fn type_of(stored: &DataType, leaf: Leaf) -> Type {
    match stored {
        nested if nested.is_nested() => Type::Json,
        _ if leaf == Leaf::Int96 => Type::Timestamp(6),
        _ if leaf == Leaf::Interval => Type::Text,
        _ if leaf == Leaf::Uuid => Type::Uuid,
        _ if leaf == Leaf::Json => Type::Json,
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
        DataType::Binary | DataType::BinaryView | DataType::FixedSizeBinary(_) => Type::Binary,
        _ => Type::Text,
    }
}

/// Whether the column holds a VARIANT, whose bytes are a format of their own.
pub fn has_variant(stored: &Stored) -> bool {
    matches!(stored.get_basic_info().logical_type_ref(), Some(LogicalType::Variant(_)))
        || (stored.is_group() && stored.get_fields().iter().any(|field| has_variant(field)))
}

/// As in any other format, a column without a name is `column_N`, and the second `name` is `name_2`.
pub fn names_of(fields: &Fields) -> Vec<String> {
    let (written, mut taken): (HashSet<_>, _) = (fields.iter().map(|field| field.name()).collect(), HashSet::new());
    let name = |(position, field): (usize, &FieldRef)| {
        let own = if field.name().is_empty() { format!("column_{}", position + 1) } else { field.name().clone() };
        let numbered = (2..).map(|number| format!("{own}_{number}")).filter(|name| !written.contains(name));
        std::iter::once(own.clone()).chain(numbered).find(|name| taken.insert(name.clone())).unwrap_or_default()
    };
    fields.iter().enumerate().map(name).collect()
}
