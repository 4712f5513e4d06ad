//! One HTML file with the graphs, the SQL and the lineage of flows. It holds them as JSON, which the scripts in `page/` draw.

mod data;
mod graphs;
mod layout;

use std::path::PathBuf;

use clap::Args;
use downdraft_compiler::bind::bind;
use downdraft_compiler::compile_program;
use downdraft_compiler::lineage::Lineage;
use downdraft_project::failure::Result;
use downdraft_project::workspace::{Purpose, SecretValues, Workspace};
use downdraft_project::write::write_file;

use crate::options::Common;
use crate::output::{self, Format};

const SCRIPT: &str = concat!(
    include_str!("page/data.js"),
    include_str!("page/elements.js"),
    include_str!("page/graph.js"),
    include_str!("page/details.js"),
    include_str!("page/main.js"),
);

#[derive(Args)]
pub struct Arguments {
    /// Flow files, or folders of them [default: the whole project]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The file to write
    #[arg(long, short, value_name = "FILE", default_value = "report.html")]
    out: PathBuf,
    #[command(flatten)]
    common: Common,
}

pub fn execute(arguments: Arguments, format: Format) -> Result<()> {
    let workspace = Workspace::open(&arguments.paths, arguments.common.settings(), Purpose::Inspect)?;
    let mut lineage = Lineage::new(&workspace.project.folder);
    let flows = workspace.compile_all(SecretValues::Masked, |flow, catalog, options| {
        let program = bind(flow, catalog, options)?;
        lineage.add(&flow.name, &program, catalog);
        compile_program(&flow.name, program, catalog, options, &mut |_, _| {})
    })?;
    let data = output::secrets().hide_in_json(&data::report(&workspace, &flows, &lineage));
    write_file(&arguments.out, &page(&data))?;
    output::files_written(&[arguments.out], format)
}

fn page(data: &serde_json::Value) -> String {
    // Only `<` could end the script element, and in JSON it stands only inside strings.
    let data = data.to_string().replace('<', "\\u003c");
    format!(include_str!("page/frame.html"), style = include_str!("page/style.css"), script = SCRIPT, data = data)
}
