//! Cuts a database's work into smaller statements, where one would pass the database's limits or repeat too much.
//!
//! ```text
//! Aggregate(a long chain)  =>  Aggregate(Get work), with the chain in a work table
//! ```
//!
//! A database that may not be given work tables computes the part before the cut, and the engine the rest. The pass
//! fires only in a database that has a budget, and a flow gets one only after it has proved too large.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use downdraft_dialects::Type;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::expand_full_joins::is_expanded;
use super::group_unions::regroup;
use super::trees::Sharer;
use crate::catalog::{Catalog, DatabaseId};
use crate::ir::{Expr, Ids, Op, Program, Read, Reason, Rel, Shared, SharedId, Site};

const LARGEST_BUDGET: usize = 128;
const SMALLEST_BUDGET: usize = 8;
/// A database's statements repeat too much if they have this many nodes for each of the program's.
const MOST_COPIES: usize = 16;
/// Up to this many nodes in all, repeating them is harmless.
const FEW_NODES: usize = 500;

/// For each database whose work must be cut, about how many nodes one statement may have.
#[derive(Default)]
pub(crate) struct Budgets(BTreeMap<DatabaseId, usize>);

impl Budgets {
    /// Gives these databases a first budget or a smaller one. Tells whether that changed any.
    pub fn tighten(&mut self, databases: &BTreeSet<DatabaseId>) -> bool {
        let before = self.0.clone();
        for database in databases {
            let budget = before.get(database).map_or(LARGEST_BUDGET, |budget| (budget / 2).max(SMALLEST_BUDGET));
            self.0.insert(*database, budget);
        }
        self.0 != before
    }
}

/// Gives the databases whose statements still repeat too much.
pub fn cut_statements(program: &mut Program, catalog: &Catalog, budgets: &Budgets) -> BTreeSet<DatabaseId> {
    let mut nodes = 0;
    program.trees().for_each(|tree| tree.walk(&mut |_| nodes += 1));
    let readers = program.trees().flat_map(Rel::reads).map(|(shared, _)| shared).counts();
    let mut cutter = Cutter {
        catalog,
        budgets,
        writable: writable(program, catalog),
        nodes,
        ids: program.ids.clone(),
        sharer: Sharer::new(program),
        tables: Vec::new(),
        held: FxHashSet::default(),
        sizes: FxHashMap::default(),
        totals: BTreeMap::new(),
    };
    for id in program.shared_in_order() {
        cutter.shared(id, program.shared_mut(id), readers.get(&id).copied().unwrap_or(1));
    }
    for tree in program.results_mut() {
        let size = cutter.node(tree);
        cutter.count_statement(tree, size);
    }
    let Cutter { sharer, tables, totals, writable, .. } = cutter;
    sharer.finish(program);
    tables.into_iter().for_each(|id| program.shared_mut(id).needs_table = true);
    // Where work tables are allowed, a relation that would be repeated gets one anyway.
    let repeating = totals.into_iter().filter(|(_, total)| *total > FEW_NODES.max(nodes * MOST_COPIES));
    repeating.map(|(database, _)| database).filter(|database| !writable.contains(database)).collect()
}

/// Whether its rows are stored at its site, having been computed elsewhere or for a transfer.
pub(crate) fn is_moved(shared: &Shared) -> bool {
    shared.transfer.is_some() || shared.rel.site.database() != shared.site.database()
}

/// The databases in which work tables may be created.
pub(crate) fn writable(program: &Program, catalog: &Catalog) -> HashSet<DatabaseId> {
    let loaded = program.loads().map(|load| load.table.database);
    let allowed = catalog.datastores.values().filter(|own| own.auto_transfer == Some(true)).map(|own| own.database);
    let receiving = program.shared.values().filter(|shared| is_moved(shared));
    loaded.chain(allowed).chain(receiving.filter_map(|shared| shared.site.database())).collect()
}

/// A size counts the nodes of a statement, with a copy of each shared relation wherever the database makes one.
struct Cutter<'a> {
    catalog: &'a Catalog,
    budgets: &'a Budgets,
    writable: HashSet<DatabaseId>,
    /// Of the whole program.
    nodes: usize,
    ids: Ids,
    sharer: Sharer,
    /// The relations that were cut off as work tables, and those that the engine now holds.
    tables: Vec<SharedId>,
    held: FxHashSet<SharedId>,
    /// Of the shared relations that are written into their readers.
    sizes: FxHashMap<SharedId, usize>,
    /// Of all statements of a database.
    totals: BTreeMap<DatabaseId, usize>,
}

impl Cutter<'_> {
    fn budget(&self, database: DatabaseId) -> usize {
        self.budgets.0.get(&database).copied().unwrap_or(usize::MAX)
    }

    fn count_statement(&mut self, tree: &Rel, size: usize) {
        if let Some(database) = tree.site.database() {
            let total = self.totals.entry(database).or_default();
            *total = total.saturating_add(size);
        }
    }

    fn shared(&mut self, id: SharedId, shared: &mut Shared, readers: usize) {
        let is_stored = is_moved(shared) || shared.needs_table;
        let size = self.node(&mut shared.rel);
        if let Some(database) = shared.site.database().filter(|_| !is_stored) {
            if !is_moved(shared) && size.saturating_mul(readers) <= self.budget(database) {
                self.sizes.insert(id, size);
                return;
            }
            if self.writable.contains(&database) {
                shared.needs_table = true;
            } else {
                shared.site = Site::Engine(Reason::TooLarge(database));
                self.held.insert(id);
            }
        }
        self.count_statement(&shared.rel, size);
    }

    /// Gives the size of a node in a database.
    fn node(&mut self, rel: &mut Rel) -> usize {
        let mut loses_input = matches!(&*rel.op, Op::Get { shared, .. } if self.held.contains(shared));
        let mut sizes = Vec::new();
        for input in rel.inputs_mut() {
            let database = input.site.database();
            sizes.push(self.node(input));
            loses_input |= input.site.database() != database;
        }
        if let Op::Narrow(narrow) = &mut *rel.op {
            // Keys can be shipped only to a database.
            if loses_input {
                *rel = narrow.input.take();
            }
            return sizes[0];
        }
        if let Some(database) = rel.site.database() {
            if self.writable.contains(&database) {
                self.cut_inputs(rel, database, &mut sizes);
            } else if !matches!(*rel.op, Op::Native(_))
                && (loses_input || self.size(rel, database, &sizes) > self.budget(database))
            {
                rel.site = Site::Engine(Reason::TooLarge(database));
            }
        }
        if let (Op::Recursive(recursive), Site::Engine(Reason::TooLarge(_))) = (&mut *rel.op, &rel.site) {
            recursive.next.0.rewrite_recurring(&mut |part| part.site = rel.site.clone());
        }
        for (input, size) in rel.inputs().into_iter().zip(&sizes) {
            if input.site.database() != rel.site.database() {
                self.count_statement(input, *size);
            }
        }
        rel.site.database().map_or(0, |database| self.size(rel, database, &sizes))
    }

    /// `inputs` are the sizes of its inputs.
    fn size(&self, rel: &Rel, database: DatabaseId, inputs: &[usize]) -> usize {
        let inputs = rel.inputs().into_iter().zip(inputs);
        let inputs = inputs.map(|(input, size)| if input.site == rel.site { *size } else { 1 });
        let reads = rel.own_reads().into_iter().filter(|(_, read)| *read != Read::Keys);
        let below = inputs.chain(reads.filter_map(|(shared, _)| self.sizes.get(&shared).copied()));
        let copies =
            if matches!(&*rel.op, Op::Join(join) if is_expanded(join, self.catalog, database)) { 2 } else { 1 };
        // A Get of a relation that fits must fit too.
        let own = usize::from(!matches!(*rel.op, Op::Get { .. }));
        let size = below.fold(own, usize::saturating_add).saturating_mul(copies).max(1);
        if self.catalog.dialect(database).capabilities.copies_with_queries { size } else { size.min(self.nodes) }
    }

    fn cut_inputs(&mut self, rel: &mut Rel, database: DatabaseId, sizes: &mut Vec<usize>) {
        let budget = self.budget(database);
        let keeps_order = match &*rel.op {
            Op::Sort { keys, .. } => keys.is_empty(),
            op => matches!(op, Op::Project { .. }),
        };
        loop {
            for (input, size) in rel.inputs_mut().into_iter().zip(sizes.iter_mut()) {
                let must_stay = |input: &Rel| (keeps_order && is_sorted(input)) || input.recurs();
                if *size > budget && input.site.database() == Some(database) && !must_stay(input) {
                    self.store(input, database);
                    *size = 1;
                }
            }
            let runs = runs_over(budget, sizes);
            if !matches!(*rel.op, Op::Union { .. }) || runs.len() == 1 || runs.len() == sizes.len() {
                return;
            }
            regroup(rel, &runs.iter().map(|(length, _)| *length).collect_vec(), &self.ids);
            *sizes = runs.into_iter().map(|(_, size)| size).collect();
        }
    }

    fn store(&mut self, tree: &mut Rel, database: DatabaseId) {
        if tree.columns().is_empty() {
            // A table has at least one column.
            let one = vec![(self.ids.column("one", Type::Int), Expr::integer(1))];
            *tree = Rel { site: Site::Database(database), ..tree.take().project(one) };
        }
        self.tables.push(self.sharer.share(tree, database, ""));
    }
}

/// Splits sizes into runs, each of which ends once it is over the budget. Gives the length and the size of each.
fn runs_over(budget: usize, sizes: &[usize]) -> Vec<(usize, usize)> {
    let mut runs: Vec<(usize, usize)> = Vec::new();
    for size in sizes {
        match runs.last_mut() {
            Some((length, total)) if *total <= budget => (*length, *total) = (*length + 1, total.saturating_add(*size)),
            _ => runs.push((1, *size)),
        }
    }
    runs
}

/// Whether its rows have an order, which a table would lose.
fn is_sorted(rel: &Rel) -> bool {
    match &*rel.op {
        Op::Project { input, .. } => is_sorted(input),
        Op::Sort { input, keys, .. } => !keys.is_empty() || is_sorted(input),
        _ => false,
    }
}
