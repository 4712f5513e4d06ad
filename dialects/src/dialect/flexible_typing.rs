//! For a database whose columns may hold any value, whatever their declared types.
//!
//! All other SQL takes a value to be regular: of its column's type, and spelled as Downdraft writes it. So a plan either
//! checks that a column has only such values, or reads it through [`FlexibleTyping::read`].

use crate::sql::{Expr, Query, TableName};
use crate::{Dialect, Type};

/// What ends the message of a check that finds a database to be other than the plan took it for. A run plans again.
pub const REPLAN_ADVICE: &str = "; print the script again, or renew the saved catalog";

/// A column of a table, a view or a user's query.
#[derive(Clone)]
pub struct DeclaredColumn<'a> {
    pub sql: Expr,
    /// As messages name it.
    pub label: String,
    pub ty: Type,
    pub native_type: Option<&'a str>,
    /// A table converts what it can on the way in, so fewer kinds of value are possible there.
    pub in_table: bool,
    /// A plan may rely on its values being distinct.
    pub in_key: bool,
}

pub trait FlexibleTyping {
    /// True of the column's irregular values. `None` if it can have none.
    fn is_irregular(&self, column: &DeclaredColumn<'_>) -> Option<Expr>;

    /// True of the whole numbers beyond the range of a column's integer type, if there can be any.
    fn is_too_wide(&self, column: &DeclaredColumn<'_>) -> Option<Expr>;

    /// A regular value in the form that is computed with. Any other fails with [`REPLAN_ADVICE`].
    fn checked(&self, column: &DeclaredColumn<'_>) -> Expr;

    /// A stored value as a subquery can hand it on.
    fn handed_on(&self, column: Expr, native_type: Option<&str>) -> Expr;

    /// Any value in the form that is computed with. One that cannot be read as the column's type fails.
    fn read(&self, column: &DeclaredColumn<'_>) -> Expr;

    /// The condition under which [`Self::read`] fails, and a message that names the row by the columns of `key`.
    fn rejection(&self, column: &DeclaredColumn<'_>, key: &[&str]) -> Option<(Expr, Expr)>;

    /// One row that says of each condition whether it holds of any of the table's first rows, or of all without a limit.
    fn survey(&self, table: TableName, conditions: &[Expr], limit: Option<u64>) -> Query;
}

impl Dialect {
    /// `None` where every value has its column's type.
    pub fn flexible_typing(&self) -> Option<&'static dyn FlexibleTyping> {
        self.rules.flexible_typing()
    }
}
