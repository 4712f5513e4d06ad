use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use downdraft_project::explain;
use downdraft_project::failure::Result;
use downdraft_project::records::{RunOutcome, RunRecord};
use downdraft_project::run::{Finished, Opened, Request, Run};
use serde_json::json;

use super::ExitStatus;
use crate::options::Common;
use crate::output::{self, Format, summary};
use crate::{progress, signals};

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

pub fn execute(arguments: Arguments, format: Format) -> Result<ExitStatus> {
    let Arguments { paths, jobs, resume, analyze, openlineage, common } = arguments;
    let run = match Run::open(Request { paths, jobs, resume, openlineage }, common.settings())? {
        Opened::Ready(run) => run,
        Opened::NothingToResume(id) => {
            output::message(&format!("nothing to resume: the run {id} succeeded"));
            if format == Format::Json {
                output::json(&json!({ "flows": [] }))?;
            }
            return Ok(ExitStatus::Success);
        }
    };
    signals::cancel_on_signal(&run.workspace);
    let Finished { record, results } = run.execute(&progress::observer(run.workspace.flows.len()))?;
    let executed = results.iter().filter_map(|(position, result)| Some((*position, result.as_ref().ok()?)));
    let analyzed = executed.filter(|_| analyze);
    if format == Format::Json {
        let mut json = json!(record);
        for (position, executed) in analyzed {
            json["flows"][position]["tasks"] = summary::tasks_json(executed);
            json["flows"][position]["plan"] = explain::json(&executed.plan);
        }
        output::json(&json)?;
    } else {
        for (_, executed) in analyzed {
            output::print(&format!("{}\n{}", explain::text(&executed.plan), summary::tasks_table(executed)))?;
            output::print("")?;
        }
        print_summary(&record)?;
    }
    let of_run = if record.outcome == RunOutcome::Succeeded { ExitStatus::Success } else { ExitStatus::Failed };
    Ok(results.iter().filter_map(|(_, result)| result.as_ref().err()).map(ExitStatus::of).fold(of_run, Ord::max))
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
