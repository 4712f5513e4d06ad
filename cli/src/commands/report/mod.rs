//! One HTML file with the last run, and the graphs, SQL and lineage of flows. The scripts in `page/` draw its JSON.

mod data;
mod flows;
mod graphs;
mod layout;
mod runs;

use std::path::PathBuf;

use clap::Args;
use downdraft_project::discover;
use downdraft_project::failure::Result;
use downdraft_project::write::write_file;

use self::flows::{Flows, Unplanned};
use crate::options::Common;
use crate::output::{self, Format};

const SCRIPT: &str = concat!(
    include_str!("page/data.js"),
    include_str!("page/elements.js"),
    include_str!("page/graph.js"),
    include_str!("page/runs.js"),
    include_str!("page/lineage.js"),
    include_str!("page/details.js"),
    include_str!("page/search.js"),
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
    /// Leave out the last run, whose errors may quote keys and values
    #[arg(long)]
    no_runs: bool,
    #[command(flatten)]
    common: Common,
}

pub fn execute(arguments: Arguments, format: Format) -> Result<()> {
    let mut settings = arguments.common.settings();
    // Today's files may not have come yet, and the SQL should be the last night's.
    if settings.as_of.is_none() && !arguments.no_runs {
        settings.as_of = runs::last_clock(&discover::project_folder(&arguments.paths)?, settings.env.as_deref());
    }
    let (workspace, unreadable) = flows::open(&arguments.paths, settings)?;
    let flows = Flows::plan(&workspace, unreadable);
    for Unplanned { name, problem, .. } in &flows.unplanned {
        output::warning(&format!("the report has no plan of flow {name}: {problem}"));
    }
    let mut data = data::report(&workspace, &flows);
    data["runs"] = (!arguments.no_runs).then(|| runs::describe(&workspace, flows.names())).into();
    let data = output::secrets().hide_in_json(&data);
    write_file(&arguments.out, &page(&data))?;
    output::files_written(&[arguments.out], format)
}

fn page(data: &serde_json::Value) -> String {
    // Only `<` could end the script element, and in JSON it stands only inside strings.
    let data = data.to_string().replace('<', "\\u003c");
    format!(include_str!("page/frame.html"), style = include_str!("page/style.css"), script = SCRIPT, data = data)
}
