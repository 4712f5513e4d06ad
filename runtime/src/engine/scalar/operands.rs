//! The operands of one call, and the loops that make its result from a function of one row.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, BinaryArray, BooleanArray, Datum, NullBufferBuilder, PrimitiveArray,
    StringBuilder, UInt32Array,
};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::take;
use arrow::datatypes::Int64Type;
use downdraft_compiler::ir::Expr;
use downdraft_dialects::Type;

use super::invalid;
use crate::batch::arrow_type;
use crate::error::Result;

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

    pub fn spread(&self, rows: usize) -> Result<ArrayRef> {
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
pub struct Operands<'a> {
    pub values: Vec<Operand>,
    pub exprs: &'a [Expr],
    pub result: &'a Type,
    /// One, if all operands are constant.
    pub rows: usize,
    failure_is_null: bool,
}

impl<'a> Operands<'a> {
    pub fn new(values: Vec<Operand>, exprs: &'a [Expr], result: &'a Type, rows: usize) -> Self {
        let rows = if values.iter().all(|value| value.is_constant) { 1 } else { rows };
        Self { values, exprs, result, rows, failure_is_null: false }
    }

    pub fn apply(&self, kernel: impl FnOnce(&Self) -> Result<ArrayRef>) -> Result<Operand> {
        Ok(Operand { array: kernel(self)?, is_constant: self.values.iter().all(|value| value.is_constant) })
    }

    /// The same, giving NULL for a row that fails.
    pub fn forgiving(&self) -> Self {
        Self { failure_is_null: true, ..self.clone() }
    }

    pub fn ty(&self, position: usize) -> &Type {
        &self.exprs[position].ty
    }

    pub fn natives<T: ArrowPrimitiveType>(&self, position: usize) -> impl Fn(usize) -> T::Native + Copy {
        let values: &[T::Native] = self.values[position].array.as_primitive::<T>().values();
        let mask = self.values[position].place(usize::MAX);
        move |row| values[row & mask]
    }

    pub fn integers(&self, position: usize) -> impl Fn(usize) -> i64 + Copy {
        self.natives::<Int64Type>(position)
    }

    pub fn texts<'s>(&'s self, position: usize) -> impl Fn(usize) -> &'s str + Copy {
        let (operand, texts) = (&self.values[position], self.values[position].array.as_string::<i32>());
        move |row| texts.value(operand.place(row))
    }

    fn nulls(&self) -> Option<NullBuffer> {
        self.values.iter().fold(None, |all, value| NullBuffer::union(all.as_ref(), value.nulls(self.rows).as_ref()))
    }

    /// The value of a row that has no NULL operand, unless it fails and is forgiven.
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

    pub fn make<T: ArrowPrimitiveType>(&self, value: impl Fn(usize) -> Result<T::Native>) -> Result<ArrayRef> {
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

    pub fn make_booleans(&self, mut value: impl FnMut(usize) -> Result<bool>) -> Result<ArrayRef> {
        let nulls = self.nulls();
        let values = (0..self.rows).map(|row| self.attempt(nulls.as_ref(), row, || value(row)));
        Ok(Arc::new(values.collect::<Result<BooleanArray>>()?))
    }

    pub fn make_binaries(&self, value: impl Fn(usize) -> Result<Vec<u8>>) -> Result<ArrayRef> {
        let nulls = self.nulls();
        let values = (0..self.rows).map(|row| self.attempt(nulls.as_ref(), row, || value(row)));
        Ok(Arc::new(values.collect::<Result<BinaryArray>>()?))
    }

    /// `write` adds a row's text to an empty string.
    pub fn make_texts(&self, mut write: impl FnMut(usize, &mut String) -> Result<()>) -> Result<ArrayRef> {
        self.make_texts_or_null(|row, text| write(row, text).map(|()| true))
    }

    /// `write` also says whether the row has a value.
    pub fn make_texts_or_null(&self, mut write: impl FnMut(usize, &mut String) -> Result<bool>) -> Result<ArrayRef> {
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
