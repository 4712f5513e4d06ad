//! Plans one flow from the world as it is now, and runs the plan.

use std::sync::Arc;

use downdraft_compiler::catalog::Catalog;
use downdraft_compiler::options::{Goal, PushdownMode};
use downdraft_compiler::plan::Plan;
use downdraft_runtime::error::Error;
use downdraft_runtime::run::{Outcome, RunOptions};

use super::describe::{Described, Forthcoming};
use super::{LoadedFlow, Workspace};
use crate::failure::Result;
use crate::output;
use crate::progress::Display;

/// How often a flow is planned again because its tables changed just as it began.
const MOST_REPLANS: usize = 3;

pub struct Executed {
    pub catalog: Catalog,
    pub plan: Plan,
    pub outcome: Outcome,
}

impl Workspace {
    pub fn execute(&self, loaded: &LoadedFlow, goal: Goal, display: &Display) -> Result<Executed> {
        let mut options = self.options(goal);
        let (mut extent, mut replans) = (Described::FromSamples, 0);
        loop {
            let line = Arc::new(display.begin(&loaded.flow.name));
            let catalog = self.describe(loaded, extent, &Forthcoming::default())?;
            let plan = downdraft_compiler::compile(&loaded.flow, &catalog, &options);
            let plan = plan.map_err(|found| loaded.source.mistakes(found))?;
            if (extent, replans) == (Described::FromSamples, 0) {
                display.suspend(|| warn_of(&plan));
            }
            let run_options = RunOptions { progress: Some(line.follow(&plan)), ..self.run_options.clone() };
            let result = self.block_on(self.project.session.run(&plan, &run_options));
            line.end();
            match result {
                Ok(outcome) => {
                    display.suspend(|| outcome.warnings.iter().for_each(|warning| output::warning(warning)));
                    return Ok(Executed { catalog, plan, outcome });
                }
                Err(Error::SampleContradicted(_)) if extent == Described::FromSamples => {
                    extent = Described::FromWholeFiles
                }
                Err(Error::TablesChanged(_)) if !self.common.offline && replans < MOST_REPLANS => replans += 1,
                Err(error) => match error.exceeded_limit().filter(|_| options.pushdown == PushdownMode::Auto) {
                    Some(limit) => {
                        let flow = &plan.flow;
                        display.suspend(|| output::warning(&format!("flow {flow} runs again in the engine: {limit}")));
                        (options.pushdown, replans) = (PushdownMode::Off, replans.max(1));
                    }
                    None => return Err(error.into()),
                },
            }
        }
    }

    pub fn run_plan(&self, plan: &Plan) -> Result<Outcome> {
        Ok(self.block_on(self.project.session.run(plan, &self.run_options))?)
    }

    pub fn is_interrupted(&self) -> bool {
        self.run_options.cancellation.is_cancelled()
    }

    /// Flows that run side by side share the memory limit.
    pub fn share_memory(&mut self, jobs: usize) {
        self.run_options.memory_limit = self.common.memory_limit.map(|bytes| bytes / jobs as u64);
    }

    /// The first Ctrl-C rolls back and cleans up. The second ends the process, and the next run cleans up.
    pub(super) fn cancel_on_signals(&self) {
        let cancellation = self.run_options.cancellation.clone();
        self.block_on(async {
            let Ok(mut signals) = Signals::listen() else { return };
            tokio::spawn(async move {
                signals.next().await;
                output::message("stopping and rolling back; a second Ctrl-C ends at once");
                cancellation.cancel();
                signals.next().await;
                std::process::exit(130);
            });
        });
    }
}

fn warn_of(plan: &Plan) {
    for (step, notice) in plan.explanation.notices.iter().filter(|(_, notice)| notice.is_warning()) {
        output::warning(&format!("flow {}, step {}: {notice}", plan.flow, plan.steps[step.0].name));
    }
}

#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    fn listen() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn listen() -> std::io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}
