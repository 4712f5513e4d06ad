//! Gives the engine the rows of databases and files, for one task.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use downdraft_compiler::catalog::DatabaseId;
use downdraft_compiler::ir::{Compare, FileScan, Op, Rel};
use downdraft_compiler::plan::{Fetch, Sql};
use downdraft_dialects::Type;
use futures::future::join_all;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::connection::{SharedConnection, call};
use super::execute::Shared;
use super::relay;
use crate::batch::{BATCH_ROWS, Batches};
use crate::connectors::{Access, Fault, Parameters, Query, Shape};
use crate::engine::Sources;
use crate::error::Result;
use crate::files;

/// The most extra connections to one database. Further reads share the main connection.
const MOST_READERS: usize = 4;
const MOST_BATCH_ROWS: u64 = 65_536;

#[derive(Clone)]
pub struct TaskSources {
    shared: Arc<Shared>,
    /// For the databases that the task uses more than once, and that can share a snapshot.
    readers: Arc<HashMap<DatabaseId, Readers>>,
    /// Each lookup, with the types of its parameters.
    lookups: Arc<Vec<(Fetch, Vec<Type>)>>,
}

/// Extra connections that share the main connection's snapshot.
struct Readers {
    /// The session settings, and the statements that import the snapshot.
    statements: Vec<String>,
    own_connection_taken: AtomicBool,
    /// A connection is free while this list holds its only reference.
    connections: Mutex<Vec<Arc<SharedConnection>>>,
    opened: AtomicUsize,
}

/// The fetches and lookups of a fragment.
pub fn fetches(rows: &Rel) -> Vec<&Fetch> {
    let mut found = Vec::new();
    rows.walk(&mut |rel| match &*rel.op {
        Op::Fetch(fetch) => found.push(fetch),
        Op::Compare(compare) => found.extend(&compare.lookup),
        _ => {}
    });
    found
}

impl TaskSources {
    /// `loaded` is the database that takes the task's rows.
    pub async fn new(shared: &Arc<Shared>, rows: &Rel, loaded: Option<DatabaseId>) -> Result<Self> {
        let mut readers = HashMap::new();
        for (id, fetches) in fetches(rows).into_iter().into_group_map_by(|fetch| fetch.database) {
            let movable = fetches.iter().filter(|fetch| !fetch.needs_own_connection).count();
            let own_connection_taken = loaded == Some(id) || movable < fetches.len();
            if movable + usize::from(own_connection_taken) < 2 {
                continue;
            }
            let database = &shared.databases[&id];
            let joining = call!(database.connection, |driver| driver.share_snapshot()).await;
            if let Some(joining) = joining.map_err(|fault| database.connection.error(fault))? {
                let statements = [database.settings.clone(), joining].concat();
                let (connections, opened) = Default::default();
                readers.insert(
                    id,
                    Readers { statements, own_connection_taken: own_connection_taken.into(), connections, opened },
                );
            }
        }
        let mut lookups = Vec::new();
        rows.walk(&mut |rel| {
            if let Op::Compare(Compare { lookup: Some(lookup), keys, .. }) = &*rel.op {
                lookups.push((lookup.clone(), keys.iter().map(|(_, column)| column.ty.clone()).collect()));
            }
        });
        Ok(Self { shared: shared.clone(), readers: Arc::new(readers), lookups: Arc::new(lookups) })
    }

    pub async fn close(&self) {
        let connections =
            |readers: &Readers| readers.connections.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let connections: Vec<_> = self.readers.values().flat_map(connections).collect();
        join_all(connections.iter().map(|connection| connection.close())).await;
    }

    fn lookup_types(&self, lookup: &Fetch) -> Vec<Type> {
        let (_, types) = self.lookups.iter().find(|(own, _)| own == lookup).expect("the lookup is the fragment's own");
        types.clone()
    }

    /// The queries whose rows together are the fetch's.
    async fn queries(&self, fetch: &Fetch, lookup_keys: Option<RecordBatch>) -> Result<Vec<Query>> {
        let statements = match (lookup_keys, &fetch.narrowed) {
            (Some(keys), _) => vec![(&fetch.sql, Parameters::EachRow(self.lookup_types(fetch), keys))],
            (None, Some(narrowed)) if let Some(keys) = self.shared.engine.keys(narrowed).await? => {
                let types = narrowed.key_columns.iter().map(|column| column.ty.clone()).collect();
                let mut statements = vec![(&narrowed.sql, Parameters::AllKeys(types, keys))];
                if let Some(sql) = &narrowed.null_keyed
                    && self.shared.engine.has_null_key(narrowed).await?
                {
                    statements.push((sql, Parameters::None));
                }
                statements
            }
            (None, _) => vec![(&fetch.sql, Parameters::None)],
        };
        statements.into_iter().map(|(sql, parameters)| self.query(fetch, sql, parameters)).collect()
    }

    fn query(&self, fetch: &Fetch, sql: &Sql, parameters: Parameters) -> Result<Query> {
        let names: Vec<_> = fetch.columns.iter().map(|column| column.name.to_string()).collect();
        let key = self.shared.likely_key(fetch.database, &names);
        let types = fetch.columns.iter().map(|column| column.ty.clone()).collect();
        Ok(Query {
            sql: self.shared.spell(fetch.database, sql)?,
            parameters,
            shape: Shape { names, types, native_types: Vec::new(), key },
            batch_rows: fetch.fetch_size.map_or(BATCH_ROWS, |rows| rows.clamp(1, MOST_BATCH_ROWS) as usize),
        })
    }

    async fn start(self, fetch: Fetch, lookup_keys: Option<RecordBatch>) -> Result<Batches> {
        let queries = self.queries(&fetch, lookup_keys).await?;
        Ok(stream::iter(queries).then(move |query| self.clone().send(fetch.clone(), query)).try_flatten().boxed())
    }

    async fn send(self, fetch: Fetch, query: Query) -> Result<Batches> {
        let own_connection = self.shared.databases[&fetch.database].connection.clone();
        let readers = self.readers.get(&fetch.database).filter(|_| !fetch.needs_own_connection);
        if let Some(readers) = readers.filter(|readers| readers.own_connection_taken.swap(true, Ordering::Relaxed))
            && let Some(connection) = readers.free_connection(&own_connection).await
        {
            let mut rows = relay::read(connection, query.clone()).boxed();
            match rows.next().await {
                // Fall back on the main connection, which already has the lock.
                Some(Err(Fault::LockTimeout)) => {}
                None => return Ok(stream::empty().boxed()),
                first => {
                    return Ok(stream::iter(first)
                        .chain(rows)
                        .map_err(move |fault| own_connection.error(fault))
                        .boxed());
                }
            }
        }
        Ok(relay::read_giving_way(own_connection, query, self.shared.engine.clone()))
    }

    fn read(&self, fetch: &Fetch, lookup_keys: Option<RecordBatch>) -> Batches {
        self.counted(stream::once(self.clone().start(fetch.clone(), lookup_keys)).try_flatten().boxed())
    }

    fn counted(&self, rows: Batches) -> Batches {
        let shared = self.shared.clone();
        rows.inspect_ok(move |batch| shared.count_read(batch.num_rows() as u64)).boxed()
    }
}

impl Readers {
    /// `None` if the server has no connection to spare.
    async fn free_connection(&self, own_connection: &SharedConnection) -> Option<Arc<SharedConnection>> {
        let connections = || self.connections.lock().unwrap_or_else(PoisonError::into_inner);
        let free = connections().iter().find(|connection| Arc::strong_count(connection) == 1).cloned();
        if free.is_some() || self.opened.fetch_add(1, Ordering::Relaxed) >= MOST_READERS {
            return free;
        }
        let connection = own_connection.endpoint.open(Access::Existing, &self.statements).await.ok()?;
        connections().push(connection.clone());
        Some(connection)
    }
}

impl Sources for TaskSources {
    fn fetch(&self, fetch: &Fetch) -> Batches {
        self.read(fetch, None)
    }

    fn ask(&self, fetch: &Fetch) -> Batches {
        stream::once(self.clone().start(fetch.clone(), None)).try_flatten().boxed()
    }

    fn file(&self, scan: &FileScan) -> Batches {
        self.counted(files::read(scan, &self.shared.storage, self.shared.rejects.counter(&scan.spec)))
    }

    fn lookup(&self, lookup: &Fetch, keys: RecordBatch) -> Batches {
        self.read(lookup, Some(keys))
    }
}
