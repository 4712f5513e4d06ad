//! Values in the form that their table column would give back, so that an unchanged row compares as equal.

use std::collections::HashSet;
use std::sync::Arc;

use downdraft_dialects::{Function, NativeColumn, Storage, Type, Value};

use super::Binder;
use super::convert::Usage;
use crate::catalog::Table;
use crate::ir::{Column, Expr, ExprKind, Op, Rel, Scan, Store};

impl Binder<'_> {
    /// How the table column would alter `value` when storing it, as far as `usage` is affected.
    pub(super) fn storage(&self, rel: &Rel, value: &Column, table: &Table, position: usize, usage: Usage) -> Storage {
        let column = &table.columns[position];
        let Some(native_type) = &column.native_type else { return Storage::Plain };
        match self.dialect_of(table).storage(&value.ty, &column.ty, native_type) {
            Storage::Respells if usage == Usage::Written => Storage::Plain,
            Storage::Plain => Storage::Plain,
            _ if self.is_stored_already(rel, value, table, position) => Storage::Plain,
            storage => storage,
        }
    }

    /// The value as a table column would give it back, with the type `ty`.
    pub(super) fn store(&self, value: Expr, ty: Type, table: &Table, position: usize) -> Expr {
        let column = NativeColumn {
            label: self.slot(table, position).label,
            native_type: table.columns[position].native_type.clone().unwrap_or_default(),
        };
        let (database, dialect) = (table.database, self.dialect_of(table).kind);
        Expr { kind: ExprKind::Store(Box::new(Store { value, database, dialect, column: Arc::new(column) })), ty }
    }

    /// Whether every value of a column of `rel` comes unchanged from a column that stores values in the same way.
    fn is_stored_already(&self, rel: &Rel, value: &Column, table: &Table, position: usize) -> bool {
        let target = &table.columns[position];
        let stores_alike = |scan: &Scan, position: usize| {
            let source = &scan.table.columns[position];
            // Two databases may define different types with the same name.
            (&source.ty, &source.native_type) == (&target.ty, &target.native_type)
                && self.dialect_of(&scan.table).kind == self.dialect_of(table).kind
                && (scan.table.database == table.database || !matches!(target.ty, Type::Other(_)))
        };
        let is_own = |store: &Store| {
            store.database == table.database && Some(&store.column.native_type) == target.native_type.as_ref()
        };
        let (mut open, mut seen) = (vec![(rel, value)], HashSet::new());
        while let Some((rel, column)) = open.pop() {
            if !seen.insert((std::ptr::from_ref(rel), column.id)) {
                continue;
            }
            let is_stored = match &*rel.op {
                Op::Scan(scan) => made(&scan.columns, column).is_some_and(|position| stores_alike(scan, *position)),
                Op::Get { shared, columns } => {
                    let shared = &self.program.shared[shared].rel;
                    made(columns, column).map(|own| open.push((shared, own))).is_some()
                }
                Op::Project { input, columns } => made(columns, column).is_some_and(|expr| {
                    choices(expr).into_iter().all(|choice| match &choice.kind {
                        ExprKind::Column(own) => {
                            open.push((input, own));
                            true
                        }
                        ExprKind::Store(store) => is_own(store),
                        kind => matches!(kind, ExprKind::Literal(Value::Null) | ExprKind::Fail(_)),
                    })
                }),
                Op::Union { columns, inputs } => {
                    let at = columns.iter().position(|own| own == column);
                    at.map(|at| open.extend(inputs.iter().map(|(input, own)| (input, &own[at])))).is_some()
                }
                _ => {
                    let input = rel.inputs().into_iter().find(|input| input.columns().contains(column));
                    input.map(|input| open.push((input, column))).is_some()
                }
            };
            if !is_stored {
                return false;
            }
        }
        true
    }
}

/// The source of one of a node's output columns.
fn made<'a, T>(columns: &'a [(Column, T)], column: &Column) -> Option<&'a T> {
    columns.iter().find(|(own, _)| own == column).map(|(_, source)| source)
}

/// The possible results of nested CASE and COALESCE expressions.
fn choices(expr: &Expr) -> Vec<&Expr> {
    match &expr.kind {
        ExprKind::Call(Function::Coalesce | Function::Relabel, operands) => operands.iter().flat_map(choices).collect(),
        ExprKind::Case { branches, otherwise } => {
            branches.iter().map(|(_, result)| result).chain([&**otherwise]).flat_map(choices).collect()
        }
        _ => vec![expr],
    }
}
