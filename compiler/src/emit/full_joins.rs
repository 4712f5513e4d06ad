//! Where a database has no FULL JOIN that fits, it is a left join and then the right rows that have no match.

use downdraft_dialects::FullJoin;

use super::select::equality;
use super::stage::Sharer;
use crate::catalog::{Catalog, DatabaseId};
use crate::ir::{Column, Expr, Join, JoinKind, Op, Program, Rel, Site};

pub(super) fn expand(program: &mut Program, catalog: &Catalog) {
    let mut sharer = Sharer::new(program);
    for tree in program.trees_mut() {
        tree.rewrite(&mut |rel| {
            let (Some(database), Op::Join(join)) = (rel.site.database(), &mut *rel.op) else { return };
            if join.kind == JoinKind::Full && !is_offered(join, catalog, database) {
                for side in [&mut join.left, &mut join.right].into_iter().filter(|side| !is_cheap(side)) {
                    sharer.share(side, database, "");
                }
                *rel.op = union(join, rel.step, database);
            }
        });
    }
    sharer.finish(program);
}

fn is_offered(join: &Join, catalog: &Catalog, database: DatabaseId) -> bool {
    match super::dialect(catalog, database).capabilities.full_join {
        FullJoin::Any => true,
        FullJoin::OnEquality => {
            let left = join.left.columns();
            join.on.iter().any(|condition| equality(condition, |column| left.contains(column)).is_some())
        }
        FullJoin::Missing => false,
    }
}

/// Whether it is better read twice than kept.
fn is_cheap(rel: &Rel) -> bool {
    match &*rel.op {
        Op::Project { input, .. } | Op::Filter { input, .. } => is_cheap(input),
        op => matches!(op, Op::Scan(_) | Op::Get { .. } | Op::Values { .. }),
    }
}

/// Both branches keep the join's columns, which is sound in SQL since each is a SELECT of its own.
fn union(join: &Join, step: crate::ir::StepId, database: DatabaseId) -> Op {
    let placed = |rel: Rel| Rel { step, site: Site::Database(database), ..rel };
    let (left, right) = (join.left.columns(), join.right.columns());
    let matched = placed(join.left.clone().join(JoinKind::Left, join.right.clone(), join.on.clone()));
    let unmatched = placed(join.right.clone().join(JoinKind::Anti, join.left.clone(), join.on.clone()));
    let nulls = left.iter().map(|column| (column.clone(), Expr::null(column.ty.clone())));
    let unmatched = placed(unmatched.project(nulls.chain(right.iter().map(Column::kept)).collect()));
    let columns = [left, right].concat();
    Op::Union { inputs: vec![(matched, columns.clone()), (unmatched, columns.clone())], columns }
}
