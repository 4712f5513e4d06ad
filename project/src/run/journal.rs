//! Writes a run's record as it goes, a line at a time. A commit that must not be repeated is on disk before it is made.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use downdraft_runtime::run::{Commit, Counts, Journal};

use crate::events::Observer;
use crate::failure::{Failure, Result};
use crate::records::{Claim, CommitRecord, Entry, FlowRecord, Records, RunOutcome, RunRecord, Status, TargetRecord};
use crate::secrets::Secrets;
use crate::workspace::{Footprint, Workspace};

pub struct RunJournal {
    records: Records,
    id: String,
    /// It looks alive, since this run holds its claim.
    resumes: Option<String>,
    began: Instant,
    /// `None` if the run is not recorded.
    file: Option<Mutex<File>>,
    /// Whether the record and the journal's name are known to be on disk.
    has_synced: AtomicBool,
    has_warned: AtomicBool,
    secrets: Secrets,
    observer: Observer,
}

impl RunJournal {
    /// A project's folder may be read-only, and the loads matter more than their record. So this only warns.
    pub fn begin(workspace: &Workspace, record: &RunRecord, observer: &Observer) -> (Arc<Self>, Option<Claim>) {
        let records = Records::of(&workspace.project.folder);
        let warn =
            |failure: Failure| observer.warn(&format!("this run is not recorded, and cannot be resumed: {failure}"));
        let claim = records.claim(&record.id).map_err(warn).ok().flatten();
        let file = claim.as_ref().and_then(|_| create(&records, record).map_err(warn).ok());
        let journal = Self {
            records,
            id: record.id.clone(),
            resumes: record.resumes.clone(),
            began: Instant::now(),
            file: file.map(Mutex::new),
            has_synced: AtomicBool::new(false),
            has_warned: AtomicBool::new(false),
            secrets: workspace.project.secrets.clone(),
            observer: observer.clone(),
        };
        (Arc::new(journal), claim)
    }

    /// Losing such a line costs at most a flow that runs again and changes nothing.
    pub fn note(&self, position: usize, flow: &FlowRecord) {
        if let Err(failure) = self.append(position, flow, false)
            && !self.has_warned.swap(true, Ordering::Relaxed)
        {
            self.observer.warn(&format!("the run's record is incomplete: {failure}"));
        }
    }

    /// Writes the final record. Returns whether the run can be resumed.
    pub fn end(&self, record: &mut RunRecord) -> bool {
        record.seconds = self.began.elapsed().as_secs_f64();
        match self.records.save(record) {
            Ok(()) => {
                let _ = fs::remove_file(self.records.journal_path(&self.id));
                return true;
            }
            Err(failure) if self.file.is_some() => {
                self.observer.warn(&format!("the run's record is not closed, and will show it as killed: {failure}"));
            }
            Err(_) if record.outcome == RunOutcome::Succeeded => _ = fs::remove_file(self.records.path(&self.id)),
            Err(_) => {}
        }
        self.file.is_some()
    }

    fn append(&self, position: usize, flow: &FlowRecord, is_durable: bool) -> Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        let entry = Entry { seconds: self.began.elapsed().as_secs_f64(), position, flow: flow.clone() };
        let write = || -> io::Result<()> {
            let mut file = lock(file);
            // The break comes first, since the line before may have been cut short.
            file.write_all(format!("\n{}", serde_json::to_string(&entry)?).as_bytes())?;
            if is_durable {
                file.sync_data()?;
                if !self.has_synced.swap(true, Ordering::Relaxed) {
                    let record = self.records.path(&self.id);
                    record.ancestors().take(2).for_each(sync);
                }
            }
            Ok(())
        };
        write().map_err(|error| Failure::cannot_write(&self.records.journal_path(&self.id), &error))
    }
}

fn create(records: &Records, record: &RunRecord) -> Result<File> {
    let (path, mut options) = (records.journal_path(&record.id), File::options());
    options.append(true).create(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let created = options.open(&path).map_err(|error| Failure::cannot_write(&path, &error));
    created.and_then(|file| records.save(record).map(|()| file)).inspect_err(|_| {
        // Even a full disk mostly takes an empty record, which keeps `--resume` from passing over this run.
        let _ = fs::rename(&path, records.path(&record.id));
    })
}

/// Not every system can do this for a folder, or for a file that is open for reading.
fn sync(path: &Path) {
    let _ = File::open(path).and_then(|file| file.sync_all());
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Notes the commits of one running flow.
pub struct FlowJournal {
    run: Arc<RunJournal>,
    position: usize,
    record: Mutex<FlowRecord>,
    began: Instant,
    is_repeatable: bool,
}

impl FlowJournal {
    pub fn new(run: &Arc<RunJournal>, position: usize, record: &FlowRecord, footprint: &Footprint) -> Self {
        let (record, is_repeatable) = (Mutex::new(record.clone()), footprint.is_repeatable());
        Self { run: run.clone(), position, record, began: Instant::now(), is_repeatable }
    }

    pub fn record(&self) -> FlowRecord {
        lock(&self.record).clone()
    }
}

impl Journal for FlowJournal {
    fn committing(&self, commit: Commit) -> std::result::Result<(), String> {
        let Commit { datastore, transaction, targets, is_last } = commit;
        let target = |(table, Counts { inserted, updated, deleted, .. }): (String, Counts)| TargetRecord {
            table: self.run.secrets.hide_in_result(&table).into_owned(),
            inserted,
            updated,
            deleted,
        };
        let mut record = lock(&self.record);
        record.in_doubt =
            Some(CommitRecord { datastore, transaction, targets: targets.into_iter().map(target).collect(), is_last });
        if self.is_repeatable {
            self.run.note(self.position, &record);
            return Ok(());
        }
        self.run.append(self.position, &record, true).map_err(|failure| {
            record.in_doubt = None;
            format!("{failure}; the flow does not commit unrecorded, since a resumed run would repeat its rows")
        })
    }

    fn settled(&self, is_committed: bool) {
        let mut record = lock(&self.record);
        if let Some(commit) = record.in_doubt.take().filter(|_| is_committed) {
            record.targets.extend(commit.targets);
            if commit.is_last {
                (record.status, record.seconds) = (Status::Succeeded, self.began.elapsed().as_secs_f64());
            }
        }
        self.run.note(self.position, &record);
    }

    fn run_id(&self) -> &str {
        &self.run.id
    }

    fn has_ended(&self, run_id: &str) -> bool {
        self.run.resumes.as_deref() == Some(run_id)
            || matches!(self.run.records.find(run_id), Ok(Some(run)) if run.outcome != RunOutcome::Running)
    }
}
