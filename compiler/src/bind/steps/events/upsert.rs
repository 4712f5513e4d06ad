//! The changes that give each key the row of its last event.

use downdraft_dialects::{Function, Type};

use super::feed::Feed;
use super::rows::{Shared, is_set};
use super::stored::Stored;
use super::timeline::Entry;
use crate::bind::Binder;
use crate::bind::guards::differs;
use crate::bind::stream::{Additions, Basis, Cell, Layout, Operation, Part};
use crate::ir::{Column, Expr, JoinKind};

pub fn changes(binder: &mut Binder, feed: &Feed, timeline: &Shared<Entry>, stored: &Shared<Stored>) -> Vec<Part> {
    let ids = binder.program.ids.clone();
    let (events, Entry { event, counts, .. }) = timeline.read(binder);
    let (rows, Stored { cells: before, is_chosen, .. }) = stored.read(binder);
    let on = feed.same_key(&event.keys, &feed.keys_of(&before));
    let pairs = events.filter(counts.expr()).join(JoinKind::Left, rows, on);

    let mut cells: Vec<_> = before.iter().cloned().map(Cell::stored).collect();
    let mut given = vec![false; cells.len()];
    for (position, key) in feed.comparison.keys.iter().zip(&event.keys) {
        (cells[*position], given[*position]) = (Cell::stored(key.clone()), true);
    }
    for (value, column) in feed.written(&event.values) {
        (cells[value.position].value, given[value.position]) = (column.clone(), true);
    }
    let changes = Expr::any(feed.written(&event.values).map(|(value, new)| differs(new, &before[value.position])));
    let (is_stored, is_live) = (is_set(&is_chosen), event.deleted.expr().negated());
    let conditions = [
        (Operation::Insert, Expr::all([is_live.clone(), is_stored.clone().negated()])),
        (Operation::Update, Expr::all([is_live, is_chosen.expr(), changes])),
        (Operation::Delete, Expr::all([event.deleted.expr(), is_stored])),
    ];

    let mut added = Additions::new(&ids);
    let codes = conditions.iter().map(|(op, condition)| (condition.clone(), op.literal()));
    let code = added.add("op", Expr::case(codes, Operation::Normal.literal(), Type::Text));
    let has_code = |op: Operation| code.expr().compare(Function::Eq, op.literal());
    let rel = added.onto(pairs).filter(has_code(Operation::Normal).negated());
    let order = event.keys.iter().map(Column::ascending).collect();
    let layout = Layout { basis: Basis::Compared, ..Layout::new(Operation::Update, cells, order) };
    let changes = Part { rel, layout }.keep(binder, &format!("{}_changes", binder.current_step().name));

    let part = |op: Operation| {
        let mut added = Additions::new(&ids);
        let cells = changes.layout.cells.iter().zip(&given).map(|(cell, is_given)| match op {
            Operation::Update => cell.clone(),
            Operation::Delete => Cell::stored(cell.found_by().clone()),
            _ if *is_given => Cell::new(cell.value.clone()),
            _ => added.unset_cell(&cell.value.name, &cell.value.ty),
        });
        let layout = Layout { op, cells: cells.collect(), ..changes.layout.clone() };
        changes.select(binder, has_code(op), added, layout)
    };
    conditions.iter().map(|(op, _)| part(*op)).collect()
}
