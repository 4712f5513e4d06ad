//! Skips Parquet row groups whose min/max statistics cannot match a scan's predicates.

use std::cmp::Ordering;

use arrow::array::{Array, ArrayRef, AsArray, make_comparator};
use arrow::compute::SortOptions;
use arrow::datatypes::Int64Type;
use downdraft_compiler::ir::{Expr, ExprKind, FileField, FileScan};
use downdraft_dialects::{Function, Type};
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;

use super::Parquet;
use super::schema::Leaf;
use super::values::held_as;
use crate::batch::array_of;

/// For each row group, whether it must be read. `positions` says where the file has each of the source's columns.
pub fn needed(file: &Parquet, scan: &FileScan, positions: &[Option<usize>]) -> Vec<bool> {
    let groups = Groups { file, scan, positions, count: file.metadata.metadata().num_row_groups() };
    groups.all(scan.hints.iter().map(|hint| groups.may_meet(hint)))
}

struct Groups<'a> {
    file: &'a Parquet<'a>,
    scan: &'a FileScan,
    positions: &'a [Option<usize>],
    count: usize,
}

impl Groups<'_> {
    fn may_meet(&self, condition: &Expr) -> Vec<bool> {
        let unknown = || vec![true; self.count];
        let ExprKind::Call(function, operands) = &condition.kind else { return unknown() };
        let compare = |function, a, b| {
            self.may_compare(function, a, b)
                .or_else(|| self.may_compare(mirrored(function), b, a))
                .unwrap_or_else(unknown)
        };
        match (function, operands.as_slice()) {
            (Function::And, _) => self.all(operands.iter().map(|operand| self.may_meet(operand))),
            (Function::Or, _) => self.any(operands.iter().map(|operand| self.may_meet(operand))),
            (Function::InList, [column, items @ ..]) => {
                self.any(items.iter().map(|item| compare(Function::Eq, column, item)))
            }
            (_, [a, b]) => compare(*function, a, b),
            _ => unknown(),
        }
    }

    fn all(&self, verdicts: impl Iterator<Item = Vec<bool>>) -> Vec<bool> {
        verdicts.fold(vec![true; self.count], |all, next| all.iter().zip(next).map(|(a, b)| *a && b).collect())
    }

    fn any(&self, verdicts: impl Iterator<Item = Vec<bool>>) -> Vec<bool> {
        verdicts.fold(vec![false; self.count], |any, next| any.iter().zip(next).map(|(a, b)| *a || b).collect())
    }

    fn may_compare(&self, function: Function, column: &Expr, literal: &Expr) -> Option<Vec<bool>> {
        let value = literal.as_literal().filter(|value| !value.is_null() && literal.ty.is_like(&column.ty))?;
        let (least, greatest) = self.bounds(column)?;
        let value = array_of([value], &column.ty);
        let bound_is = |bounds: &ArrayRef, holds: fn(Ordering) -> bool| {
            let compare = make_comparator(bounds, &value, SortOptions::default()).ok()?;
            Some((0..self.count).map(|group| bounds.is_null(group) || holds(compare(group, 0))).collect())
        };
        match function {
            Function::Lt => bound_is(&least, Ordering::is_lt),
            Function::LtEq => bound_is(&least, Ordering::is_le),
            Function::Gt => bound_is(&greatest, Ordering::is_gt),
            Function::GtEq => bound_is(&greatest, Ordering::is_ge),
            Function::Eq => {
                Some(self.all([bound_is(&least, Ordering::is_le)?, bound_is(&greatest, Ordering::is_ge)?].into_iter()))
            }
            _ => None,
        }
    }

    fn bounds(&self, column: &Expr) -> Option<(ArrayRef, ArrayRef)> {
        let column = column.as_column()?;
        let (_, FileField::Data(index)) = self.scan.columns.iter().find(|(own, _)| own == column)? else { return None };
        let position = self.positions[*index]?;
        let ty = &self.file.types[position];
        // Statistics leave NaN out, and a converted column has another order.
        let is_ordered = ty.digits().is_some() || ty.is_timestamp() || matches!(ty, Type::Date | Type::Text);
        if !is_ordered || !(*ty == column.ty || ty.is_integer() && column.ty.is_integer()) {
            return None;
        }
        bounds_of(self.file, position)
    }
}

/// The least and the greatest value of a column in each row group, or NULL where that is not known.
fn bounds_of(file: &Parquet, position: usize) -> Option<(ArrayRef, ArrayRef)> {
    let leaves @ [Leaf::Ordinary | Leaf::Enum] = file.leaves_of(position) else { return None };
    let (metadata, ty) = (&file.metadata, &file.types[position]);
    let field = metadata.schema().field(position);
    let converter =
        StatisticsConverter::from_column_index(file.leaf_ranges[position].start, field, metadata.parquet_schema());
    let converter =
        converter.ok()?.with_column_orders(metadata.metadata().file_metadata().column_orders().map(Vec::as_slice));
    let groups = metadata.metadata().row_groups();
    let (least, greatest) = (converter.row_group_mins(groups).ok()?, converter.row_group_maxes(groups).ok()?);
    Some((held_as(&least, leaves, ty).ok()?, held_as(&greatest, leaves, ty).ok()?))
}

/// How far from zero the values of an integer column are at most. `None` for other columns.
pub fn largest_integer(file: &Parquet, position: usize) -> Option<u64> {
    let (of_type, _) = file.types[position].integer_range()?;
    let of_values = bounds_of(file, position).and_then(|(least, greatest)| {
        let bounds = least.as_primitive::<Int64Type>().iter().chain(greatest.as_primitive::<Int64Type>());
        bounds.map(|bound| bound.unwrap_or(of_type).unsigned_abs()).max()
    });
    Some(of_values.unwrap_or(of_type.unsigned_abs()))
}

/// The comparison that says the same with its operands swapped.
fn mirrored(function: Function) -> Function {
    match function {
        Function::Lt => Function::Gt,
        Function::LtEq => Function::GtEq,
        Function::Gt => Function::Lt,
        Function::GtEq => Function::LtEq,
        other => other,
    }
}
