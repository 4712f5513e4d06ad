//! Decides where each shared relation is kept: in a table, in the statements that read it, or in the engine.

use std::collections::{BTreeMap, HashMap, HashSet};

use downdraft_dialects::Function;

use super::reads;
use crate::catalog::{Catalog, DatabaseId};
use crate::ir::{ExprKind, Op, Program, Read, Rel, Shared, SharedId, Sink, Write};
use crate::passes::cut_statements::{is_moved, writable};
use crate::passes::stage::{Changed, reads_any, unsafe_for};

/// Some databases inline a WITH query at each reference. Above this many copies, use a table.
const MOST_COPIES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kept {
    Table(DatabaseId),
    /// Written into each statement that reads it: in place if it is read `once`, else as a WITH query.
    Inline {
        database: DatabaseId,
        once: bool,
    },
    Held,
}

impl Kept {
    pub fn database(self) -> Option<DatabaseId> {
        match self {
            Self::Table(database) | Self::Inline { database, .. } => Some(database),
            Self::Held => None,
        }
    }
}

/// Maps a statement's number to how often it contains a relation.
type Statements = BTreeMap<usize, usize>;

#[derive(Default)]
struct Readers {
    statements: Statements,
    count: usize,
    /// SQL reads it, beyond just fetching it.
    in_sql: bool,
    as_rows: bool,
}

struct Census<'a> {
    program: &'a Program,
    readers: HashMap<SharedId, Readers>,
    /// For each statement, the tables that it must not read.
    unsafe_tables: Vec<Vec<Changed>>,
}

/// Decides where to keep each shared relation that has readers.
pub(super) fn decide(program: &Program, catalog: &Catalog) -> HashMap<SharedId, Kept> {
    let mut census = Census { program, readers: HashMap::new(), unsafe_tables: Vec::new() };
    let mut forced = HashSet::new();
    census.visit_results(catalog, &mut forced);

    let writable = writable(program, catalog);
    let all: Vec<_> = program.shared.keys().copied().collect();
    let mut kept = HashMap::new();
    for id in reads::closure(program, &all, |_| false).into_iter().rev() {
        let (shared, Some(readers)) = (&program.shared[&id], census.readers.remove(&id)) else { continue };
        let choice = match shared.site.database() {
            None => Kept::Held,
            Some(database) if shared.needs_table || forced.contains(&id) || is_moved(shared) => Kept::Table(database),
            Some(database) => census.choose(shared, &readers, database, writable.contains(&database), catalog),
        };
        match choice {
            Kept::Inline { .. } => census.visit(&shared.rel, Some(&readers.statements), &[]),
            Kept::Table(_) => census.visit_root(&shared.rel, shared.site.database(), &[]),
            Kept::Held => census.visit(&shared.rel, None, &[]),
        }
        kept.insert(id, choice);
    }
    kept
}

fn reads_clock(tree: &Rel) -> bool {
    let mut found = false;
    tree.walk(&mut |rel| {
        for expr in rel.expressions() {
            expr.walk(&mut |expr| found |= matches!(expr.kind, ExprKind::Call(Function::Now, _)));
        }
    });
    found
}

impl Census<'_> {
    fn choose(
        &self,
        shared: &Shared,
        readers: &Readers,
        database: DatabaseId,
        writable: bool,
        catalog: &Catalog,
    ) -> Kept {
        let inline = Kept::Inline { database, once: readers.count == 1 };
        let several = readers.statements.len() > 1;
        let too_late = readers.statements.keys().any(|number| reads_any(&shared.rel, &self.unsafe_tables[*number]));
        let most_copies = if catalog.dialect(database).capabilities.rereads_work_tables { MOST_COPIES } else { 1 };
        let copies = readers.statements.values().copied().max().unwrap_or(0);
        if !readers.in_sql && (several || too_late) {
            Kept::Held
        } else if writable && (several || too_late || copies > most_copies) {
            Kept::Table(database)
        } else if several && !readers.as_rows && reads_clock(&shared.rel) {
            Kept::Held
        } else {
            inline
        }
    }

    fn visit_results(&mut self, catalog: &Catalog, forced: &mut HashSet<SharedId>) {
        for guard in &self.program.guards {
            self.visit_root(&guard.rel, guard.database(), &[]);
        }
        let mut written = Vec::new();
        for sink in &self.program.sinks {
            if let Sink::Count(count) = sink {
                self.visit_root(&count.rows, count.rows.site.database(), &[]);
                continue;
            }
            let Sink::Load(load) = sink else {
                sink.trees().into_iter().for_each(|tree| self.visit(tree, None, &[]));
                continue;
            };
            let database = Some(load.table.database);
            for write in &load.writes {
                if let Some(rows) = write.rows() {
                    self.visit_root(rows, database, &unsafe_for(write, &load.table, &written, catalog));
                } else if let Write::Clear { condition, .. } = write {
                    // A DELETE has no place for WITH queries.
                    for shared in condition.scalars() {
                        forced.insert(shared);
                        self.readers.entry(shared).or_default();
                    }
                }
                written.push(Changed::by(write, &load.table, catalog));
            }
        }
    }

    fn statement(&mut self, unsafe_tables: &[Changed]) -> Statements {
        self.unsafe_tables.push(unsafe_tables.to_vec());
        Statements::from([(self.unsafe_tables.len() - 1, 1)])
    }

    /// Visits a tree whose rows are wanted in a database, or else in the engine.
    fn visit_root(&mut self, tree: &Rel, wanted_in: Option<DatabaseId>, unsafe_tables: &[Changed]) {
        let is_one_statement = wanted_in.is_some() && tree.site.database() == wanted_in;
        let statement = is_one_statement.then(|| self.statement(unsafe_tables));
        self.visit(tree, statement.as_ref(), unsafe_tables);
    }

    /// `within` lists the statements that contain the node's parent. `None` if the parent runs in the engine.
    fn visit(&mut self, rel: &Rel, within: Option<&Statements>, unsafe_tables: &[Changed]) {
        let database = rel.site.database();
        let fetch = (database.is_some() && within.is_none()).then(|| self.statement(unsafe_tables));
        let statements = within.or(fetch.as_ref());
        for (shared, read) in rel.own_reads() {
            let is_local = read != Read::Keys && self.program.shared[&shared].site.database() == database;
            let is_only_fetched = within.is_none() && matches!(*rel.op, Op::Get { .. });
            let own = if is_local { statements.cloned() } else { None }.unwrap_or_else(|| self.statement(&[]));
            let readers = self.readers.entry(shared).or_default();
            readers.count += 1;
            readers.in_sql |= is_local && !is_only_fetched;
            readers.as_rows |= read == Read::Rows;
            for (statement, times) in own {
                let total = readers.statements.entry(statement).or_default();
                *total = total.saturating_add(times);
            }
        }
        rel.inputs().into_iter().for_each(|input| self.visit(input, statements, unsafe_tables));
    }
}
