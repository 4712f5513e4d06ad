//! A SELECT under construction, and the SQL for its columns.

use std::collections::HashSet;
use std::sync::Arc;

use downdraft_dialects::sql::{self, Source};
use downdraft_dialects::{Arg, Indexing};
use indexmap::IndexMap;

use crate::catalog::Table;
use crate::ir::{Column, SortKey, StepId};

/// The columns that the nodes above read.
pub(in crate::emit) type Needed = HashSet<Column>;

pub(in crate::emit) type Terms = IndexMap<Column, Term>;

/// A column's SQL expression within one SELECT.
#[derive(Clone)]
pub(in crate::emit) struct Term {
    pub arg: Arg,
    /// The raw table column, if the value is one. Subqueries pass it on unconverted, so that indexes still apply.
    pub stored: Option<Stored>,
    /// For a constant from the optional side of an outer join, a column that is NULL in just the same rows.
    pub null_with: Option<sql::Expr>,
    pub traits: Traits,
}

#[derive(Clone)]
pub(in crate::emit) struct Stored {
    pub column: sql::Expr,
    pub native_type: Option<String>,
    /// For a column that an index may find rows by.
    pub indexing: Option<Arc<Indexing>>,
    /// The table and position of a column whose values are checked wherever they are used.
    pub checked: Option<(Arc<Table>, usize)>,
}

/// Properties that decide whether a value can be inlined into another expression, or needs a subquery first.
#[derive(Clone, Copy, Default)]
pub(in crate::emit) struct Traits {
    /// It is not constant. GROUP BY and ORDER BY treat a constant as a position, or reject it.
    pub varies: bool,
    pub has_subquery: bool,
    pub windowed: bool,
    /// A computed GROUP BY key, which databases recognize only when it is selected verbatim.
    pub select_only: bool,
    /// It comes from filtered rows.
    pub filtered: bool,
    /// The first step whose inner join chose its rows.
    pub joined_in: Option<StepId>,
    pub can_fail: bool,
    /// It could fail on a row that was filtered out below, so the database must not evaluate it early.
    pub needs_protection: bool,
    /// An upper bound on its size once the database flattens the subqueries below.
    pub growth: usize,
}

impl Traits {
    pub fn merge(self, other: Self) -> Self {
        Self {
            varies: self.varies || other.varies,
            has_subquery: self.has_subquery || other.has_subquery,
            windowed: self.windowed || other.windowed,
            select_only: self.select_only || other.select_only,
            filtered: self.filtered || other.filtered,
            joined_in: self.joined_in.into_iter().chain(other.joined_in).min(),
            can_fail: self.can_fail || other.can_fail,
            needs_protection: self.needs_protection || other.needs_protection,
            growth: self.growth.max(other.growth),
        }
    }

    /// The traits of a plain table column.
    pub fn column() -> Self {
        Self { varies: true, ..Self::default() }
    }
}

impl Term {
    pub fn computed(arg: Arg, traits: Traits) -> Self {
        Self { arg, stored: None, null_with: None, traits }
    }

    pub fn is_null(&self) -> sql::Expr {
        self.null_with.as_ref().unwrap_or(&self.arg.sql).clone().is_null()
    }

    /// Whether it behaves like a FROM column: cheap, and NULL where an outer join finds no row.
    pub fn is_column(&self) -> bool {
        self.stored.is_some() || self.null_with.is_some() || self.arg.sql.as_column().is_some()
    }

    /// The size of its SQL expression.
    pub fn size(&self) -> usize {
        if self.is_column() || self.arg.literal.is_some() { 1 } else { self.arg.sql.size() }
    }
}

/// The join keys that a database will index on the fly, if it does that only for materialized subqueries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::emit) enum NewIndex {
    None,
    /// The rows are materialized, but their text may have an inexact collation.
    ExceptOnText,
    /// Long keys need a [`downdraft_dialects::Dialect::digest`].
    OnAnyKey,
}

pub(in crate::emit) struct Block {
    pub from: Option<Source>,
    pub terms: Terms,
    pub filter: Vec<sql::Expr>,
    pub sequence: Option<Sequence>,
    pub grouping: Option<Grouping>,
    pub windowed: bool,
    pub order: Vec<SortKey>,
    pub limit: Option<u64>,
    pub offset: u64,
    /// The step of the last node added.
    pub step: StepId,
    /// What its first table or subquery is called.
    pub label: String,
    pub aliases: Vec<String>,
    /// How many tables it joins once the database has merged its subqueries.
    pub tables: usize,
    /// It reads one table, and all its predicates are in `filter`.
    pub direct: bool,
    /// The columns of each index of its first table.
    pub indexes: Vec<Vec<sql::Expr>>,
    pub new_index: NewIndex,
    /// It contains a correlated subquery.
    pub correlated: bool,
    /// The number of the round before, if it is the second SELECT of a recursive query.
    pub round: Option<Arg>,
}

/// The CASE in a WHERE that tests conditions in turn, since each may fail on a row that an earlier one drops.
pub(in crate::emit) struct Sequence {
    pub case: sql::Expr,
    pub conditions: Vec<sql::Expr>,
}

#[derive(Default)]
pub(in crate::emit) struct Grouping {
    pub keys: Vec<sql::Expr>,
    pub having: Vec<sql::Expr>,
}

impl Block {
    /// One row with no columns.
    pub fn unit(step: StepId) -> Self {
        Self {
            from: None,
            terms: Terms::new(),
            filter: Vec::new(),
            sequence: None,
            grouping: None,
            windowed: false,
            order: Vec::new(),
            limit: None,
            offset: 0,
            step,
            label: "row".into(),
            aliases: Vec::new(),
            tables: 0,
            direct: false,
            indexes: Vec::new(),
            new_index: NewIndex::None,
            correlated: false,
            round: None,
        }
    }

    pub fn reading(source: Source, alias: String, label: &str, step: StepId) -> Self {
        Self { from: Some(source), aliases: vec![alias], label: label.into(), tables: 1, ..Self::unit(step) }
    }

    pub fn is_limited(&self) -> bool {
        self.limit.is_some() || self.offset > 0
    }

    /// Whether it has no clause that applies after WHERE.
    pub fn is_plain(&self) -> bool {
        self.grouping.is_none() && !self.windowed && !self.is_limited()
    }

    pub fn is_join(&self) -> bool {
        matches!(self.from, Some(Source::Join(_)))
    }

    /// An aggregate without GROUP BY. It returns one row only if the select list has an aggregate.
    pub fn is_total(&self) -> bool {
        self.grouping.as_ref().is_some_and(|grouping| grouping.keys.is_empty())
    }

    /// Drops the ORDER BY, unless a LIMIT or OFFSET depends on it.
    pub fn unordered(mut self) -> Self {
        if !self.is_limited() {
            self.order.clear();
        }
        self
    }

    /// Keeps the needed terms, and those of the order.
    pub fn prune(&mut self, needed: &Needed) {
        let order = &self.order;
        self.terms.retain(|column, _| needed.contains(column) || order.iter().any(|key| key.column == *column));
    }

    pub fn traits<'c>(&self, columns: impl IntoIterator<Item = &'c Column>) -> Traits {
        let terms = columns.into_iter().filter_map(|column| self.terms.get(column));
        terms.fold(Traits::default(), |traits, term| traits.merge(term.traits))
    }

    pub fn mark_filtered(&mut self) {
        self.terms.values_mut().for_each(|term| term.traits.filtered = true);
    }

    /// A word for what it does, to tell it from the other subqueries of its step.
    pub fn role(&self) -> &str {
        match &self.grouping {
            _ if self.is_limited() => "top",
            _ if self.windowed => "ranked",
            Some(_) if self.is_total() => "total",
            Some(_) => "grouped",
            None if self.is_join() => "joined",
            None => &self.label,
        }
    }
}
