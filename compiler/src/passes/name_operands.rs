//! Moves large operands into columns where a dialect's SQL repeats them, or nested calls would grow exponentially.
//!
//! `f(g(x))` over a table becomes `f(operand)` over a projection that adds `g(x)`. An operand that can fail keeps the
//! conditions of any CASE around it.

use downdraft_dialects::{Arg, Dialect, Function};

use crate::catalog::Catalog;
use crate::ir::{Column, Expr, ExprKind, Ids, Op, Program, Rel};
use crate::properties::can_fail;

/// The largest operand that may be repeated, in expression nodes.
const MOST_REPEATED: usize = 80;
/// About how often a spelling writes an operand that it repeats, and how many terms it adds.
const REPEATS: usize = 3;
const OVERHEAD: usize = 8;

pub fn name_operands(program: &mut Program, catalog: &Catalog) {
    let ids = program.ids.clone();
    for tree in program.trees_mut() {
        tree.rewrite(&mut |rel| {
            let Some(database) = rel.site.database() else { return };
            if rel.inputs().len() != 1 {
                return;
            }
            let dialect = catalog.dialect(database);
            let mut namer = Namer { dialect, ids: &ids, path: Vec::new(), layers: Vec::new() };
            rel.expressions_mut().into_iter().for_each(|expr| _ = namer.visit(expr));
            if !namer.layers.is_empty() {
                insert(rel, namer.layers);
            }
        });
    }
}

fn insert(rel: &mut Rel, layers: Vec<Vec<(Column, Expr)>>) {
    let (columns, step, site) = (rel.columns(), rel.step, rel.site.clone());
    let placed = |rel: Rel| Rel { step, site: site.clone(), ..rel };
    let input = rel.inputs_mut().remove(0);
    *input = layers.into_iter().fold(input.take(), |input, layer| placed(input.extend(layer)));
    if matches!(*rel.op, Op::Filter { .. } | Op::Window { .. }) {
        *rel = placed(rel.take().project(columns.iter().map(Column::kept).collect()));
    }
}

struct Namer<'a> {
    dialect: &'static Dialect,
    ids: &'a Ids,
    /// The conditions under which the current expression is evaluated.
    path: Vec<Turn>,
    /// The new columns. Each layer reads those before it.
    layers: Vec<Vec<(Column, Expr)>>,
}

enum Turn {
    If(Expr),
    Unless(Expr),
}

impl Namer<'_> {
    /// Gives the size that the expression's SQL will roughly have.
    fn visit(&mut self, expr: &mut Expr) -> usize {
        let (depth, mut size) = (self.path.len(), 1);
        let is_protected = matches!(
            expr.kind,
            ExprKind::Case { .. } | ExprKind::Call(Function::And | Function::Or | Function::Coalesce, _)
        ) && can_fail(expr);
        match &mut expr.kind {
            ExprKind::Call(function, operands) => {
                let dummy = |operand: &Expr| Arg::dummy(operand.ty.clone(), operand.as_literal().cloned());
                let repeats =
                    self.dialect.repeats(*function, &operands.iter().map(dummy).collect::<Vec<_>>(), &expr.ty);
                for (operand, is_repeated) in operands.iter_mut().zip(repeats) {
                    let own = self.visit(operand);
                    let own = if is_repeated && own > MOST_REPEATED { self.name(operand) } else { own };
                    size += if is_repeated { own * REPEATS + OVERHEAD } else { own };
                    if is_protected {
                        self.path.push(Turn::Unless(match function {
                            Function::And => operand.clone().negated(),
                            Function::Or => operand.clone(),
                            _ => operand.clone().is_null().negated(),
                        }));
                    }
                }
            }
            ExprKind::Case { branches, otherwise } => {
                for (when, then) in branches {
                    size += self.visit(when);
                    self.path.push(Turn::If(when.clone()));
                    size += self.visit(then);
                    self.path.pop();
                    self.path.push(Turn::Unless(when.clone()));
                }
                size += self.visit(otherwise);
            }
            _ => size += expr.operands_mut().into_iter().map(|operand| self.visit(operand)).sum::<usize>(),
        }
        self.path.truncate(depth);
        size
    }

    /// Puts a new column in an operand's place, and gives its size.
    fn name(&mut self, operand: &mut Expr) -> usize {
        let column = self.ids.column("operand", operand.ty.clone());
        let mut value = std::mem::replace(operand, column.expr());
        if can_fail(&value) {
            let (ty, null) = (column.ty.clone(), Expr::null(column.ty.clone()));
            value = self.path.iter().rev().fold(value, |value, turn| match turn {
                Turn::If(condition) => Expr::case([(condition.clone(), value)], null.clone(), ty.clone()),
                Turn::Unless(condition) => Expr::case([(condition.clone(), null.clone())], value, ty.clone()),
            });
        }
        let read = value.columns();
        let below = self.layers.iter().rposition(|layer| layer.iter().any(|(own, _)| read.contains(&own)));
        let layer = below.map_or(0, |below| below + 1);
        if layer == self.layers.len() {
            self.layers.push(Vec::new());
        }
        self.layers[layer].push((column, value));
        1
    }
}
