//! Joins. One side is cached in a hash table while the other streams past it; if the cached side outgrows the memory
//! limit, both are sorted and merged. Without an equality, every pair is tested.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use datafusion_common::{JoinSide, JoinType, NullEquality};
use datafusion_execution::memory_pool::MemoryReservation;
use datafusion_physical_plan::joins::utils::{ColumnIndex, JoinFilter, JoinOn};
use datafusion_physical_plan::joins::{HashJoinExec, NestedLoopJoinExec, PartitionMode, SortMergeJoinExec};
use downdraft_compiler::ir::{Column, Expr, ExprKind, JoinKind, Side, SortKey};
use downdraft_dialects::Function;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::existence::{Reduction, most_repeats};
use super::sort;
use crate::batch::{Batches, schema};
use crate::engine::fusion::{self, Condition, Operator};
use crate::engine::rows::{Rows, position, positions};
use crate::engine::storage::{Workspace, size_of};
use crate::engine::tasks::{self, Output};
use crate::engine::width::{self, Widest};
use crate::error::Result;

/// What a hash table spends on each row, beside the row itself.
const ENTRY_BYTES: usize = 48;
/// A hash join visits every pair of rows of a key, even if it only asks whether there is one. With more rows of one key
/// than the first limit, the right side is reduced. Where it cannot be, past the second the sides are merged.
const MOST_REPEATS: usize = 32;
const MOST_REPEATS_UNREDUCED: usize = 1024;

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
    let batches = tasks::produce(move |output| join.run(left, right, cached, output));
    Ok(Rows { columns: wanted.to_vec(), batches })
}

/// The outcome of reading a stream into memory.
pub enum Gathered {
    All(Vec<RecordBatch>),
    /// The whole stream again, of which a part has been read.
    TooLarge(Batches),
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
    widest: Widest,
}

impl Input {
    fn new(rows: Rows, keys: Vec<Expr>) -> Self {
        let (rows, values) = rows.with_a_column().compute(keys);
        let (rows, keys) = rows.keyed(&values);
        Self::watched(rows, keys)
    }

    fn watched(Rows { columns, batches }: Rows, keys: Vec<Column>) -> Self {
        let (widest, batches) = Widest::watch(batches);
        Self { rows: Rows { columns, batches }, keys, widest }
    }

    /// Takes its rows, and leaves it none.
    fn take(&mut self) -> Rows {
        let batches = std::mem::replace(&mut self.rows.batches, stream::empty().boxed());
        Rows { columns: self.rows.columns.clone(), batches }
    }

    /// All of its batches, if they fit in memory. They stay its stream too.
    async fn gathered(&mut self, workspace: &Workspace) -> Result<Option<Vec<RecordBatch>>> {
        // A hash table is built over one batch. DataFusion reserves its memory itself.
        let (reservation, is_hashed) = (workspace.reserve("a join"), !self.keys.is_empty());
        let mut batches = match gather(self.take().batches, &reservation, if is_hashed { 2 } else { 1 }).await? {
            Gathered::All(batches) => batches,
            Gathered::TooLarge(batches) => {
                self.rows.batches = batches;
                return Ok(None);
            }
        };
        if is_hashed && batches.len() > 1 {
            batches = vec![concat_batches(&schema(self.rows.columns.iter().map(|own| &own.ty)), &batches)?];
        }
        self.rows.batches = stream::iter(batches.clone()).map(Ok).boxed();
        Ok(Some(batches))
    }

    fn source(&mut self) -> Result<Operator> {
        fusion::source(self.take(), &[])
    }

    /// Reads all of its rows, so that their width is known, and gives them in key order.
    async fn sorted(&mut self, workspace: &Arc<Workspace>) -> Result<Operator> {
        let order: Vec<SortKey> = self.keys.iter().map(Column::ascending).collect();
        let Rows { columns, batches } = sort(workspace, self.take(), &order, None)?;
        let batches = width::started(batches).await?;
        fusion::source(Rows { columns, batches }, &order)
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
    async fn run(mut self, left: Input, right: Input, cached_is: Side, output: Output) -> Result<()> {
        let (mut cached, mut streamed) = if cached_is == Side::Left { (left, right) } else { (right, left) };
        let mut cache = cached.gathered(&self.workspace).await?;
        let has_keys = !cached.keys.is_empty();
        if matches!(self.kind, JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_)) {
            let keys = positions(&cached.rows.columns, &cached.keys)?;
            let repeats = cache.as_ref().filter(|_| has_keys).map(|cache| most_repeats(cache, &keys)).transpose()?;
            let right = if cached_is == Side::Right { &mut cached } else { &mut streamed };
            match Reduction::of(&self.others, &right.rows.columns) {
                // A merge or a nested loop is quadratic only if it has pairs to compare.
                Some(reduction) if repeats.map_or(reduction.compares(), |repeats| repeats > MOST_REPEATS) => {
                    let (rows, others) = reduction.apply(&self.workspace, right.take(), &right.keys)?;
                    self.others = others;
                    *right = Input::watched(rows, right.keys.clone());
                    if cached_is == Side::Right {
                        drop(cache);
                        cache = cached.gathered(&self.workspace).await?;
                    }
                }
                None if repeats.is_some_and(|repeats| repeats > MOST_REPEATS_UNREDUCED) => cache = None,
                _ => {}
            }
        }
        if has_keys && cache.is_none() {
            let merged = self.merge(cached, streamed, cached_is).await?;
            return output.send_all(merged).await;
        }
        // If the join gives no cached row on its own account, each streamed row can be joined apart from the others.
        let is_divisible = self.kind == JoinKind::Inner || (cached_is == Side::Right && self.kind != JoinKind::Full);
        let cache = cache.filter(|_| is_divisible);
        if cached.widest.bytes() > 0 {
            streamed.rows.batches = width::started(streamed.take().batches).await?;
        }
        loop {
            let batch_rows = self.workspace.batch_rows(cached.widest.bytes() + streamed.widest.bytes());
            let widest = if cache.is_some() { self.workspace.widest_for(batch_rows) } else { usize::MAX };
            let (narrow, mut wider) = width::until_wider(streamed.take().batches, widest);
            streamed.rows.batches = width::in_pieces(narrow, move |_| batch_rows);
            let joined = self.probe(&mut cached, &mut streamed, cached_is, batch_rows)?;
            output.send_all(joined).await?;
            // Much wider rows have come, so they get a join of their own, with shorter batches.
            let (Ok(rest), Some(cache)) = (wider.try_recv(), &cache) else { return Ok(()) };
            (cached.rows.batches, streamed.rows.batches) = (stream::iter(cache.clone()).map(Ok).boxed(), rest);
        }
    }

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

    /// A hash join, or a nested loop if there are no keys.
    fn probe(&self, cached: &mut Input, streamed: &mut Input, cached_is: Side, batch_rows: usize) -> Result<Batches> {
        let Shape { join_type, on, filter, columns } = self.shape(cached, streamed, cached_is)?;
        let (cached, streamed) = (cached.source()?, streamed.source()?);
        if on.is_empty() {
            let join = NestedLoopJoinExec::try_new(cached, streamed, filter, &join_type, None)?;
            let batches = fusion::execute(&self.workspace, Arc::new(join), batch_rows);
            return Ok(Rows { columns, batches }.select(&self.wanted)?.batches);
        }
        let (projection, mode) = (Some(positions(&columns, &self.wanted)?), PartitionMode::CollectLeft);
        let join = HashJoinExec::try_new(cached, streamed, on, filter, &join_type, projection, mode, self.nulls, false);
        Ok(fusion::execute(&self.workspace, Arc::new(join?), batch_rows))
    }

    async fn merge(&self, first: Input, second: Input, first_is: Side) -> Result<Batches> {
        let (mut left, mut right) = if first_is == Side::Left { (first, second) } else { (second, first) };
        let Shape { join_type, on, filter, columns } = self.shape(&left, &right, Side::Left)?;
        let options = left.keys.iter().map(|key| fusion::sort_options(&key.ascending())).collect();
        // Starting both sorts now frees the rows that were gathered.
        let (left_rows, right_rows) = tokio::try_join!(left.sorted(&self.workspace), right.sorted(&self.workspace))?;
        let batch_rows = self.workspace.batch_rows(left.widest.bytes() + right.widest.bytes());
        let join = SortMergeJoinExec::try_new(left_rows, right_rows, on, filter, join_type, options, self.nulls)?;
        let batches = fusion::execute(&self.workspace, Arc::new(join), batch_rows);
        Ok(Rows { columns, batches }.select(&self.wanted)?.batches)
    }
}
