//! Moves subqueries out of the clauses in which some databases refuse them.

use super::block::Block;
use super::close::Merging;
use super::{Writer, Written};
use crate::ir::{Expr, ExprKind};

impl Writer<'_> {
    /// Moves each subquery in `exprs` to a column of a derived table, and rewrites `exprs` to read that column.
    pub(super) fn naming_subqueries<'e>(
        &mut self,
        mut block: Block,
        exprs: impl IntoIterator<Item = &'e mut Expr>,
    ) -> Written<Block> {
        let (ids, mut scalars, mut has_subquery) = (&self.context.program.ids, Vec::new(), false);
        for expr in exprs {
            has_subquery |= block.traits(expr.columns()).has_subquery;
            expr.rewrite(&mut |part| {
                if matches!(part.kind, ExprKind::Scalar(shared) if self.is_local(shared)) {
                    let column = ids.column("value", part.ty.clone());
                    scalars.push((column.clone(), std::mem::replace(part, column.expr())));
                }
            });
        }
        if scalars.is_empty() && !has_subquery {
            return Ok(block);
        }
        for (column, scalar) in scalars {
            let term = self.term(&scalar, &block.terms)?;
            block.terms.insert(column, term);
        }
        self.wrap(block, Merging::Allowed)
    }
}
