//! One file of a source: its format, and its bytes.

use std::fmt::Display;
use std::path::Path;

use downdraft_compiler::catalog::{FileFormat, FileSpec, FoundFile, Location, ObjectVersion};

use super::storage::{Input, Storage};
use crate::error::{Error, Result};

#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub spec: &'a FileSpec,
    /// Relative to the flow's folder, or a URL.
    pub path: &'a str,
    pub object: Option<&'a ObjectVersion>,
    pub storage: &'a Storage,
}

pub fn is_gzip(path: &str) -> bool {
    Path::new(path).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

/// The stated format, else the one that the extension implies.
pub fn format_of(path: &str, stated: Option<FileFormat>) -> Result<FileFormat> {
    match stated.or_else(|| FileFormat::of_path(path)) {
        None => Err(Error::File(format!(
            "{path}: the extension does not tell the format; set `format` to csv, tsv, fixed, parquet, jsonl or xlsx"
        ))),
        Some(FileFormat::Parquet | FileFormat::Xlsx) if is_gzip(path) => {
            Err(Error::File(format!("{path}: this format is compressed already, and cannot be used through gzip")))
        }
        Some(format) => Ok(format),
    }
}

impl<'a> Source<'a> {
    pub fn new(spec: &'a FileSpec, file: &'a FoundFile, storage: &'a Storage) -> Self {
        Self { spec, path: &file.path, object: file.object.as_ref(), storage }
    }

    pub fn format(&self) -> Result<FileFormat> {
        format_of(self.path, self.spec.format)
    }

    pub fn open(&self) -> Result<Input> {
        self.storage.open(&Location::of(&self.spec.folder, self.path), self.object).map_err(|error| self.error(error))
    }

    pub fn size(&self) -> Result<u64> {
        Ok(self.open()?.size())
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
