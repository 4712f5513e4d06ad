//! Row counts and sizes. They steer choices, and no result depends on them.

use downdraft_dialects::{Function, Type};

use super::Facts;
use super::facts::equated_columns;
use crate::ir::{Column, Expr, ExprKind, JoinKind};

/// For a view, a `sql` step, or a table without statistics.
pub(super) const UNKNOWN_ROWS: f64 = 10_000.0;
/// Keeps products of products finite.
const MOST_ROWS: f64 = 1e15;
const ROW_OVERHEAD_BYTES: f64 = 16.0;
/// The share that a condition keeps when nothing else is known.
const EQUALITY_SHARE: f64 = 0.1;
const RANGE_SHARE: f64 = 0.33;
const PATTERN_SHARE: f64 = 0.15;
/// Of a comparison's input, the rows that turn out to have changed.
pub(super) const CHANGED_SHARE: f64 = 0.1;

/// What one row of these columns weighs on its way between two sites.
pub fn row_bytes<'a>(columns: impl IntoIterator<Item = &'a Column>) -> f64 {
    let bytes = |column: &Column| match column.ty {
        Type::Boolean | Type::SmallInt => 6.0,
        Type::Int | Type::Real | Type::Date => 8.0,
        Type::BigInt | Type::Double | Type::Time | Type::Timestamp(_) | Type::TimestampTz(_) => 12.0,
        Type::Decimal { .. } | Type::Numeric | Type::Uuid => 18.0,
        Type::Char(length) | Type::Varchar(length) => {
            4.0 + f64::from(length).min(8.0 + f64::from(length) / 3.0).min(60.0)
        }
        Type::Text | Type::Other(_) => 28.0,
        Type::Binary | Type::Json => 100.0,
    };
    ROW_OVERHEAD_BYTES + columns.into_iter().map(bytes).sum::<f64>()
}

impl Facts {
    /// The largest known number of distinct values in these columns.
    pub fn domain_within(&self, columns: &[&Column]) -> Option<f64> {
        let covered =
            self.domains.iter().filter(|domain| domain.columns.iter().all(|column| columns.contains(&column)));
        covered.map(|domain| domain.size).reduce(f64::max)
    }

    fn most_values(&self, columns: &[&Column]) -> f64 {
        let sources = columns.iter().filter_map(|column| self.source_rows.get(column)).copied().collect::<Vec<_>>();
        let largest = sources.iter().copied().reduce(f64::max).unwrap_or(self.rows);
        largest.max(sources.iter().product::<f64>().min(self.rows))
    }

    /// A predicate's selectivity.
    pub(super) fn share_where(&self, condition: &Expr) -> f64 {
        use Function::*;
        let ExprKind::Call(function, args) = &condition.kind else { return 0.5 };
        let equal = || {
            let column = args.iter().find_map(Expr::as_column);
            let is_flag = matches!(args[0].ty, Type::Boolean | Type::Char(1) | Type::Varchar(1));
            let known = column.and_then(|column| self.domain_within(&[column]));
            known.map_or(if is_flag { 0.5 } else { EQUALITY_SHARE }, |size| 1.0 / size.max(1.0))
        };
        match function {
            And => args.iter().map(|arg| self.share_where(arg)).product(),
            Or => 1.0 - args.iter().map(|arg| 1.0 - self.share_where(arg)).product::<f64>(),
            Not => (1.0 - self.share_where(&args[0])).max(EQUALITY_SHARE),
            Eq | NotDistinct => equal(),
            NotEq => (1.0 - equal()).max(EQUALITY_SHARE),
            InList => (equal() * (args.len() - 1) as f64).min(0.5),
            IsNull => EQUALITY_SHARE,
            Like | ILike | RegexMatch => PATTERN_SHARE,
            _ => RANGE_SHARE,
        }
    }

    pub(super) fn groups_of(&self, columns: &[Column]) -> f64 {
        let known = self.domain_within(&columns.iter().collect::<Vec<_>>());
        known
            .unwrap_or(self.rows * EQUALITY_SHARE)
            .min(columns.iter().map(|column| self.most_values(&[column])).product())
            .min(self.rows)
            .max(1.0)
    }
}

/// The share of the rows of `side` that find a match in `other`, where the size of the key's domain is known.
pub fn matching_share(side: &Facts, other: &Facts, own: &[&Column], others: &[&Column]) -> Option<f64> {
    let domain = [side.domain_within(own), other.domain_within(others)].into_iter().flatten().reduce(f64::max)?;
    Some((other.rows / domain.max(1.0)).min(1.0))
}

pub fn join_rows(kind: &JoinKind, left: &Facts, right: &Facts, on: &[Expr]) -> f64 {
    let (own, others): (Vec<_>, Vec<_>) = equated_columns(on, left, right).into_iter().unzip();
    let is_equality =
        |condition: &&Expr| matches!(condition.kind, ExprKind::Call(Function::Eq | Function::NotDistinct, _));
    let equalities = on.iter().filter(is_equality).count();
    let rest = if equalities < on.len() { RANGE_SHARE } else { 1.0 };
    let known = [left.domain_within(&own), right.domain_within(&others)].into_iter().flatten().reduce(f64::max);
    // With no known key, assume that the join columns are unique in the smaller source.
    let guessed = || left.most_values(&own).min(right.most_values(&others));
    let domain = if equalities == 0 { 1.0 } else { known.unwrap_or_else(guessed).max(1.0) };
    let pairs = left.rows * right.rows / domain * rest;
    let matched = if equalities == 0 { 0.5 } else { (right.rows / domain).min(1.0) } * rest;
    let rows = match kind {
        JoinKind::Inner => pairs,
        JoinKind::Left => pairs.max(left.rows),
        JoinKind::Full => pairs.max(left.rows).max(right.rows),
        JoinKind::Semi => left.rows * matched,
        JoinKind::Anti => left.rows * (1.0 - matched).max(RANGE_SHARE),
        JoinKind::Mark(_) => left.rows,
    };
    rows.clamp(1.0, MOST_ROWS)
}

pub(super) fn sum_of_rows(rows: impl Iterator<Item = f64>) -> f64 {
    rows.sum::<f64>().min(MOST_ROWS)
}
