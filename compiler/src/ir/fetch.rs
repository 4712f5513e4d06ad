//! The queries by which the engine reads from a database.

use downdraft_dialects::{Type, sql};

use super::{Column, SharedId};
use crate::catalog::DatabaseId;

/// A query whose rows come into the engine. The connector converts what arrives to the columns' types.
#[derive(Clone, Debug, PartialEq)]
pub struct Fetch {
    pub database: DatabaseId,
    pub sql: Sql,
    pub columns: Vec<Column>,
    /// It reads a work table or a table that this run created, which only the main connection can see.
    pub needs_own_connection: bool,
    pub fetch_size: Option<u64>,
    pub narrowed: Option<NarrowedFetch>,
}

/// The same query for only some keys; see [`crate::ir::Narrow`].
#[derive(Clone, Debug, PartialEq)]
pub struct NarrowedFetch {
    /// On PostgreSQL it takes one array for each key column. Elsewhere it takes one JSON array, of an array per key.
    pub sql: Sql,
    pub keys: SharedId,
    pub key_columns: Vec<Column>,
    /// Where NULL matches NULL, the query for the rows with one in their key. It runs if a key has one.
    pub null_keyed: Option<Sql>,
    pub most_keys: u64,
}

/// One statement, with no semicolon at its end.
#[derive(Clone, Debug, PartialEq)]
pub struct Sql(pub Vec<Piece>);

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Text(String),
    /// The one value of a held relation, which the dialect spells as a literal once it is known.
    Scalar(SharedId, Type),
}

impl From<String> for Sql {
    fn from(text: String) -> Self {
        Self(vec![Piece::Text(text)])
    }
}

impl Sql {
    /// The statement, with each scalar as `spell` gives it.
    pub fn text(&self, mut spell: impl FnMut(SharedId, &Type) -> String) -> String {
        let piece = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Scalar(shared, ty) => spell(*shared, ty),
        };
        self.0.iter().map(piece).collect()
    }
}

impl From<sql::Statement> for Sql {
    fn from(statement: sql::Statement) -> Self {
        let piece = |piece| match piece {
            sql::Piece::Text(text) => Piece::Text(text),
            sql::Piece::Slot(shared, ty) => Piece::Scalar(SharedId(shared), ty),
        };
        Self(statement.0.into_iter().map(piece).collect())
    }
}
