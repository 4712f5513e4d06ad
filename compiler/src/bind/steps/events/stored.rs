//! The target's rows for the keys of a run's events.

use std::sync::Arc;

use downdraft_dialects::{AggregateFunction, Function};

use super::feed::Feed;
use super::rows::{Columns, Event, Shared, choose, largest_first, null_where};
use crate::bind::convert::Usage;
use crate::bind::steps::versioning::{Period, Versioning};
use crate::bind::steps::{Windows, is_first, or_if_null};
use crate::bind::stream::Additions;
use crate::bind::{Binder, Bound};
use crate::catalog::Table;
use crate::ir::{AggregateCall, Column, Expr, JoinKind, Rel, SortKey};

#[derive(Clone)]
pub struct Stored {
    /// All columns of the target.
    pub cells: Vec<Column>,
    /// Of the rows of one key, or of its versions with one start, it is the one that events change. Never NULL.
    pub is_chosen: Column,
    pub version: Option<Version>,
}

#[derive(Clone)]
pub struct Version {
    /// The time of its first event: `valid_from`, unless that is `first_valid_from`.
    pub start: Column,
    /// When the next version could begin. NULL if it is current.
    pub stop: Column,
    /// It lasts no time. Never NULL.
    pub is_empty: Column,
}

impl Columns for Stored {
    fn columns_mut(&mut self) -> Vec<&mut Column> {
        let version = self.version.iter_mut().flat_map(|own| [&mut own.start, &mut own.stop, &mut own.is_empty]);
        self.cells.iter_mut().chain([&mut self.is_chosen]).chain(version).collect()
    }
}

/// The rows of `table` that have one of the keys, and its columns. The keys lead the join, so that an index serves it.
pub fn with_keys(
    binder: &mut Binder,
    feed: &Feed,
    keys: &Shared<Vec<Column>>,
    (table, positions): (&Arc<Table>, &[usize]),
) -> Bound<(Rel, Vec<Column>)> {
    let (mut rel, keys) = keys.read(binder);
    let mut keys: Vec<_> = positions.iter().copied().zip(keys).collect();
    if !table.is(feed.table()) {
        rel = binder.convert_all(rel, table, &mut keys, Usage::Compared, feed.span)?;
    }
    let rows = binder.scan(table, 0).rel;
    let cells = rows.columns();
    let (sought, found): (Vec<_>, Vec<_>) = keys.into_iter().map(|(at, key)| (key, cells[at].clone())).unzip();
    Ok((rel.join(JoinKind::Inner, rows, feed.same_key(&sought, &found)), cells))
}

pub fn read(
    binder: &mut Binder,
    feed: &Feed,
    keys: &Shared<Vec<Column>>,
    remembered: &Shared<Event>,
) -> Bound<Shared<Stored>> {
    let (ids, comparison) = (binder.program.ids.clone(), &feed.comparison);
    let (mut rel, cells) = with_keys(binder, feed, keys, (feed.table(), &comparison.keys))?;
    rel = rel.filter(comparison.members.is_known(feed.table(), &cells));
    let (mut rivals, mut order, mut version) = (feed.keys_of(&cells), Vec::new(), None);
    if let Some((versioning, period)) = feed.versioning.as_ref().zip(feed.period()) {
        let own;
        (rel, own) = as_versions(binder, feed, (versioning, period), (rel, &cells), remembered);
        rivals.push(own.start.clone());
        order = vec![own.is_empty.ascending(), SortKey { nulls_first: true, ..largest_first(&own.stop) }];
        version = Some(own);
    }
    // Any generated key will do for versions, since none is ever removed.
    let latest_by = if version.is_some() { comparison.generated_key } else { comparison.latest_by() };
    order.extend(latest_by.map(|position| largest_first(&cells[position])));

    let is_among = |position: &usize| comparison.keys.contains(position) || Some(*position) == feed.time();
    let is_unique = feed.table().keys().any(|key| key.iter().all(is_among));
    let (mut windows, mut added) = (Windows::new(&ids, rivals, order), Additions::new(&ids));
    let may_meet = !is_unique || feed.first_start.is_some();
    let is_chosen = match may_meet && (latest_by.is_some() || version.is_some()) {
        true => is_first(&windows.row_number("place")),
        false => Expr::boolean(true),
    };
    let row = Stored { cells, is_chosen: added.add("is_chosen", is_chosen), version };
    let stored = Shared::new(binder, "stored", added.onto(windows.onto(rel)), row);
    if !is_unique && latest_by.is_none() {
        guard_twins(binder, feed, &stored);
    }
    Ok(stored)
}

fn as_versions(
    binder: &Binder,
    feed: &Feed,
    (versioning, period): (&Versioning, &Period),
    (mut rel, cells): (Rel, &[Column]),
    remembered: &Shared<Event>,
) -> (Rel, Version) {
    let ids = &binder.program.ids;
    let (from, mut ends) = (&cells[period.from], Additions::new(ids));
    let end = ends.add("closed_at", period.end_if_closed(&cells[period.to]));
    let mut stops = Additions::new(ids);
    let stop = stops.add("stop", null_where(versioning.is_current(cells), &end));
    let mut shifted = Additions::new(ids);
    let stop = shifted.add("stop", period.start_after(stop.expr()));
    rel = shifted.onto(stops.onto(ends.onto(rel)));

    let (mut added, mut start) = (Additions::new(ids), from.expr());
    if let Some(first_start) = &feed.first_start {
        let (firsts, keys, first) = first_times(binder, feed, remembered);
        rel = rel.look_up(firsts, feed.same_key(&feed.keys_of(cells), &keys));
        let reaches_back = Expr::all([
            from.expr().compare(Function::Eq, first_start.clone()),
            first.expr().compare(Function::Gt, from.expr()),
            or_if_null(first.expr().compare(Function::Lt, stop.expr()), true),
        ]);
        start = choose(reaches_back, first.expr(), start);
    }
    let is_empty = or_if_null(stop.expr().compare(Function::LtEq, from.expr()), false);
    let version = Version { start: added.add_new("start", start), is_empty: added.add("is_empty", is_empty), stop };
    (added.onto(rel), version)
}

/// For each key, the time of the remembered event that began its first version. An event that was taken from the
/// target is left out, since it never makes a version reach back.
fn first_times(binder: &Binder, feed: &Feed, remembered: &Shared<Event>) -> (Rel, Vec<Column>, Column) {
    let (ids, (rel, event)) = (&binder.program.ids, remembered.read(binder));
    let order = [feed.latest_first(&event), vec![largest_first(&event.arrived)]].concat();
    let mut windows = Windows::new(ids, event.moment(), order);
    let place = windows.row_number("place_from_last");
    let live = windows.onto(rel).filter(Expr::all([is_first(&place), event.deleted.expr().negated()]));
    let time = event.time.expect("the events of a history have a time");
    let [first, first_arrived] = ["first_time", "first_arrived"].map(|name| ids.column(name, time.ty.clone()));
    let earliest = |time: Expr| AggregateCall::new(AggregateFunction::Min, vec![time]);
    let if_arrived = null_where(event.arrived.expr().is_null(), &time);
    let calls = vec![(first.clone(), earliest(time.expr())), (first_arrived.clone(), earliest(if_arrived))];
    let has_arrived = first.expr().compare(Function::Eq, first_arrived.expr());
    (live.aggregate(event.keys.clone(), calls).filter(has_arrived), event.keys, first)
}

/// Fails the run if nothing tells which of two rows an event is to change.
fn guard_twins(binder: &mut Binder, feed: &Feed, stored: &Shared<Stored>) {
    let (rel, Stored { cells, .. }) = stored.read(binder);
    let (table, keys) = (feed.table(), feed.keys_of(&cells));
    let period = feed.comparison.period.iter().map(|position| cells[*position].clone());
    let rows = binder.program.repeated(rel, keys.iter().cloned().chain(period).collect());
    let alike = if feed.period().is_some() { " and one period" } else { "" };
    let tail = Expr::text(&format!("{alike}; remove all but one, or set a generated_key that tells the latest"));
    let message = feed.about(&format!("{table} has several rows with "), &keys, tail);
    binder.guard(format!("the rows of {table} can be told apart"), rows, message);
}
