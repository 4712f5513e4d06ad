//! What users call the operations, for messages and the manual.

use crate::{AggregateFunction, DatePart, Function, TrimSide, WindowFunction};

impl Function {
    pub fn name(self) -> &'static str {
        match self {
            Self::And => "AND",
            Self::Or => "OR",
            Self::Not => "NOT",
            Self::Eq => "=",
            Self::NotEq => "<>",
            Self::Lt => "<",
            Self::LtEq => "<=",
            Self::Gt => ">",
            Self::GtEq => ">=",
            Self::NotDistinct => "IS NOT DISTINCT FROM",
            Self::IsNull => "IS NULL",
            Self::InList => "IN",
            Self::Coalesce => "coalesce",
            Self::NullIf => "nullif",
            Self::Greatest => "greatest",
            Self::Least => "least",
            Self::Add => "+",
            Self::Subtract | Self::Negate => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Modulo => "%",
            Self::Abs => "abs",
            Self::Sign => "sign",
            Self::Round => "round",
            Self::Trunc => "trunc",
            Self::Floor => "floor",
            Self::Ceil => "ceil",
            Self::Power => "power",
            Self::Sqrt => "sqrt",
            Self::Exp => "exp",
            Self::Ln => "ln",
            Self::Log10 => "log10",
            Self::Concat => "||",
            Self::Length => "length",
            Self::Upper => "upper",
            Self::Lower => "lower",
            Self::Initcap => "initcap",
            Self::Trim(TrimSide::Both) => "trim",
            Self::Trim(TrimSide::Leading) => "ltrim",
            Self::Trim(TrimSide::Trailing) => "rtrim",
            Self::Substr => "substr",
            Self::Left => "left",
            Self::Right => "right",
            Self::Lpad => "lpad",
            Self::Rpad => "rpad",
            Self::Replace => "replace",
            Self::Translate => "translate",
            Self::Position => "position",
            Self::SplitPart => "split_part",
            Self::Repeat => "repeat",
            Self::Reverse => "reverse",
            Self::Ascii => "ascii",
            Self::Chr => "chr",
            Self::Md5 => "md5",
            Self::Like => "LIKE",
            Self::ILike => "ILIKE",
            Self::RegexMatch => "regexp_like",
            Self::RegexReplace => "regexp_replace",
            Self::RegexSubstr => "regexp_substr",
            Self::AddDays => "addition of days",
            Self::AddMonths => "addition of months",
            Self::AddMicroseconds => "addition of time",
            Self::DaysBetween => "difference of dates",
            Self::MicrosecondsBetween => "difference of timestamps",
            Self::Extract(_) => "extract",
            Self::DateTrunc(_) => "date_trunc",
            Self::MakeDate => "make_date",
            Self::ToChar => "to_char",
            Self::ToDate => "to_date",
            Self::ToTimestamp => "to_timestamp",
            Self::Now => "current_timestamp",
            Self::Cast | Self::Relabel => "cast",
            Self::TryCast => "try_cast",
        }
    }
}

impl DatePart {
    /// As `extract` takes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Year => "year",
            Self::IsoYear => "isoyear",
            Self::Quarter => "quarter",
            Self::Month => "month",
            Self::Week => "week",
            Self::Day => "day",
            Self::DayOfWeek => "dow",
            Self::IsoDayOfWeek => "isodow",
            Self::DayOfYear => "doy",
            Self::Hour => "hour",
            Self::Minute => "minute",
            Self::Second => "second",
            Self::Epoch => "epoch",
        }
    }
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
