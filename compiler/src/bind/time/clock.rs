//! The current time, which is read once per run.

use chrono::TimeZone;
use downdraft_dialects::{Function, Type, Value};

use super::{LOCAL, is_instant};
use crate::bind::Binder;
use crate::bind::query::coerce::cast;
use crate::ir::{Expr, Rel};
use crate::options::Clock;

impl Binder<'_> {
    /// The reading, as a `timestamp` in the project's zone.
    pub fn clock(&mut self) -> Expr {
        match self.options.clock {
            Clock::Fixed(now) => {
                Expr::literal(Value::Timestamp(now.with_timezone(&self.options.zone).naive_local()), LOCAL)
            }
            Clock::ReadByScript => self.script_clock(self.options.zone.name()),
        }
    }

    /// The reading as a value of a date or timestamp type. A `timestamptz` gets the instant.
    pub(in crate::bind) fn clock_as(&mut self, ty: &Type) -> Expr {
        let reading = if is_instant(ty) { self.utc_clock() } else { self.current_timestamp() };
        cast(reading, ty)
    }

    /// Outside UTC the reading is wrapped in a marker, to tell it from an equal literal until binding ends.
    pub fn current_timestamp(&mut self) -> Expr {
        let reading = self.clock();
        if self.zone.is_utc() || self.wants_literals {
            return reading;
        }
        self.marked_clock.insert(Expr::call(Function::Relabel, vec![reading], LOCAL)).clone()
    }

    /// Whether the local time may be occurring for the second time, after the clocks went back.
    pub(in crate::bind) fn clock_may_repeat(&self) -> bool {
        let zone = self.options.zone;
        match self.options.clock {
            Clock::Fixed(now) => {
                let first = zone.from_local_datetime(&now.with_timezone(&zone).naive_local()).earliest();
                first.is_some_and(|first| first < now)
            }
            Clock::ReadByScript => !self.zone.is_utc(),
        }
    }

    /// The microseconds that take the reading to UTC.
    pub(super) fn clock_to_utc(&mut self) -> Expr {
        match self.options.clock {
            Clock::Fixed(now) => {
                let ahead = now.naive_utc() - now.with_timezone(&self.options.zone).naive_local();
                Expr::integer(ahead.num_seconds() * 1_000_000)
            }
            Clock::ReadByScript => {
                Expr::call(Function::MicrosecondsBetween, vec![self.utc_clock(), self.clock()], Type::BigInt)
            }
        }
    }

    fn utc_clock(&mut self) -> Expr {
        match self.options.clock {
            Clock::Fixed(now) => Expr::literal(Value::Timestamp(now.naive_utc()), LOCAL),
            Clock::ReadByScript => self.script_clock("UTC"),
        }
    }

    fn script_clock(&mut self, zone: &str) -> Expr {
        let reading = self.script_clock.entry(zone.into()).or_insert_with(|| {
            let now = Expr::call(Function::Now, vec![Expr::text(zone)], LOCAL);
            let column = self.program.ids.column("as_of", LOCAL);
            self.program.scalar("run_clock", Rel::unit(self.step).project(vec![(column, now)]))
        });
        reading.clone()
    }
}
