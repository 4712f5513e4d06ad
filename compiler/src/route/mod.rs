//! How rows get from one site to another: through the engine, or by a Trino cluster that is linked to both.

mod hindrance;

use downdraft_dialects::Federation;
pub use hindrance::Hindrance;

use crate::catalog::{Catalog, DatabaseId};
use crate::ir::{Op, Program, Rel, Sink};
use crate::options::{Goal, Options, PushdownMode};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Stays,
    ThroughEngine,
    /// The destination is a cluster, and sends a pass-through query to the source database.
    Asked,
    /// This cluster writes the rows to a table in the destination database.
    Delivered(DatabaseId),
}

/// What decides whether a cluster can carry some rows.
#[derive(Clone, Copy, Debug)]
pub struct Cargo {
    /// One query returns them on any connection: it needs no work table, run-time value or session state.
    pub stands_alone: bool,
    pub has_cluster_types: bool,
}

impl Cargo {
    /// The cargo of a node whose inputs are at the same site.
    pub fn of_node(rel: &Rel, inputs_stand_alone: bool) -> Self {
        let stands_alone = inputs_stand_alone && needs_nothing(rel) && !matches!(*rel.op, Op::Narrow(_));
        Self { stands_alone, has_cluster_types: Hindrance::of_columns(rel).is_none() }
    }

    fn of_tree(tree: &Rel) -> Self {
        let mut alone = true;
        tree.walk(&mut |rel| alone &= rel.site == tree.site && needs_nothing(rel));
        Self::of_node(tree, alone)
    }
}

fn needs_nothing(rel: &Rel) -> bool {
    rel.own_reads().is_empty() && Hindrance::of_node(rel).is_none()
}

/// The names under which a cluster finds one schema of another database.
#[derive(Clone, Copy, Debug)]
pub struct LinkedSchema<'a> {
    pub catalog: &'a str,
    pub schema: &'a str,
}

pub struct Routes<'a> {
    /// The cluster that stands in for the engine.
    pub engine: Option<DatabaseId>,
    /// From a cluster to another database.
    links: Vec<(DatabaseId, DatabaseId, LinkedSchema<'a>)>,
    /// The target databases. Only there does a lock keep other runs from using the same work table names.
    loaded: Vec<DatabaseId>,
}

impl<'a> Routes<'a> {
    pub fn new(program: &Program, catalog: &'a Catalog, options: &Options) -> Self {
        let loaded = program.sinks.iter().filter_map(|sink| match sink {
            Sink::Load(load) => Some(load.table.database),
            Sink::Export(_) | Sink::Show(_) | Sink::Count(_) => None,
        });
        let loaded: Vec<_> = loaded.collect();
        let pushes_down = options.pushdown == PushdownMode::Auto;
        let clusters = catalog.datastores.values().filter(|own| own.is_cluster() && pushes_down);
        let links = clusters.flat_map(|cluster| {
            cluster.links.iter().filter_map(|(name, prefix)| {
                let linked = catalog.datastores.get(name)?;
                let Federation::Member { default_schema } = linked.dialect.dialect().capabilities.federation else {
                    return None;
                };
                let (catalog, schema) = prefix.split_once('.').unwrap_or((prefix, default_schema));
                Some((cluster.database, linked.database, LinkedSchema { catalog, schema }))
            })
        });
        let engine = options.cluster.as_ref().and_then(|name| catalog.datastores.get(name));
        let engine = engine.filter(|_| pushes_down && options.goal == Goal::Run && !loaded.is_empty());
        Self { engine: engine.map(|own| own.database), links: links.collect(), loaded }
    }

    pub fn link(&self, cluster: DatabaseId, database: DatabaseId) -> Option<LinkedSchema<'a>> {
        self.links.iter().find(|(from, to, _)| (*from, *to) == (cluster, database)).map(|(.., link)| *link)
    }

    pub fn has_links(&self) -> bool {
        !self.links.is_empty()
    }

    /// `None` is the engine.
    pub fn between(&self, from: Option<DatabaseId>, to: Option<DatabaseId>, cargo: Cargo) -> Route {
        if from == to {
            return Route::Stays;
        }
        let Some((from, to)) = from.zip(to).filter(|_| cargo.has_cluster_types) else { return Route::ThroughEngine };
        let can_ask = |cluster| cargo.stands_alone && self.link(cluster, from).is_some();
        let can_deliver = |cluster| self.loaded.contains(&to) && self.link(cluster, to).is_some();
        match self.engine {
            _ if can_ask(to) => Route::Asked,
            _ if can_deliver(from) => Route::Delivered(from),
            Some(cluster) if can_ask(cluster) && can_deliver(cluster) => Route::Delivered(cluster),
            _ => Route::ThroughEngine,
        }
    }

    /// The route from a placed tree to `to`.
    pub fn of(&self, rows: &Rel, to: Option<DatabaseId>) -> Route {
        match rows.site.database() {
            from if from == to => Route::Stays,
            _ if !self.has_links() => Route::ThroughEngine,
            from => self.between(from, to, Cargo::of_tree(rows)),
        }
    }

    /// Like `of`, for an insert. Sorted rows go through the engine, since a delivered table would lose their order.
    pub fn of_inserted(&self, rows: &Rel, to: DatabaseId) -> Route {
        let mut top = rows;
        while let Op::Project { input, .. } = &*top.op {
            top = input;
        }
        match self.of(rows, Some(to)) {
            Route::Delivered(_) if matches!(&*top.op, Op::Sort { keys, .. } if !keys.is_empty()) => {
                Route::ThroughEngine
            }
            route => route,
        }
    }

    /// Why rows go through the engine although a cluster is linked to their database.
    pub fn hindrance(&self, program: &Program, rows: &Rel, to: Option<DatabaseId>) -> Option<Hindrance> {
        let from = rows.site.database()?;
        self.engine.into_iter().chain(to).find_map(|cluster| self.link(cluster, from))?;
        Hindrance::of_columns(rows).or_else(|| Hindrance::of_tree(program, rows, from))
    }
}
