//! Guards tables that `create` made from a file's inferred types. Nobody chose their scale, so a value from a later
//! file fails the run rather than being rounded or truncated.

use std::collections::HashSet;

use downdraft_dialects::{Function, Type};

use super::convert::Slot;
use super::guards::{concat, spelled};
use super::query::coerce::cast;
use super::stream::Additions;
use super::{Binder, Bound};
use crate::catalog::{Table, TypeOrigin};
use crate::diagnostic::Span;
use crate::flow::StepKind;
use crate::ir::{Column, Expr, FileField, Op, Rel};

impl Binder<'_> {
    /// Replaces each inferred column with one that fails where its table column would round or cut a value.
    pub(super) fn keep_whole(
        &mut self,
        rel: Rel,
        table: &Table,
        values: &mut [(usize, Column)],
        span: Span,
    ) -> Bound<Rel> {
        if !self.would_create(table) {
            return Ok(rel);
        }
        let mut added = Additions::new(&self.program.ids);
        let declared: Vec<_> = self.targets_on(table).into_iter().flat_map(|own| own.options.columns.keys()).collect();
        for (position, value) in values {
            let slot = self.slot(table, *position);
            let is_declared = declared.iter().any(|name| name.matches(&table.columns[*position].name));
            if may_lose(&value.ty, &slot.ty) && !is_declared && self.is_inferred(&rel, value) {
                *value = added.add(&value.name, self.whole(value, &slot, span)?);
            }
        }
        Ok(added.onto(rel))
    }

    fn whole(&mut self, value: &Column, slot: &Slot, span: Span) -> Bound<Expr> {
        let given_back = cast(self.convert(value.expr(), slot, span)?, &value.ty);
        let message = concat([
            Expr::text(&format!("{} is {}, and would not hold ", slot.label, slot.ty)),
            spelled(value.expr()),
            Expr::text(" whole; widen the column, or declare its type in the source's columns to have it converted"),
        ]);
        let loses = given_back.compare(Function::NotEq, value.expr());
        Ok(Expr::case([(loses, Expr::fail(message, value.ty.clone()))], value.expr(), value.ty.clone()))
    }

    /// Whether a target has `create: true` for this table, even if it already exists.
    fn would_create(&self, table: &Table) -> bool {
        self.flow.steps.iter().any(|step| {
            let StepKind::TableTarget(target) = &step.kind else { return false };
            let named = self.catalog.datastore(&target.table.datastore).and_then(|own| own.table(&target.table));
            target.create && named.is_ok_and(|named| named.is(table))
        })
    }

    /// Whether a column of `rel` has its type from a file column whose type nobody declared.
    fn is_inferred(&self, rel: &Rel, value: &Column) -> bool {
        let (mut open, mut seen) = (vec![(rel, value)], HashSet::new());
        while let Some((rel, column)) = open.pop() {
            if !seen.insert((std::ptr::from_ref(rel), column.id)) {
                continue;
            }
            let (mut read, mut computed): (Vec<&Column>, Vec<&Expr>) = (vec![column], Vec::new());
            match &*rel.op {
                Op::File(file) => {
                    if let Some(FileField::Data(position)) = made(&file.columns, column)
                        && file.info.origins[*position] != TypeOrigin::Declared
                    {
                        return true;
                    }
                }
                Op::Get { shared, columns } => {
                    open.extend(made(columns, column).map(|own| (&self.program.shared[shared].rel, own)));
                }
                Op::Project { columns, .. } => {
                    read.clear();
                    computed.extend(made(columns, column));
                }
                Op::Aggregate { calls, .. } => computed.extend(made(calls, column).iter().flat_map(|call| &call.args)),
                Op::Window { calls, .. } => computed.extend(made(calls, column).iter().flat_map(|call| &call.args)),
                Op::Recursive(recursive) => {
                    let at = recursive.columns.iter().position(|own| own == column);
                    read = [&recursive.first, &recursive.next].iter().filter_map(|part| part.1.get(at?)).collect();
                }
                Op::Union { columns, inputs } => {
                    let at = columns.iter().position(|own| own == column);
                    read = inputs.iter().filter_map(|(_, filling)| filling.get(at?)).collect();
                }
                _ => {}
            }
            read.extend(computed.into_iter().flat_map(Expr::columns));
            for input in rel.inputs() {
                let own = input.columns();
                open.extend(read.iter().filter(|column| own.contains(column)).map(|column| (input, *column)));
            }
        }
        false
    }
}

fn made<'a, T>(columns: &'a [(Column, T)], column: &Column) -> Option<&'a T> {
    columns.iter().find(|(own, _)| own == column).map(|(_, source)| source)
}

/// Whether a conversion can succeed and yet drop digits, leading zeros or a time of day.
fn may_lose(from: &Type, to: &Type) -> bool {
    match (from, to) {
        _ if from == to => false,
        (Type::Timestamp(_) | Type::TimestampTz(_), Type::Date | Type::Time) => true,
        (Type::Timestamp(have) | Type::TimestampTz(have), Type::Timestamp(keep) | Type::TimestampTz(keep)) => {
            have > keep
        }
        (_, Type::Date | Type::Time | Type::Timestamp(_) | Type::TimestampTz(_)) => from.is_text(),
        (_, Type::Boolean) => from.is_integer(),
        (_, Type::Real | Type::Double) => from.is_number() || from.is_text(),
        _ => match (from.digits(), to.digits()) {
            (Some((_, have)), Some((_, keep))) => have > keep,
            (_, exact) => exact.is_some() && (from.is_number() || from.is_text()),
        },
    }
}
