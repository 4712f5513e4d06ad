//! The SQL tree. Names in it are plain text, which the printer quotes where it must.

mod depth;
mod expr;
mod query;
mod statement;
mod template;
mod unqualify;

pub use expr::Expr;
pub(crate) use expr::{Node, Precedence, Wrapper};
pub use query::{Body, Cte, Item, Join, JoinKind, OrderKey, Query, Select, Source, TableName};
pub use statement::{
    ColumnDef, Delete, IndexDef, Insert, JoinMethod, NewTable, Opening, Piece, ReadLocks, Statement, Update, WorkTable,
};
pub(crate) use template::{Operand, fill, sql};
