//! Why a command did not succeed, and the exit status that says so.

use std::path::Path;
use std::{fmt, io};

use downdraft_compiler::diagnostic::Diagnostic;
use itertools::Itertools;
use serde_json::json;

use crate::output;
use crate::secrets::Secrets;
use crate::source::Mistake;

const MOST_SHOWN: usize = 100;

pub type Result<T> = std::result::Result<T, Failure>;

#[derive(Clone)]
pub enum Failure {
    /// In a flow, the project file or the command line.
    Mistakes(Vec<Mistake>),
    /// A database, a file or the data stopped the command.
    Failed(String),
    /// The command has printed all there is to say, and ends with this status.
    Reported(u8),
}

impl Failure {
    pub fn usage(message: impl Into<String>) -> Self {
        Self::Mistakes(vec![Mistake::new(message, Vec::new())])
    }

    pub fn usage_with_help(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self::Mistakes(vec![Mistake::new(message, vec![help.into()])])
    }

    /// A name on the command line that is none of the candidates.
    pub fn unknown<'a>(message: String, written: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        let Diagnostic { message, help, .. } =
            Diagnostic::new(Default::default(), message).suggest(written, candidates);
        Self::Mistakes(vec![Mistake::new(message, help)])
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::Failed(message.into())
    }

    pub fn cannot_write(path: &Path, error: &io::Error) -> Self {
        Self::Failed(format!("cannot write {}: {error}", path.display()))
    }

    /// All values, or all mistakes at once. Any other failure counts only where there is no mistake.
    pub fn gather<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
        let (values, failures): (Vec<_>, Vec<_>) = results.into_iter().partition_result();
        let mistakes = failures.iter().flat_map(|failure| match failure {
            Self::Mistakes(mistakes) => &mistakes[..],
            _ => &[],
        });
        let mistakes: Vec<_> = mistakes.unique().cloned().collect();
        match failures.into_iter().next() {
            None => Ok(values),
            Some(first) if mistakes.is_empty() => Err(first),
            Some(_) => Err(Self::Mistakes(mistakes)),
        }
    }

    /// Fails with all of them, if there are any.
    pub fn all(failures: impl IntoIterator<Item = Self>) -> Result<()> {
        Self::gather::<()>(failures.into_iter().map(Err)).map(drop)
    }

    pub fn without(self, secrets: &Secrets) -> Self {
        match self {
            Self::Mistakes(mistakes) => Self::Mistakes(mistakes.into_iter().map(|own| own.without(secrets)).collect()),
            Self::Failed(message) => Self::Failed(secrets.hide_in_message(&message).into_owned()),
            reported @ Self::Reported(_) => reported,
        }
    }

    pub fn exit_status(&self) -> u8 {
        match self {
            Self::Mistakes(_) => 2,
            Self::Failed(_) => 1,
            Self::Reported(status) => *status,
        }
    }

    pub fn report(&self) {
        match self {
            Self::Mistakes(_) => output::message(&self.text()),
            Self::Failed(message) => output::error(message),
            Self::Reported(_) => {}
        }
    }

    /// With each mistake's line, styled for a terminal.
    pub fn text(&self) -> String {
        let Self::Mistakes(mistakes) = self else { return self.to_string() };
        let shown = mistakes.iter().take(MOST_SHOWN).map(Mistake::render).join("\n\n");
        match mistakes.len() {
            ..=1 => shown,
            count @ 2..=MOST_SHOWN => format!("{shown}\n\n{count} mistakes"),
            count => format!("{shown}\n\n{count} mistakes; the first {MOST_SHOWN} are shown"),
        }
    }

    pub fn json(&self) -> Option<serde_json::Value> {
        match self {
            Self::Mistakes(mistakes) => Some(json!({ "mistakes": mistakes.iter().map(Mistake::json).collect_vec() })),
            Self::Failed(message) => Some(json!({ "error": message })),
            Self::Reported(_) => None,
        }
    }
}

impl From<downdraft_runtime::error::Error> for Failure {
    fn from(error: downdraft_runtime::error::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mistakes(mistakes) => mistakes.iter().take(MOST_SHOWN).format("\n").fmt(f),
            Self::Failed(message) => f.write_str(message),
            Self::Reported(_) => Ok(()),
        }
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
