//! Translates portable SQL to typed IR.
//!
//! [`Translator`] walks the syntax and resolves names. Type rules are plain functions from expressions to a [`Typed`]
//! expression, and do not depend on syntax.

mod aggregate;
mod arithmetic;
mod binary;
mod call;
pub mod coerce;
mod date_diff;
mod defined;
mod expression;
mod from;
mod functions;
mod grouping;
mod interval;
mod json;
mod operand;
mod pattern;
mod predicate;
mod recursion;
mod scope;
mod select;
mod series;
mod set;
mod statement;
mod statistics;
mod table_function;
mod window;
mod zone;

use std::collections::HashSet;
use std::fmt::Display;

use downdraft_dialects::Type;
use indexmap::IndexMap;
use sqlparser::ast::Spanned;
use sqlparser::parser::{Parser, ParserError};

pub use self::call::is_built_in;
use self::defined::Body;
pub(super) use self::defined::{Calls, MOST_TERMS, terms, too_large};
use self::scope::{Clause, Level, Scope};
use self::statement::CommonTable;
use super::{Binder, Bound, Relation, Reported};
use crate::diagnostic::{Code, Diagnostic};
use crate::flow::Parameter;
use crate::ir::{Column, Expr, Field};
use crate::syntax::SqlText;
use crate::syntax::source::{self, Source};

/// The row that an expression in a step's option reads.
#[derive(Clone, Copy, Debug)]
pub struct RowScope<'a> {
    pub fields: &'a [Field],
    /// What `before(column)` reads.
    pub before: Option<&'a [Field]>,
}

pub fn bind_query(binder: &mut Binder, sql: &SqlText) -> Bound<Relation> {
    translate(binder, sql, None, source::query, |translator, query| translator.statement(query))
}

/// Binds an expression. `wanted` is only used as the type of an untyped NULL or quoted literal.
pub fn bind_expression(binder: &mut Binder, sql: &SqlText, row: &RowScope, wanted: Option<&Type>) -> Bound<Expr> {
    translate(binder, sql, Some(row), source::expression, |translator, node| {
        let expr = translator.expr(node)?;
        match wanted {
            Some(ty) => translator.at(node, operand::adopt(expr, ty)),
            None => Ok(expr),
        }
    })
}

pub fn bind_condition(binder: &mut Binder, sql: &SqlText, row: &RowScope) -> Bound<Expr> {
    translate(binder, sql, Some(row), source::expression, |translator, node| translator.condition(node))
}

/// The key, whether it descends, and whether NULL comes first.
pub fn bind_sort_key(binder: &mut Binder, sql: &SqlText, row: &RowScope) -> Bound<(Expr, bool, bool)> {
    translate(binder, sql, Some(row), source::sort_key, |translator, node| {
        let key = translator.ordering(node)?;
        Ok((key.expr, key.descending, key.nulls_first))
    })
}

fn translate<Node: sqlparser::ast::VisitMut, T>(
    binder: &mut Binder,
    sql: &SqlText,
    row: Option<&RowScope>,
    parse: fn(&mut Parser) -> Result<Node, ParserError>,
    bind: impl FnOnce(&mut Translator, &Node) -> Bound<T>,
) -> Bound<T> {
    source::with_stack_for(&sql.text, || {
        let (source, node) = Source::parse(sql, parse).map_err(|mistake| binder.report(mistake))?;
        let mut translator = Translator {
            parameters: binder.flow.parameters_at(sql.span),
            body: None,
            binder,
            source,
            levels: row.map(|row| Level::new(Scope::of_fields(row.fields), Clause::Option)).into_iter().collect(),
            common_tables: Vec::new(),
            before: row.and_then(|row| row.before),
            whole_numerics: HashSet::new(),
        };
        bind(&mut translator, &node)
    })
}

struct Translator<'t, 'a> {
    binder: &'t mut Binder<'a>,
    source: Source<'t>,
    /// Those of the file that the text is in.
    parameters: &'a IndexMap<String, Parameter>,
    /// Set in the text of a function.
    body: Option<Body>,
    /// The queries around the syntax that is being bound, outermost first.
    levels: Vec<Level>,
    common_tables: Vec<CommonTable>,
    before: Option<&'t [Field]>,
    /// Integers that are `numeric` in PostgreSQL, so that dividing them does not truncate.
    whole_numerics: HashSet<Column>,
}

/// The result of type-checking an operation. [`Translator::at`] adds the span to a mistake.
type Typed<T = Expr> = Result<T, Diagnostic>;

fn misfit(message: impl Into<String>) -> Diagnostic {
    Diagnostic::unlocated(Code::InvalidQuery, message)
}

const OWN_DIALECT: &str = "a `sql` step can use all of one database's own dialect";

fn unsupported(what: impl Display) -> Diagnostic {
    Diagnostic::unlocated(Code::NotPortable, format!("{what} is not part of portable SQL")).help(OWN_DIALECT)
}

/// Binds every item, so that the mistakes in all of them are reported.
fn all<T>(items: impl IntoIterator<Item = Bound<T>>) -> Bound<Vec<T>> {
    items.into_iter().collect::<Vec<_>>().into_iter().collect()
}

impl Translator<'_, '_> {
    fn at<T>(&mut self, node: &impl Spanned, outcome: Typed<T>) -> Bound<T> {
        outcome.map_err(|mistake| self.report(node.span(), mistake))
    }

    fn report(&mut self, span: sqlparser::tokenizer::Span, mistake: Diagnostic) -> Reported {
        self.binder.report(Diagnostic { span: self.source.locate(span), ..mistake })
    }

    fn column(&self, name: &str, ty: Type) -> Column {
        self.binder.program.ids.column(name, ty)
    }
}
