//! Finds the files that a path means, and opens them.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use downdraft_compiler::catalog::{FileFormat, FileSpec};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use glob::{MatchOptions, Pattern};

use crate::error::{Error, Result};

/// One file of a source.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub spec: &'a FileSpec,
    /// Relative to the flow's folder.
    pub path: &'a str,
}

/// The paths that the source matches, in the order of their names.
pub fn matching_paths(spec: &FileSpec) -> Result<Vec<String>> {
    let whole = Source { spec, path: &spec.path };
    let literal = spec.folder.join(&spec.path);
    if literal.is_dir() {
        return Err(whole.error(format!("this is a folder; name its files, as in `{}/*.csv`", spec.path)));
    }
    if literal.exists() {
        return Ok(vec![spec.path.clone()]);
    }
    let folder = std::path::absolute(spec.folder.join(".")).map_err(|error| whole.error(error))?;
    let pattern = Path::new(&Pattern::escape(&folder.to_string_lossy())).join(&spec.path);
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let mut paths = Vec::new();
    for entry in glob::glob_with(&pattern.to_string_lossy(), options).map_err(|error| whole.error(error.msg))? {
        let path = entry.map_err(|error| whole.error(error))?;
        let is_excel_lock = path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("~$"));
        if path.is_file() && !is_excel_lock {
            paths.push(path.strip_prefix(&folder).unwrap_or(&path).to_string_lossy().into_owned());
        }
    }
    if paths.is_empty() && !spec.optional {
        let place =
            if Path::new(&spec.path).is_absolute() { String::new() } else { format!(" in {}", folder.display()) };
        return Err(whole.error(format!("no such file{place}; set `optional: true` if it may be missing")));
    }
    paths.sort();
    Ok(paths)
}

pub fn is_gzip(path: &str) -> bool {
    Path::new(path).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

/// The stated format, else the one that the extension implies.
pub fn format_of(path: &str, stated: Option<FileFormat>) -> Result<FileFormat> {
    let lower = path.to_lowercase();
    let implied = || match lower.trim_end_matches(".gz").rsplit_once('.')?.1 {
        "csv" | "txt" | "dat" | "psv" => Some(FileFormat::Csv),
        "tsv" | "tab" => Some(FileFormat::Tsv),
        "parquet" | "pq" => Some(FileFormat::Parquet),
        "jsonl" | "ndjson" | "json" => Some(FileFormat::JsonLines),
        "xlsx" | "xlsm" => Some(FileFormat::Xlsx),
        _ => None,
    };
    match stated.or_else(implied) {
        None => Err(Error::File(format!(
            "{path}: the extension does not tell the format; set `format` to csv, tsv, parquet, jsonl or xlsx"
        ))),
        Some(FileFormat::Parquet | FileFormat::Xlsx) if is_gzip(path) => {
            Err(Error::File(format!("{path}: this format is compressed already, and cannot be used through gzip")))
        }
        Some(format) => Ok(format),
    }
}

impl Source<'_> {
    pub fn format(&self) -> Result<FileFormat> {
        format_of(self.path, self.spec.format)
    }

    pub fn open(&self) -> Result<File> {
        File::open(self.spec.folder.join(self.path)).map_err(|error| self.error(error))
    }

    pub fn size(&self) -> Result<u64> {
        Ok(self.open()?.metadata().map_err(|error| self.error(error))?.len())
    }

    /// The file as UTF-8. A file that claims to be that already is passed on unchecked, so that its reader can name
    /// the line of a bad byte.
    pub fn open_text(&self) -> Result<impl Read + use<>> {
        let known = |label: &str| {
            Encoding::for_label_no_replacement(label.as_bytes())
                .or_else(|| Encoding::for_label_no_replacement(label.replace(['-', '_'], "").as_bytes()))
                .ok_or_else(|| self.error(format!("`encoding: {label}` is unknown; try windows-1252 or utf-16le")))
        };
        let encoding = self.spec.encoding.as_deref().map(known).transpose()?.filter(|encoding| *encoding != UTF_8);
        let file = self.open()?;
        let bytes: Box<dyn Read> =
            if is_gzip(self.path) { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
        Ok(DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .utf8_passthru(true)
            .strip_bom(encoding.is_none())
            .build(bytes))
    }

    pub fn error(&self, cause: impl Display) -> Error {
        Error::File(format!("{}: {cause}", self.path))
    }

    pub fn at(&self, line: u64, cause: impl Display) -> String {
        let unit = if matches!(self.format(), Ok(FileFormat::Parquet | FileFormat::Xlsx)) { "row" } else { "line" };
        format!("{}, {unit} {line}: {cause}", self.path)
    }

    pub fn error_at(&self, line: u64, cause: impl Display) -> Error {
        Error::File(self.at(line, cause))
    }
}
