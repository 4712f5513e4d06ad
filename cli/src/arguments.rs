//! The command line. The comments are the text of `--help`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use downdraft_dialects::DialectKind;

use crate::clock::AsOf;
use crate::commands::{
    catalog, check, completions, diff, explain, init, lineage, preview, report, run, runs, schema, sql, test,
};

/// Compiles data flows to SQL, and runs in your databases whatever they can do themselves
#[derive(Parser)]
#[command(name = "downdraft", version, after_help = AFTER_HELP)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Text for people, or JSON; `lineage` also draws for Mermaid and for Graphviz
    #[arg(long, global = true, value_enum, default_value_t, help_heading = COMMON)]
    pub format: Presentation,
}

const COMMON: &str = "Common options";
const AFTER_HELP: &str = "\
Example:
  downdraft init shop && downdraft run shop

Exit status: 0; 1 when a run fails; 2 for a mistake in a flow, the project file or the command line.";

#[derive(Subcommand)]
pub enum Command {
    /// Write a small project that runs as it is, or a history flow for an existing table
    #[command(after_help = "Examples:\n  downdraft init shop\n  downdraft init --from crm.customers")]
    Init(init::Arguments),
    /// Report all mistakes in flows
    #[command(after_help = "Example:\n  downdraft check flows --offline --require-pushdown")]
    Check(check::Arguments),
    /// Show where each step runs, and why not in a database
    #[command(after_help = "Example:\n  downdraft explain dim_customer.yaml")]
    Explain(explain::Arguments),
    /// Print a flow's SQL script
    #[command(after_help = "Examples:\n  downdraft sql dim_customer.yaml | psql\n  downdraft sql flows --out review")]
    Sql(sql::Arguments),
    /// Run flows, in the order that their tables imply
    #[command(after_help = "Examples:\n  downdraft run flows --as-of 2025-03-01 --jobs 4\n  downdraft run --resume")]
    Run(run::Arguments),
    /// Show the rows of one step, and change no table
    #[command(after_help = "Example:\n  downdraft preview dim_customer.yaml changes --limit 5")]
    Preview(preview::Arguments),
    /// Show what a run would insert, update and delete, and change no table
    #[command(after_help = "Example:\n  downdraft diff dim_customer.yaml")]
    Diff(diff::Arguments),
    /// Show where columns come from, or what depends on them
    #[command(after_help = "Examples:\n  downdraft lineage flows --column dwh.dim_customer.region\n  \
                            downdraft lineage flows --impact crm.customers --format mermaid")]
    Lineage(lineage::Arguments),
    /// Write one HTML file with the flows' graphs, SQL and lineage
    #[command(after_help = "Example:\n  downdraft report flows --offline --out review.html")]
    Report(report::Arguments),
    /// List past runs, or show one
    #[command(after_help = "Examples:\n  downdraft runs\n  downdraft runs --id last --format json")]
    Runs(runs::Arguments),
    /// Save the schemas and row counts that flows need, for --offline
    #[command(after_help = "Example:\n  downdraft catalog --env production")]
    Catalog(catalog::Arguments),
    /// Compare plans with their snapshots and run flow tests, with no connection
    #[command(after_help = "Examples:\n  downdraft catalog && downdraft test --accept\n  downdraft test")]
    Test(test::Arguments),
    /// Print the JSON Schema of flows, of downdraft.yaml or of flow tests, for editors
    #[command(after_help = "Example:\n  downdraft schema flow > .schemas/flow.json")]
    Schema(schema::Arguments),
    /// Print a script that completes commands and options in a shell
    #[command(after_help = "Example:\n  source <(downdraft completions bash)")]
    Completions(completions::Arguments),
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Presentation {
    #[default]
    Text,
    Json,
    Mermaid,
    Dot,
}

/// The presentations that every command has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
}

impl Presentation {
    pub fn split(self) -> (Format, Option<lineage::Notation>) {
        match self {
            Self::Text => (Format::Text, None),
            Self::Json => (Format::Json, None),
            Self::Mermaid => (Format::Text, Some(lineage::Notation::Mermaid)),
            Self::Dot => (Format::Text, Some(lineage::Notation::Dot)),
        }
    }
}

/// What every command that reads flows takes.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = COMMON)]
pub struct Common {
    /// Set a parameter of the flows
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = parameter)]
    pub parameters: Vec<(String, String)>,
    /// Set the run's clock, in the project's time zone [default: now]
    #[arg(long, value_name = "DATE|TIMESTAMP")]
    pub as_of: Option<AsOf>,
    /// Read variables from .env.NAME before .env
    #[arg(long, value_name = "NAME", env = "DOWNDRAFT_ENV")]
    pub env: Option<String>,
    /// Take only these flows; `*` matches any text
    #[arg(long, value_name = "FLOW", value_delimiter = ',')]
    pub select: Vec<String>,
    /// With `off`, databases only scan and write tables, and the engine does the rest
    #[arg(long, value_enum, default_value_t)]
    pub pushdown: Pushdown,
    /// Do the engine's work in this process (`local`), or in a Trino datastore [default: the project's `engine`]
    #[arg(long, value_name = "local|DATASTORE", env = "DOWNDRAFT_ENGINE")]
    pub engine: Option<String>,
    /// Plan from the schemas saved in catalog/, not from the databases
    #[arg(long)]
    pub offline: bool,
    /// What the engine may hold before it spills to disk, such as 256MB
    #[arg(long, value_name = "SIZE", env = "DOWNDRAFT_MEMORY_LIMIT", value_parser = size)]
    pub memory_limit: Option<u64>,
    /// Where the engine spills [default: the folder for temporary files]
    #[arg(long, value_name = "DIR", env = "DOWNDRAFT_SPILL_DIR")]
    pub spill_dir: Option<PathBuf>,
    /// How long to wait for another run on the same target, such as 30s or 5m [default: no limit]
    #[arg(long, value_name = "TIME", env = "DOWNDRAFT_LOCK_TIMEOUT", value_parser = duration)]
    pub lock_timeout: Option<Duration>,
    /// Set by the commands that take [`AsDialect`].
    #[arg(skip)]
    pub dialect: Option<DialectKind>,
    /// The secret parameters of a resumed run that were not given again.
    #[arg(skip)]
    pub unrecorded: Vec<String>,
}

/// [`Common`], for the commands that run nothing and so can plan for another kind of database.
#[derive(Args)]
pub struct AsDialect {
    /// Plan as if every datastore were of this kind
    #[arg(long)]
    dialect: Option<DialectKind>,
    #[command(flatten)]
    common: Common,
}

impl AsDialect {
    pub fn common(self) -> Common {
        Common { dialect: self.dialect, ..self.common }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Pushdown {
    #[default]
    Auto,
    Off,
}

pub fn parameter(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.trim().to_owned(), value.to_owned())).ok_or("write NAME=VALUE")
}

fn size(text: &str) -> Result<u64, &'static str> {
    let bytes = text.parse::<bytesize::ByteSize>().map(|size| size.as_u64());
    bytes.ok().filter(|bytes| *bytes >= 1_000).ok_or("write a size with its unit, such as 256MB or 2GiB")
}

/// A number alone is seconds.
fn duration(text: &str) -> Result<Duration, &'static str> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let units = [("ms", 0.001), ("", 1.0), ("s", 1.0), ("m", 60.0), ("min", 60.0), ("h", 3600.0)];
    let scale = units.iter().find(|(name, _)| *name == unit).map(|(_, scale)| scale);
    let seconds = number.trim().parse::<f64>().ok().zip(scale).map(|(number, scale)| number * scale);
    let time = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| u32::try_from(time.as_secs()).is_ok()).ok_or("write a time such as 30s, 5m or 1h")
}
