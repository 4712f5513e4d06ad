//! Folders named `key=value`, which are columns where a glob's wildcards match them.

use std::collections::{HashMap, HashSet};

use arrow::array::StringArray;
use downdraft_compiler::catalog::{FileInfo, FileSpec, FoundFile, Location, Spelling, TypeOrigin};
use downdraft_compiler::ir::{FileField, FileScan};
use downdraft_dialects::{Type, Value};
use itertools::Itertools;
use percent_encoding::percent_decode_str;

use super::block::{Block, Kind, Row, Span, excerpt};
use super::convert::Converter;
use super::describe::date_format;
use super::names::{arrange, arrange_declared};
use crate::batch::{array_of, batch, value_at};
use crate::engine::Scope;
use crate::error::{Error, Result};

/// How Hive, Spark and Arrow write NULL in a folder's name.
const NULL_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";

/// The columns that a source's folders give.
pub struct Folders {
    keys: Vec<String>,
    /// For each file, its values by key.
    values: Vec<HashMap<String, String>>,
}

impl Folders {
    pub fn of(spec: &FileSpec, files: &[FoundFile]) -> Self {
        let fixed_part = spec.path.split(['*', '?', '[']).next().unwrap_or_default();
        // The name makes the fixed part a file's path, whether it ends with a folder or inside a name.
        let fixed = pairs(spec, &format!("{fixed_part}_")).len();
        let below = |file: &FoundFile| if file.path == spec.path { Vec::new() } else { pairs(spec, &file.path) };
        let pairs: Vec<Vec<_>> = files.iter().map(|file| below(file).into_iter().skip(fixed).collect()).collect();
        let keys = pairs.iter().flatten().map(|(key, _)| key).unique().cloned().collect();
        Self { keys, values: pairs.into_iter().map(HashMap::from_iter).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// Drops the keys that the files have as columns too, and says whether there were any.
    pub fn give_way_to(&mut self, info: &FileInfo, spec: &FileSpec) -> bool {
        let in_files = arrange(info.columns.iter().map(|(name, _)| name.as_str()), &self.keys, spec);
        let taken: HashSet<_> = in_files.into_iter().flatten().map(|key| self.keys[key].clone()).collect();
        self.keys.retain(|key| !taken.contains(key));
        !taken.is_empty()
    }

    /// The source as its files must fit it: without the declared columns that folders give.
    pub fn spec_of_files(&self, spec: &FileSpec) -> FileSpec {
        let declared = spec.columns.iter().zip(arrange_declared(&self.keys, spec));
        let columns = declared.filter(|(_, key)| key.is_none()).map(|(column, _)| column.clone()).collect();
        FileSpec { columns, ..spec.clone() }
    }

    /// Adds the columns after those of the files.
    pub fn add_to(&self, info: &mut FileInfo, spec: &FileSpec) -> Result<()> {
        let declared = arrange_declared(&self.keys, spec);
        for (position, key) in self.keys.iter().enumerate() {
            let texts = self.texts(key, &info.files)?;
            let (name, ty, origin) = match declared.iter().position(|own| *own == Some(position)) {
                Some(column) => (&spec.columns[column].0.text, spec.columns[column].1.clone(), TypeOrigin::Declared),
                None => (key, type_of(&texts), TypeOrigin::Inferred),
            };
            let (spelling, date_format) = (Spelling::default(), date_format(spec)?);
            let converter =
                Converter { ty: &ty, origin: TypeOrigin::Declared, spelling, date_format: date_format.as_ref() };
            let (values, misfits) = converter.convert(&block_of(&texts), 0);
            if let Some(&(file, _)) = misfits.first() {
                let (path, value) = (&info.files[file].path, excerpt(texts.value(file)));
                return Err(Error::File(format!("{path}: {value} in the folder `{key}=` is not a valid {ty}")));
            }
            for (row, file) in info.files.iter_mut().enumerate() {
                file.folder_values.push(value_at(&values, row));
            }
            info.columns.push((name.clone(), ty));
            info.origins.push(origin);
        }
        Ok(())
    }

    fn texts(&self, key: &str, files: &[FoundFile]) -> Result<StringArray> {
        let texts = self.values.iter().zip(files).map(|(values, file)| match values.get(key) {
            Some(text) => Ok(Some(text).filter(|text| *text != NULL_VALUE)),
            None => Err(Error::File(format!(
                "{}: the other files are in folders `{key}=...`, and this one is not; move it, or narrow the glob",
                file.path
            ))),
        });
        texts.collect()
    }
}

/// The keys and values in the folders of a file's whole path.
fn pairs(spec: &FileSpec, path: &str) -> Vec<(String, String)> {
    let whole = match Location::of(&spec.folder, path) {
        Location::Local(path) => std::path::absolute(&path).unwrap_or(path).to_string_lossy().into_owned(),
        Location::S3 { key, .. } => key,
    };
    let decoded = |text: &str| percent_decode_str(text).decode_utf8().map_or_else(|_| text.to_owned(), String::from);
    let folders = whole.split(std::path::is_separator).dropping_back(1);
    let pairs = folders.filter_map(|folder| folder.split_once('=')).filter(|(key, _)| !key.is_empty());
    pairs.map(|(key, value)| (decoded(key), decoded(value))).collect()
}

/// The type that gives each value back as it is written, so that `01` stays text.
fn type_of(texts: &StringArray) -> Type {
    let holds = |ty: &Type| {
        let is_kept = |text| Value::parse(text, ty).is_some_and(|value| value.to_string() == text);
        texts.iter().flatten().next().is_some() && texts.iter().flatten().all(is_kept)
    };
    [Type::BigInt, Type::Date, Type::Timestamp(6), Type::Boolean].into_iter().find(holds).unwrap_or(Type::Text)
}

fn block_of(texts: &StringArray) -> Block {
    let mut block = Block::default();
    for (row, text) in texts.iter().enumerate() {
        let raw = block.store(text.unwrap_or_default());
        block.spans.push(if text.is_some() { Span::new(raw.clone(), Kind::Plain) } else { Span::NULL });
        block.rows.push(Row { line: 1, raw, cells: row..row + 1, problem: None });
    }
    block
}

/// The position in [`FileInfo::columns`] of the first column that folders give.
pub fn first_column(info: &FileInfo) -> usize {
    info.columns.len() - info.files.first().map_or(0, |file| file.folder_values.len())
}

/// The files whose folders and path can meet the scan's conditions.
pub fn needed_files(scan: &FileScan) -> Result<Vec<usize>> {
    let (files, first) = (&scan.info.files, first_column(&scan.info));
    let (mut columns, mut arrays) = (Vec::new(), Vec::new());
    for (column, field) in &scan.columns {
        let values: Vec<_> = match field {
            FileField::Data(own) if *own >= first => {
                files.iter().map(|file| file.folder_values[own - first].clone()).collect()
            }
            FileField::Path => files.iter().map(|file| Value::Text(file.path.as_str().into())).collect(),
            _ => continue,
        };
        columns.push(column.clone());
        arrays.push(array_of(&values, &column.ty));
    }
    let row_for_each_file = batch(arrays, files.len())?;
    let scope = Scope::new(&columns, &row_for_each_file);
    let answerable = scan.hints.iter().filter(|hint| hint.columns().into_iter().all(|column| columns.contains(column)));
    // A condition that fails here skips nothing, since its rows may never reach it.
    let verdicts: Vec<_> = answerable.filter_map(|hint| scope.passing(hint).ok()).collect();
    Ok((0..files.len()).filter(|file| verdicts.iter().all(|passing| passing.value(*file))).collect())
}
