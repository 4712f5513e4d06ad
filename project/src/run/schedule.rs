//! Runs flows in dependency order, in parallel where possible, and skips those that depend on a failed flow.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::thread;
use std::time::Instant;

use downdraft_compiler::options::Goal;

use crate::events::Observer;
use crate::failure::{Failure, Result};
use crate::records::{FlowRecord, Status, TargetRecord};
use crate::secrets::Secrets;
use crate::stack;
use crate::workspace::{Executed, LoadedFlow, Workspace};

/// Runs the waiting flows. `flows` has an entry for each flow of the workspace. `changed` is called before each flow
/// starts, and with its position and result after it ends.
pub fn run_all(
    workspace: &Workspace,
    flows: &mut [FlowRecord],
    jobs: usize,
    observer: &Observer,
    mut changed: impl FnMut(&[FlowRecord], Option<(usize, Result<Executed>)>),
) {
    let (sender, ended) = mpsc::channel();
    thread::scope(|scope| {
        let mut running = HashMap::new();
        loop {
            while running.len() < jobs
                && let Some(position) = next(workspace, flows)
            {
                flows[position].status = Status::Running;
                changed(flows, None);
                let (began, report) = (Instant::now(), sender.clone());
                let work = move || {
                    let run = AssertUnwindSafe(|| workspace.execute(&workspace.flows[position], Goal::Run, observer));
                    let result =
                        catch_unwind(run).unwrap_or_else(|_| Err(Failure::failed("Downdraft has a bug; see above")));
                    let result = result.map_err(|failure| failure.without(&workspace.project.secrets));
                    let _ = report.send((position, result, began.elapsed()));
                };
                let thread = stack::spawn(scope, work);
                if let Err(failure) = &thread {
                    let _ = sender.send((position, Err(failure.clone()), began.elapsed()));
                }
                running.insert(position, thread);
            }
            if running.is_empty() {
                break;
            }
            let Ok((position, result, time)) = ended.recv() else { break };
            if let Some(Ok(thread)) = running.remove(&position) {
                let _ = thread.join();
            }
            flows[position].seconds = time.as_secs_f64();
            note_result(&mut flows[position], &result, &workspace.project.secrets);
            changed(flows, Some((position, result)));
        }
    });
}

/// The first flow that can start. Those that never can are marked as skipped on the way.
fn next(workspace: &Workspace, flows: &mut [FlowRecord]) -> Option<usize> {
    for (position, LoadedFlow { needs, waits_for, .. }) in workspace.flows.iter().enumerate() {
        let is_pending = |other: &usize| matches!(flows[*other].status, Status::Waiting | Status::Running);
        if flows[position].status != Status::Waiting || waits_for.iter().any(is_pending) {
            continue;
        }
        let reason = match needs.iter().find(|needed| !flows[**needed].status.is_done()) {
            _ if workspace.is_interrupted() => "the run was interrupted".to_owned(),
            Some(needed) => format!("it needs `{}`, which did not succeed", flows[*needed].flow),
            None => return Some(position),
        };
        (flows[position].status, flows[position].error) = (Status::Skipped, Some(reason));
    }
    None
}

fn note_result(flow: &mut FlowRecord, result: &Result<Executed>, secrets: &Secrets) {
    match result {
        Ok(Executed { plan, outcome, .. }) => {
            let targets = plan.targets.iter().zip(&outcome.targets).map(|(table, counts)| TargetRecord {
                table: secrets.hide_in_result(table).into_owned(),
                inserted: counts.inserted,
                updated: counts.updated,
                deleted: counts.deleted,
            });
            (flow.status, flow.rows_read, flow.targets) = (Status::Succeeded, outcome.rows_read, targets.collect());
        }
        Err(failure) => (flow.status, flow.error) = (Status::Failed, Some(failure.to_string())),
    }
}
