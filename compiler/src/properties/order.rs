//! Finds rows that can be had in an order without sorting them.

use downdraft_dialects::Function;

use crate::catalog::TableColumn;
use crate::ir::{Column, Expr, ExprKind, FileField, Op, Rel, SharedId, SortKey};

/// A smaller table is hashed in a few milliseconds, so its order is not worth a different plan.
const FEWEST_ROWS: u64 = 50_000;

/// The table columns behind `keys`, if the tree only filters a large table that is indexed and stored in that order.
/// `inlined` returns the tree of a shared relation that is not materialized.
pub fn stored_order<'a>(
    rel: &'a Rel,
    keys: &[&Column],
    inlined: &dyn Fn(SharedId) -> Option<&'a Rel>,
) -> Option<Vec<&'a TableColumn>> {
    match &*rel.op {
        Op::Filter { input, .. } => stored_order(input, keys, inlined),
        Op::Project { input, columns } => {
            let below: Vec<_> = behind(columns, keys)?.into_iter().map(passed_on).collect::<Option<_>>()?;
            stored_order(input, &below, inlined)
        }
        Op::Get { shared, columns } => stored_order(inlined(*shared)?, &behind(columns, keys)?, inlined),
        Op::Scan(scan) => {
            let (table, positions) =
                (&scan.table, behind(&scan.columns, keys)?.into_iter().copied().collect::<Vec<_>>());
            let whole = table.indexes.iter().filter(|index| !index.partial).map(|index| &index.columns);
            let is_indexed = whole.chain([&table.primary_key]).any(|index| index.starts_with(&positions));
            // An index on text follows a collation, and comparisons go by code points.
            let is_ordered =
                table.stored_by.contains(positions.first()?) && !keys.iter().any(|key| key.ty.is_textual());
            (is_indexed && is_ordered && table.rows? >= FEWEST_ROWS)
                .then(|| positions.iter().map(|position| &table.columns[*position]).collect())
        }
        _ => None,
    }
}

/// Whether the tree only filters and projects a file source, whose rows the keys ask for in the order in which they come.
pub fn is_in_file_order(rel: &Rel, keys: &[SortKey]) -> bool {
    keys.first().is_some_and(|key| *key == key.column.ascending() && is_file_position(rel, &key.column))
}

fn is_file_position(rel: &Rel, column: &Column) -> bool {
    match &*rel.op {
        Op::Filter { input, .. } => is_file_position(input, column),
        Op::Project { input, columns } => behind(columns, &[column])
            .and_then(|own| own[0].as_column())
            .is_some_and(|own| is_file_position(input, own)),
        Op::File(file) => behind(&file.columns, &[column]).is_some_and(|own| *own[0] == FileField::Position),
        _ => false,
    }
}

fn behind<'a, T>(made: &'a [(Column, T)], keys: &[&Column]) -> Option<Vec<&'a T>> {
    keys.iter().map(|key| made.iter().find(|(column, _)| column == *key).map(|(_, source)| source)).collect()
}

/// The column whose value an expression has.
pub fn passed_on(expr: &Expr) -> Option<&Column> {
    match &expr.kind {
        ExprKind::Call(Function::Relabel, operands) => passed_on(&operands[0]),
        _ => expr.as_column(),
    }
}
