mod from_table;

use std::path::{Path, PathBuf};

use clap::Args;
use downdraft_compiler::name::{Name, TableName};
use downdraft_project::failure::{Failure, Result};
use downdraft_project::write::write_file;

use super::schema::FileKind;
use crate::output::{self, Format};

const FLOW_SCHEMA: &str = ".schemas/flow.json";
const STARTER: [(&str, &str); 4] = [
    ("downdraft.yaml", include_str!("starter/downdraft.yaml")),
    ("dim_customer.yaml", include_str!("starter/dim_customer.yaml")),
    ("dim_customer.test.yaml", include_str!("starter/dim_customer.test.yaml")),
    ("customers.csv", include_str!("starter/customers.csv")),
];

#[derive(Args)]
pub struct Arguments {
    /// Where the files go
    #[arg(default_value = ".", value_name = "DIR")]
    folder: PathBuf,
    /// Write only a flow that keeps the history of this table, in the project that is there
    #[arg(long, value_name = "DATASTORE.TABLE")]
    from: Option<TableName>,
    /// The history table [default: TABLE_history, in the datastore dwh if there is one]
    #[arg(long, value_name = "DATASTORE.TABLE", requires = "from")]
    to: Option<TableName>,
    /// The columns that identify a row [default: the table's primary key]
    #[arg(long, value_name = "COLUMN", value_delimiter = ',', requires = "from")]
    keys: Vec<Name>,
    /// Read variables from .env.NAME before .env
    #[arg(long, value_name = "NAME", env = "DOWNDRAFT_ENV")]
    env: Option<String>,
    /// Take the table's columns from catalog/
    #[arg(long, requires = "from")]
    offline: bool,
}

pub fn execute(arguments: Arguments, format: Format) -> Result<()> {
    let folder = downdraft_project::discover::tidy(&arguments.folder);
    let files = match &arguments.from {
        Some(table) => vec![from_table::flow_file(table, &folder, &arguments)?],
        None => starter(&folder),
    };
    if let Some((taken, _)) = files.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        let message = format!("{} is there already, so nothing was written", taken.display());
        return Err(Failure::usage_with_help(message, "name another folder"));
    }
    files.iter().try_for_each(|(path, text)| write_file(path, text))?;
    let paths: Vec<_> = files.into_iter().map(|(path, _)| path).collect();
    output::files_written(&paths, format)?;
    let flow = paths[usize::from(arguments.from.is_none())].display();
    output::message(&format!("\nnext: downdraft explain {flow}\n      downdraft run {flow}"));
    Ok(())
}

fn starter(folder: &Path) -> Vec<(PathBuf, String)> {
    let mut files: Vec<_> = STARTER.iter().map(|(name, text)| (folder.join(name), (*text).to_owned())).collect();
    let optional = [
        (".gitignore", include_str!("starter/gitignore").to_owned()),
        (FLOW_SCHEMA, format!("{:#}\n", FileKind::Flow.schema())),
        (".schemas/project.json", format!("{:#}\n", FileKind::Project.schema())),
        (".schemas/test.json", format!("{:#}\n", FileKind::Test.schema())),
    ];
    files.extend(optional.into_iter().map(|(name, text)| (folder.join(name), text)).filter(|(path, _)| !path.exists()));
    files
}
