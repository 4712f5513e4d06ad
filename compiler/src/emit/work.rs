//! A run's work tables: their names, columns and indexes.

use std::collections::{BTreeMap, HashMap, HashSet};

use downdraft_dialects::sql::{ColumnDef, TableName, WorkTable};

use super::Context;
use super::cluster::Delivery;
use super::names::Names;
use crate::catalog::{Catalog, DatabaseId};
use crate::ir::{Column, JoinKind, Op, Program, Rel, SharedId, Transfer, Write};
use crate::options::Goal;
use crate::properties::{equality, passed_on};

pub(super) struct Work {
    pub database: DatabaseId,
    pub table: WorkTable,
    /// The shared relation's columns, in the table's order.
    pub columns: Vec<Column>,
    pub not_null: HashSet<Column>,
    /// Its values are in stored form, as in a real table, rather than in computed form.
    pub holds_stored_forms: bool,
    /// For a transfer table that the flow names, that name. It is not temporary.
    pub label: Option<String>,
    /// A cluster fills it, so it is not temporary.
    pub delivery: Option<Delivery>,
    /// For databases that let a statement name a temporary table only once.
    pub copies: Vec<TableName>,
}

pub(super) struct WorkTables {
    tables: BTreeMap<SharedId, Work>,
    /// In creation order.
    order: Vec<SharedId>,
    names: HashMap<DatabaseId, Names>,
    lookups: HashMap<SharedId, Vec<Vec<Column>>>,
    /// The others are read only as scalars, and need neither statistics nor an index.
    pub read_as_rows: HashSet<SharedId>,
    /// Copies that have been named but not yet made.
    pub wanted_copies: Vec<(SharedId, TableName)>,
}

impl WorkTables {
    pub fn new(program: &Program, catalog: &Catalog) -> Self {
        let mut read_as_rows = HashSet::new();
        let mut visit = |rel: &Rel| {
            if let Op::Get { shared, .. } = &*rel.op {
                read_as_rows.insert(*shared);
            }
        };
        program.trees().for_each(|tree| tree.walk(&mut visit));
        Self {
            tables: BTreeMap::new(),
            order: Vec::new(),
            names: HashMap::new(),
            lookups: lookups(program, catalog),
            read_as_rows,
            wanted_copies: Vec::new(),
        }
    }

    pub fn get(&self, shared: SharedId) -> &Work {
        &self.tables[&shared]
    }

    pub fn get_mut(&mut self, shared: SharedId) -> &mut Work {
        self.tables.get_mut(&shared).expect("a work table is declared before it is filled")
    }

    pub fn of(&self, database: DatabaseId) -> impl Iterator<Item = &Work> {
        self.order.iter().map(|shared| self.get(*shared)).filter(move |work| work.database == database)
    }

    /// The non-temporary work tables, each with the database that drops it and its name there.
    pub fn lasting(&self, context: &Context) -> Vec<(DatabaseId, TableName)> {
        let lasting = |work: &Work| match &work.delivery {
            Some(delivery) => Some((delivery.cluster, delivery.name(&work.table.name))),
            None => (work.label.is_none() && context.dialect(work.database).commits_each_statement())
                .then(|| (work.database, work.table.name.clone())),
        };
        self.order.iter().filter_map(|shared| lasting(self.get(*shared))).collect()
    }

    /// The names that a new table or a WITH query must not have, since it would hide a table.
    pub fn names(&mut self, context: &Context, database: DatabaseId) -> &mut Names {
        self.names.entry(database).or_insert_with(|| {
            let mut names = Names::new(context.dialect(database));
            context.loads().for_each(|load| names.reserve(&load.table.name));
            for shared in context.program.shared.values() {
                if let Some(Transfer::Table { name: Some(name), .. }) = &shared.transfer {
                    names.reserve(name);
                }
            }
            let mut reserve = |rel: &Rel| match &*rel.op {
                Op::Scan(scan) => names.reserve(&scan.table.name),
                Op::Native(native) => {
                    let words = native.text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
                    words.for_each(|word| names.reserve(word));
                    native.inputs.iter().for_each(|input| names.reserve(&input.name));
                }
                _ => {}
            };
            context.program.trees().for_each(|tree| tree.walk(&mut reserve));
            names
        })
    }

    pub fn declare(&mut self, context: &Context, id: SharedId, database: DatabaseId) {
        let (shared, dialect) = (&context.program.shared[&id], context.dialect(database));
        let delivery = context.delivery(&shared.rel, database);
        let (name, label) = match &shared.transfer {
            Some(Transfer::Table { datastore, schema, name: Some(name), .. }) if context.options.goal == Goal::Run => {
                let default = context.catalog.datastores.get(datastore).and_then(|own| own.schema.as_ref());
                let label = [Some(datastore), schema.as_ref(), Some(name)].into_iter().flatten();
                let name = context.name_in(database, schema.as_ref().or(default).map(String::as_str), name);
                (name, Some(itertools::join(label, ".")))
            }
            _ if delivery.is_some() || dialect.commits_each_statement() => {
                // Trino folds every name to lower case.
                let hint = format!("{}_{}", context.lasting_prefix(), shared.name.to_lowercase());
                let prefix = delivery.iter().map(|delivery| delivery.schema.clone()).collect();
                (TableName { prefix, ..self.fresh(context, database, &hint) }, None)
            }
            _ => (self.fresh(context, database, &format!("tmp_{}", shared.name)), None),
        };
        let (columns, mut names) = (shared.rel.columns(), Names::new(dialect));
        let delivery = delivery.filter(|_| label.is_none());
        let spelled =
            |column: &Column| if delivery.is_some() { column.name.to_lowercase() } else { column.name.to_string() };
        let defs = columns.iter().map(|own| ColumnDef::new(names.fresh(&spelled(own)), own.ty.clone())).collect();
        let positions =
            |key: Vec<Column>| key.iter().filter_map(|part| columns.iter().position(|own| own == part)).collect();
        let lookups = self.lookups.remove(&id).unwrap_or_default().into_iter().map(positions).collect();
        let work = Work {
            database,
            table: WorkTable { name, columns: defs, lookups },
            columns,
            not_null: HashSet::new(),
            holds_stored_forms: label.is_some() || !context.can_compute(&shared.rel, database),
            label,
            delivery,
            copies: Vec::new(),
        };
        self.tables.insert(id, work);
        self.order.push(id);
    }

    /// The name for a statement's next reference to a work table, after `earlier` references. It may be a copy.
    pub fn naming(&mut self, context: &Context, shared: SharedId, earlier: usize) -> TableName {
        let Work { database, table, label, copies, .. } = self.get(shared);
        if earlier == 0 || label.is_some() || context.dialect(*database).capabilities.rereads_work_tables {
            return table.name.clone();
        }
        if let Some(copy) = copies.get(earlier - 1) {
            return copy.clone();
        }
        let (database, hint) = (*database, format!("{}_copy", table.name.name));
        let copy = self.fresh(context, database, &hint);
        self.get_mut(shared).copies.push(copy.clone());
        self.wanted_copies.push((shared, copy.clone()));
        copy
    }

    fn fresh(&mut self, context: &Context, database: DatabaseId, hint: &str) -> TableName {
        context.dialect(database).work_table_name(&self.names(context, database).fresh(hint))
    }
}

/// For each shared relation, the sets of its columns by which joins and writes find its rows.
fn lookups(program: &Program, catalog: &Catalog) -> HashMap<SharedId, Vec<Vec<Column>>> {
    let mut found = Vec::new();
    let mut visit = |rel: &Rel| {
        let Op::Join(join) = &*rel.op else { return };
        let left = join.left.columns();
        let keys: Vec<_> = join.on.iter().filter_map(|on| equality(on, |column| left.contains(column))).collect();
        let right_keys: Vec<_> = keys.iter().filter_map(|key| key.right.as_column()).collect();
        let right = origin(&join.right, right_keys.clone());
        let left = origin(&join.left, keys.iter().filter_map(|key| key.left.as_column()).collect());
        found.extend(right.or(left.filter(|_| join.kind == JoinKind::Inner && !is_indexed(&join.right, right_keys))));
    };
    program.trees().for_each(|tree| tree.walk(&mut visit));
    for load in program.loads() {
        for write in &load.writes {
            let (Write::Update { rows, keys, .. } | Write::Delete { rows, keys }) = write else { continue };
            let indexes = load.table.indexes.iter().map(|index| &index.columns).chain([&load.table.primary_key]);
            let is_key = |first: &usize| keys.iter().any(|key| key.position == *first);
            if crate::passes::stage::needs_index(write, &load.table, catalog)
                || !indexes.filter_map(|index| index.first()).any(is_key)
            {
                found.extend(origin(rows, keys.iter().map(|key| &key.value).collect()));
            }
        }
    }
    let mut lookups = HashMap::<_, Vec<_>>::new();
    for (shared, key) in found {
        let own = lookups.entry(shared).or_default();
        if !own.contains(&key) {
            own.push(key);
        }
    }
    lookups
}

/// The shared relation that a tree's columns come straight from, and their names there.
fn origin(rel: &Rel, columns: Vec<&Column>) -> Option<(SharedId, Vec<Column>)> {
    match &*rel.op {
        _ if columns.is_empty() => None,
        Op::Filter { input, .. } => origin(input, columns),
        Op::Project { input, columns: made } => {
            let below = made.iter().filter(|(column, _)| columns.contains(&column));
            origin(input, below.filter_map(|(_, expr)| passed_on(expr)).collect())
        }
        Op::Get { shared, columns: read } => {
            let own = read.iter().filter(|(column, _)| columns.contains(&column)).map(|(_, own)| own.clone());
            Some((*shared, itertools::Itertools::unique(own).collect()))
        }
        _ => None,
    }
}

/// Whether a tree reads just one table, which has an index on one of these columns.
fn is_indexed(rel: &Rel, columns: Vec<&Column>) -> bool {
    match &*rel.op {
        Op::Filter { input, .. } => is_indexed(input, columns),
        Op::Project { input, columns: made } => {
            let below = made.iter().filter(|(column, _)| columns.contains(&column));
            is_indexed(input, below.filter_map(|(_, expr)| passed_on(expr)).collect())
        }
        Op::Scan(scan) => scan.columns.iter().any(|(column, position)| {
            columns.contains(&column) && scan.table.indexed_by().any(|index| index.contains(position))
        }),
        _ => false,
    }
}
