//! `date_diff`, in its two usual forms.

use downdraft_dialects::values::calendar::{DAY, HOUR, MINUTE, SECOND};
use downdraft_dialects::{DatePart, Function, Type};

use super::coerce::cast;
use super::operand::{self, constant_text, text_literal};
use super::{Typed, arithmetic, functions, interval};
use crate::ir::Expr;

/// The units of Data Services.
const CODES: [(&str, DatePart); 6] = [
    ("YY", DatePart::Year),
    ("MM", DatePart::Month),
    ("D", DatePart::Day),
    ("H", DatePart::Hour),
    ("M", DatePart::Minute),
    ("S", DatePart::Second),
];

pub(super) fn date_diff(mut args: Vec<Expr>) -> Typed {
    let code = text_literal(&args[2]).and_then(|last| CODES.iter().find(|(code, _)| code.eq_ignore_ascii_case(last)));
    let count = match code {
        Some((_, part)) => whole_units(*part, args.remove(0), args.remove(0))?,
        None => {
            let unit = args.remove(0);
            let part = constant_text(&unit, "the unit").and_then(functions::truncated_part).map_err(|mistake| {
                mistake
                    .help("write date_diff('day', start, end), or date_diff(start, end, 'D') with YY, MM, D, H, M or S")
            })?;
            boundaries(part, args.remove(0), args.remove(0))?
        }
    };
    // A true integer, whose division truncates, though it may come from `extract`.
    Ok(Expr::call(Function::Relabel, vec![count], Type::BigInt))
}

/// How many times a new unit begins between the two.
fn boundaries(part: DatePart, start: Expr, end: Expr) -> Typed {
    let (start, end) = (operand::date_or_timestamp(start)?, operand::date_or_timestamp(end)?);
    let truncated = |time: Expr| -> Typed {
        let time = operand::timestamp(time)?;
        let ty = time.ty.clone();
        Ok(Expr::call(Function::DateTrunc(part), vec![time], ty))
    };
    let numbered = |time: &Expr, per_year: i64| -> Typed {
        let years = interval::extract(DatePart::Year, time.clone())?;
        let before = arithmetic::binary(Function::Multiply, years, Expr::integer(per_year))?;
        arithmetic::binary(Function::Add, before, interval::extract(part, time.clone())?)
    };
    let (start, end) = match part {
        DatePart::Year => (interval::extract(part, start)?, interval::extract(part, end)?),
        DatePart::Quarter => (numbered(&start, 4)?, numbered(&end, 4)?),
        DatePart::Month => (numbered(&start, 12)?, numbered(&end, 12)?),
        DatePart::Week => return divided(days(truncated(start)?, truncated(end)?), 7),
        DatePart::Day => return Ok(days(start, end)),
        _ => return whole_units(part, truncated(start)?, truncated(end)?),
    };
    arithmetic::binary(Function::Subtract, end, start)
}

/// How many whole units pass between the two.
fn whole_units(part: DatePart, start: Expr, end: Expr) -> Typed {
    let length = match part {
        DatePart::Year => return interval::extract_from_age(part, end, start),
        DatePart::Month => return interval::whole_months(end, start),
        DatePart::Day if start.ty == Type::Date && end.ty == Type::Date => return Ok(days(start, end)),
        DatePart::Day => DAY,
        DatePart::Hour => HOUR,
        DatePart::Minute => MINUTE,
        _ => SECOND,
    };
    divided(interval::microseconds_between(end, start)?, length)
}

fn days(start: Expr, end: Expr) -> Expr {
    Expr::call(Function::DaysBetween, vec![cast(end, &Type::Date), cast(start, &Type::Date)], Type::BigInt)
}

fn divided(count: Expr, size: i64) -> Typed {
    arithmetic::binary(Function::Divide, count, Expr::integer(size))
}
