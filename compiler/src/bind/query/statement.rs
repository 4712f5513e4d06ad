//! A whole query: WITH, its body, ORDER BY and LIMIT.

use std::collections::HashMap;

use downdraft_dialects::{Frame, Function, Type, Value, WindowFunction};
use itertools::Itertools;
use sqlparser::ast::{self, SetExpr, Spanned};

use super::recursion::{is_among, recurs_in_subquery};
use super::scope::{Clause, Level, Scope};
use super::select::Output;
use super::{Translator, Typed, all, misfit, operand, unsupported};
use crate::bind::{Bound, Relation};
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::{Column, Expr, Field, Op, Rel, SharedId, SortKey, WindowCall};
use crate::name::Name;
use crate::syntax::names::named_in;

/// A sort key that is not yet a column.
#[derive(Clone, PartialEq)]
pub(super) struct Ordering {
    pub expr: Expr,
    pub descending: bool,
    pub nulls_first: bool,
}

impl Ordering {
    pub fn of_key(key: &SortKey) -> Self {
        Self { expr: key.column.expr(), descending: key.descending, nulls_first: key.nulls_first }
    }

    pub fn on(&self, column: Column) -> SortKey {
        SortKey { column, descending: self.descending, nulls_first: self.nulls_first }
    }
}

/// What WITH defines.
pub(super) struct CommonTable {
    name: String,
    definition: Bound<Definition>,
}

struct Definition {
    rows: Rows,
    fields: Vec<Field>,
    order: Vec<SortKey>,
}

enum Rows {
    Shared(SharedId),
    /// It references an outer query or a recursive one's round before, so each use gets a copy.
    Correlated(Rel),
}

#[derive(Default)]
struct Slice {
    offset: u64,
    limit: Option<u64>,
    with_ties: bool,
}

impl Translator<'_, '_> {
    /// Binds a step's query, whose column names must be unique.
    pub(super) fn statement(&mut self, query: &ast::Query) -> Bound<Relation> {
        let relation = self.query(query)?;
        let Some(repeated) = relation.fields.iter().map(|field| &field.name).duplicates().next() else {
            return Ok(relation);
        };
        let mistake = Diagnostic::unlocated(
            Code::DuplicateName,
            format!("the query has more than one column named `{repeated}`"),
        );
        let span = first_select(query).map_or_else(
            || query.span(),
            |select| {
                let names_it =
                    |item: &&ast::SelectItem| item.to_string().to_lowercase().ends_with(&repeated.to_lowercase());
                select.projection.iter().rfind(names_it).unwrap_or(&select.projection[0]).span()
            },
        );
        Err(self.report(span, mistake.help("list the columns, and rename one with AS")))
    }

    pub(super) fn query(&mut self, query: &ast::Query) -> Bound<Relation> {
        let outer_tables = self.common_tables.len();
        let defined = query.with.as_ref().map_or(Ok(()), |with| self.with(with));
        let (relation, slice) = (self.ordered_body(query), self.slice(query));
        self.common_tables.truncate(outer_tables);
        defined?;
        let (Relation { mut rel, fields, order }, Slice { offset, mut limit, with_ties }) = (relation?, slice?);
        if let Some(last) = limit.take_if(|_| with_ties) {
            let rank = self.column("rank", Type::BigInt);
            let (columns, function) = (rel.columns().iter().map(Column::kept).collect(), WindowFunction::Rank);
            let call = WindowCall {
                function,
                args: Vec::new(),
                partition: Vec::new(),
                order: order.clone(),
                frame: Frame::DEFAULT,
            };
            let is_kept = rank
                .expr()
                .compare(Function::LtEq, Expr::integer(last.saturating_add(offset).try_into().unwrap_or(i64::MAX)));
            rel = rel.window(vec![(rank, call)]).filter(is_kept).project(columns);
        }
        if offset > 0 || limit.is_some() {
            rel = Rel::new(Op::Sort { input: rel, keys: order.clone(), offset, limit }, self.binder.step);
        }
        Ok(Relation { rel, fields, order })
    }

    pub(super) fn with(&mut self, with: &ast::With) -> Bound<()> {
        let first = self.common_tables.len();
        let defined = all(with.cte_tables.iter().enumerate().map(|(position, table)| {
            // Only RECURSIVE lets a query name itself, or those after it.
            let named = if with.recursive { named_in(&table.query) } else { Vec::new() };
            let later = with.cte_tables[position + 1..].iter().find(|later| is_among(&named, later));
            let name = table.alias.name.value.clone();
            let definition = if self.common_tables[first..].iter().any(|earlier| earlier.name == name) {
                Err(self.report(
                    table.alias.name.span,
                    Diagnostic::unlocated(Code::DuplicateName, format!("WITH defines `{name}` twice")),
                ))
            } else if let Some(later) = later {
                let mistake = misfit(format!("`{name}` reads `{}`, which is defined after it", later.alias.name.value));
                Err(self
                    .report(table.alias.name.span, mistake.help("a WITH query may read only itself and earlier ones")))
            } else {
                self.define(table, is_among(&named, table))
            };
            let outcome = definition.as_ref().map(|_| ()).map_err(|reported| *reported);
            self.common_tables.push(CommonTable { name, definition });
            outcome
        }));
        defined.map(|_| ())
    }

    fn define(&mut self, table: &ast::Cte, reads_itself: bool) -> Bound<Definition> {
        let Relation { rel, mut fields, order } =
            if reads_itself { self.recursive(table) } else { self.query(&table.query) }?;
        self.rename(&mut fields, &table.alias)?;
        let rows = if rel.outer_columns().is_empty() && !rel.recurs() && !recurs_in_subquery(&rel) {
            Rows::Shared(self.binder.program.share(&table.alias.name.value, rel))
        } else {
            Rows::Correlated(rel)
        };
        Ok(Definition { rows, fields, order })
    }

    /// Runs `bind` where a name stands for the round before of a recursive query.
    pub(super) fn reading<T>(&mut self, name: &str, previous: Relation, bind: impl FnOnce(&mut Self) -> T) -> T {
        let definition =
            Definition { rows: Rows::Correlated(previous.rel), fields: previous.fields, order: Vec::new() };
        self.common_tables.push(CommonTable { name: name.into(), definition: Ok(definition) });
        let bound = bind(self);
        self.common_tables.pop();
        bound
    }

    pub(super) fn is_in_recursion(&self) -> bool {
        let mut definitions = self.common_tables.iter().flat_map(|table| &table.definition);
        definitions.any(|definition| matches!(&definition.rows, Rows::Correlated(rel) if rel.recurs()))
    }

    pub(super) fn common_table_names(&self) -> impl Iterator<Item = &str> {
        self.common_tables.iter().map(|table| table.name.as_str())
    }

    /// The rows of the innermost WITH table of this name, in new columns.
    pub(super) fn common_table(&mut self, name: &Name) -> Option<Bound<Relation>> {
        let Definition { rows, fields, order } =
            match &self.common_tables.iter().rfind(|table| name.matches(&table.name))?.definition {
                Ok(definition) => definition,
                Err(reported) => return Some(Err(*reported)),
            };
        let program = &self.binder.program;
        let (own, rel) = match rows {
            Rows::Shared(shared) => (program.shared[shared].rel.columns(), program.get(*shared, self.binder.step)),
            Rows::Correlated(rel) => (rel.columns(), rel.duplicate(&program.ids)),
        };
        let new: HashMap<_, _> = own.into_iter().zip(rel.columns()).collect();
        let numerics: Vec<_> =
            new.iter().filter(|(own, _)| self.whole_numerics.contains(own)).map(|(_, new)| new.clone()).collect();
        self.whole_numerics.extend(numerics);
        let fields = fields.iter().map(|field| Field { name: field.name.clone(), column: new[&field.column].clone() });
        let order = order.iter().map(|key| SortKey { column: new[&key.column].clone(), ..*key });
        Some(Ok(Relation { rel, fields: fields.collect(), order: order.collect() }))
    }

    fn ordered_body(&mut self, query: &ast::Query) -> Bound<Relation> {
        let unportable = [
            ("FOR", !query.locks.is_empty() || query.for_clause.is_some()),
            ("SETTINGS", query.settings.is_some()),
            ("FORMAT", query.format_clause.is_some()),
            ("|>", !query.pipe_operators.is_empty()),
        ];
        if unportable.iter().any(|(_, is_written)| *is_written) {
            self.reject_keywords(query.span(), &unportable)?;
        }
        let keys = match &query.order_by {
            None => &[][..],
            Some(ast::OrderBy { kind: ast::OrderByKind::Expressions(keys), interpolate: None }) => keys,
            Some(other) => return self.at(other, Err(unsupported("this form of ORDER BY"))),
        };
        if let SetExpr::Select(select) = &*query.body {
            return self.select(select, keys);
        }
        let relation = self.body(&query.body)?;
        if keys.is_empty() {
            return Ok(relation);
        }
        let outputs = outputs_of(&relation.fields);
        let level = Level::new(Scope::of_fields(&relation.fields), Clause::Option);
        let (order, _) = self.inside(level, |this| all(keys.iter().map(|key| this.output_ordering(key, &outputs))));
        Ok(self.project(relation.rel, outputs, order?))
    }

    pub(super) fn ordering(&mut self, key: &ast::OrderByExpr) -> Bound<Ordering> {
        self.output_ordering(key, &[])
    }

    pub(super) fn output_ordering(&mut self, key: &ast::OrderByExpr, outputs: &[Output]) -> Bound<Ordering> {
        if key.with_fill.is_some() || matches!(key.options.sort, Some(ast::OrderBySort::Using(_))) {
            return self.at(key, Err(unsupported("this form of sort key")));
        }
        let descending = key.options.sort == Some(ast::OrderBySort::Desc);
        let nulls_first = key.options.nulls_first.unwrap_or(descending);
        Ok(Ordering { expr: self.output_key(&key.expr, outputs)?, descending, nulls_first })
    }

    fn slice(&mut self, query: &ast::Query) -> Bound<Slice> {
        let mut slice = Slice::default();
        match &query.limit_clause {
            None => {}
            Some(ast::LimitClause::LimitOffset { limit, offset, limit_by }) if limit_by.is_empty() => {
                slice.limit = self.row_count(limit.as_ref())?;
                slice.offset = self.row_count(offset.as_ref().map(|offset| &offset.value))?.unwrap_or(0);
            }
            Some(other) => return self.at(other, Err(misfit("write this as LIMIT count OFFSET start"))),
        }
        if let Some(fetch) = &query.fetch {
            self.reject_keywords(query.span(), &[("PERCENT", fetch.percent), ("LIMIT", slice.limit.is_some())])?;
            slice.limit = self.row_count(fetch.quantity.as_ref())?.or(Some(1));
            slice.with_ties = fetch.with_ties;
        }
        Ok(slice)
    }

    fn row_count(&mut self, node: Option<&ast::Expr>) -> Bound<Option<u64>> {
        let Some(node) = node else { return Ok(None) };
        let count = |expr: Expr| -> Typed<_> {
            if expr.as_literal() == Some(&Value::Null) {
                return Ok(None);
            }
            let count = operand::constant_integer(expr, "a number of rows")?;
            u64::try_from(count).map(Some).map_err(|_| misfit("a number of rows cannot be negative"))
        };
        self.inside(Level::new(Scope::default(), Clause::Option), |this| this.operand(node, count)).0
    }
}

fn outputs_of(fields: &[Field]) -> Vec<Output> {
    fields.iter().map(|field| Output { name: field.name.clone(), expr: field.column.expr() }).collect()
}

/// The SELECT that names a query's columns.
fn first_select(query: &ast::Query) -> Option<&ast::Select> {
    let mut body = &*query.body;
    loop {
        body = match body {
            SetExpr::Select(select) => return Some(select),
            SetExpr::Query(inner) => &inner.body,
            SetExpr::SetOperation { left, .. } => left,
            _ => return None,
        };
    }
}
