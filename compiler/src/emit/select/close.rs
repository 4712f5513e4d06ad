//! Finishes a SELECT, as a statement's query or as a WITH query that the next one reads.

use std::sync::Arc;

use downdraft_dialects::sql::{self, Body, Cte, Item, Query, Select, Source, TableName};
use downdraft_dialects::{Arg, Indexing, SortKey, Type};

use super::block::{Block, NewIndex, Stored, Term, Traits};
use super::{Writer, Written};
use crate::catalog::Table;
use crate::emit::irregular::Reading;
use crate::emit::names::Names;
use crate::ir::{self, Column};

/// Databases flatten a subquery by copying its expressions to each use. Above this size it is fenced.
const MOST_GROWTH: usize = 5_000;

/// A WITH query or a table, as its readers see it.
#[derive(Clone)]
pub(super) struct Named {
    pub name: TableName,
    pub label: String,
    pub columns: Vec<NamedColumn>,
    pub tables: usize,
    pub new_index: NewIndex,
}

#[derive(Clone)]
pub(super) struct NamedColumn {
    pub column: Column,
    pub name: String,
    pub form: Form,
    pub indexing: Option<Arc<Indexing>>,
    pub nullable: bool,
    pub traits: Traits,
}

#[derive(Clone)]
pub(super) enum Form {
    Computed,
    /// In the stored form of this type, with its native type name.
    Stored(Type, Option<String>),
    /// The raw values of this table column, which must be checked for irregular values when used.
    Checked(Arc<Table>, usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Merging {
    Allowed,
    /// An optimization fence: the database neither flattens the subquery nor pushes predicates into it.
    Fenced,
}

impl Writer<'_> {
    /// A statement's query, with all the WITH queries that it reads.
    pub fn finish(&mut self, block: Block, items: Vec<Item>) -> Written<Query> {
        let mut query = match self.lone_union(&block, &items) {
            Some(union) => union,
            None => self.close(block, items)?,
        };
        query.with = std::mem::take(&mut self.ctes);
        Ok(self.measured(query))
    }

    /// Like `finish`, but always a plain SELECT, to which a clause can be added.
    pub fn finish_select(&mut self, block: Block, items: Vec<Item>) -> Written<Query> {
        let query = self.close(block, items)?;
        let with = std::mem::take(&mut self.ctes);
        Ok(self.measured(Query { with, ..query }))
    }

    pub(super) fn close(&mut self, block: Block, items: Vec<Item>) -> Written<Query> {
        let mut order = Vec::new();
        for key in self.sort_keys(&block, &block.order) {
            order.extend(self.dialect.sort_keys(&key)?);
        }
        block.aliases.iter().for_each(|alias| self.aliases.release(alias));
        // A dialect may drop an operand, as in `count(*) + NULL`. With no aggregate left, FROM would give many rows.
        if block.is_total() && !items.iter().any(|item| item.expr.has_aggregate()) {
            return Ok(Select { items, ..Select::default() }.into());
        }
        let mut select = Select { items, from: block.from, filter: block.filter, ..Select::default() };
        if let Some(grouping) = block.grouping {
            let selected = |key: &sql::Expr| select.items.iter().any(|item| item.expr == *key);
            select.distinct = !grouping.keys.is_empty()
                && grouping.having.is_empty()
                && order.is_empty()
                && grouping.keys.iter().all(selected)
                && select.items.iter().all(|item| grouping.keys.contains(&item.expr));
            if !select.distinct {
                (select.group, select.having) = (grouping.keys, grouping.having);
            }
        }
        let query = Query { order, limit: block.limit, offset: block.offset, ..select.into() };
        Ok(if block.correlated { query } else { query.unqualified() })
    }

    pub(super) fn sort_keys(&self, block: &Block, keys: &[ir::SortKey]) -> Vec<SortKey> {
        let keys = keys.iter().map(|key| (key, &block.terms[&key.column])).filter(|(_, term)| term.traits.varies);
        keys.map(|(key, term)| SortKey {
            arg: term.arg.clone(),
            descending: key.descending,
            nulls_first: key.nulls_first,
        })
        .collect()
    }

    /// Turns the SELECT into a WITH query, and opens a new one with the same rows, columns and order.
    pub(super) fn wrap(&mut self, block: Block, merging: Merging) -> Written<Block> {
        // The round before cannot be read in a subquery. Placing has made sure that it need not be.
        if block.round.is_some() {
            return Ok(block);
        }
        let (order, step) = (block.order.clone(), block.step);
        let name = &self.context.program.steps[step.0].name;
        let is_whole_step = step != self.step && self.cte_names.is_free(name);
        let hint = match block.role() {
            _ if is_whole_step => name.clone(),
            role if role.starts_with(name.as_str()) => format!("{name}_rows"),
            role => format!("{name}_{role}"),
        };
        let named = self.name(block, &hint, merging)?;
        Ok(Block { order, step, ..self.read(&named) })
    }

    /// Makes a WITH query of a SELECT.
    pub(super) fn name(&mut self, block: Block, hint: &str, merging: Merging) -> Written<Named> {
        let growth = |term: &Term| term.traits.growth.max(1).saturating_mul(term.size());
        let fenced = merging == Merging::Fenced || block.terms.values().any(|term| growth(term) > MOST_GROWTH);
        let stands_alone = fenced || block.is_limited();
        let mut names = Names::new(self.dialect);
        let (mut items, mut columns) = (Vec::new(), Vec::new());
        for (column, term) in &block.terms {
            let name = names.fresh(&column.name);
            let (expr, form) = match &term.stored {
                Some(stored) => self.hand_on(stored, &term.arg.ty),
                None => (term.arg.sql.clone(), Form::Computed),
            };
            let merged = Traits { windowed: false, select_only: false, has_subquery: false, ..term.traits };
            let traits = if stands_alone { Traits::column() } else { Traits { growth: growth(term), ..merged } };
            let traits = Traits { varies: true, ..traits };
            items.push(Item::named(expr, &name));
            let indexing = term.stored.as_ref().filter(|_| !stands_alone).and_then(|stored| stored.indexing.clone());
            let nullable = term.arg.nullable;
            columns.push(NamedColumn { column: column.clone(), name, form, indexing, nullable, traits });
        }
        if items.is_empty() {
            items.push(self.placeholder()?);
        }
        let (tables, new_index) = match block.grouping {
            Some(_) => (1, NewIndex::OnAnyKey),
            None if stands_alone || !block.is_plain() => (1, NewIndex::ExceptOnText),
            None => (block.tables.max(1), NewIndex::None),
        };
        let (step, materialized) = (block.step, fenced && !block.is_limited());
        let query = self.close(block.unordered(), items)?;
        Ok(Named { tables, new_index, ..self.push(query, hint, step, materialized, columns) })
    }

    fn hand_on(&self, Stored { column, native_type, checked, .. }: &Stored, ty: &Type) -> (sql::Expr, Form) {
        let column = match self.dialect.flexible_typing() {
            Some(typing) => typing.handed_on(column.clone(), native_type.as_deref()),
            None => column.clone(),
        };
        match checked {
            Some((table, position)) => (column, Form::Checked(table.clone(), *position)),
            None => (column, Form::Stored(ty.clone(), native_type.clone())),
        }
    }

    /// Stands in the select list of a relation that has no columns.
    pub fn placeholder(&self) -> Written<Item> {
        Ok(Item::named(self.dialect.literal(&downdraft_dialects::Value::Integer(1), &Type::Int)?, "one"))
    }

    pub(super) fn push(
        &mut self,
        query: Query,
        hint: &str,
        step: ir::StepId,
        materialized: bool,
        columns: Vec<NamedColumn>,
    ) -> Named {
        let name = self.cte_names.fresh(hint);
        let (is_own_step, step) = (step == self.own_step, &self.context.program.steps[step.0]);
        let comment = format!("{} ({})", step.name, step.kind);
        let last_comment = self.ctes.iter().rev().find_map(|cte| cte.comment.as_ref());
        let is_obvious = last_comment.map_or(is_own_step, |last| *last == comment);
        let comment = (!is_obvious).then_some(comment);
        let new_index = if let Body::UnionAll(_) = query.body { NewIndex::ExceptOnText } else { NewIndex::None };
        self.ctes.push(Cte { name: name.clone(), columns: Vec::new(), comment, query, materialized });
        Named { name: TableName::new(None, &name), label: name, columns, tables: 1, new_index }
    }

    /// Opens a SELECT over a WITH query or a table.
    pub(super) fn read(&mut self, named: &Named) -> Block {
        let alias = self.alias(&named.label);
        self.read_as(named, alias)
    }

    pub(super) fn read_as(&self, named: &Named, alias: String) -> Block {
        let terms = named.columns.iter().map(|own| (own.column.clone(), self.column(&alias, own))).collect();
        let source = Source::Table { name: named.name.clone(), alias: Some(alias.clone()) };
        let Named { tables, new_index, .. } = *named;
        Block { terms, tables, new_index, ..Block::reading(source, alias, &named.label, self.step) }
    }

    pub(super) fn column(&self, alias: &str, own: &NamedColumn) -> Term {
        let column = sql::Expr::column(Some(alias), &own.name);
        let (arg, stored) = match &own.form {
            Form::Computed => (Arg::new(column, own.column.ty.clone()), None),
            Form::Stored(ty, native_type) => {
                let value = self.dialect.read_column(column.clone(), ty, native_type.as_deref());
                let (native_type, indexing) = (native_type.clone(), own.indexing.clone());
                (Arg::new(value, ty.clone()), Some(Stored { column, native_type, indexing, checked: None }))
            }
            Form::Checked(table, position) => {
                let value = self.context.read(self.database, (table, *position), column.clone(), Reading::Checked);
                let (native_type, checked) =
                    (table.columns[*position].native_type.clone(), Some((table.clone(), *position)));
                (Arg::new(value, own.column.ty.clone()), Some(Stored { column, native_type, indexing: None, checked }))
            }
        };
        Term { arg: Arg { nullable: own.nullable, ..arg }, stored, null_with: None, traits: own.traits }
    }

    /// The last WITH query, if it is a union and the SELECT only picks its columns.
    fn lone_union(&mut self, block: &Block, items: &[Item]) -> Option<Query> {
        let (Some(Source::Table { name, .. }), Some(last)) = (&block.from, self.ctes.last()) else { return None };
        let Body::UnionAll(branches) = &last.query.body else { return None };
        let only_picks = block.is_plain() && block.filter.is_empty() && block.order.is_empty() && !items.is_empty();
        if !only_picks || *name != TableName::new(None, &last.name) {
            return None;
        }
        let mut branches = branches.clone();
        let mut selects = Vec::new();
        for branch in &mut branches {
            let Body::Select(select) = &mut branch.body else { return None };
            // Changing the select list would change what DISTINCT removes.
            selects.push((!select.distinct).then_some(select)?);
        }
        let position = |item: &Item| {
            let (_, name) = item.expr.as_column()?;
            selects[0].items.iter().position(|own| own.alias.as_deref() == Some(name))
        };
        let positions: Vec<_> = items.iter().map(position).collect::<Option<_>>()?;
        for (number, select) in selects.into_iter().enumerate() {
            let pick = |(position, item): (&usize, &Item)| Item {
                expr: select.items[*position].expr.clone(),
                alias: item.alias.clone().filter(|_| number == 0),
            };
            select.items = positions.iter().zip(items).map(pick).collect();
        }
        self.ctes.pop();
        Some(Body::UnionAll(branches).into())
    }
}
