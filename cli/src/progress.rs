//! One line on a terminal for each flow that is running: its sub-flow, task, rows and rate.

use std::sync::Arc;
use std::time::{Duration, Instant};

use downdraft_compiler::plan::Plan;
use downdraft_runtime::run::Progress;
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use crate::output;

const TICK: Duration = Duration::from_millis(120);

/// It draws only if standard error is a terminal.
#[derive(Default)]
pub struct Display(MultiProgress);

pub struct Line {
    display: MultiProgress,
    bar: ProgressBar,
    flow: String,
}

impl Display {
    pub fn begin(&self, flow: &str) -> Line {
        let style = ProgressStyle::with_template("{spinner} {prefix:.bold} {elapsed:.dim} {wide_msg}");
        let bar = self.0.add(ProgressBar::no_length().with_finish(ProgressFinish::AndClear));
        bar.set_style(style.expect("the template is valid"));
        bar.set_prefix(output::printable(flow));
        bar.set_message("planning");
        if !self.0.is_hidden() {
            bar.enable_steady_tick(TICK);
        }
        Line { display: self.0.clone(), bar, flow: flow.to_owned() }
    }

    /// Lets other text be printed without the lines getting into it.
    pub fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        self.0.suspend(print)
    }
}

impl Line {
    pub fn follow(self: &Arc<Self>, plan: &Plan) -> Arc<dyn Fn(Progress) + Send + Sync> {
        let subflows = plan.subflows().len();
        let label = |task: &downdraft_compiler::plan::Task| {
            let doing = task.comment.lines().next().map_or_else(|| format!("{:?}", task.phase), output::printable);
            let doing = output::secrets().hide_in_message(&doing).into_owned();
            if subflows > 1 { format!("sub-flow {} of {subflows}: {doing}", task.subflow) } else { doing }
        };
        let labels: Vec<_> = plan.tasks.iter().map(label).collect();
        let (line, began) = (self.clone(), std::sync::Mutex::new(Instant::now()));
        Arc::new(move |progress| match (progress, began.lock()) {
            (Progress::Started { task }, Ok(mut began)) => {
                *began = Instant::now();
                line.bar.set_message(labels[task].clone());
            }
            (Progress::Moved { task, rows }, Ok(began)) => {
                let rate = output::number((rows as f64 / began.elapsed().as_secs_f64().max(1e-3)) as u64);
                line.bar.set_message(format!("{}, {rate}/s  {}", output::count(rows as usize, "row"), labels[task]));
            }
            (Progress::Waiting(what) | Progress::Notice(what), _) => {
                line.display.suspend(|| output::message(&output::printable(&format!("{}: {what}", line.flow))));
            }
            _ => {}
        })
    }

    pub fn end(&self) {
        self.bar.finish_and_clear();
        self.display.remove(&self.bar);
    }
}
