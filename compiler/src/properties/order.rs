//! Finds tables that a database can read in key order as cheaply as by a scan.

use downdraft_dialects::Function;

use crate::catalog::TableColumn;
use crate::ir::{Column, Expr, ExprKind, Op, Rel, SharedId};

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
