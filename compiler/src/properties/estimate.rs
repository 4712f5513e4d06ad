//! Row counts and sizes. They steer choices, and no result depends on them.

use downdraft_dialects::{Function, Type};

use super::distribution::{EQUALITY_SHARE, RANGE_SHARE};
use super::facts::equated_columns;
use super::{Domain, Facts};
use crate::ir::{Column, Expr, ExprKind, JoinKind};

/// For a view, a `sql` step, or a table without statistics.
pub(super) const UNKNOWN_ROWS: f64 = 10_000.0;
/// Keeps products of products finite.
const MOST_ROWS: f64 = 1e15;
const ROW_OVERHEAD_BYTES: f64 = 16.0;
const VALUE_OVERHEAD_BYTES: f64 = 4.0;
/// Of a comparison's input, the rows that turn out to have changed.
pub(super) const CHANGED_SHARE: f64 = 0.1;

/// What a value weighs on its way between two sites, if nothing is known but its type.
fn usual_bytes(ty: &Type) -> f64 {
    match *ty {
        Type::Boolean | Type::SmallInt => 2.0,
        Type::Int | Type::Real | Type::Date => 4.0,
        Type::BigInt | Type::Double | Type::Time | Type::Timestamp(_) | Type::TimestampTz(_) => 8.0,
        Type::Decimal { .. } | Type::Numeric | Type::Uuid => 14.0,
        Type::Char(length) | Type::Varchar(length) => f64::from(length).min(8.0 + f64::from(length) / 3.0).min(60.0),
        Type::Text | Type::Other(_) => 24.0,
        Type::Binary | Type::Json => 96.0,
    }
}

impl Facts {
    /// What one row of these columns weighs on its way between two sites.
    pub fn row_bytes<'a>(&self, columns: impl IntoIterator<Item = &'a Column>) -> f64 {
        let bytes = |column: &Column| {
            let known = self.distributions.get(column).and_then(|own| own.bytes);
            VALUE_OVERHEAD_BYTES + known.unwrap_or_else(|| usual_bytes(&column.ty))
        };
        ROW_OVERHEAD_BYTES + columns.into_iter().map(bytes).sum::<f64>()
    }

    fn domains_within<'a>(&'a self, columns: &'a [&Column]) -> impl Iterator<Item = &'a Domain> {
        self.domains.iter().filter(move |domain| domain.columns.iter().all(|column| columns.contains(&column)))
    }

    /// The number of distinct values in these columns at their source, as far as keys or statistics tell it.
    pub fn domain_within(&self, columns: &[&Column]) -> Option<f64> {
        let whole = self.domains_within(columns).filter(|domain| domain.columns.len() == columns.len());
        whole.map(|domain| domain.size).reduce(f64::max).or_else(|| {
            let each = columns.iter().map(|column| self.distributions.get(*column)?.distinct);
            let combined = each.product::<Option<f64>>().filter(|_| !columns.is_empty());
            let combined = combined.map(|values| values.min(self.most_values(columns)));
            self.domains_within(columns).map(|domain| domain.size).chain(combined).reduce(f64::max)
        })
    }

    /// The most rows that are equal in these columns. It errs on the high side: without statistics, it is all rows.
    pub fn most_rows_with_one(&self, columns: &[&Column]) -> f64 {
        let each = columns.iter().filter_map(|column| self.distributions.get(*column)?.repeats);
        let together = self
            .domains_within(columns)
            .filter_map(|domain| Some(self.source_rows.get(domain.columns.first()?)? / domain.size.max(1.0)));
        each.chain(together).fold(self.rows, f64::min)
    }

    /// The number of distinct values that its own rows have in these columns, at most.
    fn values_in(&self, columns: &[&Column]) -> f64 {
        let each = columns.iter().map(|column| self.distributions.get(*column)?.distinct);
        each.product::<Option<f64>>().filter(|_| !columns.is_empty()).map_or(self.rows, |values| values.min(self.rows))
    }

    fn most_values(&self, columns: &[&Column]) -> f64 {
        let sources = columns.iter().filter_map(|column| self.source_rows.get(column)).copied().collect::<Vec<_>>();
        let largest = sources.iter().copied().reduce(f64::max).unwrap_or(self.rows);
        largest.max(sources.iter().product::<f64>().min(self.rows))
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
    Some((other.values_in(others) / domain.max(1.0)).min(1.0))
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
    let matched = if equalities == 0 { 0.5 } else { (right.values_in(&others) / domain).min(1.0) } * rest;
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
