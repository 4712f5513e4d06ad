//! The commands of Downdraft, and what they print.

mod arguments;
mod clock;
mod commands;
mod explain;
mod failure;
pub mod library;
mod output;
mod progress;
mod project;
mod records;
mod secrets;
mod source;
mod workspace;

use std::process::ExitCode;
use std::thread;

use clap::Parser;

use crate::arguments::{Arguments, Format};
use crate::failure::{Failure, Result};

/// For each thread that compiles, since the compiler recurses as deep as a flow's longest chain of steps.
const STACK_BYTES: usize = 256 << 20;

/// Does what the process's command line asks.
pub fn main() -> ExitCode {
    std::panic::set_hook(Box::new(output::panic));
    let Arguments { command, format } = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(mistake) if mistake.use_stderr() => {
            distrust_arguments();
            output::message(mistake.render().ansi().to_string().trim_end());
            return ExitCode::from(2);
        }
        Err(help) => help.exit(),
    };
    let (format, notation) = format.split();
    match on_large_stack(move || commands::execute(command, format, notation)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            if matches!(failure, Failure::Mistakes(_)) {
                distrust_arguments();
            }
            let failure = failure.without(output::secrets());
            failure.report();
            if let (Format::Json, Some(json)) = (format, failure.json()) {
                let _ = output::json(&json);
            }
            ExitCode::from(failure.exit_status())
        }
    }
}

/// A secret in the wrong place of the command line never reached the flow that would have declared it.
fn distrust_arguments() {
    std::env::args_os()
        .filter_map(|word| word.into_string().ok())
        .for_each(|word| output::secrets().add_argument(&word));
}

fn on_large_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let worker = worker.map_err(|error| Failure::failed(format!("cannot start a thread: {error}")))?;
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
