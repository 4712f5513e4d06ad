//! The tables and files that each flow reads and writes, each of which is one thing under all its names.

use std::collections::{BTreeMap, HashMap};

use downdraft_compiler::catalog::{Catalog, DatabaseId, Datastore, Location, Outline, OutlineQuestion};
use downdraft_compiler::flow::{Effect, Flow, TableEffects};
use downdraft_compiler::name::{Name, TableName};
use itertools::Itertools;

use super::{LoadedFlow, Purpose, Workspace};
use crate::failure::Result;
use crate::files::{self, Reads};
use crate::project::Reach;

/// The schemas in which servers put a table that is named without one.
const USUAL_SCHEMAS: [&str; 3] = ["public", "main", "dbo"];

/// A table or file, among those of one workspace.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId(usize);

#[derive(Default)]
pub struct Footprint {
    /// Each name, with all that it stands for: a view's tables, or the files of a glob that some flow writes.
    pub reads: Vec<(String, Vec<ObjectId>)>,
    pub writes: Vec<(ObjectId, Effect)>,
    /// The tables in which it infers members. It counts as their reader, and takes turns with their other users.
    pub stubs: Vec<ObjectId>,
    /// It runs statements of the user's own, which may change anything.
    pub has_statements: bool,
    /// Its rows depend on what one of its targets held, beyond comparing that target with its own new rows.
    pub reads_own_target: bool,
    /// Two of its targets, if they are one table that is reached by two connections.
    pub written_two_ways: Option<[String; 2]>,
}

impl Footprint {
    /// Whether running the flow a second time leaves the tables as they are.
    pub fn is_repeatable(&self) -> bool {
        !self.has_statements && self.writes.iter().all(|(_, effect)| effect.is_repeatable())
    }

    /// Whether one of its writes may go ahead when an earlier flow's has not happened. It may if their order makes no
    /// difference, or if a resumed run can put that right by running this flow again.
    pub fn may_overtake(&self, own: Effect, missed: Effect) -> bool {
        use Effect::{Appends, Merges, Other, ReplacesAll, ReplacesSlice};
        match (missed, own) {
            (Other, _) => false,
            (Appends, Appends) => true,
            (_, ReplacesAll) | (ReplacesAll | ReplacesSlice | Merges, ReplacesSlice | Merges) => self.is_repeatable(),
            _ => false,
        }
    }
}

impl Workspace {
    /// Gives each flow its footprint. Where the names alone may mislead, it asks the databases.
    pub(super) fn trace(&self, flows: &mut [LoadedFlow]) -> Result<()> {
        let datastores = self.datastores()?;
        let (outlines, ids, tables, files) = Default::default();
        let mut objects = Objects { datastores: &datastores, outlines, ids, tables, files };
        let questions = self.questions(flows, &objects);
        let mut failures = HashMap::new();
        for (question, answer) in questions.iter().zip(self.project.session.outlines(&questions)) {
            match answer {
                Ok(outline) => _ = objects.outlines.insert(question.database, outline),
                Err(failure) => _ = failures.insert(question.database, failure),
            }
        }
        for file in flows.iter().flat_map(|loaded| loaded.flow.files_written()) {
            objects.file(files::identity(&file.folder, &file.path));
        }
        for loaded in flows {
            let named = tables_named(&loaded.flow);
            let databases = named.iter().filter_map(|name| Some(objects.locate(name)?.0.database));
            loaded.unreachable = databases.filter_map(|database| failures.get(&database)).next().cloned();
            loaded.footprint = objects.footprint(&loaded.flow);
        }
        Ok(())
    }

    fn questions(&self, flows: &[LoadedFlow], objects: &Objects) -> Vec<OutlineQuestion> {
        let written = flows.iter().flat_map(|loaded| loaded.flow.tables_written());
        let loaded_databases = written.filter_map(|name| Some(objects.locate(name)?.0.database)).unique().count();
        let matters = loaded_databases > 1 || (loaded_databases == 1 && (flows.len() > 1 || self.settings.resumes));
        let may_connect = !self.settings.offline || self.purpose == Purpose::Execute;
        if !(matters && may_connect) {
            return Vec::new();
        }
        let mut questions = BTreeMap::new();
        for name in flows.iter().flat_map(|loaded| tables_named(&loaded.flow)).unique() {
            if let Some((datastore, schema)) = objects.locate(&name)
                && matches!(self.project.reach(&datastore.name), Reach::Connection)
            {
                let (database, datastore) = (datastore.database, datastore.name.clone());
                let question =
                    questions.entry(database).or_insert(OutlineQuestion { database, datastore, tables: Vec::new() });
                question.tables.push((schema, name.table.text));
            }
        }
        questions.into_values().collect()
    }
}

fn tables_named(flow: &Flow) -> Vec<TableName> {
    flow.tables_written().cloned().chain(flow.tables_read()).collect()
}

#[derive(PartialEq, Eq, Hash)]
enum Object {
    Table { database: String, schema: String, name: String },
    File(Location),
}

struct Objects<'a> {
    datastores: &'a Catalog,
    outlines: HashMap<DatabaseId, Outline>,
    ids: HashMap<Object, ObjectId>,
    /// Many flows may name one view, which is parsed only once.
    tables: HashMap<TableName, Vec<ObjectId>>,
    /// Those that some flow writes.
    files: BTreeMap<Location, ObjectId>,
}

impl<'a> Objects<'a> {
    fn footprint(&mut self, flow: &Flow) -> Footprint {
        let TableEffects { targets, inputs } = flow.table_effects();
        let (mut writes, mut ways, mut written_two_ways) = (BTreeMap::new(), HashMap::new(), None);
        for (name, effect) in targets {
            let database = self.locate(name).map(|(datastore, _)| datastore.database);
            for (depth, object) in self.tables(name).into_iter().enumerate() {
                // A view may show only some of a table's rows.
                let effect = if depth > 0 && effect == Effect::ReplacesAll { Effect::ReplacesSlice } else { effect };
                writes
                    .entry(object)
                    .and_modify(|earlier: &mut Effect| *earlier = earlier.and(effect))
                    .or_insert(effect);
                let (first, way) = *ways.entry(object).or_insert((name, database));
                if way != database {
                    written_two_ways = Some([first.to_string(), name.to_string()]);
                }
            }
        }
        for file in flow.files_written() {
            writes.insert(self.file(files::identity(&file.folder, &file.path)), Effect::ReplacesAll);
        }

        let mut reads = flow.files_read().map(|spec| (spec.path.clone(), self.files(&Reads::of(spec)))).collect_vec();
        let mut sources = reads.iter().flat_map(|(_, files)| files.clone()).collect_vec();
        sources.extend(inputs.iter().flat_map(|name| self.tables(name)));
        let reads_own_target = sources.iter().any(|object| writes.contains_key(object));
        reads.extend(flow.tables_read().iter().map(|name| (name.to_string(), self.tables(name))));
        let writes =
            writes.into_iter().map(|(object, effect)| (object, if reads_own_target { Effect::Other } else { effect }));
        let stubs = flow.tables_with_stubs().flat_map(|name| self.tables(name)).unique().collect();
        let has_statements = flow.datastores_with_statements().next().is_some();
        Footprint { reads, writes: writes.collect(), stubs, has_statements, reads_own_target, written_two_ways }
    }

    /// The datastore that has the table, and its schema if one is given. A link's prefix leads to another datastore.
    fn locate(&self, name: &TableName) -> Option<(&'a Datastore, Option<String>)> {
        let datastores = self.datastores;
        let datastore = datastores.datastore(&name.datastore).ok()?;
        let Some(schema) = &name.schema else { return Some((datastore, datastore.schema.clone())) };
        let link = datastore.links.iter().find(|(_, prefix)| schema.matches(prefix));
        let linked = link.and_then(|(other, _)| datastores.datastore(&Name::bare(other.as_str())).ok());
        Some(match linked.filter(|other| other.database != datastore.database) {
            Some(other) => (other, other.schema.clone()),
            None => (datastore, Some(schema.text.clone())),
        })
    }

    /// The table itself, and then those behind it.
    fn tables(&mut self, name: &TableName) -> Vec<ObjectId> {
        if let Some(known) = self.tables.get(name) {
            return known.clone();
        }
        let Some((datastore, schema)) = self.locate(name) else { return Vec::new() };
        let outline = self.outlines.entry(datastore.database).or_default();
        let database = outline.identity.clone().unwrap_or_else(|| datastore.database.0.to_string());
        let tables = outline.tables_behind(schema.as_deref(), &name.table.text);
        let objects = tables.into_iter().map(|(schema, name)| {
            let schema = if USUAL_SCHEMAS.contains(&schema.as_str()) { String::new() } else { schema };
            Object::Table { database: database.clone(), schema, name }
        });
        let ids = objects.map(|object| self.id(object)).unique().collect_vec();
        self.tables.insert(name.clone(), ids.clone());
        ids
    }

    fn file(&mut self, path: Location) -> ObjectId {
        let id = self.id(Object::File(path.clone()));
        self.files.insert(path, id);
        id
    }

    fn files(&self, reads: &Reads) -> Vec<ObjectId> {
        match reads.only_file() {
            Some(file) => self.files.get(file).copied().into_iter().collect(),
            None => self.files.iter().filter(|(file, _)| reads.includes(file)).map(|(_, id)| *id).collect(),
        }
    }

    fn id(&mut self, object: Object) -> ObjectId {
        let next = ObjectId(self.ids.len());
        *self.ids.entry(object).or_insert(next)
    }
}
