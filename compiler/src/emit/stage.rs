//! Gives a shared relation to all rows that must be put into a database before a statement can read them.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use downdraft_dialects::{DialectKind, sql};

use crate::catalog::{Catalog, DatabaseId, Table};
use crate::ir::{KeyMatch, Load, Op, Program, Rel, Shared, SharedId, Sink, Site, Write};
use crate::route::{Route, Routes};

/// Adds shared relations to a program while its trees are borrowed.
pub(super) struct Sharer {
    next: usize,
    step_names: Vec<String>,
    added: BTreeMap<SharedId, Shared>,
}

impl Sharer {
    pub fn new(program: &Program) -> Self {
        Self {
            next: program.shared.last_key_value().map_or(0, |(last, _)| last.0 + 1),
            step_names: program.steps.iter().map(|step| step.name.clone()).collect(),
            added: BTreeMap::new(),
        }
    }

    /// Puts a read of a new shared relation, with the same columns, in a tree's place.
    pub fn share(&mut self, tree: &mut Rel, database: DatabaseId, suffix: &str) -> SharedId {
        let (shared, site) = (SharedId(self.next), Site::Database(database));
        self.next += 1;
        let columns = tree.columns().into_iter().map(|column| (column.clone(), column)).collect();
        let get = Rel { site: site.clone(), ..Rel::new(Op::Get { shared, columns }, tree.step) };
        let rel = std::mem::replace(tree, get);
        let name = format!("{}{suffix}", self.step_names[rel.step.0]);
        self.added.insert(shared, Shared { name, rel, site, transfer: None });
        shared
    }

    pub fn finish(self, program: &mut Program) {
        program.shared.extend(self.added);
    }
}

/// Afterwards a node in a database has all its inputs there, and so has a write, unless it is an insert that rows can
/// stream into. Gives the shared relations that must be computed before the first write.
pub(super) fn stage(program: &mut Program, catalog: &Catalog, routes: &Routes) -> HashSet<SharedId> {
    let mut sharer = Sharer::new(program);
    for tree in program.trees_mut() {
        tree.rewrite(&mut |rel| {
            let Some(database) = rel.site.database() else { return };
            let is_there = |input: &Rel| matches!(routes.of(input, Some(database)), Route::Stays | Route::Asked);
            for input in rel.inputs_mut().into_iter().filter(|input| !is_there(input)) {
                sharer.share(input, database, "");
            }
        });
    }
    let (mut forced, mut written) = (HashSet::new(), Vec::new());
    for sink in &mut program.sinks {
        let Sink::Load(Load { table, writes, .. }) = sink else { continue };
        for write in writes {
            let unsafe_tables = unsafe_for(write, table, &written, catalog);
            let (streams, suffix) = match write {
                Write::Insert { values, .. } => {
                    // A bulk load may be many statements, and a row of one may refer to a row of the next.
                    let refers_to_itself = table.referenced_by.iter().any(|key| key.is_in(table, table));
                    let is_plain = !table.is_view && table.features.takes_bulk_loads() && !refers_to_itself;
                    (is_plain && !values.is_empty(), "_inserts")
                }
                Write::Update { .. } => (false, "_updates"),
                Write::Delete { .. } | Write::Clear { .. } => (false, "_deletes"),
            };
            let needs_index = needs_index(write, table, catalog);
            if let Some(rows) = write.rows_mut() {
                let route = routes.of_inserted(rows, table.database);
                let can_reach = route == Route::Stays || (streams && route == Route::ThroughEngine);
                // A MERGE and its counts must see the same rows.
                let is_merged = super::dialect(catalog, table.database).commits_each_statement();
                if !can_reach || needs_index || is_merged || reads_any(rows, &unsafe_tables) {
                    forced.insert(sharer.share(rows, table.database, suffix));
                }
            }
            written.push(table.clone());
        }
    }
    sharer.finish(program);
    forced
}

/// Whether the database has to look each table row up among a write's rows, as it cannot do the reverse.
pub(super) fn needs_index(write: &Write, table: &Table, catalog: &Catalog) -> bool {
    let dialect = super::dialect(catalog, table.database);
    let (Write::Update { keys, .. } | Write::Delete { keys, .. }) = write else { return false };
    let is_decoded = |key: &KeyMatch| {
        let own = &table.columns[key.position];
        let read = dialect.read_column(sql::Expr::column(None, &own.name), &own.ty, own.native_type.as_deref());
        read.as_column().is_none() || table.features.irregular.contains(&key.position)
    };
    match write {
        // Its DELETE has no join, and IN matches no NULL.
        Write::Delete { .. } if dialect.kind == DialectKind::Sqlite => keys.iter().any(|key| key.nulls_match),
        _ => !dialect.capabilities.hash_joins && keys.iter().any(is_decoded),
    }
}

/// The tables that a write must not read, since it would see changes of its own run.
pub(super) fn unsafe_for(
    write: &Write,
    table: &Arc<Table>,
    written: &[Arc<Table>],
    catalog: &Catalog,
) -> Vec<Arc<Table>> {
    let is_one_statement = write.rows().is_none_or(|rows| rows.site.database() == Some(table.database));
    // Elsewhere an UPDATE or DELETE may not read its own table, or may meet rows that it has changed.
    let has_own_snapshot = super::dialect(catalog, table.database).kind == DialectKind::Postgres;
    let may_read_itself = is_one_statement
        && !table.features.rereads_changes()
        && (has_own_snapshot || matches!(write, Write::Insert { .. }));
    written.iter().chain((!may_read_itself).then_some(table)).cloned().collect()
}

/// Whether a tree's own leaves may read one of the tables. A view or a `sql` step may read any of its database.
pub(super) fn reads_any(tree: &Rel, tables: &[Arc<Table>]) -> bool {
    let mut found = false;
    tree.walk(&mut |rel| {
        found |= tables.iter().any(|table| match &*rel.op {
            Op::Scan(scan)
                if scan.table.is_view || table.is_view || table.features.writes_elsewhere() || cascades(table) =>
            {
                scan.table.database == table.database
            }
            Op::Scan(scan) => scan.table.overlaps(table),
            Op::Native(native) => native.database == table.database,
            _ => false,
        });
    });
    found
}

/// Whether a write may change the table's children, and theirs in turn.
fn cascades(table: &Table) -> bool {
    table.referenced_by.iter().any(|key| key.on_delete.changes_rows() || key.on_update.changes_rows())
}
