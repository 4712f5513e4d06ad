//! Sort and comparison keys that give SQL's results in Arrow, which distinguishes `-0.0` from `0.0` and one NaN from
//! another, and holds a `numeric` as text.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, BinaryArray, BooleanArray, Float32Array, Float64Array, RecordBatch, StringArray,
};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use arrow::row::{OwnedRow, RowConverter, Rows, SortField};
use downdraft_compiler::ir::{Column, SortKey};
use downdraft_dialects::Type;
use downdraft_dialects::values::Numeric;

use crate::batch::arrow_type;
use crate::engine::fusion::sort_options;
use crate::engine::rows::position;
use crate::error::Result;

/// `None` where a value is its own key.
pub fn key_type(ty: &Type) -> Option<Type> {
    match ty {
        Type::Real | Type::Double => Some(ty.clone()),
        Type::Numeric => Some(Type::Binary),
        _ => None,
    }
}

pub fn of(values: &ArrayRef, ty: &Type) -> ArrayRef {
    match ty {
        Type::Real => {
            let reals = values.as_primitive::<Float32Type>();
            Arc::new(reals.unary::<_, Float32Type>(|value| if value.is_nan() { f32::NAN.abs() } else { value + 0.0 }))
        }
        Type::Double => Arc::new(values.as_primitive::<Float64Type>().unary::<_, Float64Type>(canonical)),
        Type::Numeric => {
            Arc::new(values.as_string::<i32>().iter().map(|text| text.map(Numeric::key)).collect::<BinaryArray>())
        }
        _ => values.clone(),
    }
}

pub fn canonical(value: f64) -> f64 {
    if value.is_nan() { f64::NAN.abs() } else { value + 0.0 }
}

/// Bytes that order as the values do, and that [`unpack`] reads them from: the key, the value and the value's length.
pub fn pack(values: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
    let packed = |key: &[u8], value: &[u8]| [key, value, &(value.len() as u32).to_le_bytes()].concat();
    if *ty == Type::Numeric {
        let texts = values.as_string::<i32>().iter();
        let bytes = texts.map(|text| text.map(|text| packed(&Numeric::key(text), text.as_bytes())));
        return Ok(Arc::new(bytes.collect::<BinaryArray>()));
    }
    let double = |value: f64| {
        let bits = canonical(value).to_bits();
        let key = if bits >> 63 == 1 { !bits } else { bits | 1 << 63 };
        packed(&key.to_be_bytes(), &value.to_le_bytes())
    };
    let doubles = arrow::compute::cast(values, &DataType::Float64)?;
    Ok(Arc::new(doubles.as_primitive::<Float64Type>().iter().map(|value| value.map(double)).collect::<BinaryArray>()))
}

pub fn unpack(packed: &ArrayRef, ty: &Type) -> ArrayRef {
    let values = packed.as_binary::<i32>().iter().map(|bytes| {
        let (rest, length) = bytes?.split_last_chunk()?;
        Some(&rest[rest.len() - u32::from_le_bytes(*length) as usize..])
    });
    let double = |bytes: Option<&[u8]>| Some(f64::from_le_bytes(bytes?.try_into().ok()?));
    match ty {
        Type::Real => Arc::new(values.map(|bytes| Some(double(bytes)? as f32)).collect::<Float32Array>()),
        Type::Double => Arc::new(values.map(double).collect::<Float64Array>()),
        _ => Arc::new(values.map(|bytes| str::from_utf8(bytes?).ok()).collect::<StringArray>()),
    }
}

/// Turns some columns of each row into bytes that order as the rows do.
pub struct Encoder {
    converter: RowConverter,
    columns: Vec<(usize, Type)>,
}

impl Encoder {
    pub fn new(columns: &[Column], keys: &[SortKey]) -> Result<Self> {
        let field = |key: &SortKey| {
            let ty = &key.column.ty;
            SortField::new_with_options(arrow_type(key_type(ty).as_ref().unwrap_or(ty)), sort_options(key))
        };
        let mut fields: Vec<_> = keys.iter().map(field).collect();
        // Arrow counts the rows by their first column.
        fields.extend(keys.is_empty().then(|| SortField::new(DataType::Boolean)));
        let columns = keys.iter().map(|key| Ok((position(columns, &key.column)?, key.column.ty.clone())));
        Ok(Self { converter: RowConverter::new(fields)?, columns: columns.collect::<Result<_>>()? })
    }

    pub fn ascending(columns: &[Column], keys: &[Column]) -> Result<Self> {
        Self::new(columns, &keys.iter().map(Column::ascending).collect::<Vec<_>>())
    }

    pub fn encode(&self, batch: &RecordBatch) -> Result<Rows> {
        let mut keys: Vec<_> = self.columns.iter().map(|(position, ty)| of(batch.column(*position), ty)).collect();
        if keys.is_empty() {
            keys.push(Arc::new(BooleanArray::new_null(batch.num_rows())));
        }
        Ok(self.converter.convert_columns(&keys)?)
    }
}

/// Finds where the runs of equal keys begin, in one batch after another.
pub struct Runs {
    encoder: Encoder,
    last: Option<OwnedRow>,
}

impl Runs {
    pub fn new(encoder: Encoder) -> Self {
        Self { encoder, last: None }
    }

    pub fn starts(&mut self, batch: &RecordBatch) -> Result<BooleanBuffer> {
        Ok(self.read(batch)?.starts)
    }

    pub fn read(&mut self, batch: &RecordBatch) -> Result<Keys> {
        let keys = self.encoder.encode(batch)?;
        let (mut before, mut first_out_of_order) = (self.last.as_ref().map(OwnedRow::row), None);
        let starts = BooleanBuffer::collect_bool(keys.num_rows(), |row| {
            let order = before.replace(keys.row(row)).cmp(&Some(keys.row(row)));
            if order.is_gt() {
                first_out_of_order.get_or_insert(row);
            }
            order.is_ne()
        });
        self.last = before.map(|key| key.owned());
        Ok(Keys { keys, starts, first_out_of_order })
    }
}

pub struct Keys {
    pub keys: Rows,
    pub starts: BooleanBuffer,
    pub first_out_of_order: Option<usize>,
}
