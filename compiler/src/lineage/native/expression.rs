//! The columns that an expression in a database's own dialect reads.

use std::ops::ControlFlow;
use std::ptr;

use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArguments, Visit, Visitor};

use super::Analysed;
use super::query::{Analyser, Range, find};
use crate::lineage::graph::{Need, Node};
use crate::name::Name;
use crate::syntax::names::{name, parts};

impl Analyser<'_, '_> {
    /// Makes `node` depend on the columns and subqueries in a piece of syntax.
    pub fn read(&mut self, node: Node, need: Need, syntax: &impl Visit) -> Analysed<()> {
        let mut reader =
            Reader { analyser: self, node, need, depth: 0, orderings: Vec::new(), within: None, tested: ptr::null() };
        syntax.visit(&mut reader).break_value().map_or(Ok(()), Err)
    }

    pub fn range_named(&self, name: &Name) -> Option<&Range> {
        self.scopes
            .iter()
            .rev()
            .flat_map(|scope| &scope.ranges)
            .find(|range| Name::bare(&name.text).matches(&range.name))
    }

    /// All that a whole row is made of, as in `row_to_json(t)`.
    fn row_named(&self, name: &Name) -> Vec<Node> {
        let range = self.range_named(name);
        range.iter().flat_map(|range| range.columns.iter().map(|column| column.value).chain(range.any_column)).collect()
    }

    /// An unknown name has no sources: it is a keyword such as `sysdate`, a unit, or a variable.
    fn column_named(&self, name: &Name) -> Vec<Node> {
        let found = self.scopes.iter().rev().find_map(|scope| {
            let of_functions = || Some(scope.ranges.iter().filter_map(|range| range.any_column).collect::<Vec<_>>());
            let known = find(&scope.columns, name).or_else(|| find(&scope.outputs, name)).map(|value| vec![value]);
            known
                .or_else(|| Some(self.row_named(name)).filter(|row| !row.is_empty()))
                .or_else(|| of_functions().filter(|any| !any.is_empty()))
        });
        found.unwrap_or_default()
    }

    /// Resolves `[schema.]table.column`, or else `column.field`.
    fn qualified(&self, names: &[Name]) -> Vec<Node> {
        let in_range = names.windows(2).find_map(|pair| {
            let range = self.range_named(&pair[0])?;
            find(&range.columns, &pair[1]).or(range.any_column)
        });
        match (in_range, names.first()) {
            (None, Some(first)) if self.range_named(first).is_none() => self.column_named(first),
            _ => in_range.into_iter().collect(),
        }
    }

    /// What a window is partitioned and ordered by, with the windows that it builds on.
    fn window<'w>(&'w self, mut window: Option<&'w ast::Ident>) -> Vec<ast::WindowSpec> {
        let mut defined = self.scopes.last().map_or(&[][..], |scope| &scope.windows);
        let mut specs = Vec::new();
        while let Some(at) = window.and_then(|window| defined.iter().position(|own| name(window).matches(&own.0.value)))
        {
            window = match &defined[at].1 {
                ast::NamedWindowExpr::NamedWindow(other) => Some(other),
                ast::NamedWindowExpr::WindowSpec(spec) => {
                    specs.push(spec.clone());
                    spec.window_name.as_ref()
                }
            };
            defined = &defined[..at];
        }
        specs
    }
}

/// A visitor cannot skip a part of the tree, so it remembers parts by their addresses.
struct Reader<'r, 'a, 't> {
    analyser: &'r mut Analyser<'a, 't>,
    node: Node,
    need: Need,
    /// The current subquery depth. Subqueries are analysed separately, so their contents are skipped.
    depth: usize,
    /// The keys of the windows and ordered aggregates so far, and the one that the visit is in.
    orderings: Vec<*const ast::Expr>,
    within: Option<*const ast::Expr>,
    /// The subquery of the latest EXISTS.
    tested: *const ast::Query,
}

impl Reader<'_, '_, '_> {
    fn depend(&mut self, least: Need, others: Vec<Node>) {
        let need = self.need.max(least).max(if self.within.is_some() { Need::Rows } else { Need::Value });
        self.analyser.tables.graph.add(self.node, need, others);
    }

    fn call(&mut self, function: &ast::Function) -> Analysed<()> {
        let mut keys = Vec::new();
        if let FunctionArguments::List(list) = &function.args {
            for clause in &list.clauses {
                if let ast::FunctionArgumentClause::OrderBy(order) = clause {
                    keys.extend(order.iter().map(|key| &key.expr));
                }
            }
            for argument in &list.args {
                if let FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(table)) = argument {
                    let row = parts(table).last().map(|table| self.analyser.row_named(table));
                    self.depend(Need::Value, row.unwrap_or_default());
                }
            }
        }
        let named = match &function.over {
            Some(ast::WindowType::NamedWindow(window)) => Some(window),
            Some(ast::WindowType::WindowSpec(spec)) => {
                keys.extend(spec.partition_by.iter().chain(spec.order_by.iter().map(|key| &key.expr)));
                spec.window_name.as_ref()
            }
            None => None,
        };
        self.orderings.extend(keys.into_iter().map(ptr::from_ref));
        self.analyser.read(self.node, self.need.max(Need::Rows), &self.analyser.window(named))
    }
}

impl Visitor for Reader<'_, '_, '_> {
    type Break = String;

    fn pre_visit_expr(&mut self, expr: &ast::Expr) -> ControlFlow<String> {
        if self.depth > 0 {
            return ControlFlow::Continue(());
        }
        if self.within.is_none() && self.orderings.contains(&ptr::from_ref(expr)) {
            self.within = Some(expr);
        }
        match expr {
            ast::Expr::Identifier(ident) => self.depend(Need::Value, self.analyser.column_named(&name(ident))),
            ast::Expr::CompoundIdentifier(idents) => {
                self.depend(Need::Value, self.analyser.qualified(&idents.iter().map(name).collect::<Vec<_>>()));
            }
            ast::Expr::Exists { subquery, .. } => self.tested = &**subquery,
            ast::Expr::Function(function) => {
                return self.call(function).map_or_else(ControlFlow::Break, ControlFlow::Continue);
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &ast::Expr) -> ControlFlow<String> {
        self.within.take_if(|within| ptr::eq(*within, expr));
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &ast::Query) -> ControlFlow<String> {
        self.depth += 1;
        if self.depth == 1 {
            let relation = self.analyser.query(query).map_or_else(ControlFlow::Break, ControlFlow::Continue)?;
            self.depend(Need::Rows, vec![relation.rows]);
            if !ptr::eq(self.tested, query) {
                self.depend(Need::Value, relation.columns.iter().map(|column| column.value).collect());
            }
        }
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &ast::Query) -> ControlFlow<String> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }
}
