//! A stream of batches that knows its columns, and the operators that work on one batch at a time.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use downdraft_compiler::ir::{Column, Expr};
use downdraft_dialects::Type;
use futures::StreamExt;

use super::scalar::growth::can_grow;
use super::scalar::{Scope, key};
use super::{internal, tasks, width};
use crate::batch::{Batches, batch, rows_per_batch};
use crate::error::Result;

pub struct Rows {
    pub columns: Vec<Column>,
    pub batches: Batches,
}

/// Computes a column from a batch.
pub type Formula = Box<dyn Fn(&Scope) -> Result<ArrayRef> + Send + Sync>;

pub fn formula(expr: Expr) -> Formula {
    Box::new(move |scope| scope.evaluate(&expr))
}

/// A column that only the engine knows. Its ids count down, while a program's count up.
pub fn scratch(ty: Type) -> Column {
    static NEXT: AtomicU32 = AtomicU32::new(u32::MAX);
    Column { id: NEXT.fetch_sub(1, Ordering::Relaxed), name: "scratch".into(), ty }
}

pub fn position(columns: &[Column], column: &Column) -> Result<usize> {
    columns.iter().position(|own| own == column).ok_or_else(|| internal(format!("{column:?} is not in scope")))
}

pub fn positions<'a>(columns: &[Column], wanted: impl IntoIterator<Item = &'a Column>) -> Result<Vec<usize>> {
    wanted.into_iter().map(|column| position(columns, column)).collect()
}

pub fn pick(from: &RecordBatch, positions: &[usize]) -> Result<RecordBatch> {
    batch(positions.iter().map(|position| from.column(*position).clone()).collect(), from.num_rows())
}

impl Rows {
    pub fn select(self, columns: &[Column]) -> Result<Self> {
        if self.columns == columns {
            return Ok(self);
        }
        let positions = positions(&self.columns, columns)?;
        let batches = self.batches.map(move |batch| pick(&batch?, &positions)).boxed();
        Ok(Self { columns: columns.to_vec(), batches })
    }

    pub fn renamed(self, columns: Vec<Column>) -> Self {
        Self { columns, batches: self.batches }
    }

    pub fn extend(self, added: Vec<(Column, Formula)>) -> Self {
        if added.is_empty() {
            return self;
        }
        let (added, formulas): (Vec<_>, Vec<_>) = added.into_iter().unzip();
        let columns = [self.columns.clone(), added].concat();
        let batches = tasks::map_in_parallel(self.batches, move |input| {
            let scope = Scope::new(&self.columns, &input);
            let computed = formulas.iter().map(|formula| formula(&scope));
            batch(input.columns().iter().cloned().map(Ok).chain(computed).collect::<Result<_>>()?, input.num_rows())
        });
        Self { columns, batches: width::cut(batches) }
    }

    /// Slices the batches for which the expressions would compute far more than a batch's bytes.
    pub fn with_room_for<'e>(self, exprs: impl IntoIterator<Item = &'e Expr>) -> Self {
        let growing: Vec<_> = exprs.into_iter().filter(|expr| can_grow(expr)).cloned().collect();
        if growing.is_empty() {
            return self;
        }
        let columns = self.columns.clone();
        let batches = width::in_pieces(self.batches, move |input| {
            let scope = Scope::new(&columns, input);
            rows_per_batch(growing.iter().map(|expr| scope.longest(expr)).fold(0, usize::saturating_add))
        });
        Self { columns: self.columns, batches }
    }

    /// Gives each expression a column, adding those that are not there yet.
    pub fn compute(self, exprs: impl IntoIterator<Item = Expr>) -> (Self, Vec<Column>) {
        let exprs: Vec<_> = exprs.into_iter().collect();
        let (rows, mut added) = (self.with_room_for(&exprs), Vec::new());
        let mut column_of = |expr: Expr| {
            expr.as_column().cloned().unwrap_or_else(|| {
                let column = scratch(expr.ty.clone());
                added.push((column.clone(), formula(expr)));
                column
            })
        };
        let columns = exprs.into_iter().map(&mut column_of).collect();
        (rows.extend(added), columns)
    }

    /// For each column, one that Arrow compares and orders as SQL does. For most types that is the column itself.
    pub fn keyed<'a>(self, columns: impl IntoIterator<Item = &'a Column>) -> (Self, Vec<Column>) {
        let mut added: Vec<(Column, Formula)> = Vec::new();
        let mut key_of = |column: &Column| {
            let Some(ty) = key::key_type(&column.ty) else { return column.clone() };
            let (key, value) = (scratch(ty), column.expr());
            added.push((key.clone(), Box::new(move |scope| scope.key(&value))));
            key
        };
        let keys = columns.into_iter().map(&mut key_of).collect();
        (self.extend(added), keys)
    }

    /// Keeps only the columns that are `wanted`, so that the others are not copied.
    pub fn filter(self, condition: Expr, wanted: &[Column]) -> Self {
        let rows = self.with_room_for([&condition]);
        let (kept, columns): (Vec<_>, Vec<_>) =
            rows.columns.iter().cloned().enumerate().filter(|(_, column)| wanted.contains(column)).unzip();
        let batches = tasks::map_in_parallel(rows.batches, move |input| {
            let passes = Scope::new(&rows.columns, &input).passing(&condition)?;
            Ok(filter_record_batch(&pick(&input, &kept)?, &BooleanArray::new(passes, None))?)
        });
        Self { columns, batches }
    }

    /// Some operators lose the row count of a batch that has no columns.
    pub fn with_a_column(self) -> Self {
        if self.columns.is_empty() { self.compute([Expr::boolean(true)]).0 } else { self }
    }

    /// Adds the rows that pass to a count.
    pub fn counted(self, count: &Arc<AtomicU64>) -> Self {
        let count = count.clone();
        let batches = self.batches.inspect(move |batch| {
            count.fetch_add(batch.as_ref().map_or(0, |batch| batch.num_rows() as u64), Ordering::Relaxed);
        });
        Self { columns: self.columns, batches: batches.boxed() }
    }
}
