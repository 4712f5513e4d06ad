//! History in columns without a zone, in the hour that repeats when the clocks go back.
//!
//! There a later change can have the same local time as the one before it, or an earlier one. It then takes effect one
//! tick after that, so that no version is overwritten and the run does not fail.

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

    /// A change's start, where the version that it meets began at `previous`.
    pub fn after(&self, start: Expr, previous: Expr) -> Expr {
        self.moved(start, previous.clone(), self.later(previous, Expr::integer(self.tick)))
    }

    /// The same for the change at some `place` among those of one run. `previous` does not count that those before it
    /// have moved, and `latest` is the later of it and `start`.
    pub fn after_several(&self, start: Expr, previous: Expr, latest: Expr, place: Expr) -> Expr {
        let ticks = Expr::call(Function::Multiply, vec![place, Expr::integer(self.tick)], Type::BigInt);
        self.moved(start, latest, self.later(previous, ticks))
    }

    /// The start of a key that returns, and may do so from `free` on.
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
