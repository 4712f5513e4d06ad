//! GROUP BY, in a hash table that spills.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use arrow::compute::nullif;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion_physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use datafusion_physical_expr::{PhysicalExpr, expressions};
use datafusion_physical_plan::aggregates::{AggregateExec, AggregateMode, PhysicalGroupBy};
use downdraft_compiler::ir::{AggregateCall, Column, SortKey};
use downdraft_dialects::AggregateFunction;
use futures::{StreamExt, stream};

use super::measure::Measure;
use super::sort;
use crate::batch::{Batches, arrow_type, batch};
use crate::engine::rows::{Rows, position, scratch};
use crate::engine::scalar::Scope;
use crate::engine::scalar::key::{self, Encoder, Runs};
use crate::engine::storage::Workspace;
use crate::engine::width::{self, Widest};
use crate::engine::{fusion, tasks};
use crate::error::Result;

struct Call {
    result: Column,
    measure: Measure,
    order: Option<Encoder>,
}

pub fn aggregate(
    workspace: &Arc<Workspace>,
    mut rows: Rows,
    groups: &[Column],
    calls: &[(Column, AggregateCall)],
) -> Result<Rows> {
    let mut calls = calls.to_vec();
    for (_, call) in calls.iter_mut().filter(|(_, call)| call.distinct && counts_repeats(call.function)) {
        let (computed, operand) = rows.compute([call.args[0].clone()]);
        let first = scratch(operand[0].ty.clone());
        rows = first_occurrences(workspace, computed, groups, &operand[0], &first)?;
        call.args[0] = first.expr();
    }
    let (rows, keys) = rows.keyed(groups);
    // Where the key is a normalized form, as for floats, `min` picks an original value to output.
    let shown = groups.iter().filter(|group| key::key_type(&group.ty).is_some());
    calls.extend(shown.map(|group| (group.clone(), AggregateCall::new(AggregateFunction::Min, vec![group.expr()]))));
    if keys.is_empty() && calls.is_empty() {
        return Ok(Rows { columns: Vec::new(), batches: stream::iter([batch(Vec::new(), 1)]).boxed() });
    }
    let calls = calls.into_iter().map(|(result, call)| {
        let order = (!call.order.is_empty()).then(|| Encoder::new(&rows.columns, &call.order)).transpose()?;
        Ok(Call { result, measure: Measure::new(call.function, &call.args), order })
    });
    let calls = calls.collect::<Result<_>>()?;
    hash_aggregate(workspace, rows, keys, Arc::new(calls))
}

fn counts_repeats(function: AggregateFunction) -> bool {
    use AggregateFunction::*;
    !matches!(function, Min | Max | BoolAnd | BoolOr)
}

/// Adds the column `first`: the value where it first occurs in its group, and NULL where it repeats.
/// A sort finds that, since it can spill and a set of values for each group cannot.
fn first_occurrences(
    workspace: &Arc<Workspace>,
    rows: Rows,
    groups: &[Column],
    value: &Column,
    first: &Column,
) -> Result<Rows> {
    let order: Vec<SortKey> = groups.iter().chain([value]).map(Column::ascending).collect();
    let Rows { mut columns, batches } = sort(workspace, rows, &order, None)?;
    let (mut runs, value) = (Runs::new(Encoder::new(&columns, &order)?), position(&columns, value)?);
    let batches = batches.map(move |sorted| {
        let sorted = sorted?;
        let repeats = BooleanArray::new(!&runs.starts(&sorted)?, None);
        batch([sorted.columns(), &[nullif(sorted.column(value), &repeats)?]].concat(), sorted.num_rows())
    });
    columns.push(first.clone());
    Ok(Rows { columns, batches: batches.boxed() })
}

fn hash_aggregate(workspace: &Arc<Workspace>, rows: Rows, keys: Vec<Column>, calls: Arc<Vec<Call>>) -> Result<Rows> {
    let mut operands = Operands::default();
    let groups: Vec<_> = keys.iter().map(|key| (operands.add(arrow_type(&key.ty)), key.id.to_string())).collect();
    let arguments = calls.iter().map(|call| {
        let types = [call.measure.operand_type()].into_iter().chain(call.order.as_ref().map(|_| DataType::Binary));
        types.map(|ty| operands.add(ty)).collect()
    });
    let arguments: Vec<Vec<_>> = arguments.collect();
    let schema: SchemaRef = Arc::new(Schema::new(operands.0));
    let functions = calls.iter().zip(arguments).map(|(call, arguments)| {
        let builder = AggregateExprBuilder::new(call.measure.function.clone(), arguments);
        Ok(Arc::new(builder.schema(schema.clone()).alias(format!("of {}", call.result.id)).build()?))
    });
    let functions: Vec<Arc<AggregateFunctionExpr>> = functions.collect::<Result<_>>()?;

    let columns: Vec<_> = keys.iter().chain(calls.iter().map(|call| &call.result)).cloned().collect();
    let (key_count, unfiltered) = (keys.len(), vec![None; calls.len()]);
    let (widest, input) = Widest::watch(prepared(rows, keys, calls.clone()));
    let (workspace, groups) = (workspace.clone(), PhysicalGroupBy::new_single(groups));
    let grouped = tasks::produce(move |output| async move {
        let input = fusion::source_of(schema.clone(), width::started(input).await?, None)?;
        let operator = AggregateExec::try_new(AggregateMode::Single, groups, functions, unfiltered, input, schema)?;
        output.send_all(fusion::execute(&workspace, Arc::new(operator), workspace.batch_rows(widest.bytes()))).await
    });
    let batches = grouped.map(move |grouped| {
        let grouped = grouped?;
        let (keys, results) = grouped.columns().split_at(key_count);
        let results = calls.iter().zip(results).map(|(call, result)| call.measure.finish(result, &call.result.ty));
        batch(keys.iter().cloned().map(Ok).chain(results).collect::<Result<_>>()?, grouped.num_rows())
    });
    Ok(Rows { columns, batches: batches.boxed() })
}

/// The keys, and then the operands of each call.
fn prepared(rows: Rows, keys: Vec<Column>, calls: Arc<Vec<Call>>) -> Batches {
    let rows = rows.with_room_for(calls.iter().map(|call| &call.measure.operand));
    tasks::map_in_parallel(rows.batches, move |input| {
        let scope = Scope::new(&rows.columns, &input);
        let mut arrays = keys.iter().map(|key| scope.evaluate(&key.expr())).collect::<Result<Vec<ArrayRef>>>()?;
        for Call { measure, order, .. } in calls.iter() {
            arrays.push(measure.prepare(scope.evaluate(&measure.operand)?)?);
            if let Some(order) = order {
                arrays.push(Arc::new(order.encode(&input)?.try_into_binary()?));
            }
        }
        batch(arrays, input.num_rows())
    })
}

/// The fields of an operator's input, where some are of types that only DataFusion sees.
#[derive(Default)]
pub struct Operands(pub Vec<Field>);

impl Operands {
    pub fn add(&mut self, ty: DataType) -> Arc<dyn PhysicalExpr> {
        let name = format!("operand {}", self.0.len());
        self.0.push(Field::new(&name, ty, true));
        Arc::new(expressions::Column::new(&name, self.0.len() - 1))
    }
}
