//! `map_operation`: relabels parts, drops them, and sets columns in them.

use downdraft_dialects::Type;

use crate::bind::convert::Slot;
use crate::bind::query::coerce::common_type;
use crate::bind::query::{RowScope, bind_expression};
use crate::bind::stream::{Additions, Basis, ChainRole, Heading, Layout, Operation, Part, Stream};
use crate::bind::{Binder, Bound, all};
use crate::flow::{ColumnName, MapOperation, MappedTo, Mapping};
use crate::ir::{Expr, Field};

pub fn map(binder: &mut Binder, spec: &MapOperation) -> Bound<Stream> {
    let mut stream = binder.input(&spec.from)?;
    let mapping = |layout: &Layout| match layout.op {
        Operation::Normal => spec.normal.as_deref(),
        Operation::Insert => spec.insert.as_deref(),
        Operation::Update => spec.update.as_deref(),
        Operation::Delete => spec.delete.as_deref(),
    };
    // All expressions read the rows as they came, before any code or value changes.
    let names = stream.heading.names.clone();
    let values = all(stream.parts.iter_mut().map(|part| match mapping(&part.layout) {
        Some(mapping) => bind_values(binder, mapping, part, &names),
        None => Ok(Vec::new()),
    }))?;
    let codes: Vec<_> = stream.parts.iter().map(|part| mapping(&part.layout).and_then(|mapping| mapping.to)).collect();
    for (part, code) in stream.parts.iter_mut().zip(&codes) {
        let op = match code {
            Some(MappedTo::Normal) => Operation::Normal,
            Some(MappedTo::Insert) => Operation::Insert,
            Some(MappedTo::Update) => Operation::Update,
            Some(MappedTo::Delete) => Operation::Delete,
            Some(MappedTo::Discard) | None => continue,
        };
        recode(binder, part, op, &mut stream.heading);
    }
    set_columns(binder, &mut stream, values)?;

    let (discarded, kept): (Vec<_>, Vec<_>) =
        stream.parts.into_iter().zip(codes).partition(|(_, code)| *code == Some(MappedTo::Discard));
    let mut parts: Vec<_> = kept.into_iter().map(|(part, _)| part).collect();
    if parts.is_empty() {
        parts.extend(discarded.into_iter().take(1).map(|(mut part, _)| {
            recode(binder, &mut part, Operation::Normal, &mut stream.heading);
            part.filter(Expr::boolean(false))
        }));
    }
    Ok(Stream { parts, ..stream })
}

fn bind_values<'a>(
    binder: &mut Binder,
    mapping: &'a Mapping,
    part: &mut Part,
    names: &[String],
) -> Bound<Vec<(&'a ColumnName, Expr)>> {
    if mapping.set.is_empty() {
        return Ok(Vec::new());
    }
    let fields = part.layout.fields(names);
    let mut added = Additions::new(&binder.program.ids);
    let before = fields.iter().zip(&part.layout.cells).map(|(field, cell)| {
        let column = cell.before.clone().unwrap_or_else(|| added.unset_cell(&field.name, &field.column.ty).value);
        Field { name: field.name.clone(), column }
    });
    let before: Vec<_> = before.collect();
    part.rel = added.onto(part.rel.take());
    let scope = RowScope { fields: &fields, before: Some(&before) };
    all(mapping.set.iter().map(|(name, text)| {
        let wanted = name.find(names.iter().map(String::as_str)).ok().map(|position| &fields[position].column.ty);
        // Typing a literal as `varchar(n)` would truncate it, so the length is left to the target to check.
        let wanted = wanted.map(|ty| if ty.is_text() { &Type::Text } else { ty });
        Ok((name, bind_expression(binder, text, &scope, wanted)?))
    }))
}

fn recode(binder: &Binder, part: &mut Part, op: Operation, heading: &mut Heading) {
    let layout = &mut part.layout;
    let was = std::mem::replace(&mut layout.op, op);
    if was == op {
        return;
    }
    if was == Operation::Delete {
        // One key may have several deletes.
        heading.order_is_total = false;
    }
    match (was.adds_row(), op.adds_row()) {
        (true, true) => {}
        (false, false) => layout.basis = layout.basis.once_changed(),
        (true, false) => {
            layout.cells.iter_mut().for_each(|cell| cell.before = Some(cell.value.clone()));
            (layout.basis, layout.role) = (Basis::Unknown, ChainRole::Alone);
        }
        (false, true) => {
            layout.cells.iter_mut().for_each(|cell| cell.before = None);
            (layout.basis, layout.role) = (Basis::Unknown, ChainRole::Alone);
        }
    }
    if let (Operation::Update, Operation::Insert, Some(comparison)) = (was, op, &heading.comparison) {
        let mut added = Additions::new(&binder.program.ids);
        for position in comparison.row_identifiers() {
            let value = layout.cells[position].value.clone();
            layout.cells[position] = added.unset_cell(&value.name, &value.ty);
        }
        part.rel = added.onto(part.rel.take());
    }
}

/// Gives columns new values, listed for each part. A name that the stream lacks adds a column.
pub fn set_columns(binder: &mut Binder, stream: &mut Stream, values: Vec<Vec<(&ColumnName, Expr)>>) -> Bound<()> {
    let ids = binder.program.ids.clone();
    let position = |stream: &Stream, name: &ColumnName| name.find(stream.heading.names.iter().map(String::as_str)).ok();
    for (name, _) in values.iter().flatten() {
        if position(stream, name).is_none() {
            let given = values.iter().flatten().filter(|(other, _)| name.matches(&other.text)).map(|(_, value)| value);
            let (nulls, typed): (Vec<_>, Vec<_>) = given.partition(|value| **value == Expr::null(value.ty.clone()));
            let types = if typed.is_empty() { nulls } else { typed }.into_iter().map(|value| value.ty.clone());
            let ty = types.reduce(|a, b| common_type(&a, &b).unwrap_or(a)).unwrap_or(Type::Text);
            stream.add_column(&name.text, &ty, &ids);
        }
    }
    all(values.into_iter().enumerate().filter(|(_, values)| !values.is_empty()).map(|(index, values)| {
        let mut added = Additions::new(&ids);
        all(values.into_iter().map(|(name, value)| {
            let position = binder.position_of(name, stream.heading.names.iter().map(String::as_str), "the input")?;
            let cell = &mut stream.parts[index].layout.cells[position];
            let is_history = stream.heading.comparison.as_ref().is_some_and(|own| own.period.contains(&position));
            let converts = is_history && binder.zone.converts(&value.ty, &cell.value.ty);
            stream.heading.has_converted_instants |= converts;
            let value = if converts { binder.zone.align(value, &cell.value.ty) } else { value };
            let slot = Slot { label: format!("`{name}`"), ty: cell.value.ty.clone(), dialect: None };
            added.set(cell, binder.convert(value, &slot, name.span)?);
            Ok(())
        }))?;
        let part = &mut stream.parts[index];
        part.rel = added.onto(part.rel.take());
        part.layout.basis = part.layout.basis.once_changed();
        Ok(())
    }))?;
    Ok(())
}
