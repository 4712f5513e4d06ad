//! SQLite, embedded. Its calls block, so each runs on a thread for blocking work.

mod catalog;
mod foreign_keys;
mod rows;
mod spellings;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use async_trait::async_trait;
pub use catalog::declared_type;
use downdraft_compiler::catalog::Table;
use downdraft_compiler::plan::StatementKind;
use downdraft_dialects::{DialectKind, Encoding, Type};
use futures::TryStreamExt;
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::{ErrorCode, InterruptHandle, OpenFlags, TransactionState};

use super::url::file_path;
use super::{
    Access, Activity, Connection, Connector, DriverResult, Fault, Monitor, Query, RowSender, Rows, Shape, Wanted,
};

const BUSY_PAUSE: Duration = Duration::from_millis(10);
const CACHE_KIB: u32 = 24 << 10;

pub struct File {
    path: PathBuf,
    /// Linked files, by their prefixes.
    attached: Vec<(String, PathBuf)>,
}

impl File {
    pub fn new(url: &str, folder: &Path, links: &[(&str, &str)]) -> Result<Self, String> {
        let path = file_path(url, "sqlite", folder).ok_or("its URL needs the path of a file, as in sqlite:dwh.db")?;
        let attached =
            links.iter().filter_map(|(prefix, url)| Some((prefix.to_string(), file_path(url, "sqlite", folder)?)));
        Ok(Self { attached: attached.filter(|(prefix, _)| !prefix.eq_ignore_ascii_case("main")).collect(), path })
    }

    fn open(&self, access: Access) -> rusqlite::Result<rusqlite::Connection> {
        let mut flags =
            OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX | OpenFlags::SQLITE_OPEN_URI;
        flags.set(OpenFlags::SQLITE_OPEN_CREATE, access == Access::Create);
        match access == Access::Create || self.path.exists() {
            true => rusqlite::Connection::open_with_flags(&self.path, flags),
            false => rusqlite::Connection::open_in_memory(),
        }
    }
}

#[async_trait]
impl Connector for File {
    fn identity(&self) -> String {
        format!("sqlite {}", self.path.display())
    }

    fn file(&self) -> Option<&Path> {
        Some(&self.path)
    }

    fn dialect(&self) -> DialectKind {
        DialectKind::Sqlite
    }

    async fn connect(&self, access: Access) -> DriverResult<Box<dyn Connection>> {
        let unopened = |error| Fault::Refused(format!("cannot open {}: {}", self.path.display(), words(&error)));
        let mut connection = self.open(access).map_err(unopened)?;
        let watch = Arc::new(Watch::new(connection.get_interrupt_handle()));
        watch.handle_busy(&mut connection, None).map_err(unopened)?;
        let durable = connection.path().is_some_and(|path| !path.is_empty());
        let unprepared = Some(self.attached.clone());
        Ok(Box::new(Sqlite { connection: Arc::new(Mutex::new(connection)), watch, durable, unprepared }))
    }
}

/// These statements read the files, and so may wait for a lock.
fn prepare(connection: &rusqlite::Connection, attached: &[(String, PathBuf)]) -> DriverResult<()> {
    connection
        .execute_batch(&format!("PRAGMA main.cache_size = -{CACHE_KIB}; PRAGMA temp.cache_size = -{CACHE_KIB}"))?;
    connection.execute_batch("PRAGMA count_changes = ON")?;
    for (prefix, path) in attached.iter().filter(|(_, path)| path.exists()) {
        let Ok(url) = url::Url::from_file_path(path) else { continue };
        connection.execute("ATTACH ?1 AS ?2", (format!("{url}?mode=ro"), prefix))?;
    }
    Ok(())
}

/// Runs a statement to its end.
fn changed_rows(connection: &rusqlite::Connection, statement: &mut rusqlite::Statement) -> rusqlite::Result<u64> {
    let (before, mut rows, mut reported) = (connection.total_changes(), statement.raw_query(), 0);
    while let Some(row) = rows.next()? {
        reported = row.get_ref(0)?.as_i64().map_or(0, i64::unsigned_abs);
    }
    // `total_changes` includes triggers' rows, and `changes` may be left over from an earlier statement.
    Ok(match connection.changes() {
        _ if connection.total_changes() == before => 0,
        // A view's triggers did the work, and only `count_changes` tells for how many of its rows.
        0 => reported,
        count => count,
    })
}

struct Sqlite {
    connection: Arc<Mutex<rusqlite::Connection>>,
    watch: Arc<Watch>,
    durable: bool,
    /// The files to attach, until the first call.
    unprepared: Option<Vec<(String, PathBuf)>>,
}

impl Sqlite {
    async fn call<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&mut rusqlite::Connection) -> DriverResult<T> + Send + 'static,
    ) -> DriverResult<T> {
        let (connection, watch, unprepared) = (self.connection.clone(), self.watch.clone(), self.unprepared.take());
        watch.interrupted.store(false, Ordering::Relaxed);
        let work = move || {
            let mut connection = connection.lock().unwrap_or_else(PoisonError::into_inner);
            unprepared.map(|attached| prepare(&connection, &attached)).transpose()?;
            let is_writing = connection.transaction_state(Some("main"))? == TransactionState::Write;
            watch.can_do_without_lock.store(is_writing, Ordering::Relaxed);
            work(&mut connection)
        };
        tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| Err(Fault::Lost(error.to_string())))
    }
}

/// A call that was dropped must not keep its thread, and with it the process, alive.
impl Drop for Sqlite {
    fn drop(&mut self) {
        self.watch.stop();
    }
}

#[async_trait]
impl Connection for Sqlite {
    fn dialect(&self) -> DialectKind {
        DialectKind::Sqlite
    }

    /// The in-memory stand-in for a missing file must not be reused.
    fn may_idle(&self) -> bool {
        self.durable
    }

    fn monitor(&self) -> Arc<dyn Monitor> {
        self.watch.clone()
    }

    async fn describe(&mut self, wanted: &[Wanted]) -> DriverResult<Vec<Table>> {
        let wanted = wanted.to_vec();
        self.call(move |connection| Ok(catalog::describe(connection, &wanted)?)).await
    }

    async fn list_tables(&mut self, _: Option<&str>) -> DriverResult<Vec<String>> {
        self.call(|connection| Ok(catalog::list(connection)?.into_iter().map(|table| table.name).collect())).await
    }

    async fn encoding(&mut self) -> DriverResult<Encoding> {
        self.call(|connection| Ok(catalog::encoding(connection)?)).await
    }

    async fn describe_query(&mut self, sql: &str) -> DriverResult<Vec<(String, Type)>> {
        let sql = sql.to_owned();
        self.call(move |connection| Ok(catalog::describe_query(connection, &sql)?)).await
    }

    async fn untyped_columns(&mut self, sql: &str) -> DriverResult<Vec<usize>> {
        let sql = sql.to_owned();
        self.call(move |connection| Ok(catalog::untyped_columns(connection, &sql)?)).await
    }

    async fn texts(&mut self, sql: &str) -> DriverResult<Vec<Vec<String>>> {
        let sql = sql.to_owned();
        self.call(move |connection| Ok(catalog::texts(connection, &sql)?)).await
    }

    async fn set_lock_timeout(&mut self, timeout: Duration) -> DriverResult<()> {
        let mut connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(self.watch.handle_busy(&mut connection, Some(timeout))?)
    }

    async fn execute(&mut self, kind: StatementKind, sql: &str) -> DriverResult<u64> {
        let (sql, watch) = (sql.to_owned(), self.watch.clone());
        self.call(move |connection| {
            watch.can_do_without_lock.fetch_and(sql != "COMMIT", Ordering::Relaxed);
            let (mut statements, mut count) = (rusqlite::Batch::new(connection, &sql), 0);
            while let Some(mut statement) = statements.next()? {
                count = match kind {
                    StatementKind::Count => statement.query_row([], |row| row.get::<_, i64>(0))?.unsigned_abs(),
                    _ => changed_rows(connection, &mut statement)?,
                };
            }
            Ok(count)
        })
        .await
    }

    async fn read(&mut self, query: &Query, out: RowSender) -> DriverResult<()> {
        let query = query.clone();
        self.call(move |connection| rows::read(connection, &query, &out)).await
    }

    async fn load(&mut self, table: &str, shape: &Shape, mut batches: Rows<'_>) -> DriverResult<u64> {
        let loader = Arc::new(rows::Loader::new(table, shape));
        let mut count = 0;
        while let Some(batch) = batches.try_next().await? {
            let loader = loader.clone();
            count += self.call(move |connection| loader.insert(connection, &batch)).await?;
        }
        Ok(count)
    }

    async fn close(self: Box<Self>) {}
}

struct Watch {
    handle: InterruptHandle,
    /// SQLite's own interrupt does not end a wait for a lock.
    interrupted: AtomicBool,
    /// During a write, SQLite wants the exclusive lock only to flush its cache, and can go on without it. Waiting could
    /// deadlock with a run that reads this file.
    can_do_without_lock: AtomicBool,
    last_blocked: Mutex<Option<Instant>>,
}

impl Watch {
    fn new(handle: InterruptHandle) -> Self {
        let (interrupted, can_do_without_lock, last_blocked) = Default::default();
        Self { handle, interrupted, can_do_without_lock, last_blocked }
    }

    fn handle_busy(
        self: &Arc<Self>,
        connection: &mut rusqlite::Connection,
        timeout: Option<Duration>,
    ) -> rusqlite::Result<()> {
        let watch = self.clone();
        connection.busy_handler(Some(move |tries: i32| {
            if watch.can_do_without_lock.load(Ordering::Relaxed) {
                return false;
            }
            *watch.last_blocked.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
            std::thread::sleep(BUSY_PAUSE);
            let waited = BUSY_PAUSE * tries.unsigned_abs();
            !watch.interrupted.load(Ordering::Relaxed) && timeout.is_none_or(|timeout| waited < timeout)
        }))
    }

    fn stop(&self) {
        self.interrupted.store(true, Ordering::Relaxed);
        self.handle.interrupt();
    }
}

#[async_trait]
impl Monitor for Watch {
    async fn interrupt(&self) {
        self.stop();
    }

    async fn activity(&self) -> Activity {
        match *self.last_blocked.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(last) if last.elapsed() < BUSY_PAUSE * 10 => Activity::Blocked("another connection".into()),
            _ => Activity::Working,
        }
    }
}

/// Without the statement, which the driver appends to some errors.
fn words(error: &rusqlite::Error) -> String {
    match error {
        rusqlite::Error::SqlInputError { msg, .. } => msg.clone(),
        error => error.to_string(),
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        let message = words(&error);
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy) => Self::LockTimeout,
            Some(ErrorCode::NotADatabase) => Self::Refused("its file is not a SQLite database".into()),
            _ if message.ends_with(" already exists") && !message.contains("downdraft: ") => Self::NameTaken(message),
            _ => Self::Refused(message),
        }
    }
}

fn quote(name: &str) -> String {
    DialectKind::Sqlite.dialect().quote(name)
}
