//! Gets the values that a lookup seeks without computing its whole input, which would then have to be kept for the guard.
//!
//! An earlier lookup gives each of its rows once, so a guard that needs none of its columns can pass it by.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Column, Expr, JoinKind, Op, Program, Rel, SharedId};
use crate::properties::{Known, Origin};

/// The most that one guard copies. Past these the input is kept, and later guards start from there.
const MOST_JOINS: usize = 4;
const MOST_NODES: usize = 48;
/// A kept relation with more lookups behind it gets a table, even where each reader could have its SQL instead.
const MOST_LOOKUPS_BEHIND: usize = 8;

pub(super) struct Inputs<'a> {
    known: &'a Known,
    /// The longest chain of lookups that ends in each shared relation.
    lookups_behind: FxHashMap<SharedId, usize>,
    never_copied: FxHashSet<SharedId>,
}

/// Pairs of a column that is wanted and the column that has its value further down.
type Renaming = Vec<(Column, Column)>;

/// The way down from a lookup's input to that of the first lookup before it.
struct Path {
    /// From the top: the nodes to copy, each without its first input and under the renaming of its columns.
    nodes: Vec<(Renaming, Rel)>,
    shared: SharedId,
    renaming: Renaming,
}

impl<'a> Inputs<'a> {
    /// `order` has each shared relation after those that it reads.
    pub fn new(program: &Program, order: &[SharedId], known: &'a Known) -> Self {
        let mut lookups_behind = FxHashMap::<SharedId, usize>::default();
        for id in order {
            let rel = &program.shared[id].rel;
            let behind = rel.reads().iter().map(|(read, _)| lookups_behind[read]).max().unwrap_or(0);
            lookups_behind.insert(*id, behind + usize::from(matches!(&*rel.op, Op::Join(join) if join.at_most_one)));
        }
        Self { known, lookups_behind, never_copied: FxHashSet::default() }
    }

    pub fn never_copy(&mut self, joined: SharedId) {
        self.never_copied.insert(joined);
    }

    /// These columns of `input`, which reads a shared relation. A query's joins are copied only if it `is_rarely_read`.
    pub fn sought(&self, program: &mut Program, input: &Rel, columns: Vec<Column>, is_rarely_read: bool) -> Rel {
        let renamed = |rows: Rel, renaming: Renaming| {
            let columns = renaming.into_iter().map(|(wanted, own)| (wanted, own.expr())).collect();
            Rel::new(Op::Project { input: rows, columns }, input.step)
        };
        let Some(Path { nodes, shared, renaming }) = self.path(program, input, &columns) else {
            input.own_reads().into_iter().for_each(|(shared, _)| program.shared_mut(shared).needs_table = true);
            return input.clone().project(columns.iter().map(Column::kept).collect());
        };
        let is_local = self.known.shared(shared).origin != Origin::Scattered;
        let mut budget = Budget { nodes: MOST_NODES, joins: if is_rarely_read && is_local { MOST_JOINS } else { 0 } };
        let base = copied(program, shared, &mut budget).unwrap_or_else(|| {
            program.shared_mut(shared).needs_table |= self.lookups_behind[&shared] > MOST_LOOKUPS_BEHIND;
            program.get(shared, input.step)
        });
        let copies: FxHashMap<_, _> = program.shared[&shared].rel.columns().into_iter().zip(base.columns()).collect();
        let mut rows =
            renamed(base, renaming.into_iter().map(|(wanted, own)| (wanted, copies[&own].clone())).collect());
        for (renaming, mut node) in nodes.into_iter().rev() {
            *node.inputs_mut().swap_remove(0) = rows;
            rows = renamed(node, renaming);
        }
        rows
    }

    /// The longest way through projections, filters and lookups. `None` if it would copy too much.
    fn path<'p>(&self, program: &'p Program, mut rel: &'p Rel, columns: &[Column]) -> Option<Path> {
        let unchanged = |columns: Vec<&Column>| -> Renaming {
            columns.into_iter().unique().map(|column| (column.clone(), column.clone())).collect()
        };
        let (mut nodes, mut renaming) = (Vec::new(), unchanged(columns.iter().collect()));
        let (mut joins, mut within, mut reached, mut is_input) = (0, None, None, true);
        loop {
            let needed = || renaming.iter().map(|(_, own)| own);
            let (input, copy) = match &*rel.op {
                Op::Get { shared, columns } => {
                    renaming.iter_mut().for_each(|(_, own)| *own = source(columns, own).clone());
                    if std::mem::take(&mut is_input) {
                        reached = Some((nodes.len(), *shared, renaming.clone()));
                    }
                    within = Some(*shared);
                    let kept = &program.shared[shared];
                    if kept.transfer.is_some() || kept.needs_table {
                        break;
                    }
                    rel = &kept.rel;
                    continue;
                }
                Op::Project { input, columns } => {
                    let items = needed().unique().map(|own| (own.clone(), source(columns, own).clone())).collect_vec();
                    if items.iter().all(|(own, value)| value.as_column().is_some_and(|value| value.ty == own.ty)) {
                        let passed = |own: &Column| source(&items, own).columns()[0].clone();
                        renaming.iter_mut().for_each(|(_, own)| *own = passed(own));
                        rel = input;
                        continue;
                    }
                    (input, Rel::unit(rel.step).project(items))
                }
                Op::Filter { input, condition } => {
                    let filter = Op::Filter { input: Rel::unit(rel.step), condition: condition.clone() };
                    (input, Rel::new(filter, rel.step))
                }
                Op::Join(join) if join.at_most_one && join.kind == JoinKind::Left => {
                    let found = join.right.columns();
                    let is_needed = needed().any(|own| found.contains(own));
                    (joins, is_input) = (joins + usize::from(is_needed), true);
                    let is_refused = is_needed && within.is_some_and(|shared| self.never_copied.contains(&shared));
                    if is_refused || joins > MOST_JOINS || nodes.len() > MOST_NODES {
                        return None;
                    }
                    if !is_needed {
                        rel = &join.left;
                        continue;
                    }
                    (&join.left, Rel::unit(rel.step).look_up(join.right.clone(), join.on.clone()))
                }
                _ => break,
            };
            let below = input.columns();
            let read = needed().chain(copy.expressions().into_iter().flat_map(Expr::columns));
            let next = unchanged(read.filter(|column| below.contains(column)).collect());
            nodes.push((std::mem::replace(&mut renaming, next), copy));
            rel = input;
        }
        let (depth, shared, renaming) = reached?;
        nodes.truncate(depth);
        Some(Path { nodes, shared, renaming })
    }
}

fn source<'a, T>(made: &'a [(Column, T)], column: &Column) -> &'a T {
    made.iter().find(|(own, _)| own == column).map(|(_, source)| source).expect("a node has the columns that are read")
}

struct Budget {
    nodes: usize,
    joins: usize,
}

/// A copy of a shared relation, down to its tables, if it is small and has only filters, projections, joins and unions.
fn copied(program: &Program, shared: SharedId, budget: &mut Budget) -> Option<Rel> {
    fn expand(program: &Program, rel: &mut Rel, budget: &mut Budget) -> Option<()> {
        // Unused columns are pruned from a copy, but its conditions stay.
        let conditions = if matches!(*rel.op, Op::Project { .. }) { Vec::new() } else { rel.expressions() };
        budget.nodes = budget.nodes.checked_sub(1 + conditions.into_iter().map(Expr::size).sum::<usize>() / 8)?;
        match &*rel.op {
            Op::Get { shared, columns } => {
                let copy = copied(program, *shared, budget)?;
                let copies: FxHashMap<_, _> =
                    program.shared[shared].rel.columns().into_iter().zip(copy.columns()).collect();
                let columns = columns.iter().map(|(column, own)| (column.clone(), copies[own].expr())).collect();
                *rel = Rel::new(Op::Project { input: copy, columns }, rel.step);
                return Some(());
            }
            Op::Join(join) if !join.at_most_one => budget.joins = budget.joins.checked_sub(1)?,
            Op::Scan(scan) if !scan.table.is_view => {}
            Op::Project { .. } | Op::Filter { .. } | Op::Union { .. } => {}
            _ => return None,
        }
        rel.inputs_mut().into_iter().try_for_each(|input| expand(program, input, budget))
    }
    let kept = Some(&program.shared[&shared]).filter(|kept| kept.transfer.is_none() && !kept.needs_table)?;
    let mut copy = kept.rel.duplicate(&program.ids);
    expand(program, &mut copy, budget).map(|()| copy)
}
