//! `run --openlineage`: a START event and a last event for each flow, one JSON object to a line.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use downdraft_compiler::bind::bind;
use downdraft_compiler::catalog::Location;
use downdraft_compiler::lineage::{DatasetColumn, Influence, Lineage, Storage};
use downdraft_compiler::options::Goal;
use itertools::Itertools;
use serde_json::{Value as Json, json};
use url::Url;
use uuid::Uuid;

use crate::clock;
use crate::events::Observer;
use crate::failure::{Failure, Result};
use crate::files;
use crate::records::FlowRecord;
use crate::workspace::{Executed, Workspace};

const PRODUCER: &str = concat!("pkg:cargo/downdraft@", env!("CARGO_PKG_VERSION"));
const SPECIFICATION: &str = "https://openlineage.io/spec";

pub struct Events<'a> {
    workspace: &'a Workspace,
    observer: &'a Observer,
    path: PathBuf,
    file: File,
    /// The jobs' namespace.
    namespace: String,
    /// Of each flow that has started, by its position.
    run_ids: HashMap<usize, Uuid>,
}

impl<'a> Events<'a> {
    /// Fails before any flow runs if the file cannot be written. Earlier events in it stay.
    pub fn open(workspace: &'a Workspace, path: &Path, observer: &'a Observer) -> Result<Self> {
        let open = || {
            fs::create_dir_all(path.parent().unwrap_or(Path::new("")))?;
            File::options().create(true).append(true).open(path)
        };
        let file = open().map_err(|error| Failure::cannot_write(path, &error))?;
        let namespace = std::env::var("OPENLINEAGE_NAMESPACE").unwrap_or_else(|_| "downdraft".to_owned());
        Ok(Self { workspace, observer, path: path.to_owned(), file, namespace, run_ids: HashMap::new() })
    }

    pub fn started(&mut self, position: usize) {
        self.run_ids.insert(position, Uuid::new_v4());
        self.write(&self.event(position, "START"));
    }

    pub fn ended(&self, position: usize, record: &FlowRecord, result: &Result<Executed>) {
        match result {
            Ok(executed) => self.write(&self.completion(position, executed, record)),
            Err(failure) => {
                let mut event = self.event(position, if self.workspace.is_interrupted() { "ABORT" } else { "FAIL" });
                let error = json!({ "message": failure.to_string(), "programmingLanguage": "SQL" });
                event["run"]["facets"]["errorMessage"] = facet("1-0-1", "ErrorMessageRunFacet", error);
                self.write(&event);
            }
        }
    }

    /// A flow may have committed by now, so a lost event does not fail it.
    fn write(&self, event: &Json) {
        let event = self.workspace.project.secrets.hide_in_json(event);
        if let Err(error) = (&self.file).write_all(format!("{event}\n").as_bytes()) {
            self.observer.warn(&format!("an OpenLineage event is lost: {}", Failure::cannot_write(&self.path, &error)));
        }
    }

    fn event(&self, position: usize, kind: &str) -> Json {
        let clock = json!({ "nominalStartTime": self.workspace.clock.to_utc().to_rfc3339() });
        let job_type = json!({ "processingType": "BATCH", "integration": "DOWNDRAFT", "jobType": "FLOW" });
        json!({
            "eventType": kind,
            "eventTime": clock::now().to_rfc3339(),
            "producer": PRODUCER,
            "schemaURL": format!("{SPECIFICATION}/2-0-2/OpenLineage.json#/$defs/RunEvent"),
            "run": {
                "runId": self.run_ids[&position].to_string(),
                "facets": { "nominalTime": facet("1-0-1", "NominalTimeRunFacet", clock) },
            },
            "job": {
                "namespace": self.namespace,
                "name": self.workspace.flows[position].flow.name,
                "facets": { "jobType": facet("2-0-4", "JobTypeJobFacet", job_type) },
            },
            "inputs": [],
            "outputs": [],
        })
    }

    fn completion(&self, position: usize, executed: &Executed, record: &FlowRecord) -> Json {
        let (mut event, flow) = (self.event(position, "COMPLETE"), &self.workspace.flows[position].flow);
        let Ok(program) = bind(flow, &executed.catalog, &self.workspace.options(Goal::Run)) else { return event };
        let mut lineage = Lineage::new(&self.workspace.project.folder);
        lineage.add(&flow.name, &program, &executed.catalog);
        let flow = &lineage.flows[0];
        let column = |place: &DatasetColumn| Some(&lineage.dataset(place.dataset).columns[place.column?].0);
        let output = |dataset: usize| {
            let written =
                flow.writes.iter().filter(|(place, _)| place.dataset == dataset).filter_map(|(place, sources)| {
                    let inputs = sources.iter().filter_map(|(source, influence)| {
                        let mut input = self.identity(&lineage, source.dataset);
                        input["field"] = json!(column(source)?);
                        input["transformations"] =
                            json!([{ "type": if *influence == Influence::Direct { "DIRECT" } else { "INDIRECT" } }]);
                        Some(input)
                    });
                    Some((column(place)?.clone(), json!({ "inputFields": inputs.collect_vec() })))
                });
            let mut output = self.dataset(&lineage, dataset);
            output["facets"]["columnLineage"] =
                facet("1-2-0", "ColumnLineageDatasetFacet", json!({ "fields": written.collect::<Json>() }));
            let name = PathBuf::from(&*self.workspace.project.secrets.hide_in_result(&lineage.dataset(dataset).name));
            if let Some(counts) =
                record.targets.iter().find(|target| name.ends_with(target.table.trim_start_matches(['.', '/'])))
            {
                let rows = json!({ "rowCount": counts.inserted + counts.updated + counts.deleted });
                output["outputFacets"]["outputStatistics"] = facet("1-0-2", "OutputStatisticsOutputDatasetFacet", rows);
            }
            output
        };
        event["inputs"] = flow.datasets_read().map(|dataset| self.dataset(&lineage, dataset)).collect();
        event["outputs"] = flow.datasets_written().map(output).collect();
        event
    }

    fn dataset(&self, lineage: &Lineage, position: usize) -> Json {
        let fields =
            lineage.dataset(position).columns.iter().map(|(name, ty)| json!({ "name": name, "type": ty.to_string() }));
        let mut dataset = self.identity(lineage, position);
        dataset["facets"]["schema"] = facet("1-2-0", "SchemaDatasetFacet", json!({ "fields": fields.collect_vec() }));
        dataset
    }

    /// A dataset's namespace and name by OpenLineage's conventions, so that they match other tools' events.
    fn identity(&self, lineage: &Lineage, dataset: usize) -> Json {
        let absolute = |path: &Path| files::resolved(path).display().to_string();
        let table = match &lineage.dataset(dataset).storage {
            Storage::File(Location::Local(path)) => return json!({ "namespace": "file", "name": absolute(path) }),
            Storage::File(Location::S3 { bucket, key }) => {
                return json!({ "namespace": format!("s3://{bucket}"), "name": key });
            }
            Storage::Table(table) => table,
        };
        let project = &self.workspace.project;
        let (scheme, rest) = project.url(&table.datastore).and_then(|url| url.split_once(':')).unwrap_or_default();
        let (scheme, port) = match scheme {
            "sqlite" | "duckdb" => {
                let file = project.folder.join(rest.trim_start_matches("//").split('?').next().unwrap_or_default());
                return json!({ "namespace": format!("{scheme}:{}", absolute(&file)), "name": table.name });
            }
            "postgres" | "postgresql" => ("postgres", Some(5432)),
            "mysql" | "mariadb" => ("mysql", Some(3306)),
            other => (other, None),
        };
        let Some(url) = Url::parse(&format!("{scheme}:{rest}")).ok().filter(Url::has_host) else {
            return json!({ "namespace": table.datastore, "name": table.schema.iter().chain([&table.name]).join(".") });
        };
        let port = url.port().or(port).map(|port| format!(":{port}")).unwrap_or_default();
        let database = url.path().split('/').find(|part| !part.is_empty());
        let parts = match (scheme, table.schema.as_deref()) {
            ("mysql", schema) => [None, schema.or(database)],
            ("postgres", schema) => [database.or(Some(url.username())), schema.or(Some("public"))],
            (_, schema) => [database, schema],
        };
        let name = parts.into_iter().flatten().chain([table.name.as_str()]).join(".");
        json!({ "namespace": format!("{scheme}://{}{port}", url.host_str().unwrap_or_default()), "name": name })
    }
}

fn facet(version: &str, name: &str, mut fields: Json) -> Json {
    fields["_producer"] = json!(PRODUCER);
    fields["_schemaURL"] = json!(format!("{SPECIFICATION}/facets/{version}/{name}.json#/$defs/{name}"));
    fields
}
