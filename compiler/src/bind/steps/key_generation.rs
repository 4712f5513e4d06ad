//! `key_generation`: a row number on top of the column's largest value.

use std::sync::Arc;

use downdraft_dialects::{AggregateFunction, Function, Type};

use super::{Windows, bind_order, members};
use crate::bind::merge::Merged;
use crate::bind::query::coerce::cast;
use crate::bind::stream::{Additions, Cell, Part, Stream, break_ties};
use crate::bind::{Binder, Bound};
use crate::catalog::{Table, TableColumn};
use crate::diagnostic::{Code, Diagnostic};
use crate::flow::{ColumnName, KeyGeneration};
use crate::ir::{AggregateCall, Column, Expr, Rel};
use crate::name::Name;

pub fn number(binder: &mut Binder, spec: &KeyGeneration, mut stream: Stream) -> Bound<Stream> {
    let (table, column, largest) = largest_key(binder, spec)?;
    let ids = binder.program.ids.clone();
    let name = &table.columns[column].name;
    let position = match Name::bare(name).find(stream.heading.names.iter().map(String::as_str)) {
        Ok(position) => position,
        Err(_) => stream.add_column(name, &Type::BigInt, &ids),
    };
    let (mut new, mut parts): (Vec<_>, Vec<_>) = stream.parts.into_iter().partition(|part| part.layout.op.adds_row());
    if new.is_empty() {
        return Ok(Stream { parts, ..stream });
    }
    new.iter_mut().for_each(|part| part.layout.cells[position].unset = false);
    let mut merged = Merged::new(new, &ids);

    let layout = &mut merged.all.layout;
    let (rel, mut order) =
        bind_order(binder, &spec.order_by, &layout.fields(&stream.heading.names), merged.all.rel.take())?;
    if stream.heading.comparison.is_some() {
        order.extend(layout.order.clone());
    }
    let others = layout.cells.iter().enumerate().filter(|(other, cell)| *other != position && !cell.unset);
    let order = break_ties(order, others.filter(|_| !stream.heading.order_is_total).map(|(_, cell)| &cell.value));
    let mut windows = Windows::new(&ids, Vec::new(), order);
    let mut offset = windows.row_number("new_row").expr();
    if let Some(increment) = spec.increment.as_ref().filter(|increment| increment.value != 1) {
        offset = Expr::call(Function::Multiply, vec![offset, Expr::integer(increment.value)], Type::BigInt);
    }
    let mut added = Additions::new(&ids);
    let key = Expr::call(Function::Add, vec![largest.clone(), offset], Type::BigInt);
    // Keep the column's type, which the stream's other parts still have.
    let ty = &layout.cells[position].value.ty;
    let key = if ty.is_integer() || parts.is_empty() { key } else { cast(key, ty) };
    layout.cells[position] = Cell::new(added.add(name, key));
    merged.all.rel = added.onto(windows.onto(rel));

    if is_numbered_again(binder, spec) {
        let numbered =
            Part { rel: merged.all.rel.take(), layout: layout.clone() }.keep(binder, &binder.current_step().name);
        let issued = numbered.read(binder);
        let issued = largest_of(binder, issued.rel, &issued.layout.cells[position].value, largest);
        binder.issued_keys.push((table, column, issued));
        parts.extend(merged.split_shared(binder, &numbered));
    } else {
        parts.extend(merged.split(binder));
    }
    Ok(Stream { parts, ..stream })
}

/// The table, the column's position, and the value above which this step's keys lie.
fn largest_key(binder: &mut Binder, spec: &KeyGeneration) -> Bound<(Arc<Table>, usize, Expr)> {
    let (name, span) = (&spec.table, spec.table.span);
    let (table, exists) = match binder.find_table(name, span)? {
        Some(table) if !binder.creates(&table) => (table, true),
        Some(table) if spec.column.find(table.columns.iter().map(|own| own.name.as_str())).is_ok() => (table, false),
        // The target will give the new table this column.
        found if found.is_some() || binder.flow_creates(name) => {
            let blank = crate::bind::tables::blank_table(binder.datastore(&name.datastore, span)?, name);
            (Arc::new(Table { columns: vec![TableColumn::new(&spec.column.text, Type::BigInt)], ..blank }), false)
        }
        _ => (binder.table(name, span)?, true),
    };
    let position = whole_number_column(binder, &table, &spec.column)?;
    let lowest = members::lowest_key(binder, &table, position).map(Expr::integer);
    let same =
        |other: &Table, column: usize| other.is(&table) && other.columns[column].name == table.columns[position].name;
    let largest = match binder.issued_keys.iter().rfind(|(other, column, _)| same(other, *column)) {
        Some((.., issued)) => issued.clone(),
        None if exists => {
            let stored = binder.scan(&table, 0);
            let largest = largest_of(binder, stored.rel, &stored.fields[position].column, Expr::integer(0));
            lowest
                .into_iter()
                .fold(largest, |own, lowest| Expr::call(Function::Greatest, vec![own, lowest], Type::BigInt))
        }
        None => lowest.unwrap_or(Expr::integer(0)),
    };
    Ok((table, position, largest))
}

pub fn whole_number_column(binder: &mut Binder, table: &Table, name: &ColumnName) -> Bound<usize> {
    let position = binder.table_position(table, name)?;
    let ty = &table.columns[position].ty;
    if matches!(ty, Type::Numeric | Type::Decimal { scale: 0, .. }) || ty.is_integer() {
        return Ok(position);
    }
    let message = format!("`{name}` of {table} is {ty}, but generated keys are whole numbers");
    Err(binder.report(Diagnostic::new(Code::TypeMismatch, name.span, message)))
}

pub fn largest_of(binder: &mut Binder, rows: Rel, key: &Column, if_empty: Expr) -> Expr {
    let ids = &binder.program.ids;
    let (largest, last) = (ids.like(key), ids.column(key.name.clone(), Type::BigInt));
    let rel = rows
        .aggregate(Vec::new(), vec![(largest.clone(), AggregateCall::new(AggregateFunction::Max, vec![key.expr()]))]);
    let value = Expr::call(Function::Coalesce, vec![cast(largest.expr(), &Type::BigInt), if_empty], Type::BigInt);
    binder.program.scalar(format!("last_{}", key.name), rel.project(vec![(last, value)]))
}

/// Whether a later step numbers a column of this name, and so may need to know where this one stopped.
fn is_numbered_again(binder: &Binder, spec: &KeyGeneration) -> bool {
    use crate::flow::{LoadMode, StepKind};
    binder.flow.steps[binder.step.0 + 1..].iter().any(|step| {
        let column = match &step.kind {
            StepKind::KeyGeneration(other) => Some(&other.column),
            StepKind::TableTarget(target) => match &target.mode {
                LoadMode::Compare(comparison) | LoadMode::History { comparison, .. } => {
                    comparison.generated_key.as_ref()
                }
                LoadMode::Apply { .. } | LoadMode::Replace { .. } => None,
            },
            _ => None,
        };
        column.is_some_and(|column| column.text.to_lowercase() == spec.column.text.to_lowercase())
    })
}
