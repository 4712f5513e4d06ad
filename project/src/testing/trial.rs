//! One flow test: its catalog, its given rows, and what it expects.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use downdraft_compiler::bind::bind;
use downdraft_compiler::catalog::{Catalog, FileInfo, Needs, Table, TableColumn, TypeOrigin};
use downdraft_compiler::diagnostic::{Code, Diagnostic};
use downdraft_compiler::flow::{Flow, Reference, StepKind};
use downdraft_compiler::name::Name;
use downdraft_compiler::options::Goal;
use downdraft_compiler::yaml::{self, Spanned};
use downdraft_dialects::{Type, Value};
use downdraft_runtime::run::ShownRows;
use itertools::Itertools;

use super::file::{self, Test, TestFile, WrittenRow};
use super::rows::{self, Row};
use super::simulation::Simulation;
use super::{Check, Difference, Reason, Verdict};
use crate::clock::{ANY_DAY, AsOf};
use crate::discover;
use crate::failure::{Failure, Result};
use crate::project::{Project, claim};
use crate::rows::{ShownRow, shown_rows};
use crate::settings::Settings;
use crate::source::SourceFile;
use crate::workspace::{Described, Forthcoming, LoadedFlow, Purpose, Workspace};

/// In a step's expected rows, it stands for the operation code.
const OPERATION: &str = "_op";

pub fn run_file(folder: &Path, source: &SourceFile, settings: &Settings) -> Result<Vec<Check>> {
    let file: TestFile = yaml::read(source.contents()).map_err(|found| source.mistakes(found))?;
    let default = Spanned { value: file::flow_stem(&source.path).unwrap_or_default(), span: Default::default() };
    let flow = file.flow.as_ref().unwrap_or(&default);
    let flow_path = flow_file(folder, flow).map_err(|mistake| source.mistakes([mistake]))?;
    let run = |(name, test): (&Spanned<String>, &Test)| {
        let mistake = |span, message: &str| source.mistakes([Diagnostic::new(Code::InvalidTest, span, message)]);
        if test.expect.is_empty() == test.fails.is_none() {
            return Err(mistake(name.span, "a test needs either `expect` or `fails`"));
        }
        let parse = |text: &Spanned<String>| text.parse::<AsOf>().map_err(|message| mistake(text.span, message));
        let settings = Settings {
            as_of: Some(test.as_of.as_ref().map_or(Ok(ANY_DAY), parse)?),
            parameters: test.params.clone().into_iter().collect(),
            select: vec![flow.value.clone()],
            ..settings.clone()
        };
        let project = Project::open_for_tests(folder.to_owned(), &settings)?;
        let workspace = Workspace::new(project, vec![SourceFile::read(&flow_path)?], settings, Purpose::Script)?;
        let [loaded] = &workspace.flows[..] else {
            let names = workspace.flows.iter().map(|loaded| &loaded.flow.name).join(", ");
            return Err(mistake(flow.span, &format!("set `flow` to one of: {names}")));
        };
        let verdict = Trial { workspace: &workspace, loaded, source, file: &file, test }.run()?;
        Ok(Check { name: format!("{}: {name}", source.path.display()), verdict })
    };
    Failure::gather(file.tests.iter().map(run))
}

fn flow_file(folder: &Path, flow: &Spanned<String>) -> std::result::Result<std::path::PathBuf, Diagnostic> {
    let is_flow = |path: &std::path::PathBuf| {
        SourceFile::read(path).is_ok_and(|file| downdraft_compiler::flow::is_flow(&file.text))
    };
    let paths = discover::yaml_files(folder).unwrap_or_default();
    let named = paths.iter().filter(|path| discover::may_make(path, flow) && is_flow(path));
    named.max_by_key(|path| discover::stem(path).len()).cloned().ok_or_else(|| {
        let stems = paths.iter().filter(|path| is_flow(path)).map(|path| discover::stem(path)).collect_vec();
        Diagnostic::new(Code::UnknownFlow, flow.span, format!("there is no flow `{flow}`"))
            .suggest(flow, stems.iter().map(String::as_str))
    })
}

struct Trial<'a> {
    workspace: &'a Workspace,
    loaded: &'a LoadedFlow,
    source: &'a SourceFile,
    file: &'a TestFile,
    test: &'a Test,
}

impl<'a> Trial<'a> {
    fn run(&self) -> Result<Verdict> {
        let (before, after) = self.catalogs()?;
        let simulation = self.simulation(before)?;
        let differences = self.differences(&simulation, &after);
        Ok(match (differences, &self.test.fails) {
            (Err(Failure::Failed { message, .. }), Some(wanted)) if message.contains(wanted) => Verdict::Passed,
            (Err(Failure::Failed { message, .. }), _) => Verdict::Failed(Reason::RunFailed(
                self.workspace.project.secrets.hide_in_message(&message).into_owned(),
            )),
            (Err(mistakes), _) => return Err(mistakes),
            (Ok(_), Some(_)) => Verdict::Failed(Reason::RunSucceeded),
            (Ok(differences), None) if differences.is_empty() => Verdict::Passed,
            (Ok(differences), None) => Verdict::Failed(Reason::OtherRows(differences)),
        })
    }

    fn flow(&self) -> &Flow {
        &self.loaded.flow
    }

    fn refuse(&self, mistake: Diagnostic) -> Failure {
        self.source.mistakes([mistake])
    }

    fn resolve(&self, name: &Spanned<String>) -> Result<Reference> {
        let parts = Name::split(name).map_err(|message| Diagnostic::new(Code::InvalidTest, name.span, message));
        parts.and_then(|parts| self.flow().resolve_in_test(&parts, name.span)).map_err(|mistake| self.refuse(mistake))
    }

    /// From the test file's `tables`, then `catalog/`. A file whose rows are not given is read. The second has the
    /// columns that the flow adds and widens.
    fn catalogs(&self) -> Result<(Catalog, Catalog)> {
        let names = |names: Vec<&Spanned<String>>, step: &str| names.iter().any(|name| name.eq_ignore_ascii_case(step));
        let is_described = |step: &str| names(self.file.tables.keys().collect(), step);
        let Needs { files, mut queries, .. } = self.flow().needs();
        let (mut given, real): (Vec<_>, _) =
            files.into_iter().partition(|(step, _)| names(self.test.given.keys().collect(), step));
        given.retain(|(step, _)| !is_described(step));
        queries.retain(|query| !is_described(&query.step));
        let needs = Needs { files: given, queries, ..Needs::default() };
        let mut catalog =
            self.workspace.describe_needs(&self.flow().name, needs, Described::FromSamples, &Forthcoming::default())?;
        for name in self.file.tables.keys() {
            self.add_description(name, &mut catalog)?;
        }
        let real = Needs { files: real, ..Needs::default() };
        catalog.files.extend(self.workspace.describe_live(&self.flow().name, &real, Described::FromWholeFiles)?.files);
        self.workspace.describe_with_inputs(self.flow(), &mut catalog)?;

        let program = bind(self.flow(), &catalog, &self.workspace.options(Goal::Run)).map_err(|mut found| {
            let is_about_a_table = |mistake: &&mut Diagnostic| mistake.code == Code::UnknownTable;
            let help =
                format!("a test takes tables from catalog/, and from `tables` in {}", self.source.path.display());
            found.iter_mut().filter(is_about_a_table).for_each(|mistake| mistake.help.push(help.clone()));
            self.loaded.source.mistakes(found)
        })?;
        let mut created = Forthcoming::default();
        created.add(&program);
        created.add_tables_to(&mut catalog);
        let mut altered = catalog.clone();
        created.alter_tables_in(&mut altered);
        Ok((catalog, altered))
    }

    fn add_description(&self, name: &Spanned<String>, catalog: &mut Catalog) -> Result<()> {
        let describe = |schema: Option<&Name>, table: &str| {
            let described = self.file.tables[name].table(schema.map(|schema| schema.text.clone()), table, name.span);
            described.map_err(|mistake| self.refuse(mistake))
        };
        match self.resolve(name)? {
            Reference::Table(written) => {
                let unknown = |_| {
                    self.refuse(Diagnostic::new(
                        Code::UnknownDatastore,
                        name.span,
                        format!("there is no datastore `{}`", written.datastore),
                    ))
                };
                let own = catalog.datastore(&written.datastore).map_err(unknown)?.name.clone();
                let table = describe(written.schema.as_ref(), &written.table.text)?;
                let datastore = &mut catalog.datastores[&own];
                let saved = datastore.table(&written).ok().cloned();
                datastore.tables.retain(|table| Some(table) != saved.as_ref());
                datastore.tables.push(claim(datastore, &table));
            }
            Reference::Step { position, .. } => {
                let step = self.flow().steps[position].name.clone();
                let columns =
                    describe(None, &step)?.columns.into_iter().map(|column| (column.name, column.ty)).collect_vec();
                let origins = vec![TypeOrigin::Declared; columns.len()];
                catalog.queries.insert(step.clone(), columns.clone());
                catalog.files.insert(step, Arc::new(FileInfo { columns, origins, ..FileInfo::default() }));
            }
        }
        Ok(())
    }

    fn table(&self, name: &Spanned<String>, catalog: &Catalog) -> Result<Option<Arc<Table>>> {
        let written = match self.resolve(name)? {
            Reference::Table(written) => written,
            Reference::Step { position, .. } => match &self.flow().steps[position].kind {
                StepKind::TableSource(source) => source.table.value.clone(),
                _ => return Ok(None),
            },
        };
        let named = self.flow().needs().tables;
        let find = |name: &downdraft_compiler::name::TableName| {
            catalog.datastore(&name.datastore).and_then(|datastore| datastore.table(name)).ok()
        };
        match find(&written).filter(|table| named.iter().filter_map(find).any(|own| own.is(table))) {
            Some(table) => Ok(Some(table.clone())),
            None => {
                let names = named.iter().map(ToString::to_string).collect_vec();
                let mistake = Diagnostic::new(Code::UnknownTable, name.span, format!("the flow has no table `{name}`"));
                Err(self.refuse(mistake.suggest(name, names.iter().map(String::as_str))))
            }
        }
    }

    fn simulation(&self, catalog: Catalog) -> Result<Simulation<'a>> {
        let (mut tables, mut steps) = (Vec::new(), HashMap::new());
        for (name, written) in &self.test.given {
            let read = |columns: &[TableColumn]| rows::given(written, columns).map_err(|mistake| self.refuse(mistake));
            if let Some(table) = self.table(name, &catalog)? {
                let rows = read(&table.columns)?;
                if let Some(key) = rows::repeated_key(&table, &rows) {
                    return Err(self.refuse(Diagnostic::new(
                        Code::InvalidTest,
                        name.span,
                        format!("two of these rows have the key {key}"),
                    )));
                }
                tables.push((table, rows));
            } else {
                let (step, columns) = self.leaf(name, &catalog)?;
                let rows = read(&columns)?;
                steps.insert(step, (columns.into_iter().map(|column| column.name).collect(), rows));
            }
        }
        Ok(Simulation {
            workspace: self.workspace,
            loaded: self.loaded,
            catalog,
            tables,
            steps,
            functions: &self.test.functions,
            source: self.source,
        })
    }

    /// The name and the columns of a step that reads from outside.
    fn leaf(&self, name: &Spanned<String>, catalog: &Catalog) -> Result<(String, Vec<TableColumn>)> {
        let step = match self.resolve(name)? {
            Reference::Step { position, output: None } => Some(&self.flow().steps[position]),
            _ => None,
        };
        let columns = step.and_then(|step| match &step.kind {
            StepKind::FileSource(_) => Some(catalog.files.get(&step.name)?.columns.clone()),
            StepKind::Sql(sql) => match &sql.columns {
                Some(declared) => Some(declared.iter().map(|(name, ty)| (name.text.clone(), ty.0.clone())).collect()),
                None => catalog.queries.get(&step.name).cloned(),
            },
            _ => None,
        });
        let refusal = || {
            self.refuse(Diagnostic::new(
                Code::InvalidTest,
                name.span,
                "rows can be given for a table, a source or a `sql` step",
            ))
        };
        let (step, columns) = step.zip(columns).ok_or_else(refusal)?;
        Ok((step.name.clone(), columns.into_iter().map(|(name, ty)| TableColumn::new(name, ty)).collect()))
    }

    fn differences(&self, simulation: &Simulation, altered: &Catalog) -> Result<Vec<(String, Difference)>> {
        let changes = simulation.show(Goal::Diff)?;
        let mut after = Vec::new();
        for name in self.flow().tables_written() {
            let Ok(table) = altered.datastore(&name.datastore).and_then(|own| own.table(name)) else {
                continue;
            };
            if let Some(own) = changes.iter().find(|changes| changes.shown.label == table.to_string()) {
                after.push((table, simulation.rows_after(table, own)?));
            }
        }
        let difference = |(name, expected): (&Spanned<String>, &Vec<WrittenRow>)| {
            let (columns, found) = if let Some(file) = changes.iter().find(|changes| self.is_file(name, changes)) {
                with_operations(file)
            } else if let Some(table) = self.table(name, altered)? {
                let changed = after.iter().find(|(own, _)| own.is(&table)).map(|(_, rows)| &rows[..]);
                (table.columns.clone(), changed.unwrap_or(simulation.rows_of(&table)).to_vec())
            } else {
                let shown = simulation.show(Goal::Preview { output: name.value.clone(), limit: None })?;
                shown.first().map(with_operations).unwrap_or_default()
            };
            let difference = rows::difference(expected, &columns, &found).map_err(|mistake| self.refuse(mistake))?;
            Ok(difference.map(|difference| (name.value.clone(), difference)))
        };
        Ok(Failure::gather(self.test.expect.iter().map(difference))?.into_iter().flatten().collect())
    }

    fn is_file(&self, name: &str, changes: &ShownRows) -> bool {
        changes.shown.label == name && self.flow().files_written().any(|file| file.path == name)
    }
}

fn with_operations(shown: &ShownRows) -> (Vec<TableColumn>, Vec<Row>) {
    let own = shown.shown.names.iter().zip(&shown.types[1..]).map(|(name, ty)| TableColumn::new(name, ty.clone()));
    let row = |row: ShownRow| std::iter::once(Value::Text(row.operation.into())).chain(row.values.to_vec()).collect();
    (
        std::iter::once(TableColumn::new(OPERATION, Type::Text)).chain(own).collect(),
        shown_rows(shown).map(row).collect(),
    )
}
