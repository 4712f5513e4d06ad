//! Guards that raise an error of their own. Plain SQL cannot, so they go through PL/pgSQL.

use crate::dialect::print::Clause;
use crate::dialect::standard;
use crate::sql::{Body, Expr, Piece, Query, Statement};
use crate::{Dialect, FAILURE_PREFIX};

const FAIL: &str = "pg_temp.fail";

/// A function is volatile unless it says otherwise, so the planner calls it for no row that a filter drops. The query
/// below it may still run in parallel.
pub(super) fn fail_function() -> Statement {
    format!(
        "CREATE OR REPLACE FUNCTION {FAIL}(message text) RETURNS int PARALLEL RESTRICTED\n\
         LANGUAGE plpgsql AS $$BEGIN RAISE '{FAILURE_PREFIX}%', message; END$$"
    )
    .into()
}

pub(super) fn calling_fail(dialect: &Dialect, query: Query) -> Statement {
    dialect.select(&standard::map_only_item(query, |message| Expr::call(FAIL, [message]).into()))
}

/// A guard that is only a condition, as a block. Other guards would lose their parallel plans in one.
pub(super) fn as_block(dialect: &Dialect, query: &Query) -> Option<Statement> {
    let Body::Select(select) = &query.body else { return None };
    let message = &select.items[0].expr;
    if !query.with.is_empty() || select.from.is_some() || select.filter.is_empty() || !message.is_word() {
        return None;
    }
    let message = dialect.expr_text(&standard::prefixed(message.clone(), "||"));
    let body = dialect.statement(&[
        Clause::Conditions("IF", &[Expr::list([Expr::all(select.filter.iter().cloned())])]),
        Clause::Line(format!("THEN RAISE USING MESSAGE = {message};")),
    ]);
    // Nothing inside may end the block's quotes, not even a value that is filled in later. And `found` is a variable
    // of every block, which would clash with a column.
    match &body.0[..] {
        [Piece::Text(text)] if !text.contains("$$") && !text.to_lowercase().contains("found") => {
            Some(format!("DO $$BEGIN\n{text}\nEND IF; END$$").into())
        }
        _ => None,
    }
}
