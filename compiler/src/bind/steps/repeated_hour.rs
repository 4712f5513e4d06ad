//! History in columns without a time zone, during the hour that repeats when the clocks go back.
//!
//! In that hour a change can have a local time at or before the previous change's. It then takes effect one tick after
//! the previous change, so that no version is overwritten and the run does not fail.

use downdraft_dialects::{Function, Type};

use super::versioning::Period;
use crate::bind::query::coerce::cast;
use crate::bind::time::{Occurrence, instant};
use crate::catalog::Table;
use crate::ir::Expr;

pub struct RepeatedHour {
    /// The type of `valid_from`.
    ty: Type,
    /// The fewest microseconds that both history columns can tell apart.
    tick: i64,
}

impl RepeatedHour {
    /// `None` for instants, which never repeat, and for dates, which do not tell the hours apart.
    pub fn new(period: &Period, table: &Table) -> Option<Self> {
        let ty = table.columns[period.from].ty.clone();
        let (Type::Timestamp(from), Type::Timestamp(to)) = (&ty, &table.columns[period.to].ty) else { return None };
        Some(Self { tick: 10i64.pow(6 - u32::from(*from.min(to))), ty })
    }

    /// Adjusts a change's start, given that the current version began at `previous`.
    pub fn after(&self, start: Expr, previous: Expr) -> Expr {
        self.moved(start, previous.clone(), self.later(previous, Expr::integer(self.tick)))
    }

    /// Like `after`, for the change at `place` among several in one run. `previous` is the preceding start before any
    /// adjustment, and `latest` is the later of `previous` and `start`.
    pub fn after_several(&self, start: Expr, previous: Expr, latest: Expr, place: Expr) -> Expr {
        let ticks = Expr::call(Function::Multiply, vec![place, Expr::integer(self.tick)], Type::BigInt);
        self.moved(start, latest, self.later(previous, ticks))
    }

    /// Adjusts the start of a reinserted key, which may begin at `free` or later.
    pub fn not_before(&self, start: Expr, free: Expr) -> Expr {
        self.moved(start, free.clone(), cast(free, &self.ty))
    }

    /// `start`, or `to` if that is later and `start` may in fact have come after `previous`.
    fn moved(&self, start: Expr, previous: Expr, to: Expr) -> Expr {
        let may_be_later =
            instant(start.clone(), Occurrence::Last).compare(Function::Gt, instant(previous, Occurrence::First));
        let moves = Expr::all([start.clone().compare(Function::Lt, to.clone()), may_be_later]);
        Expr::case([(moves, to)], start, self.ty.clone())
    }

    fn later(&self, time: Expr, microseconds: Expr) -> Expr {
        cast(Expr::call(Function::AddMicroseconds, vec![time, microseconds], Type::Timestamp(6)), &self.ty)
    }
}
