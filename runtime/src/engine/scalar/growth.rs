//! Foresees the expressions that make long texts from narrow rows, so that they get few rows at a time.

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use downdraft_compiler::ir::{Expr, ExprKind};
use downdraft_dialects::Function::{Concat, Lpad, RegexReplace, Repeat, Replace, Rpad};
use downdraft_dialects::Value;

use super::Scope;
use crate::engine::width::widest_value;

/// A whole batch of values up to this size is still small.
const SHORT: usize = 256;

/// Whether it may compute values that are far longer than the columns that it reads.
pub fn can_grow(expr: &Expr) -> bool {
    let grows_itself = match &expr.kind {
        ExprKind::Literal(value) => length_of(value) > SHORT,
        ExprKind::Call(Repeat | Lpad | Rpad, _) => true,
        ExprKind::Call(Replace | RegexReplace, operands) => {
            operands.get(2).is_some_and(|new| new.as_literal().is_none())
        }
        _ => false,
    };
    grows_itself || expr.operands().into_iter().any(can_grow)
}

fn length_of(value: &Value) -> usize {
    match value {
        Value::Text(text) => text.len(),
        Value::Binary(bytes) => bytes.len(),
        _ => 0,
    }
}

impl Scope<'_> {
    /// About how many bytes the longest value has that the expression, or a part of it, gives for a row.
    pub fn longest(&self, expr: &Expr) -> usize {
        let sizes: Vec<_> = expr.operands().into_iter().map(|operand| self.longest(operand)).collect();
        let longest = sizes.iter().copied().max().unwrap_or(0);
        let own = match (&expr.kind, &sizes[..]) {
            (ExprKind::Column(column), _) => self.column(column).map_or(0, |values| widest_value(&values.array)),
            (ExprKind::Literal(value), _) => length_of(value),
            (ExprKind::Call(Concat, _), _) => sizes.iter().copied().fold(0, usize::saturating_add),
            (ExprKind::Call(Repeat, operands), [text, ..]) => text.saturating_mul(self.largest(&operands[1])),
            (ExprKind::Call(Lpad | Rpad, operands), _) => self.largest(&operands[1]),
            (ExprKind::Call(Replace | RegexReplace, _), [text, _, new, ..]) if *new > SHORT => {
                text.saturating_mul(*new)
            }
            _ => 0,
        };
        own.max(longest)
    }

    /// The largest value of a count. An error is left to the rows that really reach the count.
    fn largest(&self, count: &Expr) -> usize {
        let counts = (!can_grow(count)).then(|| self.evaluate(count).ok()).flatten();
        let largest = counts.and_then(|counts| arrow::compute::max(counts.as_primitive_opt::<Int64Type>()?));
        largest.and_then(|largest| usize::try_from(largest).ok()).unwrap_or(1)
    }
}
