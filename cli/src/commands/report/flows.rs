//! The flows of a report, those that no longer compile too.

use std::path::PathBuf;

use downdraft_compiler::bind::bind;
use downdraft_compiler::compile_program;
use downdraft_compiler::flow::{self, Context, Flow};
use downdraft_compiler::lineage::Lineage;
use downdraft_compiler::name::TableName;
use downdraft_compiler::plan::Plan;
use downdraft_project::discover;
use downdraft_project::failure::{Failure, Result};
use downdraft_project::project::Project;
use downdraft_project::settings::Settings;
use downdraft_project::source::SourceFile;
use downdraft_project::workspace::{Compiled, Purpose, SecretValues, Workspace};
use itertools::Itertools;

use crate::output;

pub struct Flows<'a> {
    /// One for each flow of the lineage.
    pub planned: Vec<Compiled<'a, Plan>>,
    pub lineage: Lineage,
    pub unplanned: Vec<Unplanned>,
}

/// A flow that has mistakes, or whose tables cannot be described.
pub struct Unplanned {
    pub name: String,
    pub problem: String,
    /// The tables that it names, as far as its file can be read.
    pub reads: Vec<String>,
    pub writes: Vec<String>,
}

impl Unplanned {
    fn new(name: String, failure: Failure) -> Self {
        let problem = match failure.without(output::secrets()).to_string() {
            none if none.is_empty() => "it was passed over, since an earlier flow could not be planned".to_owned(),
            problem => problem,
        };
        Self { name, problem, reads: Vec::new(), writes: Vec::new() }
    }

    fn of(flow: &Flow, failure: Failure) -> Self {
        Self {
            reads: flow.tables_read().iter().map(TableName::to_string).collect(),
            writes: flow.tables_written().map(TableName::to_string).collect(),
            ..Self::new(flow.name.clone(), failure)
        }
    }
}

/// Like `Workspace::open`, but a file in which no step can be read is set aside.
pub fn open(paths: &[PathBuf], settings: Settings) -> Result<(Workspace, Vec<Unplanned>)> {
    let folder = discover::project_folder(paths)?;
    let files = discover::flow_files(if paths.is_empty() { std::slice::from_ref(&folder) } else { paths })?;
    let parse = |file: SourceFile| match flow::parse(file.contents(), &Context::default()) {
        Ok(_) => Ok(file),
        Err(found) => Err((discover::stem(&file.path), file.mistakes(found))),
    };
    let (files, unreadable): (Vec<_>, Vec<_>) = files.into_iter().map(parse).partition_result();
    let workspace = match unreadable.is_empty() {
        true => Workspace::open(paths, settings, Purpose::Inspect)?,
        false => Workspace::new(Project::open(folder, &settings)?, files, settings, Purpose::Inspect)?,
    };
    Ok((workspace, unreadable.into_iter().map(|(name, failure)| Unplanned::new(name, failure)).collect()))
}

impl<'a> Flows<'a> {
    pub fn plan(workspace: &'a Workspace, mut unplanned: Vec<Unplanned>) -> Self {
        let mut lineage = Lineage::new(&workspace.project.folder);
        let results = workspace.compile_each(SecretValues::Masked, |flow, catalog, options| {
            let program = bind(flow, catalog, options)?;
            lineage.add(&flow.name, &program, catalog);
            let plan = compile_program(&flow.name, program, catalog, options, &mut |_, _| {});
            plan.inspect_err(|_| drop(lineage.flows.pop()))
        });
        let mut planned = Vec::new();
        for (loaded, result) in workspace.flows.iter().zip(results) {
            match result {
                Ok(compiled) => planned.push(compiled),
                Err(failure) => unplanned.push(Unplanned::of(&loaded.flow, failure)),
            }
        }
        Self { planned, lineage, unplanned }
    }

    /// In the order in which the page has them.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let planned = self.lineage.flows.iter().map(|flow| flow.name.as_str());
        planned.chain(self.unplanned.iter().map(|flow| flow.name.as_str()))
    }
}
