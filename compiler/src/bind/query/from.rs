//! FROM: tables, subqueries and joins.

use downdraft_dialects::Function;
use sqlparser::ast::{self, JoinConstraint, JoinOperator, Spanned, TableFactor};
use sqlparser::tokenizer::Span as SqlSpan;

use super::coerce::common_type;
use super::scope::{Clause, Level, Range, Scope, field_names, find_field};
use super::table_function::TableCall;
use super::{Translator, all, misfit, operand, unsupported};
use crate::bind::{Bound, Relation, Reported};
use crate::ir::{Column, Expr, ExprKind, Field, JoinKind, Op, Rel, SortKey};
use crate::name::{Miss, Name};
use crate::syntax::names::parts;

/// A bound FROM item. `scope` is set even if `rel` failed, so that the rest of the query can be checked.
pub(super) struct Input {
    pub rel: Bound<Rel>,
    pub scope: Scope,
    pub order: Vec<SortKey>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kept {
    Matches,
    Left,
    Right,
    Both,
}

impl Input {
    fn failed(reported: Reported) -> Self {
        Self { rel: Err(reported), scope: Scope { incomplete: Some(reported), ..Scope::default() }, order: Vec::new() }
    }
}

impl Translator<'_, '_> {
    pub(super) fn from(&mut self, items: &[ast::TableWithJoins]) -> Input {
        let Some((first, rest)) = items.split_first() else {
            return Input { rel: Ok(Rel::unit(self.binder.step)), scope: Scope::default(), order: Vec::new() };
        };
        let mut input = self.joins(first, &[]);
        for item in rest {
            let right = self.joins(item, &[&input.scope]);
            input.rel = input.rel.and_then(|left| Ok(left.join(JoinKind::Inner, right.rel?, Vec::new())));
            input.scope.append(right.scope);
            input.order.clear();
        }
        input
    }

    /// `earlier` is what a function or a LATERAL subquery may read.
    fn joins(&mut self, item: &ast::TableWithJoins, earlier: &[&Scope]) -> Input {
        let first = self.factor(&item.relation, earlier);
        item.joins.iter().fold(first, |left, join| self.join(left, join, earlier).unwrap_or_else(Input::failed))
    }

    fn factor(&mut self, factor: &TableFactor, earlier: &[&Scope]) -> Input {
        let bound = match factor {
            TableFactor::Table { name, alias, args: None, sample: None, version: None, with_hints, .. }
                if with_hints.is_empty() =>
            {
                let path = parts(name).into_iter().map(|part| part.text).collect();
                self.table(name).and_then(|relation| self.range(relation, path, alias.as_ref()))
            }
            _ if let Some(call) = TableCall::of(factor) => {
                let mut visible = Scope::default();
                earlier.iter().for_each(|scope| visible.append((*scope).clone()));
                self.table_call(&call, visible).and_then(|(relation, scalar)| {
                    let mut input = self.range(relation, vec![call.name.clone()], call.alias)?;
                    input.scope.scalars.extend(scalar);
                    Ok(input)
                })
            }
            TableFactor::Derived { lateral, subquery, alias, sample: None } => {
                let mut visible = Scope::default();
                earlier.iter().filter(|_| *lateral).for_each(|scope| visible.append((*scope).clone()));
                let (relation, _) = self.inside(Level::new(visible, Clause::From), |this| this.query(subquery));
                relation.and_then(|relation| self.range(relation, Vec::new(), alias.as_ref()))
            }
            TableFactor::NestedJoin { table_with_joins, alias } => match self.joins(table_with_joins, earlier) {
                input if alias.is_none() => Ok(input),
                Input { rel, scope, order } => rel.and_then(|rel| {
                    self.range(Relation { rel, fields: scope.fields, order }, Vec::new(), alias.as_ref())
                }),
            },
            _ => self.at(factor, Err(unsupported("this kind of table"))),
        };
        bound.unwrap_or_else(Input::failed)
    }

    fn table(&mut self, object: &ast::ObjectName) -> Bound<Relation> {
        let name = parts(object);
        if let [single] = &name[..]
            && let Some(relation) = self.common_table(single)
        {
            return relation;
        }
        let earlier = self.binder.mistakes.len();
        let relation = self.binder.relation(&name, self.source.locate(object.span()));
        if let [single] = &name[..]
            && self.binder.mistakes.len() > earlier
        {
            let hint = misfit("").suggest(&single.text, self.common_table_names()).help;
            self.binder.mistakes[earlier].help.extend(hint.into_iter().filter(|help| help.ends_with('?')));
        }
        relation
    }

    fn range(&mut self, relation: Relation, path: Vec<String>, alias: Option<&ast::TableAlias>) -> Bound<Input> {
        let Relation { rel, mut fields, order } = relation;
        alias.map_or(Ok(()), |alias| self.rename(&mut fields, alias))?;
        let path = alias.map_or(path, |alias| vec![alias.name.value.clone()]);
        let scope = Scope::of_range(Range { path, fields, key: primary_key(&rel).unwrap_or_default() });
        Ok(Input { rel: Ok(rel), scope, order })
    }

    /// Applies the names in `alias (a, b)`.
    pub(super) fn rename(&mut self, fields: &mut [Field], alias: &ast::TableAlias) -> Bound<()> {
        if let Some(extra) = alias.columns.get(fields.len()) {
            let mistake = misfit(format!(
                "`{}` has {} columns, but names {}",
                alias.name.value,
                fields.len(),
                alias.columns.len()
            ));
            return Err(self.report(extra.name.span, mistake));
        }
        fields.iter_mut().zip(&alias.columns).for_each(|(field, column)| field.name.clone_from(&column.name.value));
        Ok(())
    }

    fn join(&mut self, left: Input, join: &ast::Join, earlier: &[&Scope]) -> Bound<Input> {
        use JoinOperator as J;
        let (kept, constraint) = match &join.join_operator {
            J::Join(constraint) | J::Inner(constraint) | J::CrossJoin(constraint) => (Kept::Matches, constraint),
            J::Left(constraint) | J::LeftOuter(constraint) => (Kept::Left, constraint),
            J::Right(constraint) | J::RightOuter(constraint) => (Kept::Right, constraint),
            J::FullOuter(constraint) => (Kept::Both, constraint),
            _ => return self.at(&join.relation, Err(unsupported("this kind of join"))),
        };
        let lateral = matches!(kept, Kept::Matches | Kept::Left).then_some(&left.scope);
        let right = self.factor(&join.relation, &earlier.iter().copied().chain(lateral).collect::<Vec<_>>());
        let shared = match constraint {
            JoinConstraint::Using(names) => {
                names.iter().flat_map(|name| parts(name).pop().map(|last| (last, name.span()))).collect()
            }
            JoinConstraint::Natural => {
                let names = field_names(&left.scope.fields).map(Name::bare);
                let shared = names.filter(|name| find_field(&right.scope.fields, name) != Err(Miss::Unknown));
                shared.map(|name| (name, join.relation.span())).collect()
            }
            JoinConstraint::On(_) => Vec::new(),
            JoinConstraint::None if matches!(join.join_operator, J::CrossJoin(_)) => Vec::new(),
            _ => {
                return self
                    .at(&join.relation, Err(misfit("this join needs ON or USING").help("CROSS JOIN pairs all rows")));
            }
        };
        let pairs = all(shared.iter().map(|(name, span)| self.shared_column(name, *span, &left.scope, &right.scope)))?;

        let mut scope = left.scope;
        scope.append(right.scope);
        let (on, level) = self.inside(Level::new(scope, Clause::From), |this| match constraint {
            JoinConstraint::On(node) => this.join_condition(node, kept, &left.rel, &right.rel),
            _ => Ok(pairs
                .iter()
                .map(|pair| pair.values[0].clone().compare(Function::Eq, pair.values[1].clone()))
                .collect()),
        });
        let mut scope = level.scope;
        let merged = self.merge(&mut scope, pairs, kept);
        let rel = left.rel.and_then(|left| {
            let (right, on) = (right.rel?, on?);
            let joined = match kept {
                Kept::Matches => left.join(JoinKind::Inner, right, on),
                Kept::Left => left.join(JoinKind::Left, right, on),
                Kept::Right => right.join(JoinKind::Left, left, on),
                Kept::Both => left.join(JoinKind::Full, right, on),
            };
            let joined = Rel { step: self.binder.step, ..joined };
            Ok(if merged.is_empty() { joined } else { joined.extend(merged) })
        });
        Ok(Input { rel, scope, order: Vec::new() })
    }

    fn join_condition(
        &mut self,
        node: &ast::Expr,
        kept: Kept,
        left: &Bound<Rel>,
        right: &Bound<Rel>,
    ) -> Bound<Vec<Expr>> {
        let condition = self.condition(node)?;
        if let (Kept::Both, Ok(left), Ok(right)) = (kept, left, right) {
            let mut reads_both = false;
            condition.walk(&mut |expr| {
                let reads = |side: &Rel| expr.outer_columns().iter().any(|column| side.columns().contains(column));
                reads_both |= matches!(expr.kind, ExprKind::Subquery(_)) && reads(left) && reads(right);
            });
            if reads_both {
                return self.at(node, Err(unsupported("a subquery that reads both sides of a FULL JOIN")));
            }
        }
        Ok(condition.conjuncts())
    }

    fn shared_column(&mut self, name: &Name, span: SqlSpan, left: &Scope, right: &Scope) -> Bound<SharedColumn> {
        let [left, right] =
            [("left", left), ("right", right)].map(|(side, scope)| match find_field(&scope.fields, name) {
                Ok(field) => Ok(field.clone()),
                Err(miss) => Err(scope.incomplete.unwrap_or_else(|| {
                    let amount = if miss == Miss::Unknown { "no" } else { "more than one" };
                    let mistake = misfit(format!("the {side} side of this join has {amount} column `{name}`"));
                    self.report(span, mistake.suggest(&name.text, field_names(&scope.fields)))
                })),
            });
        let fields = [left?, right?];
        let values = operand::comparable(fields.iter().map(|field| field.column.expr()).collect());
        Ok(SharedColumn { values: values.map_err(|mistake| self.report(span, mistake))?, fields })
    }

    /// Makes one field of each pair that USING names, and gives the columns that have to be computed for them.
    fn merge(&self, scope: &mut Scope, pairs: Vec<SharedColumn>, kept: Kept) -> Vec<(Column, Expr)> {
        let (mut merged, mut computed) = (Vec::new(), Vec::new());
        for SharedColumn { fields, mut values } in pairs {
            scope.fields.retain(|field| !fields.contains(field));
            let value = match (kept, common_type(&values[0].ty, &values[1].ty)) {
                (Kept::Both, Some(ty)) => Expr::call(Function::Coalesce, values, ty),
                _ => values.swap_remove(usize::from(kept == Kept::Right)),
            };
            let [Field { name, .. }, _] = fields;
            let column = value.as_column().cloned().unwrap_or_else(|| {
                let column = self.column(&name, value.ty.clone());
                computed.push((column.clone(), value));
                column
            });
            merged.push(Field { name, column });
        }
        scope.fields.splice(..0, merged);
        computed
    }
}

/// A column that USING names on both sides.
struct SharedColumn {
    fields: [Field; 2],
    /// Both values, converted to comparable types.
    values: Vec<Expr>,
}

fn primary_key(rel: &Rel) -> Option<Vec<Column>> {
    let Op::Scan(scan) = &*rel.op else { return None };
    let column_at = |position| scan.columns.iter().find(|(_, at)| at == position).map(|(column, _)| column.clone());
    scan.table.primary_key.iter().map(column_at).collect()
}
