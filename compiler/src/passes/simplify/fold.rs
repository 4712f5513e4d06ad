//! Expressions, with all that is known before the run worked out.

use std::cmp::Ordering;

use chrono::{Datelike, Months, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Weekday};
use downdraft_dialects::{DatePart, Decimal, Function, Type, Value};

use crate::bind::query::coerce::cast;
use crate::ir::{Expr, ExprKind};
use crate::properties::{Facts, can_fail};

/// Simplifies an expression over rows with these facts. It keeps its type.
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

/// Simplifies a condition, for which NULL is as good as false.
pub fn fold_condition(mut condition: Expr, facts: &Facts) -> Vec<Expr> {
    fold(&mut condition, facts);
    let mut conjuncts = Vec::new();
    for mut conjunct in condition.conjuncts().into_iter().flat_map(factored) {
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

/// `(a AND b) OR (a AND c)` as `a` and `b OR c`, which may free a join's key.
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
    match evaluate(function, &args, ty) {
        Some(value) => Expr::literal(value, ty.clone()),
        None => Expr::call(function, args, ty.clone()),
    }
}

/// The value of a call on literals, where that is plain. A call that fails is left to fail when it is run.
fn evaluate(function: Function, args: &[Expr], ty: &Type) -> Option<Value> {
    use Function::*;
    let value = match (function, args.iter().map(Expr::as_literal).collect::<Option<Vec<_>>>()?.as_slice()) {
        (Eq | NotEq | Lt | LtEq | Gt | GtEq, [a, b]) => {
            let order = compare(a, b, &args[0].ty)?;
            let holds = match function {
                Eq => order.is_eq(),
                NotEq => order.is_ne(),
                Lt => order.is_lt(),
                LtEq => order.is_le(),
                Gt => order.is_gt(),
                _ => order.is_ge(),
            };
            Value::Boolean(holds)
        }
        (InList, [sought, listed @ ..]) => {
            let orders: Option<Vec<_>> = listed.iter().map(|value| compare(sought, value, &args[0].ty)).collect();
            Value::Boolean(orders?.contains(&Ordering::Equal))
        }
        (Length, [Value::Text(text)]) => Value::Integer(text.chars().count().try_into().ok()?),
        (Add, [Value::Integer(a), Value::Integer(b)]) => Value::Integer(a.checked_add(*b)?),
        (Subtract, [Value::Integer(a), Value::Integer(b)]) => Value::Integer(a.checked_sub(*b)?),
        (Multiply, [Value::Integer(a), Value::Integer(b)]) => Value::Integer(a.checked_mul(*b)?),
        (Add | Subtract, [Value::Decimal(a), Value::Decimal(b)]) if a.scale == b.scale => {
            let units = if function == Add { a.units.checked_add(b.units) } else { a.units.checked_sub(b.units) };
            Value::parse(&Decimal { units: units?, scale: a.scale }.to_string(), ty)?
        }
        (AddDays, [Value::Date(date), Value::Integer(days)]) => {
            Value::Date(shifted(function, date.and_time(NaiveTime::MIN), *days)?.date())
        }
        (AddDays | AddMonths | AddMicroseconds, [Value::Timestamp(moment), Value::Integer(amount)]) => {
            Value::Timestamp(shifted(function, *moment, *amount)?)
        }
        (Modulo, [Value::Integer(a), Value::Integer(b)]) => Value::Integer(a.checked_rem(*b)?),
        (Extract(part), [Value::Timestamp(moment)]) => Value::Integer(match part {
            DatePart::Month => moment.month().into(),
            DatePart::Day => moment.day().into(),
            DatePart::DayOfWeek => moment.weekday().num_days_from_sunday().into(),
            _ => return None,
        }),
        (DateTrunc(part), [Value::Timestamp(moment)]) => {
            Value::Timestamp(first_day(part, moment.date())?.and_time(NaiveTime::MIN))
        }
        _ => return None,
    };
    Some(value)
}

fn first_day(part: DatePart, date: NaiveDate) -> Option<NaiveDate> {
    match part {
        DatePart::Year => date.with_ordinal(1),
        DatePart::Quarter => date.with_day(1)?.with_month0(date.month0() / 3 * 3),
        DatePart::Month => date.with_day(1),
        DatePart::Week => Some(date.week(Weekday::Mon).first_day()),
        DatePart::Day => Some(date),
        _ => None,
    }
}

fn shifted(function: Function, moment: NaiveDateTime, amount: i64) -> Option<NaiveDateTime> {
    let months = || amount.unsigned_abs().try_into().ok().map(Months::new);
    let shifted = match function {
        Function::AddDays => moment.checked_add_signed(TimeDelta::try_days(amount)?),
        Function::AddMonths if amount < 0 => moment.checked_sub_months(months()?),
        Function::AddMonths => moment.checked_add_months(months()?),
        _ => moment.checked_add_signed(TimeDelta::microseconds(amount)),
    };
    shifted.filter(|moment| (1..=9999).contains(&moment.year()))
}

fn compare(a: &Value, b: &Value, ty: &Type) -> Option<Ordering> {
    Some(match (a, b) {
        (Value::Boolean(a), Value::Boolean(b)) => a.cmp(b),
        (Value::Integer(a), Value::Integer(b)) => a.cmp(b),
        (Value::Decimal(a), Value::Decimal(b)) if a.scale == b.scale => a.units.cmp(&b.units),
        (Value::Text(a), Value::Text(b)) if ty.is_text() => a.cmp(b),
        (Value::Date(a), Value::Date(b)) => a.cmp(b),
        (Value::Time(a), Value::Time(b)) => a.cmp(b),
        (Value::Timestamp(a), Value::Timestamp(b)) => a.cmp(b),
        _ => return None,
    })
}
