//! Simplifies expressions: constants are computed, and what is known about NULL is used.

use downdraft_dialects::{Function, Type, Value};
use itertools::Itertools;

use crate::bind::query::coerce::cast;
use crate::ir::{Expr, ExprKind};
use crate::properties::{Facts, can_fail};

/// Text of more bytes than this is left to the run, since it would swell the SQL.
const LONGEST_FOLDED_TEXT: usize = 1000;
/// A CASE or a column with more values than this is not worked out for each.
pub const MOST_CHOICES: usize = 8;

/// Simplifies an expression using these facts, keeping its type.
pub fn fold(expr: &mut Expr, facts: &Facts) {
    expr.rewrite(&mut |expr| {
        let ty = expr.ty.clone();
        let folded = match std::mem::replace(&mut expr.kind, ExprKind::Literal(Value::Null)) {
            ExprKind::Column(column) => {
                facts.constants.get(&column).cloned().unwrap_or_else(|| Expr { ty: ty.clone(), ..column.expr() })
            }
            ExprKind::Call(function, args) => call(function, args, &ty, facts),
            ExprKind::Case { branches, otherwise } => Expr::case(branches, *otherwise, ty.clone()),
            kind => Expr { kind, ty: ty.clone() },
        };
        *expr = match folded.kind {
            _ if folded.ty == ty => folded,
            ExprKind::Literal(_) | ExprKind::Fail(_) => Expr { ty, ..folded },
            _ => Expr::call(Function::Relabel, vec![folded], ty),
        };
    });
}

/// Simplifies a predicate, where NULL counts as false, and splits it at its ANDs.
pub fn fold_condition(mut condition: Expr, facts: &Facts) -> Vec<Expr> {
    fold(&mut condition, facts);
    let mut conjuncts = Vec::new();
    for mut conjunct in condition.conjuncts().into_iter().flat_map(unless_null).flat_map(factored) {
        match &mut conjunct.kind {
            ExprKind::Literal(_) => return vec![Expr::boolean(false)],
            ExprKind::Call(function @ Function::NotDistinct, args)
                if args.iter().any(|arg| facts.is_never_null(arg)) =>
            {
                *function = Function::Eq;
            }
            _ => {}
        }
        if !conjuncts.contains(&conjunct) {
            conjuncts.push(conjunct);
        }
    }
    conjuncts
}

/// A predicate needs no `coalesce(..., FALSE)` around it.
fn unless_null(condition: Expr) -> Vec<Expr> {
    match condition.kind {
        ExprKind::Call(Function::Coalesce, mut args) if args.len() == 2 && args[1] == Expr::boolean(false) => {
            args.swap_remove(0).conjuncts()
        }
        _ => vec![condition],
    }
}

/// Factors `(a AND b) OR (a AND c)` into `a` and `b OR c`, which may expose a join key.
fn factored(condition: Expr) -> Vec<Expr> {
    let ExprKind::Call(Function::Or, operands) = &condition.kind else { return vec![condition] };
    let mut arms: Vec<_> = operands.iter().cloned().map(Expr::conjuncts).collect();
    let is_common = |part: &&Expr| !can_fail(part) && arms[1..].iter().all(|arm| arm.contains(part));
    let mut common: Vec<_> = arms[0].iter().filter(is_common).cloned().collect();
    if common.is_empty() {
        return vec![condition];
    }
    arms.iter_mut().for_each(|arm| arm.retain(|part| !common.contains(part)));
    common.extend(Expr::any(arms.into_iter().map(Expr::all)).conjuncts());
    common
}

fn call(function: Function, mut args: Vec<Expr>, ty: &Type, facts: &Facts) -> Expr {
    use Function::*;
    let is_null = |expr: &Expr| expr.as_literal().is_some_and(Value::is_null);
    match function {
        And => return Expr::all(args),
        Or if args.len() == 2 && is_either_way(&args[0], &args[1], facts) => return Expr::boolean(true),
        Or => return Expr::any(args),
        Not if !is_null(&args[0]) => return args.remove(0).negated(),
        IsNull if facts.is_never_null(&args[0]) && !can_fail(&args[0]) => return Expr::boolean(false),
        IsNull => return args.remove(0).is_null(),
        NotDistinct if args.iter().all(|arg| facts.is_never_null(arg)) => return call(Eq, args, ty, facts),
        NotDistinct if args.iter().any(is_null) => return args.swap_remove(usize::from(is_null(&args[0]))).is_null(),
        Coalesce => {
            args.retain(|arg| !is_null(arg));
            args.truncate(args.iter().position(|arg| facts.is_never_null(arg)).map_or(usize::MAX, |last| last + 1));
            if args.len() <= 1 {
                return args.pop().unwrap_or_else(|| Expr::null(ty.clone()));
            }
        }
        Add if args[0].as_literal() == Some(&Value::Integer(0)) && args[1].ty == *ty && ty.is_integer() => {
            return args.remove(1);
        }
        Concat
            if args.windows(2).any(|pair| pair.iter().all(|arg| matches!(arg.as_literal(), Some(Value::Text(_))))) =>
        {
            return crate::bind::guards::concat(args);
        }
        Relabel if args[0].as_literal().is_some() || args[0].ty == *ty => return args.remove(0),
        Cast if args[0].as_literal().is_some() => return cast(args.remove(0), ty),
        Not | Eq | NotEq | Lt | LtEq | Gt | GtEq if args.iter().any(is_null) => return Expr::null(ty.clone()),
        _ => {}
    }
    if let Some(decided) = for_each_result(function, &args, ty, facts) {
        return decided;
    }
    // `replace` can multiply the length of its operands.
    let may_swell = ty.is_text() && args.iter().filter_map(Expr::as_literal).any(is_long);
    let call = Expr::call(function, args, ty.clone());
    match if may_swell { None } else { call.evaluated() } {
        // Some databases have no literal for NaN, an infinity or -0.
        Some(Value::Float(number)) if !number.is_normal() && number.to_bits() != 0 => call,
        Some(value) if !is_long(&value) => Expr::literal(value, ty.clone()),
        _ => call,
    }
}

/// Whether one is the negation of the other, and never NULL.
fn is_either_way(a: &Expr, b: &Expr, facts: &Facts) -> bool {
    let negates =
        |not: &Expr, own: &Expr| matches!(&not.kind, ExprKind::Call(Function::Not, inner) if inner[0] == *own);
    (negates(a, b) || negates(b, a)) && facts.is_never_null(a) && !can_fail(a)
}

/// Works out a call for each result of a CASE among its operands, if all else is constant.
/// So `CASE WHEN a THEN 1 ELSE 2 END = 1` is `a`.
fn for_each_result(function: Function, args: &[Expr], ty: &Type, facts: &Facts) -> Option<Expr> {
    let position = args.iter().positions(|arg| arg.as_literal().is_none()).exactly_one().ok()?;
    let ExprKind::Case { branches, otherwise } = &args[position].kind else { return None };
    if branches.len() >= MOST_CHOICES || !(*ty == Type::Boolean || ty.is_text() || ty.is_integer()) {
        return None;
    }
    let outcome = |result: &Expr| {
        let given = Expr::literal(result.as_literal()?.clone(), args[position].ty.clone());
        let args = [&args[..position], &[given], &args[position + 1..]].concat();
        Some(Expr::literal(call(function, args, ty, facts).as_literal()?.clone(), ty.clone()))
    };
    let otherwise = outcome(otherwise)?;
    let branches = branches.iter().map(|(condition, result)| Some((condition.clone(), outcome(result)?)));
    let branches: Vec<_> = branches.collect::<Option<_>>()?;
    let is_truth = |result: &Expr| matches!(result.as_literal(), Some(Value::Boolean(_)));
    // Only a CASE keeps a condition from the rows that an earlier one takes.
    if !is_truth(&otherwise) || branches.iter().any(|(condition, result)| can_fail(condition) || !is_truth(result)) {
        return Some(Expr::case(branches, otherwise, ty.clone()));
    }
    Some(branches.into_iter().rfold(otherwise, |rest, (condition, result)| {
        let holds = call(Function::Coalesce, vec![condition, Expr::boolean(false)], &Type::Boolean, facts);
        if result == Expr::boolean(true) { Expr::any([holds, rest]) } else { Expr::all([holds.negated(), rest]) }
    }))
}

fn is_long(value: &Value) -> bool {
    matches!(value, Value::Text(text) if text.len() > LONGEST_FOLDED_TEXT)
}
