use std::path::PathBuf;

use anstyle::Style;
use clap::Args;
use downdraft_project::failure::Result;
use downdraft_project::testing::{self, Check, Difference, Reason, Verdict};
use itertools::Itertools;
use serde_json::json;
use similar::TextDiff;

use super::ExitStatus;
use crate::options::Common;
use crate::output::{self, Cell, DIM, Format, GREEN, RED, YELLOW};

#[derive(Args)]
pub struct Arguments {
    /// Flow files, test files, or folders of them [default: the whole project]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Write the plans and scripts as they are now into snapshots/
    #[arg(long)]
    accept: bool,
    /// Set a parameter for the snapshots
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = crate::options::parameter)]
    parameters: Vec<(String, String)>,
    /// Read variables from .env.NAME before .env
    #[arg(long, value_name = "NAME", env = "DOWNDRAFT_ENV")]
    env: Option<String>,
}

pub fn execute(arguments: Arguments, format: Format) -> Result<ExitStatus> {
    let Arguments { paths, accept, parameters, env } = arguments;
    let checks = testing::check(&paths, Common { env, parameters, ..Common::default() }.settings(), accept)?;
    let failed = checks.iter().filter(|check| matches!(check.verdict, Verdict::Failed(_))).count();
    match format {
        Format::Text => {
            let lines = checks.iter().map(check_text).join("\n");
            output::print(&format!("{}\n\n{} passed, {failed} failed", lines.trim_end(), checks.len() - failed))?;
        }
        Format::Json => output::json(&json!({ "checks": checks.iter().map(check_json).collect_vec() }))?,
    }
    Ok(if failed == 0 { ExitStatus::Success } else { ExitStatus::Failed })
}

fn check_text(Check { name, verdict }: &Check) -> String {
    let name = output::printable(name);
    match verdict {
        Verdict::Passed => format!("{GREEN}ok{GREEN:#}        {name}"),
        Verdict::Accepted => format!("{YELLOW}accepted{YELLOW:#}  {name}"),
        Verdict::Failed(reason) => {
            let why = details(reason).lines().map(|line| format!("    {line}").trim_end().to_owned()).join("\n");
            format!("{RED}FAILED{RED:#}    {name}\n{why}\n")
        }
    }
}

fn check_json(Check { name, verdict }: &Check) -> serde_json::Value {
    let (outcome, details) = match verdict {
        Verdict::Passed => ("passed", None),
        Verdict::Accepted => ("accepted", None),
        Verdict::Failed(reason) => ("failed", Some(output::unstyled(&details(reason)))),
    };
    json!({ "name": name, "outcome": outcome, "details": details })
}

fn details(reason: &Reason) -> String {
    match reason {
        Reason::NoSnapshot => "there is no snapshot yet; --accept writes it".into(),
        Reason::NoFlow => "its flow is gone; --accept removes it".into(),
        Reason::Changed { saved, now } => format!("{}\nif this is meant, --accept saves it", difference(saved, now)),
        Reason::RunFailed(message) => format!("the run failed: {}", output::printable_lines(message)),
        Reason::RunSucceeded => "the run succeeded".into(),
        Reason::OtherRows(all) => all
            .iter()
            .map(|(name, rows)| format!("{} differs:\n{}", output::printable(name), rows_table(rows)))
            .join("\n\n"),
    }
}

fn rows_table(Difference { columns, missing, unexpected }: &Difference) -> String {
    let marked = missing.iter().map(|row| ("missing", RED, row));
    let marked = marked.chain(unexpected.iter().map(|row| ("unexpected", GREEN, row)));
    let line = |(mark, style, row): (_, _, &Vec<Option<String>>)| {
        let cells = row.iter().map(|text| Cell::text(text.as_deref().unwrap_or("NULL")));
        std::iter::once(Cell::text(mark).styled(style)).chain(cells).collect_vec()
    };
    output::table(std::iter::once("").chain(columns.iter().map(String::as_str)), &marked.map(line).collect_vec())
}

fn difference(saved: &str, now: &str) -> String {
    let styled = |line: &str| {
        let style = match line.chars().next() {
            Some('-') => RED,
            Some('+') => GREEN,
            Some('@') => DIM,
            _ => Style::new(),
        };
        format!("{style}{}{style:#}", output::printable(line))
    };
    TextDiff::from_lines(saved, now).unified_diff().header("saved", "now").to_string().lines().map(styled).join("\n")
}
