//! Why loading, planning or running did not succeed.

mod mistake;

use std::path::Path;
use std::{fmt, io};

use downdraft_compiler::diagnostic::{Code, Diagnostic};
use itertools::Itertools;
pub use mistake::{Location, Mistake, SourceLine};

use crate::secrets::Secrets;

const MOST_SHOWN: usize = 100;

pub type Result<T> = std::result::Result<T, Failure>;

#[derive(Clone)]
pub enum Failure {
    /// In a flow, the project file or the command line.
    Mistakes(Vec<Mistake>),
    Failed {
        cause: Cause,
        message: String,
    },
}

/// What stopped the work.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A guard failed, or a value could not be computed.
    Data,
    /// This datastore refused, or could not be reached.
    Database(String),
    File,
    Interrupted,
    /// The flow failed but left changes behind, which the message describes.
    Unfinished,
    Other,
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
        let Diagnostic { message, help, .. } = Diagnostic::unlocated(Code::Usage, message).suggest(written, candidates);
        Self::Mistakes(vec![Mistake::new(message, help)])
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::Failed { cause: Cause::Other, message: message.into() }
    }

    pub fn cannot_write(path: &Path, error: &io::Error) -> Self {
        Self::Failed { cause: Cause::File, message: format!("cannot write {}: {error}", path.display()) }
    }

    /// Collects all values, or else all mistakes. Another failure is returned only if there are no mistakes.
    pub fn gather<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
        let (values, failures): (Vec<_>, Vec<_>) = results.into_iter().partition_result();
        let mistakes = failures.iter().flat_map(|failure| match failure {
            Self::Mistakes(mistakes) => &mistakes[..],
            Self::Failed { .. } => &[],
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
            Self::Failed { cause, message } => {
                Self::Failed { cause, message: secrets.hide_in_message(&message).into_owned() }
            }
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
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mistakes(mistakes) => mistakes.iter().take(MOST_SHOWN).format("\n").fmt(f),
            Self::Failed { message, .. } => f.write_str(message),
        }
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
