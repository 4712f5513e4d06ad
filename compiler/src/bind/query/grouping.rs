//! GROUP BY, with ROLLUP, CUBE and GROUPING SETS.

use downdraft_dialects::{AggregateFunction, Function, Type, Value};
use itertools::Itertools;
use sqlparser::ast;

use super::expression::unparenthesized;
use super::scope::{Clause, Level, find_field};
use super::select::{Output, Precomputed};
use super::{Translator, all, misfit, operand, unsupported};
use crate::bind::Bound;
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::{AggregateCall, Column, Expr, ExprKind, JoinKind, Op, Rel};
use crate::name::Miss;
use crate::syntax::names::name;

/// PostgreSQL's own limit.
const MOST_SETS: usize = 4096;

type Calls = Vec<(Column, AggregateCall)>;

pub(super) struct Grouping {
    keys: Vec<Expr>,
    /// Each is a list of positions in `keys`. A plain GROUP BY has one.
    sets: Vec<Vec<usize>>,
}

impl Grouping {
    /// All rows are one group.
    pub fn whole() -> Self {
        Self { keys: Vec::new(), sets: vec![Vec::new()] }
    }

    fn position(&mut self, key: Expr) -> usize {
        self.keys.iter().position(|known| *known == key).unwrap_or_else(|| {
            self.keys.push(key);
            self.keys.len() - 1
        })
    }
}

impl Translator<'_, '_> {
    pub(super) fn group_by(&mut self, clause: &ast::GroupByExpr, outputs: &[Output]) -> Bound<Option<Grouping>> {
        let items = match clause {
            ast::GroupByExpr::Expressions(items, modifiers) if modifiers.is_empty() => items,
            _ => return self.at(clause, Err(unsupported("this form of GROUP BY"))),
        };
        let mut grouping = Grouping::whole();
        let choices = self
            .in_clause(Clause::GroupBy, |this| all(items.iter().map(|item| this.sets(item, outputs, &mut grouping))))?;
        for (choice, item) in choices.iter().zip(items) {
            if grouping.sets.len() * choice.len() > MOST_SETS {
                return self.at(
                    item,
                    Err(Diagnostic::unlocated(
                        Code::LimitExceeded,
                        format!("a query has at most {MOST_SETS} grouping sets"),
                    )),
                );
            }
            grouping.sets = grouping.sets.iter().cartesian_product(choice).map(|(a, b)| [&a[..], b].concat()).collect();
        }
        Ok((!items.is_empty()).then_some(grouping))
    }

    /// The grouping sets that one item of GROUP BY stands for.
    fn sets(&mut self, item: &ast::Expr, outputs: &[Output], grouping: &mut Grouping) -> Bound<Vec<Vec<usize>>> {
        let mut positions =
            |nodes: &[ast::Expr]| all(nodes.iter().map(|node| Ok(grouping.position(self.group_key(node, outputs)?))));
        let (ast::Expr::Rollup(lists) | ast::Expr::Cube(lists) | ast::Expr::GroupingSets(lists)) = item else {
            return Ok(vec![positions(if let ast::Expr::Tuple(nodes) = item {
                nodes
            } else {
                std::slice::from_ref(item)
            })?]);
        };
        let lists = all(lists.iter().map(|nodes| positions(nodes)))?;
        Ok(match item {
            ast::Expr::Rollup(_) => (0..=lists.len()).rev().map(|length| lists[..length].concat()).collect(),
            ast::Expr::Cube(_) => {
                lists.into_iter().powerset().take(MOST_SETS + 1).map(|chosen| chosen.concat()).collect()
            }
            _ => lists,
        })
    }

    /// A number is a position in the select list. A name means an input column if there is one, else an output.
    fn group_key(&mut self, node: &ast::Expr, outputs: &[Output]) -> Bound<Expr> {
        let is_input =
            |this: &mut Self, ident| find_field(&this.level().scope.fields, &name(ident)) != Err(Miss::Unknown);
        let output = match unparenthesized(node) {
            ast::Expr::Identifier(ident) if is_input(self, ident) => None,
            _ => self.output_named(node, outputs)?,
        };
        let Some(key) = output else { return self.key(node) };
        let level = self.level();
        let computed =
            level.aggregates.iter().map(|call| &call.column).chain(level.windows.iter().map(|call| call.column()));
        let used = key.outer_columns();
        if computed.into_iter().any(|column| used.contains(column)) {
            return self.at(node, Err(misfit("GROUP BY cannot name an aggregate or a window function")));
        }
        self.at(node, operand::require_order(&key.ty)).map(|()| key)
    }

    /// Groups the rows, and rewrites the expressions that come after so that they read the groups.
    pub(super) fn apply_grouping(
        &mut self,
        rel: Rel,
        mut grouping: Grouping,
        level: &mut Level,
        later: Vec<&mut Expr>,
    ) -> Bound<Rel> {
        let in_windows = level.windows.iter_mut().flat_map(|window| window.expressions_mut());
        let mut later: Vec<_> = later.into_iter().map(|expr| &mut *expr).chain(in_windows).collect();
        let ids = self.binder.program.ids.clone();
        // A table's other columns follow from its primary key.
        for range in &level.scope.ranges {
            let is_grouped = |column: &Column| grouping.keys.contains(&column.expr());
            if grouping.sets.len() == 1 && !range.key.is_empty() && range.key.iter().all(is_grouped) {
                let used = later.iter().flat_map(|expr| expr.outer_columns());
                for column in used.filter(|column| range.fields.iter().any(|field| field.column == *column)) {
                    grouping.position(column.expr());
                }
            }
        }
        let mut computed = Precomputed::over(&rel, &ids);
        let mut groups: Vec<_> = grouping.keys.iter().map(|key| computed.column(key.clone(), "key")).collect();
        let calls = level.aggregates.drain(..).map(|call| {
            let order = computed.sort_keys(call.order);
            (call.column, AggregateCall { function: call.function, args: call.args, distinct: call.distinct, order })
        });
        let calls = calls.collect();
        let rel = computed.apply(rel);
        let set = ids.column("grouping_set", Type::Int);
        let windows = std::mem::take(&mut level.group_windows);
        let aggregate = |rel: Rel, groups: Vec<Column>, calls| {
            // Applied one at a time, since a window may read an earlier one.
            let rel = windows
                .into_iter()
                .fold(rel, |rel, window| self.apply_windows(rel, vec![window.within_groups(&groups)]));
            rel.aggregate(groups, calls)
        };
        let mut rel = match grouping.sets.len() {
            1 => aggregate(rel, groups.clone(), calls),
            _ => self.aggregate_by_sets(rel, &grouping.sets, &set, &mut groups, calls, aggregate),
        };

        let flags = all(level.groupings.iter().map(|(column, arguments, span)| {
            let positions: Option<Vec<_>> =
                arguments.iter().map(|argument| grouping.keys.iter().position(|key| key == argument)).collect();
            let positions = positions
                .ok_or_else(|| self.report(*span, misfit("the arguments of `grouping` must be in GROUP BY")))?;
            Ok((column.clone(), grouping_bits(&grouping.sets, &set, &positions)))
        }))?;
        if !flags.is_empty() {
            rel = rel.extend(flags);
        }
        let keys: Vec<_> = grouping.keys.into_iter().zip(groups).collect();
        let numerics = keys.iter().filter(|(key, _)| self.is_whole_numeric(key)).map(|(_, column)| column.clone());
        self.whole_numerics.extend(numerics.collect_vec());
        later.iter_mut().for_each(|expr| read_groups(expr, &keys));

        let available = rel.columns();
        let ungrouped = later.iter().flat_map(|expr| expr.outer_columns()).filter(|column| !available.contains(column));
        let misplaced = ungrouped.unique().filter_map(|column| level.uses.iter().find(|(used, _)| *used == column));
        all(misplaced.map(|(column, span)| {
            let mistake = misfit(format!("`{}` has more than one value in a group", column.name));
            Err::<(), _>(
                self.report(*span, mistake.help("add it to GROUP BY, or put it in an aggregate such as `max`")),
            )
        }))?;
        Ok(rel)
    }

    /// Reads the input once: each row is repeated for each set, with NULL in the keys that the set leaves out.
    fn aggregate_by_sets(
        &self,
        rel: Rel,
        sets: &[Vec<usize>],
        set: &Column,
        groups: &mut [Column],
        calls: Calls,
        aggregate: impl FnOnce(Rel, Vec<Column>, Calls) -> Rel,
    ) -> Rel {
        let (ids, step) = (&self.binder.program.ids, self.binder.step);
        let numbers = |column: &Column| {
            let rows = (0..sets.len()).map(|number| vec![Value::Integer(number as i64)]).collect();
            Rel::new(Op::Values { columns: vec![column.clone()], rows }, step)
        };
        let has_total = sets.iter().any(Vec::is_empty);
        let number = if has_total { ids.like(set) } else { set.clone() };
        let masked = groups.iter_mut().enumerate().map(|(position, group)| {
            let is_kept = among(&number, sets.iter().positions(|set| set.contains(&position)));
            let value = Expr::case([(is_kept, group.expr())], Expr::null(group.ty.clone()), group.ty.clone());
            *group = ids.like(group);
            (group.clone(), value)
        });
        let repeated = rel.join(JoinKind::Inner, numbers(&number), Vec::new()).extend(masked);
        let groups = [std::slice::from_ref(&number), groups].concat();
        if !has_total {
            return aggregate(repeated, groups, calls);
        }
        // A grand total has its row even if there is no input.
        let mut columns: Vec<_> = groups[1..].iter().chain([set]).map(Column::kept).collect();
        let calls = calls.into_iter().map(|(column, call)| {
            if call.function != AggregateFunction::Count {
                columns.push(column.kept());
                return (column, call);
            }
            let count = ids.like(&column);
            columns.push((column, Expr::call(Function::Coalesce, vec![count.expr(), Expr::integer(0)], Type::BigInt)));
            (count, call)
        });
        let grouped = aggregate(repeated, groups, calls.collect());
        let is_wanted =
            Expr::any([number.expr().is_null().negated(), among(set, sets.iter().positions(Vec::is_empty))]);
        let joined = numbers(set).join(JoinKind::Left, grouped, vec![set.expr().compare(Function::Eq, number.expr())]);
        joined.filter(is_wanted).project(columns)
    }
}

fn among(column: &Column, numbers: impl Iterator<Item = usize>) -> Expr {
    let operands: Vec<_> =
        std::iter::once(column.expr()).chain(numbers.map(|number| Expr::integer(number as i64))).collect();
    Expr::call(if operands.len() == 2 { Function::Eq } else { Function::InList }, operands, Type::Boolean)
}

/// A bit for each key, which is set in the rows of a set that leaves the key out.
fn grouping_bits(sets: &[Vec<usize>], set: &Column, keys: &[usize]) -> Expr {
    let bits =
        |set: &Vec<usize>| Expr::integer(keys.iter().fold(0, |bits, key| bits * 2 + i64::from(!set.contains(key))));
    let branches = sets.iter().enumerate().skip(1).map(|(number, keys)| (among(set, [number].into_iter()), bits(keys)));
    Expr::case(branches, bits(&sets[0]), Type::Int)
}

/// Replaces each GROUP BY expression with its group column, outermost first.
fn read_groups(expr: &mut Expr, keys: &[(Expr, Column)]) {
    // A literal means the same in every group, unless a grouping set leaves it out.
    if let Some((_, column)) = keys.iter().find(|(key, _)| key == expr && expr.as_literal().is_none()) {
        *expr = column.expr();
        return;
    }
    if let ExprKind::Call(function @ (Function::Concat | Function::And | Function::Or), operands) = &mut expr.kind {
        let start = keys.iter().find_map(|(key, column)| match &key.kind {
            ExprKind::Call(same, start) if same == function && operands.starts_with(start) => {
                Some((start.len(), column))
            }
            _ => None,
        });
        if let Some((length, column)) = start {
            operands.splice(..length, [column.expr()]);
        }
    }
    if let ExprKind::Subquery(subquery) = &mut expr.kind {
        subquery
            .rel_mut()
            .rewrite(&mut |rel| rel.expressions_mut().into_iter().for_each(|expr| read_groups(expr, keys)));
    }
    expr.operands_mut().into_iter().for_each(|operand| read_groups(operand, keys));
}
