use std::fmt;
use std::time::Duration;

use downdraft_project::failure::Failure;
use downdraft_project::records::{self, FlowRecord, RunOutcome, TargetRecord};
use downdraft_project::run::Finished;

use crate::error::Error;

/// What a run did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run {
    /// The id of its record, as `downdraft runs` lists it.
    pub id: String,
    /// In the order of the run.
    pub flows: Vec<FlowRun>,
}

/// What one flow of a run did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FlowRun {
    /// The flow's name.
    pub name: String,
    /// How it ended.
    pub status: Status,
    /// What it changed. A flow that failed has the targets that committed all the same.
    pub targets: Vec<Target>,
    /// The rows that came into the engine.
    pub rows_read: u64,
    /// How long planning and running took.
    pub time: Duration,
}

/// How a flow ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// It committed.
    Succeeded,
    /// It failed.
    Failed(Error),
    /// It did not start, since a flow that must come first did not succeed, or the run was cancelled.
    Skipped,
    /// It succeeded in the run that this one resumes.
    DoneBefore,
}

/// The rows that a flow changed in one table or file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Target {
    /// The table or file.
    pub name: String,
    /// Rows inserted.
    pub inserted: u64,
    /// Rows updated.
    pub updated: u64,
    /// Rows deleted.
    pub deleted: u64,
}

/// Why a run did not do all of its flows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum RunError {
    /// No flow started, and nothing was recorded. Of a range of days, the earlier ones may have run.
    NotStarted(Error),
    /// Some flows failed or were skipped. The others have committed, and `Project::resume` does the rest.
    Incomplete(Run),
}

impl Run {
    pub(crate) fn of(Finished { record, results, .. }: &Finished) -> Result<Self, RunError> {
        let mut failures = vec![None; record.flows.len()];
        results.iter().for_each(|(position, result)| failures[*position] = result.as_ref().err());
        let flows = record.flows.iter().zip(failures).map(|(flow, failure)| FlowRun::new(flow, failure));
        let run = Self { id: record.id.clone(), flows: flows.collect() };
        if record.outcome == RunOutcome::Succeeded { Ok(run) } else { Err(RunError::Incomplete(run)) }
    }
}

impl FlowRun {
    pub(crate) fn new(record: &FlowRecord, failure: Option<&Failure>) -> Self {
        let status = match (failure, record.status) {
            (Some(failure), _) => Status::Failed(Error::new(failure)),
            (None, records::Status::Succeeded) => Status::Succeeded,
            (None, records::Status::DoneBefore) => Status::DoneBefore,
            (None, _) => Status::Skipped,
        };
        let target = |&TargetRecord { ref table, inserted, updated, deleted }: &TargetRecord| Target {
            name: table.clone(),
            inserted,
            updated,
            deleted,
        };
        Self {
            name: record.flow.clone(),
            status,
            targets: record.targets.iter().map(target).collect(),
            rows_read: record.rows_read,
            time: Duration::from_secs_f64(record.seconds),
        }
    }
}

impl From<Error> for RunError {
    fn from(error: Error) -> Self {
        Self::NotStarted(error)
    }
}

impl fmt::Display for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let run = match self {
            Self::NotStarted(error) => return error.fmt(f),
            Self::Incomplete(run) => run,
        };
        write!(f, "the run {} is incomplete", run.id)?;
        run.flows.iter().try_for_each(|FlowRun { name, status, .. }| match status {
            Status::Failed(error) => write!(f, "\nflow {name}: {error}"),
            Status::Skipped => write!(f, "\nflow {name} was skipped"),
            Status::Succeeded | Status::DoneBefore => Ok(()),
        })
    }
}

impl std::error::Error for RunError {}
