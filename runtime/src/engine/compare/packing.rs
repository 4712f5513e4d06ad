//! A cached table's decimals take 8 bytes each instead of 16, where they fit. They are often half of a wide row.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Decimal128Type, Int64Type};
use downdraft_compiler::ir::Column;
use downdraft_dialects::Type;

use crate::batch::{arrow_type, batch};
use crate::error::Result;

/// The table's columns, and which of them are its keys.
#[derive(Clone)]
pub(super) struct Packing {
    pub columns: Vec<Column>,
    pub keys: Vec<Column>,
}

impl Packing {
    /// The keys stay as they are, so that they can still be encoded.
    pub fn pack(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let pack = |(values, column): (&ArrayRef, &Column)| -> ArrayRef {
            match values.as_primitive_opt::<Decimal128Type>().filter(|_| !self.keys.contains(column)) {
                Some(wide) if wide.values().iter().all(|units| i64::try_from(*units).is_ok()) => {
                    Arc::new(wide.unary::<_, Int64Type>(|units| units as i64))
                }
                _ => values.clone(),
            }
        };
        batch(rows.columns().iter().zip(&self.columns).map(pack).collect(), rows.num_rows())
    }

    /// Takes rows that are packed or not.
    pub fn unpack(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let columns = rows.columns().iter().zip(&self.columns).map(|(values, column)| unpacked(values, &column.ty));
        batch(columns.collect(), rows.num_rows())
    }

    /// Gives each column one form in all batches, by unpacking those that some batch could not pack.
    pub fn align(&self, batches: &mut [RecordBatch]) -> Result<()> {
        for (position, column) in self.columns.iter().enumerate() {
            let differ =
                |pair: &[RecordBatch]| pair[0].column(position).data_type() != pair[1].column(position).data_type();
            if batches.windows(2).any(differ) {
                for rows in &mut *batches {
                    let mut columns = rows.columns().to_vec();
                    columns[position] = unpacked(&columns[position], &column.ty);
                    *rows = batch(columns, rows.num_rows())?;
                }
            }
        }
        Ok(())
    }
}

pub fn unpacked(values: &ArrayRef, ty: &Type) -> ArrayRef {
    if !matches!((ty, values.data_type()), (Type::Decimal { .. }, DataType::Int64)) {
        return values.clone();
    }
    Arc::new(values.as_primitive::<Int64Type>().unary::<_, Decimal128Type>(i128::from).with_data_type(arrow_type(ty)))
}
