//! UNION, INTERSECT, EXCEPT and VALUES.

use downdraft_dialects::{Function, Type};
use sqlparser::ast::{self, SetExpr, SetOperator, SetQuantifier, Spanned};

use super::coerce::cast;
use super::scope::{Clause, Level, Scope};
use super::window::Window;
use super::{Translator, all, misfit, operand, unsupported};
use crate::bind::{Bound, Relation};
use crate::ir::{Column, Expr, Field, JoinKind, Op, Rel};

/// An input of a set operation, and its columns in order.
type Branch = (Rel, Vec<Column>);

impl Translator<'_, '_> {
    pub(super) fn body(&mut self, body: &SetExpr) -> Bound<Relation> {
        match body {
            SetExpr::Select(select) => self.select(select, &[]),
            SetExpr::Query(query) => self.query(query),
            SetExpr::Values(values) => self.values(values),
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                let keeps_repeats = match set_quantifier {
                    SetQuantifier::All => true,
                    SetQuantifier::Distinct | SetQuantifier::None => false,
                    _ => return self.at(&**right, Err(unsupported(format!("{op} {set_quantifier}")))),
                };
                match op {
                    SetOperator::Union => self.union(body, keeps_repeats),
                    SetOperator::Intersect => self.matching(JoinKind::Semi, [left, right], keeps_repeats),
                    SetOperator::Except | SetOperator::Minus => {
                        self.matching(JoinKind::Anti, [left, right], keeps_repeats)
                    }
                }
            }
            _ => {
                self.at(body, Err(misfit("a query is a SELECT or VALUES").help("only a `target` step changes tables")))
            }
        }
    }

    fn union(&mut self, mut body: &SetExpr, keeps_repeats: bool) -> Bound<Relation> {
        let mut nodes = Vec::new();
        while let SetExpr::SetOperation { left, op: SetOperator::Union, set_quantifier, right } = body
            && (*set_quantifier == SetQuantifier::All
                || (!keeps_repeats && matches!(set_quantifier, SetQuantifier::None | SetQuantifier::Distinct)))
        {
            nodes.push(&**right);
            body = left;
        }
        nodes.push(body);
        nodes.reverse();
        let (names, inputs) = self.branches(&nodes, !keeps_repeats)?;
        let columns: Vec<_> =
            names.iter().zip(&inputs[0].1).map(|(name, first)| self.column(name, first.ty.clone())).collect();
        for (column, filling) in inputs.iter().flat_map(|(_, filling)| columns.iter().zip(filling)) {
            if self.whole_numerics.contains(filling) {
                self.whole_numerics.insert(column.clone());
            }
        }
        let mut rel = Rel::new(Op::Union { columns: columns.clone(), inputs }, self.binder.step);
        if !keeps_repeats {
            rel = rel.aggregate(columns.clone(), Vec::new());
        }
        Ok(named(rel, names, columns))
    }

    /// INTERSECT or EXCEPT. With ALL, the repeats of a row are numbered, and match by their numbers.
    fn matching(&mut self, kind: JoinKind, nodes: [&SetExpr; 2], keeps_repeats: bool) -> Bound<Relation> {
        let (names, mut inputs) = self.branches(&nodes, true)?;
        let columns = inputs[0].1.clone();
        if keeps_repeats {
            for (rel, keys) in &mut inputs {
                let number = self.column("repeat", Type::BigInt);
                let window = Window::row_number(number.clone(), keys.iter().map(Column::expr).collect(), Vec::new());
                *rel = self.apply_windows(rel.take(), vec![window]);
                keys.push(number);
            }
        }
        let ((left, left_keys), (right, right_keys)) = (inputs.remove(0), inputs.remove(0));
        let on = left_keys.iter().zip(&right_keys).map(|(a, b)| a.expr().compare(Function::NotDistinct, b.expr()));
        let rel = left.join(kind, right, on.collect());
        let rel = if keeps_repeats {
            rel.project(columns.iter().map(Column::kept).collect())
        } else {
            rel.aggregate(columns.clone(), Vec::new())
        };
        Ok(named(rel, names, columns))
    }

    /// The first input's names, and all inputs with their columns converted to the same types.
    fn branches(&mut self, nodes: &[&SetExpr], are_compared: bool) -> Bound<(Vec<String>, Vec<Branch>)> {
        let relations = all(nodes.iter().map(|node| self.body(node)))?;
        let names: Vec<_> = relations[0].fields.iter().map(|field| field.name.clone()).collect();
        let rows =
            relations.iter().map(|relation| relation.fields.iter().map(|field| value_of(relation, field)).collect());
        let (rows, types) = self.same_types(nodes, &names, rows.collect())?;
        if are_compared {
            self.at(nodes[0], types.iter().try_for_each(operand::require_order))?;
        }
        let inputs = relations.into_iter().zip(rows).map(|(relation, row)| self.branch(relation.rel, &names, row));
        let inputs = inputs.collect();
        Ok((names, inputs))
    }

    pub(super) fn branch(&mut self, rel: Rel, names: &[String], row: Vec<Expr>) -> Branch {
        let items: Vec<_> =
            names.iter().zip(row).map(|(name, expr)| (self.column(name, expr.ty.clone()), expr)).collect();
        let numerics: Vec<_> =
            items.iter().filter(|(_, expr)| self.is_whole_numeric(expr)).map(|(column, _)| column.clone()).collect();
        self.whole_numerics.extend(numerics);
        let columns = items.iter().map(|(column, _)| column.clone()).collect();
        (rel.project(items), columns)
    }

    /// Converts the values of each column to one type.
    fn same_types(
        &mut self,
        nodes: &[&impl Spanned],
        names: &[String],
        mut rows: Vec<Vec<Expr>>,
    ) -> Bound<(Vec<Vec<Expr>>, Vec<Type>)> {
        if let Some(odd) = rows.iter().position(|row| row.len() != names.len()) {
            let mistake = misfit(format!("this has {} columns, but the first has {}", rows[odd].len(), names.len()));
            return self.at(nodes[odd], Err(mistake));
        }
        let types = all(names.iter().enumerate().map(|(position, name)| {
            let values = |count: usize| rows[..count].iter().map(|row| row[position].clone()).collect();
            let (values, ty) = operand::unify(values(rows.len())).map_err(|mut mistake| {
                let counts: Vec<_> = (1..rows.len()).collect();
                let fitting = counts.partition_point(|count| operand::unify(values(*count)).is_ok());
                mistake.message = format!("in the column `{name}`, {}", mistake.message);
                self.report(nodes[fitting].span(), mistake)
            })?;
            rows.iter_mut().zip(values).for_each(|(row, value)| row[position] = cast(value, &ty));
            Ok(ty)
        }))?;
        Ok((rows, types))
    }

    fn values(&mut self, values: &ast::Values) -> Bound<Relation> {
        let level = Level::new(Scope::default(), Clause::From);
        let (rows, _) = self.inside(level, |this| all(values.rows.iter().map(|row| this.exprs(&row.content))));
        let rows = rows?;
        let names: Vec<_> = (1..=rows[0].len()).map(|place| format!("column{place}")).collect();
        let (rows, types) = self.same_types(&values.rows.iter().collect::<Vec<_>>(), &names, rows)?;
        let columns: Vec<_> = names.iter().zip(types).map(|(name, ty)| self.column(name, ty)).collect();
        let literals: Option<_> =
            rows.iter().map(|row| row.iter().map(|value| value.as_literal().cloned()).collect()).collect();
        let step = self.binder.step;
        let op = match literals {
            Some(rows) => Op::Values { columns: columns.clone(), rows },
            None => {
                let inputs = rows.into_iter().map(|row| self.branch(Rel::unit(step), &names, row));
                Op::Union { columns: columns.clone(), inputs: inputs.collect() }
            }
        };
        Ok(named(Rel::new(op, step), names, columns))
    }
}

/// A field's value. A literal is returned itself, so that it can take its type from the other inputs.
pub(super) fn value_of(relation: &Relation, field: &Field) -> Expr {
    let items = if let Op::Project { columns, .. } = &*relation.rel.op { &columns[..] } else { &[] };
    let literal = items.iter().find(|(column, expr)| *column == field.column && expr.as_literal().is_some());
    literal.map_or_else(|| field.column.expr(), |(_, literal)| literal.clone())
}

pub(super) fn named(rel: Rel, names: Vec<String>, columns: Vec<Column>) -> Relation {
    let fields = names.into_iter().zip(columns).map(|(name, column)| Field { name, column }).collect();
    Relation { rel, fields, order: Vec::new() }
}
