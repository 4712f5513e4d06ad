//! `run_log`: a table with a row for each flow and target of each run. A generated flow loads it.

use std::collections::HashMap;
use std::time::Duration;

use downdraft_compiler::options::{Goal, PushdownMode};
use itertools::Itertools;
use serde_json::json;

use crate::events::{Event, Observer};
use crate::failure::Result;
use crate::project::Project;
use crate::records::{FlowRecord, Records, RunOutcome, RunRecord};
use crate::settings::Settings;
use crate::source::SourceFile;
use crate::workspace::{Purpose, Workspace};

const COLUMNS: [(&str, &str); 14] = [
    ("run_id", "varchar(64)"),
    ("flow", "text"),
    ("target", "text"),
    ("status", "varchar(16)"),
    ("inserted", "bigint"),
    ("updated", "bigint"),
    ("deleted", "bigint"),
    ("rows_read", "bigint"),
    ("started", "timestamptz"),
    ("seconds", "double precision"),
    ("clock", "timestamp"),
    ("env", "text"),
    ("resumes", "varchar(64)"),
    ("error", "text"),
];

type Row = [Option<String>; COLUMNS.len()];

/// This keeps the flow far below the limits on its size.
const ROWS_AT_ONCE: usize = 200;
const MOST_ERROR_CHARACTERS: usize = 2000;
/// The loads are done, so the command must not hang on its log.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// A killed run could not write its own rows, so the run that resumes it does.
pub fn write(workspace: &Workspace, run: &RunRecord, resumed: Option<&RunRecord>, observer: &Observer) -> Result<()> {
    let Some(table) = &workspace.project.run_log else { return Ok(()) };
    let records = Records::of(&workspace.project.folder);
    let earlier = std::iter::successors(resumed.cloned(), |run| records.find(run.resumes.as_ref()?).ok().flatten());
    let killed = earlier.take_while(|run| run.outcome == RunOutcome::Killed).collect_vec();
    let targets = declared_targets(workspace);
    let flows = killed.iter().rev().chain([run]).flat_map(|run| run.flows.iter().map(move |flow| (run, flow)));
    let declared = |flow: &FlowRecord| targets.get(flow.flow.as_str()).map_or(&[][..], Vec::as_slice);
    let rows = flows.flat_map(|(run, flow)| rows(run, flow, declared(flow))).collect_vec();

    // These have a cancellation of their own, since an interrupted run is logged too.
    let settings = Settings {
        env: run.env.clone(),
        engine: Some("local".into()),
        pushdown: PushdownMode::Off,
        lock_timeout: Some(workspace.settings.lock_timeout.unwrap_or(LONGEST_WAIT)),
        secrets: workspace.settings.secrets.clone(),
        ..Settings::default()
    };
    let outer = observer.clone();
    let quiet = Observer::new(&settings.secrets, move |event| {
        if matches!(event, Event::Notice { .. }) {
            outer.report(event);
        }
    });
    for part in rows.chunks(ROWS_AT_ONCE) {
        let project = Project::open(workspace.project.folder.clone(), &settings)?;
        let file = SourceFile::new("run_log.yaml".into(), flow_text(table, part));
        let own = Workspace::new(project, vec![file], settings.clone(), Purpose::Execute)?;
        own.execute(own.only_flow()?, Goal::Run, &quiet)?;
    }
    Ok(())
}

fn declared_targets(workspace: &Workspace) -> HashMap<&str, Vec<String>> {
    let mut targets = HashMap::new();
    for flow in workspace.flows.iter().map(|loaded| &loaded.flow) {
        let names =
            flow.tables_written().map(ToString::to_string).chain(flow.files_written().map(|file| file.path.clone()));
        let names = names.map(|name| workspace.project.secrets.hide_in_result(&name).into_owned());
        targets.insert(flow.name.as_str(), names.unique().collect());
    }
    targets
}

/// A target that did not commit has no counts.
fn rows(run: &RunRecord, flow: &FlowRecord, declared: &[String]) -> Vec<Row> {
    let row = |target: Option<&String>, counts: Option<[u64; 3]>| -> Row {
        let count = |which: usize| counts.map(|counts| counts[which].to_string());
        [
            Some(run.id.clone()),
            Some(flow.flow.clone()),
            target.cloned(),
            json!(flow.status).as_str().map(str::to_owned),
            count(0),
            count(1),
            count(2),
            Some(flow.rows_read.to_string()),
            Some(flow.started.unwrap_or(run.started).format("%F %T%.6f+00:00").to_string()),
            Some(format!("{:.3}", flow.seconds)),
            Some(run.clock.format("%F %T%.6f").to_string()),
            run.env.clone(),
            run.resumes.clone(),
            flow.error.as_ref().map(|error| error.chars().take(MOST_ERROR_CHARACTERS).collect()),
        ]
    };
    let mut rows = flow
        .targets
        .iter()
        .map(|own| row(Some(&own.table), Some([own.inserted, own.updated, own.deleted])))
        .collect_vec();
    if !flow.status.is_done() || rows.is_empty() {
        let is_left = |name: &&String| !flow.targets.iter().any(|own| own.table.eq_ignore_ascii_case(name));
        rows.extend(declared.iter().filter(is_left).map(|name| row(Some(name), None)));
    }
    if rows.is_empty() {
        rows.push(row(None, None));
    }
    rows
}

fn flow_text(table: &str, rows: &[Row]) -> String {
    // Neither YAML nor the databases take every character.
    let is_unfit = |letter: char| (letter.is_control() && letter != '\n') || matches!(letter, '\u{fffe}' | '\u{ffff}');
    let literal = |text: &String| format!("'{}'", text.replace(is_unfit, " ").replace('\'', "''"));
    let values =
        |row: &Row| format!("({})", row.iter().map(|cell| cell.as_ref().map_or("NULL".into(), literal)).join(", "));
    let query = format!(
        "SELECT {} FROM (VALUES {}) AS given ({})",
        COLUMNS.iter().map(|(name, ty)| format!("CAST(\"{name}\" AS {ty}) AS \"{name}\"")).join(", "),
        rows.iter().map(values).join(", "),
        COLUMNS.iter().map(|(name, _)| format!("\"{name}\"")).join(", "),
    );
    let target = json!({ "from": "rows", "table": table, "create": true });
    json!({ "steps": { "rows": { "query": query }, "log": { "target": target } } }).to_string()
}
