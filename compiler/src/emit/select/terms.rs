//! Expressions, in the dialect's spelling.

use downdraft_dialects::{Arg, Function, Unsupported};

use super::block::{Term, Terms, Traits};
use super::{Writer, Written};
use crate::ir::{Expr, ExprKind};
use crate::properties::can_fail;

impl Writer<'_> {
    pub fn term(&mut self, expr: &Expr, terms: &Terms) -> Written<Term> {
        if let Some(column) = expr.as_column() {
            return Ok(terms[column].clone());
        }
        let arg = self.arg(expr, terms)?;
        let stored = match &expr.kind {
            ExprKind::Call(Function::Relabel, operands) => operands[0].as_column().map(|column| &terms[column]),
            _ => None,
        };
        // Relabelling keeps the stored form, except for `char(n)`, which is read differently.
        let padded = |arg: &Arg| matches!(arg.ty, downdraft_dialects::Type::Char(_));
        let stored = stored.filter(|term| !padded(&term.arg) && !padded(&arg)).and_then(|term| term.stored.clone());
        Ok(Term { arg, stored, null_with: None, traits: self.traits(expr, terms) })
    }

    pub(super) fn traits(&self, expr: &Expr, terms: &Terms) -> Traits {
        let mut traits = Traits::default();
        expr.walk(&mut |part| match &part.kind {
            ExprKind::Column(column) => traits = traits.merge(terms[column].traits),
            ExprKind::Scalar(_) => traits.has_subquery = true,
            _ => {}
        });
        if can_fail(expr) {
            traits.can_fail = true;
            traits.needs_protection |= traits.filtered || traits.joined_in.is_some_and(|step| step != self.step);
        }
        traits
    }

    pub(super) fn arg(&mut self, expr: &Expr, terms: &Terms) -> Written<Arg> {
        let (sql, nullable) = match &expr.kind {
            ExprKind::Column(column) => return Ok(Arg { ty: expr.ty.clone(), ..terms[column].arg.clone() }),
            ExprKind::Literal(value) => return self.dialect.literal_arg(value, &expr.ty),
            ExprKind::Call(Function::IsNull, operands)
                if let Some(term) = operands[0].as_column().map(|column| &terms[column])
                    && term.null_with.is_some() =>
            {
                (term.is_null(), false)
            }
            ExprKind::Call(Function::Or, operands) if operands.iter().any(|own| misses_constant(own, terms)) => {
                let open = operands.iter().filter(|own| !misses_constant(own, terms));
                return self.arg(&Expr::any(open.cloned()), terms);
            }
            ExprKind::Call(function, operands) => {
                let args = self.args(operands, terms)?;
                let sql = self.dialect.call(*function, &args, &expr.ty)?;
                (
                    if self.is_near_the_clock(expr) { sql.without_calendar_check() } else { sql },
                    gives_null(*function, &args),
                )
            }
            ExprKind::Case { branches, otherwise } => {
                let mut written = Vec::new();
                for (when, then) in branches {
                    written.push((self.arg(when, terms)?.sql, self.arg(then, terms)?));
                }
                let otherwise = self.arg(otherwise, terms)?;
                let nullable = otherwise.nullable || written.iter().any(|(_, then)| then.nullable);
                (self.dialect.case(written, otherwise, &expr.ty), nullable)
            }
            ExprKind::Fail(message) => (self.dialect.fail(self.arg(message, terms)?.sql, &expr.ty), false),
            ExprKind::Store(store) => {
                let value = self.arg(&store.value, terms)?;
                (self.dialect.store(&value, &expr.ty, &store.column), value.nullable)
            }
            ExprKind::Native(callee, arguments) => return self.native_call(callee, arguments, &expr.ty, terms),
            ExprKind::Let(_) | ExprKind::Variable(_) => unreachable!("binding replaces each variable"),
            ExprKind::Scalar(shared) => (self.scalar(*shared, &expr.ty)?, true),
            ExprKind::Subquery(_) => return Err(Unsupported("this subquery has no form as a join".into())),
        };
        Ok(Arg { nullable, ..Arg::new(sql, expr.ty.clone()) })
    }

    pub(super) fn args(&mut self, exprs: &[Expr], terms: &Terms) -> Written<Vec<Arg>> {
        exprs.iter().map(|expr| self.arg(expr, terms)).collect()
    }
}

/// Whether it is IS NULL on a non-NULL constant, such as a full join's marker in a branch that always has that side.
pub(super) fn misses_constant(condition: &Expr, terms: &Terms) -> bool {
    let ExprKind::Call(Function::IsNull, operand) = &condition.kind else { return false };
    operand[0].as_column().is_some_and(|column| terms[column].arg.literal.as_ref().is_some_and(|own| !own.is_null()))
}

fn gives_null(function: Function, args: &[Arg]) -> bool {
    use Function::*;
    match function {
        IsNull | NotDistinct | Now => false,
        Coalesce | Greatest | Least => args.iter().all(|arg| arg.nullable),
        And | Or | Not | Eq | NotEq | Lt | LtEq | Gt | GtEq | Add | Subtract | Multiply | Negate | Concat | Length
        | Upper | Lower | Trim(_) | Cast | Relabel => args.iter().any(|arg| arg.nullable),
        _ => true,
    }
}
