//! Where each column comes from, and what depends on it, within and across flows.
//!
//! It is read off the bound program, before any pass, so it does not change with where a flow runs.

mod graph;
mod native;
mod trace;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use downdraft_dialects::Type;
use indexmap::IndexMap;
use itertools::Itertools;

use crate::catalog::{Catalog, DatabaseId, Location, Table};
use crate::ir::Program;
use crate::name::Name;

#[derive(Debug, Default)]
pub struct Lineage {
    datasets: IndexMap<Identity, Dataset>,
    pub flows: Vec<FlowLineage>,
    /// Files are named relative to it.
    folder: PathBuf,
}

/// A table or a file.
#[derive(Debug)]
pub struct Dataset {
    /// The name used by the first flow that mentions it.
    pub name: String,
    pub storage: Storage,
    pub columns: Vec<(String, Type)>,
}

#[derive(Debug)]
pub enum Storage {
    Table(Arc<Table>),
    File(Location),
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum Identity {
    Table(DatabaseId, Option<String>, String),
    File(Location),
}

/// A column of a dataset. With `column: None` it is the dataset's rows, which is all that `count(*)` reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DatasetColumn {
    pub dataset: usize,
    pub column: Option<usize>,
}

/// Ordered strongest first, so a chain of dependencies has the maximum of its links.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Influence {
    /// Contributes to the value.
    Direct,
    /// Filters, joins, groups or orders the rows.
    Indirect,
}

pub type Places = BTreeMap<DatasetColumn, Influence>;

#[derive(Debug)]
pub struct FlowLineage {
    pub name: String,
    /// All that its targets and its guards depend on.
    pub reads: BTreeSet<DatasetColumn>,
    /// The sources of each column that it writes.
    pub writes: BTreeMap<DatasetColumn, Places>,
    /// The columns among `writes` in which it numbers new rows.
    pub generated_keys: BTreeSet<DatasetColumn>,
    /// In the order of [`Program::steps`].
    pub steps: Vec<StepLineage>,
}

impl FlowLineage {
    pub fn datasets_read(&self) -> impl Iterator<Item = usize> {
        self.reads.iter().map(|place| place.dataset).dedup()
    }

    pub fn datasets_written(&self) -> impl Iterator<Item = usize> {
        self.writes.keys().map(|place| place.dataset).dedup()
    }
}

#[derive(Debug, Default)]
pub struct StepLineage {
    pub name: String,
    /// The datasets that it names itself.
    pub reads: BTreeSet<usize>,
    pub writes: BTreeSet<usize>,
    pub columns: Vec<StepColumn>,
    /// Why a `sql` step could not be analysed. Each column is then assumed to depend on every table that it names.
    pub unanalysed: Option<String>,
}

#[derive(Debug)]
pub struct StepColumn {
    pub name: String,
    pub ty: Type,
    pub sources: Places,
    /// The columns of the flow's targets that depend on it.
    pub feeds: Places,
}

/// The flows and columns that depend on a dataset or column.
#[derive(Debug)]
pub struct Impact {
    /// Positions in [`Lineage::flows`].
    pub flows: Vec<usize>,
    pub columns: Places,
}

impl Lineage {
    pub fn new(folder: &Path) -> Self {
        Self { folder: path_clean::clean(folder), ..Self::default() }
    }

    /// Adds a flow as [`crate::bind::bind`] gives it.
    pub fn add(&mut self, name: &str, program: &Program, catalog: &Catalog) {
        let flow = trace::flow(self, name, program, catalog);
        self.flows.push(flow);
    }

    pub fn datasets(&self) -> impl ExactSizeIterator<Item = &Dataset> {
        self.datasets.values()
    }

    pub fn dataset(&self, position: usize) -> &Dataset {
        &self.datasets[position]
    }

    /// `ds.table.column`, or the dataset's own name.
    pub fn name_of(&self, place: DatasetColumn) -> String {
        let dataset = self.dataset(place.dataset);
        match place.column {
            Some(column) => format!("{}.{}", dataset.name, dataset.columns[column].0),
            None => dataset.name.clone(),
        }
    }

    /// Each dataset, followed by its columns.
    pub fn places(&self) -> impl Iterator<Item = DatasetColumn> {
        (0..self.datasets.len()).flat_map(|dataset| self.within(DatasetColumn { dataset, column: None }))
    }

    /// A column itself, or a dataset and all of its columns.
    pub fn within(&self, place: DatasetColumn) -> impl Iterator<Item = DatasetColumn> + use<> {
        let count = if place.column.is_none() { self.dataset(place.dataset).columns.len() } else { 0 };
        std::iter::once(place).chain((0..count).map(move |column| DatasetColumn { column: Some(column), ..place }))
    }

    /// Resolves a user's name for a dataset or column. A table may be named by any datastore of its database.
    pub fn find(&self, written: &str, catalog: &Catalog) -> Option<DatasetColumn> {
        let names: Vec<_> = self.places().map(|place| (self.name_of(place), place)).collect();
        if let Ok(position) = Name::bare(written).find(names.iter().map(|(name, _)| name.as_str())) {
            return Some(names[position].1);
        }
        let parts = Name::split(written).ok()?;
        let (datastore, parts) = parts.split_first()?;
        let database = catalog.datastore(datastore).ok()?.database;
        self.places().find(|place| {
            let Dataset { storage: Storage::Table(table), columns, .. } = self.dataset(place.dataset) else {
                return false;
            };
            let own = || [&table.name].into_iter().chain(place.column.map(|column| &columns[column].0));
            let is = |names: Vec<&String>| {
                names.len() == parts.len() && parts.iter().zip(names).all(|(part, name)| part.matches(name))
            };
            table.database == database && (is(own().collect()) || is(table.schema.iter().chain(own()).collect()))
        })
    }

    /// Each source with the column that it goes into, and the flow that does this.
    pub fn links(&self) -> impl Iterator<Item = Edge> {
        self.flows.iter().enumerate().flat_map(|(flow, lineage)| {
            lineage.writes.iter().flat_map(move |(&to, sources)| {
                sources.iter().map(move |(&from, &influence)| Edge { from, to, influence, flow })
            })
        })
    }

    /// All that a place is made from, through any number of flows.
    pub fn sources(&self, place: DatasetColumn) -> Places {
        closure(self.within(place), self.links().map(|link| (link.to, (link.from, link.influence))))
    }

    pub fn impact(&self, place: DatasetColumn) -> Impact {
        let columns = closure(self.within(place), self.links().map(|link| (link.from, (link.to, link.influence))));
        let changed: Vec<_> = self.within(place).chain(columns.keys().copied()).collect();
        let flows = self.flows.iter().positions(|flow| changed.iter().any(|place| flow.reads.contains(place)));
        Impact { flows: flows.collect(), columns }
    }

    /// The position of a table's dataset, which is added if it is new.
    pub fn table(&mut self, table: &Arc<Table>) -> usize {
        let identity = Identity::Table(table.database, table.schema.clone(), table.name.clone());
        let columns = table.columns.iter().map(|column| (column.name.clone(), column.ty.clone()));
        let entry = self.datasets.entry(identity);
        let position = entry.index();
        entry.or_insert_with(|| Dataset {
            name: table.to_string(),
            storage: Storage::Table(table.clone()),
            columns: columns.collect(),
        });
        position
    }

    fn file(&mut self, location: Location) -> usize {
        let (name, location) = match location {
            Location::Local(path) => {
                // Without `.` and `..`, flows in different folders agree on a file.
                let path = path_clean::clean(path);
                (path.strip_prefix(&self.folder).unwrap_or(&path).display().to_string(), Location::Local(path))
            }
            object => (object.to_string(), object),
        };
        let entry = self.datasets.entry(Identity::File(location.clone()));
        let position = entry.index();
        entry.or_insert_with(|| Dataset { name, storage: Storage::File(location), columns: Vec::new() });
        position
    }

    /// Adds the column if it is new, as a file's are.
    fn column(&mut self, dataset: usize, name: &str, ty: &Type) -> DatasetColumn {
        let columns = &mut self.datasets[dataset].columns;
        let column = Name::bare(name).find(columns.iter().map(|(name, _)| name.as_str())).unwrap_or_else(|_| {
            columns.push((name.into(), ty.clone()));
            columns.len() - 1
        });
        DatasetColumn { dataset, column: Some(column) }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub from: DatasetColumn,
    pub to: DatasetColumn,
    pub influence: Influence,
    pub flow: usize,
}

/// Records an influence, keeping the stronger one. Returns whether anything changed.
fn strengthen<K: Ord, I: Ord>(places: &mut BTreeMap<K, I>, place: K, influence: I) -> bool {
    let is_news = places.get(&place).is_none_or(|known| influence < *known);
    if is_news {
        places.insert(place, influence);
    }
    is_news
}

fn closure(
    start: impl Iterator<Item = DatasetColumn>,
    links: impl Iterator<Item = (DatasetColumn, (DatasetColumn, Influence))>,
) -> Places {
    let (next, mut reached) = (links.into_group_map(), Places::new());
    let mut pending: Vec<_> = start.map(|place| (place, Influence::Direct)).collect();
    while let Some((place, so_far)) = pending.pop() {
        for &(other, influence) in next.get(&place).into_iter().flatten() {
            if strengthen(&mut reached, other, influence.max(so_far)) {
                pending.push((other, influence.max(so_far)));
            }
        }
    }
    reached
}
