//! The operands of one call in Arrow arrays, and the loops that run a kernel over their rows.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, BinaryArray, BooleanArray, Datum, NullBufferBuilder, PrimitiveArray,
    StringBuilder, UInt32Array,
};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::take;
use arrow::datatypes::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int64Type, Time64MicrosecondType, TimestampMicrosecondType,
};
use downdraft_compiler::ir::Expr;
use downdraft_dialects::Type;
use downdraft_dialects::functions::Operands;
use downdraft_dialects::values::{Result, calendar, invalid};

use crate::batch::arrow_type;
use crate::error;

/// The most text that one call makes from one batch. An Arrow array holds no more.
pub const MOST_TEXT_BYTES: usize = i32::MAX as usize;

/// A value for each row, or one for all.
#[derive(Clone)]
pub struct Operand {
    pub array: ArrayRef,
    pub is_constant: bool,
}

impl Operand {
    pub fn varying(array: ArrayRef) -> Self {
        Self { array, is_constant: false }
    }

    pub fn constant(array: ArrayRef) -> Self {
        Self { array, is_constant: true }
    }

    /// Where a row's value is in the array.
    pub fn place(&self, row: usize) -> usize {
        if self.is_constant { 0 } else { row }
    }

    pub fn spread(&self, rows: usize) -> error::Result<ArrayRef> {
        if self.array.len() == rows {
            return Ok(self.array.clone());
        }
        Ok(take(&self.array, &UInt32Array::from(vec![0; rows]), None)?)
    }

    /// The rows that are not NULL.
    pub fn known(&self, rows: usize) -> BooleanBuffer {
        self.nulls(rows).map_or_else(|| BooleanBuffer::new_set(rows), NullBuffer::into_inner)
    }

    fn nulls(&self, rows: usize) -> Option<NullBuffer> {
        let nulls = self.array.nulls().filter(|nulls| nulls.null_count() > 0)?;
        Some(if self.is_constant { NullBuffer::new_null(rows) } else { nulls.clone() })
    }
}

impl Datum for Operand {
    fn get(&self) -> (&dyn Array, bool) {
        (&self.array, self.is_constant)
    }
}

#[derive(Clone)]
pub struct Arrays<'a> {
    pub values: Vec<Operand>,
    exprs: &'a [Expr],
    result: &'a Type,
    /// One, if all operands are constant.
    pub rows: usize,
    failure_is_null: bool,
}

impl<'a> Arrays<'a> {
    pub fn new(values: Vec<Operand>, exprs: &'a [Expr], result: &'a Type, rows: usize) -> Self {
        let rows = if values.iter().all(|value| value.is_constant) { 1 } else { rows };
        Self { values, exprs, result, rows, failure_is_null: false }
    }

    pub fn apply(&self, kernel: impl FnOnce(&Self) -> error::Result<ArrayRef>) -> error::Result<Operand> {
        Ok(Operand { array: kernel(self)?, is_constant: self.values.iter().all(|value| value.is_constant) })
    }

    fn natives<T: ArrowPrimitiveType>(&self, position: usize) -> impl Fn(usize) -> T::Native + Copy {
        let values: &[T::Native] = self.values[position].array.as_primitive::<T>().values();
        let mask = self.values[position].place(usize::MAX);
        move |row| values[row & mask]
    }

    fn nulls(&self) -> Option<NullBuffer> {
        self.values.iter().fold(None, |all, value| NullBuffer::union(all.as_ref(), value.nulls(self.rows).as_ref()))
    }

    /// A row's value. `None` if an operand is NULL, or if it fails and failures give NULL.
    fn attempt<T>(
        &self,
        nulls: Option<&NullBuffer>,
        row: usize,
        value: impl FnOnce() -> Result<T>,
    ) -> Result<Option<T>> {
        if nulls.is_some_and(|nulls| nulls.is_null(row)) {
            return Ok(None);
        }
        value().map(Some).or_else(|error| if self.failure_is_null { Ok(None) } else { Err(error) })
    }

    fn make<T: ArrowPrimitiveType>(&self, value: impl Fn(usize) -> Result<T::Native>) -> Result<ArrayRef> {
        let mut values = vec![T::Native::default(); self.rows];
        let (given, mut known) = (self.nulls(), NullBufferBuilder::new(self.rows));
        if given.is_none() && !self.failure_is_null {
            for (row, slot) in values.iter_mut().enumerate() {
                *slot = value(row)?;
            }
        } else {
            for (row, slot) in values.iter_mut().enumerate() {
                let value = self.attempt(given.as_ref(), row, || value(row))?;
                known.append(value.is_some());
                *slot = value.unwrap_or_default();
            }
        }
        Ok(Arc::new(PrimitiveArray::<T>::new(values.into(), known.finish()).with_data_type(arrow_type(self.result))))
    }
}

/// Each line defines the reader and the result builder for one kind of number.
macro_rules! primitives {
    ($($reader:ident, $maker:ident: $native:ty as $arrow:ty;)*) => {$(
        fn $reader(&self, position: usize) -> impl Fn(usize) -> $native {
            self.natives::<$arrow>(position)
        }

        fn $maker(&self, value: impl Fn(usize) -> Result<$native>) -> Result<ArrayRef> {
            self.make::<$arrow>(value)
        }
    )*};
}

impl Operands for Arrays<'_> {
    type Column = ArrayRef;

    /// The longest text that PostgreSQL makes.
    const LONGEST_TEXT: usize = 1 << 30;

    fn count(&self) -> usize {
        self.values.len()
    }

    fn ty(&self, position: usize) -> &Type {
        &self.exprs[position].ty
    }

    fn result(&self) -> &Type {
        self.result
    }

    fn forgiving(&self) -> Self {
        Self { failure_is_null: true, ..self.clone() }
    }

    fn unchanged(&self) -> ArrayRef {
        self.values[0].array.clone()
    }

    primitives! {
        integers, make_integers: i64 as Int64Type;
        decimals, make_decimals: i128 as Decimal128Type;
        reals, make_reals: f32 as Float32Type;
        doubles, make_doubles: f64 as Float64Type;
    }

    fn booleans(&self, position: usize) -> impl Fn(usize) -> bool {
        let (operand, booleans) = (&self.values[position], self.values[position].array.as_boolean());
        move |row| booleans.value(operand.place(row))
    }

    fn instants(&self, position: usize) -> impl Fn(usize) -> i64 {
        let instants: Box<dyn Fn(usize) -> i64 + '_> = match self.ty(position) {
            Type::Date => {
                let days = self.natives::<Date32Type>(position);
                Box::new(move |row| i64::from(days(row)).saturating_mul(calendar::DAY))
            }
            Type::Time => Box::new(self.natives::<Time64MicrosecondType>(position)),
            _ => Box::new(self.natives::<TimestampMicrosecondType>(position)),
        };
        instants
    }

    fn texts<'s>(&'s self, position: usize) -> impl Fn(usize) -> &'s str {
        let (operand, texts) = (&self.values[position], self.values[position].array.as_string::<i32>());
        move |row| texts.value(operand.place(row))
    }

    fn binaries<'s>(&'s self, position: usize) -> impl Fn(usize) -> &'s [u8] {
        let (operand, binaries) = (&self.values[position], self.values[position].array.as_binary::<i32>());
        move |row| binaries.value(operand.place(row))
    }

    fn make_instants(&self, value: impl Fn(usize) -> Result<i64>) -> Result<ArrayRef> {
        match self.result {
            Type::Date => self.make::<Date32Type>(|row| value(row).map(calendar::days)),
            Type::Time => self.make::<Time64MicrosecondType>(value),
            _ => self.make::<TimestampMicrosecondType>(value),
        }
    }

    fn make_booleans(&self, mut value: impl FnMut(usize) -> Result<bool>) -> Result<ArrayRef> {
        let nulls = self.nulls();
        let values = (0..self.rows).map(|row| self.attempt(nulls.as_ref(), row, || value(row)));
        Ok(Arc::new(values.collect::<Result<BooleanArray>>()?))
    }

    fn make_binaries(&self, value: impl Fn(usize) -> Result<Vec<u8>>) -> Result<ArrayRef> {
        let nulls = self.nulls();
        let values = (0..self.rows).map(|row| self.attempt(nulls.as_ref(), row, || value(row)));
        Ok(Arc::new(values.collect::<Result<BinaryArray>>()?))
    }

    fn make_texts_or_null(&self, mut write: impl FnMut(usize, &mut String) -> Result<bool>) -> Result<ArrayRef> {
        let (nulls, mut text) = (self.nulls(), String::new());
        let mut texts = StringBuilder::with_capacity(self.rows, self.rows * 8);
        for row in 0..self.rows {
            text.clear();
            let is_known = self.attempt(nulls.as_ref(), row, || write(row, &mut text))? == Some(true);
            if texts.values_slice().len() + text.len() > MOST_TEXT_BYTES {
                return invalid("an expression makes more than 2 GB of text from one batch of rows");
            }
            texts.append_option(is_known.then_some(&text));
        }
        Ok(Arc::new(texts.finish()))
    }
}
