//! Runs flows in order, records the run, and resumes one that left something undone.

mod openlineage;
mod resume;
mod schedule;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Instant;

use self::openlineage::Events;
use crate::events::{Event, Observer};
use crate::failure::{Failure, Result};
use crate::records::{self, Claim, FlowRecord, Records, RunOutcome, RunRecord, Status};
use crate::settings::Settings;
use crate::workspace::{Executed, Purpose, Workspace};
use crate::{clock, discover};

#[derive(Clone)]
pub struct Request {
    /// Flow files, or folders of them.
    pub paths: Vec<PathBuf>,
    /// How many independent flows may run side by side.
    pub jobs: NonZeroUsize,
    /// Resumes the latest run of these paths, or the latest run of all if there are none.
    pub resume: bool,
    /// The file that OpenLineage events are added to.
    pub openlineage: Option<PathBuf>,
}

pub enum Opened {
    Ready(Box<Run>),
    /// The run to resume has already succeeded. Holds its id.
    NothingToResume(String),
}

/// A run whose flows are loaded. It has connected to nothing yet.
pub struct Run {
    pub workspace: Workspace,
    request: Request,
    /// The run that this one resumes. Its claim keeps other resumers out.
    earlier: Option<(RunRecord, Claim)>,
}

pub struct Finished {
    pub record: RunRecord,
    /// The result of each flow that ran, with its position in the record, in order of completion.
    pub results: Vec<(usize, Result<Executed>)>,
}

impl Run {
    pub fn open(mut request: Request, mut settings: Settings) -> Result<Opened> {
        let folder = discover::project_folder(&request.paths)?;
        let latest =
            || resume::latest(&Records::of(&folder), &resume::relative_paths(&request.paths, &folder), &settings);
        let earlier = request.resume.then(latest).transpose()?;
        if let Some((earlier, _)) = &earlier {
            if earlier.outcome == RunOutcome::Succeeded {
                return Ok(Opened::NothingToResume(earlier.id.clone()));
            }
            settings = resume::inherit(settings, earlier)?;
            request.paths = earlier.paths.iter().map(|path| folder.join(path)).collect();
        }
        let mut workspace = Workspace::open(&request.paths, settings, Purpose::Execute)?;
        if let Some((earlier, _)) = &earlier {
            resume::require_secrets(&workspace, earlier)?;
        }
        workspace.share_memory(request.jobs.get().min(workspace.flows.len()));
        Ok(Opened::Ready(Box::new(Self { workspace, request, earlier })))
    }

    /// It fails only before any flow has started. The failures of flows are among the results.
    pub fn execute(&self, observer: &Observer) -> Result<Finished> {
        let Self { workspace, request, earlier } = self;
        refuse_unclear_order(workspace)?;
        let events = request.openlineage.as_ref().map(|path| Events::open(workspace, path, observer));
        let mut events = events.transpose()?;
        let paths = resume::relative_paths(&request.paths, &workspace.project.folder);
        let mut record = begin_record(workspace, paths, earlier.as_ref().map(|(run, _)| run), observer);
        let (records, began) = (Records::of(&workspace.project.folder), Instant::now());
        // A project's folder may be read-only, and the loads matter more than their record.
        let unrecorded =
            |failure: Failure| observer.warn(&format!("this run is not recorded, and cannot be resumed: {failure}"));
        let mut claim = records.claim(&record.id).map_err(unrecorded).ok().flatten();
        let mut save = |record: &mut RunRecord, flows: &[FlowRecord]| {
            (record.seconds, record.flows) = (began.elapsed().as_secs_f64(), flows.to_vec());
            claim.take_if(|_| records.save(record).map_err(unrecorded).is_err());
        };
        let (mut flows, mut results) = (record.flows.clone(), Vec::new());
        schedule::run_all(workspace, &mut flows, request.jobs.get(), observer, |flows, ended| {
            save(&mut record, flows);
            events.iter_mut().for_each(|events| events.note(flows, ended.as_ref()));
            if let Some((position, result)) = &ended {
                observer.report(Event::Ended { record: &flows[*position], failure: result.as_ref().err() });
            }
            results.extend(ended);
        });
        record.outcome = match flows.iter().all(|flow| flow.status.is_done()) {
            true => RunOutcome::Succeeded,
            false if workspace.is_interrupted() => RunOutcome::Interrupted,
            false => RunOutcome::Failed,
        };
        save(&mut record, &flows);
        Ok(Finished { record, results })
    }
}

/// A step that could not be parsed hides the tables that it reads and writes, so no flow may start.
fn refuse_unclear_order(workspace: &Workspace) -> Result<()> {
    if workspace.flows.iter().any(|loaded| !loaded.flow.mistakes.is_empty()) {
        let parsed = workspace.flows.iter().map(|loaded| Err(loaded.source.mistakes(loaded.flow.mistakes.clone())));
        Failure::gather(std::iter::once(workspace.bind_all().map(drop)).chain(parsed))?;
    }
    workspace.require_order()
}

fn begin_record(
    workspace: &Workspace,
    paths: Vec<PathBuf>,
    earlier: Option<&RunRecord>,
    observer: &Observer,
) -> RunRecord {
    let flow = |name: &String| {
        let before = earlier.and_then(|run| run.flows.iter().find(|flow| flow.flow == *name)).map(|flow| flow.status);
        if before == Some(Status::Running) {
            observer.warn(&format!(
                "`{name}` was running when its process was killed, and may have committed; it runs again"
            ));
        }
        let status = if before.is_some_and(Status::is_done) { Status::DoneBefore } else { Status::Waiting };
        FlowRecord { flow: name.clone(), status, ..FlowRecord::default() }
    };
    let parameter = |(name, value): &(String, String)| {
        (name.to_lowercase(), (!workspace.is_secret(name, value)).then(|| value.clone()))
    };
    let unrecorded = workspace.settings.unrecorded.iter().map(|name| (name.clone(), None));
    let started = clock::now();
    RunRecord {
        version: records::VERSION,
        id: Records::new_id(started),
        outcome: RunOutcome::Running,
        started,
        seconds: 0.0,
        clock: workspace.clock.fixed_offset(),
        env: workspace.settings.env.clone(),
        paths,
        select: workspace.settings.select.clone(),
        parameters: workspace.settings.parameters.iter().map(parameter).chain(unrecorded).collect(),
        resumes: earlier.map(|run| run.id.clone()),
        flows: workspace.flows.iter().map(|loaded| flow(&loaded.flow.name)).collect(),
    }
}
