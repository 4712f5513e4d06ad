//! Joins. One side is cached in a hash table while the other streams past it; if the cached side outgrows the memory
//! limit, both are sorted and merged. Without an equality, every pair is tested.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion_common::{JoinSide, JoinType, NullEquality};
use datafusion_execution::memory_pool::MemoryReservation;
use datafusion_physical_plan::joins::utils::{ColumnIndex, JoinFilter, JoinOn};
use datafusion_physical_plan::joins::{HashJoinExec, NestedLoopJoinExec, PartitionMode, SortMergeJoinExec};
use downdraft_compiler::ir::{Column, Expr, ExprKind, JoinKind, Side, SortKey};
use downdraft_dialects::Function;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::sort;
use crate::batch::Batches;
use crate::engine::fusion::{self, Condition};
use crate::engine::rows::{Rows, position, positions};
use crate::engine::storage::{Workspace, size_of};
use crate::engine::tasks;
use crate::error::Result;

/// What a hash table spends on each row, beside the row itself.
const ENTRY_BYTES: usize = 48;

/// Gives the `wanted` columns of the join. Unless told which side drives, it caches the right one.
pub fn join(
    workspace: &Arc<Workspace>,
    kind: &JoinKind,
    left: Rows,
    right: Rows,
    conditions: Vec<Expr>,
    driving: Option<Side>,
    wanted: &[Column],
) -> Result<Rows> {
    let Conditions { keys, nulls, others } = Conditions::split(conditions, &left.columns, &right.columns);
    let (left_keys, right_keys): (Vec<_>, Vec<_>) = keys.into_iter().unzip();
    let (left, right) = (Input::new(left, left_keys), Input::new(right, right_keys));
    let join = Joining { workspace: workspace.clone(), kind: kind.clone(), nulls, others, wanted: wanted.to_vec() };
    let cached = if driving == Some(Side::Right) { Side::Left } else { Side::Right };
    let batches = tasks::produce(move |output| async move {
        let mut sides = [left, right];
        if cached == Side::Right {
            sides.reverse();
        }
        let [mut first, second] = sides;
        if first.keys.is_empty() {
            return output.send_all(join.nested_loop(first, second, cached)?).await;
        }
        // DataFusion copies the cached side into one batch, and reserves that memory itself.
        let reservation = join.workspace.reserve("a join");
        let gathered = gather(first.rows.batches, &reservation, 2).await?;
        drop(reservation);
        let fits = matches!(gathered, Gathered::All(_));
        first.rows.batches = gathered.into_batches();
        output.send_all(if fits { join.hash(first, second, cached) } else { join.merge(first, second, cached) }?).await
    });
    Ok(Rows { columns: wanted.to_vec(), batches })
}

/// The outcome of reading a stream into memory.
pub enum Gathered {
    All(Vec<RecordBatch>),
    /// The whole stream again, of which a part has been read.
    TooLarge(Batches),
}

impl Gathered {
    fn into_batches(self) -> Batches {
        match self {
            Self::All(batches) => stream::iter(batches).map(Ok).boxed(),
            Self::TooLarge(batches) => batches,
        }
    }
}

/// Reads a stream while there is room for so many `copies` of it, and a hash table over it.
pub async fn gather(mut batches: Batches, reservation: &MemoryReservation, copies: usize) -> Result<Gathered> {
    /// An Arrow array holds at most 2 GB of text.
    const MOST_BYTES: usize = i32::MAX as usize;
    let mut read = Vec::new();
    while let Some(batch) = batches.try_next().await? {
        let size = size_of(&batch) * copies + batch.num_rows() * ENTRY_BYTES;
        read.push(batch);
        if reservation.try_grow(size).is_err() || reservation.size() / copies > MOST_BYTES {
            reservation.free();
            return Ok(Gathered::TooLarge(stream::iter(read).map(Ok).chain(batches).boxed()));
        }
    }
    Ok(Gathered::All(read))
}

struct Conditions {
    /// Pairs of a left and a right expression that must be equal.
    keys: Vec<(Expr, Expr)>,
    nulls: NullEquality,
    others: Vec<Expr>,
}

impl Conditions {
    fn split(conditions: Vec<Expr>, left: &[Column], right: &[Column]) -> Self {
        let reads_only = |expr: &Expr, side: &[Column]| {
            let read = expr.columns();
            !read.is_empty() && read.iter().all(|column| side.contains(column))
        };
        let (mut keys, mut strict, mut others) = (Vec::new(), Vec::new(), Vec::new());
        for condition in conditions.into_iter().flat_map(Expr::conjuncts) {
            let ExprKind::Call(function @ (Function::Eq | Function::NotDistinct), args) = &condition.kind else {
                others.push(condition);
                continue;
            };
            let orders = [(&args[0], &args[1]), (&args[1], &args[0])];
            let Some((own, other)) =
                orders.iter().copied().find(|(own, other)| reads_only(own, left) && reads_only(other, right))
            else {
                others.push(condition);
                continue;
            };
            if *function == Function::Eq {
                strict.push(own.clone());
            }
            keys.push((own.clone(), other.clone()));
        }
        if strict.len() == keys.len() {
            return Self { keys, nulls: NullEquality::NullEqualsNothing, others };
        }
        // DataFusion has one NULL rule for all keys, so the `=` keys get an extra IS NOT NULL.
        others.splice(0..0, strict.into_iter().map(|key| key.is_null().negated()));
        Self { keys, nulls: NullEquality::NullEqualsNull, others }
    }
}

struct Input {
    rows: Rows,
    keys: Vec<Column>,
}

impl Input {
    fn new(rows: Rows, keys: Vec<Expr>) -> Self {
        let (rows, values) = rows.with_a_column().compute(keys);
        let (rows, keys) = rows.keyed(&values);
        Self { rows, keys }
    }
}

struct Joining {
    workspace: Arc<Workspace>,
    kind: JoinKind,
    nulls: NullEquality,
    others: Vec<Expr>,
    wanted: Vec<Column>,
}

/// A join in DataFusion's terms, whose left input is `first`.
struct Shape {
    join_type: JoinType,
    on: JoinOn,
    filter: Option<JoinFilter>,
    columns: Vec<Column>,
}

impl Joining {
    fn shape(&self, first: &Input, second: &Input, first_is: Side) -> Result<Shape> {
        let (own, other) = (&first.rows.columns, &second.rows.columns);
        let left = if first_is == Side::Left { own } else { other };
        let both = || [own.clone(), other.clone()].concat();
        let (join_type, columns) = match &self.kind {
            JoinKind::Inner => (JoinType::Inner, both()),
            JoinKind::Left => (JoinType::Left, both()),
            JoinKind::Full => (JoinType::Full, both()),
            JoinKind::Semi => (JoinType::LeftSemi, left.clone()),
            JoinKind::Anti => (JoinType::LeftAnti, left.clone()),
            JoinKind::Mark(mark) => (JoinType::LeftMark, [left.clone(), vec![mark.clone()]].concat()),
        };
        let pairs = first.keys.iter().zip(&second.keys);
        let on = pairs.map(|(a, b)| Ok((fusion::reference(own, a)?, fusion::reference(other, b)?)));
        Ok(Shape {
            join_type: if first_is == Side::Left { join_type } else { join_type.swap() },
            on: on.collect::<Result<_>>()?,
            filter: self.filter(own, other)?,
            columns,
        })
    }

    fn filter(&self, first: &[Column], second: &[Column]) -> Result<Option<JoinFilter>> {
        if self.others.is_empty() {
            return Ok(None);
        }
        let expr = Expr::all(self.others.clone());
        let mut read = expr.columns();
        // The merge join lays out the left columns before the right ones, and needs a column to count pairs by.
        read.extend(first.first().filter(|_| read.is_empty()));
        let columns: Vec<_> = first.iter().chain(second).filter(|own| read.contains(own)).unique().cloned().collect();
        let indices = columns.iter().map(|column| match position(first, column) {
            Ok(index) => Ok(ColumnIndex { index, side: JoinSide::Left }),
            Err(_) => Ok(ColumnIndex { index: position(second, column)?, side: JoinSide::Right }),
        });
        let (indices, schema) = (indices.collect::<Result<_>>()?, fusion::schema_of(&columns));
        Ok(Some(JoinFilter::new(Arc::new(Condition { expr, columns }), indices, schema)))
    }

    fn hash(&self, cached: Input, streamed: Input, cached_is: Side) -> Result<Batches> {
        let Shape { join_type, on, filter, columns } = self.shape(&cached, &streamed, cached_is)?;
        let projection = Some(positions(&columns, &self.wanted)?);
        let (cached, streamed) = (fusion::source(cached.rows, &[])?, fusion::source(streamed.rows, &[])?);
        let mode = PartitionMode::CollectLeft;
        let join = HashJoinExec::try_new(cached, streamed, on, filter, &join_type, projection, mode, self.nulls, false);
        Ok(fusion::execute(&self.workspace, Arc::new(join?)))
    }

    fn nested_loop(&self, cached: Input, streamed: Input, cached_is: Side) -> Result<Batches> {
        let Shape { join_type, filter, columns, .. } = self.shape(&cached, &streamed, cached_is)?;
        let (cached, streamed) = (fusion::source(cached.rows, &[])?, fusion::source(streamed.rows, &[])?);
        let join = NestedLoopJoinExec::try_new(cached, streamed, filter, &join_type, None)?;
        Ok(Rows { columns, batches: fusion::execute(&self.workspace, Arc::new(join)) }.select(&self.wanted)?.batches)
    }

    fn merge(&self, first: Input, second: Input, first_is: Side) -> Result<Batches> {
        let (left, right) = if first_is == Side::Left { (first, second) } else { (second, first) };
        let Shape { join_type, on, filter, columns } = self.shape(&left, &right, Side::Left)?;
        let options = left.keys.iter().map(|key| fusion::sort_options(&key.ascending())).collect();
        let [left, right] = [left, right].map(|Input { rows, keys }| {
            let order: Vec<SortKey> = keys.iter().map(Column::ascending).collect();
            let Rows { columns, batches } = sort(&self.workspace, rows, &order, None)?;
            // Starting both sorts now frees the rows that were gathered.
            fusion::source(Rows { columns, batches: tasks::read_ahead(batches, 1) }, &order)
        });
        let join = SortMergeJoinExec::try_new(left?, right?, on, filter, join_type, options, self.nulls)?;
        Ok(Rows { columns, batches: fusion::execute(&self.workspace, Arc::new(join)) }.select(&self.wanted)?.batches)
    }
}
