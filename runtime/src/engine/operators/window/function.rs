//! The value of one window function for each row.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array, new_null_array};
use arrow::compute::interleave;
use arrow::datatypes::Schema;
use datafusion_common::ScalarValue;
use datafusion_expr::Accumulator;
use datafusion_physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use downdraft_compiler::ir::{Expr, WindowCall};
use downdraft_dialects::{FrameBound, Type, Value, WindowFunction};

use super::frame::{Frames, Layout, RowPosition, is_by_value};
use crate::batch::arrow_type;
use crate::engine::operators::aggregate::Operands;
use crate::engine::operators::measure::Measure;
use crate::engine::scalar::Scope;
use crate::error::{Error, Result};

pub struct Function {
    call: WindowCall,
    ty: Type,
    aggregate: Option<(Measure, AggregateFunctionExpr)>,
}

impl Function {
    pub fn new(call: WindowCall, ty: Type) -> Result<Self> {
        let WindowFunction::Aggregate(function) = call.function else { return Ok(Self { call, ty, aggregate: None }) };
        let (measure, mut operands) = (Measure::moving(function, &call.args), Operands::default());
        let builder = AggregateExprBuilder::new(measure.function.clone(), vec![operands.add(measure.operand_type())]);
        let aggregate = builder.schema(Arc::new(Schema::new(operands.0))).alias("window").build()?;
        Ok(Self { call, ty, aggregate: Some((measure, aggregate)) })
    }

    /// What it reads of some rows: its value, its default, and the key that its frame is measured by, if it has them.
    pub fn operands(&self, scope: &Scope) -> Result<Vec<ArrayRef>> {
        let mut operands = match (&self.aggregate, self.call.function) {
            (Some((measure, _)), _) => vec![measure.prepare(scope.evaluate(&measure.operand)?)?],
            (_, WindowFunction::Ntile) => Vec::new(),
            _ => self.call.args.iter().step_by(2).map(|arg| scope.evaluate(arg)).collect::<Result<_>>()?,
        };
        if is_by_value(self.call.frame) {
            operands.push(scope.key(&self.call.order[0].column.expr())?);
        }
        Ok(operands)
    }

    pub fn start<'a>(&'a self, layout: &'a Layout, mut operands: Vec<ArrayRef>) -> Evaluation<'a> {
        let key = operands.pop_if(|_| is_by_value(self.call.frame)).map(|values| (&self.call.order[0], values));
        let frames = Frames::new(layout, self.call.frame, key);
        Evaluation { function: self, places: Box::new(layout.places()), frames, operands, moving: None }
    }

    /// An operand that is an integer literal, which is 1 if it is left out.
    fn count(&self, position: usize) -> Option<i64> {
        match self.call.args.get(position).map(Expr::as_literal) {
            None => Some(1),
            Some(Some(Value::Integer(count))) => Some(*count),
            Some(_) => None,
        }
    }

    fn positive_count(&self, position: usize, what: &str) -> Result<Option<usize>> {
        match self.count(position) {
            Some(..=0) => Err(Error::Data(format!("the argument of {what} must be greater than zero"))),
            count => Ok(count.map(|count| count as usize)),
        }
    }
}

/// The state of a window function over some complete partitions.
pub struct Evaluation<'a> {
    function: &'a Function,
    places: Box<dyn Iterator<Item = RowPosition> + Send + 'a>,
    frames: Frames<'a>,
    operands: Vec<ArrayRef>,
    moving: Option<Moving>,
}

/// An aggregate of the last frame.
struct Moving {
    accumulator: Box<dyn Accumulator>,
    frame: Range<usize>,
    value: ScalarValue,
}

impl Evaluation<'_> {
    /// The results of the next rows.
    pub fn next(&mut self, rows: usize) -> Result<ArrayRef> {
        let places: Vec<_> = self.places.by_ref().take(rows).collect();
        let function = self.function;
        if let Some((measure, aggregate)) = &function.aggregate {
            let values =
                places.iter().map(|position| self.aggregate(aggregate, position)).collect::<Result<Vec<_>>>()?;
            return measure.finish(&ScalarValue::iter_to_array(values)?, &function.ty);
        }
        let integers = |value: &dyn Fn(&RowPosition) -> usize| -> ArrayRef {
            Arc::new(Int64Array::from_iter_values(places.iter().map(|position| value(position) as i64)))
        };
        let shares = |share: fn(&RowPosition) -> (usize, usize)| -> ArrayRef {
            let shares = places.iter().map(share).map(|(part, whole)| part as f64 / whole.max(1) as f64);
            Arc::new(Float64Array::from_iter_values(shares))
        };
        let nulls = |rows| new_null_array(&arrow_type(&function.ty), rows);
        // Takes the value at the chosen row, or else the current row's default.
        let picked = |row: &mut dyn FnMut(&RowPosition) -> Option<usize>| {
            let (null, default) = (nulls(1), self.operands.get(1));
            let missing = |position: &RowPosition| (1, if default.is_some() { position.row } else { 0 });
            let sources: Vec<_> =
                places.iter().map(|position| row(position).map_or(missing(position), |row| (0, row))).collect();
            interleave(&[&self.operands[0], default.unwrap_or(&null)], &sources)
        };
        Ok(match function.call.function {
            WindowFunction::RowNumber => integers(&|position| position.row - position.partition.start + 1),
            WindowFunction::Rank => integers(&|position| position.peers.start - position.partition.start + 1),
            WindowFunction::DenseRank => integers(&|position| position.group + 1),
            WindowFunction::PercentRank => {
                shares(|position| (position.peers.start - position.partition.start, position.partition.len() - 1))
            }
            WindowFunction::CumeDist => {
                shares(|position| (position.peers.end - position.partition.start, position.partition.len()))
            }
            WindowFunction::Ntile => match function.positive_count(0, "ntile")? {
                Some(buckets) => integers(&|position| bucket(position, buckets)),
                None => nulls(rows),
            },
            direction @ (WindowFunction::Lag | WindowFunction::Lead) => {
                let Some(offset) = function.count(1) else { return Ok(nulls(rows)) };
                let offset = if direction == WindowFunction::Lag { offset.saturating_neg() } else { offset } as isize;
                picked(&mut |position| {
                    position.row.checked_add_signed(offset).filter(|row| position.partition.contains(row))
                })?
            }
            WindowFunction::LastValue => picked(&mut |position| self.frames.of(position).next_back())?,
            _ => match function.positive_count(1, "nth_value")? {
                Some(nth) => picked(&mut |position| self.frames.of(position).nth(nth - 1))?,
                None => nulls(rows),
            },
        })
    }

    fn aggregate(&mut self, aggregate: &AggregateFunctionExpr, position: &RowPosition) -> Result<ScalarValue> {
        let frame = self.frames.of(position);
        let rows = |rows: Range<usize>| [self.operands[0].slice(rows.start, rows.len())];
        let (mut accumulator, covered) = match self.moving.take() {
            Some(last) if last.frame == frame => return Ok(self.moving.insert(last).value.clone()),
            Some(last) if frame.start < last.frame.end => (last.accumulator, last.frame),
            _ if self.function.call.frame.start == FrameBound::Unbounded => {
                (aggregate.create_accumulator()?, frame.start..frame.start)
            }
            _ => (aggregate.create_sliding_accumulator()?, frame.start..frame.start),
        };
        if covered.end < frame.end {
            accumulator.update_batch(&rows(covered.end..frame.end))?;
        }
        if covered.start < frame.start {
            accumulator.retract_batch(&rows(covered.start..frame.start))?;
        }
        let value = accumulator.evaluate()?;
        Ok(self.moving.insert(Moving { accumulator, frame, value }).value.clone())
    }
}

/// The first buckets take the rows that are left over.
fn bucket(position: &RowPosition, buckets: usize) -> usize {
    let (size, larger) = (position.partition.len() / buckets, position.partition.len() % buckets);
    match position.row - position.partition.start {
        row if row < larger * (size + 1) => row / (size + 1) + 1,
        row => (row - larger) / size + 1,
    }
}
