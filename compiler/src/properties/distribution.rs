//! How a column's values are distributed, and the share of rows that a condition on it keeps.

use chrono::NaiveDate;
use downdraft_dialects::{Function, Type, Value};
use rustc_hash::FxHashMap;

use super::{Facts, passed_on};
use crate::catalog::Statistics;
use crate::ir::{Column, Expr, ExprKind};

/// The share that a condition keeps when nothing else is known.
pub(super) const EQUALITY_SHARE: f64 = 0.1;
pub(super) const RANGE_SHARE: f64 = 0.33;
const PATTERN_SHARE: f64 = 0.15;
/// Statistics miss rare values, and the rows that came after them.
const LEAST_SHARE: f64 = 0.001;
/// In days. A column with a longer span has placeholders, such as 9999-12-31, and is not evenly spread.
const LONGEST_SPAN: i64 = 120 * 365;

/// At the column's source. Filters and joins are taken to leave it as it is.
#[derive(Clone, Debug, Default)]
pub(super) struct Distribution {
    pub distinct: Option<f64>,
    /// The most rows that have one value.
    pub repeats: Option<f64>,
    pub bytes: Option<f64>,
    pub null_share: Option<f64>,
    /// The shares of particular values.
    pub shares: Vec<(Value, f64)>,
    pub days: Option<(NaiveDate, NaiveDate)>,
}

impl Distribution {
    pub fn new(statistics: &Statistics, rows: f64) -> Self {
        let share = |count: u64| (count as f64 / rows).min(1.0);
        let null_share = statistics.nulls.map(share);
        let filled = 1.0 - null_share.unwrap_or(0.0);
        let distinct = statistics.distinct.map(|count| (count as f64).clamp(1.0, rows));
        let truths = |trues: f64| [(Value::Boolean(true), trues), (Value::Boolean(false), (filled - trues).max(0.0))];
        Self {
            distinct,
            repeats: distinct.map(|distinct| (rows * filled / distinct).max(statistics.commonest.unwrap_or(1) as f64)),
            bytes: statistics.bytes.map(|bytes| bytes as f64 * filled),
            null_share,
            shares: statistics.trues.map(share).into_iter().flat_map(truths).collect(),
            days: statistics.days.filter(|(first, last)| (0..=LONGEST_SPAN).contains(&(*last - *first).num_days())),
        }
    }

    /// Of a column that is one value in each branch of a union, given with the branch's rows.
    pub fn of_tags(tags: &[(&Value, f64)]) -> Self {
        let all = tags.iter().map(|(_, rows)| rows).sum::<f64>().max(1.0);
        let mut shares: Vec<(Value, f64)> = Vec::new();
        for (value, rows) in tags {
            match shares.iter_mut().find(|(own, _)| own == *value) {
                Some((_, share)) => *share += rows / all,
                None => shares.push(((*value).clone(), rows / all)),
            }
        }
        Self { distinct: Some(shares.len() as f64), shares, ..Self::default() }
    }

    fn share_of(&self, value: &Value) -> Option<f64> {
        self.shares.iter().find(|(own, _)| own == value).map(|(_, share)| share.max(LEAST_SHARE))
    }
}

impl Facts {
    fn distribution(&self, expr: &Expr) -> Option<&Distribution> {
        self.distributions.get(passed_on(expr)?).map(|own| &**own)
    }

    /// A predicate's selectivity.
    pub(super) fn share_where(&self, condition: &Expr) -> f64 {
        use Function::*;
        let ExprKind::Call(function, args) = &condition.kind else {
            return self.distribution(condition).and_then(|own| own.share_of(&Value::Boolean(true))).unwrap_or(0.5);
        };
        match function {
            And => self.share_of_all(args),
            Or => 1.0 - args.iter().map(|arg| 1.0 - self.share_where(arg)).product::<f64>(),
            Not if is_missing_scalar(&args[0]) => LEAST_SHARE,
            Not => (1.0 - self.share_where(&args[0])).max(EQUALITY_SHARE),
            Eq | NotDistinct => self.share_of_equal(args),
            NotEq => (1.0 - self.share_of_equal(args)).max(EQUALITY_SHARE),
            InList => (self.share_of_any_value(args) * (args.len() - 1) as f64).min(0.5),
            IsNull => {
                let known = self.distribution(&args[0]).and_then(|own| own.null_share);
                known.map_or(EQUALITY_SHARE, |share| share.max(LEAST_SHARE))
            }
            Like | ILike | RegexMatch => PATTERN_SHARE,
            _ => self.days_kept(condition).map_or(RANGE_SHARE, |(_, from, to)| (to - from).max(LEAST_SHARE)),
        }
    }

    /// Conditions are taken to be independent, except for the two ends of a period.
    fn share_of_all(&self, conditions: &[Expr]) -> f64 {
        let (mut share, mut periods) = (1.0, FxHashMap::<&Column, (f64, f64)>::default());
        for condition in conditions {
            match self.days_kept(condition) {
                Some((column, from, to)) => {
                    let period = periods.entry(column).or_insert((from, to));
                    *period = (period.0.max(from), period.1.min(to));
                }
                None => share *= self.share_where(condition),
            }
        }
        share * periods.values().map(|(from, to)| (to - from).max(LEAST_SHARE)).product::<f64>()
    }

    fn share_of_equal(&self, args: &[Expr]) -> f64 {
        let known = || self.distribution(&args[0])?.share_of(args[1].as_literal()?);
        known().unwrap_or_else(|| self.share_of_any_value(args))
    }

    fn share_of_any_value(&self, args: &[Expr]) -> f64 {
        let is_flag = matches!(args[0].ty, Type::Boolean | Type::Char(1) | Type::Varchar(1));
        let known = args.iter().find_map(passed_on).and_then(|column| self.domain_within(&[column]));
        known.map_or(if is_flag { 0.5 } else { EQUALITY_SHARE }, |size| 1.0 / size.max(1.0))
    }

    /// For a comparison of a column with a fixed time, the part of the column's days that it keeps, between 0 and 1.
    fn days_kept<'e>(&self, condition: &'e Expr) -> Option<(&'e Column, f64, f64)> {
        use Function::{Gt, GtEq, Lt, LtEq};
        let ExprKind::Call(function @ (Lt | LtEq | Gt | GtEq), args) = &condition.kind else { return None };
        let is_flipped = args[0].as_literal().is_some();
        let (own, bound) = if is_flipped { (&args[1], &args[0]) } else { (&args[0], &args[1]) };
        let day = match bound.as_literal()? {
            Value::Date(day) => *day,
            Value::Timestamp(time) => time.date(),
            _ => return None,
        };
        let (first, last) = self.distribution(own)?.days?;
        let (keeps_earlier, keeps_day) = (matches!(function, Lt | LtEq) != is_flipped, matches!(function, LtEq | GtEq));
        let earlier = (day - first).num_days() + i64::from(keeps_earlier == keeps_day);
        let cut = (earlier as f64 / ((last - first).num_days() + 1) as f64).clamp(0.0, 1.0);
        let column = passed_on(own)?;
        Some(if keeps_earlier { (column, 0.0, cut) } else { (column, cut, 1.0) })
    }
}

/// Guards ask so whether something was found that is expected not to be there.
fn is_missing_scalar(condition: &Expr) -> bool {
    matches!(&condition.kind, ExprKind::Call(Function::IsNull, args) if matches!(args[0].kind, ExprKind::Scalar(_)))
}
