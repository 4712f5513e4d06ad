//! Shows events: messages, and on a terminal one line for each running flow, with its task, rows and rate. A log gets
//! each flow's start and end instead.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use downdraft_project::events::{Event, Observer};
use downdraft_project::failure::Failure;
use downdraft_project::records::FlowRecord;
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use crate::output;

const TICK: Duration = Duration::from_millis(120);

/// `flows` is how many the command has. On a terminal, the success of a lone flow needs no line of its own.
pub fn observer(flows: usize) -> Observer {
    let display = Mutex::new(Display { terminal: MultiProgress::new(), lines: HashMap::new(), flows });
    Observer::new(output::secrets(), move |event| display.lock().unwrap_or_else(PoisonError::into_inner).show(event))
}

struct Display {
    /// It draws only if standard error is a terminal.
    terminal: MultiProgress,
    /// By flow.
    lines: HashMap<String, StatusLine>,
    flows: usize,
}

struct StatusLine {
    bar: ProgressBar,
    task: String,
    began: Instant,
}

impl Display {
    fn show(&mut self, event: Event) {
        match event {
            Event::Started { flow } if output::is_log() => {
                output::message(&format!("{} started", output::printable(flow)));
            }
            Event::Started { flow } => self.add_line(flow),
            Event::Task { flow, description } if let Some(line) = self.lines.get_mut(flow) => {
                (line.task, line.began) = (output::printable(description), Instant::now());
                line.bar.set_message(line.task.clone());
            }
            Event::Moved { flow, rows } if let Some(StatusLine { bar, task, began }) = self.lines.get(flow) => {
                let rate = output::number((rows as f64 / began.elapsed().as_secs_f64().max(1e-3)) as u64);
                bar.set_message(format!("{}, {rate}/s  {task}", output::count(rows as usize, "row")));
            }
            Event::Task { .. } | Event::Moved { .. } => {}
            Event::Stopped { flow } => self.remove_line(flow),
            Event::Notice { flow, text } => {
                self.terminal.suspend(|| output::message(&output::printable(&format!("{flow}: {text}"))));
            }
            Event::Ended { record, failure } => {
                // A flow that panicked has not reported that it stopped.
                self.remove_line(&record.flow);
                self.terminal.suspend(|| self.print_end(record, failure));
            }
            Event::Warning(text) => self.terminal.suspend(|| output::warning(text)),
        }
    }

    fn add_line(&mut self, flow: &str) {
        let style = ProgressStyle::with_template("{spinner} {prefix:.bold} {elapsed:.dim} {wide_msg}");
        let bar = self.terminal.add(ProgressBar::no_length().with_finish(ProgressFinish::AndClear));
        bar.set_style(style.expect("the template is valid"));
        bar.set_prefix(output::printable(flow));
        if !self.terminal.is_hidden() {
            bar.enable_steady_tick(TICK);
        }
        self.lines.insert(flow.to_owned(), StatusLine { bar, task: String::new(), began: Instant::now() });
    }

    fn remove_line(&mut self, flow: &str) {
        if let Some(StatusLine { bar, .. }) = self.lines.remove(flow) {
            bar.finish_and_clear();
            self.terminal.remove(&bar);
        }
    }

    fn print_end(&self, FlowRecord { flow, seconds, .. }: &FlowRecord, failure: Option<&Failure>) {
        match failure {
            None if self.flows > 1 || output::is_log() => {
                let time = output::time(Duration::from_secs_f64(*seconds));
                output::message(&format!("{} succeeded in {time}", output::printable(flow)));
            }
            None => {}
            Some(Failure::Failed { message, .. }) => output::error(&format!("flow {flow}: {message}")),
            Some(mistakes) => output::failure(mistakes),
        }
    }
}
