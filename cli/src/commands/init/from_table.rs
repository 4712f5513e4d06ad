//! `init --from`: a flow that keeps the history of an existing table.

use std::path::{Path, PathBuf};

use downdraft_compiler::catalog::{Catalog, Needs, Table};
use downdraft_compiler::name::{Name, TableName};
use downdraft_compiler::yaml::quote;
use downdraft_project::discover;
use downdraft_project::failure::{Failure, Result};
use downdraft_project::project::Project;
use downdraft_project::workspace::{Described, Purpose, Workspace};
use itertools::Itertools;

use super::{Arguments, FLOW_SCHEMA};
use crate::options::Common;
use crate::output;

const USUAL_WAREHOUSE: &str = "dwh";

pub fn flow_file(source: &TableName, folder: &Path, arguments: &Arguments) -> Result<(PathBuf, String)> {
    let settings = Common { env: arguments.env.clone(), offline: arguments.offline, ..Common::default() }.settings();
    let project = Project::open(discover::find_project(folder).unwrap_or_default(), &settings)?;
    let workspace = Workspace::new(project, Vec::new(), settings, Purpose::Inspect)?;
    let needs = Needs { tables: vec![source.clone()], ..Needs::default() };
    let catalog = workspace.describe_needs("", needs, Described::FromSamples, &Default::default())?;
    let table = find(source, &catalog)?;
    let target = arguments.to.clone().unwrap_or_else(|| TableName {
        datastore: Name::bare(
            catalog.datastore(&Name::bare(USUAL_WAREHOUSE)).map_or(&table.datastore, |found| &found.name),
        ),
        schema: None,
        table: Name::bare(format!("{}_history", table.name)),
    });
    let file_name: String =
        target.table.text.chars().map(|part| if part.is_alphanumeric() { part } else { '_' }).collect();
    let root = &workspace.project.folder;
    let has_schema = root.join(FLOW_SCHEMA).exists() && discover::identity(root) == discover::identity(folder);
    let head = if has_schema { format!("# yaml-language-server: $schema={FLOW_SCHEMA}\n") } else { String::new() };
    let text = head + &flow(source, table, &target, &keys(table, &arguments.keys)?);
    Ok((folder.join(format!("{file_name}.yaml")), text))
}

fn find<'a>(name: &TableName, catalog: &'a Catalog) -> Result<&'a Table> {
    let datastore = catalog.datastore(&name.datastore).map_err(|_| {
        let message = format!("--from: there is no datastore `{}`", name.datastore);
        Failure::unknown(message, &name.datastore.text, catalog.datastores.keys().map(String::as_str))
    })?;
    let others = datastore.other_tables.iter().map(String::as_str);
    let unknown = |_| Failure::unknown(format!("--from: there is no table `{name}`"), &name.table.text, others);
    datastore.table(name).map(|table| &**table).map_err(unknown)
}

fn keys(table: &Table, given: &[Name]) -> Result<Vec<usize>> {
    let names = || table.columns.iter().map(|column| column.name.as_str());
    let position = |key: &Name| {
        key.find(names())
            .map_err(|_| Failure::unknown(format!("--keys: {table} has no column `{key}`"), &key.text, names()))
    };
    if !given.is_empty() {
        return Failure::gather(given.iter().map(position));
    }
    if let Some(key) = Some(&table.primary_key[..]).filter(|key| !key.is_empty()).or_else(|| table.keys().next()) {
        return Ok(key.to_vec());
    }
    let guess = Name::bare("id").find(names()).unwrap_or(0);
    let name = names().nth(guess).ok_or_else(|| Failure::usage(format!("--from: {table} has no columns")))?;
    output::warning(&format!("{table} has no primary key, so `keys` is a guess: {name}. A run fails if it repeats"));
    Ok(vec![guess])
}

fn flow(source: &TableName, table: &Table, target: &TableName, keys: &[usize]) -> String {
    let spell = |name: &TableName| {
        quote(
            &[Some(&name.datastore), name.schema.as_ref(), Some(&name.table)]
                .into_iter()
                .flatten()
                .map(Name::spelled)
                .join("."),
        )
    };
    let keys = keys.iter().map(|key| quote(&Name::bare(&table.columns[*key].name).spelled())).join(", ");
    // Avoid the source's column names, which would clash with the history columns.
    let unused = |name: &str| {
        let is_free = |name: &String| !table.columns.iter().any(|column| column.name.eq_ignore_ascii_case(name));
        (0..).map(|count| "history_".repeat(count) + name).find(is_free).unwrap_or_default()
    };
    let (source, target) = (spell(source), spell(target));
    let [key, from, to, flag] = ["version_key", "valid_from", "valid_to", "is_current"].map(unused);
    format!(
        "steps:
  extract:
    source: {{ table: {source} }}
  load:
    target:
      from: extract
      table: {target}
      create: true
      mode: history
      keys: [{keys}]
      # A row that is gone from the source has its current version closed.
      deletes: latest
      # Every change makes a version. `track: [...]` limits that to some columns.
      generated_key: {key}
      valid_from: {from}
      valid_to: {to}
      current_flag: {flag}
"
    )
}
