use std::path::PathBuf;

pub use downdraft_dialects::values::moment::DateOrder;
pub use downdraft_dialects::values::number::DecimalMark;
use downdraft_dialects::{Type, Value};

use super::Location;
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
    pub delimiter: Option<String>,
    pub quote: Option<Quote>,
    pub escape: Option<char>,
    pub line_end: Option<LineEnd>,
    /// In characters. Only [`FileFormat::Fixed`] has any.
    pub widths: Vec<(Name, usize)>,
    /// Whether a line may be shorter than its widths.
    pub ragged: Option<bool>,
    pub header: Option<Header>,
    /// How many rows after the header are not data.
    pub skip: Option<usize>,
    pub empty_rows: Option<Treatment>,
    pub repeated_header: Option<Treatment>,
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
    Fixed,
    Parquet,
    JsonLines,
    Xlsx,
}

impl FileFormat {
    /// The format that the extension implies.
    pub fn of_path(path: &str) -> Option<Self> {
        match path.to_lowercase().trim_end_matches(".gz").rsplit_once('.')?.1 {
            "csv" | "txt" | "dat" | "psv" => Some(Self::Csv),
            "tsv" | "tab" => Some(Self::Tsv),
            "parquet" | "pq" => Some(Self::Parquet),
            "jsonl" | "ndjson" | "json" => Some(Self::JsonLines),
            "xlsx" | "xlsm" => Some(Self::Xlsx),
            _ => None,
        }
    }
}

/// Whether an entry of `widths` only takes up room.
pub fn is_filler(name: &Name) -> bool {
    name.text.starts_with('_')
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quote {
    /// `quote: none`
    Never,
    Mark(char),
}

impl Quote {
    pub const USUAL: Self = Self::Mark('"');

    pub fn mark(self) -> Option<char> {
        if let Self::Mark(mark) = self { Some(mark) } else { None }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LineEnd {
    #[default]
    Lf,
    CrLf,
}

/// What becomes of a row that may or may not be data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    Keep,
    Skip,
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

impl FileSpec {
    /// `None` if only the names of a glob's files can tell.
    pub fn known_format(&self) -> Option<FileFormat> {
        self.format.or_else(|| FileFormat::of_path(&self.path))
    }

    pub fn is_local(&self) -> bool {
        Location::of(&self.folder, &self.path).is_local()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FoundFile {
    /// Relative to the flow's folder, or a URL.
    pub path: String,
    /// For a file in S3.
    pub object: Option<ObjectVersion>,
    /// One for each of [`FileInfo::columns`] that the files have.
    pub spellings: Vec<Spelling>,
    /// One for each of the last columns, which `key=value` folders give.
    pub folder_values: Vec<Value>,
    /// Why the file cannot be read. That fails only a run whose conditions do not skip its folder.
    pub problem: Option<String>,
}

/// An object as it was listed. A run reads this version, or fails.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectVersion {
    pub bytes: u64,
    pub etag: Option<String>,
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
    pub header: Option<bool>,
    pub text: Box<TextLayout>,
    /// Keeps text that starts like a formula as text.
    pub spreadsheet: bool,
    pub sheet: Option<String>,
}

/// How a target in a text format looks.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TextLayout {
    pub delimiter: Option<String>,
    pub quote: Option<Quote>,
    pub escape: Option<char>,
    pub line_end: LineEnd,
    /// In characters. Only [`FileFormat::Fixed`] has any.
    pub widths: Vec<(Name, usize)>,
    pub encoding: Option<String>,
    pub decimal: Option<char>,
    pub date_format: Option<String>,
    /// The text that stands for NULL.
    pub null: Option<String>,
}
