//! Combines the successive changes of one table row under `duplicates: sequence`.

use downdraft_dialects::{Function, Type, WindowFunction};

use super::Windows;
use crate::bind::Binder;
use crate::bind::merge::Merged;
use crate::bind::stream::{Additions, Basis, Cell, ChainRole, Layout, Operation, Part};
use crate::ir::{Column, Expr, Ids, JoinKind};

/// An insert or a stored row, and the updates that follow it. In each row, a cell's value is what the changes so far
/// have left, and its before-image is what the table holds.
pub struct Timeline {
    pub part: Part,
    pub is_insert: Column,
    /// The row's first change is an insert.
    pub is_new: Column,
    /// For each cell, whether the insert gave no value, and whether the updates give none. Empty without inserts.
    unset: Vec<(bool, bool)>,
}

impl Timeline {
    pub fn new(head: Option<Part>, tail: Part, ids: &Ids) -> Self {
        let untouched: Vec<_> = tail.layout.cells.iter().map(|cell| cell.is_unchanged() || cell.unset).collect();
        let unset: Vec<_> = head
            .iter()
            .flat_map(|head| &head.layout.cells)
            .map(|cell| cell.unset)
            .zip(untouched.iter().copied())
            .collect();
        let merged = Merged::new(head.into_iter().chain([tail]).collect(), ids);
        let mut added = Additions::new(ids);
        let is_insert = added.add("is_insert", merged.rows_of(|_, member| member.role == ChainRole::Head));
        let Part { rel, mut layout } = merged.all;

        let mut windows = over_each_row(&layout, ids);
        let is_new = windows.peek(WindowFunction::FirstValue, &is_insert);
        for (position, cell) in layout.cells.iter_mut().enumerate() {
            if !untouched[position] {
                cell.before = cell.before.as_ref().map(|before| windows.peek(WindowFunction::FirstValue, before));
            } else if unset.get(position).is_some_and(|(in_insert, _)| !in_insert)
                && !windows.partition.contains(&cell.value)
            {
                // Only the insert gives this value, as it does a generated key.
                *cell = Cell::stored(windows.peek(WindowFunction::FirstValue, &cell.value));
            }
        }
        let layout = Layout { op: Operation::Update, basis: Basis::Stored, role: ChainRole::Alone, ..layout };
        Self { part: Part { rel: windows.onto(added.onto(rel)), layout }, is_insert, is_new, unset }
    }

    /// The cases for a new row: each a condition, and which cells are then left to their defaults.
    pub fn new_rows(&self) -> Vec<(Expr, Vec<bool>)> {
        let alone: Vec<_> = self.unset.iter().map(|(in_insert, _)| *in_insert).collect();
        let updated: Vec<_> = self.unset.iter().map(|(in_insert, untouched)| *in_insert && *untouched).collect();
        match self.unset.is_empty() {
            true => Vec::new(),
            false if alone == updated => vec![(self.is_new.expr(), alone)],
            false => vec![
                (self.is_insert.expr(), alone),
                (Expr::all([self.is_new.expr(), self.is_insert.expr().negated()]), updated),
            ],
        }
    }
}

/// Windows over the changes of each table row. `layout.order` is the keys, then the position in the sequence.
pub fn over_each_row(layout: &Layout, ids: &Ids) -> Windows {
    let (keys, place) = layout.order.split_at(layout.order.len() - 1);
    Windows::new(ids, keys.iter().map(|key| key.column.clone()).collect(), place.to_vec())
}

/// Leaves at most one change for each table row.
pub fn fold(binder: &mut Binder, mut parts: Vec<Part>) -> Vec<Part> {
    let Some(tail) = take(&mut parts, |layout| layout.role == ChainRole::Tail) else { return parts };
    let head = take(&mut parts, |layout| layout.role == ChainRole::Head && layout.op.adds_row());
    let name = format!("{}_net", binder.current_step().name);
    if tail.layout.op == Operation::Delete {
        // A row that is inserted and then deleted is never written.
        let deletes = tail.keep(binder, &name);
        parts.extend(head.map(|head| {
            let later = deletes.read(binder);
            let keys = head.layout.order.iter().zip(&later.layout.order).take(head.layout.order.len() - 1);
            let on = keys.map(|(a, b)| a.column.expr().compare(Function::NotDistinct, b.column.expr())).collect();
            Part { rel: head.rel.join(JoinKind::Anti, later.rel, on), layout: head.layout }
        }));
        parts.push(deletes.read(binder));
        return parts;
    }

    let ids = binder.program.ids.clone();
    let timeline = Timeline::new(head, tail, &ids);
    let (new_rows, is_new) = (timeline.new_rows(), timeline.is_new.expr());
    let Part { rel, layout } = timeline.part;
    let mut windows = over_each_row(&layout, &ids);
    let followed = windows.call(
        "followed",
        Type::Int,
        WindowFunction::Lead,
        vec![Expr::integer(1)],
        downdraft_dialects::Frame::DEFAULT,
    );
    let net = Part { rel: windows.onto(rel).filter(followed.expr().is_null()), layout }.keep(binder, &name);
    parts.push(net.read_where(binder, is_new.negated()));
    for (condition, unset) in new_rows {
        let cells =
            net.layout.cells.iter().zip(unset).map(|(cell, unset)| Cell { unset, ..Cell::new(cell.value.clone()) });
        let layout = Layout::new(Operation::Insert, cells.collect(), net.layout.order.clone());
        parts.push(net.select(binder, condition, Additions::new(&ids), layout));
    }
    parts
}

fn take(parts: &mut Vec<Part>, wanted: impl Fn(&Layout) -> bool) -> Option<Part> {
    parts.iter().position(|part| wanted(&part.layout)).map(|position| parts.remove(position))
}
