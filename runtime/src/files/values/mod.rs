//! Numbers and dates as people write them.

pub mod date_format;
pub mod moment;
pub mod number;

/// Why text is not a value of a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misfit {
    Unreadable,
    /// `1.234` is one number or another, by the decimal mark.
    DoubtfulMark,
    /// `03/04/2024` is one date or another, by the order of day and month.
    DoubtfulOrder,
}
