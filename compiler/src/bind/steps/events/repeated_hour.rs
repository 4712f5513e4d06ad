//! Keeps events in order through the hour that repeats, where `valid_from` has no zone.
//!
//! An event whose local time is not after that of the event before it takes effect one tick after that one. A late
//! event can move it further, and its stored version then moves with it.

use downdraft_dialects::{AggregateFunction, Frame, Function, Type, WindowFunction};

use super::rows::{Event, Origin, choose, largest_first};
use crate::bind::Binder;
use crate::bind::query::coerce::cast;
use crate::bind::steps::Windows;
use crate::bind::stream::Additions;
use crate::ir::{Expr, Rel};

pub fn keep_in_order(binder: &Binder, rel: Rel, event: &mut Event) -> Rel {
    let (Some(time), Some(instant)) = (event.time.clone(), event.instant.clone()) else { return rel };
    let Type::Timestamp(digits) = time.ty else { return rel };
    let (ids, tick) = (&binder.program.ids, 10i64.pow(6 - u32::from(digits)));

    // A row of the target has the instant of the event that wrote it, or else is from the hour's first pass.
    let mut before = Additions::new(ids);
    let is_remembered = before.add("is_remembered", event.is_from(Origin::Remembered));
    let mut moment = Windows::new(ids, event.moment(), vec![largest_first(&is_remembered)]);
    let found = [&is_remembered, &instant].map(|column| moment.peek(WindowFunction::FirstValue, column));
    let first_pass = cast(binder.zone.align(time.expr(), &instant.ty), &instant.ty);
    let candidates =
        vec![instant.expr(), choose(found[0].expr(), found[1].expr(), Expr::null(instant.ty.clone())), first_pass];
    let mut placed = Additions::new(ids);
    let instant = placed.add("instant", Expr::call(Function::Coalesce, candidates, instant.ty.clone()));
    let day = placed.add("day", cast(time.expr(), &Type::Date));
    let rel = placed.onto(moment.onto(before.onto(rel)));

    // With a tick taken off for each earlier instant, times that are in order never fall.
    let of_day = || Windows::new(ids, event.keys.iter().chain([&day]).cloned().collect(), vec![instant.ascending()]);
    let (mut ranks, mut maxima) = (of_day(), of_day());
    let rank = ranks.call("instants", Type::BigInt, WindowFunction::DenseRank, Vec::new(), Frame::DEFAULT);
    let ticks = Expr::call(Function::Multiply, vec![rank.expr(), Expr::integer(tick)], Type::BigInt);
    let shifted = |time: Expr, by: Expr| Expr::call(Function::AddMicroseconds, vec![time, by], Type::Timestamp(6));
    let (mut lowered, mut raised) = (Additions::new(ids), Additions::new(ids));
    let low =
        lowered.add("lowered", shifted(time.expr(), Expr::call(Function::Negate, vec![ticks.clone()], Type::BigInt)));
    let max = WindowFunction::Aggregate(AggregateFunction::Max);
    let highest = maxima.call("highest", low.ty.clone(), max, vec![low.expr()], Frame::DEFAULT);
    event.time = Some(raised.add(&time.name, cast(shifted(highest.expr(), ticks), &time.ty)));
    event.instant = Some(instant);
    raised.onto(maxima.onto(lowered.onto(ranks.onto(rel))))
}
