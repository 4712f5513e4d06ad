//! One module for each command, with its own arguments.

pub mod catalog;
pub mod check;
pub mod completions;
pub mod diff;
pub mod explain;
pub mod init;
pub mod lineage;
pub mod preview;
pub mod report;
pub mod run;
pub mod runs;
pub mod schema;
pub mod sql;
pub mod test;

use crate::arguments::{Command, Format};
use crate::failure::{Failure, Result};

pub fn execute(command: Command, format: Format, notation: Option<lineage::Notation>) -> Result<()> {
    match command {
        Command::Lineage(arguments) => lineage::execute(arguments, format, notation),
        _ if notation.is_some() => {
            Err(Failure::usage("only `lineage` draws diagrams; choose `--format text` or `json`"))
        }
        Command::Init(arguments) => init::execute(arguments, format),
        Command::Check(arguments) => check::execute(arguments, format),
        Command::Explain(arguments) => explain::execute(arguments, format),
        Command::Sql(arguments) => sql::execute(arguments, format),
        Command::Run(arguments) => run::execute(arguments, format),
        Command::Preview(arguments) => preview::execute(arguments, format),
        Command::Diff(arguments) => diff::execute(arguments, format),
        Command::Report(arguments) => report::execute(arguments, format),
        Command::Runs(arguments) => runs::execute(arguments, format),
        Command::Catalog(arguments) => catalog::execute(arguments, format),
        Command::Test(arguments) => test::execute(arguments, format),
        Command::Schema(arguments) => schema::execute(&arguments),
        Command::Completions(arguments) => completions::execute(&arguments),
    }
}
