//! Plan snapshots and flow tests, neither of which needs a connection.

mod file;
mod functions;
mod rows;
mod simulation;
mod snapshots;
mod trial;

use std::path::PathBuf;

pub use file::schema;
use itertools::Itertools;
pub use rows::Difference;

use crate::discover;
use crate::failure::{Failure, Result};
use crate::project::Project;
use crate::settings::Settings;
use crate::source::SourceFile;

/// How one snapshot or flow test went.
pub struct Check {
    pub name: String,
    pub verdict: Verdict,
}

pub enum Verdict {
    Passed,
    /// The snapshot was written or removed.
    Accepted,
    Failed(Reason),
}

pub enum Reason {
    NoSnapshot,
    /// A snapshot is left of a flow that is gone.
    NoFlow,
    Changed {
        saved: String,
        now: String,
    },
    /// With this message, which the test did not expect.
    RunFailed(String),
    /// The test expected it to fail.
    RunSucceeded,
    /// Each with the name of its table, file or step.
    OtherRows(Vec<(String, Difference)>),
}

/// With no paths, it tests the project around the current folder. `accept` writes the snapshots as they are now.
pub fn check(paths: &[PathBuf], settings: Settings, accept: bool) -> Result<Vec<Check>> {
    let folder = discover::project_folder(paths)?;
    let settings = Settings { offline: true, ..settings };
    let project = Project::open_for_snapshots(folder.clone(), &settings)?;
    let paths = if paths.is_empty() { vec![folder.clone()] } else { paths.to_vec() };
    let is_whole = paths.iter().any(|path| discover::identity(path) == discover::identity(&folder));
    let flow_paths = paths.iter().filter(|path| file::flow_stem(path).is_none()).cloned().collect_vec();
    let flows = discover::flow_files(&flow_paths)?;
    let tests = test_files(&project, &paths, &flows)?;
    if flows.is_empty() && tests.is_empty() {
        return Err(Failure::usage("there is no flow, and no NAME.test.yaml"));
    }

    // A project may have flow tests and no snapshots.
    let wants_snapshots = accept || tests.is_empty() || folder.join(snapshots::FOLDER).exists();
    let snapshots = wants_snapshots.then(|| snapshots::check(project, flows, &settings, accept, is_whole));
    let trials = tests.iter().map(|file| trial::run_file(&folder, file, &settings));
    Ok(Failure::gather(snapshots.into_iter().chain(trials))?.into_iter().flatten().collect())
}

/// The test files under the paths, and those named after one of the flows.
fn test_files(project: &Project, paths: &[PathBuf], flows: &[SourceFile]) -> Result<Vec<SourceFile>> {
    let places = paths.iter().map(|path| discover::identity(path)).collect_vec();
    let is_wanted = |path: &PathBuf| {
        file::flow_stem(path).is_some_and(|stem| {
            places.iter().any(|place| discover::identity(path).starts_with(place))
                || flows.iter().any(|flow| discover::stem(&flow.path) == stem)
        })
    };
    Failure::gather(
        discover::yaml_files(&project.folder)?.into_iter().filter(is_wanted).map(|path| SourceFile::read(&path)),
    )
}
