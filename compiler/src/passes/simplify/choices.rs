//! Uses the few values that a column can have, such as a row's operation, to decide the expressions that read it.

use downdraft_dialects::{Function, Value};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::fold::{MOST_CHOICES, fold};
use crate::ir::{Column, Expr, ExprKind, Op, Rel};
use crate::properties::Facts;

/// A larger expression is not worked out for each value.
const LARGEST_TRIED: usize = 60;

/// For some columns, all values that they can have beside NULL.
#[derive(Default)]
pub struct Choices(FxHashMap<Column, Vec<Value>>);

impl Choices {
    /// Notes the columns that a node makes. `shared` has those of the shared relations.
    pub fn learn(&mut self, rel: &Rel, shared: &Self) {
        let made: Vec<(&Column, Option<Vec<Value>>)> = match &*rel.op {
            Op::Get { columns, .. } => columns.iter().map(|(new, own)| (new, shared.0.get(own).cloned())).collect(),
            Op::Project { columns, .. } => columns.iter().map(|(new, value)| (new, self.of(value))).collect(),
            Op::Union { columns, inputs } => {
                let filled = |at: usize| either(inputs.iter().map(|(_, filling)| self.0.get(&filling[at]).cloned()));
                columns.iter().enumerate().map(|(at, new)| (new, filled(at))).collect()
            }
            _ => Vec::new(),
        };
        self.0.extend(made.into_iter().filter_map(|(column, values)| Some((column.clone(), values?))));
    }

    /// Takes over what is known of a tree's own columns.
    pub fn adopt(&mut self, tree: &Rel, mut inner: Self) {
        self.0.extend(tree.columns().iter().filter_map(|column| inner.0.remove_entry(column)));
    }

    fn of(&self, expr: &Expr) -> Option<Vec<Value>> {
        match &expr.kind {
            ExprKind::Column(column) => self.0.get(column).cloned(),
            ExprKind::Literal(Value::Null) => Some(Vec::new()),
            ExprKind::Literal(value) if expr.ty.is_text() || expr.ty.is_integer() => Some(vec![value.clone()]),
            ExprKind::Call(Function::Relabel, operand) => self.of(&operand[0]),
            ExprKind::Case { branches, otherwise } => {
                either(branches.iter().map(|(_, result)| result).chain([&**otherwise]).map(|result| self.of(result)))
            }
            _ => None,
        }
    }

    /// Replaces the parts of a node's expressions that every possible value decides alike.
    pub fn decide(&self, rel: &mut Rel, inputs: &[Facts]) {
        match &mut *rel.op {
            _ if self.0.is_empty() => {}
            Op::Filter { condition, .. } => self.replace(condition, &inputs[0], Usage::Condition),
            Op::Project { columns, .. } => {
                columns.iter_mut().for_each(|(_, value)| self.replace(value, &inputs[0], Usage::Value));
            }
            _ => {}
        }
    }

    fn replace(&self, expr: &mut Expr, facts: &Facts, usage: Usage) {
        if let Some(simpler) = self.decided(expr, facts, usage) {
            *expr = simpler;
            return;
        }
        match &mut expr.kind {
            ExprKind::Case { branches, otherwise } => {
                for (condition, result) in branches {
                    self.replace(condition, facts, Usage::Condition);
                    self.replace(result, facts, Usage::Value);
                }
                self.replace(otherwise, facts, Usage::Value);
            }
            ExprKind::Call(function, operands) => {
                let usage = if matches!(function, Function::And | Function::Or) { usage } else { Usage::Value };
                operands.iter_mut().for_each(|operand| self.replace(operand, facts, usage));
            }
            _ => {}
        }
    }

    /// A literal if all values of the one column in the expression give it, or that column if each gives itself.
    fn decided(&self, expr: &Expr, facts: &Facts, usage: Usage) -> Option<Expr> {
        if expr.as_column().is_some() || expr.size() > LARGEST_TRIED {
            return None;
        }
        let column = expr.columns().into_iter().all_equal_value().ok()?;
        let mut values = self.0.get(column)?.clone();
        values.extend((!facts.is_not_null(column)).then_some(Value::Null));
        let result = |value: &Value| {
            let mut given = expr.clone();
            given.substitute(&|own| Some(Expr::literal(value.clone(), own.ty.clone())));
            fold(&mut given, &Facts::default());
            let result = given.as_literal()?.clone();
            Some(if usage == Usage::Condition && result.is_null() { Value::Boolean(false) } else { result })
        };
        let results: Vec<_> = values.iter().map(result).collect::<Option<_>>()?;
        if let Ok(result) = results.iter().all_equal_value() {
            return Some(Expr::literal(result.clone(), expr.ty.clone()));
        }
        let changes_nothing = results == values && expr.ty.is_text() && column.ty.is_text();
        changes_nothing.then(|| Expr::call(Function::Relabel, vec![column.expr()], expr.ty.clone()))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Usage {
    Value,
    /// NULL counts as false.
    Condition,
}

/// The values of all the lists, if each is known and they are few.
fn either(lists: impl Iterator<Item = Option<Vec<Value>>>) -> Option<Vec<Value>> {
    let mut values = Vec::new();
    for list in lists {
        for value in list? {
            if !values.contains(&value) {
                values.push(value);
            }
        }
        if values.len() > MOST_CHOICES {
            return None;
        }
    }
    Some(values)
}
