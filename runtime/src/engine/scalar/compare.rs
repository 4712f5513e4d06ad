//! Comparisons, and the functions that pick a value by them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::kernels::{cmp, zip::zip};
use arrow::compute::{concat, is_null, nullif, or_kleene};
use arrow::row::{RowConverter, SortField};
use datafusion_common::HashSet;
use downdraft_dialects::Function;
use downdraft_dialects::functions::Operands;

use super::operands::{Arrays, Operand};
use super::{key, where_is};
use crate::error::Result;

/// A list of more constants than this is looked up in a set.
const LONGEST_SCANNED_LIST: usize = 12;

pub fn call(function: Function, operands: &Arrays) -> Result<ArrayRef> {
    let keyed = |value: &Operand| Operand { array: key::of(&value.array, operands.ty(0)), ..*value };
    let first = &operands.values[0];
    let compare = match function {
        Function::IsNull => return Ok(Arc::new(is_null(&first.array)?)),
        Function::InList => return in_list(&operands.values.iter().map(keyed).collect::<Vec<_>>(), operands.rows),
        Function::NullIf => {
            let equal = cmp::eq(&keyed(first), &keyed(&operands.values[1]))?;
            return Ok(nullif(&first.spread(operands.rows)?, &equal)?);
        }
        Function::Greatest | Function::Least => {
            let beats = if function == Function::Greatest { cmp::gt } else { cmp::lt };
            let mut best = Operand::varying(first.spread(operands.rows)?);
            for other in &operands.values[1..] {
                let wins = &where_is(true, &beats(&keyed(other), &keyed(&best))?) | &!&best.known(operands.rows);
                best = Operand::varying(zip(&BooleanArray::new(wins, None), other, &best)?);
            }
            return Ok(best.array);
        }
        Function::Eq => cmp::eq,
        Function::NotEq => cmp::neq,
        Function::Lt => cmp::lt,
        Function::LtEq => cmp::lt_eq,
        Function::Gt => cmp::gt,
        Function::GtEq => cmp::gt_eq,
        _ => cmp::not_distinct,
    };
    Ok(Arc::new(compare(&keyed(first), &keyed(&operands.values[1]))?))
}

fn in_list(operands: &[Operand], rows: usize) -> Result<ArrayRef> {
    let (sought, list) = (Operand::varying(operands[0].spread(rows)?), &operands[1..]);
    if list.len() > LONGEST_SCANNED_LIST && list.iter().all(|item| item.is_constant) {
        return in_set(sought.array, concat(&list.iter().map(|item| item.array.as_ref()).collect::<Vec<_>>())?);
    }
    let mut found: ArrayRef = Arc::new(BooleanArray::new(BooleanBuffer::new_unset(rows), None));
    for item in list {
        found = Arc::new(or_kleene(found.as_boolean(), &cmp::eq(&sought, item)?)?);
    }
    Ok(found)
}

fn in_set(sought: ArrayRef, list: ArrayRef) -> Result<ArrayRef> {
    let converter = RowConverter::new(vec![SortField::new(list.data_type().clone())])?;
    let [values, items] = [&sought, &list].map(|array| converter.convert_columns(std::slice::from_ref(array)));
    let (values, items) = (values?, items?);
    let set: HashSet<_> = items.iter().collect();
    let found = BooleanBuffer::collect_bool(sought.len(), |row| set.contains(&values.row(row)));
    let decided = (list.null_count() > 0).then(|| NullBuffer::new(found.clone()));
    Ok(Arc::new(BooleanArray::new(found, NullBuffer::union(sought.nulls(), decided.as_ref()))))
}
