use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use downdraft_project::discover;
use downdraft_project::failure::{Failure, Result};
use downdraft_project::records::{Records, RunOutcome, RunRecord, TargetRecord};
use itertools::Itertools;
use serde_json::json;

use crate::output::summary::{self, word};
use crate::output::{self, Cell, Format, GREEN, RED, YELLOW};

#[derive(Args)]
pub struct Arguments {
    /// A file or folder of the project
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Show the flows of one run: the start of its id, or `last`
    #[arg(long)]
    id: Option<String>,
    /// The most runs to list, newest first; 0 is all
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: usize,
}

pub fn execute(arguments: Arguments, format: Format) -> Result<()> {
    let records = Records::of(&discover::project_folder(&[arguments.path])?);
    let mut runs =
        records.newest_first().filter_map(|run| run.map_err(|failure| output::warning(&failure.to_string())).ok());
    if let Some(id) = arguments.id {
        let run = runs.find(|run| id == "last" || run.id.starts_with(&id));
        let run = run.ok_or_else(|| {
            Failure::usage_with_help(format!("there is no run `{id}`"), "`downdraft runs` lists them")
        })?;
        return if format == Format::Json { output::json(&json!(run)) } else { output::print(&details(&run)) };
    }
    let runs = runs.take(if arguments.limit == 0 { usize::MAX } else { arguments.limit }).collect_vec();
    match format {
        Format::Json => output::json(&json!({ "runs": runs })),
        Format::Text if runs.is_empty() => output::print("no runs yet"),
        Format::Text => {
            let heading = ["run", "clock", "outcome", "flows", "inserted", "updated", "deleted", "time", "of"];
            output::print(&output::table(heading, &runs.iter().map(row).collect_vec()))
        }
    }
}

fn row(run: &RunRecord) -> Vec<Cell> {
    let style = match run.outcome {
        RunOutcome::Succeeded => GREEN,
        RunOutcome::Running => YELLOW,
        _ => RED,
    };
    let total = |count: fn(&TargetRecord) -> u64| {
        Cell::number(output::number(run.flows.iter().flat_map(|flow| &flow.targets).map(count).sum()))
    };
    let done = run.flows.iter().filter(|flow| flow.status.is_done()).count();
    vec![
        Cell::text(&run.id),
        Cell::text(run.clock.format("%F %T").to_string()),
        Cell::text(word(run.outcome)).styled(style),
        Cell::number(format!("{done}/{}", run.flows.len())),
        total(|target| target.inserted),
        total(|target| target.updated),
        total(|target| target.deleted),
        Cell::number(output::time(Duration::try_from_secs_f64(run.seconds).unwrap_or_default())),
        Cell::text(command_line(run)),
    ]
}

fn command_line(run: &RunRecord) -> String {
    let paths = run.paths.iter().map(|path| path.display().to_string());
    let env = run.env.iter().map(|name| format!("--env {name}"));
    let select = run.select.iter().map(|pattern| format!("--select {pattern}"));
    let select = select.chain(run.exclude.iter().map(|pattern| format!("--exclude {pattern}")));
    let select = select.chain(run.last_day.map(|last| format!("--as-of {}..{last}", run.clock.date_naive())));
    let parameters =
        run.parameters.iter().map(|(name, value)| format!("--param {name}={}", value.as_deref().unwrap_or("***")));
    paths.chain(env).chain(select).chain(parameters).chain(run.resumes.iter().map(|_| "--resume".to_owned())).join(" ")
}

fn details(run: &RunRecord) -> String {
    let (outcome, clock) = (word(run.outcome), run.clock.format("%F %T %:z"));
    let errors = run.flows.iter().filter_map(|flow| Some(format!("\n{}: {}", flow.flow, flow.error.as_ref()?)));
    let doubts = run.flows.iter().filter(|flow| flow.in_doubt.is_some());
    let errors = errors.chain(doubts.map(|flow| format!("\n{}: it may have committed", flow.flow)));
    let head = format!("run {} of {}: {outcome}\nclock {clock}", run.id, command_line(run));
    let (head, errors) = (output::printable_lines(&head), output::printable_lines(&errors.collect::<String>()));
    format!("{head}\n\n{}\n{errors}", summary::table(&run.flows))
}
