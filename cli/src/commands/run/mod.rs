mod openlineage;
mod resume;
mod schedule;
pub mod summary;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use serde_json::json;

use self::openlineage::Events;
use crate::arguments::{Common, Format};
use crate::failure::{Failure, Result};
use crate::progress::Display;
use crate::records::{self, FlowRecord, Records, RunOutcome, RunRecord, Status};
use crate::workspace::{Executed, Purpose, Workspace, discover};
use crate::{clock, explain, output};

#[derive(Args)]
pub struct Arguments {
    /// Flow files, or folders of them
    #[arg(required_unless_present = "resume", value_name = "FLOW")]
    paths: Vec<PathBuf>,
    /// How many independent flows may run side by side; they share --memory-limit
    #[arg(long, short, value_name = "N", default_value = "1")]
    jobs: NonZeroUsize,
    /// Run what the last run left undone, with its clock and parameters
    #[arg(long)]
    resume: bool,
    /// Also show the plan with its estimates, and the real rows and time of each statement and move
    #[arg(long)]
    analyze: bool,
    /// Add OpenLineage events, with the lineage of each column, to this file
    #[arg(long, value_name = "FILE")]
    openlineage: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

pub fn execute(arguments: Arguments, format: Format) -> Result<()> {
    let Arguments { mut paths, jobs, resume, analyze, openlineage, mut common } = arguments;
    let folder = discover::project_folder(&paths)?;
    let records = Records::of(&folder);
    let resumed =
        resume.then(|| resume::latest(&records, &resume::relative_paths(&paths, &folder), &common)).transpose()?;
    let earlier = resumed.as_ref().map(|(run, _claim)| run);
    if let Some(earlier) = earlier {
        if earlier.outcome == RunOutcome::Succeeded {
            output::message(&format!("nothing to resume: the run {} succeeded", earlier.id));
            return if format == Format::Json { output::json(&json!({ "flows": [] })) } else { Ok(()) };
        }
        common = resume::inherit(common, earlier)?;
        paths = earlier.paths.iter().map(|path| folder.join(path)).collect();
    }
    let mut workspace = Workspace::open(&paths, common, Purpose::Execute)?;
    earlier.map(|earlier| resume::require_secrets(&workspace, earlier)).transpose()?;
    refuse_unclear_order(&workspace)?;
    let jobs = jobs.get().min(workspace.flows.len());
    workspace.share_memory(jobs);

    let events = openlineage.map(|path| Events::open(&workspace, &path)).transpose()?;
    let record = begin_record(&workspace, resume::relative_paths(&paths, &folder), earlier);
    let Finished { record, executed, exit_status } = run(&workspace, &records, record, jobs, events);
    let analyzed = executed.iter().filter(|_| analyze);
    if format == Format::Json {
        let mut json = json!(record);
        for (position, executed) in analyzed {
            json["flows"][*position]["tasks"] = summary::tasks_json(executed);
            json["flows"][*position]["plan"] = explain::json(&executed.plan);
        }
        output::json(&json)?;
    } else {
        for (_, executed) in analyzed {
            output::print(&format!("{}\n{}", explain::text(&executed.plan), summary::tasks_table(executed)))?;
            output::print("")?;
        }
        print_summary(&record)?;
    }
    if exit_status == 0 { Ok(()) } else { Err(Failure::Reported(exit_status)) }
}

/// A step that could not be parsed hides the tables that it reads and writes, so no flow may start.
fn refuse_unclear_order(workspace: &Workspace) -> Result<()> {
    if workspace.flows.iter().any(|loaded| !loaded.flow.mistakes.is_empty()) {
        let parsed = workspace.flows.iter().map(|loaded| Err(loaded.source.mistakes(loaded.flow.mistakes.clone())));
        Failure::gather(std::iter::once(workspace.bind_all().map(drop)).chain(parsed))?;
    }
    workspace.require_order()
}

fn begin_record(workspace: &Workspace, paths: Vec<PathBuf>, earlier: Option<&RunRecord>) -> RunRecord {
    let flow = |name: &String| {
        let before = earlier.and_then(|run| run.flows.iter().find(|flow| flow.flow == *name)).map(|flow| flow.status);
        if before == Some(Status::Running) {
            output::warning(&format!(
                "`{name}` was running when its process was killed, and may have committed; it runs again"
            ));
        }
        let status = if before.is_some_and(Status::is_done) { Status::DoneBefore } else { Status::Waiting };
        FlowRecord { flow: name.clone(), status, ..FlowRecord::default() }
    };
    let parameter = |(name, value): &(String, String)| {
        (name.to_lowercase(), (!workspace.is_secret(name, value)).then(|| value.clone()))
    };
    let unrecorded = workspace.common.unrecorded.iter().map(|name| (name.clone(), None));
    let started = clock::now();
    RunRecord {
        version: records::VERSION,
        id: Records::new_id(started),
        outcome: RunOutcome::Running,
        started,
        seconds: 0.0,
        clock: workspace.clock.fixed_offset(),
        env: workspace.common.env.clone(),
        paths,
        select: workspace.common.select.clone(),
        parameters: workspace.common.parameters.iter().map(parameter).chain(unrecorded).collect(),
        resumes: earlier.map(|run| run.id.clone()),
        flows: workspace.flows.iter().map(|loaded| flow(&loaded.flow.name)).collect(),
    }
}

struct Finished {
    record: RunRecord,
    /// With their positions among the flows, in the order in which they ended.
    executed: Vec<(usize, Executed)>,
    exit_status: u8,
}

fn run(
    workspace: &Workspace,
    records: &Records,
    mut record: RunRecord,
    jobs: usize,
    mut events: Option<Events>,
) -> Finished {
    let (began, display) = (Instant::now(), Display::default());
    // A project's folder may be read-only, and the loads matter more than their record.
    let unrecorded = |failure: Failure| {
        display.suspend(|| output::warning(&format!("this run is not recorded, and cannot be resumed: {failure}")));
    };
    let mut claim = records.claim(&record.id).map_err(unrecorded).ok().flatten();
    let mut save = |record: &mut RunRecord, flows: &[FlowRecord]| {
        (record.seconds, record.flows) = (began.elapsed().as_secs_f64(), flows.to_vec());
        claim.take_if(|_| records.save(record).map_err(unrecorded).is_err());
    };
    let (mut flows, mut executed, mut exit_status) = (record.flows.clone(), Vec::new(), 0);
    schedule::run_all(workspace, &mut flows, jobs, &display, |flows, ended| {
        save(&mut record, flows);
        events.iter_mut().for_each(|events| events.note(flows, ended.as_ref()));
        let Some((position, result)) = ended else { return };
        let name = &flows[position].flow;
        match result {
            Ok(done) => {
                if flows.len() > 1 {
                    let time = output::time(std::time::Duration::from_secs_f64(flows[position].seconds));
                    display.suspend(|| output::message(&format!("{} succeeded in {time}", output::printable(name))));
                }
                executed.push((position, done));
            }
            Err(failure) => {
                exit_status = exit_status.max(failure.exit_status());
                display.suspend(|| match failure {
                    Failure::Failed(message) => output::error(&format!("flow {name}: {message}")),
                    other => other.report(),
                });
            }
        }
    });
    record.outcome = match flows.iter().all(|flow| flow.status.is_done()) {
        true => RunOutcome::Succeeded,
        false if workspace.is_interrupted() => RunOutcome::Interrupted,
        false => RunOutcome::Failed,
    };
    save(&mut record, &flows);
    let exit_status = exit_status.max(u8::from(record.outcome != RunOutcome::Succeeded));
    Finished { record, executed, exit_status }
}

fn print_summary(record: &RunRecord) -> Result<()> {
    match (&record.flows[..], record.outcome) {
        ([_], RunOutcome::Succeeded) => output::print(&summary::table(&record.flows)),
        ([_], _) => Ok(()),
        (flows, outcome) => {
            output::print(&format!("{}\n\n{}", summary::table(flows), summary::totals(record)))?;
            if outcome != RunOutcome::Succeeded {
                output::message("`downdraft run --resume` does the rest, with this run's clock");
            }
            Ok(())
        }
    }
}
