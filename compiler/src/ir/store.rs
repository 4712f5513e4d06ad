use std::sync::Arc;

use downdraft_dialects::{DialectKind, NativeColumn};

use super::{Expr, ExprKind, Rel};
use crate::catalog::DatabaseId;

/// A value as it would read back from a table column, such as `jsonb` with sorted keys. Only the column's database can
/// compute it, so the engine asks that database. It appears only in projections, and is computed for every row.
#[derive(Clone, Debug, PartialEq)]
pub struct Store {
    pub value: Expr,
    pub database: DatabaseId,
    pub dialect: DialectKind,
    pub column: Arc<NativeColumn>,
}

impl Expr {
    pub fn stores(&self) -> Vec<&Store> {
        let mut stores = Vec::new();
        self.walk(&mut |part| {
            if let ExprKind::Store(store) = &part.kind {
                stores.push(&**store);
            }
        });
        stores
    }
}

impl Rel {
    /// The [`Store`]s in the node's expressions.
    pub fn stores(&self) -> impl Iterator<Item = &Store> {
        self.expressions().into_iter().flat_map(Expr::stores)
    }
}
