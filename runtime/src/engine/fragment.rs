//! From a tree of placed IR to a tree of streams.

use std::sync::Arc;

use downdraft_compiler::ir::{AggregateCall, Column, Compare, Expr, ExprKind, Join, Narrow, Op, Rel, WindowCall};
use downdraft_compiler::properties::is_in_file_order;
use downdraft_dialects::Value;
use futures::{StreamExt, stream};
use itertools::Itertools;

use super::compare::{Comparison, Lookup};
use super::rows::Rows;
use super::{Engine, Sources, internal, operators, recursion, store, tasks};
use crate::batch::{BATCH_ROWS, array_of, batch};
use crate::error::Result;

pub struct Fragment<'a> {
    pub engine: &'a Engine,
    pub sources: &'a Arc<dyn Sources>,
}

impl Fragment<'_> {
    pub fn rows(&self, rel: &Rel) -> Result<Rows> {
        self.only(rel, &rel.columns())
    }

    /// The `wanted` columns of a tree. Filters and joins copy no others.
    fn only(&self, rel: &Rel, wanted: &[Column]) -> Result<Rows> {
        let workspace = &self.engine.workspace;
        let rows = match &*rel.op {
            Op::Fetch(fetch) => Rows { columns: rel.columns(), batches: tasks::detach(self.sources.fetch(fetch)) },
            Op::File(scan) => Rows { columns: rel.columns(), batches: tasks::detach(self.sources.file(scan)) },
            Op::Values { columns, rows } => values(columns, rows),
            Op::Get { shared, columns } => {
                let (new, held): (Vec<_>, Vec<_>) = columns.iter().cloned().unzip();
                self.engine.read(*shared)?.select(&held)?.renamed(new)
            }
            Op::Project { input, columns } => self.project(input, columns)?,
            Op::Filter { input, condition } => {
                self.reading(input, wanted.iter().chain(condition.columns()))?.filter(self.bound(condition)?, wanted)
            }
            Op::Join(join) => self.join(join, wanted)?,
            Op::Aggregate { input, groups, calls } => self.aggregate(input, groups, calls)?,
            Op::Window { input, calls } => self.window(input, calls)?,
            Op::Sort { input, keys, offset: 0, limit: None } if is_in_file_order(input, keys) => {
                self.only(input, wanted)?
            }
            Op::Sort { input, keys, offset, limit } => {
                let rows = self.reading(input, wanted.iter().chain(keys.iter().map(|key| &key.column)))?;
                let sorted = operators::sort(workspace, rows, keys, limit.map(|limit| limit.saturating_add(*offset)))?;
                operators::slice(sorted, *offset, *limit)
            }
            Op::Union { columns, inputs } => {
                let parts = inputs.iter().map(|(input, own)| Ok(self.reading(input, own)?.select(own)?.batches));
                let batches = stream::iter(parts.collect::<Result<Vec<_>>>()?).flatten().boxed();
                Rows { columns: columns.clone(), batches }
            }
            Op::Recursive(recursive) => recursion::rows(self.engine, self.sources, recursive),
            Op::Previous { .. } => return Err(internal("a round is read outside its recursive query")),
            Op::Unnest(unnest) => {
                let rows =
                    self.reading(&unnest.input, wanted.iter().chain(unnest.args.iter().flat_map(Expr::columns)))?;
                operators::unnest(rows, unnest, self.all_bound(&unnest.args)?, wanted)?
            }
            Op::Compare(compare) => self.compare(compare)?,
            Op::Narrow(Narrow { input, .. }) => self.only(input, wanted)?,
            Op::Scan(_) | Op::Native(_) => return Err(internal("a table is read without a query")),
        };
        rows.select(wanted)
    }

    /// Those columns of a tree that are among `read`.
    fn reading<'c>(&self, rel: &Rel, read: impl IntoIterator<Item = &'c Column>) -> Result<Rows> {
        let own = rel.columns();
        let wanted: Vec<_> = read.into_iter().unique().filter(|column| own.contains(column)).cloned().collect();
        self.only(rel, &wanted)
    }

    /// The expression with the value of each held scalar in its place.
    fn bound(&self, expr: &Expr) -> Result<Expr> {
        let (mut expr, mut outcome) = (expr.clone(), Ok(()));
        expr.rewrite(&mut |part| {
            if let ExprKind::Scalar(shared) = part.kind {
                match self.engine.scalar(shared) {
                    Ok(value) => part.kind = ExprKind::Literal(value),
                    Err(error) => outcome = Err(error),
                }
            }
        });
        outcome.map(|()| expr)
    }

    fn all_bound(&self, exprs: &[Expr]) -> Result<Vec<Expr>> {
        exprs.iter().map(|expr| self.bound(expr)).collect()
    }

    fn project(&self, input: &Rel, items: &[(Column, Expr)]) -> Result<Rows> {
        let rows = self.reading(input, items.iter().flat_map(|(_, expr)| expr.columns()))?;
        let mut exprs: Vec<_> = items.iter().map(|(_, expr)| self.bound(expr)).try_collect()?;
        let (rows, computed) = store::resolve(rows, &mut exprs, self.sources)?.compute(exprs);
        Ok(rows.select(&computed)?.renamed(items.iter().map(|(column, _)| column.clone()).collect()))
    }

    fn join(&self, join: &Join, wanted: &[Column]) -> Result<Rows> {
        let read = || wanted.iter().chain(join.on.iter().flat_map(Expr::columns));
        let (left, right) = (self.reading(&join.left, read())?, self.reading(&join.right, read())?);
        let conditions = self.all_bound(&join.on)?;
        operators::join(&self.engine.workspace, &join.kind, left, right, conditions, join.driving, wanted)
    }

    fn aggregate(&self, input: &Rel, groups: &[Column], calls: &[(Column, AggregateCall)]) -> Result<Rows> {
        let mut calls = calls.to_vec();
        for (_, call) in &mut calls {
            call.args = self.all_bound(&call.args)?;
        }
        let operands = calls.iter().flat_map(|(_, call)| {
            call.args.iter().flat_map(Expr::columns).chain(call.order.iter().map(|key| &key.column))
        });
        let rows = self.reading(input, groups.iter().chain(operands))?;
        operators::aggregate(&self.engine.workspace, rows, groups, &calls)
    }

    fn window(&self, input: &Rel, calls: &[(Column, WindowCall)]) -> Result<Rows> {
        let mut calls = calls.to_vec();
        for (_, call) in &mut calls {
            call.args = self.all_bound(&call.args)?;
        }
        operators::window(&self.engine.workspace, self.rows(input)?, calls)
    }

    fn compare(&self, compare: &Compare) -> Result<Rows> {
        let mut guards = compare.guards.clone();
        for message in guards.repeated_key.iter_mut().chain(&mut guards.ambiguous) {
            *message = self.bound(message)?;
        }
        let lookup = compare.lookup.clone().map(|query| Lookup { sources: self.sources.clone(), query });
        let comparison = Comparison::new(&self.engine.workspace, compare, guards)?;
        Ok(comparison.run(compare.method, self.rows(&compare.input)?, self.rows(&compare.table)?, lookup))
    }
}

fn values(columns: &[Column], rows: &[Vec<Value>]) -> Rows {
    let batches = rows.chunks(BATCH_ROWS).map(|rows| {
        let arrays =
            columns.iter().enumerate().map(|(at, column)| array_of(rows.iter().map(|row| &row[at]), &column.ty));
        batch(arrays.collect(), rows.len())
    });
    Rows { columns: columns.to_vec(), batches: stream::iter(batches.collect::<Vec<_>>()).boxed() }
}
