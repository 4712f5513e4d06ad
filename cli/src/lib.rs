//! The command line of Downdraft: its arguments, and what it prints.

mod commands;
mod options;
mod output;
mod progress;
mod signals;

use std::process::ExitCode;

use clap::Parser;
use downdraft_project::failure::Failure;
use downdraft_project::stack::on_large_stack;

use crate::commands::{Arguments, ExitStatus};
use crate::output::Format;

/// Does what the process's command line asks.
pub fn main() -> ExitCode {
    std::panic::set_hook(Box::new(output::panic));
    let status = match Arguments::try_parse() {
        Ok(Arguments { command, format }) => {
            let (format, notation) = format.split();
            let status = on_large_stack(move || commands::execute(command, format, notation)).flatten();
            status.unwrap_or_else(|failure| report(failure, format))
        }
        Err(mistake) if mistake.use_stderr() => {
            distrust_arguments();
            output::message(mistake.render().ansi().to_string().trim_end());
            ExitStatus::Mistake
        }
        Err(help) => help.exit(),
    };
    ExitCode::from(status as u8)
}

fn report(failure: Failure, format: Format) -> ExitStatus {
    if matches!(failure, Failure::Mistakes(_)) {
        distrust_arguments();
    }
    let failure = failure.without(output::secrets());
    output::failure(&failure);
    if format == Format::Json {
        let _ = output::failure_json(&failure);
    }
    ExitStatus::of(&failure)
}

/// Masks secrets in the arguments. A misplaced one never reached the flow that would have declared it secret.
fn distrust_arguments() {
    std::env::args_os()
        .filter_map(|word| word.into_string().ok())
        .for_each(|word| output::secrets().add_argument(&word));
}
