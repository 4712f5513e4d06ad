//! Aggregates and window functions.

/// An aggregate. `avg` of exact numbers is bound as a sum divided by a count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AggregateFunction {
    /// With no operand, `count(*)`.
    Count,
    /// Gives `bigint` for integers, `decimal(38,s)` for decimals, or `double`. Fails on overflow.
    Sum,
    /// Of doubles.
    Avg,
    /// Of any type that has an order, booleans too.
    Min,
    Max,
    BoolAnd,
    BoolOr,
    /// `(text, separator)`, where the separator is a literal.
    StringAgg,
    /// This and the next three are of doubles.
    StddevSamp,
    StddevPop,
    VarSamp,
    VarPop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WindowFunction {
    Aggregate(AggregateFunction),
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumeDist,
    /// `(buckets)`, a literal.
    Ntile,
    /// `(value)`, `(value, offset)` or `(value, offset, default)`. The offset is a literal.
    Lag,
    Lead,
    FirstValue,
    LastValue,
    /// `(value, n)`, where `n` is a literal.
    NthValue,
}

impl AggregateFunction {
    pub fn name(self) -> &'static str {
        match self {
            Self::Count => "count",
            Self::Sum => "sum",
            Self::Avg => "avg",
            Self::Min => "min",
            Self::Max => "max",
            Self::BoolAnd => "bool_and",
            Self::BoolOr => "bool_or",
            Self::StringAgg => "string_agg",
            Self::StddevSamp => "stddev_samp",
            Self::StddevPop => "stddev_pop",
            Self::VarSamp => "var_samp",
            Self::VarPop => "var_pop",
        }
    }
}

impl WindowFunction {
    pub fn name(self) -> &'static str {
        match self {
            Self::Aggregate(function) => function.name(),
            Self::RowNumber => "row_number",
            Self::Rank => "rank",
            Self::DenseRank => "dense_rank",
            Self::PercentRank => "percent_rank",
            Self::CumeDist => "cume_dist",
            Self::Ntile => "ntile",
            Self::Lag => "lag",
            Self::Lead => "lead",
            Self::FirstValue => "first_value",
            Self::LastValue => "last_value",
            Self::NthValue => "nth_value",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub unit: FrameUnit,
    pub start: FrameBound,
    pub end: FrameBound,
}

impl Frame {
    /// What SQL assumes where no frame is written.
    pub const DEFAULT: Self =
        Self { unit: FrameUnit::Range, start: FrameBound::Unbounded, end: FrameBound::CurrentRow };
    pub const WHOLE: Self = Self { unit: FrameUnit::Rows, start: FrameBound::Unbounded, end: FrameBound::Unbounded };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FrameUnit {
    Rows,
    Range,
    Groups,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FrameBound {
    Unbounded,
    Preceding(u64),
    CurrentRow,
    Following(u64),
}
