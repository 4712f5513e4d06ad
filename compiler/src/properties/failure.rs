//! Which expressions can fail a run. They must stay above the filters and joins that drop their bad rows.

use downdraft_dialects::{Function, Type, Value};

use crate::ir::{Expr, ExprKind};

/// A shift of more years than this counts as any other arithmetic.
const LONGEST_SHIFT: f64 = 1_000.0;

/// Whether computing it may fail the run.
pub fn can_fail(expr: &Expr) -> bool {
    let fails_itself = match &expr.kind {
        ExprKind::Fail(_) | ExprKind::Store(_) | ExprKind::Native(..) | ExprKind::Subquery(_) => true,
        ExprKind::Call(_, args) if moves_a_watermark(expr, args) => false,
        ExprKind::Call(function, args) => {
            !(function.description().is_safe)(&args.iter().map(Expr::as_argument).collect::<Vec<_>>(), &expr.ty)
        }
        _ => false,
    };
    fails_itself || expr.operands().into_iter().any(can_fail)
}

/// About how many years a constant shifts a date by. `None` for any other expression.
pub fn shift_in_years(expr: &Expr) -> Option<f64> {
    let ExprKind::Call(function, operands) = &expr.kind else { return None };
    let per_year = match function {
        Function::AddMonths => 12.0,
        Function::AddDays => 365.0,
        Function::AddMicroseconds => 365.0 * 86_400e6,
        _ => return None,
    };
    let Some(Value::Integer(count)) = operands[1].as_literal() else { return None };
    Some(*count as f64 / per_year).filter(|years| years.abs() <= LONGEST_SHIFT)
}

/// Whether it shifts or converts a date that is the same for all rows, such as the clock's. No row is to blame if that
/// fails, so a filter on it may go down to its table.
fn moves_a_watermark(expr: &Expr, operands: &[Expr]) -> bool {
    let is_moment = |ty: &Type| ty.is_timestamp() || *ty == Type::Date;
    let converts =
        matches!(expr.kind, ExprKind::Call(Function::Cast, _)) && is_moment(&expr.ty) && is_moment(&operands[0].ty);
    (converts || shift_in_years(expr).is_some()) && expr.columns().is_empty() && !expr.scalars().is_empty()
}

/// Whether it can fail other than by overflow, as a division or a cast from text can. Counting overflow would stop
/// nearly every correlated sum from becoming a GROUP BY.
pub fn may_refuse_a_value(expr: &Expr) -> bool {
    use Function::{Cast, Chr, Divide, Ln, Log10, MakeDate, Modulo, Power, Sqrt, ToDate, ToNumber, ToTimestamp};
    let refuses = match &expr.kind {
        ExprKind::Call(Divide | Modulo, operands) => match &operands[1].kind {
            ExprKind::Literal(_) => false,
            ExprKind::Call(Function::NullIf, sides) => sides[1] != Expr::integer(0),
            _ => true,
        },
        ExprKind::Call(Cast, operands) => operands[0].ty.is_text() && !expr.ty.is_text(),
        ExprKind::Call(Power | Sqrt | Ln | Log10 | Chr | MakeDate | ToDate | ToNumber | ToTimestamp, _) => true,
        ExprKind::Fail(_) | ExprKind::Native(..) | ExprKind::Subquery(_) => true,
        ExprKind::Call(Function::JsonLength, _) => true,
        ExprKind::Call(Function::InZone, operands) => operands[1].as_literal().is_none(),
        _ => false,
    };
    refuses || expr.operands().into_iter().any(may_refuse_a_value)
}
