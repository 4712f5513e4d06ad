//! Joins whose rows must be looked up in an index, where the plain way of writing them would scan or hash.

use downdraft_dialects::Arg;
use downdraft_dialects::sql;

use super::block::{Block, NewIndex, Term};
use super::close::Merging;
use super::joins::keys_only;
use super::{Writer, Written};
use crate::ir::{Expr, ExprKind, Join, JoinKind};
use crate::properties::{Equality, equality, passed_on};

impl Writer<'_> {
    /// Makes join keys indexable for a database without hash joins, which would otherwise compare every pair of rows.
    /// Computed or unindexed keys become columns of a fenced subquery, which the database indexes. Returns the right
    /// side and the conditions.
    pub(super) fn indexable(&mut self, left: &mut Block, mut right: Block, join: &Join) -> Written<(Block, Vec<Expr>)> {
        let has_only_keys = keys_only(left, &join.on).is_some();
        if self.dialect.capabilities.hash_joins || (has_only_keys && join.kind == JoinKind::Semi) {
            return Ok((right, join.on.clone()));
        }
        let keys: Vec<_> = join.on.iter().map(|on| equality(on, |column| left.terms.contains_key(column))).collect();
        let (left_keys, right_keys): (Vec<_>, Vec<_>) = keys.iter().flatten().map(|key| (key.left, key.right)).unzip();
        let is_served = self.finds_rows(&right, &right_keys)
            || match join.kind {
                JoinKind::Inner => self.finds_rows(left, &left_keys),
                JoinKind::Mark(_) => has_only_keys,
                _ => false,
            };
        let (dialect, mut on) = (self.dialect, Vec::new());
        for (condition, key) in join.on.iter().zip(keys) {
            let (Some(key), ExprKind::Call(function, _)) = (key, &condition.kind) else {
                on.push(condition.clone());
                continue;
            };
            let is_stored = plain(key.right, &right).is_some_and(|term| right.direct || term.stored.is_some());
            let (mut sought, mut found) = (key.left.clone(), key.right.clone());
            if !is_served {
                found = self.add_key(&mut right, key.right, |value| dialect.index_key(value))?;
            }
            if dialect.capabilities.has_affinities && (!is_served || !(is_stored || join.kind == JoinKind::Inner)) {
                sought = self.add_key(left, key.left, |value| value.sql.clone().without_affinity())?;
            }
            on.push(sought.compare(*function, found));
        }
        Ok((if is_served { right } else { self.wrap(right, Merging::Fenced)? }, on))
    }

    /// Whether a side has, or will be given, an index on some of these keys.
    fn finds_rows(&self, side: &Block, keys: &[&Expr]) -> bool {
        let leads_index = |term: &Term| side.indexes.iter().any(|index| index.first() == Some(&term.arg.sql));
        let gets_an_index = |key: &Expr| match side.new_index {
            _ if self.dialect.capabilities.indexes_joined_tables => true,
            NewIndex::None => false,
            NewIndex::ExceptOnText => !key.ty.is_textual(),
            NewIndex::OnAnyKey => true,
        };
        keys.iter().all(|key| gets_an_index(key) && plain(key, side).is_some())
            || keys.iter().any(|key| plain(key, side).is_some_and(leads_index))
    }

    fn add_key(&mut self, block: &mut Block, key: &Expr, form: impl Fn(&Arg) -> sql::Expr) -> Written<Expr> {
        let name = key.as_column().map_or("join_key".into(), |column| format!("{}_key", column.name));
        let column = self.context.program.ids.column(name, key.ty.clone());
        let Term { arg, traits, .. } = self.term(key, &block.terms)?;
        block.terms.insert(column.clone(), Term::computed(Arg { sql: form(&arg), literal: None, ..arg }, traits));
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
