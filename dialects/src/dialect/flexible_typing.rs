//! Support for SQLite, whose columns may hold any value, whatever their declared types.
//!
//! A value is *regular* if it has its column's type and the format that Downdraft writes. Generated SQL assumes this,
//! so a plan either checks a column or reads it through [`FlexibleTyping::read`].

use crate::sql::{Expr, Query, TableName};
use crate::{Dialect, Type};

/// Ends the error message when the database does not match the plan's assumptions. A run then plans again.
pub const REPLAN_ADVICE: &str = "; print the script again, or renew the saved catalog";

/// A column of a table, a view or a user's query.
#[derive(Clone)]
pub struct DeclaredColumn<'a> {
    pub sql: Expr,
    /// The column's name in messages.
    pub label: String,
    pub ty: Type,
    pub native_type: Option<&'a str>,
    /// Tables convert values on insert, so their columns hold fewer kinds of value.
    pub in_table: bool,
    /// A plan may rely on its values being distinct.
    pub in_key: bool,
}

pub trait FlexibleTyping {
    /// A predicate that matches irregular values. `None` if the column can have none.
    fn is_irregular(&self, column: &DeclaredColumn<'_>) -> Option<Expr>;

    /// A predicate that matches integers outside the column type's range, if there can be any.
    fn is_too_wide(&self, column: &DeclaredColumn<'_>) -> Option<Expr>;

    /// Reads a regular value. An irregular one fails with [`REPLAN_ADVICE`].
    fn checked(&self, column: &DeclaredColumn<'_>) -> Expr;

    /// The stored value in a form that a subquery can select.
    fn handed_on(&self, column: Expr, native_type: Option<&str>) -> Expr;

    /// Reads any value, converting it to the column's type. Fails if that is impossible.
    fn read(&self, column: &DeclaredColumn<'_>) -> Expr;

    /// The condition under which [`Self::read`] fails, and a message that names the row by the columns of `key`.
    fn rejection(&self, column: &DeclaredColumn<'_>, key: &[&str]) -> Option<(Expr, Expr)>;

    /// A one-row query that tells whether each condition matches any of the table's first `limit` rows (`None`: all).
    fn survey(&self, table: TableName, conditions: &[Expr], limit: Option<u64>) -> Query;
}

impl Dialect {
    /// `None` where every value has its column's type.
    pub fn flexible_typing(&self) -> Option<&'static dyn FlexibleTyping> {
        self.rules.flexible_typing()
    }
}
