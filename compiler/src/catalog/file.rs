use std::path::PathBuf;

use downdraft_dialects::Type;
pub use downdraft_dialects::values::moment::DateOrder;
pub use downdraft_dialects::values::number::DecimalMark;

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
    /// How many rows at the end are not data.
    pub footer: Option<usize>,
    /// Texts that stand for NULL.
    pub nulls: Vec<String>,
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
    /// One for each of `columns`.
    pub origins: Vec<TypeOrigin>,
    /// In the order in which they are read.
    pub files: Vec<FoundFile>,
    /// Only a sample was read, so other rows may not match these types.
    pub sampled: bool,
}

/// Where a column's type comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeOrigin {
    /// The flow or the file's own schema states it. Values are converted to it.
    Declared,
    /// It holds every value that was seen, unchanged.
    Inferred,
    /// No value was seen, so it is `text`.
    Assumed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FoundFile {
    /// Relative to the flow's folder.
    pub path: String,
    /// One for each of [`FileInfo::columns`].
    pub spellings: Vec<Spelling>,
}

/// A column's number and date format. Where it is unknown, each value must be unambiguous.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spelling {
    pub decimal: Option<DecimalMark>,
    pub order: Option<DateOrder>,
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
