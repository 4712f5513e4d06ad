//! The run's clock, and the project's time zone.
//!
//! A `timestamp` that is cast to `timestamptz` counts as UTC, unless it derives from the clock or is used with a
//! history column: those are in the project's zone. Binding only marks them. [`local`] then tracks them through the
//! program, and inserts each conversion with the zone's [`offsets`].

mod clock;
mod local;
mod named;
mod offsets;

use chrono::{NaiveDate, NaiveTime, Offset, TimeZone};
use chrono_tz::Tz;
use downdraft_dialects::{Function, Type};

pub use self::named::by_zone_rules;
use crate::ir::Expr;

const LOCAL: Type = Type::Timestamp(6);
const INSTANT: Type = Type::TimestampTz(6);

/// The project's zone.
#[derive(Clone, Copy)]
pub struct Zone {
    is_utc: bool,
}

/// Which instant a local time stands for in the hour that repeats.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occurrence {
    First,
    Last,
}

impl Zone {
    pub fn new(zone: Tz) -> Self {
        // UTC has many aliases. Other zones start with a local mean time, so only UTC starts at offset zero.
        let start = NaiveDate::MIN.and_time(NaiveTime::MIN);
        Self { is_utc: zone.offset_from_utc_datetime(&start).fix().local_minus_utc() == 0 }
    }

    pub fn is_utc(self) -> bool {
        self.is_utc
    }

    /// Whether a zone conversion is needed between a value and a history column of these types.
    pub fn converts(self, from: &Type, to: &Type) -> bool {
        !self.is_utc && is_time(from) && is_time(to) && is_instant(from) != is_instant(to)
    }

    /// A time as an instant if `like` is one, and else as a local time.
    pub fn align(self, time: Expr, like: &Type) -> Expr {
        match self.converts(&time.ty, like) {
            true => zoned_cast(time, if is_instant(like) { INSTANT } else { LOCAL }, Occurrence::First),
            false => time,
        }
    }
}

/// The instant of a local time.
pub fn instant(local: Expr, occurrence: Occurrence) -> Expr {
    zoned_cast(local, INSTANT, occurrence)
}

/// A cast marked for zone conversion by a second operand. All are replaced before binding ends.
fn zoned_cast(time: Expr, ty: Type, occurrence: Occurrence) -> Expr {
    Expr::call(Function::Cast, vec![time, Expr::boolean(occurrence == Occurrence::Last)], ty)
}

fn is_time(ty: &Type) -> bool {
    *ty == Type::Date || ty.is_timestamp()
}

fn is_instant(ty: &Type) -> bool {
    matches!(ty, Type::TimestampTz(_))
}
