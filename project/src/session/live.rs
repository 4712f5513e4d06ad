//! A blocking wrapper around the runtime's async session.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use downdraft_compiler::catalog::{Catalog, FileSpec, Location, Needs};
use downdraft_compiler::plan::Plan;
use downdraft_compiler::project::DatastoreSettings;
use downdraft_runtime::error::Error;
use downdraft_runtime::run::{self, Outcome, RunOptions, Turn};
use tokio::runtime::{Builder, Handle, Runtime};

use super::RefusedSql;
use crate::failure::{Cause, Failure, Result};
use crate::settings::Settings;

/// The engine recurses as deep as its plans.
const ENGINE_STACK_BYTES: usize = 32 << 20;

/// A thread that is stuck in a file or a driver is left behind after this.
const LONGEST_SHUTDOWN: Duration = Duration::from_secs(2);

pub struct Session {
    databases: run::Session,
    pub options: RunOptions,
    /// `None` only while it is dropped.
    runtime: Option<Runtime>,
}

impl Session {
    /// Connects to nothing yet. Paths in URLs are relative to `folder`.
    pub fn new(
        datastores: Vec<DatastoreSettings>,
        folder: &Path,
        variables: &HashMap<String, String>,
        settings: &Settings,
    ) -> Result<Self> {
        let databases = run::Session::new(datastores, folder, variables)?;
        let runtime = Builder::new_multi_thread().enable_all().thread_stack_size(ENGINE_STACK_BYTES).build();
        let runtime = Some(runtime.map_err(|error| Failure::failed(format!("cannot start threads: {error}")))?);
        let options = RunOptions {
            memory_limit: settings.memory_limit,
            spill_dir: settings.spill_dir.clone(),
            lock_timeout: settings.lock_timeout,
            cancellation: settings.cancellation.clone(),
            ..RunOptions::default()
        };
        Ok(Self { databases, options, runtime })
    }

    /// Every datastore, with no tables.
    pub fn datastores(&self) -> Catalog {
        self.databases.datastores()
    }

    pub fn describe(&self, needs: &Needs, whole_files: bool, refused: RefusedSql) -> Result<Catalog> {
        self.runtime().block_on(self.databases.describe(needs, whole_files, &self.options)).map_err(|error| {
            let Error::Step { step, datastore, message } = &error else { return error.into() };
            refused(step, datastore, message).unwrap_or_else(|| error.into())
        })
    }

    pub fn has_arrived(&self, spec: &FileSpec) -> bool {
        self.runtime().block_on(self.databases.has_arrived(spec, &self.options))
    }

    /// Waits until no other run writes these files. Each comes with its name in the flow.
    pub fn take_turns(&self, targets: &[(Location, &str)], options: &RunOptions) -> Result<Vec<Turn>> {
        Ok(self.runtime().block_on(run::take_turns(targets, options))?)
    }

    pub fn run(&self, plan: &Plan, options: &RunOptions) -> std::result::Result<Outcome, Error> {
        self.runtime().block_on(self.databases.run(plan, options))
    }

    pub fn handle(&self) -> &Handle {
        self.runtime().handle()
    }

    fn runtime(&self) -> &Runtime {
        self.runtime.as_ref().expect("the runtime lives as long as the session")
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let Some(runtime) = self.runtime.take() else { return };
        runtime.block_on(self.databases.close());
        // `shutdown_background` would detach threads as they end, in which glibc can crash.
        runtime.shutdown_timeout(LONGEST_SHUTDOWN);
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let cause = match &error {
            Error::Data(_) => Cause::Data,
            Error::Database { datastore, .. } | Error::Step { datastore, .. } => Cause::Database(datastore.clone()),
            Error::File(_) | Error::SampleContradicted(_) => Cause::File,
            Error::Interrupted => Cause::Interrupted,
            Error::Unfinished { .. } => Cause::Unfinished,
            _ => Cause::Other,
        };
        Self::Failed { cause, message: error.to_string() }
    }
}
