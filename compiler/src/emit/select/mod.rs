//! Writes trees as SELECTs.
//!
//! Each node goes into the SELECT of its input if SQL's order of clauses allows that. If not, that SELECT becomes a WITH
//! query, named after its step, and a new one reads it. [`nesting`] decides which.

mod block;
mod calendar;
mod close;
mod joins;
mod leaves;
mod lookups;
mod native;
mod nesting;
mod operators;
mod passed;
mod recursion;
mod seeks;
mod subqueries;
mod terms;
mod unnest;

use std::collections::{HashMap, HashSet};

pub(super) use block::{Block, Needed, Term};
use close::Named;
use downdraft_dialects::sql::Cte;
use downdraft_dialects::{Dialect, Unsupported};
use nesting::Next;

use super::Context;
use super::names::Names;
use super::work::WorkTables;
use crate::catalog::DatabaseId;
use crate::ir::{Column, Expr, Op, Rel, SharedId, StepId};

pub(super) type Written<T> = Result<T, Unsupported>;

/// Writes the queries of one statement.
pub(super) struct Writer<'a> {
    context: &'a Context<'a>,
    work: &'a mut WorkTables,
    database: DatabaseId,
    pub dialect: &'static Dialect,
    ctes: Vec<Cte>,
    /// The shared relations that are among `ctes`.
    inlined: HashMap<SharedId, Named>,
    /// The recursive query whose second SELECT is being written.
    recursion: Option<Named>,
    cte_names: Names,
    /// The table aliases of the SELECTs that are still open.
    aliases: Names,
    /// The step that the statement is for.
    own_step: StepId,
    /// The step whose node is being written.
    pub step: StepId,
    /// A cluster passes the statement through to the database, on the cluster's connection.
    is_passed: bool,
    /// The statement is a query whose rows go to the engine.
    pub only_reads: bool,
    pub uses: Uses,
}

/// What a statement uses, collected while it is written.
#[derive(Default)]
pub(super) struct Uses {
    pub steps: Vec<StepId>,
    /// One entry per reference to a work table.
    pub work_tables: Vec<SharedId>,
    pub reads_new_table: bool,
    /// It has more WITH queries or nested SELECTs than its database takes.
    pub is_oversized: bool,
    /// The non-NULL columns of the work table that it fills.
    pub not_null: HashSet<Column>,
}

impl<'a> Writer<'a> {
    pub fn new(context: &'a Context<'a>, work: &'a mut WorkTables, database: DatabaseId, step: StepId) -> Self {
        let dialect = context.dialect(database);
        let cte_names = work.names(context, database).clone();
        let mut aliases = Names::new(dialect);
        if !dialect.capabilities.aliases_may_be_column_names {
            context.columns_like_aliases().iter().for_each(|name| aliases.reserve(name));
        }
        Self {
            context,
            work,
            database,
            dialect,
            ctes: Vec::new(),
            inlined: HashMap::new(),
            recursion: None,
            cte_names,
            aliases,
            own_step: step,
            step,
            is_passed: false,
            only_reads: false,
            uses: Uses::default(),
        }
    }

    /// The open SELECT that has the given columns of a tree, in the tree's order if it has one.
    pub fn open(&mut self, rel: &Rel, columns: &[Column]) -> Written<Block> {
        self.block(rel, &columns.iter().cloned().collect())
    }

    /// Like `open`, but a predicate on `tested` can be added to the WHERE.
    pub fn open_for_condition(&mut self, rel: &Rel, columns: &[Column], tested: &[Column]) -> Written<Block> {
        let block = self.open(rel, columns)?;
        self.ready_for(block, Next::WhereKeys(tested))
    }

    fn block(&mut self, rel: &Rel, needed: &Needed) -> Written<Block> {
        let reader = std::mem::replace(&mut self.step, rel.step);
        let mut block = match &*rel.op {
            _ if let Some(other) =
                rel.site.database().filter(|own| self.context.routes.link(self.database, *own).is_some()) =>
            {
                self.passed_through(rel, other, needed)?
            }
            Op::Scan(scan) => self.scan(scan)?,
            Op::Native(native) => self.native(native)?,
            Op::Values { columns, rows } => self.values(columns, rows)?,
            Op::Get { shared, columns } => self.get(*shared, columns)?,
            Op::Project { input, columns } => self.project(input, columns, needed)?,
            Op::Filter { input, condition } => self.filter(input, condition, needed)?,
            Op::Join(join) => self.join(join, needed)?,
            Op::Aggregate { input, groups, calls } => self.aggregate(input, groups, calls, needed)?,
            Op::Window { input, calls } => self.window(input, calls, needed)?,
            Op::Sort { input, keys, offset, limit } => self.sort(input, keys, *offset, *limit, needed)?,
            Op::Union { columns, inputs } => self.union(columns, inputs, needed)?,
            Op::Recursive(recursive) => self.recursive(recursive)?,
            Op::Previous { columns } => self.previous(columns)?,
            Op::Unnest(unnest) => self.unnest(unnest, needed)?,
            Op::Narrow(narrow) => self.block(&narrow.input, needed)?,
            Op::File(_) | Op::Compare(_) | Op::Fetch(_) => {
                return Err(Unsupported("only the engine can do this".into()));
            }
        };
        block.prune(needed);
        block.step = rel.step;
        if !self.uses.steps.contains(&rel.step) {
            self.uses.steps.push(rel.step);
        }
        self.step = reader;
        Ok(block)
    }

    pub fn has_ctes(&self) -> bool {
        !self.ctes.is_empty()
    }

    pub fn alias(&mut self, label: &str) -> String {
        self.aliases.alias(label)
    }
}

fn also<'c>(needed: &Needed, more: impl IntoIterator<Item = &'c Column>) -> Needed {
    needed.iter().cloned().chain(more.into_iter().cloned()).collect()
}

fn columns_of<'e>(exprs: impl IntoIterator<Item = &'e Expr>) -> Vec<&'e Column> {
    exprs.into_iter().flat_map(Expr::columns).collect()
}
