use std::path::PathBuf;

use clap::Args;
use downdraft_project::catalog;
use downdraft_project::failure::Result;

use crate::options::Common;
use crate::output::Format;
use crate::{output, progress};

#[derive(Args)]
pub struct Arguments {
    /// Flow files, or folders of them; what is saved for other flows stays [default: the whole project]
    #[arg(value_name = "FLOW")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    common: Common,
}

pub fn execute(arguments: Arguments, format: Format) -> Result<()> {
    output::files_written(
        &catalog::save(&arguments.paths, arguments.common.settings(), &progress::observer(0))?,
        format,
    )
}
