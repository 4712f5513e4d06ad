//! The operations of portable SQL. Each means what it means in PostgreSQL, with text ordered by code point, in UTC.

/// A scalar operation. Unless noted, NULL in gives NULL out, and operands that meet are [alike](crate::Type::is_like).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    /// Two or more operands.
    And,
    /// Two or more operands.
    Or,
    Not,
    Eq,
    NotEq,
    Lt,
    LtEq,
    Gt,
    GtEq,
    /// Equality in which NULL equals NULL. Never NULL.
    NotDistinct,
    IsNull,
    /// The first operand is among the others.
    InList,
    /// Protects later operands, as CASE does.
    Coalesce,
    NullIf,
    /// Skips NULL operands.
    Greatest,
    /// Skips NULL operands.
    Least,

    /// Arithmetic is on two integers (giving `bigint`), two decimals or two doubles, and fails on overflow.
    Add,
    Subtract,
    /// Decimal operands keep their own scales.
    Multiply,
    /// Integers truncate. Decimal operands keep their own scales, and the quotient is rounded to the result's.
    Divide,
    Modulo,
    Negate,
    Abs,
    Sign,
    /// `(number, places)`, where `places` is an integer literal. A decimal result has the scale `max(places, 0)`.
    Round,
    /// Like [`Function::Round`], toward zero.
    Trunc,
    /// A decimal result has the scale 0.
    Floor,
    Ceil,
    /// This and the next four are on doubles.
    Power,
    Sqrt,
    Exp,
    Ln,
    Log10,

    /// `||` over two or more operands.
    Concat,
    Length,
    Upper,
    Lower,
    Initcap,
    /// `(text)` or `(text, characters)`.
    Trim(TrimSide),
    /// `(text, start)` or `(text, start, length)`.
    Substr,
    Left,
    Right,
    /// `(text, length, fill)`.
    Lpad,
    Rpad,
    Replace,
    Translate,
    /// `(text, sought)`.
    Position,
    SplitPart,
    Repeat,
    Reverse,
    Ascii,
    Chr,
    Md5,
    /// `(text, pattern)`. The escape character is the backslash.
    Like,
    ILike,
    /// `(text, pattern, flags)`. The flags are a literal, here and in the next two.
    RegexMatch,
    /// `(text, pattern, replacement, flags)`.
    RegexReplace,
    /// `(text, pattern, flags)`: the first match, or NULL.
    RegexSubstr,

    /// `(date or timestamp, integer)`, giving the first operand's type.
    AddDays,
    /// `(timestamp, integer)`. A day past the month's end becomes its last day.
    AddMonths,
    /// `(timestamp, integer)`.
    AddMicroseconds,
    /// `(date, date)`: the first less the second.
    DaysBetween,
    /// `(timestamp, timestamp)`: the first less the second.
    MicrosecondsBetween,
    /// Of a date, time or timestamp. Gives `bigint`, but a decimal of scale 6 for `Second` and `Epoch`.
    Extract(DatePart),
    /// Of a timestamp.
    DateTrunc(DatePart),
    /// `(year, month, day)`.
    MakeDate,
    /// `(date or timestamp, format)`. The format is a literal, here and in the next two.
    ToChar,
    ToDate,
    ToTimestamp,
    /// `(zone)`: the wall clock in the zone that a literal names, as a `timestamp`. Only scripts without `--as-of` have it.
    Now,

    /// To the result's type. Fails on a value that does not fit, but cuts text to a `varchar(n)`.
    Cast,
    /// NULL where [`Function::Cast`] would fail.
    TryCast,
    /// Gives the result's type to an alike value that is known to fit it. Computes nothing.
    Relabel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TrimSide {
    Both,
    Leading,
    Trailing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DatePart {
    Year,
    IsoYear,
    Quarter,
    Month,
    /// The ISO week, which begins on Monday.
    Week,
    Day,
    /// Sunday is 0.
    DayOfWeek,
    /// Sunday is 7.
    IsoDayOfWeek,
    DayOfYear,
    Hour,
    Minute,
    Second,
    Epoch,
}

impl DatePart {
    /// Whether it comes round again. An infinite date has NULL for such a part.
    pub fn recurs(self) -> bool {
        !matches!(self, Self::Year | Self::IsoYear | Self::Epoch)
    }
}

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
