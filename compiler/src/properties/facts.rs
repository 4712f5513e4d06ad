//! The properties of a relation, each derived from those of its inputs.

use std::sync::Arc;

use downdraft_dialects::{AggregateFunction, Function, Type, WindowFunction};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::distribution::Distribution;
use super::estimate::{CHANGED_SHARE, UNKNOWN_ROWS, join_rows, sum_of_rows};
use super::null_rejected;
use crate::catalog::DatabaseId;
use crate::ir::{
    AggregateCall, Column, Compare, Expr, ExprKind, FileField, FilePart, Join, JoinKind, Op, Program, Recursive, Rel,
    Scan, SharedId, Unmatched, Unnest, WindowCall,
};

/// Joins multiply keys, and the first few are enough.
const MOST_KEYS: usize = 8;
/// A guess at how many rows a function makes of one.
const ROWS_OF_A_CALL: usize = 5;

#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub columns: FxHashSet<Column>,
    pub(super) not_null: FxHashSet<Column>,
    /// Sets of columns in which no two rows are equal, counting NULL as equal to NULL. An empty one means that there
    /// is at most one row.
    keys: Vec<Vec<Column>>,
    /// The columns that are one literal in every row.
    pub constants: FxHashMap<Column, Expr>,
    /// An estimate.
    pub rows: f64,
    pub domains: Vec<Domain>,
    /// The row count of each column's source, which bounds its distinct values.
    pub source_rows: FxHashMap<Column, f64>,
    pub(super) distributions: FxHashMap<Column, Arc<Distribution>>,
    pub origin: Origin,
    /// The highest join rank among its sources.
    pub rank: i64,
}

/// Columns with about `size` distinct values at their source. Unlike a key, this survives filters and joins.
#[derive(Clone, Debug)]
pub struct Domain {
    pub columns: Vec<Column>,
    pub size: f64,
}

/// Where a relation's sources are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    /// It has only constants.
    #[default]
    Anywhere,
    Database(DatabaseId),
    /// In files, or in several databases.
    Scattered,
}

impl Origin {
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Anywhere, origin) | (origin, Self::Anywhere) => origin,
            _ if self == other => self,
            _ => Self::Scattered,
        }
    }
}

/// The facts of a program's shared relations, from which those of any tree follow.
#[derive(Debug, Default)]
pub struct Known {
    shared: FxHashMap<SharedId, Facts>,
}

impl Known {
    pub fn of(program: &Program) -> Self {
        let mut known = Self::default();
        for id in program.shared_in_order() {
            let facts = known.facts(&program.shared[&id].rel);
            known.learn(program, id, facts);
        }
        known
    }

    /// Records the facts of a shared relation's tree.
    pub fn learn(&mut self, program: &Program, id: SharedId, mut facts: Facts) {
        let shared = &program.shared[&id];
        match (&shared.transfer, shared.site.database()) {
            (Some(crate::ir::Transfer::Table { database, .. }), _) => facts.origin = Origin::Database(*database),
            (_, Some(database)) => facts.origin = Origin::Database(database),
            (Some(_), None) => facts.origin = Origin::Scattered,
            (None, None) => {}
        }
        self.shared.insert(id, facts);
    }

    pub fn shared(&self, id: SharedId) -> &Facts {
        &self.shared[&id]
    }

    /// Visits the whole tree. A pass that wants the facts of every node uses [`Known::derive`] on its way up.
    pub fn facts(&self, rel: &Rel) -> Facts {
        self.derive(rel, rel.inputs().into_iter().map(|input| self.facts(input)).collect())
    }

    pub fn derive(&self, rel: &Rel, inputs: Vec<Facts>) -> Facts {
        let mut inputs = inputs.into_iter();
        let mut input = || inputs.next().expect("each input has its facts");
        let source = |rows: f64, origin| Facts {
            columns: rel.columns().into_iter().collect(),
            rows,
            origin,
            ..Facts::default()
        };
        match &*rel.op {
            Op::Scan(scan) => Facts::of_table(scan),
            Op::Native(native) => source(UNKNOWN_ROWS, Origin::Database(native.database)),
            Op::Fetch(fetch) => source(UNKNOWN_ROWS, Origin::Database(fetch.database)),
            Op::File(file) => {
                let rows = file.info.rows as f64 * if file.part == FilePart::Rejected { 0.01 } else { 1.0 };
                let position = file.columns.iter().filter(|(_, field)| *field == FileField::Position);
                let not_null: FxHashSet<_> = position.map(|(column, _)| column.clone()).collect();
                let keys = not_null.iter().map(|column| vec![column.clone()]).collect();
                let source_rows = file.columns.iter().map(|(column, _)| (column.clone(), rows)).collect();
                Facts { not_null, keys, source_rows, rank: file.join_rank, ..source(rows.max(1.0), Origin::Scattered) }
            }
            Op::Values { columns, rows } => {
                let filled = columns.iter().enumerate().filter(|(at, _)| rows.iter().all(|row| !row[*at].is_null()));
                Facts {
                    not_null: filled.map(|(_, column)| column.clone()).collect(),
                    keys: if rows.len() <= 1 { vec![Vec::new()] } else { Vec::new() },
                    ..source(rows.len() as f64, Origin::Anywhere)
                }
            }
            Op::Get { shared, columns } => self
                .shared(*shared)
                .projected(&columns.iter().map(|(column, own)| (column.clone(), own.expr())).collect_vec()),
            Op::Project { columns, .. } => input().projected(columns),
            Op::Filter { condition, .. } => input().filtered(condition),
            Op::Join(join) => Facts::joined(join, input(), input()),
            Op::Aggregate { groups, calls, .. } => input().grouped(groups, calls),
            Op::Window { calls, .. } => input().windowed(calls),
            Op::Sort { limit, .. } => {
                let mut facts = input();
                facts.rows = limit.map_or(facts.rows, |limit| facts.rows.min(limit as f64));
                if limit.is_some_and(|limit| limit <= 1) {
                    facts.keys = vec![Vec::new()];
                }
                facts
            }
            Op::Union { columns, inputs: branches } => Facts::united(columns, branches, &inputs.collect_vec()),
            Op::Recursive(recursive) => Facts::recurring(recursive, &input(), &input()),
            Op::Previous { .. } => source(UNKNOWN_ROWS, Origin::Anywhere),
            Op::Unnest(unnest) => input().unnested(unnest),
            Op::Compare(compare) => Facts::compared(compare, input(), input()),
            Op::Narrow(_) => input(),
        }
    }
}

/// The pairs of a left and a right column that a join's conditions hold equal.
pub fn equated_columns<'a>(on: &'a [Expr], left: &Facts, right: &Facts) -> Vec<(&'a Column, &'a Column)> {
    let pair = |condition: &'a Expr| {
        let ExprKind::Call(Function::Eq | Function::NotDistinct, args) = &condition.kind else { return None };
        let (a, b) = (told_apart_by(&args[0])?, told_apart_by(&args[1])?);
        [(a, b), (b, a)].into_iter().find(|(a, b)| left.columns.contains(a) && right.columns.contains(b))
    };
    on.iter().filter_map(pair).collect()
}

/// The column of which the expression is an injective function, if any.
fn told_apart_by(expr: &Expr) -> Option<&Column> {
    match &expr.kind {
        ExprKind::Column(column) => Some(column),
        ExprKind::Call(Function::Relabel, operand) => told_apart_by(&operand[0]),
        ExprKind::Call(Function::Cast, operand) => {
            let is_exact = match (operand[0].ty.digits(), expr.ty.digits()) {
                (Some((_, scale)), Some((_, places))) => scale <= places,
                (Some(_), None) => matches!(expr.ty, Type::Text | Type::Numeric),
                _ => false,
            };
            told_apart_by(&operand[0]).filter(|_| is_exact)
        }
        ExprKind::Case { branches, otherwise }
            if branches.iter().all(|(_, result)| matches!(result.kind, ExprKind::Fail(_))) =>
        {
            told_apart_by(otherwise)
        }
        _ => None,
    }
}

impl Facts {
    /// Whether no two rows are equal in all of these columns.
    pub fn is_unique<'a>(&self, columns: impl IntoIterator<Item = &'a Column>) -> bool {
        let columns: FxHashSet<_> = columns.into_iter().collect();
        self.keys
            .iter()
            .any(|key| key.iter().all(|column| columns.contains(column) || self.constants.contains_key(column)))
    }

    /// The facts of two join inputs together, before any join condition.
    pub fn beside(&self, other: &Facts) -> Facts {
        Facts { not_null: self.not_null.union(&other.not_null).cloned().collect(), ..Facts::default() }
    }

    fn of_table(scan: &Scan) -> Self {
        let table = &scan.table;
        let rows = table.rows.map_or(UNKNOWN_ROWS, |rows| rows.max(1) as f64);
        let read =
            |position: &usize| scan.columns.iter().find(|(_, own)| own == position).map(|(column, _)| column.clone());
        let keys: Vec<Vec<_>> = table.keys().filter_map(|key| key.iter().map(read).collect()).collect();
        let filled = scan.columns.iter().filter(|(_, position)| !table.columns[*position].nullable);
        let mut domains = keys.iter().map(|key| Domain { columns: key.clone(), size: rows }).collect_vec();
        let mut distributions = FxHashMap::default();
        for statistics in &table.statistics {
            let Some(columns) = statistics.columns.iter().map(read).collect::<Option<Vec<_>>>() else { continue };
            match (columns.len(), statistics.distinct) {
                (1, _) => drop(distributions.insert(columns[0].clone(), Arc::new(Distribution::new(statistics, rows)))),
                (2.., Some(distinct)) => domains.push(Domain { columns, size: (distinct as f64).clamp(1.0, rows) }),
                _ => {}
            }
        }
        Self {
            columns: scan.columns.iter().map(|(column, _)| column.clone()).collect(),
            not_null: filled.map(|(column, _)| column.clone()).collect(),
            domains,
            distributions,
            keys,
            source_rows: scan.columns.iter().map(|(column, _)| (column.clone(), rows)).collect(),
            constants: FxHashMap::default(),
            rows,
            origin: Origin::Database(table.database),
            rank: scan.join_rank,
        }
    }

    fn projected(&self, items: &[(Column, Expr)]) -> Self {
        let mut carried = FxHashMap::default();
        let mut facts = Self { rows: self.rows, origin: self.origin, rank: self.rank, ..Self::default() };
        for (column, expr) in items {
            facts.columns.insert(column.clone());
            if self.is_never_null(expr) {
                facts.not_null.insert(column.clone());
            }
            let constant = expr.as_literal().map(|_| expr).or_else(|| self.constants.get(expr.as_column()?));
            if let Some(constant) = constant {
                facts.constants.insert(column.clone(), Expr { ty: column.ty.clone(), ..constant.clone() });
            }
            if let Some(source) = told_apart_by(expr) {
                facts.source_rows.extend(self.source_rows.get(source).map(|rows| (column.clone(), *rows)));
                facts.distributions.extend(self.distributions.get(source).map(|own| (column.clone(), own.clone())));
                carried.entry(source).or_insert_with(Vec::new).push(column);
            }
        }
        // If a column is projected several times, such as raw and converted, track its first and last copy.
        let carry = |columns: &[Column]| {
            let copies: Option<Vec<&Vec<&Column>>> = columns.iter().map(|column| carried.get(column)).collect();
            let ends = copies.map(|copies| {
                [
                    copies.iter().map(|own| own[0].clone()).collect_vec(),
                    copies.iter().map(|own| own[own.len() - 1].clone()).collect(),
                ]
            });
            ends.into_iter().flatten().dedup()
        };
        facts.keys = self.keys.iter().flat_map(|key| carry(key)).take(MOST_KEYS).collect();
        let domains = self
            .domains
            .iter()
            .flat_map(|domain| carry(&domain.columns).map(|columns| Domain { columns, size: domain.size }));
        facts.domains = domains.take(4 * MOST_KEYS).collect();
        facts
    }

    fn filtered(mut self, condition: &Expr) -> Self {
        self.rows = (self.rows * self.share_where(condition)).max(1.0);
        self.not_null.extend(null_rejected(condition).into_iter().cloned());
        let conjuncts = match &condition.kind {
            ExprKind::Call(Function::And, operands) => &operands[..],
            _ => std::slice::from_ref(condition),
        };
        for conjunct in conjuncts {
            if let ExprKind::Call(Function::Eq, args) = &conjunct.kind
                && let (Some(column), Some(_)) = (args[0].as_column(), args[1].as_literal())
            {
                self.keys.iter_mut().for_each(|key| key.retain(|part| part != column));
            }
        }
        if self.is_unique([]) {
            self.rows = 1.0;
        }
        self
    }

    pub fn joined(join: &Join, left: Self, right: Self) -> Self {
        let rows = join_rows(&join.kind, &left, &right, &join.on);
        let rows = if join.at_most_one { rows.min(left.rows) } else { rows };
        let pairs = equated_columns(&join.on, &left, &right);
        let keeps_left = join.at_most_one || right.is_unique(pairs.iter().map(|(_, right)| *right));
        let keeps_right = left.is_unique(pairs.iter().map(|(left, _)| *left));
        let mut facts = Self { rows, origin: left.origin.and(right.origin), rank: left.rank.max(right.rank), ..left };
        match &join.kind {
            JoinKind::Semi | JoinKind::Anti => return facts,
            JoinKind::Mark(mark) => {
                facts.columns.insert(mark.clone());
                facts.not_null.insert(mark.clone());
                return facts;
            }
            JoinKind::Inner | JoinKind::Left if keeps_left => {}
            JoinKind::Inner | JoinKind::Left => {
                let both = facts.keys.iter().cartesian_product(&right.keys);
                facts.keys = both.map(|(left, right)| [&left[..], &right[..]].concat()).take(MOST_KEYS).collect();
            }
            JoinKind::Full => {
                facts.keys.clear();
                facts.not_null.clear();
                facts.constants.clear();
            }
        }
        if join.kind == JoinKind::Inner {
            facts.not_null.extend(right.not_null.into_iter().chain(join.on.iter().flat_map(null_rejected).cloned()));
            facts.constants.extend(right.constants);
            if keeps_right {
                facts.keys.splice(..0, right.keys);
                facts.keys.truncate(MOST_KEYS);
            }
        }
        facts.columns.extend(right.columns);
        facts.domains.extend(right.domains);
        facts.source_rows.extend(right.source_rows);
        let is_inner = join.kind == JoinKind::Inner;
        // The statistics know nothing of the NULLs that an outer join adds.
        let padded = |own: Arc<Distribution>| match own.null_share {
            Some(_) if !is_inner => Arc::new(Distribution { null_share: None, ..(*own).clone() }),
            _ => own,
        };
        if join.kind == JoinKind::Full {
            facts.distributions.values_mut().for_each(|own| *own = padded(own.clone()));
        }
        facts.distributions.extend(right.distributions.into_iter().map(|(column, own)| (column, padded(own))));
        facts
    }

    fn grouped(self, groups: &[Column], calls: &[(Column, AggregateCall)]) -> Self {
        let mut facts = self.projected(&groups.iter().map(Column::kept).collect_vec());
        facts.rows = if groups.is_empty() { 1.0 } else { self.groups_of(groups) };
        facts.keys.insert(0, groups.to_vec());
        if !groups.is_empty() && facts.domains.is_empty() {
            facts.domains.push(Domain { columns: groups.to_vec(), size: facts.rows });
        }
        for (column, call) in calls {
            use AggregateFunction::{Count, Max, Min, Sum};
            facts.columns.insert(column.clone());
            let has_value = || !groups.is_empty() && self.is_never_null(&call.args[0]);
            if call.function == Count || (matches!(call.function, Min | Max | Sum) && has_value()) {
                facts.not_null.insert(column.clone());
            }
        }
        facts
    }

    fn windowed(mut self, calls: &[(Column, WindowCall)]) -> Self {
        use WindowFunction::{Aggregate, DenseRank, Rank, RowNumber};
        for (column, call) in calls {
            self.columns.insert(column.clone());
            if matches!(call.function, RowNumber | Rank | DenseRank | Aggregate(AggregateFunction::Count)) {
                self.not_null.insert(column.clone());
            }
            if call.function == RowNumber {
                self.keys.insert(0, call.partition.iter().chain([column]).cloned().collect());
                self.keys.truncate(MOST_KEYS);
            }
        }
        self
    }

    fn united(columns: &[Column], branches: &[(Rel, Vec<Column>)], inputs: &[Facts]) -> Self {
        let is_filled =
            |at: &usize| branches.iter().zip(inputs).all(|((_, filling), facts)| facts.is_not_null(&filling[*at]));
        let rows = sum_of_rows(inputs.iter().map(|facts| facts.rows));
        let distribution = |(at, column): (usize, &Column)| {
            let parts = || branches.iter().zip(inputs).map(|((_, filling), facts)| (&filling[at], facts));
            let tags = parts().map(|(own, facts)| Some((facts.constants.get(own)?.as_literal()?, facts.rows)));
            let widths = parts().filter_map(|(own, facts)| facts.distributions.get(own)?.bytes);
            let own = match tags.collect::<Option<Vec<_>>>() {
                Some(tags) => Distribution::of_tags(&tags),
                None => Distribution { bytes: Some(widths.reduce(f64::max)?), ..Distribution::default() },
            };
            Some((column.clone(), Arc::new(own)))
        };
        Self {
            columns: columns.iter().cloned().collect(),
            distributions: columns.iter().enumerate().filter_map(distribution).collect(),
            not_null: (0..columns.len()).filter(is_filled).map(|at| columns[at].clone()).collect(),
            rows,
            origin: inputs.iter().fold(Origin::Anywhere, |origin, facts| origin.and(facts.origin)),
            rank: inputs.iter().map(|facts| facts.rank).max().unwrap_or(0),
            ..Self::default()
        }
    }

    fn recurring(recursive: &Recursive, first: &Self, next: &Self) -> Self {
        let Recursive { columns, first: (_, starts), next: (_, steps), .. } = recursive;
        let filled = (0..columns.len()).filter(|at| first.is_not_null(&starts[*at]) && next.is_not_null(&steps[*at]));
        Self {
            columns: columns.iter().cloned().collect(),
            not_null: filled.map(|at| columns[at].clone()).collect(),
            keys: recursive.distinct.then(|| columns.clone()).into_iter().collect(),
            // A hierarchy reaches each row of its table once.
            rows: first.rows + next.source_rows.values().copied().fold(next.rows, f64::max),
            origin: first.origin.and(next.origin),
            rank: first.rank.max(next.rank),
            ..Self::default()
        }
    }

    fn unnested(mut self, unnest: &Unnest) -> Self {
        self.rows = sum_of_rows([self.rows; ROWS_OF_A_CALL].into_iter());
        self.columns.extend(unnest.made().cloned());
        match &unnest.position {
            Some(position) => self.keys.iter_mut().for_each(|key| key.push(position.clone())),
            None => self.keys.clear(),
        }
        self
    }

    fn compared(compare: &Compare, mut input: Self, table: Self) -> Self {
        let new_keys = (input.rows - table.rows).max(0.0);
        let kept =
            if compare.differing.is_some() { new_keys + (input.rows - new_keys) * CHANGED_SHARE } else { input.rows };
        input.rows = kept.max(1.0);
        if compare.unmatched != Unmatched::None {
            input.rows += (table.rows * CHANGED_SHARE / 10.0).max(1.0);
            input.keys.clear();
            input.not_null.clear();
            input.constants.clear();
        }
        // Either side may be missing from a pair, so only the widths still hold.
        let widths = input.distributions.iter().chain(&table.distributions).filter_map(|(column, own)| {
            Some((column.clone(), Arc::new(Distribution { bytes: Some(own.bytes?), ..Distribution::default() })))
        });
        input.distributions = widths.collect();
        input.columns.extend(table.columns.into_iter().chain([compare.in_input.clone(), compare.in_table.clone()]));
        Self { origin: input.origin.and(table.origin), ..input }
    }
}
