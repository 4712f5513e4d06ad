//! The steps, tables and functions that SQL names, which must be known before it can be bound.

use std::ops::ControlFlow;

use sqlparser::ast::{self, Spanned, Visit, VisitMut, Visitor};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Span as SqlSpan;

use super::SqlText;
use super::source::{self, Source};
use crate::diagnostic::Span;
use crate::name::Name;

/// Each name after FROM or JOIN in a query, an expression or a sort key, less those that WITH defines. Empty if the
/// text does not parse.
pub fn relation_names(sql: &SqlText) -> Vec<(Vec<Name>, Span)> {
    source::with_stack_for(&sql.text, || collect(sql, source::query).or_else(|| collect(sql, source::sort_key)))
        .unwrap_or_default()
}

/// What the expressions of a text name, other than columns.
#[derive(Default)]
pub struct Mentions {
    /// The functions, in lower case.
    pub calls: Vec<(String, Span)>,
    pub parameters: Vec<Span>,
}

/// Of a query, an expression or a sort key. Empty if the text does not parse.
pub fn mentions(sql: &SqlText) -> Mentions {
    fn of<Node: Visit + VisitMut>(
        sql: &SqlText,
        parse: fn(&mut Parser) -> Result<Node, ParserError>,
    ) -> Option<Mentions> {
        let ((source, node), mut found) = (Source::parse(sql, parse).ok()?, Mentions::default());
        let _ = ast::visit_expressions(&node, |expr| {
            match expr {
                ast::Expr::Function(call) => {
                    found.calls.push((call.name.to_string().to_lowercase(), source.locate(call.name.span())));
                }
                ast::Expr::Value(value) if matches!(value.value, ast::Value::Placeholder(_)) => {
                    found.parameters.push(source.locate(value.span));
                }
                _ => {}
            }
            ControlFlow::<()>::Continue(())
        });
        Some(found)
    }
    source::with_stack_for(&sql.text, || of(sql, source::query).or_else(|| of(sql, source::sort_key)))
        .unwrap_or_default()
}

pub fn name(ident: &ast::Ident) -> Name {
    Name { text: ident.value.clone(), quoted: ident.quote_style.is_some() }
}

pub fn parts(object: &ast::ObjectName) -> Vec<Name> {
    object.0.iter().filter_map(ast::ObjectNamePart::as_ident).map(name).collect()
}

fn collect<Node: Visit + VisitMut>(
    sql: &SqlText,
    parse: fn(&mut Parser) -> Result<Node, ParserError>,
) -> Option<Vec<(Vec<Name>, Span)>> {
    let (source, node) = Source::parse(sql, parse).ok()?;
    Some(named_in(&node).into_iter().map(|(name, span)| (name, source.locate(span))).collect())
}

pub fn named_in(node: &impl Visit) -> Vec<(Vec<Name>, SqlSpan)> {
    let mut collector = Collector::default();
    let _ = node.visit(&mut collector);
    collector.found
}

#[derive(Default)]
struct Collector {
    queries: Vec<WithNames>,
    found: Vec<(Vec<Name>, SqlSpan)>,
}

struct WithNames {
    names: Vec<String>,
    /// How many of `names` are in scope. Each comes into scope once its WITH query has been visited.
    visible: usize,
}

impl Visitor for Collector {
    type Break = ();

    fn pre_visit_query(&mut self, query: &ast::Query) -> ControlFlow<()> {
        let tables = query.with.iter().flat_map(|with| &with.cte_tables);
        let names: Vec<_> = tables.map(|table| table.alias.name.value.clone()).collect();
        let visible = if query.with.as_ref().is_some_and(|with| with.recursive) { names.len() } else { 0 };
        self.queries.push(WithNames { names, visible });
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &ast::Query) -> ControlFlow<()> {
        self.queries.pop();
        if let Some(outer) = self.queries.last_mut() {
            outer.visible += 1;
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &ast::TableFactor) -> ControlFlow<()> {
        if let ast::TableFactor::Table { name, args: None, .. } = factor {
            let written = parts(name);
            let mut defined = self.queries.iter().flat_map(|query| query.names.iter().take(query.visible));
            if !matches!(&written[..], [single] if defined.any(|name| single.matches(name))) {
                self.found.push((written, name.span()));
            }
        }
        ControlFlow::Continue(())
    }
}
