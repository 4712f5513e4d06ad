//! Buckets of S3, and of the servers that speak its protocol.

mod advice;
mod download;
mod settings;
mod upload;

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::sync::Arc;

use downdraft_compiler::catalog::{Location, ObjectVersion};
use futures::executor::block_on;
use glob::Pattern;
use object_store::aws::AmazonS3;
use object_store::list::{PaginatedListOptions, PaginatedListResult, PaginatedListStore};
use object_store::path::Path;
use object_store::{HeaderMap, ObjectMeta, ObjectStoreExt};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;
use tokio::task::coop::unconstrained;

pub use self::download::Download;
use self::settings::Settings;
pub use self::upload::{Replaces, Upload};
use super::{MATCHING, is_a_folder, is_excel_lock};

const MOST_REQUESTS: usize = 32;

pub struct Bucket {
    settings: Settings,
    client: AmazonS3,
    runtime: Handle,
    free_requests: Arc<Semaphore>,
}

/// A request under way. Dropping it ends it.
struct Request<T>(JoinHandle<object_store::Result<T>>);

impl Bucket {
    pub fn new(name: &str, variables: &HashMap<String, String>, runtime: Handle) -> io::Result<Self> {
        let settings = Settings::read(name, variables).map_err(io::Error::other)?;
        let client = settings.client(HeaderMap::new())?;
        Ok(Self { settings, client, runtime, free_requests: Arc::new(Semaphore::new(MOST_REQUESTS)) })
    }

    /// The objects that a key or a glob means, by key.
    pub fn matches(&self, pattern: &str) -> io::Result<BTreeMap<String, ObjectVersion>> {
        let Some(fixed) = pattern.find(['*', '?', '[']) else { return self.find(pattern) };
        let is_in_one_folder = !pattern[fixed..].contains('/') && !pattern.contains("**");
        let delimiter = is_in_one_folder.then(|| "/".into());
        let (mut listed, mut options) = (BTreeMap::new(), PaginatedListOptions { delimiter, ..Default::default() });
        loop {
            let page = self.page(&pattern[..fixed], options.clone())?;
            listed.extend(page.result.objects.into_iter().map(entry));
            options.page_token = page.page_token;
            if options.page_token.is_none() {
                break;
            }
        }
        if let Some(literal) = listed.remove_entry(pattern) {
            return Ok(BTreeMap::from([literal]));
        }
        let glob = Pattern::new(pattern).map_err(|error| io::Error::other(error.msg))?;
        // Some tools put an empty object in the place of each folder.
        let is_folder = |key: &str| {
            let inside = format!("{key}/");
            listed.range(inside.clone()..).next().is_some_and(|(next, _)| next.starts_with(&inside))
        };
        let is_wanted = |(key, object): &(&String, &ObjectVersion)| {
            let name = key.rsplit('/').next().unwrap_or_default();
            glob.matches_with(key, MATCHING) && !is_excel_lock(name) && !(object.bytes == 0 && is_folder(key))
        };
        Ok(listed.iter().filter(is_wanted).map(|(key, object)| (key.clone(), object.clone())).collect())
    }

    fn find(&self, key: &str) -> io::Result<BTreeMap<String, ObjectVersion>> {
        let folder = Location::S3 { bucket: self.settings.bucket.clone(), key: key.to_owned() }.to_string();
        if key.is_empty() || key.ends_with('/') {
            return Err(is_a_folder(&folder));
        }
        let (client, path) = (self.client.clone(), object_path(key)?);
        let head = self.start(async move {
            match client.head(&path).await {
                Err(object_store::Error::NotFound { .. }) => Ok(None),
                found => found.map(Some),
            }
        });
        if let Some(object) = self.finish(head)? {
            return Ok(BTreeMap::from([entry(object)]));
        }
        // A missing bucket gave the same answer, and must not pass for a missing file. A listing tells them apart.
        let inside = self.page(&format!("{key}/"), PaginatedListOptions { max_keys: Some(1), ..Default::default() })?;
        if inside.result.objects.is_empty() { Ok(BTreeMap::new()) } else { Err(is_a_folder(&folder)) }
    }

    fn page(&self, prefix: &str, options: PaginatedListOptions) -> io::Result<PaginatedListResult> {
        let (client, prefix) = (self.client.clone(), prefix.to_owned());
        self.finish(self.start(async move { client.list_paginated(Some(&prefix), options).await }))
    }

    fn start<T: Send + 'static>(
        &self,
        request: impl Future<Output = object_store::Result<T>> + Send + 'static,
    ) -> Request<T> {
        let free_requests = self.free_requests.clone();
        Request(self.runtime.spawn(async move {
            let _permit = free_requests.acquire().await;
            request.await
        }))
    }

    fn finish<T>(&self, request: Request<T>) -> io::Result<T> {
        // Inside a task, tokio would make this yield to a scheduler that it is blocking.
        block_on(unconstrained(self.answer(request)))
    }

    async fn answer<T>(&self, mut request: Request<T>) -> io::Result<T> {
        let answer = (&mut request.0).await.map_err(|_| io::Error::other("a request to S3 was given up"))?;
        answer.map_err(|error| io::Error::other(advice::explained(&error, &self.settings)))
    }
}

impl<T> Drop for Request<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

fn entry(object: ObjectMeta) -> (String, ObjectVersion) {
    (object.location.to_string(), ObjectVersion { bytes: object.size, etag: object.e_tag })
}

fn object_path(key: &str) -> io::Result<Path> {
    Path::parse(key)
        .map_err(|_| io::Error::other("a key cannot have `//`, a folder `.` or `..`, or a control character"))
}
