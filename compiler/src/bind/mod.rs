//! Steps and catalog to typed IR.

use downdraft_dialects::{Function, Type, Value};
use indexmap::IndexMap;

use crate::catalog::Catalog;
use crate::diagnostic::{Diagnostic, Span};
use crate::ir::{Expr, Field, Program, Rel, SortKey, StepId};
use crate::name::Name;
use crate::options::{Clock, Options};

/// Proof that a mistake has been recorded.
#[derive(Clone, Copy, Debug)]
pub struct Reported(());

pub type Bound<T> = Result<T, Reported>;

/// Normal rows, as a query sees and makes them.
#[derive(Clone, Debug)]
pub struct Relation {
    pub rel: Rel,
    /// The columns that users see. `rel` also has those of `order`.
    pub fields: Vec<Field>,
    /// The order that file targets and previews keep. `rel` itself is not sorted.
    pub order: Vec<SortKey>,
}

pub struct Binder<'a> {
    pub program: Program,
    /// The step that is being bound.
    pub step: StepId,
    pub catalog: &'a Catalog,
    pub options: &'a Options,
    pub parameters: IndexMap<String, Expr>,
    pub mistakes: Vec<Diagnostic>,
}

impl Binder<'_> {
    pub fn report(&mut self, mistake: Diagnostic) -> Reported {
        self.mistakes.push(mistake);
        Reported(())
    }

    /// The normal rows of a step, a step's output or a table, in new columns.
    pub fn relation(&mut self, name: &[Name], span: Span) -> Bound<Relation> {
        Err(self.report(Diagnostic::new(span, format!("there is no step or table {name:?}"))))
    }

    /// The run's clock reading, as a `timestamp` in the project's zone.
    pub fn clock(&mut self) -> Expr {
        match &self.options.clock {
            Clock::Fixed { local, .. } => Expr::literal(Value::Timestamp(*local), Type::Timestamp(6)),
            Clock::ReadByScript { zone } => Expr::call(Function::Now, vec![Expr::text(zone)], Type::Timestamp(6)),
        }
    }
}
