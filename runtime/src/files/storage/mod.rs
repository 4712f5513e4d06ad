//! Where files are: on a disk, behind a pipe, or in S3. All calls block.

mod input;
mod local;
mod s3;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use downdraft_compiler::catalog::{FileSpec, FoundFile, Location, ObjectVersion};
use glob::MatchOptions;
use tokio::runtime::Handle;

pub use self::input::Input;
use self::local::Pipes;
use self::s3::{Bucket, Download};
pub use self::s3::{Replaces, Upload};
use crate::error::{Error, Result};

const MATCHING: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

/// What the runs of one session share.
pub struct Stores {
    /// Those that begin with `AWS_`.
    variables: HashMap<String, String>,
    buckets: Mutex<HashMap<String, Arc<Bucket>>>,
    pipes: Pipes,
}

/// The means by which one run reaches its files.
#[derive(Clone)]
pub struct Storage {
    stores: Arc<Stores>,
    runtime: Handle,
    spill_dir: Option<PathBuf>,
}

impl Stores {
    pub fn new(variables: &HashMap<String, String>) -> Self {
        let for_s3 = variables.iter().filter(|(name, value)| name.starts_with("AWS_") && !value.trim().is_empty());
        let variables = for_s3.map(|(name, value)| (name.clone(), value.trim().to_owned())).collect();
        Self { variables, buckets: Mutex::default(), pipes: Pipes::default() }
    }
}

impl Storage {
    /// Must be called inside a tokio runtime, which then carries the requests.
    pub fn new(stores: Arc<Stores>, spill_dir: Option<PathBuf>) -> Self {
        Self { stores, runtime: Handle::current(), spill_dir }
    }

    /// The files that a source matches, in the order of their names.
    pub fn list(&self, spec: &FileSpec) -> Result<Vec<FoundFile>> {
        let failed = |cause: String| Error::File(format!("{}: {cause}", spec.path));
        let mut files = self.matches(spec).map_err(|error| failed(error.to_string()))?;
        if files.is_empty() && !spec.optional {
            let place = local::searched_folder(spec).map(|folder| format!(" in {}", folder.display()));
            let place = place.unwrap_or_default();
            return Err(failed(format!("no such file{place}; set `optional: true` if it may be missing")));
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(files)
    }

    /// Whether describing the source would tell more than its declared columns do, and take nothing from a pipe.
    pub fn has_arrived(&self, spec: &FileSpec) -> bool {
        let is_stored = |file: &FoundFile| file.object.is_some() || spec.folder.join(&file.path).is_file();
        self.matches(spec).map_or(true, |files| files.iter().any(is_stored))
    }

    fn matches(&self, spec: &FileSpec) -> io::Result<Vec<FoundFile>> {
        let Location::S3 { bucket, key } = Location::of(&spec.folder, &spec.path) else {
            return Ok(local::matches(spec)?
                .into_iter()
                .map(|path| FoundFile { path, ..FoundFile::default() })
                .collect());
        };
        let found = |(key, object)| {
            let path = Location::S3 { bucket: bucket.clone(), key }.to_string();
            FoundFile { path, object: Some(object), ..FoundFile::default() }
        };
        Ok(self.bucket(&bucket)?.matches(&key)?.into_iter().map(found).collect())
    }

    /// `object` is what [`Storage::list`] found in S3.
    pub fn open(&self, location: &Location, object: Option<&ObjectVersion>) -> io::Result<Input> {
        match (location, object) {
            (Location::Local(path), _) if fs::metadata(path)?.is_file() => {
                Input::of_file(Arc::new(File::open(path)?.into()))
            }
            (Location::Local(path), _) => Input::of_file(self.stores.pipes.copy_of(path, &self.scratch_folder()?)?),
            (Location::S3 { bucket, key }, Some(object)) => {
                Ok(Input::of_object(Download::new(self.bucket(bucket)?, key, object)?))
            }
            (Location::S3 { .. }, None) => Err(io::ErrorKind::NotFound.into()),
        }
    }

    /// For temporary files that have no name.
    pub fn scratch_folder(&self) -> io::Result<PathBuf> {
        let folder = self.spill_dir.clone().unwrap_or_else(std::env::temp_dir);
        fs::create_dir_all(&folder).map(|()| folder)
    }

    fn bucket(&self, name: &str) -> io::Result<Arc<Bucket>> {
        let mut buckets = locked(&self.stores.buckets);
        if let Some(bucket) = buckets.get(name) {
            return Ok(bucket.clone());
        }
        let bucket = Arc::new(Bucket::new(name, &self.stores.variables, self.runtime.clone())?);
        buckets.insert(name.to_owned(), bucket.clone());
        Ok(bucket)
    }
}

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn is_a_folder(path: &str) -> io::Error {
    io::Error::other(format!("this is a folder; name its files, as in `{}/*.csv`", path.trim_end_matches('/')))
}

/// Excel keeps such a file beside a workbook while that is open.
fn is_excel_lock(name: &str) -> bool {
    name.starts_with("~$")
}
