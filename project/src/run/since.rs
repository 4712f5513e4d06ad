//! What has succeeded since the run that is resumed: flows that somebody ran by hand, and the runs of later nights.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use downdraft_compiler::flow::Effect;

use super::resume::relative_paths;
use crate::records::{RunOutcome, RunRecord, Status};
use crate::workspace::{LoadedFlow, Workspace};

#[derive(Clone, Default)]
pub struct Since {
    /// By flow, the runs in which it succeeded, newest first and without their flows.
    successes: HashMap<String, Vec<Arc<RunRecord>>>,
    /// The names of their targets.
    written: HashSet<String>,
}

/// How the later runs bear on a flow that is left.
pub enum Bearing<'a> {
    None,
    /// This run has done the same work.
    Done(&'a RunRecord),
    /// After this run the flow might repeat rows, or put older ones in the place of newer.
    Clashes(&'a RunRecord),
}

impl Since {
    /// Runs are added from the newest on.
    pub fn add(&mut self, mut run: RunRecord) {
        let flows = std::mem::take(&mut run.flows);
        let run = Arc::new(run);
        for flow in flows.into_iter().filter(|flow| flow.status == Status::Succeeded) {
            self.written.extend(flow.targets.into_iter().map(|target| target.table));
            self.successes.entry(flow.flow).or_default().push(run.clone());
        }
    }

    pub fn has_success(&self, flow: &str) -> bool {
        self.successes.contains_key(flow)
    }

    /// As far as the records alone tell.
    pub fn leaves_undone(&self, run: &RunRecord) -> bool {
        let repeats = |later: &Arc<RunRecord>| {
            is_same_occasion(run, later)
                && later.parameters == run.parameters
                && (run.paths.iter().all(|path| covers(later, path))
                    || later.paths.iter().all(|path| covers(run, path)))
        };
        let mut undone = run.flows.iter().filter(|flow| !flow.status.is_done()).peekable();
        // A run that was killed after its last flow is resumed only to be closed.
        let is_unclosed = run.outcome == RunOutcome::Killed && undone.peek().is_none();
        is_unclosed
            || run.outcome == RunOutcome::Running
            || run.next_day().is_some()
            || undone.any(|flow| !self.successes.get(&flow.flow).is_some_and(|runs| runs.iter().any(repeats)))
    }

    pub fn bearing(&self, workspace: &Workspace, loaded: &LoadedFlow, run: &RunRecord) -> Bearing<'_> {
        let mut alike = self.runs_of(workspace, loaded);
        alike.retain(|later| has_same_parameters(loaded, run, later));
        if let Some(later) = alike.iter().copied().find(|later| is_same_occasion(run, later)) {
            return Bearing::Done(later);
        }
        let is_harmless = |later: &RunRecord| match loaded.flow.reads_clock {
            true => later.clock.date_naive() != run.clock.date_naive() && !self.shares_rows(loaded),
            false => loaded.footprint.is_repeatable(),
        };
        alike.into_iter().find(|later| !is_harmless(later)).map_or(Bearing::None, Bearing::Clashes)
    }

    /// The run that has replaced all that a finished flow wrote, with the rows of another day or other parameters.
    pub fn replacer(&self, workspace: &Workspace, loaded: &LoadedFlow, run: &RunRecord) -> Option<&RunRecord> {
        let latest = self.runs_of(workspace, loaded).into_iter().next()?;
        let replaces = loaded.footprint.writes.iter().any(|(_, effect)| *effect == Effect::ReplacesAll);
        let differs =
            !has_same_parameters(loaded, run, latest) || (loaded.flow.reads_clock && !is_same_moment(run, latest));
        (replaces && differs && self.shares_rows(loaded)).then_some(latest)
    }

    /// Flows in different folders may have one name.
    fn runs_of(&self, workspace: &Workspace, loaded: &LoadedFlow) -> Vec<&RunRecord> {
        let Some(runs) = self.successes.get(&loaded.flow.name) else { return Vec::new() };
        let file = relative_paths(std::slice::from_ref(&loaded.source.path), &workspace.project.folder).remove(0);
        runs.iter().map(Arc::as_ref).filter(|run| covers(run, &file)).collect()
    }

    /// False if each day has rows of its own: appended ones, a slice, or a file with another name.
    fn shares_rows(&self, loaded: &LoadedFlow) -> bool {
        let effects = loaded.flow.table_effects().targets;
        loaded.footprint.reads_own_target
            || effects.iter().any(|(_, effect)| !matches!(effect, Effect::Appends | Effect::ReplacesSlice))
            || loaded.flow.files_written().any(|file| self.written.contains(&file.path))
    }
}

fn covers(run: &RunRecord, path: &Path) -> bool {
    run.paths.iter().any(|own| own == Path::new(".") || path.starts_with(own))
}

/// Without `--as-of`, a command that is given again on the same day does the same work.
fn is_same_moment(run: &RunRecord, later: &RunRecord) -> bool {
    run.clock == later.clock || (!run.as_of && !later.as_of && run.clock.date_naive() == later.clock.date_naive())
}

fn is_same_occasion(run: &RunRecord, later: &RunRecord) -> bool {
    is_same_moment(run, later) && run.moved_datastores(later).next().is_none()
}

fn has_same_parameters(loaded: &LoadedFlow, run: &RunRecord, later: &RunRecord) -> bool {
    let mut names = loaded.flow.parameters.keys().map(|name| name.to_lowercase());
    names.all(|name| run.parameters.get(&name) == later.parameters.get(&name))
}
