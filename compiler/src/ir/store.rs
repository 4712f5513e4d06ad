use std::sync::Arc;

use downdraft_dialects::{DialectKind, NativeColumn};

use super::{Expr, ExprKind, Rel};
use crate::catalog::DatabaseId;

/// A value as a table column would give it back. Only the column's own database knows that, so it runs there, or the
/// engine asks that database. It stands only in projections, and is computed for all of their rows.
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
    /// Those among the node's own expressions.
    pub fn stores(&self) -> impl Iterator<Item = &Store> {
        self.expressions().into_iter().flat_map(Expr::stores)
    }
}
