//! Which expressions can fail a run. Those stay behind the filters and joins that protect them.

use downdraft_dialects::{Function, MAX_PRECISION, Type, Value};

use crate::ir::{Expr, ExprKind};

/// Whether computing it may fail the run.
pub fn can_fail(expr: &Expr) -> bool {
    let fails_itself = match &expr.kind {
        ExprKind::Fail(_) | ExprKind::Store(_) | ExprKind::Subquery(_) => true,
        ExprKind::Call(function, args) => !is_total(*function, args, &expr.ty),
        _ => false,
    };
    fails_itself || expr.operands().into_iter().any(can_fail)
}

fn is_total(function: Function, args: &[Expr], result: &Type) -> bool {
    use Function::*;
    let literal = |position: usize| args.get(position).and_then(Expr::as_literal);
    let has_room = matches!(result, Type::Decimal { precision, .. } if *precision < MAX_PRECISION);
    match function {
        And | Or | Not | Eq | NotEq | Lt | LtEq | Gt | GtEq | NotDistinct | IsNull | InList => true,
        Coalesce | NullIf | Greatest | Least | Sign | Floor | Ceil | TryCast | Relabel => true,
        Concat | Length | Upper | Lower | Initcap | Trim(_) | Left | Right | Replace | Translate => true,
        Position | Reverse | Ascii | Md5 => true,
        Extract(_) | DateTrunc(_) | DaysBetween | MicrosecondsBetween | ToChar | Now => true,
        Add | Subtract | Multiply | Negate | Abs => has_room || (result.is_integer() && args.iter().all(is_narrow)),
        Round | Trunc => has_room,
        Divide | Modulo => match literal(1) {
            Some(Value::Integer(divisor)) => *divisor > 0 && (result.is_integer() || has_room),
            Some(Value::Decimal(divisor)) => divisor.units != 0 && has_room,
            _ => false,
        },
        Substr => args.len() == 2 || matches!(literal(2), Some(Value::Integer(0..))),
        SplitPart => matches!(literal(2), Some(Value::Integer(part)) if *part != 0),
        Lpad | Rpad => literal(1).is_some(),
        Like | ILike => matches!(literal(1), Some(Value::Text(pattern)) if !pattern.ends_with('\\')),
        RegexMatch | RegexReplace | RegexSubstr => literal(1).is_some(),
        Cast => result.is_text() || widens(&args[0].ty, result),
        Power | Sqrt | Exp | Ln | Log10 | Repeat | Chr => false,
        AddDays | AddMonths | AddMicroseconds | MakeDate | ToDate | ToTimestamp => false,
    }
}

/// No sum or product of two such integers leaves 64 bits.
fn is_narrow(expr: &Expr) -> bool {
    matches!(expr.ty, Type::SmallInt | Type::Int)
}

/// Whether every value of a type has one in the other.
fn widens(from: &Type, to: &Type) -> bool {
    match (from.digits(), to.digits()) {
        (Some((precision, scale)), Some((room, places))) => {
            // An integer type does not hold every number of its digits, and rounding may add one.
            let spare = u8::from(to.is_integer() || places < scale);
            precision - scale + spare <= room - places
        }
        (Some(_), None) => matches!(to, Type::Double | Type::Numeric),
        _ => {
            let is_moment = |ty: &Type| ty.is_timestamp() || *ty == Type::Date;
            (*from == Type::Date && is_moment(to))
                || (from.is_timestamp() && matches!(to, Type::Date | Type::Time))
                || (*from == Type::Real && *to == Type::Double)
                || (*from == Type::Boolean && to.is_integer())
        }
    }
}
