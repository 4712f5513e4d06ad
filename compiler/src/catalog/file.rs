use std::path::PathBuf;

use downdraft_dialects::Type;

use crate::name::Name;

/// A file source as the flow describes it.
#[derive(Clone, Debug, PartialEq)]
pub struct FileSpec {
    /// The flow's folder.
    pub folder: PathBuf,
    /// Relative to `folder`, with parameters and the date filled in. May be a glob.
    pub path: String,
    pub format: Option<FileFormat>,
    pub columns: Vec<(Name, Type)>,
    pub delimiter: Option<char>,
    pub header: Option<Header>,
    pub decimal: Option<char>,
    pub date_format: Option<String>,
    pub sheet: Option<String>,
    pub encoding: Option<String>,
    pub sorted_by: Vec<Name>,
    pub on_error: OnError,
    pub optional: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileFormat {
    Csv,
    Tsv,
    Parquet,
    JsonLines,
    Xlsx,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Header {
    /// `header: false`
    Absent,
    /// `header: true`
    Present,
    /// `header: 3`, counted from 1.
    OnLine(u64),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnError {
    #[default]
    Fail,
    Reject,
}

/// What the runtime found in the files of a [`FileSpec`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FileInfo {
    /// A declared column has its declared name.
    pub columns: Vec<(String, Type)>,
    pub bytes: u64,
    /// An estimate.
    pub rows: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FileTarget {
    pub folder: PathBuf,
    pub path: String,
    pub format: Option<FileFormat>,
    pub delimiter: Option<char>,
    /// Keeps text that starts like a formula as text.
    pub spreadsheet: bool,
}
