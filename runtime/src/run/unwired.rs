//! Refuses what needs the engine, until it is built.
#![allow(unused_variables, dead_code, clippy::unused_async)]

use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::RecordBatch;
use downdraft_compiler::ir::{Column, FileScan, Op, Rel, SharedId, Transfer};
use downdraft_compiler::plan::{Fetch, NarrowedFetch};
use downdraft_dialects::Value;
use futures::{StreamExt, TryStreamExt, stream};

use crate::batch::Batches;
use crate::error::{Error, Result};

pub trait Sources: Send + Sync {
    fn fetch(&self, fetch: &Fetch) -> Batches;
    fn file(&self, scan: &FileScan) -> Batches;
    fn lookup(&self, lookup: &Fetch, keys: RecordBatch) -> Batches;
}

#[derive(Clone)]
pub struct Engine;

fn missing() -> Error {
    Error::Engine("this flow needs the engine, which is not built yet".into())
}

impl Engine {
    pub fn new(_: Option<u64>, _: Option<PathBuf>) -> Result<Self> {
        Ok(Self)
    }
    pub fn stream(&self, rel: &Rel, sources: Arc<dyn Sources>) -> Batches {
        match &*rel.op {
            Op::Fetch(fetch) => sources.fetch(fetch),
            Op::File(scan) => sources.file(scan),
            _ => stream::iter([Err(missing())]).boxed(),
        }
    }
    pub async fn hold(&self, _: SharedId, _: Vec<Column>, _: Batches, _: Option<&Transfer>) -> Result<u64> {
        Err(missing())
    }
    pub fn release(&self, _: SharedId) {}
    pub fn scalar(&self, _: SharedId) -> Result<Value> {
        Err(missing())
    }
    pub async fn keys(&self, _: &NarrowedFetch) -> Result<Option<RecordBatch>> {
        Ok(None)
    }
    pub async fn spool(&self, rows: Batches) -> Result<Batches> {
        Ok(stream::iter(rows.try_collect::<Vec<_>>().await?).map(Ok).boxed())
    }
    pub fn close(&self) {}
}
