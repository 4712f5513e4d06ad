use clap::{Args, CommandFactory};
use clap_complete::Shell;
use downdraft_project::failure::Result;

use crate::output;

#[derive(Args)]
pub struct Arguments {
    /// The shell that is to complete commands
    shell: Shell,
}

pub fn execute(arguments: &Arguments) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut super::Arguments::command(), "downdraft", &mut script);
    output::print_verbatim(&String::from_utf8_lossy(&script))
}
