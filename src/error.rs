use std::fmt;

use downdraft_project::failure::{self, Cause, Failure};
use downdraft_project::secrets::Secrets;
use downdraft_project::stack::on_large_stack;
use downdraft_project::text::unstyled;

/// Why a flow could not be planned or run. Its text is what the command prints, and holds no secret.
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    text: String,
    mistakes: Vec<Mistake>,
}

/// What kind of thing went wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A flow, the project file or an option is wrong. [`Error::mistakes`] says where.
    Mistake,
    /// A guard fired, or a value has no result.
    Data,
    /// A database refused, or could not be reached.
    Database {
        /// Its name in the project file.
        datastore: String,
    },
    /// A file could not be read or written.
    File,
    /// The work was cancelled.
    Interrupted,
    /// The flow failed and yet left something changed. The text says what.
    Unfinished,
    /// None of the others.
    Other,
}

/// One thing that is wrong in a flow, the project file or an option.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mistake {
    /// Its kind, such as `unknown_column`. Unlike the message, it is the same in every release.
    pub code: String,
    /// The file that it is in, if any.
    pub file: Option<String>,
    /// Counted from 1.
    pub line: Option<usize>,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub help: Vec<String>,
}

impl Error {
    /// What kind of thing went wrong.
    pub fn kind(&self) -> &ErrorKind {
        &self.kind
    }

    /// All that were found. It is empty unless the kind is [`ErrorKind::Mistake`].
    pub fn mistakes(&self) -> &[Mistake] {
        &self.mistakes
    }

    pub(crate) fn misuse(text: String) -> Self {
        Self { text: text.clone(), ..Self::new(&Failure::usage(text)) }
    }

    /// The failure must have been scrubbed.
    pub(crate) fn new(failure: &Failure) -> Self {
        let text = unstyled(&failure.text());
        let cause = match failure {
            Failure::Failed { cause, .. } => cause,
            Failure::Mistakes(all) => {
                return Self { kind: ErrorKind::Mistake, text, mistakes: all.iter().map(Mistake::new).collect() };
            }
        };
        let kind = match cause {
            Cause::Data => ErrorKind::Data,
            Cause::Database(datastore) => ErrorKind::Database { datastore: datastore.clone() },
            Cause::File => ErrorKind::File,
            Cause::Interrupted => ErrorKind::Interrupted,
            Cause::Unfinished => ErrorKind::Unfinished,
            Cause::Other => ErrorKind::Other,
        };
        Self { kind, text, mistakes: Vec::new() }
    }
}

impl Mistake {
    fn new(failure::Mistake { code, location, message, help }: &failure::Mistake) -> Self {
        Self {
            code: code.name(),
            file: location.as_ref().map(|location| location.file.clone()),
            line: location.as_ref().and_then(|location| location.line.as_ref()).map(|line| line.number),
            message: message.clone(),
            help: help.clone(),
        }
    }
}

/// Does the work of one call on a thread of its own. Its failure is scrubbed of the secrets that it met.
pub(crate) fn attempt<T: Send>(work: impl FnOnce(Secrets) -> Result<T, Failure> + Send) -> Result<T, Error> {
    let secrets = Secrets::default();
    on_large_stack(|| work(secrets.clone())).flatten().map_err(|failure| Error::new(&failure.without(&secrets)))
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// The same as `Display`, so that a failed `unwrap` can be read.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for Error {}
