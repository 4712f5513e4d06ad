//! Joins, each in the form that its database runs well.

use downdraft_dialects::sql::{self, Select};
use downdraft_dialects::{AntiJoin, Arg, DatePart, Function, SemiJoin, Type, Value};

use super::block::{Block, Needed, NewIndex, Term, Terms, Traits};
use super::close::Merging;
use super::nesting::Next;
use super::seeks::Probed;
use super::{Writer, Written, also, columns_of};
use crate::ir::{Column, Expr, Join, JoinKind, Op, Rel, Side};
use crate::properties::{Equality, equality};

impl Writer<'_> {
    pub(super) fn join(&mut self, join: &Join, needed: &Needed) -> Written<Block> {
        // The SELECT of the left side is the one that goes on.
        if self.recursion.is_some() && join.right.recurs() && !join.left.recurs() {
            return self.join(&Join { left: join.right.clone(), right: join.left.clone(), ..join.clone() }, needed);
        }
        let tested = also(&Needed::new(), columns_of(&join.on));
        let read = also(needed, &tested);
        let left = self.block(&join.left, &read)?;
        if join.on.is_empty() && matches!(join.kind, JoinKind::Semi | JoinKind::Anti) {
            return self.while_any(left, join);
        }
        let left = self.joinable(left, &join.on)?;
        let gives_right = matches!(join.kind, JoinKind::Inner | JoinKind::Left | JoinKind::Full);
        let mut right = self.block(&join.right, if gives_right { &read } else { &tested })?;
        if !self.dialect.capabilities.hash_joins && gives_right && picks_by_window(&join.right) {
            // Otherwise each left row would visit all the rows of its key to find the one that is picked.
            right = self.wrap(right, Merging::Fenced)?;
        }
        let right = self.joinable(right, &join.on)?;
        let (mut left, right) = self.within_limits(left, right, &join.on)?;
        let (mut right, mut on) = self.indexable(&mut left, right, join)?;
        if join.kind != JoinKind::Inner {
            let is_outer = !matches!(join.kind, JoinKind::Semi | JoinKind::Anti);
            if is_outer && !self.dialect.capabilities.subqueries_meet_outer_joins {
                left = self.naming_subqueries(left, &mut on)?;
            }
            right = self.ready_for(right, Next::NonInnerRight(&on))?;
        }
        match &join.kind {
            JoinKind::Inner => self.inner_join(left, right, &on),
            JoinKind::Left => self.left_join(left, right, &on),
            JoinKind::Full => self.full_join(left, right, &on),
            JoinKind::Semi => self.semi_join(left, right, &on),
            JoinKind::Anti if join.driving == Some(Side::Left) => self.probing_anti_join(left, right, &on),
            JoinKind::Anti => self.anti_join(left, right, &on),
            JoinKind::Mark(mark) => self.mark_join(left, right, &on, mark, join.driving),
        }
    }

    /// A semi or anti join with no condition.
    fn while_any(&mut self, left: Block, join: &Join) -> Written<Block> {
        let mut block = self.ready_for(left.unordered(), Next::WhereExists)?.unordered();
        let right = self.block(&join.right, &Needed::new())?;
        let any = self.has_rows(right)?;
        block.filter.push(if join.kind == JoinKind::Semi { any } else { any.negated() });
        block.direct = false;
        block.mark_filtered();
        Ok(block)
    }

    pub(super) fn has_rows(&mut self, block: Block) -> Written<sql::Expr> {
        if block.from.is_none() && block.is_plain() {
            return Ok(sql::Expr::all(block.filter));
        }
        let block = self.ready_for(block, Next::InsideExists)?.unordered();
        Ok(sql::Expr::exists(self.close(block, Vec::new())?))
    }

    /// A plain SELECT with a FROM clause.
    fn joinable(&mut self, block: Block, on: &[Expr]) -> Written<Block> {
        Ok(self.ready_for(block.unordered(), Next::Join(on))?.unordered())
    }

    /// Fences a side if the conditions could fail on rows that it filters out, or if the join has too many tables.
    fn within_limits(&mut self, left: Block, right: Block, on: &[Expr]) -> Written<(Block, Block)> {
        let terms = both(&left, &right);
        let at_risk = on.iter().filter(|condition| self.traits(condition, &terms).needs_protection);
        let at_risk = columns_of(at_risk);
        let next = Next::JoinLimits { at_risk: &at_risk, tables: left.tables + right.tables };
        Ok((self.ready_for(left, next)?, self.ready_for(right, next)?))
    }

    fn conditions(&mut self, left: &Block, right: &Block, on: &[Expr], probed: Probed) -> Written<Vec<sql::Expr>> {
        let terms = both(left, right);
        let condition = |condition: &Expr| match equality(condition, |column| left.terms.contains_key(column)) {
            Some(key) => self.key_condition(&key, &terms, probed),
            None => self.condition(condition, &terms).map(sql::Expr::all),
        };
        on.iter().map(condition).collect()
    }

    fn inner_join(&mut self, left: Block, right: Block, on: &[Expr]) -> Written<Block> {
        let right = self.ready_for(right, Next::InnerRight)?;
        let on = self.conditions(&left, &right, on, Probed::Either)?;
        let mut block = combine(sql::JoinKind::Inner, left, right, on);
        for term in block.terms.values_mut() {
            term.traits.joined_in.get_or_insert(self.step);
        }
        Ok(block)
    }

    fn left_join(&mut self, left: Block, right: Block, on: &[Expr]) -> Written<Block> {
        let keys = on.iter().filter_map(|on| equality(on, |column| left.terms.contains_key(column)));
        let matched = keys.filter(|key| !key.nulls_match).find_map(|key| key.right.as_column());
        let witness = matched.filter(|column| right.terms[*column].traits.varies).cloned();
        let witness = witness.or_else(|| never_null(&right, on));
        let mut right = self.outer_side(right, witness, Next::LeftJoinRight)?;
        let mut on = self.conditions(&left, &right, on, Probed::Right)?;
        on.append(&mut right.filter);
        Ok(combine(sql::JoinKind::Left, left, optional(right), on))
    }

    fn full_join(&mut self, left: Block, right: Block, on: &[Expr]) -> Written<Block> {
        let (left_witness, right_witness) = (never_null(&left, on), never_null(&right, on));
        let left = self.outer_side(left, left_witness, Next::FullJoinLeft)?;
        let right = self.outer_side(right, right_witness, Next::FullJoinRight)?;
        let on = self.conditions(&left, &right, on, Probed::Neither)?;
        Ok(combine(sql::JoinKind::Full, optional(left), optional(right), on))
    }

    /// Prepares the nullable side of an outer join. Its constants must become NULL in unmatched rows, which takes a
    /// subquery or a CASE on `witness`: a column that is never NULL in a matched row.
    fn outer_side(&mut self, mut block: Block, witness: Option<Column>, side: Next) -> Written<Block> {
        let constants: Vec<_> =
            block.terms.extract_if(.., |_, term| witness.is_some() && term.arg.literal.is_some()).collect();
        let mut block = self.ready_for(block, side)?;
        let Some(mut witness) = witness.map(|column| block.terms[&column].clone()) else { return Ok(block) };
        let ty = witness.arg.ty.clone();
        // IS NULL is true of a zero date in a bare column, which would make a matched row look unmatched.
        if self.dialect.capabilities.takes_zero_dates_for_null && (ty == Type::Date || ty.is_timestamp()) {
            let year = Function::Extract(DatePart::Year);
            witness.arg.sql = self.dialect.call(year, std::slice::from_ref(&witness.arg), &Type::BigInt)?;
        }
        for (column, mut term) in constants {
            if !term.arg.nullable {
                let (ty, found) = (term.arg.ty.clone(), witness.is_null().negated());
                let value =
                    self.dialect.case(vec![(found, term.arg)], self.dialect.literal_arg(&Value::Null, &ty)?, &ty);
                let null_with = witness.null_with.clone().or(Some(witness.arg.sql.clone()));
                term = Term { null_with, ..Term::computed(Arg::new(value, ty), witness.traits) };
            }
            block.terms.insert(column, term);
        }
        Ok(block)
    }

    fn semi_join(&mut self, mut left: Block, right: Block, on: &[Expr]) -> Written<Block> {
        let is_listed = matches!(self.dialect.capabilities.semi_join, SemiJoin::In);
        let keys = keys_only(&left, on);
        // An EXISTS is turned around to search the left side's index only if it has nothing but equalities.
        let is_turned = !is_listed && self.seeks_left(keys.as_deref().unwrap_or_default(), &both(&left, &right))?;
        let mut block = match keys.filter(|_| is_listed || is_turned) {
            Some(keys) if is_turned || keys.iter().any(|key| key.nulls_match) => {
                let (right, on) = self.distinct_keys(right, &keys)?;
                let right = self.wrap(right, Merging::Allowed)?;
                self.inner_join(left, right, &on)?
            }
            Some(keys) => {
                let (values, items) = self.listed_keys(&keys, &left.terms, &right.terms)?;
                left.filter.push(sql::Expr::in_query(values, self.close(right, items)?));
                left
            }
            None => {
                let exists = self.exists_probing(&mut left, right, on, Probed::Either)?;
                left.filter.push(exists);
                left
            }
        };
        block.direct = false;
        block.mark_filtered();
        Ok(block)
    }

    pub(super) fn anti_join(&mut self, mut left: Block, mut right: Block, on: &[Expr]) -> Written<Block> {
        let keys: Vec<_> = on.iter().filter_map(|on| equality(on, |column| left.terms.contains_key(column))).collect();
        let mut block = if matches!(self.dialect.capabilities.anti_join, AntiJoin::LeftJoin) && !keys.is_empty() {
            let marker = self.add_marker(&mut right)?;
            let (mut block, matched) = self.marked_left_join(left, right, on, &marker)?;
            block.filter.push(matched.negated());
            block
        } else {
            let exists = self.exists(&mut left, right, on)?;
            left.filter.push(exists.negated());
            left
        };
        block.direct = false;
        block.mark_filtered();
        Ok(block)
    }

    /// Databases run an EXISTS in a select list once for each row. So it is a join wherever it can be, unless the rows
    /// are few and an index finds their matches.
    fn mark_join(
        &mut self,
        mut left: Block,
        right: Block,
        on: &[Expr],
        mark: &Column,
        driving: Option<Side>,
    ) -> Written<Block> {
        let is_probed = driving == Some(Side::Left) && self.probed_key(&left, &right, on).is_some();
        let (mut block, matched) = match keys_only(&left, on).filter(|_| !is_probed) {
            Some(keys) => {
                let (mut right, on) = self.distinct_keys(right, &keys)?;
                let marker = self.add_marker(&mut right)?;
                let right = self.wrap(right, Merging::Allowed)?;
                self.marked_left_join(left, right, &on, &marker)?
            }
            None => {
                let exists = self.exists(&mut left, right, on)?;
                (left, exists)
            }
        };
        let arg = Arg { nullable: false, ..Arg::new(matched, Type::Boolean) };
        block.terms.insert(mark.clone(), Term::computed(arg, Traits { has_subquery: true, ..Traits::column() }));
        Ok(block)
    }

    /// Adds a column that is never NULL.
    fn add_marker(&self, block: &mut Block) -> Written<Column> {
        let marker = self.context.program.ids.column("found", Type::Int);
        let one = self.dialect.literal_arg(&Value::Integer(1), &Type::Int)?;
        block.terms.insert(marker.clone(), Term::computed(one, Traits::default()));
        Ok(marker)
    }

    /// A left join, and a condition that is true where it found a row.
    fn marked_left_join(
        &mut self,
        left: Block,
        right: Block,
        on: &[Expr],
        marker: &Column,
    ) -> Written<(Block, sql::Expr)> {
        let block = self.left_join(left, right, on)?;
        let matched = block.terms[marker].is_null().negated();
        Ok((block, matched))
    }

    /// The right side's distinct keys, and the conditions that join to them.
    fn distinct_keys(&mut self, mut right: Block, keys: &[Equality]) -> Written<(Block, Vec<Expr>)> {
        let (mut terms, mut on) = (Terms::new(), Vec::new());
        for key in keys {
            let name = key.right.as_column().map_or("key".into(), |column| column.name.clone());
            let column = self.context.program.ids.column(name, key.right.ty.clone());
            let function = if key.nulls_match { Function::NotDistinct } else { Function::Eq };
            on.push(key.left.clone().compare(function, column.expr()));
            terms.insert(column, self.term(key.right, &right.terms)?);
        }
        let columns: Vec<_> = terms.keys().cloned().collect();
        right.terms = terms;
        let right = self.ready_for(right, Next::Distinct)?;
        Ok((self.group(right, &columns)?, on))
    }

    pub(super) fn exists(&mut self, left: &mut Block, right: Block, on: &[Expr]) -> Written<sql::Expr> {
        self.exists_probing(left, right, on, Probed::Right)
    }

    fn exists_probing(&mut self, left: &mut Block, right: Block, on: &[Expr], probed: Probed) -> Written<sql::Expr> {
        let mut filter = self.conditions(left, &right, on, probed)?;
        filter.extend(right.filter);
        left.correlated = true;
        left.aliases.extend(right.aliases);
        Ok(sql::Expr::exists(Select { from: right.from, filter, ..Select::default() }))
    }
}

/// The conditions as equalities, if there are some and no others.
pub(super) fn keys_only<'e>(left: &Block, on: &'e [Expr]) -> Option<Vec<Equality<'e>>> {
    let keys = on.iter().map(|condition| equality(condition, |column| left.terms.contains_key(column)));
    keys.collect::<Option<Vec<_>>>().filter(|keys| !keys.is_empty())
}

/// Whether the tree ends in a filter over a window, such as one that keeps each key's latest row.
fn picks_by_window(rel: &Rel) -> bool {
    let Op::Filter { input, .. } = &*rel.under_projections().op else { return false };
    matches!(*input.under_projections().op, Op::Window { .. })
}

fn both(left: &Block, right: &Block) -> Terms {
    left.terms.iter().chain(&right.terms).map(|(column, term)| (column.clone(), term.clone())).collect()
}

/// A column that is never NULL, by preference one that the join reads anyway.
fn never_null(block: &Block, on: &[Expr]) -> Option<Column> {
    let fits = |column: &&Column| block.terms.get(*column).is_some_and(|term| !term.arg.nullable && term.traits.varies);
    columns_of(on).into_iter().chain(block.terms.keys()).find(fits).cloned()
}

fn optional(mut block: Block) -> Block {
    block.terms.values_mut().for_each(|term| term.arg.nullable = true);
    block
}

fn combine(kind: sql::JoinKind, mut left: Block, right: Block, on: Vec<sql::Expr>) -> Block {
    left.from = left.from.zip(right.from).map(|(left, right)| left.join(kind, right, on));
    left.terms.extend(right.terms);
    left.filter.extend(right.filter);
    left.aliases.extend(right.aliases);
    left.tables += right.tables;
    left.correlated |= right.correlated;
    left.new_index = NewIndex::None;
    left.direct = false;
    left
}
