//! Arithmetic on dates and times. An interval is not a type: it is taken apart where it is used.

use downdraft_dialects::{DatePart, Decimal, Function, TableFunction, Type, Value};
use sqlparser::ast::{self, BinaryOperator, UnaryOperator};

use super::coerce::cast;
use super::expression::unparenthesized;
use super::operand::{self, adopt, decimal_literal, integer_literal, is_untyped, text_literal};
use super::{Translator, Typed, arithmetic, call, misfit};
use crate::bind::Bound;
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::Expr;

pub(super) const MICROS_PER_SECOND: i64 = 1_000_000;
pub(super) const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND;

/// The fields of a PostgreSQL interval, in the order in which it adds them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Unit {
    Months,
    Days,
    Microseconds,
}

/// A sum of numbers of units.
type Interval = Vec<(Unit, Expr)>;

/// Parses a unit's name into a multiple of a [`Unit`]: `week` is 7 days.
fn unit(name: &str) -> Typed<(Unit, i64)> {
    let name = name.to_lowercase();
    Ok(match name.strip_suffix('s').filter(|stem| stem.len() > 1).unwrap_or(&name) {
        "year" | "yr" | "y" => (Unit::Months, 12),
        "month" | "mon" => (Unit::Months, 1),
        "week" | "w" => (Unit::Days, 7),
        "day" | "d" => (Unit::Days, 1),
        "hour" | "hr" | "h" => (Unit::Microseconds, 3600 * MICROS_PER_SECOND),
        "minute" | "min" | "m" => (Unit::Microseconds, 60 * MICROS_PER_SECOND),
        "second" | "sec" | "s" => (Unit::Microseconds, MICROS_PER_SECOND),
        "millisecond" | "msec" | "ms" => (Unit::Microseconds, 1000),
        "microsecond" | "usec" | "us" => (Unit::Microseconds, 1),
        _ => {
            let units = ["year", "month", "week", "day", "hour", "minute", "second", "millisecond", "microsecond"];
            return Err(misfit(format!("`{name}` is not a unit of time")).suggest(&name, units));
        }
    })
}

fn amount_of(amount: Expr, unit_name: &str) -> Typed<(Unit, Expr)> {
    let (unit, size) = unit(unit_name)?;
    Ok((unit, times(operand::number(amount)?, Expr::integer(size))?))
}

fn times(amount: Expr, factor: Expr) -> Typed {
    match (amount.as_literal(), integer_literal(&factor)) {
        (_, Some(1)) => Ok(amount),
        (Some(Value::Integer(1)), _) => operand::number(factor),
        (Some(Value::Decimal(number)), Some(factor)) if number.units.checked_mul(factor.into()).is_some() => {
            let product = Decimal { units: number.units * i128::from(factor), ..*number };
            let whole = product.rescale(0).filter(|whole| whole.rescale(product.scale) == Some(product));
            Ok(whole.and_then(|whole| whole.units.try_into().ok()).map_or(decimal_literal(product), Expr::integer))
        }
        _ => arithmetic::binary(Function::Multiply, amount, factor),
    }
}

/// Reads `1 year 2 days`, `90min`, `1 day 02:30:00` or `3 days ago`. A bare number is of `default_unit`.
fn parse(text: &str, default_unit: &str) -> Typed<Interval> {
    let unreadable = || {
        Diagnostic::unlocated(Code::InvalidValue, format!("'{text}' is not an interval"))
            .help("write it like '1 month 2 days 3 hours'")
    };
    let number = |digits: &str| {
        digits
            .parse()
            .ok()
            .map(Expr::integer)
            .or_else(|| Decimal::parse(digits).map(decimal_literal))
            .ok_or_else(unreadable)
    };
    let (parts, ago) = text.trim().strip_suffix(" ago").map_or((text, false), |parts| (parts, true));
    let (mut words, mut interval) = (parts.split_whitespace().peekable(), Vec::new());
    while let Some(word) = words.next() {
        if word.contains(':') {
            let (sign, clock) = word.strip_prefix('-').map_or(("", word), |clock| ("-", clock));
            for (digits, name) in clock.splitn(3, ':').zip(["hour", "minute", "second"]) {
                interval.push(amount_of(number(&format!("{sign}{digits}"))?, name)?);
            }
            continue;
        }
        let (digits, attached) = word.split_at(word.find(char::is_alphabetic).unwrap_or(word.len()));
        let name = Some(attached).filter(|name| !name.is_empty());
        let name = name.or_else(|| words.next_if(|next| next.starts_with(char::is_alphabetic)));
        let unnamed = if words.peek().is_some() { "day" } else { default_unit };
        interval.push(amount_of(number(digits)?, name.unwrap_or(unnamed))?);
    }
    match (interval.is_empty(), ago) {
        (true, _) => Err(unreadable()),
        (_, true) => negated(interval),
        _ => Ok(interval),
    }
}

fn map_amounts(interval: Interval, change: impl Fn(Expr) -> Typed) -> Typed<Interval> {
    interval.into_iter().map(|(unit, amount)| Ok((unit, change(amount)?))).collect()
}

fn negated(interval: Interval) -> Typed<Interval> {
    map_amounts(interval, arithmetic::negate)
}

/// One whole amount for each unit that the interval has.
fn normalized(interval: Interval) -> Typed<Interval> {
    let mut sums: Interval = Vec::new();
    for (unit, amount) in interval {
        let (unit, amount) = match unit {
            _ if matches!(amount.ty.digits(), Some((_, 0))) => (unit, operand::integer(amount)?),
            Unit::Months => return Err(misfit("a number of months or years must be whole")),
            Unit::Days => (Unit::Microseconds, cast(times(amount, Expr::integer(MICROS_PER_DAY))?, &Type::BigInt)),
            Unit::Microseconds => (unit, cast(amount, &Type::BigInt)),
        };
        match sums.iter_mut().find(|(other, _)| *other == unit) {
            Some((_, sum)) => *sum = arithmetic::binary(Function::Add, sum.clone(), amount)?,
            None => sums.push((unit, amount)),
        }
    }
    sums.sort_by_key(|(unit, _)| *unit);
    Ok(sums)
}

fn shift(instant: Expr, interval: Interval) -> Typed {
    Ok(normalized(interval)?
        .into_iter()
        .fold(operand::timestamp(instant)?, |instant, (unit, amount)| add(instant, unit, amount)))
}

fn add(instant: Expr, unit: Unit, amount: Expr) -> Expr {
    let (function, ty) = match (unit, &instant.ty) {
        (Unit::Months, ty) => (Function::AddMonths, ty.clone()),
        (Unit::Days, ty) => (Function::AddDays, ty.clone()),
        (Unit::Microseconds, Type::TimestampTz(_)) => (Function::AddMicroseconds, Type::TimestampTz(6)),
        (Unit::Microseconds, _) => (Function::AddMicroseconds, Type::Timestamp(6)),
    };
    // Folded at once, so that a comparison with a date column can narrow the result to a date and use an index.
    let call = Expr::call(function, vec![instant, amount], ty.clone());
    call.evaluated().map_or(call, |value| Expr::literal(value, ty))
}

pub(super) fn add_days(instant: Expr, days: Expr) -> Expr {
    add(instant, Unit::Days, days)
}

/// Adds amounts of named units to an instant.
pub(super) fn later(instant: Expr, amounts: impl IntoIterator<Item = (Expr, &'static str)>) -> Typed {
    shift(instant, amounts.into_iter().map(|(amount, unit)| amount_of(amount, unit)).collect::<Typed<_>>()?)
}

/// An operator with a date or a time on either side. `None` if there is neither.
pub(super) fn date_arithmetic(function: Function, left: &Expr, right: &Expr) -> Option<Typed> {
    let is_temporal = |expr: &Expr| expr.ty.is_timestamp() || matches!(expr.ty, Type::Date | Type::Time);
    (is_temporal(left) || is_temporal(right)).then(|| on_dates(function, left.clone(), right.clone()))
}

fn on_dates(function: Function, left: Expr, right: Expr) -> Typed {
    use Function::{Add, Subtract};
    let is_days = |expr: &Expr| expr.ty.is_number() || (function == Add && is_untyped(expr));
    match (function, &left.ty, &right.ty) {
        (Add, Type::Date, _) if is_days(&right) => Ok(add_days(left, operand::integer(right)?)),
        (Add, _, Type::Date) if left.ty != Type::Date => on_dates(function, right, left),
        (Subtract, Type::Date, _) if is_days(&right) => {
            Ok(add_days(left, arithmetic::negate(operand::integer(right)?)?))
        }
        (Add, Type::Date, Type::Time) => later(left, [(extract(DatePart::Epoch, right)?, "second")]),
        (Subtract, Type::Date, Type::Date | Type::Text) | (Subtract, Type::Text, Type::Date) => {
            let (left, right) = (adopt(left, &Type::Date)?, adopt(right, &Type::Date)?);
            operand::shared_type([&left, &right])?;
            Ok(Expr::call(Function::DaysBetween, vec![left, right], Type::BigInt))
        }
        (Add | Subtract, ty, _) if ty.is_timestamp() && is_untyped(&right) => {
            let interval = text_literal(&right)
                .map_or(Ok(vec![(Unit::Days, Expr::null(Type::Int))]), |text| parse(text, "second"))?;
            shift(left, if function == Add { interval } else { negated(interval)? })
        }
        (Subtract, a, b) if !a.is_number() && !b.is_number() => {
            Err(misfit("this difference is an interval, which is not a value")
                .help("`extract(epoch FROM a - b)` gives it in seconds; the difference of two dates is in days"))
        }
        (_, a, b) => Err(Diagnostic::unlocated(Code::TypeMismatch, format!("this operator does not take {a} and {b}"))
            .help("add an interval, such as `n * INTERVAL '1 day'`")),
    }
}

pub(super) fn extract(part: DatePart, instant: Expr) -> Typed {
    use DatePart::{Epoch, Hour, Minute, Second};
    let instant = match (part, &instant.ty) {
        (Hour | Minute | Second | Epoch, Type::Time) => instant,
        (Hour | Minute | Second, _) => operand::timestamp(instant)?,
        _ => operand::date_or_timestamp(instant)?,
    };
    let ty = match part {
        Second => Type::decimal(8, 6),
        Epoch => Type::decimal(18, 6),
        _ => Type::BigInt,
    };
    Ok(Expr::call(Function::Extract(part), vec![instant], ty))
}

pub(super) fn microseconds_between(later: Expr, earlier: Expr) -> Typed {
    let operands = if later.ty == Type::Time && earlier.ty == Type::Time {
        let midnight = || Expr::literal(Value::Date(chrono::NaiveDate::default()), Type::Date);
        vec![on_dates(Function::Add, midnight(), later)?, on_dates(Function::Add, midnight(), earlier)?]
    } else {
        operand::unify(vec![operand::timestamp(later)?, operand::timestamp(earlier)?])?.0
    };
    Ok(Expr::call(Function::MicrosecondsBetween, operands, Type::BigInt))
}

/// A part of an interval that has no months.
pub(super) fn extract_from_duration(part: DatePart, micros: Expr) -> Typed {
    let apply = |function, value, by: i64| arithmetic::binary(function, value, Expr::integer(by));
    let seconds =
        |micros| arithmetic::binary(Function::Multiply, micros, decimal_literal(Decimal { units: 1, scale: 6 }));
    let (minute, hour) = (60 * MICROS_PER_SECOND, 3600 * MICROS_PER_SECOND);
    match part {
        DatePart::Epoch => seconds(micros),
        DatePart::Day => apply(Function::Divide, micros, MICROS_PER_DAY),
        DatePart::Hour => apply(Function::Divide, apply(Function::Modulo, micros, MICROS_PER_DAY)?, hour),
        DatePart::Minute => apply(Function::Divide, apply(Function::Modulo, micros, hour)?, minute),
        DatePart::Second => seconds(apply(Function::Modulo, micros, minute)?),
        _ => Err(misfit("the difference of two timestamps has an epoch, a day, an hour, a minute and a second")),
    }
}

/// `date_bin`: the start of the bucket that contains `instant`, counting from `origin` in either direction.
pub(super) fn bin(stride: Expr, instant: Expr, origin: Expr) -> Typed {
    if integer_literal(&stride).is_none_or(|micros| micros <= 0) {
        return Err(misfit("the stride of `date_bin` must be a fixed interval that is greater than zero"));
    }
    let rest = |micros| arithmetic::binary(Function::Modulo, micros, stride.clone());
    let signed = rest(microseconds_between(instant.clone(), origin)?)?;
    let into_stride = rest(arithmetic::binary(Function::Add, signed, stride.clone())?)?;
    later(instant, [(arithmetic::negate(into_stride)?, "microsecond")])
}

pub(super) fn stride_in_text(text: Expr) -> Typed {
    in_microseconds(parse(operand::constant_text(&text, "the stride")?, "second")?)
}

fn in_microseconds(interval: Interval) -> Typed {
    normalized(interval)?.into_iter().try_fold(Expr::integer(0), |sum, (unit, amount)| match unit {
        Unit::Months => Err(misfit("months have no fixed length").help("use days here")),
        Unit::Days => arithmetic::binary(Function::Add, sum, times(amount, Expr::integer(MICROS_PER_DAY))?),
        Unit::Microseconds => arithmetic::binary(Function::Add, sum, amount),
    })
}

/// The whole years, or the months beyond those, from one instant to another.
pub(super) fn extract_from_age(part: DatePart, later: Expr, earlier: Expr) -> Typed {
    let function = match part {
        DatePart::Year => Function::Divide,
        DatePart::Month => Function::Modulo,
        _ => {
            return Err(
                misfit("only the years and the months of `age` can be taken").help("subtract two dates for the days")
            );
        }
    };
    arithmetic::binary(function, whole_months(later, earlier)?, Expr::integer(12))
}

pub(super) fn whole_months(later: Expr, earlier: Expr) -> Typed {
    use Function::{Add, Gt, Lt, Multiply, Subtract};
    let (instants, _) = operand::unify(vec![operand::date_or_timestamp(later)?, operand::date_or_timestamp(earlier)?])?;
    let months = |instant: &Expr| {
        let years = arithmetic::binary(Multiply, extract(DatePart::Year, instant.clone())?, Expr::integer(12))?;
        arithmetic::binary(Add, years, extract(DatePart::Month, instant.clone())?)
    };
    let into_month = |instant: &Expr| match instant.ty {
        Type::Date => extract(DatePart::Day, instant.clone()),
        _ => microseconds_between(
            instant.clone(),
            Expr::call(Function::DateTrunc(DatePart::Month), vec![instant.clone()], instant.ty.clone()),
        ),
    };
    let rests = [into_month(&instants[0])?, into_month(&instants[1])?];
    let is = |pair: &[Expr], function| pair[0].clone().compare(function, pair[1].clone());
    let unfinished = [(Gt, Lt, 1), (Lt, Gt, -1)]
        .map(|(whole, rest, months)| (Expr::all([is(&instants, whole), is(&rests, rest)]), Expr::integer(months)));
    let begun = arithmetic::binary(Subtract, months(&instants[0])?, months(&instants[1])?)?;
    arithmetic::binary(Subtract, begun, Expr::case(unfinished, Expr::integer(0), Type::Int))
}

pub(super) fn is_interval(node: &ast::Expr) -> bool {
    use BinaryOperator::{Minus, Multiply, Plus};
    match unparenthesized(node) {
        ast::Expr::Interval(_) | ast::Expr::Cast { data_type: ast::DataType::Interval { .. }, .. } => true,
        ast::Expr::Function(function) => call::name_of(function) == "make_interval",
        ast::Expr::UnaryOp { op: UnaryOperator::Minus, expr } => is_interval(expr),
        ast::Expr::BinaryOp { left, op: Multiply, right } => is_interval(right) || is_interval(left),
        ast::Expr::BinaryOp { left, op: Plus | Minus, right } => is_interval(right) && is_interval(left),
        _ => false,
    }
}

impl Translator<'_, '_> {
    /// `instant + interval` or `instant - interval`.
    pub(super) fn shifted(&mut self, instant: &ast::Expr, node: &ast::Expr, function: Function) -> Bound<Expr> {
        let (instant, interval) = (self.operand(instant, operand::timestamp), self.interval(node));
        let interval = if function == Function::Add { Ok(interval?) } else { negated(interval?) };
        let instant = instant?;
        self.at(node, interval.and_then(|interval| shift(instant, interval)))
    }

    /// An interval without months, or the difference of two instants, in microseconds.
    pub(super) fn duration(&mut self, node: &ast::Expr) -> Bound<Expr> {
        let micros = match unparenthesized(node) {
            _ if is_interval(node) => in_microseconds(self.interval(node)?),
            ast::Expr::BinaryOp { left, op: BinaryOperator::Minus, right } => {
                let (later, earlier) = self.pair(left, right)?;
                microseconds_between(later, earlier)
            }
            _ => Err(misfit("an interval can be compared only with the difference of two timestamps")),
        };
        self.at(node, micros)
    }

    /// The step of a series: a number of months, or else of microseconds.
    pub(super) fn stride(&mut self, node: &ast::Expr) -> Bound<(TableFunction, Expr)> {
        let interval = self.interval(node)?;
        let stride = normalized(interval).and_then(|mut parts| match &parts[..] {
            [(Unit::Months, _)] => Ok((TableFunction::Months, parts.remove(0).1)),
            [(Unit::Months, _), ..] => Err(misfit("the step of a series is in months, or in days and smaller units")),
            _ => Ok((TableFunction::Times, in_microseconds(parts)?)),
        });
        self.at(node, stride)
    }

    fn interval(&mut self, node: &ast::Expr) -> Bound<Interval> {
        let interval = match unparenthesized(node) {
            ast::Expr::Interval(ast::Interval { value, leading_field, last_field: None, .. }) => {
                let amount = self.expr(value)?;
                let unit = leading_field.as_ref().map_or("second".into(), ToString::to_string);
                text_literal(&amount)
                    .map_or_else(|| Ok(vec![amount_of(amount.clone(), &unit)?]), |text| parse(text, &unit))
            }
            ast::Expr::Cast { expr, .. } => self.text_as_interval(expr)?,
            ast::Expr::Function(function) => return self.make_interval(function),
            ast::Expr::UnaryOp { expr, .. } => negated(self.interval(expr)?),
            ast::Expr::BinaryOp { left, op: BinaryOperator::Multiply, right } => {
                let (interval, factor) = if is_interval(left) { (left, right) } else { (right, left) };
                let (interval, factor) = (self.interval(interval), self.operand(factor, operand::number)?);
                map_amounts(interval?, |amount| times(amount, self.repeated(&factor)))
            }
            ast::Expr::BinaryOp { left, op, right } => {
                let (left, right) = (self.interval(left)?, self.interval(right)?);
                if *op == BinaryOperator::Minus { negated(right) } else { Ok(right) }
                    .map(|right| [left, right].concat())
            }
            _ => Err(misfit("this form of interval is not known").help("write it like INTERVAL '1 year 2 months'")),
        };
        self.at(node, interval)
    }

    /// `'3 days'::interval` or `(n || ' days')::interval`.
    fn text_as_interval(&mut self, node: &ast::Expr) -> Bound<Typed<Interval>> {
        if let ast::Expr::BinaryOp { left, op: BinaryOperator::StringConcat, right } = unparenthesized(node) {
            let (amount, unit) = self.pair(left, right)?;
            let unit = operand::constant_text(&unit, "the unit of an interval");
            return Ok(unit.and_then(|unit| Ok(vec![amount_of(amount, unit.trim())?])));
        }
        Ok(operand::constant_text(&self.expr(node)?, "an interval").and_then(|text| parse(text, "second")))
    }

    fn make_interval(&mut self, function: &ast::Function) -> Bound<Interval> {
        const POSITIONS: [&str; 7] = ["years", "months", "weeks", "days", "hours", "mins", "secs"];
        let arguments = self.at(function, call::named_arguments(function))?;
        super::all(arguments.into_iter().enumerate().map(|(position, (name, node))| {
            let unit = name.unwrap_or_else(|| POSITIONS.get(position).unwrap_or(&"").to_string());
            self.operand(node, |amount| amount_of(amount, &unit))
        }))
    }
}
