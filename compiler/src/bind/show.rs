//! `preview` and `diff`: replaces the program's sinks with ones that display rows.

use downdraft_dialects::{Function, Type};

use super::merge::Merged;
use super::stream::Additions;
use super::stream::{Cell, Layout, Operation, Part, break_ties};
use super::{Binder, Bound, Relation};
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::{Column, Export, Expr, JoinKind, KeyMatch, Load, Rel, Show, Shown, Sink, StepId, Write};

pub fn preview(binder: &mut Binder, output: &str, limit: Option<u64>) -> Bound<()> {
    let spell = |(step, output): &(StepId, Option<String>)| {
        let name = &binder.program.steps[step.0].name;
        output.as_ref().map_or_else(|| name.clone(), |output| format!("{name}.{output}"))
    };
    let mut known: Vec<_> = binder.outputs.keys().map(|key| (spell(key), key.clone())).collect();
    known.sort();
    let names = || known.iter().map(|(name, _)| name.as_str());
    let Ok(position) = crate::name::Name::bare(output).find(names()) else {
        let mistake =
            Diagnostic::unlocated(Code::UnknownStep, format!("the flow has no step or output `{output}` to preview"));
        return Err(binder.report(mistake.suggest(output, names())));
    };
    let (label, key) = &known[position];
    binder.step = key.0;
    let stream = binder.outputs[key].read(binder);

    let mut needed = vec![false; binder.program.steps.len()];
    needed[key.0.0] = true;
    for (position, step) in binder.program.steps.iter().enumerate().rev() {
        if needed[position] {
            step.inputs.iter().for_each(|input| needed[input.0] = true);
        }
    }
    // A step's rejects are looked at just when there are too many of them.
    needed[key.0.0] = key.1.as_deref() != Some("fail");
    binder.program.guards.retain(|guard| needed[guard.step.0]);
    binder.program.lookups.retain(|lookup| needed[lookup.step.0]);
    binder.program.sinks =
        vec![show(binder, Shown { label: label.clone(), names: stream.heading.names }, stream.parts, limit)];
    Ok(())
}

pub fn diff(binder: &mut Binder) {
    let mut sinks = std::mem::take(&mut binder.program.sinks);
    sinks.retain(|sink| !matches!(sink, Sink::Load(load) if binder.program.is_events_table(&load.table)));
    let sinks = sinks.into_iter().map(|sink| {
        binder.step = sink.step();
        match sink {
            Sink::Load(load) => diff_load(binder, load),
            Sink::Export(Export { file, names, rows, .. }) => {
                let layout =
                    Layout::new(Operation::Insert, rows.columns().into_iter().map(Cell::new).collect(), Vec::new());
                show(binder, Shown { label: file.path, names }, vec![Part { rel: rows, layout }], None)
            }
            other @ (Sink::Show(_) | Sink::Count(_)) => other,
        }
    });
    binder.program.sinks = sinks.collect();
}

fn diff_load(binder: &Binder, Load { table, writes, .. }: Load) -> Sink {
    let stored = |relation: &Relation| {
        relation.fields.iter().map(|field| Cell::stored(field.column.clone())).collect::<Vec<_>>()
    };
    let matched = |kind, rows: Rel, keys: Vec<KeyMatch>| {
        let found = binder.scan(&table, 0);
        let on = keys.into_iter().map(|key| {
            let function = if key.nulls_match { Function::NotDistinct } else { Function::Eq };
            found.fields[key.position].column.expr().compare(function, key.value.expr())
        });
        let on = on.collect();
        (stored(&found), found.rel.join(kind, rows, on))
    };
    let part = |write| {
        let (op, (cells, rel)) = match write {
            Write::Clear { scan, condition } => {
                let found = binder.read_scan(scan);
                (Operation::Delete, (stored(&found), found.rel.filter(condition)))
            }
            Write::Delete { rows, keys } => (Operation::Delete, matched(JoinKind::Semi, rows, keys)),
            Write::Update { rows, keys, set } => {
                let (mut cells, rel) = matched(JoinKind::Inner, rows, keys);
                set.into_iter().for_each(|(position, value)| cells[position].value = value);
                (Operation::Update, (cells, rel))
            }
            Write::Insert { rows, values } => {
                let mut added = Additions::new(&binder.program.ids);
                let mut cells: Vec<_> =
                    table.columns.iter().map(|column| added.unset_cell(&column.name, &column.ty)).collect();
                values.into_iter().for_each(|(position, value)| cells[position] = Cell::new(value));
                (Operation::Insert, (cells, added.onto(rows)))
            }
        };
        let shown_by = table.primary_key.iter().copied().chain(0..cells.len()).map(|position| &cells[position].value);
        Part {
            rel,
            layout: Layout { order: break_ties(Vec::new(), shown_by), ..Layout::new(op, cells.clone(), Vec::new()) },
        }
    };
    let shown =
        Shown { label: table.to_string(), names: table.columns.iter().map(|column| column.name.clone()).collect() };
    show(binder, shown, writes.into_iter().map(part).collect(), None)
}

fn show(binder: &Binder, shown: Shown, parts: Vec<Part>, limit: Option<u64>) -> Sink {
    let ids = &binder.program.ids;
    let merged = Merged::new(parts, ids);
    let rows_with = |op| merged.rows_of(|_, member| member.op == op);
    let codes = [Operation::Insert, Operation::Update, Operation::Delete].map(|op| (rows_with(op), op.literal()));
    let code = Expr::case(codes, Operation::Normal.literal(), Type::Text);

    let cells = &merged.all.layout.cells;
    let values = cells.iter().map(|cell| (ids.like(&cell.value), cell.value.expr()));
    let before = cells.iter().map(|cell| {
        let ty = &cell.found_by().ty;
        let image = cell.before.iter().map(|before: &Column| (rows_with(Operation::Update), before.expr()));
        (
            ids.column(format!("old_{}", cell.value.name), ty.clone()),
            Expr::case(image, Expr::null(ty.clone()), ty.clone()),
        )
    });
    let columns = [(ids.column("op", Type::Text), code)].into_iter().chain(values).chain(before).collect();
    let Part { rel, layout } = merged.all;
    Sink::Show(Show { step: binder.step, shown, rows: rel.sort(layout.order, limit).project(columns) })
}
