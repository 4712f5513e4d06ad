//! One SELECT: its clauses are bound, and then applied in the order that SQL gives them.

use std::collections::HashSet;

use downdraft_dialects::{Function, Type};
use itertools::Itertools;
use sqlparser::ast::{self, SelectItem};
use sqlparser::tokenizer::Span as SqlSpan;

use super::expression::unparenthesized;
use super::grouping::Grouping;
use super::scope::{Clause, Level, field_names};
use super::statement::Ordering;
use super::window::Window;
use super::{Translator, all, call, misfit, operand, unsupported};
use crate::bind::{Bound, Relation};
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::{Column, Expr, Field, Ids, JoinKind, Rel, SortKey};
use crate::syntax::names::name;

/// An item of the select list.
pub(super) struct Output {
    pub name: String,
    pub expr: Expr,
}

/// Projects expressions to columns, for nodes that accept only columns.
pub(super) struct Precomputed {
    ids: Ids,
    available: HashSet<Column>,
    added: Vec<(Column, Expr)>,
}

impl Precomputed {
    pub fn over(rel: &Rel, ids: &Ids) -> Self {
        Self { ids: ids.clone(), available: rel.columns().into_iter().collect(), added: Vec::new() }
    }

    pub fn column(&mut self, expr: Expr, name: &str) -> Column {
        let own = expr.as_column().filter(|column| self.available.contains(column));
        let known = own.or_else(|| self.added.iter().find(|(_, added)| *added == expr).map(|(column, _)| column));
        known.cloned().unwrap_or_else(|| {
            let column = self.ids.column(name, expr.ty.clone());
            self.added.push((column.clone(), expr));
            column
        })
    }

    pub fn sort_keys(&mut self, order: Vec<Ordering>) -> Vec<SortKey> {
        order.into_iter().map(|key| key.on(self.column(key.expr.clone(), "sort_key"))).collect()
    }

    pub fn apply(self, rel: Rel) -> Rel {
        if self.added.is_empty() { rel } else { rel.extend(self.added) }
    }
}

/// The clauses after FROM, over the input's columns and those of aggregates and windows.
struct Clauses {
    condition: Expr,
    outputs: Vec<Output>,
    grouping: Option<Grouping>,
    having: Option<Expr>,
    qualify: Expr,
    distinct_on: Vec<Expr>,
    order: Vec<Ordering>,
}

impl Translator<'_, '_> {
    pub(super) fn select(&mut self, select: &ast::Select, order_by: &[ast::OrderByExpr]) -> Bound<Relation> {
        self.reject_unportable(select)?;
        let from = self.from(&select.from);
        let mut level = Level::new(from.scope, Clause::Select);
        level.input_order = from.order;
        level.named_windows = select.named_window.clone();
        let (clauses, mut level) = self.inside(level, |this| this.clauses(select, order_by));
        let Clauses { condition, mut outputs, grouping, mut having, mut qualify, mut distinct_on, mut order } =
            clauses?;
        let mut rel = from.rel?.filter(condition);

        if grouping.is_some() || having.is_some() || !level.aggregates.is_empty() || !level.groupings.is_empty() {
            if let Some((_, span)) = level.generated {
                let mistake =
                    misfit("a function that gives rows cannot stand in the select list of a query that groups");
                return Err(self.report(span, mistake.help("call it in FROM, or group in a subquery")));
            }
            let later = outputs.iter_mut().map(|output| &mut output.expr).chain(&mut having).chain([&mut qualify]);
            let later = later.chain(&mut distinct_on).chain(order.iter_mut().map(|key| &mut key.expr)).collect();
            rel = self.apply_grouping(rel, grouping.unwrap_or_else(Grouping::whole), &mut level, later)?;
            rel = rel.filter(Expr::all(having));
            level.input_order.clear();
        }
        let mut inherited: Vec<_> = level.input_order.iter().map(Ordering::of_key).collect();
        level.windows.iter_mut().for_each(|window| window.order_by_default(&inherited));
        rel = self.apply_windows(rel, level.windows);
        if let Some((generated, _)) = level.generated {
            inherited
                .extend((!inherited.is_empty() || select.from.is_empty()).then(|| Ordering::of_key(&generated.order)));
            rel = Rel { step: self.binder.step, ..rel.join(JoinKind::Inner, generated.rel, Vec::new()) };
        }
        rel = rel.filter(qualify);

        if select.distinct == Some(ast::Distinct::Distinct) {
            return self.distinct(select, rel, outputs, order, order_by);
        }
        if !distinct_on.is_empty() {
            let place = self.column("place", Type::BigInt);
            let rest = order.iter().chain(&inherited).filter(|key| !distinct_on.contains(&key.expr));
            let rest = rest.map(|key| Ordering { expr: self.repeated(&key.expr), ..*key }).collect();
            let partition = distinct_on.iter().map(|key| self.repeated(key)).collect();
            rel = self.apply_windows(rel, vec![Window::row_number(place.clone(), partition, rest)]);
            rel = rel.filter(place.expr().compare(Function::Eq, Expr::integer(1)));
        }
        Ok(self.project(rel, outputs, if order.is_empty() { inherited } else { order }))
    }

    fn reject_unportable(&mut self, select: &ast::Select) -> Bound<()> {
        let written = [
            ("INTO", select.into.is_some()),
            ("TOP", select.top.is_some()),
            ("PREWHERE", select.prewhere.is_some()),
            ("EXCLUDE", select.exclude.is_some()),
            ("LATERAL", !select.lateral_views.is_empty()),
            ("CONNECT", !select.connect_by.is_empty()),
            ("CLUSTER", !select.cluster_by.is_empty()),
            ("DISTRIBUTE", !select.distribute_by.is_empty()),
            ("SORT", !select.sort_by.is_empty()),
        ];
        self.reject_keywords(select.select_token.0.span, &written)?;
        if select.projection.is_empty() {
            return Err(self.report(select.select_token.0.span, misfit("this SELECT has no columns")));
        }
        Ok(())
    }

    /// Reports the first keyword whose clause is there.
    pub(super) fn reject_keywords(&mut self, near: SqlSpan, keywords: &[(&str, bool)]) -> Bound<()> {
        match keywords.iter().find(|(_, is_written)| *is_written) {
            Some((keyword, _)) => {
                Err(self.report(self.source.find(near, keyword), unsupported(format!("{keyword} here"))))
            }
            None => Ok(()),
        }
    }

    fn clauses(&mut self, select: &ast::Select, order_by: &[ast::OrderByExpr]) -> Bound<Clauses> {
        let optional = |this: &mut Self, clause, node: &Option<ast::Expr>| {
            this.in_clause(clause, |this| node.as_ref().map(|node| this.condition(node)).transpose())
        };
        let outputs = self.outputs(&select.projection);
        let used = self.level().uses.len();
        let condition = optional(self, Clause::Where, &select.selection);
        self.level().uses.truncate(used);
        let having = optional(self, Clause::Having, &select.having);
        let qualify = optional(self, Clause::Select, &select.qualify);
        // These may name the outputs.
        let outputs = outputs?;
        let order = all(order_by.iter().map(|key| self.output_ordering(key, &outputs)));
        let on = if let Some(ast::Distinct::On(nodes)) = &select.distinct { &nodes[..] } else { &[] };
        let distinct_on = all(on.iter().map(|node| self.output_key(node, &outputs)));
        let grouping = self.group_by(&select.group_by, &outputs);
        Ok(Clauses {
            condition: Expr::all(condition?),
            outputs,
            grouping: grouping?,
            having: having?,
            qualify: Expr::all(qualify?),
            distinct_on: distinct_on?,
            order: order?,
        })
    }

    fn outputs(&mut self, items: &[SelectItem]) -> Bound<Vec<Output>> {
        // Each `*` may double the columns, so they are counted as they come.
        const MOST_COLUMNS: usize = 10_000;
        let (mut bound, mut count) = (Vec::new(), 0);
        for item in items {
            let outputs = self.item(item);
            count += outputs.as_ref().map_or(0, Vec::len);
            if count > MOST_COLUMNS {
                return self.at(
                    item,
                    Err(Diagnostic::unlocated(
                        Code::LimitExceeded,
                        format!("a SELECT has at most {MOST_COLUMNS} columns"),
                    )),
                );
            }
            bound.push(outputs);
        }
        let bound = all(bound)?;
        let mut taken: HashSet<_> = bound
            .iter()
            .flatten()
            .filter(|(_, is_made_up)| !is_made_up)
            .map(|(output, _)| output.name.clone())
            .collect();
        let named = bound.into_iter().flatten().enumerate().map(|(position, (mut output, is_made_up))| {
            if is_made_up && (output.name == "column" || !taken.insert(output.name.clone())) {
                output.name = format!("{}{}", output.name, position + 1);
            }
            output
        });
        Ok(named.collect())
    }

    /// Each output, and whether its name had to be made up.
    fn item(&mut self, item: &SelectItem) -> Bound<Vec<(Output, bool)>> {
        let (depth, fields, options) = match item {
            SelectItem::ExprWithAlias { expr, alias } => {
                return Ok(vec![(Output { name: alias.value.clone(), expr: self.expr(expr)? }, false)]);
            }
            SelectItem::UnnamedExpr(node) => {
                let expr = self.expr(node)?;
                let (name, is_made_up) = self.default_name(node);
                return Ok(vec![(Output { name, expr }, is_made_up)]);
            }
            SelectItem::Wildcard(options) => {
                let scope = &self.level().scope;
                scope.incomplete.map_or(Ok(()), Err)?;
                (self.levels.len() - 1, self.level().scope.fields.clone(), options)
            }
            SelectItem::QualifiedWildcard(ast::SelectItemQualifiedWildcardKind::ObjectName(table), options) => {
                let qualifier: Vec<_> = table.0.iter().filter_map(|part| part.as_ident().cloned()).collect();
                let (depth, position) = self.range_named(&qualifier)?;
                (depth, self.levels[depth].scope.ranges[position].fields.clone(), options)
            }
            _ => return self.at(item, Err(unsupported("this item of the select list"))),
        };
        let star = options.wildcard_token.0.span;
        if fields.is_empty() || !options.to_string().is_empty() {
            return Err(self.report(star, misfit("`*` stands for the columns of FROM, as they are")));
        }
        let fields = self.without_excepted(fields, star)?;
        self.levels[depth].uses.extend(fields.iter().map(|field| (field.column.clone(), star)));
        Ok(fields.into_iter().map(|field| (Output { name: field.name, expr: field.column.expr() }, false)).collect())
    }

    /// Drops the fields that `* EXCEPT (...)` names. A name that several tables have is dropped from each.
    fn without_excepted(&mut self, fields: Vec<Field>, star: SqlSpan) -> Bound<Vec<Field>> {
        let dropped = all(self.source.excepted(star).iter().map(|ident| {
            let written = name(ident);
            let mut found: Vec<_> = field_names(&fields).filter(|own| written.matches(own)).collect();
            if found.contains(&written.text.as_str()) {
                found = vec![written.text.as_str()];
            }
            if found.is_empty() {
                let mistake = Diagnostic::unlocated(Code::UnknownColumn, format!("this `*` has no column `{written}`"));
                return Err(self.report(ident.span, mistake.suggest(&written.text, field_names(&fields))));
            }
            Ok(found.into_iter().map(String::from).collect_vec())
        }))?;
        let dropped: HashSet<_> = dropped.into_iter().flatten().collect();
        match fields.into_iter().filter(|field| !dropped.contains(&field.name)).collect_vec() {
            kept if kept.is_empty() => Err(self.report(star, misfit("EXCEPT leaves this `*` no column"))),
            kept => Ok(kept),
        }
    }

    /// A column keeps its name, even through a cast, and a call is named after its function.
    fn default_name(&self, node: &ast::Expr) -> (String, bool) {
        let spelled = |ident: &ast::Ident| {
            let mut uses = self.levels.iter().rev().filter_map(|level| level.uses.last());
            let column = uses.find(|(_, span)| span.end == ident.span.end).map(|(column, _)| column);
            let ranges = self.levels.iter().flat_map(|level| &level.scope.ranges).flat_map(|range| &range.fields);
            let mut fields = self.levels.iter().flat_map(|level| &level.scope.fields).chain(ranges);
            let field = fields.find(|field| Some(&field.column) == column && name(ident).matches(&field.name));
            field.map_or_else(|| ident.value.clone(), |field| field.name.clone())
        };
        match unparenthesized(node) {
            ast::Expr::Identifier(ident) => (spelled(ident), false),
            ast::Expr::CompoundIdentifier(idents) => (spelled(&idents[idents.len() - 1]), false),
            ast::Expr::Cast { expr, .. } => (self.default_name(expr).0, true),
            ast::Expr::Function(function) => (call::name_of(function), true),
            _ => ("column".into(), true),
        }
    }

    /// The output that a number or a bare name means, if any.
    pub(super) fn output_named(&mut self, node: &ast::Expr, outputs: &[Output]) -> Bound<Option<Expr>> {
        let found = match unparenthesized(node) {
            ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. }) => {
                let output = digits.parse::<usize>().ok().and_then(|place| outputs.get(place.checked_sub(1)?));
                output.map(Some).ok_or_else(|| {
                    Diagnostic::unlocated(Code::UnknownColumn, format!("the select list has no column {digits}"))
                })
            }
            ast::Expr::Identifier(ident) => {
                let written = name(ident);
                let mut matching: Vec<_> = outputs.iter().filter(|output| written.matches(&output.name)).collect();
                if matching.iter().any(|output| output.name == written.text) {
                    matching.retain(|output| output.name == written.text);
                }
                let is_one = matching.iter().map(|output| &output.expr).all_equal();
                is_one.then_some(matching.first().copied()).ok_or_else(|| {
                    Diagnostic::unlocated(Code::AmbiguousName, format!("more than one output is named `{written}`"))
                })
            }
            _ => Ok(None),
        };
        self.at(node, found).map(|output| output.map(|output| output.expr.clone()))
    }

    /// Something to sort or group by.
    pub(super) fn key(&mut self, node: &ast::Expr) -> Bound<Expr> {
        self.output_key(node, &[])
    }

    pub(super) fn output_key(&mut self, node: &ast::Expr, outputs: &[Output]) -> Bound<Expr> {
        let output = if outputs.is_empty() { None } else { self.output_named(node, outputs)? };
        let key = output.map_or_else(|| self.expr(node), Ok)?;
        self.at(node, operand::require_order(&key.ty)).map(|()| key)
    }

    fn distinct(
        &mut self,
        select: &ast::Select,
        rel: Rel,
        outputs: Vec<Output>,
        order: Vec<Ordering>,
        order_by: &[ast::OrderByExpr],
    ) -> Bound<Relation> {
        let keyword = self.source.find(select.select_token.0.span, "DISTINCT");
        outputs
            .iter()
            .try_for_each(|output| operand::require_order(&output.expr.ty))
            .map_err(|mistake| self.report(keyword, mistake))?;
        if let Some(stray) = order.iter().position(|key| outputs.iter().all(|output| output.expr != key.expr)) {
            return self.at(&order_by[stray], Err(misfit("with DISTINCT, ORDER BY must use the select list")));
        }
        let mut relation = self.project(rel, outputs, order);
        let columns = relation.rel.columns();
        relation.rel = relation.rel.aggregate(columns, Vec::new());
        Ok(relation)
    }

    /// Computes the outputs, and any keys of the order that are not among them.
    pub(super) fn project(&mut self, rel: Rel, outputs: Vec<Output>, order: Vec<Ordering>) -> Relation {
        let input = rel.columns();
        let mut unused: HashSet<_> = input.iter().cloned().collect();
        let mut columns: Vec<(Column, Expr)> = Vec::new();
        let mut add = |this: &mut Self, columns: &mut Vec<(Column, Expr)>, name: &str, expr: Expr| {
            let kept = expr.as_column().filter(|column| *column.name == *name && unused.remove(column)).cloned();
            let column = kept.unwrap_or_else(|| this.column(name, expr.ty.clone()));
            if this.is_whole_numeric(&expr) {
                this.whole_numerics.insert(column.clone());
            }
            columns.push((column.clone(), expr));
            column
        };
        let fields = outputs
            .into_iter()
            .map(|Output { name, expr }| Field { column: add(self, &mut columns, &name, expr), name });
        let fields = fields.collect();
        let order = order.into_iter().filter(|key| key.expr.as_literal().is_none()).map(|key| {
            let output = columns.iter().find(|(_, expr)| *expr == key.expr).map(|(column, _)| column.clone());
            let name = key.expr.as_column().map_or("sort_key", |column| &column.name);
            key.on(output.unwrap_or_else(|| add(self, &mut columns, name, key.expr.clone())))
        });
        let order = order.unique_by(|key| key.column.id).collect();
        let is_unchanged = columns.iter().map(|(column, _)| column).eq(&input);
        Relation { rel: if is_unchanged { rel } else { rel.project(columns) }, fields, order }
    }
}
