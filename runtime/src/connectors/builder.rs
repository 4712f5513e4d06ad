//! Collects the values that a database sends, row by row, into batches of the wanted types.

use std::mem::replace;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryArray, BooleanArray, Date32Array, Decimal128Array, Float32Array, Float64Array, Int64Array,
    NullBufferBuilder, RecordBatch, StringArray, Time64MicrosecondArray, TimestampMicrosecondArray,
};
use arrow::buffer::{Buffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow::datatypes::ArrowNativeType;
use downdraft_dialects::Type;

use super::cell::{Cell, Unfit};
use super::{DriverResult, Query, RowSender, Shape, convert};
use crate::batch::{BATCH_BYTES, arrow_type, batch};

/// Sends full batches to the receiver. After an error, or once the receiver is gone, the connector only drains rows.
pub struct Outlet {
    pub builder: BatchBuilder,
    out: Option<RowSender>,
}

impl Outlet {
    pub fn new(query: &Query, out: RowSender) -> Self {
        Self { builder: BatchBuilder::new(query), out: Some(out) }
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        self.out.is_some()
    }

    pub async fn flush(&mut self) {
        let Some(out) = self.out.take() else { return };
        let batch = self.builder.take();
        let fits = batch.is_ok();
        self.out = (out.send(batch).await.is_ok() && fits).then_some(out);
    }

    pub async fn finish(mut self) {
        if !self.builder.is_empty() {
            self.flush().await;
        }
    }
}

pub struct BatchBuilder {
    shape: Shape,
    columns: Vec<ColumnBuilder>,
    most_rows: usize,
    rows: usize,
    bytes: usize,
    /// The first invalid value. It is reported once its row is complete, so that the message can name the row.
    unfit: Option<(usize, usize, Unfit)>,
}

impl BatchBuilder {
    pub fn new(query: &Query) -> Self {
        let columns = query.shape.types.iter().map(ColumnBuilder::new).collect();
        Self { shape: query.shape.clone(), columns, most_rows: query.batch_rows, rows: 0, bytes: 0, unfit: None }
    }

    /// A query may give more columns than this, since SQL cannot select none.
    pub fn width(&self) -> usize {
        self.columns.len()
    }

    #[inline(always)]
    pub fn push(&mut self, column: usize, cell: Result<Cell, Unfit>) {
        match cell {
            Ok(cell) => {
                self.bytes += match cell {
                    Cell::Text(bytes) | Cell::Binary(bytes) => bytes.len() + 4,
                    _ => 8,
                };
                if self.columns[column].push(cell).is_none() {
                    self.reject(column, Unfit::new(cell, format_args!("is not a valid {}", self.shape.types[column])));
                }
            }
            Err(unfit) => self.reject(column, unfit),
        }
    }

    #[cold]
    fn reject(&mut self, column: usize, unfit: Unfit) {
        self.columns[column].push_null();
        self.unfit.get_or_insert((self.rows, column, unfit));
    }

    /// Tells whether it is time to [`take`](Self::take) the batch.
    #[inline]
    pub fn end_row(&mut self) -> bool {
        self.rows += 1;
        self.rows >= self.most_rows || self.bytes >= BATCH_BYTES || self.unfit.is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    pub fn take(&mut self) -> DriverResult<RecordBatch> {
        let mut arrays = Vec::with_capacity(self.columns.len());
        for (column, builder) in self.columns.iter_mut().enumerate() {
            arrays.push(builder.finish().unwrap_or_else(|(row, unfit)| {
                self.unfit.get_or_insert((row, column, unfit));
                arrow::array::new_null_array(&arrow_type(&builder.ty), self.rows)
            }));
        }
        let batch = batch(arrays, self.rows)?;
        (self.rows, self.bytes) = (0, 0);
        match self.unfit.take() {
            Some((row, column, unfit)) => Err(self.shape.unfit(&batch, row, column, &unfit)),
            None => Ok(batch),
        }
    }
}

struct ColumnBuilder {
    ty: Type,
    nulls: NullBufferBuilder,
    values: Values,
}

enum Values {
    Boolean(Vec<bool>),
    Integer(Vec<i64>),
    Decimal(Vec<i128>, u8),
    Real(Vec<f32>),
    Double(Vec<f64>),
    Date(Vec<i32>),
    Time(Vec<i64>),
    Timestamp(Vec<i64>),
    /// Text that is stored as it arrives.
    Text(Strings),
    /// Other types that Arrow holds as text.
    Spelled(Strings),
    Binary(Strings),
}

struct Strings {
    offsets: Vec<i32>,
    bytes: Vec<u8>,
}

impl Strings {
    #[inline(always)]
    fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        self.end();
    }

    #[inline(always)]
    fn end(&mut self) {
        self.offsets.push(self.bytes.len() as i32);
    }

    fn take(&mut self) -> (OffsetBuffer<i32>, Buffer) {
        let taken = (OffsetBuffer::new(take(&mut self.offsets)), take(&mut self.bytes).into_inner());
        self.offsets.push(0);
        taken
    }
}

/// Leaves room for a next batch of the same size.
fn take<T: ArrowNativeType>(values: &mut Vec<T>) -> ScalarBuffer<T> {
    let room = values.len().min(BATCH_BYTES);
    replace(values, Vec::with_capacity(room + room / 16)).into()
}

impl ColumnBuilder {
    fn new(ty: &Type) -> Self {
        let strings = || Strings { offsets: vec![0], bytes: Vec::new() };
        let values = match ty {
            Type::Boolean => Values::Boolean(Vec::new()),
            Type::SmallInt | Type::Int | Type::BigInt => Values::Integer(Vec::new()),
            Type::Decimal { scale, .. } => Values::Decimal(Vec::new(), *scale),
            Type::Real => Values::Real(Vec::new()),
            Type::Double => Values::Double(Vec::new()),
            Type::Date => Values::Date(Vec::new()),
            Type::Time => Values::Time(Vec::new()),
            Type::Timestamp(_) | Type::TimestampTz(_) => Values::Timestamp(Vec::new()),
            Type::Text | Type::Varchar(_) | Type::Json | Type::Other(_) => Values::Text(strings()),
            Type::Char(_) | Type::Numeric | Type::Uuid => Values::Spelled(strings()),
            Type::Binary => Values::Binary(strings()),
        };
        Self { ty: ty.clone(), nulls: NullBufferBuilder::new(0), values }
    }

    #[inline(always)]
    fn push(&mut self, cell: Cell) -> Option<()> {
        match (&mut self.values, cell) {
            (Values::Text(strings), Cell::Text(bytes)) => strings.push(bytes),
            (Values::Integer(values), Cell::Integer(value))
            | (Values::Time(values), Cell::Time(value))
            | (Values::Timestamp(values), Cell::Timestamp(value)) => values.push(value),
            (Values::Decimal(values, scale), Cell::Decimal(value)) if value.scale == *scale => values.push(value.units),
            (Values::Date(values), Cell::Date(value)) => values.push(value),
            _ => return self.push_converted(cell),
        }
        self.nulls.append_non_null();
        Some(())
    }

    fn push_converted(&mut self, cell: Cell) -> Option<()> {
        if matches!(cell, Cell::Null) {
            self.push_null();
            return Some(());
        }
        match &mut self.values {
            Values::Boolean(values) => values.push(convert::boolean(cell)?),
            Values::Integer(values) => values.push(convert::integer(cell)?),
            Values::Decimal(values, scale) => values.push(convert::decimal(cell, *scale)?),
            Values::Real(values) => values.push(convert::real(cell)?),
            Values::Double(values) => values.push(convert::double(cell)?),
            Values::Date(values) => values.push(convert::date(cell, &self.ty)?),
            Values::Time(values) => values.push(convert::time(cell)?),
            Values::Timestamp(values) => values.push(convert::timestamp(cell, &self.ty)?),
            Values::Text(strings) | Values::Spelled(strings) => {
                convert::text(cell, &self.ty, &mut strings.bytes)?;
                strings.end();
            }
            Values::Binary(strings) => match cell {
                Cell::Text(bytes) | Cell::Binary(bytes) => strings.push(bytes),
                _ => return None,
            },
        }
        self.nulls.append_non_null();
        Some(())
    }

    fn push_null(&mut self) {
        self.nulls.append_null();
        match &mut self.values {
            Values::Boolean(values) => values.push(false),
            Values::Integer(values) | Values::Time(values) | Values::Timestamp(values) => values.push(0),
            Values::Decimal(values, _) => values.push(0),
            Values::Real(values) => values.push(0.0),
            Values::Double(values) => values.push(0.0),
            Values::Date(values) => values.push(0),
            Values::Text(strings) | Values::Spelled(strings) | Values::Binary(strings) => strings.end(),
        }
    }

    /// Fails with the row of a text that is not UTF-8.
    fn finish(&mut self) -> Result<ArrayRef, (usize, Unfit)> {
        let nulls = self.nulls.finish();
        Ok(match &mut self.values {
            Values::Boolean(values) => Arc::new(BooleanArray::new(values.drain(..).collect(), nulls)),
            Values::Integer(values) => Arc::new(Int64Array::new(take(values), nulls)),
            Values::Decimal(values, _) => {
                Arc::new(Decimal128Array::new(take(values), nulls).with_data_type(arrow_type(&self.ty)))
            }
            Values::Real(values) => Arc::new(Float32Array::new(take(values), nulls)),
            Values::Double(values) => Arc::new(Float64Array::new(take(values), nulls)),
            Values::Date(values) => Arc::new(Date32Array::new(take(values), nulls)),
            Values::Time(values) => Arc::new(Time64MicrosecondArray::new(take(values), nulls)),
            Values::Timestamp(values) => Arc::new(TimestampMicrosecondArray::new(take(values), nulls)),
            Values::Text(strings) | Values::Spelled(strings) => Arc::new(utf8(strings.take(), nulls)?),
            Values::Binary(strings) => {
                let (offsets, bytes) = strings.take();
                Arc::new(BinaryArray::new(offsets, bytes, nulls))
            }
        })
    }
}

fn utf8(
    (offsets, bytes): (OffsetBuffer<i32>, Buffer),
    nulls: Option<NullBuffer>,
) -> Result<StringArray, (usize, Unfit)> {
    StringArray::try_new(offsets.clone(), bytes.clone(), nulls).map_err(|_| {
        let texts = offsets.windows(2).map(|ends| &bytes[ends[0] as usize..ends[1] as usize]);
        let (row, text) = texts.enumerate().find(|(_, text)| str::from_utf8(text).is_err()).unwrap_or_default();
        (row, Unfit::new(Cell::Text(text), "is not valid UTF-8"))
    })
}
