//! Moves parts of a node's expressions into columns of new projections below it.
//!
//! A part that can fail keeps the conditions of any CASE, AND, OR or `coalesce` around it.

use downdraft_dialects::Function;

use crate::ir::{Column, Expr, ExprKind, Ids, Op, Rel};
use crate::properties::can_fail;

pub struct Hoister {
    ids: Ids,
    /// The conditions under which the current expression is evaluated.
    path: Vec<Turn>,
    /// The new columns. Each layer reads those before it.
    layers: Vec<Vec<(Column, Expr)>>,
}

enum Turn {
    If(Expr),
    Unless(Expr),
}

impl Hoister {
    pub fn new(ids: &Ids) -> Self {
        Self { ids: ids.clone(), path: Vec::new(), layers: Vec::new() }
    }

    /// Visits the direct operands, each with its position and under the conditions that lead to it.
    pub fn each_operand(&mut self, expr: &mut Expr, mut visit: impl FnMut(&mut Self, usize, &mut Expr)) {
        let depth = self.path.len();
        let is_protected =
            matches!(expr.kind, ExprKind::Call(Function::And | Function::Or | Function::Coalesce, _)) && can_fail(expr);
        match &mut expr.kind {
            ExprKind::Call(function, operands) if is_protected => {
                for (position, operand) in operands.iter_mut().enumerate() {
                    visit(self, position, operand);
                    self.path.push(Turn::Unless(match function {
                        Function::And => operand.clone().negated(),
                        Function::Or => operand.clone(),
                        _ => operand.clone().is_null().negated(),
                    }));
                }
            }
            ExprKind::Case { branches, otherwise } => {
                for (number, (when, then)) in branches.iter_mut().enumerate() {
                    visit(self, 2 * number, when);
                    self.path.push(Turn::If(when.clone()));
                    visit(self, 2 * number + 1, then);
                    self.path.pop();
                    self.path.push(Turn::Unless(when.clone()));
                }
                visit(self, 2 * branches.len(), otherwise);
            }
            _ => expr.operands_mut().into_iter().enumerate().for_each(|(position, own)| visit(self, position, own)),
        }
        self.path.truncate(depth);
    }

    /// The value where the current expression is evaluated, and NULL in other rows.
    pub fn on_path(&self, value: Expr) -> Expr {
        let (ty, null) = (value.ty.clone(), Expr::null(value.ty.clone()));
        self.path.iter().rev().fold(value, |value, turn| match turn {
            Turn::If(condition) => Expr::case([(condition.duplicate(&self.ids), value)], null.clone(), ty.clone()),
            Turn::Unless(condition) => Expr::case([(condition.duplicate(&self.ids), null.clone())], value, ty.clone()),
        })
    }

    /// Puts a new column in an expression's place.
    pub fn hoist(&mut self, name: &str, expr: &mut Expr) {
        let column = self.ids.column(name, expr.ty.clone());
        let value = std::mem::replace(expr, column.expr());
        let value = if can_fail(&value) { self.on_path(value) } else { value };
        let read = value.outer_columns();
        let below = self.layers.iter().rposition(|layer| layer.iter().any(|(own, _)| read.contains(own)));
        let layer = below.map_or(0, |below| below + 1);
        if layer == self.layers.len() {
            self.layers.push(Vec::new());
        }
        self.layers[layer].push((column, value));
    }

    /// Computes a value for every row, in a projection that computes nothing else.
    pub fn alone(&mut self, name: &str, value: Expr) -> Expr {
        let column = self.ids.column(name, value.ty.clone());
        self.layers.push(vec![(column.clone(), value)]);
        column.expr()
    }

    /// Whether it has made this column.
    pub fn has(&self, column: &Column) -> bool {
        self.layers.iter().flatten().any(|(own, _)| own == column)
    }

    /// Puts the projections below the node, which has one input and keeps its columns.
    pub fn finish(self, rel: &mut Rel) {
        if self.layers.is_empty() {
            return;
        }
        let (columns, step, site) = (rel.columns(), rel.step, rel.site.clone());
        let placed = |rel: Rel| Rel { step, site: site.clone(), ..rel };
        let input = rel.inputs_mut().remove(0);
        *input = self.layers.into_iter().fold(input.take(), |input, layer| placed(input.extend(layer)));
        if matches!(*rel.op, Op::Filter { .. } | Op::Window { .. } | Op::Unnest(_)) {
            *rel = placed(rel.take().project(columns.iter().map(Column::kept).collect()));
        }
    }
}
