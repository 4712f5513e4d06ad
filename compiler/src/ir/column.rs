use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use downdraft_dialects::Type;

use super::{Expr, ExprKind};

/// A column, identified by `id`. The name is only a hint for the SQL, and need not be unique.
#[derive(Clone)]
pub struct Column {
    pub id: u32,
    pub name: Arc<str>,
    pub ty: Type,
}

impl Column {
    pub fn expr(&self) -> Expr {
        Expr { kind: ExprKind::Column(self.clone()), ty: self.ty.clone() }
    }

    /// This column as an item of a projection that passes it on.
    pub fn kept(&self) -> (Column, Expr) {
        (self.clone(), self.expr())
    }

    pub fn ascending(&self) -> SortKey {
        SortKey { column: self.clone(), descending: false, nulls_first: false }
    }
}

impl PartialEq for Column {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Column {}

impl Hash for Column {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

impl fmt::Debug for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.name, self.id)
    }
}

/// Allocates the column ids of one program. Clones share the counter.
#[derive(Clone, Debug, Default)]
pub struct Ids(Arc<AtomicU32>);

impl Ids {
    pub fn column(&self, name: impl Into<Arc<str>>, ty: Type) -> Column {
        Column { id: self.0.fetch_add(1, Ordering::Relaxed), name: name.into(), ty }
    }

    /// A new column with the name and type of another.
    pub fn like(&self, column: &Column) -> Column {
        self.column(column.name.clone(), column.ty.clone())
    }
}

/// A column under the name that users know it by.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub name: String,
    pub column: Column,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SortKey {
    pub column: Column,
    pub descending: bool,
    pub nulls_first: bool,
}
