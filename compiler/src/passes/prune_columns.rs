//! Drops unused columns, and the work that only they needed.
//!
//! ```text
//! Project(a.x, LeftJoin(a, b) on a.id = b.id)  =>  Project(a.x, Scan a: x), if id is a key of b
//! ```
//!
//! GROUP BY keys stay, since they determine the rows. After placement, [`trim_moves`] drops the columns that are not
//! needed beyond their site.

use downdraft_dialects::Type;
use rustc_hash::FxHashMap;

use super::trees::{Columns, drop_unread, restore_columns};
use crate::ir::{Column, Expr, Ids, Join, JoinKind, Op, Program, Read, Rel, SharedId};
use crate::properties::{Known, equated_columns};

pub fn prune_columns(program: &mut Program) {
    let order = drop_unread(program);
    let mut pruner = Pruner { known: Known::of(program), wanted: FxHashMap::default() };
    for tree in program.results_mut() {
        pruner.tree(tree, tree.columns());
    }
    // A transfer's table has at least one column, and so has a scalar.
    for id in order.into_iter().rev() {
        let tree = &mut program.shared_mut(id).rel;
        let wanted = pruner.wanted.remove(&id).unwrap_or_default();
        let mut columns = tree.columns();
        if wanted.is_empty() {
            columns.truncate(1);
        } else {
            columns.retain(|column| wanted.contains(column));
        }
        pruner.tree(tree, columns);
    }
    drop_unread(program);
}

struct Pruner {
    known: Known,
    /// The columns that the readers of each shared relation want.
    wanted: FxHashMap<SharedId, Columns>,
}

impl Pruner {
    fn tree(&mut self, tree: &mut Rel, columns: Vec<Column>) {
        self.node(tree, &mut columns.iter().cloned().collect());
        restore_columns(tree, &columns);
    }

    /// Column ids are unique within a tree, so one growing `needed` set serves all its nodes.
    fn node(&mut self, rel: &mut Rel, needed: &mut Columns) {
        match &mut *rel.op {
            Op::Scan(scan) => scan.columns.retain(|(column, _)| needed.contains(column)),
            Op::Native(native) => native.columns.retain(|(column, _)| needed.contains(column)),
            Op::File(file) => {
                file.hints.retain(|hint| hint.columns().into_iter().all(|column| needed.contains(column)));
                file.columns.retain(|(column, _)| needed.contains(column));
            }
            Op::Values { columns, rows } => {
                rows.iter_mut().for_each(|row| keep_needed(row, columns, needed));
                columns.retain(|column| needed.contains(column));
            }
            Op::Get { shared, columns } => {
                columns.retain(|(column, _)| needed.contains(column));
                self.wanted.entry(*shared).or_default().extend(columns.iter().map(|(_, own)| own.clone()));
            }
            Op::Project { columns, .. } => columns.retain(|(column, _)| needed.contains(column)),
            Op::Aggregate { groups, calls, .. } => {
                calls.retain(|(column, _)| needed.contains(column));
                if groups.is_empty() && calls.is_empty() {
                    *rel = Rel::unit(rel.step);
                }
            }
            Op::Window { input, calls } => {
                calls.retain(|(column, _)| needed.contains(column));
                if calls.is_empty() {
                    *rel = input.take();
                    return self.node(rel, needed);
                }
            }
            Op::Union { columns, inputs } => {
                inputs.iter_mut().for_each(|(_, filling)| keep_needed(filling, columns, needed));
                columns.retain(|column| needed.contains(column));
            }
            Op::Previous { columns } => columns.retain(|(column, _)| needed.contains(column)),
            Op::Unnest(unnest) => drop(unnest.position.take_if(|position| !needed.contains(position))),
            Op::Join(join) if self.adds_nothing(join, needed) => {
                *rel = join.left.take();
                return self.node(rel, needed);
            }
            _ => {}
        }
        debug_assert!(rel.own_reads().iter().all(|(_, read)| *read != Read::Keys), "keys are shipped after pruning");
        needed.extend(rel.used_columns().into_iter().cloned());
        rel.inputs_mut().into_iter().for_each(|input| self.node(input, needed));
    }

    /// Whether the join gives each left row once, with no column that is needed.
    fn adds_nothing(&self, join: &Join, needed: &Columns) -> bool {
        match &join.kind {
            JoinKind::Mark(mark) => !needed.contains(mark),
            JoinKind::Left if !join.right.columns().iter().any(|column| needed.contains(column)) => {
                if join.at_most_one {
                    return true;
                }
                let (left, right) = (self.known.facts(&join.left), self.known.facts(&join.right));
                right.is_unique(equated_columns(&join.on, &left, &right).into_iter().map(|(_, own)| own))
            }
            _ => false,
        }
    }
}

/// Keeps the items that stand at the positions of needed columns.
fn keep_needed<T>(items: &mut Vec<T>, columns: &[Column], needed: &Columns) {
    let mut columns = columns.iter();
    items.retain(|_| columns.next().is_some_and(|column| needed.contains(column)));
}

/// Projects away unneeded columns before rows move between sites.
pub fn trim_moves(program: &mut Program) {
    fn trim(rel: &mut Rel, needed: &mut Columns, ids: &Ids) {
        needed.extend(rel.used_columns().into_iter().cloned());
        let site = rel.site.database();
        for input in rel.inputs_mut() {
            if input.site.database() != site {
                let mut columns = input.columns();
                columns.retain(|column| needed.contains(column));
                if columns.is_empty() && site.is_some() {
                    // A table has at least one column.
                    let one = vec![(ids.column("one", Type::Int), Expr::integer(1))];
                    *input = Rel { site: input.site.clone(), ..input.take().project(one) };
                } else {
                    restore_columns(input, &columns);
                }
            }
            trim(input, needed, ids);
        }
    }
    let ids = program.ids.clone();
    for tree in program.trees_mut() {
        trim(tree, &mut tree.columns().into_iter().collect(), &ids);
    }
}
