//! Moves large operands into columns where a dialect's SQL repeats them, or nested calls would grow exponentially.
//!
//! `f(g(x))` over a table becomes `f(operand)` over a projection that adds `g(x)`. An operand that can fail keeps the
//! conditions of any CASE around it.

use downdraft_dialects::{Arg, Dialect, Function};

use crate::catalog::Catalog;
use crate::hoist::Hoister;
use crate::ir::{Expr, ExprKind, Program};

/// The largest operand that may be repeated, in expression nodes.
const MOST_REPEATED: usize = 80;
/// The same for a time zone's rules, which repeat theirs for each transition.
const MOST_IN_ZONE: usize = 2;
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
            let (dialect, mut hoister) = (catalog.dialect(database), Hoister::new(&ids));
            rel.expressions_mut().into_iter().for_each(|expr| _ = visit(expr, dialect, &mut hoister));
            hoister.finish(rel);
        });
    }
}

/// Gives the size that the expression's SQL will roughly have.
fn visit(expr: &mut Expr, dialect: &Dialect, hoister: &mut Hoister) -> usize {
    let repeats = match &expr.kind {
        ExprKind::Call(function, operands) => {
            let dummy = |operand: &Expr| Arg::dummy(operand.ty.clone(), operand.as_literal().cloned());
            dialect.repeats(*function, &operands.iter().map(dummy).collect::<Vec<_>>(), &expr.ty)
        }
        ExprKind::Native(callee, operands) if let Some(spelling) = callee.spelling(dialect.kind) => {
            (0..operands.len()).map(|position| spelling.repeats(position)).collect()
        }
        _ => Vec::new(),
    };
    let (mut size, is_in_zone) = (1, matches!(expr.kind, ExprKind::Call(Function::InZone, _)));
    hoister.each_operand(expr, |hoister, position, operand| {
        let mut own = visit(operand, dialect, hoister);
        let is_repeated = repeats.get(position) == Some(&true);
        if (is_repeated && own > MOST_REPEATED) || (is_in_zone && own > MOST_IN_ZONE) {
            hoister.hoist("operand", operand);
            own = 1;
        }
        size += if is_repeated { own * REPEATS + OVERHEAD } else { own };
    });
    size
}
