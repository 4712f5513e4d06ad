//! What a flow does to its databases beside changing rows. Only a run does it, and no pass rewrites it.

use std::sync::Arc;

use super::StepId;
use crate::catalog::{DatabaseId, Table};

#[derive(Clone, Debug, Default)]
pub struct Effects {
    pub schemas: Vec<NewSchema>,
    pub alterations: Vec<Alteration>,
    /// The tables that a whole clear may truncate.
    pub truncated: Vec<Arc<Table>>,
    /// In the order of the flow file.
    pub statements: Vec<Statements>,
    /// The same in sentences, for `explain`.
    pub notes: Vec<(StepId, String)>,
}

#[derive(Clone, Debug)]
pub struct NewSchema {
    pub step: StepId,
    pub database: DatabaseId,
    pub name: String,
    pub sql: String,
}

/// New and wider columns of a target. They are there before anything reads it.
#[derive(Clone, Debug)]
pub struct Alteration {
    pub step: StepId,
    /// The table as the catalog has it.
    pub table: Arc<Table>,
    pub sql: Vec<String>,
    /// Notes after the commit that the new columns are filled in.
    pub afterwards: Option<String>,
}

/// Statements of the user's own.
#[derive(Clone, Debug)]
pub struct Statements {
    pub step: StepId,
    pub datastore: String,
    pub database: DatabaseId,
    pub timing: Timing,
    pub sql: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    BeforeLoad,
    AfterLoad,
    Script(Atomicity),
}

/// How a `script` step commits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Atomicity {
    Transaction,
    /// It has a transaction, which one of its statements commits early.
    BrokenTransaction,
    EachStatement,
}

impl Timing {
    /// Its key in a flow file.
    pub fn key(self) -> &'static str {
        match self {
            Self::BeforeLoad => "pre_sql",
            Self::AfterLoad => "post_sql",
            Self::Script(_) => "script",
        }
    }
}

impl Effects {
    /// The flow's `script` step, beside which it has no other.
    pub fn script(&self) -> Option<(&Statements, Atomicity)> {
        self.statements
            .iter()
            .find_map(|own| if let Timing::Script(how) = own.timing { Some((own, how)) } else { None })
    }

    pub fn alteration_of(&self, table: &Table) -> Option<&Alteration> {
        self.alterations.iter().find(|own| own.table.is(table) && !own.sql.is_empty())
    }

    /// Whether the database has changes by the time it is read, which only the run's own connection sees.
    pub fn precede_reads(&self, database: DatabaseId) -> bool {
        self.alterations.iter().any(|own| own.table.database == database)
            || self.statements.iter().any(|own| own.database == database && own.timing == Timing::BeforeLoad)
    }
}
