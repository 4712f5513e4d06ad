//! Compares each flow's plan and script with the files in `snapshots/`.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::{Check, Reason, Verdict};
use crate::explain;
use crate::failure::{Failure, Result};
use crate::project::Project;
use crate::settings::Settings;
use crate::source::SourceFile;
use crate::text::unstyled;
use crate::workspace::{Purpose, Workspace};
use crate::write::write_file;

pub const FOLDER: &str = "snapshots";
const PLAN_ENDING: &str = ".plan.txt";
const SCRIPT_ENDING: &str = ".sql";

/// `is_whole` means that `flows` is the whole project, so any other snapshot is stale.
pub fn check(
    project: Project,
    flows: Vec<SourceFile>,
    settings: &Settings,
    accept: bool,
    is_whole: bool,
) -> Result<Vec<Check>> {
    let folder = project.folder.join(FOLDER);
    let workspace = Workspace::new(project, flows, settings.clone(), Purpose::Snapshot)?;
    let mut wanted = Vec::new();
    for compiled in workspace.plan_all()? {
        let (plan, explained) = (&compiled.result, unstyled(&explain::outline(&compiled.result)));
        let explained = workspace.project.secrets.hide_in_result(&explained);
        wanted.push((folder.join(plan.flow.clone() + PLAN_ENDING), Some(format!("{}\n", explained.trim_end()))));
        wanted.push((folder.join(plan.flow.clone() + SCRIPT_ENDING), Some(compiled.script())));
    }
    if is_whole {
        let others = snapshots_in(&folder).filter(|path| !wanted.iter().any(|(own, _)| own == path)).collect_vec();
        wanted.extend(others.into_iter().map(|path| (path, None)));
    }
    let check = |(path, text): (PathBuf, Option<String>)| {
        Ok(Check { verdict: compare(&path, text.as_deref(), accept)?, name: path.display().to_string() })
    };
    wanted.into_iter().map(check).collect()
}

/// Lists the snapshots. A `.sql` file counts only if it has a plan file, so unrelated files are left alone.
fn snapshots_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let names =
        folder.read_dir().into_iter().flatten().flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let flows = names.filter_map(|name| name.strip_suffix(PLAN_ENDING).map(str::to_owned)).sorted();
    flows
        .flat_map(|flow| [PLAN_ENDING, SCRIPT_ENDING].map(|end| folder.join(flow.clone() + end)))
        .filter(|path| path.exists())
}

fn compare(path: &Path, wanted: Option<&str>, accept: bool) -> Result<Verdict> {
    // Git may check the files out with other line ends.
    let unix = |text: &str| text.replace("\r\n", "\n");
    let saved = SourceFile::read_if_present(path)?.map(|file| unix(&file.text));
    Ok(match (saved, wanted) {
        (saved, _) if saved == wanted.map(unix) => Verdict::Passed,
        (_, Some(text)) if accept => write_file(path, text).map(|()| Verdict::Accepted)?,
        (_, None) if accept => {
            std::fs::remove_file(path).map_err(|error| Failure::cannot_write(path, &error))?;
            Verdict::Accepted
        }
        (None, _) => Verdict::Failed(Reason::NoSnapshot),
        (_, None) => Verdict::Failed(Reason::NoFlow),
        (Some(saved), Some(now)) => Verdict::Failed(Reason::Changed { saved, now: now.to_owned() }),
    })
}
