//! Lateral joins whose right side only makes rows of the left one's values. They need no join.
//!
//! ```text
//! Join(a, Unnest(f(a.x), one row))  =>  Unnest(f(a.x), a)
//! ```

use itertools::Itertools;

use crate::ir::{Column, Expr, Join, JoinKind, Op, Rel};

/// The join's rows, if it is such a one. Its conditions are still to be tested.
pub(super) fn grafted(join: &mut Join) -> Option<(Rel, Vec<Expr>)> {
    if join.right.outer_columns().is_empty() {
        return None;
    }
    match (&join.kind, &mut *join.right.op) {
        (JoinKind::Left, Op::Unnest(unnest)) if join.on.is_empty() && is_unit(&unnest.input) => unnest.outer = true,
        (JoinKind::Inner, _) => makes_rows(&join.right).then_some(())?,
        _ => return None,
    }
    let (left, mut rel) = (join.left.take(), join.right.take());
    graft(&mut rel, &left.columns(), left);
    Some((rel, std::mem::take(&mut join.on)))
}

fn is_unit(rel: &Rel) -> bool {
    matches!(&*rel.op, Op::Values { columns, rows } if columns.is_empty() && rows.len() == 1)
}

/// Whether it only filters and projects the rows of functions, or constant rows.
fn makes_rows(rel: &Rel) -> bool {
    match &*rel.op {
        Op::Project { input, .. } | Op::Filter { input, .. } => makes_rows(input),
        Op::Unnest(unnest) => is_unit(&unnest.input) || makes_rows(&unnest.input),
        op => matches!(op, Op::Values { columns, .. } if !columns.is_empty()),
    }
}

fn graft(rel: &mut Rel, passed: &[Column], left: Rel) {
    if let Op::Project { columns, .. } = &mut *rel.op {
        *columns = passed.iter().map(Column::kept).chain(columns.drain(..)).unique_by(|(own, _)| own.id).collect();
    }
    if let Some(input) = rel.inputs_mut().pop() {
        return graft(input, passed, left);
    }
    let step = rel.step;
    *rel = if is_unit(rel) { left } else { Rel { step, ..left.join(JoinKind::Inner, rel.take(), Vec::new()) } };
}
