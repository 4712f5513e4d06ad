use downdraft_dialects::Function;

use super::{Column, Expr, SharedId, StepId};

/// A `lookup` step's join, until the pass `expand_lookups` has given it its guards.
#[derive(Clone, Debug)]
pub struct Lookup {
    pub step: StepId,
    /// Its tree is the left join of a shared input and the table. The columns below are those of its two sides.
    pub joined: SharedId,
    /// As the flow names it.
    pub table: String,
    /// Pairs of an input column and a table column, of compatible types.
    pub keys: Vec<(Column, Column)>,
    pub period: Option<Period>,
    /// The input columns by which a message names a row.
    pub shown: Vec<(String, Column)>,
    pub must_match: bool,
    /// False in a program that shows the rows which tripped a guard.
    pub is_guarded: bool,
}

/// When a table row holds, for a lookup with `as_of`.
#[derive(Clone, Debug)]
pub struct Period {
    pub start: Column,
    /// NULL if the row holds for ever.
    pub end: Column,
    pub includes_end: bool,
    /// The input's time, in the type of `start`.
    pub at: Column,
    /// The same time in the type of `end`. It is another column only where those two types differ.
    pub at_end: Column,
}

impl Lookup {
    /// The conditions of the join.
    pub fn on(&self) -> Vec<Expr> {
        let keys = self.keys.iter().map(|(own, stored)| stored.expr().compare(Function::Eq, own.expr()));
        let within = self.period.iter().flat_map(|period| {
            [period.start.expr().compare(Function::LtEq, period.at.expr()), period.lasts_until(&period.at_end)]
        });
        keys.chain(within).collect()
    }
}

impl Period {
    /// Whether the row has not yet ended at this time.
    pub fn lasts_until(&self, time: &Column) -> Expr {
        let later = if self.includes_end { Function::GtEq } else { Function::Gt };
        Expr::any([self.end.expr().compare(later, time.expr()), self.end.expr().is_null()])
    }
}
