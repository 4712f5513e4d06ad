//! `history_preserving`: a change becomes an update that closes the old version, and an insert of the new one.

use std::rc::Rc;

use downdraft_dialects::{AggregateFunction, Function, Type};
use itertools::Itertools;

use super::repeated_hour::RepeatedHour;
use super::versioning::{Period, Versioning, moment};
use super::{history_sequence, last_of_each, or_if_null, row};
use crate::bind::guards::{about_key, differs, key_text, spelled};
use crate::bind::merge::Merged;
use crate::bind::query::bind_condition;
use crate::bind::query::coerce::cast;
use crate::bind::stream::{Additions, Basis, Cell, ChainRole, Comparison, Kept, Layout, Operation, Part, Stream};
use crate::bind::{Binder, Bound};
use crate::diagnostic::{Code, Diagnostic};
use crate::flow::{HistoryDeletes, HistoryPreserving};
use crate::ir::{AggregateCall, Column, Expr, Join, JoinKind, Op, Rel, Side};

pub struct History<'a> {
    spec: &'a HistoryPreserving,
    pub comparison: Rc<Comparison>,
    pub versioning: Versioning,
    /// The columns in which a change makes a new version.
    tracked: Vec<usize>,
    /// Set only if a change in this run may fall in the hour that repeats when the clocks go back.
    pub repeated_hour: Option<RepeatedHour>,
}

pub fn preserve(binder: &mut Binder, spec: &HistoryPreserving, changes: Stream) -> Bound<Stream> {
    let Stream { heading, parts } = changes;
    let Some(comparison) = heading.comparison.clone() else {
        let mistake = Diagnostic::new(
            Code::InvalidStep,
            spec.from.span,
            format!("`{}` has no changes to make versions of", spec.from),
        );
        return Err(binder.report(mistake.help("put a `table_comparison` step before this one")));
    };
    let versioning = Versioning::new(binder, spec, &comparison.table);
    let listed = spec.compare.as_ref().map(|names| binder.table_positions(&comparison.table, names)).transpose();
    let (versioning, mut tracked) = (versioning?, listed?.unwrap_or_else(|| comparison.compared.clone()));
    tracked.retain(|position| !versioning.overwritten.contains(position) && !comparison.members.is_flag(*position));
    let period = versioning.period.as_ref().filter(|_| heading.has_converted_instants || binder.clock_may_repeat());
    let repeated_hour = period.and_then(|period| RepeatedHour::new(period, &comparison.table));
    let history = History { spec, comparison, versioning, tracked, repeated_hour };

    let name = &binder.current_step().name;
    let mut dated = Vec::new();
    for part in parts {
        dated.push(history.dated(binder, part)?.keep(binder, name));
    }
    let mut parts = Vec::from_iter(history.overwrite_closed_versions(binder, &dated)?);
    for inserts in dated.iter_mut().filter(|part| part.layout.op.adds_row()) {
        let part = inserts.read(binder);
        *inserts = history.reach_back(binder, part)?.keep(binder, name);
    }
    if let Some(tail) = take(&mut dated, |layout| layout.role == ChainRole::Tail && layout.op == Operation::Update) {
        let head = take(&mut dated, |layout| layout.role == ChainRole::Head && layout.op.adds_row());
        parts.extend(history_sequence::versions(binder, &history, head, tail));
    }
    for changes in &dated {
        match changes.layout.op {
            Operation::Normal | Operation::Insert => parts.push(history.open(binder, changes, Expr::boolean(true))),
            Operation::Update => parts.extend(history.change(binder, changes)),
            Operation::Delete if spec.deletes == HistoryDeletes::Pass => parts.push(changes.read(binder)),
            Operation::Delete => parts.push(history.close_deleted(binder, changes)),
        }
    }
    Ok(Stream { heading, parts })
}

fn take(parts: &mut Vec<Kept>, wanted: impl Fn(&Layout) -> bool) -> Option<Kept> {
    parts.iter().position(|part| wanted(&part.layout)).map(|position| parts.remove(position))
}

impl History<'_> {
    /// Puts the time at which each insert or update takes effect in its `valid_from`.
    fn dated(&self, binder: &mut Binder, mut part: Part) -> Bound<Part> {
        let Some(period) = self.versioning.period.as_ref().filter(|_| part.layout.op != Operation::Delete) else {
            return Ok(part);
        };
        let ty = &self.comparison.table.columns[period.from].ty;
        let (cell, clock) = (&mut part.layout.cells[period.from], binder.clock_as(ty));
        let start = match cell.unset || cell.is_unchanged() {
            true => clock,
            false => Expr::call(Function::Coalesce, vec![cast(cell.value.expr(), ty), clock], ty.clone()),
        };
        let mut added = Additions::new(&binder.program.ids);
        added.set(cell, start);
        part.rel = added.onto(part.rel);
        if let Some(hour) = &self.repeated_hour {
            if part.layout.op.adds_row() {
                part = self.return_in_repeated_hour(binder, part, period, hour)?;
            } else if part.layout.role != ChainRole::Tail {
                let (cell, mut added) = (&mut part.layout.cells[period.from], Additions::new(&binder.program.ids));
                let start = hour.after(cell.value.expr(), cell.found_by().expr());
                added.set(cell, start);
                part.rel = added.onto(part.rel);
            }
        }
        if !part.layout.op.adds_row() {
            return Ok(part);
        }
        let inserts = part.keep(binder, &binder.current_step().name);
        self.guard_early_return(binder, inserts.read(binder))?;
        Ok(inserts.read(binder))
    }

    /// Joins each insert to its key's closed versions that end after it starts. Also returns their columns.
    fn overlapped(&self, binder: &mut Binder, inserts: Part, period: &Period) -> Bound<(Rel, Vec<Column>)> {
        let (versions, stored) = self.all_versions(binder)?;
        let (start, end) = (inserts.layout.cells[period.from].value.expr(), &stored[period.to]);
        let mut on = self.same_key(&inserts.layout, &stored);
        on.push(period.end_if_closed(end).compare(Function::Gt, period.end_before(start)));
        Ok((inserts.rel.join(JoinKind::Inner, versions, on), stored))
    }

    /// One insert for each key, with its earliest start. The others overlap no version that this one does not.
    fn earliest(&self, binder: &Binder, Part { rel, mut layout }: Part, period: &Period) -> Part {
        let keys = &self.comparison.keys;
        if layout.order.len() == keys.len() || layout.role == ChainRole::Head {
            return Part { rel, layout };
        }
        let groups = keys.iter().map(|key| layout.cells[*key].value.clone()).unique().collect();
        let start = &mut layout.cells[period.from].value;
        let earliest = AggregateCall::new(AggregateFunction::Min, vec![start.expr()]);
        *start = binder.program.ids.like(start);
        Part { rel: rel.aggregate(groups, vec![(start.clone(), earliest)]), layout }
    }

    /// A key that is reinserted in the repeated hour starts no earlier than its last version ended.
    fn return_in_repeated_hour(
        &self,
        binder: &mut Binder,
        inserts: Part,
        period: &Period,
        hour: &RepeatedHour,
    ) -> Bound<Part> {
        let inserts = inserts.keep(binder, &binder.current_step().name);
        let earliest = self.earliest(binder, inserts.read(binder), period);
        let (rows, stored) = self.overlapped(binder, earliest, period)?;
        let last_end = binder.program.ids.like(&stored[period.to]);
        let latest = AggregateCall::new(AggregateFunction::Max, vec![stored[period.to].expr()]);
        let keys = self.comparison.keys.iter().map(|key| stored[*key].clone()).collect();
        let ends = rows.aggregate(keys, vec![(last_end.clone(), latest)]);

        let Part { rel, mut layout } = inserts.read(binder);
        let rel = rel.join(JoinKind::Left, ends, self.same_key(&layout, &stored));
        let (cell, mut added) = (&mut layout.cells[period.from], Additions::new(&binder.program.ids));
        let start = hour.not_before(cell.value.expr(), period.start_after(last_end.expr()));
        added.set(cell, start);
        Ok(Part { rel: added.onto(rel), layout })
    }

    fn guard_early_return(&self, binder: &mut Binder, inserts: Part) -> Bound<()> {
        let Some(period) = &self.versioning.period else { return Ok(()) };
        let inserts = self.earliest(binder, inserts, period);
        let (start, key) = (inserts.layout.cells[period.from].value.expr(), self.key_text(&inserts.layout));
        let (rows, stored) = self.overlapped(binder, inserts, period)?;
        let end = &stored[period.to];
        let tail = [
            Expr::text(" returns at "),
            spelled(start),
            Expr::text(", but has a version that lasts until "),
            spelled(end.expr()),
        ];
        binder.guard("no key returns before its last version ended", rows, about_key("", key, tail));
        Ok(())
    }

    /// Applies `first_valid_from` to the keys that have no row at all.
    fn reach_back(&self, binder: &mut Binder, mut inserts: Part) -> Bound<Part> {
        let Some((period, first)) = self.versioning.period.as_ref().zip(self.spec.first_valid_from.as_ref()) else {
            return Ok(inserts);
        };
        let (versions, stored) = self.all_versions(binder)?;
        let known = binder.program.ids.column("known", Type::Boolean);
        let (kind, on) = (JoinKind::Mark(known.clone()), self.same_key(&inserts.layout, &stored));
        let join = Join { kind, left: inserts.rel, right: versions, on, driving: Some(Side::Left), at_most_one: false };
        let rel = Rel::new(Op::Join(join), binder.step);
        let cell = &mut inserts.layout.cells[period.from];
        let (start, ty) = (cell.value.expr(), cell.value.ty.clone());
        let mut added = Additions::new(&binder.program.ids);
        let first = cast(binder.zone.align(moment(first.0, &Type::Timestamp(6)), &ty), &ty);
        added.set(cell, Expr::case([(known.expr(), start)], first, ty));
        Ok(Part { rel: added.onto(rel), layout: inserts.layout })
    }

    /// All versions in the table. The comparison's filter applies, except its predicates on history columns.
    fn all_versions(&self, binder: &mut Binder) -> Bound<(Rel, Vec<Column>)> {
        let table = binder.scan(&self.comparison.table, 0);
        let columns = table.rel.columns();
        let filter = self
            .comparison
            .filter
            .as_ref()
            .map(|filter| bind_condition(binder, filter, &row(&table.fields)))
            .transpose()?;
        let about_history = |condition: &Expr| {
            columns
                .iter()
                .enumerate()
                .any(|(position, column)| self.versioning.owns(position) && condition.columns().contains(&column))
        };
        let conditions = filter.into_iter().flat_map(Expr::conjuncts).filter(|condition| !about_history(condition));
        let is_known = self.comparison.members.is_known(&self.comparison.table, &columns);
        Ok((table.rel.filter(Expr::all(conditions.chain([is_known]))), columns))
    }

    fn same_key(&self, layout: &Layout, stored: &[Column]) -> Vec<Expr> {
        let equal = |key: &usize| stored[*key].expr().compare(Function::NotDistinct, layout.cells[*key].value.expr());
        self.comparison.keys.iter().map(equal).collect()
    }

    fn key_text(&self, layout: &Layout) -> Vec<Expr> {
        key_text(
            self.comparison
                .keys
                .iter()
                .map(|key| (self.comparison.table.columns[*key].name.as_str(), &layout.cells[*key].value)),
        )
    }

    /// Updates of the closed versions that differ from their key's last change in an `overwrite` column.
    fn overwrite_closed_versions(&self, binder: &mut Binder, dated: &[Kept]) -> Bound<Option<Part>> {
        let changes: Vec<_> =
            dated.iter().filter(|part| part.layout.op != Operation::Delete).map(|part| part.read(binder)).collect();
        let given = |position: &&usize| changes.iter().all(|part| !part.layout.cells[**position].unset);
        let overwritten: Vec<_> = self.versioning.overwritten.iter().filter(given).copied().collect();
        if overwritten.is_empty() || changes.is_empty() {
            return Ok(None);
        }
        let ids = binder.program.ids.clone();
        let Part { mut rel, layout } = Merged::new(changes, &ids).all;
        let keys = &self.comparison.keys;
        if layout.order.len() > keys.len() {
            rel = last_of_each(
                &ids,
                rel,
                keys.iter().map(|key| layout.cells[*key].value.clone()).collect(),
                layout.order.clone(),
            );
        }
        let (versions, stored) = self.all_versions(binder)?;
        let closed =
            versions.filter(or_if_null(self.comparison.members.is_current(&self.versioning, &stored), false).negated());
        let mut on = self.same_key(&layout, &stored);
        on.push(Expr::any(
            overwritten.iter().map(|position| differs(&layout.cells[*position].value, &stored[*position])),
        ));
        let cells = layout.cells.iter().enumerate().map(|(position, cell)| match stored.get(position) {
            Some(stored) if overwritten.contains(&position) => {
                Cell { before: Some(stored.clone()), ..Cell::new(cell.value.clone()) }
            }
            Some(stored) => Cell::stored(stored.clone()),
            None => Cell::new(cell.value.clone()),
        });
        let layout =
            Layout { basis: Basis::Stored, ..Layout::new(Operation::Update, cells.collect(), layout.order.clone()) };
        Ok(Some(Part { rel: closed.join(JoinKind::Inner, rel, on), layout }))
    }

    /// Whether an update changes a tracked column. Filling in a stub or a new column is no such change. Never NULL.
    pub fn is_tracked(&self, updates: &Layout) -> Expr {
        let members = &self.comparison.members;
        let is_real = members.was_stub(updates).negated();
        if updates.basis == Basis::Compared
            && members.unfilled.is_empty()
            && self
                .comparison
                .compared
                .iter()
                .all(|position| self.tracked.contains(position) || members.is_flag(*position))
        {
            return is_real;
        }
        let changes =
            self.tracked.iter().filter(|position| !updates.cells[**position].is_unchanged()).map(|position| {
                let cell = &updates.cells[*position];
                let had_value = members.unfilled.contains(position).then(|| cell.found_by().expr().is_null().negated());
                Expr::all(had_value.into_iter().chain([differs(&cell.value, cell.found_by())]))
            });
        Expr::all([is_real, Expr::any(changes)])
    }

    fn change(&self, binder: &mut Binder, updates: &Kept) -> [Part; 3] {
        let mut opens = self.is_tracked(&updates.layout);
        let mut start = None;
        if let Some(period) = &self.versioning.period {
            let cell = &updates.layout.cells[period.from];
            self.guard_backdated(binder, updates, opens.clone(), (&cell.value.expr(), cell.found_by()), "changes");
            opens = Expr::all([opens, period.begins_at(cell.found_by().expr(), cell.value.expr()).negated()]);
            start = Some(cell.value.expr());
        }
        let (mut added, mut layout) = (Additions::new(&binder.program.ids), self.in_place(&updates.layout));
        if self.comparison.members.flag.is_some() {
            self.versioning.make_current(&mut layout.cells, &mut added);
        }
        let in_place = updates.select(binder, opens.clone().negated(), added, layout);
        [self.close_replaced(binder, updates, opens.clone(), start), in_place, self.open(binder, updates, opens)]
    }

    /// Fails the run where `relevant` holds and a change takes effect before its current version began.
    pub fn guard_backdated(
        &self,
        binder: &mut Binder,
        changes: &Kept,
        relevant: Expr,
        (start, version_start): (&Expr, &Column),
        verb: &str,
    ) {
        let mut added = Additions::new(&binder.program.ids);
        let tail = [
            Expr::text(&format!(" {verb} at ")),
            spelled(start.clone()),
            Expr::text(", before its current version began at "),
            spelled(version_start.expr()),
        ];
        let message = added.add_new("message", about_key("", self.key_text(&changes.layout), tail));
        let backdated = Expr::all([relevant, start.clone().compare(Function::Lt, version_start.expr())]);
        let rows = changes.select(binder, backdated, added, changes.layout.clone()).rel;
        binder.guard(format!("no key {verb} before its current version began"), rows, message.expr());
    }

    /// An update that leaves the history columns and the generated key as they are stored.
    pub fn in_place(&self, updates: &Layout) -> Layout {
        let mut layout = Layout {
            op: Operation::Update,
            basis: updates.basis.once_changed(),
            role: ChainRole::Alone,
            ..updates.clone()
        };
        let stays = |position: usize| self.versioning.owns(position) || Some(position) == self.comparison.generated_key;
        for (_, cell) in layout.cells.iter_mut().enumerate().filter(|(position, _)| stays(*position)) {
            *cell = Cell::stored(cell.found_by().clone());
        }
        layout
    }

    /// Closes the version that an update replaces, leaving its other columns as they were.
    pub fn close_replaced(&self, binder: &Binder, updates: &Kept, condition: Expr, next_start: Option<Expr>) -> Part {
        let mut layout = self.in_place(&updates.layout);
        for (position, cell) in layout.cells.iter_mut().enumerate() {
            if !self.versioning.overwritten.contains(&position) {
                *cell = Cell::stored(cell.found_by().clone());
            }
        }
        self.close(binder, updates, condition, layout, next_start)
    }

    fn close_deleted(&self, binder: &mut Binder, deletes: &Kept) -> Part {
        let end = self.versioning.period.as_ref().map(|period| {
            let version_start = deletes.layout.cells[period.from].found_by();
            let mut clock = binder.clock_as(&version_start.ty);
            if let Some(hour) = self.repeated_hour.as_ref().filter(|_| binder.clock_may_repeat()) {
                clock = hour.after(clock, version_start.expr());
            }
            self.guard_backdated(binder, deletes, Expr::boolean(true), (&clock, version_start), "is deleted");
            clock
        });
        self.close(binder, deletes, Expr::boolean(true), self.in_place(&deletes.layout), end)
    }

    fn close(
        &self,
        binder: &Binder,
        changes: &Kept,
        condition: Expr,
        mut layout: Layout,
        next_start: Option<Expr>,
    ) -> Part {
        let mut added = Additions::new(&binder.program.ids);
        self.versioning.end(&mut layout.cells, &mut added, Expr::boolean(true), next_start);
        changes.select(binder, condition, added, layout)
    }

    fn open(&self, binder: &Binder, changes: &Kept, condition: Expr) -> Part {
        let mut added = Additions::new(&binder.program.ids);
        let mut layout = self.new_version(&changes.layout, &mut added);
        self.versioning.end(&mut layout.cells, &mut added, Expr::boolean(false), None);
        changes.select(binder, condition, added, layout)
    }

    /// An insert with a change's values, and without the generated key of the row before it.
    pub fn new_version(&self, changes: &Layout, added: &mut Additions) -> Layout {
        let mut cells: Vec<_> = changes.cells.iter().map(|cell| Cell { before: None, ..cell.clone() }).collect();
        let is_carried = |position: &usize| {
            let cell = &changes.cells[*position];
            cell.is_unchanged() || (cell.before.is_some() && Some(*position) == self.comparison.generated_key)
        };
        for position in self.comparison.row_identifiers().filter(is_carried) {
            cells[position] = added.unset_cell(&cells[position].value.name, &cells[position].value.ty);
        }
        Layout::new(Operation::Insert, cells, changes.order.clone())
    }
}
