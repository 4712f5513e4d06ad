//! Comparisons, tests and subqueries that give a boolean.

use downdraft_dialects::{AggregateFunction, Function, Type};
use sqlparser::ast::{self, BinaryOperator};

use super::expression::unparenthesized;
use super::operand::{align, comparable};
use super::pattern::Syntax;
use super::{Translator, Typed, all, call, interval, misfit, unsupported};
use crate::bind::Bound;
use crate::ir::{AggregateCall, Column, Expr, ExprKind, Rel, Subquery};

pub(super) fn comparison(op: &BinaryOperator) -> Option<Function> {
    Some(match op {
        BinaryOperator::Eq => Function::Eq,
        BinaryOperator::NotEq => Function::NotEq,
        BinaryOperator::Lt => Function::Lt,
        BinaryOperator::LtEq => Function::LtEq,
        BinaryOperator::Gt => Function::Gt,
        BinaryOperator::GtEq => Function::GtEq,
        _ => return None,
    })
}

/// The comparison that is false where this one is true.
fn opposite(function: Function) -> Function {
    match function {
        Function::Eq => Function::NotEq,
        Function::NotEq => Function::Eq,
        Function::Lt => Function::GtEq,
        Function::LtEq => Function::Gt,
        Function::Gt => Function::LtEq,
        _ => Function::Lt,
    }
}

pub(super) fn negated_if(negated: bool, test: Expr) -> Expr {
    if negated { test.negated() } else { test }
}

pub(super) fn compare(left: Expr, function: Function, right: Expr) -> Typed {
    Ok(Expr::call(function, comparable(vec![left, right])?, Type::Boolean))
}

/// Compares row values: the first pair that differs decides.
fn compare_rows(left: Vec<Expr>, function: Function, right: Vec<Expr>) -> Typed {
    if left.len() != right.len() {
        return Err(misfit(format!("this compares {} values with {}", left.len(), right.len())));
    }
    let mut pairs = left.into_iter().zip(right);
    let strictly = match function {
        Function::Lt | Function::LtEq => Function::Lt,
        Function::Gt | Function::GtEq => Function::Gt,
        _ => {
            let tests = pairs.map(|(left, right)| compare(left, function, right)).collect::<Typed<Vec<_>>>()?;
            return Ok(if function == Function::NotEq { Expr::any(tests) } else { Expr::all(tests) });
        }
    };
    let (left, right) = pairs.next_back().ok_or_else(|| misfit("a row needs a value"))?;
    pairs.try_rfold(compare(left, function, right)?, |rest, (left, right)| {
        let decides = compare(left.clone(), strictly, right.clone())?;
        Ok(Expr::any([decides, Expr::all([compare(left, Function::Eq, right)?, rest])]))
    })
}

fn subquery_test(subquery: Subquery) -> Expr {
    Expr { kind: ExprKind::Subquery(Box::new(subquery)), ty: Type::Boolean }
}

impl Translator<'_, '_> {
    /// `None` for syntax that is not a predicate.
    pub(super) fn predicate(&mut self, node: &ast::Expr) -> Option<Bound<Expr>> {
        use ast::Expr as E;
        let (test, negated) = match node {
            E::IsNull(inner) => (self.row(inner).map(|row| Expr::all(row.into_iter().map(Expr::is_null))), false),
            E::IsNotNull(inner) => (self.row(inner).map(|row| Expr::any(row.into_iter().map(Expr::is_null))), true),
            E::IsUnknown(inner) => (self.condition(inner).map(Expr::is_null), false),
            E::IsNotUnknown(inner) => (self.condition(inner).map(Expr::is_null), true),
            E::IsTrue(inner) => (self.is(inner, true), false),
            E::IsNotTrue(inner) => (self.is(inner, true), true),
            E::IsFalse(inner) => (self.is(inner, false), false),
            E::IsNotFalse(inner) => (self.is(inner, false), true),
            E::IsNotDistinctFrom(left, right) => (self.comparison(node, left, Function::NotDistinct, right), false),
            E::IsDistinctFrom(left, right) => (self.comparison(node, left, Function::NotDistinct, right), true),
            E::Between { expr, negated, low, high } => {
                let above = self.comparison(low, expr, Function::GtEq, low);
                let both = above.and_then(|above| Ok([above, self.comparison(high, expr, Function::LtEq, high)?]));
                (both.map(Expr::all), *negated)
            }
            E::Like { negated, any: false, expr, pattern, escape_char } => {
                (self.pattern_match(Syntax::Like, expr, pattern, escape_char.as_deref()), *negated)
            }
            E::ILike { negated, any: false, expr, pattern, escape_char } => {
                (self.pattern_match(Syntax::ILike, expr, pattern, escape_char.as_deref()), *negated)
            }
            E::Like { negated, expr, pattern, .. } => (self.like_any(Syntax::Like, *negated, expr, pattern), false),
            E::ILike { negated, expr, pattern, .. } => (self.like_any(Syntax::ILike, *negated, expr, pattern), false),
            E::SimilarTo { negated, expr, pattern, escape_char } => {
                (self.pattern_match(Syntax::Similar, expr, pattern, escape_char.as_deref()), *negated)
            }
            E::In { expr, target: ast::InTarget::List(list), negated, .. } => (self.in_list(expr, list), *negated),
            E::In { expr, target: ast::InTarget::Subquery(query), negated, .. } => {
                (self.in_subquery(expr, query), *negated)
            }
            E::Exists { subquery, negated } => {
                (self.query(subquery).map(|relation| subquery_test(Subquery::Exists(relation.rel))), *negated)
            }
            E::AnyOp { left, compare_op, right, .. } => (self.quantified(left, compare_op, right, false), false),
            E::AllOp { left, compare_op, right } => (self.quantified(left, compare_op, right, true), true),
            _ => return None,
        };
        Some(test.map(|test| negated_if(negated, test)))
    }

    fn like_any(&mut self, syntax: Syntax, negated: bool, subject: &ast::Expr, patterns: &ast::Expr) -> Bound<Expr> {
        let ast::Expr::Array(array) = unparenthesized(patterns) else {
            return self.at(patterns, Err(misfit("LIKE ANY takes ARRAY[...]")));
        };
        let tests = array
            .elem
            .iter()
            .map(|pattern| Ok(negated_if(negated, self.pattern_match(syntax, subject, pattern, None)?)));
        all(tests).map(Expr::any)
    }

    fn is(&mut self, node: &ast::Expr, truth: bool) -> Bound<Expr> {
        let test = negated_if(!truth, self.condition(node)?);
        Ok(Expr::call(Function::Coalesce, vec![test, Expr::boolean(false)], Type::Boolean))
    }

    /// The values of `(a, b)` or `ROW(a, b)`, or the one value of any other expression.
    fn row(&mut self, node: &ast::Expr) -> Bound<Vec<Expr>> {
        match unparenthesized(node) {
            ast::Expr::Tuple(items) => self.exprs(items),
            ast::Expr::Function(function) if call::name_of(function) == "row" => {
                let items = self.at(node, call::plain_arguments(function))?;
                self.exprs(items)
            }
            _ => Ok(vec![self.expr(node)?]),
        }
    }

    pub(super) fn comparison(
        &mut self,
        place: &ast::Expr,
        left: &ast::Expr,
        function: Function,
        right: &ast::Expr,
    ) -> Bound<Expr> {
        let (left, right) = if interval::is_interval(left) || interval::is_interval(right) {
            (self.duration(left).map(|micros| vec![micros]), self.duration(right).map(|micros| vec![micros]))
        } else {
            (self.row(left), self.row(right))
        };
        self.at(place, compare_rows(left?, function, right?))
    }

    fn in_list(&mut self, node: &ast::Expr, list: &[ast::Expr]) -> Bound<Expr> {
        let (subject, rows) = (self.row(node), all(list.iter().map(|item| self.row(item))));
        let (subject, rows) = (subject?, rows?);
        if subject.len() == 1 && rows.iter().all(|row| row.len() == 1) {
            let operands = subject.iter().chain(rows.iter().flatten()).cloned().collect();
            let function = if rows.len() == 1 { Function::Eq } else { Function::InList };
            if let Ok(operands) = comparable(operands) {
                return Ok(Expr::call(function, operands, Type::Boolean));
            }
        }
        // One by one, so that a mistake points at its item.
        let tests = rows.into_iter().zip(list).map(|(row, item)| {
            let subject = subject.iter().map(|value| self.repeated(value)).collect();
            self.at(item, compare_rows(subject, Function::Eq, row))
        });
        all(tests).map(Expr::any)
    }

    fn in_subquery(&mut self, node: &ast::Expr, query: &ast::Query) -> Bound<Expr> {
        let (values, rel) = self.against_subquery(node, query)?;
        Ok(subquery_test(Subquery::In(values, rel)))
    }

    /// Binds the values and the subquery, converting each value and its column to comparable types.
    fn against_subquery(&mut self, node: &ast::Expr, query: &ast::Query) -> Bound<(Vec<Expr>, Rel)> {
        let values = self.row(node);
        let (rel, columns) = self.subquery(query, values.as_ref().map_or(1, Vec::len))?;
        let (mut alike, mut items) = (Vec::new(), Vec::new());
        for (value, column) in values?.into_iter().zip(columns) {
            let mut pair = self.at(node, comparable(vec![value, column.expr()]))?;
            let item = align(column.expr(), &pair[1].ty);
            let converted =
                if item.as_column().is_some() { column } else { self.column(&column.name, item.ty.clone()) };
            items.push((converted, item));
            alike.push(pair.swap_remove(0));
        }
        Ok((alike, rel.project(items)))
    }

    /// Binds `left op ANY (right)`. For ALL it binds ANY with the opposite comparison, and the caller negates that.
    fn quantified(&mut self, left: &ast::Expr, op: &BinaryOperator, right: &ast::Expr, every: bool) -> Bound<Expr> {
        match (comparison(op), unparenthesized(right)) {
            (Some(function), right) => match (if every { opposite(function) } else { function }, right) {
                (Function::Eq, ast::Expr::Subquery(query)) => self.in_subquery(left, query),
                (Function::Eq, ast::Expr::Array(array)) if !array.elem.is_empty() => self.in_list(left, &array.elem),
                (function, ast::Expr::Subquery(query)) => self.any_of_subquery(left, function, query),
                (function, ast::Expr::Array(array)) => {
                    all(array.elem.iter().map(|item| self.comparison(item, left, function, item))).map(Expr::any)
                }
                _ => self.at(right, Err(misfit("ANY and ALL take a subquery or ARRAY[...]"))),
            },
            (None, _) => self.at(right, Err(unsupported(format!("`{op}` with ANY or ALL")))),
        }
    }

    /// Only the least and the greatest value matter, and whether any is NULL.
    fn any_of_subquery(&mut self, node: &ast::Expr, function: Function, query: &ast::Query) -> Bound<Expr> {
        let (values, rel) = self.against_subquery(node, query)?;
        let [value] = &values[..] else {
            return self.at(node, Err(unsupported("a row value with ANY or ALL")));
        };
        let item = rel.columns().remove(0);
        let mut calls = Vec::new();
        let mut aggregate = |name: &str, function: AggregateFunction, of: Option<&Column>| {
            let ty = if function == AggregateFunction::Count { Type::BigInt } else { item.ty.clone() };
            let column = self.column(name, ty);
            calls.push((column.clone(), AggregateCall::new(function, of.map(Column::expr).into_iter().collect())));
            column.expr()
        };
        let rows = aggregate("rows", AggregateFunction::Count, None);
        let known = aggregate("known", AggregateFunction::Count, Some(&item));
        let extremes: &[_] = match function {
            Function::Lt | Function::LtEq => &[("greatest", AggregateFunction::Max)],
            Function::Gt | Function::GtEq => &[("least", AggregateFunction::Min)],
            _ => &[("least", AggregateFunction::Min), ("greatest", AggregateFunction::Max)],
        };
        let tests = extremes
            .iter()
            .map(|(name, extreme)| self.repeated(value).compare(function, aggregate(name, *extreme, Some(&item))));
        let found = Expr::any(tests);
        let doubt = Expr::case(
            [(known.compare(Function::Lt, rows.clone()), Expr::null(Type::Boolean))],
            Expr::boolean(false),
            Type::Boolean,
        );
        let outcome = Expr::all([rows.compare(Function::Gt, Expr::integer(0)), Expr::any([found, doubt])]);
        let rel = rel.aggregate(Vec::new(), calls).project(vec![(self.column("holds", Type::Boolean), outcome)]);
        Ok(subquery_test(Subquery::Scalar(rel)))
    }

    /// Binds a subquery that must have `width` columns, and returns them too.
    pub(super) fn subquery(&mut self, query: &ast::Query, width: usize) -> Bound<(Rel, Vec<Column>)> {
        let relation = self.query(query)?;
        if relation.fields.len() != width {
            let mistake = misfit(format!("this subquery has {} columns, but must have {width}", relation.fields.len()));
            return self.at(query, Err(mistake));
        }
        let columns: Vec<_> = relation.fields.into_iter().map(|field| field.column).collect();
        let rel = if relation.rel.columns() == columns {
            relation.rel
        } else {
            relation.rel.project(columns.iter().map(Column::kept).collect())
        };
        Ok((rel, columns))
    }
}
