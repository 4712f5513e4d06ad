//! Commits a database's targets, and finds out what became of a commit that got no answer.

use std::time::{Duration, Instant};

use downdraft_compiler::catalog::DatabaseId;
use downdraft_compiler::ir::Atomicity;
use downdraft_compiler::plan::{Action, Purpose, StatementKind};
use itertools::Itertools;

use super::connection::{SharedConnection, call};
use super::execute::Run;
use super::{Commit, Progress, Verdict};
use crate::connectors::{Access, Fault, inquiries};
use crate::error::{Error, Result};

/// How long a run waits for the server to end the transaction of a connection that it has lost.
const LONGEST_DOUBT: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(100);
/// A shorter wait is not reported.
const BRIEF: Duration = Duration::from_secs(1);

impl Run<'_> {
    pub(super) async fn commit(&mut self, id: DatabaseId, sql: &str, targets: &[usize]) -> Result<()> {
        let connection = self.shared.databases[&id].connection.clone();
        let is_recorded = self.is_recorded(targets);
        if is_recorded {
            // After the first commit nothing may fail that need not, and a cancelled connection takes no questions.
            if self.committed.is_empty() {
                self.name_transactions().await?;
            }
            self.announce(Some(id), targets)?;
        }
        let result = connection.execute_to_end(StatementKind::Control, sql).await;
        let verdict = match &result {
            Ok(()) => Verdict::Committed,
            Err(Fault::Lost(_)) if is_recorded => ask_again(&connection, self.transactions.get(&id)).await,
            Err(_) => Verdict::RolledBack,
        };
        if verdict != Verdict::RolledBack {
            self.created
                .retain(|(database, .., purpose)| *database != id || matches!(purpose, Purpose::Lock | Purpose::Work));
        }
        if verdict != Verdict::Unknown && is_recorded {
            self.settle(verdict == Verdict::Committed);
        }
        match (result.map_err(|fault| connection.error(fault)), verdict) {
            (Err(error), Verdict::RolledBack) => return Err(error),
            (Err(error), Verdict::Unknown) => {
                let names = targets.iter().map(|target| &self.plan.targets[*target]).join(", ");
                let names = if names.is_empty() { connection.endpoint.datastore.clone() } else { names };
                let committed = if self.committed.is_empty() { String::new() } else { self.name_committed() + "; " };
                self.committed.clear();
                let remark = format!("{committed}the changes to {names} are either all committed or not at all");
                return Err(Error::Unfinished { cause: error.into(), remark });
            }
            _ => self.committed.extend(targets),
        }
        Ok(())
    }

    /// Whether a commit of these targets changes something that lasts.
    fn is_recorded(&self, targets: &[usize]) -> bool {
        !targets.is_empty() || self.plan.script_step == Some(Atomicity::Transaction)
    }

    async fn name_transactions(&mut self) -> Result<()> {
        for task in &self.plan.tasks {
            if let Action::Commit { database, targets, .. } = &task.action
                && self.is_recorded(targets)
            {
                let connection = self.shared.databases[database].connection.clone();
                let named = call!(connection, |driver| inquiries::transaction(driver)).await;
                self.transactions.extend(named.map_err(|fault| connection.error(fault))?.map(|own| (*database, own)));
            }
        }
        Ok(())
    }

    /// Tells the journal of the targets that commit next: those of a database, or else the files.
    pub(super) fn announce(&self, database: Option<DatabaseId>, targets: &[usize]) -> Result<()> {
        let Some(journal) = &self.options.journal else { return Ok(()) };
        let counted = |target: &usize| (self.plan.targets[*target].clone(), self.outcome.targets[*target]);
        let commit = Commit {
            datastore: database.map(|id| self.plan.database(id).datastore.clone()),
            transaction: database.and_then(|id| self.transactions.get(&id).cloned()),
            targets: targets.iter().map(counted).collect(),
            is_last: (0..self.plan.targets.len()).all(|own| self.committed.contains(&own) || targets.contains(&own)),
        };
        journal.committing(commit).map_err(Error::File)
    }

    pub(super) fn settle(&self, is_committed: bool) {
        if let Some(journal) = &self.options.journal {
            journal.settled(is_committed);
        }
    }

    pub(super) fn name_committed(&self) -> String {
        format!("committed: {}", self.committed.iter().map(|target| &self.plan.targets[*target]).join(", "))
    }
}

/// Asks on a new connection, since the one that sent COMMIT is lost.
async fn ask_again(lost: &SharedConnection, transaction: Option<&String>) -> Verdict {
    let Some(transaction) = transaction else { return Verdict::Unknown };
    let Ok(connection) = lost.endpoint.open(Access::Existing, &[]).await else { return Verdict::Unknown };
    await_verdict(&connection, transaction, Some(LONGEST_DOUBT)).await.unwrap_or(Verdict::Unknown)
}

/// Closes the connection when it is done.
pub(super) async fn await_verdict(
    connection: &SharedConnection,
    transaction: &str,
    limit: Option<Duration>,
) -> Result<Verdict> {
    let (start, mut announced) = (Instant::now(), false);
    let verdict = loop {
        match call!(connection, |driver| inquiries::verdict(driver, transaction)).await {
            Ok(None) if limit.is_some_and(|limit| start.elapsed() > limit) => break Err(Fault::LockTimeout),
            Ok(None) => tokio::time::sleep(PAUSE).await,
            Ok(Some(verdict)) => break Ok(verdict),
            Err(fault) => break Err(fault),
        }
        if start.elapsed() > BRIEF && !std::mem::replace(&mut announced, true) {
            let waiting = format!("waiting for a commit in {} to end", connection.endpoint.datastore);
            connection.endpoint.options.report(Progress::Waiting(waiting));
        }
    };
    connection.close().await;
    verdict.map_err(|fault| connection.error(fault))
}
