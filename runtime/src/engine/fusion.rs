//! The adapter to DataFusion, which passes our streams, expressions and errors through unchanged.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{BooleanArray, RecordBatch, RecordBatchOptions};
use arrow::compute::SortOptions;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion_common::DataFusionError;
use datafusion_execution::{SendableRecordBatchStream, TaskContext};
use datafusion_expr::ColumnarValue;
use datafusion_physical_expr::{LexOrdering, PhysicalExpr, PhysicalSortExpr, expressions};
use datafusion_physical_plan::ExecutionPlan;
use datafusion_physical_plan::stream::RecordBatchStreamAdapter;
use datafusion_physical_plan::streaming::{PartitionStream, StreamingTableExec};
use downdraft_compiler::ir::{Column, Expr, SortKey};
use futures::{StreamExt, stream};

use super::rows::{Rows, position};
use super::scalar::Scope;
use super::storage::Workspace;
use super::{tasks, width};
use crate::batch::{Batches, arrow_type, batch};
use crate::error::{Error, Result};

pub type Operator = Arc<dyn ExecutionPlan>;

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        let mut causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
        if let Some(ours) = causes.find_map(|cause| cause.downcast_ref::<Self>()) {
            return ours.clone();
        }
        Self::Engine(match error.find_root() {
            DataFusionError::ResourcesExhausted(cause) => format!("{cause}; check --memory-limit and --spill-dir"),
            DataFusionError::IoError(cause) => format!("cannot spill to disk: {cause}; check --spill-dir"),
            other => other.to_string(),
        })
    }
}

pub fn schema_of(columns: &[Column]) -> SchemaRef {
    let fields = columns.iter().map(|column| Field::new(column.id.to_string(), arrow_type(&column.ty), true));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

/// The same arrays under DataFusion's names for them.
pub fn named(schema: &SchemaRef, batch: &RecordBatch) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema.clone(), batch.columns().to_vec(), &options)?)
}

pub fn reference(columns: &[Column], column: &Column) -> Result<Arc<dyn PhysicalExpr>> {
    Ok(Arc::new(expressions::Column::new(&column.id.to_string(), position(columns, column)?)))
}

pub fn sort_options(key: &SortKey) -> SortOptions {
    SortOptions { descending: key.descending, nulls_first: key.nulls_first }
}

pub fn ordering(columns: &[Column], keys: &[SortKey]) -> Result<Vec<PhysicalSortExpr>> {
    keys.iter().map(|key| Ok(PhysicalSortExpr::new(reference(columns, &key.column)?, sort_options(key)))).collect()
}

/// Rows as the input of an operator, with the order that they are known to have.
pub fn source(rows: Rows, sorted_by: &[SortKey]) -> Result<Operator> {
    let order = LexOrdering::new(ordering(&rows.columns, sorted_by)?);
    source_of(schema_of(&rows.columns), rows.batches, order)
}

pub fn source_of(schema: SchemaRef, batches: Batches, order: Option<LexOrdering>) -> Result<Operator> {
    let partition = Arc::new(ReadOnce { schema: schema.clone(), batches: Mutex::new(Some(batches)) });
    Ok(Arc::new(StreamingTableExec::try_new(schema, vec![partition], None, order, false, None)?))
}

/// Runs an operator in a task of its own. It works in batches of `batch_rows`.
pub fn execute(workspace: &Arc<Workspace>, operator: Operator, batch_rows: usize) -> Batches {
    let workspace = workspace.clone();
    tasks::produce(move |output| async move {
        let results = operator.execute(0, workspace.context(batch_rows))?.map(|result| {
            let result = result?;
            batch(result.columns().to_vec(), result.num_rows())
        });
        output.send_all(width::cut(results.boxed())).await
    })
}

struct ReadOnce {
    schema: SchemaRef,
    batches: Mutex<Option<Batches>>,
}

impl fmt::Debug for ReadOnce {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ReadOnce")
    }
}

impl PartitionStream for ReadOnce {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches = self.batches.lock().unwrap_or_else(PoisonError::into_inner).take();
        let batches = batches.unwrap_or_else(|| stream::iter([Err(super::internal("a stream is read twice"))]).boxed());
        let schema = self.schema.clone();
        let batches = batches.fuse().map(move |batch| Ok(named(&schema, &batch?)?));
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches))
    }
}

/// One of our conditions, for a join to test its pairs with.
#[derive(Debug, PartialEq)]
pub struct Condition {
    pub expr: Expr,
    pub columns: Vec<Column>,
}

impl Eq for Condition {}

impl Hash for Condition {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.columns.hash(state);
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.expr)
    }
}

impl PhysicalExpr for Condition {
    fn data_type(&self, _: &Schema) -> datafusion_common::Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn nullable(&self, _: &Schema) -> datafusion_common::Result<bool> {
        Ok(true)
    }

    fn evaluate(&self, batch: &RecordBatch) -> datafusion_common::Result<ColumnarValue> {
        let passing = Scope::new(&self.columns, batch).passing(&self.expr)?;
        Ok(ColumnarValue::Array(Arc::new(BooleanArray::new(passing, None))))
    }

    fn children(&self) -> Vec<&Arc<dyn PhysicalExpr>> {
        Vec::new()
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn PhysicalExpr>>,
    ) -> datafusion_common::Result<Arc<dyn PhysicalExpr>> {
        Ok(self)
    }

    fn fmt_sql(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
