//! Decides when a SELECT must become a subquery before another clause is added.

use std::collections::HashMap;

use downdraft_dialects::sql;

use super::block::{Block, Term};
use super::close::Merging;
use super::{Writer, Written, columns_of};
use crate::ir::{Column, Expr, SortKey};
use crate::properties::can_fail;

/// A larger expression becomes a subquery's column before it is used as an operand.
const LARGEST_OPERAND: usize = 60;
/// A larger expression becomes a subquery's column before it is a GROUP BY or window key.
const LARGEST_KEY: usize = 12;
/// How much text may be repeated rather than named.
const MOST_REPEATED: usize = 16;

/// What is about to be done with a SELECT.
#[derive(Clone, Copy)]
pub(super) enum Next<'a> {
    Select(&'a [&'a Expr]),
    Where(&'a Expr),
    /// The statement adds a condition on these columns.
    WhereKeys(&'a [Column]),
    WhereExists,
    GroupBy {
        keys: &'a [Column],
        args: &'a [&'a Expr],
    },
    /// It is grouped by all of its columns.
    Distinct,
    Window {
        keys: &'a [&'a Column],
        args: &'a [&'a Expr],
    },
    OrderBy(&'a [SortKey]),
    UnionBranch,
    InsideExists,
    /// It becomes either side of any join on these conditions.
    Join(&'a [Expr]),
    /// The join's conditions can fail on the `at_risk` columns. `tables` counts the tables of both sides.
    JoinLimits {
        at_risk: &'a [&'a Column],
        tables: usize,
    },
    /// It becomes the right side of any join but an inner one.
    NonInnerRight(&'a [Expr]),
    InnerRight,
    LeftJoinRight,
    FullJoinLeft,
    FullJoinRight,
}

impl Writer<'_> {
    /// Returns the SELECT if `next` can be added to it, or else wraps it in a new one.
    pub(super) fn ready_for(&mut self, block: Block, next: Next) -> Written<Block> {
        match self.subquery_for(&block, next) {
            Some(merging) => self.wrap(block, merging),
            None => Ok(block),
        }
    }

    /// Notes whether a finished query passes the database's limits.
    pub(super) fn measured(&mut self, query: sql::Query) -> sql::Query {
        let capabilities = &self.dialect.capabilities;
        self.uses.is_oversized |=
            query.with.len() > capabilities.most_with_queries || query.depth() > capabilities.most_nested_selects;
        query
    }

    fn subquery_for(&self, block: &Block, next: Next) -> Option<Merging> {
        let capabilities = &self.dialect.capabilities;
        let takes_conditions = block.is_plain() && block.from.is_some();
        let computes_parts_early =
            (block.grouping.is_some() || block.windowed) && !capabilities.case_protects_beside_aggregates;
        // A constant would be taken for a position, or refused.
        let is_unfit_key = |key: &Column| !block.terms[key].traits.varies || block.terms[key].size() > LARGEST_KEY;
        // An outer join makes columns NULL in unmatched rows, but not expressions.
        let computes_values = || !block.terms.values().all(Term::is_column);

        let is_needed = match next {
            // A select list may be computed for rows that LIMIT then drops.
            Next::Select(items) => {
                let fails_early = (block.is_limited() || computes_parts_early) && items.iter().copied().any(can_fail);
                fails_early || is_better_named(block, items.iter().copied())
            }
            Next::Where(condition) => {
                let is_needed = block.windowed
                    || block.is_limited()
                    || block.is_total()
                    || (computes_parts_early && can_fail(condition))
                    || block.from.is_none()
                    || block.traits(condition.columns()).select_only
                    || is_better_named(block, [condition]);
                let is_at_risk = self.traits(condition, &block.terms).needs_protection;
                if is_at_risk && (is_needed || !block.direct || !block.is_plain()) {
                    return Some(Merging::Fenced);
                }
                is_needed
            }
            Next::WhereKeys(keys) if block.traits(keys).needs_protection => return Some(Merging::Fenced),
            Next::WhereKeys(_) => !takes_conditions,
            Next::WhereExists => !block.is_plain(),
            Next::GroupBy { keys, args } => {
                !block.is_plain()
                    || keys.iter().any(is_unfit_key)
                    || block.traits(keys).has_subquery
                    || is_better_named(block, args.iter().copied())
            }
            Next::Distinct => block.terms.values().any(|term| term.traits.has_subquery || !term.traits.varies),
            Next::Window { keys, args } => {
                block.is_limited()
                    || block.grouping.is_some()
                    || (block.windowed && capabilities.most_window_sorts.is_some())
                    || block.from.is_none()
                    || block.traits(keys.iter().copied().chain(columns_of(args.iter().copied()))).windowed
                    || keys.iter().copied().any(is_unfit_key)
                    || is_better_named(block, args.iter().copied())
            }
            Next::OrderBy(keys) => {
                let traits = block.traits(keys.iter().map(|key| &key.column));
                block.is_limited() || block.is_total() || traits.select_only || traits.windowed
            }
            Next::UnionBranch => block.is_limited() || block.is_total(),
            // MySQL ignores the LIMIT and OFFSET of an EXISTS.
            Next::InsideExists => block.is_limited(),
            Next::Join(on) => !takes_conditions || is_better_named(block, on),
            Next::JoinLimits { at_risk, tables } => {
                let (traits, most) = (block.traits(at_risk.iter().copied()), capabilities.most_joined_tables);
                let drops_rows = traits.filtered || traits.joined_in.is_some() || traits.needs_protection;
                return (drops_rows || (tables > most && block.tables >= most / 2)).then_some(Merging::Fenced);
            }
            Next::NonInnerRight(on) => {
                !capabilities.subqueries_meet_outer_joins
                    && (block.is_join()
                        || block.traits(columns_of(on)).has_subquery
                        || block.filter.iter().any(sql::Expr::has_subquery))
            }
            Next::InnerRight => block.is_join(),
            Next::LeftJoinRight => block.is_join() || block.correlated || computes_values(),
            Next::FullJoinLeft => !block.filter.is_empty() || computes_values(),
            Next::FullJoinRight => !block.filter.is_empty() || block.is_join() || computes_values(),
        };
        is_needed.then_some(Merging::Allowed)
    }
}

/// Whether a value that these expressions use is better written once, under a name.
fn is_better_named<'e>(block: &Block, exprs: impl IntoIterator<Item = &'e Expr>) -> bool {
    let mut uses = HashMap::<&Column, usize>::new();
    for expr in exprs {
        for column in expr.columns() {
            let Some(term) = block.terms.get(column) else { continue };
            let is_operand = expr.as_column().is_none();
            if is_operand && (term.traits.select_only || term.size() > LARGEST_OPERAND || term.arg.sql.is_code()) {
                return true;
            }
            *uses.entry(column).or_default() += 1;
        }
    }
    uses.into_iter().any(|(column, count)| (block.terms[column].size() - 1) * (count - 1) > MOST_REPEATED)
}
