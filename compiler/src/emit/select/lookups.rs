//! Joins whose rows must be looked up in an index, where the plain way of writing them would scan or hash.

use downdraft_dialects::{Arg, Function, Type, sql};

use super::block::{Block, NewIndex, Term};
use super::close::Merging;
use super::joins::keys_only;
use super::{Writer, Written};
use crate::ir::{Column, Expr, ExprKind, Join, JoinKind, SharedId};
use crate::properties::{Equality, equality, passed_on};

impl Writer<'_> {
    /// Makes join keys indexable for a database without hash joins, which would otherwise compare every pair of rows.
    /// Computed or unindexed keys become columns of a fenced subquery, which the database indexes. Returns the right
    /// side and the conditions.
    pub(super) fn indexable(&mut self, left: &mut Block, mut right: Block, join: &Join) -> Written<(Block, Vec<Expr>)> {
        let keys: Vec<_> = join.on.iter().map(|on| equality(on, |column| left.terms.contains_key(column))).collect();
        // These joins read the right side's distinct keys, which the database indexes.
        let is_grouped = keys_only(left, &join.on).is_some() && matches!(join.kind, JoinKind::Semi | JoinKind::Mark(_));
        let is_listed = is_grouped && join.kind == JoinKind::Semi && keys.iter().flatten().all(|key| !key.nulls_match);
        let (left_keys, right_keys): (Vec<_>, Vec<_>) = keys.iter().flatten().map(|key| (key.left, key.right)).unzip();
        if self.dialect.capabilities.hash_joins || (is_listed && !self.prevents_lookups(&right, &right_keys)) {
            return Ok((right, join.on.clone()));
        }
        if is_listed {
            let listed = |(own, other): (&&Expr, &&Expr)| {
                Ok((*own).clone().compare(Function::Eq, self.add_key(&mut right, other, |value| value)?))
            };
            let on = left_keys.iter().zip(&right_keys).map(listed).collect::<Written<_>>()?;
            return Ok((self.wrap(right, Merging::Fenced)?, on));
        }
        let is_inner = join.kind == JoinKind::Inner || (is_grouped && join.kind == JoinKind::Semi);
        let can_probe_left = is_inner && (is_grouped || !self.prevents_lookups(&right, &right_keys));
        // SQLite runs a recursive query for one row at a time, so an index on those rows would not help.
        let probes_left = can_probe_left && left.round.is_none() && self.finds_rows(left, &left_keys, &right_keys)?;
        let is_served = probes_left || (!is_grouped && self.finds_rows(&right, &right_keys, &left_keys)?);
        let fences_right = !is_served && !is_grouped;
        let fences_left = !probes_left && self.prevents_lookups(left, &left_keys);
        let (dialect, mut on) = (self.dialect, Vec::new());
        let digest = |key: &Arg| dialect.digest(key, left_keys.len());
        for (condition, key) in join.on.iter().zip(&keys) {
            let (Some(key), ExprKind::Call(function, _)) = (key, &condition.kind) else {
                on.push(condition.clone());
                continue;
            };
            let is_stored = plain(key.right, &right).is_some_and(|term| right.direct || term.stored.is_some());
            let (mut sought, mut found) = (key.left.clone(), key.right.clone());
            if !is_served && digest(&Arg::dummy(key.right.ty.clone(), None)).is_some() {
                let digested = |value: Arg| digest(&Arg { ty: Type::Text, ..value.clone() }).unwrap_or(value);
                (sought, found) =
                    (self.add_key(left, key.left, digested)?, self.add_key(&mut right, key.right, digested)?);
                on.push(sought.compare(*function, found));
                continue;
            }
            if fences_right {
                found = self.add_key(&mut right, key.right, |value| Arg { sql: dialect.index_key(&value), ..value })?;
            }
            if dialect.capabilities.has_affinities && (fences_right || !(is_stored || is_inner)) {
                sought =
                    self.add_key(left, key.left, |value| Arg { sql: value.sql.clone().without_affinity(), ..value })?;
            } else if fences_left && key.left.as_column().is_none() {
                sought = self.add_key(left, key.left, |value| value)?;
            }
            on.push(sought.compare(*function, found));
        }
        if fences_left {
            let rows = std::mem::replace(left, Block::unit(self.step));
            *left = self.wrap(rows, Merging::Fenced)?;
        }
        Ok((if fences_right { self.wrap(right, Merging::Fenced)? } else { right }, on))
    }

    /// The rows of an UPDATE or DELETE, with keys that the table's index can be searched for.
    pub fn with_searchable_keys(&mut self, rows: Block, keys: &[Column]) -> Written<Block> {
        let keys: Vec<_> = keys.iter().map(Column::expr).collect();
        if self.prevents_lookups(&rows, &keys.iter().collect::<Vec<_>>()) {
            self.wrap(rows, Merging::Fenced)
        } else {
            Ok(rows)
        }
    }

    fn prevents_lookups(&self, side: &Block, keys: &[&Expr]) -> bool {
        self.dialect.capabilities.failures_prevent_lookups
            && keys.iter().any(|key| self.traits(key, &side.terms).can_fail)
    }

    /// Whether a side has, or will be given, an index on some of these keys. `others` are the other side's.
    fn finds_rows(&mut self, side: &Block, keys: &[&Expr], others: &[&Expr]) -> Written<bool> {
        let gets_an_index = |key: &Expr| match side.new_index {
            _ if self.dialect.capabilities.indexes_joined_tables => true,
            _ if self.dialect.digest(&Arg::dummy(key.ty.clone(), None), keys.len()).is_some() => false,
            NewIndex::None => false,
            NewIndex::ExceptOnText => !key.ty.is_textual(),
            NewIndex::OnAnyKey => true,
        };
        let mut is_served = keys.iter().all(|key| gets_an_index(key) && plain(key, side).is_some());
        for (key, other) in keys.iter().zip(others) {
            let column = self.searched_column(key, other, side)?;
            is_served |= column.is_some() && side.indexes.iter().any(|index| index.first() == column.as_ref());
        }
        Ok(is_served)
    }

    /// The bare column that an index would be searched by for `key = other`.
    fn searched_column(&mut self, key: &Expr, other: &Expr, side: &Block) -> Written<Option<sql::Expr>> {
        Ok(self.sought_column(key, other, &side.terms)?.or_else(|| plain(key, side).map(|term| term.arg.sql.clone())))
    }

    /// Drops the first columns of each index where a filter gives them one value, so that a join can use the rest.
    pub(super) fn skip_fixed_columns(&mut self, block: &mut Block, conjuncts: &[Expr]) -> Written<()> {
        let mut fixed = Vec::new();
        for conjunct in conjuncts.iter().filter(|_| !self.dialect.capabilities.hash_joins) {
            if let ExprKind::Call(Function::Eq, operands) = &conjunct.kind
                && operands[1].as_literal().is_some()
                && operands[0].as_column().is_some()
            {
                fixed.extend(self.searched_column(&operands[0], &operands[1], block)?);
            }
        }
        for index in &mut block.indexes {
            index.drain(..index.iter().take_while(|column| fixed.contains(column)).count());
        }
        Ok(())
    }

    /// The columns of each index of a work table. Only a database without hash joins is given any.
    pub(super) fn work_indexes(&self, shared: SharedId, alias: &str) -> Vec<Vec<sql::Expr>> {
        let work = self.work.get(shared);
        let column = |position: &usize| sql::Expr::column(Some(alias), &work.table.columns[*position].name);
        let is_indexed = !self.dialect.capabilities.hash_joins && work.label.is_none();
        work.table.lookups.iter().filter(|_| is_indexed).map(|index| index.iter().map(column).collect()).collect()
    }

    fn add_key(&mut self, block: &mut Block, key: &Expr, form: impl Fn(Arg) -> Arg) -> Written<Expr> {
        let name = key.as_column().map_or("join_key".into(), |column| format!("{}_key", column.name));
        let Term { arg, traits, .. } = self.term(key, &block.terms)?;
        let arg = form(Arg { literal: None, ..arg });
        let column = self.context.program.ids.column(name, arg.ty.clone());
        block.terms.insert(column.clone(), Term::computed(arg, traits));
        Ok(column.expr())
    }

    /// An anti join by index lookup per left row. For a left side far smaller than the database estimates, such as the
    /// changed rows.
    pub(super) fn probing_anti_join(&mut self, mut left: Block, right: Block, on: &[Expr]) -> Written<Block> {
        let Some(is_missing) = self.probed_key(&left, &right, on) else { return self.anti_join(left, right, on) };
        let unmatched = self.exists(&mut left, right, on)?.negated();
        left.filter.push(sql::Expr::any([is_missing, unmatched]));
        left.direct = false;
        left.mark_filtered();
        Ok(left)
    }

    /// If an index finds each left row's matches by all keys: the condition that the first of its keys is NULL.
    pub(super) fn probed_key(&self, left: &Block, right: &Block, on: &[Expr]) -> Option<sql::Expr> {
        let keys = on.iter().filter_map(|on| equality(on, |column| left.terms.contains_key(column)));
        let plain = |key: Equality| {
            let (own, stored) = (&left.terms[key.left.as_column()?], &right.terms[key.right.as_column()?]);
            (!(key.nulls_match && stored.arg.nullable)).then(|| (own.is_null(), stored.arg.sql.clone()))
        };
        let (missing, stored): (Vec<_>, Vec<_>) = keys.map(plain).collect::<Option<_>>()?;
        let serves = |index: &Vec<_>| {
            index.get(..stored.len()).is_some_and(|first| stored.iter().all(|key| first.contains(key)))
        };
        let is_served = self.dialect.capabilities.or_forces_lookups && right.indexes.iter().any(serves);
        missing.into_iter().next().filter(|_| is_served)
    }
}

/// A key's term, if it is a column that no merged subquery computes.
fn plain<'b>(key: &Expr, block: &'b Block) -> Option<&'b Term> {
    Some(&block.terms[passed_on(key)?]).filter(|term| term.arg.sql.as_column().is_some() && term.traits.growth <= 1)
}
